"""Array types, and the grouping operations that numpy lacks or does slowly."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from toolkit.jit import kernel

# Kernels are compiled per element type, so every id, code and position is an int32.
Ints = NDArray[np.int32]
Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Objects = NDArray[np.object_]
Array = NDArray[Any]

NONE = -1


def ints(values: ArrayLike) -> Ints:
    return np.ascontiguousarray(values, dtype=np.int32)


def int_columns(table: ArrayLike, width: int) -> list[Ints]:
    """Turn rows of `width` numbers, of which there may be none, into columns."""
    return [ints(column) for column in ints(table).reshape(-1, width).T]


def record(**types: Any) -> np.dtype[Any]:
    """Return a dtype whose items have their fields as attributes, with and without numba."""
    if taken := sorted(types.keys() & dir(np.record)):
        raise TypeError(f"Without numba, {taken} would give numpy's own attributes and not the fields.")
    return np.dtype((np.record, np.dtype(list(types.items()), align=True)))


def filled(count: int, value: int = NONE) -> Ints:
    array = np.empty(count, np.int32)
    array.fill(value)  # np.full takes three times as long on a small graph
    return array


def arange(count: int) -> Ints:
    return np.arange(count, dtype=np.int32)


def rows(mask: Array) -> Ints:
    """Return the positions at which `mask` holds."""
    return mask.nonzero()[0].astype(np.int32)


def mask_of(positions: Array, count: int) -> Bools:
    mask = np.zeros(count, np.bool_)
    mask[positions] = True
    return mask


def is_among(codes: Array, wanted: Collection[int]) -> Bools:
    """Return `np.isin(codes, wanted)`, several times faster for the usual handful of wanted codes."""
    is_wanted = np.zeros(len(codes), np.bool_)
    for code in wanted:
        is_wanted |= codes == int(code)  # an enum's member would make numpy widen the array
    return is_wanted


def lookup(table: Array, index: Array, missing: Any = NONE) -> Array:
    """Return `table[index]`, with `missing` where the index is NONE."""
    padded = np.empty(len(table) + 1, table.dtype)
    padded[:-1], padded[-1] = table, missing
    return padded.take(index)


def chain_ends(pointer: Array) -> Ints:
    """Follow `pointer` from each item to one that points at itself, or to NONE. No chain may be a cycle."""
    end = filled(len(pointer) + 1)  # NONE picks the spare last row
    end[:-1] = pointer
    while not np.array_equal(end, further := end.take(end)):
        end = further
    return end[:-1]


def positions_in(order: Array, count: int) -> Ints:
    """Invert `order`: where each of `count` items stands in it, or NONE."""
    position = filled(count)
    position[order] = arange(len(order))
    return position


def offsets(sizes: Array) -> Ints:
    """Return where each of these consecutive runs starts, and the total at the end."""
    start = np.zeros(len(sizes) + 1, np.int32)
    np.cumsum(sizes, out=start[1:])
    return start


def spans(first: Array, sizes: Array) -> Ints:
    """Concatenate the ranges `first[i] .. first[i] + sizes[i]`."""
    start = offsets(sizes)
    return ints(np.repeat(first - start[:-1], sizes) + arange(start[-1]))


class Groups(NamedTuple):
    """Items grouped by a key: those with key k are `items[start[k]:start[k + 1]]`."""

    start: Ints
    items: Ints

    def of(self, key: int) -> Ints:
        return self.items[self.start[key] : self.start[key + 1]]

    def of_each(self, keys: Array) -> tuple[Ints, Ints]:
        """Return the items of each key in turn, after the position in `keys` that each item came from."""
        sizes = self.sizes[keys]
        return np.repeat(arange(len(keys)), sizes), self.items[spans(self.start[keys], sizes)]

    @property
    def sizes(self) -> Ints:
        return np.diff(self.start)


@kernel
def _deal(keys: Ints, order: Ints, start: Ints, items: Ints) -> None:
    """Counting sort: deal the items of `order` to their keys, keeping their order within a key."""
    for item in order:
        start[keys[item] + 2] += 1
    for key in range(2, len(start)):
        start[key] += start[key - 1]
    for item in order:
        items[start[keys[item] + 1]] = item
        start[keys[item] + 1] += 1


def group_by(keys: Array, count: int, order: Ints | None = None) -> Groups:
    """Group the positions in `order` (by default all) by their key, which lies in `0 .. count - 1`."""
    order = arange(len(keys)) if order is None else ints(order)
    start = np.zeros(count + 2, np.int32)
    items = np.empty_like(order)
    _deal(ints(keys), order, start, items)
    return Groups(start[:-1], items)


def _packed(keys: Sequence[Array]) -> list[tuple[Ints, int]]:
    """Return the keys from 0, each with its range; neighbours become one key while that range stays small."""
    packed: list[tuple[Ints, int]] = []
    for key in keys if len(keys[0]) else ():
        low = int(key.min())
        width = int(key.max()) - low + 1
        if width > 1:
            key = ints(key) - low if low else ints(key)
            if packed and packed[-1][1] * width <= 2 * len(key) + 1024:
                major, major_width = packed.pop()
                key = major * width + key
                width = major_width * width
            packed.append((key, width))
    return packed


def _order(packed: list[tuple[Ints, int]], count: int) -> Ints:
    order = arange(count)
    if packed and (packed[-1][0][:-1] <= packed[-1][0][1:]).all():  # the rows often follow the last key already
        packed = packed[:-1]
    for key, width in reversed(packed):
        order = group_by(key, width, order).items
    return order


def sort_order(*keys: Array) -> Ints:
    """Return the stable order by several small integer keys, most significant first, in linear time."""
    return _order(_packed(keys), len(keys[0]))


def run_starts(*sorted_keys: Array) -> Bools:
    """Mark each position at which any key differs from the position before."""
    starts = np.zeros(len(sorted_keys[0]), np.bool_)
    starts[:1] = True
    for key in sorted_keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def rank_in_run(starts: Bools) -> Ints:
    """Count from 0 within each run that `starts` marks."""
    position = arange(len(starts))
    return position - np.maximum.accumulate(np.where(starts, position, 0))


class Classes(NamedTuple):
    """Rows with equal keys: the class of each row, and the first row of each class."""

    of_row: Ints
    first: Ints


def sorted_classes(*keys: Array) -> Classes:
    """Number the distinct key tuples in ascending order."""
    packed = _packed(keys)
    count = len(keys[0])
    if len(packed) <= 1:
        key, width = packed[0] if packed else (filled(count, 0), 1)
        first = first_by(key, arange(count), width)
        return Classes(offsets(first != NONE).take(key), first[first != NONE])
    order = _order(packed, count)
    starts = run_starts(*(key.take(order) for key, _ in packed))
    of_row = np.empty_like(order)
    of_row[order] = np.cumsum(starts) - 1
    return Classes(of_row, order[starts])


def classes(*keys: Array) -> Classes:
    """Number the distinct key tuples in order of first appearance."""
    of_row, first = sorted_classes(*keys)
    first_rows = rows(mask_of(first, len(of_row)))
    return Classes(positions_in(of_row[first_rows], len(first))[of_row], first_rows)


def first_by(keys: Array, items: Array, count: int) -> Ints:
    """Return the smallest of the items of each key, or NONE."""
    never = np.iinfo(np.int32).max
    smallest = filled(count, never)
    np.minimum.at(smallest, keys, ints(items))
    return ints(np.where(smallest == never, NONE, smallest))


def last_by(keys: Array, items: Array, count: int) -> Ints:
    """Return the largest of the items of each key, or NONE."""
    largest = filled(count)
    np.maximum.at(largest, keys, ints(items))
    return largest
