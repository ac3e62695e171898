"""Comparing two plans."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property

import pandas as pd

from toolkit.analysis.compare.difference import Difference
from toolkit.analysis.costs.pricing import Pricing
from toolkit.analysis.optimize.baselines import faults
from toolkit.analysis.simulate import launch_cost
from toolkit.analysis.simulate.worlds import Baseline, Speedup
from toolkit.analysis.verify.memory_safety import refusal
from toolkit.api import timing
from toolkit.api.catalogued import Catalogued
from toolkit.api.plan import Plan
from toolkit.errors import OptionError
from toolkit.graph.arrays import NONE
from toolkit.pipeline.memory.prediction import predicted_map
from toolkit.schedule.data import Schedule
from toolkit.views.catalogue import COMPARISON_VIEWS, View
from toolkit.views.caveats import shared_caveats
from toolkit.views.tables import comparison_tables
from toolkit.views.text import memory_words, run_words
from toolkit.views.text_block import Lines, TextBlock, headed, micros
from toolkit.views.verdict import CORE_LIMITS_ARE_UNPROVEN, HAS_RACES, HOST_IS_NOT_TIMED, verdict


def _has_operator(schedule: Schedule, name: str) -> bool:
    """An operator that a plan has fused or removed is still its own."""
    return schedule.input.nodes.name.code(name) != NONE or schedule.names.fused_into(name) != NONE


class Comparison(TextBlock, Catalogued, views=COMPARISON_VIEWS):
    """What changes from one plan to another."""

    def __init__(self, before: Plan, after: Plan, pricing: Pricing, device: timing.Device) -> None:
        self.before, self.after = before, after
        self._lone_gear = pricing.lone_gear(before.schedule, after.schedule, device)
        self.data = Difference(before.schedule, after.schedule, self._lone_gear)
        self.pricing = pricing
        self.device = device

    def _text(self) -> tuple[str, Lines]:
        before, after = (run.data for run in self.runs)
        lines = comparison_tables.lines(self.data)
        if self._can_be_timed:
            change = f" ({after.makespan_ns / before.makespan_ns - 1:+.1%})" if before.makespan_ns else ""
            lines.append(("simulated", f"{micros(before.makespan_ns)} -> {micros(after.makespan_ns)}{change}"))
            lines.append(("speedup", f"{self.speedup}. {self.verdict}"))
        else:
            lines.append(("simulated", self.verdict))
        lines += memory_words.comparison_lines(self.data)
        lines.append(("chip", " -> ".join(dict.fromkeys(run.device.hardware.name for run in (before, after)))))
        lines.append(("costs", run_words.cost_shares(after)))
        if self._can_be_timed and not self.same and (before.tasks.launched.any() or after.tasks.launched.any()):
            assumed = f"assumed to take {after.device.launch_us:g} us a launch"
            lines.append(("host", f"{assumed}; {run_words.break_even_words(self.break_even_launch_us)}"))
        lines += headed("caveats", self.caveats)
        return "The same streams and events" if self.same else "The plans differ", lines

    @property
    def same(self) -> bool:
        """Both group the nodes into the same logical streams, and have the same pairs of sender and receiver.

        No operator is static in one and dynamic in the other. Nodes without a stream and split events do not count.
        """
        return self.data.same

    def _table(self, view: View) -> pd.DataFrame:
        return view.table(self.data)

    @cached_property
    def runs(self) -> tuple[timing.Run, timing.Run]:
        """Both plans, simulated with the same costs."""
        runs = []
        for plan, other, only_there in zip(
            (self.before, self.after), (self.after, self.before), self.data.unmatched[::-1], strict=True
        ):
            absent = set(other.schedule.names.of(only_there)) - set(plan.schedule.graph.nodes.type.values)
            absent = {name for name in absent if not _has_operator(plan.schedule, name)}
            overrides = {name: us for name, us in self.pricing.overrides.items() if name not in absent}
            scale = {name: factor for name, factor in self.pricing.scale.items() if name not in absent}
            pricing = replace(self.pricing, overrides=overrides, scale=scale)
            pricing = pricing.beside(plan.schedule.input, other.schedule.input, self._lone_gear)
            runs.append(plan.simulate(pricing, self.device))
        return runs[0], runs[1]

    @property
    def caveats(self) -> list[str]:
        """The reasons why the time of either plan may be wrong."""
        return shared_caveats(run.data for run in self.runs)

    @property
    def _can_be_timed(self) -> bool:
        before, after = self.runs
        return before.data.is_comparable_to(after.data)

    @cached_property
    def speedup(self) -> Speedup:
        """How many times as fast the second plan is, by simulated latency: `.low`, `.mid` and `.high`."""
        before, after = self.runs
        return Baseline(before.data).speedup(after.data)

    @property
    def verdict(self) -> str:
        """Whether the gain holds, in a sentence."""
        if refusal(self.after.schedule, self.before.schedule):
            return "GE would not build the second plan. `verify` says why."
        before, after = (run.data for run in self.runs)
        if faults(after.schedule) > faults(before.schedule):
            return HAS_RACES
        if before.moved_to_host != after.moved_to_host:
            return HOST_IS_NOT_TIMED
        if self._can_be_timed and self.data.changes_core_limits:
            return CORE_LIMITS_ARE_UNPROVEN
        return verdict(self.speedup)

    @property
    def memory_bytes(self) -> tuple[int | None, int | None]:
        """The feature map of each plan by GE's current rules, also of a recorded one. None if it has no size."""
        return predicted_map(self.data.a).total_bytes, predicted_map(self.data.b).total_bytes

    @property
    def memory_ratio(self) -> float:
        """The second of `memory_bytes` over the first. NaN if one has no size, or if only one is an estimate."""
        return predicted_map(self.data.b).times(predicted_map(self.data.a))

    @property
    def change_us(self) -> float:
        """The change in simulated time; negative if the second plan is faster, and NaN if that is unknown."""
        before, after = self.runs
        return (after.data.makespan_ns - before.data.makespan_ns) / 1000 if self._can_be_timed else math.nan

    @property
    def break_even_launch_us(self) -> float:
        """With this host launch time or more, the second plan gains less than 1 %. Infinite if it always gains."""
        if not self._can_be_timed:
            return math.nan
        return launch_cost.break_even_launch_us(*(launch_cost.by_launch_cost(run.data) for run in self.runs))


def compare(
    before: Plan,
    after: Plan,
    costs: timing.CostsLike = None,
    device: timing.Device | None = None,
    *,
    steps: timing.Steps = None,
    overrides: timing.Numbers | None = None,
    scale: timing.Numbers | None = None,
    gear: timing.GearLike = None,
    input_shapes: timing.InputShapes | None = None,
) -> Comparison:
    """Compare two plans of one graph, two builds, or two versions of a model. Nodes pair by name or by members.

    costs, device, steps, overrides, scale, gear, input_shapes: as for `Plan.simulate`.

    >>> import toolkit as tk
    >>> plan = tk.plan(tk.samples.load("training"))
    >>> tk.compare(plan, plan.replan(sync="notify")).same
    True
    """
    for plan in (before, after):
        if not isinstance(plan, Plan):
            raise OptionError(f"compare takes two plans, from tk.plan or tk.recorded; found {type(plan).__name__}.")
    return Comparison(
        before, after, timing.as_pricing(costs, steps, overrides, scale, gear, input_shapes), timing.as_device(device)
    )
