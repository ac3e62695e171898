"""A StreamSwitch starts one stream per label, so a label on several streams gets a StreamActive to start them all.

In GE: stream_allocator.cc, StreamAllocator::InsertActiveNodesAfterSwitch.
"""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from toolkit.errors import PlanError
from toolkit.graph import engines, optypes
from toolkit.graph.arrays import (
    NONE,
    Ints,
    arange,
    ints,
    rows,
    sort_order,
    sorted_classes,
)
from toolkit.graph.attributes import STREAM_LABEL
from toolkit.graph.column import Column, Text, objects
from toolkit.graph.data import GraphData, Nodes
from toolkit.graph.edges import Edges
from toolkit.graph.layout import arranged
from toolkit.pipeline.framework.build import Build, Renumbering
from toolkit.pipeline.labels import labels_in_force
from toolkit.pipeline.streams.context import Context
from toolkit.schedule.rules import PartitionRule, StreamRule

LABEL_LIST = "_active_label_list"


def streams_by_label(context: Context, stream: Ints) -> dict[tuple[int, str], list[int]]:
    label = context.labels.stream
    model = context.model
    nodes = rows(label.present & (stream != NONE))
    streams_of = defaultdict(list)
    for node in nodes[sorted_classes(model[nodes], label.codes[nodes], stream[nodes]).first].tolist():
        streams_of[model[node], label[node]].append(int(stream[node]))
    return streams_of


class _Activator(NamedTuple):
    switch: int
    name: str
    label: str
    """It starts the streams of this label."""


def _with_nodes(graph: GraphData, added: list[_Activator], src: Ints) -> tuple[GraphData, Ints]:
    """Put each activator behind its switch. In `src`, the edges' sources, activator i is len(graph) + i."""
    count = len(added)
    switches = ints([activator.switch for activator in added])
    names = [activator.name for activator in added]
    nodes = Nodes.made(
        Text.of(names),
        Text.constant(optypes.STREAM_ACTIVE, count),
        graph.nodes.graph[switches],
        Text.constant(engines.RTS, count),
        attrs={
            STREAM_LABEL: Column(arange(count), objects(names)),
            LABEL_LIST: Column(arange(count), objects([[activator.label] for activator in added])),
        },
    )
    edges = Edges.linked(graph.edges._replace(src=src), Edges.control(switches, len(graph) + arange(count)))
    grown = replace(graph, nodes=graph.nodes.joined(nodes), edges=edges)
    grown, old = arranged(grown, sort_order(np.concatenate([arange(len(graph)), switches])))
    return grown, ints(np.where(old < len(graph), old, NONE))


def _grown_graph(context: Context, stream: Ints) -> tuple[GraphData, Ints] | None:
    """Return the graph with its new activators, and the old id of each node; None if it needs none."""
    graph = context.graph
    switches = rows(graph.nodes.type.equals(optypes.STREAM_SWITCH) & context.static_graphs[graph.nodes.graph])
    if not len(switches):
        return None
    label = context.labels.stream
    model = context.model
    lists = graph.attr(LABEL_LIST)
    streams_of = streams_by_label(context, stream)
    src = graph.edges.src.copy()
    new_lists = []
    added: list[_Activator] = []
    for switch in switches.tolist():
        name = graph.nodes.name[switch]
        wanted = list(lists[switch] or ())
        if not wanted or not all(streams_of.get((model[switch], text)) for text in wanted):
            cause = f"its {LABEL_LIST} {wanted} must name stream labels that nodes have"
            raise PlanError(f"{graph.place}: GE refuses the StreamSwitch {name!r}: {cause}.")
        for number, text in enumerate(wanted):
            if len(streams_of[model[switch], text]) > 1:
                leaving = graph.outgoing.edges_of(switch)
                taken = graph.edges.is_control[leaving] & (label.codes[graph.edges.dst[leaving]] == label.code(text))
                src[leaving[taken]] = len(graph) + len(added)
                wanted[number] = f"{name}_StreamActive_{number}"
                added.append(_Activator(switch, wanted[number], text))
        new_lists.append(wanted)
    if not added:
        return None
    lists = lists.assigned(switches, Column(arange(len(switches)), objects(new_lists)))
    return _with_nodes(graph.with_attrs({LABEL_LIST: lists}), added, src)


def with_switch_activators(build: Build, context: Context) -> Build:
    """Add the activators, each on a new stream, to a build that has its events."""
    grown = _grown_graph(context, build.streams.of_node)
    if grown is None:
        return build
    graph, old = grown
    move = Renumbering.of(old, len(build.graph))
    partitions = build.partitions._replace(
        of_node=move.per_node(build.partitions.of_node),
        first=move.nodes(build.partitions.first),
        why=move.decisions(build.partitions.why, PartitionRule.NONE),
    )
    streams = build.streams._replace(
        of_node=move.per_node(build.streams.of_node),
        why=move.decisions(build.streams.why, StreamRule.SWITCH_ACTIVATOR),
        count=build.streams.count.copy(),
        attached_node=move.nodes(build.streams.attached_node),
    )
    for node in rows(old == NONE).tolist():
        model = build.model_of_graph[graph.nodes.graph[node]]
        streams.of_node[node] = streams.count[model]
        streams.why.cause[node] = graph.incoming.of(node)[0]
        streams.count[model] += 1
    events = build.events._replace(sender=move.nodes(build.events.sender), receiver=move.nodes(build.events.receiver))
    return replace(
        build.moved(graph, old),
        labels=labels_in_force(graph),
        partitions=partitions,
        streams=streams,
        events=events,
        streams_before_passes=None,
    )
