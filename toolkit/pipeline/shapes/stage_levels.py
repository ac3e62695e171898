"""Stage partitioning: the nodes of each pipeline stage move into a call of their own."""

from dataclasses import replace

import numpy as np

from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Ints, arange, filled, group_by, ints, lookup, mask_of, rows
from toolkit.graph.attributes import ORIGINAL_NAMES
from toolkit.graph.column import Column, Text, objects
from toolkit.graph.data import GraphData
from toolkit.graph.orders import require_acyclic
from toolkit.pipeline.clusters.frames import Bodies, build_frames
from toolkit.pipeline.framework.build import Build

LEVEL = "_stage_level"


def _spread_levels(graph: GraphData, level: Ints) -> None:
    """Give each node without a level the lowest level that it feeds through nodes without one."""
    own = (level != NONE).tolist()
    levels = level.tolist()
    order = graph.incoming.edge[::-1]
    for src, dst in zip(graph.edges.src[order].tolist(), graph.edges.dst[order].tolist(), strict=True):
        if not own[src] and levels[dst] != NONE and (levels[src] == NONE or levels[dst] < levels[src]):
            levels[src] = levels[dst]
    level[:] = levels


def _with_stage_names(graph: GraphData, old: Ints) -> GraphData:
    """Put the name of its stage in front of the name of each node but a variable, as in ``Subgraph_Level_0/add``.

    An operator keeps its own name among its original names, and still answers to it.
    """
    is_stage = lookup(old == NONE, graph.graphs.parent, False)
    members = rows(is_stage[graph.nodes.graph] & ~graph.nodes.type.isin({"Variable", "VariableV2"}))
    stages = objects(graph.graphs.name)[graph.nodes.graph[members]]
    own_names = graph.nodes.name.take(members).decode()
    for row in rows(old[members] == NONE).tolist():
        own_names[row] = own_names[row].removeprefix(f"{stages[row]}_")
    unrecorded = rows((old[members] != NONE) & ~graph.has(ORIGINAL_NAMES)[members])
    originals = Column(arange(len(unrecorded)), objects([[name] for name in own_names[unrecorded]]))
    graph = graph.with_attrs({ORIGINAL_NAMES: graph.attr(ORIGINAL_NAMES).assigned(members[unrecorded], originals)})
    name = graph.nodes.name.assigned(members, Text.of(stages + "/" + own_names))
    return replace(graph, nodes=replace(graph.nodes, name=name))


def partition_stages(build: Build) -> Build:
    """Return `build` itself if no operator of the root has a level."""
    graph = build.graph
    kind = build.graph.nodes.type
    outside = (graph.is_source & kind.isin(optypes.DATA)) | kind.equals(optypes.NET_OUTPUT)
    in_root = graph.nodes.graph == 0
    levelled = rows(graph.has(LEVEL) & in_root & ~outside)
    if kind.take(levelled).equals(optypes.CALL).all():
        return build
    level = filled(len(graph))
    values, level[levelled] = np.unique(graph.number(LEVEL)[levelled], return_inverse=True)
    _spread_levels(graph, level)
    level[level == NONE] = len(values)
    levels = [*values.tolist(), int(values[-1]) + 1]
    used = rows(mask_of(level[in_root & ~outside], len(levels)))
    alone = rows(in_root & outside)
    level = ints(np.searchsorted(used, level))
    level[alone] = len(used) + np.arange(len(alone))

    numbers = [levels[row] for row in used.tolist()]
    names = [f"Subgraph_Level_{number}" for number in numbers]
    call_attrs = {
        LEVEL: Column(np.arange(len(used), dtype=np.int32), objects(numbers)),
        "_force_unknown_shape": Column.constant(True, len(used)),
    }
    calls = [f"{name}_PartitionedCall" for name in names]
    static = np.zeros(len(used), np.bool_)
    bodies = Bodies(names, calls, static, [{LEVEL: number} for number in numbers], call_attrs, {})
    clusters = group_by(level, len(used) + len(alone), rows(in_root))
    staged, old = build_frames(graph, clusters, np.arange(len(used) + len(alone)) < len(used), bodies)
    build = build.moved(_with_stage_names(staged, old), old)
    require_acyclic(build.graph, f" between the stages that {LEVEL} sets")
    return build
