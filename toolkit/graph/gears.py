"""Gears: GE compiles a static copy of a model for each set of input sizes, and a Case picks one per run."""

import glob
import operator
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from toolkit.errors import OptionError
from toolkit.graph import attributes, optypes
from toolkit.graph.arrays import NONE, Bools, rows
from toolkit.graph.attributes import PARENT_INDEX
from toolkit.graph.data import GraphData

Gear = tuple[int, ...]
"""One value for each open size."""

COUNT = "_batch_num"
VALUE = "_pred_value_{}"
OPEN_SHAPE = "_mbatch_origin_input_dims"
GENERATED = "ascend_mbatch"
"""In the name of every node that GE makes for gears."""
SUFFIX = "_ascend_mbatch_batch_{}"
_NUMBER = re.compile(SUFFIX.format(r"(\d+)"))
_GEARS_SHOWN = 12


class Gears(NamedTuple):
    case: int
    branches: dict[Gear, int]
    """The graph of each gear, in the order of the Case."""


def gears_of(graph: GraphData) -> Gears:
    """Return the gears of a model, which may be none. In GE: model_introduction.cc, GetDynamicInfoFromCase."""
    for case in rows(graph.nodes.type.isin(optypes.CASE) & graph.has(COUNT)).tolist():
        attrs = graph.details(case).attrs
        branches = {}
        for number, row in enumerate(graph.subgraphs.of(case).tolist()):
            if attributes.has_kind(attrs.get(VALUE.format(number)), "a list of integers"):
                branches[tuple(attrs[VALUE.format(number)])] = row
        if branches:
            return Gears(case, branches)
    return Gears(NONE, {})


def has_gears(graph: GraphData) -> bool:
    return bool(gears_of(graph).branches)


def as_gear(argument: str, given: Any) -> Gear:
    """Read ``[1, 128]``, ``"1,128"`` as atc has it, or a bare number."""
    try:
        if isinstance(given, str):
            sizes = [int(size) for size in given.split(",")]
        else:
            sizes = [operator.index(size) for size in (given if isinstance(given, Iterable) else [given])]
    except (TypeError, ValueError):
        sizes = []
    if not sizes or not all(0 < size < 2**31 for size in sizes):
        raise OptionError(
            f"`{argument}`: a gear is one or more whole sizes from 1 up, such as [4]; found {given!r:.60}."
        )
    return tuple(sizes)


def listed(gears: Iterable[Gear]) -> str:
    shown = [str(list(gear)) for gear in gears]
    return ", ".join(shown[:_GEARS_SHOWN]) + (", ..." if len(shown) > _GEARS_SHOWN else "")


def branch_of(graph: GraphData, gear: Gear) -> int:
    """Return the graph that runs for this gear."""
    branches = gears_of(graph).branches
    if not branches:
        raise OptionError(
            f"{graph.place}: has no gears, so `gear` cannot apply. Load it with gears, or pass input_shapes to cost a "
            "dynamic model at one size."
        )
    if gear not in branches:
        raise OptionError(f"{graph.place}: has no gear {list(gear)}. Its gears are {listed(branches)}.")
    return branches[gear]


def input_shapes_of(graph: GraphData, gear: Gear) -> dict[str, list[int]]:
    """Return the shapes that the open inputs of a model have in one gear."""
    case = gears_of(graph).case
    producers = graph.data_producers(case).tolist()
    shapes = {}
    for node in rows((graph.nodes.graph == branch_of(graph, gear)) & graph.has(PARENT_INDEX)).tolist():
        outer = producers[graph.attr_of(node, PARENT_INDEX)]
        tensor = graph.first_output(node)
        if tensor and OPEN_SHAPE in graph.details(outer).attrs:
            shapes[graph.nodes.name[outer]] = list(tensor.shape)
    return shapes


def matching_gear(graph: GraphData, sized: GraphData) -> Gear | None:
    """Return the gear that GE picks for the inputs of `sized`, which is the same model at one size."""
    tensors = {sized.nodes.name[node]: sized.first_output(node) for node in sized.inputs.tolist()}
    shapes = {name: list(tensor.shape) for name, tensor in tensors.items() if tensor}
    return next(
        (gear for gear in gears_of(graph).branches if input_shapes_of(graph, gear).items() <= shapes.items()), None
    )


def gear_for(graph: GraphData, sized: GraphData) -> Gear:
    """Like `matching_gear`, but refuse sizes that no gear has."""
    if gear := matching_gear(graph, sized):
        return gear
    branches = gears_of(graph).branches
    raise OptionError(f"{graph.place}: input_shapes must match a gear exactly. Its gears are {listed(branches)}.")


def gear_among(graph: GraphData, nodes: Bools) -> Gear | None:
    """Return the first gear that holds any of the marked nodes."""
    branches = gears_of(graph).branches
    return next((gear for gear, row in branches.items() if nodes[graph.members.of(row)].any()), None)


def gears_named(graph: GraphData, kernel_names: Iterable[str]) -> list[Gear]:
    """Return the gears whose suffix these names have, such as those of a profile."""
    numbers = {number for name in kernel_names for number in _NUMBER.findall(name)}
    return [gear for number, gear in enumerate(gears_of(graph).branches) if str(number) in numbers]


def in_every_gear(name: str) -> str:
    """Return the glob for the copies of a node."""
    return glob.escape(name) + SUFFIX.format("*")


def lone_gear_suffix(a: GraphData, b: GraphData, gear: Gear | None) -> str:
    """If only one of two models has gears, return the suffix of the gear that stands for the other model. Else "".

    That is `gear`, or else the one of the other model's size, or else the first.
    """
    geared, plain = (a, b) if has_gears(a) else (b, a)
    sizes = list(gears_of(geared).branches)
    if not sizes or has_gears(plain):
        return ""
    chosen = gear if gear in sizes else matching_gear(geared, plain)
    return SUFFIX.format(sizes.index(chosen) if chosen else 0)


def for_model_without_gears(by_name: Mapping[str, Any], number: int) -> dict[str, Any]:
    """Keep the names and patterns that apply to one gear, as the model without gears would have them."""
    renamed = {
        name.removesuffix(SUFFIX.format(number)).removesuffix(SUFFIX.format("*")): value
        for name, value in by_name.items()
    }
    return {name: value for name, value in renamed.items() if GENERATED not in name}
