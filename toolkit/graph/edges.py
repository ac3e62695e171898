"""The data and control edges of a model."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import Array, Bools, Groups, Ints, filled, ints, sort_order

CONTROL = -1


class Edges(NamedTuple):
    """One row per edge; both ends lie in the same graph.

    The rows of one producer stand in GE's order: output ports ascending, the consumers of a port in the order
    they were linked, control edges last. Filtering rows or renumbering nodes keeps that order.
    """

    src: Ints
    port: Ints
    """The producer's output port, or CONTROL."""
    dst: Ints
    slot: Ints
    """The consumer's input port. On a control edge, its rank among the consumer's control inputs."""

    @classmethod
    def linked(cls, *batches: Edges) -> Edges:
        """Join edges that were linked in the order given."""
        edges = cls(*(ints(np.concatenate(column)) for column in zip(*batches, strict=True)))
        return edges.take(sort_order(edges.is_control, edges.port))

    @classmethod
    def control(cls, src: Array, dst: Array, rank: int = 0) -> Edges:
        return cls(ints(src), filled(len(src), CONTROL), ints(dst), filled(len(src), rank))

    @property
    def is_control(self) -> Bools:
        return self.port == CONTROL

    def take(self, index: Array) -> Edges:
        """Return the edges at these positions, or where this mask holds."""
        index = np.flatnonzero(index) if index.dtype == np.bool_ else index
        return Edges(*(column.take(index) for column in self))

    def renumbered(self, new_id: Ints) -> Edges:
        """Rename the nodes, and drop the edges of those whose new id is NONE."""
        edges = self._replace(src=new_id.take(self.src), dst=new_id.take(self.dst))
        alive = (edges.src >= 0) & (edges.dst >= 0)
        return edges if alive.all() else edges.take(alive)


class Adjacency(NamedTuple):
    """The edges at one end of every node: those of node v are rows `start[v]:start[v + 1]`."""

    start: Ints
    edge: Ints
    """The row in `Edges`."""
    node: Ints
    """The node at the other end."""

    def of(self, node: int) -> Ints:
        return self.node[self.start[node] : self.start[node + 1]]

    def of_each(self, nodes: Array) -> tuple[Ints, Ints]:
        """Return the neighbours of each node in turn, after the position in `nodes` that each came from."""
        return Groups(self.start, self.node).of_each(nodes)

    def edges_of(self, node: int) -> Ints:
        return self.edge[self.start[node] : self.start[node + 1]]

    @property
    def degree(self) -> Ints:
        return np.diff(self.start)
