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
_TINT = "38"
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


def _add_boxes(
    drawing: graphviz.Digraph, schedule: Schedule, boxes: Boxes, by: str, moved: Bools, centre: int
) -> list[tuple[str, str]]:
    """Add the boxes, and return the legend."""
    coloring = colors.COLORINGS[by](schedule)
    marks = _point_marks(schedule, boxes)
    clusters = _clusters(schedule, boxes, drawing)
    legend = {}
    owners = schedule.model if boxes.level == "streams" else schedule.graph.nodes.graph
    groups = group_by(boxes.of_node, len(boxes.first), rows(boxes.of_node != NONE))
    for box in range(len(boxes.first)):
        members = groups.of(box)
        kinds = np.unique(coloring.of_node[members])
        kinds = kinds[kinds != NONE] if len(kinds) > 1 else kinds
        kind = int(kinds[0]) if len(kinds) == 1 else NONE
        shade = coloring.color(kind)
        name = coloring.name(kind) if len(kinds) == 1 else counted(len(kinds), ge_word(by))
        if kind != NONE:
            legend[kind] = (name, shade)
        heading, facts = _heading(schedule, boxes.level, members)
        if name not in (heading, *facts, "no stream", "no subgraph", "input"):
            facts.append(name)
        remarks = marks.get(box, [])
        style = {"class": "box" if shade == colors.GREY else "box colored", "penwidth": "1.2"}
        if count := int(moved[members].sum()):
            remarks.append("moved" if len(members) == 1 else f"{count:,} moved")
            style = {"class": "box moved", "penwidth": "3"}
        if boxes.outside[box]:
            remarks.append(f"+{boxes.outside[box]:,} more")
        if boxes.level == "neighbourhood" and centre in members:
            style["peripheries"] = "2"
        label = dot.text(heading, width=_WIDTH) + r"\n" + dot.text(" · ".join(facts), width=_WIDTH + 14)
        if remarks:
            label += r"\n" + dot.text("  ".join(remarks))
        clusters.get(int(owners[members[0]]), drawing).node(
            f"box{box}",
            graphviz.nohtml(label),
            id=f"box{box}",
            tooltip=dot.tooltip(heading, *facts),
            color=shade,
            fillcolor=shade + _TINT,
            **style,
        )
    for row in sorted(clusters, reverse=True)[:-1]:
        clusters[int(schedule.graph.outer_graph[row])].subgraph(clusters[row])
    return [legend[kind] for kind in sorted(legend)]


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


def _add_links(drawing: graphviz.Digraph, schedule: Schedule, boxes: Boxes) -> None:
    events = box_events(schedule, boxes)
    redundant = redundant_events(schedule)
    for src, dst, is_control in zip(*(column.tolist() for column in boxes.links), strict=True):
        if (src, dst) not in events:
            style = "dotted" if is_control else "solid"
            drawing.edge(f"box{src}", f"box{dst}", style=style, tooltip="control edge" if is_control else "data edge")
    for (src, dst), event_rows in events.items():
        drawing.edge(f"box{src}", f"box{dst}", **_event_style(schedule, event_rows, redundant))


def _contents(schedule: Schedule, boxes: Boxes, centre: int) -> str:
    if boxes.level not in ("nodes", "neighbourhood"):
        return f"{counted(len(boxes.first), 'box', 'boxes')} for the {ge_word(boxes.level)}"
    nodes = counted(len(boxes.first), "node")
    if boxes.level == "nodes":
        return nodes
    return f"{nodes} at the start" if centre == NONE else f"{nodes} around {schedule.names.shown[centre]!r}"


def drawing_of(
    schedule: Schedule,
    boxes: Boxes,
    by: str,
    changes: Difference | None = None,
    centre: int = NONE,
    across: bool = False,
) -> Drawing:
    """Describe the picture. The nodes that `changes` moves are highlighted, and `centre` gets a double border."""
    rough = _ROUGH_LAYOUT if len(boxes.links.src) > _EXACT_LAYOUT_LINKS else {}
    drawing = dot.new_graph(rankdir="LR" if across else "TB", ranksep="0.22", nodesep="0.16", tooltip=" ", **rough)
    drawing.node_attr.update(fontsize="10", margin="0.09,0.04")
    drawing.edge_attr.update(arrowsize="0.6")
    moved = mask_of(changes.in_b[changes.moved] if changes else arange(0), len(schedule.graph))
    legend = _add_boxes(drawing, schedule, boxes, by, moved, centre)
    _add_links(drawing, schedule, boxes)
    what = _contents(schedule, boxes, centre)
    hidden = f", without {counted(boxes.constants, 'constant')}" if boxes.constants and boxes.level == "nodes" else ""
    description = f"{what} of {schedule.graph.name!r}, coloured by {ge_word(by)}{hidden}"
    return Drawing(drawing, description, what + hidden, legend)
