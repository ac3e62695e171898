"""One simulated run of a plan. Beyond the timeline itself, everything is worked out on first use."""

from __future__ import annotations

from enum import IntEnum, auto
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from toolkit.analysis import queueing, slack
from toolkit.analysis.costs import Costs
from toolkit.analysis.device import Device
from toolkit.analysis.profile_join import Join
from toolkit.analysis.queueing import Clock, TaskGraph
from toolkit.analysis.task_graph import first_streams, task_graph, task_streams
from toolkit.graph.arrays import NONE, Array, Bools, Ints, filled, ints, lookup, mask_of, rows
from toolkit.pipeline.schedule import Schedule


class Delay(IntEnum):
    """What a task waited for last."""

    NOTHING = 0
    DEPENDENCY = auto()
    """A producer on its own stream."""
    STREAM = auto()
    """The task before it on its stream, which it does not read."""
    EVENT = auto()
    """A producer on another stream."""
    CORES = auto()
    HOST = auto()


class Delays(NamedTuple):
    """One row per task."""

    kind: Ints
    blocker: Ints
    """The task whose end let it start, or NONE."""
    pool: Ints
    """The pool that was full, or NONE."""


class Bars(NamedTuple):
    """A timeline to draw: one row per node that takes time, in node order."""

    node: Ints
    start_ns: Array
    finish_ns: Array
    lane: Ints
    critical: Bools
    lane_names: list[str]


def nearest_bars(schedule: Schedule, shown: Ints, nodes: Ints, before: bool) -> Ints:
    """Return each node's place in `shown`; for one without a bar, the one before or after it on its stream, or NONE."""
    count, stream = len(schedule.graph), schedule.global_stream.astype(np.int64)
    order = np.argsort(keys := stream[shown] * count + shown)
    place = np.searchsorted(keys[order], stream[nodes] * count + nodes, side="right" if before else "left") - before
    bar = lookup(order, np.where(place < len(order), place, NONE))
    return ints(np.where((nodes != NONE) & (lookup(stream[shown], bar, -2) == stream[nodes]), bar, NONE))


class Simulation:
    def __init__(self, schedule: Schedule, costs: Costs, device: Device, join: Join | None = None) -> None:
        self.schedule, self.costs, self.device, self.join = schedule, costs, device, join
        self.tasks: TaskGraph = task_graph(schedule, costs, device)
        self.stream = task_streams(schedule, self.tasks)
        self.first_stream = first_streams(schedule)
        self.clock = Clock.of(self.tasks, self.first_stream[-1])
        self.makespan_ns = int(queueing.run(self.tasks, self.stream, self.clock))

    @property
    def input_files(self) -> list[Path | None]:
        """Those of the plan, and those of the profile."""
        return [*self.schedule.input_files, *(self.join.profile.files if self.join else ())]

    @cached_property
    def lower_bound_ns(self) -> int:
        return queueing.lower_bound_ns(self.tasks)

    @cached_property
    def working(self) -> Ints:
        """The tasks that take time."""
        return rows(self.tasks.ns > 0)

    @cached_property
    def task_of_node(self) -> Ints:
        """NONE for a free node."""
        task = filled(len(self.schedule.graph))
        task[self.tasks.node[self.working]] = self.working
        return task

    @cached_property
    def previous_on_stream(self) -> Ints:
        previous, followed = filled(len(self.stream)), rows(self.clock.next_on_stream != NONE)
        previous[self.clock.next_on_stream[followed]] = followed
        return previous

    @cached_property
    def handovers(self) -> slack.Handovers:
        return slack.handovers(self.tasks, self.clock)

    def _reads_previous(self) -> Bools:
        """Mark the tasks that depend on the one before them on their stream, directly or through one join."""
        tasks, previous = self.tasks, self.previous_on_stream
        consumer = queueing.waiting_tasks(tasks)
        producer = np.where(tasks.is_join[tasks.producers], self.clock.awaited[tasks.producers], tasks.producers)
        return mask_of(consumer[producer == previous[consumer]], len(previous))

    @cached_property
    def delays(self) -> Delays:
        clock, blocker, pool = self.clock, self.clock.awaited.copy(), filled(len(self.stream))
        crosses = (blocker != NONE) & (self.stream[blocker] != self.stream)
        by_host = clock.ready > lookup(clock.finish, blocker, 0) + crosses * self.tasks.sync_ns
        giver, taker, of_pool = self.handovers
        binding = (clock.finish[giver] == clock.start[taker]) & (clock.start[taker] > clock.ready[taker])
        blocker[by_host] = NONE
        blocker[taker[binding]], pool[taker[binding]] = giver[binding], of_pool[binding]
        kind = np.select(
            [pool != NONE, by_host, crosses, blocker == NONE, self._reads_previous()],
            [Delay.CORES, Delay.HOST, Delay.EVENT, Delay.NOTHING, Delay.DEPENDENCY],
            Delay.STREAM,
        )
        return Delays(ints(kind), blocker, pool)

    @cached_property
    def critical_path(self) -> Ints:
        """The chain of tasks that ends last, each held back by the one before it."""
        if not len(self.working):
            return filled(0)
        path, blocker = [int(np.argmax(self.clock.finish * ~self.tasks.is_join))], self.delays.blocker.tolist()
        while (before := blocker[path[-1]]) != NONE:
            path.append(before)
        return ints(path[::-1])

    @cached_property
    def slack_ns(self) -> Array:
        return slack.slack_ns(self.tasks, self.stream, self.clock, self.handovers, self.makespan_ns)

    def event_between(self, senders: Ints, receivers: Ints) -> Ints:
        """Return the row of the plan's event between each two tasks, or NONE if it reaches them through free nodes."""
        events, node = self.schedule.events, self.tasks.node
        known = pd.Index(events.sender.astype(np.int64) << 32 | events.receiver)
        first = rows(~known.duplicated() & (events.sender != NONE) & (events.receiver != NONE))
        wanted = lookup(node, senders).astype(np.int64) << 32 | node[receivers]
        return lookup(first, known[first].get_indexer(pd.Index(wanted)))

    def stream_names(self, streams: Array) -> list[str]:
        """Name streams by their logical id, after their model unless that is the root."""
        models = np.searchsorted(self.first_stream, streams, side="right") - 1
        names = self.schedule.graph.graphs.name
        return [
            f"{names[model]}: " * (model > 0) + f"stream {stream}"
            for model, stream in zip(models.tolist(), (streams - self.first_stream[models]).tolist(), strict=True)
        ]

    @cached_property
    def bars(self) -> Bars:
        shown = self.working
        streams, lane = np.unique(self.stream[shown], return_inverse=True)
        critical = mask_of(self.critical_path, len(self.stream))[shown]
        start, finish = self.clock.start[shown], self.clock.finish[shown]
        return Bars(self.tasks.node[shown], start, finish, ints(lane), critical, self.stream_names(streams))

    @cached_property
    def measured_bars(self) -> Bars | None:
        """The profile's step, on the runtime's streams. `critical` marks the simulated critical path."""
        measured = self.join.measured if self.join else None
        if measured is None:
            return None
        node = rows(measured.start != NONE)
        streams, lane = np.unique(measured.stream[node], return_inverse=True)
        names = ["no stream" if stream == NONE else f"stream {stream}" for stream in streams.tolist()]
        critical = mask_of(self.tasks.node[self.critical_path], len(measured.start))[node]
        return Bars(node, measured.start[node], measured.finish[node], ints(lane), critical, names)
