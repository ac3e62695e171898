"""The JSON configuration of a process point. It is only read: nothing that it names is opened or run.

The checks are those of GE's `CompileConfigJson` and `ProcessPointLoader::CheckFunctionPpConfigIsValid`.
"""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, NoReturn

from toolkit.errors import FormatError, GraphError
from toolkit.flow.checks import at, whole
from toolkit.flow.configuration import resources
from toolkit.flow.configuration.json_values import Config, boolean, filled_list, optional_list, optional_text, text
from toolkit.flow.operators import MAX_PORTS
from toolkit.flow.process_point import Function

MAX_BYTES = 1 << 20

_PLAIN_PATH = (re.compile(r"[A-Za-z0-9./+_-]*"), "may hold only ASCII letters, digits and . / + - _")
_BUILD_RULES = {
    "workspace": _PLAIN_PATH,
    "cmakelist_path": _PLAIN_PATH,
    "target_bin": (re.compile(r"lib[A-Za-z0-9._-]+\.so"), "must have the form lib<name>.so"),
}


class MissingConfig(FormatError):
    """The file is not on this machine, as is usual for a dump."""


class FunctionConfig(NamedTuple):
    inputs: int
    outputs: int
    functions: tuple[Function, ...]
    bin_path: str = ""
    build_warnings: tuple[str, ...] = ()
    is_heavy_load: bool = False


class GraphConfig(NamedTuple):
    build_options: Mapping[str, str] = {}
    input_shapes: tuple[tuple[int, ...] | None, ...] = ()


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}")


def parse_object(content: str) -> Config:
    try:
        parsed = json.loads(content, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"The content is not JSON: {error}.") from None
    if not isinstance(parsed, dict):
        raise FormatError("The file must hold a JSON object.")
    return parsed


def read_file(name: str, beside: Path | None) -> Config:
    """Read a configuration. A relative name is tried beside the graph's file, then in the working directory."""
    candidates = [beside.parent / name, Path(name)] if beside else [Path(name)]
    path = next((path for path in candidates if os.path.isfile(path)), None)  # noqa: PTH113 (it never raises)
    if path is None:
        raise MissingConfig(
            "There is no such file. Pass its path or its content to compile, as configs={process point: ...}."
        )
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise FormatError(f"The file cannot be read: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise FormatError(f"The file is larger than {MAX_BYTES:,} bytes, the limit.")
    try:
        return parse_object(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise FormatError("The content is not JSON in UTF-8, which is the only encoding that GE reads.") from None


def _ports(entry: Config, key: str, count: int) -> tuple[int, ...]:
    return tuple(whole(f"A port in {key}", port, 0, count - 1) for port in filled_list(entry, key))


def _function(entry: Config, inputs: int, outputs: int) -> Function:
    name = text(entry, "func_name")
    with at(f"function {name!r}"):
        reads = _ports(entry, "inputs_index", inputs)
        writes = _ports(entry, "outputs_index", outputs)
        return Function(name, reads, writes, boolean(entry, "stream_input"))


def _check_readers(functions: tuple[Function, ...], inputs: int) -> None:
    """Each input belongs to exactly one function. A sole function may leave its inputs unlisted."""
    seen: set[str] = set()
    reader: dict[int, str] = {}
    for function in functions:
        if function.name in seen:
            raise GraphError(f"Two functions are named {function.name!r}.")
        seen.add(function.name)
        for port in function.inputs:
            if port in reader:
                raise GraphError(f"Input {port} is read by {reader[port]!r} and again by {function.name!r}.")
            reader[port] = function.name
    if not reader and len(functions) > 1:
        raise GraphError("With several functions, each input must be in the 'inputs_index' of one.")
    unread = [port for port in range(inputs) if port not in reader]
    if reader and unread:
        raise GraphError(f"Input {unread[0]} is read by no function.")


def _build_warnings(config: Config) -> tuple[str, ...]:
    """GE checks these names only when it builds the code (`FunctionCompile`), and a compile cache can skip that."""
    return tuple(
        f"GE will refuse to build this function, because {key!r} {rule}, and it is {config[key]!r}."
        for key, (pattern, rule) in _BUILD_RULES.items()
        if not pattern.fullmatch(config.get(key, ""))
    )


def function_config(config: Config) -> FunctionConfig:
    inputs = whole("'input_num'", config.get("input_num"), 0, MAX_PORTS)
    outputs = whole("'output_num'", config.get("output_num"), 0, MAX_PORTS)
    entries = optional_list(config, "func_list", of_objects=True)
    if not entries:
        raise GraphError("'func_list' must name at least one function.")
    functions = tuple(_function(entry, inputs, outputs) for entry in entries)
    _check_readers(functions, inputs)
    for key in ("workspace", "target_bin", "cmakelist_path", "compiler"):
        optional_text(config, key)
    is_heavy_load = boolean(config, "heavy_load")
    boolean(config, "visible_device_enable")
    resources.check_running_resources(config)
    resources.check_buffer_pools(config)
    if boolean(config, "built_in_flow_func"):
        return FunctionConfig(inputs, outputs, functions, is_heavy_load=is_heavy_load)
    bin_path = f"{text(config, 'workspace')}/{text(config, 'target_bin')}"
    return FunctionConfig(inputs, outputs, functions, bin_path, _build_warnings(config), is_heavy_load)


def _input_shape(descriptor: Config) -> tuple[int, ...] | None:
    for key in ("data_type", "format"):
        optional_text(descriptor, key)
    if "shape" not in descriptor:
        return None
    return tuple(whole("A size in 'shape'", size, -2) for size in optional_list(descriptor, "shape"))


def graph_config(config: Config) -> GraphConfig:
    options = config.get("build_options", {})
    if not isinstance(options, Mapping) or not all(isinstance(value, str) for value in options.values()):
        raise GraphError("'build_options' must map GE's option keys to strings.")
    descriptors = optional_list(config, "inputs_tensor_desc", of_objects=True)
    return GraphConfig(dict(options), tuple(map(_input_shape, descriptors)))
