"""The sort that ends the preparation."""

from toolkit.pipeline.framework.build import Build
from toolkit.pipeline.framework.stage import StageOptions, stage
from toolkit.pipeline.order import SORT_OPTIONS, sorted_as_ge_does
from toolkit.pipeline.prepare.progress import prepare_level


@stage("prepare", *SORT_OPTIONS, is_provisional=True)
def sort_prepared_graph(build: Build, options: StageOptions) -> Build:
    """Sort again, whatever order the file has.

    In GE: graph_prepare.cc, GraphPrepare::PrepareOptimize, and graph_manager.cc, GraphManager::PreRun.
    """
    if prepare_level(build.input, options) == "none":
        return build
    return sorted_as_ge_does(build, options)
