"""What one stage hands to the next: the graph, and all that has been decided about it so far."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from toolkit.graph.arrays import NONE, Array, Bools, Ints, filled, lookup, positions_in
from toolkit.graph.column import Text
from toolkit.graph.data import GraphData
from toolkit.graph.engines import ENGINES, EngineTable
from toolkit.graph.layout import arranged
from toolkit.graph.names import NodeNames
from toolkit.graph.orders import topological_order
from toolkit.pipeline.framework.implied_edges import ImpliedEdges
from toolkit.pipeline.framework.settings import Settings
from toolkit.schedule.data import (
    Activations,
    Decisions,
    Events,
    Frames,
    Note,
    Partitions,
    Physical,
    Points,
    Schedule,
    Streams,
)
from toolkit.schedule.preparation import Preparation
from toolkit.schedule.rules import EngineRule, ShapeRule


class Renumbering(NamedTuple):
    """Carries arrays over to a graph whose nodes a stage has moved, added or removed."""

    old: Array
    """Per new node; NONE if it was added."""
    new: Ints
    """Per old node; NONE if it was removed."""

    @classmethod
    def of(cls, old: Ints, old_count: int) -> Renumbering:
        index = old.astype(np.intp)  # or numpy converts it again for every array
        return cls(index, positions_in(index, old_count + 1)[:-1])  # the added nodes land in the spare last row

    def per_node(self, values: Array, added: int = NONE) -> Array:
        return lookup(values, self.old, added)

    def nodes(self, ids: Ints) -> Ints:
        return lookup(self.new, ids)

    def decisions(self, why: Decisions, added: int) -> Decisions:
        return Decisions(self.per_node(why.rule, added), self.nodes(self.per_node(why.cause)))


class Labels(NamedTuple):
    stream: Text
    """The label in force: the user's if there is one, else GE's."""
    user: Text


class Marks(NamedTuple):
    """Timestamp tasks. Those on one side of one node stand in issue order."""

    node: Ints
    after: Bools
    log_id: Ints
    event: Ints
    """The row of the event whose Recv the mark follows instead, or NONE."""


class Placed(NamedTuple):
    """The graph as engine placement saw it, while the `engines` option is still to be applied."""

    graph: GraphData
    row: Ints
    """Per node of the build, its row in that graph; NONE for one that was added since."""


_NOT_YET: Any = None


@dataclass(frozen=True, eq=False)
class Build:
    """Each stage fills in its own fields. Those with ``compare=False`` change no plan, only its notes."""

    input_names: NodeNames
    """The graph as it was loaded, and the names of its nodes."""
    graph: GraphData
    engine_rule: Ints
    shape: Decisions
    frames: Frames
    frames_are_recorded: bool = False
    frames_are_unsorted: bool = False
    placed: Placed | None = field(default=None, compare=False)
    implied: tuple[ImpliedEdges, ...] = ()
    engines: EngineTable = field(default_factory=lambda: ENGINES)
    notes: tuple[Note, ...] = field(default=(), compare=False)
    preparation: Preparation | None = field(default=None, compare=False)

    # From engine partitioning on. `moved` does not carry these over.
    labels: Labels = _NOT_YET
    partitions: Partitions = _NOT_YET
    model_of_graph: Ints = _NOT_YET
    fused: Bools = _NOT_YET
    """Per graph: it lies inside a node that is launched as one task."""
    streams: Streams = _NOT_YET
    streams_before_passes: Ints | None = field(default=None, compare=False)
    """The dynamic graph's streams before custom passes, by which GE goes on to prune events."""
    events: Events = _NOT_YET
    activations: Activations = _NOT_YET
    points: Points = _NOT_YET
    marks: Marks | None = None
    physical: Physical = _NOT_YET

    @classmethod
    def start(cls, loaded: GraphData, graph: GraphData | None = None) -> Build:
        """Begin with the loaded graph, or with `graph`, a part of it."""
        graph = loaded if graph is None else graph
        none = filled(0)
        return cls(
            NodeNames(loaded),
            graph,
            filled(len(graph), EngineRule.RECORDED),
            Decisions.all(len(graph), ShapeRule.STATIC_GRAPH),
            Frames((), np.zeros(0, np.bool_), none, none, none, filled(len(graph))),
        )

    @property
    def input(self) -> GraphData:
        return self.input_names.graph

    @property
    def model(self) -> Ints:
        """Per node, the graph that owns its model."""
        return self.model_of_graph.take(self.graph.nodes.graph)

    def moved(self, graph: GraphData, old: Ints) -> Build:
        """Go on with a changed graph, given the old id of each of its nodes."""
        if graph is self.graph:
            return self
        move = Renumbering.of(old, len(self.graph))
        return replace(
            self,
            graph=graph,
            engine_rule=move.per_node(self.engine_rule, EngineRule.ADDED),
            shape=move.decisions(self.shape, ShapeRule.ENCLOSED),
            frames=self.frames._replace(
                cause=move.nodes(self.frames.cause), of_node=move.per_node(self.frames.of_node)
            ),
            placed=self.placed and self.placed._replace(row=move.per_node(self.placed.row)),
            implied=tuple(implied.renumbered(move.new) for implied in self.implied),
        )

    def sorted(self, mode: str, memory_priority: bool = False) -> Build:
        return self.moved(*arranged(self.graph, topological_order(self.graph, mode, memory_priority)))

    def noting(self, *notes: Note) -> Build:
        return replace(self, notes=(*self.notes, *notes))

    def as_schedule(self, settings: Settings, **others: Any) -> Schedule:
        """Return the finished build. `others` are the fields of Schedule that no stage decides."""
        return Schedule(
            input=self.input,
            graph=self.graph,
            options=settings.options,
            option_sources=settings.sources,
            model_of_graph=self.model_of_graph,
            engine_rule=self.engine_rule,
            shape=self.shape,
            frames=self.frames,
            label=self.labels.stream,
            user_label=self.labels.user,
            partitions=self.partitions,
            streams=self.streams,
            events=self.events,
            activations=self.activations,
            physical=self.physical,
            points=self.points,
            notes=(*settings.notes, *self.notes),
            preparation=self.preparation,
            **others,
        )
