"""Nesting: a block takes its place inside a larger one that is idle meanwhile, also one of another stream.

In GE: BlockMemAssigner::ReuseBlocksByLifeTime and MemoryBlock::AddLifeReuseBlock.
"""

from typing import Annotated, NamedTuple

import numpy as np

from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Ints,
    arange,
    chain_ends,
    filled,
    first_by,
    group_by,
    last_by,
    record,
    run_starts,
)
from toolkit.jit import Longs, Table, inner_kernel, kernel
from toolkit.pipeline.memory.buffers import ALIGNMENT

_DEEPEST = 100
_BLOCK = record(
    bytes=np.int64,
    used=np.int64,  # the sizes of the blocks directly inside it
    inner=np.int64,  # their extents
    first=np.int32,
    last=np.int32,
    next=np.int32,  # in the order of offers
    parent=np.int32,
    first_child=np.int32,
    last_child=np.int32,
    sibling=np.int32,
)


class Tenants(NamedTuple):
    """One row per shared buffer, in the order of `Turns`. Streams have their ids within the model."""

    home: Ints
    begin: Ints
    end: Ints
    left_on: Ints
    last_reader: Ints
    comes_back: Bools
    seen: Table[Ints]
    """Per row and stream, the latest node there that is known to be over when the buffer begins."""


class _State(NamedTuple):
    blocks: Annotated[Array, _BLOCK]
    following: Ints
    """Per row, the next one in its block."""
    counters: Longs


_STEPS_LEFT, _BLOCK_COUNT = range(2)


@inner_kernel
def _is_before(tenants: Tenants, last: int, first: int) -> bool:
    if tenants.home[last] == tenants.home[first]:
        return tenants.end[last] < tenants.begin[first]
    end = tenants.last_reader[last] if tenants.left_on[last] == tenants.home[first] else tenants.end[last]
    return end < tenants.seen[first, tenants.home[last]]


@inner_kernel
def _are_strangers(tenants: Tenants, blocks: Array, host: int, guest: int) -> bool:
    """Tell whether two blocks have different homes, and neither is over before the other begins."""
    outer = blocks[host]
    inner = blocks[guest]
    if tenants.home[outer.first] == tenants.home[inner.first]:
        return False
    return not (_is_before(tenants, outer.last, inner.first) or _is_before(tenants, inner.last, outer.first))


@inner_kernel
def _append(state: _State, block: int, row: int) -> None:
    own = state.blocks[block]
    if own.first == NONE:
        own.first = row
    else:
        state.following[own.last] = row
    own.last = row
    state.following[row] = NONE


@inner_kernel
def _skip_ended(tenants: Tenants, state: _State, other: int, row: int) -> int:
    """Return the first buffer from `other` on that is not over when `row` begins, or NONE."""
    state.counters[_STEPS_LEFT] -= 1
    while other != NONE and tenants.end[other] < tenants.begin[row]:
        other = state.following[other]
        state.counters[_STEPS_LEFT] -= 1
    return other


@inner_kernel
def _count_overlaps(tenants: Tenants, state: _State, host: int, guest: int) -> tuple[int, int]:
    """Return how many buffers of the guest are alive beside one of the host's, and how many are not."""
    overlapping = 0
    clear = 0
    other = state.blocks[host].first
    row = state.blocks[guest].first
    while row != NONE:
        other = _skip_ended(tenants, state, other, row)
        if other != NONE and tenants.begin[other] <= tenants.end[row]:
            overlapping += 1
        else:
            clear += 1
        row = state.following[row]
    return overlapping, clear


@inner_kernel
def _split(tenants: Tenants, state: _State, host: int, guest: int, behind: int) -> int:
    """Move the guest's buffers that overlap the host's to a new block, which is offered next after `behind`."""
    blocks = state.blocks
    new = state.counters[_BLOCK_COUNT]
    state.counters[_BLOCK_COUNT] += 1
    blocks[new].bytes = blocks[guest].bytes
    blocks[new].next = blocks[behind].next
    blocks[behind].next = new
    other = blocks[host].first
    row = blocks[guest].first
    blocks[guest].first = NONE
    while row != NONE:
        following = state.following[row]
        other = _skip_ended(tenants, state, other, row)
        overlaps = other != NONE and tenants.begin[other] <= tenants.end[row]
        _append(state, new if overlaps else guest, row)
        row = following
    return new


@inner_kernel
def _admit(tenants: Tenants, state: _State, host: int, guest: int, behind: int) -> int:
    """Return NONE if the two can never share addresses. Otherwise return the last block split off, or `behind`."""
    state.counters[_STEPS_LEFT] -= 1
    outer = state.blocks[host]
    inner = state.blocks[guest]
    if _is_before(tenants, outer.last, inner.first) or _is_before(tenants, inner.last, outer.first):
        return behind
    if tenants.home[outer.first] != tenants.home[inner.first]:
        return NONE
    if not (tenants.comes_back[outer.last] and tenants.comes_back[inner.last]):
        return NONE
    overlapping, clear = _count_overlaps(tenants, state, host, guest)
    if clear == 0:
        return NONE
    return _split(tenants, state, host, guest, behind) if overlapping else behind


@inner_kernel
def _move_in(blocks: Array, host: int, guest: int) -> bool:
    """GE lets the guests exceed their host by one unit, for the padding that each of them has."""
    outer = blocks[host]
    size = blocks[guest].bytes
    if outer.used + size > outer.bytes + (0 if size == ALIGNMENT else ALIGNMENT):
        return False
    outer.used += size
    blocks[guest].parent = host
    if outer.first_child == NONE:
        outer.first_child = guest
    else:
        blocks[outer.last_child].sibling = guest
    outer.last_child = guest
    return True


@inner_kernel
def _offer(tenants: Tenants, state: _State, host: int, guest: int) -> bool:
    """Walk the host's tree. A block that admits the guest asks its own guests first, and then looks for room."""
    blocks = state.blocks
    behind = guest
    block = host
    depth = 1
    while True:
        admitted = _admit(tenants, state, block, guest, behind) if depth <= _DEEPEST else NONE
        if admitted != NONE:
            behind = admitted
            if blocks[block].first_child != NONE:
                block = blocks[block].first_child
                depth += 1
                continue
            if _move_in(blocks, block, guest):
                return True
        while block != host and blocks[block].sibling == NONE:
            block = blocks[block].parent
            depth -= 1
            if _move_in(blocks, block, guest):
                return True
        if block == host:
            return False
        block = blocks[block].sibling


@kernel
def _nest(tenants: Tenants, state: _State, heads: Ints, moved_in: Ints, block_of: Ints) -> None:
    blocks = state.blocks
    moved = 0
    for head in heads:
        host = head
        while host != NONE:
            previous = host
            while blocks[previous].next != NONE:
                if state.counters[_STEPS_LEFT] < 0:
                    return
                guest = blocks[previous].next
                if _are_strangers(tenants, blocks, host, guest):  # most are, and this test is far cheaper than an offer
                    state.counters[_STEPS_LEFT] -= 1
                    previous = guest
                elif _offer(tenants, state, host, guest):
                    blocks[previous].next = blocks[guest].next
                    moved_in[moved] = guest
                    moved += 1
                else:
                    previous = guest
            host = blocks[host].next
    for place in range(moved - 1, -1, -1):
        inner = blocks[moved_in[place]]
        blocks[inner.parent].inner += max(inner.bytes, inner.inner)
    for block in range(state.counters[_BLOCK_COUNT]):
        row = blocks[block].first
        while row != NONE:
            block_of[row] = block
            row = state.following[row]


def nest(tenants: Tenants, block: Ints, size: Array, area: Ints, budget: int) -> tuple[Ints, Array] | None:
    """Return, per row, its outermost block and that block's extent; None past the budget.

    `block`, `size` and `area` are per row. Only blocks of one area are nested in each other.
    """
    count = len(block)
    block_count = int(block.max()) + 1
    members = group_by(block, block_count)
    following = filled(count)
    following[members.items[:-1]] = members.items[1:]
    first = first_by(block, arange(count), block_count)
    last = last_by(block, arange(count), block_count)
    following[last] = NONE

    blocks = np.zeros(count, _BLOCK)  # a split never leaves a block empty
    for name in ("first", "next", "parent", "first_child", "sibling"):
        blocks[name] = NONE
    blocks["bytes"][:block_count] = size[first]
    blocks["first"][:block_count] = first
    blocks["last"][:block_count] = last
    order = np.lexsort((tenants.begin[first], members.sizes, -size[first], area[first])).astype(np.int32)
    starts = run_starts(area[first[order]])
    blocks["next"][order[:-1]] = np.where(starts[1:], NONE, order[1:])

    state = _State(blocks, following, np.array([budget, block_count], np.int64))
    block_of = filled(count)
    _nest(tenants, state, order[starts], filled(count), block_of)
    if block_of[0] == NONE:
        return None
    host = chain_ends(np.where(blocks["parent"] == NONE, arange(count), blocks["parent"]))[block_of]
    return host, np.maximum(blocks["bytes"], blocks["inner"])[host]
