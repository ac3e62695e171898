"""The labels and options from which GE builds a given plan."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from toolkit.analysis.compare.difference import Difference
from toolkit.analysis.optimize.baselines import ungrouped
from toolkit.analysis.optimize.labelling import as_option, is_own_label, label_carriers, labels_by_stream
from toolkit.graph.arrays import NONE, Bools, arange, lookup, rows
from toolkit.graph.attributes import CORE_LIMITS, USER_LABEL
from toolkit.graph.column import Column, Text
from toolkit.graph.data import GraphData
from toolkit.graph.edges import Edges
from toolkit.graph.names import NodeNames
from toolkit.options import Options
from toolkit.pipeline import intake
from toolkit.pipeline.labels import with_core_limits
from toolkit.pipeline.waits import wait_edges
from toolkit.schedule.data import Schedule
from toolkit.words import counted

Given = Mapping[str, Any]
"""Options as a call passes them."""

BESIDE_LABELS = ("waits", "core_limits")
IN_THE_GRAPH = ("labels", *BESIDE_LABELS)
"""The options that stand for a change to the graph."""

_NOT_SWITCHES = ("labels", "stream_passes")


def model_labels(loaded: GraphData) -> Text:
    """Return the labels that the model has without an export. Ours in a build came from the export before it."""
    label = loaded.attr(USER_LABEL)
    if intake.is_assigned(loaded):
        label = label.take(np.where(label.where(is_own_label), NONE, arange(len(loaded))))
    return Text.from_column(label)


def switches(given: Given) -> dict[str, Any]:
    """Return the options other than those that place operators on streams."""
    return without(given, _NOT_SWITCHES)


def without(given: Given, names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if name not in names}


def with_labels(given: Given, loaded: GraphData, label: Column) -> dict[str, Any]:
    """Return these switches, and the `labels` option that leaves the loaded nodes with exactly these labels."""
    changed = rows(label.decode() != Text.from_column(loaded.attr(USER_LABEL)).decode())
    if not len(changed):
        return switches(given)
    labels = zip(NodeNames(loaded).of(changed).tolist(), label.take(changed).decode().tolist(), strict=True)
    return {**switches(given), "labels": dict(labels)}


class Labelled(NamedTuple):
    schedule: Schedule
    label: Column
    """Per node of the plan."""
    given: Given
    """What the build needs besides the labels."""
    regroups: bool = False
    """The grouping comes from something other than labels, which stand in for it."""
    notes: tuple[str, ...] = ()

    @property
    def node_count(self) -> int:
        return int(self.label.present.sum())

    @property
    def options(self) -> Options:
        """The options to build with. Dynamic multi-stream is named even where only the file implies it."""
        if self.schedule.options.dynamic_multi_stream:
            return Options(**{**self.given, "dynamic_multi_stream": True})
        return Options(**self.given)

    @property
    def input_label(self) -> Text:
        """Per loaded node. Those that the plan has no place for, such as inputs, keep the model's label."""
        schedule = self.schedule
        label = model_labels(schedule.input)
        if schedule.preparation is not None:
            # A label on a node that GE removes can still decide whether it is removed.
            gone = rows((schedule.node_of_input == NONE) & ~schedule.input.is_input)
            label = label.assigned(gone, Text.from_column(schedule.preparation.written.attr(USER_LABEL)).take(gone))
        carried = schedule.derived(label_carriers)
        carriers = rows(lookup(~schedule.graph.is_input, carried, False))
        return label.assigned(carriers, Text.from_column(self.label).take(carried[carriers]))

    @property
    def control_edges(self) -> Edges:
        """Those that the waits add to the loaded graph."""
        return wait_edges(self.schedule.input_names, self.given.get("waits", {}), self.schedule.preparation)

    @property
    def limited(self) -> GraphData:
        """The loaded graph with the plan's core limits."""
        return with_core_limits(self.schedule.input, self.given.get("core_limits", {}), self.schedule.input_names)

    @property
    def with_new_limits(self) -> Bools:
        """Mark the loaded nodes whose core limits the plan sets, changes or removes."""
        loaded = self.schedule.input
        limited = self.limited
        if limited is loaded:
            return np.zeros(len(loaded), np.bool_)
        return np.logical_or.reduce([limited.attr(name).decode() != loaded.attr(name).decode() for name in CORE_LIMITS])

    @property
    def cargo(self) -> str:
        """Name what a file with this plan sets."""
        others = {"waits": len(self.control_edges.src), "core limits": self.with_new_limits.any()}
        *first, last = ["stream labels", *(name for name, is_set in others.items() if is_set)]
        return f"{', '.join(first)} and {last}" if first else last

    @property
    def changes_more_than_labels(self) -> bool:
        return bool(len(self.control_edges.src) or self.with_new_limits.any())

    @property
    def changes_the_model(self) -> bool:
        return (
            self.regroups
            or self.changes_more_than_labels
            or bool((self.input_label.decode() != model_labels(self.schedule.input).decode()).any())
        )


def own_labels(schedule: Schedule, given: Given) -> Labelled:
    """Return the labels that a plan was made with."""
    graph = schedule.graph
    label = graph.attr(USER_LABEL).take(np.where(graph.is_input, NONE, arange(len(graph))))
    return Labelled(schedule, Text.from_column(label), switches(given))


def labelled(predict: Callable[[Given], Schedule], schedule: Schedule, given: Given) -> Labelled:
    """Keep the labels of a plan that labels and options make. Give any other plan a label per stream."""
    plain = ungrouped(given, schedule)
    if not schedule.is_recorded and not schedule.options.stream_passes and (schedule.options.labels or plain == given):
        return own_labels(schedule, given)
    return label_per_stream(predict, schedule, plain)


def label_per_stream(predict: Callable[[Given], Schedule], schedule: Schedule, plain: Given) -> Labelled:
    """Return labels that give this plan's grouping under the options `plain`."""
    label, notes = labels_by_stream(schedule), []
    moved = Difference(schedule, predict({**switches(plain), "labels": as_option(schedule, label)})).moved
    if len(moved):
        notes.append(
            f"Labels cannot say this grouping exactly: GE puts {counted(len(moved), 'node')}, such as "
            f"{schedule.names.shown[moved[0]]!r}, on another stream. The C++ pass is exact for static models."
        )
    return Labelled(schedule, label, switches(plain), True, tuple(notes))
