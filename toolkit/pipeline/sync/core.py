"""What both allocators do with events: one per crossing edge, two pruning passes, and numbering."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Ints,
    filled,
    ints,
    rank_in_run,
    rows,
    run_starts,
    sort_order,
    sorted_classes,
)
from toolkit.graph.column import Text
from toolkit.graph.data import GraphData
from toolkit.schedule.data import Events
from toolkit.schedule.rules import EventRule


class Pairs(NamedTuple):
    """Events that have no id yet, in the order in which GE creates them."""

    sender: Ints
    receiver: Ints
    rule: Ints

    @classmethod
    def of(cls, sender: Array, receiver: Array, rule: int) -> Pairs:
        return cls(ints(sender), ints(receiver), filled(len(sender), rule))

    def take(self, index: Array) -> Pairs:
        return Pairs(*(column[index] for column in self))

    def joined(self, *others: Pairs) -> Pairs:
        return Pairs(*(np.concatenate(column) for column in zip(self, *others, strict=True)))

    def crossing(self, stream: Ints) -> Pairs:
        sending = stream.take(self.sender)
        return self.take(rows((sending != NONE) & (sending != stream.take(self.receiver))))


def crossing_edges(graph: GraphData, within: Bools, stream: Ints) -> Pairs:
    """Return an event for each edge that leaves a stream. Those of one sender are in GE's order."""
    edges = graph.edges
    sending = stream.take(edges.src)
    crossing = rows((sending != stream.take(edges.dst)) & (sending != NONE) & within.take(edges.src))
    rule = np.where(edges.port[crossing] < 0, EventRule.CONTROL_EDGE, EventRule.DATA_EDGE)
    return Pairs(edges.src[crossing], edges.dst[crossing], ints(rule))


def pruned(pairs: Pairs, stream: Ints) -> Pairs:
    """Keep the earliest receiver per sender and stream; then, of those, the latest sender per receiver and stream.

    Events that cross, or that a third stream implies, survive, as they do in GE.
    """
    for end, other, direction in (("sender", "receiver", 1), ("receiver", "sender", -1)):
        fixed = getattr(pairs, end)
        varying = getattr(pairs, other)
        order = sort_order(fixed, stream[varying], direction * varying)
        survives = np.zeros(len(order), np.bool_)
        survives[order] = run_starts(fixed[order], stream[varying[order]])
        pairs = pairs.take(rows(survives))
    return pairs


def as_events(pairs: Pairs, model: Ints, stream: Ints, first_id: Ints | None = None, notify: bool = False) -> Events:
    """Number the pairs within each model in the order given, from 0 or from that model's `first_id`."""
    sender, receiver, rule = pairs.take(sort_order(model[pairs.sender]))
    owner = model[sender]
    number = rank_in_run(run_starts(owner)) + (0 if first_id is None else first_id[owner])
    is_notify = np.full(len(owner), notify)
    return Events(owner, ints(number), sender, receiver, stream[sender], stream[receiver], is_notify, rule)


def by_sender_name(graph: GraphData, pairs: Pairs) -> Pairs:
    """Put the pairs in the order in which GE numbers them."""
    owner, first = sorted_classes(graph.nodes.graph[pairs.sender])
    names = [graph.graphs.name[row] for row in graph.nodes.graph[pairs.sender[first]].tolist()]
    graph_name = Text.of(names).codes[owner]
    return pairs.take(sort_order(graph.nodes.name.codes[pairs.sender], graph_name))
