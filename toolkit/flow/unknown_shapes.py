"""Making inputs of a compute graph dynamic, and estimating which other shapes then become unknown.

GE runs each operator's shape inference. Without that code, a tensor that depends on such an input counts as unknown.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from toolkit.flow.configuration.input_shapes import recorded_tensor
from toolkit.flow.walking import reachable, used_output_counts
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Bools, Ints, arange, group_by, ints, offsets, rows
from toolkit.graph.column import Column, objects
from toolkit.graph.data import GraphData
from toolkit.graph.tensors import UNKNOWN_RANK, Tensor

_READ_ONLY_THE_SHAPE = frozenset({"Shape", "ShapeN", "Size", "Rank"})


def _dependents(graph: GraphData, inputs: Ints, keeps_shape: Bools) -> Bools:
    """Mark what the inputs reach through data edges, and through each node into the inputs of its subgraphs."""
    edges = graph.edges.take(~graph.edges.is_control & ~keeps_shape[graph.edges.dst])
    inner_inputs = rows(graph.nodes.type.isin(optypes.DATA) & (graph.nodes.graph != 0))
    sources = np.concatenate([edges.src, graph.graphs.parent[graph.nodes.graph[inner_inputs]]])
    targets = np.concatenate([edges.dst, inner_inputs])
    start, order = group_by(sources, len(graph))
    return reachable(start, targets[order], inputs)


def _opened_sizes(graph: GraphData, inputs: Mapping[int, Tensor]) -> set[int]:
    """Return the sizes that the graph records for the dimensions that are now unknown."""
    return {
        recorded
        for node, tensor in inputs.items()
        for recorded, size in zip(recorded_tensor(graph, node).shape, tensor.shape, strict=False)
        if size < 0
    }


def _as_unknown(tensor: Tensor, opened_sizes: set[int]) -> Tensor:
    """Guess the unknown dimensions: those with a size that an input has lost, or else all of them."""
    if tensor.is_unknown:
        return tensor
    if opened_sizes.isdisjoint(tensor.shape):
        return tensor._replace(shape=(-1,) * len(tensor.shape) or UNKNOWN_RANK)
    return tensor._replace(shape=tuple(-1 if size in opened_sizes else size for size in tensor.shape))


def _with_all_outputs(graph: GraphData, marked: Bools) -> GraphData:
    """Give the marked nodes a row in `tensors` for each output that is in use, and at least one if they are inputs."""
    in_use = np.maximum(used_output_counts(graph), graph.nodes.type.isin(optypes.DATA))
    counts = ints(np.where(marked, in_use, graph.nodes.output_count))
    owner = np.repeat(arange(len(graph)), counts)
    tensors = graph.tensors_at(owner, arange(len(owner)) - offsets(counts)[owner])
    return replace(graph, nodes=replace(graph.nodes, output_count=counts, tensors=tensors))


def with_dynamic_inputs(graph: GraphData, inputs: Mapping[int, Tensor]) -> GraphData:
    """Give these Data nodes their tensors, and make the shapes that depend on them unknown."""
    has_dimensions = graph.sum_over_outputs(graph.nodes.tensors.where(lambda tensor: tensor.shape)) > 0
    keeps_shape = graph.nodes.type.isin(_READ_ONLY_THE_SHAPE)
    sources = list(inputs)
    # Before shape inference every tensor looks like a scalar. After it, scalars and unknown sizes can be believed.
    if (has_dimensions & ~graph.is_input).any():
        keeps_shape |= (graph.sum_over_outputs(graph.nodes.tensors.present) > 0) & ~has_dimensions
        sources = [node for node in inputs if not recorded_tensor(graph, node).is_unknown]
    dependents = _dependents(graph, ints(sources), keeps_shape)
    opened_sizes = _opened_sizes(graph, inputs)
    graph = _with_all_outputs(graph, dependents)

    known = graph.nodes.tensors
    unknown_values = [*(_as_unknown(tensor, opened_sizes) for tensor in known.values), Tensor(UNKNOWN_RANK)]
    changed = rows(np.repeat(dependents, graph.nodes.output_count))
    codes = np.where(known.codes[changed] == NONE, len(known.values), known.codes[changed])
    tensors = known.assigned(changed, Column(ints(codes), objects(unknown_values)))
    given = Column(arange(len(inputs)), objects(inputs.values()))
    tensors = tensors.assigned(graph.output_start[list(inputs)], given)
    return replace(graph, nodes=replace(graph.nodes, tensors=tensors))
