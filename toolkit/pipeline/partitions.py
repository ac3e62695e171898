"""Engine partitioning: the partitions that the stream allocators read."""

import numpy as np

from toolkit.graph import engines, optypes
from toolkit.graph.arrays import (
    NONE,
    Bools,
    Ints,
    arange,
    filled,
    first_by,
    ints,
    last_by,
    rows,
    run_starts,
    sorted_classes,
)
from toolkit.graph.column import Text
from toolkit.graph.data import UNSET, GraphData
from toolkit.graph.layout import outermost
from toolkit.jit import kernel
from toolkit.pipeline.clusters import merging
from toolkit.pipeline.clusters.cluster_graph import ClusterGraph
from toolkit.pipeline.labels import Labels
from toolkit.pipeline.rules import PartitionRule
from toolkit.pipeline.schedule import Decisions, Partitions

CV_MARK = "_enable_cv_parallel"


def fused_graphs(graph: GraphData) -> Bools:
    """Mark the graphs inside a super kernel or an FFTS+ node, which is launched as one task."""
    fuses = graph.has("_ffts_sub_graph", "_ffts_plus_sub_graph") | graph.nodes.type.equals(optypes.SUPER_KERNEL)
    unpartitioned = graph.graphs.flag("_no_need_partition") | graph.graphs.flag("_no_need_partition_and_merge")
    marked = np.zeros(len(graph.graphs.name), np.bool_)
    marked[1:] = fuses[graph.graphs.parent[1:]] | unpartitioned[1:]
    return outermost(graph, marked) != NONE


def core_kinds(graph: GraphData) -> tuple[Bools, Bools]:
    """Mark the nodes whose kernel is a cube kernel, and those whose kernel is a vector kernel."""
    kind = graph.attr("_cube_vector_core_type")
    vector = kind.isin({"AIV", "MIX_AIV"}) | (kind.isin({"MIX"}) & graph.flag("_mix_is_aiv"))
    return kind.present & ~vector, vector


@kernel
def _spread_within_segments(src: Ints, dst: Ints, segment: Ints, reached: Bools) -> None:
    """Take the edges in order, and pass `reached` along those that stay within a segment."""
    for edge in range(len(src)):
        if reached[src[edge]] and segment[src[edge]] == segment[dst[edge]]:
            reached[dst[edge]] = True


def overlapping_vector_nodes(graph: GraphData) -> Ints:
    """Return the vector nodes that `cv` mode moves: those not in series with both their nearest cube nodes."""
    cube, vector = core_kinds(graph)
    listed, count = graph.members.items, len(graph)
    # A path between a node and the nearest cube node stays among the nodes between the two.
    after_cube, before_cube = filled(count), filled(count)
    opens_graph = run_starts(graph.nodes.graph[listed])
    after_cube[listed] = np.cumsum(cube[listed] | opens_graph)
    before_cube[listed] = np.cumsum(np.roll(cube[listed], 1) | opens_graph)
    src, dst = graph.incoming.node, np.repeat(arange(count), graph.incoming.degree)
    from_previous, to_next = cube.copy(), cube.copy()
    _spread_within_segments(src, dst, after_cube, from_previous)
    _spread_within_segments(ints(dst[::-1]), ints(src[::-1]), before_cube, to_next)
    last_cube = last_by(graph.nodes.graph[cube], rows(cube), len(graph.graphs.name))[graph.nodes.graph]
    return rows(vector & ~(from_previous & (to_next | (last_cube < arange(count)))))


def _partition_engines(graph: GraphData) -> Text:
    engine = graph.nodes.engine
    engine = engine.with_value(rows(engine.equals(engines.CUSTOM)), engines.AICORE)
    return engine.with_value(rows(graph.has(CV_MARK)), engines.VECTOR)


def _merge_along_edges(graph: GraphData, chosen: Bools, kind: Ints, labels: Labels, why: Decisions) -> Ints:
    clusters = ClusterGraph(graph, chosen)
    node = clusters.node
    rule, cause = filled(len(node), PartitionRule.FIRST), filled(len(node))
    merging.merge_by_engine(clusters.state, kind[node], labels.user.codes[node], rule, cause)
    why.set(node, rule, np.where(cause == NONE, NONE, node[cause]))
    return clusters.clusters["first"][clusters.root_of_all()][clusters.position[chosen]]


def _merge_along_list(graph: GraphData, chosen: Bools, kind: Ints, labels: Labels, why: Decisions) -> Ints:
    node = graph.members.items[chosen[graph.members.items]]
    user = labels.user.codes[node]
    same_user = ~run_starts(user) & (user != NONE)
    opens = run_starts(graph.nodes.graph[node]) | (run_starts(kind[node]) & ~same_user)
    why.set(node, np.where(opens, PartitionRule.FIRST, PartitionRule.ADJACENT), np.where(opens, NONE, np.roll(node, 1)))
    number = filled(len(graph))
    number[node] = np.cumsum(opens)
    return number[chosen]


def partition(graph: GraphData, labels: Labels, wanted: Bools, stable: bool) -> Partitions:
    """Partition the `wanted` graphs. A graph whose nodes have partition numbers keeps them."""
    engine, why = _partition_engines(graph), Decisions.all(len(graph), PartitionRule.NONE)
    listed = wanted.take(graph.nodes.graph) & ~graph.is_input
    given, number = listed & (graph.nodes.partition != UNSET), filled(len(graph))
    if given.any():
        numbers = graph.nodes.partition[given].astype(np.int64)
        is_dense = numbers.max() - numbers.min() <= 4 * len(graph)
        number[given] = numbers - numbers.min() if is_dense else np.unique(numbers, return_inverse=True)[1]
        why.rule[given] = PartitionRule.RECORDED
    if (chosen := listed & ~given).any():
        kind = sorted_classes(engine.codes, labels.stream.codes).of_row
        number[chosen] = (_merge_along_list if stable else _merge_along_edges)(graph, chosen, kind, labels, why)
    members, of_node = np.flatnonzero(listed), filled(len(graph))
    of_node[members], first = sorted_classes(graph.nodes.graph[members], number[members])
    return Partitions(of_node, ints(members[first]), engine.take(members[first]), why)


class PartitionLinks:
    """The edges between partitions, and what the allocators ask about them."""

    def __init__(self, graph: GraphData, partitions: Partitions, within: Bools) -> None:
        count = len(partitions.first)
        src, dst = partitions.of_node.take(graph.edges.src), partitions.of_node.take(graph.edges.dst)
        crossing = np.flatnonzero((src != dst) & (src != NONE) & (dst != NONE) & within.take(graph.edges.dst))
        self.src, self.dst = src[crossing], dst[crossing]

        engine = partitions.engine.codes
        alike = np.flatnonzero(engine.take(self.src) == engine.take(self.dst))
        heirs = self.src[alike], self.dst[alike], count
        first_heir, last_heir = first_by(*heirs).take(self.src), last_by(*heirs).take(self.src)
        self.has_rival = (first_heir != NONE) & ((first_heir != self.dst) | (last_heir != self.dst))
        """Per link: its source has another successor, with the source's own engine."""
