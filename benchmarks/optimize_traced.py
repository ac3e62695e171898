"""Synthetic models as torchair dumps them, with module paths, for trying the search for edits on."""

from collections import Counter
from typing import Any

import toolkit as tk
from toolkit.graph.attributes import MODULE_STACK, SOURCE_LINE

_WIDTH = 64
_CUBE = {"cube": 24}
_SMALL = {"vector": 8}


class _Trace:
    def __init__(self) -> None:
        self.nodes: list[dict[str, Any]] = []
        self._counts: Counter[str] = Counter()
        self._lines: dict[tuple[str, str], int] = {}

    def node(self, kind: str, *inputs: str, **fields: Any) -> str:
        self._counts[kind] += 1
        name = f"{kind}_{self._counts[kind] - 1}".removesuffix("_0")
        outputs = [{"shape": [_WIDTH, _WIDTH], "dtype": "float16"}]
        self.nodes.append({"name": name, "type": kind, "inputs": list(inputs), "outputs": outputs, **fields})
        return name

    def op(self, module: str, kind: str, *inputs: str, us: float = 0, **cores: int) -> str:
        """Modules that a list holds have a number. The list itself has no class, as in torchair's dumps."""
        parts = module.split(".")
        paths = [
            ".".join(parts[:end]) for end in range(1, len(parts) + 1) if not "".join(parts[end : end + 1]).isdigit()
        ]
        stack = ", ".join(f"'{path}': (\"L['self'].{path}\", <class 'model.Block'>)" for path in paths if path)
        place = "".join(part for part in parts if not part.isdigit()), kind
        line = self._lines.setdefault(place, len(self._lines) + 1)
        attrs = {MODULE_STACK: f"{{{stack}}}", SOURCE_LINE: f"model.py:{line}"}
        return self.node(kind, *inputs, attrs=attrs, **({"cost": {"us": us, **cores}} if us else {}))

    def linear(self, module: str, x: str, us: float, **cores: int) -> str:
        weight = self.op(module, "Transpose", self.node("Data"), self.node("Const"))
        product = self.op(module, "MatMul", x, weight, us=us, **(cores or _CUBE))
        return self.op(module, "Reshape", product, self.node("Const"))

    def graph(self, result: str) -> tk.Graph:
        self.node("NetOutput", result)
        return tk.Graph.from_dict({"name": "traced", "origin": "torchair", "nodes": self.nodes})


def _attention(net: _Trace, module: str, x: str) -> str:
    query = net.op(module, "RotaryMul", net.linear(f"{module}.q", x, 90), net.node("Data"), us=12, **_SMALL)
    key = net.op(module, "RotaryMul", net.linear(f"{module}.k", x, 12, cube=8), net.node("Data"), us=6, **_SMALL)
    key = net.op(module, "Scatter", net.node("Data"), key, us=8, **_SMALL)
    value = net.op(module, "Scatter", net.node("Data"), net.linear(f"{module}.v", x, 12, cube=8), us=8, **_SMALL)
    return net.linear(f"{module}.o", net.op(module, "FusedInferAttentionScore", query, key, value, us=200, **_CUBE), 90)


def _experts(net: _Trace, module: str, x: str) -> str:
    choice = net.op(module, "MoeGatingTopK", net.linear(f"{module}.router", x, 8), us=6, **_SMALL)
    shared = net.op(f"{module}.shared", "SwiGlu", net.linear(f"{module}.shared.up", x, 48), us=4, **_SMALL)
    shared = net.linear(f"{module}.shared.down", shared, 26)
    routed = net.op(module, "HcomAllToAll", net.op(module, "MoeInitRouting", x, choice, us=5, **_SMALL), us=45)
    routed = net.op(module, "GroupedMatmul", routed, net.node("Data"), us=180, **_CUBE)
    routed = net.op(module, "SwiGlu", routed, us=5, **_SMALL)
    routed = net.op(module, "GroupedMatmul", routed, net.node("Data"), us=90, **_CUBE)
    return net.op(module, "MoeFinalizeRouting", net.op(module, "HcomAllToAll", routed, us=45), shared, us=5, **_SMALL)


def decoder(layers: int) -> tk.Graph:
    """A mixture-of-experts decoder, with about 80 nodes in each layer."""
    net = _Trace()
    x = net.op("embed", "GatherV2", net.node("Data"), net.node("Data"), us=5, **_SMALL)
    for layer in range(layers):
        module = f"layers.{layer}"
        for name, forward in (("attn", _attention), ("moe", _experts)):
            normed = net.op(module, "RmsNorm", x, net.node("Data"), us=6, **_SMALL)
            x = net.op(module, "Add", x, forward(net, f"{module}.{name}", normed), us=3, **_SMALL)
    return net.graph(net.linear("head", x, 100))


def towers(count: int, tables: int) -> tk.Graph:
    """A recommender. Each tower picks a column of its ids, and hands it to a table."""
    net = _Trace()
    results = []
    for tower in range(count):
        module = f"towers.{tower}"
        ids = net.node("Data")
        rows = [
            net.op(
                f"{module}.tables.{table}", "GatherV2", net.op(module, "Slice", ids, us=10, **_SMALL), us=10, **_SMALL
            )
            for table in range(tables)
        ]
        results.append(net.linear(f"{module}.mlp", net.op(module, "ConcatV2", *rows, us=4, **_SMALL), 20))
    return net.graph(net.linear("top", net.op("", "ConcatV2", *results, us=4, **_SMALL), 10))
