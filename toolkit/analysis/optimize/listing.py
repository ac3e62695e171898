"""Whole assignments by list scheduling, in node order because a stream runs in that order whatever is asked."""

import math

from toolkit.analysis.optimize.state import State, uniform
from toolkit.analysis.queueing import TaskGraph
from toolkit.jit import inner_kernel

BACKWARDS, GAP, CROSSING, NOISE, SLACK, STRETCH = range(6)
"""The columns of a recipe."""


@inner_kernel
def draw_recipe(state: State, piece: int, afresh: bool) -> None:
    """Pick weights at random, or close to those that have done best on this piece."""
    recipe = state.recipe
    for weight in range(recipe.shape[1]):
        if afresh or uniform(state) < 0.15:
            recipe[-1, weight] = uniform(state)
        else:
            recipe[-1, weight] = min(max(recipe[piece, weight] + 0.1 * (uniform(state) - 0.5), 0.0), 1.0)


@inner_kernel
def list_schedule(tasks: TaskGraph, state: State, first: int, end: int) -> None:
    """Give each task in turn the lane with the least delay, idle time left behind, and links to other lanes.

    Idle time is lost for good, as later tasks queue behind this one. Delay counts for little while the task has slack
    against the longest chain. The recipe may turn time around and start from the last task.
    """
    recipe, lane, finish, chain = state.recipe, state.trial, state.guess, state.tail
    forwards = recipe[-1, BACKWARDS] < 0.5
    before_start, before = (
        (tasks.producer_start, tasks.producers) if forwards else (tasks.consumer_start, tasks.consumers)
    )
    head, stop, step = (first, end, 1) if forwards else (end - 1, first - 1, -1)
    horizon = total = 0
    for task in range(first, end):
        chain[task], total = 0, total + tasks.ns[task]
        for option in range(state.low[task], state.high[task]):
            state.free_at[option] = 0
    for task in range(stop - step, head - step, -step):
        chain[task] += tasks.ns[task]
        horizon = max(horizon, chain[task])
        for link in range(before_start[task], before_start[task + 1]):
            chain[before[link]] = max(chain[before[link]], chain[task])
    typical = total / (end - first)
    gap_weight, crossing = math.exp(-7 * recipe[-1, GAP]), recipe[-1, CROSSING] ** 2 * 2 * typical
    noise, trust = recipe[-1, NOISE] ** 3 * typical, max(0.0, min(1.0, 1.6 * recipe[-1, SLACK] - 0.4))
    stretch = recipe[-1, STRETCH] ** 2

    for task in range(head, stop, step):
        chosen, chosen_start, lowest = state.low[task], 0, math.inf
        for option in range(state.low[task], state.high[task]):
            start, crossings = tasks.launched[task] * forwards, 0
            for link in range(before_start[task], before_start[task + 1]):
                apart = lane[before[link]] != option and not tasks.is_join[task]
                start, crossings = max(start, finish[before[link]] + apart * tasks.sync_ns), crossings + apart
            if not tasks.is_join[task]:
                start = max(start, state.free_at[option])
            late = max(start + chain[task] - horizon, 0)
            cost = trust * late + (1 - trust) * start + gap_weight * (start - state.free_at[option])
            cost += crossing * crossings + noise * uniform(state)
            if cost < lowest:
                chosen, chosen_start, lowest = option, start, cost
        lane[task], finish[task] = chosen, chosen_start + int(tasks.ns[task] * (1 + stretch * (uniform(state) - 0.5)))
        horizon = max(horizon, chosen_start + chain[task])
        if not tasks.is_join[task]:
            state.free_at[chosen] = finish[task]
