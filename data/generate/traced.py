"""A decoder as torchair would hand it to GE: operators named after their types, with modules and source lines."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from toolkit.api.samples import SAMPLES
from toolkit.data.generate.language import BATCH, EXPERT, HIDDEN, VOCABULARY, WORLD
from toolkit.data.generate.net import Net, Shape, Value
from toolkit.graph.attributes import MODULE_STACK, SOURCE_LINE, USER_LABEL

LAYERS = 6
_LINEAR = "torch.nn.modules.linear.Linear"


class Trace(Net):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._source = (Path(__file__).parents[1] / str(SAMPLES[name].source)).read_text().splitlines()
        self._modules: list[tuple[str, str]] = []
        self._counts: Counter[str] = Counter()
        self.scope: dict[str, Any] = {}

    @contextmanager
    def module(self, name: str, python_class: str) -> Iterator[None]:
        outer = self._modules[-1][0] if self._modules else "L['self']"
        self._modules.append((f"{outer}.{name}", python_class))
        yield
        self._modules.pop()

    def _name(self, kind: str) -> str:
        self._counts[kind] += 1
        return f"{kind}_{self._counts[kind] - 1}".removesuffix("_0")

    def argument(self, shape: Shape, dtype: str = "float16") -> Value:
        return self.data(f"arg{self._data_count}_1", shape, dtype)

    def call(self, code: str, kind: str, *inputs: Value, **more: Any) -> Value:
        """Add an operator of the source line that holds `code`."""
        (line,) = (number for number, text in enumerate(self._source, 1) if code in text)
        stack = ", ".join(f"'{path}': (\"{path}\", <class '{name}'>)" for path, name in self._modules)
        attrs = {MODULE_STACK: f"{{{stack}}}", SOURCE_LINE: f"model.py:{line}", **self.scope}
        return self.op(self._name(kind), kind, *inputs, **more, **attrs)

    def linear(self, name: str, x: Value, width: int) -> Value:
        weight = self.argument([x.shape[-1], width])
        with self.module(name, _LINEAR):
            return self.call(f"self.{name}(", "MatMul", x, weight, shape=[x.shape[0], width], depth=x.shape[-1])

    def to_dict(self) -> dict[str, Any]:
        return {"origin": "torchair", **super().to_dict()}


def _attention(net: Trace, x: Value) -> Value:
    query = net.linear("qkv", x, 1536)
    cache = net.argument([BATCH, 1024, 512])
    context = net.call("attend(", "FusedInferAttentionScore", query, cache, shape=[BATCH, 1024], depth=2048)
    return net.linear("out", context, HIDDEN)


def _shared_expert(net: Trace, x: Value) -> Value:
    hidden = net.call("self.up(", "SwiGlu", net.linear("up", x, 2 * EXPERT), shape=[BATCH, EXPERT])
    return net.linear("down", hidden, HIDDEN)


def _grouped_product(net: Trace, weights: str, x: Value, width: int) -> Value:
    weight = net.argument([2, x.shape[-1], width])
    return net.call(weights, "GroupedMatmul", x, weight, shape=[x.shape[0], width], depth=x.shape[-1])


def _experts(net: Trace, x: Value) -> Value:
    net.scope = {USER_LABEL: "shared"}
    with net.module("shared", "model.SharedExpert"):
        shared = _shared_expert(net, x)
    net.scope = {}
    # The fault that this sample shows: the cast is outside the scope.
    shared = net.call(".float()", "Cast", shared, dtype="float")
    choice = net.call("top_k(", "MoeGatingTopK", net.linear("router", x, 64), shape=[BATCH, 2])
    routed = net.call("group_by_expert(", "MoeInitRouting", x, choice, shape=[2 * BATCH, HIDDEN])
    routed = net.call("send_to_experts(", "HcomAllToAll", routed, group=WORLD)
    routed = _grouped_product(net, "up_weights", routed, 2 * EXPERT)
    routed = net.call("up_weights", "SwiGlu", routed, shape=[2 * BATCH, EXPERT])
    routed = net.call("send_back(", "HcomAllToAll", _grouped_product(net, "down_weights", routed, HIDDEN), group=WORLD)
    return net.call("finalize(", "MoeFinalizeRouting", routed, shared, choice, shape=[BATCH, HIDDEN])


def _layer(net: Trace, x: Value) -> Value:
    for name, python_class, forward in (("attention", "Attention", _attention), ("experts", "Experts", _experts)):
        normed = net.call(f"self.{name}(", "RmsNorm", x)
        with net.module(name, f"model.{python_class}"):
            result = forward(net, normed)
        x = net.call(f"self.{name}(", "Add", x, result)
    return x


def torchair_moe() -> Net:
    net = Trace("torchair_moe")
    table, tokens = net.argument([VOCABULARY, HIDDEN]), net.argument([BATCH], "int64")
    with net.module("embed", "torch.nn.modules.sparse.Embedding"):
        x = net.call("self.embed(", "GatherV2", table, tokens, shape=[BATCH, HIDDEN])
    for layer in range(LAYERS):
        with net.module(f"layers.{layer}", "model.Layer"):
            x = _layer(net, x)
    return net.output(net.linear("head", x, VOCABULARY // 8), name="NetOutput")
