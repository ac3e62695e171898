"""Which of a plan's options its user can really set, given their release, chip and front end."""

from collections.abc import Iterator
from typing import Any

from toolkit.graph.source import InputKind, Source
from toolkit.notes import Note
from toolkit.options.support import ATC, COMMAND_LINE, TORCHAIR, Target
from toolkit.schedule.data import Schedule
from toolkit.schedule.size_flags import size_flags

_OM2 = "OM2"


def front_end_of(source: Source) -> str | None:
    """Return the front end that compiles this file, or None if any might."""
    if source.kind == InputKind.TORCHAIR:
        return TORCHAIR
    is_from_atc = source.format in ("OM", _OM2, "atc JSON") or COMMAND_LINE in source.model_attrs
    return ATC if source.kind == InputKind.ONNX or is_from_atc else None


def target_of(schedule: Schedule) -> Target:
    options = schedule.options
    is_dynamic = bool(schedule.graph.graphs.dynamic[0])
    source = schedule.input.source
    flags = size_flags(schedule.input)
    return Target(options.cann, options.chip, front_end_of(source), is_dynamic, flags, source.format == _OM2)


def obstacles(schedule: Schedule) -> dict[str, str]:
    """Say why the user cannot set an option of the call, for each such option. The file's own were set somehow."""
    reasons = target_of(schedule).obstacles(schedule.options.changed)
    return {name: reason for name, reason in reasons.items() if schedule.option_sources[name] == "call"}


def can_set(schedule: Schedule, name: str, value: Any = True) -> bool:
    """Tell whether the user could add this setting to the plan's, and lose none of those by it."""
    target = target_of(schedule)
    changed = schedule.options.changed
    in_the_way = target.obstacles(changed | {name: value})
    return name not in in_the_way and in_the_way.keys() <= target.obstacles(changed).keys()


def obstacle_notes(schedule: Schedule) -> Iterator[Note]:
    target = target_of(schedule)
    for name, reason in obstacles(schedule).items():
        yield Note(
            "warning", name, f"You cannot build with this `{name}`: {reason}. {target.way_around(name)}".rstrip()
        )
