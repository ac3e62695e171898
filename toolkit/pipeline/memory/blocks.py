"""Blocks: buffers of one stream that take turns at one address. In GE: BlockMemAssigner::ApplyMemory."""

from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import NONE, Ints, classes, filled, ints, last_by, rows, sort_order
from toolkit.jit import kernel
from toolkit.pipeline.memory.buffers import Buffers
from toolkit.pipeline.memory.lives import Lives


class Turns(NamedTuple):
    """The shared buffers, in the order in which they ask for a block."""

    buffer: Ints
    maker: Ints
    begin: Ints
    end: Ints
    freed_by: Ints
    free_order: Ints
    """The rows that come back, in the order in which their blocks are freed."""


def turns_of(buffers: Buffers, lives: Lives) -> Turns:
    """A node frees what it was the last to read, by input port, and then its unread outputs and its workspaces."""
    shared = rows(buffers.is_shared)
    buffer, reader, slot = buffers.reads
    is_last = reader == lives.last_reader[buffer]
    last_slot = last_by(buffer[is_last], slot[is_last], len(buffers.maker))[shared]
    freed_by = np.maximum(lives.last_reader, buffers.maker)[shared]
    order = sort_order(freed_by, last_slot == NONE, last_slot)
    free_order = order[lives.comes_back[shared][order]]
    return Turns(shared, buffers.maker[shared], lives.begin[shared], lives.end[shared], freed_by, free_order)


@kernel
def _take_turns(turns: Turns, free_list: Ints, oldest_first: bool, budget: int, block: Ints) -> int:
    """Give each row a block, named after its first row. Return the steps that are left, or a negative number.

    Each free list is a ring of the blocks' last rows, through a head that stands behind all rows.
    """
    count = len(block)
    onward = np.arange(2 * count).astype(np.int32)
    back = onward.copy()
    freed = 0
    for row in range(count):
        while freed < len(turns.free_order) and turns.freed_by[turns.free_order[freed]] < turns.maker[row]:
            entry = turns.free_order[freed]
            head = count + free_list[entry]
            before = back[head] if oldest_first else head
            onward[entry] = onward[before]
            back[entry] = before
            back[onward[before]] = entry
            onward[before] = entry
            freed += 1
        entry = onward[count + free_list[row]]
        while entry < count and turns.end[entry] >= turns.begin[row]:
            entry = onward[entry]
            budget -= 1
        if budget < 0:
            break
        if entry < count:
            block[row] = block[entry]
            onward[back[entry]] = onward[entry]
            back[onward[entry]] = back[entry]
        else:
            block[row] = row
    return budget


def fill_blocks(turns: Turns, keys: tuple[Ints, ...], oldest_first: bool, budget: int) -> Ints | None:
    """Return each row's block, or None past the budget. Only rows with the same keys share one."""
    block = filled(len(turns.buffer))
    if _take_turns(turns, classes(*keys).of_row, oldest_first, budget, block) < 0:
        return None
    return ints(classes(block).of_row)
