"""A plan's main figures, each with its change from a baseline."""

from collections.abc import Callable
from typing import NamedTuple

from toolkit.analysis.compare.difference import Difference
from toolkit.analysis.costs.node_costs import CostSource
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.graph.arrays import NONE
from toolkit.pipeline.relevance import all_notes
from toolkit.views.run_words import cost_shares
from toolkit.views.summary import Summary
from toolkit.views.text_block import counted
from toolkit.views.timeline_bars import time_text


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


def facts(run: Simulation, summary: Summary) -> str:
    """Say what kind of plan it is, how large, and whether its times rest on estimates."""
    is_estimate = run.costs.source[run.tasks.node[run.working]] == CostSource.ESTIMATE
    costs = f" · {'some ' * (not is_estimate.all())}costs estimated" * bool(is_estimate.any())
    size = f"{counted(summary.nodes, 'node')}, {'dynamic' if run.schedule.graph.graphs.dynamic[0] else 'static'}"
    return f"{'recorded' if run.schedule.is_recorded else 'predicted'} plan · {size}{costs}"


def _totals(summary: Summary) -> tuple[int, int, int]:
    return summary.streams, summary.events + summary.notifies, summary.redundant_events


def counts(now: Summary, was: Summary | None) -> list[Tile]:
    streams, syncs, redundant = zip(_totals(now), _totals(was) if was else (None, None, None), strict=True)
    wasted = "Events that stream order and the other events already imply."
    return [
        _count("streams", "Streams", *streams, "streams", "Physical streams of all models."),
        _count("events", "Events, notifies" if now.notifies else "Events", *syncs, "events", "Waits across streams."),
        _count("redundant", "Redundant events", *redundant, "events", wasted, is_cost=True),
    ]


def times(now: Simulation, was: Simulation | None) -> list[Tile]:
    simulated = f"One step on a model of the chip, not on an NPU. Costs: {cost_shares(now)}."
    bound = "No assignment of streams is faster: the longest chain of dependencies, or the busiest kind of core."
    return [
        _time("time", "Simulated time", now.makespan_ns, was.makespan_ns if was else None, simulated, is_cost=True),
        _time("bound", "Lower bound", now.lower_bound_ns, was.lower_bound_ns if was else None, bound),
    ]


def moves(difference: Difference) -> Tile:
    moved, (removed, added) = len(difference.moved), difference.events
    remark = "same streams" if difference.same else f"events +{len(added):,} −{len(removed):,}"  # noqa: RUF001
    help = "Nodes that share their stream with other nodes than in the baseline."
    return Tile("moved", "Moved nodes", f"{moved:,}", remark, "same" if difference.same else "changed", "moved", help)


def safety(findings: int) -> Tile:
    remark, trend = ("▲ not safe", "worse") if findings else ("safe", "same")
    help = "Races, deadlocks, events with one end, and limits of the chip that are exceeded."
    return Tile("findings", "Findings", f"{findings:,}", remark, trend, "findings", help)


def notice(difference: Difference) -> str:
    """Say why a change did nothing, or that an unchanged prediction is not what the file records."""
    now = difference.b
    if difference.a.is_recorded and "call" not in now.option_sources.values() and not difference.same:
        return (
            "The prediction differs from the recorded plan. The build may have had an option that its file does not "
            "record, such as `hcom_parallel`. Reset shows the recorded plan."
        )
    idle = [note.message for note in all_notes(now) if note.kind == "no effect"]
    return "".join(idle[:1]) + f" The notes have {len(idle) - 1:,} more like it." * (len(idle) > 1)


def node_times(run: Simulation, node: int) -> list[str]:
    """Say how long a node takes in the simulation, and how much later it could end."""
    task = run.task_of_node[node]
    if task == NONE:
        return ["takes no time"]
    slack = run.slack_ns[task] / 1e3
    return [f"{time_text(run.tasks.ns[task] / 1e3)} simulated", f"slack {time_text(slack)}" if slack else "no slack"]
