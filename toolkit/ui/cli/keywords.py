"""Turning the text of flags into the keywords of the Python calls."""

import re
from argparse import Namespace
from pathlib import Path
from typing import Any

from toolkit.api.arguments import given_options
from toolkit.errors import OptionError
from toolkit.options import DECLARATIONS, values
from toolkit.ui.cli.option_flags import flag_of
from toolkit.ui.cli.shared_flags import DEVICE_FIELDS, GEAR_FLAGS

# A name may hold any of the separators, as TensorFlow's input:0 does.
_INPUT_SHAPE = re.compile(r"\s*(?P<name>.+?)\s*[=:](?P<sizes>[-\d~,\s]*)(?:;\s*|\Z)", re.ASCII)
_SIZE_RANGE = re.compile(r"\d+~-?\d+")
_STEP_RANGE = re.compile(r"\s*(\d{1,18})(?:-(\d{1,18}))?\s*")
_MOST_STEPS = 10**6


def _misspelt(name: str, text: str, form: str) -> OptionError:
    return OptionError(f"{flag_of(name)} {text!r}: write {form}.")


def _pair(name: str, text: str, form: str) -> tuple[str, str]:
    key, equals, value = text.rpartition("=")
    if not equals or not key:
        raise _misspelt(name, text, form)
    return key, value


def _without_none(keywords: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if value is not None}


def _is_label_table(text: str) -> bool:
    return "=" not in text or Path(text).suffix.lower() == ".csv"


def label_tables(arguments: Namespace) -> list[str]:
    return list(filter(_is_label_table, vars(arguments).get("labels", ())))


def _labels(texts: list[str]) -> dict[str, Any]:
    labels: dict[str, Any] = {}
    for text in texts:
        if _is_label_table(text):
            labels |= given_options(None, {"labels": text})["labels"]
        else:
            labels |= [_pair("labels", text, "PATTERN=LABEL")]
    return labels


def _core_limit(text: str) -> tuple[str, tuple[int, int] | None]:
    form = "PATTERN=CUBE,VECTOR, such as 'tower_1/*=8,16'"
    pattern, limits = _pair("core_limits", text, form)
    counts = re.fullmatch(r"\s*(\d{1,9})\s*,\s*(\d{1,9})\s*", limits)
    if limits and not counts:
        raise _misspelt("core_limits", text, form)
    return pattern, (int(counts[1]), int(counts[2])) if counts else None


def options(arguments: Namespace) -> dict[str, Any]:
    """The keywords of `tk.plan`."""
    given = {name: getattr(arguments, name) for name in DECLARATIONS if name in arguments}
    for name, text in given.items():
        kind = DECLARATIONS[name].kind
        if isinstance(kind, values.Labels):
            given[name] = _labels(text)
        elif isinstance(kind, values.Placements):
            given[name] = dict(_pair(name, each, "PATTERN=ENGINE") for each in text)
        elif isinstance(kind, values.Waits):
            given[name] = dict(_pair(name, each, "PATTERN=AWAITED") for each in text)
        elif isinstance(kind, values.CoreLimits):
            given[name] = dict(map(_core_limit, text))
        elif isinstance(kind, values.EngineList):
            given[name] = text.replace(",", "|")
        elif isinstance(kind, values.Number) and re.fullmatch(r"-?\d{1,20}", text):
            given[name] = int(text)
    return given_options(None, given)


def _input_shapes(flag: str, text: str) -> dict[str, list[int | str]]:
    """Read ``x=1,3``, or atc's ``x:1,3;y:1~8``."""
    misspelt = _misspelt(flag, text, 'NAME=1,3,224,224, or as for atc, "x:1,3,224,224;y:8"')
    entries = list(_INPUT_SHAPE.finditer(text))
    if not entries or "".join(entry[0] for entry in entries) != text:
        raise misspelt
    shapes: dict[str, list[int | str]] = {}
    for entry in entries:
        sizes = filter(None, map(str.strip, entry["sizes"].split(",")))
        try:
            shapes[entry["name"]] = [size if _SIZE_RANGE.fullmatch(size) else int(size) for size in sizes]
        except ValueError:
            raise misspelt from None
    return shapes


def _all_input_shapes(arguments: Namespace, flag: str) -> dict[str, list[int | str]]:
    shapes: dict[str, list[int | str]] = {}
    for text in getattr(arguments, flag) or ():
        shapes |= _input_shapes(flag, text)
    return shapes


def reading(arguments: Namespace) -> dict[str, Any]:
    """The keywords of `tk.load`."""
    shapes = _all_input_shapes(arguments, "input_shape")
    choices = {"encoding": arguments.encoding, "graph": arguments.graph, "stage": arguments.stage}
    choices["deploy"] = arguments.deploy
    choices |= {name: getattr(arguments, name) for name in GEAR_FLAGS}
    return {name: value for name, value in (choices | {"input_shapes": shapes}).items() if value}


def profile_reading(arguments: Namespace) -> dict[str, Any]:
    """The keywords of `tk.load_profile`."""
    for name in ("steps", "profile_model"):
        if getattr(arguments, name) is not None and arguments.costs is None:
            raise OptionError(f"{flag_of(name)} chooses a part of a profile. Pass the profile with --costs.")
    return _without_none({"encoding": arguments.encoding or None, "model": arguments.profile_model})


def _steps(text: str) -> list[int]:
    steps: list[int] = []
    for part in text.split(","):
        bounds = _STEP_RANGE.fullmatch(part)
        span = range(int(bounds[1]), int(bounds[2] or bounds[1]) + 1) if bounds else range(0)
        if not 0 < len(span) <= _MOST_STEPS:
            raise _misspelt("steps", text, "step numbers or ranges, such as 2,4-6")
        steps += span
    return steps


def _numbers(name: str, texts: list[str], form: str) -> dict[str, float]:
    numbers = {}
    for text in texts:
        key, number = _pair(name, text, form)
        try:
            numbers[key] = float(number)
        except ValueError:
            raise _misspelt(name, text, form) from None
    return numbers


def costs(arguments: Namespace) -> dict[str, Any]:
    """The keywords that every call with `costs` takes beside it and `device`."""
    keywords: dict[str, Any] = {}
    if arguments.steps is not None:
        keywords["steps"] = _steps(arguments.steps)
    if arguments.overrides:
        keywords["overrides"] = _numbers("overrides", arguments.overrides, "KEY=MICROSECONDS, such as MatMul=12.5")
    if arguments.scale:
        keywords["scale"] = _numbers("scale", arguments.scale, "KEY=FACTOR, such as MatMul=0.5")
    if arguments.gear is not None:
        keywords["gear"] = arguments.gear
    if arguments.at_shape:
        keywords["input_shapes"] = _all_input_shapes(arguments, "at_shape")
    return keywords


def device(arguments: Namespace) -> dict[str, Any]:
    """The keywords of `tk.Device`."""
    return _without_none({name: getattr(arguments, name) for name in DEVICE_FIELDS})
