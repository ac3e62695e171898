"""How much later each task of a finished run could end without lengthening the run."""

from typing import NamedTuple

import numpy as np

from toolkit.analysis.simulate.queueing import Clock, TaskGraph, waiting_tasks
from toolkit.graph.arrays import NONE, Array, Bools, Ints, filled, group_by, ints, rows
from toolkit.jit import Longs, kernel


class Handovers(NamedTuple):
    """One row per pair of tasks in which the second took over units that the first had held."""

    giver: Ints
    taker: Ints
    pool: Ints


def handovers(tasks: TaskGraph, clock: Clock) -> Handovers:
    """A pool hands out its units in the order in which they came free, so two running sums pair the tasks up."""
    per_pool = []
    for pool, size in enumerate(np.diff(tasks.pool_start).tolist()):
        need = tasks.needs[:, pool].astype(np.int64)
        users = rows(need)
        takers = users[np.argsort(clock.ready[users], kind="stable")]
        givers = users[np.argsort(clock.finish[users], kind="stable")]
        taken = np.cumsum(need[takers])
        given = size + np.cumsum(need[givers])
        unit = np.sort(np.concatenate([taken, given]), kind="stable")
        unit = unit[(unit > size) & (unit <= taken.max(initial=0))]
        per_pool.append(
            (givers[np.searchsorted(given, unit)], takers[np.searchsorted(taken, unit)], filled(len(unit), pool))
        )
    return Handovers(*(np.concatenate(column) for column in zip(*per_pool, strict=True)))


@kernel
def _latest_finishes(
    backwards: Ints,
    start: Ints,
    follower: Ints,
    syncs: Bools,
    stream: Ints,
    ns: Longs,
    sync_ns: int,
    deadline: Longs,
    urgent_stream: Ints,
    other_deadline: Longs,
) -> None:
    """A task must end before each follower's latest start, and `sync_ns` earlier if that waits across streams.

    A join has no stream. It keeps its earliest follower's start and stream, and the earliest on any other stream.
    """
    for task in backwards:
        for link in range(start[task], start[task + 1]):
            later = follower[link]
            due = deadline[later] - ns[later]
            its_stream = urgent_stream[later]
            other = other_deadline[later]
            if stream[task] != NONE:
                crossing = sync_ns if syncs[link] and its_stream != stream[task] and its_stream != NONE else 0
                deadline[task] = min(deadline[task], due - crossing, other - sync_ns)
            elif its_stream != NONE:
                if its_stream != urgent_stream[task] and urgent_stream[task] != NONE:
                    other = min(other, max(due, deadline[task]))
                if due < deadline[task] or urgent_stream[task] == NONE:
                    deadline[task], urgent_stream[task] = due, its_stream
                other_deadline[task] = min(other_deadline[task], other)


def slack_ns(tasks: TaskGraph, stream: Ints, clock: Clock, handed: Handovers, makespan_ns: int) -> Array:
    """Hold fixed the order on each stream and the order in which tasks got their cores, and their waits for memory."""
    count = len(stream)
    followed = rows(clock.next_on_stream != NONE)
    src = np.concatenate([tasks.producers, followed, handed.giver])
    consumers = waiting_tasks(tasks)
    dst = np.concatenate([consumers, clock.next_on_stream[followed], handed.taker])
    start, link = group_by(src, count)
    own = ints(np.where(tasks.is_join, NONE, stream))
    backwards = ints(np.argsort(clock.start, kind="stable")[::-1])
    never = np.full(count, 2**62, np.int64)
    deadline = np.where(tasks.is_free, never, makespan_ns)
    lasts = clock.finish - clock.start
    syncs = link < len(consumers)
    _latest_finishes(backwards, start, dst[link], syncs, own, lasts, tasks.sync_ns, deadline, own.copy(), never)
    return deadline - clock.finish
