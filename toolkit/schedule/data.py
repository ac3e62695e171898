"""What a build decides, as plain arrays. Node ids are rows of `Schedule.graph`."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from toolkit.files import as_path
from toolkit.graph.arrays import NONE, Array, Bools, Ints, filled, ints, last_by, lookup, offsets
from toolkit.graph.attributes import ORIGINAL_NAMES
from toolkit.graph.column import Text
from toolkit.graph.data import GraphData
from toolkit.graph.modules.tree import ROOT, ModuleTree, modules_of
from toolkit.graph.names import NodeNames
from toolkit.graph.source import Tasks
from toolkit.notes import Note
from toolkit.options import Options
from toolkit.options.values import LabelTable
from toolkit.schedule.preparation import Members, Preparation

Result = TypeVar("Result")


class Decisions(NamedTuple):
    """Per node: a code from `rules`, and the node that the rule refers to, or NONE."""

    rule: Ints
    cause: Ints

    @classmethod
    def all(cls, count: int, rule: int) -> Decisions:
        return cls(filled(count, rule), filled(count))

    def set(self, nodes: int | Array, rule: int | Array, cause: int | Array = NONE) -> None:
        self.rule[nodes] = rule
        self.cause[nodes] = cause

    def copy(self) -> Decisions:
        return Decisions(self.rule.copy(), self.cause.copy())


class Frames(NamedTuple):
    """The frames of dynamic-shape partitioning, also those that unfolding has since dissolved."""

    name: tuple[str, ...]
    dynamic: Bools
    size: Ints
    """Members, without the Data and NetOutput nodes that the frame adds."""
    rule: Ints
    """A ShapeRule."""
    cause: Ints
    """The operator that made the frame dynamic, or NONE."""
    of_node: Ints


class Partitions(NamedTuple):
    """Engine partitions: graph after graph, each graph's in the order of GE's partition list."""

    of_node: Ints
    """NONE for a node that is in none."""
    first: Ints
    """The earliest node, which gives the partition its graph, engine and label."""
    engine: Text
    """As the partitioner sees it: custom operators count as AI Core, and `cv` marks as VectorEngine."""
    why: Decisions
    """Per node, a PartitionRule and the predecessor that it joined or could not join."""


class Streams(NamedTuple):
    """Logical streams. Ids start at 0 in each model."""

    of_node: Ints
    """NONE for a node without a stream."""
    why: Decisions
    """Per node, a StreamRule."""
    count: Ints  # type: ignore[assignment]
    """Per graph that owns a model, its logical streams, empty and attached ones included; 0 for other graphs."""
    attached_node: Ints
    attached_stream: Ints
    """With `attached_node`, one row per attached stream of a node."""


class Events(NamedTuple):
    """One row per pair of a record and a wait. A recorded event that lacks one side has NONE there."""

    model: Ints
    id: Ints
    sender: Ints
    receiver: Ints
    from_stream: Ints
    """Logical. It is the sender's stream, or one that is attached to it."""
    to_stream: Ints
    is_notify: Bools
    rule: Ints
    """An EventRule."""

    @classmethod
    def none(cls) -> Events:
        empty = filled(0)
        return cls(empty, empty, empty, empty, empty, empty, np.zeros(0, np.bool_), empty)

    def take(self, index: Array) -> Events:
        return Events._make(column[index] for column in self)

    def next_id(self, graph_count: int, notify: bool = False) -> Ints:
        """Return, per model, the first id that its events or its notifies leave free."""
        own = self.is_notify == notify
        return last_by(self.model[own], self.id[own], graph_count) + 1

    def joined(self, *others: Events) -> Events:
        return Events(*(np.concatenate(column) for column in zip(self, *others, strict=True)))


class Activations(NamedTuple):
    """One row per logical stream that a node starts. A parent stands in for a body's missing StreamActive."""

    node: Ints
    stream: Ints
    next_iteration: Bools
    """The activator starts the next turn of a loop, so it orders nothing within one turn."""

    @classmethod
    def none(cls) -> Activations:
        return cls(filled(0), filled(0), np.zeros(0, np.bool_))

    def take(self, index: Array) -> Activations:
        return Activations._make(column[index] for column in self)

    def joined(self, *others: Activations) -> Activations:
        return Activations(*(np.concatenate(column) for column in zip(self, *others, strict=True)))


class Physical(NamedTuple):
    """Streams after long ones have been cut."""

    of_node: Ints
    from_stream: Ints
    """Per event, the physical stream of its record."""
    to_stream: Ints
    model: Ints
    """This and the next three have one row per physical stream, by model and id."""
    id: Ints
    logical: Ints
    tasks: Ints
    """As GE counts them against the chip's limit."""
    activations: Activations
    """With physical streams. A body's head also starts the pieces of other streams that begin in the body."""


class Points(NamedTuple):
    """One row per profiling point."""

    kind: Ints
    node: Ints
    log_id: Ints
    """Of the mark; all-reduces and get-nexts have a second one, after the node, with the next id."""
    rule: Ints
    cause: Ints
    event: Ints
    """The row of the event whose Recv is the point, or NONE. `node` is then the Recv's receiver."""


@dataclass(frozen=True, eq=False)
class Schedule:
    """A predicted or recorded build."""

    input: GraphData
    """The graph as it was loaded."""
    graph: GraphData
    """After placement, framing and unfolding, without GE's Send and Recv nodes. Id order is execution order.

    Every node has an engine. `nodes.origin` links a node to the input.
    """
    framed: GraphData
    """After dynamic-shape partitioning, before unfolding."""
    options: Options
    option_sources: Mapping[str, str]
    """Per option: "call", "file", "inferred" or "default"."""
    is_recorded: bool
    model_of_graph: Ints
    """Per graph, the graph that owns its stream and event ids: the root, or a static part of a dynamic root."""
    engine_rule: Ints
    shape: Decisions
    frames: Frames
    label: Text
    """Per node, the stream label in force: the user's if there is one, else GE's."""
    user_label: Text
    partitions: Partitions
    streams: Streams
    events: Events
    activations: Activations
    physical: Physical
    points: Points
    notes: tuple[Note, ...]
    wait_names: Mapping[int, str] = field(default_factory=dict)
    """By row of `events`, the names that a file gives its Recv nodes."""
    recorded_tasks: Tasks | None = None
    """The file's own task list. Without one, `task_list` derives it."""
    cost_files: tuple[Path, ...] = ()
    """The profile that the plan was optimised for."""
    idle_options: Container[str] = frozenset()
    """The options of the call without which the plan would be the same."""
    preparation: Preparation | None = None
    """What became of the input's nodes, if they were folded and fused."""

    @property
    def given(self) -> dict[str, Any]:
        """The options that the call passed."""
        return {name: getattr(self.options, name) for name, source in self.option_sources.items() if source == "call"}

    @property
    def labels_path(self) -> Path | None:
        """The label table that the `labels` option was read from."""
        labels = self.options.labels
        return labels.path if isinstance(labels, LabelTable) else None

    @property
    def input_files(self) -> list[Path | None]:
        """The files that this plan was made from, which nothing may overwrite."""
        profile = self.options.mode_profile
        return [*self.input.source.files, as_path(profile) if profile else None, self.labels_path, *self.cost_files]

    @cached_property
    def _derived(self) -> dict[object, Any]:
        return {}

    def derived(self, work_out: Callable[[Schedule], Result]) -> Result:
        """Return `work_out(self)`, which is called once for each schedule."""
        if work_out not in self._derived:
            self._derived[work_out] = work_out(self)
        return self._derived[work_out]

    def has_derived(self, work_out: Callable[[Schedule], Any]) -> bool:
        return work_out in self._derived

    @cached_property
    def names(self) -> NodeNames:
        return NodeNames(self.graph)

    @cached_property
    def input_names(self) -> NodeNames:
        return NodeNames(self.input)

    @cached_property
    def node_of_input(self) -> Ints:
        """Per node of the input, the node that it has become, alone or with others; NONE if it is gone."""
        if self.preparation is None:
            return self.graph.nodes_from(self.input.nodes.origin)
        return self.preparation.nodes_in(self.graph)

    @property
    def modules(self) -> ModuleTree:
        return modules_of(self.input)

    @cached_property
    def input_of_node(self) -> Ints:
        """Per node, the input's node that gave it its name; for a conversion that GE inserts, its reader. Else NONE."""
        named_by = self.input.nodes_from(self.graph.nodes.origin)
        if self.preparation is None:
            return named_by
        reader = lookup(self.preparation.inserted.reader, self.preparation.inserted_rows(self.graph))
        return ints(np.where(named_by == NONE, reader, named_by))

    @cached_property
    def module(self) -> Ints:
        """Per node, its row in `modules`."""
        return ints(lookup(self.modules.of_node, self.input_of_node, ROOT))

    @cached_property
    def members(self) -> Members:
        """The members of the kernels that the preparation has fused, with their types and outputs."""
        return Members.none() if self.preparation is None else self.preparation.members_in(self.graph)

    def member_names(self, node: int) -> tuple[str, ...]:
        """Return the model's operators that a node was made of. One that GE inserts has none."""
        originals = self.graph.attr_of(node, ORIGINAL_NAMES)
        if originals is not None:
            return tuple(dict.fromkeys(originals))
        return () if self.graph.nodes.origin[node] == NONE else (self.graph.nodes.name[node],)

    @cached_property
    def model(self) -> Ints:
        """Per node, the graph that owns its model."""
        return self.model_of_graph[self.graph.nodes.graph]

    @cached_property
    def is_dynamic(self) -> Bools:
        """Per node: the host launches it."""
        return self.graph.graphs.dynamic[self.model]

    @cached_property
    def stream_base(self) -> Ints:
        """Per graph, what to add to its model's logical stream ids to make them unique; the total comes last."""
        count = np.maximum(self.streams.count, last_by(self.model, self.streams.of_node, len(self.streams.count)) + 1)
        return offsets(count)

    @cached_property
    def global_stream(self) -> Ints:
        """Per node, its logical stream under an id that no other model uses; NONE for none."""
        stream = self.streams.of_node
        return ints(np.where(stream == NONE, NONE, stream + self.stream_base[self.model]))
