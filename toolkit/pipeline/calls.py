"""How tensors pass into the subgraphs of a node, and out of the body of a call."""

from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Ints, filled, group_by, rows
from toolkit.graph.attributes import PARENT_INDEX
from toolkit.graph.data import GraphData


def outer_edges(graph: GraphData) -> Ints:
    """Return, per Data node of a nested graph, the edge that feeds its port of the parent; NONE elsewhere."""
    inner = rows(graph.nodes.type.equals("Data") & (graph.nodes.graph != 0))
    outer_edge = filled(len(graph))
    outer_edge[inner] = graph.edges_into(
        graph.graphs.parent[graph.nodes.graph[inner]], graph.number(PARENT_INDEX)[inner]
    )
    return outer_edge


def inner_edges(graph: GraphData, calls: Ints, ports: Ints) -> Ints:
    """Return the edge into the body's NetOutput behind each of these outputs, or NONE. A file may permute them."""
    net_output = filled(len(graph))
    net_output[graph.graphs.parent[1:]] = graph.first_of_type(optypes.NET_OUTPUT)[1:]
    ends = net_output[calls]
    slots = ports.copy()
    from_file = group_by(ends, len(graph), rows((ends != NONE) & (graph.nodes.origin[ends] != NONE)))
    for end in rows(from_file.sizes > 0).tolist():
        described = graph.details(end).input_attrs
        slot_of = {attrs[PARENT_INDEX]: slot for slot, attrs in described.items() if PARENT_INDEX in attrs}
        slots[from_file.of(end)] = [slot_of.get(port, port) for port in ports[from_file.of(end)].tolist()]
    return graph.edges_into(ends, slots)
