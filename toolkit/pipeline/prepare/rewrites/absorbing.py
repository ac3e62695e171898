"""Convolutions and matrix products take batch norms, biases and transposes into their weights and attributes.

In GE these are graph fusion passes of the operator package, which is closed. The rules are read from real builds.
"""

from dataclasses import replace

import numpy as np

from toolkit.graph.arrays import Bools, first_by, mask_of, rows
from toolkit.graph.data import GraphData
from toolkit.graph.tensors import UNKNOWN_RANK
from toolkit.pipeline.prepare.bypassing import bypass, can_be_bypassed, drop_idle_constants
from toolkit.pipeline.prepare.draft import Draft
from toolkit.pipeline.prepare.families import CONVOLUTIONS, MATRIX_PRODUCTS
from toolkit.pipeline.prepare.fusing import grow_kernels
from toolkit.pipeline.prepare.scopes import IN_GRAPH_FUSION, conflict
from toolkit.schedule.rules import PrepareRule

_SCALES_CHANNELS = ("BNInference", "BNInferenceD", "BatchNorm", "BiasAdd", "Scale")
_MOST_ABSORBED = 3  # a bias, a batch norm and a scale


def absorb_parameters(draft: Draft) -> Draft:
    graph = draft.graph
    edges = graph.edges
    data = draft.data_edges
    count = len(draft)
    reads_one_tensor = np.bincount(data.dst[~draft.is_constant[data.src]], minlength=count) == 1
    has_one_output = ~mask_of(data.src[data.port > 0], count)
    convolutions = draft.of_type(CONVOLUTIONS)
    scales = draft.of_type(_SCALES_CHANNELS) & reads_one_tensor & has_one_output
    may_join = (convolutions | scales)[edges.src] & scales[edges.dst] & (edges.slot == 0)

    products = draft.of_type(MATRIX_PRODUCTS) & ~mask_of(data.dst[data.slot == 2], count)  # port 2 is the bias
    is_vector = draft.is_constant & draft.first_output.where(lambda tensor: len(tensor.logical_shape) == 1)
    biases = draft.of_type({"Add", "BiasAdd"}) & reads_one_tensor & mask_of(data.dst[is_vector[data.src]], count)
    may_join |= products[edges.src] & biases[edges.dst]
    room = _MOST_ABSORBED * convolutions + products
    return grow_kernels(draft, may_join, room, IN_GRAPH_FUSION, PrepareRule.ABSORBED)


def _swaps_last_axes(graph: GraphData, node: int, before: tuple[int, ...], after: tuple[int, ...]) -> bool:
    rank = len(before)
    swap = [*range(rank - 2), rank - 1, rank - 2]
    if graph.attr_of(node, "perm") is not None:
        return bool(graph.attr_of(node, "perm") == swap)
    if before == UNKNOWN_RANK or rank < 2 or after != tuple(before[axis] for axis in swap):
        return False
    if len(set(before)) == rank or rank == 2:
        return True
    # Equal sizes leave the order open. torchair writes the value of a small constant as text.
    orders = [graph.details(producer).attrs.get("_readable_value") for producer in graph.data_producers(node)[1:]]
    return orders == [str(swap)]


def _matrix_transposes(draft: Draft) -> Bools:
    """Mark each Transpose of the last two axes that is only read as an operand of matrix products."""
    graph = draft.graph
    data = draft.data_edges
    is_operand = draft.of_type(MATRIX_PRODUCTS)[data.dst] & (data.slot < 2)
    marked = draft.of_type({"Transpose", "TransposeD"}) & can_be_bypassed(draft) & draft.first_output.present
    marked &= mask_of(data.src[is_operand], len(draft)) & ~mask_of(data.src[~is_operand], len(draft))
    nodes = rows(marked)
    inputs = graph.edge_tensors.take(graph.edges_into(nodes, np.zeros_like(nodes))).decode()
    outputs = draft.first_output.take(nodes).decode()
    marked[nodes] = [
        before is not None and _swaps_last_axes(graph, node, before.logical_shape, after.logical_shape)
        for node, before, after in zip(nodes.tolist(), inputs, outputs, strict=True)
    ]
    return marked


def absorb_transposes(draft: Draft) -> Draft:
    data = draft.data_edges
    marked = _matrix_transposes(draft)
    reads = data.take(marked[data.src])
    refused = reads.take(conflict(draft.scopes[reads.src], draft.scopes[reads.dst]))
    marked[refused.src] = False
    draft = draft.keeping_apart(refused)
    reads = reads.take(marked[reads.src])
    if not len(reads.src):
        return draft

    graph = draft.graph
    is_batched = graph.nodes.type.where(lambda type: type.startswith("Batch"))[reads.dst]
    for port in (0, 1):
        for name, has_name in ((f"adj_x{port + 1}", is_batched), (f"transpose_x{port + 1}", ~is_batched)):
            products = reads.dst[has_name & (reads.slot == port)]
            was_set = graph.flag(name)[products]
            graph = graph.with_attr_on(products[was_set], name, False).with_attr_on(products[~was_set], name, True)
    untransposed = graph.edge_tensors.take(graph.edges_into(reads.src, np.zeros_like(reads.src)))
    graph = graph.with_input_tensors(reads.dst, reads.slot, untransposed)
    draft = replace(draft, graph=graph, transposes=(reads.src, reads.dst))
    first_reader = first_by(reads.src, reads.dst, len(draft))[marked]
    return drop_idle_constants(bypass(draft, marked, PrepareRule.TRANSPOSE_FLAG, first_reader))
