"""Small changes to an assignment, and a quick test that spares most bad ones a simulation."""

from typing import NamedTuple

from toolkit.analysis.optimize.state import State, below, uniform
from toolkit.analysis.simulate.queueing import Clock, TaskGraph
from toolkit.graph.arrays import NONE, Ints
from toolkit.jit import inner_kernel


class Move(NamedTuple):
    """Some of the tasks from `first` to `end - 1` have changed between two streams."""

    one: int
    other: int
    first: int
    end: int


@inner_kernel
def _move_chain(start: Ints, onward: Ints, back_start: Ints, state: State, task: int, target: int) -> int:
    """Follow links on the task's stream for a random stretch, moving each task met, and return the last.

    The stretch often ends where the graph forks or merges, so that a whole branch moves.
    """
    own = state.current[task]
    go_on = 1.5 * uniform(state)
    stops_at_forks = uniform(state) < 0.7
    while uniform(state) < go_on:
        nearest = NONE
        for link in range(start[task], start[task + 1]):
            other = onward[link]
            if state.current[other] == own and (nearest == NONE or abs(other - task) < abs(nearest - task)):
                nearest = other
        if nearest == NONE or not state.low[nearest] <= target < state.high[nearest]:
            break
        forks = start[task + 1] - start[task] > 1 or back_start[nearest + 1] - back_start[nearest] > 1
        if forks and (stops_at_forks or uniform(state) < 0.4):
            break
        task = nearest
        state.trial[task] = target
    return task


@inner_kernel
def _other_stream(tasks: TaskGraph, state: State, task: int) -> int:
    """Pick a producer's or a consumer's stream, or any other that the task may take."""
    own = state.current[task]
    low = state.low[task]
    high = state.high[task]
    draw = uniform(state)
    start, linked = (tasks.producer_start, tasks.producers) if draw < 0.25 else (tasks.consumer_start, tasks.consumers)
    if draw < 0.5 and start[task + 1] > start[task]:
        stream = state.current[linked[start[task] + below(state, start[task + 1] - start[task])]]
        if stream != own and low <= stream < high:
            return stream
    return low + (own - low + 1 + below(state, high - low - 1)) % (high - low)


@inner_kernel
def propose(tasks: TaskGraph, state: State, first: int, end: int, task: int) -> Move:
    """Move a chain through `task` to another stream, or exchange the two streams over a range that the chain bounds.

    An exchange up to either end of the piece changes only two neighbours on streams, however many tasks it renames.
    Now and then nothing moves the other way, which can empty a stream.
    """
    own = state.current[task]
    target = _other_stream(tasks, state, task)
    state.trial[task] = target
    low = _move_chain(tasks.producer_start, tasks.producers, tasks.consumer_start, state, task, target)
    high = _move_chain(tasks.consumer_start, tasks.consumers, tasks.producer_start, state, task, target) + 1
    if uniform(state) < 0.5:
        reach = end - first if uniform(state) < 0.5 else int((end - first) ** uniform(state))
        low, high = (low, min(high + reach, end)) if uniform(state) < 0.5 else (max(low - reach, first), high)
        returned = own if uniform(state) < 0.85 else target
        for other in range(low, high):
            stream = state.current[other]
            opposite = target if stream == own else returned if stream == target else stream
            if opposite != stream and state.low[other] <= opposite < state.high[other]:
                state.trial[other] = opposite
    return Move(own + 0, target, low, high)  # the sum widens it to the type of the others


@inner_kernel
def note_times(tasks: TaskGraph, clock: Clock, state: State, first: int, end: int) -> None:
    """Keep the times of the current assignment, which has just been simulated."""
    stream = state.current
    for task in range(end - 1, first - 1, -1):
        follower = clock.next_on_stream[task]
        after = 0 if follower == NONE else state.wait[follower] + state.tail[follower]
        for link in range(tasks.consumer_start[task], tasks.consumer_start[task + 1]):
            consumer = tasks.consumers[link]
            sync = tasks.sync_ns * (stream[consumer] != stream[task] and not tasks.is_join[task])
            after = max(after, sync + state.wait[consumer] + state.tail[consumer])
        state.finish[task] = clock.finish[task]
        state.tail[task] = tasks.ns[task] + after
        state.wait[task] = 0 if tasks.is_join[task] else clock.start[task] - clock.ready[task]


@inner_kernel
def _nearest_on(stream: Ints, wanted: int, task: int, stop: int, step: int) -> int:
    while task != stop and stream[task] != wanted:
        task += step
    return NONE if task == stop else task


@inner_kernel
def may_finish_by(tasks: TaskGraph, state: State, first: int, end: int, move: Move, limit: float) -> bool:
    """Tell whether the chains through the two streams of a move stay within a time, if all else keeps its times."""
    stream, free_at = state.trial, state.free_at
    for own in (move.one, move.other):
        previous = _nearest_on(stream, own, move.first - 1, first - 1, -1)
        free_at[own] = 0 if previous == NONE else state.finish[previous]
    for task in range(move.first, move.end):
        own = stream[task]
        state.guess[task] = state.finish[task]
        if own != move.one and own != move.other:
            continue
        ready = max(free_at[own], tasks.launched[task])
        after = 0
        for link in range(tasks.producer_start[task], tasks.producer_start[task + 1]):
            producer = tasks.producers[link]
            done = state.guess[producer] if producer >= move.first else state.finish[producer]
            ready = max(ready, done + tasks.sync_ns * (stream[producer] != own and not tasks.is_join[producer]))
        for link in range(tasks.consumer_start[task], tasks.consumer_start[task + 1]):
            consumer = tasks.consumers[link]
            if consumer >= move.end or (stream[consumer] != move.one and stream[consumer] != move.other):
                after = max(after, tasks.sync_ns * (stream[consumer] != own) + state.tail[consumer])
        state.guess[task] = free_at[own] = ready + tasks.ns[task]
        if free_at[own] + after > limit:
            return False
    for own in (move.one, move.other):
        following = _nearest_on(stream, own, move.end, end, 1)
        if following != NONE and free_at[own] + state.tail[following] > limit:
            return False
    return True
