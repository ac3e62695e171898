"""The graph of clusters that the merging kernels work on."""

import numpy as np

from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Groups,
    Ints,
    arange,
    chain_ends,
    filled,
    ints,
    offsets,
    positions_in,
    rows,
    sort_order,
)
from toolkit.graph.data import GraphData
from toolkit.jit import kernel
from toolkit.pipeline.clusters import merging
from toolkit.pipeline.clusters.merging import PREDECESSORS

_NO_FLOOR = -(2**30)


@kernel
def _plant_longest_paths(src: Ints, dst: Ints, depth: Ints, free: Ints, nodes: merging.Clusters) -> None:
    """Hang each node under its deepest producer, number that forest in pre-order, and find each node's trunk.

    The edges are sorted by target. `free` is scratch space for the next number within each subtree.
    """
    for edge in range(len(src)):
        if depth[src[edge]] >= depth[dst[edge]]:
            depth[dst[edge]] = depth[src[edge]] + 1
            nodes[dst[edge]].feeder = src[edge]
    for node in range(len(nodes) - 1, -1, -1):
        if nodes[node].feeder != NONE:
            nodes[nodes[node].feeder].tree_size += nodes[node].tree_size
    for node in range(len(nodes)):
        parent = nodes[node].feeder  # a root's NONE picks the spare last row of `free`
        nodes[node].tree_start = free[parent]
        free[node] = free[parent] + 1
        free[parent] += nodes[node].tree_size
    for edge in range(len(src) - 1, -1, -1):
        if nodes[nodes[dst[edge]].trunk].tree_size > nodes[nodes[src[edge]].trunk].tree_size:
            nodes[src[edge]].trunk = nodes[dst[edge]].trunk


@kernel
def _chain_members(leaders: Ints, next_member: Ints, members: Ints) -> None:
    """List the members of each cluster, from its leader on."""
    count = 0
    for member in leaders:
        while member != NONE:
            members[count] = member
            member = next_member[member]
            count = count + 1


class ClusterGraph:
    """One cluster per chosen node, to begin with. The graph must be in topological order.

    Positions count the chosen nodes, graph after graph. A cluster is named by the position of any member, and
    arrays over clusters are valid at the positions that `roots` returns.
    """

    def __init__(self, graph: GraphData, chosen: Bools, kinds: Ints | None = None) -> None:
        self.node = graph.members.items.compress(chosen.take(graph.members.items))
        count = len(self.node)
        self.position = positions_in(self.node, len(graph))
        src = self.position.take(graph.incoming.node)
        dst = self.position.take(graph.edges.dst.take(graph.incoming.edge))
        counted = rows((src != NONE) & (src < dst))  # not the edges back into a v1 loop
        counted = counted.take(sort_order(dst.take(counted)))
        src, dst = src.take(counted), dst.take(counted)

        self.clusters = np.recarray(count, merging.CLUSTER)
        counters = np.zeros(merging.LINKS_FOLLOWED + 1, np.int64)
        counters[merging.FLOOR] = _NO_FLOOR
        self.state = merging.State(
            clusters=self.clusters,
            lists=np.recarray(2 * count, merging.LIST),
            entries=np.recarray(2 * len(src), merging.ENTRY),
            buckets=filled(1 << len(src).bit_length()),
            queues=np.empty((2, count + 1), np.int32),
            cursors=np.recarray(2, merging.CURSOR),
            sorted_items=np.empty((2, count + 1), np.int64),
            counters=counters,
        )
        merging.link_up(self.state, filled(count, merging.STATIC) if kinds is None else kinds.take(self.node), src, dst)
        _plant_longest_paths(src, dst, filled(count, 0), filled(count + 1, 0), self.clusters)

    @property
    def links_followed(self) -> int:
        """The links that reachability searches have followed so far."""
        return int(self.state.counters[merging.LINKS_FOLLOWED])

    @property
    def is_root(self) -> Bools:
        return np.equal(self.clusters["merged_into"], arange(len(self.node)))

    def root_of_all(self) -> Ints:
        """Return, per position, the row in which its cluster lives."""
        return chain_ends(self.clusters["merged_into"])

    def roots(self, by: str = "first") -> Ints:
        """Return the clusters, by their earliest member or by "leader"."""
        alive = rows(self.is_root)
        return alive[sort_order(self.clusters[by][alive])]

    def members(self, roots: Ints) -> Groups:
        """Return the nodes of these clusters; an absorber's come before those that it absorbed."""
        start = offsets(self.clusters["members"][roots])
        listed = filled(start[-1])
        _chain_members(ints(self.clusters["leader"][roots]), ints(self.clusters["next_member"]), listed)
        return Groups(start, self.node[listed])

    def degree(self, roots: Ints, side: int) -> Ints:
        return ints(self.state.lists["length"][2 * roots + side])

    def neighbours(self, roots: Ints, side: int) -> Groups:
        """Return the successors or predecessors of these clusters, in list order."""
        start = offsets(self.degree(roots, side))
        listed = filled(start[-1])
        merging.list_neighbours(self.state, ints(roots), side, listed)
        return Groups(start, listed)

    def ranked(self) -> Ints:
        """Return the clusters in GE's rank order, without those on or after a cycle."""
        ranked = filled(len(self.node))
        return ranked[: merging.rank_clusters(self.state, filled(len(self.node)), ranked)]

    def merge(self, absorbers: Array, others: Array, how: int) -> Ints:
        """Merge pair after pair; see `merging.merge_pairs`."""
        between = filled(len(absorbers))
        if len(absorbers):
            merging.merge_pairs(self.state, ints(absorbers), ints(others), how, between)
        return between

    def last_path(self, between: int) -> Ints:
        """Return the clusters that the latest merge found between its two."""
        return self.state.queues[PREDECESSORS, 1 : between + 1].copy()
