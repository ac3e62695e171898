"""GE's visual JSON, the graph of an ``.om2``: atc's JSON of a ModelDef, but with attributes in a short form."""

from dataclasses import replace
from typing import Any

from toolkit.errors import FormatError
from toolkit.formats.ge import atc_json
from toolkit.formats.input_file import InputFile
from toolkit.graph.data import GraphData

FORMAT = "visual JSON"
_TAG = "ge_visual_json"
_VERSION = 1

# The fields of an AttrDef and of a ListValue, by the types that GE's VisualJsonConverter gives them.
_FIELD_OF_SCALAR = {str: "s", int: "i", float: "f", bool: "b"}
_FIELD_OF_TYPE = {
    "bytes": "bt",
    "expression": "expression",
    "func": "func",
    "tensor_desc": "td",
    "tensor": "t",
    "graph": "g",
}
_FIELD_OF_LIST = {
    "list_string": "s",
    "list_int": "i",
    "list_float": "f",
    "list_bool": "b",
    "list_bytes": "bt",
    "list_tensor_desc": "td",
    "list_tensor": "t",
    "list_graph": "g",
    "list_named_attrs": "na",
    "list_data_type": "dt",
}
_MESSAGE_FIELDS = ("graph", "op", "input_desc", "output_desc", "desc")


def is_visual(document: Any) -> bool:
    return isinstance(document, dict) and document.get("format") == _TAG


def _single(value: Any) -> Any:
    """In atc's JSON, a string that is not in a list is escaped."""
    return value.replace("\\", "\\\\") if isinstance(value, str) else _expanded(value)


def _list_of_lists(rows: list[Any]) -> dict[str, Any]:
    if all(isinstance(number, int) for row in rows if isinstance(row, list) for number in row):
        return {"list_list_int": {"list_list_i": [{"list_i": row} for row in rows]}}
    return {"list_list_float": {"list_list_f": [{"list_f": row} for row in rows]}}


def _attr(value: Any) -> dict[str, Any]:
    """Return an AttrDef. One of a type that is newer than this reader has no value."""
    if type(value) in _FIELD_OF_SCALAR:
        return {_FIELD_OF_SCALAR[type(value)]: _single(value)}
    if isinstance(value, list):
        return _list_of_lists(value)
    if not isinstance(value, dict):
        return {}
    if not value:
        return {"list": {}}  # an empty list whose type GE never set
    kind = str(value.get("type"))
    if kind in _FIELD_OF_LIST:
        return {"list": {_FIELD_OF_LIST[kind]: _expanded(value.get("value"))}}
    if kind in _FIELD_OF_TYPE:
        return {_FIELD_OF_TYPE[kind]: _single(value.get("value"))}
    return {}


def _expanded(message: Any) -> Any:
    """Rewrite the attributes of a message, or of a list of messages, in place."""
    if isinstance(message, list):
        for item in message:
            _expanded(item)
    elif isinstance(message, dict):
        if isinstance(attrs := message.get("attr"), dict):
            message["attr"] = [{"key": name, "value": _attr(value)} for name, value in attrs.items()]
        for field in message.keys() & _MESSAGE_FIELDS:
            _expanded(message[field])
    return message


def read(file: InputFile, document: Any) -> GraphData:
    model = document.get("model") if is_visual(document) else None
    if not isinstance(model, dict):
        raise FormatError(
            f"{file.place}: its graph is not GE's visual JSON, which has the format {_TAG!r} and a model."
        )
    if (version := document.get("format_version")) != _VERSION:
        raise FormatError(
            f"{file.place}: its graph is visual JSON of version {version!r:.20}. Only {_VERSION} is known."
        )
    if isinstance(model.get("attr"), dict):
        model["attr"].pop("tasks", None)  # binary, and spoilt where it was not UTF-8
    try:
        graph = atc_json.read(file, _expanded(model), weights=False)
    except RecursionError:
        raise FormatError(f"{file.place}: its JSON is nested too deeply.") from None
    return replace(graph, source=replace(graph.source, format=FORMAT))
