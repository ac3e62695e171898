"""The facts that do not need a whole graph: those of attributes, options, tensors and a file's name."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from toolkit.formats.ge.dump_names import parse_dump_name, parse_torchair_name
from toolkit.formats.ge.om.compiled import Part
from toolkit.formats.info.privacy import Redactor, last_name
from toolkit.graph.source import Attrs
from toolkit.graph.tensors import Tensor
from toolkit.options import DECLARATIONS
from toolkit.options.atc_call import read_atc_call
from toolkit.options.support import COMMAND_LINE

Info = dict[str, Any]

KEYS = (
    *("format", "error", "file_bytes", "stage", "name", "dynamic", "chip", "cann", "compiler", "opp_version"),
    *("framework", "opset", "host", "command", "options", "inputs", "outputs", "gears", "memory", "nodes"),
    *("subgraphs", "streams", "events", "notifies", "labels", "tasks", "engines", "operators", "conversions"),
    *("fusions", "submodels", "queues", "parts", "skipped", "notes"),
)
"""All that there can be, in the order in which they are shown."""

_TEXT_ATTRS = {"compiler": "atc_version", "opp_version": "opp_version", "framework": "framework_type"}
_MEMORY_ATTRS = ("memory_size", "zero_copy_memory_size", "weight_size", "variable_size", "p2p_memory_size")
_COUNT_ATTRS = {"streams": "stream_num", "events": "event_num", "notifies": "notify_num", "labels": "label_num"}
_HOST_ATTRS = ("host_env_os", "host_env_cpu")
_CHIP_ATTR = "soc_version"
_CHIP_OPTION = DECLARATIONS["chip"].key
# Only options that are known to name no folder, job or machine are shown.
_SHOWN_OPTIONS = {declared.key for declared in DECLARATIONS.values()} - {"", _CHIP_OPTION, "ge.exec.profilingOptions"}
_SHOWN_OPTIONS |= {
    *("ge.exec.precision_mode", "ge.exec.precision_mode_v2", "ge.opSelectImplmode", "ge.jit_compile", "ge.aicoreNum"),
    *("ge.bufferOptimize", "ge.deterministic", "ge.inputShape", "ge.dynamicDims", "ge.exec.staticMemoryPolicy"),
    *("ge.exec.atomicCleanPolicy", "ge.externalWeight", "ge.fusionTensorSize"),
}


def text_of(value: Any) -> str:
    """A value of another type counts as absent, as in GE."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, str) else ""


def count_of(value: Any) -> int | None:
    return value if type(value) is int and value >= 0 else None


def of_build(model_attrs: Attrs, options: Mapping[str, Any]) -> Info:
    """In GE: model_introduction.cc and model_helper.cc."""
    info: Info = {key: text_of(model_attrs.get(attr)) for key, attr in _TEXT_ATTRS.items()}
    call = read_atc_call(text_of(model_attrs.get(COMMAND_LINE)))
    chips = (model_attrs.get(_CHIP_ATTR), options.get(_CHIP_OPTION), call.flags.get("--soc_version"))
    info["chip"] = next(filter(None, map(text_of, chips)), "")
    info["cann"] = call.version
    info["command"] = str(call._replace(version=None)) if call.flags else ""
    info["opset"] = count_of(model_attrs.get("onnx_opset"))
    info["host"] = " ".join(filter(None, (text_of(model_attrs.get(attr)) for attr in _HOST_ATTRS)))
    info["options"] = {key: text for key in sorted(_SHOWN_OPTIONS) if (text := text_of(options.get(key)))}
    # A dump writes 0 for all sizes and counts.
    info["memory"] = {attr: size for attr in _MEMORY_ATTRS if (size := count_of(model_attrs.get(attr)))}
    if count_of(model_attrs.get(_COUNT_ATTRS["streams"])):
        info |= {key: count_of(model_attrs.get(attr)) for key, attr in _COUNT_ATTRS.items()}
    return info


def of_tensor(name: str, tensor: Tensor | None) -> Info:
    info: Info = {"name": name}
    if tensor is None:
        return info
    info["shape"] = list(tensor.shape)
    if tensor.dtype != "undefined":
        info["dtype"] = tensor.dtype
    if tensor.format:
        info["format"] = tensor.format
    if tensor.shape_range and tensor.is_unknown:
        info["shape_range"] = [list(bounds) for bounds in tensor.shape_range]
    if tensor.logical_shape != tensor.shape:
        info["origin_shape"] = list(tensor.logical_shape)
    return info


def of_parts(parts: Iterable[Part]) -> list[Info]:
    return [{"type": part.type, "count": part.pieces, "bytes": part.bytes} for part in parts]


def stage_of(path: Path) -> str:
    dump = parse_dump_name(path.name) or parse_torchair_name(path.name)
    return dump.stage if dump else ""


def finished(info: Info, files: Iterable[Path], hints: Any) -> Info:
    """Put the facts in order, leave out the absent ones, and take out folders and user names."""
    redactor = Redactor(files, [info, hints])
    info = info | {"name": last_name(info.get("name", ""))}
    present = {key: info[key] for key in KEYS if info.get(key) not in (None, "", [], {})}
    return dict(redactor.everywhere(present))
