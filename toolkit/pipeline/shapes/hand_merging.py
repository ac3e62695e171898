"""Single merges of a root graph's clusters, checked one at a time."""

from collections.abc import Collection, Mapping

import numpy as np

from toolkit.errors import GraphError, OptionError
from toolkit.graph.arrays import NONE, Ints, filled, ints
from toolkit.graph.attributes import PARTITIONED
from toolkit.graph.data import GraphData
from toolkit.graph.names import NodeNames
from toolkit.graph.orders import is_topological
from toolkit.options import Options
from toolkit.pipeline import intake
from toolkit.pipeline.clusters import merging
from toolkit.pipeline.clusters.cluster_graph import ClusterGraph
from toolkit.pipeline.clusters.frames import build_frames
from toolkit.pipeline.framework.build import Build
from toolkit.pipeline.placement.engines import with_engines
from toolkit.pipeline.shapes.frame_names import FRAMED_KINDS, named_bodies
from toolkit.pipeline.shapes.merge_phases import cluster_kinds
from toolkit.pipeline.shapes.unknown_nodes import mark_unknown

KIND_NAMES = ("data", "netoutput", "input", "stage", "known", "unknown")


class HandClusters(ClusterGraph):
    def __init__(self, graph: GraphData, types: Mapping[str, str]) -> None:
        build = Build.start(graph, intake.without_results(graph))
        if not is_topological(build.graph):
            build = build.sorted("stable")
        self.graph = graph = build.graph
        self.names = NodeNames(graph)
        marks = mark_unknown(with_engines(build, Options()).graph, False, np.zeros(len(graph), np.bool_))
        kinds = cluster_kinds(graph, marks.unknown)
        for name, kind in types.items():
            if kind not in KIND_NAMES:
                raise OptionError(f"types: {name!r} is given the type {kind!r}. Choose from {', '.join(KIND_NAMES)}.")
            kinds[self.names.find(name)] = KIND_NAMES.index(kind)
        super().__init__(graph, graph.nodes.graph == 0, kinds)

    def _position_of(self, name: str) -> int:
        position = int(self.position[self.names.find(name)])
        if position == NONE:
            raise GraphError(f"{self.graph.place}: {name!r} lies in a subgraph. Only the root's nodes are merged.")
        return position

    def leader_names(self, roots: Ints) -> list[str]:
        return list(self.names.of(self.node[self.clusters["leader"][roots]]))

    def apply(self, absorber: str, other: str, how: int) -> list[str] | None:
        """Merge, and return the names of `other`'s cluster and of those between; None if they are one already.

        The list is empty if a stage stands in the way.
        """
        own, theirs = (self.root_of(self._position_of(name)) for name in (absorber, other))
        if own == theirs:
            return None
        # A merge overwrites the leader in the row that survives, so names are taken from a dry run.
        between = int(self.merge(ints([own]), ints([theirs]), merging.DRY_RUN)[0])
        names = self.leader_names(ints([theirs, *self.last_path(between)])) if between != NONE else []
        return names if self.merge(ints([own]), ints([theirs]), how)[0] != NONE else []

    def root_of(self, position: int) -> int:
        merged_into = self.clusters["merged_into"]
        while merged_into[position] != position:
            position = int(merged_into[position])
        return position

    def framed(self, merge_inputs: bool, copy_attrs: Collection[str]) -> GraphData:
        roots = self.roots(by="leader")
        members = self.members(roots)
        kinds = ints(self.clusters["kind"][roots])
        has_frame = np.isin(kinds, FRAMED_KINDS)
        overfull = self.leader_names(roots[~has_frame & (members.sizes > 1)])
        if overfull:
            raise GraphError(
                f"{self.graph.place}: {overfull[0]!r} is an input, output or stage. It gets no subgraph (frame), so it "
                "cannot hold other nodes. Merge it into them instead."
            )
        bodies = named_bodies(self.graph, filled(int(has_frame.sum()), 0), kinds[has_frame])
        graph = self.graph
        if bodies.dynamic.any():
            graphs = graph.graphs.with_attrs(0, {PARTITIONED: True})
            graph = graph.with_graphs(graphs._replace(dynamic=np.r_[True, graphs.dynamic[1:]]))
        return build_frames(graph, members, has_frame, bodies, merge_inputs, copy_attrs)[0]
