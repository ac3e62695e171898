"""GE's ``ge_onnx`` dumps: ONNX text in which all that GE knows of an operator is flattened into attributes.

Each node is turned back into an OpDef. Serialised messages merge when they are joined, so every attribute is
translated on its own into a piece of an operator or of a descriptor, and recurring ones only once.
"""

import json
import re
from collections import defaultdict
from operator import itemgetter
from typing import Any, NamedTuple

import onnx

from toolkit.errors import FormatError
from toolkit.formats.ge.attr_values import SHAPE_RANGE, Unwritable, checked, text_or_bytes, write_value
from toolkit.formats.ge.dump_names import is_build_dump
from toolkit.formats.ge.ge_onnx_nesting import link_nested_graphs
from toolkit.formats.ge.model_def import Model, ModelSource, convert
from toolkit.formats.ge.model_ops import Memo
from toolkit.formats.ge.schema import DATA_TYPES, ge, outline
from toolkit.formats.input_file import InputFile
from toolkit.formats.prototext.message_types import declare
from toolkit.formats.prototext.reader import to_wire
from toolkit.graph.data import GraphData
from toolkit.graph.tensors import ORIGIN_DTYPE, ORIGIN_SHAPE, dtype_named
from toolkit.progress import progress_bar

FORMAT = "ge_onnx"
_NOTE = (
    "A ge_onnx dump lacks the compile options and, unless DUMP_GE_GRAPH=1, engines and labels. "
    "The ge_proto dump of the same stage has them."
)

_onnx = declare(
    "onnx.outline",
    {
        "Model": "7 graph Graph",
        "Graph": "1 node Node*, 2 name string",
        "Node": "1 input string*, 3 name string, 4 op_type string, 5 attribute bytes*",
        "Attribute": """1 name string, 2 f float, 3 i int64, 4 s bytes, 6 g Graph, 7 floats float*, 8 ints int64*,
            9 strings bytes*, 20 type int32""",
    },
)
_A = onnx.AttributeProto
_FIELD_OF_TYPE = {
    _A.FLOAT: "f",
    _A.INT: "i",
    _A.STRING: "s",
    _A.FLOATS: "floats",
    _A.INTS: "ints",
    _A.STRINGS: "strings",
}
# Weights are string attributes like any other, so they can only be told by their size.
_LONGEST = {_A.DESCRIPTOR.fields_by_name["s"]: 2**14}
_OP_FIELDS = ("id", "stream_id", "output_i", "workspace", "workspace_bytes")
_MEMORY_FIELDS = ("size", "reuse_input", "reuse_input_index")
_ORIGIN_FIELDS = {"origin_shape": ORIGIN_SHAPE, "origin_dtype": ORIGIN_DTYPE}
_DROPPED = re.compile(r"(src|dst)_(name|index)|input_(i|name)|is_input_const|(in|out)put_desc_nums|value_data")
_OF_PORT = re.compile(r"(input|output)_desc_(?:(attr_)?(.+):)?(\d{1,7})(?:_(\d{1,7}))?", re.ASCII)


class _Piece(NamedTuple):
    wire: bytes
    side: str = ""
    """``input`` or ``output`` for a piece of a descriptor."""
    port: int = 0
    bounds: tuple[int, tuple[int, ...]] | None = None
    """One dimension of a shape range, and its lowest and highest size."""


def _value(attribute: Any) -> Any:
    field = _FIELD_OF_TYPE.get(attribute.type)
    if field == "s":
        return text_or_bytes(attribute.s)
    if field == "strings":
        return list(map(text_or_bytes, attribute.strings))
    return (
        None if field is None else list(getattr(attribute, field)) if field.endswith("s") else getattr(attribute, field)
    )


def _descriptor(fields: Any) -> bytes:
    if not isinstance(fields, dict):
        raise Unwritable(f"{fields!r:.60} is no tensor descriptor")
    known = {field: fields[field] for field in ("layout", *_MEMORY_FIELDS) if fields.get(field)}
    if fields.get("shape"):
        known["shape"] = {"dim": fields["shape"]}
    dtype = DATA_TYPES.index(dtype_named(fields.get("dtype")))
    descriptor = checked(fields, ge.TensorDescriptor, dtype=dtype, **known)
    # An empty origin shape is written whether or not it was ever set.
    for field, name in _ORIGIN_FIELDS.items():
        if fields.get(field):
            write_value(descriptor.attr[name], fields[field])
    return bytes(descriptor.SerializeToString())


def _with_attr(message: Any, name: str, value: Any) -> bytes:
    write_value(message.attr[name], value)
    return bytes(message.SerializeToString())


def _piece(raw: bytes) -> _Piece:
    attribute = _onnx.Attribute.FromString(raw)
    name, value = attribute.name, _value(attribute)
    if value is None or _DROPPED.fullmatch(name):
        return _Piece(b"")
    if name in _OP_FIELDS:
        return _Piece(checked(value, ge.OpDef, **{name: value}).SerializeToString())
    of_port = _OF_PORT.fullmatch(name)
    if not of_port:
        return _Piece(_with_attr(ge.OpDef(), name, value))
    side, is_attr, field, port, dimension = of_port.groups()
    if dimension:
        return _Piece(
            b"", side, int(port), (int(dimension), checked(value, tuple, value)) if field == SHAPE_RANGE else None
        )
    if is_attr:
        return _Piece(_with_attr(ge.TensorDescriptor(), field, value), side, int(port))
    # With twenty ports or more, each descriptor is one JSON string.
    return _Piece(_descriptor({field: value} if field else checked(value, json.loads, value or "{}")), side, int(port))


class _Translator:
    def __init__(self, place: str, bar: Any) -> None:
        self.place, self.bar, self.piece = place, bar, Memo(_piece).__getitem__
        self.has_attributes = False

    def op(self, node: Any) -> bytes:
        wire: dict[str, dict[int, bytes]] = {side: defaultdict(bytes) for side in ("", "input", "output")}
        ranges = defaultdict(list)
        attributes = node.attribute[:]
        self.has_attributes |= bool(attributes)
        for piece, side, port, bounds in map(self.piece, attributes):
            wire[side][port] += piece
            if bounds:
                ranges[side, port].append(bounds)
        for (side, port), by_dimension in ranges.items():
            pairs = [pair for _, pair in sorted(by_dimension, key=itemgetter(0))]
            wire[side][port] += _with_attr(ge.TensorDescriptor(), SHAPE_RANGE, pairs)
        descriptors = {
            f"{side}_desc": [wire[side][port] for port in range(len(wire[side]))] for side in ("input", "output")
        }
        op = outline.Op(name=node.name, type=node.op_type.removeprefix("ge:"), input=node.input, **descriptors)
        return bytes(op.SerializeToString() + wire[""][0])

    def graph(self, graph: Any) -> Any:
        translated = outline.Graph(name=graph.name)
        for node in graph.node:
            self.bar.update()
            try:
                if node.op_type != "subgraph":
                    translated.op.append(self.op(node))
            except (Unwritable, RecursionError) as error:
                raise FormatError(f"{self.place}: node {node.name!r} has an invalid attribute: {error}.") from error
        return translated


def read(file: InputFile) -> GraphData:
    wire = to_wire(file.place, file.chunks(), onnx.ModelProto.DESCRIPTOR, _LONGEST)
    root = _onnx.Model.FromString(wire.data).graph
    if not any(node.op_type.startswith("ge:") for node in root.node):
        raise FormatError(f"{file.place}: is ONNX text without GE operators. Save an ONNX model in binary form.")
    wrappers = (raw for node in root.node if node.op_type == "subgraph" for raw in node.attribute)
    nested = (attribute.g for attribute in map(_onnx.Attribute.FromString, wrappers) if attribute.HasField("g"))
    with progress_bar("nodes", None, unit_scale=True) as bar:
        translator = _Translator(file.place, bar)
        model = outline.Model(graph=[translator.graph(graph) for graph in (root, *nested)])
    notes = (_NOTE, *link_nested_graphs(model.graph))
    has_streams = (is_build_dump(file.path.name) or None) if translator.has_attributes else False
    source = ModelSource.of(file, FORMAT, notes=notes, has_streams=has_streams)
    return convert(Model(file.place, model.SerializeToString()), source)
