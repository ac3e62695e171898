"""Small operators on shape values, which the dynamic runtime computes on the host CPU."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from toolkit.graph import engines, optypes
from toolkit.graph.arrays import NONE, Bools, Groups, Ints, arange, chain_ends, filled, group_by, ints, lookup, rows
from toolkit.graph.data import GraphData
from toolkit.graph.layout import last_descendants, outermost
from toolkit.graph.tensors import UNKNOWN_RANK, Tensor
from toolkit.jit import kernel
from toolkit.pipeline.calls import inner_edges, outer_edges
from toolkit.pipeline.framework.build import Build
from toolkit.pipeline.framework.stage import StageOptions, stage
from toolkit.schedule.rules import EngineRule

_SHAPE_TYPES = {"Shape", "ShapeN", "Rank", "Size", "GatherShapes"}
_CONSTANTS = optypes.CONST | {"ConstPlaceHolder"}
_BRANCHING = optypes.IF | optypes.CASE | optypes.WHILE
_HOST_ELEMENTS = 8


def _is_small_input(tensor: Tensor) -> bool:
    return not tensor.is_unknown and _is_small_output(tensor)


def _is_small_output(tensor: Tensor) -> bool:
    if tensor.is_unknown and len(tensor.shape) == 1 and tensor.shape != UNKNOWN_RANK:
        return True
    return tensor.upper_bound is not None and tensor.upper_bound <= _HOST_ELEMENTS


class _Handover(NamedTuple):
    """Per Data node of a dynamic subgraph, how it learns that its value is on the host; NONE for other nodes."""

    source: Ints
    """The node that makes the value."""
    sees_result: Bools
    """GE has decided the source by then. Otherwise it only knows constants, shape operators and Data nodes."""
    gate: Ints
    """The If, Case or While that must have an input from the host first, or NONE."""


@kernel
def _spread_host(
    inputs: Groups, handover: _Handover, may_join: Bools, is_value: Bools, spreads: Bools, is_fed: Bools
) -> None:
    """In order, a node joins the host if all its inputs are host values, and one of them `spreads`.

    A constant, or a shape operator in a branch, is a host value from the start but does not spread by itself.
    """
    is_known_early = is_value.copy()
    for node in range(len(is_value)):
        source = handover.source[node]
        if source != NONE:
            is_open = handover.gate[node] == NONE or is_fed[handover.gate[node]]
            if is_open and (is_value[source] if handover.sees_result[node] else is_known_early[source]):
                is_value[node] = spreads[node] = True
            continue
        joins = may_join[node]
        for row in range(inputs.start[node], inputs.start[node + 1]):
            is_fed[node] |= spreads[inputs.items[row]]
            joins &= is_value[inputs.items[row]]
        if is_fed[node] and (joins or is_value[node]):
            is_value[node] = spreads[node] = True


def _searched_graphs(graph: GraphData) -> Bools:
    """Mark the root and the bodies of calls in it, at any depth, as far as they are dynamic."""
    is_body = lookup(graph.nodes.type.equals(optypes.CALL), graph.graphs.parent, True)
    return outermost(graph, ~(is_body & graph.graphs.dynamic) | graph.graphs.flag("_single_op_scene")) == NONE


def _handover(graph: GraphData, searched: Bools) -> _Handover:
    """The Data node of a call looks through other calls for its source. That of a branch looks only outwards."""
    edges = graph.edges
    kind = graph.nodes.type
    outer_edge = outer_edges(graph)
    upstream = arange(len(edges.src))
    from_data = rows((outer_edge[edges.src] != NONE) & ~edges.is_control)
    upstream[from_data] = outer_edge[edges.src[from_data]]
    outwards = lookup(chain_ends(upstream), outer_edge)
    from_call = rows((kind.equals(optypes.CALL) & graph.has_subgraphs)[edges.src] & ~edges.is_control)
    upstream[from_call] = inner_edges(graph, edges.src[from_call], edges.port[from_call])
    through_calls = lookup(chain_ends(upstream), outer_edge)

    owner = graph.nodes.graph
    parent = graph.graphs.parent[owner]
    in_call = searched[owner]
    in_branch = lookup(kind.isin(_BRANCHING), parent, False) & graph.graphs.dynamic[owner]
    source = lookup(edges.src, np.where(in_call, through_calls, np.where(in_branch, outwards, NONE)))
    # GE finishes the body of a call before it spreads anything in the graphs around it.
    source_graph_ends = lookup(last_descendants(graph), parent[source], len(graph))
    sees_result = in_branch | (source_graph_ends < arange(len(graph)))
    return _Handover(source, sees_result, ints(np.where(in_branch, parent, NONE)))


def _has_small_tensors(graph: GraphData) -> Bools:
    is_map_index = graph.nodes.type.equals("MapIndex")
    is_small_output = graph.nodes.tensors.where(_is_small_output)
    if not is_small_output.any():
        return is_map_index
    small_inputs = graph.edges.dst[~graph.edges.is_control & graph.edge_tensors.where(_is_small_input)]
    all_inputs_small = np.bincount(small_inputs, minlength=len(graph)) == graph.nodes.input_count
    has_large_output = graph.any_output(~is_small_output)
    return (all_inputs_small & ~has_large_output & (graph.nodes.output_count > 0)) | is_map_index


def _small_host_operators(graph: GraphData, may_move: Bools) -> Ints:
    """Return the nodes that move to the host CPU: small operators of dynamic graphs that only read host values."""
    kind = graph.nodes.type
    engine = graph.nodes.engine
    is_local = engine.equals(engines.GE_LOCAL)
    is_anchor = (is_local & kind.isin(_SHAPE_TYPES)) | engine.equals(engines.HOST_CPU)
    is_anchor |= kind.isin(optypes.DATA) & graph.flag("_host_tensor")
    is_value = is_anchor | kind.isin(_CONSTANTS)
    movable = may_move & engine.isin({engines.AICORE, *engines.AICPU_ENGINES}) & ~kind.equals("RandomUniform")
    if not is_value.any() or not movable.any():
        return filled(0)
    may_join = _has_small_tensors(graph) & (movable | is_local) & ~kind.isin(_BRANCHING)
    if not (may_join & movable).any():
        return filled(0)
    searched = _searched_graphs(graph)
    spreads = is_anchor & searched[graph.nodes.graph]
    start, edge = group_by(graph.edges.dst, len(graph), rows(~graph.edges.is_control))
    inputs = Groups(start, graph.edges.src[edge])
    _spread_host(inputs, _handover(graph, searched), may_join, is_value, spreads, np.zeros(len(graph), np.bool_))
    return rows(spreads & movable)


@stage("runtime_v2", "oo_level")
def move_small_operators_to_host(build: Build, options: StageOptions) -> Build:
    """Move them, unless the `engines` option or a file that has been through this pass says where they run.

    In GE: hostcpu_engine_update_pass.cc, HostcpuEngineUpdatePass::Run.
    """
    graph = build.graph
    if not graph.graphs.dynamic.any() or not options.runtime_v2 or options.oo_level == "O1":
        return build
    rule = build.engine_rule.copy()
    is_settled = (rule == EngineRule.OVERRIDE) | (build.frames_are_recorded & (rule == EngineRule.RECORDED))
    moved = _small_host_operators(graph, ~is_settled)
    if not len(moved):
        return build
    rule[moved] = EngineRule.SMALL_ON_HOST
    graph = graph.with_columns(engine=graph.nodes.engine.with_value(moved, engines.HOST_CPU))
    return replace(build, graph=graph.with_attr_on(moved, "SmallShapeHostcpu", True), engine_rule=rule)
