"""The events, notifies and activation lists of all models."""

from dataclasses import replace

from toolkit.errors import PlanError
from toolkit.graph.arrays import NONE, rows
from toolkit.graph.chips import MAX_NOTIFIES_PER_MODEL
from toolkit.graph.data import GraphData
from toolkit.notes import Note
from toolkit.pipeline.framework.build import Build
from toolkit.pipeline.framework.stage import StageOptions, stage
from toolkit.pipeline.streams.attached import attach_syncs
from toolkit.pipeline.streams.context import Context
from toolkit.pipeline.streams.switch_activators import with_switch_activators
from toolkit.pipeline.sync.body_notes import body_notes
from toolkit.pipeline.sync.dynamic import dynamic_events
from toolkit.pipeline.sync.static import activations_and_joins, static_events
from toolkit.pipeline.v1_control_flow import require_no_wait_for_next_iteration
from toolkit.schedule.data import Activations, Events


def _require_few_enough_notifies(graph: GraphData, events: Events, options: StageOptions) -> None:
    notifies = events.next_id(len(graph.graphs.name), notify=True)
    crowded = rows(notifies > MAX_NOTIFIES_PER_MODEL)
    if not len(crowded):
        return
    model = crowded[0]
    sender = events.sender[events.is_notify & (events.model == model) & (events.id == MAX_NOTIFIES_PER_MODEL)][0]
    where = " for its operators" if sender == NONE else f", from node {graph.nodes.name[sender]!r} on"
    raise PlanError(
        f"{graph.place}: with `sync`={options.sync!r}, model {graph.graphs.name[model]!r} needs "
        f"{notifies[model]:,} notifies. GE refuses more than {MAX_NOTIFIES_PER_MODEL:,}{where}."
    )


@stage("sync")
def insert_events(build: Build, options: StageOptions) -> Build:
    """Join the logical streams wherever an edge crosses from one to another.

    In GE: stream_allocator.cc, StreamAllocator::InsertSyncNodesByLogicStream for static models;
    dynamic_stream_allocator.cc, DynamicStreamAllocator::InsertEvents for the dynamic graph.
    """
    context = Context.of(build, options)
    events = Events.none()
    activations = Activations.none()
    notes: list[Note] = []
    if context.dynamic_graphs.any() and build.streams.count[0] > 1:
        events, notes = dynamic_events(context, build.streams.of_node, build.streams_before_passes, build.implied)
    if context.static_graphs.any():
        # GE adds these activators only after it has pruned the events.
        events = events.joined(static_events(context, build.streams))
        build = with_switch_activators(replace(build, events=events), context)
        context = Context.of(build, options)
        activations, events = activations_and_joins(context, build.streams, build.events)
        notes += body_notes(context, build.streams, activations)
    graph = build.graph
    events = events.joined(attach_syncs(graph, build.model_of_graph, ~build.fused[graph.nodes.graph], events))
    _require_few_enough_notifies(graph, events, options)
    require_no_wait_for_next_iteration(graph, events)
    return replace(build, events=events, activations=activations).noting(*notes)
