"""The labels and options from which GE builds a given plan."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from toolkit.analysis.comparison import Difference
from toolkit.analysis.optimize.baselines import ungrouped
from toolkit.analysis.optimize.labelling import as_option, labels_by_stream
from toolkit.graph.arrays import NONE, Ints, arange, rows
from toolkit.graph.attributes import USER_LABEL
from toolkit.graph.column import Column, Text
from toolkit.options import Options
from toolkit.pipeline.planner import Planner
from toolkit.pipeline.schedule import Schedule

_NOT_SWITCHES = ("labels", "stream_passes")


class Labelled(NamedTuple):
    schedule: Schedule
    label: Column
    """Per node of the plan."""
    options: Options
    """What the build needs besides the labels."""
    notes: tuple[str, ...]

    @property
    def node_count(self) -> int:
        return int(self.label.present.sum())


def switches(schedule: Schedule, given: Mapping[str, Any]) -> Options:
    """Return the options to build with. Dynamic multi-stream is named even where only the file implies it."""
    needed = {"dynamic_multi_stream": True} if schedule.options.dynamic_multi_stream else {}
    return Options(**{name: value for name, value in {**given, **needed}.items() if name not in _NOT_SWITCHES})


def _user_labels(schedule: Schedule) -> Text:
    graph = schedule.graph
    return Text.from_column(graph.attr(USER_LABEL).take(np.where(graph.is_input, NONE, arange(len(graph)))))


def _by_stream(planner: Planner, schedule: Schedule, given: Mapping[str, Any]) -> tuple[Text, Ints]:
    """Return a label per stream, and the nodes that end up in other company when GE builds from those labels."""
    label, own = labels_by_stream(schedule), _user_labels(schedule)
    others = rows(own.present & ~label.present)
    label = label.assigned(others, own.take(others))
    return label, Difference(schedule, planner.plan({**given, "labels": as_option(schedule, label)})).moved


def labelled(planner: Planner, schedule: Schedule, given: Mapping[str, Any]) -> Labelled:
    """Keep the labels of a plan that was made with labels. Give any other plan a label per stream."""
    own, notes = _user_labels(schedule), []
    if schedule.options.engines:
        notes.append("The plan overrides `engines`, which an export does not carry.")
    if schedule.options.labels and not schedule.options.stream_passes:
        return Labelled(schedule, own, switches(schedule, given), tuple(notes))

    plain = ungrouped(given, schedule)
    label, moved = _by_stream(planner, schedule, plain)
    if len(moved) and plain == given and not schedule.is_recorded:
        label = own  # GE builds this very plan from the options alone
    elif len(moved):
        notes.append(
            f"Labels cannot say this grouping exactly: {len(moved):,} node(s), such as "
            f"{schedule.names.shown[moved[0]]!r}, get another stream. The C++ pass is exact for static models."
        )
    return Labelled(schedule, label, switches(schedule, plain), tuple(notes))
