"""The live bytes along the node order, as SVG."""

from collections.abc import Iterator

import numpy as np

from toolkit.graph.arrays import NONE, Array, Ints, ints
from toolkit.pipeline.memory.feature_map import FeatureMap
from toolkit.views.pictures.colors import PALETTE
from toolkit.views.pictures.dot import INK, LINE, PAPER, Picture
from toolkit.views.text.memory_words import size_words
from toolkit.words import size_text

WIDTH, HEIGHT = 640, 170
LEFT, RIGHT, TOP, BOTTOM = 70, 12, 24, 24
_MOST_COLUMNS = 400
_NEEDED, _HELD = PALETTE[:2]
# In the explorer these follow the theme.
_INK, _PAPER = f"var(--tk-ink,{INK})", f"var(--tk-paper,{PAPER})"


def _column_starts(count: int) -> Ints:
    """Return the first node of each column, and the number of nodes at the end."""
    columns = min(count, _MOST_COLUMNS)
    return ints(np.arange(columns + 1) * count // columns)


def node_at(layout: FeatureMap, x: float) -> int:
    """Return the node with the most live bytes in the column at this share of the picture's width."""
    count = len(layout.live_bytes)
    starts = _column_starts(count)
    node = np.clip((x * WIDTH - LEFT) / (WIDTH - LEFT - RIGHT) * count, 0, count - 1)
    column = np.searchsorted(starts, node, "right") - 1
    return int(starts[column] + layout.live_bytes[starts[column] : starts[column + 1]].argmax())


class _Chart:
    def __init__(self, layout: FeatureMap) -> None:
        self.count = len(layout.live_bytes)
        self.top = max(layout.total_bytes or 0, int(layout.live_bytes.max()), 1)

    def x(self, node: float) -> float:
        return LEFT + node / self.count * (WIDTH - LEFT - RIGHT)

    def y(self, size: float) -> float:
        return HEIGHT - BOTTOM - size / self.top * (HEIGHT - TOP - BOTTOM)

    def area(self, sizes: Array, color: str) -> str:
        starts = _column_starts(self.count)
        highest = np.maximum.reduceat(sizes, starts[:-1])
        steps = "".join(f"V{self.y(size):.1f}H{self.x(end):.1f}" for size, end in zip(highest, starts[1:], strict=True))
        return f'<path d="M{LEFT} {self.y(0)}{steps}V{self.y(0)}Z" style="fill:{color}"/>'

    def level(self, size: float, dashes: str) -> str:
        style = f"stroke:{LINE};stroke-dasharray:{dashes}"
        line = f'<path d="M{LEFT} {self.y(size):.1f}H{WIDTH - RIGHT}" style="{style}"/>'
        return line + _text(LEFT - 6, self.y(size) + 4, size_text(size), "end")


def _text(x: float, y: float, words: str, anchor: str = "start") -> str:
    """No name from the graph is ever written here, so nothing needs quoting."""
    style = f"fill:{_INK};stroke:{_PAPER};stroke-width:3;paint-order:stroke"
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" style="{style}">{words}</text>'


def _key(x: float, color: str, words: str) -> str:
    return f'<rect x="{x}" y="{HEIGHT - 15}" width="10" height="10" style="fill:{color}"/>' + _text(
        x + 14, HEIGHT - 6, words
    )


def _shapes(layout: FeatureMap, selected: int) -> Iterator[str]:
    chart = _Chart(layout)
    if (layout.live_bytes > layout.needed_bytes).any():
        yield chart.area(layout.live_bytes, _HELD)
        yield _key(LEFT + 150, _HELD, "kept longer, for a reader on another stream")
    yield chart.area(layout.needed_bytes, _NEEDED)
    yield _key(LEFT, _NEEDED, "alive until the last reader")
    yield chart.level(0, "none") + chart.level(chart.top / 2, "1 4") + chart.level(chart.top, "5 3")
    yield _text(WIDTH - RIGHT, HEIGHT - 6, f"{chart.count:,} nodes, in execution order", "end")
    if layout.total_bytes is not None:
        yield _text(LEFT, 12, f"feature map: {size_text(layout.total_bytes)}, {layout.source}")
    if selected != NONE:
        line = f"M{chart.x(selected + 0.5):.1f} {TOP - 6}V{chart.y(0)}"
        yield f'<path class="tk-memory-selected" d="{line}" style="stroke:{_INK};stroke-width:2"/>'
    if layout.peak != NONE:
        peak = layout.live_bytes[layout.peak]
        x = chart.x(layout.peak + 0.5)
        y = chart.y(peak)
        yield f'<circle class="tk-memory-peak" cx="{x:.1f}" cy="{y:.1f}" r="4.5" style="fill:{_INK};stroke:{_PAPER}"/>'
        is_left = x < WIDTH / 2
        yield _text(x + (8 if is_left else -8), y + 4, f"peak: {size_text(peak)}", "start" if is_left else "end")


def draw(layout: FeatureMap, selected: int = NONE) -> Picture:
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}" '
        f'role="img" aria-label="Live bytes" style="font:11px Helvetica,sans-serif;background:{_PAPER}">'
        f"{''.join(_shapes(layout, selected))}</svg>"
    )
    description = f"Live bytes of {layout.schedule.graph.name!r} along the node order: {size_words(layout)}"
    return Picture(description, svg, "", layout.schedule.input_files)
