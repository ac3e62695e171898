"""The work of one kernel, from its type and its tensors. None of it depends on the chip."""

import math
import re
from collections.abc import Sequence
from enum import IntFlag, auto
from typing import NamedTuple

from toolkit.analysis.costs.families import Family
from toolkit.graph.tensors import ELEMENT_BITS, Tensor

ASSUMED_KEYS = 1024
"""The keys that a query is taken to read from a paged cache."""

_READS_A_PART = re.compile(r"^Index$|^(Gather|Slice|StridedSlice)(?!.*Grad)")
_WRITES_A_PART = re.compile("Scatter|IndexPut|Cache")
_WORKS_ALONG_ROWS = re.compile("Transpose|Softmax|LayerNorm|RmsNorm")
_HAS_A_PRODUCT = re.compile("Mat[Mm]ul|FFN")
_READS_NOTHING = ("ZerosLike", "OnesLike")
_BLOCK = 16


class Assumed(IntFlag):
    """What an estimate takes for granted, as the graph does not say."""

    NOTHING = 0
    UNKNOWN_SIZE = auto()
    UPPER_BOUND = auto()
    NO_SHAPE = auto()
    PADDED_ROWS = auto()
    PAGED_CACHE = auto()


class Work(NamedTuple):
    bytes: float = 0
    """All that it reads and writes."""
    elements: float = 0
    """What it can share out among cores."""
    multiply_adds: float = 0
    """Above 0 for a cube kernel."""
    operand_bits: float = 16
    weight_bytes: float = 0
    """The part of `bytes` that is never in the cache."""
    row_bytes: float = math.inf
    """The length of the rows along which it works."""
    fused_bytes: float = 0
    """The outputs of the operators that are fused into it."""
    assumed: int = Assumed.NOTHING


Tensors = Sequence[Tensor]


def _up(size: int) -> int:
    """The cube unit works on whole blocks."""
    return -(-size // _BLOCK) * _BLOCK


def _bytes(tensors: Tensors) -> int:
    return sum(tensor.bytes for tensor in tensors)


def _bits(tensor: Tensor) -> int:
    return ELEMENT_BITS.get(tensor.dtype, 0)


def _streamed(inputs: Tensors, outputs: Tensors) -> Work:
    """Each tensor is read or written once. An operator without outputs works in place."""
    written = outputs or inputs
    return Work(_bytes(inputs) + _bytes(written), max((tensor.elements for tensor in (*inputs, *outputs)), default=0))


def _row_bytes(tensor: Tensor) -> float:
    length = next((size for size in reversed(tensor.shape) if size > 1), 1)
    return max(length * _bits(tensor) / 8, 1)


def _vector_work(op_type: str, inputs: Tensors, outputs: Tensors) -> Work:
    if op_type in _READS_NOTHING:
        return _streamed((), outputs)
    if outputs and _READS_A_PART.search(op_type):
        return _streamed(outputs, outputs)
    work = _streamed(inputs, outputs)
    if _WRITES_A_PART.search(op_type):
        updates = [tensor for tensor in inputs if tensor.elements < work.elements]
        return _streamed(updates, updates) if updates else work
    if _WORKS_ALONG_ROWS.search(op_type):
        return work._replace(row_bytes=min(map(_row_bytes, (*inputs[:1], *outputs[:1])), default=math.inf))
    return work


def _matrices(tensor: Tensor) -> tuple[int, int, int]:
    """Return how many matrices a tensor holds, and their rows and columns."""
    shape = tensor.shape
    if tensor.format == "FRACTAL_NZ" and len(shape) >= 4:
        return math.prod(shape[:-4]), shape[-3] * shape[-2], shape[-4] * shape[-1]
    *batch, rows, columns = (1, 1, *shape)
    return math.prod(batch), rows, columns


def _matmul_work(op_type: str, inputs: Tensors, outputs: Tensors) -> Work:
    left = inputs[0]
    right = inputs[min(1, len(inputs) - 1)]
    work = _streamed(inputs, outputs)._replace(operand_bits=_bits(left))
    if right.format == "FRACTAL_Z" and left.shape:  # a fully connected layer on an image
        return work._replace(multiply_adds=_up(left.shape[0]) * right.elements, weight_bytes=right.bytes)

    batch, rows, columns = _matrices(outputs[0])
    _, left_rows, left_columns = _matrices(left)
    is_transposed = _up(left_rows) != _up(rows) and _up(left_columns) == _up(rows)
    depth = left_rows if is_transposed else left_columns
    is_plain = _matrices(right)[0] == 1
    elements = (_up(batch * rows) if is_plain else batch * _up(rows)) * _up(columns)
    weights = right.bytes if is_plain or "Grouped" in op_type else 0
    return work._replace(elements=elements, multiply_adds=elements * _up(depth), weight_bytes=weights)


def _channels(image: Tensor) -> int:
    shape = image.shape
    if image.format == "NC1HWC0":
        return shape[1] * shape[-1]
    if image.format == "NDC1HWC0":
        return shape[2] * shape[-1]
    return shape[-1] if image.format in ("NHWC", "NDHWC") else shape[1]


def _padded_filter(weights: Tensor) -> int:
    """Count a filter's elements with its input and output channels rounded up to whole blocks."""
    if weights.format.startswith(("FRACTAL", "C1HWNC")):
        return weights.elements
    shape = list(weights.shape)
    channel_axes = {"HWCN": (-2, -1), "DHWCN": (-2, -1), "NHWC": (0, -1), "NDHWC": (0, -1)}
    for axis in channel_axes.get(weights.format, (0, 1)):
        shape[axis] = _up(shape[axis])
    return math.prod(shape)


def _conv_work(op_type: str, inputs: Tensors, outputs: Tensors) -> Work:
    """A convolution and its two gradients all relate one filter and two images."""
    work = _streamed(inputs, outputs)
    images = [tensor for tensor in (*inputs, *outputs[:1]) if len(tensor.shape) >= 3 and tensor.elements]
    if len(images) < 3:
        return work
    usual_place = -1 if "BackpropFilter" in op_type else 0 if "BackpropInput" in op_type else 1
    weights = images.pop(next((at for at, each in enumerate(images) if "FRACTAL_Z" in each.format), usual_place))
    pixels = min(image.elements // _channels(image) for image in images)
    padding = images[0].bytes * max(_BLOCK / _channels(images[0]) - 1, 0)
    return Work(
        bytes=work.bytes + padding,
        elements=outputs[0].elements,
        multiply_adds=_up(pixels) * _padded_filter(weights),
        operand_bits=_bits(images[0]),
        weight_bytes=weights.bytes,
    )


def _attention_work(op_type: str, inputs: Tensors, outputs: Tensors) -> Work:
    work = _streamed(inputs, outputs)
    if len(inputs) < 2 or len(inputs[1].shape) < 3 or not inputs[0].shape:
        return work
    query, key = inputs[:2]
    keys = max(key.shape[:2] if len(key.shape) == 3 else key.shape[1:3])
    is_paged = len(key.shape) == 3 and key.shape[0] != query.shape[0] and key.elements > 64 * query.elements
    if is_paged:
        keys = ASSUMED_KEYS
        cache_bytes = 2 * query.shape[0] * keys * key.shape[-1] * _bits(key) / 8
        work = work._replace(bytes=cache_bytes + 2 * query.bytes, assumed=Assumed.PAGED_CACHE)
    return work._replace(
        multiply_adds=(5 if "Grad" in op_type else 2) * query.elements * keys,
        operand_bits=_bits(query),
        weight_bytes=max(work.bytes - 2 * query.bytes, 0),
    )


def _products_work(inputs: Tensors, outputs: Tensors) -> Work:
    weights = [tensor for tensor in inputs[1:] if len(tensor.shape) >= 2]
    batch, rows, _ = _matrices(inputs[0])
    return _streamed(inputs, outputs)._replace(
        multiply_adds=_up(batch * rows) * sum(tensor.elements for tensor in weights),
        operand_bits=_bits(inputs[0]),
        weight_bytes=_bytes(weights),
    )


def work_of(family: Family, op_type: str, inputs: Tensors, outputs: Tensors) -> Work:
    """Return the work of a kernel whose sizes are all known."""
    if family == Family.COLLECTIVE or not inputs:
        return _streamed(inputs, outputs)
    if family == Family.MATMUL and outputs:
        return _matmul_work(op_type, inputs, outputs)
    if family == Family.CONV and outputs:
        return _conv_work(op_type, inputs, outputs)
    if family == Family.ATTENTION:
        return _attention_work(op_type, inputs, outputs)
    if family == Family.PRODUCTS or (family == Family.MC2 and _HAS_A_PRODUCT.search(op_type)):
        return _products_work(inputs, outputs)
    if family == Family.PREFETCH:
        return Work(inputs[0].bytes, weight_bytes=inputs[0].bytes)
    return _vector_work(op_type, inputs, outputs)
