"""The order of the Recv nodes in front of a node. In GE: stream_allocator.cc, GenerateSyncEventNodes."""

import numpy as np

from toolkit.graph.arrays import NONE, Ints, is_among, sort_order
from toolkit.schedule.data import Events
from toolkit.schedule.rules import EventRule


def wait_order(events: Events) -> Ints:
    """Return the events in the order in which their Recv nodes would stand in front of one node.

    GE makes those of edges first, by sender, then those of subgraphs, of loops and of attached streams. RecvNotify
    nodes come last.
    """
    is_of_edge = is_among(events.rule, (EventRule.DATA_EDGE, EventRule.CONTROL_EDGE, EventRule.RECORDED))
    is_of_body = is_among(events.rule, (EventRule.BODY_ENTRY, EventRule.BODY_EXIT))
    on_attached_stream = events.rule == EventRule.VALUE_DEPENDENCY
    sender = np.where(is_of_edge | is_of_body, events.sender, NONE)
    return sort_order(events.is_notify, on_attached_stream, ~is_of_edge, ~is_of_body, sender)
