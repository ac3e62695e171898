"""The stages of the preparation. They are several, so that a new label or sort mode does not redo the rewrites."""

from dataclasses import replace

import numpy as np

from toolkit.graph.arrays import Ints, rows
from toolkit.graph.attributes import CORE_LIMITS
from toolkit.graph.data import GraphData
from toolkit.graph.names import NodeNames
from toolkit.notes import Note
from toolkit.pipeline.framework.build import Build
from toolkit.pipeline.framework.stage import StageOptions, stage
from toolkit.pipeline.labels import with_core_limits, with_input_labels
from toolkit.pipeline.order import SORT_OPTIONS, sorted_as_ge_does
from toolkit.pipeline.prepare.progress import prepare_level
from toolkit.pipeline.prepare.scopes import fuses_alike
from toolkit.pipeline.prepare.sequence import REWRITE_OPTIONS, prepared
from toolkit.pipeline.waits import wait_edges, with_waits
from toolkit.schedule.preparation import Preparation
from toolkit.words import counted


def _restarted(build: Build, graph: GraphData, preparation: Preparation) -> Build:
    fresh = Build.start(build.input, graph)
    return replace(
        build,
        graph=graph,
        engine_rule=fresh.engine_rule,
        shape=fresh.shape,
        frames=fresh.frames,
        preparation=preparation,
    )


@stage("prepare", *REWRITE_OPTIONS)
def rewrite_graph(build: Build, options: StageOptions) -> Build:
    """Fold, remove, fuse, insert and mark, with the labels and core limits that the file has.

    In GE: graph_manager.cc, GraphManager::PreRunOptimizeOriginalGraph and PreRunOptimizeSubGraph.
    """
    if prepare_level(build.input, options) != "all":
        return build
    return _restarted(build, *prepared(build.graph, options))


def _lost_fusions(before: Preparation, after: Preparation) -> list[Note]:
    freed = rows(after.survives & ~before.survives)
    if not len(freed):
        return []
    example = NodeNames(after.written).of(freed[:1])[0]
    message = (
        f"These labels and core limits keep {counted(len(freed), 'operator')}, such as {example!r}, from being fused. "
        "If only some members of a kernel have one, GE may fuse them after all, and spread or drop it. To keep a "
        "kernel whole, give the same to all its members, which `plan.nodes` lists."
    )
    return [Note("warning", "fusion", message)]


@stage("labels", "core_limits", *REWRITE_OPTIONS)
def apply_limits_and_labels(build: Build, options: StageOptions) -> Build:
    """Set the call's core limits, and rewrite the graph again if they or the call's labels change a fusion.

    Labels that change none wait for `set_user_labels`, so that the stages before that one are reused.

    In GE the user sets these attributes, and compute_graph.cc, ComputeGraphImpl::IsSupportFuse reads them.
    """
    preparation = build.preparation
    written = build.graph if preparation is None else preparation.written
    limited = with_core_limits(written, options.core_limits, build.input_names)
    if preparation is None:
        return build if limited is written else replace(build, graph=limited)
    labelled = with_input_labels(limited, options.labels, build.input_names).graph if options.labels else limited
    if labelled is not written and not fuses_alike(preparation, labelled):
        again = prepared(labelled, options)
        return _restarted(build, *again).noting(*_lost_fusions(preparation, again.preparation))
    if limited is written:
        return build
    preparation = replace(preparation, written=limited)
    return replace(build, graph=preparation.with_scopes(build.graph, CORE_LIMITS), preparation=preparation)


def _ends_inside_a_kernel(preparation: Preparation, nodes: Ints) -> bool:
    edges = preparation.written.edges
    kernel = preparation.first_member
    return bool(np.isin(nodes, edges.src[kernel[edges.src] == kernel[edges.dst]]).any())


@stage("waits", *REWRITE_OPTIONS)
def add_waits(build: Build, options: StageOptions) -> Build:
    """Add the call's control edges. An operator that is awaited ends its kernel, so that may need a new rewrite.

    In GE the user adds these edges, and compute_graph.cc, ComputeGraph::TopologicalSorting obeys them.
    """
    if not options.waits:
        return build
    preparation = build.preparation
    added = wait_edges(build.input_names, options.waits, preparation)
    if preparation is None:
        return replace(
            build, graph=with_waits(build.graph, added.renumbered(build.graph.nodes_from(build.input.nodes.origin)))
        )
    if _ends_inside_a_kernel(preparation, added.src):
        graph, again = prepared(with_waits(preparation.written, added), options)
        return _restarted(build, graph, again)
    return replace(build, graph=with_waits(build.graph, added.renumbered(preparation.nodes_in(build.graph))))


@stage("prepare", *SORT_OPTIONS, is_provisional=True)
def sort_prepared_graph(build: Build, options: StageOptions) -> Build:
    """Sort again, whatever order the file has.

    In GE: graph_prepare.cc, GraphPrepare::PrepareOptimize, and graph_manager.cc, GraphManager::PreRun.
    """
    if prepare_level(build.input, options) == "none":
        return build
    return sorted_as_ge_does(build, options)
