"""ONNX models, with the few operator types that GE treats specially under GE's names."""

import os
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import onnx

from toolkit.errors import FormatError
from toolkit.formats.ge.attr_values import text_or_bytes
from toolkit.formats.input_file import InputFile
from toolkit.formats.input_shapes import InputShapes
from toolkit.formats.onnx.onnx_shapes import fix_inputs, infer_shapes
from toolkit.formats.weights import without_weights
from toolkit.graph import attributes
from toolkit.graph.builder import GraphBuilder, Input
from toolkit.graph.data import GraphData
from toolkit.graph.source import InputKind, NodeDetails, Source
from toolkit.graph.tensors import ELEMENT_BITS, UNKNOWN_RANK, Tensor
from toolkit.progress import progress_bar

FORMAT = "ONNX"
_NOTE = (
    "This plan is approximate: GE would fuse and fold an ONNX graph first, and engines are guessed from types. "
    "For GE's own graph, run atc with DUMP_GE_GRAPH=2 and load the Build dump, or load the .om."
)

_GE_TYPES = {
    "Constant": "Const",
    "RandomUniformLike": "RandomUniform",
    "RandomNormal": "RandomStandardNormal",
    "RandomNormalLike": "RandomStandardNormal",
    "Unique": "UniqueWithCountsAndSorting",
    "Where": "SelectV2",  # GE's Where returns indices
    "Compress": "Where",
    "Loop": "While",
    "Scan": "While",
}
_GE_TYPES_FROM_OPSET_13 = _GE_TYPES | {"Squeeze": "SqueezeV3", "Unsqueeze": "UnsqueezeV3"}
_GE_DTYPES = {
    **{"bfloat16": "bf16", "float8e4m3fn": "float8_e4m3fn", "float8e4m3fnuz": "float8_e4m3fn", "uint4": "int4"},
    **{"float8e5m2": "float8_e5m2", "float8e5m2fnuz": "float8_e5m2", "float8e8m0": "float8_e8m0"},
    "float4e2m1": "float4_e2m1",
}
_DTYPES = {number: _GE_DTYPES.get(name.lower(), name.lower()) for name, number in onnx.TensorProto.DataType.items()}
_WEIGHTS = [
    field for field in onnx.TensorProto.DESCRIPTOR.fields if field.name.endswith("_data") and not field.message_type
]
_UNKNOWN = Tensor(UNKNOWN_RANK, "undefined", "ND")


def _tensor(shape: Sequence[int], element_type: int) -> Tensor:
    dtype = _DTYPES.get(element_type)
    return Tensor(tuple(shape), dtype if dtype and dtype in ELEMENT_BITS else "undefined", "ND")


def _tensors_of(graph: Any) -> dict[str, Tensor]:
    by_name = {}
    for value in (*graph.input, *graph.output, *graph.value_info):
        tensor = value.type.tensor_type
        sizes = [max(size.dim_value, -1) if size.HasField("dim_value") else -1 for size in tensor.shape.dim]
        by_name[value.name] = _tensor(sizes if tensor.HasField("shape") else UNKNOWN_RANK, tensor.elem_type)
    return by_name | {tensor.name: _tensor(tensor.dims, tensor.data_type) for tensor in graph.initializer}


def _constants(graph: Any) -> list[Any]:
    return [*graph.initializer, *(sparse.values for sparse in graph.sparse_initializer)]


def _bodies(node: Any) -> list[Any]:
    """The subgraphs of a node; of an If, the then-branch first."""
    holders = sorted(node.attribute, key=lambda attribute: attribute.name != "then_branch")
    return [graph for holder in holders for graph in ([holder.g] if holder.HasField("g") else holder.graphs)]


def _captured(graphs: Sequence[Any]) -> list[str]:
    """List the outer tensors that these graphs read. In GE they must be inputs of the node that owns the graphs."""
    captured: dict[str, None] = {}
    for graph in graphs:
        defined = {"", *(value.name for value in (*graph.input, *_constants(graph)))}
        defined.update(name for node in graph.node for name in node.output)
        used = [name for node in graph.node for name in (*node.input, *_captured(_bodies(node)))]
        captured |= dict.fromkeys(
            name for name in (*used, *(value.name for value in graph.output)) if name not in defined
        )
    return list(captured)


def _attrs(node: Any) -> Iterator[tuple[str, Any]]:
    for attribute in node.attribute:
        for field, value in attribute.ListFields():
            if field.name in ("i", "f", "ints", "floats"):
                yield attribute.name, list(value) if field.name.endswith("s") else value
            elif field.name in ("s", "strings"):
                yield attribute.name, text_or_bytes(value) if field.name == "s" else list(map(text_or_bytes, value))


def _text(name: str | bytes) -> str:
    """ONNX does not insist on UTF-8, and protobuf then gives bytes."""
    return name if isinstance(name, str) else name.decode(errors="backslashreplace")


class _Scope:
    """One graph while it is being added."""

    def __init__(self, reader: "_Reader", graph: Any, row: int, outer_tensors: Mapping[str, Tensor]) -> None:
        self.reader = reader
        self.graph = graph
        self.row = row
        self.tensors = ChainMap(_tensors_of(graph), outer_tensors)  # type: ignore[arg-type]
        self.producers: dict[str, Input] = {"": ("", 0)}
        self.taken: dict[str, int] = {}

    def claim(self, wanted: str, outputs: Sequence[str] = ()) -> str:
        """Return a free node name, and enter it as the producer of these tensors. ONNX's names are optional."""
        name = wanted = _text(wanted) or "unnamed"
        while name in self.taken:
            self.taken[wanted] += 1
            name = f"{wanted}_{self.taken[wanted]}"
        self.taken[name] = 0
        self.producers |= {output: (name, port) for port, output in enumerate(outputs) if output}
        return name

    def add(self, name: str, type: str, inputs: Sequence[str], outputs: Sequence[str], attrs: dict[str, Any]) -> int:
        for missing in (tensor for tensor in inputs if tensor not in self.producers):
            raise FormatError(f"{self.reader.place}: node {name!r} reads {missing!r}, which nothing produces.")
        tensors = [self.tensors.get(output, _UNKNOWN) if output else None for output in outputs]
        self.reader.bar.update()
        self.reader.details.append(NodeDetails(attrs))
        sources = [self.producers[tensor] for tensor in inputs]
        return self.reader.builder.add_node(self.row, name, type, sources, attrs, tensors)

    def add_sources(self, captured: Mapping[str, int]) -> None:
        constants = {tensor.name: tensor for tensor in _constants(self.graph)}
        ports = {value.name: port for port, value in enumerate(self.graph.input) if value.name not in constants}
        ports |= {name: port for name, port in captured.items() if name not in ports and name not in constants}
        for index, (name, port) in enumerate(ports.items()):
            attrs = {"index": index} | ({attributes.PARENT_INDEX: port} if self.row else {})
            self.add(self.claim(name, [name]), "Data", (), [name], attrs)
        for name, tensor in constants.items():
            self.reader.note_weight_file(tensor)
            self.add(self.claim(name, [name]), "FileConstant" if tensor.external_data else "Const", (), [name], {})

    def add_operator(self, name: str, node: Any) -> None:
        bodies = _bodies(node)
        op_type = _text(node.op_type)
        if not op_type:
            raise FormatError(f"{self.reader.place}: node {name!r} has no operator type.")
        captured = {tensor: port for port, tensor in enumerate(_captured(bodies), len(node.input))}
        type = self.reader.types.get(op_type, op_type) if node.domain in ("", "ai.onnx") else op_type
        attrs = {_text(key): value for key, value in _attrs(node) if _fits_its_column(key, value)}
        attrs |= {"onnx_type": op_type} if type != op_type else {}
        if op_type == "Constant":
            for attribute in node.attribute:
                self.reader.note_weight_file(attribute.t)
        origin = self.add(name, type, [*node.input, *captured], node.output, attrs)
        for position, body in enumerate(bodies):
            row = self.reader.builder.add_graph(_text(body.name) or f"{name}_body_{position}", origin)
            outputs = [value.name for value in body.output]
            # A loop body returns its condition first, but its ports must match the loop's outputs.
            outputs = outputs[1:] + outputs[:1] if op_type == "Loop" else outputs
            _Scope(self.reader, body, row, self.tensors).add_all(captured, outputs)

    def add_all(self, captured: Mapping[str, int], outputs: Sequence[str]) -> None:
        self.add_sources(captured)
        nodes = self.graph.node
        # A node's own name must not give way to a made one.
        names = [self.claim(node.name, node.output) if node.name else "" for node in nodes]
        unnamed = [at for at, name in enumerate(names) if not name]
        # In GE: onnx_parser.cc, AdaptAndFindAllOnnxGraph. It counts only the unnamed nodes.
        for count, at in enumerate(unnamed):
            names[at] = self.claim(f"{_text(nodes[at].op_type)}_{count}", nodes[at].output)
        for name, node in zip(names, nodes, strict=True):
            self.add_operator(name, node)
        self.add(self.claim("Node_Output"), "NetOutput", outputs, (), {})


def _fits_its_column(name: str, value: Any) -> bool:
    return attributes.has_kind(value, attributes.INDEXED.get(name, "anything"))


class _Reader:
    def __init__(self, place: str, opset: int, bar: Any) -> None:
        self.place = place
        self.bar = bar
        self.builder = GraphBuilder(place)
        self.types = _GE_TYPES_FROM_OPSET_13 if opset >= 13 else _GE_TYPES
        self.details: list[NodeDetails] = []
        self.weight_locations: dict[str, None] = {}

    def note_weight_file(self, tensor: Any) -> None:
        for entry in tensor.external_data:
            if entry.key == "location":
                self.weight_locations[os.fsdecode(entry.value)] = None


def _model_attrs(model: Any, opset: int) -> dict[str, Any]:
    """What `graph.info` shows, under the names that an .om has for it."""
    outputs = [_text(value.name) for value in model.graph.output]
    producer = f"{_text(model.producer_name)} {_text(model.producer_version)}".strip()
    return {"attr_model_out_nodes_name": outputs, "framework_type": producer, "onnx_opset": opset}


def read(file: InputFile, input_shapes: InputShapes) -> GraphData:
    with file.mapped() as data:
        model = onnx.ModelProto.FromString(
            bytes(without_weights(file.place, data, onnx.ModelProto.DESCRIPTOR, _WEIGHTS))
        )
    if not model.graph.node and not model.graph.output:
        raise FormatError(f"{file.place}: holds no graph. It starts like an ONNX model, and may be truncated.")
    if model.ir_version >= 3 and not model.opset_import:
        raise FormatError(f"{file.place}: this ONNX model names no operator set. It may be truncated.")
    opset = next((imported.version for imported in model.opset_import if imported.domain in ("", "ai.onnx")), 1)
    symbols = fix_inputs(file.place, model.graph, input_shapes)
    with progress_bar("nodes", None, unit_scale=True) as bar:
        model, notes = infer_shapes(model, opset)
        reader = _Reader(file.place, opset, bar)
        root = _Scope(reader, model.graph, reader.builder.add_graph(_text(model.graph.name) or file.path.stem), {})
        root.add_all({}, [value.name for value in model.graph.output])
    unknown = [value.name for value in model.graph.input if root.tensors[value.name].is_unknown]
    if unknown:
        notes.append(f"The inputs {unknown[:5]} have unknown sizes. To set them, load with input_shapes.")
    weight_files = tuple(file.path.parent / location for location in reader.weight_locations)
    source = Source(
        FORMAT,
        file.path,
        reader.details,
        _model_attrs(model, opset),
        notes=(_NOTE, *notes),
        kind=InputKind.ONNX,
        companions=weight_files,
        input_symbols=symbols,
        stamp=file.stamp,
    )
    return reader.builder.build(source)
