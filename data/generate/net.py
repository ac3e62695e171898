"""Writing a graph operator by operator, with shapes and invented costs."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from toolkit.api.samples import SYNTHETIC
from toolkit.graph import engines
from toolkit.graph.tensors import ELEMENT_BITS
from toolkit.pipeline.placement.default_engines import DEFAULT_ENGINE

CUBE_CORES, VECTOR_CORES = 24, 48

Shape = Sequence[int]


class Value(NamedTuple):
    """An output of an operator."""

    node: str
    shape: Shape
    dtype: str
    port: int = 0


class Net:
    """A Graph JSON object under construction. Costs take `typical_size` for each unknown size."""

    def __init__(self, name: str, typical_size: int = 1, compiled: bool = False) -> None:
        self.name, self.typical_size, self.compiled = name, typical_size, compiled
        self.nodes: list[dict[str, Any]] = []
        self._data_count = 0

    def _elements(self, value: Value) -> int:
        return math.prod(self.typical_size if size < 0 else size for size in value.shape)

    def _cost(self, kind: str, inputs: Sequence[Value], outputs: Sequence[Value], depth: int, limit: int) -> Any:
        """Kernels take one core per tile of their output, so small ones leave room for a neighbour."""
        moved = [*outputs, *outputs] if kind.startswith(("Gather", "Scatter")) else [*inputs, *outputs]
        size = sum(self._elements(value) * ELEMENT_BITS[value.dtype] // 8 for value in moved)
        engine = DEFAULT_ENGINE.get(kind, engines.AICORE)
        if engine == engines.GE_LOCAL or kind == "NetOutput":
            return {"us": 0}
        if engine == engines.HCCL:
            return {"us": round(25 + size / 90_000, 1)}
        if engine in engines.AICPU_ENGINES:
            return {"us": round(18 + size / 9_000, 1)}
        elements = self._elements(outputs[0])
        if depth:
            cores = min(limit or CUBE_CORES, math.ceil(max(elements / 49_152, size / 1_000_000)))
            return {"us": round(3 + max(elements * depth / 1_900_000, size / 45_000) / cores, 1), "cube": cores}
        cores = min(2 * limit or VECTOR_CORES, math.ceil(elements / 16_384))
        return {"us": round(1.8 + size / 14_000 / cores, 1), "vector": cores}

    def multi(
        self,
        name: str,
        kind: str,
        inputs: Sequence[Value],
        outputs: Sequence[tuple[Shape, str]],
        *,
        depth: int = 0,
        after: Sequence[Value] = (),
        subgraphs: Sequence["Net"] = (),
        **attrs: Any,
    ) -> list[Value]:
        """Add an operator. `depth` is the multiply-adds per output element of a cube kernel."""
        values = [Value(name, list(shape), dtype, port) for port, (shape, dtype) in enumerate(outputs)]
        cost = self._cost(kind, inputs, values, depth, int(attrs.get("_op_aicore_num", 0)))
        if self.compiled and kind not in DEFAULT_ENGINE:
            attrs["_cube_vector_core_type"] = "AIC" if depth else "AIV"
        fields = {
            "inputs": [f"{value.node}:{value.port}" if value.port else value.node for value in inputs]
            + [f"^{value.node}" for value in after],
            "outputs": [{"shape": value.shape, "dtype": value.dtype} for value in values],
            "attrs": attrs,
            "subgraphs": [{"name": body.name, "nodes": body.nodes} for body in subgraphs],
        }
        filled = {key: value for key, value in fields.items() if value}
        self.nodes.append({"name": name, "type": kind, **filled, "cost": cost})
        return values

    def op(
        self, name: str, kind: str, *inputs: Value, shape: Shape | None = None, dtype: str = "", **more: Any
    ) -> Value:
        """Add an operator with one output, by default like its first input."""
        output = (inputs[0].shape if shape is None else shape, dtype or inputs[0].dtype)
        return self.multi(name, kind, inputs, [output], **more)[0]

    def data(self, name: str, shape: Shape, dtype: str = "float16", nested: bool = False) -> Value:
        index = {"_parent_node_index" if nested else "index": self._data_count}
        self._data_count += 1
        return self.op(name, "Data", shape=shape, dtype=dtype, **index)

    def const(self, name: str, shape: Shape, dtype: str = "float16") -> Value:
        return self.op(name, "Const", shape=shape, dtype=dtype)

    def dense(self, name: str, x: Value, width: int, **more: Any) -> Value:
        weight = self.const(f"{name}/weight", [x.shape[-1], width])
        return self.matmul(f"{name}/MatMul", x, weight, **more)

    def matmul(self, name: str, x: Value, weight: Value, **more: Any) -> Value:
        return self.op(name, "MatMulV2", x, weight, shape=[*x.shape[:-1], weight.shape[-1]], depth=x.shape[-1], **more)

    def conv(self, name: str, x: Value, channels: int, size: tuple[int, int] = (3, 3), stride: int = 1) -> Value:
        """Add a padded convolution of an NCHW tensor, and its activation."""
        batch, depth, height, width = x.shape
        weight = self.const(f"{name}/weight", [channels, depth, *size])
        shape = [batch, channels, height // stride, width // stride]
        y = self.op(f"{name}/Conv2D", "Conv2D", x, weight, shape=shape, depth=depth * math.prod(size))
        return self.op(f"{name}/Relu", "Relu", y)

    def pool(self, name: str, x: Value, kind: str = "MaxPool", stride: int = 2) -> Value:
        return self.op(name, kind, x, shape=[*x.shape[:2], x.shape[2] // stride, x.shape[3] // stride])

    def concat(self, name: str, parts: Sequence[Value], kind: str = "ConcatD") -> Value:
        """Join along axis 1."""
        first = parts[0].shape
        return self.op(name, kind, *parts, shape=[first[0], sum(part.shape[1] for part in parts), *first[2:]])

    def output(self, *values: Value, name: str = "Node_Output", after: Sequence[Value] = ()) -> "Net":
        self.multi(name, "NetOutput", values, [], after=after)
        return self

    def to_dict(self) -> dict[str, Any]:
        return {"format": 1, "name": self.name, "notes": [SYNTHETIC], "nodes": self.nodes}
