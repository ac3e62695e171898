"""The constants of the estimate. benchmarks/fit.py fits them to published measurements; see docs/accuracy.md."""

from collections.abc import Mapping
from typing import NamedTuple

from toolkit.analysis.costs.families import Family
from toolkit.graph.chips import Chip


class Rates(NamedTuple):
    """What one generation of chips reaches."""

    floor_us: float
    """The time of the smallest kernel."""
    start_us: float
    """What each core after the first adds."""
    cube_use: float
    """The share of the peak rate of multiply-adds."""
    cube_rate: float
    """Bytes per cycle and core, in cube kernels."""
    vector_rate: float
    """The same in other kernels."""
    memory_use: float
    """The share of the peak memory bandwidth."""
    call_us: float
    sync_us: float


class Effort(NamedTuple):
    """How a family of operators compares with an element-wise one."""

    floors: float
    passes: float


class Constants(NamedTuple):
    rates: Mapping[str, Rates]
    """By generation."""
    efforts: Mapping[Family, Effort]
    fused_passes: float
    """The passes over its output that an operator costs inside another's kernel."""
    short_row_bytes: float
    """An operator that works along rows of this length takes twice as long as one with long rows."""


def generation(chip: Chip) -> str:
    """Return the key of a chip's rates. All chips with separate vector cores share those of the Atlas A2."""
    return "A2" if chip.vector else chip.family.removeprefix("Ascend")


LAUNCH_US = 20.0
DYNAMIC_START = 4.0
"""With separate vector cores, the cores of an unknown-shape kernel take this many times as long to start."""

FITTED = Constants(
    rates={
        "A2": Rates(1.6, 0.045, 0.9, 48, 28, 0.82, call_us=50.0, sync_us=1.0),
        "910": Rates(1.5, 0.08, 0.36, 35, 39, 0.86, call_us=50.0, sync_us=20.0),
        "310P": Rates(1.8, 0.07, 1, 150, 46, 1, call_us=90.0, sync_us=20.0),
        "310B": Rates(2.3, 0, 0.9, 70, 74, 0.86, call_us=35.0, sync_us=1.0),
        "310": Rates(2.4, 0.08, 1, 57, 72, 0.86, call_us=55.0, sync_us=20.0),
    },
    efforts={
        Family.REDUCE: Effort(2.3, 2.2),
        Family.LAYOUT: Effort(2.3, 1.3),
        Family.GATHER: Effort(2.3, 8),
        Family.MATMUL: Effort(4.2, 1),
        Family.CONV: Effort(1.3, 1),
        Family.ATTENTION: Effort(4.2, 1.6),
        Family.PRODUCTS: Effort(4.2, 1.6),
    },
    fused_passes=2.7,
    short_row_bytes=192,
)
