"""The graph that a process point runs: a lowered function, or a compute graph cut out of the model."""

from dataclasses import replace
from typing import Any

from toolkit.errors import GraphError, did_you_mean
from toolkit.flow import vocabulary as names
from toolkit.flow.compiler import Flow
from toolkit.flow.configuration.input_shapes import configured_inputs
from toolkit.flow.loading import Loaded
from toolkit.flow.operators import Node, flow_func
from toolkit.flow.process_point import FUNCTION, INNER
from toolkit.flow.unknown_shapes import with_dynamic_inputs
from toolkit.formats import graph_json
from toolkit.formats.ge.om.compiled import FlowModel
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE
from toolkit.graph.attributes import OPTION_SCOPES
from toolkit.graph.data import GraphData
from toolkit.graph.layout import subgraph
from toolkit.graph.source import Attrs
from toolkit.pipeline import intake
from toolkit.words import quoted

FUNCTION_LIST = "_flow_func_func_list"
_NAMES_SHOWN = 5


def _function_attrs(loaded: Loaded, node_attrs: Attrs) -> dict[str, Any]:
    point = loaded.point
    attrs: dict[str, Any] = {}
    if loaded.functions:
        attrs[FUNCTION_LIST] = [
            {"name": f.name, "_flow_func_func_inputs_index": f.inputs, "_flow_func_func_outputs_index": f.outputs}
            | ({} if point.built_in else {"_flow_func_func_stream_input": f.stream_input})
            for f in loaded.functions
        ]
    if point.built_in:
        return attrs | ({"func_name": loaded.functions[0].name} if loaded.functions else {})
    scope = loaded.name.removesuffix(point.name)
    optional: dict[str, Any] = {
        "bin_path": loaded.bin_path,
        "_flow_func_invoke_keys": [scope + key for key in point.invokes],
    }
    optional |= {name: bool(node_attrs.get(name)) for name in (names.SCATTER, names.GATHER)}
    return attrs | {name: value for name, value in optional.items() if value}


def _lowered(graph: GraphData, loaded: Loaded) -> GraphData:
    """Return one FlowFunc between its Data nodes and a NetOutput."""
    name = loaded.point.name
    inputs = [
        {"name": f"{name}_Data_{port}", "type": "Data", "outputs": [{}], "attrs": {"index": port}}
        for port in range(loaded.inputs)
    ]
    function: Node = flow_func(name, loaded.inputs, loaded.outputs) | {"inputs": [data["name"] for data in inputs]}
    function["attrs"] |= {**loaded.point.attrs, **_function_attrs(loaded, graph.details(loaded.node).attrs)}
    results = [f"{name}:{port}" for port in range(loaded.outputs)]
    output = {"name": f"{name}_NetOutput", "type": optypes.NET_OUTPUT, "inputs": results}
    nodes = [*inputs, function, output]
    return graph_json.from_dict({"name": loaded.name, "attrs": {names.ENGINE_ID: "UDF"}, "nodes": nodes})


def _detached(graph: GraphData, loaded: Loaded) -> GraphData:
    """Cut a graph out. It takes its process point's name, and records its build options above the model's own."""
    body = subgraph(graph, loaded.graph)
    outer = graph.graphs.attrs[0]
    options = {scope: dict(outer[scope]) for scope in OPTION_SCOPES if isinstance(outer.get(scope), dict)}
    if loaded.config.build_options:
        options["GraphOptions"] = {**options.get("GraphOptions", {}), **loaded.config.build_options}
    graphs = body.graphs.with_attrs(0, options)
    return body.with_graphs(graphs._replace(name=(loaded.name, *graphs.name[1:])))


def _with_configured_shapes(body: GraphData, loaded: Loaded) -> GraphData:
    """Make the inputs dynamic that the configuration leaves open, with a note that stays with every plan."""
    dynamic = {node: tensor for node, tensor in configured_inputs(body, 0, loaded.config).items() if tensor.is_unknown}
    # A graph that GE has already built keeps its split into known-shape and unknown-shape subgraphs.
    if not dynamic or loaded.is_flow or intake.is_assigned(body) or intake.is_framed(body):
        return body
    inputs = quoted([body.nodes.name[node] for node in dynamic], _NAMES_SHOWN)
    note = (
        f"This plan is approximate. The configuration gives {inputs} an unknown shape, and GE's shape inference was "
        "not run, so each tensor that depends on such an input is taken to have an unknown shape."
    )
    source = replace(body.source, notes=(*body.source.notes, note))
    return replace(with_dynamic_inputs(body, dynamic), source=source)


def find_point(flow: Flow, name: str) -> Loaded:
    if not isinstance(name, str) or name not in flow.points:
        raise GraphError(
            f"{flow.graph.place}: No process point is named {name!r}.{did_you_mean(str(name), flow.points)}"
        )
    return flow.points[name]


def body_of(flow: Flow, name: str) -> GraphData:
    """Return the graph that a process point runs, as a model of its own."""
    loaded = find_point(flow, name)
    if loaded.point.type == INNER:
        path = loaded.point.extend_attrs[names.MODEL_PATH]
        raise GraphError(
            f"{flow.graph.place}: The process point {name!r} is a compiled model. Load {path!r} to see it."
        )
    if loaded.point.type == FUNCTION:
        return _lowered(flow.graph, loaded)
    return _with_configured_shapes(_detached(flow.graph, loaded), loaded)


def compute_graphs(flow: Flow | FlowModel) -> dict[str, GraphData]:
    """Return the graphs that go through GE's ordinary build, by process point or sub-model."""
    if isinstance(flow, FlowModel):
        return flow.compute_graphs
    points = (loaded for loaded in flow.points.values() if loaded.graph != NONE and not loaded.is_flow)
    return {loaded.name: body_of(flow, loaded.name) for loaded in points}
