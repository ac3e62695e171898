"""The static passes that walk single nodes, each seeing the moves before it."""

import numpy as np

from toolkit.graph.arrays import NONE, Bools, Ints, filled, group_by, mask_of, rows, sort_order
from toolkit.graph.data import GraphData
from toolkit.graph.edges import Adjacency
from toolkit.jit import Table, kernel
from toolkit.schedule.data import Decisions
from toolkit.schedule.rules import StreamRule


@kernel
def _descend(
    starts: Ints, label: Ints, start: Ints, consumers: Ints, seen_for: Ints, stack: Ints, reached_from: Ints
) -> None:
    """From each start, enter the consumers that have its label or none. Starts come sorted by label."""
    for origin in starts:
        stack[0] = origin
        height = 1
        while height:
            height -= 1
            node = stack[height]
            for row in range(start[node], start[node + 1]):
                consumer = consumers[row]
                is_open = label[consumer] == NONE or label[consumer] == label[origin]
                if is_open and seen_for[consumer] != label[origin]:
                    seen_for[consumer] = label[origin]
                    reached_from[consumer] = origin
                    stack[height] = consumer
                    height += 1


def data_descendants(graph: GraphData, starts: Ints, label: Ints) -> Ints:
    """Return, per node, a start that reaches it over data edges without meeting another label, or NONE."""
    count = len(graph)
    reached_from = filled(len(graph))
    if len(starts):
        start, edge = group_by(graph.edges.src, count, rows(~graph.edges.is_control))
        starts = starts[sort_order(label[starts])]
        _descend(starts, label, start, graph.edges.dst[edge], filled(count, NONE - 1), filled(count + 1), reached_from)
    return reached_from


@kernel
def _settle(
    nodes: Ints, incoming: Adjacency, outgoing: Adjacency, is_parent: Bools, stream: Ints, why: Decisions
) -> None:
    """A node without a kernel needs no stream if no producer has one. Else it joins neighbours that all agree."""
    for node in nodes:
        witness = NONE
        agreed = True
        for side in (incoming, outgoing):
            for row in range(side.start[node], side.start[node + 1]):
                neighbour = side.node[row]
                if stream[neighbour] != NONE:
                    witness = neighbour if witness == NONE else witness
                    agreed &= stream[neighbour] == stream[witness]
            if witness == NONE and not is_parent[node]:
                stream[node] = NONE
                why.rule[node] = StreamRule.NO_WORK.value
                why.cause[node] = NONE
                break
        has_successor = outgoing.start[node + 1] > outgoing.start[node]
        if has_successor and agreed and witness != NONE and stream[witness] != stream[node]:
            stream[node] = stream[witness]
            why.rule[node] = StreamRule.AMONG_NEIGHBOURS.value
            why.cause[node] = witness


def settle_idle_nodes(graph: GraphData, nodes: Ints, stream: Ints, why: Decisions) -> None:
    if len(nodes):
        _settle(nodes, graph.incoming, graph.outgoing, graph.has_subgraphs, stream, why)


@kernel
def _pull_back(
    incoming: Adjacency,
    outgoing: Adjacency,
    pinned: Bools,
    closed: Bools,
    stream: Ints,
    ends: Table[Ints],
    why: Decisions,
) -> None:
    """Move a node with no neighbour on its stream between a producer and a consumer that are consecutive on another.

    Of several such streams the highest wins; a `closed` one takes no node. The rows of `ends` hold, per stream, its
    node before and after the one being visited, and the last visited node that the one before feeds.
    """
    latest = ends[0]
    upcoming = ends[1]
    feeds = ends[2]
    following = np.empty_like(stream)
    for node in range(len(stream) - 1, -1, -1):
        if stream[node] != NONE:
            following[node] = upcoming[stream[node]]
            upcoming[stream[node]] = node
    for node in range(len(stream)):
        own = stream[node]
        if own == NONE:
            continue
        upcoming[own] = following[node]
        target = NONE
        alone = not pinned[node]
        for row in range(incoming.start[node], incoming.start[node + 1]):
            other = stream[incoming.node[row]]
            alone &= other != own
            if other != NONE and latest[other] == incoming.node[row]:
                feeds[other] = node
        for row in range(outgoing.start[node], outgoing.start[node + 1]):
            other = stream[outgoing.node[row]]
            alone &= other != own
            if other != NONE and feeds[other] == node and upcoming[other] == outgoing.node[row] and not closed[other]:
                target = max(target, other)
        if alone and target != NONE:
            stream[node] = target
            why.rule[node] = StreamRule.PULLED_BACK.value
            why.cause[node] = latest[target]
        latest[stream[node]] = node


def pull_back_lone_nodes(
    graph: GraphData, pinned: Bools, labelled: Bools, stream: Ints, stream_count: int, why: Decisions
) -> None:
    closed = mask_of(stream[labelled & (stream != NONE)], stream_count)
    ends = filled(3 * stream_count).reshape(3, -1)
    _pull_back(graph.incoming, graph.outgoing, pinned, closed, stream, ends, why)
