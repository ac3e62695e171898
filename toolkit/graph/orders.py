"""GE's topological orders. Every graph of a model is sorted in the same pass, since no edge joins two."""

import heapq

import numpy as np

from toolkit.errors import GraphError
from toolkit.graph import optypes
from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Groups,
    Ints,
    arange,
    filled,
    first_by,
    group_by,
    ints,
    mask_of,
    positions_in,
    sort_order,
)
from toolkit.graph.data import GraphData
from toolkit.graph.edges import Edges
from toolkit.jit import kernel

_STARTS_FIRST = optypes.DATA | {"Input", "Send", "Recv"}
_LONG_LIVED = optypes.INPUT | {"ConstPlaceHolder", "FileConstant"}


def _counted_edges(graph: GraphData) -> Edges:
    return graph.edges.take(~graph.is_back_edge) if graph.is_back_edge.any() else graph.edges


def _neighbours(keys: Ints, others: Ints, count: int, order: Ints | None = None) -> Groups:
    start, edge = group_by(keys, count, order)
    return Groups(start, others.take(edge))


@kernel
def _depth_first(starts: Ints, start: Ints, consumers: Ints, waiting: Ints, stack: Ints, order: Ints) -> int:
    """Take the node that became ready last; take the next start node only when none is ready."""
    done = 0
    for first in starts:
        stack[0] = first
        height = 1
        while height:
            height -= 1
            node = order[done] = stack[height]
            done += 1
            for row in range(start[node], start[node + 1]):
                waiting[consumers[row]] -= 1
                if waiting[consumers[row]] == 0:
                    stack[height] = consumers[row]
                    height += 1
    return done


@kernel
def _breadth_first(starts: Ints, start: Ints, consumers: Ints, waiting: Ints, order: Ints) -> int:
    """Take the node that became ready first; take the next start node only when none is ready."""
    done = queued = 0
    for first in starts:
        order[queued] = first
        queued += 1
        while done < queued:
            node = order[done]
            done += 1
            for row in range(start[node], start[node + 1]):
                waiting[consumers[row]] -= 1
                if waiting[consumers[row]] == 0:
                    order[queued] = consumers[row]
                    queued += 1
    return done


@kernel
def _smallest_first(
    starts: Ints, is_eager: bool, start: Ints, consumers: Ints, waiting: Ints, rank: Ints, by_rank: Ints, order: Ints
) -> int:
    """Take the ready node of lowest rank. The next start node competes if `is_eager`, else only when none is ready."""
    ready = [rank[node] for node in starts[:0]]
    done = started = 0
    while ready or started < len(starts):
        if started < len(starts) and (not ready or (is_eager and rank[starts[started]] < ready[0])):
            node = starts[started]
            started += 1
        else:
            node = by_rank[heapq.heappop(ready)]
        order[done] = node
        done += 1
        for row in range(start[node], start[node + 1]):
            waiting[consumers[row]] -= 1
            if waiting[consumers[row]] == 0:
                heapq.heappush(ready, rank[consumers[row]])
    return done


@kernel
def _producers_first(roots: Ints, start: Ints, producers: Ints, next_row: Ints, stack: Ints, order: Ints) -> int:
    """For each root in turn, emit its unvisited producers in their order, each likewise, and then the root."""
    done = 0
    for root in roots:
        if next_row[root] != NONE:
            continue
        next_row[root] = start[root]
        stack[0] = root
        height = 1
        while height:
            node = stack[height - 1]
            if next_row[node] == start[node + 1]:
                order[done] = node
                done += 1
                height -= 1
                continue
            producer = producers[next_row[node]]
            next_row[node] += 1
            if next_row[producer] == NONE:
                next_row[producer] = start[producer]
                stack[height] = producer
                height += 1
    return done


@kernel
def _delay_blocks(
    earliest_consumer: Ints, lone_moves: Bools, one_input: Bools, one_output: Bools, following: Ints, order: Ints
) -> None:
    """Move each qualifying block of positions to the front of the block of its last node's earliest consumer.

    A lone node qualifies by `lone_moves`. A block that has grown qualifies if its last node has one input, and
    no block that joined it ended in a node with several outgoing edges.
    """
    count = len(order)
    head = np.arange(count)
    may_move = one_input.copy()
    for position in range(count):
        target = earliest_consumer[position]
        moves = lone_moves[position] if head[position] == position else may_move[position]
        if moves and target > position + 1:
            following[position] = head[target]
            head[target] = head[position]
            head[position] = NONE
            may_move[target] &= one_output[position]
    done = 0
    for member in head:
        while member != NONE:
            order[done] = member
            done += 1
            member = following[member]


def _delayed(graph: GraphData, order: Ints) -> Ints:
    """Postpone work on weights and inputs until just before its first use, which shortens tensor lifetimes."""
    count = len(graph)
    edges = _counted_edges(graph)
    order = group_by(graph.nodes.graph, len(graph.graphs.name), order).items
    position = positions_in(order, count)
    is_data = ~edges.is_control
    is_work = is_data & ~graph.nodes.type.isin(_LONG_LIVED).take(edges.src)
    lone_moves = mask_of(edges.dst.compress(is_data), count) & ~mask_of(edges.dst.compress(is_work), count)
    earliest_consumer = first_by(position.take(edges.src), position.take(edges.dst), count)
    one_input = graph.nodes.input_count == 1
    one_output = np.bincount(graph.edges.src, minlength=count) <= 1
    delayed = filled(count)
    _delay_blocks(earliest_consumer, lone_moves[order], one_input[order], one_output[order], filled(count), delayed)
    return order[delayed]


def _output_size_rank(graph: GraphData) -> Array:
    total = graph.sum_over_outputs(graph.nodes.tensors.map(lambda tensor: min(tensor.bytes, 2**63), 0, np.float64))
    return np.searchsorted(np.unique(total), total)


def _forward(graph: GraphData, listed: Ints, breadth_first: bool, memory_priority: bool) -> Ints:
    count = len(graph)
    edges = _counted_edges(graph)
    name = graph.nodes.name.codes
    waiting = ints(np.bincount(edges.dst, minlength=count))
    order = filled(count)
    starts = listed.compress(waiting.take(listed) == 0)
    starts = starts[sort_order(~graph.nodes.type.isin(_STARTS_FIRST)[starts])]
    by_name = sort_order(name[edges.dst]) if breadth_first else None
    consumers = _neighbours(edges.src, edges.dst, count, by_name)
    if memory_priority:
        data_consumers = np.bincount(graph.edges.src.compress(~graph.edges.is_control), minlength=count)
        by_rank = sort_order(data_consumers, _output_size_rank(graph), name)
        rank = positions_in(by_rank, count)
        starts = starts if breadth_first else by_rank[np.sort(rank[starts])]
        _smallest_first(starts, not breadth_first, *consumers, waiting, rank, by_rank, order)
        return _delayed(graph, order)
    if breadth_first:
        return order[: _breadth_first(starts, *consumers, waiting, order)]
    return order[: _depth_first(starts, *consumers, waiting, filled(count), order)]


def _backward(graph: GraphData, roots: Ints, *producer_keys: Array) -> Ints:
    count = len(graph)
    edges = _counted_edges(graph)
    producers = _neighbours(edges.dst, edges.src, count, sort_order(*(key.take(edges.src) for key in producer_keys)))
    order = filled(count)
    _producers_first(roots, *producers, filled(count), filled(count), order)
    return order


def topological_order(graph: GraphData, mode: str, memory_priority: bool = False, listed: Ints | None = None) -> Ints:
    """Return the nodes in the order of a `topo_sort` mode. Only the order within each graph has a meaning.

    `listed` is the list that the sort starts from, by default that of the rows.
    """
    listed = arange(len(graph)) if listed is None else listed
    if mode == "stable":
        return _backward(graph, listed, positions_in(listed, len(graph)))
    if mode == "rdfs":
        ends = listed[~mask_of(_counted_edges(graph).src, len(graph))[listed]]
        return _delayed(graph, _backward(graph, ends, _output_size_rank(graph), graph.nodes.name.codes))
    return _forward(graph, listed, mode == "bfs", memory_priority)


def is_topological(graph: GraphData) -> bool:
    return bool(((graph.edges.src < graph.edges.dst) | graph.is_back_edge).all())


def require_acyclic(graph: GraphData, why: str = "") -> None:
    """Raise an error that spells out a cycle, if there is one."""
    if is_topological(graph):
        return
    order = _forward(graph, arange(len(graph)), breadth_first=False, memory_priority=False)
    stuck = ~mask_of(order, len(graph))
    if not stuck.any():
        return
    edges = _counted_edges(graph)
    edges = edges.take(stuck[edges.src])
    producer = first_by(edges.dst, edges.src, len(graph)).tolist()
    walked: dict[int, int] = {}
    node = int(stuck.argmax())
    while node not in walked:
        walked[node] = len(walked)
        node = producer[node]
    cycle = [repr(graph.nodes.name[member]) for member in [node, *reversed(list(walked)[walked[node] :])]]
    shown = cycle if len(cycle) <= 10 else [*cycle[:8], "...", cycle[-1]]
    owner = graph.graphs.name[graph.nodes.graph[node]]
    raise GraphError(f"{graph.place}: graph {owner!r} has a cycle{why}: {' -> '.join(shown)}.")
