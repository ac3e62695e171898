"""The folded graph of a report. A page has no kernel, so each module that can be opened is laid out in advance."""

from collections import deque
from typing import NamedTuple

from toolkit.analysis.compare.difference import Difference
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.views.pictures import dot, folded_boxes, folded_picture, shares
from toolkit.views.pictures.outline import Fold, Way, outline_of

MOST_PICTURES = 40
_FEW_NODES = 40


class GraphPicture(NamedTuple):
    picture: dot.Picture
    legend: list[tuple[str, str]]
    way: list[tuple[str, int]]
    """The title and the picture of each level down to this one."""
    opens: dict[int, int]
    """By box, the picture of what is inside it."""


class _Waiting(NamedTuple):
    way: Way
    crumbs: list[tuple[str, int]]


def graph_pictures(run: Simulation, changes: Difference | None) -> list[GraphPicture]:
    """Return the overview, and then its modules, level by level. Of repeats, only the first can be opened."""
    outline = outline_of(run.schedule)
    root = outline.root
    overview = outline.overview if len(root.nodes) > _FEW_NODES else (Fold("", root.title, root.nodes, list),)
    times = shares.of_time(run)
    waiting = deque([_Waiting(overview, [(root.title, 0)])])
    count = 1
    drawn = []
    while waiting:
        way, crumbs = waiting.popleft()
        folded = folded_boxes.fold(outline, way)
        closed = [(box, fold) for box, fold in enumerate(folded.folds) if fold]
        if way[-1].repeats > 1:
            inside = [(box, fold) for box, fold in closed if fold in way[-1].parts]
            closed = [each for each in closed if each not in inside[1:]]
        opens = {}
        for box, fold in sorted(closed, key=lambda each: -len(each[1].nodes))[: MOST_PICTURES - count]:
            opens[box] = count
            waiting.append(_Waiting((fold,), [*crumbs, (fold.label, count)]))
            count += 1
        drawn.append((folded_picture.drawing_of(run.schedule, folded, "stream", times, changes), crumbs, opens))
    pictures = dot.render_all([(drawing.source, drawing.description) for drawing, _, _ in drawn])
    return [
        GraphPicture(picture, drawing.legend, crumbs, opens)
        for picture, (drawing, crumbs, opens) in zip(pictures, drawn, strict=True)
    ]
