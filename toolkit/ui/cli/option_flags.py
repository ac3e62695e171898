"""A flag for each field of `Options`, in our spelling and in atc's."""

import argparse
from functools import partial
from typing import Any

from toolkit.graph.chips import DEFAULT_CHIP
from toolkit.options import DECLARATIONS, Declaration, values
from toolkit.options.releases import DEFAULT_RELEASE
from toolkit.options.support import ATC, Target

_METAVARS = {
    values.Labels: "PATTERN=LABEL|TABLE.csv",
    values.Placements: "PATTERN=ENGINE",
    values.CoreLimits: "PATTERN=CUBE,VECTOR",
    values.Waits: "PATTERN=AWAITED",
    values.SlotCounts: "ENGINE:N,...",
    values.EngineList: "ENGINE,...",
    values.Number: "N",
    values.FilePath: "CSV",
    values.StreamMode: "MODE",
    values.Release: "RELEASE",
}


def flag_of(name: str) -> str:
    return "--" + name.removeprefix("--").replace("_", "-")


def add_option_flags(command: argparse.ArgumentParser) -> None:
    """An option that is left out keeps the file's value or GE's default."""
    groups: dict[str, Any] = {}
    for name, declaration in DECLARATIONS.items():
        if isinstance(declaration.kind, values.Passes):
            continue
        if declaration.group not in groups:
            groups[declaration.group] = command.add_argument_group(f"GE options: {declaration.group.lower()}")
        add = partial(groups[declaration.group].add_argument, dest=name, default=argparse.SUPPRESS)
        add(flag_of(name), help=_help(name, declaration), **_style(declaration.kind))
        if declaration.atc and flag_of(declaration.atc) != flag_of(name):
            add(flag_of(declaration.atc), type=partial(_atc_value, declaration.kind), help=argparse.SUPPRESS)


def _help(name: str, declaration: Declaration) -> str:
    """Name atc's flag only if the default release has it."""
    atc = declaration.atc if Target(DEFAULT_RELEASE, DEFAULT_CHIP, ATC).has_spelling(name) else ""
    spellings = ", ".join(filter(None, (declaration.key or declaration.env, atc)))
    return f"{declaration.help} ({spellings})" if spellings else declaration.help


def _style(kind: values.Kind) -> dict[str, Any]:
    if isinstance(kind, values.Flag):
        return {"action": argparse.BooleanOptionalAction}
    if isinstance(kind, values.Choice):
        return {"metavar": "|".join(filter(None, kind.spellings))}
    repeats = isinstance(kind, values.Patterns)
    return {"metavar": _METAVARS.get(type(kind), "NAME"), "action": "append" if repeats else "store"}


def _atc_value(kind: values.Kind, text: str) -> bool | str:
    """atc gives a switch a value, as in ``--enable_single_stream=true``. Its other values are ours as well."""
    if not isinstance(kind, values.Flag):
        return text
    try:
        return kind.read(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
