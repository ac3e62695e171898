"""Small changes to an assignment, and a quick test that spares most bad ones a simulation."""

from toolkit.analysis.optimize.state import State, below, uniform
from toolkit.analysis.queueing import Clock, TaskGraph
from toolkit.graph.arrays import NONE, Ints
from toolkit.jit import inner_kernel


@inner_kernel
def study(tasks: TaskGraph, clock: Clock, state: State, first: int, end: int, makespan: int) -> int:
    """Note the times of the run just simulated, and list the tasks that delay or are delayed on a longest chain.

    Return the end of that list.
    """
    lane, count = state.current, first
    for task in range(end - 1, first - 1, -1):
        state.start[task], state.finish[task] = clock.start[task], clock.finish[task]
        state.wait[task] = 0 if tasks.is_join[task] else clock.start[task] - clock.ready[task]
        after, is_held = 0, False
        for link in range(tasks.consumer_start[task], tasks.consumer_start[task + 1]):
            consumer = tasks.consumers[link]
            apart = lane[consumer] != lane[task] and not tasks.is_join[task]
            after = max(after, state.tail[consumer] + apart * tasks.sync_ns)
        follower = clock.next_on_stream[task]
        if follower != NONE and state.tail[follower] > after:
            after, is_held = state.tail[follower], True
        state.tail[task] = after + tasks.ns[task] + int(state.wait[task] * state.knobs[1])
        if state.high[task] - state.low[task] > 1 and clock.finish[task] + after >= makespan - state.knobs[2]:
            state.suspects[count] = task
            count += 1
    return count


@inner_kernel
def _chain_end(start: Ints, onward: Ints, back_start: Ints, state: State, task: int, target: int) -> int:
    """Follow links on the task's lane for a random stretch, which often ends where the graph forks or merges."""
    own, go_on, stops_at_forks = state.current[task], uniform(state) * 1.5, uniform(state) < 0.7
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
def _other_lane(tasks: TaskGraph, state: State, task: int) -> int:
    """Pick a neighbour's lane, or any other that the task may take."""
    own, low, high = state.current[task], state.low[task], state.high[task]
    if uniform(state) < state.knobs[3]:
        upstream = uniform(state) < 0.5
        start, linked = (tasks.producer_start, tasks.producers) if upstream else (tasks.consumer_start, tasks.consumers)
        if start[task + 1] > start[task]:
            lane = state.current[linked[start[task] + below(state, start[task + 1] - start[task])]]
            if lane != own and low <= lane < high:
                return lane
    return low + (own - low + 1 + below(state, high - low - 1)) % (high - low)


@inner_kernel
def propose(tasks: TaskGraph, state: State, first: int, end: int, task: int) -> tuple[int, int, int]:
    """Move a chain through `task` to another lane, or exchange the two lanes over a range that starts or ends there.

    Return the other lane, and the range of the tasks that may have moved.
    """
    own, target = state.current[task], _other_lane(tasks, state, task)
    state.trial[task] = target
    low = _chain_end(tasks.producer_start, tasks.producers, tasks.consumer_start, state, task, target)
    high = _chain_end(tasks.consumer_start, tasks.consumers, tasks.producer_start, state, task, target) + 1
    if uniform(state) < state.knobs[4]:
        return target, low, high
    reach = end - first if uniform(state) < state.knobs[5] else int((end - first) ** uniform(state))
    low, high = (low, min(high + reach, end)) if uniform(state) < 0.5 else (max(low - reach, first), high)
    for other in range(low, high):
        lane = state.current[other]
        if (lane == own or lane == target) and state.low[other] <= own + target - lane < state.high[other]:
            state.trial[other] = own + target - lane
    return target, low, high


@inner_kernel
def may_finish_by(
    tasks: TaskGraph, state: State, bounds: tuple[int, int, int, int], one: int, other: int, limit: float
) -> bool:
    """Tell whether the chains through the changed range of two lanes stay within a time, if all else stays put."""
    first, low, high, end = bounds
    lane, free_at, missing = state.trial, state.free_at, 2
    free_at[one] = free_at[other] = NONE
    for task in range(low - 1, first - 1, -1):
        if (lane[task] == one or lane[task] == other) and free_at[lane[task]] == NONE:
            free_at[lane[task]], missing = state.finish[task], missing - 1
            if not missing:
                break
    for task in range(low, high):
        state.guess[task] = state.finish[task]
        if lane[task] != one and lane[task] != other:
            continue
        ready, after = max(free_at[lane[task]], tasks.launched[task]), 0
        for link in range(tasks.producer_start[task], tasks.producer_start[task + 1]):
            producer = tasks.producers[link]
            done = state.guess[producer] if producer >= low else state.finish[producer]
            ready = max(ready, done + (lane[producer] != lane[task] and not tasks.is_join[producer]) * tasks.sync_ns)
        finish = max(ready, min(state.start[task], ready + int(state.wait[task] * state.knobs[6]))) + tasks.ns[task]
        for link in range(tasks.consumer_start[task], tasks.consumer_start[task + 1]):
            consumer = tasks.consumers[link]
            if consumer >= high or (lane[consumer] != one and lane[consumer] != other):
                after = max(
                    after,
                    state.tail[consumer]
                    - int(state.wait[consumer] * state.knobs[1])
                    + (lane[consumer] != lane[task]) * tasks.sync_ns,
                )
        if finish + after > limit:
            return False
        state.guess[task] = free_at[lane[task]] = finish
    missing = 2
    for task in range(high, end):
        if (lane[task] == one or lane[task] == other) and free_at[lane[task]] != -2:
            if free_at[lane[task]] + state.tail[task] - int(state.wait[task] * state.knobs[1]) > limit:
                return False
            free_at[lane[task]], missing = -2, missing - 1
            if not missing:
                break
    return True
