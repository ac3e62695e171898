"""What a stream allocator is given."""

from typing import NamedTuple

from toolkit.graph.arrays import Bools, Ints
from toolkit.graph.data import GraphData
from toolkit.graph.engines import EngineTable
from toolkit.options import Options
from toolkit.pipeline.labels import Labels
from toolkit.pipeline.schedule import Partitions


class Context(NamedTuple):
    graph: GraphData
    labels: Labels
    partitions: Partitions
    options: Options
    engines: EngineTable
    model_of_graph: Ints
    fused: Bools
    """Per graph: it lies inside a node that is launched as one task."""

    @property
    def model(self) -> Ints:
        """Per node, the graph that owns its model."""
        return self.model_of_graph[self.graph.nodes.graph]

    @property
    def dynamic_graphs(self) -> Bools:
        """The graphs of the dynamic allocator."""
        return self.graph.graphs.dynamic[self.model_of_graph] & ~self.fused

    @property
    def static_graphs(self) -> Bools:
        return ~self.graph.graphs.dynamic[self.model_of_graph] & ~self.fused
