"""The keys of a function's configuration that ask for CPUs, memory and buffer pools. They are only checked.

The rules are those of GE's `CompileConfigJson` and `ProcessPointLoader::CheckBufConfigIsValid`.
"""

from toolkit.errors import GraphError
from toolkit.flow.checks import at, whole
from toolkit.flow.configuration.json_values import Config, filled_list, text

MAX_POOLS = 64
MAX_BLOCK_BYTES = 2 << 20
_UINT32_MAX = 2**32 - 1
_PAGE_BYTES = {"normal": 4 << 10, "huge": 2 << 20}


def check_running_resources(config: Config) -> None:
    for position, resource in enumerate(filled_list(config, "running_resources_info", of_objects=True)):
        with at(f"'running_resources_info', entry {position}"):
            text(resource, "type")
            whole("'num'", resource.get("num"), 0)


def _check_pool(pool: Config) -> None:
    total = whole("'total_size'", pool.get("total_size"), 1, _UINT32_MAX)
    block = whole("'blk_size'", pool.get("blk_size"), 1, MAX_BLOCK_BYTES)
    largest = whole("'max_buf_size'", pool.get("max_buf_size"), 1, _UINT32_MAX)
    page_type = text(pool, "page_type")
    if page_type not in _PAGE_BYTES:
        raise GraphError(f"'page_type' must be 'normal' or 'huge', not {page_type!r:.60}.")
    if block.bit_count() != 1:
        raise GraphError(f"'blk_size' must be a power of two, not {block}.")
    if not block <= largest < total:
        raise GraphError(
            f"'max_buf_size' must be at least 'blk_size' ({block}) and below 'total_size' ({total}), not {largest}."
        )
    for unit, size in (("'blk_size'", block), (f"a {page_type} page", _PAGE_BYTES[page_type])):
        if total % size:
            raise GraphError(f"'total_size' must be a multiple of {unit} ({size}), not {total}.")


def check_buffer_pools(config: Config) -> None:
    pools = filled_list(config, "buf_cfg", of_objects=True)
    if len(pools) > MAX_POOLS:
        raise GraphError(f"'buf_cfg' has {len(pools):,} entries. GE allows {MAX_POOLS}.")
    previous = dict.fromkeys(_PAGE_BYTES, 0)
    for position, pool in enumerate(pools):
        with at(f"'buf_cfg', entry {position}"):
            _check_pool(pool)
            page_type = pool["page_type"]
            if pool["max_buf_size"] <= previous[page_type]:
                raise GraphError(
                    f"'max_buf_size' must be above {previous[page_type]}, the value of the previous entry with "
                    f"{page_type} pages. Sort the entries by it."
                )
            previous[page_type] = pool["max_buf_size"]
