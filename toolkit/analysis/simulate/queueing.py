"""The simulator's inner loop: when each task starts, given its stream. All times are int64 nanoseconds."""

from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import NONE, Bools, Ints, arange, filled
from toolkit.jit import Longs, Table, inner_kernel, kernel

_MOST_MEMORY_SLOWDOWN = 4
"""No task gets less than a quarter of the bandwidth, or small kernels would wait behind a large one."""


class TaskGraph(NamedTuple):
    """The work of a whole model, in node order. Kernels can take it whole.

    Three kinds of task last 0 ns. A free node with a stream keeps its place in that stream. A *join* stands for a free
    node without one that has too many producers to bypass: its consumers wait for its producers. A *gate* opens or
    closes a known-shape subgraph, on the stream of its call.
    """

    node: Ints
    ns: Longs
    """How long it takes if it has the memory bandwidth to itself."""
    memory_ns: Longs
    """How long it needs the whole bandwidth; at most `ns`."""
    is_free: Bools
    """It lasts 0 ns and is no gate."""
    is_join: Bools
    needs: Table[Ints]
    """By task and pool, the units held."""
    launched: Longs
    """When the host has launched the task; 0 for one that it does not launch."""
    producer_start: Ints
    producers: Ints
    """Those of task t are `producers[producer_start[t]:producer_start[t + 1]]`."""
    consumer_start: Ints
    consumers: Ints
    """Likewise, ascending."""
    pool_start: Ints
    """Where each pool's units start in a row of all units; their total comes last."""
    sync_ns: int


def waiting_tasks(tasks: TaskGraph) -> Ints:
    """Return the task that each row of `producers` belongs to."""
    return np.repeat(arange(len(tasks.ns)), np.diff(tasks.producer_start))


class Clock(NamedTuple):
    """What `run_tasks` writes: five results per task, then its scratch space."""

    ready: Longs
    """When only free cores were missing."""
    start: Longs
    finish: Longs
    awaited: Ints
    """The producer or stream predecessor that came last, or NONE."""
    next_on_stream: Ints
    runner_up: Ints
    missing: Ints
    queue: Ints
    last_on_stream: Ints
    free_at: Longs
    """Per unit of each pool, and last for the memory bus."""

    @classmethod
    def of(cls, tasks: TaskGraph, stream_count: int) -> "Clock":
        """Make room for any assignment with stream ids below `stream_count`."""
        count = len(tasks.ns)
        ready, start, finish = (np.zeros(count, np.int64) for _ in range(3))
        awaited, following, runner_up, missing, queue = (filled(count) for _ in range(5))
        free_at = np.zeros(tasks.pool_start[-1] + 1, np.int64)
        return cls(ready, start, finish, awaited, following, runner_up, missing, queue, filled(stream_count), free_at)


@inner_kernel
def _goes_first(ready: Longs, task: int, other: int) -> bool:
    return ready[task] < ready[other] or (ready[task] == ready[other] and task < other)


@inner_kernel
def _push(queue: Ints, size: int, ready: Longs, task: int) -> None:
    while size and _goes_first(ready, task, queue[(size - 1) >> 1]):
        queue[size] = queue[(size - 1) >> 1]
        size = (size - 1) >> 1
    queue[size] = task


@inner_kernel
def _drop_first(queue: Ints, size: int, ready: Longs) -> None:
    """Restore the heap after its top is taken. `size` is the new size."""
    task = queue[size]
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and _goes_first(ready, queue[child + 1], queue[child]):
            child += 1
        if _goes_first(ready, task, queue[child]):
            break
        queue[place] = queue[child]
        place = child
    queue[place] = task


@inner_kernel
def _hold(free_at: Longs, low: int, high: int, units: int, until: int) -> None:
    """Keep the earliest units of one pool busy until a time, and the pool's times ascending."""
    # Without branches and with unsigned indices, both loops compile to vector instructions.
    for unit in range(np.uint64(low), np.uint64(high - units)):
        free_at[unit] = max(min(free_at[unit + np.uint64(units)], until), free_at[unit])
    for unit in range(np.uint64(high - units), np.uint64(high)):
        free_at[unit] = max(free_at[unit], until)


@inner_kernel
def _note_finished(clock: Clock, stream: Ints, waiting: int, done: int) -> None:
    """Keep, of all that a task waits for, the latest and the latest on any other stream. No third can matter."""
    latest = clock.awaited[waiting]
    if latest == NONE or clock.finish[done] > clock.finish[latest]:
        clock.awaited[waiting] = done
        if latest != NONE and stream[latest] != stream[done]:
            clock.runner_up[waiting] = latest
    elif stream[latest] != stream[done]:
        second = clock.runner_up[waiting]
        if second == NONE or clock.finish[done] > clock.finish[second]:
            clock.runner_up[waiting] = done


@inner_kernel
def _ready_time(tasks: TaskGraph, clock: Clock, stream: Ints, task: int, begin: int) -> int:
    if tasks.is_join[task]:
        return -1  # ahead of every task, as if its consumers had waited for its producers themselves
    ready = begin
    latest = clock.awaited[task]
    second = clock.runner_up[task]
    if latest != NONE:
        ready = clock.finish[latest] + (tasks.sync_ns if stream[latest] != stream[task] else 0)
        if second != NONE and stream[second] != stream[task] and clock.finish[second] + tasks.sync_ns > ready:
            ready = clock.finish[second] + tasks.sync_ns
            clock.awaited[task] = second
    return max(ready, tasks.launched[task])


@inner_kernel
def _count_waits(tasks: TaskGraph, clock: Clock, stream: Ints, first: int, end: int) -> None:
    for task in range(first, end):
        clock.awaited[task] = clock.runner_up[task] = clock.next_on_stream[task] = NONE
        clock.missing[task] = 0
        if not tasks.is_join[task]:
            clock.last_on_stream[stream[task]] = NONE
    for task in range(first, end):
        for link in range(tasks.consumer_start[task], tasks.consumer_start[task + 1]):
            if tasks.consumers[link] < end:
                clock.missing[tasks.consumers[link]] += 1
        if not tasks.is_join[task]:
            previous = clock.last_on_stream[stream[task]]
            clock.last_on_stream[stream[task]] = task
            if previous != NONE:
                clock.next_on_stream[previous] = task
                clock.missing[task] += 1


@inner_kernel
def _finish_time(tasks: TaskGraph, clock: Clock, task: int, start: int) -> int:
    """Tasks queue for the memory bus in the order in which they become ready, and end when they have had their turn."""
    finish = start + tasks.ns[task]
    memory_ns = tasks.memory_ns[task]
    if not memory_ns:
        return finish
    bus = len(clock.free_at) - 1
    clock.free_at[bus] = max(clock.free_at[bus], clock.ready[task]) + memory_ns
    return max(finish, min(clock.free_at[bus], start + _MOST_MEMORY_SLOWDOWN * memory_ns))


@inner_kernel
def _place(tasks: TaskGraph, clock: Clock, task: int, begin: int) -> None:
    """Start a task once it is ready and the earliest units of its pools are free."""
    start = max(clock.ready[task], begin)
    if tasks.is_join[task] and clock.awaited[task] != NONE:
        start = clock.finish[clock.awaited[task]]
    for pool in range(tasks.needs.shape[1]):
        if tasks.needs[task, pool]:
            start = max(start, clock.free_at[tasks.pool_start[pool] + tasks.needs[task, pool] - 1])
    clock.start[task] = start
    clock.finish[task] = _finish_time(tasks, clock, task, start)
    for pool in range(tasks.needs.shape[1]):
        if tasks.needs[task, pool]:
            low, high = tasks.pool_start[pool], tasks.pool_start[pool + 1]
            _hold(clock.free_at, low, high, tasks.needs[task, pool], clock.finish[task])


@inner_kernel
def run_tasks(tasks: TaskGraph, stream: Ints, clock: Clock, first: int, end: int, begin: int) -> int:
    """Run tasks `first` to `end - 1` on an idle device from time `begin`, and return the latest finish of any work.

    The task that is ready earliest, and then the one with the lowest number, takes its cores next. Tasks outside
    the range are ignored, and so is a join's stream. Kernels call this; Python calls `run`.
    """
    _count_waits(tasks, clock, stream, first, end)
    for unit in range(len(clock.free_at)):
        clock.free_at[unit] = begin
    size = 0
    makespan = begin
    for task in range(first, end):
        if not clock.missing[task]:
            clock.ready[task] = _ready_time(tasks, clock, stream, task, begin)
            _push(clock.queue, size, clock.ready, task)
            size += 1
    while size:
        task = clock.queue[0]
        size = size - 1
        _drop_first(clock.queue, size, clock.ready)
        _place(tasks, clock, task, begin)
        if not tasks.is_free[task]:
            makespan = max(makespan, clock.finish[task])
        done, also_done = (clock.awaited[task], clock.runner_up[task]) if tasks.is_join[task] else (task, NONE)
        last_link = tasks.consumer_start[task + 1]
        for link in range(tasks.consumer_start[task], last_link + 1):
            waiting = tasks.consumers[link] if link < last_link else clock.next_on_stream[task]
            if waiting == NONE or waiting >= end:
                continue
            if done != NONE:
                _note_finished(clock, stream, waiting, done)
            if also_done != NONE:
                _note_finished(clock, stream, waiting, also_done)
            clock.missing[waiting] -= 1
            if not clock.missing[waiting]:
                clock.ready[waiting] = _ready_time(tasks, clock, stream, waiting, begin)
                _push(clock.queue, size, clock.ready, waiting)
                size += 1
    return makespan


@kernel
def run(tasks: TaskGraph, stream: Ints, clock: Clock) -> int:
    """Run all tasks, and return the makespan."""
    return run_tasks(tasks, stream, clock, 0, len(stream), 0)


@kernel
def _longest_paths(ns: Longs, launched: Longs, start: Ints, producers: Ints, finish: Longs) -> None:
    for task in range(len(ns)):
        begin = launched[task]
        for link in range(start[task], start[task + 1]):
            begin = max(begin, finish[producers[link]])
        finish[task] = begin + ns[task]


def longest_path_ns(tasks: TaskGraph, launches: bool = True) -> int:
    """Return the longest chain of dependencies, with or without the wait for the host at its start."""
    finish = np.empty_like(tasks.ns)
    _longest_paths(tasks.ns, tasks.launched * launches, tasks.producer_start, tasks.producers, finish)
    return int(finish.max(initial=0))


def pool_bounds_ns(tasks: TaskGraph) -> list[int]:
    """Return how long each pool needs for its work, if none of its units is ever idle."""
    sizes = np.diff(tasks.pool_start).tolist()
    return [
        -(-int(tasks.ns @ tasks.needs[:, pool].astype(np.int64)) // max(size, 1)) for pool, size in enumerate(sizes)
    ]


def lower_bound_ns(tasks: TaskGraph, max_streams: int | None = None) -> int:
    """Return a time that no assignment of streams can beat."""
    shared_out = -(-int(tasks.ns.sum()) // max_streams) if max_streams else 0
    return max(longest_path_ns(tasks), *pool_bounds_ns(tasks), shared_out)
