"""Synthetic graphs of any size, in the shapes that make graph algorithms slow."""

import random
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import toolkit as tk

Node = dict[str, Any]
STATIC, UNKNOWN = [{"shape": [64, 256], "dtype": "float16"}], [{"shape": [-1, 256], "dtype": "float16"}]
_TYPES, _WEIGHTS = ("MatMulV2", "Add", "Relu", "Reshape", "Unique", "HcomAllReduce"), (25, 30, 30, 7, 5, 3)


class Builder:
    def __init__(self, prefix: str = "") -> None:
        self.rng, self.prefix = random.Random(0), prefix
        self.nodes: list[Node] = [{"name": f"{prefix}x", "type": "Data", "outputs": STATIC}]
        self.last: str = self.nodes[0]["name"]

    def add(self, kind: str, *inputs: str, **fields: Any) -> str:
        self.last = f"{self.prefix}block_{len(self.nodes) // 50}/{kind}_{len(self.nodes)}"
        self.nodes.append({"name": self.last, "type": kind, "inputs": list(inputs), "outputs": STATIC, **fields})
        return self.last

    def operator(self, *inputs: str, **fields: Any) -> str:
        kind = self.rng.choices(_TYPES, _WEIGHTS)[0]
        weight = [self.add("Const")] if kind == "MatMulV2" else []
        core = {"_cube_vector_core_type": "AIC" if weight else "AIV"} if kind in _TYPES[:3] else {"fusion": 1}
        return self.add(kind, *inputs, *weight, **{**fields, "attrs": core | fields.get("attrs", {})})

    def graph(self, *outputs: str, name: str = "model", dynamic: bool = False) -> dict[str, Any]:
        self.add("NetOutput", *(outputs or [self.last]), outputs=[])
        return {"name": name, "dynamic": dynamic, "nodes": self.nodes}


def layered(size: int, prefix: str = "", label: Callable[[int], str] | None = None, **flags: Any) -> dict[str, Any]:
    """Eight operators side by side, each reading one or two of the layer before."""
    builder = Builder(prefix)
    layer = [builder.last] * 8
    while len(builder.nodes) < size:
        previous, layer = layer, []
        for own in previous:
            attrs = {"_user_stream_label": label(len(builder.nodes))} if label else {}
            others = builder.rng.sample(previous, builder.rng.random() < 0.4)
            layer.append(builder.operator(own, *others, attrs=attrs))
    return builder.graph(*layer, **flags)


def chain(size: int) -> dict[str, Any]:
    builder = Builder()
    while len(builder.nodes) < size:
        builder.operator(builder.last)
    return builder.graph()


def hub(size: int) -> dict[str, Any]:
    """One producer that every other operator reads."""
    builder = Builder()
    producer, readers = builder.add("Relu", builder.last), []
    while len(builder.nodes) < size:
        readers.append(builder.operator(producer))
    return builder.graph(*readers)


def two_passes(size: int, towers: int = 4) -> dict[str, Any]:
    """Several towers, each walked twice: the second pass reads the same layer of the first."""
    builder = Builder()
    start, ends = builder.last, []
    for _ in range(towers):
        first = [start]
        for _ in range(int(size / towers / 2.5)):
            first.append(builder.operator(first[-1]))
        for layer in first[1:]:
            builder.operator(builder.last, layer)
        ends.append(builder.last)
    return builder.graph(*ends)


def mixed(size: int, frames: int = 40) -> dict[str, Any]:
    """Static and dynamic stretches in turn, which become about this many frames."""
    builder, stretch = Builder(), max(size // frames, 12)
    while len(builder.nodes) < size:
        for outputs in (UNKNOWN, STATIC):
            end, recent = len(builder.nodes) + stretch, [builder.last]
            while len(builder.nodes) < end:
                recent = [builder.operator(*recent[:2], outputs=outputs), *builder.rng.sample(recent, 1)]
            builder.add("ReduceSum", *recent)
    return builder.graph()


def _body(name: str, size: int, inner: Node | None = None) -> dict[str, Any]:
    builder = Builder(f"{name}/")
    builder.nodes[0]["attrs"] = {"_parent_node_index": 0}
    while len(builder.nodes) < size:
        builder.operator(builder.last)
    if inner:
        builder.add("If", builder.last, subgraphs=[inner])
    return builder.graph(name=name)


def many_nested(size: int) -> dict[str, Any]:
    """An If with two small branches for every 25 nodes."""
    builder = Builder()
    for number in range(size // 25):
        bodies = [_body(f"if_{number}_{branch}", 10) for branch in ("then", "else")]
        builder.add("If", builder.operator(builder.last), subgraphs=bodies)
    return builder.graph()


def deep_nesting(size: int, depth: int = 90) -> dict[str, Any]:
    body = None
    for level in range(depth):
        body = _body(f"level_{level}", size // depth, body)
    return body or {}


SHAPES: dict[str, Callable[[int], dict[str, Any]]] = {
    "layered": layered,
    "dynamic": lambda size: layered(size, dynamic=True),
    "mixed shapes": mixed,
    "a frame per 50 nodes": lambda size: mixed(size, size // 50),
    "long chain": chain,
    "one producer": hub,
    "two passes": two_passes,
    "a label per 25 nodes": lambda size: layered(size, label=lambda node: f"label_{node // 25}"),
    "a label on every node": lambda size: layered(size, label=lambda node: f"label_{node}"),
    "many nested graphs": many_nested,
    "deep nesting": deep_nesting,
    "long names": lambda size: layered(size, prefix="a_very/long_scope_name/" * 10),
}


def build(shape: str, size: int) -> tk.Graph:
    return tk.Graph.from_dict(SHAPES[shape](size))


def unplanned(graph: tk.Graph) -> tk.Graph:
    """Return the graph as it was loaded, without any stage or index that a plan has left."""
    return tk.Graph(replace(graph.data))
