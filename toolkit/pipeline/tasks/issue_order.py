"""The order in which a model's nodes, records, waits and marks are issued, and how many tasks each takes."""

from typing import NamedTuple

import numpy as np

from toolkit.graph import engines, optypes
from toolkit.graph.arrays import NONE, Array, Bools, Ints, filled, ints, lookup, mask_of, positions_in, sort_order
from toolkit.graph.data import GraphData
from toolkit.graph.layout import last_descendants
from toolkit.graph.source import TaskKind
from toolkit.pipeline.framework.build import Marks
from toolkit.pipeline.wait_order import wait_order
from toolkit.schedule.data import Events, Streams
from toolkit.schedule.rules import EventRule

WAIT_TASKS = 2  # the wait, and the reset of its event
_MOST_TASKS = 2**24
_KINDS_BY_TYPE = {
    TaskKind.RECORD: {"Send", "SendMem"},
    TaskKind.WAIT: {"Recv", "RecvMem"},
    TaskKind.NOTIFY_RECORD: {"SendNotify"},
    TaskKind.NOTIFY_WAIT: {"RecvNotify"},
    TaskKind.ACTIVATE: {optypes.STREAM_ACTIVE, optypes.STREAM_SWITCH},
    TaskKind.OTHER: {"LabelSet", "LabelGoto", "LabelGotoEx", "LabelSwitch", "LabelSwitchByIndex", "Cmo"},
}
_NO_KERNEL = {optypes.NET_OUTPUT, "StreamMerge", "LoopCond", *optypes.ENTER, *optypes.NEXT_ITERATION, "Exit", "RefExit"}
# Places around a node.
_WAIT, _BEFORE, _NODE, _AFTER, _RECORD = range(5)


def stated_task_counts(graph: GraphData, attached: bool = False) -> Ints:
    """Return the tasks that the file gives each node, or 0."""
    collective_attr = "_hccl_attached_task_num" if attached else "_hccl_task_num"
    if not graph.has("_node_sqe_num", collective_attr).any():
        return filled(len(graph), 0)
    is_collective = graph.nodes.engine.equals(engines.HCCL) | graph.nodes.type.where(
        lambda name: name.startswith("Hcom")
    )
    stated = np.where(
        is_collective & ~graph.has("_node_sqe_num"), graph.number(collective_attr), graph.number("_node_sqe_num")
    )
    return ints(np.clip(stated, 0, _MOST_TASKS))


def task_counts(graph: GraphData, fused: Bools, attached: bool = False) -> Ints:
    """Return the tasks that each node takes on its stream: what the file says, or else one per kernel."""
    kind = graph.nodes.type
    engine = graph.nodes.engine
    idle = engine.isin({engines.GE_LOCAL, engines.HOST_CPU}) | kind.isin(_NO_KERNEL) | graph.flag("_no_task")
    launches_body = mask_of(graph.graphs.parent[1:][fused[1:]], len(graph))
    count = ints(~idle | launches_body)
    stated = stated_task_counts(graph, attached)
    np.copyto(count, stated, where=stated > 0)
    if fused.any():
        count[fused.take(graph.nodes.graph)] = 0
    return count + (kind.isin(_KINDS_BY_TYPE[TaskKind.WAIT]) & (count > 0))


class StreamItems(NamedTuple):
    """One row per thing that a stream runs."""

    node: Ints
    """The node itself, or the one beside which the record, wait or mark stands."""
    place: Ints
    stream: Ints
    """Logical."""
    tasks: Ints
    kind: Ints
    event: Ints
    """A row in `Events`, or NONE."""
    log_id: Ints

    @property
    def is_node(self) -> Bools:
        return self.place == _NODE

    @property
    def is_wait(self) -> Bools:
        return self.place == _WAIT

    @property
    def is_record(self) -> Bools:
        return self.place == _RECORD

    def take(self, index: Array) -> "StreamItems":
        index = index.astype(np.intp)
        return StreamItems._make(column.take(index) for column in self)


def _items(
    node: Array, place: Array | int, stream: Array, tasks: Array | int, kind: Array | int, **more: Array
) -> StreamItems:
    columns = (node, place, stream, tasks, kind, more.get("event", NONE), more.get("log_id", NONE))
    return StreamItems(*(filled(len(node), column) if isinstance(column, int) else ints(column) for column in columns))


def unordered_items(
    graph: GraphData, fused: Bools, streams: Streams, events: Events, marks: Marks | None
) -> StreamItems:
    """List all items but split events. Dynamic nodes and their events count too: the host issues them alike."""
    count = task_counts(graph, fused)
    kind = filled(len(graph), TaskKind.KERNEL)
    for task_kind, types in _KINDS_BY_TYPE.items():
        kind[graph.nodes.type.isin(types)] = task_kind
    stream = np.maximum(streams.of_node, 0)  # a streamless node that has tasks runs on stream 0
    nodes = np.flatnonzero(((streams.of_node != NONE) | (count > 0)) & ~fused.take(graph.nodes.graph))
    parts = [_items(nodes, _NODE, stream[nodes], count[nodes], kind[nodes])]
    if len(attached := streams.attached_node):
        on_attached = task_counts(graph, fused, attached=True)[attached]
        parts.append(_items(attached, _NODE, streams.attached_stream, on_attached, TaskKind.KERNEL))
    for node, place, own_stream, tasks, kinds in (
        (events.receiver, _WAIT, events.to_stream, WAIT_TASKS, (TaskKind.NOTIFY_WAIT, TaskKind.WAIT)),
        (events.sender, _RECORD, events.from_stream, 1, (TaskKind.NOTIFY_RECORD, TaskKind.RECORD)),
    ):
        own = np.flatnonzero((node != NONE) & (events.rule != EventRule.SPLIT))
        own = own[~fused.take(graph.nodes.graph.take(node[own]))]
        notify = events.is_notify[own]
        parts.append(
            _items(node[own], place, own_stream[own], np.where(notify, 1, tasks), np.where(notify, *kinds), event=own)
        )
    if marks is not None:
        side = np.where(marks.after & (marks.event == NONE), _AFTER, _BEFORE)
        order = sort_order(marks.event == NONE)
        parts.append(_items(marks.node, side, stream[marks.node], 1, TaskKind.MARK, log_id=marks.log_id).take(order))
    return StreamItems(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def in_issue_order(graph: GraphData, items: StreamItems, events: Events) -> StreamItems:
    """Around a node stand its waits, then marks, the node, marks, its nested graphs, and its records."""
    wait_rank = lookup(positions_in(wait_order(events), len(events.id)), items.event)
    rank = np.where(items.is_wait, wait_rank, lookup(events.is_notify, items.event, False))
    beside = items.node
    if len(graph.graphs.name) > 1:
        beside = np.where(items.is_record, last_descendants(graph)[items.node], items.node)
    return items.take(sort_order(beside, beside - items.node, items.place, rank))
