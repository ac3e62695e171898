"""Small data-flow graphs, written as Graph JSON so that they can also be wrong."""

import toolkit as tk
from tests.graphs import graph_dict

df = tk.dataflow
POINTS = "_dflow_process_points"
N_MAPPING = "_contains_n-mapping_node"


def config(inputs=1, outputs=1, *functions, **fields):
    listed = list(functions) or [{"func_name": "F"}]
    ports = {"input_num": inputs, "output_num": outputs}
    return {"workspace": "w", "target_bin": "libf.so", **ports, "func_list": listed} | fields


def udf(name, inputs=1, outputs=1, **more):
    return df.function(name, config(inputs, outputs), **more)


def net(edges="data>a>out"):
    return tk.Graph.from_dict(graph_dict(edges))


def built_in(name, inputs=(0,), outputs=(0,), node="n"):
    edges = [tuple(df.Edge(node, port) for port in ports) for ports in (inputs, outputs)]
    return df.ProcessPoint(name, built_in=True, in_edges=edges[0], out_edges=edges[1])


def node(name, inputs, *points, outputs=1, attrs=None, **fields):
    points = points or [built_in(f"{name}_pp", range(len(inputs)), range(outputs), name)]
    stored = [point if isinstance(point, bytes) else point.to_bytes() for point in points]
    written = {"name": name, "type": "FlowNode", "inputs": inputs, "outputs": [{}] * outputs}
    return written | {"attrs": {POINTS: stored, **(attrs or {})}} | fields


def flow(*nodes, results=("n",), attrs=None):
    data = [{"name": "x", "type": "Data", "attrs": {"index": 0}}]
    output = [{"name": "out", "type": "NetOutput", "inputs": list(results)}] if results else []
    return tk.Graph.from_dict({"name": "f", "attrs": attrs or {}, "nodes": [*data, *nodes, *output]})


def one_node(*steps, inputs=1, outputs=1, **more):
    builder = df.Builder("f")
    return builder.build(builder.node("n", [builder.input("x")] * inputs, *steps, outputs=outputs, **more))


def inputs_of(graph):
    return {node["name"]: node.get("inputs", []) for node in graph.to_dict()["nodes"]}
