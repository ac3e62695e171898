"""A run as lanes of bars, arrows and marks: what the SVG plot and the explorer's canvas both draw."""

import json
from typing import Any, NamedTuple

import numpy as np

from toolkit.analysis.costs.device import POOLS
from toolkit.analysis.simulate.simulation import Bars, Delay, Simulation, nearest_bars
from toolkit.graph.arrays import (
    NONE,
    Bools,
    Floats,
    Ints,
    Objects,
    arange,
    first_by,
    ints,
    lookup,
    offsets,
    positions_in,
    rows,
)
from toolkit.schedule.data import Schedule
from toolkit.schedule.precedence import redundant_events
from toolkit.schedule.rules import PointKind, PointRule
from toolkit.views.pictures import colors
from toolkit.views.text_block import time_text

_NAMED_POINTS = {PointKind.FP: "FP", PointKind.BP: "BP", PointKind.END: "end"}
_CAUSES = {
    Delay.NOTHING: "its subgraph to start",
    Delay.DEPENDENCY: "its input",
    Delay.STREAM: "the task before it",
    Delay.EVENT: "an event",
    Delay.CORES: "free cores",
    Delay.HOST: "the host to launch it",
}
_FULL_POOLS = {
    "cube": "cube cores",
    "vector": "vector cores",
    "aicpu": "AI CPU cores",
    "link": "the link between chips",
}


class Waits(NamedTuple):
    """One row per gap in which a stream stands idle before a bar, in the order of the bars."""

    bar: Ints
    length: Floats
    cause: Ints
    """A row of `causes`."""
    blocker: Ints
    """The bar whose end ends the wait, or NONE."""
    causes: list[str]
    """Each completes "It waits for"."""


NO_WAITS = Waits(arange(0), np.zeros(0), arange(0), arange(0), [])


class Lane(NamedTuple):
    name: str
    detail: str
    color: str
    busy: str


class Track(NamedTuple):
    """One run. Bars stand by lane and start; times are microseconds."""

    title: str
    facts: str
    total: float
    bound: float
    """The lower bound; 0 for a measured run."""
    lanes: list[Lane]
    first: Ints
    """The first bar of each lane, and their number at the end."""
    lane: Ints
    start: Floats
    end: Floats
    critical: Bools
    names: Objects
    sender: Ints
    """This and the next two have one row per event between two bars."""
    receiver: Ints
    redundant: Bools
    marks: list[tuple[int, float, str]]
    """The lane, time and caption of each profiling point."""
    waits: Waits = NO_WAITS


def _marks(
    schedule: Schedule, shown: Ints, lane: Ints, start: Floats, end: Floats, total: float
) -> list[tuple[int, float, str]]:
    points = schedule.points
    is_after = np.isin(points.kind, (PointKind.BP, PointKind.END)) & (points.event == NONE)
    earlier, later = (nearest_bars(schedule, shown, points.node, before) for before in (True, False))
    bar = np.where(is_after, earlier, later)
    time = np.where(is_after, lookup(end, bar, 0), lookup(start, bar, 0))
    time[points.rule == PointRule.OUTPUT] = total  # it waits for every stream
    captions = [_NAMED_POINTS.get(kind, "") for kind in points.kind.tolist()]
    return sorted((int(lane[bar[row]]), float(time[row]), captions[row]) for row in rows(bar != NONE).tolist())


def _engine_words(schedule: Schedule, bars: Bars) -> list[str]:
    """Name the engine that each lane spends most time on, with a plus if it has others."""
    engine = schedule.graph.nodes.engine
    work = np.zeros((len(bars.lane_names), len(engine.values) + 1))
    np.add.at(work, (bars.lane, engine.codes[bars.node]), bars.finish_ns - bars.start_ns)
    has_others = (np.count_nonzero(work, axis=1) > 1).tolist()
    return [
        f"{name} +" if others else name
        for name, others in zip(engine.values[work.argmax(axis=1)], has_others, strict=True)
    ]


def _lanes(schedule: Schedule, bars: Bars, is_measured: bool) -> list[Lane]:
    """A lane takes the colour of its first node's stream, so a measured lane looks like its simulated twin."""
    graph = schedule.graph
    streams = colors.by_stream(schedule)
    busy = np.bincount(bars.lane, bars.finish_ns - bars.start_ns) / max(bars.finish_ns.max(initial=0), 1)
    lanes = []
    engines = _engine_words(schedule, bars)
    for lane, node in enumerate(first_by(bars.lane, bars.node, len(bars.lane_names)).tolist()):
        stream = int(streams.of_node[node])
        model = schedule.model[node]
        name = bars.lane_names[lane] if is_measured or stream == NONE else streams.name(stream)
        detail = graph.graphs.name[model] if model else schedule.label[node] or engines[lane]
        lanes.append(Lane(name, detail, streams.color(stream), f"{min(busy[lane], 1):.0%}"))
    return lanes


def _by_lane(bars: Bars) -> Ints:
    return ints(np.lexsort((bars.start_ns, bars.lane)))


def _waits(run: Simulation) -> Waits:
    task_of_bar = run.working[_by_lane(run.bars)]
    bar = rows(run.wait_ns[task_of_bar] > 0)
    tasks = task_of_bar[bar]
    kind, blocker, pool = (column[tasks] for column in run.delays)
    cause = np.where(pool == NONE, kind, len(Delay) + pool)
    # A task queues for cores only once it is ready, and it may have waited longer for that.
    was_late = rows((pool != NONE) & ((run.clock.start - run.clock.ready)[tasks] < run.wait_ns[tasks]))
    if len(was_late):
        cause[was_late] += len(POOLS) * np.where(run.awaited_event(tasks[was_late]) != NONE, 1, 2)
    causes = [_CAUSES[delay] for delay in Delay]
    causes += [
        first + _FULL_POOLS[name] for first in ("", "an event, then for ", "its launch, then for ") for name in POOLS
    ]
    return Waits(
        bar=bar,
        length=run.wait_ns[tasks] / 1e3,
        cause=ints(cause),
        blocker=ints(lookup(positions_in(task_of_bar, len(run.wait_ns)), blocker)),
        causes=causes,
    )


def wait_sentence(track: Track, wait: int) -> str:
    bar, length, cause, blocker, causes = track.waits
    until = "" if blocker[wait] == NONE else f", until {track.names[blocker[wait]]} ends"
    return f"{track.names[bar[wait]]} waits {time_text(length[wait])} for {causes[cause[wait]]}{until}"


def _track(schedule: Schedule, bars: Bars, title: str, total: float, bound: float | None) -> Track:
    """A run without a lower bound is a measured one."""
    is_measured = bound is None
    order = _by_lane(bars)
    shown = bars.node[order]
    lane = bars.lane[order]
    start = bars.start_ns[order] / 1e3
    end = bars.finish_ns[order] / 1e3
    sender = nearest_bars(schedule, shown, schedule.events.sender, before=True)
    receiver = nearest_bars(schedule, shown, schedule.events.receiver, before=False)
    drawn = rows((sender != NONE) & (receiver != NONE))
    drawn = drawn[(lane[sender[drawn]] != lane[receiver[drawn]]) & (end[sender[drawn]] <= start[receiver[drawn]])]
    drawn = arange(0) if is_measured else drawn  # a profile does not say which plan ran
    return Track(
        title=title,
        facts=time_text(total)
        + (" · on the runtime's streams" if bound is None else f" · lower bound {time_text(bound)}"),
        total=total,
        bound=bound or 0,
        lanes=_lanes(schedule, bars, is_measured),
        first=offsets(np.bincount(lane, minlength=len(bars.lane_names))),
        lane=lane,
        start=start,
        end=end,
        critical=bars.critical[order] & (not is_measured),
        names=schedule.names.of(shown),
        sender=sender[drawn],
        receiver=receiver[drawn],
        redundant=redundant_events(schedule)[drawn],
        marks=[] if is_measured else _marks(schedule, shown, lane, start, end, total),
    )


def simulated(run: Simulation, title: str = "Simulated") -> Track:
    track = _track(run.schedule, run.bars, title, run.makespan_ns / 1e3, run.lower_bound_ns / 1e3)
    return track._replace(waits=_waits(run))


def measured(run: Simulation) -> Track | None:
    """Return the profile's step, if it has start times."""
    bars = run.measured_bars
    return bars and _track(run.schedule, bars, "Profile", float(bars.finish_ns.max(initial=0)) / 1e3, None)


def _as_bytes(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value.tobytes() if isinstance(value, np.ndarray) else value for name, value in fields.items()}


def packed(track: Track) -> dict[str, Any]:
    """Return the track with its columns as bytes, which reach a browser far faster than JSON."""
    others = {
        "names": json.dumps(track.names.tolist()).encode(),
        "lanes": [lane._asdict() for lane in track.lanes],
        "waits": _as_bytes(track.waits._asdict()),
    }
    return _as_bytes(track._asdict() | others)
