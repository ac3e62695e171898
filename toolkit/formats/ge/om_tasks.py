"""The task lists of an ``.om`` model."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from toolkit.errors import FormatError
from toolkit.formats.ge.model_def import TASK_OPS, Model
from toolkit.formats.ge.schema import domi
from toolkit.graph.arrays import NONE, Ints, arange, int_columns, ints, lookup, mask_of, rows
from toolkit.graph.column import Column, objects
from toolkit.graph.data import GraphData
from toolkit.graph.source import TaskKind, Tasks

# By GE's ModelTaskType. All that does an operator's work counts as a kernel, copies and collectives included.
_TYPES = {
    TaskKind.KERNEL: (0, 5, 6, 13, 22, 26, 28, 29, 30, 35, 39, 40, 43, 44, 47, 48, 49, 50),
    TaskKind.RECORD: (1, 45),
    TaskKind.WAIT: (2, 46),
    TaskKind.NOTIFY_RECORD: (14,),
    TaskKind.NOTIFY_WAIT: (15,),
    TaskKind.MARK: (12, 27),
    TaskKind.ACTIVATE: (7, 8, 20),
}
_KIND_OF_TYPE = {number: kind for kind, numbers in _TYPES.items() for number in numbers}
_LAST_KNOWN_TYPE = 50
_TASK_COUNT = "_node_sqe_num"
_ID_FIELD = {
    TaskKind.RECORD: "event_id",
    TaskKind.WAIT: "event_id",
    TaskKind.NOTIFY_RECORD: "notify_id",
    TaskKind.NOTIFY_WAIT: "notify_id",
}


def _op_id(task: Any) -> int | None:
    for field, payload in task.ListFields():
        if field.message_type and field.name != "log_timestamp":
            return int(getattr(payload, "context", payload).op_index)
    return None


def _small(number: int) -> int:
    """GE writes "none" as the largest unsigned number."""
    return number if number < 2**31 else NONE


def _rows(model: Model, graph_row: int, tasks: Any) -> Iterator[tuple[int, ...]]:
    names = model.attrs.get(TASK_OPS)
    names = names if isinstance(names, list) and len(names) == len(tasks) else [""] * len(tasks)
    for task, name in zip(tasks, names, strict=True):
        if task.type > _LAST_KNOWN_TYPE:
            continue
        kind = _KIND_OF_TYPE.get(task.type, TaskKind.OTHER)
        # Names can recur in subgraphs and ids can be stale, so a name counts where it is unique.
        named = model.origins_of_name.get(str(name), ())
        node = named[0] if len(named) == 1 else model.origin_of_id.get(_op_id(task), NONE)
        event = _small(getattr(task, _ID_FIELD[kind])) if kind in _ID_FIELD else NONE
        log_id = _small(task.log_timestamp.logid) if kind == TaskKind.MARK else NONE
        yield graph_row, _small(task.stream_id), kind, node, event, log_id, max(_small(task.sqe_num), 1)


def _with_task_counts(graph: GraphData, tasks: Tasks, entries: Ints) -> GraphData:
    """Note on each node with a kernel how many entries its tasks take in its stream, unless the file says so itself.

    Events, marks and activations are left out, as a plan makes its own.
    """
    node = lookup(graph.nodes_from(arange(len(graph))), tasks.node)
    is_own = np.isin(tasks.kind, (TaskKind.KERNEL, TaskKind.OTHER)) & (node != NONE)
    is_own &= tasks.stream == graph.nodes.stream[node]
    counts = np.bincount(node[is_own], entries[is_own], len(graph)).astype(np.int64)
    has_kernel = mask_of(node[is_own & (tasks.kind == TaskKind.KERNEL)], len(graph))
    counted = rows(has_kernel & (graph.number(_TASK_COUNT) <= 0) & (graph.number("_hccl_task_num") <= 0))
    if not len(counted):
        return graph
    values, codes = np.unique(counts[counted], return_inverse=True)
    column = graph.attr(_TASK_COUNT).assigned(counted, Column(ints(codes), objects(values.tolist())))
    return graph.with_attrs({_TASK_COUNT: column})


def with_tasks(graph: GraphData, task_lists: Mapping[Model, bytes]) -> GraphData:
    """Add the task lists of all models. Tasks of a type newer than this reader are left out."""
    graph_row = {name: row for row, name in enumerate(graph.graphs.name)}
    listed: list[tuple[int, ...]] = []
    for model, wire in task_lists.items():
        try:
            tasks = domi.ModelTaskDef.FromString(wire).task
        except DecodeError:
            raise FormatError(f"{graph.place}: the task list of {model.root.name!r} is damaged.") from None
        if model.root.name in graph_row:
            listed += _rows(model, graph_row[model.root.name], tasks)
    *columns, entries = int_columns(listed, len(Tasks._fields) + 1)
    joined = Tasks(*columns)
    return _with_task_counts(replace(graph, source=replace(graph.source, tasks=joined)), joined, entries)
