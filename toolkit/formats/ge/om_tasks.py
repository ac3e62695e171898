"""The task lists of an ``.om`` model."""

from collections.abc import Iterator, Mapping
from typing import Any

from google.protobuf.message import DecodeError

from toolkit.errors import FormatError
from toolkit.formats.ge.model_def import TASK_OPS, Model
from toolkit.formats.ge.schema import domi
from toolkit.graph.arrays import NONE, int_columns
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
        # Names can recur in nested graphs and ids can be stale, so a name counts where it is unique.
        named = model.origins_of_name.get(str(name), ())
        node = named[0] if len(named) == 1 else model.origin_of_id.get(_op_id(task), NONE)
        event = _small(getattr(task, _ID_FIELD[kind])) if kind in _ID_FIELD else NONE
        log_id = _small(task.log_timestamp.logid) if kind == TaskKind.MARK else NONE
        yield graph_row, _small(task.stream_id), kind, node, event, log_id


def read_tasks(graph: GraphData, task_lists: Mapping[Model, bytes]) -> Tasks:
    """Join the task lists of all models. Tasks of a type newer than this reader are left out."""
    graph_row = {name: row for row, name in enumerate(graph.graphs.name)}
    rows: list[tuple[int, ...]] = []
    for model, wire in task_lists.items():
        try:
            tasks = domi.ModelTaskDef.FromString(wire).task
        except DecodeError:
            raise FormatError(f"{graph.place}: the task list of {model.root.name!r} is damaged.") from None
        if model.root.name in graph_row:
            rows += _rows(model, graph_row[model.root.name], tasks)
    return Tasks(*int_columns(rows, len(Tasks._fields)))
