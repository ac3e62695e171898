"""Which nodes are ordered by streams and waits: vector clocks, a block of streams at a time."""

import numpy as np

from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Ints,
    classes,
    filled,
    first_by,
    ints,
    last_by,
    mask_of,
    positions_in,
    rows,
    sort_order,
)
from toolkit.jit import kernel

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
    clocks: Ints,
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


def covered_links(stream: Array, src: Array, dst: Array, is_wait: Bools) -> Bools:
    """Tell, for each link, whether stream order and the *other* waits already put its source before its target.

    `stream` is per node, with ids from 0 that no two models share. Nodes run in id order on a stream. Each link
    joins two nodes that have a stream and points forwards. A wait orders its two nodes, so a covered wait is
    redundant; of two equal waits the second is covered. Any other link is a question, and a race if not covered.
    """
    if not len(src):
        return np.zeros(0, np.bool_)
    points = rows(mask_of(np.concatenate([src, dst]), len(stream)))
    point_of = positions_in(points, len(stream))
    point_stream = stream[points]
    # Latest source first: only a later source can imply an earlier one.
    order = sort_order(dst, ~is_wait, -ints(src))
    src = point_of[src[order]]
    dst = point_of[dst[order]]
    is_wait = is_wait[order]
    start = ints(np.searchsorted(dst, np.arange(len(points) + 1)))

    by_stream = sort_order(point_stream)
    follows = point_stream[by_stream[1:]] == point_stream[by_stream[:-1]]
    previous = filled(len(points))
    previous[by_stream[1:][follows]] = by_stream[:-1][follows]

    # Streams that start close together share a block, so that a sweep spans few points.
    column, streams = classes(point_stream)
    width = min(_BLOCK, len(streams))
    block = column[src] // width
    block_count = -(-len(streams) // width)
    clocks = np.empty((len(points), width), np.int32)
    covered = np.zeros(len(src), np.bool_)
    spans = zip(first_by(block, src, block_count).tolist(), last_by(block, dst, block_count).tolist(), strict=True)
    for number, (first, last) in enumerate(spans):
        if first != NONE:
            _sweep_clocks(first, last, number * width, column, previous, start, src, is_wait, clocks, covered)
    return covered[positions_in(order, len(order))]
