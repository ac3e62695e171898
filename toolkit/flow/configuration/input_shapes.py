"""The input shapes that a compute graph gets from its configuration.

GE reads them in `ProcessPointLoader::TransferInputShapeToRange`, and checks them against the inputs in
`FlowModelBuilder::UpdateTensorDescByOption` and `GraphPrepare::UpdateInput`.
"""

import re
from collections.abc import Mapping, Sequence

from toolkit.errors import GraphError
from toolkit.flow.checks import at
from toolkit.flow.configuration.config import GraphConfig
from toolkit.graph import attributes, optypes
from toolkit.graph.data import GraphData
from toolkit.graph.tensors import UNKNOWN_RANK, Tensor
from toolkit.words import counted

INPUT_SHAPE = "ge.inputShape"
GEARS = "ge.dynamicDims"
_SHAPE_RANGE = "ge.exec.dataInputsShapeRange"
_EXECUTE_MODE = "ge.exec.dynamicGraphExecuteMode"
_SIZE = re.compile(r" *(?:(?P<any>-1)|(?P<low>[0-9]{1,18})(?: *~ *(?P<high>[0-9]{1,18}))?) *")
_ANY_SIZE = (0, -1)

Ranges = tuple[tuple[int, int], ...]
"""The lowest and highest size of each dimension. A highest size of -1 is no limit."""


def _inputs(graph: GraphData, row: int) -> list[int]:
    """Return the Data nodes of a graph, by their index."""
    members = graph.members.of(row).tolist()
    indexes = {}
    for position, node in enumerate(node for node in members if graph.nodes.type[node] in optypes.DATA):
        attrs = graph.details(node).attrs
        index = attrs.get(attributes.PARENT_INDEX, attrs.get("index"))
        indexes[node] = index if isinstance(index, int) else position
    return sorted(indexes, key=indexes.__getitem__)


def _range(text: str) -> tuple[int, int]:
    size = _SIZE.fullmatch(text)
    if not size:
        raise GraphError(f"{text!r:.60} is not a size. Write a number, a range such as 1~8, or -1 for any size.")
    if size["any"]:
        return _ANY_SIZE
    return int(size["low"]), int(size["high"] or size["low"])


def _ranges(text: str) -> Ranges:
    return tuple(map(_range, text.split(","))) if text.strip() else ()


def _by_name(text: str, input_names: Sequence[str]) -> list[str]:
    shapes = {}
    for entry in text.split(";"):
        name, _, shape = entry.rpartition(":")
        if not name:
            raise GraphError(f"The entry {entry!r:.60} names no input. Name every input, as in 'x:1~8,3', or none.")
        shapes[name] = shape
    for name in input_names:
        if name not in shapes:
            raise GraphError(f"The input {name!r} has no shape. GE needs one for every input.")
    return [shapes[name] for name in input_names]


def has_ranges(input_shape: str) -> bool:
    return "~" in input_shape or "-1" in input_shape


def _range_option(options: Mapping[str, str]) -> str | None:
    """Return the key of the build option from which GE takes shape ranges."""
    if options.get(INPUT_SHAPE):
        return INPUT_SHAPE if has_ranges(options[INPUT_SHAPE]) else None
    if options.get(_EXECUTE_MODE) == "dynamic_execute" and options.get(_SHAPE_RANGE):
        return _SHAPE_RANGE
    return None


def _ranges_by_input(key: str, text: str, input_names: Sequence[str]) -> list[Ranges]:
    if key == _SHAPE_RANGE:
        shapes = re.findall(r"\[([^\[\]]*)\]", text)
    elif ":" in text:
        shapes = _by_name(text, input_names)
    else:
        shapes = text.split(";")
    if len(shapes) != len(input_names):
        raise GraphError(
            f"The option gives {counted(len(shapes), 'shape')}, but the graph has {counted(len(input_names), 'input')}."
        )
    return [_ranges(shape) for shape in shapes]


def _with_ranges(tensor: Tensor, ranges: Ranges) -> Tensor:
    # Before shape inference, a Data node without a shape looks like a scalar.
    sizes = (-1,) * len(ranges) if tensor.shape in ((), UNKNOWN_RANK) else tensor.shape
    if len(sizes) != len(ranges):
        raise GraphError(f"The option gives {counted(len(ranges), 'dimension')}, but the shape is {list(sizes)}.")
    for axis, (size, (low, high)) in enumerate(zip(sizes, ranges, strict=True)):
        if size != -1 and high != -1 and not low <= size <= high:
            allowed = str(low) if low == high else f"{low}~{high}"
            raise GraphError(
                f"The option gives dimension {axis} the size {allowed}, but the shape is {list(sizes)}. "
                "Change the option, or give the input another shape in 'inputs_tensor_desc'."
            )
    shape = tuple(low if low == high else -1 for low, high in ranges)
    return tensor._replace(shape=shape, shape_range=ranges if -1 in shape else ())


def recorded_tensor(graph: GraphData, node: int) -> Tensor:
    return next(iter(graph.outputs(node)), None) or Tensor(())


def configured_inputs(graph: GraphData, row: int, config: GraphConfig) -> dict[int, Tensor]:
    """Return, by Data node, the tensor of each input whose shape the configuration sets."""
    key = _range_option(config.build_options)
    if not key and not config.input_shapes:
        return {}
    inputs = _inputs(graph, row)
    if len(config.input_shapes) not in (0, len(inputs)):
        described = counted(len(config.input_shapes), "input")
        raise GraphError(f"'inputs_tensor_desc' describes {described}, but the graph has {len(inputs)}.")
    if config.build_options.get(GEARS):
        return {}  # the unknown sizes stand for gears, each of which is static
    tensors = {
        node: recorded_tensor(graph, node)._replace(shape=shape, shape_range=())
        for node, shape in zip(inputs, config.input_shapes, strict=False)
        if shape is not None
    }
    if key:
        input_names = [graph.nodes.name[node] for node in inputs]
        with at(key):
            by_input = _ranges_by_input(key, config.build_options[key], input_names)
        for node, name, ranges in zip(inputs, input_names, by_input, strict=True):
            with at(f"{key}, input {name!r}"):
                tensors[node] = _with_ranges(tensors.get(node) or recorded_tensor(graph, node), ranges)
    return tensors
