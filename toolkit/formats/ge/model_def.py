"""The one converter from GE's ModelDef to a graph, whatever file the ModelDef came in."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from toolkit.errors import FormatError
from toolkit.formats import recurring
from toolkit.formats.ge.compressed_attrs import TABLES, Codebook
from toolkit.formats.ge.model_ops import Batch, OpStore
from toolkit.formats.ge.op_reader import GraphOutline, OpReader, Ops, Parts, read_attr_maps, read_graphs
from toolkit.formats.ge.schema import ge, numbers_of, outline
from toolkit.formats.input_file import InputFile
from toolkit.formats.wire_scan import Damage, Spans
from toolkit.graph import attributes
from toolkit.graph.arrays import NONE, Array, arange, ints, offsets, positions_in, rank_in_run, rows, run_starts
from toolkit.graph.builder import MAX_NODES, GraphBuilder
from toolkit.graph.data import GraphData
from toolkit.graph.source import Attrs, InputKind, Source
from toolkit.graph.tensors import Tensor
from toolkit.options.atc_call import read_atc_call
from toolkit.options.support import COMMAND_LINE
from toolkit.progress import progress_bar
from toolkit.words import counted

TASK_OPS = "task_index_op_name"
_OWNER_IS_DYNAMIC = "OwnerGraphIsUnknown"
_MODEL = numbers_of(ge.ModelDef)
_BATCH_BYTES = 2**23
"""The columns of a batch's fields take a few times as much."""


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
    """One ModelDef, with its operators still in wire format. The graph keeps `wire`, and makes no copy of it."""

    def __init__(self, place: str, wire: bytes | bytearray | memoryview, outer: "Model | None" = None) -> None:
        try:
            fields = Spans.of(wire, ints([0]), np.array([len(wire)])).fields()
            graphs = read_graphs(fields.repeated(_MODEL.graph))
            (self.attrs,) = read_attr_maps(fields, _MODEL.attr)
        except Damage:
            raise FormatError(f"{place}: the model is not valid protobuf. The file is damaged.") from None
        if not graphs:
            raise FormatError(f"{place}: holds no graph.")
        if sum(graph.ops.size for graph in graphs) > MAX_NODES:
            raise FormatError(f"{place}: has more than {MAX_NODES:,} nodes, the limit.")
        self.root = graphs[0]
        self.nested = {graph.name: graph for graph in graphs[1:]}
        self.reader: OpReader = OpReader((outer.reader.codebook if outer else Codebook()).after(self.attrs))
        self._registered: list[tuple[Sequence[str], Array, Sequence[int]]] = []

    def register(self, ops: Ops, origins: Sequence[int]) -> None:
        """Note which nodes some operators became, for the task list."""
        self._registered.append((ops.names, ops.ids, origins))

    @cached_property
    def origin_of_id(self) -> dict[int | None, int]:
        """The first node with each id."""
        pairs = [pair for _, ids, origins in self._registered for pair in zip(ids.tolist(), origins, strict=True)]
        return dict(reversed(pairs))

    @cached_property
    def origins_of_name(self) -> dict[str, tuple[int, ...]]:
        """The first node with each name, and the last if there are several."""
        by_name: dict[str, tuple[int, ...]] = {}
        for names, _, origins in self._registered:
            for name, origin in zip(names, origins, strict=True):
                by_name[name] = (*by_name.get(name, ())[:1], origin)
        return by_name


class _Pending(NamedTuple):
    model: Model
    graph: GraphOutline
    parent: int


class _Entered(NamedTuple):
    """A graph whose operators are still to be added."""

    model: Model
    graph: GraphOutline
    row: int
    asks_operators: bool
    """Only its operators can tell whether it is dynamic."""


def _told_dynamic(attrs: Attrs, is_root: bool, has_parts: bool) -> bool | None:
    if is_root and attrs.get(attributes.PARTITIONED):
        return True
    if attributes.UNKNOWN_FLAG in attrs:
        return bool(attrs[attributes.UNKNOWN_FLAG])
    # Only a dynamic root has further models for its parts.
    return True if is_root and has_parts else None


def _in_dynamic_graphs(ops: Ops) -> Array:
    return ops.attrs.where(lambda attr: attr[0] == _OWNER_IS_DYNAMIC and attr[1]).op


def _is_reshaped(own: Tensor, produced: Tensor | None) -> bool:
    if produced is None or not own.shape or own.shape == produced.shape:
        return False
    return not (own.is_unknown or produced.is_unknown) and own.elements == produced.elements


def _with_reshaped_inputs(graph: GraphData, described: Parts) -> GraphData:
    """Keep the tensors of those inputs that an operator sees in another shape than their producers give them."""
    nodes = graph.nodes_from(described.op)
    ports = rank_in_run(run_starts(nodes))
    edge = graph.edges_into(nodes, ports)
    fed = rows(edge != NONE)
    produced = graph.tensors_at(graph.edges.src[edge[fed]], graph.edges.port[edge[fed]])
    reshaped = fed[recurring.combined(_is_reshaped, described.values.take(fed), produced).where()]
    return graph.with_input_tensors(nodes[reshaped], ports[reshaped], described.values.take(reshaped))


class _Converter:
    def __init__(self, place: str, parts: Sequence[Model], bar: Any) -> None:
        self.place = place
        self.parts = {part.root.name: part for part in parts}
        self.bar = bar
        self.builder = GraphBuilder(place)
        self.batches: list[Batch] = []
        self.names: list[str] = []
        self.streams: list[Array] = []
        self.has_offsets = False
        self.input_tensors: list[Parts] = []
        self.called: set[tuple[Model, str]] = set()
        self.dynamic_parts: dict[int, Model] = {}

    def _read(self, model: Model, graphs: Sequence[GraphOutline]) -> Iterator[tuple[Spans, Array, Ops]]:
        """Yield the operators of these graphs in batches, each with the place of its graph."""
        sizes = ints([graph.ops.size for graph in graphs])
        graph_of = np.repeat(arange(len(graphs)), sizes)
        start = np.concatenate([graph.ops.start for graph in graphs])
        stop = np.concatenate([graph.ops.stop for graph in graphs])
        every = Spans.of(model.root.ops.wire, start, stop)
        cuts = rows(run_starts(np.cumsum(stop - start) // _BATCH_BYTES)).tolist()
        for first, end in pairwise([*cuts, every.size]):
            spans = every.take(slice(first, end))
            try:
                ops = model.reader.read(spans)
            except Damage as damage:
                graph = graph_of[first + damage.owner]
                position = first + damage.owner - offsets(sizes)[graph]
                raise self._damaged(graphs[graph], position, damage) from None
            self.bar.update(spans.size)
            yield spans, graph_of[first:end], ops

    def _damaged(self, graph: GraphOutline, position: int, damage: Damage) -> FormatError:
        after = ""
        if position:
            with suppress(DecodeError):
                after = f", after {outline.Named.FromString(graph.ops.content(position - 1)).name!r},"
        return FormatError(f"{self.place}: operator {position} of graph {graph.name!r}{after} is damaged: {damage}.")

    def _called_graph(self, model: Model, caller: str, name: str) -> GraphOutline:
        if name not in model.nested:
            cause = "which the file lacks. It is truncated, or holds only a part of a model"
        elif (model, name) in self.called:
            cause = "which another node owns"
        else:
            self.called.add((model, name))
            return model.nested[name]
        raise FormatError(f"{self.place}: node {caller!r} calls graph {name!r}, {cause}.")

    def _enter(self, model: Model, graph: GraphOutline, parent: int) -> _Entered:
        dynamic = _told_dynamic(graph.attrs, parent == NONE, bool(self.parts))
        part = self.parts.pop(graph.name, None)
        if part and dynamic is None:
            dynamic = any(len(_in_dynamic_graphs(ops)) for _, _, ops in self._read(model, [graph]))
        if part and not dynamic:
            # Only a static part's own model is sure to have its streams and events.
            model = part
            graph = part.root._replace(attrs=graph.attrs | part.root.attrs)
        row = self.builder.add_graph(graph.name, parent, bool(dynamic), graph.attrs)
        if part and dynamic:
            self.dynamic_parts[row] = part
        return _Entered(model, graph, row, dynamic is None)

    def _add_ops(self, ops: Ops, graph_rows: Array) -> int:
        first = self.builder.add_nodes(graph_rows.tolist(), ops.names, ops.types.decode().tolist())
        self.builder.add_inputs(first + ops.inputs.op, ops.inputs.values.decode().tolist())
        self.builder.add_outputs(first + ops.outputs.op, ops.outputs.values)
        indexed = ops.attrs.where(lambda attr: attr[0] != attributes.LINK_ORDER)
        self.builder.add_attrs(first + indexed.op, indexed.values)
        linked, attrs = ops.attrs.where(lambda attr: attr[0] == attributes.LINK_ORDER)
        links = recurring.converted(attrs, itemgetter(1))
        fits = rows(links.map(len, 0, np.int64) == np.bincount(ops.inputs.op, minlength=len(ops.names))[linked])
        self.builder.add_link_orders(first + linked[fits], links.take(fits))
        self.names += ops.names
        self.streams.append(ops.streams)
        self.has_offsets |= ops.has_offsets
        self.input_tensors.append(ops.input_tensors._replace(op=first + ops.input_tensors.op))
        return first

    def _add_graphs(self, model: Model, entered: Sequence[_Entered]) -> Iterator[_Pending]:
        graph_rows = ints([each.row for each in entered])
        for spans, graph_of, ops in self._read(model, [each.graph for each in entered]):
            first = self._add_ops(ops, graph_rows[graph_of])
            self.batches.append(Batch(spans, model.reader.codebook))
            model.register(ops, range(first, first + spans.size))
            for place in np.unique(graph_of[_in_dynamic_graphs(ops)]).tolist():
                if entered[place].asks_operators:
                    self.builder.mark_dynamic(entered[place].row)
            for op, graph in ops.subgraphs:
                nested = self._called_graph(model, ops.names[op], graph) if isinstance(graph, str) else graph
                yield _Pending(model, nested, first + op)

    def _register_part(self, part: Model, origins: range) -> None:
        """The model of a dynamic part repeats its graph's operators, under ids of its own."""
        by_name = {self.names[origin]: origin for origin in origins}
        for _, _, ops in self._read(part, [part.root]):
            part.register(ops, [by_name.get(name, NONE) for name in ops.names])

    def add_level(self, level: Sequence[_Pending]) -> Iterator[_Pending]:
        """Add some graphs and their nodes, and yield the graphs nested in them."""
        first = len(self.names)
        entered = [self._enter(*pending) for pending in level]
        for model, of_model in groupby(entered, lambda each: each.model):
            yield from self._add_graphs(model, list(of_model))
        for _, graph, row, _ in entered:
            if row in self.dynamic_parts:
                self._register_part(self.dynamic_parts[row], range(first, first + graph.ops.size))
            first += graph.ops.size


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
    total = sum(graph.ops.size for graph in (model.root, *model.nested.values()))
    with progress_bar("operators", total, unit_scale=True) as bar:
        converter = _Converter(place, parts, bar)
        level = [_Pending(model, model.root, NONE)]
        while level:
            level = list(converter.add_level(level))
    if not converter.batches:
        raise FormatError(f"{place}: its graph has no operators.")
    called = {name for _, name in converter.called}
    unused = [name for name in model.nested if name not in called]
    notes = []
    if unused:
        notes.append(f"No node calls {counted(len(unused), 'subgraph')}, such as {unused[0]!r}. They are left out.")
    store = OpStore(place, source.weights, converter.batches)
    source = replace(source, details=store, model_attrs=_model_attrs(model.attrs), notes=(*source.notes, *notes))
    graph = converter.builder.build(replace(source, atc_line=_atc_line(model.attrs)))
    graph = _with_reshaped_inputs(graph, Parts.joined(converter.input_tensors))
    node_of = positions_in(graph.nodes.origin, len(graph))
    store.indexed = {name: column.take(node_of) for name, column in graph.nodes.attrs.items()}
    streams = np.concatenate(converter.streams)[graph.nodes.origin]
    return graph.with_columns(stream=streams) if _has_streams(graph, source, streams, converter.has_offsets) else graph
