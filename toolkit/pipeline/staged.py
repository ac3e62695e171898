"""A graph on its way through the stages that change its structure, with what has been decided per node."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import NONE, Array, Ints, filled, lookup, positions_in, rows
from toolkit.graph.data import GraphData
from toolkit.graph.layout import arranged
from toolkit.graph.orders import topological_order
from toolkit.pipeline.implied_edges import ImpliedEdges
from toolkit.pipeline.rules import EngineRule, ShapeRule
from toolkit.pipeline.schedule import Decisions, Frames, Note


class Renumbering(NamedTuple):
    """Carries arrays over to a graph whose nodes a stage has moved, added or removed."""

    old: Ints
    """Per new node; NONE if it was added."""
    new: Ints
    """Per old node; NONE if it was removed."""

    @classmethod
    def of(cls, old: Ints, old_count: int) -> Renumbering:
        kept = rows(old != NONE)
        return cls(old, lookup(kept, positions_in(old[kept], old_count)))

    def per_node(self, values: Array, added: int = NONE) -> Array:
        return lookup(values, self.old, added)

    def nodes(self, ids: Ints) -> Ints:
        return lookup(self.new, ids)

    def decisions(self, why: Decisions, added: int) -> Decisions:
        return Decisions(self.per_node(why.rule, added), self.nodes(self.per_node(why.cause)))


@dataclass(frozen=True, eq=False)
class Staged:
    graph: GraphData
    engine_rule: Ints
    shape: Decisions
    frames: Frames
    implied: tuple[ImpliedEdges, ...] = ()
    notes: tuple[Note, ...] = ()

    @classmethod
    def start(cls, graph: GraphData, engine_rule: Ints) -> Staged:
        none = filled(0)
        frames = Frames((), np.zeros(0, np.bool_), none, none, none, filled(len(graph)))
        return cls(graph, engine_rule, Decisions.all(len(graph), ShapeRule.STATIC_GRAPH), frames)

    def moved(self, graph: GraphData, old: Ints) -> Staged:
        """Go on with a changed graph, given the old id of each of its nodes."""
        if graph is self.graph:
            return self
        move = Renumbering.of(old, len(self.graph))
        return Staged(
            graph,
            move.per_node(self.engine_rule, EngineRule.ADDED),
            move.decisions(self.shape, ShapeRule.ENCLOSED),
            self.frames._replace(cause=move.nodes(self.frames.cause), of_node=move.per_node(self.frames.of_node)),
            tuple(implied.renumbered(move.new) for implied in self.implied),
            self.notes,
        )

    def sorted(self, mode: str, memory_priority: bool = False) -> Staged:
        return self.moved(*arranged(self.graph, topological_order(self.graph, mode, memory_priority)))

    def noting(self, *notes: Note) -> Staged:
        return replace(self, notes=(*self.notes, *notes))
