"""A plan as a drawing of its folds. The open fold at depth i has the id ``open<i>``."""

from itertools import pairwise

import graphviz
import numpy as np

from toolkit.analysis.compare.difference import Difference
from toolkit.graph.arrays import NONE, Ints, lookup, mask_of, rows
from toolkit.schedule.data import Schedule
from toolkit.views.pictures import colors, dot, plan_picture
from toolkit.views.pictures.folded_boxes import Folded
from toolkit.views.pictures.outline import Fold
from toolkit.views.pictures.plan_boxes import ge_word
from toolkit.views.pictures.plan_picture import BoxLook, Drawing, Painter
from toolkit.views.pictures.shares import Shares, percent
from toolkit.words import counted

_WIDTH = 34
_BAR = 64
_SHARE_WIDTH = 92
_MOST_SIDE_BY_SIDE = 6
_NOTABLE_SHARE = 0.01
_GRID_COLUMNS = 3
_MOST_COLORS = 6
_MOST_NAMED = 3
_PLAIN_TABLE = 'BORDER="0" CELLBORDER="0" CELLSPACING="0"'
_FAINT = colors.GREY + "40"


def _row(content: str) -> str:
    return f"<TR><TD>{content}</TD></TR>"


def _small(content: str) -> str:
    return f'<FONT POINT-SIZE="10" COLOR="{dot.LINE}">{content}</FONT>'


def _bar(painter: Painter, shares: Shares, nodes: Ints) -> str:
    """Its length is the share, and its colours tell whose that is."""
    kinds, kind_of_node = np.unique(painter.coloring.of_node[nodes], return_inverse=True)
    by_kind = np.bincount(kind_of_node, shares.of_node[nodes])
    largest = np.argsort(-by_kind, kind="stable")[: min(_MOST_COLORS, np.count_nonzero(by_kind))]
    pieces = [(painter.coloring.color(int(kinds[place])), by_kind[place]) for place in sorted(largest.tolist())]
    pieces.append((colors.GREY, by_kind.sum() - by_kind[largest].sum()))
    cells = [(color, max(1, round(share * _BAR))) for color, share in pieces if share > 1e-9]
    cells.append((_FAINT, _BAR - sum(width for _, width in cells)))
    drawn = "".join(
        f'<TD BGCOLOR="{color}" WIDTH="{width}" HEIGHT="6" FIXEDSIZE="TRUE"></TD>'
        for color, width in cells
        if width > 0
    )
    size = f'WIDTH="{sum(max(width, 0) for _, width in cells)}" HEIGHT="6" FIXEDSIZE="TRUE"'
    return f'<TABLE {_PLAIN_TABLE} CELLPADDING="0" {size}><TR>{drawn}</TR></TABLE>'


def _kind_words(painter: Painter, look: BoxLook) -> str:
    """Name a few streams, as in "streams 0, 2". Longer names are only counted."""
    names = [painter.coloring.name(kind) for kind in look.kinds[: _MOST_NAMED + 1]]
    if 1 < len(names) <= _MOST_NAMED and all(name.startswith("stream ") for name in names):
        return "streams " + ", ".join(name.removeprefix("stream ") for name in names)
    return look.kind_words


def _fold_label(painter: Painter, look: BoxLook, fold: Fold, shares: Shares | None) -> str:
    dots = "".join(f'<FONT COLOR="{painter.coloring.color(kind)}">●</FONT>' for kind in look.kinds[:_MOST_COLORS])
    size = dot.markup(counted(len(fold.nodes), "node"))
    lines = [_row(f'<FONT POINT-SIZE="12"><B>{dot.markup(fold.label, _WIDTH + 6)}</B></FONT>')]
    if fold.about and not fold.is_module and fold.repeats == 1:
        lines.append(_row(_small(dot.markup(fold.about, _WIDTH + 6))))
    lines.append(_row(_small(f"{size} · {dots} {dot.markup(_kind_words(painter, look))}" if look.kinds else size)))
    if shares:
        share = dot.markup(f" {percent(shares.of(fold.nodes))} · {shares.amount(fold.nodes)}")
        bar = _bar(painter, shares, fold.nodes)
        cells = f'<TD>{bar}</TD><TD><FONT POINT-SIZE="10">{share}</FONT></TD>'
        size = f'WIDTH="{_BAR + _SHARE_WIDTH}" HEIGHT="13" FIXEDSIZE="TRUE"'
        lines.append(_row(f'<TABLE {_PLAIN_TABLE} CELLPADDING="0" {size}><TR>{cells}</TR></TABLE>'))
    if look.remarks:
        lines.append(_row(f'<FONT POINT-SIZE="10"><B>{dot.markup(" · ".join(look.remarks))}</B></FONT>'))
    return f'<<TABLE {_PLAIN_TABLE} CELLPADDING="1">{"".join(lines)}</TABLE>>'


def _add_fold(frame: graphviz.Digraph, painter: Painter, box: int, fold: Fold, shares: Shares | None) -> None:
    look = painter.look(box)
    kinds = ", ".join(painter.coloring.name(kind) for kind in look.kinds[:_MOST_COLORS])
    facts = [fold.name, fold.about, kinds + (" …" if len(look.kinds) > _MOST_COLORS else "")]
    events = painter.schedule.events
    ends = lookup(painter.boxes.of_node, events.sender), lookup(painter.boxes.of_node, events.receiver)
    if inside := np.count_nonzero((ends[0] == box) & (ends[1] == box)):
        look.remarks.insert(0, counted(int(inside), "event"))
    style = look.style | {"class": f"{look.style['class']} fold{' repeats' if fold.repeats > 1 else ''}"}
    label = _fold_label(painter, look, fold, shares)
    frame.node(f"box{box}", label, tooltip=dot.tooltip(*filter(None, facts)), margin="0.1,0.05", **style)


def _add_node(frame: graphviz.Digraph, painter: Painter, box: int, inside: Fold, shares: Shares | None) -> None:
    node = int(painter.boxes.first[box])
    nodes = painter.schedule.graph.nodes
    name = nodes.name[node]
    # ONNX writes with slashes what a module's path has with dots.
    scope = name.lstrip("/")[: len(inside.name) + 1].replace("/", ".")
    is_in_scope = inside.is_module and scope == inside.name.replace("/", ".") + "."
    heading = name.lstrip("/")[len(scope) :] if is_in_scope else name
    # torchair's names say nothing of a module that is just this node.
    module = painter.schedule.modules.path[painter.schedule.module[node]]
    if "/" not in name and not inside.name.startswith(module) and name.partition("_")[0] != "trans":
        heading = f"{module.removeprefix(inside.name).lstrip('./')}: {name}"
    share = []
    if shares and shares.of(node):
        share = [percent(shares.of(node)) if shares.of(node) >= _NOTABLE_SHARE else shares.amount(node)]
    painter.add_box(frame, box, heading or name, [nodes.type[node]], share, name)


def _frames(drawing: graphviz.Digraph, folded: Folded) -> list[graphviz.Digraph]:
    frames = [drawing]
    for depth, fold in enumerate(folded.way[1:], start=1):
        frame = graphviz.Digraph(f"cluster_{depth}")
        frame.attr(id=f"open{depth}", label=f"<<B>{dot.markup(fold.label, _WIDTH + 14)}</B>>", labeljust="l")
        frame.attr(tooltip=dot.tooltip(fold.name), style="rounded,filled", fillcolor=colors.GREY + "09", margin="10")
        frames.append(frame)
    return frames


def _stack_unlinked(drawing: graphviz.Digraph, folded: Folded) -> None:
    """Many boxes of one fold that do not depend on each other would make one long row. Hidden edges make a grid."""
    src, dst, _ = folded.boxes.links
    within = folded.depth[src] <= folded.depth[dst], folded.depth[dst] <= folded.depth[src]
    is_linked = mask_of(np.concatenate([src[within[0]], dst[within[1]]]), len(folded.folds))
    for depth in range(len(folded.way)):
        boxes = rows(~is_linked & (folded.depth == depth)).tolist()
        if len(boxes) > _MOST_SIDE_BY_SIDE:
            for upper, lower in zip(boxes, boxes[_GRID_COLUMNS:], strict=False):
                drawing.edge(f"box{upper}", f"box{lower}", style="invis", weight="20")


def _caption(folded: Folded, shares: Shares | None) -> str:
    boxes = folded.boxes
    parts = [f"{counted(int(np.count_nonzero(boxes.of_node != NONE)), 'node')}"]
    if any(folded.folds):
        parts[0] += f" in {counted(len(boxes.first), 'box', 'boxes')}"
    left_out = [counted(boxes.constants, "constant or weight", "constants and weights")] if boxes.constants else []
    if folded.implied:
        left_out.append(f"{counted(folded.implied, 'edge')} that the others imply")
    if left_out:
        parts.append(f"without {' and '.join(left_out)}")
    return ", ".join(parts) + (f". Shares are of {shares.meaning}" if shares else "")


def drawing_of(
    schedule: Schedule,
    folded: Folded,
    by: str,
    shares: Shares | None = None,
    changes: Difference | None = None,
    across: bool = False,
) -> Drawing:
    drawing = plan_picture.new_drawing(folded.boxes, across, folded.is_tangled)
    painter = Painter(schedule, folded.boxes, by, changes)
    frames = _frames(drawing, folded)
    for box, (fold, depth) in enumerate(zip(folded.folds, folded.depth.tolist(), strict=True)):
        if fold:
            _add_fold(frames[depth], painter, box, fold, shares)
        else:
            _add_node(frames[depth], painter, box, folded.way[depth], shares)
    for outer, inner in reversed(list(pairwise(frames))):
        outer.subgraph(inner)
    plan_picture.add_links(drawing, schedule, folded.boxes)
    _stack_unlinked(drawing, folded)
    caption = _caption(folded, shares)
    subject = f"{folded.way[-1].name!r} in " if folded.way[-1].name else ""
    description = f"{subject}{schedule.graph.name!r}, coloured by {ge_word(by)}: {caption}"
    return Drawing(drawing, description, caption, painter.legend)
