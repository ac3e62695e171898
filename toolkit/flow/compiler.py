"""What GE's compiler does with a data-flow graph, in its order: `FlowModelBuilder::BuildDataFlowGraph`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from toolkit.errors import GraphError, OptionError, did_you_mean
from toolkit.flow import settings
from toolkit.flow import vocabulary as names
from toolkit.flow.batches import IGNORED_ATTRS, Batch, read_batch
from toolkit.flow.checks import at
from toolkit.flow.deployment import Deployer, FlowNode, Placement
from toolkit.flow.loading import Loaded, Loader, stored_points
from toolkit.flow.operators import ensure_n_mapping
from toolkit.flow.ports import PortMap, Target
from toolkit.flow.queues import Queue, Queues
from toolkit.flow.rewriting import insert_batch_nodes, is_data_flow, prune
from toolkit.flow.walking import used_output_counts
from toolkit.formats.ge.om.compiled import FlowQueue, flow_model_of
from toolkit.gc_pause import gc_paused
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE
from toolkit.graph.data import GraphData
from toolkit.graph.source import NodeDetails
from toolkit.notes import Note

INPUT, OUTPUT = SIDES = ("input", "output")
MAX_NESTING = 4
_CAUSES_SHOWN = 3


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
        if not self:
            return "N-mapping is off"
        sentence = f"N-mapping is on, because {'; '.join(self.causes[:_CAUSES_SHOWN])}"
        hidden = len(self.causes) - _CAUSES_SHOWN
        return f"{sentence}, and {hidden:,} more" if hidden > 0 else sentence

    def __repr__(self) -> str:
        return f"<{self.sentence}>"


@dataclass(frozen=True, eq=False)
class Flow:
    graph: GraphData
    points: Mapping[str, Loaded]
    ports: tuple[Port, ...]
    n_mapping: NMapping
    notes: tuple[Note, ...]
    placements: tuple[Placement, ...]
    queues: tuple[FlowQueue, ...]


class _Level:
    """One data-flow graph of the model, while its flow nodes are loaded."""

    def __init__(self, graph: GraphData, row: int, scope: str) -> None:
        self.graph = graph
        self.attrs = graph.graphs.attrs[row]
        self.scope = scope
        self.details = {node: graph.details(node) for node in graph.members.of(row).tolist()}
        self.flow_nodes: dict[int, str] = {}
        self.maps = {side: PortMap(side) for side in SIDES}
        self.points: list[Loaded] = []

    def load(self, loader: Loader, output_counts: list[int]) -> None:
        nodes = self.graph.nodes
        can_map = True
        for node, details in self.details.items():
            name = nodes.name[node]
            kind = nodes.type[node]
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
        if can_map:
            for ports in self.maps.values():
                ports.require_complete()

    def check_wiring(self) -> None:
        """Every queue has a flow node at one end at least, as in GE's `DataFlowGraphModelRelationBuilder`."""
        nodes = self.graph.nodes
        for node in self.details:
            is_output = nodes.type[node] == optypes.NET_OUTPUT
            if not is_output and node not in self.flow_nodes:
                continue
            producers = self.graph.data_producers(node).tolist()
            if len(producers) < nodes.input_count[node]:
                edges = self.graph.edges.take(self.graph.incoming.edges_of(node))
                port = min(set(range(nodes.input_count[node])) - set(edges.slot[~edges.is_control].tolist()))
                raise GraphError(f"node {nodes.name[node]!r}, input {port}: Nothing is connected to this input.")
            for port, producer in enumerate(producers):
                if is_output and nodes.type[producer] in optypes.DATA:
                    raise GraphError(
                        f"The input {nodes.name[producer]!r} is wired straight to output {port} of the graph. "
                        "GE needs a flow node between them."
                    )
        if not self.flow_nodes:
            raise GraphError("The data-flow graph has no flow node. GE needs at least one.")

    def _check(self, node: int, kind: str, details: NodeDetails) -> None:
        if kind != names.FLOW_NODE:
            raise GraphError(f"The node is a {kind}, but a data-flow graph holds only Data, FlowNode and NetOutput.")
        settings.check_balance(details.attrs)
        producers = self.graph.incoming.of(node).tolist()
        if len(producers) > 1:
            settings.check_balanced_producers([(self.graph.nodes.name[p], self.details[p].attrs) for p in producers])

    def ports(self, queues: Queues) -> Iterator[Port]:
        for node, name in self.flow_nodes.items():
            for port, target in enumerate(self.maps[INPUT].targets[name]):
                if target:
                    batch = read_batch(self.details[node].input_attrs.get(port, {}))
                    yield Port(node, INPUT, port, target, batch, queues.of_input(node, port))
            for port, target in enumerate(self.maps[OUTPUT].targets[name]):
                if target:
                    yield Port(node, OUTPUT, port, target, None, queues.of_output(node, port))

    def _end(self, side: str, node: int, port: int) -> str:
        """Name the process point at a port, or its node if a configuration is missing."""
        name = self.flow_nodes[node]
        target = self.maps[side].targets[name][port]
        return target.process_point if target else self.scope + name

    def queue_list(self, queues: Queues, output_counts: list[int]) -> Iterator[FlowQueue]:
        """A queue is named after the output that feeds it."""
        consumers: dict[tuple[int, int], list[str]] = defaultdict(list)
        for consumer, producer in queues.producer.items():
            if consumer.node in self.flow_nodes:
                consumers[producer].append(self._end(INPUT, *consumer))
        for node in self.details:
            is_flow_node = node in self.flow_nodes
            for port in range(output_counts[node]):
                if is_flow_node or (node, port) in consumers:
                    name = f"{self.scope}{self.graph.nodes.name[node]}:{port}"
                    producers = (self._end(OUTPUT, node, port),) if is_flow_node else ()
                    yield FlowQueue(name, *queues.of_output(node, port), producers, tuple(consumers[node, port]))

    def deployed_nodes(self, queues: Queues) -> dict[int, FlowNode]:
        consumer = {
            producer.node: node
            for (node, port), producer in queues.producer.items()
            if node in self.flow_nodes and read_batch(self.details[node].input_attrs.get(port, {}))
        }
        return {
            node: FlowNode(str(self.details[node].attrs.get(names.ALIAS, "")), consumer.get(node))
            for node in self.flow_nodes
        }

    def n_mapping(self, ports: list[Port]) -> NMapping:
        causes = ["exception catching is on"] if self.attrs.get(names.EXCEPTION_CATCH) else []
        causes += [f"input {p.port} of node {self.flow_nodes[p.node]!r} is batched" for p in ports if p.batch]
        causes += [
            f"function {function.name!r} of {loaded.name!r} has stream input"
            for loaded in self.points
            for function in loaded.functions
            if function.stream_input
        ]
        if not causes and self.attrs.get(names.N_MAPPING):
            causes.append("the graph says so")
        return NMapping(tuple(causes))

    def notes(self) -> Iterator[Note]:
        for node, name in self.flow_nodes.items():
            for port, attrs in self.details[node].input_attrs.items():
                for ignored in filter(attrs.get, IGNORED_ATTRS):
                    yield Note("no effect", name, f"GE's compiler ignores {ignored} on input {port}.")
        for loaded in self.points:
            if loaded.lacks_config:
                loss = "port mapping is not checked" if loaded.graph == NONE else "its build options are not applied"
                message = f"The configuration {loaded.point.config_file!r} was not found, so {loss}."
                yield Note("assumption", loaded.name, message)
            for warning in loaded.build_warnings:
                yield Note("warning", loaded.name, warning)


def _pruning_notes(before: GraphData, dropped: list[int]) -> list[Note]:
    message = "GE removes this node: it reaches no output."
    return [Note("warning", before.nodes.name[node], message) for node in dropped]


def _load(graph: GraphData, loader: Loader, notes: list[Note]) -> Flow:
    """Load the root and then each data-flow graph that it invokes."""
    output_counts = used_output_counts(graph).tolist()
    graph_attrs = list(graph.graphs.attrs)
    ports: list[Port] = []
    listed: list[FlowQueue] = []
    n_mappings = []
    deployed: dict[int, FlowNode] = {}
    pending = [(0, "", 0)]
    for row, scope, depth in pending:
        level = _Level(graph, row, scope)
        with at(f"{graph.place}, nested data-flow graph {scope[:-1]!r}" if row else graph.place):
            if depth > MAX_NESTING:
                raise GraphError(f"The graph is nested {depth} deep. GE allows {MAX_NESTING}.")
            settings.check_graph(level.attrs)
            level.load(loader, output_counts)
            level.check_wiring()
            queues = Queues(graph, level.attrs, level.details)
            own_ports = list(level.ports(queues))
        ports += own_ports
        deployed |= level.deployed_nodes(queues)
        listed += level.queue_list(queues, output_counts)
        notes += [*level.notes(), *queues.notes()]
        n_mappings.append(level.n_mapping(own_ports))
        if n_mappings[-1]:
            graph_attrs[row] = ensure_n_mapping(level.attrs)
        pending += [(loaded.graph, f"{loaded.name}/", depth + 1) for loaded in level.points if loaded.is_flow]
    graph = graph.with_graphs(graph.graphs._replace(attrs=tuple(graph_attrs)))
    deployment = Deployer(graph, loader.points, deployed).deploy()
    notes += deployment.notes
    return Flow(graph, loader.points, tuple(ports), n_mappings[0], tuple(notes), deployment.placements, tuple(listed))


@gc_paused()  # or each collection walks all the objects made so far, and the time grows faster than the graph
def compile_flow(source: GraphData, configs: Mapping[str, Any], files_required: bool = True) -> Flow:
    """Check, prune, batch, load, map and deploy. Without `files_required`, a missing configuration gives a note."""
    with at(source.place):
        if flow_model_of(source):
            raise GraphError("This is a flow model, which GE has compiled already. Open it with tk.recorded.")
        if not is_data_flow(source):
            raise GraphError(f"This is not a data-flow graph. It has no FlowNode and no {names.IS_DATA_FLOW}.")
        settings.check_graph(source.graphs.attrs[0])
        graph, dropped = prune(source)
        graph = insert_batch_nodes(graph)
    flow = _load(graph, Loader(graph, configs, files_required), _pruning_notes(source, dropped.tolist()))
    for name in configs:
        if name not in flow.points:
            hint = did_you_mean(str(name), flow.points)
            raise OptionError(f"configs names {name!r}, which is no process point.{hint}")
    return flow
