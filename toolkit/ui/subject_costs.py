"""The costs at which the explorer and the report show their subject."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd

from toolkit.analysis.costs.pricing import Pricing
from toolkit.api import timing
from toolkit.api.comparing import Comparison
from toolkit.api.optimized_plan import OptimizedPlan
from toolkit.api.plan import Plan


def costs_for(
    subject: object,
    costs: timing.CostsLike,
    device: timing.Device | None,
    steps: timing.Steps,
    overrides: timing.Numbers | None,
    scale: timing.Numbers | None,
    gear: timing.GearLike,
    input_shapes: timing.InputShapes | None,
) -> tuple[Pricing, timing.Device]:
    """A comparison and an optimised plan have stated times already. They keep what the call does not replace."""
    own_costs = None
    own_device = None
    if isinstance(subject, OptimizedPlan | Comparison):
        own_costs, own_device = subject.pricing, subject.device
    pricing = timing.as_pricing(own_costs if costs is None else costs, steps, overrides, scale, gear, input_shapes)
    return pricing, timing.as_device(own_device if device is None else device)


def gear_rows(plan: Plan, pricing: Pricing, device: timing.Device) -> pd.DataFrame:
    """Return `plan.gears` at these costs, whichever gear they are for. Without gears, it is empty."""
    if not plan.graph.gears:
        return pd.DataFrame()
    return plan.gears(replace(pricing, gear=None, input_shapes=None), device)
