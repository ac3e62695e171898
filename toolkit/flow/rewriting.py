"""Changes to the outer graph: pruning, the insertion of batch nodes, and new batch settings.

The first two are GE's `DataFlowGraphPrunePass` and `ConvertBatchAttrToUdfPass`.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from toolkit.errors import GraphError
from toolkit.flow import vocabulary as names
from toolkit.flow.batches import IGNORED_ATTRS, KINDS, Batch, batch_node_name, read_batch, tensor_attrs
from toolkit.flow.checks import at, whole
from toolkit.flow.editing import with_details
from toolkit.flow.operators import bind, built_in_point, flow_node
from toolkit.flow.process_point import Function
from toolkit.flow.walking import reachable
from toolkit.formats.ge.om.compiled import flow_model_of
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Bools, Ints, arange, filled, first_by, ints, mask_of, rows
from toolkit.graph.column import Column, Text
from toolkit.graph.data import GraphData, Nodes
from toolkit.graph.edges import Edges
from toolkit.graph.layout import arranged
from toolkit.graph.source import Attrs, NodeDetails


def flow_graphs(graph: GraphData) -> Bools:
    """Mark the graphs that are flagged as data-flow graphs or hold a flow node."""
    holders = graph.nodes.graph[graph.nodes.type.equals(names.FLOW_NODE)]
    return graph.graphs.flag(names.IS_DATA_FLOW) | mask_of(holders, len(graph.graphs.name))


def is_data_flow(graph: GraphData) -> bool:
    """A flow model counts too, whatever its outer graph holds."""
    return bool(flow_model_of(graph) or flow_graphs(graph)[0])


def node_place(graph: GraphData, node: int) -> str:
    """Name a node in an error message."""
    row = graph.nodes.graph[node]
    place = f"node {graph.nodes.name[node]!r}"
    return f"{place} of graph {graph.graphs.name[row]!r}" if row else place


def prune(graph: GraphData) -> tuple[GraphData, Ints]:
    """Drop the nodes that reach no output of their data-flow graph, and return their old ids too.

    An unused input stays, so that callers still feed it, and is tied to the first output's producer.
    """
    nodes = graph.nodes
    edges = graph.edges.take(graph.incoming.edge)
    is_output = nodes.type.equals(optypes.NET_OUTPUT)
    results = edges.src[is_output[edges.dst] & ~edges.is_control & flow_graphs(graph)[nodes.graph[edges.dst]]]
    first = first_by(nodes.graph[results], arange(len(results)), len(graph.graphs.name))[nodes.graph]
    unused = (first != NONE) & ~is_output & ~reachable(graph.incoming.start, graph.incoming.node, results)
    is_data = nodes.type.isin(optypes.DATA)
    isolated = rows(unused & is_data)
    dropped = unused & ~is_data
    details = {node: graph.details(node) for node in isolated.tolist()}
    marked = {node: old._replace(attrs={**old.attrs, names.ISOLATED: True}) for node, old in details.items()}
    ties = Edges.control(isolated, results[first[isolated]], rank=len(edges.src))
    graph = with_details(replace(graph, edges=Edges.linked(graph.edges, ties)), marked)
    return arranged(graph, rows(~dropped))[0], rows(dropped)


class _Splice(NamedTuple):
    """A batch node to put into an edge."""

    edge: int
    name: str
    attrs: Attrs


def _splice(graph: GraphData, node: int, port: int, batch: Batch, taken: set[tuple[int, str]]) -> _Splice | None:
    row = graph.nodes.graph[node]
    name = batch_node_name(graph.nodes.name[node], type(batch), port)
    if graph.graphs.attrs[row].get(names.EXCEPTION_CATCH):
        raise GraphError(f"The input cannot be batched, because the graph has {names.EXCEPTION_CATCH}.")
    edges = graph.incoming.edges_of(node)
    edges = edges[(graph.edges.slot[edges] == port) & (graph.edges.port[edges] >= 0)]
    if not len(edges):
        raise GraphError("The input is batched, but nothing is connected to it.")
    if graph.nodes.name[graph.edges.src[edges[0]]] == name:
        return None  # GE leaves the request in place, and would insert the node a second time
    if (row, name) in taken:
        raise GraphError(f"Its batch node would be named {name!r}, as another node already is.")
    taken.add((row, name))
    point = built_in_point(name, [Function(batch.FUNCTION, (0,), (0,))], batch.checked())
    return _Splice(edges[0], name, bind(point, flow_node(name, 1, 1))["attrs"])


def _splices(graph: GraphData) -> Iterator[_Splice]:
    outer = rows(flow_graphs(graph)[graph.nodes.graph])
    taken = set(zip(graph.nodes.graph[outer].tolist(), graph.nodes.name.take(outer).decode().tolist(), strict=True))
    for node in rows(graph.nodes.type.equals(names.FLOW_NODE)).tolist():
        for port, attrs in sorted(graph.details(node).input_attrs.items()):
            with at(f"{node_place(graph, node)}, input {port}"):
                batch = read_batch(attrs)
                splice = _splice(graph, node, port, batch, taken) if batch else None
            if splice:
                yield splice


def insert_batch_nodes(graph: GraphData) -> GraphData:
    """Put a flow node with a built-in function in front of each batched input, at the end of its graph's list."""
    splices = list(_splices(graph))
    if not splices:
        return graph
    count = len(splices)
    cut = ints([splice.edge for splice in splices])
    old = graph.edges.take(cut)
    zeros = filled(count, 0)
    ones = filled(count, 1)
    new_ids = len(graph) + arange(count)
    added = Nodes.made(
        Text.of([splice.name for splice in splices]),
        Text.constant(names.FLOW_NODE, count),
        graph.nodes.graph[old.dst],
        Text.absent(count),
        input_count=ones,
        output_count=ones,
        tensors=Column.absent(count),
    )
    edges = Edges.linked(
        graph.edges.take(np.delete(arange(len(graph.edges.src)), cut)),
        old._replace(src=new_ids, port=zeros),
        old._replace(dst=new_ids, slot=zeros),
    )
    details = {node: NodeDetails(splice.attrs) for node, splice in enumerate(splices, len(graph))}
    return arranged(with_details(replace(graph, nodes=graph.nodes.joined(added), edges=edges), details))[0]


def with_batch(graph: GraphData, node: int, port: int, batch: Batch | None) -> GraphData:
    """Replace the batch that an input asks for."""
    with at(f"{graph.place}: {node_place(graph, node)}, input {port}"):
        if graph.nodes.type[node] != names.FLOW_NODE or not graph.nodes.input_count[node]:
            raise GraphError("Only the input of a flow node can be batched.")
        port = whole("The input", port, 0, int(graph.nodes.input_count[node]) - 1)
        inserted = {batch_node_name(graph.nodes.name[node], kind, port) for kind in KINDS}
        if any(graph.nodes.name[producer] in inserted for producer in graph.incoming.of(node)):
            raise GraphError("Its batch node is already in place. Change the graph from before compiling.")
        asked = tensor_attrs(batch)
    details = graph.details(node)
    stale = {*IGNORED_ATTRS, *(attr for kind in KINDS for attr in kind.TENSOR_ATTRS.values())}
    kept = {name: value for name, value in details.input_attrs.get(port, {}).items() if name not in stale}
    return with_details(graph, {node: details._replace(input_attrs={**details.input_attrs, port: kept | asked})})
