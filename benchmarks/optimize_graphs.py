"""Synthetic networks with costs, in several families, for trying the search on."""

import math
import random
from collections.abc import Callable
from typing import Any

import toolkit as tk


class _Net:
    """Sizes are microseconds of work on one core, and become costs as the toolkit's estimate would have it."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.nodes: list[dict[str, Any]] = []

    def node(self, type: str, engine: str, inputs: tuple[str, ...], **cost: float) -> str:
        name = f"{type}_{len(self.nodes)}"
        self.nodes.append({"name": name, "type": type, "engine": engine, "inputs": list(inputs), "cost": cost})
        return name

    def free(self, type: str, *inputs: str) -> str:
        return self.node(type, "DNN_VM_GE_LOCAL", inputs, us=0)

    def _on_cores(self, type: str, pool: str, size: int, work: float, inputs: tuple[str, ...]) -> str:
        work *= self.random.uniform(0.9, 1.1)
        cores = min(math.ceil(work / 2), size)
        return self.node(type, "AIcoreEngine", inputs, us=round(2 + work / cores, 3), **{pool: cores})

    def cube(self, work: float, *inputs: str) -> str:
        return self._on_cores("MatMul", "cube", 24, work, inputs)

    def vector(self, work: float, *inputs: str) -> str:
        return self._on_cores("Add", "vector", 48, work, inputs)

    def layers(self, count: int, work: float, tip: str) -> str:
        for _ in range(count):
            tip = self.vector(work / 4, self.cube(work, tip))
        return tip

    def size(self, low: float, high: float) -> float:
        return math.exp(self.random.uniform(math.log(low), math.log(high)))


def _branches(net: _Net, scale: int) -> list[str]:
    tip = net.free("Data")
    for _ in range(10 * scale):
        ends = [net.layers(net.random.randint(1, 3), net.size(4, 120), tip) for _ in range(net.random.randint(3, 6))]
        tip = net.vector(net.size(5, 40), *ends)
    return [tip]


def _cells(net: _Net, scale: int) -> list[str]:
    older = newer = net.layers(1, 60, net.free("Data"))
    for _ in range(12 * scale):
        work = net.size(5, 40)
        states = [net.layers(1, work, older), net.layers(1, work, newer)]
        for _ in range(5):
            pair = [
                net.layers(net.random.choice((0, 1, 2, 2)), work * net.size(0.4, 2), net.random.choice(states[:3]))
                for _ in "ab"
            ]
            states.append(net.vector(work / 4, *pair))
        older, newer = newer, net.vector(work, *states[2:])
    return [newer]


def _experts(net: _Net, scale: int) -> list[str]:
    tip, count = net.free("Data"), net.random.choice((8, 16, 24))
    for _ in range(5 * scale):
        normed = net.vector(10, tip)
        routed = net.node("TopK", "DNN_VM_AICPU", (net.layers(1, 6, normed),), us=24)
        ends = [net.layers(2, net.size(8, 150), net.vector(4, normed, routed)) for _ in range(count)]
        tip = net.vector(10, tip, net.vector(40, *ends), net.layers(2, 200, normed))
    return [tip]


def _towers(net: _Net, scale: int) -> list[str]:
    features = []
    for _ in range(60 * scale):
        tip = net.free("Data")
        if net.random.random() < 0.3:
            tip = net.node("Unique", "DNN_VM_AICPU", (tip,), us=round(net.size(20, 35), 3))
        for _ in range(net.random.randint(2, 6)):
            tip = net.vector(net.size(0.5, 20), tip)
        features.append(net.free("Reshape", tip))
    groups = [net.vector(12, *features[start : start + 10]) for start in range(0, len(features), 10)]
    shared = net.vector(30, *(net.layers(2, net.size(4, 30), group) for group in groups))
    experts = [net.layers(3, net.size(10, 90), shared) for _ in range(6)]
    return [net.layers(3, 10, net.vector(10, net.layers(1, 3, shared), *experts)) for _ in range(4)]


def _training(net: _Net, scale: int) -> list[str]:
    tip, forward, updates, bucket = net.free("Data"), [], [], []
    for _ in range(40 * scale):
        forward.append((tip, net.size(10, 250)))
        tip = net.layers(1, forward[-1][1], tip)
    for saved, work in reversed(forward):
        gradient = net.vector(work / 3, tip, saved)
        bucket += [net.cube(work, gradient, saved), net.vector(work / 6, gradient)]
        tip = net.cube(work, gradient)
        if len(bucket) == 10:
            reduced = net.node("HcomAllReduce", "DNN_HCCL", tuple(bucket), us=round(net.size(35, 90), 3))
            updates, bucket = updates + [net.vector(net.size(1, 80), reduced) for _ in bucket], []
    return [tip, *updates]


def _attention(net: _Net, scale: int) -> list[str]:
    tip, heads, work = net.free("Data"), net.random.choice((2, 4, 6)), net.size(15, 80)
    for _ in range(8 * scale):
        normed, ends = net.vector(work / 3, tip), []
        query, key, value = (net.free("Reshape", net.layers(1, work, normed)) for _ in range(3))
        for _ in range(heads):
            scores = net.cube(work / heads, net.vector(2, query), net.vector(2, key))
            ends.append(net.cube(work / heads, net.vector(work / heads, scores), net.vector(2, value)))
        tip = net.vector(work / 3, tip, net.cube(work, net.vector(work / 3, *ends)))
        tip = net.vector(
            work / 3, tip, net.cube(2 * work, net.vector(work, net.layers(1, 2 * work, tip), net.cube(2 * work, tip)))
        )
    return [tip]


def _tangle(net: _Net, scale: int) -> list[str]:
    made = [net.free("Data")]
    for _ in range(400 * scale):
        inputs = {net.random.choice(made[-25:]) for _ in range(net.random.choice((1, 1, 2)))}
        made.append(net.random.choice((net.cube, net.vector, net.vector))(net.size(1, 70), *sorted(inputs)))
    return made[-5:]


FAMILIES: dict[str, Callable[[_Net, int], list[str]]] = {
    build.__name__[1:]: build for build in (_branches, _cells, _experts, _towers, _training, _attention, _tangle)
}


def network(family: str, seed: int, scale: int = 1) -> tk.Plan:
    """Return GE's default plan of a network of a few hundred nodes times `scale`, in GE's own node order."""
    net = _Net(seed)
    net.free("NetOutput", *FAMILIES[family](net, scale))
    graph = tk.Graph.from_dict({"name": f"{family}_{seed}", "nodes": net.nodes})
    return tk.plan(graph, topo_sort="bfs" if family == "training" else "dfs")
