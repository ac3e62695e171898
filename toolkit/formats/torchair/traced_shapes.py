"""The shapes of a torchair graph, which leaves them to GE's inference but notes PyTorch's trace in ``_meta``.

The trace has two gaps. Operators inside a converter have no note. And a view such as ``x.view(...)`` or ``x.t()``
writes its own shape over the note of `x`, and becomes a Reshape or Transpose only when it is used.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from toolkit.errors import OptionError
from toolkit.formats.ge.attr_values import read_value
from toolkit.formats.ge.model_ops import Memo, OpStore
from toolkit.formats.ge.schema import ge, outline
from toolkit.formats.input_shapes import InputShapes, split_by_name
from toolkit.formats.torchair.shape_rules import Operands, Value, infer
from toolkit.formats.torchair.sizes import Shape, Size, Symbolic, as_numbers, parse_sizes, product
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, arange, filled, ints, mask_of, rows
from toolkit.graph.column import Column, objects
from toolkit.graph.data import GraphData
from toolkit.graph.orders import is_topological, topological_order
from toolkit.graph.tensors import UNKNOWN_RANK, Tensor
from toolkit.words import counted, quoted

_META = "_meta"
_META_ON_THE_WIRE = b"\n\x05_meta"
_LONGEST_NOTE = 2048
_TENSOR = re.compile(r"torch\.Size\(\[(.*?)\]\)")
_NUMBERS = re.compile(r"<class '(?:list|int|torch\.SymInt)'>\((.*)\)")
_SYMBOL = re.compile(r"\b[su]\d+\b")
_INTEGERS = re.compile(r"[-\d, ]*")
VIEWS = ("Reshape", "Transpose")
"""torchair makes these in the call that reads the view, and not in the one that asks for it."""
_DESCRIBED = optypes.INPUT | {"FileConstant", "ConstPlaceHolder"}
_NAMES_SHOWN = 4


class _Traced(NamedTuple):
    shape: Shape | None = None
    content: Shape | None = None


def has_trace(graph: GraphData) -> bool:
    """Tell whether torchair made this graph."""
    store = graph.source.details
    return isinstance(store, OpStore) and store.mentions(_META_ON_THE_WIRE)


def _note_of(descriptor: bytes) -> str:
    attrs = ge.TensorDescriptor.FromString(descriptor).attr
    return attrs[_META].s[:_LONGEST_NOTE].decode(errors="replace") if _META in attrs else ""


def _attr_of(raw: bytes) -> tuple[str, Any]:
    entry = outline.Attr.FromString(raw)
    return entry.key, read_value(entry.value)


def _read_note(note: str, sizes: Mapping[str, int]) -> _Traced:
    if tensor := _TENSOR.search(note):
        return _Traced(parse_sizes(tensor[1], sizes))
    if numbers := _NUMBERS.fullmatch(note):
        content = parse_sizes(numbers[1].removeprefix("[").removesuffix("]"), sizes)
        if content is not None:
            return _Traced((len(content),) if numbers[1].startswith("[") else (), content)
    return _Traced(()) if note.startswith("<class") and "list" not in note else _Traced()


def _integers(readable: Any) -> Shape | None:
    """Read a constant's ``_readable_value``, if it is an integer or a short list of them."""
    text = readable.strip("[]()") if isinstance(readable, str) and len(readable) < _LONGEST_NOTE else "?"
    return parse_sizes(text, {}) if _INTEGERS.fullmatch(text) else None


class _Trace:
    """What the operators of one graph say of themselves."""

    def __init__(self, graph: GraphData, store: OpStore) -> None:
        self.graph = graph
        self.types = graph.nodes.type.decode().tolist()
        self.tensors = graph.nodes.tensors.decode().tolist()
        self.start = graph.output_start.tolist()
        self._ops = [outline.Op.FromString(store.ops[origin]) for origin in graph.nodes.origin.tolist()]
        note_of = Memo(_note_of).__getitem__
        self.notes = [note_of(descriptor) for op in self._ops for descriptor in op.output_desc[:]]
        self._attr_of = Memo(_attr_of).__getitem__
        self._symbolic = Memo(lambda note: _read_note(note, {})).__getitem__
        self._integers = Memo(_integers).__getitem__

        data = graph.edges.take(~graph.edges.is_control)
        described = data.take(data.port < graph.nodes.output_count[data.src])
        tensor_row = graph.output_start[described.src] + described.port
        fed_by = filled(graph.input_start[-1])
        fed_by[graph.input_start[described.dst] + described.slot] = tensor_row
        self._fed_by = fed_by.tolist()
        self._input_start = graph.input_start.tolist()
        into_view = graph.nodes.type.isin(VIEWS)[described.dst] & (described.slot == 0)
        self.is_viewed = mask_of(tensor_row[into_view], len(self.tensors)).tolist()

    def inputs(self, node: int) -> list[int]:
        """Return the row in `tensors` that feeds each port, or NONE."""
        return self._fed_by[self._input_start[node] : self._input_start[node + 1]]

    def attrs(self, node: int) -> dict[str, Any]:
        return dict(map(self._attr_of, self._ops[node].attr[:]))

    def constant(self, node: int) -> Shape | None:
        tensor = self.tensors[self.start[node]]
        if self.types[node] not in optypes.CONST or not tensor.dtype.startswith("int") or len(tensor.shape) > 1:
            return None
        readable = self.attrs(node).get("_readable_value")
        return self._integers(readable) if isinstance(readable, str) else None

    def described_shape(self, row: int, traced: Shape | None) -> Shape:
        """Return the shape of an input or constant. Its descriptor outranks the note, which only names open sizes."""
        own = self.tensors[row].logical_shape
        if not own or own == UNKNOWN_RANK:
            return own if traced is None else traced
        if traced is not None and as_numbers(traced) == own:
            return traced
        return tuple(size if size >= 0 else Symbolic.named(f"t{row}[{axis}]") for axis, size in enumerate(own))

    def measured_sizes(self, node: int) -> Iterator[tuple[int, Symbolic]]:
        """Yield the axes of an input that the graph reads through Shape and Gather. No view overwrites these."""
        graph = self.graph
        for shape in (reader for reader in graph.outgoing.of(node).tolist() if self.types[reader] == "Shape"):
            for gather in graph.outgoing.of(shape).tolist():
                producers = graph.data_producers(gather).tolist()
                if self.types[gather] == "Gather" and len(producers) == 2 and graph.nodes.output_count[producers[1]]:
                    axis = self.constant(producers[1])
                    size = self._symbolic(self.notes[self.start[gather]]).content if graph.outputs(gather) else None
                    if axis and size and isinstance(axis[0], int) and isinstance(size[0], Symbolic):
                        yield axis[0], size[0]

    def symbolic_inputs(self) -> dict[int, Shape]:
        """Return the shape of each input of the root graph, in the trace's symbols."""
        shapes = {}
        for node in self.graph.inputs.tolist():
            if self.graph.nodes.output_count[node]:
                shape = self.described_shape(self.start[node], self._symbolic(self.notes[self.start[node]]).shape)
                measured = dict(self.measured_sizes(node)) if -1 in as_numbers(shape) else {}
                shapes[node] = tuple(measured.get(axis, size) for axis, size in enumerate(shape))
        return shapes


def _symbol_in(size: Any) -> str:
    """Return the one symbol of which a size is a multiple, or ""."""
    is_multiple = isinstance(size, Symbolic) and len(size.factors) == 1 and _SYMBOL.fullmatch(size.factors[0])
    return str(size.factors[0]) if is_multiple else ""


def _bound_symbols(
    place: str, inputs: Mapping[str, Shape], given: Mapping[str, Sequence[int]], sizes: Mapping[str, int]
) -> dict[str, int]:
    """Return the size of each symbol that is given itself, or by the shape of an input."""
    bound = {symbol: size for symbol, size in sizes.items() if size >= 0}
    for name, shape in given.items():
        for axis, (traced, size) in enumerate(zip(inputs[name], shape, strict=False)):
            where = f"{place}: size {axis} of input {name!r}"
            if isinstance(traced, int) and traced >= 0 and traced != size:
                raise OptionError(f"{where} is fixed at {traced}, not {size}. Trace the model again to change it.")
            symbol = _symbol_in(traced)
            if isinstance(traced, Symbolic) and symbol and size >= 0:
                if size % traced.coefficient:
                    raise OptionError(f"{where} is {traced.coefficient}*{symbol}, so it cannot be {size}.")
                if bound.setdefault(symbol, size // traced.coefficient) * traced.coefficient != size:
                    raise OptionError(
                        f"{where} follows {symbol}, which is already {bound[symbol]}, so it cannot be {size}."
                    )
    return bound


def _at_sizes(shape: Shape, sizes: Mapping[str, int], given: Sequence[int]) -> Shape:
    def factor(text: str) -> Size:
        return (parse_sizes(text, sizes) or (Symbolic.named(text),))[0]

    if given and shape == UNKNOWN_RANK:
        shape = tuple(Symbolic.named(f"[{axis}]") for axis in range(len(given)))
    sized = [
        size if isinstance(size, int) else product([size.coefficient, *map(factor, size.factors)]) for size in shape
    ]
    return tuple(given[axis] if given and given[axis] >= 0 else size for axis, size in enumerate(sized))


def _may_be_a_view_of(traced: Shape, inferred: Shape) -> bool:
    """A view keeps the number of elements. If that differs, the rule does not fit this operator."""
    counts = product(traced), product(inferred)
    return counts[0] == counts[1] or all(isinstance(count, Symbolic) for count in counts)


class _Walk:
    """Settles the outputs of each node after those of its producers."""

    def __init__(self, trace: _Trace, sizes: Mapping[str, int], inputs: Mapping[int, Shape]) -> None:
        self._trace = trace
        self._inputs = inputs
        self._traced = Memo(lambda note: _read_note(note, sizes)).__getitem__
        # The last row is what NONE selects.
        self.values: list[Value | None] = [None] * (len(trace.tensors) + 1)
        self.doubtful: set[int] = set()
        """The rows that may have the shape of a later view."""

    def _inferred(self, node: int) -> Value | None:
        trace = self._trace
        operands = Operands([self.values[row] for row in trace.inputs(node)], trace.attrs(node).get)
        return infer(trace.types[node], operands)

    def _reads_unknown(self, node: int) -> bool:
        shapes = (value.shape for row in self._trace.inputs(node) if (value := self.values[row]))
        return any(shape is None or -1 in as_numbers(shape) for shape in shapes)

    def _output(self, node: int, row: int) -> Value | None:
        trace = self._trace
        tensor = trace.tensors[row]
        traced = self._traced(trace.notes[row])
        if tensor.shape or trace.types[node] in _DESCRIBED:
            shape = self._inputs[node] if node in self._inputs else trace.described_shape(row, traced.shape)
            return Value(None if shape == UNKNOWN_RANK else shape, tensor.dtype, traced.content or trace.constant(node))
        if traced.shape is not None and not trace.is_viewed[row]:
            return Value(traced.shape, tensor.dtype, traced.content)
        inferred = self._inferred(node) if row == trace.start[node] else None
        if traced.shape is None:
            return inferred or (Value(None, "undefined") if self._reads_unknown(node) else None)
        rests_on_doubt = trace.types[node] != "Reshape" and not self.doubtful.isdisjoint(trace.inputs(node))
        if (
            inferred
            and inferred.shape is not None
            and not rests_on_doubt
            and _may_be_a_view_of(traced.shape, inferred.shape)
        ):
            return inferred._replace(dtype=tensor.dtype)
        self.doubtful.add(row)
        return Value(traced.shape, tensor.dtype, traced.content)

    def run(self) -> None:
        graph = self._trace.graph
        start = self._trace.start
        order = arange(len(graph)) if is_topological(graph) else topological_order(graph, "stable")
        for node in order.tolist():
            for row in range(start[node], start[node + 1]):
                self.values[row] = self._output(node, row)


def _as_column(described: Sequence[Tensor], values: Sequence[Value | None]) -> Column:
    """An output of which nothing is known gets no tensor: it is no scalar, and no reason to call the graph dynamic."""
    code_of: dict[tuple[Tensor, Shape | None, str], int] = {}
    codes = [
        NONE if value is None else code_of.setdefault((tensor, value.shape, value.dtype), len(code_of))
        for tensor, value in zip(described, values, strict=False)
    ]
    tensors = []
    for tensor, shape, dtype in code_of:
        sizes = UNKNOWN_RANK if shape is None else as_numbers(shape)
        origin_shape = sizes if tensor.origin_shape else None
        tensors.append(tensor._replace(shape=sizes, dtype=dtype, origin_shape=origin_shape))
    return Column(ints(codes), objects(tensors))


def _notes(graph: GraphData, doubtful: set[int], open_symbols: Sequence[str]) -> Iterator[str]:
    owner = np.repeat(arange(len(graph)), graph.nodes.output_count)
    is_read = mask_of(graph.edges.src[~graph.edges.is_control & ~graph.edge_tensors.present], len(graph))
    for nodes, sentence in (
        (rows(is_read), "torchair recorded no shape for {}, so their costs mean little: {}."),
        (np.unique(owner[sorted(doubtful)]), "{} may show the shape of a later view, with the right total size: {}."),
    ):
        if len(nodes):
            names = graph.nodes.name.take(nodes).decode().tolist()
            yield sentence.format(counted(len(nodes), "operator"), quoted(names, _NAMES_SHOWN))
    if open_symbols:
        yield f"The symbolic sizes {quoted(open_symbols, _NAMES_SHOWN)} are open. To set them, load with input_shapes."


def with_traced_shapes(graph: GraphData, input_shapes: InputShapes) -> GraphData:
    """Give each output the shape that GE would infer, with `input_shapes` in place of the trace's symbols."""
    assert isinstance(graph.source.details, OpStore)
    trace = _Trace(graph, graph.source.details)
    symbolic = trace.symbolic_inputs()
    by_name = {graph.nodes.name[node]: shape for node, shape in symbolic.items()}
    symbols = {symbol for note in set(trace.notes) for symbol in _SYMBOL.findall(note)}
    ranks = {name: None if shape == UNKNOWN_RANK else len(shape) for name, shape in by_name.items()}
    given, sizes = split_by_name(graph.place, input_shapes, ranks, symbols)
    sizes = _bound_symbols(graph.place, by_name, given, sizes)
    inputs = {node: _at_sizes(shape, sizes, given.get(graph.nodes.name[node], ())) for node, shape in symbolic.items()}

    walk = _Walk(trace, sizes, inputs)
    walk.run()
    graph = replace(graph, nodes=replace(graph.nodes, tensors=_as_column(trace.tensors, walk.values)))
    notes = (*graph.source.notes, *_notes(graph, walk.doubtful, sorted(symbols - sizes.keys())))
    named = {name: tuple(map(_symbol_in, shape)) for name, shape in by_name.items() if any(map(_symbol_in, shape))}
    return replace(graph, source=replace(graph.source, notes=notes, input_symbols=named))
