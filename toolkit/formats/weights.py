"""Copying a binary protobuf message without its weights, which are stepped over and never read."""

import mmap
import sys
from collections.abc import Collection
from typing import Any

from toolkit.errors import FormatError
from toolkit.formats import limits
from toolkit.formats.wire import Buffer, WireError, read_field
from toolkit.formats.wire_scan import length_of_short_fields
from toolkit.graph.builder import MAX_NODES

SMALL_BYTES = 4096
"""A field up to this size is copied unseen. That is quick, and keeps the constants that ONNX shape inference reads."""

_PIECE_BYTES = 2**24
_MAX_DEPTH = 100
_MAX_FIELDS = 4 * MAX_NODES
_PADDED_BYTES = 5
# After so many fields, a kernel steps over each run of small ones.
_FIELDS_IN_PYTHON = 1000
_WINDOW_BYTES = 2**17


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _padded_varint(value: int) -> bytes:
    """A number of a fixed length, so that a message's size can be filled in after its content."""
    return bytes(value >> shift & 127 | (128 if shift < 28 else 0) for shift in range(0, 7 * _PADDED_BYTES, 7))


class _Stripper:
    """Fills one buffer, and lets go of the file's pages behind it, so that the message is in memory only once."""

    def __init__(self, place: str, data: Buffer, weights: Collection[Any], start: int) -> None:
        self.place = place
        self.data = data
        self.weights = weights
        self.copy = bytearray()
        self.fields = 0
        self.copied_to = start
        self.released_to = start - start % mmap.PAGESIZE

    def fault(self, at: int, cause: object) -> FormatError:
        return FormatError(f"{self.place}: byte {at:,}: {cause}. The file is truncated, damaged or not a graph.")

    def copy_up_to(self, stop: int) -> None:
        limits.check_message_size(self.place, len(self.copy) + stop - self.copied_to)
        while self.copied_to < stop:
            end = min(self.copied_to + _PIECE_BYTES, stop)
            self.copy += self.data[self.copied_to : end]
            self.copied_to = end
            if end - self.released_to >= _PIECE_BYTES:
                self.release(end - end % mmap.PAGESIZE)

    def release(self, stop: int) -> None:
        if sys.platform != "win32" and isinstance(self.data, mmap.mmap):
            self.data.madvise(mmap.MADV_DONTNEED, self.released_to, stop - self.released_to)
        self.released_to = stop

    def next_field(self, start: int, stop: int) -> tuple[int, int, int]:
        self.fields += 1
        if self.fields > _MAX_FIELDS:
            raise self.fault(start, f"more than {_MAX_FIELDS:,} fields, the limit")
        try:
            tag, content, end = read_field(self.data, start, stop)
        except WireError as error:
            raise self.fault(start, error) from None
        if end > stop:
            raise self.fault(start, f"a field claims {end - content:,} bytes, but only {stop - content:,} are left")
        return tag, content, end

    def strip(self, descriptor: Any, start: int, stop: int, depth: int) -> None:
        if depth > _MAX_DEPTH:
            raise self.fault(start, f"messages are nested more than {_MAX_DEPTH} deep, the limit")
        at = start
        while at < stop:
            tag, content, end = self.next_field(at, stop)
            is_small = end - content <= SMALL_BYTES
            if is_small and self.fields > _FIELDS_IN_PYTHON:
                end += length_of_short_fields(self.data[end : min(end + _WINDOW_BYTES, stop)], SMALL_BYTES)
            field = None if is_small else descriptor.fields_by_number.get(tag >> 3)
            if field and (field in self.weights or field.message_type):
                self.copy_up_to(at)
                self.strip_field(field, tag, content, end, depth)
            elif end - self.copied_to >= _PIECE_BYTES:
                self.copy_up_to(end)
            at = end
        self.copy_up_to(stop)

    def strip_field(self, field: Any, tag: int, content: int, end: int, depth: int) -> None:
        self.copy += _varint(tag) + _padded_varint(0)
        if field in self.weights:
            self.copied_to = end
            return
        start = len(self.copy)
        self.copied_to = content
        self.strip(field.message_type, content, end, depth + 1)
        self.copy[start - _PADDED_BYTES : start] = _padded_varint(len(self.copy) - start)


def without_weights(
    place: str, data: Buffer, descriptor: Any, weights: Collection[Any], start: int = 0, stop: int | None = None
) -> memoryview:
    """Return the message in `data[start:stop]` with the large values of the fields in `weights` emptied."""
    stripper = _Stripper(place, data, weights, start)
    stripper.strip(descriptor, start, len(data) if stop is None else stop, 0)
    return memoryview(stripper.copy)
