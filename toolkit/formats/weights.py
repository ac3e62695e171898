"""Copying a binary protobuf message without its weights, which are stepped over and never read."""

from collections.abc import Collection
from mmap import mmap
from typing import Any

from toolkit.errors import FormatError
from toolkit.formats import limits
from toolkit.graph.builder import MAX_NODES

SMALL_BYTES = 4096
"""A field up to this size is copied unseen. That is quick, and keeps the constants that ONNX shape inference reads."""

_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_MAX_DEPTH = 100
_MAX_FIELDS = 4 * MAX_NODES


def _varint(value: int) -> bytes:
    last = max(value.bit_length() - 1, 0) // 7 * 7
    return bytes(value >> shift & 127 | (128 if shift < last else 0) for shift in range(0, last + 1, 7))


class _Stripper:
    def __init__(self, place: str, data: mmap | bytes, weights: Collection[Any]) -> None:
        self.place = place
        self.data = data
        self.weights = weights
        self.fields = self.kept = 0

    def fault(self, at: int, cause: str) -> FormatError:
        return FormatError(f"{self.place}: byte {at:,}: {cause}. The file is truncated, damaged or not a graph.")

    def read_varint(self, start: int, stop: int) -> tuple[int, int]:
        value = 0
        for count, byte in enumerate(self.data[start : min(start + 10, stop)]):
            value |= (byte & 127) << 7 * count
            if byte < 128:
                return value, start + count + 1
        raise self.fault(start, "a number does not end")

    def read_field(self, start: int, stop: int) -> tuple[int, int, int]:
        """Return the tag of the field at `start`, and where its content starts and ends."""
        tag, content = self.read_varint(start, stop)
        if tag < 8 or tag & 7 not in (_VARINT, _LENGTH_DELIMITED, *_FIXED_BYTES):
            raise self.fault(start, "no protobuf field starts here")
        if tag & 7 == _VARINT:
            return tag, content, self.read_varint(content, stop)[1]
        size, content = (
            self.read_varint(content, stop) if tag & 7 == _LENGTH_DELIMITED else (_FIXED_BYTES[tag & 7], content)
        )
        if content + size > stop:
            raise self.fault(start, f"a field claims {size:,} bytes, but only {stop - content:,} are left")
        return tag, content, content + size

    def copy(self, start: int, stop: int) -> bytes:
        self.kept += stop - start
        limits.check_message_size(self.place, self.kept)
        return self.data[start:stop]

    def strip(self, descriptor: Any, start: int, stop: int, depth: int) -> bytes:
        if depth > _MAX_DEPTH:
            raise self.fault(start, f"messages are nested more than {_MAX_DEPTH} deep, the limit")
        pieces: list[bytes] = []
        copied_to = at = start
        while at < stop:
            tag, content, end = self.read_field(at, stop)
            self.fields += 1
            if self.fields > _MAX_FIELDS:
                raise self.fault(at, f"more than {_MAX_FIELDS:,} fields, the limit")
            field = descriptor.fields_by_number.get(tag >> 3) if end - content > SMALL_BYTES else None
            if field and (field in self.weights or field.message_type):
                inner = b"" if field in self.weights else self.strip(field.message_type, content, end, depth + 1)
                pieces += (self.copy(copied_to, at), _varint(tag), _varint(len(inner)), inner)
                copied_to = end
            at = end
        return b"".join((*pieces, self.copy(copied_to, stop)))


def without_weights(
    place: str, data: mmap | bytes, descriptor: Any, weights: Collection[Any], start: int = 0, stop: int | None = None
) -> bytes:
    """Return the message in `data[start:stop]` with the large values of the fields in `weights` emptied."""
    return _Stripper(place, data, weights).strip(descriptor, start, len(data) if stop is None else stop, 0)
