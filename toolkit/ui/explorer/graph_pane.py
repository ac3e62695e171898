"""The graph view. Its layout runs in the background, and only the newest one is shown."""

from functools import partial
from typing import Any, NamedTuple

import traitlets

from toolkit.errors import ToolkitError
from toolkit.graph.arrays import NONE, ints
from toolkit.graph.names import NodeNames
from toolkit.ui.assets import module
from toolkit.ui.explorer.pane import Host, Pane
from toolkit.views.pictures import colors, folded_boxes, folded_picture, plan_boxes, plan_picture, shares
from toolkit.views.pictures.outline import Way, outline_of
from toolkit.views.pictures.plan_boxes import Boxes
from toolkit.views.pictures.plan_picture import Drawing

_LEVELS = {
    "modules": "modules",
    **{level: plan_boxes.ge_word(level) for level in plan_boxes.LEVELS},
    "neighbourhood": "neighbours",
}
_FEW_NODES = 40
"""A graph of this size needs no folding."""


class _Request(NamedTuple):
    serial: int
    names: NodeNames
    boxes: Boxes
    drawing: Drawing
    subject: str
    """While this stays the same, the browser keeps its zoom and place."""
    ways: list[Way | None]
    """Per box, what a click opens; None if it selects the first node."""
    outermost: int = 0
    """How many of the open folds lie beyond the picture."""


class GraphPane(Pane):
    _esm = module("graph_boxes.js", "graph_map.js", "graph_viewport.js", "graph.js")

    picture = traitlets.Dict().tag(sync=True)

    def __init__(self, explorer: Host) -> None:
        super().__init__(explorer)
        self._level = "modules" if len(self.session.plan.schedule.graph) > _FEW_NODES else "nodes"
        self._by = "stream"
        self._measure = "time"
        self._serial = 0
        self._shown: _Request | None = None
        self._revealed: str | None = None

    @property
    def _way(self) -> Way:
        return self.explorer.way or outline_of(self.session.plan.schedule).overview

    @property
    def _selected_row(self) -> int:
        selection = self.explorer.selected_node
        return NONE if selection is None else self.session.plan.schedule.names.find(selection)

    def _say(self, status: str) -> None:
        menus = [
            ("show", "Show", list(_LEVELS.items()), self._level),
            ("by", "Colour", [(name, f"by {plan_boxes.ge_word(name)}") for name in colors.COLORINGS], self._by),
        ]
        is_folded = self._level == "modules"
        if is_folded:
            menus.append(("measure", "Share", [(name, f"% {name}") for name in shares.MEASURES], self._measure))
        self.data = {"menus": menus, "way": [fold.label for fold in self._way] if is_folded else [], "status": status}

    def _folded_request(self) -> _Request:
        schedule = self.session.plan.schedule
        way = self._way
        folded = folded_boxes.fold(outline_of(schedule), way, self._selected_row)
        amounts = shares.MEASURES[self._measure](self.session.now.run.data)
        drawing = folded_picture.drawing_of(schedule, folded, self._by, amounts, self.session.comparison.data)
        outermost = len(way) - len(folded.way)
        depths = (folded.depth + outermost).tolist()
        ways = [(*way[: depth + 1], fold) if fold else None for fold, depth in zip(folded.folds, depths, strict=True)]
        return _Request(self._serial, schedule.names, folded.boxes, drawing, f"in {way[-1].name}", ways, outermost)

    def _request(self) -> _Request:
        if self._level == "modules":
            return self._folded_request()
        schedule = self.session.plan.schedule
        centre = self._selected_row
        boxes = plan_boxes.choose(schedule, self._level, centre)
        drawing = plan_picture.drawing_of(schedule, boxes, self._by, self.session.comparison.data, centre)
        subject = f"{boxes.level} {centre if boxes.level == 'neighbourhood' else len(boxes.first)}"
        return _Request(self._serial, schedule.names, boxes, drawing, subject, [None] * len(boxes.first))

    def _reveal_selection(self) -> None:
        """Open the way to a new selection, unless its box is in view already."""
        selection = self.explorer.selected_node
        if selection is not None and selection != self._revealed and self._level == "modules":
            way = outline_of(self.session.plan.schedule).way_to(ints([self._selected_row]))
            if way != self._way[: len(way)] or not self._has_box(self._selected_row):
                self.explorer.way = way
        self._revealed = selection

    def _has_box(self, node: int) -> bool:
        shown = self._shown
        return bool(shown and shown.names is self.session.plan.schedule.names and shown.boxes.of_node[node] != NONE)

    def refresh(self) -> None:
        self._serial += 1
        self._reveal_selection()
        try:
            request = self._request()
        except ToolkitError as error:
            self._fail(self._serial, self.explorer.cause(error))
            return
        if self._shown and self._shown.drawing.source.source == request.drawing.source.source:
            self._show(request._replace(serial=self._shown.serial))
        else:
            self._say("Laying out…")
            fail = partial(self._fail, request.serial)
            self.explorer.layout_job = self.in_background(partial(self._lay_out, request), fail)

    def _about(self, request: _Request) -> dict[str, Any]:
        """`keys` let the browser tell which boxes of two pictures are the same."""
        names = request.names.of(request.boxes.first)
        return {
            "caption": request.drawing.caption,
            "legend": request.drawing.legend,
            "serial": request.serial,
            "subject": request.subject,
            "keys": [
                way[-1].label + way[-1].name if way else name for way, name in zip(request.ways, names, strict=True)
            ],
        }

    def _lay_out(self, request: _Request) -> None:
        svg = request.drawing.render().svg if request.serial == self._serial else ""
        with self.explorer.lock, self.hold_sync():
            if request.serial == self._serial:
                self.picture = {"svg": svg, **self._about(request)}
                self._show(request)

    def _fail(self, serial: int, cause: str) -> None:
        with self.explorer.lock:
            if serial == self._serial:
                self._shown = None
                self.picture = {}
                self._say(cause)

    def _show(self, request: _Request) -> None:
        self._shown = request
        node = self._selected_row
        self.selected = None if node == NONE else int(request.boxes.of_node[node])
        self._say("")

    def follow_selection(self) -> None:
        self.refresh()

    def follow_module(self) -> None:
        self._level = "modules"
        self._revealed = self.explorer.selected_node

    def _current(self, serial: int) -> _Request | None:
        """A click on the picture of an earlier plan means nothing now."""
        shown = self._shown
        return shown if shown and shown.serial == serial and shown.names is self.session.plan.schedule.names else None

    def on_pick(self, *place: int) -> None:
        serial, box = place
        if not (shown := self._current(serial)):
            return
        if way := shown.ways[box]:
            self.explorer.go(way)
        else:
            self.explorer.selection = shown.names.shown[shown.boxes.first[box]]

    def on_close(self, serial: int, depth: int) -> None:
        """Close the open fold at this depth of the picture."""
        if shown := self._current(serial):
            self.explorer.go(self._way[: shown.outermost + depth])

    def on_back(self, depth: int) -> None:
        self.explorer.go(self._way[: depth + 1] if depth else ())

    def on_show(self, level: str) -> None:
        self._level = level
        self._revealed = None
        self.refresh()

    def on_by(self, coloring: str) -> None:
        self._by = coloring
        self.refresh()

    def on_measure(self, measure: str) -> None:
        self._measure = measure
        self.refresh()
