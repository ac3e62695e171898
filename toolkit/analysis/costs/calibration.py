"""The estimate, corrected by the kernels that the user's own profile measured."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from toolkit.analysis.costs.estimate import Times
from toolkit.analysis.costs.families import WITHOUT_CORES
from toolkit.analysis.costs.kernels import Kernels
from toolkit.graph.arrays import Array, Bools, Floats, Ints, arange, ints

_SHRINK = 3
"""A group of n kernels gets n / (n + _SHRINK) of the correction that they ask for."""
_LEAST_START_US = 0.02
_MOST_START_US = 0.3
_FOLDS = 5


class Traits(NamedTuple):
    """What the correction of a kernel depends on. One row per kernel."""

    family: Ints
    type: Ints
    on_cube: Bools
    cores: Ints

    @classmethod
    def of(cls, kernels: Kernels, types: Ints, cores: Ints) -> "Traits":
        return cls(kernels.family, types, kernels.multiply_adds > 0, cores)

    def take(self, index: Array) -> "Traits":
        return Traits._make(column[index] for column in self)

    def groupings(self) -> list[Ints]:
        """From coarse to fine: all AI Core kernels, each family, each type."""
        return [ints(np.where(np.isin(self.family, WITHOUT_CORES), self.family + 1, 0)), self.family, self.type]


class Correction(NamedTuple):
    start_us: float | None
    """Per core after the first; None if the profile does not show it."""
    logs: list[pd.Series]
    """Per grouping, the log of each group's factor."""

    def apply(self, times: Times, traits: Traits) -> Times:
        if self.start_us is not None:
            times = times.with_start(self.start_us * np.maximum(traits.cores - 1, 0) * (times.start_us > 0))
        total = np.zeros(len(traits.family))
        for logs, groups in zip(self.logs, traits.groupings(), strict=False):
            total += logs.reindex(range(groups.max(initial=0) + 1), fill_value=0.0).to_numpy()[groups]
        return times.scaled(np.exp(total))


class Calibration(NamedTuple):
    """The arrays have one row per distinct measured kernel."""

    correction: Correction
    family: Ints
    measured_us: Floats
    before_us: Floats
    after_us: Floats
    """Its estimate, corrected by the other kernels alone. That is how an unmeasured kernel fares."""


def _start_us(times: Times, traits: Traits, measured_us: Floats) -> float | None:
    """Small vector kernels on many cores spend most of their time on starting them."""
    work_us = np.maximum(times.core_us, times.memory_us)
    shows_start = ~traits.on_cube & (traits.cores >= 8) & (times.start_us > 0) & (work_us < measured_us / 2)
    if shows_start.sum() < 3:
        return None
    left_us = measured_us - (times.floor_us - times.start_us) - work_us
    per_core_us = np.median(left_us[shows_start] / (traits.cores[shows_start] - 1))
    return float(np.clip(per_core_us, _LEAST_START_US, _MOST_START_US))


def _correction(times: Times, traits: Traits, measured_us: Floats) -> Correction:
    start_only = Correction(_start_us(times, traits, measured_us), [])
    left = pd.Series(np.log(measured_us / start_only.apply(times, traits).us))
    logs = []
    for groups in traits.groupings():
        grouped = left.groupby(groups)
        logs.append(grouped.median() * grouped.size() / (grouped.size() + _SHRINK))
        left = left - logs[-1].reindex(groups).to_numpy()
    return start_only._replace(logs=logs)


def calibrate(times: Times, traits: Traits, measured_us: Floats) -> Calibration:
    """Fit the correction to distinct kernels, of which all have an estimate and a measured time above 0."""
    after_us = np.empty(len(measured_us))
    fold = arange(len(measured_us)) % _FOLDS
    for number in range(min(_FOLDS, len(fold))):
        held = fold == number
        correction = _correction(times.take(~held), traits.take(~held), measured_us[~held])
        after_us[held] = correction.apply(times.take(held), traits.take(held)).us
    return Calibration(_correction(times, traits, measured_us), traits.family, measured_us, times.us, after_us)


def error_factor(estimate_us: Floats, measured_us: Floats) -> float:
    """Return the median of the larger of estimate / measured and its inverse."""
    return float(np.median(np.maximum(estimate_us / measured_us, measured_us / estimate_us)))
