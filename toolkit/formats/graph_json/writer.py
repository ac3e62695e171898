"""Writing Graph JSON. Each field becomes a column of text, and a node is its row of those."""

import base64
import json
import math
from collections.abc import Callable, Iterable, Mapping
from json.encoder import encode_basestring
from typing import Any

import numpy as np

from toolkit.formats import recurring
from toolkit.formats.json_text import parse_json
from toolkit.formats.listed_inputs import ListedInputs, listed_inputs
from toolkit.gc_pause import gc_paused
from toolkit.graph import attributes
from toolkit.graph.arrays import NONE, Array, arange, lookup
from toolkit.graph.column import Column, objects
from toolkit.graph.data import UNSET, GraphData
from toolkit.graph.edges import CONTROL
from toolkit.graph.orders import is_topological
from toolkit.graph.source import Attrs, InputKind, NodeDetails
from toolkit.graph.tensors import Tensor


def _as_json_type(value: Any) -> Any:
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, np.generic):
        return value.item()
    return dict(value) if isinstance(value, Mapping) else list(value)


dumps = json.JSONEncoder(ensure_ascii=False, check_circular=False, default=_as_json_type).encode


def encode(value: Any) -> Any:
    """Copy an attribute value into the types of JSON."""
    return parse_json(dumps(value))


def _field(key: str, value: Any) -> str:
    """Return a field with the comma before it. An empty one is left out."""
    return f', "{key}": {dumps(value)}' if value else ""


def _described(tensor: Tensor | None, attrs: Attrs | None) -> dict[str, Any]:
    output: dict[str, Any] = {}
    if tensor is not None:
        if tensor.origin_shape is not None or tensor.origin_dtype:
            attrs = tensor.origin_attrs(attrs or {})
        output = {"shape": tensor.shape, "dtype": tensor.dtype}
        output |= {"format": tensor.format} if tensor.format else {}
        output |= {"shape_range": tensor.shape_range} if tensor.shape_range else {}
    return output | ({"attrs": attrs} if attrs else {})


def _outputs(tensors: Iterable[Tensor | None], attrs: Mapping[int, Attrs] | None) -> str:
    by_port = attrs or {}
    return _field("outputs", [_described(tensor, by_port.get(port)) for port, tensor in enumerate(tensors)])


def _input_tensors(tensors: Iterable[Tensor | None]) -> str:
    return _field("input_tensors", {port: _described(own, None) for port, own in enumerate(tensors) if own is not None})


def _details(details: NodeDetails, links: list[int] | None) -> str:
    attrs = dict(details.attrs)
    attrs.pop(attributes.LINK_ORDER, None)
    if links:
        attrs[attributes.LINK_ORDER] = links
    text = _field("input_attrs", {port: own for port, own in details.input_attrs.items() if own})
    text += _field("attrs", attrs)
    if details.memory:
        text += f', "memory": {dumps({key: numbers for key, numbers in details.memory._asdict().items() if numbers})}'
    return text


def _numbers(column: Array, write: Callable[[Any], str]) -> Column:
    return recurring.converted(recurring.by_number(column), write)


def _number_field(key: str, column: Array, default: int) -> Column:
    return _numbers(column, lambda number: "" if number == default else f', "{key}": {number!r}')


def _costs(graph: GraphData) -> Column:
    nodes = graph.nodes
    times = _numbers(nodes.cost_us, lambda us: "" if math.isnan(us) else f', "cost": {{"us": {us!r}')
    optional = [_number_field(key, getattr(nodes, key), 0) for key in ("cube", "vector", "memory_us")]
    return recurring.combined(lambda time, *rest: time and f"{time}{''.join(rest)}}}", times, *optional)


class NodeFields:
    """The fields of every node but its name, inputs and subgraphs, each as text that starts with a comma."""

    def __init__(self, graph: GraphData, link_orders: Column) -> None:
        nodes = graph.nodes
        details = recurring.details_of(graph, arange(len(graph)))
        output_attrs = recurring.converted(details, lambda own: own.output_attrs)
        output_attrs = output_attrs.take(np.where(output_attrs.where(), arange(len(graph)), NONE))
        self.type = recurring.converted(nodes.type, lambda type: _field("type", type))
        self.others = [
            recurring.converted(nodes.engine, lambda engine: _field("engine", engine)),
            recurring.combined(_outputs, recurring.grouped(nodes.tensors, graph.output_start), output_attrs),
            recurring.combined(_details, details, link_orders),
            _number_field("partition", nodes.partition, UNSET),
            _number_field("stream", nodes.stream, UNSET),
            _costs(graph),
        ]
        has_input_tensors = bool(nodes.input_tensors.present.any())
        if has_input_tensors:
            own_inputs = recurring.grouped(nodes.input_tensors, graph.input_start)
            self.others.insert(2, recurring.converted(own_inputs, _input_tensors))
        has_memory = any(own.memory for own in details.values)
        self.needs_format_2 = has_input_tensors or has_memory or bool(nodes.memory_us.any())


def joined(*columns: Column | Iterable[str]) -> list[str]:
    """Join the text of each row."""
    texts = [
        column.decode("").tolist() if isinstance(column, Column) else column
        for column in columns
        if not isinstance(column, Column) or any(column.values)
    ]
    return list(map("".join, zip(*texts, strict=False)))


def quoted_names(graph: GraphData) -> list[str]:
    return list(map(encode_basestring, graph.nodes.name.decode().tolist()))


def _inputs(graph: GraphData, listed: ListedInputs, quoted: list[str]) -> list[str]:
    producers = lookup(graph.edges.src, listed.edge).tolist()
    ports = lookup(graph.edges.port, listed.edge, 0)
    names = [*(name[1:-1] for name in quoted), ""]  # NONE picks the last
    before = np.where(ports == CONTROL, '"^', '"').tolist()
    after = _numbers(
        np.where(listed.edge == NONE, CONTROL, ports), lambda port: '"' if port == CONTROL else f':{port}"'
    )
    entries = joined(before, map(names.__getitem__, producers), after)
    return [f', "inputs": [{", ".join(own)}]' if own else "" for own in recurring.runs(entries, listed.start)]


def graph_fields(graph: GraphData, row: int) -> dict[str, Any]:
    """Return the fields of a graph, except for its nodes."""
    graphs = graph.graphs
    attrs = {"attrs": graphs.attrs[row]} if graphs.attrs[row] else {}
    return {"name": graphs.name[row], "dynamic": bool(graphs.dynamic[row]), **attrs}


def model_fields(graph: GraphData) -> dict[str, Any]:
    """Return the fields that only the root graph has, except for the format."""
    source = graph.source
    about = {
        "model_attrs": source.model_attrs,
        "notes": source.notes,
        # It only decides how a list that is not topological gets sorted.
        "from_compiler": source.from_compiler and not is_topological(graph),
        "origin": None if source.kind == InputKind.GRAPH_JSON else source.kind.value,
        "options": source.options,
    }
    return {key: value for key, value in about.items() if value}


@gc_paused()
def to_text(graph: GraphData) -> str:
    """Return Graph JSON with one root node per line."""
    listed = listed_inputs(graph)
    fields = NodeFields(graph, listed.link_orders())
    names = quoted_names(graph)
    # Each node's text is left open at both ends, where the separators go.
    nodes = objects(joined(names, fields.type, _inputs(graph, listed, names), *fields.others))

    def list_nodes(row: int, separator: str) -> str:
        members = nodes[graph.members.of(row)].tolist()
        nodes[graph.members.of(row)] = ""  # or deep nesting would hold the text once per level
        return '{"name": ' + f'}}{separator}{{"name": '.join(members) + "}" if members else ""

    # A node stands before those that are nested in it, so the innermost graphs are complete first.
    for parent in np.flatnonzero(graph.has_subgraphs)[::-1].tolist():
        subgraphs = (
            f'{dumps(graph_fields(graph, row))[:-1]}, "nodes": [{list_nodes(row, ", ")}]}}'
            for row in graph.subgraphs.of(parent).tolist()
        )
        nodes[parent] += f', "subgraphs": [{", ".join(subgraphs)}]'
    about = model_fields(graph)
    version = 2 if fields.needs_format_2 or about.keys() & {"origin", "options"} else 1
    header = dumps({"format": version, **about, **graph_fields(graph, 0)})
    lines = list_nodes(0, ",\n  ")
    return f'{header[:-1]},\n "nodes": [\n  {lines}]}}\n'


@gc_paused()
def to_dict(graph: GraphData) -> dict[str, Any]:
    """Return the Graph JSON object of a model."""
    return dict(parse_json(to_text(graph)))
