"""The Ascend chips: what each one allows, and what it is made of.

Limits, cores, clocks and cache sizes are from the platform files of CANN's runtime (hicann/runtime) and of GE. Memory
bandwidths are from Huawei's msmodeling and product manuals, and some are guesses. docs/accuracy.md says which.
"""

from collections.abc import Iterator
from typing import NamedTuple

MAX_NOTIFIES_PER_MODEL = 1024
DEFAULT_CHIP = "Ascend910B1"
SS928 = "OPTG"


class Limits(NamedTuple):
    tasks_per_stream: int
    streams: int
    events: int
    notifies: int | None
    """None if the runtime documents no limit."""


class Family(NamedTuple):
    stands_for: str
    """The variant that the family's name means."""
    is_split: bool
    """Each cube core has two vector cores beside it. Otherwise one core does both kinds of work."""
    float32_multiply_adds: int
    """Per cycle and core; 0 if the cube unit has no float32."""
    limits: Limits


FAMILIES = {
    "Ascend310": Family("Ascend310", False, 0, Limits(65500, 992, 1024, None)),
    "Ascend310P": Family("Ascend310P3", False, 0, Limits(2042, 992, 1024, 1024)),
    "Ascend310B": Family("Ascend310B1", False, 0, Limits(2010, 480, 65536, 2048)),
    "Ascend910": Family("Ascend910A", False, 0, Limits(2042, 2016, 65536, 1024)),
    "Ascend910B": Family(DEFAULT_CHIP, True, 1024, Limits(2013, 2038, 65536, 8192)),
    "Ascend910_93": Family("Ascend910_9391", True, 1024, Limits(2013, 2038, 65536, 8192)),
    "Ascend950": Family("Ascend950PR_9599", True, 2048, Limits(2014, 2016, 131072, None)),
}

# Per variant: cube cores, AI CPUs, MHz, MiB of L2 cache, GB/s of memory bandwidth.
_VARIANTS = {
    "Ascend310": """
        310           2  4   680    8   51.2
    """,
    "Ascend310B": """
        310B1         1  4  1224    4   51.2
        310B2         1  4  1224    4   51.2
        310B3         1  4  1224    4   51.2
        310B4         1  4   500    4   25.6
    """,
    "Ascend310P": """
        310P1        10  8  1060   16  204.8
        310P3         8  7  1060   16  204.8
        310P5         8  8   800   16  204.8
        310P7         8  8   550   16  204.8
    """,
    "Ascend910": """
        910A         32  4  1000   32   1200
        910B         30  6   900   32   1200
        910PremiumA  32  4  1220   32   1200
        910ProA      32  4  1100   32   1200
        910ProB      30  4  1150   32   1200
    """,
    "Ascend910B": """
        910B1        24  6  1850  192   1600
        910B2        24  6  1800  192   1600
        910B2C       24  6  1800  192   1600
        910B3        20  6  1800  192   1600
        910B4        20  6  1650   96    800
        910B4-1      20  6  1500  168   1600
    """,
    "Ascend910_93": """
        910_9362     20  6  1500  168   1600
        910_9363     20  6  1500  168    800
        910_9372     20  6  1800  192   1600
        910_9381     24  6  1800  192   1600
        910_9382     24  6  1800  192   1600
        910_9391     24  6  1850  192   1600
        910_9392     24  6  1850  192   1600
    """,
    "Ascend950": """
        350_354f     14  2  1650   56    720
        350_355e     16  4  1650   64    820
        950DT_950x    8  5  1650   32   1000
        950DT_950y    8  5  1650   32    740
        950DT_9571   28  7  1650  128   4220
        950DT_9572   28  7  1650  128   4220
        950DT_9573   28  5  1650  112   3700
        950DT_9574   28  5  1650  112   3700
        950DT_9575   28  7  1650  128   3220
        950DT_9576   28  7  1650  128   3220
        950DT_9577   28  5  1650  112   2850
        950DT_9578   28  5  1650  112   2850
        950DT_9581   32  6  1650  128   4220
        950DT_9581x  32  6  1650  128   4220
        950DT_9582   32  6  1650  128   4220
        950DT_9582x  32  6  1650  128   4220
        950DT_9583   32  7  1650  112   3700
        950DT_9584   32  7  1650  112   3700
        950DT_9585   32  6  1650  128   3220
        950DT_9586   32  6  1650  128   3220
        950DT_9587   32  7  1650  112   2850
        950DT_9588   32  7  1650  112   2850
        950DT_9591   36  6  1800  128   4220
        950DT_9592   36  6  1800  128   4220
        950DT_9595   36  6  1800  128   3220
        950DT_9596   36  6  1800  128   3220
        950DT_95A1   36  6  1800  128   4220
        950DT_95A2   36  6  1800  128   4220
        950PR_950z    4  5  1650   16    210
        950PR_9579   28  7  1650  128   1640
        950PR_957b   28  5  1650  112   1430
        950PR_957bx  28  5  1650  112   1430
        950PR_957c   28  5  1650  112   1430
        950PR_957d   28  5  1650   96   1210
        950PR_9589   32  6  1650  128   1640
        950PR_958b   32  7  1650  112   1430
        950PR_9599   36  6  1800  128   1640
    """,
}
# By family, or by variant where that has less. Only the 910B's figures are from platform files.
_MOST_MEMORY_GIB = {
    "Ascend310": 8,
    "Ascend310B": 24,
    "Ascend310P": 48,
    "Ascend910": 32,
    "Ascend910B": 64,
    "Ascend910B4": 32,
    "Ascend910_93": 64,
    "Ascend950": 144,
}
# Chips without a platform file, each with the chip whose figures it borrows.
_STAND_INS = {SS928: "Ascend310B1", "Ascend310P2": "Ascend310P1", "Ascend310P4": "Ascend310P3"}
_SHORT_NAMES = {
    **{name: family.stands_for for name, family in FAMILIES.items()},
    "Ascend710": "Ascend310P3",  # the 310P's earlier name
    "Ascend350": "Ascend350_355e",
    "Ascend950PR": "Ascend950PR_9599",
    "Ascend950DT": "Ascend950DT_9591",
}


class SocVersion(str):
    """The exact name of a chip. As plain text, ``Ascend910B`` is a family; as this, the first-generation part."""

    __slots__ = ()


class Chip(NamedTuple):
    name: SocVersion
    family: str
    """A key of FAMILIES."""
    cube: int
    vector: int
    """0 where the cube cores do the vector work too."""
    aicpu: int
    mhz: float
    l2_bytes: int
    memory_gb_s: float
    stand_in: str = ""
    """The chip that these figures are really of, if this one has none."""


def _listed() -> Iterator[Chip]:
    for family, table in _VARIANTS.items():
        for line in table.strip().splitlines():
            name, cube, aicpu, mhz, l2_mib, gb_s = line.split()
            vector = 2 * int(cube) if FAMILIES[family].is_split else 0
            figures = int(cube), vector, int(aicpu), float(mhz), int(l2_mib) << 20, float(gb_s)
            yield Chip(SocVersion(f"Ascend{name}"), family, *figures)


CHIPS: dict[str, Chip] = {chip.name: chip for chip in _listed()}
CHIPS |= {name: CHIPS[like]._replace(name=SocVersion(name), stand_in=like) for name, like in _STAND_INS.items()}


def _key(name: str) -> str:
    return name.strip().lower().removeprefix("ascend")


_BY_SOC_VERSION = {_key(name): chip for name, chip in CHIPS.items()}
_BY_SHORT_NAME = {_key(name): CHIPS[variant] for name, variant in _SHORT_NAMES.items()}


def find_chip(name: str, *, exact_first: bool = False) -> Chip | None:
    """Look up a SoC version or a family, in any case and with or without ``Ascend``.

    Only ``Ascend910B`` is both. It is the family unless `exact_first`, as in a file.
    """
    exact = _BY_SOC_VERSION.get(_key(name))
    of_family = _BY_SHORT_NAME.get(_key(name))
    if exact_first or isinstance(name, SocVersion):
        return exact or of_family
    return of_family or exact


def chip_family(soc_version: str) -> str | None:
    """Return the key in FAMILIES for a SoC version, also for a variant that is not listed."""
    if chip := find_chip(soc_version):
        return chip.family
    known = [family for family in FAMILIES if _key(soc_version).startswith(_key(family))]
    return max(known, key=len, default=None)


def chip_choices(name: object) -> str:
    """Say what to pass in place of a name that is no chip."""
    family = chip_family(name) if isinstance(name, str) else None
    if family is None:
        return f"a SoC version such as Ascend310P3, or one of the families {', '.join(FAMILIES)}"
    variants = [chip.name for chip in CHIPS.values() if chip.family == family]
    return f"a known SoC version. Those of the family {family} are {', '.join(variants)}"


def most_memory_bytes(soc_version: str) -> int:
    """Return the device memory of the largest product with this chip. Many boards have less."""
    key = soc_version if soc_version in _MOST_MEMORY_GIB.keys() - FAMILIES.keys() else CHIPS[soc_version].family
    return _MOST_MEMORY_GIB[key] << 30


def limits_of(soc_version: str) -> Limits:
    """Return the limits for a SoC version that `Options` has accepted."""
    return FAMILIES[CHIPS[soc_version].family].limits
