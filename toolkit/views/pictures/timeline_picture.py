"""A run as an SVG picture. Its size depends on its lanes and width, not on the number of bars."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from numbers import Real
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from toolkit.analysis.simulate.simulation import Simulation
from toolkit.errors import FormatError, OptionError
from toolkit.files import PathLike, as_path
from toolkit.graph.arrays import Bools, Floats, Ints, rows, run_starts
from toolkit.views.caveats import shared_caveats
from toolkit.views.pictures import timeline_bars, timeline_modules
from toolkit.views.pictures.dot import INK, LINE, PAPER, Picture
from toolkit.views.pictures.outline import nodes_of_module
from toolkit.views.pictures.timeline_bars import Track
from toolkit.views.text.run_words import cost_shares
from toolkit.views.text_block import time_text
from toolkit.words import counted

MOST_LANES = 64
_MOST_ARROWS = 300
_WIDTH, _GUTTER, _PLOT = 900, 150, 734
_AXIS, _HEADING, _PITCH, _BAR = 24, 26, 34, 18
_LETTER = 5.6
_FOOTER_PITCH = 15
_FADED = 0.3
_LEAST_WAIT = 6
_SHADES = 6
_PANEL, _GRID, _WAIT = "#f3f5f8", "#e1e5ea", "#8c959f"


class Plot(Picture):
    def save(self, path: PathLike) -> Path:
        """Write an ``.svg`` file."""
        if as_path(path).suffix.lower() != ".svg":
            raise FormatError(f"{path}: a timeline is saved as .svg.")
        return super().save(path)


class _Window(NamedTuple):
    start: float
    end: float

    def x(self, time: Floats | float) -> Floats:
        return _GUTTER + (np.asarray(time) - self.start) * _PLOT / (self.end - self.start)


def _add(svg: Element, tag: str, **attrs: object) -> Element:
    written = {
        name.replace("_", "-"): f"{value:.5g}" if isinstance(value, float) else str(value)
        for name, value in attrs.items()
    }
    return SubElement(svg, tag, written)


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in text)


def _cut(text: str, letters: int) -> str:
    """A name that is too long loses its scopes, or else its end."""
    if len(text) <= letters:
        return text
    last = text.rpartition("/")[2]
    return f"{last[: letters - 1]}…" if len(last) >= letters else f"…{text[1 - letters :]}"


def _write(svg: Element, text: str, x: float, y: float, room: float = _WIDTH, **style: object) -> None:
    letters = max(2, int(room / (_LETTER if text.isascii() or room == _WIDTH else 2 * _LETTER)))
    _add(svg, "text", x=float(x), y=float(y), **style).text = _printable(_cut(text, letters))


def _axis(svg: Element, window: _Window, bottom: float) -> None:
    least = (window.end - window.start) / 9
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * multiple for multiple in (1, 2, 5, 10) if power * multiple >= least)
    size, unit = (1e3, "ms") if window.end >= 1e3 else (1, "µs")
    for tick in range(math.ceil(window.start / step), math.floor(window.end / step) + 1):
        x = float(window.x(tick * step))
        _add(svg, "path", d=f"M{x:.1f} {_AXIS - 4}V{bottom}", stroke=_GRID)
        _write(
            svg,
            f"{tick * step / size:.10g} {unit}",
            x,
            14,
            fill=LINE,
            text_anchor="middle" if x < _WIDTH - 30 else "end",
        )


def _runs(shades: Floats) -> Iterator[tuple[int, int, float]]:
    """Yield the first pixel, the width and the value of each stretch of equal pixels that is not blank."""
    starts = rows(run_starts(shades))
    for start, width in zip(starts.tolist(), np.diff(starts, append=len(shades)).tolist(), strict=True):
        if shades[start]:
            yield _GUTTER + start, width, float(shades[start])


def _waits(svg: Element, track: Track, lane: int, top: float, window: _Window) -> None:
    waits = track.waits
    own = rows(track.lane[waits.bar] == lane)
    end = track.start[waits.bar[own]]
    left, right = (window.x(time).clip(_GUTTER, _GUTTER + _PLOT) for time in (end - waits.length[own], end))
    for place in rows(right - left >= _LEAST_WAIT).tolist():
        wait = own[place]
        x = float(left[place])
        room = float(right[place]) - x
        gap = _add(svg, "rect", x=x, y=top + _BAR - 4, width=room, height=4, fill=_WAIT, opacity=0.45)
        SubElement(gap, "title").text = _printable(timeline_bars.wait_sentence(track, wait))
        length = time_text(waits.length[wait])
        texts = (f"waits {length} for {waits.causes[waits.cause[wait]]}", length)
        if text := next((text for text in texts if len(text) * _LETTER + 8 < room), ""):
            _write(svg, text, x + room - 6, top + 10, fill=LINE, text_anchor="end")


def _lane(svg: Element, track: Track, lane: int, top: float, window: _Window, own: Bools | None) -> None:
    """Wide bars are drawn one by one. The others add up in their pixels, which are shaded by how busy they are."""
    name, detail, color, busy = track.lanes[lane]
    _add(svg, "rect", x=8, y=top, width=3, height=_BAR, fill=color)
    _write(svg, name, 16, top + 7, _GUTTER - 50)
    _write(svg, detail, 16, top + 19, _GUTTER - 20, fill=LINE, font_size=9)
    _write(svg, busy, _GUTTER - 8, top + 7, fill=LINE, text_anchor="end")
    bars = np.arange(track.first[lane], track.first[lane + 1])
    left, right = (window.x(time[bars]).clip(_GUTTER, _GUTTER + _PLOT) for time in (track.start, track.end))
    width = right - left
    _waits(svg, track, lane, top, window)
    for place in rows(width >= 2).tolist():
        bar = bars[place]
        x = float(left[place])
        room = float(width[place])
        strength = 1 if own is None or own[bar] else _FADED
        box = _add(svg, "rect", x=x, y=top, width=room - 0.6, height=_BAR, fill=color, opacity=0.65 * strength)
        SubElement(box, "title").text = _printable(
            f"{track.names[bar]}: {time_text(track.end[bar] - track.start[bar])}"
        )
        if room > 34:
            _write(svg, track.names[bar], x + 3, top + 12.5, room - 4, pointer_events="none")
    shares = np.bincount((left - _GUTTER).astype(int), width * (width < 2), _PLOT + 1)
    for pixel, pixels, shade in _runs(np.ceil(shares.clip(0, 1) * _SHADES) / _SHADES):
        _add(svg, "rect", x=pixel, y=top, width=pixels, height=_BAR, fill=color, opacity=0.33 + 0.4 * shade)
    on_path = track.critical[bars] & (width > 0)
    opened, closed = (np.bincount((x[on_path] - _GUTTER).astype(int), None, _PLOT + 1) for x in (left, np.ceil(right)))
    for pixel, pixels, _ in _runs(np.cumsum(opened - closed).clip(0, 1)):
        _add(svg, "rect", x=pixel, y=top + _BAR + 1, width=pixels, height=2, fill=INK)


def _arrows(svg: Element, track: Track, tops: Floats, window: _Window) -> None:
    sent, received = track.end[track.sender], track.start[track.receiver]
    y0 = tops[track.lane[track.sender]] + _BAR / 2
    y1 = tops[track.lane[track.receiver]]
    seen = rows((sent >= window.start) & (received <= window.end) & ~np.isnan(y0 + y1))
    for event in seen.tolist() if len(seen) <= _MOST_ARROWS else ():
        x0 = window.x(sent[event])
        x1 = window.x(received[event])
        back = -5 if y1[event] > y0[event] else 5
        tip = y1[event] + _BAR * (back > 0)
        bend = (y0[event] + tip) / 2
        dashes = "3 3" if track.redundant[event] else "none"
        curve = f"M{x0:.1f} {y0[event]}C{x0:.1f} {bend} {x1:.1f} {bend} {x1:.1f} {tip + back}"
        _add(svg, "path", d=curve, fill="none", stroke=INK, opacity=0.7, stroke_dasharray=dashes)
        _add(svg, "path", d=f"M{x1:.1f} {tip}l-3 {back}h6z", opacity=0.8)


def _marks(svg: Element, track: Track, tops: Floats, window: _Window) -> None:
    seen = [(tops[lane], round(float(window.x(time))), text) for lane, time, text in track.marks]
    for top, x, text in dict.fromkeys(mark for mark in seen if _GUTTER <= mark[1] <= _GUTTER + _PLOT and mark[0] > 0):
        _add(svg, "path", d=f"M{x} {top + 2}l-4 -4l4 -4l4 4z")
        if text:
            side = {"text_anchor": "end"} if text == "BP" or x > _WIDTH - 40 else {}
            _write(svg, text, x + (-6 if side else 6), top - 2, _WIDTH, font_size=9, font_weight="bold", **side)


def _height(track: Track) -> int:
    return _HEADING + min(len(track.lanes), MOST_LANES) * _PITCH


def _track(svg: Element, track: Track, top: int, window: _Window, own: Bools | None) -> None:
    work = np.bincount(track.lane, track.end - track.start)
    lanes = np.sort(np.argsort(-work, kind="stable")[:MOST_LANES])
    facts = track.facts
    if len(work) > MOST_LANES:
        facts += f" · the busiest {MOST_LANES} of {len(work):,} streams"
    _add(svg, "rect", y=top, width=_WIDTH, height=_HEADING - 6, fill=_PANEL)
    _write(svg, track.title, 8, top + 14, font_weight="bold", font_size=11)
    _write(svg, facts, _GUTTER, top + 14, fill=LINE, font_size=11)
    tops = np.full(len(work), np.nan)
    tops[lanes] = top + _HEADING + 6 + np.arange(len(lanes)) * _PITCH
    for lane in lanes.tolist():
        _lane(svg, track, lane, float(tops[lane]), window, own)
    _arrows(svg, track, tops, window)
    _marks(svg, track, tops, window)
    if window.start < track.bound <= window.end:
        line = f"M{window.x(track.bound):.1f} {top + _HEADING - 6}V{top + _height(track)}"
        _add(svg, "path", d=line, stroke=LINE, stroke_dasharray="3 3")


def _window(tracks: Sequence[Track], start_us: float, end_us: float | None) -> _Window:
    end = max(1e-3, *(track.total for track in tracks)) if end_us is None else end_us
    if not (isinstance(start_us, Real) and isinstance(end, Real) and 0 <= start_us <= end - 1e-3 < math.inf):
        raise OptionError(
            f"start_us={start_us!r:.40} and end_us={end!r:.40}: need numbers with 0 <= start_us < end_us."
        )
    return _Window(float(start_us), float(end))


def _key(tracks: Sequence[Track]) -> str:
    signs = {
        "grey strip: wait": any(len(track.waits.bar) for track in tracks),
        "underlined: critical path": any(track.critical.any() for track in tracks),
        "arrow: event, dashed if redundant": any(len(track.sender) for track in tracks),
        "◆ profiling point": any(track.marks for track in tracks),
        "dashed line: lower bound": any(track.bound for track in tracks),
    }
    return " · ".join(sign for sign, is_used in signs.items() if is_used)


def plot_tracks(
    tracks: Sequence[Track],
    name: str,
    footnotes: Sequence[str],
    start_us: float = 0,
    end_us: float | None = None,
    own_bars: Sequence[Bools] = (),
) -> Plot:
    """Draw runs of the graph `name` below each other, on one time axis. `footnotes` qualify their times.

    If `own_bars` marks some bars of each track, the others are faded.
    """
    window = _window(tracks, start_us, end_us)
    bottom = _AXIS + sum(map(_height, tracks))
    footer = [_key(tracks), *(line for note in footnotes for line in textwrap.wrap(note, int(_WIDTH / _LETTER)))]
    height = bottom + _FOOTER_PITCH * len(footer) + 8
    size = {"width": str(_WIDTH), "height": str(height), "viewBox": f"0 0 {_WIDTH} {height}"}
    look = {"font-family": "Helvetica, Arial, sans-serif", "font-size": "10", "fill": INK}
    svg = Element("svg", size | look, xmlns="http://www.w3.org/2000/svg", style="max-width:100%;height:auto")
    _add(svg, "rect", width="100%", height="100%", fill=PAPER)
    _axis(svg, window, bottom)
    top = _AXIS
    for track, own in zip_longest(tracks, own_bars):
        _track(svg, track, top, window, own)
        top += _height(track)
    for number, line in enumerate(footer, start=1):
        _write(svg, line, 8, bottom + _FOOTER_PITCH * number, fill=LINE)
    parts = (f"{track.title.lower()} on {counted(len(track.lanes), 'stream')}" for track in tracks)
    return Plot(f"timeline of {name!r}, {' and '.join(parts)}", tostring(svg, "unicode"), "")


def _tracks(run: Simulation, baseline: Simulation | None, measured: bool) -> list[Track]:
    tracks = [timeline_bars.simulated(run)]
    if baseline is not None:
        tracks.append(timeline_bars.simulated(baseline, "Baseline, simulated"))
    if measured and (step := timeline_bars.measured(run)):
        tracks.append(step)
    return tracks


def _footnotes(run: Simulation, baseline: Simulation | None) -> list[str]:
    return [f"costs: {cost_shares(run)}", *shared_caveats([run] if baseline is None else [run, baseline])]


def plot_part(run: Simulation, baseline: Simulation | None, name: str, nodes: Ints, measured: bool = True) -> Plot:
    """Draw the time in which these nodes run. The other runs are shifted, so that the nodes start together in all."""
    times = timeline_modules.span(run, nodes)
    if times is None:
        raise OptionError(f"No operator of the module {name!r} takes time in this run.")
    tracks = _tracks(run, baseline, measured)
    own_bars = [timeline_modules.own_bars(track, run, nodes) for track in tracks]
    tracks = [timeline_modules.aligned(track, own, times[0]) for track, own in zip(tracks, own_bars, strict=True)]
    footnotes = [f"This is {name}. The bars of other modules are faded.", *_footnotes(run, baseline)]
    start, end = timeline_modules.window(tracks, own_bars) or times
    picture = plot_tracks(tracks, run.schedule.graph.name, footnotes, start, end, own_bars)
    return replace(picture, description=f"{name!r} in the {picture.description}")


def plot(
    run: Simulation,
    baseline: Simulation | None = None,
    *,
    measured: bool = True,
    start_us: float = 0,
    end_us: float | None = None,
    module: str | None = None,
) -> Plot:
    """Draw a run, with a baseline's and the profile's measured step below it."""
    if module is None:
        tracks = _tracks(run, baseline, measured)
        picture = plot_tracks(tracks, run.schedule.graph.name, _footnotes(run, baseline), start_us, end_us)
    elif start_us or end_us is not None:
        raise OptionError("`module` says which time to draw, as `start_us` and `end_us` do. Pass one or the other.")
    else:
        picture = plot_part(run, baseline, module, nodes_of_module(run.schedule, module), measured)
    return replace(picture, inputs=[*run.input_files, *(baseline.input_files if baseline else ())])
