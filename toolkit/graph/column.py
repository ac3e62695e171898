"""Columns of repeated values, held as one code per row."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Ints,
    Objects,
    arange,
    filled,
    ints,
    is_among,
    lookup,
    mask_of,
    sorted_classes,
)

AnyColumn = TypeVar("AnyColumn", bound="Column")


def objects(values: Collection[Any]) -> Objects:
    """Return a one-dimensional array, also of values that are sequences."""
    return np.fromiter(values, object, len(values))


@dataclass(frozen=True, eq=False)
class Column:
    """Row i holds `values[codes[i]]`, or nothing if its code is NONE."""

    codes: Ints
    values: Objects

    @classmethod
    def absent(cls: type[AnyColumn], count: int) -> AnyColumn:
        return cls(filled(count), objects(()))

    @classmethod
    def constant(cls: type[AnyColumn], value: Any, count: int) -> AnyColumn:
        return cls(filled(count, 0), objects([value]))

    @classmethod
    def of_ints(cls, numbers: Array) -> Column:
        """Hold small numbers from 0 up; NONE is absent."""
        return Column(ints(numbers), objects(range(int(numbers.max(initial=NONE)) + 1)))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int | np.integer[Any]) -> Any:
        code = self.codes[row]
        return None if code == NONE else self.values[code]

    @property
    def present(self) -> Bools:
        return self.codes != NONE

    def map(self, function: Callable[[Any], Any], missing: Any, dtype: DTypeLike) -> Array:
        """Apply `function` once per value, and return its result per row."""
        return lookup(np.fromiter(map(function, self.values), dtype, len(self.values)), self.codes, missing)

    def where(self, holds: Callable[[Any], Any] = bool) -> Bools:
        """Mark the rows whose value passes the test; by default those that are true or not empty."""
        return self.map(holds, False, np.bool_) if len(self.values) else np.zeros(len(self), np.bool_)

    def isin(self, wanted: Collection[str]) -> Bools:
        return self.where(lambda value: isinstance(value, str) and value in wanted)

    def decode(self, missing: Any = None) -> Objects:
        if not len(self.values):
            return lookup(self.values, self.codes, missing)
        decoded = self.values.take(self.codes)
        decoded[~self.present] = objects([missing])
        return decoded

    def take(self: AnyColumn, index: Array) -> AnyColumn:
        """Return these rows; an index of NONE gives an absent row."""
        codes = self.codes.take(index) if len(self) else filled(len(index))
        codes[index == NONE] = NONE
        return type(self)(codes, self.values)

    def joined(self, other: Column) -> Column:
        """Append the rows of `other`."""
        if other.values is self.values or not len(other.values):
            return Column(np.concatenate([self.codes, other.codes]), self.values)
        shifted = np.where(other.present, other.codes + len(self.values), NONE)
        return Column(ints(np.concatenate([self.codes, shifted])), np.concatenate([self.values, other.values]))

    def assigned(self: AnyColumn, targets: Array, new: AnyColumn) -> AnyColumn:
        """Return a copy in which row `targets[i]` holds `new[i]`."""
        both = self.joined(new)
        codes = both.codes[: len(self)]
        codes[targets] = both.codes[len(self) :]
        return type(self)(codes, both.values)

    def with_value(self: AnyColumn, targets: Array, value: Any) -> AnyColumn:
        """Return the column with `value` in these rows; itself if there are none."""
        return self.assigned(targets, self.constant(value, len(targets))) if len(targets) else self


def _places(values: Objects, texts: Objects) -> Array:
    """Return `np.searchsorted(values, texts)` for sorted texts, with far fewer of the slow comparisons of strings.

    Every few texts are placed first. The others lie between those places, which are often the same.
    """
    if len(texts) <= 512:
        return np.searchsorted(values, texts)
    step = 4
    coarse = _places(values, texts[::step])
    low = np.repeat(coarse, step)[: len(texts)]
    high = np.repeat(np.append(coarse[1:], len(values)), step)[: len(texts)]
    high[::step] = coarse
    unsettled = np.flatnonzero(low < high)
    while len(unsettled):
        middle = (low[unsettled] + high[unsettled]) // 2
        is_after = values[middle] < texts[unsettled]
        low[unsettled[is_after]] = middle[is_after] + 1
        high[unsettled[~is_after]] = middle[~is_after]
        unsettled = unsettled[low[unsettled] < high[unsettled]]
    return low


class Text(Column):
    """Strings. `values` is sorted and has no repeats, so codes compare as GE compares the strings."""

    @classmethod
    def of(cls, strings: Sequence[str | None] | Objects) -> Text:
        # Unlike a set, a dict keeps the input's order, which is often nearly sorted already.
        values = sorted(text for text in dict.fromkeys(strings) if text is not None)
        code: dict[str | None, int] = dict(zip(values, range(len(values)), strict=True))
        code[None] = NONE
        return cls(np.fromiter(map(code.__getitem__, strings), np.int32, len(strings)), objects(values))

    @classmethod
    def from_column(cls, column: Column) -> Text:
        """Convert a column of strings; an empty string is absent."""
        return cls.of([text or None for text in column.values]).take(column.codes)

    def code(self, text: str) -> int:
        """Return the code of `text`, or NONE."""
        place = bisect_left(self.values, text)
        return place if place < len(self.values) and self.values[place] == text else NONE

    def isin(self, wanted: Iterable[str]) -> Bools:
        codes = [code for code in map(self.code, wanted) if code != NONE]
        if len(codes) > 8:
            return mask_of(np.array(codes), len(self.values) + 1).take(self.codes)
        return is_among(self.codes, codes)

    def equals(self, text: str) -> Bools:
        return self.isin([text])

    def joined(self, other: Column) -> Text:
        if other.values is self.values or not len(other.values):
            return Text(np.concatenate([self.codes, other.codes]), self.values)
        place = _places(self.values, other.values)
        # Of the strings that fall in front of one value, only the last can equal it.
        last = np.flatnonzero(place != np.append(place[1:], len(self.values)))
        is_new = np.ones(len(place), np.bool_)
        is_new[last] = self.values[place[last]] != other.values[last]
        inserted_before = np.cumsum(np.bincount(place[is_new], minlength=len(self.values) + 1))
        own_code = ints(arange(len(self.values)) + inserted_before[:-1])
        other_code = ints(place + np.cumsum(is_new) - is_new)
        codes = np.concatenate([lookup(own_code, self.codes), lookup(other_code, other.codes)])
        return Text(codes, np.insert(self.values, place[is_new], other.values[is_new]))

    def followed_by(self, ends: Text) -> Text:
        """Return `self[i] + ends[i]` for each row. No row may be absent."""
        of_row, first = sorted_classes(self.codes, ends.codes)
        start = self.codes[first]
        values = self.values.take(start) + ends.values.take(ends.codes[first])
        later = np.flatnonzero(start[1:] != start[:-1]) + 1
        is_sorted = (values[later - 1] < values[later]).all()  # unless one start begins with another
        return Text(of_row, values) if is_sorted else Text.of(values).take(of_row)
