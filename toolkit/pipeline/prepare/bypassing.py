"""Taking nodes out of a graph without losing any order between those that stay."""

import numpy as np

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
from toolkit.graph.edges import Edges
from toolkit.jit import Table, kernel
from toolkit.pipeline.prepare.draft import Draft
from toolkit.pipeline.prepare.families import CONSTANTS
from toolkit.schedule.rules import PrepareRule


@kernel
def _shortcuts(order: Ints, start: Ints, earlier: Ints, shortcut: Ints) -> None:
    """Point each removed node past the removed nodes before it that add nothing to wait for, or at NONE."""
    for node in order:
        only = NONE
        for row in range(start[node], start[node + 1]):
            target = shortcut[earlier[row]]
            if target not in (NONE, only):
                only = target if only == NONE else node
        shortcut[node] = only


@kernel
def _awaited(
    waiting: Ints,
    start: Ints,
    earlier: Ints,
    removed: Bools,
    shortcut: Ints,
    seen: Ints,
    stack: Ints,
    pairs: Table[Ints],
) -> int:
    """List the nodes that each waiting node reaches through removed ones. The count may exceed the room in `pairs`."""
    count = 0
    for waiter in waiting:
        stack[0] = waiter
        height = 1
        while height:
            height -= 1
            node = stack[height]
            for row in range(start[node], start[node + 1]):
                target = shortcut[earlier[row]]
                if target == NONE or seen[target] == waiter:
                    continue
                seen[target] = waiter
                if removed[target]:
                    stack[height] = target
                    height += 1
                    continue
                if count < len(pairs):
                    pairs[count, 0] = target
                    pairs[count, 1] = waiter
                count += 1
    return count


def _control_edges(draft: Draft, removed: Bools, before: Ints, after: Ints) -> Edges:
    """Turn links, each of which orders two nodes, into control edges that lead around the removed nodes."""
    count = len(draft)
    start, link = group_by(after, count)
    earlier = before[link]
    shortcut = arange(count)
    _shortcuts(draft.order[removed[draft.order]], start, earlier, shortcut)
    waiting = rows(mask_of(after, count) & ~removed)
    room = len(before)
    while True:
        pairs = np.empty((room, 2), np.int32)
        room = _awaited(waiting, start, earlier, removed, shortcut, filled(count), filled(count), pairs)
        if room <= len(pairs):
            return Edges.control(pairs[:room, 0], pairs[:room, 1])


def with_control_edges(edges: Edges, added: Edges) -> Edges:
    """Link control edges, except between nodes that have an edge already."""
    if not len(added.src):
        return Edges.linked(edges)
    first = classes(np.append(edges.src, added.src), np.append(edges.dst, added.dst)).first - len(edges.src)
    return Edges.linked(edges, added.take(first[first >= 0]))


def bypass(draft: Draft, removed: Bools, rule: int | Array, cause: int | Array = NONE) -> Draft:
    """Remove nodes whose output is their first input. What follows one inherits all else that it waited for."""
    if not removed.any():
        return draft
    graph = draft.graph
    edges = graph.edges
    count = len(draft)
    is_data = ~edges.is_control
    is_passed_on = is_data & (edges.slot == 0) & removed[edges.dst]
    feeding_edge = filled(count)
    feeding_edge[edges.dst[is_passed_on]] = rows(is_passed_on)
    feeder = lookup(edges.src, feeding_edge)
    first_removed = chain_ends(np.where(lookup(removed, feeder, False), feeder, arange(count)))
    source_edge = feeding_edge[first_removed]
    source = ints(np.where(removed, lookup(edges.src, source_edge), arange(count)))

    is_touched = removed[edges.src] | removed[edges.dst]
    is_read = is_data & removed[edges.src] & ~removed[edges.dst]
    reads = edges.take(is_read)
    relinked = reads._replace(src=source[reads.src], port=edges.port[source_edge[reads.src]])
    kept = Edges(*map(np.concatenate, zip(edges.take(~is_touched), relinked, strict=True)))

    inherited = edges.take(removed[edges.src])
    ordering = edges.take(is_touched & ~is_read & ~is_passed_on)
    orders_work = ~(graph.is_source & graph.nodes.type.isin(CONSTANTS))
    ordering = ordering.take(lookup(orders_work, source[ordering.src], False))
    added = Edges.control(filled(0), filled(0))
    if len(ordering.src):
        before = np.append(inherited.src, source[ordering.src])
        added = _control_edges(draft, removed, before, np.append(inherited.dst, ordering.dst))
    return draft.changed(with_control_edges(kept, added)).without(rows(removed), rule, cause)


def drop_idle_constants(draft: Draft) -> Draft:
    """Remove the constants whose value nothing reads any more."""
    idle = draft.of_type(CONSTANTS) & ~mask_of(draft.data_edges.src, len(draft))
    rule = draft.why.rule[idle]
    return bypass(draft, idle, np.where(rule == PrepareRule.KEPT, PrepareRule.UNUSED_CONSTANT, rule))


def can_be_bypassed(draft: Draft) -> Bools:
    """Mark the nodes that have a first input, and of whose outputs only the first is read."""
    edges = draft.data_edges
    return mask_of(edges.dst[edges.slot == 0], len(draft)) & ~mask_of(edges.src[edges.port > 0], len(draft))
