"""Engine placement, and the later move of small operators to the host CPU."""

import numpy as np

from toolkit.errors import PlanError
from toolkit.graph import engines, optypes
from toolkit.graph.arrays import NONE, Bools, Ints, filled, group_by, ints, mask_of, rows
from toolkit.graph.attributes import PARENT_INDEX
from toolkit.graph.column import Text
from toolkit.graph.data import GraphData
from toolkit.graph.names import NodeNames
from toolkit.graph.tensors import UNKNOWN_RANK, Tensor
from toolkit.jit import kernel
from toolkit.options import Options
from toolkit.pipeline.default_engines import DEFAULT_ENGINE, DVPP_TYPES
from toolkit.pipeline.labels import match_patterns
from toolkit.pipeline.rules import EngineRule

_STAY_ON_DEVICE = optypes.INPUT | {"FileConstant", optypes.NET_OUTPUT, optypes.CALL}
_SHAPE_TYPES = {"Shape", "ShapeN", "Rank", "Size", "GatherShapes"}
_HOST_ELEMENTS = 8
# The engines that usually have a kernel for the same operators, cheapest first.
_FALLBACKS = (engines.AICORE, engines.VECTOR, engines.AICPU_ASCEND, engines.AICPU, engines.HOST_CPU)


def _guess(graph: GraphData, options: Options) -> tuple[Text, Ints]:
    kind, rule = graph.nodes.type, filled(len(graph), EngineRule.GUESSED_BY_TYPE)
    engine = Text.of([DEFAULT_ENGINE.get(name, engines.AICORE) for name in kind.values]).take(kind.codes)
    engine = engine.with_value(rows(graph.flag("_performance_prior") & kind.isin(DVPP_TYPES)), engines.DVPP)
    has_binary = graph.has("tvm_magic")
    if has_binary.any():
        lacking = rows(engine.equals(engines.AICORE) & ~has_binary & ~graph.flag("_no_task") & ~graph.has_subgraphs)
        engine, rule[lacking] = engine.with_value(lacking, engines.AICPU), EngineRule.GUESSED_NO_KERNEL

    excluded = {engines.ENGINE_OF_SHORT_NAME[name] for name in options.exclude_engines}
    excluded.add(engines.AICORE if options.core_type == "VectorCore" else engines.VECTOR)
    for name in sorted(excluded & set(engine.values)):
        moved = rows(engine.equals(name) & ~graph.nodes.engine.present)
        later = _FALLBACKS[_FALLBACKS.index(name) + 1 :] if name in _FALLBACKS else _FALLBACKS
        allowed = [other for other in later if other not in excluded and name != engines.HCCL]
        if len(moved) and not allowed:
            node = graph.nodes.name[moved[0]]
            raise PlanError(f"{graph.place}: `exclude_engines` leaves no engine for node {node!r}, which needs {name}.")
        if allowed:
            engine, rule[moved] = engine.with_value(moved, allowed[0]), EngineRule.GUESSED_FALLBACK
    if options.host_placement:
        moved = rows(~kind.isin(_STAY_ON_DEVICE))
        engine, rule[moved] = engine.with_value(moved, engines.HOST_CPU), EngineRule.HOST_PLACEMENT
    return engine, rule


def place(graph: GraphData, options: Options) -> tuple[GraphData, Ints]:
    """Give every node an engine, and return the EngineRule of each as well."""
    engine, rule = graph.nodes.engine, filled(len(graph), EngineRule.RECORDED)
    unplaced = rows(~engine.present)
    if len(unplaced):
        guessed, guess_rule = _guess(graph, options)
        engine, rule[unplaced] = engine.assigned(unplaced, guessed.take(unplaced)), guess_rule[unplaced]
    if options.engines:
        names = NodeNames(graph)
        winner = match_patterns("engines", list(options.engines), names, names, ~graph.is_input, by_type=True)
        moved = rows(winner != NONE)
        wanted = Text.of(list(options.engines.values())).take(winner[moved])
        engine, rule[moved] = engine.assigned(moved, wanted), EngineRule.OVERRIDE
    return graph.with_columns(engine=engine), rule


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
    found = filled(len(graph))
    found[inner] = graph.edges_into(graph.graphs.parent[graph.nodes.graph[inner]], graph.number(PARENT_INDEX)[inner])
    return found


def _constants(graph: GraphData, outer_edge: Ints) -> Bools:
    """Mark constants, and the Data nodes that hand one on, also from the frame that holds all constants."""
    is_constant, edges = graph.nodes.type.isin(optypes.CONST), graph.edges
    has_work = mask_of(
        graph.nodes.graph[~is_constant & ~graph.nodes.type.equals(optypes.NET_OUTPUT)], len(graph.graphs.name)
    )
    is_constant[graph.graphs.parent[1:][~has_work[1:]]] = True
    inner = rows(outer_edge != NONE)
    while not np.array_equal(is_constant[inner], handed_on := is_constant[edges.src[outer_edge[inner]]]):
        is_constant[inner] = handed_on
    return is_constant


def small_host_operators(graph: GraphData, may_move: Bools) -> Ints:
    """Return the nodes that move to the host CPU: small operators of dynamic graphs that only read host values."""
    kind, engine, dynamic = graph.nodes.type, graph.nodes.engine, graph.graphs.dynamic[graph.nodes.graph]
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


def moved_to_host(graph: GraphData, nodes: Ints) -> GraphData:
    engine = graph.nodes.engine.with_value(nodes, engines.HOST_CPU)
    return graph.with_columns(engine=engine).with_attr_on(nodes, "SmallShapeHostcpu", True)
