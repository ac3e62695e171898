"""The chip that a profile was recorded on. A database names it, and so does the raw data that msprof leaves."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from toolkit.errors import ToolkitError
from toolkit.formats.input_file import open_input
from toolkit.formats.json_text import read_json
from toolkit.formats.profile import database, database_file
from toolkit.graph.chips import chip_family

# msprof's CHIP_TABLE, by the `platform_version` in info.json.
_BY_PLATFORM = {
    "0": "Ascend310",
    "1": "Ascend910A",
    "4": "Ascend310P",
    "5": "Ascend910B",
    "7": "Ascend310B",
    "15": "Ascend950",
}
_SAME_PLATFORM = {"Ascend910_93": "Ascend910B"}


def _chips_in(path: Path) -> list[str]:
    with open_input(path) as file:
        if file.head.startswith(database.MAGIC):
            return database_file.read_chips(file)
        info = read_json(file)
    platform = str(info.get("platform_version")) if isinstance(info, dict) else ""
    return [_BY_PLATFORM[platform]] if platform in _BY_PLATFORM else []


def stated_chip(chips: Sequence[str], sources: Sequence[Path]) -> str | None:
    """Return the first of the chips that are known already, or else the one that one of these files names."""
    for path in () if chips else sources:
        with suppress(ToolkitError):  # the tasks can be used without it
            if chips := _chips_in(path):
                break
    return chips[0] if chips else None


def is_same_chip(profiled: str, soc_version: str) -> bool:
    """Tell whether a profile could be of this chip. msprof has one name for a family, and 910_93 is 910B to it."""
    families = (chip_family(profiled), chip_family(soc_version))
    first, second = (_SAME_PLATFORM.get(family or "", family) for family in families)
    return first is None or first == second
