"""A plan in a few lines."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from toolkit.analysis.diagnose.wanted_points import wants_points
from toolkit.graph.arrays import NONE, rows
from toolkit.jit import interpreted_if_small
from toolkit.pipeline.memory.recorded import feature_map_of
from toolkit.pipeline.notes import all_notes
from toolkit.pipeline.tasks.listing import totals
from toolkit.schedule.data import Schedule
from toolkit.schedule.precedence import redundant_events
from toolkit.schedule.rules import PointKind
from toolkit.views.tables.plan_tables import wait_name
from toolkit.views.text.memory_words import HOW_TO_ASK, MOST_NODES_UNASKED, is_at_hand, size_words
from toolkit.views.text_block import Lines, TextBlock, first_lines, headed
from toolkit.words import counted

if TYPE_CHECKING:
    from toolkit.analysis.simulate.simulation import Simulation

_NOTES_SHOWN = 4
_WIDEST_VALUE = 60
_BY_PATTERN = ("labels", "engines", "core_limits", "waits")


@dataclass(frozen=True, repr=False)
class Summary(TextBlock):
    """The counts of a plan, which display as a short text. `streams`, `events` and `notifies` are GE's totals."""

    title: str
    nodes: int
    models: int
    frames: int
    partitions: int
    streams: int
    logical_streams: int
    events: int
    redundant_events: int
    notifies: int
    lines: tuple[tuple[str, str], ...]
    memory_bytes: int | None = None
    """None if the graph has no size, or is so large that its memory must be asked for."""

    def _text(self) -> tuple[str, Lines]:
        return self.title, self.lines


def _shortened(text: str) -> str:
    return text if len(text) <= _WIDEST_VALUE else text[: _WIDEST_VALUE - 3] + "..."


def _points(schedule: Schedule) -> str:
    points = schedule.points
    parts = []
    for row in rows(np.isin(points.kind, (PointKind.FP, PointKind.BP))).tolist():
        event = int(points.event[row])
        name = schedule.names.shown[points.node[row]] if event == NONE else wait_name(schedule, event)
        parts.append(f"{PointKind(points.kind[row]).name.lower()} at {_shortened(name)}")
    for kind, noun in ((PointKind.ALL_REDUCE, "all-reduce"), (PointKind.GET_NEXT, "get-next")):
        if number := int((points.kind == kind).sum()):
            parts.append(counted(number, noun))
    return ", ".join(parts) or "no points"


def _options(schedule: Schedule) -> str:
    parts = []
    for name, value in schedule.options.changed.items():
        shown = [getattr(each, "__name__", "pass") for each in value] if name == "stream_passes" else value
        shown = counted(len(value), "pattern") if name in _BY_PATTERN and len(value) > 3 else repr(shown)
        source = schedule.option_sources[name]
        parts.append(f"{name}={_shortened(shown)}" + ("" if source == "call" else f" ({source})"))
    return ", ".join(parts) or "GE's defaults"


def _streams(physical: int, logical: int, models: int) -> str:
    text = f"{physical:,}"
    if logical < physical:
        text += f" (split from {logical:,} logical)"
    if models > 1:
        text += f" in {models:,} models"
    return text


def _events(events: int, notifies: int, redundant: int) -> str:
    text = f"{events:,}"
    if notifies:
        text += f", {counted(notifies, 'notify', 'notifies')}"
    if redundant:
        text += f" ({redundant:,} redundant)"
    return text


def _diagnosis(schedule: Schedule, run: Simulation | None = None) -> list[str]:
    if len(schedule.graph) > MOST_NODES_UNASKED:
        return [f"not made above {MOST_NODES_UNASKED:,} nodes; ask with `plan.diagnose()`, or `ge-toolkit diagnose`"]
    from toolkit.views.diagnosis_lines import top_problems  # a plan that is not displayed starts sooner without it

    try:
        return top_problems(schedule, run)
    except Exception as error:  # the plan itself is sound, and must still be shown
        return [f"not available: {_shortened(str(error) or type(error).__name__)}; `plan.diagnose()` has the details"]


@interpreted_if_small()
def summary_with_memory(schedule: Schedule, run: Simulation | None = None) -> Summary:
    """Add the diagnosis and the memory, which take longer than a toggle may. `run` gives the costs."""
    summary = schedule.derived(summarise)
    layout = feature_map_of(schedule) if is_at_hand(schedule) else None
    problems = schedule.derived(_diagnosis) if run is None else _diagnosis(schedule, run)
    lines = [*headed("diagnosis", problems), *summary.lines]
    place = [heading for heading, _ in lines].index("events") + 1
    lines.insert(place, ("memory", size_words(layout) if layout else HOW_TO_ASK))
    return replace(summary, lines=tuple(lines), memory_bytes=layout.total_bytes if layout else None)


def summarise(schedule: Schedule) -> Summary:
    graph = schedule.graph
    total = totals(schedule)
    frames = schedule.frames
    redundant = int(redundant_events(schedule).sum())
    models = len(np.unique(schedule.model_of_graph))
    streams, events = total.streams, total.events
    logical = streams - int((schedule.physical.id != schedule.physical.logical).sum())
    shape = ["dynamic" if graph.graphs.dynamic[0] else "static"]
    if frames.name:
        unknown = int(frames.dynamic.sum())
        shape.append(f"{len(frames.name) - unknown:,} known-shape and {counted(unknown, 'unknown-shape subgraph')}")
    contents = [counted(len(graph), "node"), *shape, counted(len(schedule.partitions.first), "engine subgraph")]
    lines = [
        ("graph", ", ".join(contents)),
        ("streams", _streams(streams, logical, models)),
        ("events", _events(events, total.notifies, redundant)),
    ]
    if wants_points(schedule.options):
        lines.append(("profiling", _points(schedule)))
    lines.append(("options", _options(schedule)))
    notes = sorted(all_notes(schedule), key=lambda note: note.kind not in ("warning", "no effect"))
    lines += headed("notes", first_lines([note.message for note in notes], _NOTES_SHOWN, ".notes"))
    title = f"{'Recorded' if schedule.is_recorded else 'Predicted'} plan of {graph.name!r}"
    counts = (len(graph), models, len(frames.name), len(schedule.partitions.first), streams, logical, events, redundant)
    return Summary(title, *counts, total.notifies, tuple(lines))
