"""Physical streams: a hardware stream holds a limited number of tasks, so long logical streams are cut."""

from dataclasses import replace

import numpy as np

from toolkit.graph import optypes
from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Groups,
    Ints,
    arange,
    classes,
    filled,
    group_by,
    ints,
    lookup,
    mask_of,
    offsets,
    positions_in,
    rank_in_run,
    rows,
    run_starts,
    sort_order,
)
from toolkit.graph.chips import limits_of
from toolkit.graph.column import Text
from toolkit.graph.data import GraphData
from toolkit.pipeline.rules import EventRule
from toolkit.pipeline.schedule import Activations, Events, Physical, Streams
from toolkit.pipeline.stage import StageOptions, stage
from toolkit.pipeline.staged import Build
from toolkit.pipeline.steps import WAIT_TASKS, Steps, in_issue_order, unordered_steps
from toolkit.pipeline.sync.activation import loop_activators, loop_ends
from toolkit.pipeline.sync.core import as_events

RESERVED_TASKS = 27
_KEEP_THEIR_STREAM = {"LabelSet", "LabelGotoEx", "LabelSwitchByIndex"}


def _cuts(before: Array, may_cut: Array, group_start: Ints | None, room: int) -> Ints:
    """Return the steps of one stream that open a new piece. `before[i]` counts the tasks ahead of step i.

    A step opens one if the piece has tasks and would overflow with it. Its continuous group moves along.
    """
    cuts: list[int] = []
    start = unseen = 0
    while True:
        fitting, after_a_task = before.searchsorted([before[start] + room, before[start]], side="right")
        choice = may_cut.searchsorted(max(fitting - 1, after_a_task, unseen))
        if choice == len(may_cut):
            return ints(cuts)
        step = may_cut[choice]
        start, unseen = group_start[step] if group_start is not None and group_start[step] > start else step, step + 1
        cuts.append(start)


def _with_activation_tasks(
    steps: Steps, graph: GraphData, totals: Array, started: Activations, base: Ints, limit: int
) -> Steps:
    """A StreamActive takes a task for each piece of each stream that it starts."""
    pieces = np.bincount(started.node, -(-totals[base[started.node] + started.stream] // limit), len(graph))
    counted = graph.nodes.type.equals(optypes.STREAM_ACTIVE) & (pieces > 0) & (graph.number("_node_sqe_num") <= 0)
    return steps._replace(tasks=ints(np.where(steps.is_node & counted[steps.node], pieces[steps.node], steps.tasks)))


def _find_cuts(graph: GraphData, steps: Steps, by_stream: Groups, long: Bools, room: int) -> tuple[Ints, Ints]:
    """Return the steps that open a piece, ascending, and per step the one that opened its piece, or NONE."""
    holds = graph.has_subgraphs | graph.flag("subgraph_first_active") | graph.nodes.type.isin(_KEEP_THEIR_STREAM)
    is_own, tasks = steps.event == NONE, steps.tasks
    # A node moves with the marks around it, so the first of them carries their tasks and alone can open a piece.
    opens = run_starts(steps.node, is_own, steps.stream) | ~is_own
    if not opens.all():
        tasks = filled(len(opens), 0)
        tasks[opens] = np.add.reduceat(steps.tasks, rows(opens))
    may_cut = opens & ~(is_own & holds.take(steps.node))
    group = Text.from_column(graph.attr("_continuous_stream_label"))
    opener, found = filled(len(opens)), [filled(0)]
    for number in rows(long).tolist():
        own, group_start = by_stream.of(number), None
        if len(group.values):
            code = np.where(is_own[own], group.codes[steps.node[own]], NONE)
            of_row, first = classes(code)
            group_start = ints(np.where(code == NONE, NONE, first[of_row]))
        before = np.concatenate([[0], np.cumsum(tasks.take(own), dtype=np.int64)])
        cuts = _cuts(before, np.flatnonzero(may_cut.take(own)), group_start, room)
        opener[own] = np.repeat(np.r_[NONE, own[cuts]], np.diff(np.r_[0, cuts, len(own)]))
        found.append(own[cuts])
    return np.sort(np.concatenate(found)), opener


def _joined_nodes(steps: Steps, by_stream: Groups, cuts: Ints, events: Events) -> tuple[Ints, Ints]:
    """Return the last node before each cut and the first after it.

    Where only waits lie before the cut, or only records after it, the other end of such an event stands in.
    """
    start, listed = by_stream
    place, nodes = positions_in(listed, len(listed))[cuts], rows(steps.is_node.take(listed))
    stream, next_node = np.searchsorted(start, place, side="right") - 1, np.searchsorted(nodes, place)
    before = listed[np.maximum(np.r_[0, nodes][next_node], start[stream])]
    after = listed[np.minimum(np.r_[nodes, len(listed)][next_node], start[stream + 1] - 1)]
    return (
        ints(np.where(steps.event[before] == NONE, steps.node[before], lookup(events.sender, steps.event[before]))),
        ints(np.where(steps.event[after] == NONE, steps.node[after], lookup(events.receiver, steps.event[after]))),
    )


def split(
    graph: GraphData, model: Ints, streams: Streams, events: Events, started: Activations, steps: Steps, limit: int
) -> tuple[Physical, Events]:
    """Cut the streams of static models. A new piece takes its model's next free id, and an event joins it on."""
    count = np.maximum(streams.count, mask_of(model.take(steps.node), len(streams.count)))
    first_stream, stream_model = offsets(count), np.repeat(arange(len(count)), count)
    base = first_stream.take(model)
    totals = np.bincount(base.take(steps.node) + steps.stream, steps.tasks, len(stream_model)).astype(np.int64)
    if len(started.node):
        steps = _with_activation_tasks(steps, graph, totals, started, base, limit)
        totals = np.bincount(base[steps.node] + steps.stream, steps.tasks, len(stream_model)).astype(np.int64)
    logical = arange(len(stream_model)) - first_stream[stream_model]
    long = (totals > limit - RESERVED_TASKS) & ~graph.graphs.dynamic[stream_model]
    if not long.any():
        physical = Physical(
            streams.of_node, events.from_stream, events.to_stream, stream_model, logical, logical, ints(totals)
        )
        return physical, events

    steps = in_issue_order(graph, steps, events)
    stream = base[steps.node] + steps.stream
    by_stream = group_by(stream, len(long))
    cuts, opener = _find_cuts(graph, steps, by_stream, long, limit - RESERVED_TASKS)
    cuts = cuts[sort_order(model[steps.node[cuts]])]
    cut_model, cut_stream = model[steps.node[cuts]], steps.stream[cuts]
    nth = rank_in_run(run_starts(cut_model))
    new_id = filled(len(stream))
    new_id[cuts] = count[cut_model] + nth
    piece = ints(np.where(opener == NONE, steps.stream, new_id[opener]))
    chained = sort_order(stream[cuts])
    previous = filled(len(cuts))
    previous[chained] = np.where(
        run_starts(stream[cuts][chained]), cut_stream[chained], np.roll(new_id[cuts][chained], 1)
    )

    number, rule = events.next_id(len(count))[cut_model] + nth, filled(len(cuts), EventRule.SPLIT)
    ends = _joined_nodes(steps, by_stream, cuts, events)
    joins = Events(cut_model, number, *ends, cut_stream, cut_stream, np.zeros(len(cuts), np.bool_), rule)
    of_node, from_stream, to_stream = streams.of_node.copy(), events.from_stream.copy(), events.to_stream.copy()
    main = steps.is_node & (steps.stream == streams.of_node[steps.node])
    of_node[steps.node[main]] = piece[main]
    for side, chosen in ((from_stream, steps.is_record), (to_stream, (steps.event != NONE) & ~steps.is_record)):
        side[steps.event[chosen]] = piece[chosen]

    pieces = np.concatenate([stream_model, cut_model]), np.concatenate([logical, new_id[cuts]])
    order = sort_order(*pieces)
    first_piece = offsets(np.bincount(pieces[0], minlength=len(count)))
    tasks = np.bincount(first_piece[model[steps.node]] + piece, steps.tasks, len(order))
    np.add.at(tasks, first_piece[cut_model] + previous, 1)
    tasks[first_piece[cut_model] + new_id[cuts]] += WAIT_TASKS
    physical = Physical(
        of_node,
        np.concatenate([from_stream, previous]),
        np.concatenate([to_stream, new_id[cuts]]),
        pieces[0][order],
        pieces[1][order],
        np.concatenate([logical, cut_stream])[order],
        ints(tasks),
    )
    return physical, events.joined(joins)


def rejoin_loops(
    graph: GraphData, model: Ints, streams: Streams, started: Activations, physical: Physical, events: Events
) -> tuple[Physical, Events]:
    """In a loop on the device, each piece of a cut stream signals the loop's switch, as the whole stream did."""
    for activator in loop_activators(graph, model, mask_of(started.node, len(graph))).tolist():
        own = rows(physical.model == model[activator])
        logical = physical.logical[own]
        was_cut = (np.bincount(logical)[logical] > 1) & np.isin(logical, started.stream[started.node == activator])
        ends = loop_ends(graph, model, activator, physical.of_node, physical.id[own[was_cut]])
        events = events.joined(as_events(ends, model, streams.of_node, events.next_id(len(streams.count))))
        sending, receiving = physical.of_node[ends.sender], physical.of_node[ends.receiver]
        tasks = physical.tasks.copy()
        np.add.at(tasks, own[sending], 1)
        np.add.at(tasks, own[receiving], WAIT_TASKS)
        physical = physical._replace(
            from_stream=np.concatenate([physical.from_stream, sending]),
            to_stream=np.concatenate([physical.to_stream, receiving]),
            tasks=tasks,
        )
    return physical, events


@stage("task_limit", "chip")
def split_long_streams(build: Build, options: StageOptions) -> Build:
    """Split each logical stream that has more tasks than the chip allows.

    In GE: stream_allocator.cc, StreamAllocator::SplitStreamAndRefreshTaskDef.
    """
    graph, model, streams = build.graph, build.model, build.streams
    limit = options.task_limit or limits_of(options.chip).tasks_per_stream
    steps = unordered_steps(graph, build.fused, streams, build.events, build.marks)
    physical, events = split(graph, model, streams, build.events, build.activations, steps, limit)
    if np.any(physical.id != physical.logical):
        physical, events = rejoin_loops(graph, model, streams, build.activations, physical, events)
    return replace(build, physical=physical, events=events)
