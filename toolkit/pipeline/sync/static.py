"""Events, notifies and activation lists of static models (GE's StreamAllocator)."""

import numpy as np

from toolkit.errors import PlanError
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Bools, Ints, arange, first_by, lookup, rows, sort_order
from toolkit.graph.attributes import LABEL_NODE
from toolkit.graph.data import GraphData
from toolkit.graph.layout import subgraph_list_rank
from toolkit.pipeline.streams.context import Context
from toolkit.pipeline.sync import activation, attached, reuse
from toolkit.pipeline.sync.core import Pairs, as_events, by_sender_name, crossing_edges, pruned
from toolkit.schedule.data import Activations, Events, Streams
from toolkit.schedule.rules import EventRule


def static_bodies(graph: GraphData, model_of_graph: Ints, fused: Bools) -> Bools:
    """Mark the graphs that are nested in a static model and run on its streams."""
    in_thread_scope = lookup(graph.has("_thread_scope_id"), graph.graphs.parent, False)
    nested = model_of_graph != arange(len(model_of_graph))
    return nested & ~graph.graphs.dynamic[model_of_graph] & ~fused & ~in_thread_scope


def body_ends(graph: GraphData) -> Ints:
    """Return, per graph, the node that signals its parent's successors, or NONE.

    GE marks one end for each parent, as every branch jumps to the label that ends the last. A body without label
    nodes ends at its NetOutput.
    """
    marked = rows(graph.flag("_subgraph_end_node"))
    end = first_by(graph.nodes.graph[marked], marked, len(graph.graphs.name))
    is_headless = activation.head_activators(graph) == NONE
    return np.where((end == NONE) & is_headless, graph.first_of_type(optypes.NET_OUTPUT), end)


def _boundary_pairs(graph: GraphData, bodies: Bools) -> Pairs:
    """Pair each source of a body with its parent's predecessors, and its end with the parent's successors."""
    owner = graph.nodes.graph
    parent = graph.graphs.parent
    end = body_ends(graph)
    sources = rows(bodies[owner] & graph.is_source & ((end[owner] == NONE) | (arange(len(graph)) <= end[owner])))
    sources = sources[sort_order(subgraph_list_rank(graph)[owner[sources]])]
    row, before = graph.incoming.of_each(parent[owner[sources]])
    entries = Pairs.of(before, sources[row], EventRule.BODY_ENTRY)
    ended = rows(bodies & (end != NONE))
    row, after = graph.outgoing.of_each(parent[ended])
    return entries.joined(Pairs.of(end[ended][row], after, EventRule.BODY_EXIT))


def _stranded_error(graph: GraphData, node: int) -> PlanError:
    name = graph.nodes.name[node]
    parent = graph.graphs.parent[graph.nodes.graph[node]]
    if parent == NONE or not graph.attr_of(node, LABEL_NODE):
        cause = "has no stream but must wait for a producer that has one. Give it a stream too"
        return PlanError(f"{graph.place}: node {name!r} {cause}.")
    return PlanError(
        f"{graph.place}: GE refuses this build, because the label node {name!r} has no stream but must wait for an "
        f"event. GE adds label nodes while {graph.nodes.name[parent]!r} is static, and then unfolds that node into "
        "the dynamic graph. Turn `dynamic_multi_stream` off, or raise `static_min_ops` so that the node is dynamic."
    )


def _needed(context: Context, bodies: Bools, stream: Ints, started: Activations) -> Pairs:
    graph = context.graph
    kind = context.graph.nodes.type
    pairs = crossing_edges(graph, context.static_graphs[graph.nodes.graph], stream)
    if bodies.any():
        boundary = _boundary_pairs(graph, bodies).crossing(stream)
        pairs = pairs.joined(boundary.take(stream[boundary.receiver] != NONE))
    pairs = pairs.take(~kind.isin(optypes.ENTER)[pairs.sender] | kind.equals(optypes.STREAM_ACTIVE)[pairs.receiver])
    streamless = stream[pairs.receiver] == NONE
    stranded = pairs.receiver[streamless & ~graph.has("_thread_scope_id")[pairs.receiver]]
    if len(stranded):
        raise _stranded_error(graph, int(stranded[0]))
    pairs = pairs.take(~streamless)
    if not len(started.node):
        return pruned(pairs, stream)
    order = activation.ActivationOrder(context, stream, started)
    pairs = pruned(pairs.take(~order.started_after_sender(pairs)), stream)
    return pairs.take(~order.implied(pairs) & ~kind.equals(optypes.STREAM_SWITCH)[pairs.sender])


def static_events(context: Context, streams: Streams) -> Events:
    """Return the events for edges, for the boundaries of bodies, and for the values that attached streams need."""
    graph = context.graph
    model = context.model
    stream = streams.of_node
    bodies = static_bodies(graph, context.model_of_graph, context.fused)
    pairs = by_sender_name(graph, _needed(context, bodies, stream, activation.by_label(context, stream)))
    events = as_events(pairs, model, stream, notify=context.options.sync == "notify")
    events = reuse.on_request(graph, model, reuse.across_batch_branches(graph, events))
    if not len(streams.attached_node):
        return events
    within = context.static_graphs[graph.nodes.graph]
    return events.joined(attached.value_events(graph, model, within, streams, events.next_id(len(graph.graphs.name))))


def activations_and_joins(context: Context, streams: Streams, events: Events) -> tuple[Activations, Events]:
    """Return who starts each stream, and `events` with those added that end a loop's turn or an attached stream."""
    graph = context.graph
    model = context.model
    graph_count = len(graph.graphs.name)
    started = activation.by_label(context, streams.of_node)
    bodies = static_bodies(graph, context.model_of_graph, context.fused)
    if bodies.any():
        started = started.joined(activation.of_bodies(graph, bodies, context.labels.stream.present, streams))
    restarted, loop_ends = activation.of_loops(context, streams, started)
    if len(loop_ends.sender):
        events = events.joined(as_events(loop_ends, model, streams.of_node, events.next_id(graph_count)))
    if len(streams.attached_node):
        within = context.static_graphs[graph.nodes.graph]
        events = events.joined(attached.join_events(graph, model, within, streams, events.next_id(graph_count)))
    return started.joined(restarted), events
