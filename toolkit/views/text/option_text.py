"""Options as the text that a user types into a control, or pastes into a shell."""

import ast
from collections.abc import Mapping
from typing import Any

from toolkit.errors import OptionError
from toolkit.graph.chips import CHIPS, FAMILIES
from toolkit.options import DECLARATIONS, Options, values
from toolkit.options.releases import RELEASES
from toolkit.options.support import FRONT_ENDS
from toolkit.schedule.availability import target_of
from toolkit.schedule.data import Schedule

MOST_PATTERNS_SHOWN = 100
_EXAMPLES: Mapping[type[values.Kind], str] = {
    values.Labels: "{'tower_1/*': 'side'}",
    values.Placements: "{'TopK': 'DNN_VM_AICPU'}",
    values.CoreLimits: "{'tower_1/*': (8, 16)}",
    values.Waits: "{'tower_1/*': 'tower_0/*'}",
    values.SlotCounts: "AIcoreEngine:2",
    values.EngineList: "AiCpu|Dsa",
    values.FilePath: "op_summary.csv",
    values.Name: "a node's name",
    values.Passes: "explorer.change(stream_passes=[f])",
}


def example(name: str) -> str:
    return _EXAMPLES.get(type(DECLARATIONS[name].kind), "")


def choices(name: str) -> list[str | None]:
    """Return the values to offer in a list; none if the option is typed."""
    kind = DECLARATIONS[name].kind
    if isinstance(kind, values.StreamMode):
        counts = (*range(2, values.MAX_AUTO_STREAMS + 1), 1)
        return [None, "cv", *(f"{mode}:{count}" for count in counts for mode in values.AUTO_MODES)]
    if isinstance(kind, values.ChipName):
        return [name for name in CHIPS if name not in FAMILIES or FAMILIES[name].stands_for == name]
    if isinstance(kind, values.Release):
        return list(RELEASES)
    return list(kind.spellings) if isinstance(kind, values.Choice) else []


def is_typable(name: str, value: Any) -> bool:
    """Functions cannot be typed, and nobody edits thousands of labels in one line."""
    is_long = isinstance(value, Mapping) and len(value) > MOST_PATTERNS_SHOWN
    return not is_long and not isinstance(DECLARATIONS[name].kind, values.Passes)


def to_text(name: str, value: Any) -> str:
    kind = DECLARATIONS[name].kind
    if not value:
        return ""
    if isinstance(kind, values.Passes):
        return ", ".join(getattr(function, "__name__", "a pass") for function in value)
    if isinstance(kind, values.Patterns):
        return repr(dict(value)) if is_typable(name, value) else f"{len(value):,} patterns"
    return kind.write(value)


def from_text(name: str, text: str) -> Any:
    """Return the value that a text stands for. `Options` checks it."""
    declared, text = DECLARATIONS[name], text.strip()
    if not text:
        return declared.default
    if not isinstance(declared.kind, (values.Patterns, values.Number)):
        return text
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        wanted = f"a dict such as {example(name)}" if example(name) else "a whole number"
        raise OptionError(f"Option {name}={text!r:.80}: must be {wanted}.") from None


def ge_spelling(name: str) -> str:
    declared = DECLARATIONS[name]
    return declared.key or declared.env


def front_ends(schedule: Schedule) -> list[str]:
    """Return all front ends: the file's own first, or else those that can set the plan's options."""
    target = target_of(schedule)
    fitting = target.front_ends_for(schedule.options.changed)
    return sorted(FRONT_ENDS, key=lambda name: (name != target.front_end, name not in fitting))


def build_commands(schedule: Schedule, given: Options) -> dict[str, str]:
    """Return what to paste to build a plan, by the title of the front end."""
    return {FRONT_ENDS[name]: given.command(name) for name in front_ends(schedule)}
