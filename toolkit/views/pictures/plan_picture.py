"""A plan as a Graphviz drawing. Box i has the id ``box<i>``, and classes let a style sheet theme the rest."""

from typing import NamedTuple

import graphviz
import numpy as np

from toolkit.analysis.compare.difference import Difference
from toolkit.analysis.verify.safety import event_name
from toolkit.graph.arrays import NONE, Bools, Ints, arange, classes, group_by, mask_of, rows
from toolkit.schedule.data import Schedule
from toolkit.schedule.precedence import redundant_events
from toolkit.schedule.rules import PointKind
from toolkit.views.pictures import colors, dot
from toolkit.views.pictures.plan_boxes import Boxes, box_events, ge_word
from toolkit.words import counted

POINT_NAMES = {
    PointKind.FP: "FP",
    PointKind.BP: "BP",
    PointKind.END: "end",
    PointKind.ALL_REDUCE: "all-reduce",
    PointKind.GET_NEXT: "get-next",
}
_WIDTH = 30
_MOST_KEYS = 64
_TINT = "30"
_EXACT_LAYOUT_LINKS = 300
# Graphviz can take minutes to route long edges around everything else.
_ROUGH_LAYOUT = {"nslimit": "2", "nslimit1": "2", "mclimit": "0.3", "splines": "line"}


class Drawing(NamedTuple):
    """A picture before its layout."""

    source: graphviz.Digraph
    description: str
    caption: str
    """The part of the description that says what the boxes are."""
    legend: list[tuple[str, str]]
    """The name and colour of each class of box."""

    def render(self) -> dot.Picture:
        return dot.render(self.source, self.description)


def _heading(schedule: Schedule, level: str, members: Ints) -> tuple[str, list[str]]:
    """Return a box's first line, and the facts for its second."""
    graph = schedule.graph
    node = int(members[0])
    size = counted(len(members), "node")
    if level == "streams":
        return colors.by_stream(schedule).name(int(schedule.global_stream[node])), [size]
    frame = int(schedule.frames.of_node[members].max())
    if level == "frames" and (frame != NONE or not schedule.frames.name):
        return graph.name if frame == NONE else schedule.frames.name[frame], [size]
    if len(members) == 1:
        return graph.nodes.name[node], [graph.nodes.type[node]]
    return f"{graph.nodes.name[node]} …", [size, schedule.partitions.engine[schedule.partitions.of_node[node]]]


def _point_marks(schedule: Schedule, boxes: Boxes) -> dict[int, list[str]]:
    marks: dict[int, list[str]] = {}
    box = boxes.of_node[schedule.points.node]
    kind = schedule.points.kind
    for row in classes(box, kind).first.tolist():
        marks.setdefault(int(box[row]), []).append(f"◆ {POINT_NAMES[PointKind(kind[row])]}")
    return marks


def _clusters(schedule: Schedule, boxes: Boxes, drawing: graphviz.Digraph) -> dict[int, graphviz.Digraph]:
    """Return an outline for each subgraph that holds a box, and the drawing itself for the root."""
    graphs = schedule.graph.graphs
    parts = colors.part_numbers(schedule)
    clusters = {0: drawing}
    owners = schedule.model if boxes.level == "streams" else schedule.graph.nodes.graph
    for row in np.unique(owners[boxes.first]).tolist() if boxes.level != "frames" else ():
        while row not in clusters:
            kind = "dynamic" if graphs.dynamic[row] else "static"
            if kind == "static" and parts[row]:
                kind += f" model {parts[row]}"
            title = f"{graphs.name[row]} ({kind})"
            clusters[row] = graphviz.Digraph(f"cluster_{row}")
            clusters[row].attr(label=dot.text(title, width=_WIDTH + 14), tooltip=dot.tooltip(title), labeljust="l")
            clusters[row].attr(style="rounded,dashed" if graphs.dynamic[row] else "rounded", fontsize="10")
            row = int(schedule.graph.outer_graph[row])
    return clusters


class BoxLook(NamedTuple):
    kinds: list[int]
    """The streams, engines or frames of its nodes."""
    kind_words: str
    remarks: list[str]
    style: dict[str, str]


class Painter:
    """Gives the boxes their colours and remarks, and collects the legend. Nodes that `changes` moves stand out."""

    def __init__(self, schedule: Schedule, boxes: Boxes, by: str, changes: Difference | None) -> None:
        self.schedule = schedule
        self.boxes = boxes
        self.coloring = colors.COLORINGS[by](schedule)
        self.members = group_by(boxes.of_node, len(boxes.first), rows(boxes.of_node != NONE))
        self._noun = ge_word(by)
        self._marks = _point_marks(schedule, boxes)
        self._moved = mask_of(changes.in_b[changes.moved] if changes else arange(0), len(schedule.graph))
        self._seen: set[int] = set()

    @property
    def legend(self) -> list[tuple[str, str]]:
        return [(self.coloring.name(kind), self.coloring.color(kind)) for kind in sorted(self._seen)[:_MOST_KEYS]]

    def look(self, box: int) -> BoxLook:
        members = self.members.of(box)
        kinds = [kind for kind in np.unique(self.coloring.of_node[members]).tolist() if kind != NONE]
        self._seen.update(kinds[:_MOST_KEYS])
        shade = self.coloring.color(kinds[0]) if len(kinds) == 1 else colors.GREY
        words = counted(len(kinds), self._noun) if len(kinds) > 1 else "".join(map(self.coloring.name, kinds))
        remarks = [*self._marks.get(box, ())]
        style = {"id": f"box{box}", "color": shade, "fillcolor": shade + _TINT}
        style |= {"class": "box colored" if kinds else "box", "penwidth": "1.2"}
        if count := int(self._moved[members].sum()):
            remarks.append("moved" if len(members) == 1 else f"{count:,} moved")
            style |= {"class": "box moved", "penwidth": "3"}
        if self.boxes.outside[box]:
            remarks.append(f"+{self.boxes.outside[box]:,} more")
        return BoxLook(kinds, words, remarks, style)

    def add_box(
        self,
        frame: graphviz.Digraph,
        box: int,
        heading: str,
        facts: list[str],
        ending: list[str],
        name: str,
        **style: str,
    ) -> None:
        """Add a box of plain text. Its stream stands between `facts` and `ending`, and `name` is for the tooltip."""
        look = self.look(box)
        if look.kind_words not in ("", heading, *facts):
            facts = [*facts, look.kind_words]
        label = dot.text(heading, width=_WIDTH) + r"\n" + dot.text(" · ".join(facts + ending), width=_WIDTH + 14)
        if look.remarks:
            label += r"\n" + dot.text("  ".join(look.remarks))
        frame.node(f"box{box}", graphviz.nohtml(label), tooltip=dot.tooltip(name, *facts), **look.style, **style)


def _add_boxes(drawing: graphviz.Digraph, painter: Painter, centre: int) -> None:
    schedule = painter.schedule
    boxes = painter.boxes
    clusters = _clusters(schedule, boxes, drawing)
    owners = schedule.model if boxes.level == "streams" else schedule.graph.nodes.graph
    for box in range(len(boxes.first)):
        members = painter.members.of(box)
        heading, facts = _heading(schedule, boxes.level, members)
        style = {"peripheries": "2"} if boxes.level == "neighbourhood" and centre in members else {}
        painter.add_box(clusters.get(int(owners[members[0]]), drawing), box, heading, facts, [], heading, **style)
    for row in sorted(clusters, reverse=True)[:-1]:
        clusters[int(schedule.graph.outer_graph[row])].subgraph(clusters[row])


def _event_style(schedule: Schedule, event_rows: list[int], redundant: Bools) -> dict[str, str]:
    wasted = int(redundant[event_rows].sum())
    if len(event_rows) == 1:
        (row,) = event_rows
        names = schedule.names.shown
        events = schedule.events
        lines = [event_name(schedule, row)]
        ends = [f"from {names[events.sender[row]]}", f"to {names[events.receiver[row]]}"]
    else:
        lines = [counted(len(event_rows), "event")]
        ends = []
    if wasted:
        lines.append("redundant" if len(event_rows) == 1 else f"{wasted:,} redundant")
    return {
        "label": dot.text(*(f" {line}" for line in lines)),
        "tooltip": dot.tooltip(", ".join(lines), *ends),
        "class": "event",
        "color": dot.INK,
        "penwidth": "1.8",
        "style": "dashed" if wasted == len(event_rows) else "solid",
    }


def add_links(drawing: graphviz.Digraph, schedule: Schedule, boxes: Boxes) -> None:
    events = box_events(schedule, boxes)
    redundant = redundant_events(schedule)
    for src, dst, is_control in zip(*(column.tolist() for column in boxes.links), strict=True):
        if (src, dst) not in events:
            style = "dotted" if is_control else "solid"
            tooltip = "control edge" if is_control else "data edge"
            drawing.edge(f"box{src}", f"box{dst}", id=f"link_{src}_{dst}", style=style, tooltip=tooltip)
    for (src, dst), event_rows in events.items():
        drawing.edge(f"box{src}", f"box{dst}", id=f"link_{src}_{dst}", **_event_style(schedule, event_rows, redundant))


def _contents(schedule: Schedule, boxes: Boxes, centre: int) -> str:
    if boxes.level not in ("nodes", "neighbourhood"):
        return f"{counted(len(boxes.first), 'box', 'boxes')} for the {ge_word(boxes.level)}"
    nodes = counted(len(boxes.first), "node")
    if boxes.level == "nodes":
        return nodes
    return f"{nodes} at the start" if centre == NONE else f"{nodes} around {schedule.names.shown[centre]!r}"


def new_drawing(boxes: Boxes, across: bool, is_tangled: bool = False) -> graphviz.Digraph:
    rough = _ROUGH_LAYOUT if is_tangled or len(boxes.links.src) > _EXACT_LAYOUT_LINKS else {}
    drawing = dot.new_graph(rankdir="LR" if across else "TB", ranksep="0.22", nodesep="0.16", tooltip=" ", **rough)
    drawing.node_attr.update(fontsize="10.5", margin="0.09,0.04")
    drawing.edge_attr.update(arrowsize="0.6", fontsize="10")
    return drawing


def drawing_of(
    schedule: Schedule,
    boxes: Boxes,
    by: str,
    changes: Difference | None = None,
    centre: int = NONE,
    across: bool = False,
) -> Drawing:
    """Describe the picture. The nodes that `changes` moves are highlighted, and `centre` gets a double border."""
    drawing = new_drawing(boxes, across)
    painter = Painter(schedule, boxes, by, changes)
    _add_boxes(drawing, painter, centre)
    add_links(drawing, schedule, boxes)
    what = _contents(schedule, boxes, centre)
    hidden = f", without {counted(boxes.constants, 'constant')}" if boxes.constants and boxes.level == "nodes" else ""
    description = f"{what} of {schedule.graph.name!r}, coloured by {ge_word(by)}{hidden}"
    return Drawing(drawing, description, what + hidden, painter.legend)
