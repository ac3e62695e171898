"""One round of the search on every piece: list scheduling from many starts, or simulated annealing."""

import math
from typing import NamedTuple

from toolkit.analysis.optimize.listing import draw_recipe, list_schedule
from toolkit.analysis.optimize.moves import may_finish_by, note_times, propose
from toolkit.analysis.optimize.state import State, below, copy_range, follow_leaders, keep_if_best, score_of, uniform
from toolkit.analysis.simulate.queueing import Clock, TaskGraph, run_tasks
from toolkit.graph.arrays import Floats, Ints
from toolkit.jit import inner_kernel, kernel

SCORE, EXPLORE, REFINE, ANNEAL = range(4)
"""What a piece does in a round: score the trial that it is given, try any recipes, try nearby ones, or move tasks."""

_MOST_PROPOSALS = 100


class Round(NamedTuple):
    """One row per piece."""

    start: Ints
    """Its first task; the total comes last."""
    typical_ns: Floats
    """The mean duration."""
    phase: Ints
    trials: Ints
    heat: Floats
    """The temperature, in nanoseconds."""
    haste: float
    """How much the mean finish counts, the same for all pieces."""


@inner_kernel
def _try_starts(tasks: TaskGraph, clock: Clock, state: State, round: Round, piece: int) -> None:
    first = round.start[piece]
    end = round.start[piece + 1]
    phase = round.phase[piece]
    for _ in range(round.trials[piece]):
        if phase != SCORE:
            draw_recipe(state, piece, 1.0 if phase == EXPLORE else 0.15)
            list_schedule(tasks, state, first, end, round.typical_ns[piece])
            follow_leaders(state, first, end, first, end)
        score = score_of(tasks, state, first, end, run_tasks(tasks, state.trial, clock, first, end, 0))
        if keep_if_best(state, piece, first, end, score):
            copy_range(state.best, state.current, first, end)
            for weight in range(state.recipe.shape[1] if phase != SCORE else 0):
                state.recipe[piece, weight] = state.recipe[-1, weight]


@inner_kernel
def _anneal(tasks: TaskGraph, clock: Clock, state: State, round: Round, piece: int) -> None:
    """Walk from the current assignment. A step may be worse by a random allowance, drawn before it is tested.

    The mean finish counts too: most moves leave the makespan alone, and it tells which of them make room for later.
    """
    first = round.start[piece]
    end = round.start[piece + 1]
    heat = round.heat[piece]
    copy_range(state.current, state.trial, first, end)
    energy = math.inf
    allowance = 0.0
    makespan = 0
    low = 0
    high = 0
    for _ in range(round.trials[piece] + 1):
        low, high = follow_leaders(state, first, end, low, high)
        trial_makespan = run_tasks(tasks, state.trial, clock, first, end, 0)
        finishes = 0.0
        score = score_of(tasks, state, first, end, trial_makespan)
        keep_if_best(state, piece, first, end, score)
        for task in range(first, end):
            finishes += clock.finish[task]
        score += round.haste * finishes / (end - first)
        if score <= energy + allowance:
            energy, makespan = score, trial_makespan
            copy_range(state.trial, state.current, low, high)
            note_times(tasks, clock, state, first, end)
        for _ in range(_MOST_PROPOSALS):
            copy_range(state.current, state.trial, low, high)
            task = first + below(state, end - first)
            allowance = -heat * math.log(uniform(state))
            if state.high[task] - state.low[task] > 1:
                move = propose(tasks, state, first, end, task)
                low, high = move.first, move.end
                if may_finish_by(tasks, state, first, end, move, makespan + allowance):
                    break


@kernel
def run_round(tasks: TaskGraph, clock: Clock, state: State, round: Round) -> None:
    """Give each piece its trials."""
    for piece in range(len(round.trials)):
        if round.trials[piece] and round.phase[piece] == ANNEAL:
            _anneal(tasks, clock, state, round, piece)
        elif round.trials[piece]:
            _try_starts(tasks, clock, state, round, piece)


@kernel
def score_pieces(tasks: TaskGraph, clock: Clock, state: State, start: Ints, scores: Floats) -> None:
    """Score the trial of each piece, and keep nothing."""
    for piece in range(len(scores)):
        first, end = start[piece], start[piece + 1]
        scores[piece] = score_of(tasks, state, first, end, run_tasks(tasks, state.trial, clock, first, end, 0))
