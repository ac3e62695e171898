"""Reading Graph JSON, a field of many nodes at a time."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import chain, compress, repeat
from operator import is_not, itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from toolkit.errors import FormatError, did_you_mean
from toolkit.formats import limits, recurring
from toolkit.formats.graph_json import fields
from toolkit.formats.graph_json.fields import ABSENT, INT32_MAX, Fault, Node
from toolkit.formats.input_file import InputFile
from toolkit.gc_pause import gc_paused
from toolkit.graph import attributes
from toolkit.graph.arrays import NONE, Array, Ints, arange, filled, ints, offsets, rows
from toolkit.graph.builder import GraphBuilder, Input, indexed_attrs
from toolkit.graph.column import Column, Text, objects
from toolkit.graph.data import UNSET, GraphData
from toolkit.graph.edges import CONTROL
from toolkit.graph.engines import ENGINES
from toolkit.graph.source import InputKind, NodeDetails, Source
from toolkit.progress import progress_bar

_BATCH_NODES = 10_000
"""Few enough to stay in the processor's cache from one field to the next."""
_NO_COST = (float("nan"), 0, 0, 0.0)
_AbsentType = type(ABSENT)

Plain = Callable[[Any], Any]
"""Turns the value of a recurring field into the types of JSON."""


def _read_input(text: str) -> Input:
    if text[:1] == "^":
        return text[1:], CONTROL
    producer, colon, port = text.rpartition(":")
    if port == "0" and colon:
        return producer, 0
    return (producer, int(port)) if colon and port.isdecimal() and len(port) < 20 else (text, 0)


def _as_dict(graph: Any) -> Any:
    if not isinstance(graph, fields.Graph):
        return graph
    return {key: value for key, value in msgspec.structs.asdict(graph).items() if value is not ABSENT}


class _Listed(NamedTuple):
    """A graph whose nodes are still to be read."""

    name: str
    row: int
    nodes: list[Any]


class _Batch:
    """Nodes that are read together, from one graph or several."""

    def __init__(self, nodes: list[Any], locate: Callable[[int, Any], str], plain: Plain) -> None:
        self._plain = plain
        self._locate = locate
        self.nodes = nodes
        if set(map(type, nodes)) != {Node}:
            self.nodes = list(map(self._record, range(len(nodes)), nodes))
        columns = zip(*map(msgspec.structs.astuple, self.nodes), strict=True)
        self._columns = dict(zip(fields.NODE_FIELDS, columns, strict=True))

    def error(self, row: Any, cause: object) -> FormatError:
        node = self.nodes[row]
        name = node.name if isinstance(node, Node) else node.get("name") if isinstance(node, dict) else None
        return FormatError(f"{self._locate(row, name)}: {cause}")

    def _record(self, row: int, node: Any) -> Any:
        if isinstance(node, Node):
            return node
        if not isinstance(node, dict) or not node.keys() <= fields.NODE_FIELDS.keys():
            self.check(row, fields.check_fields, node, fields.NODE_FIELDS)
        return Node(**node)

    def check(self, row: Any, read: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return read(*arguments)
        except Fault as fault:
            raise self.error(row, fault) from None

    def given(self, key: str) -> tuple[Ints, Sequence[Any]]:
        """Return the rows that have a field, and their values."""
        values: Sequence[Any] = self._columns[key]
        kinds = set(map(type, values))
        present = arange(len(values))
        if kinds == {_AbsentType}:
            return present[:0], []
        if _AbsentType in kinds:
            is_given = list(map(is_not, values, repeat(ABSENT)))
            present = rows(np.frombuffer(bytes(is_given), np.bool_))
            values = list(compress(values, is_given))
        if key not in fields.RECURRING_FIELDS and not kinds <= {fields.NODE_FIELDS[key], _AbsentType}:
            for row, value in zip(present, values, strict=True):
                self.check(row, fields.check_type, key, value, fields.NODE_FIELDS[key])
        return present, values

    def required_text(self, key: str) -> Sequence[str]:
        present, texts = self.given(key)
        if len(texts) < len(self.nodes):
            raise self.error(np.setdiff1d(arange(len(self.nodes)), present)[0], f"{key!r} is missing.")
        if not all(texts):
            raise self.error(texts.index(""), "its name and type must not be empty.")
        return texts

    def numbers(self, key: str, lowest: int) -> Ints:
        present, numbers = self.given(key)
        for number in set(numbers):
            if number != UNSET and not fields.is_int(number, lowest, INT32_MAX):
                raise self.error(present[numbers.index(number)], "its partition or stream is out of range.")
        column = filled(len(self.nodes), UNSET)
        column[present] = numbers
        return column

    def recurring(self, key: str, read: Callable[[Any], Any], default: Any) -> Column:
        """Read each distinct value of a field once."""
        present, values = self.given(key)
        if values and isinstance(values[0], msgspec.Raw):
            distinct = recurring.converted(recurring.by_key(values, map(bytes, values)), msgspec.json.decode)
        else:
            distinct = recurring.converted(recurring.by_content(values), self._plain)
        kind = fields.NODE_FIELDS[key]
        results: list[Any] = []
        try:
            for value in distinct.values.tolist():
                if type(value) is not kind:
                    fields.check_type(key, value, kind)
                results.append(read(value))
        except Fault as fault:
            raise self.error(present[(distinct.codes == len(results)).argmax()], fault) from None
        codes = filled(len(self.nodes), len(results))
        codes[present] = distinct.codes
        return Column(codes, objects([*results, default]))


class _Reader:
    def __init__(self, place: str, engines: Collection[str], plain: Plain) -> None:
        self.place = place
        self.plain = plain
        self.known_engines = engines
        self.builder = GraphBuilder(place)
        self.details: list[NodeDetails] = []
        self.engines: list[str | None] = []
        self.columns: dict[str, list[Array]] = defaultdict(list)

    def add_graph(self, graph: Any, parent: int) -> _Listed:
        where = "the root graph" if parent == NONE else "a subgraph"
        try:
            if isinstance(graph, dict) and graph.get("format", 1) not in fields.FORMATS:
                raise Fault(f"format {graph['format']!r} is unknown. This release reads formats 1 and 2.")
            fields.check_fields(graph, fields.ROOT_FIELDS if parent == NONE else fields.GRAPH_FIELDS, ("name", "nodes"))
            where = f"graph {graph['name']!r}"
            attrs = fields.read_attr(graph["attrs"]) if "attrs" in graph else {}
        except Fault as fault:
            raise FormatError(f"{self.place}: {where}: {fault}") from None
        dynamic = graph.get("dynamic", bool(attrs.get(attributes.UNKNOWN_FLAG)))
        return _Listed(graph["name"], self.builder.add_graph(graph["name"], parent, dynamic, attrs), graph["nodes"])

    def add_level(self, graphs: Sequence[_Listed], bar: Any) -> Iterator[_Listed]:
        """Add the nodes of some graphs, and yield the graphs that are nested in them."""
        nodes = list(chain.from_iterable(graph.nodes for graph in graphs))
        start = offsets(ints([len(graph.nodes) for graph in graphs]))
        owner = np.repeat(arange(len(graphs)), np.diff(start))
        graph_rows = ints([graph.row for graph in graphs])[owner]

        def locate(first: int, offset: int, name: Any) -> str:
            row = first + offset
            node = repr(name) if name else f"number {row - start[owner[row]]}"
            return f"{self.place}: graph {graphs[owner[row]].name!r}, node {node}"

        has_partition = np.zeros(len(nodes), np.bool_)
        names: list[str] = []
        for first in range(0, len(nodes), _BATCH_NODES):
            span = slice(first, first + _BATCH_NODES)
            batch = _Batch(nodes[span], partial(locate, first), self.plain)
            names += batch.required_text("name")
            origin = self.builder.add_nodes(graph_rows[span].tolist(), names[span], batch.required_text("type"))
            self._add_inputs(batch, origin)
            self._add_details(batch, origin)
            self._add_columns(batch)
            has_partition[first + batch.given("partition")[0]] = True
            for row, subgraphs in zip(*batch.given("subgraphs"), strict=True):
                yield from (self.add_graph(_as_dict(graph), origin + int(row)) for graph in subgraphs)
            bar.update(len(batch.nodes))
        lacks_partition = ~has_partition & np.isin(owner, owner[has_partition])
        if lacks_partition.any():
            row = int(lacks_partition.argmax())
            raise FormatError(f"{locate(0, row, names[row])}: has no partition, while other nodes do.")

    def _add_inputs(self, batch: _Batch, origin: int) -> None:
        present, lists = batch.given("inputs")
        readers = np.repeat(present, ints(list(map(len, lists))))
        texts = list(chain.from_iterable(lists))
        if set(map(type, texts)) != {str}:
            for row, text in zip(readers, texts, strict=True):
                if not isinstance(text, str):
                    raise batch.error(row, f"an input must be a string such as 'producer:0', not {text!r:.60}.")
        self.builder.add_inputs(origin + readers, map(_read_input, texts))

    def _add_details(self, batch: _Batch, origin: int) -> None:
        outputs = batch.recurring("outputs", fields.read_outputs, ([], {}))
        owners, tensors = recurring.flattened(recurring.converted(outputs, itemgetter(0)))
        self.builder.add_outputs(origin + owners, tensors)

        attrs = batch.recurring("attrs", fields.read_node_attrs, {})
        owners, indexed = recurring.flattened(recurring.converted(attrs, indexed_attrs))
        self.builder.add_attrs(origin + owners, indexed)
        link_orders = recurring.converted(attrs, lambda own: own.get(attributes.LINK_ORDER))
        self.builder.add_link_orders(origin + arange(len(attrs)), link_orders)

        input_tensors = batch.recurring("input_tensors", fields.read_input_tensors, {})
        for row in rows(input_tensors.where()).tolist():
            self.builder.add_input_tensors(origin + row, input_tensors[row])

        input_attrs = batch.recurring("input_attrs", fields.read_input_attrs, {})
        output_attrs = recurring.converted(outputs, itemgetter(1))
        output_attrs = output_attrs.take(np.where(output_attrs.where(), arange(len(outputs)), NONE))
        memory = batch.recurring("memory", fields.read_memory, None)
        self.details += recurring.combined(_details, attrs, input_attrs, output_attrs, memory).decode().tolist()

    def _add_columns(self, batch: _Batch) -> None:
        present, engines = batch.given("engine")
        for engine in dict.fromkeys(engines):
            if engine not in self.known_engines:
                hint = did_you_mean(engine, self.known_engines) or f" Known: {sorted(self.known_engines)}."
                raise batch.error(present[engines.index(engine)], f"unknown engine {engine!r}.{hint}")
        by_row = np.full(len(batch.nodes), None)
        by_row[present] = objects(engines)
        self.engines += by_row.tolist()
        self.columns["partition"].append(batch.numbers("partition", UNSET))
        self.columns["stream"].append(batch.numbers("stream", NONE))
        costs = batch.recurring("cost", fields.read_cost, _NO_COST)
        table = np.fromiter(chain.from_iterable(costs.values), np.float64).reshape(-1, len(_NO_COST))
        for name, column in zip(fields.COST_FIELDS.values(), table.T, strict=True):
            self.columns[name].append((column if name.endswith("_us") else ints(column))[costs.codes])

    def build(self, source: Source) -> GraphData:
        columns = {name: np.concatenate(parts) for name, parts in self.columns.items()}
        return self.builder.build(source, Text.of(self.engines), **columns)


def _details(attrs: Any, input_attrs: Any, output_attrs: Any, memory: Any) -> NodeDetails:
    return NodeDetails(attrs, input_attrs, output_attrs or {}, memory)


def _read_source(root: dict[str, Any], place: str, path: Path | None, details: list[NodeDetails]) -> Source:
    try:
        model_attrs = fields.read_attr(root.get("model_attrs", {}))
    except Fault as fault:
        raise FormatError(f"{place}: model_attrs: {fault}") from None
    kinds = [kind.value for kind in InputKind]
    origin = root.get("origin", InputKind.GRAPH_JSON.value)
    if origin not in kinds:
        raise FormatError(f"{place}: 'origin' must be one of {kinds}, not {origin!r:.60}.")
    options = dict(root.get("options", {}))
    if not all(isinstance(text, str) for pair in options.items() for text in pair):
        raise FormatError(f"{place}: 'options' maps GE's option names to strings; found {options!r:.80}.")
    notes = tuple(map(str, root.get("notes", ())))
    from_compiler = root.get("from_compiler", False)
    return Source(
        "Graph JSON", path, details, model_attrs, notes, from_compiler, kind=InputKind(origin), options=options
    )


@gc_paused()
def from_dict(
    root: Any, path: Path | None = None, engines: Collection[str] = ENGINES, plain: Plain = lambda value: value
) -> GraphData:
    """Read a Graph JSON object. The result shares nothing with it."""
    reader = _Reader(str(path) if path else "Graph JSON", engines, plain)
    level = [reader.add_graph(root, NONE)]
    with progress_bar("nodes", None, unit_scale=True) as bar:
        while level:
            level = list(reader.add_level(level, bar))
    return reader.build(_read_source(root, reader.place, path, reader.details))


def read_if_regular(file: InputFile) -> GraphData | None:
    """Read a file of strict JSON that has only the fields of Graph JSON. Any other needs a general parser."""
    text = file.whole_text("the JSON text", limits.MAX_JSON_BYTES)
    try:
        return from_dict(_as_dict(msgspec.json.decode(text, type=fields.Graph)), file.path)
    except (msgspec.DecodeError, RecursionError):
        return None
