"""Each gear of a plan, simulated beside the model without gears at the same size."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from toolkit.analysis.costs.device import Device
from toolkit.analysis.costs.pricing import Pricing
from toolkit.api import timing
from toolkit.errors import OptionError, ToolkitError
from toolkit.formats.mode_profile import read_mode_profile
from toolkit.formats.sized_reading import has_open_sizes, read_at_size
from toolkit.graph import gears
from toolkit.pipeline.planner import Planner
from toolkit.schedule.data import Schedule
from toolkit.views.tables import gear_table

_OPTIONS_BY_NAME = ("labels", "engines", "core_limits", "waits")


def _gears_in_profile(schedule: Schedule, pricing: Pricing) -> list[gears.Gear]:
    """A profile that names no gear is tried on all, so that the error says what it holds."""
    if pricing.profile is None:
        return []
    named = gears.gears_named(schedule.graph, pricing.profile.rows.name.values)
    return named or list(gears.gears_of(schedule.graph).branches)


def _dynamic_run(
    planner: Planner, given: Mapping[str, Any], pricing: Pricing, device: Device, number: int
) -> timing.Run:
    options = dict(given)
    for name in _OPTIONS_BY_NAME:
        if given.get(name):
            options[name] = gears.for_model_without_gears(given[name], number)
    overrides = gears.for_model_without_gears(pricing.overrides, number)
    scale = gears.for_model_without_gears(pricing.scale, number)
    own = Pricing(overrides=overrides, scale=scale, input_shapes=pricing.input_shapes)
    return timing.simulate(planner.plan(options, read_mode_profile), own, device)


def compare_gears(schedule: Schedule, given: Mapping[str, Any], pricing: Pricing, device: Device) -> pd.DataFrame:
    graph = schedule.input
    branches = gears.gears_of(graph).branches
    if not branches:
        raise OptionError(f"{graph.place}: has no gears. Load it with some, as in gears=[[1], [4]].")
    profiled = _gears_in_profile(schedule, pricing)
    rows = []
    planner = None
    for number, gear in enumerate(branches):
        profile = pricing.profile if gear in profiled else None
        run = timing.simulate(schedule, replace(pricing, profile=profile, gear=gear, input_shapes=None), device)
        if not has_open_sizes(graph.source):
            rows.append(gear_table.row(gear, run.data, "Only an ONNX or torchair file gives the dynamic model."))
            continue
        try:
            planner = planner or Planner(read_at_size(graph, {}))
            at_size = replace(pricing, input_shapes=gears.input_shapes_of(graph, gear))
            rows.append(gear_table.row(gear, run.data, _dynamic_run(planner, given, at_size, device, number).data))
        except ToolkitError as error:
            rows.append(gear_table.row(gear, run.data, f"The dynamic model cannot be simulated: {error}"))
    return gear_table.table(rows)
