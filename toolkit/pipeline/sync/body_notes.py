"""What a plan must say about the streams of static subgraphs, which only run when a StreamActive starts them."""

from collections.abc import Iterator

import numpy as np

from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Bools, Ints, first_by, last_by, rows
from toolkit.graph.attributes import LABEL_NODE
from toolkit.graph.data import GraphData
from toolkit.graph.layout import last_descendants, outermost
from toolkit.notes import Note
from toolkit.pipeline.streams.context import Context
from toolkit.pipeline.sync.activation import head_activators
from toolkit.pipeline.sync.static import body_ends, static_bodies
from toolkit.schedule.data import Activations, Streams
from toolkit.schedule.rules import StreamRule
from toolkit.words import counted

_MOVING_OPTIONS = {
    StreamRule.CUSTOM_PASS: "stream_passes",
    StreamRule.AUTO_MODE: "multi_stream_mode",
    StreamRule.AFTER_ALL_REDUCE: "hcom_parallel",
}


def _headless(graph: GraphData, bodies: Bools) -> Iterator[Note]:
    headless = rows(bodies & (head_activators(graph) == NONE))
    if len(headless):
        name = graph.graphs.name[headless[0]]
        message = (
            f"No StreamActive starts the streams of {counted(len(headless), 'static subgraph')}, such as {name!r}. "
            "This plan assumes that each starts after its parent node and ends at its NetOutput."
        )
        yield Note("assumption", name, message)


def _never_activated(context: Context, bodies: Bools) -> Iterator[Note]:
    """GE lists a body's labels for its StreamActive before it reads the user's, so nothing starts those streams."""
    graph = context.graph
    if not context.labels.user.present.any():
        return
    is_conditional = bodies & graph.nodes.type.take(graph.graphs.parent).isin(optypes.IF | optypes.CASE | optypes.WHILE)
    activated = {label for labels in graph.attr("_active_label_list").values for label in labels}
    is_left_out = context.labels.user.present & ~context.labels.user.isin(activated)
    labelled = rows(is_left_out & (outermost(graph, is_conditional) != NONE)[graph.nodes.graph])
    if len(labelled):
        message = (
            f"A user label moves {counted(len(labelled), 'node')} of a static If, Case or While, such as "
            f"{graph.nodes.name[labelled[0]]!r}. No StreamActive starts such a stream, so it runs once in each step, "
            "whichever branch is taken and however often the loop turns. The model can hang. Remove these labels."
        )
        yield Note("warning", "labels", message)


def _shared_by_a_pass(context: Context, streams: Streams, started: Activations) -> Iterator[Note]:
    """A body's StreamActive starts every stream of its nodes, also one that a custom pass shares with other graphs."""
    graph = context.graph
    moved = streams.why.rule == StreamRule.CUSTOM_PASS
    if not moved.any():
        return
    of_heads = rows(graph.flag("subgraph_first_active")[started.node])
    extent = last_descendants(graph)
    for model in set(context.model[moved].tolist()):
        nodes = rows((context.model == model) & (streams.of_node != NONE))
        stream = streams.of_node[nodes]
        first = first_by(stream, nodes, streams.count[model])
        last = last_by(stream, nodes, streams.count[model])
        for row in of_heads[context.model[started.node[of_heads]] == model].tolist():
            head = started.node[row]
            shared = started.stream[row]
            members = graph.members.of(graph.nodes.graph[head])
            outside = [node for node in (first[shared], last[shared]) if not members[0] <= node <= extent[members[-1]]]
            if outside and moved[nodes[stream == shared]].any():
                message = (
                    f"A custom pass puts {graph.nodes.name[outside[0]]!r} and nodes of the subgraph "
                    f"{graph.graphs.name[graph.nodes.graph[head]]!r} on stream {shared}. GE then starts that stream "
                    f"only at {graph.nodes.name[head]!r}, so the model can hang. Give the subgraph its own streams."
                )
                yield Note("warning", "stream_passes", message)
                return


def _moved_warning(streams: Streams, nodes: list[int], message: str) -> Note:
    """Name the option that has moved one of these nodes."""
    moves = set(streams.why.rule[nodes].tolist())
    option = next((option for rule, option in _MOVING_OPTIONS.items() if rule in moves), "graph")
    remedy = "" if option == "graph" else f" Plan without `{option}`."
    return Note("warning", option, message + remedy)


def _scattered_label_nodes(graph: GraphData, streams: Streams, labels: Ints, first_label: Ints) -> Iterator[Note]:
    """A jump steers only the stream that runs it, so all label nodes of one parent must share a stream."""
    first = first_label[graph.graphs.parent[graph.nodes.graph[labels]]]
    apart = rows(streams.of_node[labels] != streams.of_node[first])
    if len(apart):
        node, other = int(labels[apart[0]]), int(first[apart[0]])
        message = (
            f"The label nodes {graph.nodes.name[other]!r} and {graph.nodes.name[node]!r} are on different streams. "
            "A jump steers only its own stream, so the subgraphs of their parent node can run too early, or whatever "
            "its condition says."
        )
        yield _moved_warning(streams, [node, other], message)


def _early_label_nodes(graph: GraphData, streams: Streams, first_label: Ints) -> Iterator[Note]:
    """Off its parent's stream, a first label node waits only for the events that GE sends into the body.

    Those go to the nodes without any input, which the switch of an If or Case is not. And a producer that has
    subgraphs sends its event before they run.

    In GE: stream_allocator.cc, StreamAllocator::InsertEventsForSubgraph.
    """
    stream = streams.of_node
    parents = rows(first_label != NONE)
    parents = parents[stream[parents] != stream[first_label[parents]]]
    if not len(parents):
        return
    row, producers = graph.incoming.of_each(parents)
    label = first_label[parents[row]]
    body_end = last_by(graph.graphs.parent[1:], body_ends(graph)[1:], len(graph))[producers]
    ends_on = stream[np.maximum(producers, body_end)]
    gets_no_event = ~graph.is_source[label] | (body_end != NONE)
    unheard = rows(gets_no_event & (ends_on != NONE) & (ends_on != stream[label]))
    if len(unheard):
        node, parent, producer = (int(nodes[unheard[0]]) for nodes in (label, parents[row], producers))
        names = graph.nodes.name
        message = (
            f"The label node {names[node]!r} is not on the stream of its parent node {names[parent]!r}, and GE adds "
            f"no event that makes it wait until {names[producer]!r} has ended. The subgraph can then run too early. "
            "`verify` lists any race."
        )
        yield _moved_warning(streams, [node, parent], message)


def body_notes(context: Context, streams: Streams, started: Activations) -> list[Note]:
    graph = context.graph
    bodies = static_bodies(graph, context.model_of_graph, context.fused)
    if not bodies.any():
        return []
    labels = rows(graph.has(LABEL_NODE) & bodies[graph.nodes.graph])
    first_label = first_by(graph.graphs.parent[graph.nodes.graph[labels]], labels, len(graph))
    return [
        *_headless(graph, bodies),
        *_never_activated(context, bodies),
        *_scattered_label_nodes(graph, streams, labels, first_label),
        *_early_label_nodes(graph, streams, first_label),
        *_shared_by_a_pass(context, streams, started),
    ]
