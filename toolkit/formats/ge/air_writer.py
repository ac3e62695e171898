"""Writing AIR: a file that held a ModelDef is read again and patched, and any other graph is written afresh."""

from bisect import bisect_right
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError, EncodeError

from toolkit.errors import FormatError
from toolkit.formats import limits, recurring
from toolkit.formats.ge import air, ge_proto, om
from toolkit.formats.ge.attr_values import Unwritable, read_attrs, read_value, write_value
from toolkit.formats.ge.dump_names import parse_dump_name
from toolkit.formats.ge.model_def import ModelSource
from toolkit.formats.ge.model_def_writer import to_model_def
from toolkit.formats.ge.model_ops import MEMBERS, OpStore
from toolkit.formats.ge.schema import ge
from toolkit.formats.input_file import open_input
from toolkit.gc_pause import gc_paused
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, lookup, positions_in, rows
from toolkit.graph.column import Column
from toolkit.graph.data import INPUT_ATTRS, OUTPUT_ATTRS, UNSET, GraphData
from toolkit.graph.source import Attrs, NodeDetails

_WIRE_READERS = {air.FORMAT: air.read_wire, ge_proto.FORMAT: ge_proto.read_wire}
_WHY_NOT = {
    om.FORMAT: "an .om is already compiled, and keeps its weights and kernels outside the graph",
    om.PACKAGE_FORMAT: "an .om2 is already compiled, and keeps its weights and kernels outside the graph",
    "visual JSON": "GE's visual JSON describes a compiled model, without weights",
    "atc JSON": "atc's JSON describes a compiled model, without weights and with rounded numbers",
    "ge_onnx": "a ge_onnx dump lacks many attributes and the types of the others",
    "ONNX": "an ONNX model has ONNX's operators, which only atc can turn into GE's",
    "torchair txt": "a torchair dump is taken before torchair finishes the graph; its dynamo_export writes AIR",
}
_WHY_NOT["torchair pbtxt"] = _WHY_NOT["torchair txt"]
_WHY_NOT_SIZED = "it was loaded with input_shapes or gears, which GE takes as options and not from the file"
_DESCRIPTORS = {INPUT_ATTRS: "input_desc", OUTPUT_ATTRS: "output_desc"}
_EXTERNAL_WEIGHT = "location"


def _lacks_weights(graph: GraphData, details: NodeDetails) -> bool:
    attrs = details.attrs
    tensor = attrs["value"].get("tensor") if isinstance(attrs.get("value"), dict) else None
    if _EXTERNAL_WEIGHT in attrs or tensor is None:
        return _EXTERNAL_WEIGHT not in attrs
    # The file has the data even if it was not loaded; Graph JSON has only what it shows.
    return not isinstance(graph.source, ModelSource) and "data" not in tensor


def why_not_compiler_input(graph: GraphData) -> str | None:
    """Say why GE could not compile this graph if it were saved as AIR, or return None."""
    source = graph.source
    if source.format in _WHY_NOT:
        return _WHY_NOT[source.format]
    if source.load_arguments:
        return _WHY_NOT_SIZED
    if (graph.nodes.stream != UNSET).any():
        return "it has been through stream assignment, so it is the compiler's result and not its input"
    if isinstance(source, ModelSource) and source.path:
        dump = parse_dump_name(source.path.name)
        if dump.stage.lower() != "prerunbegin" if dump else graph.has("_ge_attr_op_kernel_lib_name", "tvm_magic").any():
            return "it is from the middle of a compilation; only the PreRunBegin dump is the compiler's input"
    constants = rows(graph.nodes.type.isin(optypes.CONST))
    lacks_weights = recurring.details_of(graph, constants).where(lambda details: _lacks_weights(graph, details))
    if lacks_weights.any():
        name = graph.nodes.name[constants[lacks_weights.argmax()]]
        return f"the constant {name!r} has no weights; dumps have them only with DUMP_GE_GRAPH=1"
    return None


def _refusal(graph: GraphData, cause: str) -> FormatError:
    return FormatError(f"{graph.place}: cannot be saved as AIR: {cause}.")


def _read_again(graph: GraphData, source: ModelSource) -> Any:
    if not source.path or not source.path.exists():
        raise _refusal(graph, "the file is gone, and only it has all that must be written")
    with open_input(source.path, source.encoding) as file:
        if file.stamp != source.stamp:
            raise _refusal(graph, "the file has changed since it was read. Load it again")
        wire = _WIRE_READERS[source.format](file, True)
    if wire.skipped_fields:
        raise _refusal(graph, "its text has fields of a newer GE, whose binary form is unknown, and they would be lost")
    try:
        return ge.ModelDef.FromString(wire.data)
    except DecodeError:
        raise _refusal(graph, "some of its tensor descriptors are damaged") from None


class _Messages:
    """A ModelDef's graphs and operators, in the order in which the reader numbered them."""

    def __init__(self, model: Any, parents: Iterable[int]) -> None:
        nested = {graph.name: graph for graph in model.graph[1:]}
        self.graphs = [model.graph[0]]
        self._first_origin = [0, len(model.graph[0].op)]
        for op in map(self.op, parents):
            called = [nested[name] for name in op.subgraph_name if name]
            if MEMBERS in op.attr and op.attr[MEMBERS].HasField("g"):
                called.append(op.attr[MEMBERS].g)
            for graph in called:
                self.graphs.append(graph)
                self._first_origin.append(self._first_origin[-1] + len(graph.op))

    def op(self, origin: int) -> Any:
        number = bisect_right(self._first_origin, origin) - 1
        return self.graphs[number].op[origin - self._first_origin[number]]


def _differ(value: Any, other: Any) -> bool:
    return value is not other and repr(value) != repr(other)  # unlike !=, this tells 1 from True, and NaN equals NaN


def _patch_attr(attr_map: Any, name: str, value: Any) -> None:
    old = read_value(attr_map[name], name) if name in attr_map else None
    if value is None and old is not None:
        del attr_map[name]
    elif _differ(value, old):
        write_value(attr_map[name], value, name)


def _patch_all(attr_map: Any, attrs: Attrs) -> None:
    for name in {**read_attrs(attr_map), **attrs}:
        _patch_attr(attr_map, name, attrs.get(name))


def _patch_column(messages: _Messages, name: str, column: Column, as_read: Column) -> None:
    """Both columns are by origin. An attribute of the wrong type is in neither, and so stays."""
    changed = rows(recurring.combined(_differ, column, as_read).where())
    for op, value in zip(map(messages.op, changed.tolist()), column.take(changed).decode(), strict=True):
        if name not in _DESCRIPTORS:
            _patch_attr(op.attr, name, value)
        else:
            for port, descriptor in enumerate(getattr(op, _DESCRIPTORS[name])):
                _patch_all(descriptor.attr, value.get(port, {}))


def _patch(model: Any, graph: GraphData) -> None:
    store = graph.source.details
    if not isinstance(store, OpStore) or not np.array_equal(np.sort(graph.nodes.origin), np.arange(len(store))):
        raise _refusal(graph, "nodes were added or removed since it was read")
    # The reader met graphs in the order of their parents' origins.
    parent_origins = lookup(graph.nodes.origin, graph.graphs.parent)
    messages = _Messages(model, np.unique(parent_origins[parent_origins != NONE]).tolist())
    node_of = positions_in(graph.nodes.origin, len(graph))
    for name, column in graph.nodes.attrs.items():
        _patch_column(messages, name, column.take(node_of), store.indexed.get(name, Column.absent(len(graph))))
    for message, row in zip(messages.graphs, np.argsort(parent_origins, kind="stable"), strict=True):
        _patch_all(message.attr, graph.graphs.attrs[row])


def _weight_locations(graph: GraphData, *attributes: str) -> list[str]:
    constants = recurring.details_of(graph, rows(graph.nodes.type.isin({*optypes.CONST, "FileConstant"})))
    values = (details.attrs.get(name) for details in constants.values for name in attributes)
    return list(dict.fromkeys(value for value in values if isinstance(value, str) and value))


def weight_files(graph: GraphData) -> list[Path]:
    """Return the files that the graph's constants name."""
    folder = graph.source.path.parent if graph.source.path else Path()
    return [folder / location for location in _weight_locations(graph, _EXTERNAL_WEIGHT, "file_path")]


def check_external_weights(graph: GraphData, target: Path) -> None:
    """A constant can name its weight file relative to the AIR file, so a copy elsewhere would lose it."""
    source = graph.source
    if not source.path or target.resolve().parent == source.path.resolve().parent:
        return
    for location in _weight_locations(graph, _EXTERNAL_WEIGHT):
        if not (target.parent / location).is_file():
            raise _refusal(graph, f"its weights are in {location!r}. Save beside it, or copy that file first")


@gc_paused()
def to_air(graph: GraphData, target: Path) -> bytes:
    """Return the content of an AIR file that is to be stored at `target`."""
    source = graph.source
    if source.format in _WHY_NOT:
        raise _refusal(graph, f"{_WHY_NOT[source.format]}. Save it as Graph JSON")
    if source.load_arguments:
        raise _refusal(graph, f"{_WHY_NOT_SIZED}. Load it without them, or save it as Graph JSON")
    check_external_weights(graph, target)
    try:
        if isinstance(source, ModelSource):
            model = _read_again(graph, source)
            _patch(model, graph)
        else:
            model = to_model_def(graph)
        content = bytes(model.SerializeToString(deterministic=True))
    except (DecodeError, EncodeError):
        raise _refusal(graph, "it is larger or nested deeper than protobuf allows") from None
    except Unwritable as error:
        raise _refusal(graph, str(error)) from None
    limits.check_size(graph.place, "the AIR file", len(content), limits.MAX_MESSAGE_BYTES)
    return content
