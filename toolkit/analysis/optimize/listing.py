"""Whole assignments by list scheduling. It goes in node order, because a stream runs in that order regardless."""

import math

from toolkit.analysis.optimize.state import State, uniform
from toolkit.analysis.simulate.queueing import TaskGraph
from toolkit.graph.arrays import Ints
from toolkit.jit import inner_kernel

BACKWARDS, IDLE, CROSSING, NOISE, SLACK = range(5)
"""The weights of a recipe, each from 0 to 1."""

FIRST_RECIPE = (0.5, 0.3, 0.4, 0.05, 0.5)
"""Where a piece starts, which matters if it is too large to get many trials. Either direction is as likely."""


@inner_kernel
def draw_recipe(state: State, piece: int, change: float) -> None:
    """Start from the weights that have done best on this piece, and redraw each with the probability `change`."""
    recipe = state.recipe
    for weight in range(recipe.shape[1]):
        nearby = min(max(recipe[piece, weight] + 0.1 * (uniform(state) - 0.5), 0.0), 1.0)
        recipe[-1, weight] = uniform(state) if uniform(state) < change else nearby


@inner_kernel
def _longest_chains(tasks: TaskGraph, state: State, start: Ints, before: Ints, head: int, stop: int, step: int) -> int:
    """Put into `tail` each task's longest chain of durations towards `stop`, and return the longest of all."""
    chain = state.tail
    longest = 0
    for task in range(head, stop, step):
        chain[task] = 0
    for task in range(stop - step, head - step, -step):
        chain[task] += tasks.ns[task]
        longest = max(longest, chain[task])
        for link in range(start[task], start[task + 1]):
            chain[before[link]] = max(chain[before[link]], chain[task])
    return longest


@inner_kernel
def list_schedule(tasks: TaskGraph, state: State, first: int, end: int, typical_ns: float) -> None:
    """Give each task in turn the stream with the least delay, idle time left behind, and links to other streams.

    Idle time is lost for good, as later tasks queue behind this one. Delay counts for less while the task has slack
    against the longest chain. The recipe may turn time around and start from the last task. Cores are ignored.
    """
    recipe, stream, finish, free_at = state.recipe, state.trial, state.guess, state.free_at
    forwards = recipe[-1, BACKWARDS] < 0.5
    start = tasks.producer_start
    before = tasks.producers
    head = first
    stop = end
    step = 1
    if not forwards:
        head = end - 1
        stop = first - 1
        step = -1
        start = tasks.consumer_start
        before = tasks.consumers
    per_idle = math.exp(-7 * recipe[-1, IDLE])
    per_crossing = 2 * typical_ns * recipe[-1, CROSSING] ** 2
    noise = typical_ns * recipe[-1, NOISE] ** 3
    trust = min(max(1.6 * recipe[-1, SLACK] - 0.4, 0.0), 1.0)
    horizon = _longest_chains(tasks, state, start, before, head, stop, step)
    for task in range(first, end):
        for option in range(state.low[task], state.high[task]):
            free_at[option] = 0

    for task in range(head, stop, step):
        has_stream = not tasks.is_join[task]
        earliest = 0
        lowest = math.inf
        chosen = state.low[task]
        for option in range(state.low[task], state.high[task]):
            ready = max(tasks.launched[task] * forwards, free_at[option] * has_stream)
            crossings = 0
            for link in range(start[task], start[task + 1]):
                apart = has_stream and stream[before[link]] != option
                ready = max(ready, finish[before[link]] + apart * tasks.sync_ns)
                crossings = crossings + apart
            delay = trust * max(ready + state.tail[task] - horizon, 0) + (1 - trust) * ready
            cost = delay + per_idle * (ready - free_at[option]) + per_crossing * crossings + noise * uniform(state)
            if cost < lowest:
                earliest, lowest, chosen = ready, cost, option
        stream[task] = chosen
        finish[task] = earliest + tasks.ns[task]
        horizon = max(horizon, earliest + state.tail[task])
        if has_stream:
            free_at[chosen] = finish[task]
