"""Other *worlds*, in which the model's assumptions are off, and the interval that they give a gain."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from toolkit.analysis.compare.pairing import counterparts
from toolkit.analysis.costs.device import POOLS, nanoseconds
from toolkit.analysis.simulate import queueing
from toolkit.analysis.simulate.queueing import Clock, TaskGraph
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.graph import gears
from toolkit.graph.arrays import NONE, Array, Floats, Ints, arange, ints

_RANGES = {
    "start": (0.7, 4),
    "sync": (0.5, 8),
    "cube": (2 / 3, 3 / 2),
    "launch": (0.5, 4),
    "aicpu": (0.25, 4),
    "link": (0.5, 4),
}
_OTHER, _CUBE, _AICPU, _LINK = range(4)
_ESTIMATE_SPREAD = 0.4
_WORLDS_PER_INTERVAL = 32
_MARGIN = 1.03
"""Chosen on a published sweep of one model. See docs/accuracy.md."""


class World(NamedTuple):
    """Factors on what the model assumes."""

    start: float
    """On the time that a kernel takes to start its cores."""
    sync: float
    cube: float
    """On all cube kernels together."""
    launch: float
    aicpu: float
    """This and the next are on estimates that no measurements were fitted to."""
    link: float
    error: Floats
    """Per operator, a draw from the standard normal distribution."""


def worlds(count: int, operators: int, seed: int) -> Iterator[World]:
    """Spread each factor evenly over its range on a log scale, and combine the factors at random."""
    random = np.random.default_rng(seed)
    even = (np.arange(count) + 0.5) / count
    factors = {name: low * (high / low) ** random.permutation(even) for name, (low, high) in _RANGES.items()}
    for number in range(count):
        error = np.random.default_rng([seed, number]).standard_normal(operators)
        yield World(**{name: float(values[number]) for name, values in factors.items()}, error=error)


class Doubts:
    """What is uncertain in the tasks of one run."""

    def __init__(self, run: Simulation, operator: Ints, known_spread: float = 0) -> None:
        """`operator` gives each node its row in `World.error`. Costs that are no estimate vary by `known_spread`."""
        nodes = run.tasks.node
        estimated = run.costs.estimated[nodes] & (run.tasks.ns > 0)
        self._operator = operator[nodes]
        self._spread = np.where(estimated, _ESTIMATE_SPREAD, known_spread)
        self._start_ns = np.minimum(nanoseconds(run.costs.start_us[nodes]), run.tasks.ns) * estimated
        on_aicpu, on_link = (run.tasks.needs[:, POOLS.index(pool)] > 0 for pool in ("aicpu", "link"))
        self._kind = np.select([on_link, on_aicpu, run.costs.on_cube[nodes]], [_LINK, _AICPU, _CUBE], _OTHER)
        self._kind[~estimated] = _OTHER

    def applied(self, tasks: TaskGraph, world: World) -> TaskGraph:
        """Return the run's tasks, however they are linked, with their times in another world."""
        own_factor = np.exp(self._spread * world.error[self._operator])
        factor = own_factor * np.array([1, world.cube, world.aicpu, world.link])[self._kind]
        ns = np.ceil((tasks.ns + self._start_ns * (world.start - 1)) * factor).astype(np.int64)
        return tasks._replace(
            ns=ns,
            memory_ns=np.minimum((tasks.memory_ns * own_factor).astype(np.int64), ns),
            launched=(tasks.launched * world.launch).astype(np.int64),
            sync_ns=round(tasks.sync_ns * world.sync),
        )


class Speedup(NamedTuple):
    """How many times as fast one plan is as another, in simulation. All three are NaN if sizes are unknown.

    >>> Speedup(1.04, 1.14, 1.19)
    1.14x (1.04 to 1.19)
    """

    low: float
    mid: float
    """With the model's own assumptions."""
    high: float

    @property
    def holds(self) -> bool:
        """Even the low end is a gain."""
        return self.low > 1

    def __repr__(self) -> str:
        return "unknown" if math.isnan(self.mid) else f"{self.mid:.2f}x ({self.low:.2f} to {self.high:.2f})"


UNKNOWN = Speedup(math.nan, math.nan, math.nan)


def _latency_ns(run: Simulation, makespan_ns: Array | int) -> Array:
    """A nanosecond is the least, so that a model without work has a ratio too."""
    return np.maximum(makespan_ns + nanoseconds(run.device.call_us), 1)


def _latencies_ns(run: Simulation, operator: Ints) -> Array:
    doubts = Doubts(run, operator)
    clock = Clock.of(run.tasks, run.first_stream[-1])
    makespans = [
        queueing.run(doubts.applied(run.tasks, world), run.stream, clock)
        for world in worlds(_WORLDS_PER_INTERVAL, int(operator.max(initial=0)) + 1, seed=0)
    ]
    return _latency_ns(run, np.array(makespans))


class Baseline:
    """A run to compare others with, in the same worlds."""

    def __init__(self, run: Simulation) -> None:
        self._run = run

    @cached_property
    def _in_worlds(self) -> Array:
        return _latencies_ns(self._run, arange(len(self._run.schedule.graph)))

    def _operators(self, run: Simulation) -> Ints:
        """An operator that both plans have is off by the same factor in both."""
        gear_suffix = gears.lone_gear_suffix(run.schedule.input, self._run.schedule.input, run.gear or self._run.gear)
        twin = counterparts(run.schedule, self._run.schedule, gear_suffix)
        is_new = twin == NONE
        return ints(np.where(is_new, len(self._run.schedule.graph) + np.cumsum(is_new), twin))

    def nominal_speedup(self, run: Simulation) -> float:
        if not run.is_comparable_to(self._run):
            return math.nan
        return float(_latency_ns(self._run, self._run.makespan_ns) / _latency_ns(run, run.makespan_ns))

    def speedup(self, run: Simulation) -> Speedup:
        """The interval runs from the second lowest gain in the worlds to the second highest, with a margin."""
        mid = self.nominal_speedup(run)
        if math.isnan(mid):
            return UNKNOWN
        gains = np.ones(2) if run is self._run else np.sort(self._in_worlds / _latencies_ns(run, self._operators(run)))
        if mid == 1 and (gains == 1).all():
            return Speedup(1.0, 1.0, 1.0)
        return Speedup(min(float(gains[1]), mid) / _MARGIN, mid, max(float(gains[-2]), mid) * _MARGIN)
