"""Walking the fields of a binary protobuf message without parsing or copying them."""

from collections.abc import Iterator
from contextlib import suppress
from mmap import mmap
from typing import NamedTuple

Buffer = mmap | bytes

_VARINT = 0
_LENGTH_DELIMITED = 2
_FIXED_BYTES = {1: 8, 5: 4}


class WireError(ValueError):
    """No field starts at this place. The message says why."""


class Field(NamedTuple):
    number: int
    content: slice
    is_cut: bool
    """The field claims more bytes than there are, and `content` is what is left of it."""


def _read_varint(data: Buffer, start: int, stop: int) -> tuple[int, int]:
    if start < stop and data[start] < 128:
        return data[start], start + 1
    value = 0
    for count, byte in enumerate(data[start : min(start + 10, stop)]):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            return value, start + count + 1
    raise WireError("a number does not end")


def read_field(data: Buffer, start: int, stop: int) -> tuple[int, int, int]:
    """Return the tag of the field at `start`, where its content starts, and where it claims to end."""
    tag, content = _read_varint(data, start, stop)
    kind = tag & 7
    if tag < 8 or kind not in (_VARINT, _LENGTH_DELIMITED, *_FIXED_BYTES):
        raise WireError("no protobuf field starts here")
    if kind == _VARINT:
        return tag, content, _read_varint(data, content, stop)[1]
    if kind in _FIXED_BYTES:
        return tag, content, content + _FIXED_BYTES[kind]
    size, content = _read_varint(data, content, stop)
    return tag, content, content + size


def legible_fields(data: Buffer, message: slice) -> Iterator[Field]:
    """Yield the strings and messages of a message, up to the first place at which no field starts.

    >>> list(legible_fields(b"\\x0a\\x02hi\\x10\\x01\\x1a\\x09cut", slice(0, 11)))
    [Field(number=1, content=slice(2, 4, None), is_cut=False), Field(number=3, content=slice(8, 11, None), is_cut=True)]
    """
    at = message.start
    with suppress(WireError):
        while at < message.stop:
            tag, content, at = read_field(data, at, message.stop)
            if tag & 7 == _LENGTH_DELIMITED:
                yield Field(tag >> 3, slice(content, min(at, message.stop)), at > message.stop)


def first_field(data: Buffer, message: slice, number: int) -> slice:
    """Return where a string or message lies. The place of an absent one is empty."""
    return next((field.content for field in legible_fields(data, message) if field.number == number), slice(0, 0))
