"""A timeline in the model's own terms: when each module runs, and which bars are its own."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from toolkit.analysis.simulate.simulation import Simulation
from toolkit.graph.arrays import NONE, Bools, Ints
from toolkit.views.pictures.outline import Fold, Way
from toolkit.views.pictures.timeline_bars import Track
from toolkit.views.text_block import time_text

_MOST_ROWS = 3
_MARGIN = 0.02


class Band(NamedTuple):
    way: Way
    start: float
    end: float
    row: int


def span(run: Simulation, nodes: Ints) -> tuple[float, float] | None:
    """Return when the first of these nodes starts and the last one ends, in microseconds; None if none takes time."""
    tasks = run.task_of_node[nodes]
    tasks = tasks[tasks != NONE]
    if not len(tasks):
        return None
    return float(run.clock.start[tasks].min()) / 1e3, float(run.clock.finish[tasks].max()) / 1e3


def aligned(track: Track, own: Bools, start: float) -> Track:
    """Shift a track so that its first own bar starts at this time. Else it may lie outside the picture."""
    shift = start - float(track.start[own].min()) if own.any() else 0
    if not shift:
        return track
    return track._replace(
        facts=f"{track.facts} · drawn {time_text(abs(shift))} {'later' if shift > 0 else 'earlier'}, to start together",
        total=track.total + shift,
        bound=0,
        start=track.start + shift,
        end=track.end + shift,
        marks=[(lane, time + shift, text) for lane, time, text in track.marks],
    )


def window(tracks: Sequence[Track], own_bars: Sequence[Bools]) -> tuple[float, float] | None:
    """Return the time that holds the marked bars of all tracks, with a little room at both ends."""
    pairs = [(track, own) for track, own in zip(tracks, own_bars, strict=True) if own.any()]
    if not pairs:
        return None
    start = min(float(track.start[own].min()) for track, own in pairs)
    end = max(float(track.end[own].max()) for track, own in pairs)
    margin = max(_MARGIN * (end - start), 1e-3)
    return max(0, start - margin), end + margin


def own_bars(track: Track, run: Simulation, nodes: Ints) -> Bools:
    """Mark the bars of these nodes. The track may be another plan's, so they go by name."""
    names = set(run.schedule.names.shown[nodes].tolist())
    return np.fromiter(map(names.__contains__, track.names), np.bool_, len(track.names))


def _inner_ways(way: Way) -> list[Way]:
    """On a time axis, repeats are worth seeing one by one."""
    ways: list[Way] = []
    for part in way[-1].parts:
        repeats: list[Fold] = part.parts if part.repeats > 1 and way[-1].repeats == 1 else []
        ways += [(*way, part, repeat) for repeat in repeats] or [(*way, part)]
    return ways


def bands(run: Simulation, way: Way) -> list[Band]:
    """Return the spans of the folds in the open one, or beside it if it has none. Those that overlap get other rows."""
    ways = _inner_ways(way) or _inner_ways(way[:-1] or way)
    if len(ways) == 1 and 2 * len(ways[0][-1].nodes) > len(way[-1].nodes) and len(ways[0]) > len(way):
        ways = _inner_ways(ways[0]) or ways
    spans = [(times, inner) for inner in ways if (times := span(run, inner[-1].nodes))]
    spans.sort(key=lambda each: each[0][0] - each[0][1])
    rows: list[list[Band]] = [[] for _ in range(_MOST_ROWS)]
    for (start, end), inner in spans:
        for row, taken in enumerate(rows):
            if all(end <= other.start or other.end <= start for other in taken):
                taken.append(Band(inner, start, end, row))
                break
    return sorted((band for taken in rows for band in taken), key=lambda band: band.start)
