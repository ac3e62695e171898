"""The estimate of one graph on one device, and how a profile changes it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from toolkit.analysis.costs.calibration import Calibration, Traits, calibrate
from toolkit.analysis.costs.cores import Limits, block_dims, granted_cores, limits_in_force, wanted_cores
from toolkit.analysis.costs.device import Device
from toolkit.analysis.costs.estimate import Times, estimate
from toolkit.analysis.costs.kernels import kernels_of
from toolkit.analysis.costs.work import Assumed
from toolkit.graph.arrays import NONE, Floats, Ints, filled, first_by, rows
from toolkit.schedule.data import Schedule

_GUESSED_SIZES = Assumed.UNKNOWN_SIZE | Assumed.UPPER_BOUND | Assumed.NO_SHAPE


class Given(NamedTuple):
    """Costs for some nodes. `us` is NaN for the others; a node with no cores here keeps those that it had."""

    us: Floats
    cube: Ints
    vector: Ints

    @classmethod
    def durations(cls, us: Floats) -> Given:
        return cls(us, filled(len(us), 0), filled(len(us), 0))


class Calibrated(NamedTuple):
    times: Times
    """The corrected estimate of every node."""
    measured: Given
    """The profile's costs under the graph's core limits."""
    calibration: Calibration | None
    """None if no measured node has known sizes."""


class CostModel:
    def __init__(self, schedule: Schedule, device: Device) -> None:
        graph = schedule.graph
        self.kernels = kernels_of(schedule)
        self.limits = limits_in_force(graph)
        self._device = device
        self._types = graph.nodes.type.codes
        self._is_dynamic = graph.graphs.dynamic[graph.nodes.graph]
        self._wanted = wanted_cores(self.kernels, block_dims(schedule, self.kernels, device))
        self.cores = granted_cores(self.kernels, self._wanted, device, self.limits)
        self.times = self._times_on(self.cores)
        self._last: tuple[Given, Calibrated] | None = None

    def _times_on(self, cores: Ints) -> Times:
        return estimate(self.kernels, cores, self._is_dynamic, self._device.hardware)

    def _traits(self, cores: Ints) -> Traits:
        return Traits.of(self.kernels, self._types, cores)

    def calibrated(self, profiled: Given, profiled_limits: Callable[[], Limits]) -> Calibrated:
        """`profiled_limits` gives those of the run. They matter where the profile does not give a kernel's cores."""
        if self._last is None or self._last[0] is not profiled:
            self._last = profiled, self._calibrated(profiled, profiled_limits())
        return self._last[1]

    def _calibrated(self, profiled: Given, profiled_limits: Limits) -> Calibrated:
        kernels = self.kernels
        block_dim = np.where(profiled.cube > 0, profiled.cube, profiled.vector) * (self.cores > 0)
        recorded = granted_cores(kernels, block_dim, self._device)
        as_run = np.where(block_dim > 0, recorded, granted_cores(kernels, self._wanted, self._device, profiled_limits))
        limited = granted_cores(kernels, as_run, self._device, self.limits)
        times_as_run = self._times_on(as_run)

        usable = rows((profiled.us > 0) & (times_as_run.us > 0) & (kernels.assumed & _GUESSED_SIZES == 0))
        calibration = None
        times = self.times
        times_limited = self._times_on(limited)
        if len(usable):
            measured_us = pd.Series(profiled.us[usable]).groupby(kernels.kind[usable]).median()
            kinds = measured_us.index.to_numpy()
            examples = first_by(kernels.kind[usable], usable, kinds.max() + 1)[kinds]
            traits = self._traits(as_run)
            calibration = calibrate(times_as_run.take(examples), traits.take(examples), np.asarray(measured_us))
            times = calibration.correction.apply(times, self._traits(self.cores))
            times_limited = calibration.correction.apply(times_limited, self._traits(limited))
            times_as_run = calibration.correction.apply(times_as_run, traits)

        ratio = np.divide(times_limited.us, times_as_run.us, out=np.ones(len(as_run)), where=limited < as_run)
        cube, vector = (
            np.where(limit == NONE, held, np.minimum(held, limit)).astype(np.int32)
            for held, limit in zip((profiled.cube, profiled.vector), self.limits, strict=True)
        )
        return Calibrated(times, Given(profiled.us * ratio, cube, vector), calibration)
