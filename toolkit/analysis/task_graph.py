"""The nodes of a plan that take time, in the form that the simulator runs."""

import numpy as np

from toolkit.analysis.costs import Costs
from toolkit.analysis.device import Device, nanoseconds
from toolkit.analysis.flattening import bypassed, flattened
from toolkit.analysis.queueing import TaskGraph
from toolkit.graph import engines
from toolkit.graph.arrays import (
    NONE,
    Bools,
    Ints,
    group_by,
    ints,
    mask_of,
    offsets,
)
from toolkit.graph.data import GraphData
from toolkit.pipeline.schedule import Schedule


def _needs(graph: GraphData, costs: Costs, device: Device, nodes: Ints, works: Bools) -> Ints:
    engine = graph.nodes.engine.take(nodes)
    pools = (costs.cube[nodes], costs.vector[nodes], engine.isin(engines.AICPU_ENGINES), engine.equals(engines.HCCL))
    needs = np.empty((len(nodes), len(pools)), np.int32)
    for pool, (wanted, size) in enumerate(zip(pools, device.units, strict=True)):
        needs[:, pool] = np.minimum(wanted * works, size)
    return needs


def task_graph(schedule: Schedule, costs: Costs, device: Device) -> TaskGraph:
    """Return the tasks of a whole model. The host launches the dynamic ones and the static parts, in node order."""
    graph, flat = schedule.graph, flattened(schedule.graph)
    is_node = flat.closes == NONE
    ns = nanoseconds(costs.us)[flat.node] * is_node
    is_part = mask_of(schedule.model[costs.us > 0], len(graph.graphs.name) + 1)
    is_part[0] = False
    is_gate = np.where(is_node, mask_of(graph.graphs.parent[is_part[:-1]], len(graph))[flat.node], is_part[flat.closes])
    on_stream = (ns > 0) | is_gate
    slots, producer, consumer = bypassed(flat.src, flat.dst, on_stream)

    nodes, ns = flat.node[slots], ns[slots]
    by_host = (on_stream & is_node)[slots] & schedule.is_dynamic[nodes]
    consumer_start, link = group_by(producer, len(slots))
    return TaskGraph(
        node=nodes,
        ns=ns,
        is_join=~on_stream[slots],
        needs=_needs(graph, costs, device, nodes, ns > 0),
        launched=np.cumsum(by_host, dtype=np.int64) * by_host * nanoseconds(device.launch_us),
        producer_start=offsets(np.bincount(consumer, minlength=len(slots))),
        producers=producer,
        consumer_start=consumer_start,
        consumers=consumer[link],
        pool_start=offsets(device.units),
        sync_ns=int(nanoseconds(device.sync_us)),
    )


def task_streams(schedule: Schedule, tasks: TaskGraph) -> Ints:
    """Return each task's stream, unique across models. A streamless node that takes time runs on stream 0."""
    return ints(
        np.maximum(schedule.streams.of_node[tasks.node], 0) + first_streams(schedule)[schedule.model[tasks.node]]
    )


def first_streams(schedule: Schedule) -> Ints:
    """Return where each graph's streams start among those of `task_streams`; the total comes last."""
    return offsets(np.maximum(np.diff(schedule.stream_base), 1))
