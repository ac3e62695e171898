"""torchair's own dumps. The ``.txt`` is a bare GraphDef; the ``.pbtxt`` wraps the same text in TensorFlow's style."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from google.protobuf.text_encoding import CEscape

from toolkit.errors import FormatError
from toolkit.formats.ge import air, ge_proto
from toolkit.formats.ge.dump_names import parse_torchair_name
from toolkit.formats.ge.model_def import Model, ModelSource, convert
from toolkit.formats.ge.schema import WEIGHTS, ge, outline
from toolkit.formats.input_file import InputFile
from toolkit.formats.input_shapes import InputShapes
from toolkit.formats.prototext.message_types import declare
from toolkit.formats.prototext.reader import Wire, to_wire
from toolkit.formats.torchair import export_options
from toolkit.formats.torchair.source_lines import with_source_lines
from toolkit.formats.torchair.traced_shapes import with_traced_shapes
from toolkit.graph.attributes import MODULE_STACK
from toolkit.graph.data import GraphData
from toolkit.graph.modules.matching import NO_MODULE_PATHS
from toolkit.graph.source import InputKind

TXT, PBTXT = "torchair txt", "torchair pbtxt"
_NOTE = (
    "This plan is approximate: torchair dumps its graph before GE fuses and folds it. For GE's own graph, "
    "run with DUMP_GE_GRAPH=2 and load the ge_proto dump of the Build stage."
)
_BEFORE_TORCHAIRS_PASSES = (
    "This plan is approximate, because GE never gets the `original` graph: torchair first removes copies of inputs, "
    "such as those of a KV cache. Load the `optimized` dump."
)
# torchair asks for the depth-first sort, also in training, and a dump does not record another choice.
_DEFAULT_OPTIONS = {"ge.topoSortingMode": "1"}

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


def completed(graph: GraphData, input_shapes: InputShapes) -> GraphData:
    """Add what torchair knows of its graph and GE's structures do not hold: the shapes and the options."""
    source = graph.source
    dump_name = parse_torchair_name(source.path.name) if source.path else None
    early = (_BEFORE_TORCHAIRS_PASSES,) if dump_name and dump_name.stage == "original" else ()
    options_file = None
    # An export is an AIR file and a pbtxt. A dump has another name, and may lie beside any program's options.json.
    if source.path and source.format in (air.FORMAT, PBTXT) and not dump_name:
        options_file = export_options.file_beside(source.path)
    source = replace(
        source,
        kind=InputKind.TORCHAIR,
        notes=(_NOTE, *early, *source.notes, *(() if graph.has(MODULE_STACK).any() else (NO_MODULE_PATHS,))),
        options=_DEFAULT_OPTIONS | (export_options.read_options(options_file) if options_file else {}),
        companions=(options_file,) if options_file else (),
    )
    graph = with_traced_shapes(replace(graph, source=source), input_shapes)
    return graph if source.format == air.FORMAT else with_source_lines(graph)


def _read(file: InputFile, format: str, wire: Wire, weights: bool) -> GraphData:
    model = outline.Model()
    model.graph.add(name=file.path.name.split(".")[0]).MergeFromString(wire.data)
    source = ModelSource.of(
        file, format, kind=InputKind.TORCHAIR, from_compiler=False, has_streams=False, weights=weights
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
