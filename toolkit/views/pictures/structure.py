"""Dividing a long row of items that have no names to go by: into the blocks that repeat, or else at narrow places."""

from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import Array, Ints, arange, ints, last_by, rows

_STRETCHES = 12
_LEAST_STRETCH = 12
_LEAST_REPEATED = 6
"""Fewer items than this are not worth a box of repeats."""
_MOST_RUNS = 12
_WINDOWS = (1, 4, 16)
_PERIODS_PER_WINDOW = 6
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Piece(NamedTuple):
    start: int
    end: int
    repeats: int = 1
    """It consists of this many equal blocks."""


def widths(count: int, src: Ints, dst: Ints) -> Ints:
    """Return, for the gap before each item and for the end, how many items are linked to one beyond that gap."""
    last = np.maximum(last_by(np.minimum(src, dst), np.maximum(src, dst), count), arange(count))
    return ints(arange(count + 1) - np.cumsum(np.bincount(last + 1, minlength=count + 1)))


def _likely_periods(kinds: Array) -> list[int]:
    """The most frequent distances between equal windows. A long window sees past what repeats within a block."""
    periods: set[int] = set()
    marks = kinds.astype(np.uint64)
    for window in range(1, min(max(_WINDOWS), len(kinds)) + 1):
        if window in _WINDOWS:
            order = np.argsort(marks, kind="stable")
            frequency = np.bincount(np.diff(order)[marks[order[1:]] == marks[order[:-1]]])
            periods.update(np.argsort(-frequency, kind="stable")[:_PERIODS_PER_WINDOW].tolist())
        marks = marks[:-1] * _MIXER + kinds[window:].astype(np.uint64)
    return sorted(periods - {0})


def _periodic_spans(kinds: Array) -> list[tuple[int, int, int]]:
    """Return the start, end and period of the longest spans in which a block occurs twice or more."""
    spans = []
    for period in _likely_periods(kinds):
        changes = rows(np.diff(kinds[period:] == kinds[:-period], prepend=False, append=False))
        start = changes[::2]
        end = changes[1::2] + period
        long = rows(end - start >= max(2 * period, _LEAST_REPEATED))
        long = long[np.argsort(start[long] - end[long], kind="stable")[:_MOST_RUNS]]
        spans += [(int(start[span]), int(end[span]), period) for span in long.tolist()]
    return sorted(spans, key=lambda span: (span[0] - span[1], span[2]))


def _runs(kinds: Array, width: Ints) -> list[Piece]:
    """Take the longest spans first. Where a span is longer than its blocks, they start at the narrowest place."""
    runs: list[Piece] = []
    for start, end, period in _periodic_spans(kinds):
        for taken in runs:
            if taken.start <= start < taken.end:
                start = taken.end
            elif start < taken.start < end:
                end = taken.start
        repeats, spare = divmod(end - start, period)
        is_free = all(end <= taken.start or taken.end <= start for taken in runs)
        if is_free and repeats > 1 and repeats * period >= _LEAST_REPEATED and len(runs) < _MOST_RUNS:
            start += int(np.argmin(width[start + period : start + period + spare + 1]))
            runs.append(Piece(start, start + repeats * period, repeats))
    return sorted(runs)


def _stretches(width: Ints) -> list[Piece]:
    """Cut into about equal parts, each at the narrowest gap near its place."""
    count = len(width) - 1
    parts = min(_STRETCHES, max(2, count // (2 * _LEAST_STRETCH) + 1))
    reach = count // parts // 3
    cuts = [0]
    for part in range(1, parts):
        near = arange(2 * reach + 1) - reach
        near = near[np.argsort(abs(near), kind="stable")] + part * count // parts
        cuts.append(int(near[np.argmin(width[near])]))
    return [Piece(start, end) for start, end in zip(cuts, [*cuts[1:], count], strict=True)]


def divide(kinds: Array, width: Ints) -> list[Piece]:
    """Divide items into a few consecutive pieces. Items of equal kind are alike, and `width` is from `widths`.

    >>> divide(np.array([7, *[1, 2, 3] * 4, 8, 9]), np.ones(16, np.int32))
    [Piece(start=0, end=1, repeats=1), Piece(start=1, end=13, repeats=4), Piece(start=13, end=15, repeats=1)]
    """
    runs = _runs(kinds, width)
    if 2 * sum(run.end - run.start for run in runs) < len(kinds):
        return _stretches(width)
    starts = [0, *(run.end for run in runs)]
    ends = [*(run.start for run in runs), len(kinds)]
    return sorted(runs + [Piece(start, end) for start, end in zip(starts, ends, strict=True) if start < end])
