"""Putting one static copy of a model per gear under a Case. In GE: multi_batch_clone_pass.cc."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import reduce
from typing import Any

import numpy as np

from toolkit.errors import GraphError
from toolkit.formats.gears.request import GearKind
from toolkit.graph import gears, optypes
from toolkit.graph.arrays import NONE, arange, ints
from toolkit.graph.attributes import PARENT_INDEX
from toolkit.graph.builder import MAX_NODES, GraphBuilder, Input
from toolkit.graph.column import Column, Text
from toolkit.graph.data import GraphData, Graphs, Nodes
from toolkit.graph.edges import CONTROL, Edges
from toolkit.graph.gears import Gear
from toolkit.graph.layout import arranged
from toolkit.graph.source import Attrs, DetailStore, NodeDetails, Source, skimmed
from toolkit.graph.tensors import Tensor

_SHAPE_DATA = "ascend_mbatch_shape_data"
_SHAPE_CONST = "ascend_mbatch_shape_const"
_MAP_INDEX = "ascend_mbatch_shape_mapindex"
_CASE = "ascend_mbatch_shape_case"


@dataclass(eq=False)
class _GearedDetails(DetailStore):
    """The details of the file's nodes once per gear, as each copy has an origin of its own, and then the root's."""

    of_file: Sequence[NodeDetails]
    copies: int
    of_root: Sequence[NodeDetails]

    @property
    def root_start(self) -> int:
        return self.copies * len(self.of_file)

    def __len__(self) -> int:
        return self.root_start + len(self.of_root)

    def __getitem__(self, origin: Any) -> Any:
        if origin < self.root_start:
            return self.of_file[origin % len(self.of_file)]
        return self.of_root[origin - self.root_start]

    def skim(self, names: frozenset[str]) -> Iterable[NodeDetails]:
        return [*list(skimmed(self.of_file, names)) * self.copies, *self.of_root]


def _largest(tensors: Sequence[Tensor | None]) -> Tensor | None:
    return max(filter(None, tensors), key=lambda tensor: (tensor.is_unknown, tensor.elements), default=None)


def _results(copy: GraphData) -> list[Tensor | None]:
    output = int(copy.first_of_type(optypes.NET_OUTPUT)[0])
    if output == NONE:
        raise GraphError(f"{copy.place}: has no NetOutput, so it cannot be given gears.")
    ports = arange(int(copy.nodes.input_count[output]))
    return list(copy.edge_tensors.take(copy.edges_into(np.full_like(ports, output), ports)).decode())


class _Root:
    """The graph that feeds the Case."""

    def __init__(self, model: GraphData) -> None:
        self.builder = GraphBuilder(model.place)
        self.builder.add_graph(model.name, attrs={**model.graphs.attrs[0], "_enable_dynamic_batch": True})
        self.details: list[NodeDetails] = []

    def add(self, name: str, type: str, inputs: Sequence[Input], attrs: Attrs, outputs: Sequence[Tensor | None]) -> int:
        self.details.append(NodeDetails(attrs))
        return self.builder.add_node(0, name, type, inputs, attrs, outputs)


def _root(
    copies: Mapping[Gear, GraphData], kind: GearKind, open_inputs: Mapping[str, Sequence[int]]
) -> tuple[GraphData, int]:
    """Return the root graph, and its Case."""
    model = next(iter(copies.values()))
    root = _Root(model)
    names = model.nodes.name.take(model.inputs).decode().tolist()
    for node, name in zip(model.inputs.tolist(), names, strict=True):
        attrs = dict(model.details(node).attrs)
        if name in open_inputs:
            attrs[gears.OPEN_SHAPE] = list(open_inputs[name])
        root.add(
            name, model.nodes.type[node], (), attrs, [_largest([copy.first_output(node) for copy in copies.values()])]
        )

    width = len(next(iter(copies)))
    after_inputs = [(name, CONTROL) for name in open_inputs]
    attrs = {"index": len(names), "_is_multi_batch_shape_data": True}
    root.add(_SHAPE_DATA, "Data", after_inputs, attrs, [Tensor((width,), "int32", "ND")])
    root.add(_SHAPE_CONST, "Const", (), {}, [Tensor((width * len(copies),), "int32", "ND")])
    root.add(_MAP_INDEX, "MapIndex", [(_SHAPE_DATA, 0), (_SHAPE_CONST, 0)], {}, [Tensor((), "int32", "ND")])

    attrs = {gears.VALUE.format(number): list(gear) for number, gear in enumerate(copies)}
    attrs |= {gears.COUNT: len(copies), "mbatch_dynamic_type": int(kind), "mbatch-inserted-node": True}
    attrs["user_designate_shape_order"] = list(open_inputs)
    results = [_largest(of_port) for of_port in zip(*map(_results, copies.values()), strict=True)]
    case = root.add(_CASE, "Case", [(name, 0) for name in (_MAP_INDEX, *names)], attrs, results)
    output = model.nodes.name[model.first_of_type(optypes.NET_OUTPUT)[0]]
    root.add(output, optypes.NET_OUTPUT, [(_CASE, port) for port in (*range(len(results)), CONTROL)], {}, ())
    return root.builder.build(Source(details=root.details)), case


def _as_branch(copy: GraphData, number: int, first_node: int, first_graph: int, case: int) -> GraphData:
    """Name and number a copy as a part of the whole model."""
    suffix = gears.SUFFIX.format(number)
    label = f"Batch_{number}"
    ports = copy.attr(PARENT_INDEX).assigned(copy.inputs, Column.of_ints(arange(len(copy.inputs)) + 1))
    nodes = replace(
        copy.nodes,
        name=Text.of([name + suffix for name in copy.nodes.name.decode()]),
        graph=copy.nodes.graph + first_graph,
        origin=copy.nodes.origin + number * len(copy.source.details),
        attrs={**copy.nodes.attrs, PARENT_INDEX: ports, "_batch_label": Column.constant(label, len(copy))},
    )
    graphs = copy.graphs._replace(
        name=(label, *(name + suffix for name in copy.graphs.name[1:])),
        parent=ints([case, *(copy.graphs.parent[1:] + first_node)]),
        attrs=({}, *copy.graphs.attrs[1:]),
    )
    edges = copy.edges._replace(src=copy.edges.src + first_node, dst=copy.edges.dst + first_node)
    return GraphData(nodes, edges, graphs, copy.source)


def wrapped(copies: Mapping[Gear, GraphData], kind: GearKind, open_inputs: Mapping[str, Sequence[int]]) -> GraphData:
    """Return the model with gears. The copies are one file, read at the sizes of each gear."""
    model = next(iter(copies.values()))
    root, case = _root(copies, kind, open_inputs)
    details = _GearedDetails(model.source.details, len(copies), root.source.details)
    parts = [replace(root, nodes=replace(root.nodes, origin=root.nodes.origin + details.root_start))]
    for number, copy in enumerate(copies.values()):
        first_graph = 1 + number * len(model.graphs.name)
        parts.append(_as_branch(copy, number, len(root) + number * len(model), first_graph, case))
    # It is a plain Source, as no writer can make this model by patching the file.
    of_file = {field.name: getattr(model.source, field.name) for field in fields(Source)}
    whole = GraphData(
        nodes=reduce(Nodes.joined, (part.nodes for part in parts)),
        edges=Edges.linked(*(part.edges for part in parts)),
        graphs=reduce(Graphs.joined, (part.graphs for part in parts)),
        source=replace(Source(**of_file), details=details),
    )
    return arranged(whole)[0]


def require_room(model: GraphData, count: int) -> None:
    if len(model) * count > MAX_NODES:
        raise GraphError(f"{model.place}: with {count} gears it has more than {MAX_NODES:,} nodes, the limit.")
