"""GE's AttrDef as plain Python values, and back.

Strings are `str`, or `bytes` if they are not UTF-8. Named attributes are dicts. What JSON has no type for is a dict
with one key: ``{"tensor": {...}}``, ``{"tensor_desc": {...}}``, ``{"data_type": 3}``, ``{"graph": name}`` and
``{"expression": text}``.

>>> attr = ge.AttrDef()
>>> write_value(attr, [1, 2])
>>> read_value(attr)
[1, 2]
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from toolkit.formats.ge.schema import DATA_TYPES, ge
from toolkit.graph.source import Attrs
from toolkit.graph.tensors import ORIGIN_ATTRS, Tensor

BINARY_STRINGS = frozenset({"_dflow_process_points"})
"""Attributes whose strings hold serialised messages. They are always bytes, even if they happen to be UTF-8."""

SHAPE_RANGE = "shape_range"
TENSOR_ATTRS = frozenset({SHAPE_RANGE, *ORIGIN_ATTRS})
_DTYPE_OF_NUMBER = dict(enumerate(DATA_TYPES))
# In the order of ListValueType, from 1.
_LIST_FIELDS = ("s", "i", "f", "b", "bt", "td", "t", "g", "na", "dt")
_FIELD_OF_TAG = {"tensor": ("t", dict), "tensor_desc": ("td", dict), "data_type": ("dt", int)}


class Unwritable(ValueError):
    """GE's messages cannot hold a value."""


def _no_type_for(value: Any) -> Unwritable:
    return Unwritable(f"GE has no attribute type for {value!r:.60}")


def checked(value: Any, library_call: Callable[..., Any], /, *arguments: Any, **fields: Any) -> Any:
    """Hand a user's value to protobuf or to a conversion of Python's, which refuse it in many ways."""
    try:
        return library_call(*arguments, **fields)
    except (TypeError, ValueError, OverflowError, RecursionError):
        raise _no_type_for(value) from None


def utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise Unwritable(f"{text!r:.60} is not valid Unicode") from None


def text_or_bytes(raw: bytes) -> str | bytes:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw


def tensor_of(dtype: int, shape: Iterable[int], layout: str, attrs: Attrs) -> Tensor:
    """Return what planning needs of a TensorDescriptor. Of its attributes, those are TENSOR_ATTRS."""
    pairs = attrs.get(SHAPE_RANGE)
    bounds = tuple(map(tuple, filter(_is_range, pairs))) if isinstance(pairs, list) else ()
    tensor = Tensor(tuple(shape), _DTYPE_OF_NUMBER.get(dtype, "undefined"), layout, bounds)
    return tensor.with_origin(attrs) if attrs else tensor


def _is_range(pair: Any) -> bool:
    return isinstance(pair, list) and list(map(type, pair)) == [int, int]


def write_tensor(descriptor: Any, tensor: Tensor) -> None:
    descriptor.dtype = DATA_TYPES.index(tensor.dtype)
    descriptor.layout = utf8(tensor.format)
    descriptor.shape.SetInParent()
    descriptor.shape.dim[:] = tensor.shape
    if tensor.shape_range:
        write_value(descriptor.attr[SHAPE_RANGE], tensor.shape_range)


def _described(descriptor: Any) -> dict[str, Any]:
    tensor = tensor_of(descriptor.dtype, descriptor.shape.dim, descriptor.layout, {})
    return {"shape": list(tensor.shape), "dtype": tensor.dtype, "format": tensor.format}


def _read_list(items: Any, weights: bool) -> list[Any]:
    # GE writes its own bookkeeping lists without val_type, so the filled field decides.
    for field, values in items.ListFields():
        if field.name in _LIST_FIELDS:
            if field.name == "s":
                return list(map(text_or_bytes, values[:]))
            read = _READERS.get(field.name)
            return [read(value, weights) for value in values] if read else values[:]
    return []


_READERS: dict[str, Callable[[Any, bool], Any]] = {
    "s": lambda raw, _: text_or_bytes(raw),
    "list": _read_list,
    "func": lambda named, weights: read_attrs(named.attr, weights),
    "na": lambda named, weights: read_attrs(named.attr, weights),
    "td": lambda descriptor, _: {"tensor_desc": _described(descriptor)},
    "t": lambda tensor, weights: {"tensor": _described(tensor.desc) | ({"data": tensor.data} if weights else {})},
    "g": lambda graph, _: {"graph": graph.name},
    "dt": lambda number, _: {"data_type": number},
    "expression": lambda raw, _: {"expression": text_or_bytes(raw)},
    "list_list_int": lambda lists, _: [list(inner.list_i) for inner in lists.list_list_i],
    "list_list_float": lambda lists, _: [list(inner.list_f) for inner in lists.list_list_f],
}


def read_value(attr: Any, name: str = "", weights: bool = False) -> Any:
    """Return the value of an AttrDef, or None if it has none. Tensors keep their data only with `weights`."""
    field = attr.WhichOneof("value")
    if field is None:
        return None
    if name in BINARY_STRINGS and (field == "s" or attr.list.s):
        return attr.s if field == "s" else list(attr.list.s)
    value = getattr(attr, field)
    return _READERS[field](value, weights) if field in _READERS else value


def read_attrs(attr_map: Mapping[str, Any], weights: bool = False) -> dict[str, Any]:
    """Return a protobuf map of AttrDef as a dict, sorted by name, because the map has no order of its own."""
    values = ((name, read_value(attr_map[name], name, weights)) for name in sorted(attr_map))
    return {name: value for name, value in values if value is not None}


def _field_for(value: Any, name: str) -> str:
    """Name the field of a ListValue that holds items like this one."""
    if isinstance(value, Mapping):
        for tag, (field, kind) in _FIELD_OF_TAG.items():
            if len(value) == 1 and isinstance(value.get(tag), kind):
                return field
        return "na"
    if isinstance(value, bytes):
        return "s" if name in BINARY_STRINGS else "bt"
    for kind, field in ((bool, "b"), (int, "i"), (float, "f"), (str, "s")):
        if isinstance(value, kind):
            return field
    raise _no_type_for(value)


def _descriptor(described: Mapping[str, Any]) -> Any:
    dtype = described.get("dtype", "float")
    if dtype not in DATA_TYPES:
        raise _no_type_for(described)
    fields = {"shape": {"dim": described.get("shape", ())}, "layout": described.get("format", "")}
    return checked(described, ge.TensorDescriptor, dtype=DATA_TYPES.index(dtype), **fields)


def _encoded(value: Any, field: str) -> Any:
    if field == "na":
        named = ge.NamedAttrs()
        write_attrs(named.attr, value)
        return named
    if field == "t":
        if "data" not in value["tensor"]:
            raise Unwritable("a tensor lacks its data. Load the original file with weights=True to keep it")
        return checked(value, ge.TensorDef, desc=_descriptor(value["tensor"]), data=value["tensor"]["data"])
    if field == "td":
        return _descriptor(value["tensor_desc"])
    if field == "dt":
        return value["data_type"]
    return utf8(value) if isinstance(value, str) else value


def _list_attr(items: Any, name: str) -> Any:
    if items and all(isinstance(item, (list, tuple)) for item in items):
        if any(isinstance(number, float) for item in items for number in item):
            return checked(items, ge.AttrDef, list_list_float={"list_list_f": [{"list_f": item} for item in items]})
        return checked(items, ge.AttrDef, list_list_int={"list_list_i": [{"list_i": item} for item in items]})
    # GE drops a list that has no val_type, so an empty one is given the commonest.
    fields = {_field_for(item, name) for item in items} or {"i"}
    for mixed, wider in (({"i", "f"}, "f"), ({"s", "bt"}, "s")):
        fields = {wider} if fields == mixed else fields
    if len(fields) > 1:
        raise Unwritable(f"the items of a list must have one type, unlike {items!r:.60}")
    field = fields.pop()
    values = [_encoded(item, field) for item in items]
    return checked(items, ge.AttrDef, list={field: values, "val_type": _LIST_FIELDS.index(field) + 1})


def write_value(attr: Any, value: Any, name: str = "") -> None:
    """Replace the value of an AttrDef. Raise Unwritable if GE has no type for it."""
    if isinstance(value, (list, tuple)):
        attr.CopyFrom(_list_attr(value, name))
    else:
        field = _field_for(value, name)
        attr.CopyFrom(checked(value, ge.AttrDef, **{"func" if field == "na" else field: _encoded(value, field)}))


def write_attrs(attr_map: Any, attrs: Attrs) -> None:
    for name, value in attrs.items():
        write_value(attr_map[utf8(name)], value, name)
