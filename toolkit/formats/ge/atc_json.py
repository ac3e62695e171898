"""The JSON that ``atc --mode=1`` and ``--mode=5`` write: a ModelDef, but not in protobuf's standard JSON form."""

import warnings
from functools import cache
from typing import Any, NamedTuple

from google.protobuf import text_encoding

from toolkit.errors import FormatError
from toolkit.formats.ge.attr_values import Unwritable, checked
from toolkit.formats.ge.dump_names import is_build_dump
from toolkit.formats.ge.model_def import Model, ModelSource, convert
from toolkit.formats.ge.schema import WEIGHTS, ge
from toolkit.formats.input_file import InputFile
from toolkit.formats.prototext.grammar import is_repeated
from toolkit.graph.data import GraphData
from toolkit.progress import progress_bar

FORMAT = "atc JSON"
_MAX_DEPTH = 90


class _Fault(Exception):
    """The cause, then the steps that lead to it from the inside out."""


def _invalid(value: Any) -> _Fault:
    return _Fault(f"{value!r:.60} is not a valid value")


class _Job(NamedTuple):
    weights: bool
    bar: Any


def _unescaped(text: str) -> bytes:
    """atc escapes a single string, but not one that it restores from a compression table."""
    try:
        return text_encoding.CUnescape(text)
    except ValueError:
        return checked(text, str.encode, text)


def _scalar(field: Any, value: Any, in_list: bool) -> Any:
    if field.type == field.TYPE_BYTES:
        if not isinstance(value, str):
            raise _invalid(value)
        return _unescaped(value) if "\\" in value and not in_list else checked(value, str.encode, value)
    if field.type == field.TYPE_FLOAT:
        return checked(value, float, "nan" if value is None else value)  # JSON has no NaN or infinity
    if field.enum_type and isinstance(value, str):
        known = field.enum_type.values_by_name.get(value) if value.isascii() else None
        return known.number if known else 0
    return value


@cache
def _fields_of(descriptor: Any) -> dict[str, tuple[Any, bool]]:
    return {field.name: (field, is_repeated(field)) for field in descriptor.fields}


def _fill_repeated(target: Any, field: Any, items: Any, job: _Job, depth: int) -> None:
    if not isinstance(items, list):
        raise _invalid(items)
    if not field.message_type:
        checked(items, target.extend, [_scalar(field, item, True) for item in items])
        return
    is_map = field.message_type.GetOptions().map_entry
    for position, item in enumerate(items):
        try:
            if not is_map:
                _fill(target.add(), item, job, depth + 1)
            elif isinstance(item, dict):
                entry = checked(item, target.__getitem__, item.get("key", ""))
                _fill(entry, item.get("value"), job, depth + 2)
            elif item is not None:
                raise _invalid(item)
        except _Fault as fault:
            raise _Fault(*fault.args, f"[{position}]") from None


def _fill(message: Any, fields: Any, job: _Job, depth: int) -> None:
    """Copy a JSON object, or null for an empty one, into a message. Unknown fields are skipped."""
    if depth > _MAX_DEPTH:
        raise _Fault(f"messages are nested more than {_MAX_DEPTH} deep, the limit")
    if not isinstance(fields, dict | None):
        raise _Fault(f"expected an object, found {fields!r:.60}")
    message.SetInParent()
    if isinstance(message, ge.OpDef):
        job.bar.update()
    known = _fields_of(message.DESCRIPTOR)
    for name, value in (fields or {}).items():
        field, repeats = known.get(name, (None, False))
        # Symbolic shapes are never read, and their maps have keys of other types.
        if field is None or name == "attr_groups" or (field is WEIGHTS and not job.weights):
            continue
        try:
            if repeats:
                _fill_repeated(getattr(message, name), field, value, job, depth)
            elif field.message_type:
                _fill(getattr(message, name), value, job, depth + 1)
            else:
                checked(value, setattr, message, name, _scalar(field, value, False))
        except _Fault as fault:
            raise _Fault(*fault.args, f".{name}") from None
        except Unwritable:
            raise _Fault(*_invalid(value).args, f".{name}") from None


def read(file: InputFile, document: dict[str, Any], weights: bool) -> GraphData:
    model = ge.ModelDef()
    try:
        with progress_bar("operators", None, unit_scale=True) as bar, warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # of a backslash that starts no escape
            _fill(model, document, _Job(weights, bar), 0)
    except _Fault as fault:
        cause, *steps = fault.args
        raise FormatError(f"{file.place}: {''.join(reversed(steps))[1:200]}: {cause}.") from None
    from_build = is_build_dump(file.path.with_suffix(".txt").name)
    source = ModelSource.of(file, FORMAT, weights=weights, has_streams=from_build or None)
    return convert(Model(file.place, model.SerializeToString()), source)
