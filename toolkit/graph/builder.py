"""The one way from a reader's nodes to a checked `GraphData`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from toolkit.errors import GraphError, did_you_mean
from toolkit.graph import attributes
from toolkit.graph.arrays import NONE, filled, int_columns, ints, sort_order
from toolkit.graph.column import Column, Text, objects
from toolkit.graph.data import UNSET, GraphData, Graphs, Nodes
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


class Cost(NamedTuple):
    us: float = float("nan")
    cube: int = 0
    vector: int = 0
    memory_us: float = 0.0


NO_COST = Cost()


def recorded_engine(attrs: Attrs) -> str | None:
    """Read a node's engine from the attributes that GE leaves; the kernel library is the one kept up to date."""
    engine = (
        ENGINE_OF_LIB.get(attrs.get("_ge_attr_op_kernel_lib_name", ""))
        or attrs.get("_lxfusion_engine_name")
        or ENGINE_OF_LIB.get(attrs.get("_lxfusion_op_kernel_lib_name", ""))
        or (attrs.get("_specified_kernel_lib_name") and attrs.get("_specified_engine_name"))
    )
    return engine if engine in ENGINES else None


class _SparseColumn:
    """Collects one attribute of the nodes that have it."""

    def __init__(self) -> None:
        self.rows: list[int] = []
        self.codes: list[int] = []
        self.values: list[Any] = []
        self.code_of: dict[Any, int] = {}

    def add(self, row: int, value: Any) -> bool:
        """Store the value, and tell whether it is the first of its kind."""
        kind = type(value)
        # Readers hand over one object for a list that recurs. Its id stays taken, as `values` keeps it.
        key = id(value) if kind is list or kind is dict else (kind, value)
        code = self.code_of.get(key)
        is_new = code is None
        if code is None:
            code = self.code_of[key] = len(self.values)
            self.values.append(value)
        self.rows.append(row)
        self.codes.append(code)
        return is_new

    def finish(self, count: int) -> Column:
        codes = filled(count)
        codes[self.rows] = self.codes
        return Column(codes, objects(self.values))


class GraphBuilder:
    """Takes graphs and nodes in any order, the root graph first, and each graph's nodes in its list order."""

    def __init__(self, place: str) -> None:
        self._place = place
        self._graphs: list[tuple[str, int, bool, Attrs]] = []
        self._depth: list[int] = []
        self._ids: list[dict[str, int]] = []
        self._node_graph: list[int] = []
        self._names: list[str] = []
        self._types: list[str] = []
        self._engines: list[str | None] = []
        self._numbers: list[int] = []  # six per node, see `add_node`
        self._cost_us: list[float] = []
        self._memory_us: list[float] = []
        self._producers: list[str] = []
        self._links: list[int] = []  # four per edge: port, consumer, slot, link order
        self._tensor_code: dict[Tensor, int] = {}
        self._tensors: list[int] = []
        self._input_tensors: list[int] = []  # three per input that has its own: node, port, tensor
        self._attrs: dict[str, _SparseColumn] = {}

    def _fault(self, graph: int, node_name: str, cause: str) -> GraphError:
        return GraphError(f"{self._place}: node {node_name!r} of graph {self._graphs[graph][0]!r} {cause}")

    def add_graph(self, name: str, parent: int = NONE, dynamic: bool = False, attrs: Attrs | None = None) -> int:
        """Add the root, or the next subgraph of the node `parent`."""
        depth = 0 if parent == NONE else self._depth[self._node_graph[parent]] + 1
        if depth > MAX_NESTING:
            raise GraphError(f"{self._place}: graph {name!r} is nested more than {MAX_NESTING} deep, the limit.")
        self._graphs.append((name, parent, dynamic, attrs or {}))
        self._depth.append(depth)
        self._ids.append({})
        return len(self._graphs) - 1

    def add_node(
        self,
        graph: int,
        name: str,
        type: str,
        inputs: Iterable[Input] = (),
        attrs: Attrs | None = None,
        outputs: Sequence[Tensor | None] = (),
        *,
        engine: str | None = None,
        link_order: Sequence[int] = (),
        partition: int = UNSET,
        stream: int = UNSET,
        cost: Cost = NO_COST,
    ) -> int:
        """Add a node and return its origin. Of `attrs`, only those in `attributes.INDEXED` are kept here.

        `link_order` is parallel to `inputs`: each edge's place among the consumers of its port.
        """
        node = len(self._names)
        if node >= MAX_NODES:
            raise GraphError(f"{self._place}: has more than {MAX_NODES:,} nodes, the limit.")
        if self._ids[graph].setdefault(name, node) != node:
            raise self._fault(graph, name, "is listed twice. Names must be unique within a graph.")
        self._node_graph.append(graph)
        self._names.append(name)
        self._types.append(type)
        if attrs:
            self._add_attrs(node, attrs)
        self._engines.append(engine or (recorded_engine(attrs) if attrs else None))
        input_count = self._add_inputs(node, inputs, link_order)
        self._numbers += (input_count, len(outputs), partition, stream, cost.cube, cost.vector)
        self._cost_us.append(cost.us)
        self._memory_us.append(cost.memory_us)
        code = self._tensor_code
        self._tensors += [NONE if tensor is None else code.setdefault(tensor, len(code)) for tensor in outputs]
        return node

    def add_input_tensors(self, node: int, tensors: Mapping[int, Tensor]) -> None:
        """Give a node its own tensors for some of its data inputs, by port."""
        input_count = self._numbers[6 * node]
        for port, tensor in tensors.items():
            if not 0 <= port < input_count:
                cause = f"has a tensor for input {port}, but only {counted(input_count, 'data input')}."
                raise self._fault(self._node_graph[node], self._names[node], cause)
            self._input_tensors += (node, port, self._tensor_code.setdefault(tensor, len(self._tensor_code)))

    def _add_attrs(self, node: int, attrs: Attrs) -> None:
        for key, value in attrs.items():
            kind = attributes.INDEXED.get(key)
            if kind is None:
                continue
            if key not in self._attrs:
                self._attrs[key] = _SparseColumn()
            if self._attrs[key].add(node, value) and not attributes.has_kind(value, kind):
                cause = f"has {key} = {value!r:.60}, which must be {kind}."
                raise self._fault(self._node_graph[node], self._names[node], cause)

    def _add_inputs(self, node: int, inputs: Iterable[Input], link_order: Sequence[int]) -> int:
        data_ports = 0
        controls: set[str] = set()
        for position, (producer, port) in enumerate(inputs):
            if port == CONTROL:
                if producer in controls:
                    continue
                slot = len(controls)
                controls.add(producer)
            else:
                slot = data_ports
                data_ports += 1
                if not producer:
                    continue
                if not 0 <= port <= MAX_PORT:
                    cause = f"reads port {port} of {producer!r}. Ports run from 0 to {MAX_PORT:,}."
                    raise self._fault(self._node_graph[node], self._names[node], cause)
            link = link_order[position] if position < len(link_order) else NONE
            self._producers.append(producer)
            self._links += (port, node, slot, link if 0 <= link < MAX_PORT else NONE)
        return data_ports

    def _resolve_edges(self) -> Edges:
        port, dst, slot, link = ints(self._links).reshape(-1, 4).T
        ids = self._ids
        owners = ints(self._node_graph)[dst].tolist()
        src = ints([ids[owner].get(producer, NONE) for owner, producer in zip(owners, self._producers, strict=True)])
        if (src == NONE).any():
            edge = int((src == NONE).argmax())
            producer = self._producers[edge]
            owner = owners[edge]
            cause = f"reads {producer!r}, which is not a node of that graph.{did_you_mean(producer, ids[owner])}"
            raise self._fault(owner, self._names[dst[edge]], cause)
        # Edges without a recorded place were linked last, in file order.
        return Edges.linked(Edges(src, port, dst, slot).take(sort_order(link == NONE, link)))

    def build(self, source: Source) -> GraphData:
        """Check that every producer exists and that no graph has a cycle."""
        count = len(self._names)
        input_count, output_count, partition, stream, cube, vector = int_columns(self._numbers, 6)
        nodes = Nodes(
            name=Text.of(self._names),
            type=Text.of(self._types),
            graph=ints(self._node_graph),
            engine=Text.of(self._engines),
            input_count=input_count,
            output_count=output_count,
            tensors=Column(ints(self._tensors), objects(self._tensor_code)),
            attrs={key: column.finish(count) for key, column in self._attrs.items()},
            origin=np.arange(count, dtype=np.int32),
            partition=partition,
            stream=stream,
            cost_us=np.array(self._cost_us, np.float64),
            cube=cube,
            vector=vector,
            memory_us=np.array(self._memory_us, np.float64),
        )
        names, parents, dynamic, attrs = zip(*self._graphs, strict=True)
        graphs = Graphs(_distinct(names), ints(parents), np.array(dynamic, np.bool_), attrs)
        graph = GraphData(nodes, self._resolve_edges(), graphs, source)
        readers, ports, codes = int_columns(self._input_tensors, 3)
        graph, _ = arranged(graph.with_input_tensors(readers, ports, replace(nodes.tensors, codes=codes)))
        require_acyclic(graph)
        return graph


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
