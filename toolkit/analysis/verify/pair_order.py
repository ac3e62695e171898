"""Whether a plan orders two nodes, through what, and why they did not overlap in a run."""

from typing import NamedTuple

import numpy as np

from toolkit.analysis.costs.device import POOLS
from toolkit.analysis.simulate.simulation import Delay, Simulation
from toolkit.graph.arrays import NONE, Ints, filled, ints, sort_order
from toolkit.graph.flattening import dependents
from toolkit.jit import kernel
from toolkit.schedule.precedence import Links, Precedence, Via


@kernel
def _fewest_hops(src: Ints, dst: Ints, cost: Ints, hops: Ints, reached_by: Ints) -> None:
    """Relax the links, which stand in the order of their sources."""
    for link in range(len(src)):
        if hops[src[link]] != NONE and (hops[dst[link]] == NONE or hops[src[link]] + cost[link] < hops[dst[link]]):
            hops[dst[link]] = hops[src[link]] + cost[link]
            reached_by[dst[link]] = link


def chain(order: Precedence, first: int, second: int) -> Links | None:
    """Return the links between nodes that lead from one to the other with the fewest changes of stream, or None."""
    rank, links, _ = order.untangled
    links = links.joined(order.queue_links())
    links = links.take(sort_order(rank[links.src]))
    hops = filled(len(rank))
    reached_by = filled(len(rank))
    begin = order.end[first]
    point = order.begin[second]
    hops[begin] = 0
    _fewest_hops(links.src, links.dst, ints(links.via != Via.STREAM), hops, reached_by)
    if hops[point] == NONE:
        return None
    path = []
    while point != begin:
        path.append(reached_by[point])
        point = links.src[path[-1]]
    route = links.take(ints(path[::-1]))
    along = np.concatenate([[False], route.via == Via.STREAM, [False]])
    opens = ~(along[1:-1] & along[:-2])
    closes = ~(along[1:-1] & along[2:])
    return Links(order.node[route.src[opens]], order.node[route.dst[closes]], route.via[opens], route.event[opens])


class Relation(NamedTuple):
    first: int
    """The node that is ordered first, or else the one that starts first."""
    second: int
    depends: bool
    chain: Links | None
    reason: str
    """One of overlap, free, dependency, stream, event, cores, host and timing."""
    culprit: int
    """For free, the node that takes no time; for cores and timing, the one that was waited for; or NONE."""
    pool: str


def _held_back(run: Simulation, early: int, late: int) -> tuple[str, int, str]:
    """Follow what `late` waited for, back to the end of `early`, in case full pools or the host are the cause."""
    clock = run.clock
    delays = run.delays
    task = late
    while task not in (NONE, early) and clock.start[task] >= clock.finish[early]:
        if delays.kind[task] == Delay.HOST:
            return "host", NONE, ""
        if delays.kind[task] == Delay.CORES and clock.ready[task] < clock.finish[early]:
            return "cores", run.tasks.node[delays.blocker[task]], POOLS[delays.pool[task]]
        task = delays.blocker[task]
    return "timing", NONE if delays.blocker[late] == NONE else run.tasks.node[delays.blocker[late]], ""


def relate(order: Precedence, run: Simulation, one: int, other: int) -> Relation:
    first, second = sorted((one, other))
    depends = bool(dependents(order.schedule.graph, ints([first]))[second])
    links = chain(order, first, second)
    if links is None and not depends and (links := chain(order, second, first)) is not None:
        first, second = second, first
    early, late = run.task_of_node[[first, second]]
    if depends or links is not None:
        shares_stream = links is not None and (links.via == Via.STREAM).all()
        reason = "dependency" if depends else "stream" if shares_stream else "event"
        return Relation(first, second, depends, links, reason, NONE, "")
    if NONE in (early, late):
        return Relation(first, second, False, None, "free", first if early == NONE else second, "")
    if run.clock.start[late] < run.clock.start[early]:
        first, second, early, late = second, first, late, early
    if run.clock.start[late] < run.clock.finish[early]:
        return Relation(first, second, False, None, "overlap", NONE, "")
    return Relation(first, second, False, None, *_held_back(run, early, late))
