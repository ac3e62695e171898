"""Packing paths into streams, the second half of GE's automatic modes. No choice is ever revised."""

from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Floats,
    Groups,
    Ints,
    arange,
    filled,
    group_by,
    ints,
    last_by,
    offsets,
    sort_order,
)
from toolkit.jit import Table, inner_kernel, kernel

LOAD_BALANCE, MAIN_STREAM, WEIGHTED = range(3)
"""Positions in AUTO_MODES."""

_WINDOW = 6
"""How many levels, from a path's first, count as running beside it."""
_LEAST_LOADED = 3
_TOLERANCE = 1e-9


class Members(NamedTuple):
    """One row per node to place, graph after graph."""

    graph: Ints
    level: Ints
    path: Ints
    weight: Floats
    """The duration in the weighted mode, else 1."""
    cube: Ints
    """Cores; 0 outside the weighted mode."""
    vector: Ints


class _Paths(NamedTuple):
    members: Groups
    """By level."""
    neighbours: Groups
    """One other path per edge that enters or leaves."""
    graph: Ints
    size: Floats
    level: Ints
    """This and the rest are per member. Each graph has a range of levels to itself."""
    weight: Floats
    is_alone: Bools
    is_blank: Bools
    """It has neither a duration nor cores."""


class _Streams(NamedTuple):
    """Per stream of the graph being packed. `links` to `conflict` concern the path being placed."""

    load: Table[Floats]
    """By stream and level."""
    size: Floats
    links: Floats
    window: Floats
    conflict: Floats
    keys: Table[Floats]
    """By stream, four sort keys."""
    unranked: Bools
    candidate: Bools


@inner_kernel
def _take_first(streams: _Streams, among: Bools, count: int) -> int:
    """Unmark and return the marked stream with the smallest keys, or NONE. Ties go to the lowest number."""
    best = NONE
    for stream in range(count):
        if among[stream]:
            difference = -1.0
            if best != NONE:
                for key in range(4):
                    difference = streams.keys[stream, key] - streams.keys[best, key]
                    if abs(difference) > _TOLERANCE:
                        break
            if difference < -_TOLERANCE:
                best = stream
    if best != NONE:
        among[best] = False
    return best


@inner_kernel
def _set_keys(streams: _Streams, stream: int, first: float, second: float, third: float, fourth: float) -> None:
    keys = streams.keys
    keys[stream, 0] = first
    keys[stream, 1] = second
    keys[stream, 2] = third
    keys[stream, 3] = fourth


@inner_kernel
def _measure(path: int, paths: _Paths, placed: Ints, streams: _Streams, count: int) -> float:
    """Fill in each stream's links, window load and conflict. Return the path's own weight in its window."""
    first, end = paths.members.start[path], paths.members.start[path + 1]
    top = paths.level[paths.members.items[first]]
    stop = first
    own = 0.0
    blank = True
    while stop < end and paths.level[paths.members.items[stop]] < top + _WINDOW:
        own += paths.weight[paths.members.items[stop]]
        blank &= paths.is_blank[paths.members.items[stop]]
        stop += 1
    for stream in range(count):
        streams.links[stream] = streams.window[stream] = streams.conflict[stream] = 0.0
        for level in range(top, top + _WINDOW):
            streams.window[stream] += streams.load[stream, level]
        for row in range(first, end if blank else stop):
            member = paths.members.items[row]
            streams.conflict[stream] += paths.weight[member] * streams.load[stream, paths.level[member]]
    for row in range(paths.neighbours.start[path], paths.neighbours.start[path + 1]):
        if placed[paths.neighbours.items[row]] != NONE:
            streams.links[placed[paths.neighbours.items[row]]] += 1
    return own


@inner_kernel
def _admit_best(streams: _Streams, opened: int, most: int, room: int) -> int:
    """Make candidates of the first `most` unranked streams, while there is room. Return the room left."""
    for _ in range(most):
        stream = _take_first(streams, streams.unranked, opened)
        if stream == NONE or room == 0:
            break
        room -= not streams.candidate[stream]
        streams.candidate[stream] = True
    return room


@inner_kernel
def _shortlist(mode: int, streams: _Streams, opened: int, limit: int) -> None:
    """Mark the candidates: linked streams, then lightly loaded ones, then a new one, as far as there is room."""
    room = 8 if mode == WEIGHTED else 6
    keeps_main = mode == MAIN_STREAM
    for stream in range(limit):
        streams.candidate[stream] = keeps_main and stream == 0
        streams.unranked[stream] = streams.links[stream] > 0
        _set_keys(streams, stream, -streams.links[stream], 0.0 if keeps_main else streams.size[stream], 0.0, 0.0)
    room = _admit_best(streams, opened, opened, room - keeps_main)
    for stream in range(opened):
        streams.unranked[stream] = True
        streams.keys[stream, 0] = streams.conflict[stream] if keeps_main else streams.window[stream]
    if _admit_best(streams, opened, _LEAST_LOADED, room) and opened < limit:
        streams.candidate[opened] = True


@inner_kernel
def _imbalance(window: Floats, count: int, stream: int, added: float) -> float:
    """Return the maximum plus the variance of the window loads, with `added` on one stream."""
    highest = total = squares = 0.0
    for other in range(count):
        load = window[other] + added * (other == stream)
        highest = max(highest, load)
        total = total + load
    for other in range(count):
        squares += (window[other] + added * (other == stream) - total / count) ** 2
    return highest + squares / count


@inner_kernel
def _choose(mode: int, path: int, paths: _Paths, placed: Ints, streams: _Streams, opened: int, limit: int) -> int:
    """Return the candidate with the lowest score."""
    first, end = paths.members.start[path], paths.members.start[path + 1]
    if mode == MAIN_STREAM and paths.is_alone[paths.members.items[first]]:
        return 0
    count = min(opened + 1, limit)
    own = _measure(path, paths, placed, streams, count)
    links = 0.0
    bonus = 0
    _shortlist(mode, streams, opened, count)
    for stream in range(count):
        links += streams.links[stream]
    for row in range(first, end):
        bonus += paths.is_alone[paths.members.items[row]]
    for stream in range(count):
        if not streams.candidate[stream]:
            continue
        cut = links - streams.links[stream]
        conflict = streams.conflict[stream]
        new = stream == opened
        size = streams.size[stream] + paths.size[path]
        if mode == LOAD_BALANCE:
            imbalance = _imbalance(streams.window, opened + new, stream, own)
            _set_keys(streams, stream, 3 * cut + 4 * imbalance + size + 2 * new, cut, imbalance, size)
        elif mode == MAIN_STREAM:
            _set_keys(streams, stream, 3 * cut + 4 * conflict + 2 * new - 4 * bonus * (stream == 0), cut, conflict, 0.0)
        else:
            _set_keys(streams, stream, 3 * cut + 4 * conflict + 2 * size + 2 * new, conflict, cut, size)
    return _take_first(streams, streams.candidate, count)


@kernel
def _place(order: Ints, mode_of_graph: Ints, paths: _Paths, streams: _Streams, placed: Ints) -> None:
    """Place the paths in order. Each graph starts with no stream open."""
    graph = NONE
    opened = 0
    limit = len(streams.size)
    for path in order:
        if paths.graph[path] != graph:
            graph = paths.graph[path]
            opened = 0
            for stream in range(limit):
                streams.size[stream] = 0.0
        stream = _choose(mode_of_graph[graph], path, paths, placed, streams, opened, limit)
        placed[path] = stream
        opened = max(opened, stream + 1)
        streams.size[stream] += paths.size[path]
        for row in range(paths.members.start[path], paths.members.start[path + 1]):
            member = paths.members.items[row]
            streams.load[stream, paths.level[member]] += paths.weight[member]


def _ranks(values: Array) -> Ints:
    """Number values in ascending order; those within the tolerance are equal."""
    distinct, which = np.unique(values, return_inverse=True)
    return ints(np.cumsum(np.diff(distinct, prepend=distinct[0]) > _TOLERANCE))[which]


def pack(members: Members, successors: Groups, mode_of_graph: Ints, limit: int) -> Ints:
    """Return each member's stream. A graph's streams are numbered from 0 as they are opened, and stay below `limit`."""
    path = members.path
    count = int(members.path.max()) + 1
    level_start = offsets(last_by(members.graph, members.level, len(mode_of_graph)) + _WINDOW)
    level = level_start[members.graph] + members.level
    by_path = group_by(path, count, sort_order(level))
    heads = by_path.items[by_path.start[:-1]]

    def sums(values: Array) -> Array:
        return np.bincount(path[by_path.items], values[by_path.items])  # in level order, for GE's rounding

    src, dst = np.repeat(path, successors.sizes), path[successors.items]
    src, dst = src[src != dst], dst[src != dst]
    start, edges = group_by(np.concatenate([src, dst]), count)
    neighbours = Groups(start, np.concatenate([dst, src])[edges])
    size = sums(members.weight)
    cores = members.cube.astype(np.float64) + members.vector
    widest = last_by(path, np.maximum(members.cube, members.vector), count)
    heaviest_first = (-_ranks(key) for key in (size, sums(members.weight * cores), widest, neighbours.sizes))
    order = sort_order(level[heads], *heaviest_first, arange(count))

    is_alone = np.bincount(level)[level] == 1
    is_blank = (members.weight == 0) & (cores == 0)
    paths = _Paths(by_path, neighbours, members.graph[heads], size, level, members.weight, is_alone, is_blank)
    size, links, window, conflict = np.zeros((4, limit))
    load = np.zeros((limit, level_start[-1]))
    keys = np.zeros((limit, 4))
    (unranked, candidate) = np.zeros((2, limit), bool)
    placed = filled(count)
    _place(
        order, mode_of_graph, paths, _Streams(load, size, links, window, conflict, keys, unranked, candidate), placed
    )
    return placed[path]
