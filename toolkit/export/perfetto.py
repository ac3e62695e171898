"""A simulated run as a trace in Chrome's JSON format, which Perfetto opens."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from toolkit.analysis.costs.node_costs import CostSource
from toolkit.analysis.simulate.simulation import Bars, Simulation, nearest_bars
from toolkit.analysis.verify.safety import event_name
from toolkit.graph.arrays import NONE, Array, Floats, Ints, filled

TraceEvent = dict[str, Any]
_SIMULATED, _MEASURED = 1, 2


def _micros(ns: Array) -> Floats:
    """Perfetto multiplies by 1000 and truncates. A start that came out 1 ns early would overlap the slice before."""
    us = ns / 1000
    return np.where(us * 1000 < ns, np.nextafter(us, np.inf), us)


def _tracks(bars: Bars) -> tuple[Ints, list[str]]:
    """Perfetto drops slices that overlap on one track, as measured ones can. Those go to further tracks."""
    track, names = filled(len(bars.node)), list(bars.lane_names)
    free_at: list[dict[int, int]] = [{lane: 0} for lane in range(len(names))]
    order = np.argsort(bars.start_ns, kind="stable")
    columns = (order, bars.lane[order], bars.start_ns[order], bars.finish_ns[order])
    for bar, lane, start, finish in zip(*(column.tolist() for column in columns), strict=True):
        chosen = next((number for number, free in free_at[lane].items() if free <= start), len(names))
        if chosen == len(names):
            names.append(f"{names[lane]} ({len(free_at[lane]) + 1})")
        track[bar], free_at[lane][chosen] = chosen, finish
    return track, names


def _process(run: Simulation, bars: Bars, pid: int, title: str) -> Iterator[TraceEvent]:
    (track, track_names), columns = _tracks(bars), run.schedule.graph.nodes
    yield {"ph": "M", "pid": pid, "name": "process_name", "args": {"name": title}}
    for tid, name in enumerate(track_names, 1):
        yield {"ph": "M", "pid": pid, "tid": tid, "name": "thread_name", "args": {"name": name}}
    sources = [source.name.lower() for source in CostSource]
    described = (
        run.schedule.names.of(bars.node),
        columns.type.take(bars.node).decode(),
        columns.engine.take(bars.node).decode(),
        *(track + 1, _micros(bars.start_ns), _micros(bars.finish_ns - bars.start_ns)),
        *(bars.critical, run.costs.source[bars.node]),
    )
    for name, kind, engine, tid, ts, dur, critical, source in zip(*(each.tolist() for each in described), strict=True):
        args = {"type": kind} | ({"critical": critical, "cost": sources[source]} if pid == _SIMULATED else {})
        yield {"ph": "X", "pid": pid, "tid": tid, "name": name, "cat": engine, "ts": ts, "dur": dur, "args": args}


def _arrows(run: Simulation) -> Iterator[TraceEvent]:
    """An arrow hangs on slices, so a free sender or receiver is stood in for by its neighbour on the stream."""
    events, bars = run.schedule.events, run.bars
    sources = nearest_bars(run.schedule, bars.node, events.sender, before=True)
    targets = nearest_bars(run.schedule, bars.node, events.receiver, before=False)
    # A nanosecond early, or the arrow would start from the next slice on the track.
    leaves, arrives = _micros(bars.finish_ns - 1), _micros(bars.start_ns)
    for row, (source, target) in enumerate(zip(sources.tolist(), targets.tolist(), strict=True)):
        if NONE in (source, target) or bars.finish_ns[source] > bars.start_ns[target]:
            continue
        flow = {"pid": _SIMULATED, "name": event_name(run.schedule, row), "cat": "event", "id": row}
        yield flow | {"ph": "s", "tid": int(bars.lane[source]) + 1, "ts": float(leaves[source])}
        yield flow | {"ph": "f", "bp": "e", "tid": int(bars.lane[target]) + 1, "ts": float(arrives[target])}


def trace(run: Simulation, caveats: list[str]) -> str:
    """Return a track per stream and an arrow per event, and beside them the measured step if there is one."""
    events = [*_process(run, run.bars, _SIMULATED, f"{run.schedule.graph.name} (simulated)"), *_arrows(run)]
    if run.measured_bars is not None:
        events += _process(run, run.measured_bars, _MEASURED, f"{run.schedule.graph.name} (profile)")
    about = {"chip": run.device.chip, "caveats": caveats}
    return json.dumps({"displayTimeUnit": "ns", "otherData": about, "traceEvents": events}, separators=(",", ":"))
