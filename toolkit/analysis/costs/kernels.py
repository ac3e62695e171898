"""The work of every node of a graph. It is worked out once for each distinct kernel."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from toolkit.analysis.costs.families import Family, families
from toolkit.analysis.costs.fusions import fused_bytes, repeats_an_input, written_in_place
from toolkit.analysis.costs.work import Assumed, Work, work_of
from toolkit.graph.arrays import Array, Floats, Ints, arange, first_by, ints, mask_of, offsets, rows
from toolkit.graph.column import Column
from toolkit.graph.data import GraphData
from toolkit.graph.tensors import UNKNOWN_RANK, Tensor
from toolkit.schedule.data import Schedule

_HUGE = 10**30  # keeps the work of an absurd shape within a float
_USUAL_PREFETCH_BYTES = 120 << 20


class Kernels(NamedTuple):
    """One row per node. The columns from `bytes` on are those of `Work`."""

    kind: Ints
    """Nodes of one kind have the same type and tensors."""
    family: Ints
    bytes: Floats
    elements: Floats
    multiply_adds: Floats
    operand_bits: Floats
    weight_bytes: Floats
    row_bytes: Floats
    fused_bytes: Floats
    assumed: Ints

    def take(self, index: Array) -> Kernels:
        return Kernels._make(column[index] for column in self)


class _Ports(NamedTuple):
    """The tensors of all nodes' inputs or outputs, node after node."""

    start: Ints
    tensors: Column

    def of(self, node: int) -> list[Tensor | None]:
        return [self.tensors[port] for port in range(self.start[node], self.start[node + 1])]

    def digests(self) -> Array:
        """Return a 64-bit hash of each node's tensors and their order."""
        place = arange(len(self.tensors)) - np.repeat(self.start[:-1], np.diff(self.start))
        hashed = pd.util.hash_array(place.astype(np.int64) << 32 | (self.tensors.codes + 1))
        totals = np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashed)])
        return np.asarray(np.diff(totals[self.start]))


def _inputs(schedule: Schedule) -> _Ports:
    graph = schedule.graph
    edges = graph.incoming.edge[~graph.edges.is_control[graph.incoming.edge]]
    edges = edges[~repeats_an_input(schedule, edges)]
    return _Ports(offsets(np.bincount(graph.edges.dst[edges], minlength=len(graph))), graph.edge_tensors.take(edges))


def input_bytes(graph: GraphData) -> Floats:
    sizes = graph.edge_tensors.map(lambda tensor: min(tensor.bytes, _HUGE), 0.0, np.float64)
    return np.bincount(graph.edges.dst, sizes, len(graph)).astype(np.float64)


def _outputs(graph: GraphData) -> _Ports:
    """An output of unknown size that nobody reads, such as a dropout's mask, is left out unless it is the first."""
    tensors = graph.nodes.tensors
    is_unknown = tensors.where(lambda tensor: tensor.is_unknown) | ~tensors.present
    if not is_unknown.any():
        return _Ports(graph.output_start, tensors)
    edges = graph.edges
    is_described = ~edges.is_control & (edges.port < graph.nodes.output_count[edges.src])
    is_read = mask_of((graph.output_start[edges.src] + edges.port)[is_described], len(tensors))
    is_first = mask_of(graph.output_start, len(tensors) + 1)[:-1]
    kept = ~is_unknown | is_read | is_first
    return _Ports(offsets(kept)[graph.output_start], tensors.take(rows(kept)))


def _sized(tensor: Tensor, real_rows: tuple[int, int] | None) -> tuple[Tensor, Assumed]:
    """Give a tensor known sizes: an unknown one is the upper bound of its range, or else 1."""
    if real_rows and tensor.shape[:1] == real_rows[:1]:
        tensor = tensor._replace(shape=(real_rows[1], *tensor.shape[1:]))
    if not tensor.is_unknown:
        return tensor, Assumed.NOTHING
    if tensor.upper_bound is not None:
        bounds = zip(tensor.shape, tensor.shape_range, strict=True)
        shape = tuple(high if size < 0 else size for size, (_, high) in bounds)
        return tensor._replace(shape=shape), Assumed.UPPER_BOUND
    shape = () if tensor.shape == UNKNOWN_RANK else tuple(1 if size < 0 else size for size in tensor.shape)
    return tensor._replace(shape=shape), Assumed.UNKNOWN_SIZE


def _work(
    family: Family,
    op_type: str,
    inputs: list[Tensor | None],
    outputs: list[Tensor | None],
    real_rows: tuple[int, int] | None,
) -> Work:
    if family == Family.FREE:
        return Work()
    assumed = Assumed.PADDED_ROWS if real_rows else Assumed.NOTHING
    if None in inputs or None in outputs or not (inputs or outputs):
        assumed |= Assumed.NO_SHAPE
    sides = []
    for tensors in (inputs, outputs):
        sized = [_sized(tensor, real_rows) for tensor in tensors if tensor is not None]
        sides.append([tensor for tensor, _ in sized])
        for _, guess in sized:
            assumed |= guess
    if any(tensor.elements > _HUGE for side in sides for tensor in side):
        return Work(_HUGE, _HUGE, assumed=assumed)
    work = work_of(family, op_type, *sides)
    return work._replace(assumed=work.assumed | assumed)


def _real_rows(graph: GraphData, inputs: _Ports) -> dict[int, tuple[int, int]]:
    """Map the nodes from each MoE dispatch to its combine to their padded and their real number of rows.

    The dispatch's output is sized for the worst case. On average it holds a row for each of its `expert_ids`.
    """
    is_combine = graph.nodes.type.where(lambda name: name.startswith("MoeDistributeCombine"))
    real_rows = {}
    for dispatch in rows(graph.nodes.type.where(lambda name: name.startswith("MoeDistributeDispatch"))).tolist():
        expanded = next(iter(graph.outputs(dispatch)), None)
        expert_ids = next(iter(inputs.of(dispatch)[1:]), None)
        if not expanded or not expert_ids or not expanded.shape or expert_ids.is_unknown:
            continue
        padded = expanded.shape[0]
        if padded <= expert_ids.elements:
            continue
        reached = [dispatch]
        for node in reached:
            if node in real_rows:
                continue
            real_rows[node] = padded, expert_ids.elements
            for edge in () if is_combine[node] else graph.outgoing.edges_of(node).tolist():
                tensor = graph.edge_tensors[edge]
                if tensor and tensor.shape[:1] == (padded,):
                    reached.append(int(graph.edges.dst[edge]))
    return real_rows


def _apply_prefetches(graph: GraphData, kernels: Kernels) -> None:
    """A prefetch moves at most `max_size` bytes, which the tensor's next reader then finds in the cache."""
    for node in rows(kernels.family == Family.PREFETCH).tolist():
        most = graph.details(node).attrs.get("max_size")
        fetched = min(kernels.bytes[node], most if isinstance(most, int) and most > 0 else _USUAL_PREFETCH_BYTES)
        kernels.bytes[node] = kernels.weight_bytes[node] = fetched
        for producer in graph.data_producers(node)[:1]:
            readers = graph.outgoing.of(producer)
            readers = readers[(kernels.weight_bytes[readers] > 0) & (kernels.family[readers] != Family.PREFETCH)]
            if len(readers):
                reader = min(readers, key=lambda reader: (reader < node, reader))
                kernels.weight_bytes[reader] = max(kernels.weight_bytes[reader] - fetched, 0)


def kernels_of(schedule: Schedule) -> Kernels:
    graph = schedule.graph
    family = families(graph)
    if schedule.preparation is not None:
        family[written_in_place(graph, family == Family.CONV)] = Family.FREE
    fused = fused_bytes(schedule)
    inputs = _inputs(schedule)
    outputs = _outputs(graph)
    real_rows = _real_rows(graph, inputs)
    rows_kept = np.zeros(len(graph), np.int64)
    rows_kept[list(real_rows)] = [min(real, 2**62) + 1 for _, real in real_rows.values()]

    digest = graph.nodes.type.codes.astype(np.uint64) << 8 | family.astype(np.uint64)
    for part in (inputs.digests(), outputs.digests(), rows_kept.astype(np.uint64), fused.view(np.uint64)):
        digest = pd.util.hash_array(digest) + part
    kind, distinct = pd.factorize(digest * (family != Family.FREE))
    works = [
        _work(Family(family[node]), graph.nodes.type[node], inputs.of(node), outputs.of(node), real_rows.get(node))
        for node in first_by(kind, arange(len(graph)), len(distinct)).tolist()
    ]
    *figures, assumed = np.array(works, np.float64).reshape(-1, len(Work._fields)).T
    kernels = Kernels._make([ints(kind), family, *(column[kind] for column in figures), ints(assumed)[kind]])
    kernels.fused_bytes[:] = np.minimum(fused, _HUGE)
    if not graph.has_inferred_shapes:
        kernels.assumed[family != Family.FREE] |= Assumed.UNKNOWN_SIZE
    _apply_prefetches(graph, kernels)
    return kernels
