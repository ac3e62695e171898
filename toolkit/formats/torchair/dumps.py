"""torchair's own dumps. The ``.txt`` is a bare GraphDef; the ``.pbtxt`` wraps the same text in TensorFlow's style."""

import re
from collections.abc import Iterator
from typing import Any

from google.protobuf.text_encoding import CEscape

from toolkit.errors import FormatError
from toolkit.formats.ge import ge_proto
from toolkit.formats.ge.model_def import Model, ModelSource, convert
from toolkit.formats.ge.schema import WEIGHTS, ge
from toolkit.formats.input_file import InputFile
from toolkit.formats.prototext.message_types import declare
from toolkit.formats.prototext.reader import Wire, to_wire
from toolkit.graph.data import GraphData
from toolkit.graph.source import InputKind
from toolkit.graph.tensors import UNKNOWN_RANK

TXT, PBTXT = "torchair txt", "torchair pbtxt"
_NOTE = (
    "This plan is approximate: torchair dumps its graph before GE fuses and folds it. For GE's own graph, "
    "run with DUMP_GE_GRAPH=2 and load the ge_proto dump of the Build stage."
)

_tensorflow = declare(
    "torchair",
    {
        "Graph": "1 node Node*",
        "Node": "1 name string, 2 op string, 3 input string*, 5 attr Attr*",  # no map: port names may recur
        "Attr": "1 key string, 2 value Value",
        "Value": "2 s bytes",
    },
)
_LONGEST = {_tensorflow.Value.DESCRIPTOR.fields_by_name["s"]: 2**16}
_DESCRIPTOR_FIELD = {"[i]": b"input_desc", "[o]": b"output_desc"}
_TRACED_SHAPE = re.compile(rb"torch\.Size\(\[(.*?)\]\)")
_CALL = re.compile(rb"\([^()]*\)")


def _quoted(text: str) -> bytes:
    return f'"{CEscape(text.encode(), as_utf8=False)}"'.encode()


def _as_graph_text(graph: Any) -> Iterator[bytes]:
    """Unwrap the attributes, which are themselves protobuf text, into the text of a GraphDef."""
    lines = []
    for node in graph.node:
        lines.append(b"op { name: %b type: %b" % (_quoted(node.name), _quoted(node.op)))
        lines += [b"input: " + _quoted(f"{entry[1:]}:-1" if entry[:1] == "^" else entry) for entry in node.input]
        for attr in node.attr:
            if field := _DESCRIPTOR_FIELD.get(attr.key[:3]):
                lines.append(b"%b { %b }" % (field, attr.value.s))
            else:
                lines.append(b"attr { key: %b value { %b } }" % (_quoted(attr.key), attr.value.s))
        lines.append(b"}\n")
        if len(lines) > 2000:
            yield b"\n".join(lines)
            lines.clear()
    yield b"\n".join(lines)


def _traced_shape(descriptor: Any) -> list[int] | None:
    """Read the shape that PyTorch traced, such as ``torch.Size([s0, 64])``."""
    found = _TRACED_SHAPE.search(descriptor.attr["_meta"].s[:4096]) if "_meta" in descriptor.attr else None
    if not found:
        return None
    sizes, calls = found[1], 1
    while calls:  # a size such as Max(1, s0) holds commas
        sizes, calls = _CALL.subn(b"?", sizes)
    return [
        int(size) if size.isdigit() and len(size) < 19 else -1 for size in map(bytes.strip, sizes.split(b",")) if size
    ]


def _fill_shapes(graph: Any) -> None:
    """torchair leaves most shapes to GE's inference. Take the traced ones, and let unknown sizes spread to the rest."""
    unknown: set[str] = set()
    for op in graph.op:
        reads_unknown = not unknown.isdisjoint(op.input)
        for port, descriptor in enumerate(op.output_desc):
            if not descriptor.shape.dim:
                traced = _traced_shape(descriptor)
                descriptor.shape.dim[:] = traced if traced is not None else UNKNOWN_RANK if reads_unknown else ()
            if any(size < 0 for size in descriptor.shape.dim):
                unknown.add(f"{op.name}:{port}")


def _read(file: InputFile, format: str, wire: Wire, weights: bool) -> GraphData:
    model = ge.ModelDef()
    graph = model.graph.add(name=file.path.name.split(".")[0])
    graph.MergeFromString(wire.data)
    _fill_shapes(graph)
    source = ModelSource.of(
        file, format, kind=InputKind.TORCHAIR, notes=(_NOTE,), from_compiler=False, has_streams=False, weights=weights
    )
    return convert(Model(file.place, model.SerializeToString()), source)


def read_txt(file: InputFile, weights: bool) -> GraphData:
    return _read(file, TXT, ge_proto.read_wire(file, weights, ge.GraphDef), weights)


def read_pbtxt(file: InputFile, weights: bool) -> GraphData:
    wrapped = to_wire(file.place, file.chunks(), _tensorflow.Graph.DESCRIPTOR, {} if weights else _LONGEST)
    graph = _tensorflow.Graph.FromString(wrapped.data)
    if graph.node and not any(attr.key[:3] in _DESCRIPTOR_FIELD for node in graph.node for attr in node.attr):
        raise FormatError(f"{file.place}: is a TensorFlow graph, not a torchair dump. Compile it and load GE's dump.")
    place = f"{file.place}: in the text of its attributes"
    wire = to_wire(place, _as_graph_text(graph), ge.GraphDef.DESCRIPTOR, {} if weights else {WEIGHTS: 0})
    return _read(file, PBTXT, wire, weights)
