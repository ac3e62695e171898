"""networkx graphs, read and written by way of Graph JSON.

A node holds the fields of a Graph JSON node, with edges in place of `inputs`. A nested node names its `graph`, which
the owner lists in `subgraphs`.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from itertools import chain, count, repeat
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from toolkit.errors import FormatError, ToolkitError
from toolkit.formats import graph_json, recurring
from toolkit.formats.graph_json import writer
from toolkit.formats.graph_json.fields import ABSENT, MAX_ATTR_NESTING, NODE_FIELDS, RECURRING_FIELDS, Node, is_int
from toolkit.formats.json_text import parse_json
from toolkit.formats.listed_inputs import ListedInputs, listed_inputs
from toolkit.gc_pause import gc_paused
from toolkit.graph import attributes
from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Ints,
    arange,
    filled,
    ints,
    last_by,
    lookup,
    offsets,
    rank_in_run,
    rows,
    run_starts,
    sort_order,
)
from toolkit.graph.builder import MAX_PORT
from toolkit.graph.column import Column, objects
from toolkit.graph.data import GraphData
from toolkit.graph.edges import CONTROL
from toolkit.graph.names import NodeNames
from toolkit.graph.source import NodeMemory

PLACE = "networkx graph"
DEFAULT_NAME = "graph"
_GRAPH_FIELDS = ("dynamic", "attrs", "model_attrs", "notes", "from_compiler", "origin", "options")
_MAX_INPUTS = 20 * MAX_PORT
_PLAIN_TYPES = frozenset({str, int, float, bool, type(None)})


def _node_fields(data: GraphData, listed: ListedInputs) -> list[dict[str, Any]]:
    graph_names = objects([f'{{"graph": {writer.dumps(name)}, "name": ' for name in data.graphs.name])
    fields = writer.NodeFields(data, Column.absent(len(data)))
    texts = writer.joined(Column(data.nodes.graph, graph_names), writer.quoted_names(data), fields.type, *fields.others)
    nodes: list[dict[str, Any]] = parse_json(f"[{'}, '.join(texts)}}}]") if texts else []
    subgraphs = writer.encode([writer.graph_fields(data, row) for row in range(1, len(data.graphs.name))])
    for parent, subgraph in zip(data.graphs.parent[1:].tolist(), subgraphs, strict=True):
        nodes[parent].setdefault("subgraphs", []).append(subgraph)
    count = data.nodes.input_count
    with_inputs = rows(count > 0)
    for node in with_inputs[listed.edge[(listed.start[:-1] + count - 1)[with_inputs]] == NONE].tolist():
        nodes[node]["input_count"] = int(count[node])
    return nodes


def _edge_fields(data: GraphData, listed: ListedInputs, connected: Ints) -> list[dict[str, Any]]:
    edges = data.edges.take(listed.edge[connected])
    positions = connected - listed.start[edges.dst]
    fields = [
        {"control": True, "order": position}
        if port == CONTROL
        else {"control": False, "output": port, "input": position}
        for port, position in zip(edges.port.tolist(), positions.tolist(), strict=True)
    ]
    if listed.link is not None:
        for own, link in zip(fields, listed.link[connected].tolist(), strict=True):
            own["link"] = link
    return fields


@gc_paused()
def to_networkx(data: GraphData) -> nx.MultiDiGraph[str]:
    """Return all nodes under the names that views show, in model order."""
    ids = NodeNames(data).shown.tolist()
    if len(data.graphs.name) > 1 and len(set(ids)) < len(ids):  # a node can itself be called "<graph>::<name>"
        ids = [f"{shown}#{node}" for node, shown in enumerate(ids)]
    listed = listed_inputs(data)
    connected = rows(listed.edge != NONE)
    edges = data.edges.take(listed.edge[connected])
    successors: list[dict[str, Any]] = [{} for _ in ids]
    predecessors: list[dict[str, Any]] = [{} for _ in ids]
    for src, dst, fields in zip(
        edges.src.tolist(), edges.dst.tolist(), _edge_fields(data, listed, connected), strict=True
    ):
        parallel = predecessors[dst].get(ids[src])
        if parallel:
            parallel[len(parallel)] = fields
        else:
            predecessors[dst][ids[src]] = successors[src][ids[dst]] = {0: fields}

    result: Any = nx.MultiDiGraph()
    root = writer.model_fields(data) | writer.graph_fields(data, 0)
    result.graph.update({key: writer.encode(root[key]) for key in ("name", *_GRAPH_FIELDS) if key in root})
    # The dicts of dicts that networkx documents for subclasses. `add_edges_from` alone takes longer than all else here.
    result._node.update(zip(ids, _node_fields(data, listed), strict=True))
    result._succ.update(zip(ids, successors, strict=True))
    result._pred.update(zip(ids, predecessors, strict=True))
    return result  # type: ignore[no-any-return]


def _plain(value: Any, depth: int = 0) -> Any:
    """Turn tuples and numpy's types, which are common on networkx nodes, into those of JSON."""
    if type(value) in _PLAIN_TYPES:
        return value
    if isinstance(value, (np.generic, np.ndarray)):
        return value.tolist()
    if depth > 2 * MAX_ATTR_NESTING:
        return None  # which the reader refuses
    if isinstance(value, (list, tuple)):
        return [item if type(item) in _PLAIN_TYPES else _plain(item, depth + 1) for item in value]
    if isinstance(value, (dict, Mapping)):
        return {key: item if type(item) in _PLAIN_TYPES else _plain(item, depth + 1) for key, item in value.items()}
    return value


def _is_memory(value: Any) -> bool:
    """Users also keep figures of their own under this name, which are ignored."""
    return isinstance(value, dict) and not value.keys().isdisjoint(NodeMemory._fields)


def _values(items: list[Any], key: str) -> list[Any]:
    return list(map(dict.get, items, repeat(key)))


def _plain_values(items: list[Any], key: str) -> list[Any]:
    values = _values(items, key)
    return values if set(map(type, values)) <= _PLAIN_TYPES else list(map(_plain, values))


def _dicts(mappings: Iterable[Any]) -> list[Any]:
    """A subclass of a networkx graph may hold other mappings."""
    items = list(mappings)
    return items if set(map(type, items)) <= {dict} else list(map(dict, items))


class _Links(NamedTuple):
    """The edges of a networkx graph, by consumer."""

    src: Ints
    dst: Ints
    fields: list[Any]


class _Reader:
    def __init__(self, graph: Any) -> None:
        # These are the dicts behind `graph.nodes` and `graph.pred`, which would wrap each entry in a view.
        self.ids: list[Hashable] = list(graph._node)
        self.fields: list[Any] = _dicts(graph._node.values())
        self.keys = set(chain.from_iterable(self.fields))
        names = [name.tolist() if isinstance(name, np.ndarray) else name for name in _values(self.fields, "name")]
        self.names = [str(name or id) for name, id in zip(names, self.ids, strict=True)]
        producers = _dicts(map(graph._pred.__getitem__, self.ids))
        row_of = dict(zip(self.ids, count()))
        src = ints(list(map(row_of.__getitem__, chain.from_iterable(producers))))
        dst = np.repeat(arange(len(self.ids)), ints(list(map(len, producers))))
        fields = _dicts(chain.from_iterable(map(dict.values, producers)))
        if graph.is_multigraph():
            parallel = ints(list(map(len, fields)))
            src = np.repeat(src, parallel)
            dst = np.repeat(dst, parallel)
            fields = _dicts(chain.from_iterable(map(dict.values, fields)))
        self.edges = _Links(src, dst, fields)

    def error(self, node: Any, cause: str) -> FormatError:
        return FormatError(f"{PLACE}: node {self.ids[node]!r}{cause}")

    def _numbers(self, items: list[Any], key: str, nodes: Array, default: int = NONE) -> Ints:
        """Read a field of edges or nodes. `nodes` holds the node to blame for each item."""
        values = _plain_values(items, key)
        distinct = recurring.by_identity(values)
        is_wrong = distinct.where(lambda value: value is not None and not is_int(value, 0, MAX_PORT))
        if is_wrong.any():
            cause = f"{key!r} must be a whole number from 0 to {MAX_PORT:,}, not {values[is_wrong.argmax()]!r:.60}."
            raise self.error(nodes[is_wrong.argmax()], f" or an edge into it: {cause}")
        return distinct.map(lambda value: default if value is None else value, default, np.int32)

    def _edge_numbers(self, chosen: Ints, key: str, default: int = NONE) -> Ints:
        items = list(map(self.edges.fields.__getitem__, chosen.tolist()))
        return self._numbers(items, key, self.edges.dst[chosen], default)

    def _data_ports(self, data: Ints, texts: Array) -> Ints:
        """Return the input port of each data edge. Those that name none take the free ones in turn."""
        dst = self.edges.dst[data]
        ports = self._edge_numbers(data, "input")
        placed = rows(ports != NONE)
        placed = placed[sort_order(dst[placed], ports[placed])]
        is_taken = ~run_starts(dst[placed], ports[placed])
        if is_taken.any():
            first, second = placed[is_taken.argmax() - 1 :][:2]
            feeders = f"{texts[data[first]]!r} and by {texts[data[second]]!r}"
            raise self.error(dst[first], f": input {ports[first]} is fed by {feeders}.")
        unplaced = rows(ports == NONE)
        rank = rank_in_run(run_starts(dst[unplaced]))
        # A free port lies above those taken ports that have no more free ports below them than it has.
        node_key = dst.astype(np.int64) << 32
        free_below = node_key[placed] + ports[placed] - rank_in_run(run_starts(dst[placed]))
        taken_below = free_below.searchsorted(node_key[unplaced] + rank, "right")
        ports[unplaced] = rank + taken_below - free_below.searchsorted(node_key[unplaced])
        return ports

    def inputs(self) -> tuple[list[list[str]], Ints, Ints]:
        """Return each node's Graph JSON inputs, the link of every input, and where each node's start among those."""
        src, dst, fields = self.edges
        is_control: Bools = np.fromiter(map(bool, _plain_values(fields, "control")), np.bool_, len(fields))
        data = rows(~is_control)
        control = rows(is_control)
        texts = objects(self.names)[src]
        texts[control] = "^" + texts[control]
        outputs = recurring.by_number(self._edge_numbers(data, "output", 0))
        texts[data] += recurring.converted(outputs, ":{}".format).decode()

        nodes = arange(len(self.ids))
        position = filled(len(fields))
        position[data] = self._data_ports(data, texts)
        input_count = last_by(dst[data], position[data], len(nodes)) + 1
        if "input_count" in self.keys:
            input_count = np.maximum(input_count, self._numbers(self.fields, "input_count", nodes))
        control = control[np.lexsort((self._edge_numbers(control, "order", MAX_PORT), dst[control]))]
        position[control] = input_count[dst[control]] + rank_in_run(run_starts(dst[control]))
        sizes = input_count + np.bincount(dst[control], minlength=len(nodes))
        if sizes.sum() > _MAX_INPUTS:
            raise FormatError(f"{PLACE}: its nodes have more than {_MAX_INPUTS:,} inputs in all, the limit.")
        start = offsets(sizes)
        edge = filled(start[-1])
        edge[start[dst] + position] = arange(len(fields))
        links = self._numbers(fields, "link", dst)
        return recurring.runs(lookup(texts, edge, "").tolist(), start), ints(lookup(links, edge)), start

    def _column(self, key: str) -> Any:
        if key not in self.keys:
            return repeat(ABSENT)
        # The reader converts recurring fields, each distinct value once.
        values = _values(self.fields, key) if key in RECURRING_FIELDS else _plain_values(self.fields, key)
        if key == "memory":
            values = [value if _is_memory(value) else None for value in values]
        return [ABSENT if value is None else value for value in values]

    def nodes(self) -> list[Any]:
        if "inputs" in self.keys:
            node = next(node for node, fields in enumerate(self.fields) if "inputs" in fields)
            raise self.error(node, " has 'inputs'. Give them as edges.")
        inputs, links, start = self.inputs()
        given: dict[str, Any] = {"name": self.names, "inputs": inputs}
        nodes = list(map(Node, *(given[key] if key in given else self._column(key) for key in NODE_FIELDS)))
        has_links = np.diff(offsets(links != NONE)[start]) > 0
        link_orders = recurring.runs(links.tolist(), start) if has_links.any() else []
        for row in rows(has_links).tolist():
            attrs = {} if nodes[row].attrs is ABSENT else nodes[row].attrs
            if isinstance(attrs, Mapping):
                nodes[row].attrs = {**attrs, attributes.LINK_ORDER: link_orders[row]}
        return nodes

    def _nested_lists(self, nodes: list[Any], root: dict[str, Any]) -> dict[str, list[Any]]:
        """Return, by graph name, the node list that the nodes of that graph join."""
        lists = {root["name"]: root["nodes"]}
        for row, graphs in _owners(nodes) if "subgraphs" in self.keys else ():
            if not isinstance(graphs, list) or not all(
                isinstance(nested, dict) and isinstance(nested.get("name"), str) for nested in graphs
            ):
                raise self.error(row, ": 'subgraphs' must be a list such as [{'name': 'body'}].")
            for nested in (nested for nested in graphs if "nodes" not in nested):
                if nested["name"] in lists:
                    raise self.error(row, f": another graph is already named {nested['name']!r}.")
                lists[nested["name"]] = nested["nodes"] = []
        return lists

    def nest(self, nodes: list[Any], root: dict[str, Any]) -> None:
        """Put each node into the list of its graph."""
        lists = self._nested_lists(nodes, root)
        names = [str(name or root["name"]) for name in _plain_values(self.fields, "graph")]
        homes = recurring.by_key(names, names)
        unlisted = set(homes.values) - lists.keys()
        if len(unlisted) == 1 and root["name"] not in set(homes.values):  # the root was renamed
            homes = recurring.converted(homes, lambda home: root["name"] if home in unlisted else home)
        is_lost = ~homes.isin(lists)
        if is_lost.any():
            node = is_lost.argmax()
            raise self.error(node, f": no node lists its graph {homes[node]!r} in 'subgraphs'.")
        for home, node in zip(homes.decode().tolist(), nodes, strict=True):
            lists[home].append(node)
        self._require_inner_edges(homes)
        if len(lists) > 1:
            self._require_rooted(nodes, homes, root["name"])

    def _require_inner_edges(self, homes: Column) -> None:
        src, dst, _ = self.edges
        crosses = homes.codes[src] != homes.codes[dst]
        if crosses.any():
            producer = src[crosses.argmax()]
            consumer = dst[crosses.argmax()]
            edge = f"the edge {self.ids[producer]!r} -> {self.ids[consumer]!r}"
            raise FormatError(f"{PLACE}: {edge} joins two graphs, {homes[producer]!r} and {homes[consumer]!r}.")

    def _require_rooted(self, nodes: list[Any], homes: Column, root_name: str) -> None:
        """A graph whose owner lies within it would be left out without a word."""
        nesting: nx.DiGraph[str] = nx.DiGraph()
        nesting.add_node(root_name)
        nesting.add_edges_from((homes[row], nested["name"]) for row, graphs in _owners(nodes) for nested in graphs)
        is_cut_off = ~homes.isin(nx.descendants(nesting, root_name) | {root_name})
        if is_cut_off.any():
            node = is_cut_off.argmax()
            raise self.error(node, f": its graph {homes[node]!r} is not a subgraph of the root graph.")


def _owners(nodes: list[Any]) -> list[tuple[int, Any]]:
    return [(row, node.subgraphs) for row, node in enumerate(nodes) if node.subgraphs is not ABSENT]


@gc_paused()
def from_networkx(graph: nx.DiGraph[Any]) -> GraphData:
    """Read a DiGraph or MultiDiGraph. Fields that mean nothing here, such as `pos` or `weight`, are ignored."""
    if not isinstance(graph, nx.DiGraph):
        raise FormatError(f"{PLACE}: expected a DiGraph or a MultiDiGraph, found {type(graph).__name__}.")
    root = {key: _plain(graph.graph[key]) for key in _GRAPH_FIELDS if key in graph.graph}
    root |= {"name": str(graph.name or DEFAULT_NAME), "nodes": []}
    reader = _Reader(graph)
    reader.nest(reader.nodes(), root)
    try:
        return graph_json.from_dict(root, plain=_plain)
    except ToolkitError as error:
        raise type(error)(f"{PLACE}: {str(error).removeprefix('Graph JSON: ')}") from None
