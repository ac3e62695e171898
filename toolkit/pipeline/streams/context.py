"""What a stream allocator is given."""

from typing import NamedTuple

from toolkit.graph.arrays import Bools, Ints
from toolkit.graph.data import GraphData
from toolkit.graph.engines import EngineTable
from toolkit.pipeline.framework.build import Build, Labels
from toolkit.pipeline.framework.stage import AnyOptions
from toolkit.schedule.data import Partitions


class Context(NamedTuple):
    graph: GraphData
    labels: Labels
    partitions: Partitions
    options: AnyOptions
    engines: EngineTable
    model_of_graph: Ints
    fused: Bools
    """Per graph: it lies inside a node that is launched as one task."""

    @classmethod
    def of(cls, build: Build, options: AnyOptions) -> "Context":
        return cls(
            build.graph, build.labels, build.partitions, options, build.engines, build.model_of_graph, build.fused
        )

    @property
    def model(self) -> Ints:
        """Per node, the graph that owns its model."""
        return self.model_of_graph.take(self.graph.nodes.graph)

    @property
    def dynamic_graphs(self) -> Bools:
        """The graphs of the dynamic allocator."""
        return self.graph.graphs.dynamic[self.model_of_graph] & ~self.fused

    @property
    def static_graphs(self) -> Bools:
        return ~self.graph.graphs.dynamic[self.model_of_graph] & ~self.fused
