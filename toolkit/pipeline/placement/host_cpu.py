"""Small operators on shape values, which the dynamic runtime computes on the host CPU."""

from dataclasses import replace

import numpy as np

from toolkit.graph import engines, optypes
from toolkit.graph.arrays import NONE, Bools, Ints, filled, group_by, ints, mask_of, rows
from toolkit.graph.attributes import PARENT_INDEX
from toolkit.graph.data import GraphData
from toolkit.graph.tensors import UNKNOWN_RANK, Tensor
from toolkit.jit import kernel
from toolkit.pipeline.framework.build import Build
from toolkit.pipeline.framework.stage import StageOptions, stage
from toolkit.schedule.rules import EngineRule

_SHAPE_TYPES = {"Shape", "ShapeN", "Rank", "Size", "GatherShapes"}
_HOST_ELEMENTS = 8


def _is_small(tensor: Tensor) -> bool:
    if tensor.is_unknown and len(tensor.shape) == 1 and tensor.shape != UNKNOWN_RANK:
        return True
    return tensor.upper_bound is not None and tensor.upper_bound <= _HOST_ELEMENTS


@kernel
def _spread_host(start: Ints, producers: Ints, may_join: Bools, is_constant: Bools, on_host: Bools) -> None:
    """In order, a node joins the host if some input comes from there and all others are constants."""
    for node in range(len(on_host)):
        if may_join[node] and not on_host[node]:
            from_host = from_device = False
            for row in range(start[node], start[node + 1]):
                from_host |= on_host[producers[row]]
                from_device |= not (on_host[producers[row]] or is_constant[producers[row]])
            on_host[node] = from_host and not from_device


def outer_edges(graph: GraphData) -> Ints:
    """Return, per Data node of a nested graph, the edge that feeds its port of the parent; NONE elsewhere."""
    inner = rows(graph.nodes.type.equals("Data") & (graph.nodes.graph != 0))
    outer_edge = filled(len(graph))
    outer_edge[inner] = graph.edges_into(
        graph.graphs.parent[graph.nodes.graph[inner]], graph.number(PARENT_INDEX)[inner]
    )
    return outer_edge


def _constants(graph: GraphData, outer_edge: Ints) -> Bools:
    """Mark constants, and the Data nodes that hand one on, also from the frame that holds all constants."""
    is_constant = graph.nodes.type.isin(optypes.CONST)
    edges = graph.edges
    has_work = mask_of(
        graph.nodes.graph[~is_constant & ~graph.nodes.type.equals(optypes.NET_OUTPUT)], len(graph.graphs.name)
    )
    is_constant[graph.graphs.parent[1:][~has_work[1:]]] = True
    inner = rows(outer_edge != NONE)
    while not np.array_equal(is_constant[inner], handed_on := is_constant[edges.src[outer_edge[inner]]]):
        is_constant[inner] = handed_on
    return is_constant


def _small_host_operators(graph: GraphData, may_move: Bools) -> Ints:
    """Return the nodes that move to the host CPU: small operators of dynamic graphs that only read host values."""
    kind = graph.nodes.type
    engine = graph.nodes.engine
    dynamic = graph.graphs.dynamic[graph.nodes.graph]
    local = engine.equals(engines.GE_LOCAL)
    on_host = (local & kind.isin(_SHAPE_TYPES)) | engine.equals(engines.HOST_CPU)
    on_host = dynamic & (on_host | (kind.isin(optypes.DATA) & graph.flag("_host_tensor")))
    if not (on_host.any() and may_move.any()):
        return filled(0)
    data = ~graph.edges.is_control
    large_output = graph.sum_over_outputs(~graph.nodes.tensors.where(_is_small)) > 0
    large_input = mask_of(graph.edges.dst[data & ~graph.edge_tensors.where(_is_small)], len(graph))
    small = (~large_output & ~large_input & (graph.nodes.output_count > 0)) | kind.equals("MapIndex")
    movable = may_move & engine.isin({engines.AICORE, *engines.AICPU_ENGINES}) & ~kind.equals("RandomUniform")
    outer_edge = outer_edges(graph)
    inner = rows(outer_edge != NONE)
    may_join = dynamic & ((small & (movable | local) & ~graph.has_subgraphs) | (outer_edge != NONE))

    src = ints(np.concatenate([graph.edges.src[data], graph.edges.src[outer_edge[inner]]]))
    start, order = group_by(np.concatenate([graph.edges.dst[data], inner]), len(graph))
    _spread_host(start, src[order], may_join, _constants(graph, outer_edge), on_host)
    return rows(on_host & movable)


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
