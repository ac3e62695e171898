"""Every node's inputs as files list them: the data inputs by port, then the control inputs."""

from typing import NamedTuple

import numpy as np

from toolkit.formats.recurring import converted, grouped
from toolkit.graph.arrays import (
    NONE,
    Ints,
    filled,
    group_by,
    ints,
    lookup,
    offsets,
    positions_in,
    rank_in_run,
    run_starts,
    sort_order,
)
from toolkit.graph.column import Column
from toolkit.graph.data import GraphData


class ListedInputs(NamedTuple):
    """Those of node v are rows `start[v]:start[v + 1]`."""

    start: Ints
    edge: Ints
    """NONE for an input that is not connected."""
    link: Ints | None
    """The edge's place among the consumers of its port. None if the order of the file implies all places."""

    def link_orders(self) -> Column:
        """Return each node's list of links. It is absent where it need not be written."""
        if self.link is None:
            return Column.absent(len(self.start) - 1)
        return converted(grouped(Column.of_ints(self.link + 1), self.start), lambda run: [link - 1 for link in run])


def listed_inputs(graph: GraphData) -> ListedInputs:
    incoming = graph.incoming.edge
    edges = graph.edges.take(incoming)
    input_count = graph.nodes.input_count
    start = offsets(input_count + np.bincount(edges.dst[edges.is_control], minlength=len(graph)))
    control_rank = rank_in_run(run_starts(edges.dst, edges.is_control))
    edge = filled(start[-1])
    edge[start[edges.dst] + np.where(edges.is_control, input_count[edges.dst] + control_rank, edges.slot)] = incoming

    outgoing = graph.outgoing.edge
    implied = group_by(graph.edges.src, len(graph), incoming[sort_order(edges.is_control, edges.port)]).items
    if np.array_equal(implied, outgoing):
        return ListedInputs(start, edge, None)
    places = rank_in_run(run_starts(graph.edges.src[outgoing], graph.edges.port[outgoing]))
    return ListedInputs(start, edge, ints(lookup(places[positions_in(outgoing, len(outgoing))], edge, NONE)))
