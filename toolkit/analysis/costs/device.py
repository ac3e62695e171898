"""The device that the execution model assumes."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from toolkit.errors import OptionError
from toolkit.graph.arrays import Array, Floats, Ints, ints

POOLS = ("cube", "vector", "aicpu", "link")
LONGEST_US = 1e9
_MOST_UNITS = 4096


def nanoseconds(us: Floats | float) -> Array:
    """Round half up to whole nanoseconds, in which all simulated times are counted."""
    return np.floor(np.multiply(us, 1000.0) + 0.5).astype(np.int64)


def is_duration(us: object) -> bool:
    return isinstance(us, Real) and not isinstance(us, bool) and 0 <= float(us) <= LONGEST_US


@dataclass(frozen=True)
class Device:
    """What a simulation runs on. The core counts are an Ascend910B1's; the rest are assumptions.

    >>> Device(cube=20, vector=40).sync_us
    2.0
    """

    cube: int = 24
    vector: int = 48
    aicpu: int = 4
    """AI CPU operators that can run at once."""
    link: int = 1
    """Collectives that can run at once."""
    sync_us: float = 2.0
    """From the end of a task to the earliest start of one that waits for it on another stream."""
    launch_us: float = 2.0
    """What the host takes to launch one dynamic operator, or one static part. Static graphs never pay it."""
    call_us: float = 0.0
    """What it takes to run a model once, beyond its tasks."""

    def __post_init__(self) -> None:
        for pool in POOLS:
            units = getattr(self, pool)
            if not isinstance(units, Integral) or isinstance(units, bool) or not 1 <= int(units) <= _MOST_UNITS:
                raise OptionError(f"Device: {pool} must be a whole number from 1 to {_MOST_UNITS:,}; found {units!r}.")
        for name in ("sync_us", "launch_us", "call_us"):
            if not is_duration(getattr(self, name)):
                raise OptionError(f"Device: {name} must be from 0 to {LONGEST_US:,.0f}; found {getattr(self, name)!r}.")

    @property
    def units(self) -> Ints:
        """The size of each of POOLS."""
        return ints([getattr(self, pool) for pool in POOLS])
