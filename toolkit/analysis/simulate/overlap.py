"""How much of a label's or an HCCL operator's time is hidden behind other work, and what keeps the rest exposed."""

from typing import NamedTuple

import numpy as np

from toolkit.analysis.costs.cores import core_limits
from toolkit.analysis.costs.device import POOLS
from toolkit.analysis.simulate.intervals import Busy, levels
from toolkit.analysis.simulate.simulation import Delay, Simulation
from toolkit.graph.arrays import NONE, Array, Bools, Ints, filled, ints, lookup, rows, run_starts, sorted_classes

_LOOKAHEAD = 32
_MOST_CONFLICTS = 100  # per pool


def hidden_ns(group: Ints, count: int, start: Array, finish: Array) -> tuple[Array, Array]:
    """Return, per group, the time for which it is busy, and the part of that in which something else runs too.

    Intervals whose group is NONE only hide others.
    """
    own = rows(group != NONE)
    # Giving each group a stretch of its own on the axis lets one union merge them all.
    times, place = np.unique(np.concatenate([start[own], finish[own]]), return_inverse=True)
    merged = Busy.union(*(place.reshape(2, -1) + group[own].astype(np.int64) * len(times)))
    owner = merged.start // len(times)
    begins = times[merged.start % len(times)]
    ends = times[merged.end % len(times)]
    everything = np.concatenate([begins, np.delete(start, own)]), np.concatenate([ends, np.delete(finish, own)])
    hidden = Busy.at_least(2, *everything).within(begins, ends)
    return np.bincount(owner, ends - begins, count), np.bincount(owner, hidden, count)


class Overlap(NamedTuple):
    """One row per group of tasks."""

    busy_ns: Array
    hidden_ns: Array
    blocker: Ints
    """The node that waits for the group longest while nothing else runs, or NONE."""
    stalled: Ints
    """The longest task that queues behind the blocker on its stream and does not depend on the group, or NONE."""
    started_by: Ints
    """The node that the group's first task waited for, or NONE."""


def _blockers(run: Simulation, group: Ints, count: int) -> Ints:
    """Return, per group, the task outside it that waits for it through the most time without overlap."""
    bars = run.bars
    blocker = run.delays.blocker
    awaited = lookup(group, blocker)
    waiting = rows((awaited != NONE) & (awaited != group) & (run.tasks.ns > 0))
    since = lookup(run.clock.finish, run.previous_on_stream[waiting], 0)
    until = run.clock.finish[blocker[waiting]]
    in_line = run.stream[waiting] == run.stream[blocker[waiting]]
    since = np.where(in_line, run.clock.start[blocker[waiting]], since)
    alone = until - since - Busy.at_least(2, bars.start_ns, bars.finish_ns).within(since, until)
    # The next HCCL operator of a stream always waits for this one, which says little. Prefer a wait across streams.
    order = np.lexsort((-alone, in_line, awaited[waiting]))
    waiting = waiting[order[alone[order] > 0]]
    best = waiting[run_starts(awaited[waiting])]
    blocker_of_group = filled(count)
    blocker_of_group[awaited[best]] = best
    return blocker_of_group


def _stalled_behind(run: Simulation, blocker: Array) -> Array:
    """Return the longest of the next tasks on each blocker's stream whose inputs were there while it still waited."""
    tasks, clock, inputs_at = run.tasks, run.clock, run.inputs_done_ns
    # GE puts an HCCL operator on its reader's stream if that reader comes next, and then there is no event.
    task = np.where(np.isin(lookup(run.delays.kind, blocker), (Delay.EVENT, Delay.DEPENDENCY)), blocker, NONE)
    released = lookup(clock.finish, lookup(run.delays.blocker, blocker), 0)
    best = filled(len(blocker))
    for _ in range(_LOOKAHEAD):
        task = lookup(run.next_on_stream, task)
        is_longer = lookup(tasks.ns, task, 0) > lookup(tasks.ns, best, 0)
        best = ints(np.where(is_longer & (lookup(inputs_at, task) < released), task, best))
    return best


def barriers(run: Simulation, is_awaited: Bools) -> tuple[Ints, Ints]:
    """Return the operators that wait for some nodes on another stream, and the independent one that each holds up."""
    node = run.tasks.node
    waiting = rows(lookup(is_awaited[node], run.delays.blocker, False) & ~is_awaited[node] & (run.tasks.ns > 0))
    waiting = waiting[run.delays.kind[waiting] == Delay.EVENT]
    stalled = _stalled_behind(run, waiting)
    return node[waiting[stalled != NONE]], node[stalled[stalled != NONE]]


def simulated_overlap(run: Simulation, group_of_node: Ints, count: int) -> Overlap:
    bars = run.bars
    node = run.tasks.node
    group = np.where(run.tasks.ns > 0, group_of_node[node], NONE)
    busy, hidden = hidden_ns(group[run.working], count, bars.start_ns, bars.finish_ns)
    blocker = np.where(busy > hidden, _blockers(run, group, count), NONE)
    stalled = _stalled_behind(run, blocker)
    members = rows(group != NONE)
    started_by = filled(count)
    first = members[sorted_classes(group[members]).first]
    started_by[group[first]] = run.delays.blocker[first]
    return Overlap(busy, hidden, lookup(node, blocker), lookup(node, stalled), lookup(node, started_by))


class Conflict(NamedTuple):
    pool: str
    time_ns: int
    nodes: Ints
    limits: Array


def core_conflicts(run: Simulation) -> list[Conflict]:
    """Find where operators with core limits are ready together, and their limits add up to more than the chip has."""
    conflicts = []
    for pool, limit in zip(POOLS, core_limits(run.schedule.graph), strict=False):
        limit = limit[run.tasks.node]
        holds = run.tasks.needs[:, POOLS.index(pool)] > 0
        tasks = rows((limit != NONE) & (run.tasks.ns > 0) & (holds | ~run.tasks.needs.any(axis=1)))
        ready, finish = run.clock.ready[tasks], run.clock.finish[tasks]
        time, load = levels(ready, finish, limit[tasks])
        over = load > getattr(run.device, pool)
        for moment in time[over & run_starts(over)][:_MOST_CONFLICTS].tolist():
            own = tasks[(ready <= moment) & (moment < finish)]
            conflicts.append(Conflict(pool, moment, run.tasks.node[own], limit[own]))
    return conflicts
