"""Engine partitioning: GE's engine subgraphs, here called partitions, to which the allocators give streams."""

from dataclasses import replace

import numpy as np

from toolkit.graph import engines
from toolkit.graph.arrays import (
    NONE,
    Bools,
    Ints,
    arange,
    filled,
    first_by,
    ints,
    last_by,
    lookup,
    rows,
    run_starts,
    sorted_classes,
)
from toolkit.graph.column import Text
from toolkit.graph.data import UNSET, GraphData
from toolkit.graph.layout import outermost
from toolkit.graph.super_kernels import fused_graphs
from toolkit.jit import kernel
from toolkit.pipeline.clusters import merging
from toolkit.pipeline.clusters.cluster_graph import ClusterGraph
from toolkit.pipeline.framework.build import Build, Labels
from toolkit.pipeline.framework.stage import AnyOptions, StageOptions, stage
from toolkit.pipeline.labels import labels_in_force
from toolkit.pipeline.order import STABLE_SORT_OPTIONS, is_stable_sort
from toolkit.pipeline.shapes.partitioning import SHAPE_OPTIONS
from toolkit.schedule.data import Decisions, Partitions
from toolkit.schedule.rules import PartitionRule

CV_MARK = "_enable_cv_parallel"


def models(graph: GraphData) -> Ints:
    """Return the graph that owns each graph's ids: the outermost static graph around it, or else the root.

    The body of a fused node is no model of its own.
    """
    return ints(np.maximum(outermost(graph, ~graph.graphs.dynamic & ~fused_graphs(graph)), 0))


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


def _overlapping_vector_nodes(graph: GraphData) -> Ints:
    """Return the vector nodes that `cv` mode moves: those not in series with both their nearest cube nodes."""
    cube, vector = core_kinds(graph)
    listed = graph.members.items
    count = len(graph)
    # A path between a node and the nearest cube node stays among the nodes between the two.
    after_cube = filled(count)
    before_cube = filled(count)
    opens_graph = run_starts(graph.nodes.graph[listed])
    after_cube[listed] = np.cumsum(cube[listed] | opens_graph)
    before_cube[listed] = np.cumsum(np.roll(cube[listed], 1) | opens_graph)
    src, dst = graph.incoming.node, np.repeat(arange(count), graph.incoming.degree)
    from_previous = cube.copy()
    to_next = cube.copy()
    _spread_within_segments(src, dst, after_cube, from_previous)
    _spread_within_segments(ints(dst[::-1]), ints(src[::-1]), before_cube, to_next)
    last_cube = last_by(graph.nodes.graph[cube], rows(cube), len(graph.graphs.name))[graph.nodes.graph]
    return rows(vector & ~(from_previous & (to_next | (last_cube < arange(count)))))


def with_cv_marks(build: Build, options: AnyOptions) -> Build:
    if options.multi_stream_mode != "cv":
        return build
    return replace(build, graph=build.graph.with_attr_on(_overlapping_vector_nodes(build.graph), CV_MARK, True))


@stage("multi_stream_mode")
def mark_overlapping_vector_nodes(build: Build, options: StageOptions) -> Build:
    """In `cv` mode, mark the vector operators that can overlap a cube operator.

    In GE: engine_partitioner.cc, MarkCvParallelAivNodes.
    """
    # The marks of a file that does not record its mode are the only trace of that mode, so they stay.
    # Those of the first partition always stay: GE never clears a mark.
    if build.input.has(CV_MARK).any() and options.is_set("multi_stream_mode"):
        build = replace(build, graph=build.graph.without_attrs([CV_MARK]))
    return with_cv_marks(build, options)


def _partition_engines(graph: GraphData) -> Text:
    engine = graph.nodes.engine
    engine = engine.with_value(rows(engine.equals(engines.CUSTOM)), engines.AICORE)
    return engine.with_value(rows(graph.has(CV_MARK)), engines.VECTOR)


def _merge_along_edges(graph: GraphData, chosen: Bools, kind: Ints, labels: Labels, why: Decisions) -> Ints:
    clusters = ClusterGraph(graph, chosen)
    node = clusters.node
    rule = filled(len(node), PartitionRule.FIRST)
    cause = filled(len(node))
    merging.merge_by_engine(clusters.state, kind.take(node), labels.user.codes.take(node), rule, cause)
    why.set(node, rule, lookup(node, cause))
    number = filled(len(graph))
    number[node] = clusters.clusters["first"].take(clusters.root_of_all())
    return number


def _merge_along_list(graph: GraphData, chosen: Bools, kind: Ints, labels: Labels, why: Decisions) -> Ints:
    node = graph.members.items[chosen[graph.members.items]]
    user = labels.user.codes[node]
    same_user = ~run_starts(user) & (user != NONE)
    opens = run_starts(graph.nodes.graph[node]) | (run_starts(kind[node]) & ~same_user)
    why.set(node, np.where(opens, PartitionRule.FIRST, PartitionRule.ADJACENT), np.where(opens, NONE, np.roll(node, 1)))
    number = filled(len(graph))
    number[node] = np.cumsum(opens)
    return number


def partitions_of(graph: GraphData, labels: Labels, wanted: Bools, stable: bool) -> Partitions:
    """Partition the `wanted` graphs. A graph whose nodes have partition numbers keeps them."""
    engine = _partition_engines(graph)
    why = Decisions.all(len(graph), PartitionRule.NONE)
    listed = wanted.take(graph.nodes.graph) & ~graph.is_input
    given = listed & (graph.nodes.partition != UNSET)
    number = filled(len(graph))
    if given.any():
        numbers = graph.nodes.partition[given].astype(np.int64)
        is_dense = numbers.max() - numbers.min() <= 4 * len(graph)
        number[given] = numbers - numbers.min() if is_dense else np.unique(numbers, return_inverse=True)[1]
        why.rule[given] = PartitionRule.RECORDED
    if (chosen := listed & ~given).any():
        kind = sorted_classes(engine.codes, labels.stream.codes).of_row
        merge = _merge_along_list if stable else _merge_along_edges
        number = np.maximum(number, merge(graph, chosen, kind, labels, why))
    members = np.flatnonzero(listed)
    of_node = filled(len(graph))
    keys = (graph.nodes.graph, number) if given.any() else (number,)  # only a file's numbers restart in each graph
    of_node[members], first = sorted_classes(*(key[members] for key in keys))
    return Partitions(of_node, ints(members[first]), engine.take(members[first]), why)


def with_partitions(build: Build, options: AnyOptions) -> Build:
    """Work out the labels in force, the models and the partitions: all that the allocators need."""
    graph = build.graph
    labels = labels_in_force(graph)
    fused = fused_graphs(graph)
    partitions = partitions_of(graph, labels, ~fused, is_stable_sort(options))
    return replace(build, labels=labels, partitions=partitions, model_of_graph=models(graph), fused=fused)


def _outdates_partition_numbers(build: Build, options: StageOptions) -> bool:
    if len(build.frames.name) or options.labels or options.engines or options.multi_stream_mode == "cv":
        return True
    return bool(options.differing_from_file("topo_sort", *SHAPE_OPTIONS))


@stage(*STABLE_SORT_OPTIONS, *SHAPE_OPTIONS, "labels", "engines", "multi_stream_mode")
def partition_by_engine(build: Build, options: StageOptions) -> Build:
    """Group the nodes by engine and stream label. A file's own partition numbers hold until an option outdates them.

    In GE: engine_partitioner.cc, EnginePartitioner::Partition, as GraphBuilder::SecondPartition calls it.
    """
    graph = build.graph
    if (graph.nodes.partition != UNSET).any() and _outdates_partition_numbers(build, options):
        build = replace(build, graph=graph.with_columns(partition=filled(len(graph), UNSET)))
    return with_partitions(build, options)


class PartitionLinks:
    """The edges between partitions, and what the allocators ask about them."""

    def __init__(self, graph: GraphData, partitions: Partitions, within: Bools) -> None:
        count = len(partitions.first)
        src, dst = partitions.of_node.take(graph.edges.src), partitions.of_node.take(graph.edges.dst)
        crossing = np.flatnonzero((src != dst) & (src != NONE) & (dst != NONE) & within.take(graph.edges.dst))
        self.src = src[crossing]
        self.dst = dst[crossing]

        engine = partitions.engine.codes
        alike = np.flatnonzero(engine.take(self.src) == engine.take(self.dst))
        heirs = self.src[alike], self.dst[alike], count
        first_heir = first_by(*heirs).take(self.src)
        last_heir = last_by(*heirs).take(self.src)
        self.has_rival = (first_heir != NONE) & ((first_heir != self.dst) | (last_heir != self.dst))
        """Per link: its source has another successor, with the source's own engine."""
