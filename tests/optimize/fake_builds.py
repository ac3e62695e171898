"""A random model at two stages: as a label pass sees it, and as its Build dump shows it."""

from typing import NamedTuple

import toolkit as tk
from tests.optimize.fake_ge import LABEL, ORIGINALS, Graph, Node


class Compilation(NamedTuple):
    early: Graph
    build: tk.Graph
    members: dict[str, list[Node]]
    """Per node of the build, the early nodes that became it. None became those that GE adds later."""

    def built_labels(self):
        """A fused kernel inherits its operators' label. GE does not fuse operators whose labels differ."""
        labels = {}
        for name, nodes in self.members.items():
            distinct = {node.attrs[LABEL] for node in nodes if LABEL in node.attrs}
            assert len(distinct) <= 1, f"the labels prevent the fusion of {name}"
            if distinct:
                labels[name] = distinct.pop()
        return labels


def _kernel(rng, number):
    """Return a kernel's type and original names in the build, and its operators before UB fusion."""
    name, conversion = f"op{number}x", Node(f"trans_Cast_{number}", "Cast", **{ORIGINALS: []})
    renamed = Node(f"Call_{name}_Conv", "Conv2D", **{ORIGINALS: [name]})
    part = Node(f"Call_split_{number}x", "Mul", **{ORIGINALS: ["split"]})
    return rng.choice(
        [
            ("Relu", None, [Node(name)]),
            ("Relu", None, [Node(name)]),
            ("Conv2D", [name], [renamed]),
            ("Conv2D", [name, f"relu{number}x"], [renamed, Node(f"relu{number}x")]),
            ("Mul", ["split"], [part]),
            ("Mul", ["split", name], [part, Node(name)]),
            ("Cast", [], [conversion]),
            ("TransData", [], [conversion, Node(f"trans_TransData_{number}", "TransData", **{ORIGINALS: []})]),
            ("Relu", [name], [Node(name), conversion]),
            ("MemcpyAsync", rng.choice([None, []]), []),
        ]
    )


def random_compilation(rng, size, user_labels=0.0):
    early = [Node("x", "Data", (8, 16))]
    nodes = [{"name": "x", "type": "Data", "stream": -1, "outputs": [{"shape": [8, 16]}]}]
    members, last_early = {}, {"x": early[0]}
    if rng.random() < 0.5:
        nodes.append({"name": "atomic_addr_clean0", "type": "AtomicAddrClean", "stream": 0, "cost": {"us": 2}})
    cleans = [f"^{node['name']}" for node in nodes[1:]]
    for number in range(size):
        kind, originals, operators = _kernel(rng, number)
        name = "".join(node.name for node in operators) or f"copy{number}"
        inputs = list(dict.fromkeys(rng.choices(list(last_early)[-6:], k=rng.choice([1, 1, 2]))))
        attrs = {} if originals is None else {ORIGINALS: originals}
        if operators and rng.random() < user_labels:
            attrs[LABEL] = "mine"
        producers = [last_early[each] for each in inputs]
        for node in operators:
            for producer in producers:
                node.read(producer)
            node.attrs |= {LABEL: "mine"} if LABEL in attrs else {}
            producers = [node]
        early += operators
        members[name], last_early[name] = operators, producers[0]
        inputs += cleans if rng.random() < 0.2 else []
        cost = {"us": rng.choice([2, 5, 20, 60])}
        nodes.append({"name": name, "type": kind, "inputs": inputs, "attrs": attrs, "stream": 0, "cost": cost})
    return Compilation(Graph("model", early), tk.Graph.from_dict({"name": "mergedGraph_0", "nodes": nodes}), members)
