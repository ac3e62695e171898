"""The graph while it is being prepared."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Array, Bools, Ints, arange, filled, first_by, ints, last_by, lookup, positions_in
from toolkit.graph.attributes import PARENT_INDEX
from toolkit.graph.column import Column
from toolkit.graph.data import GraphData
from toolkit.graph.edges import Edges
from toolkit.graph.orders import is_topological, topological_order
from toolkit.pipeline.prepare.families import CONSTANTS
from toolkit.pipeline.prepare.scopes import scope_codes
from toolkit.pipeline.shapes.unknown_nodes import has_unknown_shape
from toolkit.schedule.data import Decisions
from toolkit.schedule.rules import PrepareRule

NO_PAIRS = (filled(0), filled(0))


@dataclass(frozen=True, eq=False)
class Draft:
    """No node changes its row: one that is gone only loses its edges, and inserted nodes follow the input's."""

    graph: GraphData
    input_count: int
    alive: Bools
    why: Decisions
    """A PrepareRule per node. The cause of an inserted node is the input's node that it was made for."""
    scopes: Ints
    """A row of `scope_codes` per node. A kernel has what any of its members has."""
    transposes: tuple[Ints, Ints] = NO_PAIRS
    kept_apart: tuple[Ints, Ints] = NO_PAIRS

    @classmethod
    def of(cls, graph: GraphData) -> Draft:
        count = len(graph)
        return cls(graph, count, np.ones(count, np.bool_), Decisions.all(count, PrepareRule.KEPT), scope_codes(graph))

    def __len__(self) -> int:
        return len(self.graph)

    def changed(self, edges: Edges | None = None, **columns: Any) -> Draft:
        """Replace the edges, or columns of the nodes."""
        graph = self.graph
        edges = graph.edges if edges is None else edges
        return replace(self, graph=replace(graph, nodes=replace(graph.nodes, **columns), edges=edges))

    def with_attr_on(self, nodes: Array, name: str, value: Any) -> Draft:
        return replace(self, graph=self.graph.with_attr_on(nodes, name, value))

    def recording(self, nodes: Array, rule: int | Array, cause: int | Array = NONE) -> Draft:
        why = self.why.copy()
        why.set(nodes, rule, cause)
        return replace(self, why=why)

    def without(self, nodes: Array, rule: int | Array, cause: int | Array = NONE) -> Draft:
        """Record that nodes are gone. The caller removes their edges."""
        alive = self.alive.copy()
        alive[nodes] = False
        return replace(self.recording(nodes, rule, cause), alive=alive)

    def keeping_apart(self, edges: Edges) -> Draft:
        producers, readers = self.kept_apart
        return replace(self, kept_apart=(np.append(producers, edges.src), np.append(readers, edges.dst)))

    def of_type(self, types: Any) -> Bools:
        """Mark the input's nodes that are still there and have one of these types."""
        marked = self.graph.nodes.type.isin(types) & self.alive
        marked[self.input_count :] = False
        return marked

    @cached_property
    def order(self) -> Ints:
        """Producers before their readers."""
        return arange(len(self)) if is_topological(self.graph) else topological_order(self.graph, "stable")

    @cached_property
    def position(self) -> Ints:
        return positions_in(self.order, len(self))

    @cached_property
    def data_edges(self) -> Edges:
        return self.graph.edges.take(~self.graph.edges.is_control)

    @cached_property
    def sole_reader(self) -> Ints:
        """The one node that reads a node's outputs, or NONE. Control edges do not count."""
        edges = self.data_edges
        first = first_by(edges.src, edges.dst, len(self))
        return ints(np.where(first == last_by(edges.src, edges.dst, len(self)), first, NONE))

    @cached_property
    def first_output(self) -> Column:
        return self.graph.tensors_at(arange(len(self)), filled(len(self), 0))

    @cached_property
    def has_known_shapes(self) -> Bools:
        return ~has_unknown_shape(self.graph)

    @cached_property
    def is_whole_model(self) -> Bools:
        """Per graph: it is the root, or the copy of the model for one gear."""
        graph = self.graph
        picks_gear = graph.nodes.type.isin(optypes.CASE) & graph.has("_batch_num") & (graph.nodes.graph == 0)
        return lookup(picks_gear, graph.graphs.parent, True)

    @cached_property
    def is_constant(self) -> Bools:
        """Constants, and the inputs through which a gear receives one."""
        graph = self.graph
        is_constant = graph.nodes.type.isin(CONSTANTS)
        passed = np.flatnonzero(
            graph.has(PARENT_INDEX) & (graph.nodes.graph != 0) & self.is_whole_model[graph.nodes.graph]
        )
        if len(passed):
            feeding = graph.edges_into(
                graph.graphs.parent[graph.nodes.graph[passed]], graph.number(PARENT_INDEX)[passed]
            )
            is_constant[passed] = lookup(is_constant[graph.edges.src], feeding, False)
        return is_constant
