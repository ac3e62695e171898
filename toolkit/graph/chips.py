"""What each Ascend chip allows. The figures are the CANN runtime's; None means that it documents none."""

from typing import NamedTuple

MAX_NOTIFIES_PER_MODEL = 1024


class Chip(NamedTuple):
    tasks_per_stream: int
    streams: int
    events: int
    notifies: int | None


CHIPS = {
    "Ascend310": Chip(65500, 992, 1024, None),
    "Ascend310P": Chip(2042, 992, 1024, 1024),
    "Ascend310B": Chip(2010, 480, 65536, 2048),
    "Ascend910": Chip(2042, 2016, 65536, 1024),
    "Ascend910B": Chip(2013, 2038, 65536, 8192),
    "Ascend910_93": Chip(2013, 2038, 65536, 8192),
    "Ascend950": Chip(2014, 2016, 131072, None),
}


def chip_family(soc_version: str) -> str | None:
    """Return the key in CHIPS for a SoC version such as ``Ascend910B3`` or ``310P``."""
    wanted = "ascend" + soc_version.strip().lower().removeprefix("ascend")
    if wanted.startswith("ascend710"):  # the 310P's earlier name
        return "Ascend310P"
    return max((family for family in CHIPS if wanted.startswith(family.lower())), key=len, default=None)


def limits_of(soc_version: str) -> Chip:
    """Return the figures for a SoC version that `Options` has accepted."""
    return CHIPS[str(chip_family(soc_version))]
