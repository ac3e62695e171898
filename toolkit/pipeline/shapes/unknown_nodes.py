"""Which nodes cannot run in a static graph."""

from typing import NamedTuple

import numpy as np

from toolkit.graph import engines, optypes
from toolkit.graph.arrays import NONE, Bools, Ints, first_by, mask_of, rows
from toolkit.graph.data import GraphData
from toolkit.graph.layout import spread_to_parents
from toolkit.schedule.data import Decisions
from toolkit.schedule.rules import ShapeRule

_NEVER_TILE = {"MemcpyAsync", "StreamMerge", optypes.CALL}


def has_unknown_shape(graph: GraphData) -> Bools:
    """Mark the nodes with a negative size in any input or output."""
    unknown = graph.nodes.tensors.where(lambda tensor: tensor.is_unknown)
    if not unknown.any():
        return np.zeros(len(graph), np.bool_)
    return graph.any_output(unknown) | mask_of(graph.edges.dst.compress(_unknown_edges(graph)), len(graph))


def _unknown_edges(graph: GraphData) -> Bools:
    return graph.edge_tensors.where(lambda tensor: tensor.is_unknown)


def _lists_own_engine(graph: GraphData, name: str) -> Bools:
    lists = graph.attr(name)
    is_listed = np.zeros(len(graph), np.bool_)
    for node in rows(lists.present).tolist():
        is_listed[node] = graph.nodes.engine[node] in lists[node]
    return is_listed


def _needs_no_tiling(graph: GraphData) -> Bools:
    """Mark the nodes that could stay static with an unknown shape, because it is bounded and found on the device."""
    kind = graph.nodes.type
    edges = graph.edges
    exports_shape = _lists_own_engine(graph, "_op_export_shape_engine")
    supported = exports_shape & _lists_own_engine(graph, "_op_tiling_inline_engine")
    supported |= kind.isin(optypes.DATA | {optypes.NET_OUTPUT})
    unbounded = graph.any_output(graph.nodes.tensors.where(lambda tensor: tensor.upper_bound is None))
    gives_shape = exports_shape | kind.isin(optypes.DATA | _NEVER_TILE | {"Case"})
    lacks_shape = mask_of(edges.dst.compress(_unknown_edges(graph) & ~gives_shape.take(edges.src)), len(graph))
    capable = supported & (graph.flag("_op_max_shape") | ~unbounded) & ~lacks_shape
    return capable | kind.isin(_NEVER_TILE) | graph.flag("_op_no_tiling")


class Marks(NamedTuple):
    unknown: Bools
    why: Decisions
    no_tiling: Bools
    """Has an unknown shape, yet stays static as long as every other node does."""
    pins_graph: Bools
    """Makes the nested graph that holds it dynamic."""


def _cause_inside(graph: GraphData, direct: Bools) -> Ints:
    """Return the first marked node after each node, which for a parent of a marked node lies inside it."""
    marked = rows(direct)
    return np.append(marked, NONE).astype(np.int32)[np.searchsorted(marked, np.arange(len(graph)), side="right")]


def mark_unknown(graph: GraphData, tiling_sink: bool, shared_stack: Bools) -> Marks:
    """Test each node on its own; nothing spreads along edges."""
    unknown_shape = has_unknown_shape(graph)
    no_tiling = unknown_shape & _needs_no_tiling(graph) if unknown_shape.any() else unknown_shape
    cannot_sink = ~graph.flag("_tiling_sink_op") & graph.has("_tiling_sink_op") if tiling_sink else True
    tests = {
        ShapeRule.SHARED_STACK: shared_stack,
        ShapeRule.NO_ADDRESS_REFRESH: graph.has("_is_support_addr_refresh") & ~graph.flag("_is_support_addr_refresh"),
        ShapeRule.TILING_DEPENDS_ON_VALUE: graph.flag("_dynamic_tiling_depend_op") & cannot_sink,
        ShapeRule.UNKNOWN_SHAPE: unknown_shape & ~no_tiling,
        ShapeRule.HOST_CPU: graph.nodes.engine.equals(engines.HOST_CPU),
        ShapeRule.FORCED: graph.flag("_is_unknown_shape") | graph.flag("_force_unknown_shape"),
    }
    why = Decisions.all(len(graph), ShapeRule.KNOWN_SHAPE)
    direct = np.zeros(len(graph), np.bool_)
    why.rule[no_tiling] = ShapeRule.NO_TILING
    for rule, holds in tests.items():  # the last that holds is the one GE tests first
        why.rule[holds] = rule
        direct |= holds
    holds_dynamic_graph = mask_of(graph.graphs.parent[1:][graph.graphs.dynamic[1:]], len(graph))
    unknown = spread_to_parents(graph, direct | holds_dynamic_graph)
    parents = rows(unknown & ~direct)
    if len(parents):
        why.set(parents, ShapeRule.DYNAMIC_BODY, _cause_inside(graph, direct)[parents])
        why.cause[holds_dynamic_graph & ~spread_to_parents(graph, direct)] = NONE
    return Marks(unknown, why, no_tiling & ~unknown, unknown | spread_to_parents(graph, unknown_shape))


def revoke_no_tiling(graph: GraphData, marks: Marks, within: Bools) -> Bools:
    """Return the unknown nodes of graphs that are split: no-tiling is all or nothing, and constants follow readers."""
    revoked = spread_to_parents(graph, marks.no_tiling & within) & ~marks.unknown
    marks.why.rule[revoked] = ShapeRule.NO_TILING_REVOKED
    unknown = marks.unknown | revoked
    edges = graph.edges
    feeding = rows(
        unknown[edges.dst] & ~edges.is_control & (graph.nodes.type.isin(optypes.CONST) & ~unknown)[edges.src]
    )
    reader = first_by(edges.src[feeding], edges.dst[feeding], len(graph))
    feeders = rows((reader != NONE) & ~graph.is_source)
    marks.why.set(feeders, ShapeRule.FEEDS_DYNAMIC, reader[feeders])
    return unknown | mask_of(feeders, len(graph))
