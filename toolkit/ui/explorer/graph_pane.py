"""The graph view. Its layout runs in the background, and only the newest one is shown."""

from functools import partial
from typing import NamedTuple

import traitlets

from toolkit.errors import ToolkitError
from toolkit.graph.arrays import NONE
from toolkit.graph.names import NodeNames
from toolkit.ui.assets import module
from toolkit.ui.explorer.pane import Host, Pane
from toolkit.views.pictures import colors, plan_boxes, plan_picture
from toolkit.views.pictures.plan_boxes import Boxes
from toolkit.views.pictures.plan_picture import Drawing

_LEVELS = {
    "auto": "what fits",
    **{level: plan_boxes.ge_word(level) for level in plan_boxes.LEVELS},
    "neighbourhood": "neighbours",
}


class _Request(NamedTuple):
    serial: int
    names: NodeNames
    boxes: Boxes
    drawing: Drawing
    subject: str
    """While this stays the same, the browser keeps its zoom and place."""


class GraphPane(Pane):
    SHAPE = "tall"
    _esm = module("graph_map.js", "graph.js")

    picture = traitlets.Dict().tag(sync=True)

    def __init__(self, explorer: Host) -> None:
        super().__init__(explorer)
        self._level = "auto"
        self._by = "stream"
        self._serial = 0
        self._shown: _Request | None = None

    def _say(self, status: str) -> None:
        colorings = [(name, plan_boxes.ge_word(name)) for name in colors.COLORINGS]
        menus = {"levels": list(_LEVELS.items()), "colorings": colorings}
        self.data = menus | {"show": self._level, "by": self._by, "status": status}

    def _request(self) -> _Request:
        schedule = self.session.plan.schedule
        selection = self.explorer.selected_node
        centre = NONE if selection is None else schedule.names.find(selection)
        boxes = plan_boxes.choose(schedule, None if self._level == "auto" else self._level, centre)
        drawing = plan_picture.drawing_of(schedule, boxes, self._by, self.session.comparison.data, centre)
        subject = f"{boxes.level} {selection if boxes.level == 'neighbourhood' else len(boxes.first)}"
        return _Request(self._serial, schedule.names, boxes, drawing, subject)

    def refresh(self) -> None:
        self._serial += 1
        try:
            request = self._request()
        except ToolkitError as error:
            self._fail(self._serial, self.explorer.cause(error))
            return
        if self._shown and self._shown.drawing.source.source == request.drawing.source.source:
            self._show(request._replace(serial=self._shown.serial))
        else:
            self._say("Laying out…")
            self.in_background(partial(self._lay_out, request), partial(self._fail, request.serial))

    def _lay_out(self, request: _Request) -> None:
        svg = request.drawing.render().svg if request.serial == self._serial else ""
        with self.explorer.lock, self.hold_sync():
            if request.serial == self._serial:
                about = {"caption": request.drawing.caption, "legend": request.drawing.legend}
                self.picture = {"svg": svg, "serial": request.serial, "subject": request.subject, **about}
                self._show(request)

    def _fail(self, serial: int, cause: str) -> None:
        with self.explorer.lock:
            if serial == self._serial:
                self._shown = None
                self.picture = {}
                self._say(cause)

    def _show(self, request: _Request) -> None:
        self._shown = request
        selection = self.explorer.selected_node
        self.selected = None if selection is None else int(request.boxes.of_node[request.names.find(selection)])
        self._say("")

    def follow_selection(self) -> None:
        self.refresh()

    def on_pick(self, *place: int) -> None:
        serial, box = place
        if self._shown and self._shown.serial == serial:
            self.explorer.selection = self._shown.names.shown[self._shown.boxes.first[box]]

    def on_show(self, level: str) -> None:
        self._level = level
        self.refresh()

    def on_by(self, coloring: str) -> None:
        self._by = coloring
        self.refresh()
