"""The JSON configuration of a process point. It is only read: nothing that it names is opened or run."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from toolkit.errors import FormatError, GraphError
from toolkit.flow.faults import at, flag, whole
from toolkit.flow.operators import MAX_PORTS
from toolkit.flow.process_point import Function

MAX_BYTES = 1 << 20

Config = Mapping[str, Any]


class MissingConfig(FormatError):
    """The file is not on this machine, as is usual for a dump."""


class FunctionConfig(NamedTuple):
    inputs: int
    outputs: int
    functions: tuple[Function, ...]
    bin_path: str


class GraphConfig(NamedTuple):
    build_options: Mapping[str, str] = {}
    input_shapes: tuple[tuple[int, ...] | None, ...] = ()


def parse_object(text: str | bytes) -> Config:
    try:
        found = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"is not JSON: {error}.") from None
    if not isinstance(found, dict):
        raise FormatError("must hold a JSON object.")
    return found


def read_file(name: str, beside: Path | None) -> Config:
    """Read a configuration. A relative name is tried beside the graph's file, then in the working directory."""
    candidates = [*([beside.parent / name] if beside else []), Path(name)]
    path = next((path for path in candidates if os.path.isfile(path)), None)  # noqa: PTH113 (it never raises)
    if path is None:
        raise MissingConfig("no such file. Pass its path or content to compile, as configs={process point: ...}.")
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise FormatError(f"cannot be read: {error.strerror}.") from None
    if len(text) > MAX_BYTES:
        raise FormatError(f"is larger than {MAX_BYTES:,} bytes, the limit.")
    return parse_object(text)


def _text(config: Config, key: str) -> str:
    if not isinstance(config.get(key), str) or not config[key]:
        raise GraphError(f"{key!r} must be a string that is not empty.")
    return str(config[key])


def _list(config: Config, key: str, kind: type = object) -> list[Any]:
    """Return a list that may be left out."""
    items = config.get(key, [])
    if not isinstance(items, (list, tuple)) or not all(isinstance(item, kind) for item in items):
        raise GraphError(f"{key!r} must be a list{' of objects' * (kind is Mapping)}.")
    return list(items)


def _function(entry: Config, inputs: int, outputs: int) -> Function:
    name = _text(entry, "func_name")
    with at(f"function {name!r}"):
        ports = []
        for key, count in (("inputs_index", inputs), ("outputs_index", outputs)):
            if key in entry and not _list(entry, key):
                raise GraphError(f"{key!r} is empty. List a port, or leave it out.")
            ports.append(tuple(whole(f"a port in {key}", port, 0, count - 1) for port in _list(entry, key)))
        return Function(name, ports[0], ports[1], flag("stream_input", entry.get("stream_input", False)))


def _check_readers(functions: tuple[Function, ...], inputs: int) -> None:
    """Each input belongs to exactly one function. A sole function may leave its inputs unlisted."""
    seen: set[str] = set()
    reader: dict[int, str] = {}
    for function in functions:
        if function.name in seen:
            raise GraphError(f"two functions are named {function.name!r}.")
        seen.add(function.name)
        for port in function.inputs:
            if port in reader:
                raise GraphError(f"input {port} is read by {reader[port]!r} and again by {function.name!r}.")
            reader[port] = function.name
    if not reader and len(functions) > 1:
        raise GraphError("with several functions, each input must be in the 'inputs_index' of one.")
    for port in (port for port in range(inputs) if reader and port not in reader):
        raise GraphError(f"input {port} is read by no function.")


def function_config(config: Config) -> FunctionConfig:
    inputs, outputs = (whole(repr(key), config.get(key), 0, MAX_PORTS) for key in ("input_num", "output_num"))
    functions = tuple(_function(entry, inputs, outputs) for entry in _list(config, "func_list", Mapping))
    if not functions:
        raise GraphError("'func_list' must name at least one function.")
    _check_readers(functions, inputs)
    if flag("built_in_flow_func", config.get("built_in_flow_func", False)):
        return FunctionConfig(inputs, outputs, functions, "")
    return FunctionConfig(inputs, outputs, functions, f"{_text(config, 'workspace')}/{_text(config, 'target_bin')}")


def graph_config(config: Config) -> GraphConfig:
    options = config.get("build_options", {})
    if not isinstance(options, Mapping) or not all(isinstance(value, str) for value in options.values()):
        raise GraphError("'build_options' must map GE's option keys to strings.")
    shapes = tuple(
        tuple(whole("a size in 'shape'", size, -2) for size in _list(tensor, "shape")) if "shape" in tensor else None
        for tensor in _list(config, "inputs_tensor_desc", Mapping)
    )
    return GraphConfig(dict(options), shapes)
