"""The nodes that must go on sharing a stream: collectives, and those that the user has put together.

Every rank must issue its collectives in one order, which only a shared stream ensures.
"""

import numpy as np

from toolkit.graph import engines
from toolkit.graph.arrays import NONE, Bools, Ints, classes, ints, lookup, mask_of, rows
from toolkit.pipeline.waits import communicates, swapped_collectives
from toolkit.schedule.data import Schedule
from toolkit.schedule.rules import StreamRule


def collectives(schedule: Schedule) -> Bools:
    return schedule.graph.nodes.engine.equals(engines.HCCL)


def placed_by_user(schedule: Schedule) -> Bools:
    return np.isin(schedule.streams.why.rule, (StreamRule.CUSTOM_PASS, StreamRule.PARALLEL_GROUP))


def _shares(stream: Ints, among: Bools) -> Bools:
    """Mark those of some nodes that have another of them on their stream."""
    among = among & (stream != NONE)
    return among & (lookup(np.bincount(stream[among], minlength=stream.max(initial=0) + 1), stream, 0) > 1)


def groups(schedule: Schedule, given: Schedule, pinned: Bools) -> Ints:
    """Number the sets of nodes that must stay together; NONE for other nodes. `pinned` marks nodes of `given`."""
    before = given.graph.nodes_from(schedule.graph.nodes.origin)
    is_collective = collectives(schedule)
    stream = lookup(given.global_stream, before)
    is_kept = lookup(pinned, before, False) & (stream != NONE)
    is_kept |= is_collective & lookup(mask_of(stream[is_kept & is_collective], given.stream_base[-1]), stream, False)
    in_company = _shares(stream, is_collective) | _shares(schedule.global_stream, is_collective)
    return ints(np.where(is_kept, stream + 1, np.where(in_company, 0, NONE)))


def keeps_together(schedule: Schedule, given: Schedule, among: Bools) -> bool:
    """Tell whether those of some nodes that share a stream in `given` still share one."""
    nodes = rows(among & (given.global_stream != NONE))
    after = lookup(schedule.global_stream, schedule.graph.nodes_from(given.graph.nodes.origin[nodes]))
    before, after = given.global_stream[nodes[after != NONE]], after[after != NONE]
    return len(classes(before, after).first) == len(classes(before).first)


def keeps_collectives(schedule: Schedule, given: Schedule) -> bool:
    """Tell whether the operators that communicate keep their order, and those that share a stream still share one."""
    is_together = keeps_together(schedule, given, communicates(given.graph))
    return is_together and swapped_collectives(given.graph, schedule.graph) is None
