"""The task lists of an ``.om`` model."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from toolkit.errors import FormatError
from toolkit.formats.ge.model_def import TASK_OPS, Model
from toolkit.formats.ge.om.container import Container
from toolkit.formats.ge.schema import domi
from toolkit.graph.arrays import NONE, Ints, arange, int_columns, ints, lookup, mask_of, rows
from toolkit.graph.column import Column, objects
from toolkit.graph.data import GraphData
from toolkit.graph.source import TaskKind, Tasks

TYPE_NAMES = """
    KERNEL EVENT_RECORD EVENT_WAIT FUSION_START FUSION_END KERNEL_EX HCCL STREAM_SWITCH STREAM_ACTIVE LABEL_SET
    LABEL_SWITCH LABEL_GOTO PROFILER_TRACE MEMCPY_ASYNC NOTIFY_RECORD NOTIFY_WAIT REDUCE_ASYNC RDMA_SEND EVENT_RESET
    END_GRAPH STREAM_SWITCH_N RDMA_DB_SEND MEMCPY_ADDR_ASYNC STREAM_LABEL_SWITCH_BY_INDEX STREAM_LABEL_GOTO MODEL_EXIT
    ALL_KERNEL PROFILER_TRACE_EX FFTS FFTS_PLUS DSA CMO BARRIER NPU_GET_FLOAT_STATUS NPU_CLEAR_FLOAT_STATUS DVPP
    NPU_GET_DEBUG_FLOAT_STATUS NPU_CLEAR_DEBUG_FLOAT_STATUS CMO_ADDR VECTOR_KERNEL VECTOR_ALL_KERNEL UPDATE NOP
    PREPROCESS_KERNEL SUPER_KERNEL MEM_EVENT_RECORD MEM_EVENT_WAIT FUSION_KERNEL KERNEL_LAUNCH_V2 CCU_KERNEL
    CUSTOM_KERNEL
""".split()  # noqa: SIM905
"""GE's ModelTaskType by number, without ``MODEL_TASK_``."""

# All that does an operator's work counts as a kernel, copies and collectives included.
_TYPES = {
    TaskKind.KERNEL: """KERNEL KERNEL_EX HCCL MEMCPY_ASYNC MEMCPY_ADDR_ASYNC ALL_KERNEL FFTS FFTS_PLUS DSA DVPP
        VECTOR_KERNEL VECTOR_ALL_KERNEL PREPROCESS_KERNEL SUPER_KERNEL FUSION_KERNEL KERNEL_LAUNCH_V2 CCU_KERNEL
        CUSTOM_KERNEL""",
    TaskKind.RECORD: "EVENT_RECORD MEM_EVENT_RECORD",
    TaskKind.WAIT: "EVENT_WAIT MEM_EVENT_WAIT",
    TaskKind.NOTIFY_RECORD: "NOTIFY_RECORD",
    TaskKind.NOTIFY_WAIT: "NOTIFY_WAIT",
    TaskKind.MARK: "PROFILER_TRACE PROFILER_TRACE_EX",
    TaskKind.ACTIVATE: "STREAM_SWITCH STREAM_ACTIVE STREAM_SWITCH_N",
}
_KIND_OF_TYPE = {TYPE_NAMES.index(name): kind for kind, names in _TYPES.items() for name in names.split()}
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
        if task.type >= len(TYPE_NAMES):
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


def read_task_list(container: Container, span: slice, owner: str) -> Any:
    what = f"the task list of {owner}"
    try:
        return domi.ModelTaskDef.FromString(container.content(span, what)).task
    except DecodeError:
        raise FormatError(f"{container.place}: {what} is damaged.") from None


def count_types(task_lists: Iterable[Any]) -> dict[str, int]:
    """Count the tasks by the name of their type, the commonest first."""
    counts = Counter(task.type for tasks in task_lists for task in tasks)
    names = dict(enumerate(TYPE_NAMES))
    return {names.get(type, f"type {type}"): count for type, count in counts.most_common()}


def with_tasks(graph: GraphData, task_lists: Mapping[Model, Any]) -> GraphData:
    """Add the task lists of all models. Tasks of a type newer than this reader are left out."""
    graph_row = {name: row for row, name in enumerate(graph.graphs.name)}
    listed: list[tuple[int, ...]] = []
    for model, tasks in task_lists.items():
        if model.root.name in graph_row:
            listed += _rows(model, graph_row[model.root.name], tasks)
    *columns, entries = int_columns(listed, len(Tasks._fields) + 1)
    joined = Tasks(*columns)
    return _with_task_counts(replace(graph, source=replace(graph.source, tasks=joined)), joined, entries)
