"""Cutting a task graph at the tasks that nothing runs beside, so that each piece can be searched alone.

A piece's time does not depend on the others, and pieces that are alike, such as repeated layers, are searched once.
"""

from typing import NamedTuple

import numpy as np

from toolkit.analysis.simulate.queueing import TaskGraph, waiting_tasks
from toolkit.analysis.simulate.task_graph import with_links
from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Classes,
    Ints,
    arange,
    classes,
    first_by,
    ints,
    last_by,
    mask_of,
    offsets,
    positions_in,
    rank_in_run,
    rows,
    run_starts,
    sort_order,
    spans,
)
from toolkit.graph.flattening import bypassed


class Choices(NamedTuple):
    """Per task, the streams `low` to `high - 1` that it may take. They are numbered across all models.

    Nothing is pinned to the streams from `alike` on, so they can be exchanged for one another.
    """

    low: Ints
    alike: Ints
    high: Ints

    def take(self, index: Array) -> "Choices":
        return Choices(*(column[index] for column in self))


def _links(tasks: TaskGraph) -> tuple[Ints, Ints]:
    return tasks.producers, waiting_tasks(tasks)


def solitary_tasks(tasks: TaskGraph) -> Bools:
    """Mark the work that all earlier work leads to, and that leads to all later work."""
    kept, src, dst = bypassed(*_links(tasks), ~tasks.is_free)
    place = arange(len(kept))
    first_consumer = first_by(src, dst, len(kept))
    last_producer = last_by(dst, src, len(kept))
    first_consumer[first_consumer < 0] = len(kept)
    solitary = ~tasks.is_free[kept]
    solitary[1:] &= np.maximum.accumulate(first_consumer)[:-1] <= place[1:]
    solitary[:-1] &= np.minimum.accumulate(last_producer[::-1])[::-1][1:] >= place[:-1]
    return mask_of(kept[solitary], len(tasks.ns))


def _cuts(tasks: TaskGraph, solitary: Bools) -> Bools:
    """Cut at each solitary task that has overlapping work before or after it."""
    work = rows(~tasks.is_free)
    alone = solitary[work]
    return mask_of(work[1:-1][alone[1:-1] & ~(alone[:-2] & alone[2:])], len(solitary))


def _with_cuts_settled(choices: Choices, is_cut: Bools, solitary: Bools, stream: Ints) -> Choices:
    """Two pieces must agree on the stream of their cut, so it is either pinned or on one that can be exchanged.

    If some of the tasks that run alone are pinned, the others belong on the same stream, where no wait is needed.
    """
    low, alike, high = (column.copy() for column in choices)
    votes = np.bincount(low[solitary & (high - low == 1)], minlength=high.max())
    cuts = rows(is_cut & (high - low > 1))
    of_cut, first = classes(low[cuts], alike[cuts])
    polls = (votes[low[cut] : alike[cut]] for cut in cuts[first])
    winner = ints([int(poll.argmax()) if poll.any() else NONE for poll in polls])[of_cut]
    settled = np.where(winner != NONE, low[cuts] + winner, np.where(alike[cuts] == high[cuts], stream[cuts], NONE))
    low[cuts] = np.where(settled == NONE, alike[cuts], settled)
    alike[cuts[settled != NONE]] = high[cuts[settled != NONE]] = settled[settled != NONE] + 1
    return Choices(low, alike, high)


def some_tasks(tasks: TaskGraph, origin: Ints, src: Ints, dst: Ints, launched: Array) -> TaskGraph:
    """Return copies of these tasks, with other links. A task's producers stand latest first."""
    columns = {
        name: getattr(tasks, name)[origin] for name in ("node", "ns", "memory_ns", "is_free", "is_join", "needs")
    }
    latest_first = sort_order(-src)
    return with_links(tasks._replace(**columns, launched=launched), src[latest_first], dst[latest_first])


def _mixed(*columns: Array) -> Array:
    """Hash each row of some integer columns."""
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        mixed = (mixed + column.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return mixed


class _Cut(NamedTuple):
    """All pieces side by side, as rows. A task at a cut ends one piece and, as a second row, starts the next."""

    origin: Ints
    """Per row, its task."""
    piece: Ints
    start: Ints
    """Per piece, its first row; the total comes last."""
    last_row: Ints
    """Per task."""
    src: Ints
    """With `dst`, the links between rows. Those that would leave a piece are implied by its cut, and left out."""
    dst: Ints

    @classmethod
    def of(cls, tasks: TaskGraph, is_cut: Bools) -> "_Cut":
        origin = np.repeat(arange(len(is_cut)), 1 + is_cut)
        last_row = ints(arange(len(is_cut)) + np.cumsum(is_cut))
        first_row = last_row - is_cut
        start = ints([0, *last_row[is_cut].tolist(), len(origin)])
        piece = np.repeat(arange(len(start) - 1), np.diff(start))
        producer, consumer = _links(tasks)
        src, dst = last_row[producer], first_row[consumer]
        inside = piece[src] == piece[dst]
        return cls(origin, piece, start, last_row, src[inside], dst[inside])

    @property
    def place(self) -> Ints:
        """Per row, its position in its piece."""
        return arange(len(self.origin)) - self.start[self.piece]


def _launches_within(tasks: TaskGraph, cut: _Cut, start_ns: Array) -> Array:
    """Return, per row, when the host launches it, counted from the start of its piece."""
    begins = start_ns[cut.origin[cut.start[:-1]]]
    begins[0] = 0
    return np.maximum(tasks.launched[cut.origin] - begins[cut.piece], 0)


def _leaders_within(cut: _Cut, is_cut: Bools, choices: Choices, leader: Ints) -> Ints:
    """Return, per row, how many rows later its leader stands. A task cannot follow one in another piece."""
    row = arange(len(cut.origin))
    ahead = (cut.last_row - is_cut)[leader[cut.origin]]
    can_follow = (choices.low <= choices.low[ahead]) & (choices.high >= choices.high[ahead])
    return ints(np.where(can_follow & (cut.piece[ahead] == cut.piece) & ~is_cut[cut.origin], ahead - row, 0))


def _equal_pieces(tasks: TaskGraph, cut: _Cut, *columns: Array) -> Classes:
    """Group the pieces that have the same tasks and links, and agree in these columns of the rows."""
    origin, place = cut.origin, cut.place
    kinds = tasks.is_free[origin], tasks.is_join[origin]
    hashes = _mixed(place, tasks.ns[origin], tasks.memory_ns[origin], *kinds, *tasks.needs[origin].T, *columns)
    np.add.at(hashes, cut.dst, _mixed(place[cut.src], place[cut.dst]))
    _, by_hash = np.unique(np.add.reduceat(hashes, cut.start[:-1]), return_inverse=True)
    return classes(by_hash, np.diff(cut.start))


class Pieces:
    """The distinct pieces, side by side in `tasks`."""

    def __init__(self, whole: TaskGraph, choices: Choices, stream: Ints, start_ns: Array, leader: Ints) -> None:
        """`stream` and `start_ns` are of a known run, which says how far ahead the host is when each piece starts."""
        solitary = solitary_tasks(whole)
        is_cut = _cuts(whole, solitary)
        self._cut = cut = _Cut.of(whole, is_cut)
        self._choices = _with_cuts_settled(choices, is_cut, solitary, stream).take(cut.origin)
        launched = _launches_within(whole, cut, start_ns)

        to_leader = _leaders_within(cut, is_cut, self._choices, leader)
        kind, first_of_kind = _equal_pieces(whole, cut, launched, to_leader, *self._choices)
        sizes = np.diff(cut.start)[first_of_kind]
        kept = spans(cut.start[first_of_kind], sizes)
        self.start = offsets(sizes)
        self.copies = np.bincount(kind)
        self.origin = cut.origin[kept]
        self.choices = self._choices.take(kept)
        self.leader = arange(len(kept)) + to_leader[kept]
        self.is_chain = np.minimum.reduceat((solitary | whole.is_free)[self.origin], self.start[:-1])
        self._searched_as = self.start[kind[cut.piece]] + cut.place

        task = positions_in(kept, len(cut.origin))
        is_kept = task[cut.src] != NONE
        self.tasks = some_tasks(whole, self.origin, task[cut.src[is_kept]], task[cut.dst[is_kept]], launched[kept])

    def cut(self, stream: Ints) -> Ints:
        """Return the pieces' share of an assignment of the whole graph."""
        return ints(np.clip(stream[self.origin], self.choices.low, self.choices.high - 1))[self.leader]

    def joined(self, stream: Ints) -> Ints:
        """Return the assignment of the whole graph, in which each piece uses the lowest streams it can."""
        stream = stream[self._searched_as]
        piece, start = self._cut.piece, self._cut.start
        _, alike, high = self._choices
        loose = rows((stream >= alike) & (alike < high))
        of_row, first = classes(piece[loose], stream[loose])
        order = sort_order(piece[loose[first]], alike[loose[first]])
        rank = rank_in_run(run_starts(piece[loose[first]][order], alike[loose[first]][order]))
        stream[loose] = alike[loose] + rank[positions_in(order, len(order))][of_row]

        # Each piece exchanges the stream that it starts on for the one that the piece before it ended on.
        own = stream[start[:-1]]
        wanted = []
        ended = int(own[0])
        for starts_on, ends_on in zip(own.tolist(), stream[start[1:] - 1].tolist(), strict=True):
            wanted.append(ended)
            ended = {starts_on: ended, ended: starts_on}.get(ends_on, ends_on)
        one, other = own[piece], ints(wanted)[piece]
        return ints(np.where(stream == one, other, np.where(stream == other, one, stream))[self._cut.last_row])
