"""Where a graph came from, and what of it stays there until it is asked for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from toolkit.graph.arrays import Ints

Attrs = Mapping[str, Any]
"""Values are bool, int, float, str, bytes, lists of these, and dicts for named attributes."""


class NodeMemory(NamedTuple):
    """What a build has written of a node's memory. A list that the file lacks is empty."""

    output_bytes: Sequence[int] = ()
    """With padding; 0 where the file does not say."""
    output_offsets: Sequence[int] = ()
    reused_inputs: Sequence[int] = ()
    """Per output, the input whose memory it takes, or -1."""
    workspace_bytes: Sequence[int] = ()
    workspace_offsets: Sequence[int] = ()


class NodeDetails(NamedTuple):
    """Everything about a node that is not a column."""

    attrs: Attrs
    input_attrs: Mapping[int, Attrs] = {}
    output_attrs: Mapping[int, Attrs] = {}
    memory: NodeMemory | None = None


class DetailStore(Sequence[NodeDetails]):
    """Details that are decoded on demand, and faster if only a few attributes are wanted."""

    def skim(self, names: frozenset[str]) -> Iterable[NodeDetails]:
        raise NotImplementedError


def skimmed(details: Sequence[NodeDetails], names: frozenset[str]) -> Iterable[NodeDetails]:
    """Give every node's memory, and at least these of its own and its outputs' attributes."""
    return details.skim(names) if isinstance(details, DetailStore) else details


class TaskKind(IntEnum):
    KERNEL = 0
    RECORD = 1
    WAIT = 2
    NOTIFY_RECORD = 3
    NOTIFY_WAIT = 4
    MARK = 5
    """A profiler timestamp."""
    ACTIVATE = 6
    OTHER = 7
    """A cache operation, a barrier, a label or a marker."""


class Tasks(NamedTuple):
    """One row per task, each model's in issue order. NONE where a column does not apply."""

    model: Ints
    """The graph that owns the stream and event ids."""
    stream: Ints
    """The physical stream."""
    kind: Ints
    node: Ints
    event: Ints
    log_id: Ints


class InputKind(Enum):
    """What first wrote a graph. It outlasts a save as Graph JSON, whose format 1 could not record it."""

    GRAPH_JSON = "graph_json"
    """Written by hand, by a program, or through networkx."""
    ONNX = "onnx"
    TORCHAIR = "torchair"
    """A text dump of torchair, or the AIR file of its ``dynamo_export``."""
    AIR = "air"
    GE_DUMP = "ge_dump"
    """A dump of any stage, an ``.om``, or atc's JSON of either."""


@dataclass(frozen=True, eq=False)
class Source:
    """The immutable store behind a graph. A format may subclass it; it must pickle."""

    format: str = "Graph JSON"
    path: Path | None = None
    details: Sequence[NodeDetails] = ()
    """By origin, the order in which the nodes were added to the builder. May decode on demand."""
    model_attrs: Attrs = field(default_factory=dict)
    """Such as ``soc_version`` and ``stream_num``."""
    notes: tuple[str, ...] = ()
    """What every plan of this graph must say, such as that it is approximate."""
    from_compiler: bool = False
    """GE wrote the node order, so a list that is not topological is repaired, not sorted afresh."""
    tasks: Tasks | None = None
    """The file's own task list. Its `node` is an origin; `model` is a graph's row as loaded."""
    kind: InputKind = InputKind.GRAPH_JSON
    options: Mapping[str, str] = field(default_factory=dict)
    """GE options that belong to the file without being in it, such as those of ``options.json``, by GE's names."""
    companions: tuple[Path, ...] = ()
    """Further files that belong to the input: external weights and ``options.json``."""
    input_symbols: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By input, the symbol that the file has for each size, or ""."""
    encoding: str | None = None
    stamp: tuple[int, int] = (0, 0)
    """Size and time of the file when it was read."""
    load_arguments: Mapping[str, Any] = field(default_factory=dict)
    """The `input_shapes` and the gears with which the file was read, as keywords of `tk.load`."""

    @property
    def files(self) -> tuple[Path, ...]:
        """All files of the input. No writer may replace one."""
        return (self.path, *self.companions) if self.path else self.companions

    def describe(self, graph_name: str) -> str:
        """Name the input at the start of an error message."""
        return str(self.path) if self.path else f"graph {graph_name!r}"
