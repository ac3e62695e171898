"""The search for a fast assignment of tasks to streams."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from toolkit.analysis.optimize.budget import Budget
from toolkit.analysis.optimize.listing import FIRST_RECIPE
from toolkit.analysis.optimize.pieces import Choices, Pieces
from toolkit.analysis.optimize.rounds import ANNEAL, EXPLORE, REFINE, SCORE, Round, run_round, score_pieces
from toolkit.analysis.optimize.state import State
from toolkit.analysis.simulate import queueing
from toolkit.analysis.simulate.queueing import Clock, TaskGraph
from toolkit.graph.arrays import Array, Floats, Ints, arange, filled, ints
from toolkit.progress import progress_bar

_TASKS_PER_ROUND = 50_000
"""Simulated tasks between two looks at the clock."""
_SHARE_FOR_LISTING = 0.15
_TRIALS_BEFORE_EXPLORING = 16
_FIRST_HEAT, _LAST_HEAT = 0.5, 0.02
"""In mean durations."""
_TIDYING_FROM = 0.8
"""The last part of the annealing is cold enough to shed the events and streams that save nothing."""
_RETURNS_TO_BEST = 10
_ENOUGH = 100
"""Times the square of a piece's size: the trials after which more of them find nothing."""
_SHARE_FOR_MOVING_ALL = 0.005
"""Of the step, what moving every operator to another stream would have to save."""
AS_GOOD = 1.005
_TASKS_FOR_WORLDS = 3_000_000
"""How many tasks may be simulated to judge the candidates in other worlds."""


class Found(NamedTuple):
    stream: Ints
    """Of the fastest assignments, the one that does best in other worlds."""
    cautious: Ints
    """The one that does best in other worlds, however fast it is in this one."""
    trials: int
    """In simulations of the whole graph, which is as much work as the search did on its pieces."""
    interrupted: bool


def _price(makespan_ns: int, task_count: int) -> float:
    """An event must save a sixth of the time per task. In a small graph, where events are few, it must save less."""
    return max(makespan_ns / task_count / 6 * min(task_count / 400, 1) ** 2, 0.01)


class _Search:
    def __init__(self, pieces: Pieces, makespan_ns: int, task_count: int, seed: int) -> None:
        self.pieces = pieces
        self.size = np.diff(pieces.start).astype(np.int64)
        self.tasks_simulated = 0
        low, _, high = pieces.choices
        heads = pieces.start[:-1]
        recipes = np.tile(FIRST_RECIPE, (len(heads) + 1, 1))
        price_of_move = _SHARE_FOR_MOVING_ALL * makespan_ns / task_count
        self.state = State.of(low, high, pieces.leader, recipes, _price(makespan_ns, task_count), price_of_move, seed)
        self.candidates: list[Ints] = []
        self.clock = Clock.of(pieces.tasks, int(high.max()))
        work = np.add.reduceat(~pieces.tasks.is_free, heads, dtype=np.int64)
        self.typical_ns = np.add.reduceat(pieces.tasks.ns, heads) / work
        has_choice = np.maximum.reduceat(high - low, heads) > 1
        fits_one_stream = np.maximum.reduceat(low, heads) < np.minimum.reduceat(high, heads)
        self.is_open = has_choice & ~(pieces.is_chain & fits_one_stream)
        self.enough_tasks = _ENOUGH * float(self.size.astype(float) ** 3 @ self.is_open)

    def _run(self, phase: Array, trials: Array, cooled: float = 0.0) -> None:
        heat = self.typical_ns * _FIRST_HEAT * (_LAST_HEAT / _FIRST_HEAT) ** cooled
        haste = 1.0
        if cooled >= _TIDYING_FROM:
            heat = np.minimum(heat, self.state.price / 3)
            haste = 0.0
        round = Round(self.pieces.start, self.typical_ns, ints(phase), ints(trials), heat, haste)
        run_round(self.pieces.tasks, self.clock, self.state, round)
        self.tasks_simulated += int(trials @ self.size)

    def start_from(self, stream: Ints) -> None:
        self.candidates.append(self.pieces.cut(stream))
        self.state.trial[:] = self.candidates[-1]
        self._run(filled(len(self.size), SCORE), filled(len(self.size), 1))

    def improve(self, progress: Iterator[float]) -> None:
        """Run rounds as `progress` goes from 0 to 1. A piece gets more trials the larger it is and the more it recurs.

        Moving single tasks is of no use to a piece with very few trials, so that one stays with list scheduling.
        """
        weight = self.size * np.sqrt(self.pieces.copies) * self.is_open
        share = weight * max(_TASKS_PER_ROUND, int(self.size @ self.is_open)) / (weight @ self.size)
        had = np.zeros(len(share))
        returns = 0
        for number, done in enumerate(progress, start=1):
            cooled = max(done - _SHARE_FOR_LISTING, 0) / (1 - _SHARE_FOR_LISTING)
            if int(cooled * _RETURNS_TO_BEST) > returns:
                self.candidates += [self.state.current.copy(), self.state.best.copy()]
                self.state.current[:] = self.state.best
                returns = int(cooled * _RETURNS_TO_BEST)
            explores = (had >= _TRIALS_BEFORE_EXPLORING) & (done < _SHARE_FOR_LISTING / 2)
            phase = np.where((cooled > 0) & (had >= self.size / 2), ANNEAL, np.where(explores, EXPLORE, REFINE))
            trials = np.ceil(share * number) - had
            self._run(phase, trials, cooled)
            had += trials

    def _scores(self, tasks: TaskGraph, candidates: Sequence[Ints]) -> Floats:
        """Return a row per candidate and a column per piece."""
        scores = np.empty((len(candidates), len(self.size)))
        for candidate, row in zip(candidates, scores, strict=True):
            self.state.trial[:] = candidate
            score_pieces(tasks, self.clock, self.state, self.pieces.start, row)
        return scores

    def chosen(self, worlds: Sequence[TaskGraph]) -> tuple[Ints, Ints]:
        """Judge the candidates of each piece in other worlds. Return the two assignments that `Found` describes."""
        tasks, origin = self.pieces.tasks, self.pieces.origin
        affordable = max(_TASKS_FOR_WORLDS // (len(origin) * (len(worlds) + 1)), 2)
        latest_first = [self.state.best, *self.candidates[:1], *self.candidates[:0:-1]]
        candidates = np.array(list({each.tobytes(): each for each in latest_first}.values())[:affordable])
        here = self._scores(tasks, list(candidates))
        elsewhere = np.zeros_like(here)
        for world in worlds:
            there = tasks._replace(ns=world.ns[origin], memory_ns=world.memory_ns[origin], sync_ns=world.sync_ns)
            elsewhere += self._scores(there, list(candidates))
        fast = np.where(here <= AS_GOOD * here.min(axis=0), elsewhere, np.inf).argmin(axis=0)
        cautious = elsewhere.argmin(axis=0)
        task = arange(len(origin))
        return candidates[np.repeat(fast, self.size), task], candidates[np.repeat(cautious, self.size), task]


def _progress(searching: _Search, budget: Budget, reserve: float, task_count: int) -> Iterator[float]:
    """Yield the share of the budget that is used, before each round."""
    began = budget.elapsed
    done = 0.0
    with progress_bar("Searching", 1, bar_format="{desc}: {percentage:3.0f}%|{bar}| {remaining} left") as bar:
        while done < 1 and not budget.is_stopped:
            bar.update(done - bar.n)
            yield done
            if budget.trials is None:
                done = (budget.elapsed - began) / max(budget.seconds - reserve - began, 1e-9)
            else:
                done = searching.tasks_simulated / (budget.trials * task_count)
            done = max(done, searching.tasks_simulated / (searching.enough_tasks + 20 * _TASKS_PER_ROUND))


def search(
    tasks: TaskGraph,
    worlds: Sequence[TaskGraph],
    choices: Choices,
    starts: Sequence[Ints],
    budget: Budget,
    reserve: float,
    seed: int,
    leader: Ints | None = None,
) -> Found:
    """Return an assignment that is at least as fast as each of `starts`, leaving `reserve` seconds of the budget.

    `worlds` are the same tasks with other times. `leader` gives each task one whose stream it must share.
    """
    clock = Clock.of(tasks, int(choices.high.max()))
    count = len(tasks.ns)

    def makespan(stream: Ints) -> int:
        return int(queueing.run(tasks, stream, clock))

    fastest = min(starts, key=makespan)
    to_beat = makespan(fastest)
    pieces = Pieces(tasks, choices, fastest, clock.start, arange(count) if leader is None else leader)
    searching = _Search(pieces, to_beat, int((~tasks.is_free).sum()), seed)
    interrupted = False
    try:
        for stream in starts:
            searching.start_from(stream)
        if searching.is_open.any():
            searching.improve(_progress(searching, budget, reserve, count))
    except KeyboardInterrupt:
        if not searching.tasks_simulated:  # it was still compiling, and has nothing to keep
            raise
        interrupted = True
    best, cautious = map(pieces.joined, searching.chosen(worlds))
    if makespan(best) > to_beat:
        best = fastest
    return Found(best, cautious, searching.tasks_simulated // count, interrupted or budget.is_stopped)
