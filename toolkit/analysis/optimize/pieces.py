"""Cutting a task graph at the tasks that nothing runs beside, so that each piece can be searched alone.

A piece's time does not depend on the others, and pieces that are alike, such as repeated layers, are searched once.
"""

from typing import NamedTuple

import numpy as np

from toolkit.analysis.queueing import TaskGraph, waiting_tasks
from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Ints,
    arange,
    classes,
    first_by,
    group_by,
    ints,
    last_by,
    offsets,
    positions_in,
    rank_in_run,
    rows,
    run_starts,
    sort_order,
    spans,
)


class Choices(NamedTuple):
    """Per task, the lanes `low` to `high - 1` that it may take. A *lane* is a stream, numbered across all models.

    Nothing is pinned to the lanes from `alike` on, so they can be exchanged for one another.
    """

    low: Ints
    alike: Ints
    high: Ints

    def take(self, index: Array) -> "Choices":
        return Choices(*(column[index] for column in self))


def _links(tasks: TaskGraph) -> tuple[Ints, Ints]:
    return tasks.producers, waiting_tasks(tasks)


def _solitary(tasks: TaskGraph) -> Bools:
    """Mark the tasks that all earlier ones lead to, and that lead to all later ones."""
    (src, dst), task = _links(tasks), arange(len(tasks.ns))
    first_consumer, last_producer = first_by(src, dst, len(task)), last_by(dst, src, len(task))
    first_consumer[first_consumer < 0] = len(task)
    solitary = ~tasks.is_join
    solitary[1:] &= np.maximum.accumulate(first_consumer)[:-1] <= task[1:]
    solitary[:-1] &= np.minimum.accumulate(last_producer[::-1])[::-1][1:] >= task[:-1]
    return solitary


def _with_cuts_settled(choices: Choices, is_cut: Bools, solitary: Bools, lane: Ints) -> Choices:
    """Two pieces must agree on the lane of their cut, so it is either pinned or on one that can be exchanged.

    If some of the tasks that run alone are pinned, the others belong on the same lane, where no wait is needed.
    """
    low, alike, high = (column.copy() for column in choices)
    votes = np.bincount(low[solitary & (high - low == 1)], minlength=high.max())
    cuts = rows(is_cut & (high - low > 1))
    of_cut, first = classes(low[cuts], alike[cuts])
    polls = (votes[low[cut] : alike[cut]] for cut in cuts[first])
    winner = ints([int(poll.argmax()) if poll.any() else NONE for poll in polls])[of_cut]
    settled = np.where(winner != NONE, low[cuts] + winner, np.where(alike[cuts] == high[cuts], lane[cuts], NONE))
    low[cuts] = np.where(settled == NONE, alike[cuts], settled)
    alike[cuts[settled != NONE]] = high[cuts[settled != NONE]] = settled[settled != NONE] + 1
    return Choices(low, alike, high)


def _with_links(tasks: TaskGraph, origin: Ints, src: Array, dst: Array, launched: Array) -> TaskGraph:
    """Return these tasks with other links. A task's producers stand latest first."""
    producer_start, by_consumer = group_by(dst, len(origin), sort_order(-src))
    consumer_start, by_producer = group_by(src, len(origin), by_consumer)
    return tasks._replace(
        **{name: getattr(tasks, name)[origin] for name in ("node", "ns", "is_join", "needs")},
        launched=launched,
        producer_start=producer_start,
        producers=ints(src[by_consumer]),
        consumer_start=consumer_start,
        consumers=ints(dst[by_producer]),
    )


def _mixed(*columns: Array) -> Array:
    """Hash each row of some integer columns."""
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        mixed = (mixed + column.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return mixed


class Pieces:
    """The distinct pieces, side by side in `tasks`. A task at a cut ends one piece and, as a copy, starts the next."""

    def __init__(self, whole: TaskGraph, choices: Choices, lane: Ints, start_ns: Array) -> None:
        """`lane` and `start_ns` are of a known run, which says how far ahead the host is when each piece starts."""
        solitary, count = _solitary(whole), len(whole.ns)
        is_cut = np.zeros(count, np.bool_)
        is_cut[1:-1] = solitary[1:-1] & ~(solitary[:-2] & solitary[2:])
        as_producer = ints(arange(count) + np.cumsum(is_cut))
        as_consumer, origin = as_producer - is_cut, np.repeat(arange(count), 1 + is_cut)
        start = ints([0, *as_producer[is_cut].tolist(), len(origin)])
        sizes = np.diff(start)
        piece = np.repeat(arange(len(sizes)), sizes)

        src, dst = _links(whole)
        inside = piece[as_producer[src]] == piece[as_consumer[dst]]
        src, dst = as_producer[src[inside]], as_consumer[dst[inside]]
        begins = start_ns[origin[start[:-1]]] * (start[:-1] > 0)
        launched = np.maximum(whole.launched[origin] - begins[piece], 0)
        self._choices = _with_cuts_settled(choices, is_cut, solitary, lane).take(origin)

        place = arange(len(origin)) - start[piece]
        marks = _mixed(place, whole.ns[origin], whole.is_join[origin], *whole.needs[origin].T, launched, *self._choices)
        np.add.at(marks, dst, _mixed(place[src], place[dst]))
        kind, first = classes(np.unique(np.add.reduceat(marks, start[:-1]), return_inverse=True)[1], sizes)
        kept = spans(start[first], sizes[first])
        row = positions_in(kept, len(origin))

        self.start, self.origin, self.choices = offsets(sizes[first]), origin[kept], self._choices.take(kept)
        self.copies = np.bincount(kind)
        self.is_chain = np.minimum.reduceat(solitary[self.origin], self.start[:-1])
        self.tasks = _with_links(whole, self.origin, row[src[row[src] >= 0]], row[dst[row[src] >= 0]], launched[kept])
        self._start, self._piece, self._row = start, piece, self.start[kind[piece]] + place
        self._position = as_producer

    def cut(self, lane: Ints) -> Ints:
        """Return the pieces' share of an assignment of the whole graph."""
        return ints(np.clip(lane[self.origin], self.choices.low, self.choices.high - 1))

    def joined(self, lane: Ints) -> Ints:
        """Return the assignment of the whole graph, in which each piece uses the lowest lanes it can."""
        lane, piece, (_, alike, high) = lane[self._row], self._piece, self._choices
        loose = rows((lane >= alike) & (alike < high))
        of_row, first = classes(piece[loose], lane[loose])
        order = sort_order(piece[loose[first]], alike[loose[first]])
        rank = rank_in_run(run_starts(piece[loose[first]][order], alike[loose[first]][order]))
        lane[loose] = alike[loose] + rank[positions_in(order, len(order))][of_row]

        # Each piece exchanges the lane that it starts on for the one that the piece before it ended on.
        own, wanted = lane[self._start[:-1]], []
        ended = int(own[0])
        for starts_on, ends_on in zip(own.tolist(), lane[self._start[1:] - 1].tolist(), strict=True):
            wanted.append(ended)
            ended = {starts_on: ended, ended: starts_on}.get(ends_on, ends_on)
        one, other = own[piece], ints(wanted)[piece]
        return ints(np.where(lane == one, other, np.where(lane == other, one, lane))[self._position])
