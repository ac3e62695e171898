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
    fused_passes: float
    """The passes over its output that an operator costs inside another's kernel."""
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


def generation(chip: Chip) -> str:
    """Return the key of a chip's rates. All chips with separate vector cores share those of the Atlas A2."""
    if chip.name == "Ascend310B4":  # it has another clock and memory than its family, and measurements of its own
        return "310B4"
    return "A2" if chip.vector else chip.family.removeprefix("Ascend")


LAUNCH_US = 20.0
SHORT_ROW_BYTES = 192
"""An operator that works along rows of this length takes twice as long as one with long rows."""
DYNAMIC_START = 4.0
"""With separate vector cores, the cores of an unknown-shape kernel take this many times as long to start."""

FITTED = Constants(
    rates={
        "A2": Rates(1.6, 0.045, 0.9, 48, 28, 0.815, 2.3, call_us=50.0, sync_us=1.0),
        "910": Rates(1.5, 0.08, 0.362, 35, 39.1, 0.863, 2.7, call_us=50.0, sync_us=20.0),
        "310P": Rates(1.14, 0.069, 1, 216, 51.4, 1, 2.8, call_us=110.0, sync_us=20.0),
        "310B": Rates(1.57, 0, 1, 114, 108, 1, 3.46, call_us=32.0, sync_us=1.0),
        "310B4": Rates(2.46, 0, 0.715, 79.1, 73.9, 0.72, 1.63, call_us=35.0, sync_us=1.0),
        "310": Rates(2.74, 0.08, 1, 61, 80.6, 0.975, 2.7, call_us=58.0, sync_us=20.0),
    },
    efforts={
        Family.REDUCE: Effort(2.3, 2.2),
        Family.LAYOUT: Effort(2.3, 1.3),
        Family.GATHER: Effort(2.3, 8),
        Family.MATMUL: Effort(4.2, 1),
        Family.CONV: Effort(1.3, 1),
        Family.ATTENTION: Effort(4.2, 1.6),
    },
)
