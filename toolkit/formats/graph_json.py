"""Graph JSON, the project's own format. docs/graph-json.md describes it."""

import base64
import binascii
import json
import math
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from toolkit.errors import FormatError, did_you_mean
from toolkit.gc_pause import gc_paused
from toolkit.graph import attributes
from toolkit.graph.arrays import NONE, Ints, group_by, positions_in, rank_in_run, run_starts, sort_order
from toolkit.graph.builder import NO_COST, Cost, GraphBuilder, Input
from toolkit.graph.data import UNSET, GraphData
from toolkit.graph.edges import CONTROL
from toolkit.graph.engines import ENGINES
from toolkit.graph.orders import is_topological
from toolkit.graph.source import Attrs, InputKind, NodeDetails, NodeMemory, Source
from toolkit.graph.tensors import ELEMENT_BITS, Tensor
from toolkit.progress import progress_bar

FORMATS = (1, 2)
"""Format 2 adds `origin`, `options`, `input_tensors`, `memory` and `memory_us`. Other graphs are format 1."""
MAX_ATTR_NESTING = 50
_INT32_MAX = 2**31 - 1
_NO_DETAILS = NodeDetails({})

_GRAPH_FIELDS = {"format": int, "name": str, "dynamic": bool, "attrs": dict, "nodes": list}
_ROOT_FIELDS = {**_GRAPH_FIELDS, "model_attrs": dict, "notes": list, "from_compiler": bool}
_ROOT_FIELDS |= {"origin": str, "options": dict}
_NODE_FIELDS = {
    **{"name": str, "type": str, "inputs": list, "engine": str, "outputs": list, "input_attrs": dict},
    **{"attrs": dict, "subgraphs": list, "partition": int, "stream": int, "cost": dict, "input_tensors": dict},
    "memory": dict,
}
_OUTPUT_FIELDS = {"shape": list, "dtype": str, "format": str, "shape_range": list, "attrs": dict}
_TYPE_NAMES = {int: "an integer", str: "a string", bool: "true or false", dict: "an object", list: "a list"}


class _Fault(Exception):
    """What is wrong with one graph or node. The reader adds where."""


def _check_fields(item: Any, fields: Mapping[str, type], required: Collection[str] = ()) -> None:
    if not isinstance(item, dict):
        raise _Fault(f"expected an object, found {item!r:.60}.")
    for key, value in item.items():
        if type(value) is not fields.get(key):
            if key not in fields:
                raise _Fault(f"unknown field {key!r}.{did_you_mean(str(key), fields)}")
            if not isinstance(value, fields[key]) or isinstance(value, bool):
                raise _Fault(f"{key!r} must be {_TYPE_NAMES[fields[key]]}, not {value!r:.60}.")
    for key in required:
        if key not in item:
            raise _Fault(f"{key!r} is missing.")


def _is_int(value: Any, low: int = -(2**63), high: int = 2**63 - 1) -> bool:
    return type(value) is int and low <= value <= high


def _decode(value: Any, depth: int = 0) -> Any:
    """Copy an attribute value, turning ``{"bytes": base64}`` into bytes."""
    if isinstance(value, (str, int, float, bytes)):
        return value
    if depth > MAX_ATTR_NESTING:
        raise _Fault(f"an attribute is nested more than {MAX_ATTR_NESTING} deep, the limit.")
    if isinstance(value, (list, tuple)):
        return [_decode(item, depth + 1) for item in value]
    if not isinstance(value, dict) or not all(isinstance(key, str) for key in value):
        raise _Fault(f"{value!r:.60} is not an attribute value.")
    if depth and len(value) == 1 and isinstance(value.get("bytes"), str):
        try:
            return base64.b64decode(value["bytes"], validate=True)
        except (binascii.Error, ValueError) as error:
            raise _Fault(f"an attribute's bytes are not base64: {error}.") from None
    return {key: _decode(item, depth + 1) for key, item in value.items()}


def encode(value: Any) -> Any:
    """Copy an attribute value into the types of JSON."""
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    return [encode(item) for item in value] if isinstance(value, (list, tuple)) else value


def _read_input(text: Any) -> Input:
    if not isinstance(text, str):
        raise _Fault(f"an input must be a string such as 'producer:0', not {text!r:.60}.")
    if text.startswith("^"):
        return text[1:], CONTROL
    producer, colon, port = text.rpartition(":")
    return (producer, int(port)) if colon and port.isdecimal() and len(port) < 20 else (text, 0)


def _read_output(output: Any) -> Tensor | None:
    _check_fields(output, _OUTPUT_FIELDS)
    if "shape" not in output:
        return None
    shape = output["shape"]
    dtype = output.get("dtype", "float")
    bounds = output.get("shape_range", ())
    if not all(map(_is_int, shape)):
        raise _Fault(f"a shape must be a list of integers, not {shape!r:.60}.")
    if dtype not in ELEMENT_BITS:
        raise _Fault(f"unknown dtype {dtype!r}.{did_you_mean(dtype.lower().removeprefix('dt_'), ELEMENT_BITS)}")
    if not all(isinstance(pair, (list, tuple)) and len(pair) == 2 and all(map(_is_int, pair)) for pair in bounds):
        raise _Fault(f"a shape_range must be a list of [low, high] pairs, not {bounds!r:.60}.")
    tensor = Tensor(tuple(shape), dtype, output.get("format", ""), tuple(map(tuple, bounds)))
    return tensor.with_origin(output["attrs"]) if "attrs" in output else tensor


def _read_input_tensors(by_port: dict[Any, Any]) -> dict[int, Tensor]:
    tensors = {}
    for port, described in by_port.items():
        tensor = _read_output(described)
        if tensor is None or not str(port).isdecimal() or len(str(port)) > 18:
            raise _Fault(f"input_tensors maps port numbers to objects with a shape; found {by_port!r:.80}.")
        tensors[int(port)] = tensor
    return tensors


def _is_time(us: Any) -> TypeGuard[float]:
    return isinstance(us, (int, float)) and not isinstance(us, bool) and 0 <= us <= 1e9


def _read_cost(cost: dict[str, Any]) -> Cost:
    us = cost.get("us")
    cube = cost.get("cube", 0)
    vector = cost.get("vector", 0)
    memory_us = cost.get("memory_us", 0)
    if cost.keys() - Cost._fields or not _is_time(us):
        raise _Fault(
            f"a cost has 'us' from 0 to 1e9, and may have 'cube', 'vector' and 'memory_us'; found {cost!r:.80}."
        )
    if not _is_time(memory_us):
        raise _Fault(f"a cost's 'memory_us' is from 0 to 1e9; found {cost!r:.80}.")
    if not (_is_int(cube, 0, _INT32_MAX) and _is_int(vector, 0, _INT32_MAX)):
        raise _Fault(f"a cost's 'cube' and 'vector' count cores; found {cost!r:.80}.")
    return Cost(us, cube, vector, memory_us)


def _read_memory(memory: dict[str, Any]) -> NodeMemory:
    _check_fields(memory, dict.fromkeys(NodeMemory._fields, list))
    if not all(_is_int(number) for numbers in memory.values() for number in numbers):
        raise _Fault(f"the fields of 'memory' are lists of integers; found {memory!r:.80}.")
    return NodeMemory(**{name: list(numbers) for name, numbers in memory.items()})


def _read_details(node: dict[str, Any]) -> NodeDetails:
    input_attrs = node.get("input_attrs", {})
    if not all(str(port).isdecimal() and isinstance(attrs, dict) for port, attrs in input_attrs.items()):
        raise _Fault(f"input_attrs maps port numbers to objects; found {input_attrs!r:.80}.")
    output_attrs = {port: _decode(out["attrs"]) for port, out in enumerate(node.get("outputs", ())) if "attrs" in out}
    if not (input_attrs or output_attrs or "attrs" in node or "memory" in node):
        return _NO_DETAILS
    by_port = {int(port): _decode(attrs) for port, attrs in input_attrs.items()}
    memory = _read_memory(node["memory"]) if "memory" in node else None
    return NodeDetails(_decode(node.get("attrs", {})), by_port, output_attrs, memory)


def _read_node(builder: GraphBuilder, graph: int, node: Any, engines: Collection[str]) -> NodeDetails:
    _check_fields(node, _NODE_FIELDS, ("name", "type"))
    if not node["name"] or not node["type"]:
        raise _Fault("its name and type must not be empty.")
    engine = node.get("engine")
    partition = node.get("partition", UNSET)
    stream = node.get("stream", UNSET)
    if engine is not None and engine not in engines:
        raise _Fault(f"unknown engine {engine!r}.{did_you_mean(engine, engines) or f' Known: {sorted(engines)}.'}")
    if not _is_int(partition, UNSET, _INT32_MAX) or not (stream == UNSET or _is_int(stream, NONE, _INT32_MAX)):
        raise _Fault("its partition or stream is out of range.")
    outputs = [_read_output(output) for output in node.get("outputs", ())]
    details = _read_details(node)
    link_order = details.attrs.get(attributes.LINK_ORDER, ())
    if link_order != () and not attributes.has_kind(link_order, "a list of integers"):
        raise _Fault(f"{attributes.LINK_ORDER} must be a list of integers.")
    origin = builder.add_node(
        graph,
        node["name"],
        node["type"],
        [_read_input(text) for text in node.get("inputs", ())],
        details.attrs,
        outputs,
        engine=engine,
        link_order=link_order,
        partition=partition,
        stream=stream,
        cost=_read_cost(node["cost"]) if "cost" in node else NO_COST,
    )
    if "input_tensors" in node:
        builder.add_input_tensors(origin, _read_input_tensors(node["input_tensors"]))
    return details


def _read_graph(builder: GraphBuilder, graph: Any, parent: int, place: str) -> int:
    where = "the root graph" if parent == NONE else "a subgraph"
    try:
        if isinstance(graph, dict) and graph.get("format", 1) not in FORMATS:
            raise _Fault(f"format {graph['format']!r} is unknown. This release reads formats 1 and 2.")
        _check_fields(graph, _ROOT_FIELDS if parent == NONE else _GRAPH_FIELDS, ("name", "nodes"))
        where = f"graph {graph['name']!r}"
        attrs = _decode(graph.get("attrs", {}))
    except _Fault as fault:
        raise FormatError(f"{place}: {where}: {fault}") from None
    dynamic = graph.get("dynamic", bool(attrs.get(attributes.UNKNOWN_FLAG)))
    return builder.add_graph(graph["name"], parent, dynamic, attrs)


def _read_nodes(
    builder: GraphBuilder, row: int, graph: Any, engines: Collection[str], place: str
) -> Iterator[NodeDetails]:
    where = f"{place}: graph {graph['name']!r}"
    for position, node in enumerate(graph["nodes"]):
        try:
            yield _read_node(builder, row, node, engines)
        except _Fault as fault:
            name = repr(node["name"]) if isinstance(node, dict) and node.get("name") else f"number {position}"
            raise FormatError(f"{where}, node {name}: {fault}") from None
    lacking = [node["name"] for node in graph["nodes"] if "partition" not in node]
    if 0 < len(lacking) < len(graph["nodes"]):
        raise FormatError(f"{where}, node {lacking[0]!r}: has no partition, while other nodes do.")


def _read_source(root: dict[str, Any], place: str, path: Path | None, details: list[NodeDetails]) -> Source:
    try:
        model_attrs = _decode(root.get("model_attrs", {}))
    except _Fault as fault:
        raise FormatError(f"{place}: model_attrs: {fault}") from None
    kinds = [kind.value for kind in InputKind]
    origin = root.get("origin", InputKind.GRAPH_JSON.value)
    if origin not in kinds:
        raise FormatError(f"{place}: 'origin' must be one of {kinds}, not {origin!r:.60}.")
    options = dict(root.get("options", {}))
    if not all(isinstance(text, str) for pair in options.items() for text in pair):
        raise FormatError(f"{place}: 'options' maps GE's option names to strings; found {options!r:.80}.")
    notes = tuple(map(str, root.get("notes", ())))
    from_compiler = root.get("from_compiler", False)
    return Source(
        "Graph JSON", path, details, model_attrs, notes, from_compiler, kind=InputKind(origin), options=options
    )


@gc_paused()
def from_dict(root: Any, path: Path | None = None, engines: Collection[str] = ENGINES) -> GraphData:
    """Read a Graph JSON object. The result shares nothing with it."""
    place = str(path) if path else "Graph JSON"
    builder = GraphBuilder(place)
    pending = [(root, NONE)]
    details: list[NodeDetails] = []
    with progress_bar("nodes", None, unit_scale=True) as bar:
        for graph, parent in pending:
            row = _read_graph(builder, graph, parent, place)
            first = len(details)
            for node_details in _read_nodes(builder, row, graph, engines, place):
                details.append(node_details)
                bar.update()
            for origin, node in enumerate(graph["nodes"], first):
                if "subgraphs" in node:
                    pending += [(nested, origin) for nested in node["subgraphs"]]
    return builder.build(_read_source(root, place, path, details))


def link_orders(graph: GraphData) -> tuple[Ints, bool]:
    """Return each edge's place among the consumers of its port, and whether file order would lose any."""
    edges = graph.edges
    order = graph.outgoing.edge
    place = rank_in_run(run_starts(edges.src[order], edges.port[order]))[positions_in(order, len(order))]
    in_file_order = graph.incoming.edge
    implied = in_file_order[sort_order(edges.is_control[in_file_order], edges.port[in_file_order])]
    return place, not np.array_equal(group_by(edges.src, len(graph), implied).items, order)


def _write_output(tensor: Tensor | None, attrs: Attrs | None) -> dict[str, Any]:
    output: dict[str, Any] = {}
    if tensor is not None:
        if tensor.origin_shape is not None or tensor.origin_dtype:
            attrs = tensor.origin_attrs(attrs or {})
        output = {"shape": list(tensor.shape), "dtype": tensor.dtype}
        output |= {"format": tensor.format} if tensor.format else {}
        output |= {"shape_range": encode(tensor.shape_range)} if tensor.shape_range else {}
    return output | ({"attrs": encode(attrs)} if attrs else {})


@gc_paused()
def to_dict(graph: GraphData) -> dict[str, Any]:
    """Return the Graph JSON object of a model."""
    nodes = graph.nodes
    link, links_matter = link_orders(graph)
    names, types, engines = (column.decode().tolist() for column in (nodes.name, nodes.type, nodes.engine))
    order = graph.incoming.edge
    start = graph.incoming.start.tolist()
    tensors = nodes.tensors.decode().tolist()
    edges = list(zip(*(column[order].tolist() for column in (*graph.edges, link)), strict=True))
    columns = (nodes.input_count, nodes.partition, nodes.stream, nodes.cost_us, nodes.cube, nodes.vector)
    output_start = graph.output_start.tolist()
    memory_us = nodes.memory_us.tolist()

    written = []
    for node, (input_count, partition, stream, us, cube, vector) in enumerate(
        zip(*(column.tolist() for column in columns), strict=True)
    ):
        inputs = [""] * input_count
        links = [NONE] * input_count
        for src, port, _, slot, place in edges[start[node] : start[node + 1]]:
            if port == CONTROL:
                inputs.append(f"^{names[src]}")
                links.append(place)
            else:
                inputs[slot] = f"{names[src]}:{port}"
                links[slot] = place
        details = graph.details(node)
        attrs = {key: encode(value) for key, value in details.attrs.items() if key != attributes.LINK_ORDER}
        outputs = tensors[output_start[node] : output_start[node + 1]]
        fields = {
            "inputs": inputs,
            "engine": engines[node],
            "outputs": [_write_output(tensor, details.output_attrs.get(port)) for port, tensor in enumerate(outputs)],
            "input_tensors": {str(port): _write_output(own, None) for port, own in graph.own_inputs(node).items()},
            "input_attrs": {str(port): encode(found) for port, found in details.input_attrs.items() if found},
            "attrs": attrs | ({attributes.LINK_ORDER: links} if links_matter and links else {}),
        }
        if details.memory:
            fields["memory"] = {key: list(numbers) for key, numbers in details.memory._asdict().items() if numbers}
        item = {"name": names[node], "type": types[node], **{key: value for key, value in fields.items() if value}}
        item |= {key: value for key, value in (("partition", partition), ("stream", stream)) if value != UNSET}
        if not math.isnan(us):
            optional = {"cube": cube, "vector": vector, "memory_us": memory_us[node]}
            item["cost"] = {"us": us, **{key: value for key, value in optional.items() if value}}
        written.append(item)

    graphs = []
    for row, (name, parent, dynamic, graph_attrs) in enumerate(zip(*graph.graphs, strict=True)):
        item = {"name": name, "dynamic": bool(dynamic), **({"attrs": encode(graph_attrs)} if graph_attrs else {})}
        graphs.append(item | {"nodes": [written[node] for node in graph.members.of(row).tolist()]})
        if parent != NONE:
            written[parent].setdefault("subgraphs", []).append(graphs[-1])
    about: dict[str, Any] = {"model_attrs": encode(graph.source.model_attrs), "notes": list(graph.source.notes)}
    # It only decides how a list that is not topological gets sorted.
    about |= {"from_compiler": graph.source.from_compiler and not is_topological(graph)}
    if graph.source.kind != InputKind.GRAPH_JSON:
        about["origin"] = graph.source.kind.value
    about["options"] = dict(graph.source.options)
    needs_format_2 = "origin" in about or about["options"] or nodes.input_tensors.present.any() or any(memory_us)
    needs_format_2 = needs_format_2 or any("memory" in item for item in written)
    return {"format": 2 if needs_format_2 else 1, **{key: value for key, value in about.items() if value}, **graphs[0]}


def to_text(graph: GraphData) -> str:
    """Return Graph JSON with one root node per line."""
    root = to_dict(graph)
    lines = ",\n  ".join(json.dumps(node, ensure_ascii=False) for node in root.pop("nodes"))
    return f'{json.dumps(root, ensure_ascii=False)[:-1]},\n "nodes": [\n  {lines}]}}\n'
