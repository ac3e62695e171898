"""Tiny graphs, written as a line of edges."""

import toolkit as tk

TYPES = {
    "data": "Data",
    "const": "Const",
    "var": "Variable",
    "out": "NetOutput",
    "cpu": "Unique",
    "reduce": "HcomAllReduce",
    "reshape": "Reshape",
    "next": "GetNext",
}


def graph_dict(edges, name="g", dynamic=False, graph_attrs=None, **fields):
    """Graph JSON for edges such as "data>a>out a^b", where ^ is a control edge.

    Nodes are listed as they first appear. A name that starts like a key of TYPES has that type, any other is a
    Relu. A keyword names a node and gives further fields for it.
    """
    nodes = {}
    for path in edges.split():
        previous = None
        for step in path.replace("^", ">^").split(">"):
            node_name = step.lstrip("^")
            kind = next((kind for prefix, kind in TYPES.items() if node_name.startswith(prefix)), "Relu")
            node = nodes.setdefault(node_name, {"name": node_name, "type": kind, "inputs": []})
            if previous:
                node["inputs"].append(f"^{previous}" if step.startswith("^") else previous)
            previous = node_name
    for node in nodes.values():
        node["inputs"].sort(key=lambda text: text.startswith("^"))
        node.update(fields.pop(node["name"], {}))
    assert not fields, f"no such nodes: {list(fields)}"
    return {"name": name, "dynamic": dynamic, "attrs": graph_attrs or {}, "nodes": list(nodes.values())}


def graph_of(edges, **fields):
    return tk.Graph.from_dict(graph_dict(edges, **fields))
