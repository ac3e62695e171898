"""Detours: a chain of nodes with one input and one reader each, which leaves a stream and comes back to it.

In GE: MemReuseStrategy::OptimizeDiffStream and GetDiffStreamPrior.
"""

from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import NONE, Bools, Ints, filled, ints
from toolkit.jit import inner_kernel, kernel
from toolkit.schedule.data import Schedule

_LONGEST = 200
"""Longer chains are not followed, which keeps the work linear."""


class _Chains(NamedTuple):
    sole_reader: Ints
    """NONE unless the node has exactly one data edge out, and both its ends have a stream."""
    has_one_input: Bools


@inner_kernel
def _detour(chains: _Chains, stream: Ints, start: int) -> tuple[int, int]:
    """Return how many nodes the detour from a node has, and the node at which it is back; 0 if there is none."""
    node = chains.sole_reader[start]
    length = 0
    while node != NONE and length <= _LONGEST:
        if stream[node] == stream[start]:
            return length, node
        if not chains.has_one_input[node]:
            break
        node = chains.sole_reader[node]
        length += 1
    return 0, NONE


@kernel
def _follow(chains: _Chains, stream: Ints, starts_long_one: Bools) -> None:
    for start in range(len(stream)):
        length, back = _detour(chains, stream, start)
        if length and back - start - 1 == length:
            for node in range(start + 1, back):
                stream[node] = stream[start]
    for start in range(len(stream)):
        starts_long_one[start] = _detour(chains, stream, start)[0] > 1


class Detours(NamedTuple):
    stream: Ints
    """Per node, the logical stream that the assigner counts it on. A detour with no other node in between runs in
    series anyway, so it counts as on the stream that it left. A node without a stream counts as on stream 0."""
    starts_long_one: Bools
    """The node starts any other detour of two nodes or more. GE keeps its output's block for that detour to use."""


def find_detours(schedule: Schedule) -> Detours:
    graph = schedule.graph
    count = len(graph)
    stream = schedule.streams.of_node.copy()
    data = graph.edges.take(~graph.edges.is_control)
    is_sole = (np.bincount(data.src, minlength=count) == 1)[data.src] & (data.src < data.dst)
    is_sole &= (stream[data.src] != NONE) & (stream[data.dst] != NONE)
    is_sole &= ~graph.nodes.type.isin({"Merge", "RefMerge", "StreamMerge"})[data.dst]
    sole_reader = filled(count)
    sole_reader[data.src[is_sole]] = data.dst[is_sole]
    starts_long_one = np.zeros(count, np.bool_)
    _follow(_Chains(sole_reader, np.bincount(data.dst, minlength=count) == 1), stream, starts_long_one)
    return Detours(ints(np.maximum(stream, 0)), starts_long_one)
