"""Taking many protobuf messages apart at once, into columns that point into their buffer.

protobuf's parser would copy each message and make a Python object of each field, which is most of a large load.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from toolkit.graph.arrays import NONE, Array, Bools, Ints, filled, ints, offsets
from toolkit.graph.builder import MAX_NODES
from toolkit.graph.column import Column, objects
from toolkit.jit import Longs, Octets, Table, inner_kernel, kernel

VARINT, FIXED_64, LENGTH_DELIMITED, FIXED_32 = 0, 1, 2, 5
MAX_FIELDS = 4 * MAX_NODES
NOT_PROTOBUF = "it is not valid protobuf"
_FIRST_GUESS = 2**20


class Damage(ValueError):
    """What is wrong with a message. `owner` is that of its span, once it is known."""

    def __init__(self, cause: str, owner: int = NONE) -> None:
        super().__init__(cause)
        self.owner = owner


@inner_kernel
def _varint(wire: Octets, at: int, stop: int) -> tuple[int, int]:
    """Return a number and where it ends. That is beyond `stop` if it is cut or too long."""
    value: Any = 0
    shift = 0
    while at < stop and shift < 64:
        byte = np.int64(wire[at])
        value |= (byte & 127) << shift
        shift += 7
        at += 1
        if byte < 128:
            return value, at
    return 0, stop + 1


@kernel
def _scan(wire: Octets, starts: Longs, stops: Longs, table: Table[Longs]) -> tuple[int, int]:
    """Count the fields and list those that `table` has room for. Stop at a damaged message, and return its row too."""
    count = 0
    for message in range(len(starts)):
        at = starts[message]
        stop = stops[message]
        while at < stop:
            tag, end = _varint(wire, at, stop)
            kind = tag & 7
            value = 0
            if kind in (VARINT, LENGTH_DELIMITED):
                value, end = _varint(wire, end, stop)
            if kind == LENGTH_DELIMITED and 0 <= value <= stop:
                end += value
            elif kind in (FIXED_64, FIXED_32):
                end += 8 if kind == FIXED_64 else 4
            elif kind != VARINT:
                return count, message
            if tag < 8 or end > stop:
                return count, message
            if count < table.shape[1]:
                table[0, count] = message
                table[1, count] = tag
                table[2, count] = at
                table[3, count] = end
                table[4, count] = value
            count += 1
            at = end
    return count, NONE


@kernel
def _find_first_equal(wire: Octets, starts: Longs, stops: Longs, buckets: Ints, first: Ints) -> None:
    """Give each span the first one with the same bytes. The number of buckets is a power of two."""
    for span in range(len(starts)):
        start = starts[span]
        size = stops[span] - start
        digest = size
        for at in range(start, start + size):
            digest = (digest * 1_000_003 + np.int64(wire[at])) & 0xFF_FFFF_FFFF
        bucket = digest * 8_388_593 >> 24
        while True:
            bucket = (bucket + 1) & (len(buckets) - 1)
            other = buckets[bucket]
            if other == NONE:
                buckets[bucket] = first[span] = span
                break
            if stops[other] - starts[other] == size:
                equal = 0
                while equal < size and wire[start + equal] == wire[starts[other] + equal]:
                    equal += 1
                if equal == size:
                    first[span] = other
                    break


def length_of_short_fields(wire: bytes, longest: int) -> int:
    """Return where the first field starts that is longer than `longest`, cut off or damaged."""
    table = np.empty((5, len(wire) // 2), np.int64)
    count, _ = _scan(np.frombuffer(wire, np.uint8), np.zeros(1, np.int64), np.array([len(wire)], np.int64), table)
    _, _, start, stop, _ = table[:, :count]
    return int(start[stop - start > longest].min(initial=stop.max(initial=0)))


class Spans(NamedTuple):
    """Messages or strings in one buffer."""

    wire: Octets
    start: Longs
    stop: Longs
    owner: Longs
    """The row of the outermost message that each one lies in."""

    @classmethod
    def of(cls, wire: Any, start: Array, stop: Array) -> Spans:
        start, stop = (np.ascontiguousarray(bound, np.int64) for bound in (start, stop))
        return cls(np.frombuffer(wire, np.uint8), start, stop, np.arange(len(start)))

    @property
    def size(self) -> int:
        return len(self.start)

    def take(self, index: Array | slice) -> Spans:
        return Spans(self.wire, self.start[index], self.stop[index], self.owner[index])

    def content(self, row: int) -> bytes:
        return self.wire[self.start[row] : self.stop[row]].tobytes()

    def classes(self) -> tuple[Ints, Array]:
        """Number the distinct contents. Return each span's number, and the first span of each number."""
        first = filled(self.size)
        _find_first_equal(self.wire, self.start, self.stop, filled(2 << self.size.bit_length()), first)
        is_first = first == np.arange(self.size)
        return offsets(is_first)[first], np.flatnonzero(is_first)

    def contents(self) -> list[bytes]:
        view = self.wire.data
        return [view[start:stop].tobytes() for start, stop in zip(self.start.tolist(), self.stop.tolist(), strict=True)]

    def each(self, read: Callable[[bytes], Any]) -> list[Any]:
        return _read_all(self.contents(), read, self.owner)

    def distinct(self, read: Callable[[bytes], Any]) -> Column:
        """Read each distinct content once."""
        codes, first = self.classes()
        return Column(codes, objects(self.take(first).each(read)))

    def fields(self) -> Fields:
        """Take the messages apart."""
        room = min(int((self.stop - self.start).sum()) // 2, _FIRST_GUESS)
        while True:
            table = np.empty((5, room), np.int64)
            count, damaged = _scan(self.wire, self.start, self.stop, table)
            if damaged != NONE:
                raise Damage(NOT_PROTOBUF, self.owner[damaged])
            if count <= room:
                return Fields(self, *table[:, :count])
            if count > MAX_FIELDS:
                raise Damage(f"it has more than {MAX_FIELDS:,} fields, the limit", self.owner[-1])
            room = count


def _read_all(contents: list[bytes], read: Callable[[bytes], Any], owners: Array) -> list[Any]:
    values: list[Any] = []
    try:
        values.extend(map(read, contents))
    except (DecodeError, UnicodeDecodeError):
        raise Damage(NOT_PROTOBUF, owners[len(values)]) from None
    except Damage as damage:
        raise Damage(str(damage), owners[len(values)]) from None
    return values


class Fields(NamedTuple):
    """One row per field, in the order of the buffer. As in protobuf, one of the wrong wire type counts as unknown."""

    messages: Spans
    message: Longs
    tag: Longs
    start: Longs
    """Where the tag starts."""
    stop: Longs
    value: Longs
    """A number, or the length of a string or message."""

    def numbered(self, number: int, kind: int = LENGTH_DELIMITED) -> Bools:
        return self.tag == (number << 3 | kind)

    def contents(self, index: Array) -> Spans:
        """Return the strings or messages in these rows."""
        stop = self.stop[index]
        return Spans(self.messages.wire, stop - self.value[index], stop, self.messages.owner[self.message[index]])

    def repeated(self, number: int) -> Spans:
        return self.contents(np.flatnonzero(self.numbered(number)))

    def _last(self, column: Longs, is_wanted: Bools) -> Longs:
        index = np.flatnonzero(is_wanted)
        values = np.zeros(self.messages.size, np.int64)
        values[self.message[index]] = column[index]  # numpy, like protobuf, keeps the last of several
        return values

    def single(self, number: int) -> Spans:
        """Return a string or message of each message. An absent one is empty."""
        is_wanted = self.numbered(number)
        stop = self._last(self.stop, is_wanted)
        return self.messages._replace(start=stop - self._last(self.value, is_wanted), stop=stop)

    def integer(self, number: int) -> Longs:
        return self._last(self.value, self.numbered(number, VARINT))

    def _kept(self, is_kept: Bools) -> tuple[Spans, Ints]:
        index = np.flatnonzero(is_kept)
        kept = Spans(self.messages.wire, self.start[index], self.stop[index], self.message[index])
        return kept, offsets(np.bincount(kept.owner, minlength=self.messages.size))

    def classes(self, is_kept: Bools) -> tuple[Ints, Array]:
        """Like `Spans.classes`, for the messages without their other fields."""
        kept, start = self._kept(is_kept)
        codes = ints(kept.classes()[0])
        bounds = start.astype(np.int64) * codes.itemsize
        return Spans.of(codes, bounds[:-1], bounds[1:]).classes()

    def distinct(self, is_kept: Bools, read: Callable[[bytes], Any]) -> Column:
        """Like `Spans.distinct`, for the messages without their other fields."""
        codes, first = self.classes(is_kept)
        is_first = np.zeros(self.messages.size, np.bool_)
        is_first[first] = True
        kept, start = self._kept(is_kept & is_first[self.message])
        pieces = kept.contents()
        bounds = zip(start[first].tolist(), start[first + 1].tolist(), strict=True)
        contents = [b"".join(pieces[low:high]) for low, high in bounds]
        return Column(codes, objects(_read_all(contents, read, self.messages.owner[first])))
