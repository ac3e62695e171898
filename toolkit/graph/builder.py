"""The one way from a reader's nodes to a checked `GraphData`."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

import numpy as np

from toolkit.errors import GraphError, did_you_mean
from toolkit.graph import attributes
from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Ints,
    arange,
    classes,
    filled,
    group_by,
    ints,
    lookup,
    mask_of,
    offsets,
    positions_in,
    rank_in_run,
    rows,
    run_starts,
    sort_order,
)
from toolkit.graph.column import Column, Text, objects
from toolkit.graph.data import GraphData, Graphs, Nodes
from toolkit.graph.edges import CONTROL, Edges
from toolkit.graph.engines import ENGINE_OF_LIB, ENGINES
from toolkit.graph.layout import arranged
from toolkit.graph.orders import require_acyclic
from toolkit.graph.source import Attrs, Source
from toolkit.graph.tensors import Tensor
from toolkit.words import counted

MAX_NODES = 5_000_000
MAX_NESTING = 100
MAX_PORT = 5_000_000

Input = tuple[str, int]
"""The producer's name and output port. The port is CONTROL on a control input; the name is empty if unconnected."""

_UNCONNECTED = -2
_ENGINE_ATTRS = (
    "_ge_attr_op_kernel_lib_name",
    "_lxfusion_engine_name",
    "_lxfusion_op_kernel_lib_name",
    "_specified_kernel_lib_name",
    "_specified_engine_name",
)


def recorded_engine(attrs: Attrs) -> str | None:
    """Read a node's engine from the attributes that GE leaves; the kernel library is the one kept up to date."""
    library, fused_engine, fused_library, asked_library, asked_engine = (attrs.get(name, "") for name in _ENGINE_ATTRS)
    engine = (
        ENGINE_OF_LIB.get(library)
        or fused_engine
        or ENGINE_OF_LIB.get(fused_library)
        or (asked_library and asked_engine)
    )
    return engine if engine in ENGINES else None


def indexed_attrs(attrs: Attrs) -> list[tuple[str, Any]]:
    """Return the attributes that become columns."""
    return [attr for attr in attrs.items() if attr[0] in attributes.INDEXED]


def _attr_key(attr: tuple[str, Any]) -> tuple[Any, ...]:
    name, value = attr
    kind = type(value)
    # Readers hand over one object for a list that recurs. Its id stays taken, as the builder keeps it.
    return (name, id(value)) if kind is list or kind is dict else (name, kind, value)


class _Entries:
    """Values of which a node may have any number. Those with the same key are held once."""

    def __init__(self, key: Callable[[Any], Hashable]) -> None:
        self._key = key
        self._nodes = array("i")
        self._codes = array("i")
        self._values: list[Any] = []
        self._code_of: dict[Hashable, int] = {}

    def _code(self, value: Any) -> int:
        if value is None:
            return NONE
        code = self._code_of.setdefault(self._key(value), len(self._values))
        if code == len(self._values):
            self._values.append(value)
        return code

    def add(self, node: int, values: Sequence[Any]) -> None:
        self._nodes.extend(repeat(node, len(values)))
        self._codes.extend(map(self._code, values))

    def add_column(self, nodes: Array, values: Column) -> None:
        self._nodes.frombytes(ints(nodes).tobytes())
        self._codes.frombytes(values.map(self._code, NONE, np.int32).tobytes())

    def finish(self) -> tuple[Ints, Column]:
        return np.array(self._nodes, np.int32), Column(np.array(self._codes, np.int32), objects(self._values))


class GraphBuilder:
    """Takes graphs and nodes in any order, the root graph first, and each graph's nodes in its list order.

    A reader calls `add_node` for each node. Or it calls `add_nodes` for many, and gives them their parts in columns,
    where `nodes` holds the origin that each row belongs to, in ascending order.
    """

    def __init__(self, place: str) -> None:
        self._place = place
        self._graphs: list[tuple[str, int, bool, Attrs]] = []
        self._depth: list[int] = []
        self._node_graph = array("i")
        self._names: list[str] = []
        self._types: list[str] = []
        self._inputs: list[Input] = []
        self._readers = array("i")
        self._link_orders = _Entries(id)
        self._attrs = _Entries(_attr_key)
        self._outputs = _Entries(lambda tensor: tensor)
        self._input_tensors = _Entries(lambda tensor: tensor)
        self._own_ports: list[int] = []

    def _fault(self, node: Any, cause: str) -> GraphError:
        graph_name = self._graphs[self._node_graph[node]][0]
        return GraphError(f"{self._place}: node {self._names[node]!r} of graph {graph_name!r} {cause}")

    def add_graph(self, name: str, parent: int = NONE, dynamic: bool = False, attrs: Attrs | None = None) -> int:
        """Add the root, or the next subgraph of the node `parent`."""
        depth = 0 if parent == NONE else self._depth[self._node_graph[parent]] + 1
        if depth > MAX_NESTING:
            raise GraphError(f"{self._place}: graph {name!r} is nested more than {MAX_NESTING} deep, the limit.")
        self._graphs.append((name, parent, dynamic, attrs or {}))
        self._depth.append(depth)
        return len(self._graphs) - 1

    def mark_dynamic(self, graph: int) -> None:
        name, parent, _, attrs = self._graphs[graph]
        self._graphs[graph] = (name, parent, True, attrs)

    def add_nodes(self, graphs: Iterable[int], names: Sequence[str], types: Iterable[str]) -> int:
        """Add nodes that have no parts yet, and return the origin of the first."""
        first = len(self._names)
        if first + len(names) > MAX_NODES:
            raise GraphError(f"{self._place}: has more than {MAX_NODES:,} nodes, the limit.")
        self._node_graph.extend(graphs)
        self._names += names
        self._types += types
        return first

    def add_node(
        self,
        graph: int,
        name: str,
        type: str,
        inputs: Sequence[Input] = (),
        attrs: Attrs | None = None,
        outputs: Sequence[Tensor | None] = (),
    ) -> int:
        """Add a node and return its origin. Of `attrs`, only those in `attributes.INDEXED` are kept here."""
        node = self.add_nodes([graph], [name], [type])
        self._readers.extend(repeat(node, len(inputs)))
        self._inputs += inputs
        self._attrs.add(node, indexed_attrs(attrs or {}))
        self._outputs.add(node, outputs)
        return node

    def add_inputs(self, nodes: Array, inputs: Iterable[Input]) -> None:
        self._readers.frombytes(ints(nodes).tobytes())
        self._inputs += inputs

    def add_link_orders(self, nodes: Array, link_orders: Column) -> None:
        """Each is parallel to its node's inputs: every edge's place among the consumers of its port."""
        self._link_orders.add_column(nodes, link_orders)

    def add_attrs(self, nodes: Array, attrs: Column) -> None:
        """Each value is the name and the value of an indexed attribute."""
        self._attrs.add_column(nodes, attrs)

    def add_outputs(self, nodes: Array, tensors: Column) -> None:
        self._outputs.add_column(nodes, tensors)

    def add_input_tensors(self, node: int, tensors: Mapping[int, Tensor]) -> None:
        """Give a node its own tensors for some of its data inputs, by port."""
        self._input_tensors.add(node, list(tensors.values()))
        self._own_ports += tensors

    def _attr_columns(self) -> dict[str, Column]:
        nodes, attrs = self._attrs.finish()
        numbers: dict[str, int] = {}
        for code, (name, value) in enumerate(attrs.values):
            numbers.setdefault(name, len(numbers))
            if not attributes.has_kind(value, attributes.INDEXED[name]):
                cause = f"has {name} = {value!r:.60}, which must be {attributes.INDEXED[name]}."
                raise self._fault(nodes[(attrs.codes == code).argmax()], cause)
        name_number = ints([numbers[name] for name, _ in attrs.values])
        values = objects([value for _, value in attrs.values])
        values_by_name = group_by(name_number, len(numbers))
        entries_by_name = group_by(name_number[attrs.codes], len(numbers))
        own_code = filled(len(values))
        columns = {}
        for name, number in numbers.items():
            own_values = values_by_name.of(number)
            own_code[own_values] = arange(len(own_values))
            entries = entries_by_name.of(number)
            codes = filled(len(self._names))
            codes[nodes[entries]] = own_code[attrs.codes[entries]]
            columns[name] = Column(codes, values[own_values])
        return columns

    def _coded_names(self) -> tuple[Text, Ints]:
        """Return the names, and the code of each input's producer. This is `Text.of`, with one dict for both."""
        names = self._names
        row_of = dict(zip(names, range(len(names)), strict=True))
        in_order = ints(sorted(row_of.values(), key=names.__getitem__))
        codes = positions_in(in_order, len(names))
        if len(row_of) < len(names):
            codes = codes[list(map(row_of.__getitem__, names))]
        row_of[""] = _UNCONNECTED
        producers = map(row_of.get, map(itemgetter(0), self._inputs), repeat(NONE))
        producer_codes = np.append(codes, [_UNCONNECTED, NONE])[np.fromiter(producers, np.int32, len(self._inputs))]
        return Text(codes, objects(names)[in_order]), ints(producer_codes)

    def _producers(self, name: Text, codes: Ints, graph: Ints, readers: Ints, is_control: Bools) -> Ints:
        """Look up each input's producer in its reader's graph. An unconnected input gets NONE."""
        in_order = sort_order(graph, name.codes)
        is_repeat = ~run_starts(graph[in_order], name.codes[in_order])
        if is_repeat.any():
            raise self._fault(in_order[is_repeat].min(), "is listed twice. Names must be unique within a graph.")
        first_key = graph.astype(np.int64) * len(name.values)
        place = np.searchsorted((first_key + name.codes)[in_order], first_key[readers] + codes)
        producers = in_order.take(place, mode="clip")
        exists = (name.codes[producers] == codes) & (graph[producers] == graph[readers])
        is_missing = ~exists & (is_control | (codes != _UNCONNECTED))
        if is_missing.any():
            entry = is_missing.argmax()
            producer = self._inputs[entry][0]
            hint = did_you_mean(producer, name.take(rows(graph == graph[readers[entry]])).decode().tolist())
            raise self._fault(readers[entry], f"reads {producer!r}, which is not a node of that graph.{hint}")
        return ints(np.where(exists, producers, NONE))

    def _ports(self) -> Ints:
        ports = list(map(itemgetter(1), self._inputs))
        highest = max(ports, default=0)
        if highest > MAX_PORT:
            entry = ports.index(highest)
            cause = f"reads port {highest} of {self._inputs[entry][0]!r}. Ports run from 0 to {MAX_PORT:,}."
            raise self._fault(self._readers[entry], cause)
        return ints(ports)

    def _links(self, readers: Ints) -> Array:
        """Return each input's recorded place among the consumers of its port, or NONE."""
        nodes, orders = self._link_orders.finish()
        code = filled(len(self._names))
        code[nodes] = orders.codes
        code = code[readers]
        lengths = ints(list(map(len, orders.values)))
        position = rank_in_run(run_starts(readers))
        index = np.where(position < lookup(lengths, code, 0), offsets(lengths)[code] + position, NONE)
        links = lookup(np.fromiter(chain.from_iterable(orders.values), np.int64), index)
        return np.where((links >= 0) & (links < MAX_PORT), links, NONE)

    def _edges(self, name: Text, producer_codes: Ints, graph: Ints) -> tuple[Edges, Ints]:
        """Return the edges, and each node's number of data inputs."""
        dst = np.array(self._readers, np.int32)
        port = self._ports()
        src = self._producers(name, producer_codes, graph, dst, port == CONTROL)
        data = rows(port != CONTROL)
        control = rows(port == CONTROL)
        control = control[classes(dst[control], src[control]).first]
        slot = filled(len(dst))
        for entries in (data, control):
            slot[entries] = rank_in_run(run_starts(dst[entries]))
        kept = rows((slot != NONE) & (src != NONE))
        link = self._links(dst)[kept]
        # Edges without a recorded place were linked last, in file order.
        edges = Edges(src, port, dst, slot).take(kept[sort_order(link == NONE, link)])
        return Edges.linked(edges), ints(np.bincount(dst[data], minlength=len(graph)))

    def _with_input_tensors(self, graph: GraphData) -> GraphData:
        nodes, tensors = self._input_tensors.finish()
        ports = np.array(self._own_ports, np.int64)
        is_beyond = ports >= graph.nodes.input_count[nodes]
        if is_beyond.any():
            entry = is_beyond.argmax()
            inputs = counted(int(graph.nodes.input_count[nodes[entry]]), "data input")
            raise self._fault(nodes[entry], f"has a tensor for input {ports[entry]}, but only {inputs}.")
        return graph.with_input_tensors(nodes, ports, tensors)

    def build(self, source: Source, engine: Text | None = None, **columns: Array) -> GraphData:
        """Check that every producer exists and that no graph has a cycle.

        `engine` and `columns` are further fields of `Nodes`, by origin. A given engine outranks a recorded one.
        """
        count = len(self._names)
        name, producer_codes = self._coded_names()
        node_graph = np.array(self._node_graph, np.int32)
        attrs = self._attr_columns()
        edges, input_count = self._edges(name, producer_codes, node_graph)
        engines = _recorded_engines(attrs, count)
        if engine is not None:
            engines = engines.assigned(rows(engine.present), engine.take(rows(engine.present)))
        output_nodes, tensors = self._outputs.finish()
        output_count = np.bincount(output_nodes, minlength=count)
        types = Text.of(self._types)
        nodes = Nodes.made(name, types, node_graph, _in_use(engines), input_count, output_count, tensors, attrs)
        nodes = replace(nodes, origin=arange(count), **columns)  # type: ignore[arg-type]
        names, parents, dynamic, graph_attrs = zip(*self._graphs, strict=True)
        graphs = Graphs(_distinct(names), ints(parents), np.array(dynamic, np.bool_), graph_attrs)
        graph, _ = arranged(self._with_input_tensors(GraphData(nodes, edges, graphs, source)))
        require_acyclic(graph)
        return graph


def _recorded_engines(attrs: Mapping[str, Column], count: int) -> Text:
    columns = {name: attrs[name] for name in _ENGINE_ATTRS if name in attrs}
    of_node, first = classes(filled(count), *(column.codes for column in columns.values()))
    engines = [recorded_engine({name: column[node] for name, column in columns.items()}) for node in first]
    return Text.of(engines).take(of_node)


def _in_use(text: Text) -> Text:
    is_used = mask_of(text.codes[text.present], len(text.values))
    return Text(lookup(offsets(is_used), text.codes), text.values[is_used])


def _distinct(names: Sequence[str]) -> tuple[str, ...]:
    """Views name models and shared nodes by graph, so a repeated graph name gets a suffix such as ``#2``."""
    taken: dict[str, int] = {}
    for name in names:
        unique = name
        while unique in taken:
            taken[name] += 1
            unique = f"{name}#{taken[name]}"
        taken[unique] = 1
    return tuple(taken)
