"""Events, notifies and activation lists of static models (GE's StreamAllocator)."""

import numpy as np

from toolkit.errors import PlanError
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Bools, Ints, arange, first_by, lookup, rows
from toolkit.graph.data import GraphData
from toolkit.notes import Note
from toolkit.pipeline.streams.context import Context
from toolkit.pipeline.sync import activation, attached, reuse
from toolkit.pipeline.sync.core import Pairs, as_events, by_sender_name, crossing_edges, pruned
from toolkit.schedule.data import Activations, Events, Streams
from toolkit.schedule.rules import EventRule
from toolkit.words import counted


def static_bodies(graph: GraphData, model_of_graph: Ints, fused: Bools) -> Bools:
    """Mark the graphs that are nested in a static model and run on its streams."""
    in_thread_scope = lookup(graph.has("_thread_scope_id"), graph.graphs.parent, False)
    nested = model_of_graph != arange(len(model_of_graph))
    return nested & ~graph.graphs.dynamic[model_of_graph] & ~fused & ~in_thread_scope


def body_ends(graph: GraphData) -> Ints:
    """Return, per graph, the node that GE's label nodes mark as its end, or else its NetOutput, or NONE."""
    marked = rows(graph.flag("_subgraph_end_node"))
    end = first_by(graph.nodes.graph[marked], marked, len(graph.graphs.name))
    return np.where(end == NONE, graph.first_of_type(optypes.NET_OUTPUT), end)


def _boundary_pairs(graph: GraphData, bodies: Bools) -> Pairs:
    """Pair each source of a body with its parent's predecessors, and its end with the parent's successors."""
    owner = graph.nodes.graph
    parent = graph.graphs.parent
    end = body_ends(graph)
    sources = rows(bodies[owner] & graph.is_source & ((end[owner] == NONE) | (arange(len(graph)) <= end[owner])))
    row, before = graph.incoming.of_each(parent[owner[sources]])
    entries = Pairs.of(before, sources[row], EventRule.BODY_ENTRY)
    ended = rows(bodies & (end != NONE))
    row, after = graph.outgoing.of_each(parent[ended])
    return entries.joined(Pairs.of(end[ended][row], after, EventRule.BODY_EXIT))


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
        cause = "has no stream but must wait for a producer that has one. Give it a stream too"
        raise PlanError(f"{graph.place}: node {graph.nodes.name[stranded[0]]!r} {cause}.")
    pairs = pairs.take(~streamless)
    if not len(started.node):
        return pruned(pairs, stream)
    order = activation.ActivationOrder(context, stream, started)
    pairs = pruned(pairs.take(~order.started_after_sender(pairs)), stream)
    return pairs.take(~order.implied(pairs) & ~kind.equals(optypes.STREAM_SWITCH)[pairs.sender])


def _headless_note(graph: GraphData, bodies: Bools) -> list[Note]:
    headless = rows(bodies & (activation.head_activators(graph) == NONE))
    if not len(headless):
        return []
    name = graph.graphs.name[headless[0]]
    message = (
        "GE adds label and StreamActive nodes to static subgraphs, and they are missing from "
        f"{counted(len(headless), 'subgraph')}, such as {name!r}. This plan adds none: each subgraph starts after its "
        "parent node and ends at its NetOutput."
    )
    return [Note("assumption", name, message)]


def static_events(context: Context, streams: Streams) -> tuple[Events, Activations, list[Note]]:
    graph = context.graph
    model = context.model
    stream = streams.of_node
    within = context.static_graphs[graph.nodes.graph]
    graph_count = len(graph.graphs.name)
    bodies = static_bodies(graph, context.model_of_graph, context.fused)
    started = activation.by_label(context, stream)
    pairs = by_sender_name(graph, _needed(context, bodies, stream, started))
    events = as_events(pairs, model, stream, notify=context.options.sync == "notify")
    events = reuse.on_request(graph, model, reuse.across_batch_branches(graph, events))

    if bodies.any():
        started = started.joined(activation.of_bodies(graph, bodies, context.labels.stream.present, streams))
    restarted, loop_ends = activation.of_loops(context, streams, started)
    if len(streams.attached_node):
        events = events.joined(attached.value_events(graph, model, within, streams, events.next_id(graph_count)))
    if len(loop_ends.sender):
        events = events.joined(as_events(loop_ends, model, stream, events.next_id(graph_count)))
    if len(streams.attached_node):
        events = events.joined(attached.join_events(graph, model, within, streams, events.next_id(graph_count)))
    return events, started.joined(restarted), _headless_note(graph, bodies)
