"""The order of the nodes, which is the order in which each stream runs them."""

from toolkit.graph.orders import is_topological
from toolkit.options import DECLARATIONS
from toolkit.pipeline.framework.build import Build
from toolkit.pipeline.framework.stage import AnyOptions, StageOptions, stage

STABLE_SORT_OPTIONS = ("topo_sort", "oo_level")
SORT_OPTIONS = (*STABLE_SORT_OPTIONS, "training", "memory_priority")


def is_stable_sort(options: AnyOptions) -> bool:
    if options.topo_sort:
        return bool(options.topo_sort == "stable")
    return bool(options.oo_level == "O1")


def sort_mode(options: AnyOptions) -> str:
    if is_stable_sort(options):
        return "stable"
    if options.topo_sort:
        return str(options.topo_sort)
    return "bfs" if options.training else "dfs"


def sorted_as_ge_does(build: Build, options: StageOptions) -> Build:
    """A stage that calls this declares SORT_OPTIONS."""
    return build.sorted(sort_mode(options), options.memory_priority)


@stage(*SORT_OPTIONS, is_provisional=True)  # dynamic-shape partitioning sorts again
def sort_nodes(build: Build, options: StageOptions) -> Build:
    """Keep an order that is topological, unless the call asks for another sort than the file's.

    In GE: compute_graph.cc, ComputeGraph::TopologicalSorting.
    """
    # The options beside a file say how GE is to sort it, not how it has been sorted.
    is_to_be_sorted = DECLARATIONS["topo_sort"].key in build.input.source.options
    if options.topo_sort and (is_to_be_sorted or options.differing_from_file("topo_sort", "memory_priority")):
        return sorted_as_ge_does(build, options)
    if is_topological(build.graph):
        return build
    if build.input.source.from_compiler:
        return build.sorted("stable", options.memory_priority)
    return sorted_as_ge_does(build, options)
