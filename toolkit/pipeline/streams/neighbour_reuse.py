"""What both allocators share: engine traits, and partitions that follow a neighbour onto its stream."""

from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import NONE, Array, Bools, Ints, arange, chain_ends, filled, group_by, lookup, rows
from toolkit.graph.column import Text
from toolkit.graph.data import GraphData
from toolkit.graph.engines import EngineTable
from toolkit.jit import kernel
from toolkit.notes import Note
from toolkit.schedule.data import Partitions
from toolkit.words import counted


class Traits(NamedTuple):
    """The engine table's columns, per partition."""

    cost: Ints
    independent: Bools
    attach: Bools
    skip: Bools

    @classmethod
    def of(cls, engine: Text, table: EngineTable) -> "Traits":
        by_code = np.array([table[name][:4] for name in engine.values], np.int32).reshape(-1, 4)
        cost, independent, attach, skip = (column.take(engine.codes) for column in by_code.T)
        return cls(cost, independent > 0, attach > 0, skip > 0)


class Candidates(NamedTuple):
    """One row per neighbour that a partition might follow."""

    follower: Ints
    leader: Ints
    preference: Ints
    """The lowest wins; among equals, the earliest partition."""
    always: Bools
    """If false, the leader will only do if it follows an anchor of the follower's engine."""


@kernel
def _follow(
    start: Ints, candidates: Candidates, engine: Ints, ready: Bools, choice: Ints, anchor: Ints, turn: Ints
) -> None:
    """Visit the partitions in list order. Each picks its most preferred candidate, and takes over that one's anchor.

    If that anchor is not `ready`, the partition follows nobody, and no other candidate is tried. An anchor that is
    later in the list has its `turn` at once, and then follows nobody.
    """
    for follower in range(len(engine)):
        if turn[follower] < follower:
            continue
        best = NONE
        for row in range(start[follower], start[follower + 1]):
            leader = candidates.leader[row]
            if candidates.always[row] or (anchor[leader] != leader and engine[anchor[leader]] == engine[follower]):
                gain = candidates.preference[best] - candidates.preference[row]
                if best == NONE or gain > 0 or (gain == 0 and leader < candidates.leader[best]):
                    best = row
        if best != NONE:
            root = candidates.leader[best]
            while anchor[root] != root:
                root = anchor[root]
            if ready[root] and root != follower:
                choice[follower] = best
                anchor[follower] = root
                turn[root] = min(turn[root], follower)


class Following(NamedTuple):
    candidates: Candidates
    choice: Ints
    """Per partition, the candidate that it took, or NONE."""
    anchor: Ints
    """Per partition, the one whose stream it ends up on: itself, if it follows nobody."""
    turn: Ints
    """Per partition, the place in the list at which it is decided: its own, or that of an earlier follower."""

    @property
    def leader(self) -> Ints:
        return lookup(self.candidates.leader, self.choice)

    def tie_notes(self, graph: GraphData, partitions: Partitions, stream: Array) -> list[Note]:
        """GE breaks ties by heap address, so a real build may differ where tied neighbours disagree."""
        offered = self.candidates
        chosen = self.choice[self.candidates.follower]
        engine = partitions.engine.codes
        by_anchor = (offered.leader < offered.follower) & (
            engine[self.anchor[offered.leader]] == engine[offered.follower]
        )
        rival = (chosen != NONE) & (offered.always | by_anchor) & (offered.preference == offered.preference[chosen])
        rival &= (stream[offered.leader] != stream[offered.follower]) & (stream[offered.leader] != NONE)
        tied = partitions.first[np.unique(offered.follower[rival])]
        if not len(tied):
            return []
        examples = ", ".join(repr(graph.nodes.name[node]) for node in tied[:3])
        message = (
            "GE picks by memory address between equally cheap neighbours on different streams; this plan takes the "
            f"earliest. That concerns {counted(len(tied), 'engine subgraph')}, such as that of {examples}."
        )
        return [Note("tie", graph.nodes.name[tied[0]], message)]


def follow_neighbours(candidates: Candidates, engine: Ints, settled: Bools, ready: Bools) -> Following:
    """Let each partition that is not `settled` follow a neighbour whose anchor is `ready`."""
    count = len(engine)
    start, order = group_by(candidates.follower, count, rows(~settled.take(candidates.follower)))
    candidates = Candidates._make(column.take(order) for column in candidates)
    choice = filled(count)
    anchor = arange(count)
    turn = arange(count)
    _follow(start, candidates, engine, ready, choice, anchor, turn)
    return Following(candidates, choice, chain_ends(anchor), turn)
