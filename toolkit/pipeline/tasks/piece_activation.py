"""Which node starts each piece of a stream that was cut, and the events that end a loop's turn on those pieces.

In GE: stream_allocator.cc, StreamAllocator::UpdateActiveStreams.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from toolkit.errors import PlanError
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Bools, Ints, arange, filled, first_by, group_by, ints, last_by, mask_of, rows
from toolkit.pipeline.framework.build import Build
from toolkit.pipeline.sync.activation import head_activators, loop_activators, loop_switch
from toolkit.pipeline.sync.core import Pairs, as_events
from toolkit.pipeline.tasks.issue_order import WAIT_TASKS, StreamItems
from toolkit.schedule.data import Activations
from toolkit.schedule.rules import EventRule


class Pieces(NamedTuple):
    """One row per piece that a cut has opened. The first piece of a stream keeps the logical id, and has no row."""

    id: Ints
    logical: Ints
    opener: Ints
    """The node with which it begins, or beside which its first record or wait stands."""
    opens_with_node: Bools


def _listed_with_their_stream(build: Build, pieces: Pieces) -> tuple[Ints, Ints]:
    """Pair each row of the activations with each piece of its stream."""
    started = build.activations
    width = int(build.streams.count.max())
    keys, code = np.unique(build.model[pieces.opener].astype(np.int64) * width + pieces.logical, return_inverse=True)
    wanted = build.model[started.node].astype(np.int64) * width + started.stream
    of_cut_streams = rows(np.isin(wanted, keys))
    row, piece = group_by(code, len(keys)).of_each(np.searchsorted(keys, wanted[of_cut_streams]))
    return of_cut_streams[row], piece


def with_pieces(build: Build, pieces: Pieces) -> Activations:
    """Return the physical streams that each node starts.

    An activator starts the pieces of its streams that begin in its own graph. Any other piece that begins in a
    body is started by that body's head, unless it begins with a labelled node. A loop restarts what is left.
    """
    graph = build.graph
    started = build.activations
    owner = graph.nodes.graph
    row, piece = _listed_with_their_stream(build, pieces)
    node = started.node[row]
    restarts = np.isin(node, loop_activators(graph, build.model, mask_of(started.node, len(graph))))
    stands_in = graph.nodes.type.equals(optypes.STREAM_SWITCH) | graph.has_subgraphs
    is_direct = ~restarts & ((owner[node] == owner[pieces.opener[piece]]) | stands_in[node])

    head = head_activators(graph)[owner[pieces.opener]]
    is_labelled = pieces.opens_with_node & build.labels.stream.present[pieces.opener]
    in_body = owner[pieces.opener] != build.model[pieces.opener]
    by_head = in_body & (head != NONE) & ~is_labelled & ~mask_of(piece[is_direct], len(head))
    chosen = rows(is_direct | (restarts & ~by_head[piece]))
    by_head &= build.physical.of_node[head] != pieces.id
    return started.joined(
        Activations(node[chosen], pieces.id[piece[chosen]], started.next_iteration[row[chosen]]),
        Activations(head[by_head], pieces.id[by_head], np.zeros(int(by_head.sum()), np.bool_)),
    )


def _last_of_restarted_pieces(build: Build, activator: int, items: StreamItems, piece: Ints) -> Ints:
    """Return the last item of each piece of a cut stream that this loop restarts, unless it might not run."""
    graph = build.graph
    physical = build.physical
    model = build.model[activator]
    logical = physical.logical[physical.model == model]
    count = len(logical)
    was_cut = np.bincount(logical)[logical] > 1
    restarted = mask_of(physical.activations.stream[physical.activations.node == activator], count)
    is_main = items.stream == np.maximum(build.streams.of_node[items.node], 0)
    own = rows((build.model[items.node] == model) & ((items.is_node & is_main) | (items.event != NONE)))
    switches = own[items.is_node[own] & graph.nodes.type.equals(optypes.STREAM_SWITCH)[items.node[own]]]
    last = last_by(piece[own], own, count)[was_cut & restarted & ~mask_of(piece[switches], count)]
    return last[(last != NONE) & (graph.nodes.graph[items.node[last]] == model)]


def with_loop_events(build: Build, items: StreamItems, piece: Ints) -> Build:
    """In a loop on the device, each piece of a cut stream signals the loop's switch, as the whole stream did."""
    graph = build.graph
    physical = build.physical
    events = build.events
    first_row = first_by(physical.model, arange(len(physical.model)), len(build.streams.count))
    for activator in loop_activators(graph, build.model, mask_of(build.activations.node, len(graph))).tolist():
        last = _last_of_restarted_pieces(build, activator, items, piece)
        ends = Pairs.of(items.node[last], filled(len(last), loop_switch(graph, activator)), EventRule.LOOP)
        added = as_events(ends, build.model, build.streams.of_node, events.next_id(len(first_row)))
        events = events.joined(added._replace(from_stream=items.stream[last]))
        receiving = physical.of_node[ends.receiver]
        tasks = physical.tasks.copy()
        np.add.at(tasks, first_row[added.model] + piece[last], 1)
        np.add.at(tasks, first_row[added.model] + receiving, WAIT_TASKS)
        physical = physical._replace(
            from_stream=ints(np.concatenate([physical.from_stream, piece[last]])),
            to_stream=np.concatenate([physical.to_stream, receiving]),
            tasks=tasks,
        )
    return replace(build, physical=physical, events=events)


def require_no_self_activation(build: Build) -> None:
    """In GE: StreamAllocator::CheckStreamActived."""
    graph = build.graph
    node, stream, _ = build.physical.activations
    own = rows((stream == np.maximum(build.physical.of_node[node], 0)) & ~graph.has_subgraphs[node])
    if len(own):
        activator = node[own[0]]
        labels = graph.attr_of(activator, "_active_label_list")
        cause = f" It starts every stream with one of the labels {labels}, in any subgraph." if labels else ""
        raise PlanError(
            f"{graph.place}: GE refuses this build, because {graph.nodes.name[activator]!r} would activate its own "
            f"stream {stream[own[0]]}.{cause}"
        )
