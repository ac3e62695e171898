"""The one converter from GE's ModelDef to a graph, whatever file the ModelDef came in."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from toolkit.errors import FormatError
from toolkit.formats.ge.attr_values import read_attrs
from toolkit.formats.ge.compressed_attrs import TABLES, Codebook
from toolkit.formats.ge.model_ops import MEMBERS, Op, OpReader, OpStore
from toolkit.formats.ge.schema import outline
from toolkit.formats.input_file import InputFile
from toolkit.graph import attributes
from toolkit.graph.arrays import NONE, ints
from toolkit.graph.builder import MAX_NODES, GraphBuilder
from toolkit.graph.data import GraphData
from toolkit.graph.edges import CONTROL
from toolkit.graph.source import Attrs, InputKind, Source
from toolkit.graph.tensors import Tensor
from toolkit.options.atc_call import read_atc_call
from toolkit.options.support import COMMAND_LINE
from toolkit.progress import progress_bar
from toolkit.words import counted

TASK_OPS = "task_index_op_name"
_OWNER_IS_DYNAMIC = "OwnerGraphIsUnknown"


@dataclass(frozen=True, eq=False)
class ModelSource(Source):
    """A file that held a ModelDef, or was turned into one."""

    from_compiler: bool = True
    kind: InputKind = InputKind.GE_DUMP
    has_streams: bool | None = None
    """Whether the graph has been through stream assignment; None if only its operators can tell."""
    weights: bool = False
    """The data of tensor attributes was asked for."""
    atc_line: str = field(default="", repr=False)
    """atc's command line with the builder's folders. It is never shown or saved."""

    @classmethod
    def of(cls, file: InputFile, format: str, **fields: Any) -> "ModelSource":
        return cls(format, file.path, encoding=file.encoding, stamp=file.stamp, **fields)


class Model:
    """One ModelDef, with its operators still in wire format."""

    def __init__(self, place: str, wire: bytes | memoryview, outer: "Model | None" = None) -> None:
        try:
            message = outline.Model.FromString(wire)
        except DecodeError:
            raise FormatError(f"{place}: the model is not valid protobuf. The file is damaged.") from None
        if not message.graph:
            raise FormatError(f"{place}: holds no graph.")
        if sum(len(graph.op) for graph in message.graph) > MAX_NODES:
            raise FormatError(f"{place}: has more than {MAX_NODES:,} nodes, the limit.")
        self.attrs = read_attrs(message.attr)
        self.root = message.graph[0]
        self.nested = {graph.name: graph for graph in message.graph[1:]}
        self.reader: OpReader = OpReader((outer.reader.codebook if outer else Codebook()).after(self.attrs))
        self.origin_of_id: dict[int | None, int] = {}
        self.origins_of_name: dict[str, tuple[int, ...]] = {}

    def register(self, op: Op, origin: int) -> None:
        """Note which node an operator became, for the task list."""
        self.origin_of_id.setdefault(op.id, origin)
        self.origins_of_name[op.name] = (*self.origins_of_name.get(op.name, ())[:1], origin)


class _Pending(NamedTuple):
    model: Model
    graph: Any
    parent: int


def _is_dynamic(attrs: Attrs, ops: Sequence[Op], is_root: bool, has_parts: bool) -> bool:
    if is_root and attrs.get(attributes.PARTITIONED):
        return True
    if attributes.UNKNOWN_FLAG in attrs:
        return bool(attrs[attributes.UNKNOWN_FLAG])
    # Only a dynamic root has further models for its parts.
    return (is_root and has_parts) or any(op.attrs.get(_OWNER_IS_DYNAMIC) for op in ops)


def _reshaped_inputs(op: Op, outputs: Mapping[str, Sequence[Tensor]]) -> dict[int, Tensor]:
    """Return, by port, the inputs that an operator sees in another shape than their producers give them."""
    data_inputs = (entry for entry in op.inputs if entry[1] != CONTROL)
    reshaped = {}
    for slot, ((producer, port), own) in enumerate(zip(data_inputs, op.input_tensors, strict=False)):
        produced = outputs.get(producer, ())
        if port < len(produced) and own.shape and own.shape != produced[port].shape:
            is_known = not (own.is_unknown or produced[port].is_unknown)
            if is_known and own.elements == produced[port].elements:
                reshaped[slot] = own
    return reshaped


@dataclass
class _Converter:
    place: str
    parts: dict[str, Model]
    store: OpStore
    builder: GraphBuilder
    bar: Any
    streams: list[int] = field(default_factory=list)
    has_offsets: bool = False
    entered: set[tuple[Model, str]] = field(default_factory=set)

    def read_ops(self, model: Model, graph: Any) -> list[Op]:
        ops: list[Op] = []
        try:
            for raw in graph.op:
                ops.append(model.reader.read(raw))
                self.bar.update()
        except (DecodeError, ValueError) as error:
            after = f", after {ops[-1].name!r}," if ops else ""
            cause = "it is not valid protobuf" if isinstance(error, DecodeError) else error
            where = f"operator {len(ops)} of graph {graph.name!r}{after}"
            raise FormatError(f"{self.place}: {where} is damaged: {cause}.") from None
        return ops

    def nested_graph(self, model: Model, op: Op, name: str) -> Any:
        if name not in model.nested:
            cause = "which the file lacks. It is truncated, or holds only a part of a model"
        elif (model, name) in self.entered:
            cause = "which another node owns"
        else:
            self.entered.add((model, name))
            return model.nested[name]
        raise FormatError(f"{self.place}: node {op.name!r} calls graph {name!r}, {cause}.")

    def add_graph(self, model: Model, graph: Any, parent: int) -> Iterator[_Pending]:
        """Add a graph and its nodes, and yield the graphs nested in them."""
        ops = self.read_ops(model, graph)
        attrs = read_attrs(graph.attr)
        dynamic = _is_dynamic(attrs, ops, parent == NONE, bool(self.parts))
        part = self.parts.pop(graph.name, None)
        if part and not dynamic:
            # Only a static part's own model is sure to have its streams and events.
            model = part
            ops = self.read_ops(part, part.root)
            attrs = attrs | read_attrs(part.root.attr)
        row = self.builder.add_graph(graph.name, parent, dynamic, attrs)
        outputs = {op.name: op.outputs for op in ops}
        for op in ops:
            links = op.attrs.get(attributes.LINK_ORDER, ())
            links = links if len(links) == len(op.inputs) else ()
            node = self.builder.add_node(row, op.name, op.type, op.inputs, op.attrs, op.outputs, link_order=links)
            if op.input_tensors:
                self.builder.add_input_tensors(node, _reshaped_inputs(op, outputs))
            model.register(op, node)
            for name in filter(None, op.subgraphs):
                yield _Pending(model, self.nested_graph(model, op, name), node)
            if MEMBERS in op.attrs:
                yield _Pending(model, op.attrs[MEMBERS], node)
        if part and dynamic:
            by_name = {op.name: node for node, op in enumerate(ops, len(self.streams))}
            for op in self.read_ops(part, part.root):
                part.register(op, by_name.get(op.name, NONE))
        self.streams += [op.stream for op in ops]
        self.has_offsets |= any(op.has_offsets for op in ops)
        self.store.ops += [op.raw for op in ops]
        self.store.codebooks += [model.reader.codebook] * len(ops)


def _has_streams(graph: GraphData, source: ModelSource, streams: Any, has_offsets: bool) -> bool:
    """Tell whether the graph has been through stream assignment. Before it, every operator shows stream 0."""
    if source.has_streams is not None:
        return source.has_streams
    if has_offsets or graph.has("_logic_stream_id").any():
        return True
    if graph.graphs.dynamic[0]:
        return bool((streams > 0).any() or graph.has("_send_event_ids", "_recv_event_ids").any())
    count = source.model_attrs.get("stream_num")
    return bool(streams.any() or (isinstance(count, int) and count > 0))


def _atc_line(attrs: Attrs) -> str:
    line = attrs.get(COMMAND_LINE) or ""
    return line.decode(errors="replace") if isinstance(line, bytes) else str(line)


def _model_attrs(attrs: Attrs) -> Attrs:
    """Leave out the tables that have an entry per operator or attribute, and the folders of whoever ran atc."""
    kept = {name: value for name, value in attrs.items() if name not in (*TABLES, TASK_OPS)}
    if line := _atc_line(attrs):
        kept[COMMAND_LINE] = str(read_atc_call(line))
    return kept


def convert(model: Model, source: ModelSource, parts: Sequence[Model] = ()) -> GraphData:
    """Return the graph of a model. `parts` are the models that a dynamic .om has for its nested graphs."""
    place = str(source.path)
    store = OpStore(place, source.weights)
    total = sum(len(graph.op) for graph in (model.root, *model.nested.values()))
    with progress_bar("operators", total, unit_scale=True) as bar:
        converter = _Converter(place, {part.root.name: part for part in parts}, store, GraphBuilder(place), bar)
        pending = [_Pending(model, model.root, NONE)]
        for item in pending:
            pending += converter.add_graph(*item)
    if not store:
        raise FormatError(f"{place}: its graph has no operators.")
    entered = {name for _, name in converter.entered}
    unused = [name for name in model.nested if name not in entered]
    notes = []
    if unused:
        notes.append(f"No node calls {counted(len(unused), 'subgraph')}, such as {unused[0]!r}. They are left out.")
    source = replace(source, details=store, model_attrs=_model_attrs(model.attrs), notes=(*source.notes, *notes))
    graph = converter.builder.build(replace(source, atc_line=_atc_line(model.attrs)))
    streams = ints(np.take(converter.streams, graph.nodes.origin))
    return graph.with_columns(stream=streams) if _has_streams(graph, source, streams, converter.has_offsets) else graph
