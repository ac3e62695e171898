"""The public simulated run, and the arguments that say what nodes cost."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from toolkit.analysis.costs.device import LONGEST_US, Device, is_duration
from toolkit.analysis.costs.pricing import Pricing
from toolkit.analysis.costs.profile_steps import StepChoice
from toolkit.analysis.simulate import launch_cost
from toolkit.analysis.simulate.simulation import Bars, Simulation
from toolkit.analysis.simulate.step_split import measured_step_us
from toolkit.api.catalogued import Catalogued
from toolkit.api.loading import load_profile
from toolkit.api.profile import Profile
from toolkit.errors import OptionError
from toolkit.export import perfetto
from toolkit.files import PathLike, write_atomically
from toolkit.formats.input_shapes import InputShapes, plain
from toolkit.graph import gears
from toolkit.schedule.data import Schedule
from toolkit.views.catalogue import RUN_VIEWS, View
from toolkit.views.caveats import caveats
from toolkit.views.pictures import timeline_picture
from toolkit.views.text import run_words
from toolkit.views.text_block import Lines, TextBlock

__all__ = ["CostsLike", "Device", "InputShapes", "Run", "as_device", "as_pricing", "simulate"]

Numbers: TypeAlias = "Mapping[str, float] | pd.Series[float]"
CostsLike: TypeAlias = "Profile | PathLike | Numbers | Pricing | None"
Steps: TypeAlias = int | Iterable[int] | None
GearLike: TypeAlias = Iterable[int] | int | str | None


def as_device(device: Device | None) -> Device:
    if device is not None and not isinstance(device, Device):
        raise OptionError(f"`device` must be a tk.Device, such as tk.Device(cube=20); found {device!r:.80}.")
    return device or Device()


def _numbers(argument: str, given: Numbers | None) -> dict[str, float]:
    if given is not None and not isinstance(given, Mapping | pd.Series):
        raise OptionError(f"`{argument}` must map names to numbers; found {type(given).__name__}.")
    by_key: dict[Any, Any] = {} if given is None else dict(given.items())
    for name, number in by_key.items():
        if not isinstance(name, str) or not is_duration(number):
            raise OptionError(
                f"`{argument}` must map names to numbers from 0 to {LONGEST_US:,.0f}; found {name!r}: {number!r:.80}."
            )
    return by_key


def as_steps(steps: Steps) -> StepChoice:
    if steps is None:
        return None
    chosen = tuple(steps) if isinstance(steps, Iterable) else (steps,)
    if not chosen or not all(isinstance(step, Integral) and not isinstance(step, bool) for step in chosen):
        raise OptionError(f"`steps` must be a step number or several, such as range(2, 6); found {steps!r:.80}.")
    return tuple(map(int, chosen))


def as_pricing(
    costs: CostsLike,
    steps: Steps = None,
    overrides: Numbers | None = None,
    scale: Numbers | None = None,
    gear: GearLike = None,
    input_shapes: InputShapes | None = None,
) -> Pricing:
    """Check the arguments by which every call takes costs, and open the profile if it is a path."""
    if isinstance(costs, str | os.PathLike):
        costs = load_profile(costs)
    if isinstance(costs, Pricing):
        base = costs
    elif isinstance(costs, Profile):
        base = Pricing(costs.data)
    elif costs is None or isinstance(costs, Mapping | pd.Series):
        base = Pricing(overrides=_numbers("costs", costs))
    else:
        raise OptionError(
            f"`costs` must be a profile, its path, or microseconds by node name; found {type(costs).__name__}."
        )
    if gear is not None and input_shapes is not None:
        raise OptionError("`gear` and `input_shapes` both say at which size the model runs. Pass one of them.")
    if gear is not None:
        base = replace(base, gear=gears.as_gear("gear", gear), input_shapes=None)
    if input_shapes is not None:
        base = replace(base, gear=None, input_shapes=plain("costs", input_shapes))
    if steps is None and overrides is None and scale is None:
        return base
    if steps is not None and base.profile is None:
        raise OptionError("`steps` chooses among the steps of a profile, but `costs` is not a profile.")
    return replace(
        base,
        steps=as_steps(steps) or base.steps,
        overrides={**base.overrides, **_numbers("overrides", overrides)},
        scale={**base.scale, **_numbers("scale", scale)},
    )


def simulate(schedule: Schedule, pricing: Pricing, device: Device) -> Run:
    costs, join = pricing.apply(schedule, device)
    return Run(Simulation(schedule, costs, device, join, pricing))


class Run(TextBlock, Catalogued, views=RUN_VIEWS):
    """One simulated step of a plan. It comes from a model for comparing plans, and is not a measurement."""

    def __init__(self, data: Simulation) -> None:
        self.data = data

    def _text(self) -> tuple[str, Lines]:
        return run_words.text(self.data)

    @property
    def device(self) -> Device:
        """The device with all its fields. Its `chip` is the plan's, unless the call named another."""
        return self.data.device

    @property
    def gear(self) -> list[int] | None:
        """The gear that ran; None if the model has no gears."""
        return None if self.data.gear is None else list(self.data.gear)

    @property
    def makespan_us(self) -> float:
        """When the last operator ends."""
        return self.data.makespan_ns / 1000

    @property
    def latency_us(self) -> float:
        """What one call of the model takes: the makespan plus the device's `call_us`."""
        return self.data.latency_ns / 1000

    @property
    def serial_us(self) -> float:
        """All durations added up."""
        return int(self.data.tasks.ns.sum()) / 1000

    @property
    def lower_bound_us(self) -> float:
        """The longest chain of dependencies or the busiest pool. No plan is faster, and often none reaches it."""
        return self.data.lower_bound_ns / 1000

    @property
    def measured_us(self) -> float | None:
        """The step time of the profiled run; None if the profile does not say."""
        return measured_step_us(self.data)

    @property
    def break_even_launch_us(self) -> float:
        """With this host launch time or more, the plan gains less than 1 % over one stream. It may be infinite."""
        return launch_cost.against_one_stream(self.data)

    def _table(self, view: View) -> pd.DataFrame:
        return view.table(self.data)

    @property
    def caveats(self) -> list[str]:
        """Why these times may be wrong: estimated costs, an unmatched profile, an approximate graph, unknown sizes."""
        return caveats(self.data)

    @property
    def bars(self) -> Bars:
        """The timeline as plain arrays."""
        return self.data.bars

    @property
    def measured_bars(self) -> Bars | None:
        """The measured step as plain arrays; None without a profile that has start times."""
        return self.data.measured_bars

    def plot(
        self,
        baseline: Run | None = None,
        *,
        measured: bool = True,
        start_us: float = 0,
        end_us: float | None = None,
        module: str | None = None,
    ) -> timeline_picture.Plot:
        """Draw the timeline, or a window of it, with a baseline's and the measured step below.

        module: draw only the time in which this module runs, such as ``"layers.3"``.
        """
        if baseline is not None and not isinstance(baseline, Run):
            raise OptionError(f"`baseline` must be the result of simulate; found {type(baseline).__name__}.")
        below = baseline.data if baseline else None
        return timeline_picture.plot(
            self.data, below, measured=measured, start_us=start_us, end_us=end_us, module=module
        )

    def save_trace(self, path: PathLike) -> Path:
        """Write a JSON trace for Perfetto, with a track per stream and an arrow per event."""
        return write_atomically(path, perfetto.trace(self.data, self.caveats), self.data.input_files)
