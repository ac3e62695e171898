"""Modules, the patterns that name them, and scopes. Each call is the first on its graph or plan."""

from collections.abc import Iterator

import toolkit as tk
from benchmarks.measure import Figure, best_seconds
from toolkit.api.plan import Plan

_PARTS = ("norm", "attn/q", "attn/k", "attn/v", "attn/o", "shared/up", "shared/down", "mlp/up", "mlp/down", "out")
_LABELS = {"model/layer_*/shared": "side"}


def _decoder(count: int) -> tk.Graph:
    """One module for every two nodes."""
    names = [
        f"model/layer_{n}/{part}/{kind}" for n in range(count // 20) for part in _PARTS for kind in ("MatMul", "Add")
    ]
    nodes = [
        {"name": name, "type": name.rpartition("/")[2], "inputs": [before]}
        for before, name in zip(["x", *names], names, strict=False)
    ]
    return tk.Graph.from_dict({"name": "decoder", "nodes": [{"name": "x", "type": "Data"}, *nodes]})


def _star_seconds(count: int) -> float:
    """A pattern that begins with a star for every twentieth node."""
    graph = _decoder(count)
    labels = {f"*{name.removeprefix('model')}": "side" for name in graph.nodes["name"][1::20]}
    return best_seconds(lambda plan: plan.replan(labels=labels), lambda: tk.plan(tk.Graph(graph.data)), repeats=2)


def figures() -> Iterator[Figure]:
    graph = _decoder(100_000)

    def labelled() -> Plan:
        return tk.plan(tk.Graph(graph.data), labels=_LABELS)

    tk.plan(_decoder(100), labels=_LABELS).scopes  # noqa: B018 (it loads the kernels)
    size = "100,000 nodes"
    seconds = best_seconds(lambda fresh: fresh.modules, lambda: _decoder(100_000), repeats=2)
    yield Figure(f"`graph.modules`, {size} in 70,000 modules", seconds * 1000, "ms")
    waits = {"model/layer_*/shared/down": "model/layer_*/attn/q:Add"}
    calls = {
        "A label on a module in every layer": lambda plan: plan.replan(labels={"model/layer_*/mlp": "side"}),
        "A wait in every layer": lambda plan: plan.replan(waits=waits),
        "`plan.scopes`, with its trials": lambda plan: plan.scopes,
    }
    for name, call in calls.items():
        yield Figure(f"{name}, {size}", best_seconds(call, labelled, repeats=3) * 1000, "ms")
    large = _star_seconds(100_000)
    yield Figure(f"5,000 labels that begin with `*`, {size}", large * 1000, "ms")
    yield Figure("... against a tenth of both", large / _star_seconds(10_000), "x", at_most=15)
