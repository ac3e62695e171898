"""Physical streams: a hardware stream holds a limited number of tasks, so long logical streams are cut."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from toolkit.graph import optypes
from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Groups,
    Ints,
    arange,
    filled,
    group_by,
    ints,
    lookup,
    mask_of,
    offsets,
    positions_in,
    rank_in_run,
    rows,
    run_starts,
    sort_order,
)
from toolkit.graph.chips import limits_of
from toolkit.graph.data import GraphData
from toolkit.pipeline.framework.build import Build
from toolkit.pipeline.framework.stage import StageOptions, stage
from toolkit.pipeline.tasks.cuts import find_cuts
from toolkit.pipeline.tasks.issue_order import WAIT_TASKS, StreamItems, in_issue_order, unordered_items
from toolkit.pipeline.tasks.piece_activation import Pieces, require_no_self_activation, with_loop_events, with_pieces
from toolkit.schedule.data import Activations, Events, Physical, Streams
from toolkit.schedule.rules import EventRule

RESERVED_TASKS = 27


class _LogicalStreams(NamedTuple):
    """The logical streams of all models, numbered through."""

    count: Ints  # type: ignore[assignment]
    """Per graph, the streams of its model."""
    model: Ints
    id: Ints
    """With `model`, one row per stream."""
    base: Ints
    """Per node, the row of its model's stream 0."""

    @classmethod
    def of(cls, streams: Streams, model: Ints, items: StreamItems) -> "_LogicalStreams":
        """A model with any item has a stream, even if none of its nodes has one."""
        count = np.maximum(streams.count, mask_of(model.take(items.node), len(streams.count)))
        first_row = offsets(count)
        owner = np.repeat(arange(len(count)), count)
        return cls(count, owner, arange(len(owner)) - first_row[owner], first_row.take(model))

    def row_of(self, items: StreamItems) -> Ints:
        return self.base.take(items.node) + items.stream

    def tasks(self, items: StreamItems) -> Array:
        return np.bincount(self.row_of(items), items.tasks, len(self.model)).astype(np.int64)


def _with_activation_tasks(
    items: StreamItems, graph: GraphData, logical: _LogicalStreams, started: Activations, limit: int
) -> StreamItems:
    """A StreamActive takes a task for each piece of each stream that it starts, and so none if it starts nothing."""
    started_tasks = logical.tasks(items)[logical.base[started.node] + started.stream]
    pieces = np.bincount(started.node, np.ceil(started_tasks / limit), len(graph))
    counted = graph.nodes.type.equals(optypes.STREAM_ACTIVE) & (graph.number("_node_sqe_num") <= 0)
    return items._replace(tasks=ints(np.where(items.is_node & counted[items.node], pieces[items.node], items.tasks)))


def _joined_nodes(items: StreamItems, by_stream: Groups, cuts: Ints, events: Events) -> tuple[Ints, Ints]:
    """Return the last node before each cut and the first after it.

    Where only waits lie before the cut, or only records after it, the other end of such an event stands in.
    """
    start, listed = by_stream
    place = positions_in(listed, len(listed))[cuts]
    nodes = rows(items.is_node.take(listed))
    stream = np.searchsorted(start, place, side="right") - 1
    next_node = np.searchsorted(nodes, place)
    before = listed[np.maximum(np.r_[0, nodes][next_node], start[stream])]
    after = listed[np.minimum(np.r_[nodes, len(listed)][next_node], start[stream + 1] - 1)]
    return (
        ints(np.where(items.event[before] == NONE, items.node[before], lookup(events.sender, items.event[before]))),
        ints(np.where(items.event[after] == NONE, items.node[after], lookup(events.receiver, items.event[after]))),
    )


class _Cuts(NamedTuple):
    """One row per cut, by model and then in issue order. Each opens a new piece."""

    item: Ints
    model: Ints
    logical: Ints
    number: Ints
    """It counts from 0 in each model."""
    new_piece: Ints
    old_piece: Ints
    """The piece that ends at the cut."""

    @classmethod
    def of(cls, cut_items: Ints, items: StreamItems, model: Ints, streams: _LogicalStreams) -> "_Cuts":
        """A new piece takes its model's next free stream id."""
        cut_items = cut_items[sort_order(model[items.node[cut_items]])]
        at_cuts = items.take(cut_items)
        owner = model[at_cuts.node]
        number = rank_in_run(run_starts(owner))
        new_piece = ints(streams.count[owner] + number)

        row = streams.row_of(at_cuts)
        along_streams = sort_order(row)
        is_first_of_stream = run_starts(row[along_streams])
        piece_of_cut_before = np.roll(new_piece[along_streams], 1)
        old_piece = filled(len(cut_items))
        old_piece[along_streams] = np.where(is_first_of_stream, at_cuts.stream[along_streams], piece_of_cut_before)
        return cls(cut_items, owner, at_cuts.stream, number, new_piece, old_piece)


def _joining_events(cuts: _Cuts, items: StreamItems, by_stream: Groups, events: Events, first_id: Ints) -> Events:
    """Return an event per cut, from the end of the old piece to the start of the new one."""
    sender, receiver = _joined_nodes(items, by_stream, cuts.item, events)
    count = len(cuts.item)
    return Events(
        model=cuts.model,
        id=first_id[cuts.model] + cuts.number,
        sender=sender,
        receiver=receiver,
        from_stream=cuts.logical,
        to_stream=cuts.logical,
        is_notify=np.zeros(count, np.bool_),
        rule=filled(count, EventRule.SPLIT),
    )


def _pieces_of_nodes(items: StreamItems, piece: Ints, streams: Streams) -> Ints:
    of_node = streams.of_node.copy()
    on_main_stream = rows(items.is_node & (items.stream == streams.of_node.take(items.node)))
    of_node[items.node[on_main_stream]] = piece[on_main_stream]
    return of_node


def _pieces_of_events(items: StreamItems, piece: Ints, logical: Ints, ends: Ints) -> Ints:
    """Return the piece of each event's record, or of its wait."""
    physical = logical.copy()
    physical[items.event[ends]] = piece[ends]
    return physical


def _tasks_per_piece(build: Build, items: StreamItems, piece: Ints, cuts: _Cuts, piece_model: Ints) -> Ints:
    """Count each piece's own tasks, and the record and the wait at each cut."""
    first_row = offsets(np.bincount(piece_model, minlength=len(build.streams.count)))
    tasks = np.bincount(first_row.take(build.model).take(items.node) + piece, items.tasks, len(piece_model))
    np.add.at(tasks, first_row[cuts.model] + cuts.old_piece, 1)
    tasks[first_row[cuts.model] + cuts.new_piece] += WAIT_TASKS
    return ints(tasks)


def _cut(build: Build, items: StreamItems, logical: _LogicalStreams, is_long: Bools, room: int) -> Build:
    """Cut the long streams into pieces of at most `room` tasks, and join the pieces with events."""
    events = build.events
    items = in_issue_order(build.graph, items, events)
    by_stream = group_by(logical.row_of(items), len(is_long))
    cut_items, opener = find_cuts(build.graph, build.model, items, by_stream, is_long, room)
    cuts = _Cuts.of(cut_items, items, build.model, logical)
    piece_opened_by = filled(len(opener))
    piece_opened_by[cuts.item] = cuts.new_piece
    piece = ints(np.where(opener == NONE, items.stream, piece_opened_by[opener]))

    piece_model = np.concatenate([logical.model, cuts.model])
    piece_id = np.concatenate([logical.id, cuts.new_piece])
    order = sort_order(piece_model, piece_id)
    from_stream = _pieces_of_events(items, piece, events.from_stream, rows(items.is_record))
    to_stream = _pieces_of_events(items, piece, events.to_stream, rows(items.is_wait))
    physical = Physical(
        of_node=_pieces_of_nodes(items, piece, build.streams),
        from_stream=np.concatenate([from_stream, cuts.old_piece]),
        to_stream=np.concatenate([to_stream, cuts.new_piece]),
        model=piece_model[order],
        id=piece_id[order],
        logical=np.concatenate([logical.id, cuts.logical])[order],
        tasks=_tasks_per_piece(build, items, piece, cuts, piece_model),
        activations=build.activations,
    )
    joins = _joining_events(cuts, items, by_stream, events, events.next_id(len(logical.count)))
    build = replace(build, physical=physical, events=events.joined(joins))
    if not len(cuts.item):
        return build
    pieces = Pieces(cuts.new_piece, cuts.logical, items.node[cuts.item], items.event[cuts.item] == NONE)
    build = replace(build, physical=physical._replace(activations=with_pieces(build, pieces)))
    return with_loop_events(build, items, piece)


def _uncut(build: Build, logical: _LogicalStreams, tasks: Array) -> Build:
    physical = Physical(
        of_node=build.streams.of_node,
        from_stream=build.events.from_stream,
        to_stream=build.events.to_stream,
        model=logical.model,
        id=logical.id,
        logical=logical.id,
        tasks=ints(tasks),
        activations=build.activations,
    )
    return replace(build, physical=physical)


@stage("task_limit", "chip")
def split_long_streams(build: Build, options: StageOptions) -> Build:
    """Split each logical stream of a static model that has more tasks than the chip allows.

    In GE: stream_allocator.cc, StreamAllocator::SplitStreamAndRefreshTaskDef.
    """
    graph = build.graph
    limit = options.task_limit or limits_of(options.chip).tasks_per_stream
    items = unordered_items(graph, build.fused, build.streams, build.events, build.marks)
    logical = _LogicalStreams.of(build.streams, build.model, items)
    if graph.nodes.type.equals(optypes.STREAM_ACTIVE).any():
        items = _with_activation_tasks(items, graph, logical, build.activations, limit)
    tasks = logical.tasks(items)
    room = limit - RESERVED_TASKS
    is_long = (tasks > room) & ~graph.graphs.dynamic[logical.model]
    build = _cut(build, items, logical, is_long, room) if is_long.any() else _uncut(build, logical, tasks)
    require_no_self_activation(build)
    return build
