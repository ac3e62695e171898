"""The operators of a ModelDef: what is decoded at once, and what on demand."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from toolkit.errors import FormatError
from toolkit.formats.ge.attr_values import TENSOR_ATTRS, read_value, tensor_of
from toolkit.formats.ge.compressed_attrs import Codebook
from toolkit.formats.ge.schema import ge, outline
from toolkit.graph import attributes
from toolkit.graph.builder import Input
from toolkit.graph.source import DetailStore, NodeDetails, NodeMemory
from toolkit.graph.tensors import Tensor

MEMBERS = "_sk_sub_graph"
"""The graph of a super kernel's members."""

_KINDS = attributes.INDEXED | {attributes.LINK_ORDER: "a list of integers"}
# GE removes the Reshape before an operator, which keeps its input shape. Only the cost of these depends on that.
_SHAPE_SENSITIVE = re.compile("MatMul|Matmul|Conv|FullyConnection")


class Memo(dict[Any, Any]):
    """Remembers a function's recent results. Unlike with `lru_cache`, a hit is a bare dict lookup."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def __missing__(self, key: Any) -> Any:
        if len(self) > 20_000:
            self.clear()
        self[key] = result = self.function(key)
        return result


class Op(NamedTuple):
    raw: bytes
    name: str
    type: str
    inputs: list[Input]
    attrs: dict[str, Any]
    """The indexed ones, the link order and the members of a super kernel."""
    outputs: list[Tensor]
    id: int
    stream: int
    has_offsets: bool
    subgraphs: Sequence[str]
    input_tensors: Sequence[Tensor]
    """Only of matrix products and convolutions."""


def _read_input(entry: str) -> Input:
    producer, colon, port = entry.rpartition(":")
    if not colon:
        return "", 0
    try:
        return producer, max(int(port), -1)
    except ValueError:
        raise ValueError(f"its input {entry!r:.80} does not end in a port number") from None


def is_usable(name: str, value: Any) -> bool:
    """Tell whether this is an attribute that planning reads. Like GE, it ignores one of the wrong type."""
    return name in _KINDS and value is not None and attributes.has_kind(value, _KINDS[name])


class OpReader:
    """Decodes the operators of one model. Most attributes and descriptors recur byte for byte, and are decoded once."""

    def __init__(self, codebook: Codebook) -> None:
        self.codebook = codebook
        self._attr = Memo(self._read_attr).__getitem__
        self._tensor = Memo(self._read_tensor).__getitem__
        self._tensor_of = Memo(self._read_tensor_parts).__getitem__
        self._tensor_attr = Memo(self._read_tensor_attr).__getitem__
        self._any_attr = Memo(self._read_any_attr).__getitem__
        self._attr_name = Memo(codebook.name).__getitem__
        self._is_shape_sensitive = Memo(_SHAPE_SENSITIVE.search).__getitem__

    def _read_attr(self, raw: bytes) -> tuple[str, Any] | None:
        name = self._attr_name(outline.AttrName.FromString(raw).key)
        if name != MEMBERS and name not in _KINDS:
            return None
        entry = outline.Attr.FromString(raw)
        if name == MEMBERS and entry.value.HasField("g"):
            return name, outline.Graph.FromString(entry.value.g.SerializeToString())
        name, value = self.codebook.decode(entry.key, read_value(entry.value))
        return (name, value) if is_usable(name, value) else None

    def _read_tensor_attr(self, raw: bytes) -> bytes:
        """Return the attribute as it is if a `Tensor` needs it, and else nothing."""
        return raw if self._attr_name(outline.AttrName.FromString(raw).key) in TENSOR_ATTRS else b""

    def _read_tensor(self, raw: bytes) -> Tensor:
        """In a build, descriptors differ in offsets and names. What is left without these recurs."""
        descriptor = outline.Descriptor.FromString(raw)
        attrs = filter(None, map(self._tensor_attr, descriptor.attr[:]))
        return self._tensor_of((descriptor.dtype, b"".join(descriptor.shape[:]), descriptor.layout, *sorted(attrs)))

    def _read_tensor_parts(self, parts: tuple[Any, ...]) -> Tensor:
        dtype, shape, layout, *attrs = parts
        return tensor_of(dtype, ge.ShapeDef.FromString(shape).dim[:], layout, dict(map(self._any_attr, attrs)))

    def _read_any_attr(self, raw: bytes) -> tuple[str, Any]:
        entry = outline.Attr.FromString(raw)
        return self.codebook.decode(entry.key, read_value(entry.value))

    def read(self, raw: bytes) -> Op:
        """Raise DecodeError or ValueError if the operator is damaged."""
        op = outline.Op.FromString(raw)
        name, type = op.name, op.type
        if not name or not type:
            raise ValueError(f"it has no {'type' if name else 'name'}")
        if not -(2**31) < op.stream_id < 2**31:
            raise ValueError(f"its stream id {op.stream_id} is out of range")
        # Slicing a repeated field is several times faster than iterating over it.
        return Op(
            raw,
            name,
            type,
            list(map(_read_input, op.input[:])),
            dict(filter(None, map(self._attr, op.attr[:]))),
            list(map(self._tensor, op.output_desc[:])),
            op.id,
            max(op.stream_id, -1),
            bool(op.output_i),
            op.subgraph_name[:],
            list(map(self._tensor, op.input_desc[:])) if self._is_shape_sensitive(type) else (),
        )


def _memory_of(op: Any) -> NodeMemory | None:
    outputs = op.output_desc[:]
    sizes = [output.size for output in outputs]
    reused = [output.reuse_input_index if output.reuse_input else -1 for output in outputs]
    memory = NodeMemory(
        sizes if any(sizes) else (),
        op.output_i[:],
        reused if max(reused, default=-1) >= 0 else (),
        op.workspace_bytes[:],
        op.workspace[:],
    )
    return memory if any(memory) else None


def _attr_if_named(names: frozenset[str], codebook: Codebook, raw: bytes) -> tuple[str, Any] | None:
    if codebook.name(outline.AttrName.FromString(raw).key) not in names:
        return None
    entry = outline.Attr.FromString(raw)
    return codebook.decode(entry.key, read_value(entry.value))


@dataclass(eq=False)
class OpStore(DetailStore):
    """The operators in wire format, by origin."""

    place: str
    weights: bool
    ops: list[bytes] = field(default_factory=list, repr=False)
    codebooks: list[Codebook] = field(default_factory=list, repr=False)

    def __len__(self) -> int:
        return len(self.ops)

    def __getitem__(self, origin: Any) -> Any:
        read_attrs = self.codebooks[origin].read_attrs
        try:
            op = ge.OpDef.FromString(self.ops[origin])
            inputs = {port: read_attrs(details.attr) for port, details in enumerate(op.input_desc) if details.attr}
            outputs = {port: read_attrs(details.attr) for port, details in enumerate(op.output_desc) if details.attr}
            return NodeDetails(read_attrs(op.attr, self.weights), inputs, outputs, _memory_of(op))
        except (DecodeError, ValueError) as error:
            raise self._damaged(self.ops[origin], error) from None

    def _damaged(self, raw: bytes, error: Exception) -> FormatError:
        name = outline.Op.FromString(raw).name
        return FormatError(f"{self.place}: the attributes of node {name!r} are damaged: {error}.")

    def skim(self, names: frozenset[str]) -> Iterator[NodeDetails]:
        codebooks = {id(codebook): codebook for codebook in self.codebooks}
        readers = {key: Memo(partial(_attr_if_named, names, book)).__getitem__ for key, book in codebooks.items()}
        for raw, codebook in zip(self.ops, self.codebooks, strict=True):
            read = readers[id(codebook)]
            try:
                op = outline.OpMemory.FromString(raw)
                outputs = (dict(filter(None, map(read, output.attr[:]))) for output in op.output_desc[:])
                by_port = {port: attrs for port, attrs in enumerate(outputs) if attrs}
                yield NodeDetails(dict(filter(None, map(read, op.attr[:]))), {}, by_port, _memory_of(op))
            except (DecodeError, ValueError) as error:
                raise self._damaged(raw, error) from None
