"""Which nodes are ordered by streams and waits: vector clocks, a block of streams at a time."""

from collections.abc import Iterator

import numpy as np

from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Ints,
    classes,
    filled,
    first_by,
    group_by,
    ints,
    last_by,
    lookup,
    mask_of,
    positions_in,
    rows,
    sort_order,
)
from toolkit.jit import Table, kernel

# Memory is this many counters per node that a link touches, however many streams there are.
_BLOCK = 32


@kernel
def _sweep_clocks(
    first: int,
    last: int,
    first_column: int,
    column: Ints,
    previous: Ints,
    start: Ints,
    src: Ints,
    is_wait: Bools,
    clocks: Table[Ints],
    covered: Bools,
) -> None:
    """Give each point from `first` to `last` the latest point that precedes it, per stream of one block.

    A point starts with the clock of the point before it on its stream. A link into it is covered if the clock
    has reached the link's source already. A wait then adds its source's clock.
    """
    width = clocks.shape[1]
    for point in range(first, last + 1):
        for counter in range(width):
            clocks[point, counter] = clocks[previous[point], counter] if previous[point] >= first else NONE
        for link in range(start[point], start[point + 1]):
            source = src[link]
            if source < first:
                continue
            if 0 <= column[source] - first_column < width:
                covered[link] = clocks[point, column[source] - first_column] >= source
            if is_wait[link]:
                for counter in range(width):
                    clocks[point, counter] = max(clocks[point, counter], clocks[source, counter])
        if 0 <= column[point] - first_column < width:
            clocks[point, column[point] - first_column] = point


class _Points:
    """The nodes that links or questions touch, and the links into each."""

    def __init__(self, stream: Array, src: Array, dst: Array, is_wait: Bools, asked: Array) -> None:
        self.node = rows(mask_of(np.concatenate([src, dst, asked]), len(stream)))
        self.of_node = positions_in(self.node, len(stream))
        self.stream = stream[self.node]
        # Latest source first: only a later source can imply an earlier one.
        self.order = sort_order(dst, ~is_wait, -ints(src))
        self.src = self.of_node[src[self.order]]
        self.dst = self.of_node[dst[self.order]]
        self.is_wait = is_wait[self.order]
        self.start = ints(np.searchsorted(self.dst, np.arange(len(self.node) + 1)))
        self.covered = np.zeros(len(src), np.bool_)

        by_stream = sort_order(self.stream)
        follows = self.stream[by_stream[1:]] == self.stream[by_stream[:-1]]
        self.previous = filled(len(self.node))
        self.previous[by_stream[1:][follows]] = by_stream[:-1][follows]

    def sweep(self, first: int, last: int, first_column: int, column: Ints, clocks: Table[Ints]) -> None:
        links = self.start, self.src, self.is_wait
        _sweep_clocks(first, last, first_column, column, self.previous, *links, clocks, self.covered)

    def sweeps(self, column: Ints, early: Ints, late: Ints) -> Iterator[tuple[int, Ints]]:
        """Yield each block's number and clocks, which hold from its first `early` point to its last `late` one."""
        count = int(column.max()) + 1
        block = column[early] // _BLOCK
        block_count = -(-count // _BLOCK)
        clocks = np.empty((len(self.node), min(_BLOCK, count)), np.int32)
        firsts = first_by(block, early, block_count).tolist()
        lasts = last_by(block, late, block_count).tolist()
        for number, (first, last) in enumerate(zip(firsts, lasts, strict=True)):
            if first != NONE:
                self.sweep(first, last, number * _BLOCK, column, clocks)
                yield number, clocks


def covered_links(stream: Array, src: Array, dst: Array, is_wait: Bools) -> Bools:
    """Tell, for each link, whether stream order and the *other* waits already put its source before its target.

    `stream` is per node, with ids from 0 that no two models share. Nodes run in id order on a stream. Each link
    joins two nodes that have a stream and points forwards. A wait orders its two nodes, so a covered wait is
    redundant; of two equal waits the second is covered. Any other link is a question, and a race if not covered.
    """
    if not len(src):
        return np.zeros(0, np.bool_)
    points = _Points(stream, src, dst, is_wait, filled(0))
    # Streams that start close together share a block, so that a sweep spans few points.
    for _ in points.sweeps(classes(points.stream).of_row, points.src, points.dst):
        pass
    return points.covered[positions_in(points.order, len(src))]


def latest_before(stream: Array, src: Array, dst: Array, nodes: Array, other_stream: Array) -> Ints:
    """Return, for each node, the latest node of another stream that precedes it, or NONE. Every link is a wait."""
    latest = filled(len(nodes))
    if not len(src) or not len(nodes):
        return latest
    points = _Points(stream, src, dst, np.ones(len(src), np.bool_), nodes)
    column = classes(points.stream).of_row
    late = points.of_node[nodes]
    early = first_by(points.stream[points.src], points.src, int(stream.max()) + 1)[other_stream]
    asked = rows((early != NONE) & (early < late))
    asked_column = column[early[asked]]
    by_block = group_by(asked_column // _BLOCK, int(column.max()) // _BLOCK + 1)
    for number, clocks in points.sweeps(column, early[asked], late[asked]):
        own = by_block.of(number)
        latest[asked[own]] = clocks[late[asked[own]], asked_column[own] % _BLOCK]
    return lookup(points.node, latest)


def clock_table(stream: Array, src: Array, dst: Array, column: Array, nodes: Array) -> Ints:
    """Return a row for each of these nodes: the latest node that precedes it in each column, or NONE.

    `column` is per node. Streams that no path joins, such as those of two models, may share one.
    """
    points = _Points(stream, src, dst, np.ones(len(src), np.bool_), nodes)
    clocks = np.empty((len(points.node), int(column.max(initial=0)) + 1), np.int32)
    points.sweep(0, len(points.node) - 1, 0, ints(column[points.node]), clocks)
    return lookup(points.node, clocks[points.of_node[nodes]])
