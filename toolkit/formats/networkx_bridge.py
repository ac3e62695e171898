"""networkx graphs, read and written by way of Graph JSON.

A node holds the fields of a Graph JSON node, with edges in place of `inputs`. A nested node names its `graph`, which
the owner lists in `subgraphs`.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from itertools import count
from typing import Any

import networkx as nx
import numpy as np

from toolkit.errors import FormatError, ToolkitError
from toolkit.formats import graph_json
from toolkit.gc_pause import gc_paused
from toolkit.graph import attributes
from toolkit.graph.arrays import NONE
from toolkit.graph.builder import MAX_PORT
from toolkit.graph.data import GraphData
from toolkit.graph.edges import CONTROL
from toolkit.graph.names import NodeNames

PLACE = "networkx graph"
DEFAULT_NAME = "graph"
_GRAPH_FIELDS = ("dynamic", "attrs", "model_attrs", "notes", "origin", "options")
_NODE_FIELDS = ("type", "engine", "outputs", "input_tensors", "input_attrs", "attrs", "partition", "stream", "cost")

Item = dict[str, Any]


@gc_paused()
def to_networkx(data: GraphData) -> nx.MultiDiGraph[str]:
    """Return all nodes under the names that views show, in model order."""
    root = graph_json.to_dict(data)
    ids = NodeNames(data).shown.tolist()
    if len(set(ids)) < len(ids):  # a node can itself be called "<graph>::<name>"
        ids = [f"{shown}#{node}" for node, shown in enumerate(ids)]
    result: nx.MultiDiGraph[str] = nx.MultiDiGraph()
    result.graph.update({key: root[key] for key in ("name", *_GRAPH_FIELDS) if key in root})
    links: list[list[int]] = []
    pending = [(root["name"], item) for item in reversed(root["nodes"])]
    while pending:
        graph_name, item = pending.pop()
        for nested in reversed(item.get("subgraphs", ())):
            pending += [(nested["name"], inner) for inner in reversed(nested.pop("nodes"))]
        ports = [text for text in item.pop("inputs", ()) if not text.startswith("^")]
        if ports and not ports[-1]:
            item["input_count"] = len(ports)
        node = ids[len(links)]
        links.append(item.get("attrs", {}).pop(attributes.LINK_ORDER, []))
        result.add_node(node, graph=graph_name, **{key: value for key, value in item.items() if value != {}})

    edges = data.edges.take(data.incoming.edge)
    input_count = data.nodes.input_count.tolist()
    control_rank = [count() for _ in ids]
    written = []
    for src, port, dst, slot in zip(*(column.tolist() for column in edges), strict=True):
        if port == CONTROL:
            position = input_count[dst] + next(control_rank[dst])
            fields = {"control": True, "order": position}
        else:
            position = slot
            fields = {"control": False, "output": port, "input": slot}
        written.append((ids[src], ids[dst], fields | ({"link": links[dst][position]} if links[dst] else {})))
    result.add_edges_from(written)
    return result


def _plain(value: Any, depth: int = 0) -> Any:
    """Turn tuples and numpy's types, which are common on networkx nodes, into those of JSON."""
    if isinstance(value, (np.generic, np.ndarray)):
        return value.tolist()
    if depth > 2 * graph_json.MAX_ATTR_NESTING:
        return None  # which the reader refuses
    if isinstance(value, Mapping):
        return {key: _plain(item, depth + 1) for key, item in value.items()}
    return [_plain(item, depth + 1) for item in value] if isinstance(value, (list, tuple)) else value


def _number(fields: Mapping[str, Any], key: str, node: Hashable, default: int = NONE) -> int:
    value = fields.get(key)
    if value is None:
        return default
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)) or not 0 <= value <= MAX_PORT:
        cause = f"{key!r} must be a whole number from 0 to {MAX_PORT:,}, not {value!r:.60}."
        raise FormatError(f"{PLACE}: node {node!r} or an edge into it: {cause}")
    return int(value)


def _inputs(graph: nx.DiGraph[Any], node: Hashable, names: Mapping[Hashable, str]) -> list[tuple[str, int]]:
    """Return the node's Graph JSON inputs, each with its link order."""
    ports: dict[int, tuple[str, int]] = {}
    unplaced, controls = [], []
    for producer, _, edge in graph.in_edges(node, data=True):
        link = _number(edge, "link", node)
        if edge.get("control"):
            controls.append((_number(edge, "order", node, MAX_PORT), (f"^{names[producer]}", link)))
            continue
        entry = (f"{names[producer]}:{_number(edge, 'output', node, 0)}", link)
        port = _number(edge, "input", node)
        if port == NONE:
            unplaced.append(entry)
        elif ports.setdefault(port, entry) is not entry:
            raise FormatError(f"{PLACE}: node {node!r}: input {port} is fed by {ports[port][0]!r} and by {entry[0]!r}.")
    ports.update(zip((port for port in count() if port not in ports), unplaced, strict=False))
    size = max(max(ports, default=NONE) + 1, _number(graph.nodes[node], "input_count", node))
    controls.sort(key=lambda control: control[0])
    return [ports.get(port, ("", NONE)) for port in range(size)] + [entry for _, entry in controls]


def _read_node(graph: nx.DiGraph[Any], node: Hashable, names: Mapping[Hashable, str]) -> Item:
    fields = graph.nodes[node]
    if "inputs" in fields:
        raise FormatError(f"{PLACE}: node {node!r} has 'inputs'. Give them as edges.")
    inputs = _inputs(graph, node, names)
    item = {key: _plain(fields[key]) for key in (*_NODE_FIELDS, "subgraphs") if fields.get(key) is not None}
    if any(link != NONE for _, link in inputs) and isinstance(item.setdefault("attrs", {}), dict):
        item["attrs"][attributes.LINK_ORDER] = [link for _, link in inputs]
    return item | {"name": names[node], "inputs": [text for text, _ in inputs]}


def _nested_lists(items: Mapping[Hashable, Item], root: Item) -> dict[str, list[Item]]:
    """Return, by graph name, the node list that the nodes of that graph join."""
    lists = {root["name"]: root["nodes"]}
    for node, item in items.items():
        graphs = item.get("subgraphs", [])
        if not isinstance(graphs, list) or not all(
            isinstance(g, dict) and isinstance(g.get("name"), str) for g in graphs
        ):
            raise FormatError(f"{PLACE}: node {node!r}: 'subgraphs' must be a list such as [{{'name': 'body'}}].")
        for nested in (nested for nested in graphs if "nodes" not in nested):
            if nested["name"] in lists:
                raise FormatError(f"{PLACE}: node {node!r}: another graph is already named {nested['name']!r}.")
            lists[nested["name"]] = nested["nodes"] = []
    return lists


def _require_rooted(graph: nx.DiGraph[Any], homes: Mapping[Hashable, str], root_name: str) -> None:
    """A graph whose owner lies within it would be left out without a word."""
    nesting: nx.DiGraph[str] = nx.DiGraph()
    nesting.add_node(root_name)
    for node, fields in graph.nodes.items():
        nesting.add_edges_from((homes[node], nested["name"]) for nested in fields.get("subgraphs") or ())
    reached = nx.descendants(nesting, root_name) | {root_name}
    for node in (node for node, home in homes.items() if home not in reached):
        raise FormatError(f"{PLACE}: node {node!r}: its graph {homes[node]!r} is not a subgraph of the root graph.")


@gc_paused()
def from_networkx(graph: nx.DiGraph[Any]) -> GraphData:
    """Read a DiGraph or MultiDiGraph. Fields that mean nothing here, such as `pos` or `weight`, are ignored."""
    if not isinstance(graph, nx.DiGraph):
        raise FormatError(f"{PLACE}: expected a DiGraph or a MultiDiGraph, found {type(graph).__name__}.")
    root = {key: _plain(graph.graph[key]) for key in _GRAPH_FIELDS if key in graph.graph}
    root |= {"name": str(graph.name or DEFAULT_NAME), "nodes": []}
    names = {node: str(fields.get("name") or node) for node, fields in graph.nodes.items()}
    items = {node: _read_node(graph, node, names) for node in graph}
    lists = _nested_lists(items, root)
    homes = {node: str(fields.get("graph") or root["name"]) for node, fields in graph.nodes.items()}
    unlisted = set(homes.values()) - lists.keys()
    if len(unlisted) == 1 and root["name"] not in homes.values():  # the root was renamed
        homes = {node: root["name"] if home in unlisted else home for node, home in homes.items()}
    for node, item in items.items():
        if homes[node] not in lists:
            raise FormatError(f"{PLACE}: node {node!r}: no node lists its graph {homes[node]!r} in 'subgraphs'.")
        lists[homes[node]].append(item)
    for producer, consumer in graph.edges():
        if homes[producer] != homes[consumer]:
            graphs = f"{homes[producer]!r} and {homes[consumer]!r}"
            raise FormatError(f"{PLACE}: the edge {producer!r} -> {consumer!r} joins two graphs, {graphs}.")
    _require_rooted(graph, homes, root["name"])
    try:
        return graph_json.from_dict(root)
    except ToolkitError as error:
        raise type(error)(f"{PLACE}: {str(error).removeprefix('Graph JSON: ')}") from None
