"""What goes into a picture of a plan: which nodes make up each box, and which boxes are joined."""

from typing import NamedTuple

import numpy as np

from toolkit.errors import PlanError
from toolkit.graph import optypes
from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Ints,
    arange,
    chain_ends,
    classes,
    filled,
    group_by,
    ints,
    lookup,
    mask_of,
    rows,
)
from toolkit.graph.attributes import PARENT_INDEX
from toolkit.graph.data import GraphData
from toolkit.pipeline.intake import frame_bodies
from toolkit.schedule.data import Schedule

LEVELS = ("nodes", "partitions", "frames", "streams")
MAX_BOXES = 500
MAX_LINKS = 2000
NEIGHBOURS = 40
_GE_WORDS = {"frame": "subgraph", "frames": "subgraphs by shape", "partitions": "engine subgraphs"}
_HUB_LINKS = 12


class Links(NamedTuple):
    src: Ints
    dst: Ints
    is_control: Bools

    def take(self, index: Array) -> "Links":
        return Links(self.src[index], self.dst[index], self.is_control[index])


class Scene(NamedTuple):
    """The nodes that pictures show, and the links between all nodes."""

    links: Links
    visible: Bools
    constants: int


class Boxes(NamedTuple):
    level: str
    """One of LEVELS, "modules" or "neighbourhood"."""
    of_node: Ints
    """NONE for a node that is left out."""
    first: Ints
    """The earliest node of each box."""
    links: Links
    """Between boxes, each pair once."""
    outside: Ints
    """Per box, its links to nodes beyond a neighbourhood or a module."""
    constants: int
    """How many constants and variables are left out."""


def ge_word(keyword: str) -> str:
    """Return what a reader calls a level or a colouring."""
    return _GE_WORDS.get(keyword, keyword)


def _node_links(graph: GraphData, wanted: Bools) -> tuple[Links, Bools]:
    """Lead the edges through subgraphs, and bypass the Data nodes that only hand a parent's input on."""
    edges = graph.edges
    parent = graph.graphs.parent[graph.nodes.graph]
    inner = rows((parent != NONE) & graph.nodes.type.isin(optypes.DATA))
    feed = graph.edges_into(parent[inner], graph.number(PARENT_INDEX)[inner])
    inner, feed = inner[feed != NONE], feed[feed != NONE]
    exits = rows((parent != NONE) & ~mask_of(edges.src, len(graph)) & ~graph.is_input)
    direct = edges.take(~mask_of(feed, len(edges.src)))
    src, dst = np.concatenate([direct.src, edges.src[feed], exits]), np.concatenate([direct.dst, inner, parent[exits]])
    is_control = np.concatenate([direct.is_control, np.zeros(len(feed) + len(exits), np.bool_)])

    stand_in = arange(len(graph))
    stand_in[inner[~wanted[inner]]] = edges.src[feed[~wanted[inner]]]
    stand_in = chain_ends(stand_in)
    bypassed = stand_in != arange(len(graph))
    return Links(stand_in[src], ints(dst), is_control).take(~bypassed[dst]), bypassed


def _neighbourhood(schedule: Schedule, links: Links, shown: Bools, centre: int, size: int) -> Bools:
    """Mark the `size` nodes nearest to one, along edges and events in both directions.

    The search goes on through a hub only when nothing else is left, as a hub's neighbours have little in common.
    """
    events = schedule.events.take((schedule.events.sender != NONE) & (schedule.events.receiver != NONE))
    src, dst = np.concatenate([events.sender, links.src]), np.concatenate([events.receiver, links.dst])
    near_end = np.concatenate([src, dst])
    far_end = np.concatenate([dst, src])
    around = group_by(near_end, len(shown))
    ring = ints([centre])
    chosen = mask_of(ring, len(shown))
    room = size - 1

    def beside(nodes: Ints) -> Ints:
        near = np.unique(far_end[around.of_each(nodes)[1]])
        return near[shown[near] & ~chosen[near]]

    while len(ring) and room > 0:
        ring = beside(ring[(around.sizes[ring] <= _HUB_LINKS) | (ring == centre)])
        ring = ring if len(ring) else beside(rows(chosen))
        ring = ring[np.argsort(abs(ring - centre), kind="stable")[:room]]
        chosen[ring] = True
        room -= len(ring)
    return chosen


def _group_keys(schedule: Schedule, level: str) -> Ints:
    """Return each node's group. Calls and the like, which lie in no frame or partition, stand alone."""
    own = arange(len(schedule.graph))
    if level == "streams":
        return schedule.global_stream
    group = {"partitions": schedule.partitions.of_node, "frames": _frame_of_node(schedule)}.get(level)
    return own if group is None else ints(np.where(group == NONE, own, group + len(own)))


def _frame_of_node(schedule: Schedule) -> Ints:
    """A frame's call counts as part of it. A graph without frames is one piece."""
    graph = schedule.graph
    frame = schedule.frames.of_node.copy()
    if not schedule.frames.name:
        return filled(len(graph), 0)
    parent = graph.graphs.parent[graph.nodes.graph]
    inner = rows((parent != NONE) & (frame != NONE))
    inner = inner[frame[parent[inner]] == NONE]
    frame[parent[inner]] = frame[inner]
    return frame


def grouped(level: str, keys: Ints, scene: Scene) -> Boxes:
    """Make a box of the nodes with each key. Those with NONE are left out."""
    links, visible, constants = scene
    members = rows(keys != NONE)
    of_node = filled(len(keys))
    of_node[members], first = classes(keys[members])
    src, dst = of_node[links.src], of_node[links.dst]
    cut = ((src == NONE) != (dst == NONE)) & visible[links.src] & visible[links.dst] & (level not in LEVELS)
    outside = ints(np.bincount(np.maximum(src, dst)[cut], minlength=len(first)))
    between = Links(src, dst, links.is_control).take((src != NONE) & (dst != NONE) & (src != dst))
    between = between.take(np.argsort(between.is_control, kind="stable"))  # a data edge hides a control edge
    return Boxes(level, of_node, members[first], between.take(classes(*between[:2]).first), outside, constants)


def _marked(schedule: Schedule, centre: int = NONE) -> Bools:
    events = schedule.events
    marked = np.concatenate([events.sender, events.receiver, schedule.points.node, [centre]])
    return mask_of(marked[marked != NONE], len(schedule.graph))


def without_calls(schedule: Schedule, scene: Scene) -> Scene:
    """Hide the PartitionedCall and NetOutput nodes with which GE frames subgraphs, unless they have events or points.

    Each tensor then leads from its producer in one subgraph straight to its reader in the next.
    """
    graph = schedule.graph
    bodies = rows(frame_bodies(graph))
    output = graph.first_of_type(optypes.NET_OUTPUT)[bodies]
    call = graph.graphs.parent[bodies]
    marked = _marked(schedule)
    is_plain = (output != NONE) & ~marked[output] & ~marked[call] & (graph.subgraphs.sizes[call] == 1)
    is_plain &= graph.nodes.input_count[output] >= graph.nodes.output_count[call]
    if not is_plain.any():
        return scene
    output_of_call = filled(len(graph))
    output_of_call[call[is_plain]] = output[is_plain]
    is_hidden = mask_of(np.concatenate([call[is_plain], output[is_plain]]), len(graph))

    # Each edge that leaves a call or a subgraph's Data node continues another edge.
    edges = graph.edges
    before = graph.edges_into(output_of_call[edges.src], edges.port)
    parent = graph.graphs.parent[graph.nodes.graph]
    is_passed_on = ~scene.visible & graph.nodes.type.isin(optypes.DATA)
    feed = graph.edges_into(np.where(is_passed_on, parent, NONE), graph.number(PARENT_INDEX))
    before = np.where(before == NONE, feed[edges.src], before)
    first_edge = chain_ends(np.where(before == NONE, arange(len(before)), before))
    led_through = Links(edges.src[first_edge], edges.dst, edges.is_control).take(before != NONE)
    links = Links._make(np.concatenate(columns) for columns in zip(scene.links, led_through, strict=True))
    return scene._replace(links=links, visible=scene.visible & ~is_hidden)


def scene_of(schedule: Schedule, centre: int = NONE, hides_inputs: bool = False) -> Scene:
    """Constants and the Data nodes of subgraphs are visible only with an event or a point, or as the `centre`."""
    graph = schedule.graph
    wanted = _marked(schedule, centre)
    links, bypassed = _node_links(graph, wanted)
    is_constant = graph.is_input & ~wanted & ~bypassed & (hides_inputs | ~graph.nodes.type.isin(optypes.DATA))
    return Scene(links, ~bypassed & ~is_constant, int(is_constant.sum()))


def choose(schedule: Schedule, level: str, centre: int = NONE, size: int = NEIGHBOURS) -> Boxes:
    """Make boxes at one of LEVELS, or of the "neighbourhood" of `centre`."""
    graph = schedule.graph
    scene = scene_of(schedule, centre)
    shown = scene.visible
    if level == "neighbourhood" and len(graph):
        start = centre if centre != NONE else int(np.argmax(shown & ~graph.is_input))
        shown = _neighbourhood(schedule, scene.links, shown, start, size)
    boxes = grouped(level, ints(np.where(shown, _group_keys(schedule, level), NONE)), scene)
    if len(boxes.first) > MAX_BOXES or len(boxes.links.src) > MAX_LINKS:
        raise PlanError(
            f"{graph.place}: the {ge_word(boxes.level)} would take {len(boxes.first):,} boxes and "
            f"{len(boxes.links.src):,} arrows, and a picture holds {MAX_BOXES} and {MAX_LINKS:,}. Draw the modules, "
            "or around a node."
        )
    return boxes


def box_events(schedule: Schedule, boxes: Boxes) -> dict[tuple[int, int], list[int]]:
    """Return the rows of the events from each box to each other one."""
    src, dst = lookup(boxes.of_node, schedule.events.sender), lookup(boxes.of_node, schedule.events.receiver)
    by_pair: dict[tuple[int, int], list[int]] = {}
    drawn = rows((src != NONE) & (dst != NONE) & (src != dst))
    for row, pair in zip(drawn.tolist(), zip(src[drawn].tolist(), dst[drawn].tolist(), strict=True), strict=True):
        by_pair.setdefault(pair, []).append(row)
    return by_pair
