"""Checks of a plan as it is given: races, deadlocks, events with one end, and the chip's limits."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from toolkit.graph import optypes
from toolkit.graph.arrays import (
    NONE,
    Bools,
    Ints,
    classes,
    filled,
    group_by,
    ints,
    lookup,
    mask_of,
    rows,
)
from toolkit.graph.attributes import PARENT_INDEX
from toolkit.graph.chips import MAX_NOTIFIES_PER_MODEL, limits_of
from toolkit.graph.flattening import bypassed
from toolkit.pipeline.tasks.listing import totals
from toolkit.schedule.data import Schedule
from toolkit.schedule.precedence import Links, Precedence, Via
from toolkit.schedule.rules import EventRule, StreamRule

Pairs = tuple[Ints, Ints]


class Finding(NamedTuple):
    kind: str
    node: int
    other: int
    message: str


def _inside_fused_nodes(order: Precedence, src: Ints, dst: Ints) -> None:
    """Move the ends of each edge at a super kernel to the members that write and read the tensor.

    Memory events let those run before the whole kernel's inputs are there, and signal before it ends. A control
    edge does not say which member it was meant for, so it is satisfied by any.
    """
    graph = order.schedule.graph
    edges = order.schedule.graph.edges
    is_fused = mask_of(order.fused_into[order.fused_into != NONE], len(graph))
    parent = graph.graphs.parent[graph.nodes.graph]
    ports = rows(lookup(is_fused, parent, False) & graph.is_source & graph.has(PARENT_INDEX))
    keys = zip(parent[ports].tolist(), graph.number(PARENT_INDEX)[ports].tolist(), strict=True)
    port_of = dict(zip(keys, ports.tolist(), strict=True))
    for edge in rows(is_fused[edges.dst] & ~edges.is_control).tolist():
        dst[edge] = order.begin[port_of.get((edges.dst[edge], edges.slot[edge]), edges.dst[edge])]

    output = filled(len(graph))
    output[graph.graphs.parent[1:]] = graph.first_of_type(optypes.NET_OUTPUT)[1:]
    leaving = rows(is_fused[edges.src] & ~edges.is_control)
    writer = lookup(edges.src, graph.edges_into(output[edges.src[leaving]], edges.port[leaving]))
    src[leaving[writer != NONE]] = order.exit[writer[writer != NONE]]
    into, out_of = edges.is_control & is_fused[edges.dst], edges.is_control & is_fused[edges.src]
    dst[into], src[out_of] = order.exit[edges.dst[into]], order.begin[edges.src[out_of]]


def _around_bodies(order: Precedence) -> Pairs:
    """A body starts after its parent's producers, and its output comes before its parent's consumers.

    The host enters a dynamic body, so there only the inputs need an order.
    """
    schedule = order.schedule
    graph = order.schedule.graph
    edges = order.schedule.graph.edges
    parent = graph.graphs.parent[graph.nodes.graph]
    in_body = (parent != NONE) & ~order.is_called[graph.nodes.graph] & (order.fused_into == NONE)
    sources = rows(in_body & graph.is_source & (~schedule.is_dynamic | graph.is_input))
    outputs = rows(in_body & graph.nodes.type.equals(optypes.NET_OUTPUT))
    entering = rows(mask_of(parent[in_body], len(graph))[edges.dst] & (edges.src < edges.dst))
    parents = np.unique(parent[in_body])
    entry = order.begin + 1
    src = [order.exit[edges.src[entering]], entry[parent[sources]], order.exit[outputs], order.begin[parents]]
    dst = [entry[edges.dst[entering]], order.begin[sources], order.exit[parent[outputs]], order.exit[parents]]
    return ints(np.concatenate(src)), ints(np.concatenate(dst))


def _dependencies(order: Precedence) -> Pairs:
    """Return the pairs of points that must run in order, streamless ones included."""
    graph = order.schedule.graph
    edges = order.schedule.graph.edges
    src, dst = order.exit[edges.src], order.begin[edges.dst]
    if (order.fused_into != NONE).any():
        _inside_fused_nodes(order, src, dst)
    this_turn = ~graph.nodes.type.isin(optypes.NEXT_ITERATION)[edges.src]
    src, dst = src[this_turn], dst[this_turn]
    if len(graph.graphs.name) > 1:
        src, dst = (np.concatenate(both) for both in zip((src, dst), _around_bodies(order), strict=True))
    return src[src < dst], dst[src < dst]


def _one_per_queue(points: Ints, queue: Ints, latest: bool) -> Ints:
    points = np.sort(points)[:: -1 if latest else 1]
    return points[classes(queue[points]).first]


def _between_queues(src: Ints, dst: Ints, queue: Ints) -> Pairs:
    """Let the consumers of a streamless point inherit its producers.

    Where those are many, the latest producer and the earliest consumer of each queue decide for the others.
    """
    inherits: Bools = (queue == NONE) & mask_of(dst, len(queue))
    if not inherits[src].any():
        direct = (queue[src] != NONE) & (queue[dst] != NONE)
        return src[direct], dst[direct]
    kept, producer, consumer = bypassed(src, dst, queue != NONE)
    src, dst = kept[producer], kept[consumer]
    direct = (queue[src] != NONE) & (queue[dst] != NONE)
    pairs = [(src[direct], dst[direct])]
    stands_for: dict[int, Ints] = {}
    incoming = group_by(dst, len(queue))
    outgoing = group_by(src, len(queue))
    for join in kept[queue[kept] == NONE].tolist():
        before, after = src[incoming.of(join)], dst[outgoing.of(join)]
        inherited = [stands_for[other] for other in before[queue[before] == NONE].tolist()]
        before = _one_per_queue(np.concatenate([before[queue[before] != NONE], *inherited]), queue, latest=True)
        after = _one_per_queue(after[queue[after] != NONE], queue, latest=False)
        stands_for[join] = before
        pairs.append((np.repeat(before, len(after)), np.tile(after, len(before))))
    return np.concatenate([pair[0] for pair in pairs]), np.concatenate([pair[1] for pair in pairs])


def _races(order: Precedence) -> Iterator[Finding]:
    src, dst = _between_queues(*_dependencies(order), order.queue)
    crossing = rows(order.queue[src] != order.queue[dst])
    src, dst = src[crossing], dst[crossing]
    unordered = rows(~order.implies(src, dst))
    if not len(unordered):
        return
    names, stream = order.schedule.names.shown, order.schedule.physical.of_node
    pairs = zip(order.node[dst[unordered]].tolist(), order.node[src[unordered]].tolist(), strict=True)
    for reader, writer in sorted(set(pairs)):
        message = (
            f"{names[reader]!r} on stream {stream[reader]} depends on {names[writer]!r} on stream {stream[writer]}, "
            "but no event makes it wait."
        )
        yield Finding("race", reader, writer, message)


def event_name(schedule: Schedule, row: int) -> str:
    return f"{'notify' if schedule.events.is_notify[row] else 'event'} {schedule.events.id[row]}"


def _never_started(order: Precedence, cyclic: Links) -> Iterator[Finding]:
    """A stream that a custom pass has filled never starts if each of its activators waits for it.

    The streams that GE makes by itself are trusted to start.
    """
    others = order.untangled[1]
    of_passes = order.queue[order.begin[order.schedule.streams.why.rule == StreamRule.CUSTOM_PASS]]
    has_other_start = np.isin(cyclic.dst, others.dst[others.via == Via.ACTIVATION])
    stuck = cyclic.take(np.isin(order.queue[cyclic.dst], of_passes) & ~has_other_start)
    stuck = stuck.take(classes(stuck.dst).first)
    for activator, node in zip(order.node[stuck.src].tolist(), order.node[stuck.dst].tolist(), strict=True):
        names = order.schedule.names.shown
        message = (
            f"{names[node]!r} waits until {names[activator]!r} activates stream "
            f"{order.schedule.physical.of_node[node]}, but that node cannot run before it."
        )
        yield Finding("deadlock", node, activator, message)


def _deadlocks(order: Precedence) -> Iterator[Finding]:
    schedule = order.schedule
    cyclic = order.untangled[2]
    yield from _never_started(order, cyclic.take(cyclic.via == Via.ACTIVATION))
    for row in cyclic.event[cyclic.event != NONE].tolist():
        sender = int(schedule.events.sender[row])
        receiver = int(schedule.events.receiver[row])
        names = schedule.names
        message = (
            f"{names.shown[receiver]!r} waits for {event_name(schedule, row)} from {names.shown[sender]!r}, which "
            "cannot send it before that wait is over."
        )
        yield Finding("deadlock", receiver, sender, message)


def _unpaired(schedule: Schedule) -> Iterator[Finding]:
    """A recorded Send or Recv can stand on a stream with no operator beside it, and is then still a partner."""
    events = schedule.events
    unsent = (events.sender == NONE) & ((events.from_stream == NONE) | (not schedule.is_recorded))
    unheard = (events.receiver == NONE) & ((events.to_stream == NONE) | (not schedule.is_recorded))
    for row in rows((unsent | unheard) & (events.rule != EventRule.ATTACHED_RESOURCE)).tolist():
        node = int(events.receiver[row] if unsent[row] else events.sender[row])
        who = "A stream" if node == NONE else repr(schedule.names.shown[node])
        name = event_name(schedule, row)
        fault = f"waits for {name}, which nothing sends" if unsent[row] else f"sends {name}, for which nothing waits"
        yield Finding("unpaired", node, NONE, f"{who} {fault}.")


def _limits(schedule: Schedule) -> Iterator[Finding]:
    options = schedule.options
    physical = schedule.physical
    graphs = schedule.graph.graphs
    chip = limits_of(options.chip)
    total = totals(schedule)
    assumed = " (assumed; see `chip`)" if schedule.option_sources["chip"] == "default" else ""
    allows = f"{options.chip}{assumed} allows"
    for noun in total._fields:
        count = getattr(total, noun)
        most = getattr(chip, noun)
        if most is not None and count > most:
            yield Finding("limit", NONE, NONE, f"The plan has {count:,} {noun}; {allows} {most:,}.")
    notifies = schedule.events.next_id(len(graphs.name), notify=True)
    for model in rows(notifies > MAX_NOTIFIES_PER_MODEL).tolist():
        message = (
            f"Model {graphs.name[model]!r} has {notifies[model]:,} notifies; GE allows {MAX_NOTIFIES_PER_MODEL:,}."
        )
        yield Finding("limit", NONE, NONE, message)
    most, allows = (
        (options.task_limit, "`task_limit` allows") if options.task_limit else (chip.tasks_per_stream, allows)
    )
    for row in rows((physical.tasks > most) & ~graphs.dynamic[physical.model]).tolist():
        model, stream = physical.model[row], physical.id[row]
        last = int(rows((schedule.model == model) & (physical.of_node == stream)).max(initial=NONE))
        message = f"Stream {stream} of {graphs.name[model]!r} has {physical.tasks[row]:,} tasks; {allows} {most:,}."
        yield Finding("limit", last, NONE, message)


def findings(order: Precedence) -> list[Finding]:
    return [*_deadlocks(order), *_unpaired(order.schedule), *_races(order), *_limits(order.schedule)]
