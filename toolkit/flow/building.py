"""Writing a data-flow graph in Python."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from toolkit.errors import GraphError
from toolkit.files import PathLike
from toolkit.flow import queues, settings
from toolkit.flow import vocabulary as names
from toolkit.flow.batches import Batch, tensor_attrs
from toolkit.flow.checks import at, whole
from toolkit.flow.configuration import config as configs
from toolkit.flow.configuration.json_values import Config
from toolkit.flow.operators import MAX_PORTS, Node, built_in_point, flow_node, on_all_ports, on_ports, parameters
from toolkit.flow.process_point import FLOW_GRAPH, FUNCTION, GRAPH, INNER, Function, ProcessPoint
from toolkit.flow.rewriting import is_data_flow
from toolkit.formats import graph_json
from toolkit.graph import optypes
from toolkit.graph.data import GraphData
from toolkit.graph.source import Attrs

ConfigSource = Config | PathLike | None
_BALANCE = {"scatter": names.SCATTER, "gather": names.GATHER}


@dataclass(frozen=True)
class Port:
    """An output of a node, to pass to other nodes. `node[1]` is the node's second output."""

    node: str
    index: int = 0
    batches: tuple[Batch, ...] = ()
    count: int = field(default=1, repr=False)

    def __getitem__(self, index: int) -> Port:
        with at(f"node {self.node!r}"):
            return replace(self, index=whole("An output", index, 0, self.count - 1))

    def __iter__(self) -> Any:
        return (self[index] for index in range(self.count))

    def batched(self, batch: Batch | None) -> Port:
        """Ask for batches on the input that this is passed to."""
        return replace(self, batches=(*self.batches, batch) if batch is not None else self.batches)


@dataclass(frozen=True, eq=False)
class PointDraft:
    """A process point on its way into a node, with the graphs and configurations that it brings."""

    point: ProcessPoint
    graphs: Mapping[str, GraphData] = field(default_factory=dict, repr=False)
    configs: Mapping[str, Config] = field(default_factory=dict, repr=False)
    inputs: tuple[int, ...] = ()
    outputs: tuple[int, ...] = ()

    def mapped(self, inputs: Iterable[int] = (), outputs: Iterable[int] = ()) -> PointDraft:
        """Name the node's port for each of this process point's ports. By default it takes the next free ones."""
        with at(f"process point {self.point.name!r}"):
            return replace(self, inputs=_port_numbers(inputs), outputs=_port_numbers(outputs))


def _port_numbers(ports: Iterable[int]) -> tuple[int, ...]:
    return tuple(whole("A port", port, 0, MAX_PORTS) for port in ports)


def _configured(point: ProcessPoint, config: ConfigSource) -> PointDraft:
    if not isinstance(config, Mapping | str | os.PathLike | None):
        raise GraphError(f"process point {point.name!r}: config must be a path or a dict, not {config!r:.60}.")
    if not isinstance(config, Mapping):
        return PointDraft(replace(point, config_file=os.fspath(config or "")))
    with at(f"process point {point.name!r}: its configuration"):
        try:
            copy = json.loads(json.dumps(dict(config), allow_nan=False))
        except (TypeError, ValueError) as error:
            raise GraphError(f"The dict is not JSON: {error}.") from None
        if point.type == FUNCTION:
            configs.function_config(copy)
        else:
            configs.graph_config(copy)
    return PointDraft(replace(point, config_file=f"{point.name}.json"), configs={point.name: copy})


def function(
    name: str, config: ConfigSource, attrs: Attrs | None = None, invokes: Mapping[str, PointDraft] | None = None
) -> PointDraft:
    """Describe user code. `config` is the path of its JSON file, or that file's content as a dict.

    `attrs` are its initial parameters. `invokes` holds, by key, the graphs and models that it calls.
    """
    if not isinstance(invokes, Mapping | None):
        raise GraphError(f"process point {name!r}: invokes must be a dict by key, not {invokes!r:.60}.")
    callees = dict(invokes or {})
    for key, callee in callees.items():
        if not isinstance(callee, PointDraft) or callee.point.type == FUNCTION:
            raise GraphError(f"process point {name!r}, key {key!r}: A function can invoke only graphs and models.")
    points = {key: callee.point for key, callee in callees.items()}
    own = _configured(ProcessPoint(name, attrs=parameters(name, attrs), invokes=points), config)
    return PointDraft(
        own.point,
        {name: graph for callee in callees.values() for name, graph in callee.graphs.items()},
        {name: content for draft in (own, *callees.values()) for name, content in draft.configs.items()},
    )


def built_in(name: str, functions: Iterable[Function], attrs: Attrs | None = None) -> PointDraft:
    """Describe functions that ship with GE. Unless it is mapped, the process point takes all ports of its node."""
    return PointDraft(built_in_point(name, functions, attrs))


def model(name: str, path: PathLike) -> PointDraft:
    """Describe a compiled model for a function to invoke. The file is not opened."""
    if not isinstance(path, str | os.PathLike):
        raise GraphError(f"process point {name!r}: A model must be given by its path, not by {path!r:.60}.")
    extended = {names.INNER_TYPE: names.MODEL_TYPE, names.MODEL_PATH: os.fspath(path)}
    return PointDraft(ProcessPoint(name, INNER, extend_attrs=extended))


def wrapped(name: str, graph: GraphData, config: ConfigSource) -> PointDraft:
    point = ProcessPoint(name, FLOW_GRAPH if is_data_flow(graph) else GRAPH, graphs=(name,))
    return replace(_configured(point, config), graphs={name: graph})


def _queue_attrs(depth: int | None, policy: str | None) -> Attrs:
    """Write only what is given, as GE's builder does. The compiler fills the gaps by rules of its own."""
    if depth is None and policy is None:
        return {}
    return queues.read_settings(queues.Settings(True, depth, policy).attrs()).attrs()


def _placed(draft: PointDraft, node: Node) -> ProcessPoint:
    if not isinstance(draft, PointDraft):
        raise GraphError(f"A process point must come from function, graph or built_in. This is {draft!r:.60}.")
    point = draft.point
    if point.type not in (FUNCTION, GRAPH):
        raise GraphError(
            f"The process point {point.name!r} is a model or a data-flow graph, which only a function can invoke."
        )
    if point.built_in and not (draft.inputs or draft.outputs):
        return on_all_ports(point, node)
    return on_ports(point, node, draft.inputs, draft.outputs)


def _reference(port: Port) -> str:
    if not isinstance(port, Port):
        raise GraphError(f"A producer must be what the builder's input or node returns. This is {port!r:.60}.")
    if not port.count:
        raise GraphError(f"The node {port.node!r} has no output.")
    return f"{port.node}:{port.index}"


class Draft:
    """A data-flow graph under construction."""

    def __init__(
        self,
        name: str,
        *,
        n_mapping: bool = False,
        exception_catch: bool = False,
        align_cache: int = 0,
        align_timeout: int = -1,
        align_dropout: bool = False,
        queue_depth: int | None = None,
        queue_policy: str | None = None,
    ) -> None:
        given = {
            names.N_MAPPING: n_mapping,
            names.EXCEPTION_CATCH: exception_catch,
            names.ALIGN_CACHE: align_cache,
            names.ALIGN_TIMEOUT: align_timeout,
            names.ALIGN_DROPOUT: align_dropout,
        }
        with at(f"graph {name!r}"):
            settings.check_graph(given)
            queue = _queue_attrs(queue_depth, queue_policy)
        if queue:
            queue = {**queues.Settings(True, *queues.Queue()).attrs(), **queue}
        changed = {key: value for key, value in given.items() if value not in (0, -1)}
        self._name = name
        self._attrs = {names.IS_DATA_FLOW: True, **changed, **queue}
        self._nodes: dict[str, Node] = {}
        self._notes: dict[str, None] = {}
        self._input_count = 0

    def _add(self, node: Node) -> Port:
        if self._nodes.setdefault(node["name"], node) is not node:
            raise GraphError(f"The graph {self._name!r} already has a node named {node['name']!r}.")
        return Port(node["name"], count=len(node["outputs"]))

    def input(self, name: str, shape: Sequence[int] | None = None, dtype: str = "float") -> Port:
        """Add the graph's next input."""
        tensor: dict[str, Any] = {}
        if shape is not None:
            tensor = {"shape": list(shape) if isinstance(shape, Iterable) else shape, "dtype": dtype}
        port = self._add({"name": name, "type": "Data", "outputs": [tensor], "attrs": {"index": self._input_count}})
        self._input_count += 1
        return port

    def node(
        self,
        name: str,
        inputs: Port | Sequence[Port],
        *process_points: PointDraft,
        outputs: int = 1,
        alias: str | None = None,
        balance: str | None = None,
        queue_depth: int | None = None,
        queue_policy: str | None = None,
    ) -> Port:
        """Add a flow node that runs these process points. `balance` is "scatter" or "gather".

        `alias` stands for the node's name in the deploy file.
        """
        ports: list[Any] = list(inputs) if isinstance(inputs, (list, tuple)) else [inputs]
        node: Node = flow_node(name, len(ports), outputs) | {"input_attrs": {}}
        for slot, port in enumerate(ports):
            with at(f"node {name!r}, input {slot}"):
                node["inputs"][slot] = _reference(port)
                if len(port.batches) > 1:
                    raise GraphError(
                        "The input is batched twice. It can have one time batch or one count batch, never both."
                    )
                node["input_attrs"][str(slot)] = tensor_attrs(port.batches[0] if port.batches else None)
        with at(f"node {name!r}"):
            if balance not in (None, *_BALANCE):
                raise GraphError(f"balance must be 'scatter' or 'gather', not {balance!r:.60}.")
            if not isinstance(alias, str | None):
                raise GraphError(f"alias must be a string, not {alias!r:.60}.")
            if not process_points:
                raise GraphError("A flow node needs at least one process point.")
            node["attrs"][names.PROCESS_POINTS] = [_placed(draft, node).to_bytes() for draft in process_points]
            node["attrs"] |= _queue_attrs(queue_depth, queue_policy)
        if alias:
            node["attrs"][names.ALIAS] = alias
        if balance:
            node["attrs"][_BALANCE[balance]] = True
        if inline := {name: content for draft in process_points for name, content in draft.configs.items()}:
            node["attrs"][names.INLINE_CONFIGS] = json.dumps(inline)
        node["subgraphs"] = [self._nested(*named) for draft in process_points for named in draft.graphs.items()]
        return self._add(node)

    def _nested(self, name: str, graph: GraphData) -> dict[str, Any]:
        written = graph_json.to_dict(graph)
        self._notes |= dict.fromkeys(written.get("notes", ()))
        return {key: written[key] for key in ("dynamic", "attrs", "nodes") if key in written} | {"name": name}

    def _finish(self, outputs: Sequence[Port]) -> GraphData:
        results = []
        for slot, port in enumerate(outputs):
            with at(f"graph {self._name!r}, output {slot}"):
                results.append(_reference(port))
                if port.batches:
                    raise GraphError("Only the input of a flow node can be batched.")
        output = [{"name": "Node_Output", "type": optypes.NET_OUTPUT, "inputs": results}] if results else []
        nodes = [*self._nodes.values(), *output]
        return graph_json.from_dict({"name": self._name, "attrs": self._attrs, "notes": [*self._notes], "nodes": nodes})
