"""Merging clusters by hand."""

from collections.abc import Collection, Mapping

import pandas as pd

from toolkit.api.arguments import as_graph
from toolkit.api.graph import Graph
from toolkit.errors import GraphError, OptionError
from toolkit.files import PathLike
from toolkit.flow.rewriting import is_data_flow
from toolkit.pipeline.clusters.merging import PATH_MERGE, SAFE_MERGE
from toolkit.pipeline.shapes.hand_merging import HandClusters
from toolkit.views.tables import cluster_table
from toolkit.words import counted


class Clusters:
    """One cluster per node of the root graph, to merge as GE's partitioners do. No merge makes a cycle.

    A node's name stands for the cluster that holds it. A merge returns None if both are in one cluster already.
    `types` overrides a node's cluster type: known, unknown, input, data, netoutput, or stage, which is never absorbed.

    >>> import toolkit as tk
    >>> clusters = tk.Clusters(tk.Graph.from_dict({"name": "g", "nodes": [
    ...     {"name": "a", "type": "Relu"},
    ...     {"name": "b", "type": "Relu", "inputs": ["a"]},
    ...     {"name": "c", "type": "Add", "inputs": ["a", "b"]}]}))
    >>> clusters.try_merge("c", "a")
    False
    >>> clusters.merge_all_path_from("c", "a")
    ['a', 'b']
    """

    def __init__(self, graph: Graph | PathLike, types: Mapping[str, str] | None = None) -> None:
        data = as_graph(graph).data
        if is_data_flow(data):
            raise GraphError(f"{data.place}: GE does not partition a data-flow graph, only the graphs inside it.")
        if not isinstance(types, Mapping | None):
            raise OptionError(f"types must be a dict such as {{'a': 'unknown'}}, not {types!r:.60}.")
        self._clusters = HandClusters(data, types or {})

    def __len__(self) -> int:
        return len(self._clusters.roots())

    def __repr__(self) -> str:
        return f"<Clusters of {self._clusters.graph.name!r}: {counted(len(self), 'cluster')}>"

    @property
    def table(self) -> pd.DataFrame:
        """One row per cluster, named after its absorbing node, with members and neighbours in GE's order."""
        return cluster_table.clusters(self._clusters)

    def merge(self, into: str, other: str) -> bool | None:
        """Let `into` absorb `other`, and tell whether it did. Raise if that would make a cycle."""
        merged = self._clusters.apply(into, other, SAFE_MERGE)
        if merged and merged[1:]:
            raise GraphError(
                f"Merging {other!r} into {into!r} would make a cycle through {merged[1]!r}. "
                "merge_all_path_from takes the clusters between them too."
            )
        return None if merged is None else bool(merged)

    def try_merge(self, into: str, other: str) -> bool | None:
        """Let `into` absorb `other` unless a path between them passes a third cluster. Tell whether it did."""
        merged = self._clusters.apply(into, other, SAFE_MERGE)
        return None if merged is None else len(merged) == 1

    def merge_all_path_from(self, into: str, other: str) -> list[str] | None:
        """Let `into` absorb `other` and all clusters between them, and return their names; none if one is a stage."""
        return self._clusters.apply(into, other, PATH_MERGE)

    def frames(self, merge_inputs: bool = False, copy_attrs: Collection[str] = ()) -> Graph:
        """Return the graph with each cluster, except inputs, outputs and stages, as a PartitionedCall's subgraph.

        A subgraph has one input for each consuming port, or one for each tensor with `merge_inputs`. The attributes in
        `copy_attrs` are copied from the member at each port to the call's port and to the inner Data node.
        """
        return Graph(self._clusters.framed(merge_inputs, [copy_attrs] if isinstance(copy_attrs, str) else copy_attrs))
