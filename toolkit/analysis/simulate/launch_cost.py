"""What streams gain, and how much of that the host's launch cost takes back."""

from collections.abc import Callable

import numpy as np

from toolkit.analysis.costs.device import nanoseconds
from toolkit.analysis.simulate import queueing
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.graph.arrays import Ints, ints

NEGLIGIBLE_GAIN = 0.01
_FIRST_GUESS_NS = 1000
_MOST_LAUNCH_NS = 10**7

Makespan = Callable[[int], int]
"""From the nanoseconds of one launch to those of the whole run."""


def one_stream(run: Simulation) -> Ints:
    """Put each model's tasks on its first stream."""
    return ints(run.first_stream[run.schedule.model[run.tasks.node]])


def _by_launch_cost(run: Simulation, tasks: queueing.TaskGraph, stream: Ints) -> Makespan:
    clock = queueing.Clock.of(tasks, run.first_stream[-1])
    number = run.launch_number.astype(np.int64)
    return lambda launch_ns: int(queueing.run(tasks._replace(launched=number * launch_ns), stream, clock))


def by_launch_cost(run: Simulation) -> Makespan:
    return _by_launch_cost(run, run.tasks, run.stream)


def one_stream_ns(run: Simulation) -> int:
    return _by_launch_cost(run, run.dependencies, one_stream(run))(int(nanoseconds(run.device.launch_us)))


def break_even_launch_us(slow: Makespan, fast: Makespan) -> float:
    """Return the launch cost from which `fast` gains under 1 %: 0 if it never gains, infinity if it always does."""

    def gains(launch_ns: int) -> bool:
        return fast(launch_ns) < (1 - NEGLIGIBLE_GAIN) * slow(launch_ns)

    if not gains(0):
        return 0.0
    low, high = 0, _FIRST_GUESS_NS
    while gains(high):
        low, high = high, 4 * high
        if high > _MOST_LAUNCH_NS:
            return np.inf
    while high - low > max(high // 100, 10):
        middle = (low + high) // 2
        low, high = (middle, high) if gains(middle) else (low, middle)
    return round(high / 1000, 2)


def against_one_stream(run: Simulation) -> float:
    return break_even_launch_us(_by_launch_cost(run, run.dependencies, one_stream(run)), by_launch_cost(run))
