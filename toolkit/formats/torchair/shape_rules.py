"""The output shapes of the operators that torchair's converters build on, for where the trace does not tell them.

A rule returns the shape of output 0. It raises `UnclearShapeError`, or an error of indexing, if it cannot tell.
"""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from toolkit.formats.torchair.sizes import Shape, Size, Symbolic, product, quotient


class UnclearShapeError(ValueError):
    """What a rule needs is not known."""


class Value(NamedTuple):
    """What is known of one output."""

    shape: Shape | None
    dtype: str
    content: Shape | None = None
    """The elements of a small integer tensor, such as the target of a Reshape."""


class Operands(NamedTuple):
    inputs: Sequence[Value | None]
    """By port; None if unconnected."""
    attr: Callable[[str], Any]

    def has(self, port: int) -> bool:
        return port < len(self.inputs) and self.inputs[port] is not None

    def shape(self, port: int = 0) -> Shape:
        value = self.inputs[port]
        if value is None or value.shape is None:
            raise UnclearShapeError
        return value.shape

    def content(self, port: int) -> Shape:
        value = self.inputs[port]
        if value is None or value.content is None:
            raise UnclearShapeError
        return value.content

    def numbers(self, port: int) -> list[int]:
        return [_whole(size) for size in self.content(port)]


def _whole(size: Size) -> int:
    if not isinstance(size, int):
        raise UnclearShapeError
    return size


def _broadcast(*shapes: Shape) -> Shape:
    sizes = []
    for aligned in zip_longest(*(reversed(shape) for shape in shapes), fillvalue=1):
        wide = [size for size in aligned if size != 1]
        sizes.append(min(wide, key=lambda size: isinstance(size, Symbolic), default=1))
    return tuple(reversed(sizes))


def _element_wise(op: Operands) -> Shape:
    return _broadcast(*map(op.shape, range(len(op.inputs))))


def _matrix_product(op: Operands) -> Shape:
    left = op.shape(0)
    right = op.shape(1)
    height = left[-1] if op.attr("transpose_x1") or op.attr("adj_x1") else left[-2]
    width = right[-2] if op.attr("transpose_x2") or op.attr("adj_x2") else right[-1]
    return (*_broadcast(left[:-2], right[:-2]), height, width)


def _reshape(op: Operands) -> Shape:
    target = op.content(1)
    if -1 not in target:
        return target
    rest = quotient(product(op.shape()), product(size for size in target if size != -1))
    if rest is None:
        raise UnclearShapeError
    return tuple(rest if size == -1 else size for size in target)


def _unsqueeze(op: Operands) -> Shape:
    sizes = list(op.shape())
    rank = len(sizes) + len(op.attr("axes"))
    for axis in sorted(axis % rank for axis in op.attr("axes")):
        sizes.insert(axis, 1)
    return tuple(sizes)


def _squeeze(op: Operands) -> Shape:
    shape = op.shape()
    axes = {axis % len(shape) for axis in op.attr("axis") or range(len(shape))}
    return tuple(size for axis, size in enumerate(shape) if axis not in axes or size != 1)


def _with_size(shape: Shape, axis: int, size: Size) -> Shape:
    sizes = list(shape)
    sizes[axis] = size
    return tuple(sizes)


def _pack(op: Operands) -> Shape:
    shape = op.shape()
    axis = (op.attr("axis") or 0) % (len(shape) + 1)
    return (*shape[:axis], len(op.inputs), *shape[axis:])


def _concat(op: Operands) -> Shape:
    (axis,) = op.numbers(-1)
    lengths = [op.shape(port)[axis] for port in range(len(op.inputs) - 1)]
    is_fixed = all(isinstance(length, int) for length in lengths)
    return _with_size(op.shape(), axis, sum(map(_whole, lengths)) if is_fixed else Symbolic.named(f"sum{lengths}"))


def _gather(op: Operands) -> Shape:
    table = op.shape(0)
    axis = op.numbers(2)[0] % len(table) if op.has(2) else 0
    return (*table[:axis], *op.shape(1)[op.attr("batch_dims") or 0 :], *table[axis + 1 :])


def _reduce(op: Operands) -> Shape:
    shape = op.shape()
    axes = {axis % len(shape) for axis in op.numbers(1)}
    if not axes:
        raise UnclearShapeError  # releases differ on whether that means all axes or none
    if op.attr("keep_dims"):
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def _strided_slice(op: Operands) -> Shape:
    if any(op.attr(f"{mask}_mask") for mask in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")):
        raise UnclearShapeError
    shape = op.shape()
    starts = op.numbers(1)
    axes = op.numbers(3) if op.has(3) else range(len(starts))
    strides = op.numbers(4) if op.has(4) else [1] * len(starts)
    for axis, start, end, stride in zip(axes, starts, op.numbers(2), strides, strict=True):
        shape = _with_size(shape, axis, len(range(_whole(shape[axis]))[start:end:stride]))
    return shape


def _gated(op: Operands) -> Shape:
    axis = op.attr("dim")
    return _with_size(op.shape(), axis, _whole(op.shape()[axis]) // 2)


def _attention(op: Operands) -> Shape:
    if "_" in str(op.attr("input_layout")):  # such as BNSD_BSND, whose output has another layout
        raise UnclearShapeError
    return op.shape()


COMPARISONS = frozenset({"Equal", "NotEqual", "Greater", "GreaterEqual", "Less", "LessEqual"})
_BY_TYPES: dict[str, Callable[[Operands], Shape]] = {
    """Abs AddRmsNorm Adds Cast Ceil ClipByValue Cos Cumsum Elu Erf Exp FastGelu Floor Gelu GeluV2 HardSwish
    HcomAllReduce Identity LayerNorm LayerNormV3 LayerNormV4 LeakyRelu Log LogSoftmaxV2 LogicalNot MaskedFill Muls Neg
    OnesLike Reciprocal Relu RmsNorm RotaryMul Rsqrt Scatter ScatterElements ScatterNdUpdate Sigmoid Sin SoftmaxV2
    Softplus Sqrt Square Swish Tanh TensorMove Tril Triu ZerosLike""": Operands.shape,
    "Add AddV2 Axpy AxpyV2 Div FloorDiv FloorMod LogicalAnd LogicalOr Maximum Minimum Mul Pow RealDiv SelectV2 Sub "
    + " ".join(COMPARISONS): _element_wise,
    "MatMul MatMulV2 MatMulV3 BatchMatMul BatchMatMulV2 BatchMatMulV3": _matrix_product,
    "FusedInferAttentionScore IncreFlashAttention PromptFlashAttention": _attention,
    "ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum": _reduce,
    "Gather GatherV2": _gather,
    "BroadcastTo Expand": lambda op: _broadcast(op.shape(), tuple(1 if size == -1 else size for size in op.content(1))),
    "ConcatV2": _concat,
    "Fill": lambda op: op.content(0),
    "Pack": _pack,
    "Reshape": _reshape,
    "Shape": lambda op: (len(op.shape()),),
    "Size": lambda _: (),
    "Squeeze": _squeeze,
    "StridedSliceV2": _strided_slice,
    "SwiGlu": _gated,
    "Transpose": lambda op: tuple(op.shape()[axis] for axis in op.numbers(1)),
    "Unsqueeze": _unsqueeze,
}
_RULES = {type: rule for types, rule in _BY_TYPES.items() for type in types.split()}
# GE's DataType, which numbers them differently from a tensor descriptor.
_DTYPE_OF_CODE = {0: "float", 1: "float16", 2: "int8", 3: "int32", 4: "uint8", 6: "int16", 7: "uint16", 8: "uint32"}
_DTYPE_OF_CODE |= {9: "int64", 10: "uint64", 11: "double", 12: "bool", 16: "complex64", 17: "complex128", 27: "bf16"}
_DTYPE_ATTR = {"Cast": "dst_type", "Shape": "dtype", "Size": "dtype"}
_DTYPE_PORT = {"Fill": 1, "SelectV2": 1}


def _dtype(type: str, op: Operands) -> str:
    if type in COMPARISONS:
        return "bool"
    if type in _DTYPE_ATTR:
        return _DTYPE_OF_CODE.get(op.attr(_DTYPE_ATTR[type]), "undefined")
    first = op.inputs[_DTYPE_PORT.get(type, 0)]
    return first.dtype if first else "undefined"


def _content(type: str, op: Operands) -> Shape | None:
    if type == "Shape":
        return op.shape()
    if type in ("Pack", "Cast") and all(value and value.content is not None for value in op.inputs):
        return tuple(size for port in range(len(op.inputs)) for size in op.content(port))
    return None


def infer(type: str, op: Operands) -> Value | None:
    """Return output 0 of an operator, or None if that cannot be told."""
    if type not in _RULES:
        return None
    try:
        return Value(_RULES[type](op), _dtype(type, op), _content(type, op))
    except (ValueError, IndexError, TypeError, ArithmeticError):  # also attributes that are missing or make no sense
        return None
