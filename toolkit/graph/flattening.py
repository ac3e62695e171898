"""The dependencies of a model with subgraphs, as one flat graph."""

from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Groups,
    Ints,
    arange,
    filled,
    group_by,
    last_by,
    mask_of,
    positions_in,
    rows,
    run_starts,
    sort_order,
)
from toolkit.graph.data import GraphData
from toolkit.graph.layout import last_descendants
from toolkit.jit import Longs, kernel

# Bypassing a free node links each of its producers to each of its consumers. This keeps that linear.
_WIDEST_BYPASS = 16


class Flat(NamedTuple):
    """All dependencies of a model, between *slots*: the nodes in order, and one more after each subgraph."""

    node: Ints
    """The slot's node. That of a closing slot is the parent."""
    closes: Ints
    """The graph that the slot closes, or NONE."""
    src: Ints
    dst: Ints


def slots_of(graph: GraphData) -> tuple[Ints, Ints]:
    """Return `node` and `closes` of `Flat`. Graphs that end at the same node close from the inside out."""
    count = len(graph)
    if len(graph.graphs.name) == 1:
        return arange(count), filled(count)
    last_member = last_by(graph.nodes.graph, arange(count), len(graph.graphs.name))
    bodies = rows(last_member[1:] != NONE) + 1
    after = last_descendants(graph)[last_member[bodies]]
    order = sort_order(after, -bodies)
    bodies = bodies[order]
    place = after[order] + 1
    return np.insert(arange(count), place, graph.graphs.parent[bodies]), np.insert(filled(count), place, bodies)


def flattened(graph: GraphData) -> Flat:
    """A node's graphs run in turn, after the node itself and before its consumers. Loops turn once."""
    count = len(graph)
    node, closes = slots_of(graph)
    src, _, dst, _ = graph.edges.take(graph.edges.src < graph.edges.dst)
    if len(graph.graphs.name) == 1:
        return Flat(node, closes, src, dst)
    slot = rows(closes == NONE)
    closing = rows(closes != NONE)
    closing = closing[sort_order(node[closing])]
    parent = node[closing]
    opened_by = filled(len(graph.graphs.name))
    closed_by = filled(len(graph.graphs.name))
    opened_by[closes[closing]] = np.where(run_starts(parent), slot[parent], np.roll(closing, 1))
    closed_by[closes[closing]] = closing
    done = np.maximum(slot, last_by(parent, closing, count))

    nested = graph.nodes.graph != 0
    sources = rows(nested & ~mask_of(dst, count))
    sinks = rows(nested & ~mask_of(src, count))
    src = np.concatenate([done[src], opened_by[graph.nodes.graph[sources]], done[sinks]])
    dst = np.concatenate([slot[dst], slot[sources], closed_by[graph.nodes.graph[sinks]]])
    return Flat(node, closes, src, dst)


@kernel
def _bypass(
    start: Ints, producers: Ints, is_read: Bools, kept: Bools, seen_by: Ints, origin_start: Ints, origins: Ints
) -> None:
    """List, per slot, the kept slots that it depends on. A free slot whose list is too long is kept as well."""
    size = 0
    for slot in range(len(kept)):
        for link in range(start[slot], start[slot + 1]):
            producer = producers[link]
            low, high = (0, 1) if kept[producer] else (origin_start[producer], origin_start[producer + 1])
            for place in range(low, high):
                origin = producer if kept[producer] else origins[place]
                if seen_by[origin] != slot:
                    seen_by[origin], origins[size] = slot, origin
                    size += 1
        origin_start[slot + 1] = size
        if size - origin_start[slot] > _WIDEST_BYPASS and is_read[slot]:
            kept[slot] = True


def bypassed(src: Ints, dst: Ints, wanted: Bools) -> tuple[Ints, Ints, Ints]:
    """Drop the slots that are not wanted, and link their producers to their consumers. Links must point forwards.

    Return the slots that stay, and the links between their positions, by consumer. Besides the wanted slots, those
    stay that would take too many links to replace.
    """
    count = len(wanted)
    kept = wanted.copy()
    start, link = group_by(dst, count)
    room = len(src) + (_WIDEST_BYPASS - 1) * int(np.count_nonzero(~wanted[src]))
    origins = Groups(filled(count + 1, 0), np.empty(room, np.int32))
    _bypass(start, src[link], mask_of(src, count), kept, filled(count), *origins)
    slots = rows(kept)
    consumer, producer = origins.of_each(slots)
    return slots, positions_in(slots, count)[producer], consumer


@kernel
def _spread(src: Ints, dst: Ints, reached: Bools) -> None:
    for link in range(len(src)):
        reached[dst[link]] |= reached[src[link]]


def dependents(graph: GraphData, nodes: Array) -> Bools:
    """Mark these nodes and all that depend on them."""
    flat = flattened(graph)
    reached = np.isin(flat.node, nodes)
    order = sort_order(flat.src)
    _spread(flat.src[order], flat.dst[order], reached)
    return reached[flat.closes == NONE]


def dependencies(graph: GraphData, nodes: Array) -> Bools:
    """Mark these nodes and all that they depend on."""
    flat = flattened(graph)
    reached = np.isin(flat.node, nodes)
    order = sort_order(-flat.dst)
    _spread(flat.dst[order], flat.src[order], reached)
    return reached[flat.closes == NONE]


@kernel
def pass_through(start: Ints, producers: Ints, is_free: Bools, finish: Longs, inputs_done: Longs) -> None:
    """Write when the last producer of each item ends. A free producer counts as its own producers."""
    for item in range(len(finish)):
        for link in range(start[item], start[item + 1]):
            producer = producers[link]
            done = inputs_done[producer] if is_free[producer] else finish[producer]
            inputs_done[item] = max(inputs_done[item], done)
