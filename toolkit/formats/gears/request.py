"""Which gears the user asks for, and the input shapes that each stands for.

In GE: multi_batch_options.cc, CheckDynamicParams and ParserDataToDynamicInfo.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from toolkit.errors import OptionError
from toolkit.graph.gears import Gear, as_gear
from toolkit.graph.tensors import UNKNOWN_RANK
from toolkit.words import counted

FEWEST_GEARS = 2
MOST_GEARS = 100
_INPUTS_SHOWN = 6

GearsLike = str | Iterable[Sequence[int] | int]


class GearKind(IntEnum):
    """GE's ``mbatch_dynamic_type``."""

    BATCH = 1
    IMAGE = 2
    DIMS = 3


_KINDS = {"dynamic_batch_size": GearKind.BATCH, "dynamic_image_size": GearKind.IMAGE, "dynamic_dims": GearKind.DIMS}


class GearRequest(NamedTuple):
    argument: str
    """``gears``, or the name of one of atc's options."""
    gears: tuple[Gear, ...]


def _read_gears(argument: str, given: Any) -> tuple[Gear, ...]:
    if isinstance(given, str):
        separator = "[,;]" if argument == "dynamic_batch_size" else ";"
        given = [text for text in re.split(separator, given) if text.strip()]
    if not isinstance(given, Iterable) or isinstance(given, Mapping):
        raise OptionError(f"`{argument}` must list the gears, such as [[1], [4]]; found {given!r:.60}.")
    return tuple(as_gear(argument, gear) for gear in given)


def gear_request(**arguments: GearsLike | None) -> GearRequest | None:
    """Check the arguments that ask for gears, as far as that is possible without the model."""
    given = {name: value for name, value in arguments.items() if value is not None}
    if not given:
        return None
    if len(given) > 1:
        raise OptionError(f"Only one of {' and '.join(f'`{name}`' for name in given)} may be set, as in atc.")
    ((argument, value),) = given.items()
    gears = _read_gears(argument, value)
    if not FEWEST_GEARS <= len(gears) <= MOST_GEARS:
        advice = " For one size, load with input_shapes." if len(gears) < FEWEST_GEARS else ""
        raise OptionError(
            f"`{argument}` has {counted(len(gears), 'gear')}, and GE takes {FEWEST_GEARS} to {MOST_GEARS}.{advice}"
        )
    width = {GearKind.BATCH: 1, GearKind.IMAGE: 2}.get(_KINDS.get(argument, GearKind.DIMS), len(gears[0]))
    for gear in gears:
        if len(gear) != width:
            raise OptionError(f"`{argument}`: each gear must have {counted(width, 'size')}, unlike {list(gear)}.")
    ((commonest, count),) = Counter(gears).most_common(1)
    if count > 1:
        raise OptionError(f"`{argument}` has the gear {list(commonest)} more than once.")
    return GearRequest(argument, gears)


def _is_batch(shape: Sequence[int]) -> bool:
    return shape[0] == -1 and -1 not in shape[1:]


def kind_of(request: GearRequest, open_inputs: Mapping[str, Sequence[int]]) -> GearKind:
    is_batch = len(request.gears[0]) == 1 and all(map(_is_batch, open_inputs.values()))
    return _KINDS.get(request.argument, GearKind.BATCH if is_batch else GearKind.DIMS)


def _require_fit(place: str, request: GearRequest, open_inputs: Mapping[str, Sequence[int]]) -> None:
    if not open_inputs:
        raise OptionError(
            f"{place}: no input has an open size for the gears to fill. Open one, as in input_shapes={{'x': [-1, 3]}}."
        )
    for name, shape in open_inputs.items():
        if tuple(shape) == UNKNOWN_RANK:
            raise OptionError(f"{place}: input {name!r} has an unknown rank. For gears, give it in input_shapes.")
    width = len(request.gears[0])
    counts = [shape.count(-1) for shape in open_inputs.values()]
    kind = _KINDS.get(request.argument)
    if kind == GearKind.BATCH and not all(map(_is_batch, open_inputs.values())):
        rule = "fills only the first size of each input"
    elif kind == GearKind.IMAGE and set(counts) != {width}:
        rule = "fills a height and a width of each open input"
    elif set(counts) != {width} and sum(counts) != width:
        rule = f"has {counted(width, 'size')} in a gear"
    else:
        return
    shown = ", ".join(f"{name!r} {list(shape)}" for name, shape in list(open_inputs.items())[:_INPUTS_SHOWN])
    raise OptionError(
        f"{place}: `{request.argument}` {rule}, but the inputs have {counted(sum(counts), 'open size')}: {shown}. "
        "Set the others with input_shapes, or give each gear a value for every -1."
    )


def shapes_per_gear(
    place: str, request: GearRequest, open_inputs: Mapping[str, Sequence[int]]
) -> list[dict[str, list[int]]]:
    """An input with as many open sizes as a gear has values takes them all. Otherwise the inputs take them in turn."""
    _require_fit(place, request, open_inputs)
    per_gear = []
    for gear in request.gears:
        in_turn = iter(gear)
        shapes = {}
        for name, shape in open_inputs.items():
            values = iter(gear) if shape.count(-1) == len(gear) else in_turn
            shapes[name] = [next(values) if size == -1 else size for size in shape]
        per_gear.append(shapes)
    return per_gear
