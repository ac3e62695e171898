"""The nodes of a plan and the order among them, in the form that the simulator runs."""

from functools import cached_property

import numpy as np

from toolkit.analysis.costs.device import Device, nanoseconds
from toolkit.analysis.costs.families import Family
from toolkit.analysis.costs.node_costs import Costs
from toolkit.analysis.simulate.queueing import TaskGraph
from toolkit.graph import engines
from toolkit.graph.arrays import NONE, Bools, Ints, filled, group_by, ints, lookup, mask_of, offsets, positions_in, rows
from toolkit.graph.flattening import bypassed
from toolkit.schedule.data import Schedule
from toolkit.schedule.precedence import precedence_of

Pairs = tuple[Ints, Ints]


def first_streams(schedule: Schedule) -> Ints:
    """Return where each graph's streams start among those of `run_streams`; the total comes last."""
    return offsets(np.maximum(np.diff(schedule.stream_base), 1))


def run_streams(schedule: Schedule, nodes: Ints) -> Ints:
    """Return each node's stream, unique across models. A streamless node that takes time runs on stream 0."""
    return ints(np.maximum(schedule.streams.of_node[nodes], 0) + first_streams(schedule)[schedule.model[nodes]])


def with_links(tasks: TaskGraph, src: Ints, dst: Ints) -> TaskGraph:
    """Return these tasks with other links. Each task's producers keep the order that they have here."""
    producer_start, by_consumer = group_by(dst, len(tasks.ns))
    consumer_start, by_producer = group_by(src, len(tasks.ns), by_consumer)
    return tasks._replace(
        producer_start=producer_start,
        producers=ints(src[by_consumer]),
        consumer_start=consumer_start,
        consumers=ints(dst[by_producer]),
    )


class TaskGraphs:
    """A plan's tasks, linked in two ways. The host launches the dynamic ones and the known-shape subgraphs in turn."""

    def __init__(self, schedule: Schedule, costs: Costs, device: Device) -> None:
        self._schedule = schedule
        self._costs = costs
        self._device = device
        self._order = precedence_of(schedule)
        self._flat = flat = self._order.flat
        self._ns = nanoseconds(costs.us)[flat.node] * (flat.closes == NONE)
        has_work = mask_of(schedule.model[costs.us > 0], len(schedule.model_of_graph))
        self._is_gate = self._gates(has_work)
        self._on_stream = (self._ns > 0) | self._is_gate | self._keeps_its_place(has_work)

        src, dst = self._orders_beyond_edges()
        self._has_more_than_edges = len(src) > 0
        forward = src < dst
        wanted = self._on_stream | mask_of(np.concatenate([src[~forward], dst[~forward]]), len(flat.node))
        self._slots, producer, consumer = bypassed(
            np.concatenate([flat.src, src[forward]]), np.concatenate([flat.dst, dst[forward]]), wanted
        )
        self.as_planned = with_links(self._tasks(), producer, consumer)
        """Linked by the edges, and by all else that the plan puts in order along the node order."""
        task = positions_in(self._slots, len(flat.node))
        self.backward_links: Pairs = task[src[~forward]], task[dst[~forward]]
        """What a recorded plan orders against the node order."""

    @cached_property
    def by_dependency(self) -> TaskGraph:
        """The same tasks, linked by the edges alone. This holds for any assignment of streams."""
        if not self._has_more_than_edges:
            return self.as_planned
        _, producer, consumer = bypassed(self._flat.src, self._flat.dst, mask_of(self._slots, len(self._ns)))
        return with_links(self.as_planned, producer, consumer)

    @cached_property
    def launch_number(self) -> Ints:
        """Per task, its place in the host's order of launches, from 1; 0 if the host does not launch it."""
        slots = self._slots
        is_launched = ((self._ns > 0) | self._is_gate)[slots] & (self._flat.closes[slots] == NONE)
        is_launched &= self._schedule.is_dynamic[self._flat.node[slots]]
        return ints(np.cumsum(is_launched) * is_launched)

    def _gates(self, has_work: Bools) -> Bools:
        graph = self._schedule.graph
        flat = self._flat
        is_part = has_work.copy()
        is_part[0] = False
        is_call = mask_of(graph.graphs.parent[is_part], len(graph))
        return np.where(flat.closes == NONE, is_call[flat.node], lookup(is_part, flat.closes, False))

    def _keeps_its_place(self, has_work: Bools) -> Bools:
        """Mark the slots that stand in a stream. Those that do not run, or run inside another task, cost no sync."""
        order = self._order
        model = self._schedule.model
        runs = self._costs.runs & (order.fused_into == NONE) & (has_work[model] | (model == 0))
        return mask_of(order.slot[order.queue != NONE], len(self._ns)) & runs[self._flat.node]

    def _orders_beyond_edges(self) -> Pairs:
        """Return what the plan orders that neither an edge nor the simulator's streams order already."""
        order, flat = self._order, self._flat
        links = order.untangled[1]
        stream = np.where(self._on_stream, run_streams(self._schedule, flat.node), NONE)[order.slot]
        placed = rows(order.queue != NONE)
        stream_of_queue = filled(order.queue_count)
        stream_of_queue[order.queue[placed]] = stream[placed]
        if (stream[placed] == NONE).any() or (stream_of_queue[order.queue[placed]] != stream[placed]).any():
            along = order.queue_links()
            links = links.joined(along.take((stream[along.src] == NONE) | (stream[along.src] != stream[along.dst])))
        src, dst = order.slot[links.src], order.slot[links.dst]
        rivals = mask_of(src, len(stream))[flat.src] & mask_of(dst, len(stream))[flat.dst]
        is_edge = np.isin(src.astype(np.int64) << 32 | dst, flat.src[rivals].astype(np.int64) << 32 | flat.dst[rivals])
        is_new = ~is_edge & (src != dst)
        return src[is_new], dst[is_new]

    def _needs(self, nodes: Ints, works: Bools) -> Ints:
        engine = self._schedule.graph.nodes.engine.take(nodes)
        costs = self._costs
        cube = costs.cube[nodes]
        vector = costs.vector[nodes]
        if self._device.vector == 0:  # one kind of core runs every kernel
            is_kernel = engine.isin((engines.AICORE, engines.VECTOR)) & (costs.family[nodes] != Family.PREFETCH)
            cube = np.maximum(np.where(cube > 0, cube, vector), is_kernel)
        on_link = engine.equals(engines.HCCL) | (costs.family[nodes] == Family.MC2)
        pools = cube, vector, engine.isin(engines.AICPU_ENGINES), on_link
        needs = np.empty((len(nodes), len(pools)), np.int32)
        for pool, (wanted, size) in enumerate(zip(pools, self._device.units, strict=True)):
            needs[:, pool] = np.minimum(wanted * works, size)
        return needs

    def _tasks(self) -> TaskGraph:
        """Return the tasks, without links."""
        slots, device = self._slots, self._device
        nodes = self._flat.node[slots]
        ns = self._ns[slots]
        return TaskGraph(
            node=nodes,
            ns=ns,
            memory_ns=np.minimum(nanoseconds(self._costs.memory_us[nodes]), ns),
            is_free=(ns == 0) & ~self._is_gate[slots],
            is_join=~self._on_stream[slots],
            needs=self._needs(nodes, ns > 0),
            launched=self.launch_number.astype(np.int64) * nanoseconds(device.launch_us),
            producer_start=filled(0),
            producers=filled(0),
            consumer_start=filled(0),
            consumers=filled(0),
            pool_start=offsets(device.units),
            sync_ns=int(nanoseconds(device.sync_us)),
        )
