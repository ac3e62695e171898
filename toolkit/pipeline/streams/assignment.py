"""Logical streams for a whole model: the two allocators, then the passes that may move nodes."""

from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import NONE, Bools, Ints, filled, ints, rows
from toolkit.graph.data import GraphData
from toolkit.graph.layout import outermost
from toolkit.options.values import AUTO_MODES
from toolkit.pipeline.partitions import fused_graphs
from toolkit.pipeline.rules import StreamRule
from toolkit.pipeline.schedule import Decisions, Note, Streams
from toolkit.pipeline.streams import auto
from toolkit.pipeline.streams.attached import attach_streams
from toolkit.pipeline.streams.context import Context
from toolkit.pipeline.streams.custom import run_passes
from toolkit.pipeline.streams.dynamic import assign_dynamic, forced_to_main, is_single_operator, return_to_main
from toolkit.pipeline.streams.static import assign_static, compact


def models(graph: GraphData) -> Ints:
    """Return the graph that owns each graph's ids: the outermost static graph around it, or else the root.

    The body of a fused node is no model of its own.
    """
    return ints(np.maximum(outermost(graph, ~graph.graphs.dynamic & ~fused_graphs(graph)), 0))


def no_streams(graph: GraphData) -> Streams:
    why = Decisions.all(len(graph), StreamRule.INPUT)
    return Streams(filled(len(graph)), why, filled(len(graph.graphs.name), 0), filled(0), filled(0))


class Assignment(NamedTuple):
    streams: Streams
    before_passes: Ints | None
    """The dynamic part's streams before custom passes, by which GE goes on to prune events."""
    notes: list[Note]


def _regroup(context: Context, streams: Streams, graphs: Bools, profile: auto.ModeProfile | None) -> list[Note]:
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


def assign_streams(context: Context, profile: auto.ModeProfile | None = None) -> Assignment:
    graph, options, streams = context.graph, context.options, no_streams(context.graph)
    static, dynamic, owner = context.static_graphs, context.dynamic_graphs, graph.nodes.graph
    notes = assign_dynamic(context, streams) if dynamic.any() else []
    notes += assign_static(context, streams) if static.any() else []

    open_static = static & (not options.single_stream)
    open_dynamic = dynamic & (options.dynamic_multi_stream and not is_single_operator(graph))
    movable, before_passes = open_static | open_dynamic, None
    packs = (options.multi_stream_mode or "").partition(":")[0] in AUTO_MODES and movable.any()
    if packs:
        notes += _regroup(context, streams, movable, profile)
    if options.stream_passes and movable.any():
        before_passes = streams.of_node.copy() if open_dynamic.any() and not packs else None
        run_passes(context, streams, rows(movable[owner]))
        compact(streams, context.model, rows(open_static[owner]))
    if packs and open_dynamic.any():
        streams.count[0] = 1
        compact(streams, context.model, rows(open_dynamic[owner] & ~forced_to_main(graph)))
        return_to_main(graph, streams, open_dynamic[owner])
    if context.fused.any():
        _fused_members_follow(context, streams)
    return Assignment(
        attach_streams(graph, context.model_of_graph, ~context.fused[owner], streams), before_passes, notes
    )
