"""The argument `input_shapes`: shapes by the name of an input, and sizes by the name of a symbol."""

import operator
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from toolkit.errors import OptionError, did_you_mean
from toolkit.graph.arrays import arange, ints
from toolkit.graph.column import Column, objects
from toolkit.graph.data import GraphData

InputShapes = Mapping[str, Sequence[int | str] | int | str]
"""A size is a number, -1 if it is unknown, or a range such as ``"1~8"``."""

_RANGE = re.compile(r"\s*(\d{1,18})\s*~\s*(\d{1,18}|-1)?\s*")
_OPEN_RANGE = (0, -1)


class GivenSize(NamedTuple):
    value: int
    """-1 for an unknown size, and for a range."""
    bounds: tuple[int, int] | None = None
    """The upper one is -1 if there is none."""


def _size(given: Any) -> GivenSize | None:
    bounds = _RANGE.fullmatch(given) if isinstance(given, str) else None
    if bounds:
        low = int(bounds[1])
        high = int(bounds[2] or -1)
        return GivenSize(-1, (low, high)) if high == -1 or low <= high else None
    try:
        value = operator.index(given)
    except TypeError:
        return None
    return GivenSize(value) if -1 <= value < 2**63 else None


def _sizes(place: str, name: str, given: Any) -> list[GivenSize]:
    is_one = isinstance(given, str) or not isinstance(given, Collection)
    sizes = [_size(size) for size in ([given] if is_one else given)]
    if None in sizes:
        raise OptionError(
            f"{place}: input_shapes[{name!r}] must have whole sizes, -1 for unknown, or rising ranges such as '1~8'; "
            f"found {given!r:.60}."
        )
    return [size for size in sizes if size is not None]


def checked(place: str, shapes: InputShapes | None) -> dict[str, list[GivenSize]]:
    """Return the sizes under each name; a symbol has one."""
    if shapes is not None and not isinstance(shapes, Mapping):
        raise OptionError(f"{place}: input_shapes must be a dict such as {{'x': [1, 128]}}, not {shapes!r:.60}.")
    return {name: _sizes(place, name, given) for name, given in (shapes or {}).items()}


def plain(place: str, shapes: InputShapes | None) -> dict[str, list[int | str]]:
    """Return a checked copy that holds only lists, numbers and text."""
    return {
        name: ["{}~{}".format(*size.bounds) if size.bounds else size.value for size in sizes]
        for name, sizes in checked(place, shapes).items()
    }


def split_by_name(
    place: str, shapes: InputShapes, ranks: Mapping[str, int | None], symbols: Collection[str]
) -> tuple[dict[str, list[int]], dict[str, int]]:
    """Return the shapes of inputs, and the sizes of symbols. `ranks` has all inputs, with None for an unknown rank."""
    of_inputs = {}
    of_symbols = {}
    for name, sizes in checked(place, shapes).items():
        if name in ranks:
            if ranks[name] not in (None, len(sizes)):
                raise OptionError(f"{place}: input {name!r} has {ranks[name]} dimensions, not {len(sizes)}.")
            of_inputs[name] = [size.value for size in sizes]
        elif name in symbols:
            if len(sizes) != 1:
                raise OptionError(f"{place}: {name!r} is a symbolic size and takes one number, not {len(sizes)}.")
            of_symbols[name] = sizes[0].value
        else:
            known = [*sorted(symbols), *ranks]
            hint = did_you_mean(str(name), known) or f" It has {known[:20]}."
            raise OptionError(f"{place}: has no input or symbolic size named {name!r}.{hint}")
    return of_inputs, of_symbols


def with_ranges(graph: GraphData, shapes: InputShapes) -> GraphData:
    """Record on the inputs the ranges that were given for their sizes."""
    given = checked(graph.place, shapes)
    ranged = {}
    for node in graph.inputs.tolist() if given else ():
        name = graph.nodes.name[node]
        tensor = graph.first_output(node)
        if tensor is None:
            continue
        bounds = {axis: size.bounds for axis, size in enumerate(given.get(name, ())) if size.bounds}
        for axis, symbol in enumerate(graph.source.input_symbols.get(name, ())):
            if symbol in given and (of_symbol := given[symbol][0].bounds):
                bounds.setdefault(axis, of_symbol)
        if bounds:
            fixed = [(size, size) if size >= 0 else _OPEN_RANGE for size in tensor.shape]
            shape_range = tuple(bounds.get(axis, pair) for axis, pair in enumerate(fixed))
            ranged[int(graph.output_start[node])] = tensor._replace(shape_range=shape_range)
    if not ranged:
        return graph
    tensors = graph.nodes.tensors.assigned(ints(list(ranged)), Column(arange(len(ranged)), objects(ranged.values())))
    return replace(graph, nodes=replace(graph.nodes, tensors=tensors))


def upper_bounds(graph: GraphData) -> dict[str, list[int]]:
    """Return the largest sizes of the inputs and symbols that were given a range. A size without one stays -1."""
    given = checked(graph.place, graph.source.load_arguments.get("input_shapes"))
    return {
        name: [size.bounds[1] if size.bounds else size.value for size in sizes]
        for name, sizes in given.items()
        if any(size.bounds for size in sizes)
    }
