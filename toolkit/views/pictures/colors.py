"""The colours of streams, engines and frames. Colour is never the only sign: pictures also write the name."""

import colorsys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import NONE, Ints, ints
from toolkit.schedule.data import Schedule

PALETTE = (
    # Okabe and Ito's colours and three of Paul Tol's, so ordered that the first few differ most without red or green.
    *("#2f86d0", "#e69f00", "#009e73", "#cc79a7", "#7a68d8", "#d55e00", "#56b4e9", "#a89c24", "#aa4499"),
    *("#a0694b", "#66c21e", "#e5375f", "#1f7f8c", "#f2917a", "#4f7d2d", "#b98cf2", "#d9c400", "#20c5b5"),
)
GREY = "#8c959f"
_GOLDEN_TURN = 0.381966


def color(number: int) -> str:
    """Beyond the palette, hues go on round the circle in steps that never meet."""
    if number < len(PALETTE):
        return GREY if number == NONE else PALETTE[number]
    channels = colorsys.hls_to_rgb(number * _GOLDEN_TURN % 1, (0.4, 0.52, 0.64)[number % 3], 0.55)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)


class Coloring(NamedTuple):
    of_node: Ints
    """The number of each node's stream, engine or frame; NONE for none."""
    name: Callable[[int], str]
    color: Callable[[int], str] = color


def part_numbers(schedule: Schedule) -> Ints:
    """Per graph, its number from 1 among the known-shape subgraphs that are models; 0 for all other graphs."""
    is_part = np.diff(schedule.stream_base) > 0
    is_part[0] = False
    return ints(np.cumsum(is_part) * is_part)


def by_stream(schedule: Schedule) -> Coloring:
    """Known-shape subgraphs take colours from the palette's end, so they keep them when the root gains streams."""
    base = schedule.stream_base
    parts = part_numbers(schedule)

    def name(stream: int) -> str:
        if stream == NONE:
            return "no stream"
        model = int(np.searchsorted(base, stream, side="right")) - 1
        own = f"stream {stream - base[model]}"
        return f"model {parts[model]}, {own}" if model > 0 else own

    def shade(stream: int) -> str:
        if base[1] <= stream < len(PALETTE):
            return color(len(PALETTE) - 1 - int(stream - base[1]))
        return color(stream)

    return Coloring(schedule.global_stream, name, shade)


def by_engine(schedule: Schedule) -> Coloring:
    """The busiest engine gets the first colour. Inputs need none."""
    graph = schedule.graph
    engine = graph.nodes.engine
    by_use = np.argsort(-np.bincount(engine.codes[~graph.is_input], minlength=len(engine.values)), kind="stable")
    rank = np.where(graph.is_input, NONE, np.argsort(by_use)[engine.codes]).astype(np.int32)
    return Coloring(rank, lambda number: "input" if number == NONE else str(engine.values[by_use[number]]))


def by_frame(schedule: Schedule) -> Coloring:
    frames = schedule.frames

    def name(frame: int) -> str:
        if frame == NONE:
            return "no subgraph"
        return f"{'unknown' if frames.dynamic[frame] else 'known'}-shape subgraph {frame}"

    return Coloring(frames.of_node, name)


COLORINGS = {"stream": by_stream, "engine": by_engine, "frame": by_frame}
