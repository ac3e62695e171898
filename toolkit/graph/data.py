"""A model as columns: the root graph and all nested graphs in one set of arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from toolkit.graph import optypes
from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Floats,
    Groups,
    Ints,
    filled,
    first_by,
    group_by,
    ints,
    lookup,
    mask_of,
    offsets,
    rows,
    sort_order,
    spans,
)
from toolkit.graph.column import Column, Text
from toolkit.graph.edges import CONTROL, Adjacency, Edges
from toolkit.graph.source import Attrs, InputKind, NodeDetails, Source
from toolkit.graph.tensors import Tensor

UNSET = int(np.iinfo(np.int32).min)
"""In `partition` and `stream`: the file does not say."""

# Keys in `Nodes.attrs` under which a stage sets the attributes of a node's ports, as a dict by port.
INPUT_ATTRS, OUTPUT_ATTRS = "<input_attrs>", "<output_attrs>"


class Graphs(NamedTuple):
    """One row per graph. The root is row 0; the graphs of one parent stand in the order it lists them."""

    name: tuple[str, ...]
    parent: Ints
    """The node that owns the graph; NONE for the root."""
    dynamic: Bools
    attrs: tuple[Attrs, ...]

    def take(self, index: Array) -> Graphs:
        picked = index.tolist()
        names = tuple(map(self.name.__getitem__, picked))
        attrs = tuple(map(self.attrs.__getitem__, picked))
        return Graphs(names, self.parent[index], self.dynamic[index], attrs)

    def joined(self, other: Graphs) -> Graphs:
        parent = np.concatenate([self.parent, other.parent])
        dynamic = np.concatenate([self.dynamic, other.dynamic])
        return Graphs(self.name + other.name, ints(parent), dynamic, self.attrs + other.attrs)

    def with_attrs(self, row: int, added: Attrs) -> Graphs:
        return self._replace(attrs=(*self.attrs[:row], {**self.attrs[row], **added}, *self.attrs[row + 1 :]))

    def flag(self, name: str) -> Bools:
        if name not in chain.from_iterable(filter(None, self.attrs)):  # it seldom is, and there can be many graphs
            return np.zeros(len(self.attrs), np.bool_)
        return np.array([bool(attrs.get(name)) for attrs in self.attrs], np.bool_)


@dataclass(frozen=True, eq=False)
class Nodes:
    """One row per node."""

    name: Text
    type: Text
    graph: Ints
    """The row in `Graphs` of the graph that directly holds the node."""
    engine: Text
    input_count: Ints
    """Data input ports, connected or not."""
    output_count: Ints
    """The outputs that have a descriptor."""
    tensors: Column
    """The `Tensor` of each of those outputs, node after node."""
    attrs: Mapping[str, Column]
    """The indexed attributes that any node has, and all that a stage has set. A column overrides the source."""
    origin: Ints
    """The row in `Source.details`; NONE for a node that a stage made."""
    partition: Ints
    stream: Ints
    """GE's recorded stream id. UNSET throughout if the graph has not been through stream assignment."""
    cost_us: Floats
    """NaN if the node has no cost of its own."""
    cube: Ints
    vector: Ints
    memory_us: Floats
    """How much of its own cost the node would take if only memory bandwidth counted."""
    input_tensors: Column = field(default_factory=lambda: Column.absent(0))
    """Per data input port, node after node, the node's own view of that input. Absent where the producer's holds,
    and without any rows if it holds everywhere. A stage that changes `input_count` must set this too."""

    @classmethod
    def made(
        cls,
        name: Text,
        type: Text,
        graph: Array,
        engine: Text,
        input_count: Array | None = None,
        output_count: Array | None = None,
        tensors: Column | None = None,
        attrs: Mapping[str, Column] | None = None,
    ) -> Nodes:
        """Return nodes that a stage adds."""
        count = len(name)
        zeros = filled(count, 0)
        unset = filled(count, UNSET)
        return cls(
            name=name,
            type=type,
            graph=ints(graph),
            engine=engine,
            input_count=zeros if input_count is None else ints(input_count),
            output_count=zeros if output_count is None else ints(output_count),
            tensors=Column.absent(0) if tensors is None else tensors,
            attrs=attrs or {},
            origin=filled(count),
            partition=unset,
            stream=unset,
            cost_us=np.full(count, np.nan),
            cube=zeros,
            vector=zeros,
            memory_us=np.zeros(count),
        )

    def __len__(self) -> int:
        return len(self.graph)

    def attr(self, name: str) -> Column:
        return self.attrs[name] if name in self.attrs else Column.absent(len(self))

    def _row_columns(self) -> dict[str, Any]:
        others = ("tensors", "input_tensors", "attrs")
        return {name: getattr(self, name) for name in self.__dataclass_fields__ if name not in others}

    def all_input_tensors(self) -> Column:
        """Return `input_tensors` with a row for every port."""
        return self.input_tensors if len(self.input_tensors) else Column.absent(int(self.input_count.sum()))

    def take(self, index: Array) -> Nodes:
        index = index.astype(np.intp)  # or numpy converts it again for every column
        ports = spans(offsets(self.output_count)[index], self.output_count[index])
        input_tensors = self.input_tensors
        if len(input_tensors):
            input_tensors = input_tensors.take(spans(offsets(self.input_count)[index], self.input_count[index]))
        return Nodes(
            tensors=self.tensors.take(ports),
            input_tensors=input_tensors,
            attrs={name: column.take(index) for name, column in self.attrs.items()},
            **{name: column.take(index) for name, column in self._row_columns().items()},
        )

    def joined(self, other: Nodes) -> Nodes:
        def join(name: str) -> Any:
            own = getattr(self, name)
            added = getattr(other, name)
            return own.joined(added) if isinstance(own, Column) else np.concatenate([own, added])

        attrs = {name: self.attr(name).joined(other.attr(name)) for name in {**self.attrs, **other.attrs}}
        columns = {name: join(name) for name in (*self._row_columns(), "tensors")}
        if len(self.input_tensors) or len(other.input_tensors):
            columns["input_tensors"] = self.all_input_tensors().joined(other.all_input_tensors())
        return Nodes(attrs=attrs, **columns)


@dataclass(frozen=True, eq=False)
class GraphData:
    """An immutable model.

    Nodes stand in *model order*: each graph's nodes in its list order, and each node followed at once by the nodes
    of its nested graphs. A node's id is its row. Graphs stand in the order in which that walk enters them.
    `layout.arranged` establishes both.
    """

    nodes: Nodes
    edges: Edges
    graphs: Graphs
    source: Source

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def name(self) -> str:
        return self.graphs.name[0]

    @property
    def place(self) -> str:
        """The file or graph, for the start of an error message."""
        return self.source.describe(self.name)

    @cached_property
    def incoming(self) -> Adjacency:
        """Each node's producers: data inputs by port, then control inputs."""
        edges = self.edges
        start, edge = group_by(edges.dst, len(self), sort_order(edges.is_control, edges.slot))
        return Adjacency(start, edge, edges.src.take(edge))

    @cached_property
    def outgoing(self) -> Adjacency:
        """Each node's consumers: by output port and link order, then control successors."""
        start, edge = group_by(self.edges.src, len(self))
        return Adjacency(start, edge, self.edges.dst.take(edge))

    @cached_property
    def members(self) -> Groups:
        """The direct nodes of each graph, in list order."""
        return group_by(self.nodes.graph, len(self.graphs.name))

    @cached_property
    def subgraphs(self) -> Groups:
        """The nested graphs of each node."""
        return group_by(self.graphs.parent, len(self), rows(self.graphs.parent != NONE))

    @cached_property
    def outer_graph(self) -> Ints:
        """The graph that holds each graph's parent; NONE for the root."""
        return lookup(self.nodes.graph, self.graphs.parent)

    @cached_property
    def has_subgraphs(self) -> Bools:
        return mask_of(self.graphs.parent[1:], len(self))

    @cached_property
    def is_source(self) -> Bools:
        """Nodes with no producer of either kind."""
        return ~mask_of(self.edges.dst, len(self))

    @cached_property
    def is_input(self) -> Bools:
        """Data, constants and variables without producers. They join no partition."""
        return self.is_source & self.nodes.type.isin(optypes.INPUT)

    @cached_property
    def inputs(self) -> Ints:
        """The data nodes of the root graph, in list order."""
        return rows((self.nodes.graph == 0) & self.nodes.type.isin(optypes.DATA))

    @cached_property
    def is_back_edge(self) -> Bools:
        """Data edges that feed the next iteration of a v1 loop. No order counts them."""
        return self.nodes.type.isin(optypes.NEXT_ITERATION).take(self.edges.src) & ~self.edges.is_control

    @cached_property
    def output_start(self) -> Ints:
        """Where each node's outputs start in `nodes.tensors`."""
        return offsets(self.nodes.output_count)

    @cached_property
    def input_start(self) -> Ints:
        """Where each node's inputs start in `nodes.input_tensors`."""
        return offsets(self.nodes.input_count)

    @cached_property
    def edge_tensors(self) -> Column:
        """Each edge's tensor as its reader sees it: the reader's own, else the producer's. Absent on control edges."""
        produced = self.tensors_at(self.edges.src, self.edges.port)
        if not len(self.nodes.input_tensors):
            return produced
        data = rows(~self.edges.is_control)
        own = self.nodes.input_tensors.take(self.input_start[self.edges.dst[data]] + self.edges.slot[data])
        return produced.assigned(data[own.present], own.take(rows(own.present)))

    def own_inputs(self, node: int) -> dict[int, Tensor]:
        """Return, by port, the inputs for which the node has a tensor of its own."""
        if not len(self.nodes.input_tensors):
            return {}
        ports = range(self.input_start[node], self.input_start[node + 1])
        tensors = (self.nodes.input_tensors[port] for port in ports)
        return {port: tensor for port, tensor in enumerate(tensors) if tensor is not None}

    def with_input_tensors(self, nodes: Array, ports: Array, tensors: Column) -> GraphData:
        """Give input `ports[i]` of `nodes[i]` its own `tensors[i]`. An absent one goes back to the producer's.

        The tensors stay with the ports when edges are moved. So before a view is removed, its readers keep their
        shapes by ``graph.with_input_tensors(edges.dst[read], edges.slot[read], graph.edge_tensors.take(read))``.
        """
        if not len(nodes):
            return self
        own = self.nodes.all_input_tensors().assigned(self.input_start[nodes] + ports, tensors)
        return replace(self, nodes=replace(self.nodes, input_tensors=own))

    @cached_property
    def has_inferred_shapes(self) -> bool:
        """False for GE's graph before shape inference, in which an empty shape is no scalar but says nothing."""
        if self.source.kind not in (InputKind.GE_DUMP, InputKind.AIR):
            return True
        computed = np.repeat(~self.nodes.type.isin(optypes.INPUT | {optypes.NET_OUTPUT}), self.nodes.output_count)
        is_told = self.nodes.tensors.where(lambda tensor: tensor.shape or tensor.origin_shape is not None)
        # A parser may give a few operators their shapes.
        return bool(2 * np.count_nonzero(is_told & computed) >= np.count_nonzero(computed))

    def tensors_at(self, nodes: Array, ports: Array) -> Column:
        described = (ports >= 0) & (ports < self.nodes.output_count.take(nodes))
        return self.nodes.tensors.take(np.where(described, self.output_start.take(nodes) + ports, NONE))

    def outputs(self, node: int) -> list[Tensor | None]:
        return [self.nodes.tensors[port] for port in range(self.output_start[node], self.output_start[node + 1])]

    def first_output(self, node: int) -> Tensor | None:
        return next(iter(self.outputs(node)), None)

    def data_producers(self, node: int) -> Ints:
        return self.incoming.of(node)[self.edges.port[self.incoming.edges_of(node)] != CONTROL]

    def control_producers(self, node: int) -> Ints:
        return self.incoming.of(node)[self.edges.port[self.incoming.edges_of(node)] == CONTROL]

    @cached_property
    def _edge_of_input(self) -> Ints:
        data = np.flatnonzero(~self.edges.is_control)
        by_port = filled(self.input_start[-1])
        by_port[self.input_start.take(self.edges.dst[data]) + self.edges.slot[data]] = data
        return by_port

    def edges_into(self, nodes: Array, ports: Array) -> Ints:
        """Return the data edge that feeds each of these input ports, or NONE."""
        exists = (nodes != NONE) & (ports >= 0) & (ports < self.nodes.input_count[nodes])
        return lookup(self._edge_of_input, np.where(exists, self.input_start[nodes] + ports, NONE))

    def nodes_from(self, origins: Array) -> Ints:
        """Return the node that each origin has become, or NONE."""
        kept = rows(self.nodes.origin != NONE)
        node = filled(max(int(self.nodes.origin.max(initial=NONE)), int(origins.max(initial=NONE))) + 1)
        node[self.nodes.origin[kept]] = kept
        return lookup(node, origins)

    def first_of_type(self, type: str) -> Ints:
        """Return, per graph, its first node of this type, or NONE."""
        typed = rows(self.nodes.type.equals(type))
        return first_by(self.nodes.graph[typed], typed, len(self.graphs.name))

    def sum_over_outputs(self, per_tensor: Array) -> Floats:
        """Add up, per node, a value given for each row of `nodes.tensors`."""
        owner = np.repeat(np.arange(len(self)), self.nodes.output_count)
        return np.bincount(owner, per_tensor, len(self)).astype(np.float64)

    def any_output(self, per_tensor: Bools) -> Bools:
        """Mark the nodes for which a test, given for each row of `nodes.tensors`, holds on some output."""
        return np.diff(offsets(per_tensor).take(self.output_start)) > 0

    def attr(self, name: str) -> Column:
        """Return an indexed attribute of every node."""
        return self.nodes.attr(name)

    def attr_of(self, node: int, name: str) -> Any:
        """Return an indexed attribute of one node, or None. Unlike `attr`, it never builds a column."""
        return self.nodes.attrs[name][node] if name in self.nodes.attrs else None

    def flag(self, name: str) -> Bools:
        """Mark the nodes on which an indexed attribute is true or not empty."""
        return self.nodes.attrs[name].where() if name in self.nodes.attrs else np.zeros(len(self), np.bool_)

    def has(self, *names: str) -> Bools:
        """Mark the nodes that have any of these indexed attributes, whatever the value."""
        marked = np.zeros(len(self), np.bool_)
        for name in self.nodes.attrs.keys() & names:
            marked |= self.nodes.attrs[name].present
        return marked

    def number(self, name: str, missing: int = NONE) -> Array:
        """Return an indexed attribute as int64, with `missing` where it is absent or not an integer."""
        return self.attr(name).map(
            lambda value: value if isinstance(value, int) and -(2**63) <= value < 2**63 else missing, missing, np.int64
        )

    def details(self, node: int) -> NodeDetails:
        """Decode all attributes of one node, with the changes that stages have made."""
        origin = self.nodes.origin[node]
        stored = self.source.details[origin] if origin != NONE else NodeDetails({})
        attrs = dict(stored.attrs)
        for name, column in self.nodes.attrs.items():
            if column.codes[node] == NONE:
                attrs.pop(name, None)
            else:
                attrs[name] = column[node]
        inputs = attrs.pop(INPUT_ATTRS, stored.input_attrs)
        outputs = attrs.pop(OUTPUT_ATTRS, stored.output_attrs)
        return NodeDetails(attrs, inputs, outputs, stored.memory)

    def _with_same_shape(self, **changes: Any) -> GraphData:
        changed = replace(self, **changes)
        # These depend only on edges, nesting, types and tensors, which the callers leave alone.
        vars(changed).update({name: value for name, value in vars(self).items() if name not in vars(changed)})
        return changed

    def with_columns(self, **columns: Any) -> GraphData:
        """Replace node columns that do not shape the graph: engine, attrs, partition, stream and the costs."""
        return self._with_same_shape(nodes=replace(self.nodes, **columns))

    def with_attrs(self, columns: Mapping[str, Column]) -> GraphData:
        return self.with_columns(attrs={**self.nodes.attrs, **columns})

    def with_attr_on(self, nodes: Array, name: str, value: Any) -> GraphData:
        """Set one attribute to one value on some nodes."""
        if not len(nodes):
            return self
        return self.with_attrs({name: self.attr(name).with_value(nodes, value)})

    def without_attrs(self, names: Iterable[str]) -> GraphData:
        return self.with_attrs({name: Column.absent(len(self)) for name in names if name in self.nodes.attrs})

    def with_graphs(self, graphs: Graphs) -> GraphData:
        """Replace the graphs' names, flags or attributes, but not their parents."""
        return self._with_same_shape(graphs=graphs)
