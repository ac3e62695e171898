"""What GE's compiler does with a data-flow graph, in its order."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from toolkit.errors import GraphError, OptionError, did_you_mean
from toolkit.flow import settings
from toolkit.flow import vocabulary as names
from toolkit.flow.batches import IGNORED_ATTRS, Batch, read_batch
from toolkit.flow.faults import at
from toolkit.flow.loading import Loaded, Loader, stored_points
from toolkit.flow.operators import ensure_n_mapping
from toolkit.flow.ports import PortMap, Target
from toolkit.flow.rewriting import insert_batch_nodes, is_data_flow, prune
from toolkit.flow.settings import Queue
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE
from toolkit.graph.data import GraphData
from toolkit.graph.source import NodeDetails
from toolkit.pipeline.schedule import Note

INPUT, OUTPUT = SIDES = ("input", "output")


class Port(NamedTuple):
    """A port of a flow node."""

    node: int
    side: str
    port: int
    target: Target
    batch: Batch | None
    queue: Queue


@dataclass(frozen=True)
class NMapping:
    """True if some node may not give exactly one output for each input. `causes` says why."""

    causes: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.causes)

    @property
    def cause(self) -> str | None:
        """The cause that GE meets first."""
        return self.causes[0] if self.causes else None

    @property
    def sentence(self) -> str:
        more = f", and {len(self.causes) - 3:,} more" if len(self.causes) > 3 else ""
        return f"N-mapping is on, because {'; '.join(self.causes[:3])}{more}" if self else "N-mapping is off"

    def __repr__(self) -> str:
        return f"<{self.sentence}>"


@dataclass(frozen=True, eq=False)
class Flow:
    graph: GraphData
    points: Mapping[str, Loaded]
    ports: tuple[Port, ...]
    n_mapping: NMapping
    notes: tuple[Note, ...]


class _Level:
    """One data-flow graph of the model, while its flow nodes are loaded."""

    def __init__(self, graph: GraphData, row: int, scope: str) -> None:
        self.graph, self.attrs, self.scope = graph, graph.graphs.attrs[row], scope
        self.details = {node: graph.details(node) for node in graph.members.of(row).tolist()}
        self.flow_nodes: dict[int, str] = {}
        self.maps = {side: PortMap(side) for side in SIDES}
        self.points: list[Loaded] = []

    def load(self, loader: Loader, output_counts: list[int]) -> None:
        nodes, can_map = self.graph.nodes, True
        for node, details in self.details.items():
            name, kind = nodes.name[node], nodes.type[node]
            if kind in optypes.DATA or kind == optypes.NET_OUTPUT:
                continue
            with at(f"node {name!r}"):
                self._check(node, kind, details)
                points = stored_points(details.attrs)
            self.flow_nodes[node] = name
            self.maps[INPUT].add_node(name, nodes.input_count[node])
            self.maps[OUTPUT].add_node(name, output_counts[node])
            for point in points:
                with at(f"node {name!r}, process point {point.name!r}"):
                    own, *invoked = loader.load(point, node, details.attrs, self.scope)
                    self.points += [own, *invoked]
                    can_map &= own.inputs != NONE
                    if can_map:
                        self.maps[INPUT].map(name, own.name, own.inputs, point.in_edges)
                        self.maps[OUTPUT].map(name, own.name, own.outputs, point.out_edges)
        for ports in self.maps.values() if can_map else ():
            ports.require_complete()

    def _check(self, node: int, kind: str, details: NodeDetails) -> None:
        if kind != names.FLOW_NODE:
            raise GraphError(f"is a {kind}, but a data-flow graph holds only Data, FlowNode and NetOutput nodes.")
        settings.check_balance(details.attrs)
        producers = self.graph.incoming.of(node).tolist()
        if len(producers) > 1:
            settings.check_balanced_producers([(self.graph.nodes.name[p], self.details[p].attrs) for p in producers])

    def ports(self) -> Iterator[Port]:
        of_graph = settings.read_queue(self.attrs, Queue())
        for node, name in self.flow_nodes.items():
            details = self.details[node]
            with at(f"node {name!r}"):
                of_node = settings.read_queue(details.attrs, of_graph)
            for side, tensors in zip(SIDES, (details.input_attrs, details.output_attrs), strict=True):
                for port, target in enumerate(self.maps[side].targets[name]):
                    batch, queue = None, of_node
                    if attrs := tensors.get(port):
                        with at(f"node {name!r}, {side} {port}"):
                            batch, queue = (
                                read_batch(attrs) if side == INPUT else None,
                                settings.read_queue(attrs, queue),
                            )
                    if target:
                        yield Port(node, side, port, target, batch, queue)

    def n_mapping(self, ports: list[Port]) -> NMapping:
        causes = ["exception catching is on"] if self.attrs.get(names.EXCEPTION_CATCH) else []
        causes += [f"input {p.port} of node {self.flow_nodes[p.node]!r} is batched" for p in ports if p.batch]
        causes += [
            f"function {function.name!r} of {loaded.name!r} has stream input"
            for loaded in self.points
            for function in loaded.functions
            if function.stream_input
        ]
        return NMapping(tuple(causes or ["the graph says so"] * bool(self.attrs.get(names.N_MAPPING))))

    def notes(self) -> Iterator[Note]:
        for node, name in self.flow_nodes.items():
            for port, attrs in self.details[node].input_attrs.items():
                for ignored in filter(attrs.get, IGNORED_ATTRS):
                    yield Note("no effect", name, f"GE's compiler ignores {ignored} on input {port}.")
        for loaded in self.points:
            if loaded.lacks_config:
                loss = "port mapping is not checked" if loaded.graph == NONE else "its build options are not applied"
                yield Note("assumption", loaded.name, f"{loaded.point.config_file!r} was not found, so {loss}.")


def _output_counts(graph: GraphData) -> list[int]:
    """A hand-written flow node need not describe the outputs that it uses."""
    counts = graph.nodes.output_count.copy()
    np.maximum.at(counts, graph.edges.src, graph.edges.port + 1)
    return list(counts.tolist())


def _pruning_notes(before: GraphData, dropped: list[int]) -> list[Note]:
    return [Note("warning", before.nodes.name[node], "Removed, because it reaches no output.") for node in dropped]


def _load(graph: GraphData, loader: Loader, notes: list[Note]) -> Flow:
    """Load the root and then each data-flow graph that it invokes."""
    pending, output_counts = [(0, "")], _output_counts(graph)
    ports: list[Port] = []
    graph_attrs, flags = list(graph.graphs.attrs), []
    for row, scope in pending:
        level = _Level(graph, row, scope)
        with at(f"{graph.place}, nested flow {scope[:-1]!r}" if row else graph.place):
            settings.check_graph(level.attrs)
            level.load(loader, output_counts)
            own_ports = list(level.ports())
        ports += own_ports
        notes += level.notes()
        flags.append(level.n_mapping(own_ports))
        if flags[-1]:
            graph_attrs[row] = ensure_n_mapping(level.attrs)
        pending += [(loaded.graph, f"{loaded.name}/") for loaded in level.points if loaded.is_flow]
    graph = graph.with_graphs(graph.graphs._replace(attrs=tuple(graph_attrs)))
    return Flow(graph, loader.points, tuple(ports), flags[0], tuple(notes))


def compile_flow(source: GraphData, configs: Mapping[str, Any], files_required: bool = True) -> Flow:
    """Check, prune, batch, load and map. Without `files_required`, a missing configuration only gives a note."""
    with at(source.place):
        if not is_data_flow(source):
            raise GraphError(f"is not a data-flow graph: it has no FlowNode and no {names.IS_DATA_FLOW}.")
        settings.check_graph(source.graphs.attrs[0])
        graph, dropped = prune(source)
        graph = insert_batch_nodes(graph)
    flow = _load(graph, Loader(graph, configs, files_required), _pruning_notes(source, dropped.tolist()))
    for name in (name for name in configs if name not in flow.points):
        raise OptionError(f"configs names {name!r}, which is no process point.{did_you_mean(str(name), flow.points)}")
    return flow
