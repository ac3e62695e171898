"""What the search's kernels share: their arrays, random numbers, and the score of a trial."""

from typing import NamedTuple

import numpy as np

from toolkit.analysis.simulate.queueing import TaskGraph
from toolkit.graph.arrays import Floats, Ints
from toolkit.jit import Longs, Table, inner_kernel

MAX_STREAMS = 64
"""The most that one task can choose from."""

SHARE_PER_STREAM = 0.0002
"""Of a piece's time, what a stream must save to be worth having."""
_MODULUS = 2**31 - 1
_RANDOM, _STAMP = range(2)


class State(NamedTuple):
    """Per task, unless a field says otherwise. Times are nanoseconds."""

    low: Ints
    high: Ints
    leader: Ints
    """The task whose stream it must share; mostly itself."""
    trial: Ints
    """This and the next two are assignments of streams."""
    current: Ints
    best: Ints
    finish: Longs
    """This and the next two are of the current assignment."""
    wait: Longs
    """For free cores."""
    tail: Longs
    """From the task's start to the end of its piece, by the longest chain."""
    guess: Longs
    """A finish, as a heuristic expects it."""
    best_score: Floats
    """Per piece."""
    recipe: Table[Floats]
    """Per piece, the weights with which list scheduling did best. One more row holds those being tried."""
    free_at: Longs
    """Per stream."""
    population: Longs
    """Per stream, how many tasks of a piece it has."""
    heard: Table[Longs]
    """By stream and sending stream, the latest sender that has been waited for, plus a stamp that dates the trial."""
    counters: Longs
    price: float
    """The time that an event must save to be worth having."""
    price_of_move: float
    """Likewise for an operator that leaves the stream that most are on, as someone has to label it."""

    @classmethod
    def of(
        cls, low: Ints, high: Ints, leader: Ints, recipes: Floats, price: float, price_of_move: float, seed: int
    ) -> "State":
        """`recipes` has a row per piece, and one more."""
        streams = int(high.max())
        trial, current, best = np.tile(low, (3, 1))
        finish, wait, tail, guess = np.zeros((4, len(low)), np.int64)
        return cls(
            *(low, high, leader, trial, current, best, finish, wait, tail, guess),
            best_score=np.full(len(recipes) - 1, np.inf),
            recipe=recipes,
            free_at=np.zeros(streams, np.int64),
            population=np.zeros(streams, np.int64),
            heard=np.zeros((streams, MAX_STREAMS), np.int64),
            counters=np.array([np.random.default_rng(seed).integers(1, _MODULUS), 0], np.int64),
            price=price,
            price_of_move=price_of_move,
        )


@inner_kernel
def uniform(state: State) -> float:
    """Return a number strictly between 0 and 1, from Park and Miller's generator."""
    state.counters[_RANDOM] = state.counters[_RANDOM] * 48271 % _MODULUS
    return state.counters[_RANDOM] / _MODULUS


@inner_kernel
def below(state: State, limit: int) -> int:
    return int(uniform(state) * limit)


@inner_kernel
def copy_range(source: Ints, target: Ints, first: int, end: int) -> None:
    for task in range(first, end):
        target[task] = source[task]


@inner_kernel
def follow_leaders(state: State, first: int, end: int, low: int, high: int) -> tuple[int, int]:
    """Put each task of the trial on its leader's stream. Widen the range `low` to `high` by the tasks that move."""
    for task in range(first, end):
        if state.trial[task] != state.trial[state.leader[task]]:
            state.trial[task] = state.trial[state.leader[task]]
            low = min(low, task)
            high = max(high, task + 1)
    return low, high


@inner_kernel
def score_of(tasks: TaskGraph, state: State, first: int, end: int, makespan: int) -> float:
    """Charge for the trial's streams, its moved tasks, and each wait on another stream that no earlier one covers."""
    state.counters[_STAMP] += len(state.trial) + 1
    stamp = state.counters[_STAMP]
    stream = state.trial
    heard = state.heard
    streams = 0
    waits = 0
    on_main = 0
    for task in range(first, end):
        if tasks.is_join[task]:
            continue
        own = stream[task]
        if heard[own, own % MAX_STREAMS] < stamp:
            streams += 1
            state.population[own] = 0
        state.population[own] += 1
        on_main = max(on_main, state.population[own])
        heard[own, own % MAX_STREAMS] = stamp + task
        for link in range(tasks.producer_start[task], tasks.producer_start[task + 1]):
            producer = tasks.producers[link]
            if heard[own, stream[producer] % MAX_STREAMS] < stamp + producer and not tasks.is_join[producer]:
                heard[own, stream[producer] % MAX_STREAMS] = stamp + producer
                waits += 1
    moved = end - first - on_main
    return makespan * (1 + SHARE_PER_STREAM * streams) + waits * state.price + moved * state.price_of_move


@inner_kernel
def keep_if_best(state: State, piece: int, first: int, end: int, score: float) -> bool:
    if score >= state.best_score[piece]:
        return False
    state.best_score[piece] = score
    copy_range(state.trial, state.best, first, end)
    return True
