"""The fields of Graph JSON, and the checks on one value of each."""

import base64
import binascii
from collections.abc import Collection, Mapping
from itertools import repeat
from typing import Any, TypeGuard

import msgspec

from toolkit.errors import did_you_mean
from toolkit.graph import attributes
from toolkit.graph.source import Attrs, NodeMemory
from toolkit.graph.tensors import ELEMENT_BITS, Tensor

FORMATS = (1, 2)
"""Format 2 adds `origin`, `options`, `input_tensors`, `memory` and `memory_us`. Other graphs are format 1."""
MAX_ATTR_NESTING = 50
INT32_MAX = 2**31 - 1
ABSENT = msgspec.UNSET

GRAPH_FIELDS = {"format": int, "name": str, "dynamic": bool, "attrs": dict, "nodes": list}
ROOT_FIELDS = {
    **GRAPH_FIELDS,
    "model_attrs": dict,
    "notes": list,
    "from_compiler": bool,
    "origin": str,
    "options": dict,
}
RECURRING_FIELDS = {"outputs": list, **dict.fromkeys(("input_tensors", "input_attrs", "attrs", "memory", "cost"), dict)}
"""The node fields whose value is often the same on many nodes."""
NODE_FIELDS = {
    **{"name": str, "type": str, "inputs": list, "engine": str, "subgraphs": list, "partition": int, "stream": int},
    **RECURRING_FIELDS,
}
COST_FIELDS = {"us": "cost_us", "cube": "cube", "vector": "vector", "memory_us": "memory_us"}
"""Each with its column in `Nodes`."""
_OUTPUT_FIELDS = {"shape": list, "dtype": str, "format": str, "shape_range": list, "attrs": dict}
_TYPE_NAMES = {int: "an integer", str: "a string", bool: "true or false", dict: "an object", list: "a list"}
_SCALARS = frozenset({str, int, float, bool, bytes})


def _record(name: str, types: Mapping[str, Any]) -> Any:
    fields = [(field, kind, ABSENT) for field, kind in types.items()]
    return msgspec.defstruct(name, fields, module=__name__, forbid_unknown_fields=True, gc=False)


# What a file is parsed into. Recurring fields stay text until it is known which are distinct. The reader checks types.
Node = _record(
    "Node",
    dict.fromkeys(NODE_FIELDS, Any) | dict.fromkeys(RECURRING_FIELDS, msgspec.Raw) | {"subgraphs": "list[Graph]"},
)
Graph = _record("Graph", dict.fromkeys(ROOT_FIELDS, Any) | {"nodes": list[Node]})  # type: ignore[valid-type]


class Fault(Exception):
    """What is wrong with one graph or node. The reader adds where."""


def check_type(key: str, value: Any, kind: type) -> None:
    if type(value) is not kind and (not isinstance(value, kind) or isinstance(value, bool)):
        raise Fault(f"{key!r} must be {_TYPE_NAMES[kind]}, not {value!r:.60}.")


def check_fields(item: Any, fields: Mapping[str, type], required: Collection[str] = ()) -> None:
    if not isinstance(item, dict):
        raise Fault(f"expected an object, found {item!r:.60}.")
    for key, value in item.items():
        if key not in fields:
            raise Fault(f"unknown field {key!r}.{did_you_mean(str(key), fields)}")
        check_type(key, value, fields[key])
    for key in required:
        if key not in item:
            raise Fault(f"{key!r} is missing.")


def is_int(value: Any, low: int = -(2**63), high: int = 2**63 - 1) -> bool:
    return type(value) is int and low <= value <= high


def read_attr(value: Any, depth: int = 0) -> Any:
    """Copy an attribute value, turning ``{"bytes": base64}`` into bytes."""
    if isinstance(value, (str, int, float, bytes)):
        return value
    if depth > MAX_ATTR_NESTING:
        raise Fault(f"an attribute is nested more than {MAX_ATTR_NESTING} deep, the limit.")
    if isinstance(value, (list, tuple)):
        return list(value) if _SCALARS.issuperset(map(type, value)) else [read_attr(item, depth + 1) for item in value]
    if not isinstance(value, dict) or not all(map(isinstance, value, repeat(str))):
        raise Fault(f"{value!r:.60} is not an attribute value.")
    if depth and len(value) == 1 and isinstance(value.get("bytes"), str):
        try:
            return base64.b64decode(value["bytes"].encode(errors="replace"), validate=True)
        except binascii.Error as error:
            raise Fault(f"an attribute's bytes are not base64: {error}.") from None
    return {key: item if type(item) in _SCALARS else read_attr(item, depth + 1) for key, item in value.items()}


def read_node_attrs(attrs: dict[str, Any]) -> Attrs:
    attrs = read_attr(attrs)
    if attributes.LINK_ORDER in attrs and not attributes.has_kind(attrs[attributes.LINK_ORDER], "a list of integers"):
        raise Fault(f"{attributes.LINK_ORDER} must be a list of integers.")
    return attrs


def _read_tensor(output: Any) -> Tensor | None:
    check_fields(output, _OUTPUT_FIELDS)
    if "shape" not in output:
        return None
    shape = output["shape"]
    dtype = output.get("dtype", "float")
    bounds = output.get("shape_range", ())
    if not all(map(is_int, shape)):
        raise Fault(f"a shape must be a list of integers, not {shape!r:.60}.")
    if dtype not in ELEMENT_BITS:
        raise Fault(f"unknown dtype {dtype!r}.{did_you_mean(dtype.lower().removeprefix('dt_'), ELEMENT_BITS)}")
    if not all(isinstance(pair, (list, tuple)) and len(pair) == 2 and all(map(is_int, pair)) for pair in bounds):
        raise Fault(f"a shape_range must be a list of [low, high] pairs, not {bounds!r:.60}.")
    tensor = Tensor(tuple(shape), dtype, output.get("format", ""), tuple(map(tuple, bounds)))
    return tensor.with_origin(output["attrs"]) if "attrs" in output else tensor


def read_outputs(outputs: list[Any]) -> tuple[list[Tensor | None], dict[int, Attrs]]:
    """Return the tensors, and the attributes by port."""
    tensors = list(map(_read_tensor, outputs))
    return tensors, {port: read_attr(output["attrs"]) for port, output in enumerate(outputs) if "attrs" in output}


def _is_port(key: Any) -> bool:
    return str(key).isdecimal() and len(str(key)) <= 18


def read_input_tensors(by_port: dict[Any, Any]) -> dict[int, Tensor]:
    tensors = {}
    for port, described in by_port.items():
        tensor = _read_tensor(described)
        if tensor is None or not _is_port(port):
            raise Fault(f"input_tensors maps port numbers to objects with a shape; found {by_port!r:.80}.")
        tensors[int(port)] = tensor
    return tensors


def read_input_attrs(by_port: dict[Any, Any]) -> dict[int, Attrs]:
    if not all(_is_port(port) and isinstance(attrs, dict) for port, attrs in by_port.items()):
        raise Fault(f"input_attrs maps port numbers to objects; found {by_port!r:.80}.")
    return {int(port): read_attr(attrs) for port, attrs in by_port.items()}


def _is_time(us: Any) -> TypeGuard[float]:
    return isinstance(us, (float, int)) and type(us) is not bool and 0 <= us <= 1e9


def read_cost(cost: dict[str, Any]) -> tuple[float, int, int, float]:
    """Return the COST_FIELDS."""
    us = cost.get("us")
    cube = cost.get("cube", 0)
    vector = cost.get("vector", 0)
    memory_us = cost.get("memory_us", 0)
    if not cost.keys() <= COST_FIELDS.keys() or not _is_time(us):
        raise Fault(
            f"a cost has 'us' from 0 to 1e9, and may have 'cube', 'vector' and 'memory_us'; found {cost!r:.80}."
        )
    if "memory_us" in cost and not _is_time(memory_us):
        raise Fault(f"a cost's 'memory_us' is from 0 to 1e9; found {cost!r:.80}.")
    if not (type(cube) is type(vector) is int and 0 <= cube <= INT32_MAX and 0 <= vector <= INT32_MAX):
        raise Fault(f"a cost's 'cube' and 'vector' count cores; found {cost!r:.80}.")
    return us, cube, vector, memory_us


def read_memory(memory: dict[str, Any]) -> NodeMemory:
    check_fields(memory, dict.fromkeys(NodeMemory._fields, list))
    if not all(is_int(number) for numbers in memory.values() for number in numbers):
        raise Fault(f"the fields of 'memory' are lists of integers; found {memory!r:.80}.")
    return NodeMemory(**{name: list(numbers) for name, numbers in memory.items()})
