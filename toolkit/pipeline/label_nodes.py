"""The label and StreamActive nodes with which GE runs a static If, Case, While or PartitionedCall on the device.

The parent's stream runs them: it jumps to the label of a branch, starts the streams of that branch, and jumps out.
"""

from collections import defaultdict
from dataclasses import replace
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from toolkit.graph import engines, optypes
from toolkit.graph.arrays import (
    NONE,
    Bools,
    Groups,
    Ints,
    arange,
    chain_ends,
    classes,
    filled,
    first_by,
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
from toolkit.graph.attributes import LABEL_NODE, PARENT_INDEX, STREAM_LABEL
from toolkit.graph.column import Column, Text, objects
from toolkit.graph.data import GraphData, Nodes
from toolkit.graph.edges import Edges
from toolkit.graph.layout import arranged
from toolkit.graph.orders import topological_order
from toolkit.pipeline import intake
from toolkit.pipeline.framework.build import Build
from toolkit.pipeline.framework.stage import StageOptions, stage
from toolkit.pipeline.order import SORT_OPTIONS, sort_mode
from toolkit.pipeline.partitions import fused_graphs
from toolkit.pipeline.streams.switch_activators import LABEL_LIST

_SET, _GOTO, _SWITCH = "LabelSet", "LabelGotoEx", "LabelSwitchByIndex"
_END = "_subgraph_end_node"


class _Parent(IntEnum):
    CALL = 0
    IF = auto()
    CASE = auto()
    WHILE = auto()


class _Recipe(NamedTuple):
    """The nodes of one body, each as the end of its name and its type. Each list is a chain."""

    front: list[tuple[str, str]]
    back: list[tuple[str, str]]


def _recipe(parent: _Parent, index: int, is_last: bool) -> _Recipe:
    def entry(label: str, activator: str) -> list[tuple[str, str]]:
        return [(label, _SET), (activator, optypes.STREAM_ACTIVE)]

    choice = [("SwitchIndexData", "Data"), ("LabelSwitch", _SWITCH)]
    if parent == _Parent.CALL:
        return _Recipe([("StreamActive", optypes.STREAM_ACTIVE)], [])
    if parent == _Parent.IF:
        if is_last:
            return _Recipe(entry("ElseLabelSet", "ElseStreamActive"), [("LeaveLabelSet", _SET)])
        return _Recipe(choice + entry("ThenLabelSet", "ThenStreamActive"), [("LabelGoto", _GOTO)])
    if parent == _Parent.WHILE:
        if is_last:
            return _Recipe(entry("EnterLabelSet", "EnterStreamActive"), [("LabelGoto", _GOTO), ("LeaveLabelSet", _SET)])
        return _Recipe(entry("CondLabelSet", "CondStreamActive"), [("LabelSwitch", _SWITCH)])
    front = entry(f"LabelSet_{index}", f"StreamActive_{index}")
    leave = ("LabelSet_Last", _SET) if is_last else (f"LabelGoto_{index}", _GOTO)
    return _Recipe(front if index else choice + front, [leave])


def _parent_kinds(graph: GraphData) -> Ints:
    """Return, per graph, the `_Parent` for which it still needs label nodes, or NONE."""
    graphs = graph.graphs
    parent = graphs.parent
    parent_type = graph.nodes.type.take(parent)
    body_count = lookup(graph.subgraphs.sizes, parent)
    kind = filled(len(parent))
    kind[parent_type.isin({optypes.CALL, "StatefulPartitionedCall"}) & (body_count == 1)] = _Parent.CALL
    kind[parent_type.isin(optypes.IF) & (body_count == 2)] = _Parent.IF
    kind[parent_type.isin(optypes.CASE) & (body_count >= 2)] = _Parent.CASE
    kind[parent_type.isin(optypes.WHILE) & (body_count == 2)] = _Parent.WHILE

    is_label_node = graph.has(LABEL_NODE, "subgraph_first_active") | graph.nodes.type.equals(_SET)
    is_left_alone = mask_of(graph.nodes.graph[is_label_node], len(parent)) | (graph.members.sizes == 0)
    is_left_alone |= graphs.dynamic | lookup(graphs.dynamic, graph.outer_graph, True) | fused_graphs(graph)
    kind[1:][mask_of(parent[1:][is_left_alone[1:]], len(graph))[parent[1:]]] = NONE
    return kind


class _LabelNodes:
    """One row per node to add, body after body. Their ids follow those of the graph."""

    def __init__(self, graph: GraphData, kind: Ints) -> None:
        self.graph = graph
        self.bodies = bodies = rows(kind != NONE)
        parent = graph.graphs.parent[bodies]
        index = positions_in(graph.subgraphs.items, len(kind))[bodies] - graph.subgraphs.start[parent]
        is_last = index == graph.subgraphs.sizes[parent] - 1
        recipe_of_body, first = classes(kind[bodies], index, is_last)
        recipes = [_recipe(_Parent(kind[bodies[row]]), int(index[row]), bool(is_last[row])) for row in first.tolist()]
        parts = [made for recipe in recipes for made in (*recipe.front, *recipe.back)]
        sizes = ints([len(recipe.front) + len(recipe.back) for recipe in recipes])
        row, part = Groups(offsets(sizes), arange(len(parts))).of_each(recipe_of_body)

        self.id = len(graph) + arange(len(row))
        self.body = bodies[row]
        self.parent = parent[row]
        self.suffix = Text.of([f"/{name}" for name, _ in parts]).take(part)
        self.type = Text.of([type for _, type in parts]).take(part)
        self.is_back = rank_in_run(run_starts(row)) >= ints([len(each.front) for each in recipes])[recipe_of_body[row]]
        self.is_head = self.type.equals(optypes.STREAM_ACTIVE)
        self.is_data = self.type.equals("Data")
        self.output = graph.first_of_type(optypes.NET_OUTPUT)

    def _label_lists(self) -> Column:
        """A head activates the stream labels of its body that no other node there activates."""
        graph = self.graph
        own_labels = Text.from_column(graph.attr(STREAM_LABEL))
        in_body = mask_of(self.bodies, len(graph.graphs.name))[graph.nodes.graph]
        labelled = rows(in_body & own_labels.present)
        labels: dict[int, set[str]] = defaultdict(set)
        for node in labelled[classes(graph.nodes.graph[labelled], own_labels.codes[labelled]).first].tolist():
            labels[graph.nodes.graph[node]].add(own_labels[node])
        for node in rows(in_body & graph.has(LABEL_LIST)).tolist():
            labels[graph.nodes.graph[node]].difference_update(graph.attr_of(node, LABEL_LIST))
        lists = {body: sorted(texts) for body, texts in labels.items() if texts}
        code = positions_in(ints(list(lists)), len(graph.graphs.name))[self.body]
        return Column(ints(np.where(self.is_head, code, NONE)), objects(list(lists.values())))

    def nodes(self) -> Nodes:
        graph = self.graph

        def where(holds: Bools, value: object = True) -> Column:
            return Column(ints(np.where(holds, 0, NONE)), objects([value]))

        attrs = {
            LABEL_NODE: where(~self.is_data),
            "subgraph_first_active": where(self.is_head),
            _END: where(self.is_back & self.type.equals(_SET)),
            PARENT_INDEX: where(self.is_data, 0),
        }
        if graph.has(STREAM_LABEL).any():
            attrs[LABEL_LIST] = self._label_lists()
        choosers = self.parent[self.is_data]
        selector = graph.edges_into(choosers, filled(len(choosers), 0))
        nodes = Nodes.made(
            graph.nodes.name.take(self.parent).followed_by(self.suffix),
            self.type,
            self.body,
            Text.constant(engines.RTS, len(self.id)).with_value(rows(self.is_data), engines.GE_LOCAL),
            input_count=self.is_data | self.type.equals(_SWITCH),
            output_count=self.is_data,
            tensors=graph.edge_tensors.take(selector),
            attrs=attrs,
        )
        return replace(nodes, cost_us=np.zeros(len(nodes)))  # they run no kernel

    def _into_first_operators(self, rank: int) -> Edges:
        """A head precedes each operator of its body that has data inputs, all from inputs, constants or variables."""
        graph = self.graph
        data = graph.edges.take(~graph.edges.is_control)
        computes = ~graph.nodes.type.isin(optypes.INPUT)
        is_first = (
            computes & mask_of(data.dst, len(graph)) & ~mask_of(data.dst.compress(computes.take(data.src)), len(graph))
        )
        head = filled(len(graph.graphs.name))
        head[self.body[self.is_head]] = self.id[self.is_head]
        first = rows(is_first & (head != NONE)[graph.nodes.graph])
        return Edges.control(head[graph.nodes.graph[first]], first, rank)

    def _out_of_last_operators(self, leaving: Ints) -> Edges:
        """These nodes follow the NetOutput and its first control successors. Without one, they follow all ends."""
        graph = self.graph
        edges = graph.edges
        control = rows(edges.is_control)
        successor = lookup(edges.dst, first_by(edges.src[control], control, len(graph)))
        last = lookup(chain_ends(np.where(successor == NONE, arange(len(graph)), successor)), self.output)
        leaves = filled(len(graph.graphs.name))
        leaves[self.body[leaving]] = self.id[leaving]
        ended = rows((leaves != NONE) & (last != NONE))
        ends = rows(((leaves != NONE) & (last == NONE))[graph.nodes.graph] & ~mask_of(edges.src, len(graph)))
        src = np.concatenate([last[ended], ends])
        return Edges.control(src, leaves[graph.nodes.graph[src]])

    def _into_loop_switches(self) -> Edges:
        """The switch of a While reads the result of its condition."""
        switches = rows(self.is_back & self.type.equals(_SWITCH))
        result = self.graph.edges_into(self.output[self.body[switches]], filled(len(switches), 0))
        return self.graph.edges.take(result[result != NONE])._replace(dst=self.id[switches[result != NONE]])

    def edges(self) -> Edges:
        graph = self.graph
        starts_chain = run_starts(self.body, self.is_back)
        chained = rows(~starts_chain)
        chains = Edges.control(self.id[chained - 1], self.id[chained])
        chains.port[self.is_data[chained - 1]] = 0
        last_rank = int(graph.edges.slot.max(initial=0)) + 1
        return Edges.linked(
            graph.edges,
            chains,
            self._into_first_operators(last_rank),
            self._out_of_last_operators(rows(starts_chain & self.is_back)),
            self._into_loop_switches(),
        )

    def listed(self) -> Ints:
        """The nodes at the front of a body stand behind its first node if that is a Data node."""
        graph = self.graph
        first_members = graph.members.items[graph.members.start[self.bodies]]
        place = filled(len(graph), 2)
        place[first_members[graph.nodes.type.take(first_members).equals("Data")]] = 0
        return sort_order(np.concatenate([place, np.where(self.is_back, 3, 1)]))


@stage(*SORT_OPTIONS, is_provisional=True)  # unfolding sorts again
def add_label_nodes(build: Build, options: StageOptions) -> Build:
    """Add them to each static body of a static node, unless the file has them, and sort those bodies again.

    In GE: label_allocator.cc, LabelAllocator::AssignFunctionalLabels, and the label makers of graph/label.
    """
    graph = build.graph
    if len(graph.graphs.name) == 1 or intake.is_assigned(build.input) or intake.has_partition_numbers(build.input):
        return build
    kind = _parent_kinds(graph)
    if (kind == NONE).all():
        return build
    added = _LabelNodes(graph, kind)
    call_outputs = rows((kind == _Parent.CALL)[graph.nodes.graph] & graph.nodes.type.equals(optypes.NET_OUTPUT))
    nodes = graph.with_attr_on(call_outputs, _END, True).nodes.joined(added.nodes())
    grown = replace(graph, nodes=nodes, edges=added.edges())
    listed = added.listed()
    in_body = (kind != NONE)[nodes.graph]
    order = topological_order(grown, sort_mode(options), options.memory_priority, listed)
    grown, old = arranged(grown, np.concatenate([rows(~in_body), order[in_body[order]]]))
    return build.moved(grown, ints(np.where(old < len(graph), old, NONE)))
