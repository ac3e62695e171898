"""The boxes of a folded picture: one for each closed fold and each lone node, inside the folds that are open."""

from typing import NamedTuple

import networkx as nx
import numpy as np

from toolkit.graph.arrays import NONE, Bools, Ints, filled, ints
from toolkit.views.pictures import plan_boxes
from toolkit.views.pictures.outline import Fold, Outline, Way
from toolkit.views.pictures.plan_boxes import Boxes, Links

_MOST_BOXES = 100
"""Beyond this, the outermost open folds are left out, so that each layout stays quick."""
_MOST_PASSINGS = 1500
"""Likewise if arrows pass by more boxes than this, as routing those takes Graphviz longest."""
_LINKS_PER_BOX = 1.5


class Folded(NamedTuple):
    boxes: Boxes
    way: Way
    """The open folds. The first is the picture itself."""
    folds: list[Fold | None]
    """Per box; None for a node."""
    depth: Ints
    """Per box, the place in `way` of the fold that it lies in."""
    implied: int
    """How many links are left out, as others imply them."""
    is_tangled: bool


def _in_view(way: Way) -> Way:
    while len(way) > 1 and sum(fold.box_count for fold in way) > _MOST_BOXES:
        way = way[1:]
    return way


def _without_implied(links: Links, is_node: Bools, is_innermost: Bools) -> Links:
    """What every layer reads would bury the picture in arrows.

    A link stays if it joins two nodes, or touches a node of the fold that was opened last.
    """
    pairs = list(zip(links.src.tolist(), links.dst.tolist(), strict=True))
    if len(pairs) <= _LINKS_PER_BOX * len(is_node):
        return links
    forward = nx.DiGraph([(src, dst) for src, dst in pairs if src < dst])
    needed = nx.transitive_reduction(forward)
    stays = np.array([src > dst or needed.has_edge(src, dst) for src, dst in pairs])
    is_looked_at = is_node & is_innermost
    stays |= (is_node[links.src] & is_node[links.dst]) | is_looked_at[links.src] | is_looked_at[links.dst]
    return links.take(stays)


def _fold(outline: Outline, way: Way, selected: int) -> Folded:
    count = len(outline.schedule.graph)
    keys = filled(count)
    depth = filled(count, len(way) - 1)
    fold_of_key = {}
    for level, opened in enumerate(way):
        keys[opened.nodes] = opened.nodes
        depth[opened.nodes] = level
        for part in opened.parts:
            if part not in way:
                keys[part.nodes] = part.nodes[0]
                fold_of_key[int(part.nodes[0])] = part
    if selected != NONE and not outline.scene.visible[selected] and outline.way_to(ints([selected]))[-1] is way[-1]:
        keys[selected] = selected
    boxes = plan_boxes.grouped("modules", keys, outline.scene)
    folds = [fold_of_key.get(first) for first in boxes.first.tolist()]
    is_node = np.array([part is None for part in folds], np.bool_)
    links = _without_implied(boxes.links, is_node, depth[boxes.first] == len(way) - 1)
    implied = len(boxes.links.src) - len(links.src)
    arrows = {
        *zip(links.src.tolist(), links.dst.tolist(), strict=True),
        *plan_boxes.box_events(outline.schedule, boxes),
    }
    is_tangled = sum(abs(dst - src) - 1 for src, dst in arrows) > _MOST_PASSINGS
    return Folded(boxes._replace(links=links), way, folds, depth[boxes.first], implied, is_tangled)


def fold(outline: Outline, way: Way, selected: int = NONE) -> Folded:
    """`selected` gets a box even if it is a constant."""
    folded = _fold(outline, _in_view(way), selected)
    while folded.is_tangled and len(folded.way) > 1:
        folded = _fold(outline, folded.way[1:], selected)
    return folded
