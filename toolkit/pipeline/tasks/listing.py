"""The task list, and GE's totals for a whole model."""

from typing import NamedTuple

import numpy as np

from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Ints, arange, filled, ints, last_by, lookup, rows, sort_order
from toolkit.graph.source import TaskKind, Tasks
from toolkit.graph.super_kernels import fused_graphs
from toolkit.pipeline import profiling
from toolkit.pipeline.tasks.issue_order import StreamItems, in_issue_order, unordered_items
from toolkit.schedule.data import Schedule
from toolkit.schedule.rules import EventRule


def _pieces(schedule: Schedule, items: StreamItems) -> Ints:
    """Return each item's physical stream."""
    physical = schedule.physical
    on_own = items.stream == schedule.streams.of_node[items.node]
    piece = np.where(on_own, physical.of_node[items.node], items.stream)
    of_event = np.where(
        items.is_record, lookup(physical.from_stream, items.event), lookup(physical.to_stream, items.event)
    )
    return ints(np.where(items.event == NONE, piece, of_event))


def task_list(schedule: Schedule) -> Tasks:
    """Return the file's own task list, or else one row per kernel, record, wait and mark, in issue order."""
    if schedule.recorded_tasks is not None:
        return schedule.recorded_tasks
    graph = schedule.graph
    events = schedule.events
    physical = schedule.physical
    marks = profiling.marks(graph, schedule.is_dynamic, schedule.points) if schedule.options.profiling else None
    items = in_issue_order(graph, unordered_items(graph, fused_graphs(graph), schedule.streams, events, marks), events)
    model = schedule.model[items.node]
    piece = _pieces(schedule, items)

    # The record of a split event ends its old piece, and the wait follows it at once on the new one.
    joins = rows(events.rule == EventRule.SPLIT)
    width = last_by(model, piece, len(graph.graphs.name)) + 1
    width = np.maximum(width, last_by(physical.model, physical.id, len(width)) + 1)
    base = np.cumsum(width) - width
    last_item = last_by(base[model] + piece, np.arange(len(piece)), int(width.sum()))
    after = last_item[base[events.model[joins]] + physical.from_stream[joins]]
    # A StreamActive has a task for each stream that it starts.
    started = np.bincount(physical.activations.node, minlength=len(graph))[items.node]
    is_activator = items.is_node & graph.nodes.type.equals(optypes.STREAM_ACTIVE)[items.node]
    issued = np.repeat(arange(len(piece)), np.where(is_activator, started, items.tasks > 0))
    none = filled(2 * len(joins))
    two = np.tile(joins, 2)
    tasks = Tasks(
        model=np.concatenate([model[issued], events.model[two]]),
        stream=np.concatenate([piece[issued], physical.from_stream[joins], physical.to_stream[joins]]),
        kind=np.concatenate([items.kind[issued], np.repeat([TaskKind.RECORD, TaskKind.WAIT], len(joins))]),
        node=np.concatenate([items.node[issued], events.sender[joins], events.receiver[joins]]),
        event=np.concatenate([lookup(events.id, items.event[issued]), events.id[two]]),
        log_id=np.concatenate([items.log_id[issued], none]),
    )
    order = sort_order(tasks.model, np.concatenate([issued, np.tile(after, 2)]))
    return Tasks(*(ints(column[order]) for column in tasks))


class Totals(NamedTuple):
    """As GE stores them in `stream_num`, `event_num` and `notify_num`: the sums over all models."""

    streams: int
    events: int
    notifies: int


def totals(schedule: Schedule) -> Totals:
    events = schedule.events
    count = len(schedule.model_of_graph)
    streams = np.bincount(schedule.physical.model, minlength=count)
    streams[schedule.model_of_graph] = np.maximum(streams[schedule.model_of_graph], 1)
    ids = events.model.astype(np.int64) << 32 | events.id  # several pairs can share one
    return Totals(int(streams.sum()), len(np.unique(ids[~events.is_notify])), len(np.unique(ids[events.is_notify])))
