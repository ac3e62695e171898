"""What a compiled model holds beside its graph."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

from toolkit.errors import OptionError
from toolkit.formats.ge.model_def import ModelSource
from toolkit.graph.data import GraphData
from toolkit.progress import announce
from toolkit.words import quoted

FUNCTION_MODEL = "UDF"
_NAMES_SHOWN = 10


class Part(NamedTuple):
    """All partitions of an ``.om``, or all files of an ``.om2``, that are of one type."""

    type: str
    pieces: int
    bytes: int


class FlowQueue(NamedTuple):
    name: str
    depth: int
    policy: str
    producers: tuple[str, ...]
    consumers: tuple[str, ...]


class Submodel(NamedTuple):
    name: str
    type: str
    """``NPU``, ``HOST_CPU`` or ``UDF``."""
    graph: GraphData | None
    """Of a compute graph that could be read."""
    devices: str
    """GE's list, which includes the redundant devices."""
    redundant_devices: str
    is_heavy_load: bool


class FlowModel(NamedTuple):
    """A compiled data-flow graph. GE flattens nested ones."""

    submodels: tuple[Submodel, ...]
    queues: tuple[FlowQueue, ...]

    @property
    def compute_graphs(self) -> dict[str, GraphData]:
        return {submodel.name: submodel.graph for submodel in self.submodels if submodel.graph is not None}


@dataclass(frozen=True, eq=False)
class CompiledSource(ModelSource):
    parts: tuple[Part, ...] = ()
    task_types: Mapping[str, int] = field(default_factory=dict)
    """The tasks of all models, by GE's name of their type."""
    skipped: tuple[str, ...] = ()
    """The notes that tell of models which were not read."""
    flow_model: FlowModel | None = None


def parts_of(sizes: Iterable[tuple[str, int]]) -> tuple[Part, ...]:
    """Add up the sizes by type."""
    pieces: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    for type, size in sizes:
        pieces[type] += 1
        totals[type] += size
    return tuple(Part(type, pieces[type], totals[type]) for type in pieces)


def as_compiled(graph: GraphData, skipped: Iterable[str], **facts: Any) -> GraphData:
    """Give a converted model the facts of its file. What was skipped is said at once, and in every plan."""
    skipped = tuple(skipped)
    for note in skipped:
        announce(note)
    old = graph.source
    kept = {each.name: getattr(old, each.name) for each in fields(old)}
    source = CompiledSource(**kept | facts)
    return replace(graph, source=replace(source, skipped=skipped, notes=(*skipped, *old.notes)))


def flow_model_of(graph: GraphData) -> FlowModel | None:
    return graph.source.flow_model if isinstance(graph.source, CompiledSource) else None


def submodel_named(graph: GraphData, name: str) -> GraphData:
    flow_model = flow_model_of(graph)
    if flow_model is None:
        raise OptionError(
            f"{graph.place}: `graph` chooses a dump of a folder or a sub-model of a flow model, but this is neither."
        )
    graphs = flow_model.compute_graphs
    if name not in graphs:
        known = quoted(list(graphs), _NAMES_SHOWN) or "none"
        raise OptionError(f"{graph.place}: no sub-model {name!r} has a compute graph. These have one: {known}.")
    return graphs[name]
