"""Compiled ``.om`` models: a header, then for each model a table of partitions and the partitions themselves."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from mmap import mmap
from typing import NamedTuple

from toolkit.errors import FormatError
from toolkit.formats import limits
from toolkit.formats.input_file import InputFile
from toolkit.formats.model_def import Model, ModelSource, convert
from toolkit.formats.om_tasks import read_tasks
from toolkit.formats.schema import WEIGHTS, ge
from toolkit.formats.weights import without_weights
from toolkit.graph.data import GraphData

FORMAT = "OM"
MAGIC = b"IMOD"
MAX_MODELS = 100_000
MAX_PARTITIONS = 1_000

_HEADER = struct.Struct("<8xI64xIBxB73xI24xQxB62x")
_VERSION_WITH_MANY_MODELS = 0x20000000
_FLOW_MODEL = 3
_REFUSED_KINDS = {
    4: "a lite model for phones, whose graph has another format",
    5: "a bundle of several models. Compile or save them one by one",
}
_MODEL_DEF, _TASK_LIST = 0, 2


class _Header(NamedTuple):
    version: int
    short_length: int
    is_encrypted: int
    kind: int
    model_count: int
    long_length: int
    is_dynamic: int


class _Table(NamedTuple):
    count_field: struct.Struct
    entry: struct.Struct
    """A partition's type and size. GE ignores the offsets and adds up the sizes."""


_NARROW = _Table(struct.Struct("<I"), struct.Struct("<I4xI"))
_WIDE = _Table(struct.Struct("<I4x"), struct.Struct("<I12xQ"))


def _read_header(place: str, data: mmap) -> _Header:
    if len(data) < _HEADER.size:
        raise FormatError(
            f"{place}: has {len(data)} bytes, fewer than the {_HEADER.size} of an .om header. It is truncated."
        )
    header = _Header(*_HEADER.unpack_from(data))
    if header.kind in _REFUSED_KINDS:
        raise FormatError(f"{place}: its header marks it as {_REFUSED_KINDS[header.kind]}.")
    if header.is_encrypted:
        raise FormatError(f"{place}: its header marks it as encrypted. Load the model as it was before encryption.")
    length, found = header.long_length or header.short_length, len(data) - _HEADER.size
    if length != found:
        cause = f"its header promises {length:,} more bytes, but {found:,} follow"
        raise FormatError(f"{place}: {cause}. The file is truncated or damaged.")
    return header


def _partitions(place: str, data: mmap, header: _Header) -> Iterator[dict[int, tuple[int, int]]]:
    """Yield, for each model, where its partition of each type starts and ends."""
    has_many = header.version >= _VERSION_WITH_MANY_MODELS and (header.model_count > 1 or header.is_dynamic == 1)
    models = max(header.model_count, 1) if has_many else 1
    if models > MAX_MODELS:
        raise FormatError(f"{place}: its header claims {models:,} models. The limit is {MAX_MODELS:,}.")
    table = _WIDE if header.long_length or header.kind == _FLOW_MODEL else _NARROW
    at = _HEADER.size

    def take(size: int, what: str) -> tuple[int, int]:
        nonlocal at
        if size > len(data) - at:
            cause = f"{what} needs {size:,} bytes, but only {len(data) - at:,} are left"
            raise FormatError(f"{place}: byte {at:,}: {cause}. The file is damaged.")
        at += size
        return at - size, at

    for model in range(models):
        what = f"the partition table of model {model}"
        (count,) = table.count_field.unpack_from(data, take(table.count_field.size, what)[0])
        if count > MAX_PARTITIONS:
            raise FormatError(f"{place}: {what} claims {count:,} partitions. The limit is {MAX_PARTITIONS:,}.")
        found: dict[int, tuple[int, int]] = {}
        for kind, size in table.entry.iter_unpack(data[slice(*take(count * table.entry.size, what))]):
            found.setdefault(kind, take(size, f"partition type {kind} of model {model}"))
        if _MODEL_DEF not in found:
            raise FormatError(f"{place}: {what} lists no graph.")
        yield found


def read(file: InputFile, weights: bool) -> GraphData:
    models: list[Model] = []
    task_lists: dict[Model, bytes] = {}
    with file.mapped() as data:
        for found in _partitions(file.place, data, _read_header(file.place, data)):
            dropped = () if weights else [WEIGHTS]
            wire = without_weights(file.place, data, ge.ModelDef.DESCRIPTOR, dropped, *found[_MODEL_DEF])
            models.append(Model(file.place, wire, models[0] if models else None))
            if _TASK_LIST in found:
                start, stop = found[_TASK_LIST]
                limits.check_size(file.place, "the task list", stop - start, limits.MAX_MESSAGE_BYTES)
                task_lists[models[-1]] = data[start:stop]
    graph = convert(models[0], ModelSource.of(file, FORMAT, weights=weights, has_streams=True), models[1:])
    return replace(graph, source=replace(graph.source, tasks=read_tasks(graph, task_lists))) if task_lists else graph
