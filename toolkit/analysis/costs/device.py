"""The device that the execution model assumes."""

from __future__ import annotations

from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np

from toolkit.analysis.costs.constants import FITTED, LAUNCH_US, generation
from toolkit.errors import OptionError
from toolkit.graph.arrays import Array, Floats, Ints, ints
from toolkit.graph.chips import CHIPS, DEFAULT_CHIP, Chip, chip_choices, find_chip

POOLS = ("cube", "vector", "aicpu", "link")
LONGEST_US = 1e9
_MOST_UNITS = 4096


def nanoseconds(us: Floats | float) -> Array:
    """Round half up to whole nanoseconds, in which all simulated times are counted."""
    return np.floor(np.multiply(us, 1000.0) + 0.5).astype(np.int64)


def is_duration(us: object) -> bool:
    return isinstance(us, Real) and not isinstance(us, bool) and 0 <= float(us) <= LONGEST_US


def _checked(name: str, value: Any) -> float:
    if name not in POOLS:
        if not is_duration(value):
            raise OptionError(f"Device: {name} must be from 0 to {LONGEST_US:,.0f}; found {value!r}.")
        return float(value)
    least = 0 if name == "vector" else 1
    if not isinstance(value, Integral) or isinstance(value, bool) or not least <= int(value) <= _MOST_UNITS:
        raise OptionError(f"Device: {name} must be a whole number from {least} to {_MOST_UNITS:,}; found {value!r}.")
    return int(value)


def _chip_named(name: object) -> Chip:
    chip = find_chip(name, exact_first=True) if isinstance(name, str) else None
    if chip is None:
        raise OptionError(f"Device: the chip must be {chip_choices(name)}; found {name!r:.80}.")
    return chip


def _fields_of(chip: Chip) -> dict[str, float]:
    rates = FITTED.rates[generation(chip)]
    pools = {"cube": chip.cube, "vector": chip.vector, "aicpu": chip.aicpu, "link": 1}
    return {**pools, "sync_us": rates.sync_us, "launch_us": LAUNCH_US, "call_us": rates.call_us}


@dataclass(frozen=True, init=False, repr=False)
class Device:
    """What a simulation runs on. A field that you leave out comes from the plan's chip.

    Until the device meets a plan, such a field reads as an Ascend910B1's. `run.device` has the values that were used.

    >>> Device.of("Ascend310P3").cube
    8
    >>> Device(sync_us=5).on("Ascend310B4")
    Device(cube=1, vector=0, aicpu=4, link=1, sync_us=5.0, launch_us=20.0, call_us=35.0, chip='Ascend310B4')
    """

    cube: int
    vector: int
    """0 where the cube cores do the vector work too."""
    aicpu: int
    """AI CPU operators that can run at once."""
    link: int
    """Collectives that can run at once."""
    sync_us: float
    """From the end of a task to the earliest start of one that waits for it on another stream."""
    launch_us: float
    """What the host takes to launch one dynamic operator, or one static part. Static graphs never pay it."""
    call_us: float
    """What it takes to run a model once, beyond its tasks."""
    chip: str | None
    """The SoC version whose clock, cache and bandwidth the estimate uses. None stands for the plan's."""
    _set: tuple[str, ...] = field(init=False)

    def __init__(
        self,
        cube: int | None = None,
        vector: int | None = None,
        aicpu: int | None = None,
        link: int | None = None,
        sync_us: float | None = None,
        launch_us: float | None = None,
        call_us: float | None = None,
        chip: str | None = None,
    ) -> None:
        hardware = _chip_named(DEFAULT_CHIP if chip is None else chip)
        usual = _fields_of(hardware)
        passed = zip(usual, (cube, vector, aicpu, link, sync_us, launch_us, call_us), strict=True)
        given = {name: _checked(name, value) for name, value in passed if value is not None}
        if chip is not None:
            given = {name: value for name, value in given.items() if value != usual[name]}
        vars(self).update(usual | given, chip=None if chip is None else hardware.name, _set=tuple(given))

    @classmethod
    def of(cls, chip: str, **changes: Any) -> Device:
        """Return the device for a SoC version as CANN spells it, so ``Ascend910B`` is the first-generation part."""
        return cls(chip=_chip_named(chip).name, **changes)

    def on(self, chip: str) -> Device:
        """Take the fields that are left out from this chip, unless the device has a chip of its own."""
        return self if self.chip else Device.of(chip, **self.changes)

    @property
    def changes(self) -> dict[str, Any]:
        """The fields that do not come from the chip."""
        return {name: getattr(self, name) for name in self._set}

    @property
    def hardware(self) -> Chip:
        return CHIPS[self.chip or DEFAULT_CHIP]

    @property
    def units(self) -> Ints:
        """The size of each of POOLS."""
        return ints([getattr(self, pool) for pool in POOLS])

    def __repr__(self) -> str:
        shown = [*_fields_of(self.hardware), "chip"] if self.chip else self._set
        return f"Device({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"
