"""Model order, and questions about how graphs nest."""

from dataclasses import replace

import numpy as np

from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Ints,
    arange,
    chain_ends,
    filled,
    group_by,
    last_by,
    lookup,
    positions_in,
    rows,
    sort_order,
)
from toolkit.graph.data import GraphData
from toolkit.jit import kernel


@kernel
def _walk(
    member_start: Ints,
    members: Ints,
    subgraph_start: Ints,
    subgraphs: Ints,
    node_order: Ints,
    graph_order: Ints,
    stack: Ints,
) -> tuple[int, int]:
    """List nodes and graphs from the root down: a node, then its nested graphs in turn, then the next node."""
    node_count = graph_count = 0
    stack[0], height = ~0, 1  # graph g is stacked as ~g
    while height:
        height -= 1
        item = stack[height]
        if item < 0:
            graph_order[graph_count] = ~item
            graph_count += 1
            for row in range(member_start[~item + 1] - 1, member_start[~item] - 1, -1):
                stack[height] = members[row]
                height += 1
        else:
            node_order[node_count] = item
            node_count += 1
            for row in range(subgraph_start[item + 1] - 1, subgraph_start[item] - 1, -1):
                stack[height] = ~subgraphs[row]
                height += 1
    return node_count, graph_count


def _model_order(graph: GraphData, listed: Ints, nested: Ints) -> tuple[Ints, Ints]:
    graph_count = len(graph.graphs.name)
    if graph_count == 1:
        return listed, arange(1)
    members = group_by(graph.nodes.graph, graph_count, listed)
    subgraphs = group_by(graph.graphs.parent, len(graph), nested)
    node_order = filled(len(listed))
    graph_order = filled(graph_count)
    nodes, graphs = _walk(*members, *subgraphs, node_order, graph_order, filled(len(listed) + graph_count))
    return node_order[:nodes], graph_order[:graphs]


def arranged(graph: GraphData, listed: Ints | None = None) -> tuple[GraphData, Ints]:
    """Put nodes and graphs into model order, and return the old id of each node as well.

    `listed` gives the list order within each graph, by default that of the rows. A node that it leaves out is
    dropped, with its edges and nested graphs.
    """
    listed = arange(len(graph)) if listed is None else listed
    old_node, old_graph = _model_order(graph, listed, rows(graph.graphs.parent != NONE))
    graphs_stay = np.array_equal(old_graph, arange(len(graph.graphs.name)))
    if graphs_stay and np.array_equal(old_node, arange(len(graph))):
        return graph, old_node
    new_node = positions_in(old_node, len(graph))
    new_graph = positions_in(old_graph, len(graph.graphs.name))
    nodes = graph.nodes.take(old_node)
    graphs = graph.graphs if graphs_stay else graph.graphs.take(old_graph)
    return GraphData(
        nodes=replace(nodes, graph=new_graph[nodes.graph]),
        edges=graph.edges.renumbered(new_node),
        graphs=graphs._replace(parent=lookup(new_node, graphs.parent)),
        source=graph.source,
    ), old_node


def subgraph_list_rank(graph: GraphData) -> Ints:
    """Rank the graphs as GE lists them: by the place of their parent, and the graphs of one parent last first."""
    count = len(graph.graphs.name)
    return positions_in(sort_order(graph.graphs.parent, -arange(count)), count)


def outermost(graph: GraphData, marked: Bools) -> Ints:
    """Return, per graph, the outermost marked graph that is it or encloses it, or NONE."""
    if not marked.any():
        return filled(len(marked))
    every = arange(len(marked))
    nearest = chain_ends(np.where(marked, every, graph.outer_graph))
    further_out = lookup(nearest, graph.outer_graph)
    return lookup(chain_ends(np.where(further_out == NONE, every, further_out)), nearest)


def last_descendants(graph: GraphData) -> Ints:
    """Return, per node, the last node that is nested in it at any depth, or else itself."""
    every = arange(len(graph))
    last_member = last_by(graph.nodes.graph, every, len(graph.graphs.name))
    return chain_ends(np.maximum(every, last_by(graph.graphs.parent[1:], last_member[1:], len(graph))))


def spread_to_parents(graph: GraphData, marked: Bools) -> Bools:
    """Also mark each node that has a marked node in its nested graphs, at any depth."""
    marked = marked.copy()
    reached: Array = np.flatnonzero(marked & (graph.nodes.graph != 0))
    while len(reached):
        parents = graph.graphs.parent[np.unique(graph.nodes.graph[reached])]
        reached = parents[(parents != NONE) & ~marked[parents]]
        marked[reached] = True
    return marked


def subgraph(graph: GraphData, row: int) -> GraphData:
    """Return a nested graph, with all that is nested in it, as a model of its own."""
    # In model order a graph's nodes, with all nested in them, are consecutive, and so are those graphs.
    end = row + 1
    while end < len(graph.graphs.name) and graph.outer_graph[end] >= row:
        end += 1
    kept = rows((graph.nodes.graph >= row) & (graph.nodes.graph < end))
    graphs = graph.graphs.take(np.arange(row, end))
    new_id = positions_in(kept, len(graph))
    nodes = graph.nodes.take(kept)
    graphs = graphs._replace(parent=lookup(new_id, graphs.parent))
    return GraphData(replace(nodes, graph=nodes.graph - row), graph.edges.renumbered(new_id), graphs, graph.source)
