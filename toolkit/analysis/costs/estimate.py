"""A rough cost for every node, from its engine and tensor sizes. No figure here is calibrated on hardware."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from toolkit.analysis.costs.device import LONGEST_US, Device
from toolkit.graph import engines, optypes
from toolkit.graph.arrays import NONE, Array, Bools, Floats, Ints, filled, ints, lookup, mask_of, rows
from toolkit.graph.column import Column
from toolkit.graph.data import GraphData
from toolkit.graph.tensors import Tensor

_KERNEL_FLOOR_US, _WORK_PER_CORE_US = 2, 2
_CORE_BYTES_PER_US, _CORE_MULTIPLY_ADDS_PER_US = 59_000, 3_800_000
_AICPU_FLOOR_US, _AICPU_BYTES_PER_US = 20, 4_000
_LINK_FLOOR_US, _LINK_BYTES_PER_US = 30, 100_000
_READS_A_PART = ("Gather", "Slice", "StridedSlice")
_HUGE = 10**30  # keeps the size of an absurd shape within a float


class Estimate(NamedTuple):
    us: Floats
    cube: Ints
    vector: Ints
    vague: Bools
    """An unknown size was counted as 1, or a missing shape as no bytes."""


def _measure(tensors: Column, size: Callable[[Tensor], int]) -> Floats:
    return tensors.map(lambda tensor: min(size(tensor), _HUGE), 0.0, np.float64)


def input_bytes(graph: GraphData) -> Floats:
    sizes = _measure(graph.edge_tensors, lambda tensor: tensor.bytes)
    return np.bincount(graph.edges.dst, sizes, len(graph)).astype(np.float64)


def _sizes(tensor: Tensor, *axes: int) -> int:
    """Multiply the sizes of these axes; one that is unknown or missing counts as 1."""
    rank = len(tensor.shape)
    return math.prod(max(tensor.shape[axis], 1) for axis in axes if -rank <= axis < rank)


def _columns(matrix: Tensor) -> int:
    return _sizes(matrix, -4, -1) if matrix.format == "FRACTAL_NZ" else _sizes(matrix, -1)


def _rows(matrix: Tensor) -> int:
    return _sizes(matrix, -3, -2) if matrix.format == "FRACTAL_NZ" else _sizes(matrix, -2)


def _channels(image: Tensor) -> int:
    return _sizes(image, *{"NHWC": (3,), "NC1HWC0": (1, 4)}.get(image.format, (1,)))


def _input_tensors(graph: GraphData, nodes: Ints, port: int) -> Column:
    edges = graph.edges_into(nodes, filled(len(nodes), port))
    return Column(lookup(graph.edge_tensors.codes, edges), graph.edge_tensors.values)


def _multiply_adds(graph: GraphData, nodes: Ints) -> Floats:
    """Return the output elements of each product or convolution, times the terms of each element's sum."""
    if not len(nodes):
        return np.zeros(0)
    output = graph.tensors_at(nodes, filled(len(nodes), 0))
    left = _input_tensors(graph, nodes, 0)
    transposed = (graph.flag("transpose_x1") | graph.flag("adj_x1"))[nodes]
    terms = np.where(transposed, _measure(left, _rows), _measure(left, _columns))
    is_convolution = graph.nodes.type.equals("Conv2D")[nodes]
    if is_convolution.any():
        weights = _measure(_input_tensors(graph, nodes, 1), lambda tensor: tensor.elements)
        terms = np.where(is_convolution, weights / np.maximum(_measure(output, _channels), 1), terms)
    return _measure(output, lambda tensor: tensor.elements) * terms


def core_limits(graph: GraphData) -> tuple[Array, Array]:
    """Return each node's own limit on cube cores and on vector cores, or NONE. GE stores them as text."""

    def limit(value: object) -> int:
        text = str(value).strip()
        return int(text) if text.isdecimal() and len(text) < 10 and int(text) > 0 else NONE

    cube, vector = (graph.attr(name).map(limit, NONE, np.int64) for name in ("_op_aicore_num", "_op_vectorcore_num"))
    return cube, vector


def _is_vague(graph: GraphData) -> Bools:
    def unclear(tensors: Column) -> Bools:
        return tensors.map(lambda tensor: tensor.is_unknown, True, np.bool_)

    reads = mask_of(graph.edges.dst[unclear(graph.edge_tensors) & ~graph.edges.is_control], len(graph))
    undescribed = ~reads & (graph.nodes.output_count == 0) & (graph.nodes.input_count == 0)
    return reads | undescribed | (graph.sum_over_outputs(unclear(graph.nodes.tensors)) > 0)


def estimate(graph: GraphData, device: Device) -> Estimate:
    """Cost each node by the bytes that it moves and, on cube cores, by its multiply-adds."""
    kind, engine = graph.nodes.type, graph.nodes.engine
    written = graph.sum_over_outputs(_measure(graph.nodes.tensors, lambda tensor: tensor.bytes))
    moved = written + np.where(kind.where(lambda name: name.startswith(_READS_A_PART)), written, input_bytes(graph))

    on_cube = kind.where(lambda name: "MatMul" in name or name == "Conv2D")
    work = moved / _CORE_BYTES_PER_US
    work[on_cube] = np.maximum(work[on_cube], _multiply_adds(graph, rows(on_cube)) / _CORE_MULTIPLY_ADDS_PER_US)
    pool = np.where(on_cube, device.cube, device.vector)
    limit = np.where(on_cube, *core_limits(graph))
    cores = np.clip(np.ceil(work / _WORK_PER_CORE_US), 1, np.where(limit == NONE, pool, np.minimum(pool, limit)))

    idle = engine.isin({engines.GE_LOCAL, engines.HOST_CPU}) | kind.equals(optypes.NET_OUTPUT)
    idle |= graph.has_subgraphs | graph.flag("_no_task")
    on_link = engine.equals(engines.HCCL)
    on_aicpu = engine.isin(engines.AICPU_ENGINES)
    us = np.select(
        [idle, on_link, on_aicpu],
        [0.0, _LINK_FLOOR_US + moved / _LINK_BYTES_PER_US, _AICPU_FLOOR_US + moved / _AICPU_BYTES_PER_US],
        _KERNEL_FLOOR_US + work / cores,
    )
    held = ints(cores * ~(idle | on_link | on_aicpu))
    return Estimate(np.minimum(us, LONGEST_US).round(3), held * on_cube, held * ~on_cube, _is_vague(graph) & ~idle)
