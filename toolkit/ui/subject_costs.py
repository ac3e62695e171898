"""The costs at which the explorer and the report show their subject."""

from __future__ import annotations

from toolkit.analysis.costs.pricing import Pricing
from toolkit.api import timing
from toolkit.api.comparing import Comparison
from toolkit.api.optimized_plan import OptimizedPlan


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
