"""Arithmetic on sets of time intervals."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import Array


class Busy(NamedTuple):
    """Disjoint intervals, ascending."""

    start: Array
    end: Array

    @classmethod
    def union(cls, start: Array, end: Array) -> Busy:
        order = np.argsort(start, kind="stable")
        start = start[order]
        reach = np.maximum.accumulate(end[order])
        opens = np.ones(len(start), np.bool_)
        opens[1:] = start[1:] > reach[:-1]
        return cls(start[opens], reach[np.roll(opens, -1)])

    @classmethod
    def at_least(cls, level: int, start: Array, end: Array) -> Busy:
        """The times at which this many of the intervals are open."""
        time, load = levels(start, end, np.ones(len(start), np.int64))
        full = np.flatnonzero(load >= level)
        return cls.union(time[full], time[full + 1])

    def _before(self, time: Array) -> Array:
        begun = np.searchsorted(self.start, time, side="right")
        total = np.concatenate([[0], np.cumsum(self.end - self.start)])
        return total[begun] - np.maximum(np.concatenate([[0], self.end])[begun] - time, 0) * (begun > 0)

    def within(self, start: Array, end: Array) -> Array:
        """Return how much of each of these intervals is busy."""
        return self._before(end) - self._before(start)


def levels(start: Array, end: Array, weight: Array) -> tuple[Array, Array]:
    """Return the times at which the summed weight of the open intervals changes, and its value from then on."""
    time, moment = np.unique(np.concatenate([start, end]), return_inverse=True)
    change = np.zeros(len(time), np.int64)
    np.add.at(change, moment, np.concatenate([weight, -weight]))
    return time, np.cumsum(change)
