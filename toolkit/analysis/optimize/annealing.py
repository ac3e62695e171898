"""One round of the search on every piece: list scheduling from many starts, or simulated annealing."""

import math
import zlib
from collections.abc import Callable
from pathlib import Path

from toolkit.analysis import queueing
from toolkit.analysis.optimize import listing, moves
from toolkit.analysis.optimize import state as shared
from toolkit.analysis.optimize.listing import draw_recipe, list_schedule
from toolkit.analysis.optimize.moves import may_finish_by, propose, study
from toolkit.analysis.optimize.state import State, below, copy_range, keep_if_best, price_of_waits, uniform
from toolkit.analysis.queueing import Clock, TaskGraph, run_tasks
from toolkit.graph.arrays import Floats, Ints
from toolkit.jit import inner_kernel, kernel

SCORE, EXPLORE, REFINE, ANNEAL = range(4)


@inner_kernel
def _try_starts(
    tasks: TaskGraph, clock: Clock, state: State, piece: int, first: int, end: int, count: int, phase: int
) -> None:
    for _ in range(count):
        if phase != SCORE:
            draw_recipe(state, piece, phase == EXPLORE)
            list_schedule(tasks, state, first, end)
        score = run_tasks(tasks, state.trial, clock, first, end, 0) + price_of_waits(tasks, state, first, end)
        if keep_if_best(state, piece, first, end, score) and phase != SCORE:
            for weight in range(state.recipe.shape[1]):
                state.recipe[piece, weight] = state.recipe[-1, weight]
    copy_range(state.best, state.current, first, end)


@inner_kernel
def _anneal(
    tasks: TaskGraph, clock: Clock, state: State, piece: int, first: int, end: int, count: int, heat: float
) -> None:
    copy_range(state.current, state.trial, first, end)
    energy, allowance, makespan, suspects, low, high = math.inf, 0.0, 0, first, first, first
    for _ in range(count):
        span = run_tasks(tasks, state.trial, clock, first, end, 0)
        score, total = span + price_of_waits(tasks, state, first, end), 0
        keep_if_best(state, piece, first, end, score)
        for task in range(first, end):
            total += clock.finish[task]
        score += state.knobs[7] * total / (end - first)
        if score <= energy + allowance:
            energy, makespan = score, span
            copy_range(state.trial, state.current, low, high)
            suspects = study(tasks, clock, state, first, end, span)
        for _ in range(int(state.knobs[8])):
            copy_range(state.current, state.trial, low, high)
            task = first + below(state, end - first)
            if suspects > first and uniform(state) < state.knobs[9]:
                task = state.suspects[first + below(state, suspects - first)]
            if state.high[task] - state.low[task] > 1:
                allowance = -heat * math.log(uniform(state))
                target, low, high = propose(tasks, state, first, end, task)
                limit = makespan + allowance + state.knobs[10]
                if may_finish_by(tasks, state, (first, low, high, end), state.current[task], target, limit):
                    break


def _compiled_with(sources: int) -> Callable[..., None]:
    """numba's cache is keyed by a kernel's own file and its closure, so the closure holds a digest of the others."""

    @kernel
    def run_round(
        tasks: TaskGraph, clock: Clock, state: State, start: Ints, trials: Ints, phase: int, heat: Floats
    ) -> None:
        """Give each piece its number of trials."""
        assert sources >= 0
        for piece in range(len(trials)):
            if trials[piece] and phase == ANNEAL:
                _anneal(tasks, clock, state, piece, start[piece], start[piece + 1], trials[piece] + 1, heat[piece])
            elif trials[piece]:
                _try_starts(tasks, clock, state, piece, start[piece], start[piece + 1], trials[piece], phase)

    return run_round


run_round = _compiled_with(
    zlib.crc32(b"".join(Path(str(module.__file__)).read_bytes() for module in (queueing, shared, listing, moves)))
)
