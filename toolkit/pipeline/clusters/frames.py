"""Wrapping clusters in PartitionedCall nodes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from toolkit.graph import engines, optypes
from toolkit.graph.arrays import (
    NONE,
    Bools,
    Groups,
    Ints,
    arange,
    classes,
    filled,
    first_by,
    ints,
    lookup,
    mask_of,
    positions_in,
    rank_in_run,
    rows,
    run_starts,
    sort_order,
    sorted_classes,
)
from toolkit.graph.attributes import PARENT_INDEX
from toolkit.graph.column import Column, Text, objects
from toolkit.graph.data import INPUT_ATTRS, OUTPUT_ATTRS, GraphData, Graphs, Nodes
from toolkit.graph.edges import Edges
from toolkit.graph.layout import arranged
from toolkit.graph.orders import require_acyclic
from toolkit.graph.source import Attrs


class Bodies(NamedTuple):
    """One row per frame to build."""

    name: Sequence[str]
    call_name: Sequence[str]
    dynamic: Bools
    attrs: Sequence[Attrs]
    call_attrs: Mapping[str, Column]
    output_attrs: Mapping[str, Column]
    """For the inner NetOutput."""


class _Ports(NamedTuple):
    """The inputs or the outputs of all frames, frame after frame."""

    frame: Ints
    number: Ints
    edge: Ints
    """An edge of the old graph that passes through the port."""
    of_edge: Ints
    """Per old edge, the port that it passes through, or NONE."""


def _ports(edge_count: int, edges: Ints, frame: Ints, of_row: Ints, first: Ints) -> _Ports:
    of_edge = filled(edge_count)
    of_edge[edges] = of_row
    return _Ports(frame[first], rank_in_run(run_starts(frame[first])), edges[first], of_edge)


def _output_indices(count: int) -> dict[int, Attrs]:
    return {port: {PARENT_INDEX: port} for port in range(count)}


class _Framing:
    """New node ids follow the old: the calls, then the inner NetOutputs, then the inner Data nodes."""

    def __init__(self, graph: GraphData, clusters: Groups, framed: Bools, merge_inputs: bool) -> None:
        self.graph = graph
        self.count = int(framed.sum())
        edges = graph.edges
        size = len(graph)
        self.rank = positions_in(clusters.items, size)
        self.cluster = filled(size)
        self.cluster[clusters.items] = np.repeat(arange(len(framed)), clusters.sizes)
        self.frame = lookup(positions_in(rows(framed), len(framed)), self.cluster)
        self.members = rows(self.frame != NONE)
        self.earliest = first_by(self.frame[self.members], self.members, self.count)
        self.outer = ints(np.where(self.frame == NONE, arange(size), size + self.frame))
        self.crosses = self.cluster[edges.src] != self.cluster[edges.dst]

        # Ports are numbered by walking the members in cluster order, and each member's ports upwards.
        data = rows(self.crosses & ~edges.is_control)
        self.data = data = data[sort_order(self.rank[edges.dst[data]], edges.slot[data])]
        into = data[self.frame[edges.dst[data]] != NONE]
        out_of = data[self.frame[edges.src[data]] != NONE]
        frame = self.frame[edges.dst[into]]
        each = arange(len(into))
        shared = classes(frame, edges.src[into], edges.port[into]) if merge_inputs else (each, each)
        self.inputs = _ports(len(edges.src), into, frame, *shared)
        by_port = sorted_classes(self.rank[edges.src[out_of]], edges.port[out_of])
        self.outputs = _ports(len(edges.src), out_of, self.frame[edges.src[out_of]], *by_port)

        self.controls = rows(self.crosses & edges.is_control)
        self.signallers = rows(mask_of(edges.src[self.controls], size) & (self.frame != NONE))
        self.ending = rows(mask_of(np.concatenate([self.outputs.frame, self.frame[self.signallers]]), self.count))
        self.net_output = size + self.count + positions_in(self.ending, self.count)
        self.first_data = size + self.count + len(self.ending)

    def edges(self) -> Edges:
        old = self.graph.edges
        inputs = self.inputs
        outputs = self.outputs
        fed = self.data[inputs.of_edge[self.data] != NONE]
        passing = self.data[(inputs.of_edge[self.data] == NONE) | mask_of(inputs.edge, len(old.src))[self.data]]
        left = outputs.of_edge[passing]
        entered = inputs.of_edge[passing]
        signals = old.take(self.controls)
        signals = signals.take(sorted_classes(self.cluster[signals.dst], self.cluster[signals.src]).first)
        return Edges.linked(
            old.take(~self.crosses),
            Edges(
                self.outer[old.src[passing]],
                np.where(left == NONE, old.port[passing], lookup(outputs.number, left)),
                self.outer[old.dst[passing]],
                np.where(entered == NONE, old.slot[passing], lookup(inputs.number, entered)),
            ),
            Edges.control(self.outer[signals.src], self.outer[signals.dst]),
            Edges(self.first_data + inputs.of_edge[fed], filled(len(fed), 0), old.dst[fed], old.slot[fed]),
            Edges(old.src[outputs.edge], old.port[outputs.edge], self.net_output[outputs.frame], outputs.number),
            Edges.control(self.signallers, self.net_output[self.frame[self.signallers]]),
        )

    def _copied(self, nodes: Ints, names: Collection[str]) -> list[dict[str, Any]]:
        all_attrs = (self.graph.details(node).attrs for node in nodes.tolist())
        return [{name: attrs[name] for name in names if name in attrs} for attrs in all_attrs]

    def _by_port(self, ports: _Ports, copied: list[dict[str, Any]]) -> Column:
        by_frame: list[dict[int, Attrs]] = [{} for _ in range(self.count)]
        for frame, index, attrs in zip(ports.frame.tolist(), ports.number.tolist(), copied, strict=True):
            if attrs:
                by_frame[frame][index] = attrs
        return Column(arange(self.count), objects(by_frame))

    def _names(self, bodies: Bodies) -> tuple[Text, Text, Text]:
        """Name the calls, the NetOutputs and the Data nodes. They share one table, so that they join at no cost."""
        number = self.inputs.number
        data_ends = Text.of([f"_Data_{index}" for index in range(number.max(initial=NONE) + 1)]).take(number)
        ends = Text.constant("_Node_Output", len(self.ending)).joined(data_ends)
        inner = Text.of(bodies.name).take(np.concatenate([self.ending, self.inputs.frame])).followed_by(ends)
        names = inner.joined(Text.of(bodies.call_name))
        outputs, data, calls = np.split(names.codes, [len(self.ending), len(inner)])
        return Text(calls, names.values), Text(outputs, names.values), Text(data, names.values)

    def added_nodes(self, bodies: Bodies, copy_attrs: Collection[str]) -> Nodes:
        graph = self.graph
        inputs = self.inputs
        outputs = self.outputs
        ending = self.ending
        first_body = len(graph.graphs.name)
        data_count = len(inputs.frame)
        call_attrs = dict(bodies.call_attrs)
        data_attrs = {PARENT_INDEX: Column.of_ints(inputs.number)}
        if copy_attrs:
            consumed = self._copied(graph.edges.dst[inputs.edge], copy_attrs)
            call_attrs[INPUT_ATTRS] = self._by_port(inputs, consumed)
            call_attrs[OUTPUT_ATTRS] = self._by_port(outputs, self._copied(graph.edges.src[outputs.edge], copy_attrs))
            for name in set(copy_attrs) - {PARENT_INDEX}:
                has_it = np.array([name in attrs for attrs in consumed], np.bool_)
                values = objects([attrs.get(name) for attrs in consumed])[has_it]
                data_attrs[name] = Column(positions_in(rows(has_it), data_count), values)
        output_count = np.bincount(outputs.frame, minlength=self.count)
        call_names, output_names, data_names = self._names(bodies)
        calls = Nodes.made(
            call_names,
            Text.constant(optypes.CALL, self.count),
            graph.nodes.graph[self.earliest],
            Text.constant(engines.GE_LOCAL, self.count),
            np.bincount(inputs.frame, minlength=self.count),
            output_count,
            graph.edge_tensors.take(outputs.edge),
            call_attrs,
        )
        data = Nodes.made(
            data_names,
            Text.constant("Data", data_count),
            first_body + inputs.frame,
            Text.constant(engines.GE_LOCAL, data_count),
            input_count=filled(data_count, 1),  # never connected
            output_count=filled(data_count, 1),
            tensors=graph.edge_tensors.take(inputs.edge),
            attrs=data_attrs,
        )
        counts, code = np.unique(output_count[ending], return_inverse=True)
        indices = Column(ints(code), objects(list(map(_output_indices, counts.tolist()))))
        ends = Nodes.made(
            output_names,
            Text.constant(optypes.NET_OUTPUT, len(ending)),
            first_body + ending,
            Text.constant(engines.RTS, len(ending)),
            output_count[ending],
            attrs={INPUT_ATTRS: indices, **{name: column.take(ending) for name, column in bodies.output_attrs.items()}},
        )
        return calls.joined(ends).joined(data)


def build_frames(
    graph: GraphData,
    clusters: Groups,
    framed: Bools,
    bodies: Bodies,
    merge_inputs: bool = False,
    copy_attrs: Collection[str] = (),
) -> tuple[GraphData, Ints]:
    """Move each `framed` cluster into the body of a new call. Return the old id of each node too, NONE if new.

    The clusters cover whole graphs, and those without a frame hold one node. A frame has an input per consuming
    port, or with `merge_inputs` per tensor, and an output per producing port. `copy_attrs` are copied from the
    member at each port to the call's port, and to the inner Data node.
    """
    framing = _Framing(graph, clusters, framed, merge_inputs)
    size = len(graph)
    added = framing.added_nodes(bodies, copy_attrs)
    owner = ints(np.where(framing.frame == NONE, graph.nodes.graph, len(graph.graphs.name) + framing.frame))
    graphs = Graphs(tuple(bodies.name), size + arange(framing.count), bodies.dynamic, tuple(bodies.attrs))
    nodes = replace(graph.nodes, graph=owner).joined(added)

    # A call takes the place of its earliest member. A body lists members, then Data nodes, then its NetOutput.
    staying = framing.outer[(framing.frame == NONE) | mask_of(framing.earliest, size)]
    moved = clusters.items[framing.frame[clusters.items] != NONE]
    inner_data = np.arange(framing.first_data, len(nodes))
    ends = framing.net_output[framing.ending]
    listed = ints(np.concatenate([staying, moved, inner_data, ends]))
    framed_graph, old = arranged(GraphData(nodes, framing.edges(), graph.graphs.joined(graphs), graph.source), listed)
    if graph.is_back_edge.any():
        require_acyclic(framed_graph, ", as the subgraphs cut a v1 loop whose nodes share no _control_flow_group")
    return framed_graph, ints(np.where(old < size, old, NONE))
