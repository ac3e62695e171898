"""Tiny plans whose tensors have sizes, in units of GE's alignment."""

import random

import toolkit as tk
from tests.graphs import graph_dict

UNIT = 512


def tensor(units):
    """With GE's padding, it fills exactly this many units."""
    return {"shape": [units * UNIT - 32], "dtype": "int8"}


def sized(edges, units=None, graph_attrs=None, **fields):
    graph = graph_dict(edges, graph_attrs=graph_attrs, **fields)
    for node in graph["nodes"]:
        if node["type"] != "NetOutput":
            node.setdefault("outputs", [tensor((units or {}).get(node["name"], 1))])
    return graph


def planned(edges, units=None, side="", **fields):
    """The nodes in `side` get a stream of their own."""
    return tk.plan(tk.Graph.from_dict(sized(edges, units, **fields)), labels=dict.fromkeys(side.split(), "side"))


def built(edges, offsets, streams=None, **fields):
    """A recorded plan without events. Offsets are in units."""
    graph = sized(edges, **fields)
    for node in graph["nodes"]:
        node["stream"] = (streams or {}).get(node["name"], 0)
        if node["name"] in offsets:
            node.setdefault("memory", {})["output_offsets"] = [offsets[node["name"]] * UNIT]
    return tk.recorded(tk.Graph.from_dict(graph))


def by_maker(plan):
    return plan.memory.buffers.set_index("maker")


def random_graph(seed, count=40, labels=3):
    rng = random.Random(seed)
    nodes = [{"name": "n0", "type": "Data", "outputs": [tensor(1)]}]
    for number in range(1, count):
        inputs = [f"n{rng.randrange(max(number - 6, 0), number)}" for _ in range(rng.randint(1, 2))]
        node = {"name": f"n{number}", "type": "AddN", "inputs": inputs, "outputs": [tensor(rng.choice((1, 2, 4, 9)))]}
        if labels:
            node["attrs"] = {"_user_stream_label": f"s{rng.randrange(labels)}"}
        nodes.append(node)
    nodes.append({"name": "out", "type": "NetOutput", "inputs": [nodes[-1]["name"]]})
    return tk.Graph.from_dict({"name": "g", "nodes": nodes})


def fused_all_reduce():
    """GE refuses it once `late` has a stream of its own, which never reports back to that of the all-reduce."""
    reduce = {"outputs": [tensor(1), tensor(1)], "attrs": {"continuous_output": True}, "type": "Split"}
    graph = sized("data>fused>early>out fused>late>out", fused=reduce, late={"inputs": ["fused:1"]})
    graph["nodes"][3]["inputs"] = ["early"]
    return tk.Graph.from_dict(graph)
