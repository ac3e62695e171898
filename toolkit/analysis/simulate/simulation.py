"""One simulated run of a plan. Beyond the timeline itself, everything is worked out on first use."""

from __future__ import annotations

from enum import IntEnum, auto
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from toolkit.analysis.costs.device import Device, nanoseconds
from toolkit.analysis.costs.node_costs import Costs
from toolkit.analysis.costs.pricing import Pricing
from toolkit.analysis.costs.profile_join import Join
from toolkit.analysis.simulate import queueing, slack
from toolkit.analysis.simulate.queueing import Clock, TaskGraph
from toolkit.analysis.simulate.task_graph import TaskGraphs, first_streams, run_streams, with_links
from toolkit.graph import engines, gears
from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Ints,
    arange,
    chain_ends,
    filled,
    ints,
    lookup,
    mask_of,
    rows,
    sort_order,
)
from toolkit.graph.flattening import pass_through
from toolkit.schedule.data import Schedule
from toolkit.schedule.rules import EngineRule


class Delay(IntEnum):
    """What a task waited for last."""

    NOTHING = 0
    DEPENDENCY = auto()
    """A producer on its own stream."""
    STREAM = auto()
    """The task before it on its stream, which it does not read."""
    EVENT = auto()
    """An event from another stream."""
    CORES = auto()
    HOST = auto()


class Delays(NamedTuple):
    """One row per task."""

    kind: Ints
    blocker: Ints
    """The task whose end let it start, or NONE. It is never a free one."""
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
    count = len(schedule.graph)
    stream = schedule.global_stream.astype(np.int64)
    order = np.argsort(keys := stream[shown] * count + shown)
    place = np.searchsorted(keys[order], stream[nodes] * count + nodes, side="right" if before else "left") - before
    bar = lookup(order, np.where(place < len(order), place, NONE))
    return ints(np.where((nodes != NONE) & (lookup(stream[shown], bar, -2) == stream[nodes]), bar, NONE))


class Simulation:
    def __init__(
        self, schedule: Schedule, costs: Costs, device: Device, join: Join | None = None, pricing: Pricing | None = None
    ) -> None:
        self.schedule = schedule
        self.costs = costs
        self.device = (pricing or Pricing()).device_for(schedule, device)
        self.join = join
        self.pricing = pricing
        """What the costs came from, so that a changed plan can be costed alike."""
        self._graphs = TaskGraphs(schedule, costs, self.device)
        self.tasks = self._graphs.as_planned
        self.stream = run_streams(schedule, self.tasks.node)
        self.first_stream = first_streams(schedule)
        self.clock = Clock.of(self.tasks, self.first_stream[-1])
        if len(self._graphs.backward_links[0]):
            self._add_backward_links()
        self.makespan_ns = int(queueing.run(self.tasks, self.stream, self.clock))

    def _add_backward_links(self) -> None:
        """They are left out if they contradict an edge, which `verify` then reports as a race."""
        src, dst = self._graphs.backward_links
        src = np.concatenate([self.tasks.producers, src])
        dst = np.concatenate([queueing.waiting_tasks(self.tasks), dst])
        tasks = with_links(self.tasks, src, dst)
        queueing.run(tasks, self.stream, self.clock)
        if not self.clock.missing.any():
            self.tasks = tasks

    @property
    def dependencies(self) -> TaskGraph:
        """The same tasks without this plan's events, to try other streams on."""
        return self._graphs.by_dependency

    @property
    def latency_ns(self) -> int:
        """The makespan, and what it takes to call the model."""
        return self.makespan_ns + int(nanoseconds(self.device.call_us))

    @cached_property
    def gear(self) -> gears.Gear | None:
        """The gear that runs; None if the model has no gears."""
        return gears.gear_among(self.schedule.graph, self.costs.runs)

    @property
    def has_unknown_sizes(self) -> bool:
        """Some time rests on a size that nobody has named, so it cannot be compared or advised on."""
        return bool(self.costs.vague.any())

    @cached_property
    def moved_to_host(self) -> int:
        """Count the operators that an option has put on the host CPU, and that have no time for that reason."""
        schedule = self.schedule
        is_moved = np.isin(schedule.engine_rule, (EngineRule.OVERRIDE, EngineRule.HOST_PLACEMENT))
        is_untimed = schedule.graph.nodes.engine.equals(engines.HOST_CPU) & self.costs.runs & (self.costs.us == 0)
        return int((is_moved & is_untimed).sum())

    def is_comparable_to(self, other: Simulation) -> bool:
        """Tell whether the difference of the two times means anything."""
        return not (self.has_unknown_sizes or other.has_unknown_sizes) and self.moved_to_host == other.moved_to_host

    @property
    def launch_number(self) -> Ints:
        return self._graphs.launch_number

    @property
    def input_files(self) -> list[Path | None]:
        """Those of the plan, and those of the profile."""
        return [*self.schedule.input_files, *(self.join.profile.files if self.join else ())]

    @cached_property
    def lower_bound_ns(self) -> int:
        return queueing.lower_bound_ns(self.dependencies)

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

    def _past_free_tasks(self, pointer: Ints) -> Ints:
        """Follow a pointer from each task, on through free tasks, to one that is not free or to NONE."""
        end = chain_ends(np.where(self.tasks.is_free, pointer, arange(len(pointer))))
        return lookup(end, pointer)

    @cached_property
    def previous_on_stream(self) -> Ints:
        """Per task, the last one before it on its stream that is not free, or NONE."""
        previous = filled(len(self.stream))
        followed = rows(self.clock.next_on_stream != NONE)
        previous[self.clock.next_on_stream[followed]] = followed
        return self._past_free_tasks(previous)

    @cached_property
    def next_on_stream(self) -> Ints:
        """Likewise the next one."""
        return self._past_free_tasks(self.clock.next_on_stream)

    @cached_property
    def inputs_done_ns(self) -> Array:
        """Per task, when the last work that it depends on ends."""
        tasks = self.dependencies
        done = np.zeros(len(self.stream), np.int64)
        pass_through(tasks.producer_start, tasks.producers, tasks.is_free, self.clock.finish, done)
        return done

    @cached_property
    def wait_ns(self) -> Array:
        """Per task, how long its stream stood idle before it. This is what every table means by a wait.

        The first task of a stream counts from the start of the step, or of its known-shape subgraph.
        """
        schedule, tasks, clock = self.schedule, self.tasks, self.clock
        gates = rows((tasks.ns == 0) & ~tasks.is_free)[::-1]
        entered = np.zeros(len(schedule.graph) + 1, np.int64)  # the spare row is for the root, which has no call
        entered[tasks.node[gates]] = clock.start[gates]
        since = entered[schedule.graph.graphs.parent[schedule.model[tasks.node]]]
        return clock.start - np.maximum(lookup(clock.finish, self.previous_on_stream, 0), since)

    @cached_property
    def memory_wait_ns(self) -> Array:
        """Per task, how much longer it ran because it shared the memory bandwidth."""
        return self.clock.finish - self.clock.start - self.tasks.ns

    @cached_property
    def handovers(self) -> slack.Handovers:
        return slack.handovers(self.tasks, self.clock)

    @cached_property
    def _last_crossing(self) -> Ints:
        """Per task, the one at which its wait last came over from another stream: itself, a free task, or NONE."""
        awaited = self.clock.awaited
        crosses = (awaited != NONE) & (self.stream[awaited] != self.stream)
        onward = np.where(lookup(self.tasks.is_free, awaited, False), awaited, NONE)
        return chain_ends(np.where(crosses, arange(len(awaited)), onward))

    @cached_property
    def delays(self) -> Delays:
        clock = self.clock
        pool = filled(len(self.stream))
        blocker = self._past_free_tasks(clock.awaited)
        crossing = self._last_crossing
        syncs = crossing == arange(len(crossing))
        by_host = clock.ready > lookup(clock.finish, clock.awaited, 0) + syncs * self.tasks.sync_ns
        reads_blocker = self.inputs_done_ns >= lookup(clock.finish, blocker, 0)
        giver, taker, of_pool = self.handovers
        binding = (clock.finish[giver] == clock.start[taker]) & (clock.start[taker] > clock.ready[taker])
        blocker[by_host] = NONE
        blocker[taker[binding]] = giver[binding]
        pool[taker[binding]] = of_pool[binding]
        kind = np.select(
            [pool != NONE, by_host, crossing != NONE, blocker == NONE, reads_blocker],
            [Delay.CORES, Delay.HOST, Delay.EVENT, Delay.NOTHING, Delay.DEPENDENCY],
            Delay.STREAM,
        )
        return Delays(ints(kind), blocker, pool)

    @cached_property
    def critical_path(self) -> Ints:
        """The chain of tasks that ends last, each held back by the one before it."""
        if not len(self.working):
            return filled(0)
        path = [int(np.argmax(self.clock.finish * ~self.tasks.is_free))]
        blocker = self.delays.blocker.tolist()
        while (before := blocker[path[-1]]) != NONE:
            path.append(before)
        return ints(path[::-1])

    @cached_property
    def slack_ns(self) -> Array:
        return slack.slack_ns(self.tasks, self.stream, self.clock, self.handovers, self.makespan_ns)

    def awaited_event(self, tasks: Ints) -> Ints:
        """Return the row of the event that each task waited for last, or NONE.

        Of the events from the awaited stream, it is the one that is received last before the wait ends.
        """
        events, node = self.schedule.events, self.tasks.node
        paired = rows((events.sender != NONE) & (events.receiver != NONE))
        paired = paired[sort_order(events.receiver[paired], events.sender[paired])]
        offered = pd.DataFrame({"row": paired, "receiver": events.receiver[paired]})
        offered["from"] = run_streams(self.schedule, events.sender[paired])
        offered["to"] = run_streams(self.schedule, events.receiver[paired])

        asked = rows(self._last_crossing[tasks] != NONE)
        asked = asked[sort_order(node[self._last_crossing[tasks[asked]]])]
        receiver = self._last_crossing[tasks[asked]]
        sender = self.clock.awaited[receiver]
        wanted = pd.DataFrame({"receiver": node[receiver], "from": self.stream[sender], "to": self.stream[receiver]})
        row = ints(pd.merge_asof(wanted, offered, on="receiver", by=["from", "to"])["row"].fillna(NONE))
        event = filled(len(tasks))
        event[asked] = np.where(lookup(events.sender, row) >= node[sender], row, NONE)
        return event

    def stream_names(self, streams: Array) -> list[str]:
        """Name streams by their logical id, after their model unless that is the root."""
        models = np.searchsorted(self.first_stream, streams, side="right") - 1
        names = self.schedule.graph.graphs.name
        return [
            f"{names[model]}: stream {stream}" if model else f"stream {stream}"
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
