"""The control edges from constants that unfolding implies, without building them.

Unfolding links every constant to the entry nodes of every frame that does not read it: billions of edges in a large
model. For order and partitions, the edge from the last such constant says the same as all of them, and only that
one enters the graph. For events, only each constant's earliest receiver on a stream can survive pruning, and those
pairs are worked out here once the streams are known.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import (
    NONE,
    Array,
    Ints,
    classes,
    filled,
    group_by,
    ints,
    lookup,
    positions_in,
    rank_in_run,
    rows,
    run_starts,
    sort_order,
)


def _first_free(owner: Array, taken: Array, owner_count: int) -> Ints:
    """Return, per owner, the smallest number from 0 that it has not taken. No pair may repeat."""
    order = sort_order(owner, taken)
    in_a_row = taken[order] == rank_in_run(run_starts(owner[order]))
    return ints(np.bincount(owner[order][in_a_row], minlength=owner_count))


class ImpliedEdges(NamedTuple):
    """The edges from one frame of constants. A *reader* is a successor of that frame."""

    constants: Ints
    reader_count: int
    entry: Ints
    entry_reader: Ints
    """With `entry`: the nodes at which each reader begins."""
    read_constant: Ints
    read_by: Ints
    """With `read_constant`, a row in `constants`: the pairs that a data edge links instead."""

    def renumbered(self, new_id: Ints) -> ImpliedEdges:
        return self._replace(constants=new_id[self.constants], entry=new_id[self.entry])

    def last_unread_constants(self) -> Ints:
        """Return, per reader, the last constant that it does not read, or NONE if it reads them all."""
        last = len(self.constants) - 1
        read_at_the_end = _first_free(self.read_by, last - self.read_constant, self.reader_count)
        return lookup(self.constants, last - read_at_the_end)

    def earliest_pairs(self, stream: Ints) -> tuple[Ints, Ints]:
        """Return the edge from each constant to its earliest entry node on each other stream."""
        by_position = sort_order(self.entry)
        entry = self.entry[by_position]
        reader = self.entry_reader[by_position]
        first = classes(stream[entry], reader).first
        entry = entry[first]
        reader = reader[first]
        entry_stream, streams = classes(stream[entry])
        on_stream = group_by(entry_stream, len(streams))
        senders = [filled(0)]
        receivers = [filled(0)]
        for number in range(len(streams)):
            candidates = on_stream.of(number)
            if (stream[self.constants] == stream[entry[candidates[0]]]).all():
                continue
            rank = positions_in(reader[candidates], self.reader_count)[self.read_by]
            choice = _first_free(self.read_constant[rank != NONE], rank[rank != NONE], len(self.constants))
            receiver = lookup(entry[candidates], np.where(choice < len(candidates), choice, NONE))
            linked = rows(receiver != NONE)
            senders.append(self.constants[linked])
            receivers.append(receiver[linked])
        return np.concatenate(senders), np.concatenate(receivers)
