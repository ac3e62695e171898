"""The graph that a process point runs: a lowered function, or a compute graph cut out of the model."""

from typing import Any

from toolkit.errors import GraphError, did_you_mean
from toolkit.flow import vocabulary as names
from toolkit.flow.compiler import Flow
from toolkit.flow.loading import Loaded
from toolkit.flow.operators import Node, flow_func
from toolkit.flow.process_point import FUNCTION, INNER
from toolkit.formats import graph_json
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE
from toolkit.graph.attributes import OPTION_SCOPES
from toolkit.graph.data import GraphData
from toolkit.graph.layout import subgraph
from toolkit.graph.source import Attrs

FUNCTION_LIST = "_flow_func_func_list"


def _function_attrs(loaded: Loaded, node_attrs: Attrs) -> dict[str, Any]:
    point, attrs = loaded.point, dict[str, Any]()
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
    options = {key: dict(found) for key in OPTION_SCOPES if isinstance(found := graph.graphs.attrs[0].get(key), dict)}
    if loaded.config.build_options:
        options["GraphOptions"] = {**options.get("GraphOptions", {}), **loaded.config.build_options}
    graphs = body.graphs.with_attrs(0, options)
    return body.with_graphs(graphs._replace(name=(loaded.name, *graphs.name[1:])))


def find_point(flow: Flow, name: str) -> Loaded:
    if not isinstance(name, str) or name not in flow.points:
        raise GraphError(
            f"{flow.graph.place}: no process point is named {name!r}.{did_you_mean(str(name), flow.points)}"
        )
    return flow.points[name]


def body_of(flow: Flow, name: str) -> GraphData:
    """Return the graph that a process point runs, as a model of its own."""
    loaded = find_point(flow, name)
    if loaded.point.type == INNER:
        path = loaded.point.extend_attrs[names.MODEL_PATH]
        raise GraphError(f"{flow.graph.place}: process point {name!r} is a compiled model. Load {path!r} to see it.")
    return _lowered(flow.graph, loaded) if loaded.point.type == FUNCTION else _detached(flow.graph, loaded)


def compute_points(flow: Flow) -> list[Loaded]:
    """Return the process points whose graphs go through GE's ordinary build."""
    return [loaded for loaded in flow.points.values() if loaded.graph != NONE and not loaded.is_flow]
