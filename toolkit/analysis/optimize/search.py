"""The search for a fast assignment of tasks to lanes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from toolkit.analysis import queueing
from toolkit.analysis.optimize import annealing
from toolkit.analysis.optimize.budget import Budget
from toolkit.analysis.optimize.pieces import Choices, Pieces
from toolkit.analysis.optimize.state import State
from toolkit.analysis.queueing import Clock, TaskGraph
from toolkit.graph.arrays import Array, Floats, Ints, filled, ints
from toolkit.progress import progress_bar

K = dict(ev=300, effw=1.0, sus=1000, nb=0.3, chain=0.5, tailp=0.3, gw=1.0, alpha=0.5, tries=30, psus=0.6, margin=0)
P = dict(T0=0.2, T1=0.02, lst=0.15, pw=1.0, sz=0, ad=0)

_STEPS_PER_ROUND = 30_000
"""Simulated tasks between two looks at the clock."""


class Found(NamedTuple):
    lane: Ints
    trials: int
    """In simulations of the whole graph, which is as much work as the search did on its pieces."""
    interrupted: bool


class _Search:
    def __init__(self, pieces: Pieces, seed: int) -> None:
        self.pieces, self.size = pieces, np.diff(pieces.start)
        tasks, (low, _, high), heads = pieces.tasks, pieces.choices, pieces.start[:-1]
        self.state = State.of(low, high, len(self.size), seed, np.array([float(x) for x in K.values()]))
        self.clock = Clock.of(tasks, int(high.max()))
        self.typical_ns = np.add.reduceat(tasks.ns, heads) / self.size
        self.is_worth_trials = np.maximum.reduceat(high - low, heads) > 1
        self.is_worth_trials &= ~pieces.is_chain | (np.maximum.reduceat(low, heads) > np.minimum.reduceat(low, heads))
        self.steps = 0

    def run(self, trials: Array, phase: int, heat: Floats) -> None:
        annealing.run_round(self.pieces.tasks, self.clock, self.state, self.pieces.start, ints(trials), phase, heat)
        self.steps += int(trials @ self.size)

    def start_from(self, lane: Ints) -> None:
        self.state.trial[:] = self.pieces.cut(lane)
        self.run(filled(len(self.size), 1), annealing.SCORE, self.typical_ns)

    def improve(self, progress: Iterator[float]) -> None:
        """Run rounds until `progress`, which goes from 0 to 1, ends. A piece gets trials in proportion to its size."""
        weight = self.size ** P["pw"] * np.sqrt(self.pieces.copies) * self.is_worth_trials
        work = float(weight @ self.size)
        share, owed = (
            weight * max(_STEPS_PER_ROUND, self.size @ self.is_worth_trials) / work,
            np.ones(len(weight)) * (weight > 0),
        )
        for done in progress:
            owed += share
            trials, owed = np.divmod(owed, 1)
            cooled = max(done - P["lst"], 0) / (1 - P["lst"])
            phase = annealing.ANNEAL if cooled else annealing.REFINE if done > P["lst"] / 2 else annealing.EXPLORE
            self.run(
                trials, phase, self.typical_ns * P["T0"] * (P["T1"] / P["T0"]) ** cooled * (self.size / 100) ** P["sz"]
            )


def _progress(search: _Search, budget: Budget, reserve: float, task_count: int) -> Iterator[float]:
    """Yield the share of the budget that is used, before each round."""
    began, done = budget.elapsed, 0.0
    with progress_bar("Searching", 1, bar_format="{desc}: {percentage:3.0f}%|{bar}| {remaining} left") as bar:
        while done < 1:
            bar.update(done - bar.n)
            yield done
            if budget.trials is None:
                done = (budget.elapsed - began) / max(budget.seconds - reserve - began, 1e-9)
            else:
                done = search.steps / (budget.trials * task_count)


def search(
    tasks: TaskGraph, choices: Choices, starts: Sequence[Ints], budget: Budget, reserve: float, seed: int
) -> Found:
    """Return an assignment that is at least as fast as each of `starts`, leaving `reserve` seconds of the budget."""
    clock = Clock.of(tasks, int(choices.high.max()))

    def makespan(lane: Ints) -> int:
        return int(queueing.run(tasks, lane, clock))

    fastest = min(starts, key=makespan)
    to_beat = makespan(fastest)
    pieces = Pieces(tasks, choices, fastest, clock.start)
    searching, interrupted = _Search(pieces, seed), False
    try:
        for lane in starts:
            searching.start_from(lane)
        if searching.is_worth_trials.any():
            searching.improve(_progress(searching, budget, reserve, len(tasks.ns)))
    except KeyboardInterrupt:
        interrupted = True
    found = pieces.joined(searching.state.best)
    return Found(found if makespan(found) <= to_beat else fastest, searching.steps // len(tasks.ns), interrupted)
