"""Which node starts which stream. A stream that some node activates stays idle until then."""

from collections import defaultdict

import numpy as np

from toolkit.errors import PlanError
from toolkit.graph import optypes
from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Ints,
    filled,
    first_by,
    int_columns,
    ints,
    last_by,
    lookup,
    mask_of,
    rows,
    sorted_classes,
)
from toolkit.graph.data import GraphData
from toolkit.pipeline.streams.context import Context
from toolkit.pipeline.streams.switch_activators import LABEL_LIST, streams_by_label
from toolkit.pipeline.sync.core import Pairs
from toolkit.schedule.data import Activations, Streams
from toolkit.schedule.rules import EventRule


def _label_activators(context: Context) -> Ints:
    graph = context.graph
    listing = rows(graph.flag(LABEL_LIST))
    return listing[context.static_graphs[graph.nodes.graph[listing]]]


def _activations(node: Array, stream: Array, next_iteration: Bools) -> Activations:
    return Activations(ints(node), ints(stream), next_iteration[ints(node)])


def by_label(context: Context, stream: Ints) -> Activations:
    """Each node with a label list starts all streams that hold a node with one of those labels."""
    activators = _label_activators(context)
    if not len(activators):
        return Activations.none()
    streams_of = streams_by_label(context, stream)
    lists = context.graph.attr(LABEL_LIST)
    model = context.model
    pairs = [
        (node, target)
        for node in activators.tolist()
        for text in lists[node]
        for target in streams_of.get((model[node], text), ())
    ]
    node, target = int_columns(pairs, 2)
    return _activations(node, target, context.graph.flag("is_loop_active"))


def head_activators(graph: GraphData) -> Ints:
    """Return, per graph, the StreamActive that GE puts at the head of a body, or NONE."""
    heads = rows(graph.flag("subgraph_first_active"))
    return last_by(graph.nodes.graph[heads], heads, len(graph.graphs.name))


def of_bodies(graph: GraphData, bodies: Bools, labelled: Bools, streams: Streams) -> Activations:
    """A body's head starts the streams of its unlabelled nodes. Without a head, the parent starts all of them."""
    head = head_activators(graph)
    owner = graph.nodes.graph
    starter = np.where(head == NONE, graph.graphs.parent, head)
    chosen = bodies.take(owner) & (~labelled | (head == NONE).take(owner))
    main = rows(chosen & (streams.of_node != NONE) & (streams.of_node != lookup(streams.of_node, starter).take(owner)))
    attached = chosen[streams.attached_node]
    node = starter[owner[np.concatenate([main, streams.attached_node[attached]])]]
    stream = np.concatenate([streams.of_node[main], streams.attached_stream[attached]])
    first = sorted_classes(node, stream).first
    first = first[stream[first] != streams.of_node[node[first]]]
    return _activations(node[first], stream[first], np.zeros(len(graph), np.bool_))


def loop_switch(graph: GraphData, activator: int) -> int:
    """Return the StreamSwitch one or two control edges before a loop's activator, or NONE."""
    for before in graph.control_producers(activator).tolist():
        for node in [before, *graph.control_producers(before).tolist()]:
            if graph.nodes.type[node] == optypes.STREAM_SWITCH:
                return int(node)
    return NONE


def loop_activators(graph: GraphData, model: Ints, within: Bools) -> Ints:
    """Return, for each model that loops on the device, the node that starts the next iteration."""
    restarting = rows(within & graph.flag("is_loop_active") & ~graph.flag(LABEL_LIST))
    first = first_by(model[restarting], restarting, len(graph.graphs.name))
    return first[first != NONE]


def _loop_ends(graph: GraphData, model: Ints, activator: int, stream: Ints, restarted: Ints) -> Pairs:
    """The last node of each restarted stream signals the loop's switch, unless it might not run."""
    switch = loop_switch(graph, activator)
    if switch == NONE:
        cause = "has is_loop_active, but no StreamSwitch one or two control edges before it"
        raise PlanError(f"{graph.place}: node {graph.nodes.name[activator]!r} {cause}.")
    nodes = rows((model == model[activator]) & (stream != NONE))
    count = int(max(stream[nodes].max(initial=0), restarted.max(initial=0))) + 1
    switching = mask_of(stream[nodes[graph.nodes.type.equals(optypes.STREAM_SWITCH)[nodes]]], count)
    last = last_by(stream[nodes], nodes, count)[restarted[~switching[restarted]]]
    last = last[(last != NONE) & (graph.nodes.graph[last] == model[activator])]
    return Pairs.of(last, filled(len(last), switch), EventRule.LOOP)


def of_loops(context: Context, streams: Streams, others: Activations) -> tuple[Activations, Pairs]:
    """A loop's activator restarts every stream that nothing else activates."""
    graph = context.graph
    model = context.model
    restarts = Activations.none()
    ends = Pairs.of(filled(0), filled(0), EventRule.LOOP)
    for activator in loop_activators(graph, model, context.static_graphs[graph.nodes.graph]).tolist():
        started = mask_of(others.stream[model[others.node] == model[activator]], streams.count[model[activator]])
        restarted = rows(~started)
        restarts = restarts.joined(
            Activations(filled(len(restarted), activator), restarted, np.ones(len(restarted), bool))
        )
        ends = ends.joined(_loop_ends(graph, model, activator, streams.of_node, restarted))
    return restarts, ends


class ActivationOrder:
    """The events that v1 control flow makes needless, because activation orders their two ends."""

    def __init__(self, context: Context, stream: Ints, started: Activations) -> None:
        self.context = context
        self.graph = context.graph
        self.stream = stream
        self.model = context.model
        self.loops = self.graph.has("is_loop_active")
        self.activators: dict[tuple[int, int], set[int]] = defaultdict(set)
        for node, target in zip(started.node.tolist(), started.stream.tolist(), strict=True):
            self.activators[self.model[node], target].add(node)

    def started_after_sender(self, pairs: Pairs) -> Bools:
        """Mark the pairs whose receiver's label is activated from the sender's stream, no earlier than the sender."""
        graph = self.graph
        label = self.context.labels.stream
        lists = self.graph.attr(LABEL_LIST)
        latest = {
            (graph.nodes.graph[node], self.stream[node], text): node
            for node in _label_activators(self.context).tolist()
            for text in lists[node]
        }
        is_ordered = np.zeros(len(pairs.sender), np.bool_)
        for row in rows(label.isin({key[2] for key in latest})[pairs.receiver]).tolist():
            sender = pairs.sender[row]
            key = graph.nodes.graph[sender], self.stream[sender], label[pairs.receiver[row]]
            is_ordered[row] = latest.get(key, NONE) >= sender
        return is_ordered

    def _follows_next_iteration(self, activator: int) -> bool:
        types = {self.graph.nodes.type[node] for node in self.graph.control_producers(activator)}
        return bool(types) and types <= optypes.NEXT_ITERATION

    def _comes_after(self, activator: int, sender: int) -> bool:
        before = self.graph.incoming.of(activator)
        on_its_stream = (self.stream[before] == self.stream[sender]) & (before >= sender)
        return bool(on_its_stream.any()) or not set(self.graph.outgoing.of(sender).tolist()).isdisjoint(before.tolist())

    def _waits_for(self, sender: int, receiver: int) -> bool:
        """Walk up from the receiver's stream, activator by activator, to one that runs after the sender."""
        owner = self.graph.nodes.graph
        visited = {receiver}
        level = [receiver]
        while level:
            starters = {starter for node in level for starter in self.activators[self.model[node], self.stream[node]]}
            level = []
            for activator in sorted(node for node in starters if owner[node] == owner[sender]):
                if activator in visited or self.loops[activator]:
                    return False
                if not self._follows_next_iteration(activator):
                    if self._comes_after(activator, sender):
                        return True
                    visited.add(activator)
                    level.append(activator)
        return False

    def implied(self, pairs: Pairs) -> Bools:
        is_implied = np.zeros(len(pairs.sender), np.bool_)
        for row in rows(self.context.labels.stream.present[pairs.receiver]).tolist():
            is_implied[row] = self._waits_for(int(pairs.sender[row]), int(pairs.receiver[row]))
        return is_implied
