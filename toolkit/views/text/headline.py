"""A plan's main figures, each with its change from a baseline."""

import math
from collections.abc import Callable
from typing import NamedTuple

from toolkit.analysis.compare.difference import Difference
from toolkit.analysis.costs.device import Device
from toolkit.analysis.costs.pricing import Pricing
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.analysis.simulate.worlds import Speedup
from toolkit.graph.arrays import NONE
from toolkit.notes import Note
from toolkit.pipeline.memory.prediction import predicted_map
from toolkit.pipeline.memory.recorded import feature_map_of
from toolkit.pipeline.notes import all_notes
from toolkit.schedule.data import Schedule
from toolkit.views.cost_views import chip_name
from toolkit.views.text.count_changes import StreamCounts
from toolkit.views.text.memory_words import size_words
from toolkit.views.text.run_words import cost_shares
from toolkit.views.text.summary import Summary
from toolkit.views.text_block import time_text
from toolkit.words import counted, size_text

_NOTICES_SHOWN = 2
_FEATURE_MAP = "The memory for outputs and workspaces, without weights."


class Tile(NamedTuple):
    key: str
    title: str
    value: str
    change: str
    trend: str
    """One of "same", "changed", "better" and "worse"."""
    view: str
    """The explorer's view that has the details."""
    help: str


def _change(now: float, was: float | None, write: Callable[[float], str], is_cost: bool) -> tuple[str, str]:
    if was is None or now == was:
        return "" if was is None else "no change", "same"
    trend = "changed" if not is_cost else "better" if now < was else "worse"
    return f"{'▼' if now < was else '▲'} {write(abs(now - was))}", trend


def _count(key: str, title: str, now: int, was: int | None, view: str, help: str, is_cost: bool = False) -> Tile:
    change = _change(now, was, lambda step: f"{step:,} from {was:,}", is_cost)
    return Tile(key, title, f"{now:,}", *change, view, help)


def _time(key: str, title: str, now_ns: int, was_ns: int | None, help: str, is_cost: bool = False) -> Tile:
    def share(step: float) -> str:
        percent = f"{step / was_ns:.1%} " if was_ns and step / was_ns >= 0.0005 else f"{time_text(step / 1e3)} "
        return f"{percent}from {time_text((was_ns or 0) / 1e3)}"

    return Tile(key, title, time_text(now_ns / 1e3), *_change(now_ns, was_ns, share, is_cost), "timeline", help)


def facts(schedule: Schedule, with_kind: bool = True) -> str:
    """Say what kind of plan it is, and how large."""
    size = f"{counted(len(schedule.graph), 'node')}, {'dynamic' if schedule.graph.graphs.dynamic[0] else 'static'}"
    return f"{'recorded' if schedule.is_recorded else 'predicted'} plan · {size}" if with_kind else size


def conditions(pricing: Pricing, device: Device) -> list[str]:
    """Name the chip, and what the user has said about costs and the device."""
    parts = [chip_name(device)]
    if pricing.profile:
        parts.append(f"profile {pricing.profile.path.name}")
    if pricing.steps:
        parts.append(f"steps {', '.join(map(str, pricing.steps))}")
    if pricing.overrides:
        parts.append(f"{counted(len(pricing.overrides), 'cost')} set")
    if pricing.scale:
        parts.append(f"{counted(len(pricing.scale), 'cost')} scaled")
    if pricing.gear:
        parts.append(f"gear {list(pricing.gear)}")
    if pricing.input_shapes:
        parts.append("sizes " + ", ".join(f"{name}={size}" for name, size in pricing.input_shapes.items()))
    if changes := device.changes:
        parts.append("device with " + ", ".join(f"{name}={value:g}" for name, value in changes.items()))
    return parts


def _totals(summary: Summary) -> tuple[int, int, int]:
    return summary.streams, summary.events + summary.notifies, summary.redundant_events


def _stream_count(now: int, was: int | None, schedule: Schedule, baseline: Schedule | None) -> Tile:
    help = "GE's total: the physical streams of all models, empty ones included."
    tile = _count("streams", "Streams", now, was, "streams", help)
    if baseline is None or now != was:
        return tile
    with_tasks, had_tasks = (now - StreamCounts.of(each).empty for each in (schedule, baseline))
    change, trend = _change(with_tasks, had_tasks, lambda step: f"{step:,} with tasks", is_cost=False)
    return tile._replace(change=change, trend=trend)


def counts(now: Summary, was: Summary | None, schedule: Schedule, baseline: Schedule | None) -> list[Tile]:
    streams, syncs, redundant = zip(_totals(now), _totals(was) if was else (None, None, None), strict=True)
    waits = "GE's total: the waits between physical streams."
    wasted = "Events that stream order and the other events already imply."
    return [
        _stream_count(*streams, schedule, baseline),
        _count("events", "Events, notifies" if now.notifies else "Events", *syncs, "events", waits),
        _count("redundant", "Redundant", *redundant, "events", wasted, is_cost=True),
    ]


def times(now: Simulation, was: Simulation | None) -> list[Tile]:
    simulated = f"One step on a model of the chip, not on an NPU. Costs: {cost_shares(now)}."
    bound = "No assignment of streams is faster: the longest chain of dependencies, or the busiest kind of core."
    if was and not now.is_comparable_to(was):
        was = None
    return [
        _time("time", "Simulated time", now.makespan_ns, was.makespan_ns if was else None, simulated, is_cost=True),
        _time("bound", "Lower bound", now.lower_bound_ns, was.lower_bound_ns if was else None, bound),
    ]


def gain(speedup: Speedup | None, verdict: str = "") -> Tile:
    """`speedup` is None while it is being worked out."""
    help = f"How many times as fast as the baseline, and its interval if the costs are wrong. {verdict}".strip()
    if speedup is None:
        return Tile("speedup", "Speedup", "…", "simulating", "same", "timeline", help)
    if math.isnan(speedup.mid):
        return Tile("speedup", "Speedup", "unknown", "incomparable", "same", "timeline", help)
    if speedup.low == speedup.high:
        return Tile("speedup", "Speedup", "1.00x", "no change", "same", "timeline", help)
    trend = "worse" if speedup.high < 1 else "better" if speedup.holds else "changed"
    interval = f"{speedup.low:.2f} to {speedup.high:.2f}"
    return Tile("speedup", "Speedup", f"{speedup.mid:.2f}x", interval, trend, "timeline", help)


MEMORY_TO_COME = Tile("memory", "Memory", "…", "working", "same", "memory", _FEATURE_MAP)


def memory(schedule: Schedule, baseline: Schedule | None) -> Tile:
    """A ratio is between two predictions, because a file's own size may come from a release that reused less."""
    is_alone = baseline is None or baseline is schedule
    layout = feature_map_of(schedule) if is_alone else predicted_map(schedule)
    tile = MEMORY_TO_COME._replace(help=f"{_FEATURE_MAP} This plan has {size_words(layout)}")
    if layout.total_bytes is None:
        return tile._replace(value="no size", change="dynamic" if schedule.graph.graphs.dynamic[0] else "no shapes")
    tile = tile._replace(value=f"{'≈' if layout.is_estimate else ''}{size_text(layout.total_bytes)}")
    ratio = math.nan if baseline is None or is_alone else layout.times(predicted_map(baseline))
    if math.isnan(ratio):
        return tile._replace(change=layout.source)
    change, trend = _change(ratio, 1, lambda step: f"{ratio:.2f}x" if step >= 0.005 else "<1%", is_cost=True)
    if baseline is not None and baseline.is_recorded:
        against = "The change is from the prediction for the baseline, and not from the size that its file records."
        tile = tile._replace(help=f"{tile.help} {against}")
        change = "predicted" if trend == "same" else f"{change}, predicted"
    return tile._replace(change=change, trend=trend)


def moves(difference: Difference) -> Tile:
    moved = len(difference.moved)
    remark, trend = ("regrouped", "changed") if moved else ("same groups", "same")
    help = "Nodes that share their logical stream with other nodes than in the baseline."
    return Tile("moved", "Moved nodes", f"{moved:,}", remark, trend, "moved", help)


def safety(findings: int) -> Tile:
    remark, trend = ("▲ not safe", "worse") if findings else ("safe", "same")
    help = "Races, deadlocks, events with one end, faults of memory, and limits of the chip that are exceeded."
    return Tile("findings", "Findings", f"{findings:,}", remark, trend, "findings", help)


def alerts(schedule: Schedule) -> list[Note]:
    """Return the notes that a user must see unasked, those on an option that they have set first."""

    def is_on_set_option(note: Note) -> bool:
        return schedule.option_sources.get(note.subject) == "call"

    notes = [note for note in all_notes(schedule) if note.kind in ("warning", "no effect") or is_on_set_option(note)]
    return sorted(notes, key=lambda note: (not is_on_set_option(note), note.kind != "warning"))


def notices(difference: Difference, prediction_differs: bool) -> list[str]:
    """Say why a change did nothing or went wrong, or that an unchanged prediction is not what the file records."""
    now = difference.b
    messages = [note.message for note in alerts(now)]
    lines = messages[:_NOTICES_SHOWN]
    if len(messages) > len(lines):
        lines[-1] += f" The notes table has {len(messages) - len(lines):,} more."
    if prediction_differs:
        differs = (
            "Even with no option changed, the prediction differs from the recorded plan. The build may have had an "
            "option that its file does not record, such as `hcom_parallel`."
        )
        lines.insert(0, differs)
    return lines


def node_times(run: Simulation, node: int) -> list[str]:
    """Say how long a node takes in the simulation, and how much later it could end."""
    task = run.task_of_node[node]
    if task == NONE:
        return ["takes no time"]
    slack = run.slack_ns[task] / 1e3
    return [f"{time_text(run.tasks.ns[task] / 1e3)} simulated", f"slack {time_text(slack)}" if slack else "no slack"]
