"""What can still be made out in a graph that is cut off, damaged or refused, in binary form or as text."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

from google.protobuf.message import DecodeError

from toolkit.errors import FormatError
from toolkit.formats.ge.attr_values import read_value, tensor_of
from toolkit.formats.ge.schema import ge, outline
from toolkit.formats.info import facts
from toolkit.formats.info.facts import Info
from toolkit.formats.prototext.reader import to_wire
from toolkit.formats.wire import Buffer, first_field, legible_fields
from toolkit.graph import optypes
from toolkit.graph.builder import MAX_NODES
from toolkit.options.recorded import options_in

PARTIAL = "The graph could not be read as a whole, so the inputs and operators shown may be incomplete."
_LONGEST_NAME = 1000
_LONGEST_FIELD = 2**24
_MOST_INPUTS = 10_000

# Field numbers of ModelDef, GraphDef and OpDef, and of ONNX's ModelProto, GraphProto and NodeProto.
_NAME = 1
_TYPE = 2
_GRAPH = 7
_OP = 6
_ATTR = 11
_ONNX_NODE = 1
_ONNX_GRAPH_NAME = 2
_ONNX_PRODUCER = 2
_ONNX_TYPE = 4

# Each fits protobuf text and JSON.
_STRING_ATTR = re.compile(rb'key"?: ?"([\w.]{1,80})",?\s*"?value"?:? ?\{\s*"?s"?: ?"([^"\n]{0,20000})"')
_OP_TYPE = re.compile(rb'[\s"](?:op_type|type|op)"?: ?"(?:ge:)?([A-Z]\w{0,200})"')
# These rely on the layout that GE and torchair write.
_GRAPH_NAME = re.compile(rb'^graph \{\s*name: "([^"\n]{0,1000})"', re.MULTILINE)
_DATA_OP = re.compile(rb'^( *)op \{\s*name: .*\s*type: "(?:Ref|Aipp)?Data"\r?\n(?:\1 .*\n)*\1\}', re.MULTILINE)


def _text(data: Buffer, span: slice) -> str:
    return facts.text_of(data[span.start : min(span.stop, span.start + _LONGEST_NAME)])


def _whole(data: Buffer, message: slice, number: int) -> list[slice]:
    fields = islice(legible_fields(data, message), MAX_NODES)
    return [field.content for field in fields if field.number == number and not field.is_cut]


def _attrs(data: Buffer, message: slice) -> dict[str, Any]:
    attrs = {}
    for span in _whole(data, message, _ATTR):
        if span.stop - span.start <= _LONGEST_FIELD:
            with suppress(DecodeError, ValueError):
                entry = outline.Attr.FromString(data[span])
                attrs[entry.key] = read_value(entry.value)
    return attrs


def _input(op: Any) -> Info:
    """The attributes are left alone, as the tables to decompress them may be lost."""
    tensors = (tensor_of(each.dtype, each.shape.dim, each.layout, {}) for each in op.output_desc)
    return facts.of_tensor(op.name, next(tensors, None))


def _of_operators(types: Iterable[str]) -> Info:
    return {"operators": dict(Counter(filter(None, types)).most_common()), "skipped": [PARTIAL]}


def of_model_def(data: Buffer, model: slice) -> tuple[Info, Any]:
    """Return the facts, and the texts that may tell a user's name."""
    graphs = [field.content for field in legible_fields(data, model) if field.number == _GRAPH]
    root = graphs[0] if graphs else slice(0, 0)
    types = []
    inputs = []
    for graph in graphs:
        for op in _whole(data, graph, _OP):
            types.append(_text(data, first_field(data, op, _TYPE)))
            if graph is root and types[-1] in optypes.DATA and op.stop - op.start <= _LONGEST_FIELD:
                with suppress(DecodeError, ValueError):
                    inputs.append(_input(ge.OpDef.FromString(data[op])))
    attrs = _attrs(data, model)
    options = options_in(_attrs(data, root))
    info = facts.of_build(attrs, options) | _of_operators(types)
    return info | {"name": _text(data, first_field(data, root, _NAME)), "inputs": inputs}, [attrs, options]


def of_onnx(data: Buffer) -> Info:
    model = slice(0, len(data))
    graph = first_field(data, model, _GRAPH)
    info = _of_operators(_text(data, first_field(data, node, _ONNX_TYPE)) for node in _whole(data, graph, _ONNX_NODE))
    info["name"] = _text(data, first_field(data, graph, _ONNX_GRAPH_NAME))
    info["framework"] = _text(data, first_field(data, model, _ONNX_PRODUCER))
    return info


def of_text(data: Buffer) -> tuple[Info, Any]:
    """Return the facts, and the texts that may tell a user's name."""
    strings = {key.decode(): facts.text_of(value) for key, value in (m.groups() for m in _STRING_ATTR.finditer(data))}
    info = facts.of_build(strings, strings) | _of_operators(match[1].decode() for match in _OP_TYPE.finditer(data))
    graphs = list(islice(_GRAPH_NAME.finditer(data), 2))
    if graphs:
        info["name"] = facts.text_of(graphs[0][1])
    root_end = graphs[1].start() if len(graphs) > 1 else len(data)
    info["inputs"] = []
    for block in islice(_DATA_OP.finditer(data, 0, root_end), _MOST_INPUTS):
        with suppress(FormatError, DecodeError):
            graph = ge.GraphDef.FromString(to_wire("", [block[0]], ge.GraphDef.DESCRIPTOR).data)
            info["inputs"] += map(_input, graph.op)
    return info, strings
