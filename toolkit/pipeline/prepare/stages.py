"""The stages of the preparation. They are three, so that a new label or sort mode does not redo the rewrites."""

from dataclasses import replace
from itertools import compress

from toolkit.graph.arrays import rows
from toolkit.graph.data import GraphData
from toolkit.graph.names import NodeNames
from toolkit.notes import Note
from toolkit.pipeline.framework.build import Build
from toolkit.pipeline.framework.stage import StageOptions, stage
from toolkit.pipeline.labels import idle_early_labels, with_core_limits, with_early_labels
from toolkit.pipeline.order import SORT_OPTIONS, sorted_as_ge_does
from toolkit.pipeline.prepare.progress import prepare_level
from toolkit.pipeline.prepare.scopes import fuses_alike, with_inherited_scopes
from toolkit.pipeline.prepare.sequence import REWRITE_OPTIONS, prepared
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
        f"These labels and core limits stop GE from fusing {counted(len(freed), 'operator')}, such as {example!r}. "
        "To keep a kernel whole, give all its members the same ones. `plan.nodes` lists the members."
    )
    return [Note("warning", "fusion", message)]


def _with_scopes_of(written: GraphData, build: Build, options: StageOptions) -> Build:
    if build.preparation is None:
        return replace(build, graph=written)
    if fuses_alike(build.preparation, written):
        preparation = replace(build.preparation, written=written)
        return replace(build, graph=with_inherited_scopes(build.graph, preparation), preparation=preparation)
    graph, preparation = prepared(written, options)
    return _restarted(build, graph, preparation).noting(*_lost_fusions(build.preparation, preparation))


@stage("prepare", "labels", "core_limits", *REWRITE_OPTIONS)
def apply_labels_and_limits(build: Build, options: StageOptions) -> Build:
    """Put the call's core limits and labels on the input's nodes, and rewrite again if that changes a fusion.

    In GE the user sets these attributes, and compute_graph.cc, ComputeGraphImpl::IsSupportFuse reads them. A graph
    that is not prepared gets its labels later, from `set_user_labels`.
    """
    written = build.graph if build.preparation is None else build.preparation.written
    limited = with_core_limits(written, options.core_limits, build.input_names)
    if prepare_level(build.input, options) == "none" or not options.labels:
        return build if limited is written else _with_scopes_of(limited, build, options)
    early = with_early_labels(limited, options.labels, build.input_names)
    build = _with_scopes_of(early.graph, build, options)
    late_labels = dict(compress(options.labels.items(), ~early.matches))
    return replace(build, late_labels=late_labels).noting(*idle_early_labels(options.labels, early, build.preparation))


@stage("prepare", *SORT_OPTIONS, is_provisional=True)
def sort_prepared_graph(build: Build, options: StageOptions) -> Build:
    """Sort again, whatever order the file has.

    In GE: graph_prepare.cc, GraphPrepare::PrepareOptimize, and graph_manager.cc, GraphManager::PreRun.
    """
    if prepare_level(build.input, options) == "none":
        return build
    return sorted_as_ge_does(build, options)
