"""The operators of a data-flow graph, as Graph JSON nodes. These are the functions of GE's DataFlowGraphUtils."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from toolkit.errors import GraphError
from toolkit.flow.checks import at, whole
from toolkit.flow.process_point import Edge, Function, ProcessPoint
from toolkit.flow.vocabulary import FLOW_FUNC, FLOW_NODE, N_MAPPING, PROCESS_POINTS
from toolkit.graph.source import Attrs

MAX_PORTS = 65_536

Node = dict[str, Any]


def _operator(name: str, kind: str, inputs: tuple[str, int], outputs: tuple[str, int]) -> Node:
    """Return an unconnected operator whose ports are named by a prefix and a number."""
    attrs: dict[str, Any] = {}
    for side, (prefix, count) in (("input", inputs), ("output", outputs)):
        with at(f"node {name!r}"):
            ports = range(whole(f"The number of {side}s", count, 0, MAX_PORTS))
        if ports:
            attrs |= {f"_{side}_name_key": [f"{prefix}{port}" for port in ports], f"_{side}_name_value": list(ports)}
    descriptors: list[dict[str, Any]] = [{} for _ in range(outputs[1])]
    return {"name": name, "type": kind, "inputs": [""] * inputs[1], "outputs": descriptors, "attrs": attrs}


def flow_node(name: str, inputs: int, outputs: int) -> Node:
    """Return a FlowNode with the ports input0, input1, ... and output0, output1, ...

    >>> flow_node("n", 2, 1)["attrs"]["_input_name_key"]
    ['input0', 'input1']
    """
    return _operator(name, FLOW_NODE, ("input", inputs), ("output", outputs))


def flow_func(name: str, inputs: int, outputs: int) -> Node:
    """Return a FlowFunc with the ports x0, x1, ... and y0, y1, ..."""
    node = _operator(name, FLOW_FUNC, ("x", inputs), ("y", outputs))
    # GE spells the second with an x too, and its runtime looks for that spelling.
    node["attrs"] |= {"__dynamic_input_x_cnt": int(inputs), "__dynamic_output_x_cnt": int(outputs)}
    return node


def parameters(process_point: str, attrs: Attrs | None) -> Attrs:
    """Copy the initial parameters of a function."""
    if not isinstance(attrs, Mapping | None):
        raise GraphError(f"process point {process_point!r}: attrs must be a dict, not {attrs!r:.60}.")
    return dict(attrs or {})


def built_in_point(name: str, functions: Iterable[Function], attrs: Attrs | None = None) -> ProcessPoint:
    """Return a process point that runs functions which ship with GE."""
    listed = tuple(functions) if isinstance(functions, Iterable) else (functions,)
    if not all(isinstance(function, Function) for function in listed):
        raise GraphError(f"process point {name!r}: The functions must be a list of Function, not {functions!r:.60}.")
    return ProcessPoint(name, functions=listed, attrs=parameters(name, attrs), built_in=True)


def on_ports(point: ProcessPoint, node: Node, inputs: Iterable[int], outputs: Iterable[int]) -> ProcessPoint:
    """Map the ports of the process point, in order, to these ports of the node."""
    in_edges = tuple(Edge(node["name"], port) for port in inputs)
    out_edges = tuple(Edge(node["name"], port) for port in outputs)
    return replace(point, in_edges=in_edges, out_edges=out_edges)


def on_all_ports(point: ProcessPoint, node: Node) -> ProcessPoint:
    """Map each port of the process point to the node's port of the same number."""
    if point.in_edges or point.out_edges:  # GE would append to the lists, and map every port twice
        raise GraphError(f"node {node['name']!r}: The process point {point.name!r} is already bound to ports.")
    inputs = sum(not text.startswith("^") for text in node.get("inputs", ()))
    outputs = len(node.get("outputs", ()))
    return on_ports(point, node, range(inputs), range(outputs))


def bind(point: ProcessPoint, node: Node) -> Node:
    """Return the node with this as its only process point, on all its ports."""
    return node | {"attrs": {**node.get("attrs", {}), PROCESS_POINTS: [on_all_ports(point, node).to_bytes()]}}


def ensure_n_mapping(graph_attrs: Attrs) -> Attrs:
    """Return graph attributes that say: some node does not give exactly one output for each input."""
    return graph_attrs if graph_attrs.get(N_MAPPING) else {**graph_attrs, N_MAPPING: True}
