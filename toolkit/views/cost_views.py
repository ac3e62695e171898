"""Where a cost comes from: the parts of an estimate, its calibration, and the chip."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from toolkit.analysis.costs.calibration import Calibration, error_factor
from toolkit.analysis.costs.device import Device
from toolkit.analysis.costs.families import Family
from toolkit.analysis.costs.node_costs import Costs, CostSource
from toolkit.analysis.costs.work import ASSUMED_KEYS, Assumed
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.graph.arrays import Bools, Ints
from toolkit.graph.chips import FAMILIES
from toolkit.graph.column import objects
from toolkit.schedule.data import Schedule
from toolkit.views.cells import frame, rule_names
from toolkit.words import counted

SOURCE_WORDS = {
    CostSource.PROFILE: "from the profile",
    CostSource.GRAPH: "from the graph",
    CostSource.OVERRIDE: "set in the call",
    CostSource.ESTIMATE: "estimated",
}
ASSUMPTIONS = {
    Assumed.UNKNOWN_SIZE: "unknown sizes count as 1, so the real time is longer. Pass `input_shapes` or a profile.",
    Assumed.UPPER_BOUND: "unknown sizes count as the upper bounds of their shape ranges.",
    Assumed.NO_SHAPE: "tensors without a shape count as 0 bytes.",
    Assumed.PADDED_ROWS: "the rows after a MoE dispatch count as tokens times top-k, and not as padded.",
    Assumed.PAGED_CACHE: f"a paged KV cache hides the length, so {ASSUMED_KEYS:,} keys are assumed for each query.",
}


def chip_name(device: Device) -> str:
    """Name the chip so that nobody takes the first-generation Ascend910B for the family."""
    chip = device.hardware
    is_ambiguous = chip.name in FAMILIES and chip.family != chip.name
    return f"{chip.name} (first generation)" if is_ambiguous else str(chip.name)


def device_words(device: Device) -> str:
    if device.vector:
        return f"{chip_name(device)}, with {device.cube} cube and {device.vector} vector cores"
    return f"{chip_name(device)}, with {counted(device.cube, 'AI Core')}"


def estimate_columns(costs: Costs, nodes: Ints) -> dict[str, Any]:
    is_estimated = costs.estimated[nodes]
    return {
        "family": rule_names(costs.family[nodes], Family),
        "floor_us": np.where(is_estimated, costs.floor_us[nodes].round(3), np.nan),
        "core_us": np.where(is_estimated, costs.core_us[nodes].round(3), np.nan),
        "memory_us": costs.memory_us[nodes].round(3),
    }


def _calibration_row(calibration: Calibration, chosen: Bools) -> tuple[float, ...]:
    measured_us = calibration.measured_us[chosen]
    before_us = calibration.before_us[chosen]
    ratio = float(np.median(measured_us / before_us))
    errors = error_factor(before_us, measured_us), error_factor(calibration.after_us[chosen], measured_us)
    return len(measured_us), ratio, *errors


def calibration_table(run: Simulation) -> pd.DataFrame:
    calibration = run.costs.calibration
    table = {}
    if calibration is not None:
        table["all"] = _calibration_row(calibration, np.ones(len(calibration.family), np.bool_))
        for family in np.unique(calibration.family).tolist():
            table[Family(family).name.lower()] = _calibration_row(calibration, calibration.family == family)
    kernels, ratio, before, after = np.array(list(table.values())).reshape(-1, 4).T
    figures = {"measured_over_estimate": ratio, "error_before": before, "error_after": after}
    return frame({"family": objects(table), "kernels": kernels.astype(np.int64), **figures})


def calibration_words(calibration: Calibration) -> str:
    before = error_factor(calibration.before_us, calibration.measured_us)
    after = error_factor(calibration.after_us, calibration.measured_us)
    kernels = counted(len(calibration.family), "distinct kernel")
    return f"on {kernels}, the estimate's median error is {before:.2f}x before and {after:.2f}x after; see .calibration"


def _us(us: float) -> str:
    return f"{us:,.2f} us"


def _estimate_words(costs: Costs, node: int) -> str:
    family = Family(costs.family[node])
    floor, core, memory = (_us(times[node]) for times in (costs.floor_us, costs.core_us, costs.memory_us))
    if family == Family.FREE:
        return f"Its members add up to a floor of {floor}, a core time of {core} and a memory time of {memory}."
    if family in (Family.COLLECTIVE, Family.AICPU):
        return f"That is a floor of {floor}, plus {core} for its bytes."
    if family == Family.PREFETCH:
        return "That is its memory time. It holds no core."
    cores = counted(int(costs.cube[node] or costs.vector[node]), "core")
    return (
        f"That is a floor of {floor}, plus the longer of its core time ({core} on {cores}) and its memory time "
        f"({memory}). Its family is {family.name.lower()}."
    )


def explain_cost(schedule: Schedule, costs: Costs, device: Device, node: int) -> Iterator[str]:
    """Say what a node costs, and why."""
    if costs.skipped[node]:
        yield "It takes no time: the profile is complete and lacks it, so it did not run."
    elif not costs.runs[node]:
        yield "It takes no time, because it is in a branch that is not taken."
    elif costs.us[node] == 0:
        yield "It takes no time of its own."
    elif not costs.estimated[node]:
        yield f"{_us(costs.us[node])}, {SOURCE_WORDS[CostSource(costs.source[node])]}."
    else:
        corrected = " and calibrated with the profile" if costs.calibration else ""
        chip = chip_name(device.on(schedule.options.chip))
        yield f"{_us(costs.us[node])}, estimated for {chip}{corrected}. {_estimate_words(costs, node)}"
        yield from (
            f"In this estimate, {sentence}" for flag, sentence in ASSUMPTIONS.items() if costs.assumed[node] & flag
        )
