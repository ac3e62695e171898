"""GE's first engine partition, of which only the order remains once the engine subgraphs are merged back."""

from dataclasses import replace

import numpy as np

from toolkit.graph.arrays import Bools, Ints, sort_order
from toolkit.graph.attributes import STREAM_LABEL
from toolkit.graph.column import Text
from toolkit.graph.data import GraphData
from toolkit.graph.edges import Edges
from toolkit.graph.layout import arranged
from toolkit.graph.orders import topological_order
from toolkit.pipeline.framework.build import Build, Labels
from toolkit.pipeline.framework.stage import StageOptions, stage
from toolkit.pipeline.order import SORT_OPTIONS, is_stable_sort, sort_mode
from toolkit.pipeline.partitions import fused_graphs, partitions_of, with_cv_marks
from toolkit.pipeline.prepare.progress import prepare_level


def _relinked(graph: GraphData, partition: Ints, is_partitioned: Bools) -> Edges:
    """Link each port to the consumers in its own partition first, then to the others, each group in list order."""
    by_consumer = graph.incoming.edge
    if not is_partitioned.all():
        is_relinked = is_partitioned[graph.nodes.graph[graph.edges.dst]]
        by_consumer = np.concatenate([by_consumer[is_relinked[by_consumer]], np.flatnonzero(~is_relinked)])
    edges = graph.edges.take(by_consumer)
    leaves_partition = partition.take(edges.src) != partition.take(edges.dst)
    return edges.take(sort_order(edges.is_control, edges.port, leaves_partition))


@stage("prepare", "multi_stream_mode")
def mark_vector_nodes_for_first_partition(build: Build, options: StageOptions) -> Build:
    """In `cv` mode GE marks the overlapping vector operators before each partition. Other modes change nothing yet.

    In GE: engine_partitioner.cc, MarkCvParallelAivNodes.
    """
    return build if prepare_level(build.input, options) == "none" else with_cv_marks(build, options)


@stage("prepare", *SORT_OPTIONS, is_provisional=True)  # unfolding sorts again
def partition_and_merge(build: Build, options: StageOptions) -> Build:
    """Split each graph by engine, merge it back and sort it again. The merge links the edges in a new order.

    GE does this so that each engine can compile its own operators. User labels do not count yet.

    In GE: engine_partitioner.cc, EnginePartitioner::Partition and MergeAfterSubGraphOptimization.
    """
    if prepare_level(build.input, options) == "none":
        return build
    graph = build.graph
    labels = Labels(stream=Text.from_column(graph.attr(STREAM_LABEL)), user=Text.absent(len(graph)))
    is_partitioned = ~fused_graphs(graph)
    partition = partitions_of(graph, labels, is_partitioned, is_stable_sort(options)).of_node
    merged = replace(graph, edges=_relinked(graph, partition, is_partitioned))
    inputs_then_partitions = sort_order(partition)
    order = topological_order(merged, sort_mode(options), options.memory_priority, inputs_then_partitions)
    return build.moved(*arranged(merged, order))
