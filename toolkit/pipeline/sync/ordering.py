"""What orders the nodes of a schedule beyond their streams, and which events add nothing to that."""

from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import NONE, Bools, Ints, filled, first_by, ints, rows
from toolkit.graph.happens_before import covered_links
from toolkit.pipeline.rules import EventRule
from toolkit.pipeline.schedule import Schedule

# Within one iteration and on logical streams these look needless, but they are not.
_NEVER_REDUNDANT = (EventRule.LOOP, EventRule.SPLIT, EventRule.ATTACHED_JOIN, EventRule.VALUE_DEPENDENCY)


class Waits(NamedTuple):
    """`dst` does not start before `src` has finished."""

    src: Ints
    dst: Ints
    event: Ints
    """The row in `Schedule.events`, or NONE for an activation."""


def waits(schedule: Schedule) -> Waits:
    """Return what joins the logical streams within one iteration: activations first, then events.

    An activation holds back the first node of its stream, if that comes later. An event counts if both its ends
    are on their nodes' own streams. It may point backwards in a faulty plan.
    """
    stream, own, events = schedule.global_stream, schedule.streams.of_node, schedule.events
    on_stream = rows(stream != NONE)
    first_node = first_by(stream.take(on_stream), on_stream, int(schedule.stream_base[-1]))
    node, target, next_iteration = schedule.activations
    model = schedule.model[node]
    starts = ~next_iteration & (own[node] != NONE) & (target < np.diff(schedule.stream_base)[model])
    node, started = node[starts], first_node[(schedule.stream_base[model] + target)[starts]]
    node, started = node[started > node], started[started > node]

    paired = np.flatnonzero((events.sender != NONE) & (events.receiver != NONE))
    sender, receiver = events.sender[paired], events.receiver[paired]
    sends_on, receives_on = own.take(sender), own.take(receiver)
    on_own = (events.from_stream[paired] == sends_on) & (events.to_stream[paired] == receives_on)
    on_own &= (sends_on != NONE) & (receives_on != NONE)
    on_own &= (events.rule[paired] != EventRule.LOOP) | (sender < receiver)
    return Waits(
        ints(np.concatenate([node, sender[on_own]])),
        ints(np.concatenate([started, receiver[on_own]])),
        ints(np.concatenate([filled(len(node)), paired[on_own]])),
    )


def redundant_events(schedule: Schedule) -> Bools:
    """Mark the events that stream order and the other events imply."""
    src, dst, event = waits(schedule)
    forward = np.flatnonzero(src < dst)
    covered = covered_links(schedule.global_stream, src[forward], dst[forward], np.ones(len(forward), np.bool_))
    redundant = np.zeros(len(schedule.events.id) + 1, np.bool_)
    redundant[event[forward]] = covered
    return redundant[:-1] & ~np.isin(schedule.events.rule, _NEVER_REDUNDANT)
