"""Questions about the edges of a graph that several steps of the data-flow compiler ask."""

import numpy as np

from toolkit.graph.arrays import Bools, Ints, ints, mask_of
from toolkit.graph.data import GraphData


def reachable(start: Ints, neighbours: Ints, roots: Ints) -> Bools:
    """Mark the roots and all that they reach. The neighbours of node n are `neighbours[start[n] : start[n + 1]]`."""
    bounds = start.tolist()
    listed = neighbours.tolist()
    pending = roots.tolist()
    reached = set(pending)
    while pending:
        node = pending.pop()
        unseen = set(listed[bounds[node] : bounds[node + 1]]) - reached
        reached |= unseen
        pending += unseen
    return mask_of(ints(list(reached)), len(start) - 1)


def used_output_counts(graph: GraphData) -> Ints:
    """Count the outputs of each node. A hand-written node need not describe the outputs that it uses."""
    counts = graph.nodes.output_count.copy()
    np.maximum.at(counts, graph.edges.src, graph.edges.port + 1)
    return counts
