"""Fixing the input shapes of an ONNX model, and inferring all others."""

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper, shape_inference
from onnx.reference import ReferenceEvaluator

from toolkit.formats.input_shapes import InputShapes, split_by_name

_MAX_ROUNDS = 200
_MAX_ELEMENTS = 64
_MAX_SIZE = 2**16
# What exporters compute shapes with.
_SHAPE_ARITHMETIC = frozenset(
    """Add Cast Ceil Concat Constant ConstantOfShape Div Equal Expand Floor Gather Greater Identity Less Max Min Mod Mul
    Neg Not Range ReduceProd Reshape Slice Squeeze Sub Transpose Unsqueeze Where""".split()  # noqa: SIM905
)


def _set_size(dimension: Any, size: int) -> None:
    if size >= 0:
        dimension.dim_value = size
    elif dimension.HasField("dim_value"):
        dimension.Clear()


def fix_inputs(place: str, graph: Any, shapes: InputShapes) -> dict[str, tuple[str, ...]]:
    """Give inputs their shapes, and symbolic sizes their values. Return the symbols that each input had."""
    constants = {tensor.name for tensor in graph.initializer}
    inputs = {value.name: value.type.tensor_type for value in graph.input if value.name not in constants}
    symbols = {name: tuple(dimension.dim_param for dimension in tensor.shape.dim) for name, tensor in inputs.items()}
    ranks = {name: len(tensor.shape.dim) if tensor.HasField("shape") else None for name, tensor in inputs.items()}
    of_inputs, of_symbols = split_by_name(place, shapes, ranks, set().union(*symbols.values()) - {""})
    for name, tensor in inputs.items():
        for dimension in tensor.shape.dim:
            if dimension.dim_param in of_symbols:
                _set_size(dimension, of_symbols[dimension.dim_param])
        if name in of_inputs:
            tensor.shape.SetInParent()
            for axis, size in enumerate(of_inputs[name]):
                dimension = tensor.shape.dim[axis] if axis < len(tensor.shape.dim) else tensor.shape.dim.add()
                if size >= 0 or ranks[name] is None or symbols[name][axis] not in of_symbols:
                    _set_size(dimension, size)
    if shapes:  # what the file says of other tensors may hold for other inputs only
        del graph.value_info[:]
        for value in graph.output:
            if value.type.HasField("tensor_type"):
                value.type.tensor_type.ClearField("shape")
    return symbols


def _static_shapes(graph: Any) -> dict[str, list[int]]:
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    for value in (*graph.input, *graph.value_info, *graph.output):
        tensor = value.type.tensor_type
        if tensor.HasField("shape") and all(dimension.HasField("dim_value") for dimension in tensor.shape.dim):
            shapes[value.name] = [dimension.dim_value for dimension in tensor.shape.dim]
    return shapes


def _is_small(shape: Sequence[int] | None) -> bool:
    return shape is not None and all(0 <= size <= _MAX_ELEMENTS for size in shape) and math.prod(shape) <= _MAX_ELEMENTS


def _is_cheap(node: Any, inputs: Collection[Any]) -> bool:
    """A file can lie about a result's size, so judge by the inputs. Nor may a constant make us open another file."""
    if node.op_type in ("Range", "Expand", "ConstantOfShape"):
        sizes = (math.prod(abs(size) or 1 for size in value.ravel().tolist()) for value in inputs)
        return all(value.dtype.kind != "f" for value in inputs) and all(size <= _MAX_SIZE for size in sizes)
    return not any(attribute.t.external_data or attribute.HasField("sparse_tensor") for attribute in node.attribute)


def _evaluate(node: Any, values: Mapping[str, Any], shapes: Mapping[str, list[int]], opset: int) -> Any:
    """Return the value of a node that only does arithmetic on known shapes, or None."""
    if node.domain or len(node.output) != 1 or not _is_small(shapes.get(node.output[0])):
        return None
    if node.op_type == "Shape" and node.input and node.input[0] in shapes:
        bounds = {attribute.name: attribute.i for attribute in node.attribute}
        return np.array(shapes[node.input[0]][bounds.get("start") : bounds.get("end")], np.int64)
    if node.op_type not in _SHAPE_ARITHMETIC or not all(name in values for name in node.input if name):
        return None
    inputs = {name: values[name] for name in node.input if name}
    if not _is_cheap(node, inputs.values()):
        return None
    try:
        with np.errstate(all="ignore"):
            graph = onnx.GraphProto(node=[node], output=[onnx.ValueInfoProto(name=node.output[0])])
            return np.asarray(ReferenceEvaluator(graph, opsets={"": opset}).run(None, inputs)[0])  # type: ignore[index]
    except MemoryError:
        raise
    except Exception:  # the evaluator raises whatever numpy does; the node then stays as it is
        return None


def _fold(graph: Any, opset: int) -> bool:
    """Replace shape arithmetic by constants, if that could make more shapes known. Tell whether any was."""
    shapes = _static_shapes(graph)
    if all(name in shapes for node in graph.node for name in node.output if name):
        return False
    values = {}
    for tensor in graph.initializer:
        if _is_small(tensor.dims) and not tensor.external_data:
            with suppress(ValueError, TypeError, KeyError, AssertionError):
                values[tensor.name] = numpy_helper.to_array(tensor)
    kept = []
    for node in graph.node:
        value = _evaluate(node, values, shapes, opset)
        if value is None or value.dtype.kind not in "biuf" or not _is_small(value.shape):
            kept.append(node)
        else:
            values[node.output[0]] = value
            graph.initializer.append(numpy_helper.from_array(value, node.output[0]))
    folded = len(kept) < len(graph.node)
    graph.MergeFrom(onnx.GraphProto(node=kept))
    del graph.node[: len(graph.node) - len(kept)]
    return folded


def _infer(model: Any) -> Any:
    return shape_inference.infer_shapes(model, data_prop=True)


def infer_shapes(model: Any, opset: int) -> tuple[Any, list[str]]:
    """Return the model with the types of all tensors that can be known, and what a plan should note.

    ONNX's inference stops at most computed shapes. GE folds those, so that fixed inputs give a static graph. A scratch
    copy is folded here in the same way, and only its types are taken over.
    """
    try:
        model = _infer(model)
        scratch = onnx.ModelProto()
        scratch.CopyFrom(model)
        scratch.ir_version = max(scratch.ir_version, 4)  # from which an initializer need not be an input
        for _ in range(_MAX_ROUNDS):
            if not _fold(scratch.graph, opset):
                break
            scratch = _infer(scratch)
    except (
        shape_inference.InferenceError,
        onnx.checker.ValidationError,
        ValueError,
        RuntimeError,
        IndexError,
    ) as error:
        return model, [f"ONNX's shape inference failed, so only the file's own shapes are known: {str(error)[:200]}"]
    model.graph.value_info.extend((*scratch.graph.value_info, *scratch.graph.output))
    return model, []
