"""Logical streams for a whole model: the two allocators, then the passes that may move nodes."""

from dataclasses import replace

import numpy as np

from toolkit.graph.arrays import NONE, Bools, Ints, filled, is_among, rows
from toolkit.graph.data import GraphData
from toolkit.graph.layout import outermost
from toolkit.notes import Note
from toolkit.options.values import AUTO_MODES
from toolkit.pipeline.framework.build import Build
from toolkit.pipeline.framework.settings import ModeProfile
from toolkit.pipeline.framework.stage import StageOptions, stage
from toolkit.pipeline.streams import auto
from toolkit.pipeline.streams.attached import attach_streams
from toolkit.pipeline.streams.context import Context
from toolkit.pipeline.streams.custom import run_passes
from toolkit.pipeline.streams.dynamic import assign_dynamic, forced_to_main, is_single_operator, return_to_main
from toolkit.pipeline.streams.static import assign_static, compact
from toolkit.schedule.data import Decisions, Streams
from toolkit.schedule.rules import StreamRule

_WHATEVER_THE_NEIGHBOURS = (
    *(StreamRule.CUSTOM_PASS, StreamRule.AUTO_MODE, StreamRule.LABEL, StreamRule.USER_LABEL),
    *(StreamRule.INDEPENDENT_ENGINE, StreamRule.MULTI_STREAM_OFF, StreamRule.FORCED_MAIN),
)


def no_streams(graph: GraphData) -> Streams:
    why = Decisions.all(len(graph), StreamRule.INPUT)
    return Streams(filled(len(graph)), why, filled(len(graph.graphs.name), 0), filled(0), filled(0))


def _regroup(context: Context, streams: Streams, graphs: Bools, profile: ModeProfile | None) -> list[Note]:
    """Run a ``:N`` mode. Its streams follow those of the model, graph after graph."""
    fresh, notes = auto.regroup(context, streams.of_node, graphs, profile)
    moved = rows(fresh != NONE)
    streams.of_node[moved] = streams.count[context.model[moved]] + fresh[moved]
    packed = moved[~context.labels.stream.present[moved]]
    streams.why.set(packed, StreamRule.AUTO_MODE)
    compact(streams, context.model, rows(graphs[context.graph.nodes.graph]))
    return notes


def _fused_members_follow(context: Context, streams: Streams) -> None:
    graph = context.graph
    members = rows(context.fused[graph.nodes.graph] & ~graph.is_input)
    parents = graph.graphs.parent[outermost(graph, context.fused)[graph.nodes.graph[members]]]
    streams.of_node[members] = streams.of_node[parents]
    streams.why.set(members, StreamRule.FUSED, parents)


def _movable_graphs(context: Context) -> tuple[Bools, Bools]:
    """Mark the static and the dynamic graphs whose nodes a mode or a custom pass may move."""
    static = context.static_graphs
    if static.any() and context.options.single_stream:
        static = np.zeros_like(static)
    dynamic = context.dynamic_graphs
    if dynamic.any() and (not context.options.dynamic_multi_stream or is_single_operator(context.graph)):
        dynamic = np.zeros_like(dynamic)
    return static, dynamic


def _run_mode_and_passes(context: Context, streams: Streams, options: StageOptions) -> tuple[Ints | None, list[Note]]:
    """Return the streams from before the custom passes, if GE goes on to prune events by those, and the notes."""
    static, dynamic = _movable_graphs(context)
    movable = static | dynamic
    if not movable.any():
        return None, []
    graph = context.graph
    owner = graph.nodes.graph
    packs = (options.multi_stream_mode or "").partition(":")[0] in AUTO_MODES
    notes = _regroup(context, streams, movable, options.profile()) if packs else []
    before_passes = None
    if options.stream_passes:
        if dynamic.any() and not packs:
            before_passes = streams.of_node.copy()
        run_passes(context, streams, rows(movable[owner]))
        compact(streams, context.model, rows(static[owner]))
    if packs and dynamic.any():
        streams.count[0] = 1
        compact(streams, context.model, rows(dynamic[owner] & ~forced_to_main(graph)))
        return_to_main(graph, streams, dynamic[owner])
    return before_passes, notes


def _is_regrouped(streams: Streams) -> bool:
    """Tell whether a mode or a pass has moved every node whose stream could depend on a neighbour's."""
    return bool((is_among(streams.why.rule, _WHATEVER_THE_NEIGHBOURS) | (streams.of_node == NONE)).all())


@stage(
    "dynamic_multi_stream",
    "ac_parallel",
    "single_stream",
    "max_parallel",
    "memory_priority",
    "hcom_parallel",
    "multi_stream_mode",
    "mode_profile",
    "stream_passes",
)
def assign_logical_streams(build: Build, options: StageOptions) -> Build:
    """Give each node its logical stream.

    In GE: logical_stream_allocator.cc, LogicalStreamAllocator::Assign for static models; dynamic_stream_allocator.cc,
    DynamicStreamAllocator::AssignStreams for the dynamic graph; then stream_utils.cc, StreamUtils::RunCustomStreamPass.
    """
    graph = build.graph
    context = Context.of(build, options)
    streams = no_streams(graph)
    notes = []
    if context.dynamic_graphs.any():
        notes += assign_dynamic(context, streams)
    if context.static_graphs.any():
        notes += assign_static(context, streams)
    before_passes, mode_notes = _run_mode_and_passes(context, streams, options)
    if any(note.kind == "tie" for note in notes) and _is_regrouped(streams):
        notes = [note for note in notes if note.kind != "tie"]
    if context.fused.any():
        _fused_members_follow(context, streams)
    streams = attach_streams(graph, build.model_of_graph, ~build.fused[graph.nodes.graph], streams)
    return replace(build, streams=streams, streams_before_passes=before_passes).noting(*notes, *mode_notes)
