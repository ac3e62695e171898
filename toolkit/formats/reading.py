"""Telling a graph file's format from its content, and reading it."""

import re
from collections.abc import Callable
from dataclasses import replace
from enum import Enum
from itertools import islice
from pathlib import Path

from google.protobuf.message import DecodeError

from toolkit.errors import FormatError, OptionError
from toolkit.formats import graph_json
from toolkit.formats.ge import air, atc_json, ge_proto, om
from toolkit.formats.ge.om import container, package, reader, visual_json
from toolkit.formats.input_file import InputFile, open_input
from toolkit.formats.input_shapes import InputShapes, plain, with_ranges
from toolkit.formats.json_text import read_json
from toolkit.formats.torchair import dumps
from toolkit.formats.torchair.traced_shapes import has_trace
from toolkit.gc_pause import gc_paused
from toolkit.graph.data import GraphData
from toolkit.graph.source import InputKind

_KNOWN = "ge_proto and ge_onnx dumps, .air, .om, .om2, atc's JSON, torchair dumps, ONNX and Graph JSON"
_PROFILE = "It looks like a profile: use tk.load_profile."
_SQLITE_MAGIC = b"SQLite format 3\0"
_ONNX_START = b"\x08"
# A ModelDef starts with its name, version, custom version or first graph. Text has no control characters.
_MODEL_DEF_START = re.compile(rb"(?=[\x0a\x10\x1a\x3a]).*?[\x01-\x08\x0e-\x1b]", re.DOTALL)
# UTF-16 has NUL bytes too, but starts with a byte-order mark or with one of them.
_NO_TEXT = re.compile(rb"%PDF-|(?!\xff\xfe|\xfe\xff)[^\0]{2,256}\0|.{0,6}\0{4}", re.DOTALL)
_STRING_OR_COMMENT = r""""(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|#.*"""
_TELLING_FIELD = re.compile(rf"{_STRING_OR_COMMENT}|\b(graph|op|node|ir_version)\b(?=\s*[:{{<\[])")


class Family(Enum):
    """What the start of a file tells of its format."""

    OM = om.FORMAT
    ZIP = "ZIP"
    ONNX = "ONNX"
    AIR = air.FORMAT
    JSON = "JSON"
    GE_ONNX = "ge_onnx"
    GE_PROTO = ge_proto.FORMAT
    TORCHAIR_TXT = dumps.TXT
    TORCHAIR_PBTXT = dumps.PBTXT


def _family_of_text(file: InputFile) -> Family:
    head = file.text_head()
    if head.lstrip().startswith(("{", "[")):
        return Family.JSON
    match list(islice((match[1] for match in _TELLING_FIELD.finditer(head) if match[1]), 2)):
        case ["ir_version", *_] | ["graph", "node"]:
            return Family.GE_ONNX
        case ["graph", *_]:
            return Family.GE_PROTO
        case ["op", *_]:
            return Family.TORCHAIR_TXT
        case ["node", *_]:
            return Family.TORCHAIR_PBTXT
    if re.search(r"(duration|time) ?\(us\)", head, re.IGNORECASE):
        raise FormatError(f"{file.place}: holds no graph. {_PROFILE}")
    hint = " If it is UTF-16 text, pass encoding='utf-16-le'." if "\0" in head[:2] else ""
    raise FormatError(f"{file.place}: holds no graph: it starts with {head[:30]!r}. These open: {_KNOWN}.{hint}")


def family_of(file: InputFile) -> Family:
    if file.head.startswith(_ONNX_START):
        return Family.ONNX
    if file.head.startswith(container.MAGIC):
        return Family.OM
    if file.head.startswith(package.MAGIC):
        return Family.ZIP
    if file.head.startswith(_SQLITE_MAGIC):
        raise FormatError(f"{file.place}: is a SQLite database, and holds no graph. {_PROFILE}")
    if _MODEL_DEF_START.match(file.head) and not (file.encoding and b"\0" in file.head[:2]):
        return Family.AIR
    if not file.encoding and _NO_TEXT.match(file.head):
        raise FormatError(f"{file.place}: holds no graph: it is a binary file of another kind. These open: {_KNOWN}.")
    return _family_of_text(file)


def _read_json(file: InputFile, weights: bool) -> GraphData:
    if (graph := graph_json.read_if_regular(file)) is not None:
        return graph
    document = read_json(file)
    if isinstance(document, list) or "traceEvents" in document:
        raise FormatError(f"{file.place}: is a JSON list or trace, not a graph. For a profile, use tk.load_profile.")
    if visual_json.is_visual(document):
        return visual_json.read(file, document)
    if "graph" in document and "nodes" not in document:
        return atc_json.read(file, document, weights)
    return graph_json.from_dict(document, file.path)


def _read_ge_onnx(file: InputFile, _: bool) -> GraphData:
    from toolkit.formats.ge import ge_onnx  # importing onnx takes time

    return ge_onnx.read(file)


_READERS: dict[Family, Callable[[InputFile, bool], GraphData]] = {
    Family.OM: reader.read,
    Family.ZIP: lambda file, _: package.read(file),
    Family.AIR: air.read,
    Family.JSON: _read_json,
    Family.GE_ONNX: _read_ge_onnx,
    Family.GE_PROTO: ge_proto.read,
    Family.TORCHAIR_TXT: dumps.read_txt,
    Family.TORCHAIR_PBTXT: dumps.read_pbtxt,
}


def _is_from_torchair(graph: GraphData) -> bool:
    """GE's own dumps keep torchair's notes, but need them only until GE has inferred the shapes."""
    if graph.source.format in (dumps.TXT, dumps.PBTXT):
        return True
    return (graph.source.kind == InputKind.AIR or not graph.has_inferred_shapes) and has_trace(graph)


def _read_at_sizes(file: InputFile, input_shapes: InputShapes, weights: bool) -> GraphData:
    family = family_of(file)
    if family == Family.ONNX:
        from toolkit.formats.onnx import onnx_model

        return onnx_model.read(file, input_shapes)
    graph = _READERS[family](file, weights)
    if _is_from_torchair(graph):
        return dumps.completed(graph, input_shapes)
    if input_shapes:
        raise OptionError(
            f"{file.place}: input_shapes applies to ONNX models and torchair's graphs only. "
            "GE's files and Graph JSON have fixed their shapes."
        )
    return graph


@gc_paused()
def read_graph(
    path: Path, encoding: str | None = None, input_shapes: InputShapes | None = None, weights: bool = False
) -> GraphData:
    """Read a graph file of any format."""
    shapes = plain(str(path), input_shapes)
    with open_input(path, encoding) as file:
        try:
            graph = _read_at_sizes(file, shapes, weights)
        except DecodeError:
            raise FormatError(f"{path}: is not valid protobuf. The file is damaged, or not a graph.") from None
    if not shapes:
        return graph
    return with_ranges(replace(graph, source=replace(graph.source, load_arguments={"input_shapes": shapes})), shapes)
