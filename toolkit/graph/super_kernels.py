"""Super kernels and FFTS+ nodes: subgraphs that GE launches as one task."""

import numpy as np

from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Bools, Ints, ints, lookup
from toolkit.graph.data import GraphData
from toolkit.graph.layout import outermost


def fused_graphs(graph: GraphData) -> Bools:
    """Mark the graphs inside a super kernel or an FFTS+ node, which is launched as one task."""
    fuses = graph.has("_ffts_sub_graph", "_ffts_plus_sub_graph") | graph.nodes.type.equals(optypes.SUPER_KERNEL)
    unpartitioned = graph.graphs.flag("_no_need_partition") | graph.graphs.flag("_no_need_partition_and_merge")
    marked = np.zeros(len(graph.graphs.name), np.bool_)
    marked[1:] = fuses[graph.graphs.parent[1:]] | unpartitioned[1:]
    return outermost(graph, marked) != NONE


def fused_into(graph: GraphData) -> Ints:
    """Return, per node, the super kernel or FFTS+ node that is launched in its place, or NONE."""
    return ints(lookup(graph.graphs.parent, outermost(graph, fused_graphs(graph)))[graph.nodes.graph])
