"""What is decoded of a ModelDef's graphs and operators when it is loaded."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from toolkit.formats.ge.attr_values import TENSOR_ATTRS, read_value, tensor_of
from toolkit.formats.ge.compressed_attrs import Codebook
from toolkit.formats.ge.model_ops import MEMBERS, OP, Memo, attr_map
from toolkit.formats.ge.schema import ge, numbers_of, outline
from toolkit.formats.wire_scan import VARINT, Damage, Fields, Spans
from toolkit.graph import attributes
from toolkit.graph.arrays import NONE, Array, Ints, ints, offsets
from toolkit.graph.builder import Input
from toolkit.graph.column import Column
from toolkit.graph.tensors import Tensor

_GRAPH = numbers_of(ge.GraphDef)
_DESCRIPTOR = numbers_of(ge.TensorDescriptor)
_ENTRY = numbers_of(outline.Attr)
_VALUE = numbers_of(ge.AttrDef)
_KINDS = attributes.INDEXED | {attributes.LINK_ORDER: "a list of integers"}
# GE removes the Reshape before an operator, which keeps its input shape. Only the cost of these depends on that.
_SHAPE_SENSITIVE = re.compile("MatMul|Matmul|Conv|FullyConnection")
_PORT = re.compile(r"\s*[+-]?\d{1,30}\s*")


class GraphOutline(NamedTuple):
    name: str
    attrs: dict[str, Any]
    ops: Spans


def _read_plain_attr(raw: bytes) -> tuple[str, Any]:
    entry = outline.Attr.FromString(raw)
    return entry.key, read_value(entry.value, entry.key)


def read_attr_maps(messages: Fields, number: int) -> list[dict[str, Any]]:
    """Return each message's attributes, which are not compressed."""
    entries = np.flatnonzero(messages.numbered(number))
    attrs = messages.contents(entries).distinct(_read_plain_attr).decode().tolist()
    return [attr_map(attrs[first:end]) for first, end in _bounds(messages, entries)]


def _bounds(messages: Fields, chosen: Array) -> Any:
    """Yield for each message where its fields start and end among the chosen ones."""
    return pairwise(offsets(np.bincount(messages.message[chosen], minlength=messages.messages.size)).tolist())


def read_graphs(graphs: Spans) -> list[GraphOutline]:
    if not graphs.size:
        return []
    fields = graphs.fields()
    op_fields = np.flatnonzero(fields.numbered(_GRAPH.op))
    ops = fields.contents(op_fields)
    own_ops = (ops.take(slice(first, end)) for first, end in _bounds(fields, op_fields))
    names = fields.single(_GRAPH.name).each(bytes.decode)
    return list(map(GraphOutline, names, read_attr_maps(fields, _GRAPH.attr), own_ops))


class Parts(NamedTuple):
    """Values of which an operator may have any number."""

    op: Array
    values: Column

    @classmethod
    def joined(cls, batches: Sequence["Parts"]) -> "Parts":
        first_code = offsets(ints([len(batch.values.values) for batch in batches]))
        codes = [first + batch.values.codes for first, batch in zip(first_code, batches, strict=False)]
        values = np.concatenate([batch.values.values for batch in batches])
        return cls(np.concatenate([batch.op for batch in batches]), Column(np.concatenate(codes), values))

    def where(self, holds: Callable[[Any], Any]) -> "Parts":
        """Keep the values that pass a test."""
        passes = np.fromiter(map(holds, self.values.values.tolist()), np.bool_, len(self.values.values))
        kept = np.flatnonzero(passes[self.values.codes])
        return Parts(self.op[kept], Column(offsets(passes)[self.values.codes[kept]], self.values.values[passes]))


class Ops(NamedTuple):
    """Some operators of one model, in columns."""

    names: list[str]
    types: Column
    ids: Array
    streams: Ints
    has_offsets: bool
    inputs: Parts
    attrs: Parts
    """The name and value of the indexed ones and of the link order."""
    outputs: Parts
    input_tensors: Parts
    """Only of matrix products and convolutions."""
    subgraphs: list[tuple[int, str | GraphOutline]]
    """An operator, and the name of a graph that it calls or the graph of its members."""


def _read_input(raw: bytes) -> Input:
    producer, colon, port = raw.decode().rpartition(":")
    if not colon:
        return "", 0
    if port == "0":
        return producer, 0
    if not _PORT.fullmatch(port):
        raise Damage(f"its input {raw.decode()!r:.80} does not end in a port number")
    return producer, max(int(port), -1)


def is_usable(name: str, value: Any) -> bool:
    """Tell whether this is an attribute that planning reads. Like GE, it ignores one of the wrong type."""
    return name in _KINDS and value is not None and attributes.has_kind(value, _KINDS[name])


class OpReader:
    """Decodes the operators of one model. Most attributes and descriptors recur byte for byte, and are decoded once."""

    def __init__(self, codebook: Codebook) -> None:
        self.codebook = codebook
        self._attr = Memo(codebook.read_entry).__getitem__
        self._attr_name = Memo(lambda key: codebook.name(key.decode())).__getitem__
        self._tensor = Memo(self._read_tensor).__getitem__

    def _read_tensor(self, raw: bytes) -> Tensor:
        descriptor = outline.Descriptor.FromString(raw)
        shape = ge.ShapeDef.FromString(b"".join(descriptor.shape[:])).dim[:]
        return tensor_of(descriptor.dtype, shape, descriptor.layout, dict(map(self._attr, descriptor.attr[:])))

    def _attr_names(self, entries: Spans) -> Column:
        return entries.fields().single(_ENTRY.key).distinct(self._attr_name)

    def _tensors(self, descriptors: Spans) -> Parts:
        """In a build, descriptors differ in offsets and names. What is left without these recurs."""
        codes, first = descriptors.classes()
        fields = descriptors.take(first).fields()
        is_kept = fields.numbered(_DESCRIPTOR.dtype, VARINT)
        is_kept |= fields.numbered(_DESCRIPTOR.shape) | fields.numbered(_DESCRIPTOR.layout)
        entries = np.flatnonzero(fields.numbered(_DESCRIPTOR.attr))
        is_kept[entries] = self._attr_names(fields.contents(entries)).where(TENSOR_ATTRS.__contains__)
        return Parts(descriptors.owner, fields.distinct(is_kept, self._tensor).take(codes))

    def read(self, ops: Spans) -> Ops:
        """Raise Damage, whose owner is the operator's row, if one is damaged."""
        fields = ops._replace(owner=np.arange(ops.size)).fields()
        names = fields.single(OP.name)
        types = fields.single(OP.type)
        streams = fields.integer(OP.stream_id)
        for what, texts in (("name", names), ("type", types)):
            if (texts.start == texts.stop).any():
                raise Damage(f"it has no {what}", int((texts.start == texts.stop).argmax()))
        is_beyond = (streams <= -(2**31)) | (streams >= 2**31)
        if is_beyond.any():
            raise Damage(f"its stream id {streams[is_beyond][0]} is out of range", int(is_beyond.argmax()))

        entries = fields.repeated(OP.attr)
        attr_names = self._attr_names(entries)
        indexed = entries.take(attr_names.where(_KINDS.__contains__))
        inputs = fields.repeated(OP.input)
        type_names = types.distinct(bytes.decode)
        input_descriptors = fields.repeated(OP.input_desc)
        is_shape_sensitive = type_names.where(_SHAPE_SENSITIVE.search)[input_descriptors.owner]
        has_offsets = fields.numbered(OP.output_i, VARINT) | (fields.numbered(OP.output_i) & (fields.value > 0))
        return Ops(
            names=names.each(bytes.decode),
            types=type_names,
            ids=fields.integer(OP.id),
            streams=ints(np.maximum(streams, NONE)),
            has_offsets=bool(has_offsets.any()),
            inputs=Parts(inputs.owner, inputs.distinct(_read_input)),
            attrs=Parts(indexed.owner, indexed.distinct(self._attr)).where(lambda attr: is_usable(*attr)),
            outputs=self._tensors(fields.repeated(OP.output_desc)),
            input_tensors=self._tensors(input_descriptors.take(is_shape_sensitive)),
            subgraphs=_subgraphs(fields.repeated(OP.subgraph_name), entries.take(attr_names.where(MEMBERS.__eq__))),
        )


def _subgraphs(names: Spans, member_entries: Spans) -> list[tuple[int, str | GraphOutline]]:
    called = [(op, name) for op, name in zip(names.owner.tolist(), names.each(bytes.decode), strict=True) if name]
    if not member_entries.size:
        return list(called)
    graphs = member_entries.fields().single(_ENTRY.value).fields().repeated(_VALUE.g)
    members = zip(graphs.owner.tolist(), read_graphs(graphs), strict=True)
    return sorted([*called, *members], key=lambda subgraph: subgraph[0])
