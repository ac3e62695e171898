"""What the search's kernels share: their arrays, random numbers, and the score of a trial."""

from typing import NamedTuple

import numpy as np

from toolkit.analysis.queueing import TaskGraph
from toolkit.graph.arrays import Array, Floats, Ints, filled
from toolkit.jit import inner_kernel

MAX_LANES = 64
"""The most that one task can choose from."""

_MODULUS = 2**31 - 1


class State(NamedTuple):
    """Per task, unless a field says otherwise. Times are of the current assignment."""

    low: Ints
    high: Ints
    trial: Ints
    current: Ints
    best: Ints
    best_score: Floats
    """Per piece."""
    recipe: Floats
    """Per piece, the weights with which list scheduling did best; the last row holds those being tried."""
    start: Array
    finish: Array
    wait: Array
    """For free cores."""
    tail: Array
    """From the moment that the task is ready to the end of its piece."""
    guess: Array
    """A finish, as a heuristic expects it."""
    suspects: Ints
    """The tasks most worth moving."""
    free_at: Array
    """Per lane."""
    heard: Array
    """By lane and sending lane, the latest sender that it has waited for, offset by the trial's stamp."""
    counters: Array
    """The random generator's state, and the stamp."""
    knobs: Floats

    @classmethod
    def of(cls, low: Ints, high: Ints, piece_count: int, seed: int, knobs: Floats) -> "State":
        count, lanes = len(low), int(high.max())
        trial, current, best, suspects = low.copy(), low.copy(), low.copy(), filled(count)
        start, finish, wait, tail, guess = np.zeros((5, count), np.int64)
        scores, recipe = np.full(piece_count, np.inf), np.zeros((piece_count + 1, 6))
        free_at, heard = np.zeros(lanes, np.int64), np.zeros((lanes, MAX_LANES), np.int64)
        counters = np.array([np.random.default_rng(seed).integers(1, _MODULUS), 0])
        return cls(
            low,
            high,
            trial,
            current,
            best,
            scores,
            recipe,
            start,
            finish,
            wait,
            tail,
            guess,
            suspects,
            free_at,
            heard,
            counters,
            knobs,
        )


@inner_kernel
def uniform(state: State) -> float:
    """Return a number between 0 and 1, exclusive, from Park and Miller's generator."""
    state.counters[0] = state.counters[0] * 48271 % _MODULUS
    return state.counters[0] / _MODULUS


@inner_kernel
def below(state: State, limit: int) -> int:
    return int(uniform(state) * limit)


@inner_kernel
def copy_range(source: Ints, target: Ints, first: int, end: int) -> None:
    for task in range(first, end):
        target[task] = source[task]


@inner_kernel
def price_of_waits(tasks: TaskGraph, state: State, first: int, end: int) -> float:
    """Charge the trial for each wait on another lane that no earlier wait covers, and a trifle for each lane."""
    state.counters[1] += len(state.trial) + 1
    stamp, lane, heard, waits, lanes = state.counters[1], state.trial, state.heard, 0, 0
    for task in range(first, end):
        if tasks.is_join[task]:
            continue
        own = lane[task]
        lanes += heard[own, own % MAX_LANES] < stamp
        heard[own, own % MAX_LANES] = stamp + task
        for link in range(tasks.producer_start[task], tasks.producer_start[task + 1]):
            producer = tasks.producers[link]
            if heard[own, lane[producer] % MAX_LANES] < stamp + producer and not tasks.is_join[producer]:
                heard[own, lane[producer] % MAX_LANES] = stamp + producer
                waits += 1
    return waits * state.knobs[0] + lanes


@inner_kernel
def keep_if_best(state: State, piece: int, first: int, end: int, score: float) -> bool:
    if score >= state.best_score[piece]:
        return False
    state.best_score[piece] = score
    copy_range(state.trial, state.best, first, end)
    return True
