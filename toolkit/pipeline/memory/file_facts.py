"""What a file says about memory: sizes, offsets, workspaces and the attributes that the assigner reads."""

from collections.abc import Iterable, Iterator
from enum import IntFlag, auto
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from toolkit.graph.arrays import NONE, Array, Bools, Ints, filled, ints, lookup, offsets
from toolkit.graph.attributes import has_kind
from toolkit.graph.source import Attrs, NodeDetails, NodeMemory, Source, skimmed

MOST_BYTES = 2**42
"""No size counts for more, so that sums fit 64 bits."""


class Mark(IntFlag):
    """What the attributes of a node say."""

    NONE = 0
    NO_REUSE = auto()
    SPLITS_INPUT = auto()
    """A split without a task: each output is a part of input 0."""
    JOINS_INPUTS = auto()
    """A concat without a task: each input is a part of the output."""
    NAMES_PORTS = auto()
    VARIABLE = auto()


_VARIABLE_NAMES = ("ref_var_src_var_name", "_assign_var_name")
_ATTRS = frozenset(
    {
        *_VARIABLE_NAMES,
        *("_input_name_key", "_input_name_value", "_output_name_key", "_output_name_value"),
        *("_output_reuse_input", "_no_padding_continuous_input", "_no_padding_continuous_output"),
        *("is_atomic_node", "need_gentask_atomic", "atomic_output_index", "sub_node_workspace_info"),
        *("no_reuse_mem_flag", "workspace_reuse_flag"),
    }
)
_NO_MEMORY = NodeMemory()


class Outputs(NamedTuple):
    """One row per output of which the file says something, node after node."""

    bytes: Array
    offset: Array
    reused_input: Array
    namesake_input: Array
    is_variable: Array
    is_atomic: Array


class Workspaces(NamedTuple):
    """One row per workspace, node after node."""

    bytes: Array
    offset: Array
    is_kept: Array
    """Its `workspace_reuse_flag` is false."""
    is_atomic: Array


class FileFacts(NamedTuple):
    """Nodes are rows of the source."""

    marks: Ints
    output_start: Ints
    outputs: Outputs
    workspace_start: Ints
    workspaces: Workspaces

    def marked(self, origin: Ints, mark: Mark) -> Bools:
        return (lookup(self.marks, origin, 0) & int(mark)) != 0

    def of_outputs(self, origin: Ints, port: Ints) -> Outputs:
        """Return a row for each of these outputs, with NONE throughout where the file says nothing."""
        is_told = port < lookup(np.diff(self.output_start), origin, 0)
        row = np.where(is_told, self.output_start[origin] + port, NONE)
        return Outputs(*(lookup(column, row) for column in self.outputs))


def _numbers(attrs: Attrs, name: str) -> list[int]:
    return attrs[name] if has_kind(attrs.get(name), "a list of integers") else []


def _ports_by_name(attrs: Attrs, side: str) -> dict[str, int]:
    names: Any = attrs.get(f"_{side}_name_key")
    if not has_kind(names, "a list of strings"):
        return {}
    return dict(zip(names, _numbers(attrs, f"_{side}_name_value"), strict=False))


def _marks(attrs: Attrs) -> int:
    holds = {
        Mark.NO_REUSE: attrs.get("no_reuse_mem_flag"),
        Mark.SPLITS_INPUT: attrs.get("_output_reuse_input") and attrs.get("_no_padding_continuous_output"),
        Mark.JOINS_INPUTS: attrs.get("_output_reuse_input") and attrs.get("_no_padding_continuous_input"),
        Mark.NAMES_PORTS: attrs.get("_input_name_key") and attrs.get("_output_name_key"),
        Mark.VARIABLE: any(map(attrs.get, _VARIABLE_NAMES)),
    }
    return sum(mark for mark, value in holds.items() if value)


def _item(values: Any, index: int, missing: Any = NONE) -> Any:
    return values[index] if index < len(values) else missing


def _is_atomic(attrs: Attrs) -> bool:
    """A node that clears its own memory needs no cleaner."""
    return bool(attrs.get("is_atomic_node") and not attrs.get("need_gentask_atomic"))


def _output_rows(details: NodeDetails) -> Iterator[tuple[int, ...]]:
    attrs = details.attrs
    memory = details.memory or _NO_MEMORY
    inputs = _ports_by_name(attrs, "input")
    namesakes = {port: inputs[name] for name, port in _ports_by_name(attrs, "output").items() if name in inputs}
    variables = [port for port, own in details.output_attrs.items() if any(map(own.get, _VARIABLE_NAMES))]
    atomic = _numbers(attrs, "atomic_output_index") if _is_atomic(attrs) else []
    last_named = max((port for port in (*namesakes, *variables, *atomic) if port < 2**16), default=NONE)
    for port in range(max(last_named + 1, *map(len, memory[:3]))):
        recorded = (_item(values, port) for values in memory[:3])
        yield *recorded, namesakes.get(port, NONE), port in variables, port in atomic


def _workspace_rows(details: NodeDetails) -> Iterator[tuple[int, ...]]:
    memory = details.memory or _NO_MEMORY
    may_reuse = _numbers(details.attrs, "workspace_reuse_flag")
    atomic = _numbers(details.attrs, "sub_node_workspace_info")[::2]
    for index, size in enumerate(memory.workspace_bytes):
        yield size, _item(memory.workspace_offsets, index), not _item(may_reuse, index, True), index in atomic


def _columns(table: Iterable[tuple[int, ...]], width: int) -> Array:
    return np.array(table, np.int64).reshape(-1, width).T.clip(NONE, MOST_BYTES)


def _read(source: Source) -> FileFacts:
    marks, output_count, workspace_count = (filled(len(source.details), 0) for _ in range(3))
    outputs: list[tuple[int, ...]] = []
    workspaces: list[tuple[int, ...]] = []
    for origin, details in enumerate(skimmed(source.details, _ATTRS)):
        has_attrs = not _ATTRS.isdisjoint(details.attrs)
        if has_attrs:
            marks[origin] = _marks(details.attrs)
        if has_attrs or details.memory or details.output_attrs:
            own_outputs = list(_output_rows(details))
            own_workspaces = list(_workspace_rows(details))
            output_count[origin] = len(own_outputs)
            workspace_count[origin] = len(own_workspaces)
            outputs += own_outputs
            workspaces += own_workspaces
    return FileFacts(
        ints(marks),
        offsets(output_count),
        Outputs(*_columns(outputs, len(Outputs._fields))),
        offsets(workspace_count),
        Workspaces(*_columns(workspaces, len(Workspaces._fields))),
    )


_READ: WeakKeyDictionary[Source, FileFacts] = WeakKeyDictionary()


def facts_of(source: Source) -> FileFacts:
    """Read a file's facts once, however many plans are made of it."""
    if source not in _READ:
        _READ[source] = _read(source)
    return _READ[source]
