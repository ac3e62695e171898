"""What differs between two plans, whatever numbers their streams and events have."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from toolkit.analysis.compare.pairing import counterparts, is_prepared_otherwise, members
from toolkit.graph import gears, optypes
from toolkit.graph.arrays import NONE, Array, Bools, Ints, arange, classes, filled, ints, lookup, mask_of, rows
from toolkit.graph.attributes import CORE_LIMITS, ORIGINAL_NAMES
from toolkit.schedule.data import Schedule
from toolkit.schedule.rules import EventRule


class Changed(NamedTuple):
    """Rows that only the first plan has, and rows that only the second has."""

    removed: Ints
    added: Ints


def _stays(stream_a: Array, stream_b: Array, untouched: Bools) -> Bools:
    """Pair the streams of two plans, and mark the nodes that the pairs keep.

    Streams that share the most nodes pair up first; of those, the ones with the most `untouched` nodes.
    """
    pair, first = classes(stream_a, stream_b)
    taken_a = set()
    taken_b = set()
    paired = np.zeros(len(first), np.bool_)
    order = np.lexsort((stream_a[first] != stream_b[first], -np.bincount(pair, untouched), -np.bincount(pair)))
    for number, old, new in zip(order, stream_a[first[order]].tolist(), stream_b[first[order]].tolist(), strict=True):
        if old not in taken_a and new not in taken_b:
            taken_a.add(old)
            taken_b.add(new)
            paired[number] = True
    return paired[pair]


def changed(keys_a: Array, keys_b: Array) -> Changed:
    return Changed(rows(~np.isin(keys_a, keys_b)), rows(~np.isin(keys_b, keys_a)))


class Difference:
    def __init__(self, a: Schedule, b: Schedule, gear: gears.Gear | None = None) -> None:
        self.a, self.b = a, b
        self._gear_suffix = gears.lone_gear_suffix(a.input, b.input, gear)
        self.in_b = counterparts(a, b, self._gear_suffix)
        """Per node of `a`."""

    @cached_property
    def unmatched(self) -> Changed:
        """Operators that only one plan has. What a build adds or dissolves, such as a frame's call, does not count."""
        if self.a.input is self.b.input and not is_prepared_otherwise(self.a, self.b):
            return Changed(filled(0), filled(0))
        only_b = ~mask_of(self.in_b[self.in_b != NONE], len(self.b.graph))
        return Changed(rows((self.in_b == NONE) & self._counts(self.a)), rows(only_b & self._counts(self.b)))

    def _counts(self, schedule: Schedule) -> Bools:
        """The preparation does not predict how GE merges and stores constants, so they do not count beside it."""
        graph = schedule.graph
        counts = graph.nodes.origin != NONE
        if schedule.preparation is not None:
            counts |= schedule.preparation.inserted_rows(graph) != NONE
        if self.a.preparation is not None or self.b.preparation is not None:
            counts &= ~graph.nodes.type.isin(optypes.CONST)
        return counts

    @cached_property
    def fused_otherwise(self) -> Ints:
        """The nodes of `a` whose counterparts have other members."""
        a = self.a
        b = self.b
        if a.input is b.input and not is_prepared_otherwise(a, b):
            return filled(0)
        is_fused = a.graph.flag(ORIGINAL_NAMES) | lookup(b.graph.flag(ORIGINAL_NAMES), self.in_b, False)
        nodes = rows(is_fused & (self.in_b != NONE) & ~a.graph.nodes.type.isin(optypes.INPUT)).tolist()
        suffix = self._gear_suffix
        return ints([node for node in nodes if {*members(a, node, suffix)} != {*members(b, self.in_b[node], suffix)}])

    @cached_property
    def moved(self) -> Ints:
        """The nodes of `a` that have a stream in both plans, and other company on it."""
        a, b = self.a, self.b
        nodes = rows((a.global_stream != NONE) & (lookup(b.global_stream, self.in_b) != NONE))
        twins = self.in_b[nodes]
        untouched = a.label.take(nodes).decode() == b.label.take(twins).decode()
        if not (a.is_recorded or b.is_recorded):
            untouched &= a.streams.why.rule[nodes] == b.streams.why.rule[twins]
        return nodes[~_stays(a.global_stream[nodes], b.global_stream[twins], untouched)]

    @cached_property
    def reframed(self) -> Ints:
        """The operators of `a` that turn static or dynamic, or have other company in their frame."""
        a, b = self.a, self.b
        nodes = rows((self.in_b != NONE) & (a.graph.nodes.origin != NONE))
        nodes = nodes[~a.graph.is_input[nodes] & ~a.graph.nodes.type.equals(optypes.NET_OUTPUT)[nodes]]
        twins = self.in_b[nodes]
        same_kind = a.is_dynamic[nodes] == b.is_dynamic[twins]
        return nodes[~(same_kind & _stays(a.frames.of_node[nodes], b.frames.of_node[twins], same_kind))]

    @cached_property
    def turned(self) -> Ints:
        """The operators of `a` that are static in one plan and dynamic in the other."""
        nodes = self.reframed
        return nodes[self.a.is_dynamic[nodes] != self.b.is_dynamic[self.in_b[nodes]]]

    @property
    def changes_core_limits(self) -> bool:
        nodes = rows(self.in_b != NONE)
        return any(
            (
                self.a.graph.attr(name).take(nodes).decode() != self.b.graph.attr(name).take(self.in_b[nodes]).decode()
            ).any()
            for name in CORE_LIMITS
            if name in self.a.graph.nodes.attrs or name in self.b.graph.nodes.attrs
        )

    @cached_property
    def shared_id(self) -> tuple[Ints, Ints]:
        """Per node of each plan, a number that the same node has in the other."""
        count = len(self.b.graph)
        return ints(np.where(self.in_b == NONE, count + arange(len(self.in_b)), self.in_b)), arange(count)

    @cached_property
    def events(self) -> Changed:
        """Rows of `Events`, compared as pairs of sender and receiver. Split events are left out."""
        counted, keys = [], []
        for schedule, ids in zip((self.a, self.b), self.shared_id, strict=True):
            events = schedule.events
            counted.append(rows((events.rule != EventRule.SPLIT) & (events.rule != EventRule.ATTACHED_RESOURCE)))
            sender, receiver = (lookup(ids, end[counted[-1]]) + 1 for end in (events.sender, events.receiver))
            keys.append(sender.astype(np.int64) << 32 | receiver)
        removed, added = changed(*keys)
        return Changed(counted[0][removed], counted[1][added])

    @property
    def same(self) -> bool:
        removed, added = self.unmatched
        regrouped = (self.a.streams.of_node[removed] != NONE).any() or (self.b.streams.of_node[added] != NONE).any()
        return not regrouped and not any(map(len, (self.moved, self.turned, *self.events)))
