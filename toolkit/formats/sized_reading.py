"""Reading one file at several sizes: once for each gear, or again to cost a dynamic model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path

from toolkit.errors import FormatError, OptionError
from toolkit.formats.gears import wrapping
from toolkit.formats.gears.request import GearRequest, gear_request, kind_of, shapes_per_gear
from toolkit.formats.input_file import open_input
from toolkit.formats.input_shapes import InputShapes, plain
from toolkit.formats.reading import read_graph
from toolkit.graph.data import GraphData
from toolkit.graph.gears import gears_of, listed
from toolkit.graph.source import InputKind, Source
from toolkit.progress import progress_bar

_GEARS_OPTION = "ge.dynamicDims"
_CACHED_SIZES = 8
_UNKNOWN_IN_GEAR = (
    "Some shapes stay unknown in every gear, so parts of this model are dynamic. atc's manual forbids gears for a "
    "model whose shapes depend on values."
)


def has_open_sizes(source: Source) -> bool:
    """Tell whether the file leaves its shapes to be inferred, so that it can be read at any size."""
    return source.kind in (InputKind.ONNX, InputKind.TORCHAIR) and source.format != Source.format


def _open_inputs(model: GraphData, order: Sequence[str]) -> dict[str, tuple[int, ...]]:
    """Return them in the order of `input_shapes`; the others as in the file, or by name as torchair passes them."""
    tensors = {model.nodes.name[node]: model.first_output(node) for node in model.inputs.tolist()}
    for name, tensor in tensors.items():
        if tensor and tensor.shape_range:
            raise OptionError(f"{model.place}: input {name!r} has a range. A model has ranges or gears: write -1.")
    others = sorted(tensors) if model.source.kind == InputKind.TORCHAIR else tensors
    return {name: tensor.shape for name in (*order, *others) if (tensor := tensors.get(name)) and tensor.is_unknown}


def _with_gears(model: GraphData, request: GearRequest, path: Path, weights: bool) -> GraphData:
    source = model.source
    if branches := gears_of(model).branches:
        raise OptionError(f"{path}: has its gears already: {listed(branches)}. Load it without `{request.argument}`.")
    if not has_open_sizes(source):
        raise OptionError(
            f"{path}: gears can be built only from ONNX models and torchair's graphs. "
            "GE's files and Graph JSON have fixed their shapes."
        )
    given = source.load_arguments.get("input_shapes", {})
    open_inputs = _open_inputs(model, list(given))
    per_gear = shapes_per_gear(model.place, request, open_inputs)
    wrapping.require_room(model, len(per_gear))
    copies = {}
    for gear, shapes in zip(request.gears, progress_bar("gears", len(per_gear), iterable=per_gear), strict=True):
        copies[gear] = read_graph(path, source.encoding, given | shapes, weights)
        _require_unchanged(source, copies[gear].source.stamp)
    geared = wrapping.wrapped(copies, kind_of(request, open_inputs), open_inputs)
    notes = dict.fromkeys(note for copy in copies.values() for note in copy.source.notes)
    if geared.edge_tensors.where(lambda tensor: tensor.is_unknown).any():
        notes[_UNKNOWN_IN_GEAR] = None
    arguments = {**source.load_arguments, request.argument: [list(gear) for gear in request.gears]}
    return replace(geared, source=replace(geared.source, notes=tuple(notes), load_arguments=arguments))


def read_model(
    path: Path, encoding: str | None, input_shapes: InputShapes | None, weights: bool, request: GearRequest | None
) -> GraphData:
    """Read a graph file with the gears that are asked for. Without `input_shapes`, those of its options count too."""
    model = read_graph(path, encoding, input_shapes, weights)
    recorded = model.source.options.get(_GEARS_OPTION)
    if request is None and recorded and not input_shapes and has_open_sizes(model.source):
        try:
            return read_model(path, encoding, None, weights, gear_request(dynamic_dims=recorded))
        except OptionError as error:
            raise FormatError(f"{model.source.companions[0]}: its {_GEARS_OPTION} cannot be used. {error}") from None
    return _with_gears(model, request, path, weights) if request else model


def _require_unchanged(source: Source, stamp: tuple[int, int]) -> None:
    if stamp != source.stamp:
        raise FormatError(f"{source.path}: has changed since it was read. Load it again.")


@lru_cache(maxsize=_CACHED_SIZES)
def _read_again(source: Source, shapes: tuple[tuple[str, tuple[int | str, ...]], ...]) -> GraphData:
    assert source.path is not None
    with open_input(source.path) as file:
        _require_unchanged(source, file.stamp)
    return read_graph(source.path, source.encoding, dict(shapes))


def read_at_size(graph: GraphData, input_shapes: InputShapes) -> GraphData:
    """Read a graph's file again, without gears, and with these sizes on top of those that it was loaded with."""
    source = graph.source
    if source.path is None or not has_open_sizes(source):
        raise OptionError(
            f"{graph.place}: input_shapes needs the ONNX model or torchair's graph, from which all shapes can be "
            "inferred again. For any other file, pass a profile of that size."
        )
    new = plain(graph.place, input_shapes)
    shapes = {}
    for name, sizes in source.load_arguments.get("input_shapes", {}).items():
        symbols = source.input_symbols.get(name, ())
        shapes[name] = [-1 if symbol in new else size for size, symbol in zip_longest(sizes, symbols)]
    shapes |= new
    return _read_again(source, tuple((name, tuple(sizes)) for name, sizes in shapes.items()))
