"""The operators of a loaded ModelDef, which stay in wire format until their details are asked for."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from toolkit.errors import FormatError
from toolkit.formats.ge.compressed_attrs import Codebook
from toolkit.formats.ge.schema import ge, numbers_of, outline
from toolkit.formats.recurring import RecurringStore
from toolkit.formats.wire_scan import NOT_PROTOBUF, Damage, Spans
from toolkit.graph.arrays import Ints, ints, offsets
from toolkit.graph.column import Column
from toolkit.graph.source import Attrs, NodeDetails, NodeMemory

MEMBERS = "_sk_sub_graph"
"""The graph of a super kernel's members."""

OP = numbers_of(ge.OpDef)
_AttrReader = Callable[[bytes], tuple[str, Any] | None]
_NO_DETAILS = (OP.name, OP.type, OP.input, OP.id, OP.stream_id, OP.subgraph_name)


class Memo(dict[Any, Any]):
    """Remembers a function's recent results. Unlike with `lru_cache`, a hit is a bare dict lookup."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def __missing__(self, key: Any) -> Any:
        if len(self) > 20_000:
            self.clear()
        self[key] = result = self.function(key)
        return result


def attr_map(entries: Any) -> dict[str, Any]:
    """Return attributes as protobuf's map would hold them, sorted by name, because the map has no order of its own."""
    return {name: value for name, value in sorted(dict(entries).items()) if value is not None}


class Batch(NamedTuple):
    """Operators with consecutive origins."""

    ops: Spans
    codebook: Codebook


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
    return codebook.read_entry(raw) if codebook.name(outline.AttrName.FromString(raw).key) in names else None


def _attrs(message: Any, read: _AttrReader) -> Attrs:
    # Slicing a repeated field is several times faster than iterating over it.
    return attr_map(filter(None, map(read, message.attr[:])))


def _by_port(descriptors: Any, read: _AttrReader) -> dict[int, Attrs]:
    return {port: attrs for port, descriptor in enumerate(descriptors) if (attrs := _attrs(descriptor, read))}


class _RawOps(Sequence[bytes]):
    def __init__(self, batches: Sequence[Batch]) -> None:
        self._batches = batches
        self._start = offsets(ints([batch.ops.size for batch in batches]))

    def __len__(self) -> int:
        return int(self._start[-1])

    def __iter__(self) -> Iterator[bytes]:
        for batch in self._batches:
            yield from batch.ops.contents()

    def __getitem__(self, origin: Any) -> Any:
        return self.with_codebook(origin)[0]

    def with_codebook(self, origin: int) -> tuple[bytes, Codebook]:
        number = int(self._start.searchsorted(origin, "right")) - 1
        batch = self._batches[number]
        return batch.ops.content(origin - self._start[number]), batch.codebook


@dataclass(eq=False)
class OpStore(RecurringStore):
    place: str
    weights: bool
    batches: list[Batch] = field(repr=False)
    indexed: Mapping[str, Column] = field(default_factory=dict, repr=False)
    """The indexed attributes as the file has them, by origin."""

    def __reduce__(self) -> tuple[Any, ...]:
        return OpStore, (self.place, self.weights, self.batches, self.indexed)  # without what was decoded

    @cached_property
    def ops(self) -> _RawOps:
        """Each operator's bytes, by origin."""
        return _RawOps(self.batches)

    @cached_property
    def _readers(self) -> dict[int, _AttrReader]:
        # Weights do not recur, and a memo would hold them twice.
        if self.weights:
            return {id(batch.codebook): partial(batch.codebook.read_entry, weights=True) for batch in self.batches}
        return {id(batch.codebook): Memo(batch.codebook.read_entry).__getitem__ for batch in self.batches}

    def __len__(self) -> int:
        return len(self.ops)

    def __getitem__(self, origin: Any) -> Any:
        raw, codebook = self.ops.with_codebook(origin)
        return self._details(raw, self._readers[id(codebook)], with_inputs=True)

    def _details(self, raw: bytes, read: _AttrReader, with_inputs: bool) -> NodeDetails:
        try:
            op = outline.OpDetails.FromString(raw)
            inputs = _by_port(map(outline.PortDetails.FromString, op.input_desc[:]), read) if with_inputs else {}
            return NodeDetails(_attrs(op, read), inputs, _by_port(op.output_desc[:], read), _memory_of(op))
        except (DecodeError, Damage) as error:
            name = outline.Named.FromString(raw).name
            cause = error if isinstance(error, Damage) else NOT_PROTOBUF
            raise FormatError(f"{self.place}: the attributes of node {name!r} are damaged: {cause}.") from None

    def skim(self, names: frozenset[str]) -> Iterator[NodeDetails]:
        readers = {id(book): Memo(partial(_attr_if_named, names, book)).__getitem__ for _, book in self.batches}
        for ops, codebook in self.batches:
            codes, first = _classes(ops)
            read = readers[id(codebook)]
            details = [self._details(raw, read, with_inputs=False) for raw in ops.take(first).contents()]
            yield from map(details.__getitem__, codes.tolist())

    @cached_property
    def _kinds(self) -> Ints:
        kinds = []
        count = 0
        for ops, _ in self.batches:
            codes, first = _classes(ops)
            kinds.append(count + codes)
            count += len(first)
        return ints(np.concatenate(kinds))

    def kinds(self) -> Ints:
        return self._kinds

    def mentions(self, content: bytes) -> bool:
        """Tell whether these bytes occur among the operators."""
        pattern = re.compile(re.escape(content))
        return any(pattern.search(ops.wire.data, ops.start.min(), ops.stop.max()) for ops, _ in self.batches)


def _classes(ops: Spans) -> tuple[Ints, Any]:
    fields = ops.fields()
    return fields.classes(~np.isin(fields.tag >> 3, _NO_DETAILS))
