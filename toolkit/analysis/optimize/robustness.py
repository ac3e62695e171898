"""Whether a gain survives if the model's assumptions are off."""

import numpy as np

from toolkit.analysis.costs.device import nanoseconds
from toolkit.analysis.simulate import queueing
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.analysis.simulate.worlds import Doubts, worlds
from toolkit.graph.arrays import Floats, Ints, lookup

NOISE = 0.2
"""The spread of the factor by which each cost is taken to be wrong."""
SLOWER_SYNC = 5

_MOST_DRAWS, _TASKS_FOR_ALL_DRAWS = 20, 200_000
_SEARCH_WORLDS = 8
_KNOWN_COST_SPREAD = 0.3
"""A plan should not hang on the exact times of one profile, so the search doubts measured costs too."""


def in_search_worlds(
    run: Simulation, tasks: queueing.TaskGraph, operator: Ints, operators: int, seed: int
) -> list[queueing.TaskGraph]:
    """Return a run's tasks in other worlds. `operator` numbers its nodes, each below `operators`."""
    doubts = Doubts(run, operator, _KNOWN_COST_SPREAD)
    # Intervals take the seed 0, so they judge the result in worlds that the search has not seen.
    return [doubts.applied(tasks, world) for world in worlds(_SEARCH_WORLDS, operators, seed + 1)]


def mean_in_worlds(run: Simulation, seed: int) -> float:
    """Return the mean makespan. An operator of the input is off by the same factor in all plans."""
    schedule = run.schedule
    clock = queueing.Clock.of(run.tasks, run.first_stream[-1])
    others = in_search_worlds(run, run.tasks, schedule.input_of_node + 1, len(schedule.input) + 1, seed)
    return float(np.mean([queueing.run(tasks, run.stream, clock) for tasks in others]))


def _scaled(tasks: queueing.TaskGraph, factor: Floats) -> queueing.TaskGraph:
    return tasks._replace(
        ns=nanoseconds(tasks.ns * factor / 1000), memory_ns=nanoseconds(tasks.memory_ns * factor / 1000)
    )


def noisy_gains(best: Simulation, default: Simulation, seed: int) -> Floats:
    """Draw one factor per operator, the same in both plans."""
    draws = min(max(_TASKS_FOR_ALL_DRAWS // max(len(best.stream), 1), 2), _MOST_DRAWS)
    origins = [run.schedule.graph.nodes.origin[run.tasks.node] for run in (best, default)]
    clocks = [queueing.Clock.of(run.tasks, run.first_stream[-1]) for run in (best, default)]
    random = np.random.default_rng(seed)
    gains = np.zeros(draws)
    for draw in range(draws):
        factor = random.lognormal(0, NOISE, max(origin.max(initial=0) for origin in origins) + 1)
        fast, slow = (
            queueing.run(_scaled(run.tasks, lookup(factor, origin, 1)), run.stream, clock)
            for run, origin, clock in zip((best, default), origins, clocks, strict=True)
        )
        gains[draw] = gain(fast, slow)
    return gains


def gain(fast_ns: float, slow_ns: float) -> float:
    """Return the share of the slower time that is saved."""
    return 1 - fast_ns / slow_ns if slow_ns else 0.0


def _with_slow_sync(run: Simulation) -> int:
    tasks = run.tasks._replace(sync_ns=int(nanoseconds(run.device.sync_us * SLOWER_SYNC)))
    return int(queueing.run(tasks, run.stream, queueing.Clock.of(tasks, run.first_stream[-1])))


def slow_sync_gain(best: Simulation, default: Simulation) -> float:
    return gain(_with_slow_sync(best), _with_slow_sync(default))
