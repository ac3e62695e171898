"""Building a ModelDef from a graph that did not come from one.

Messages in wire format merge when they are joined. So an operator is its own head, and a tail that many share.
"""

import pickle
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np

from toolkit.formats import recurring
from toolkit.formats.ge.attr_values import Unwritable, utf8, write_attrs, write_tensor
from toolkit.formats.ge.model_ops import MEMBERS, Memo
from toolkit.formats.ge.schema import ge, outline
from toolkit.formats.listed_inputs import ListedInputs, listed_inputs
from toolkit.graph import attributes
from toolkit.graph.arrays import Array, arange, classes, last_by, lookup, spans
from toolkit.graph.builder import recorded_engine
from toolkit.graph.column import Column, objects
from toolkit.graph.data import UNSET, GraphData
from toolkit.graph.engines import ENGINES
from toolkit.graph.source import Attrs
from toolkit.graph.tensors import Tensor

_UNDESCRIBED = Tensor((), "float", "ND")
_HAS_OUT_ATTR = ge.OpDef(has_out_attr=True).SerializeToString()


def _attr_field(pickled: bytes) -> bytes:
    op = ge.OpDef()
    write_attrs(op.attr, dict([pickle.loads(pickled)]))
    return bytes(op.SerializeToString(deterministic=True))


def _descriptor_field(described: tuple[str, Tensor | None, bytes]) -> bytes:
    field, tensor, pickled = described
    tensor = tensor or _UNDESCRIBED
    attrs = pickle.loads(pickled) if pickled else {}
    op = ge.OpDef()
    descriptor = getattr(op, field).add()
    write_attrs(descriptor.attr, tensor.origin_attrs(attrs))
    write_tensor(descriptor, tensor._replace(format=tensor.format or "ND"))
    return bytes(op.SerializeToString(deterministic=True))


def _engine_attrs(engine: str) -> dict[str, str]:
    libs = ENGINES[engine].kernel_libs if engine in ENGINES else ()
    return {"_lxfusion_engine_name": engine, "_ge_attr_op_kernel_lib_name": libs[0] if libs else ""}


class _Tails:
    """Writes attributes and descriptors. It knows them by their pickles, as a dict is no key and 1 equals True."""

    def __init__(self) -> None:
        self._attr = Memo(_attr_field).__getitem__
        self._descriptor = Memo(_descriptor_field).__getitem__

    def _descriptors(self, field: str, tensors: Sequence[Tensor | None], attrs: Any) -> list[bytes]:
        pickles = [pickle.dumps(attrs.get(port, {})) for port in range(len(tensors))] if attrs else repeat(b"")
        return list(map(self._descriptor, zip(repeat(field), tensors, pickles)))

    def write(self, details: Any, engine: str | None, links: Any, inputs: Any, outputs: Any, ports: int) -> bytes:
        attrs = {name: value for name, value in details.attrs.items() if name not in (attributes.LINK_ORDER, MEMBERS)}
        if engine and engine != recorded_engine(attrs):
            attrs |= _engine_attrs(engine)
        if links:
            attrs[attributes.LINK_ORDER] = links
        # GE makes a port for each descriptor, so every port in use needs one.
        outputs = [*outputs, *[None] * (ports - len(outputs))]
        fields = [*map(self._attr, map(pickle.dumps, sorted(attrs.items()))), _HAS_OUT_ATTR]
        fields += self._descriptors("input_desc", inputs, details.input_attrs)
        fields += self._descriptors("output_desc", outputs, details.output_attrs)
        return b"".join(fields)


def _tails(graph: GraphData, listed: ListedInputs) -> list[bytes]:
    edges = graph.edges
    data_edges = listed.edge[spans(listed.start[:-1], graph.nodes.input_count)]
    ports_in_use = last_by(edges.src, edges.port, len(graph)) + 1
    columns = [
        recurring.details_of(graph, arange(len(graph))),
        graph.nodes.engine,
        listed.link_orders(),
        recurring.grouped(graph.edge_tensors.take(data_edges), graph.input_start),
        recurring.grouped(graph.nodes.tensors, graph.output_start),
        recurring.by_number(ports_in_use),
    ]
    of_node, first = classes(*(column.codes for column in columns))
    tails: list[bytes] = []
    try:
        tails.extend(map(_Tails().write, *(column.take(first).decode().tolist() for column in columns)))
    except Unwritable as error:
        raise Unwritable(f"node {graph.nodes.name[first[len(tails)]]!r}: {error}") from None
    return list(objects(tails)[of_node])


def _encoded(texts: Column) -> Array:
    return recurring.converted(texts, utf8).decode()


def _ops(graph: GraphData, names: Array) -> Array:
    nodes = graph.nodes
    listed = listed_inputs(graph)
    port_texts = recurring.converted(recurring.by_number(graph.edges.port), b":%d".__mod__).decode()
    entries = lookup(names[graph.edges.src] + port_texts, listed.edge, b"").tolist()
    streams = np.where(nodes.stream == UNSET, 0, nodes.stream).tolist()
    rows_of_nodes = zip(
        names.tolist(),
        _encoded(nodes.type).tolist(),
        recurring.runs(entries, listed.start),
        streams,
        _tails(graph, listed),
        strict=True,
    )
    head = outline.OpHead
    ops = [
        head(name=name, type=type, input=inputs, id=node, stream_id=stream).SerializeToString() + tail
        for node, (name, type, inputs, stream, tail) in enumerate(rows_of_nodes)
    ]
    for name, parent in zip(graph.graphs.name[1:], graph.graphs.parent[1:].tolist(), strict=True):
        ops[parent] += head(subgraph_name=[utf8(name)]).SerializeToString()
    return objects(ops)


def _model_attrs(graph: GraphData) -> Attrs:
    attrs = dict(graph.source.model_attrs)
    streams = int(graph.nodes.stream.max(initial=UNSET)) + 1
    if streams > 0 and not attrs.get("stream_num"):
        attrs["stream_num"] = streams
    return attrs


def to_model_def(graph: GraphData) -> Any:
    """Return the ModelDef of a graph. Raise Unwritable if GE has no type for one of its attributes."""
    names = _encoded(graph.nodes.name)
    ops = _ops(graph, names)
    is_data = graph.nodes.type.equals("Data")
    model = outline.Model(name=utf8(graph.name))
    write_attrs(model.attr, _model_attrs(graph))
    for row, (name, _, dynamic, attrs) in enumerate(zip(*graph.graphs, strict=True)):
        members = graph.members.of(row)
        inputs = [name + b":0" for name in names[members[is_data[members]]]]
        message = model.graph.add(name=utf8(name), input=inputs, op=ops[members].tolist())
        write_attrs(message.attr, {**attrs, attributes.UNKNOWN_FLAG: bool(dynamic)})
    return ge.ModelDef.FromString(model.SerializeToString())
