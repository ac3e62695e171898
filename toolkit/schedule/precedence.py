"""What a plan's streams, events and activations put in order. Nothing here asks why the allocators chose them.

This is the only model of that order: `redundant`, `verify`, `explain`, the simulator and the search all read it.
"""

from __future__ import annotations

from enum import IntEnum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from toolkit.graph import optypes
from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Ints,
    arange,
    chain_ends,
    classes,
    filled,
    first_by,
    group_by,
    ints,
    is_among,
    last_by,
    lookup,
    mask_of,
    offsets,
    positions_in,
    rows,
    sort_order,
)
from toolkit.graph.flattening import Flat, flattened, slots_of
from toolkit.graph.happens_before import covered_links
from toolkit.graph.super_kernels import fused_into
from toolkit.schedule.data import Schedule
from toolkit.schedule.rules import EventRule

# Within one step these look needless, but they also order other steps or the work of attached streams.
_NEVER_REDUNDANT = (EventRule.LOOP, EventRule.SPLIT, EventRule.ATTACHED_JOIN, EventRule.VALUE_DEPENDENCY)


class Via(IntEnum):
    STREAM = 0
    EVENT = auto()
    ACTIVATION = auto()
    CALL = auto()
    """Into or out of a static part or a super kernel."""


class Links(NamedTuple):
    """Point `dst` does not start before point `src` has ended."""

    src: Ints
    dst: Ints
    via: Ints
    event: Ints
    """A row of `Events`, or NONE."""

    @classmethod
    def of(cls, src: Array, dst: Array, via: Via, event: Array | None = None) -> Links:
        links = cls(ints(src), ints(dst), filled(len(src), via), filled(len(src)) if event is None else ints(event))
        return links.take((links.src != NONE) & (links.dst != NONE))

    def take(self, index: Array) -> Links:
        return Links(*(column[index] for column in self))

    def joined(self, *others: Links) -> Links:
        return Links(*(np.concatenate(column) for column in zip(self, *others, strict=True)))


class Precedence:
    """A plan as *points* on *queues*, which run in point order, and links between them.

    Each node is a point. A node with nested graphs has one more in front of them, and one behind each. A queue is a
    physical stream with the pieces that split events join on to it, or one stream inside one super kernel.
    """

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        graph = schedule.graph
        self.fused_into = fused_into(graph) if len(graph.graphs.name) > 1 else filled(len(graph))
        slot_node, closes = slots_of(graph)
        is_node = closes == NONE
        width = 1 + (is_node & graph.has_subgraphs.take(slot_node))
        point = offsets(width)[:-1]
        closing = rows(~is_node)
        self.slot: Ints = np.repeat(arange(len(width)), width)
        """Per point, its slot in `flat`."""
        self.node: Ints = slot_node.take(self.slot)
        self.begin: Ints = point.compress(is_node)
        self.exit: Ints = np.maximum(self.begin, last_by(slot_node[closing], point[closing], len(graph)))
        """Per node, the point behind its last nested graph, or else its own."""
        self.closing = filled(len(graph.graphs.name))
        self.closing[closes[closing]] = point[closing]
        self._assign_queues()

    @cached_property
    def flat(self) -> Flat:
        return flattened(self.schedule.graph)

    @cached_property
    def _first_piece(self) -> Ints:
        """Per graph, what to add to its model's physical stream ids to make them unique."""
        schedule = self.schedule
        physical = self.schedule.physical
        events = self.schedule.events
        model = np.concatenate([schedule.model, events.model, events.model])
        used = np.concatenate([physical.of_node, physical.from_stream, physical.to_stream])
        return offsets(last_by(model, used, len(schedule.model_of_graph)) + 1)

    def _pieces(self, model: Ints, stream: Ints) -> Ints:
        return ints(np.where(stream == NONE, NONE, self._first_piece.take(model) + stream))

    def _joined_pieces(self, piece: Ints) -> Ints:
        """Return each piece's queue. A split event joins two if it links the end of one to the start of the next."""
        events = self.schedule.events
        physical = self.schedule.physical
        count = int(self._first_piece[-1])
        queue = arange(count)
        splits = rows(events.rule == EventRule.SPLIT)
        if not len(splits):
            return queue
        old, new = (self._pieces(events.model, side)[splits] for side in (physical.from_stream, physical.to_stream))
        placed = rows((piece != NONE) & (self.fused_into == NONE))
        last, first = last_by(piece[placed], placed, count)[old], first_by(piece[placed], placed, count)[new]
        joins = (old != NONE) & (old < new) & (last <= events.sender[splits])
        receiver = events.receiver[splits]  # NONE in a recorded plan if the new piece holds no operator
        joins &= (first == NONE) | ((receiver != NONE) & (first >= receiver) & (first > last))
        once = classes(old[joins]).first
        queue[new[joins][once]] = old[joins][once]
        return chain_ends(queue)

    def _assign_queues(self) -> None:
        schedule = self.schedule
        graph = self.schedule.graph
        owner = self.fused_into
        piece = self._pieces(schedule.model, schedule.physical.of_node)
        self._queue_of_piece = self._joined_pieces(piece)
        queue = ints(lookup(self._queue_of_piece, piece))
        members = rows(owner != NONE)
        is_port = (graph.is_input | graph.nodes.type.equals(optypes.NET_OUTPUT))[members]
        inner = np.where(piece[members] == NONE, piece[owner[members]], piece[members])
        private = classes(owner[members], inner).of_row + len(self._queue_of_piece)
        queue[members] = np.where(is_port | (piece[owner[members]] == NONE), NONE, private)

        self.queue = filled(len(self.node))
        """Per point; NONE for one that needs no ordering."""
        self.queue[self.begin] = queue
        self.queue_count = max(len(self._queue_of_piece), int(queue.max(initial=NONE)) + 1)
        # The host also runs a dynamic node's graphs before it issues that node's records.
        called = rows((self.is_called | graph.graphs.dynamic[schedule.model_of_graph]) & (self.closing != NONE))
        self.queue[self.closing[called]] = queue[graph.graphs.parent[called]]
        self.end: Ints = np.maximum(self.begin, last_by(graph.graphs.parent[called], self.closing[called], len(graph)))
        """Per node, the point at which it ends on its own queue."""

    @cached_property
    def is_called(self) -> Bools:
        """Per graph: it runs as a whole while its parent holds its stream, as a static part or a super kernel does."""
        graph, model = self.schedule.graph, self.schedule.model_of_graph
        is_fused = np.isin(graph.graphs.parent, self.fused_into[self.fused_into != NONE])
        return (graph.graphs.parent != NONE) & (is_fused | (model == arange(len(model))))

    @cached_property
    def _by_queue(self) -> tuple[Ints, Array]:
        """The points that have a queue, queue after queue, and a key that ascends with them."""
        points = group_by(self.queue, self.queue_count, rows(self.queue != NONE)).items
        return points, self.queue[points].astype(np.int64) * len(self.queue) + points

    @cached_property
    def _queue_ends(self) -> tuple[Ints, Ints]:
        points = rows(self.queue != NONE)
        return first_by(self.queue[points], points, self.queue_count), last_by(
            self.queue[points], points, self.queue_count
        )

    def _beside(self, point: Ints, queue: Ints, after: bool) -> Ints:
        """Move each point to the nearest one on the given queue, after or before it; NONE if there is none."""
        away = rows((queue != self.queue[point]) & (self.fused_into[self.node[point]] == NONE))
        if len(away):
            points, keys = self._by_queue
            place = np.searchsorted(keys, queue[away].astype(np.int64) * len(self.queue) + point[away]) - (not after)
            nearest = lookup(points, np.where(place < len(points), place, NONE))
            point[away] = np.where(lookup(self.queue, nearest) == queue[away], nearest, NONE)
        return ints(np.where(lookup(self.queue, point) == NONE, NONE, point))

    def _event_links(self) -> Links:
        """A record or a wait acts on the stream that it stands on, which need not be its node's."""
        events, physical = self.schedule.events, self.schedule.physical
        next_turn = (events.rule == EventRule.LOOP) & (events.sender >= events.receiver)
        own = rows((events.sender != NONE) & (events.receiver != NONE) & ~next_turn)
        sending, receiving = (
            lookup(self._queue_of_piece, self._pieces(events.model, side)[own])
            for side in (physical.from_stream, physical.to_stream)
        )
        src = self._beside(self.end[events.sender[own]], sending, after=False)
        dst = self._beside(self.begin[events.receiver[own]], receiving, after=True)
        is_joined = (events.rule[own] == EventRule.SPLIT) & (sending == receiving)
        return Links.of(np.where(is_joined, NONE, src), dst, Via.EVENT, own)

    def _activation_links(self) -> Links:
        """An activator holds back the first node of each stream that it starts in this turn of the loop.

        That node may stand before it in the list. If an earlier node of its graph starts the stream too, though, the
        later one starts the next turn.
        """
        schedule = self.schedule
        node, stream, next_turn = self.schedule.activations
        if not len(node):
            return Links.of(node, node, Via.ACTIVATION)
        first = self._queue_ends[0][: len(self._queue_of_piece)]
        first = first[first != NONE]
        by_stream = group_by(schedule.global_stream[self.node[first]], int(schedule.stream_base[-1]))
        model = schedule.model[node]
        known = rows(~next_turn & (stream < np.diff(schedule.stream_base)[model]))
        row, queue = by_stream.of_each((schedule.stream_base[model] + stream)[known])
        links = Links.of(self.begin[node[known][row]], first[queue], Via.ACTIVATION)
        links = links.take(self.queue[links.src] != NONE)
        forward = links.src < links.dst
        if forward.all():
            return links
        activator = self.node[links.src]
        group, first = classes(links.dst, schedule.graph.nodes.graph[activator])
        return links.take(forward | ~mask_of(group[forward], len(first))[group])

    def _call_links(self) -> Links:
        if not self.is_called.any():
            return Links.of(filled(0), filled(0), Via.CALL)
        first, last = (points[self._queue_ends[0] != NONE] for points in self._queue_ends)
        node = self.node[first]
        model = self.schedule.model[node]
        is_member = self.fused_into[node] != NONE
        parent = np.where(is_member, self.fused_into[node], self.schedule.graph.graphs.parent[model])
        closing = np.where(is_member, self.exit[parent], self.closing[model])
        own = (parent != NONE) & (self.queue[self.begin[parent]] != NONE)
        src, dst = np.concatenate([self.begin[parent][own], last[own]]), np.concatenate([first[own], closing[own]])
        return Links.of(src, dst, Via.CALL)

    @cached_property
    def links(self) -> Links:
        """Events come last, so that an event is the redundant one of two equal links."""
        return self._activation_links().joined(self._call_links(), self._event_links())

    def queue_links(self) -> Links:
        """Each point and the next on its queue."""
        points = self._by_queue[0]
        follows = self.queue[points[:-1]] == self.queue[points[1:]]
        return Links.of(points[:-1][follows], points[1:][follows], Via.STREAM)

    @cached_property
    def untangled(self) -> tuple[Ints, Links, Links]:
        """Return a rank per point that all links follow, those links, and the links left out to break the cycles."""
        links = self.links
        rank = arange(len(self.queue))
        backwards = links.src >= links.dst
        if not backwards.any():
            return rank, links, links.take(backwards)
        import networkx as nx

        # Only the points that a backward link spans can change places or lie on a cycle, and only within that span.
        starting, ending = (np.bincount(ends[backwards], minlength=len(rank)) for ends in (links.dst, links.src))
        is_tied_to_next = np.cumsum(starting - ending) > 0
        span = offsets(~is_tied_to_next)[:-1]
        spanned = rows(is_tied_to_next | (ending > 0))
        near = links.joined(self.queue_links())
        near = near.take(span[near.src] == span[near.dst])
        waits: nx.DiGraph[int] = nx.DiGraph()
        waits.add_nodes_from(spanned.tolist())
        waits.add_edges_from(zip(near.src.tolist(), near.dst.tolist(), strict=True))
        knot = arange(len(rank))
        for points in nx.strongly_connected_components(waits):
            if len(points) > 1:
                knot[list(points)] = min(points)
        cyclic = backwards & (knot[links.src] == knot[links.dst])
        waits.remove_edges_from(zip(links.src[cyclic].tolist(), links.dst[cyclic].tolist(), strict=True))
        order = ints(list(nx.topological_sort(waits)))
        rank[order[sort_order(span[order])]] = spanned
        return rank, links.take(~cyclic), links.take(cyclic)

    def implies(self, src: Ints, dst: Ints) -> Bools:
        """Tell, for each pair of points on different queues, whether the first always ends before the second starts."""
        rank = self.untangled[0]
        forward = rows(rank[src] < rank[dst])
        is_implied = np.zeros(len(src), np.bool_)
        is_implied[forward] = self._covered(src[forward], dst[forward])[1]
        return is_implied

    def _covered(self, asked_src: Ints, asked_dst: Ints) -> tuple[Bools, Bools]:
        """Return which untangled links, and which of these pairs, the queues and the other links put in order."""
        rank, links, _ = self.untangled
        count = len(links.src)
        src, dst = np.concatenate([links.src, asked_src]), np.concatenate([links.dst, asked_dst])
        queue = self.queue[positions_in(rank, len(rank))]
        covered = covered_links(queue, rank[src], rank[dst], arange(len(src)) < count)
        return covered[:count], covered[count:]

    @cached_property
    def covered_events(self) -> Bools:
        """Per event: stream order and the other links imply it."""
        events = self.schedule.events
        links = self.untangled[1]
        covered = self._covered(filled(0), filled(0))[0]
        return mask_of(links.event[covered & (links.event != NONE)], len(events.id))


def precedence_of(schedule: Schedule) -> Precedence:
    return schedule.derived(Precedence)


def redundant_events(schedule: Schedule) -> Bools:
    """Mark the events that stream order and the other events imply."""
    is_needed = is_among(schedule.events.rule, _NEVER_REDUNDANT)
    return ~is_needed if is_needed.all() else precedence_of(schedule).covered_events & ~is_needed
