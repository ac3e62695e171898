"""How large an input may be. Node count and graph nesting are limited by the graph builder."""

from toolkit.errors import FormatError

GIB = 2**30

MAX_FILE_BYTES = 256 * GIB
MAX_MESSAGE_BYTES = 2 * GIB - 1
"""A graph in wire format, weights aside. Protobuf can hold no more."""
MAX_JSON_BYTES = 2 * GIB
MAX_ZIP_MEMBERS = 200_000
MAX_PROFILE_BYTES = 16 * GIB
MAX_PROFILE_ROWS = 30_000_000

# Dumps full of zero weights really do pack 800 to 1, so the ratio counts only beyond a size.
UNPACKED_BYTES_AT_ANY_RATIO = GIB // 2
MAX_PACKING_RATIO = 300


def check_size(place: str, what: str, size: int, limit: int) -> None:
    if size > limit:
        raise FormatError(f"{place}: {what} is larger than {limit / GIB:.3g} GiB, the limit.")


def check_packing(place: str, packed: int, unpacked: int) -> None:
    if unpacked > max(UNPACKED_BYTES_AT_ANY_RATIO, MAX_PACKING_RATIO * packed):
        raise FormatError(
            f"{place}: unpacks to more than {MAX_PACKING_RATIO} times its size, the limit. "
            "If it is a real file, unpack it first."
        )


def check_message_size(place: str, size: int) -> None:
    check_size(place, "the graph, without its weights,", size, MAX_MESSAGE_BYTES)
