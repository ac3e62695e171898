"""What each edit of a plan is worth, so that a user can stop after any of them."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from toolkit.analysis.optimize.baselines import Candidate
from toolkit.analysis.optimize.by_module.edits import Edit, EditedPlans, Edits
from toolkit.analysis.optimize.by_module.wording import Wording, wording_of
from toolkit.analysis.simulate.worlds import UNKNOWN, Baseline, Speedup


class Worth(NamedTuple):
    """The figures are NaN if sizes are unknown, or if the edit is only safe together with a later one."""

    edit: Edit
    wording: Wording
    plan: Candidate | None
    """With the edits up to this one."""
    makespan_us: float
    speedup: Speedup
    """Of that plan, over the one without edits."""
    gain_us: float
    """What this edit saves after those before it."""
    gain_low_us: float
    gain_high_us: float
    is_last: bool = False

    @property
    def figures(self) -> str:
        if self.plan is None:
            return "It is only safe together with the next edit."
        if math.isnan(self.gain_us):
            return "Its gain is unknown, because some sizes are."
        if self.gain_us <= 0:
            verdict = "It saves nothing" if self.is_last else "It saves nothing without the next edits"
            return f"{verdict}. The step is then {self.makespan_us:,.1f} us."
        interval = f"({self.gain_low_us:,.1f} to {self.gain_high_us:,.1f})"
        return (
            f"It saves {self.gain_us:,.1f} us {interval}. The step is then {self.makespan_us:,.1f} us: {self.speedup}."
        )


class RankedEdits:
    """Each edit is the one that saves most after those before it. Intervals and words are worked out on demand."""

    def __init__(self, plans: EditedPlans, edits: Edits, whole: Candidate) -> None:
        """`whole` is the plan with all the edits."""
        plans.remember(edits, whole)
        self._start = plans.start
        self._whole = whole
        self._edits = edits
        self._ranked: dict[Edit, Candidate | None] = {}
        while remaining := [edit for edit in edits if edit not in self._ranked]:
            plan_with = {
                edit: plans.of(tuple(each for each in edits if each == edit or each in self._ranked))
                for edit in remaining
            }
            times = {edit: plan.run.makespan_ns if plan else math.inf for edit, plan in plan_with.items()}
            best = min(times, key=times.__getitem__)
            self._ranked[best] = plan_with[best]

    def __len__(self) -> int:
        return len(self._edits)

    def __iter__(self) -> Iterator[Worth]:
        return iter(self._rows)

    @cached_property
    def _rows(self) -> list[Worth]:
        rows = []
        before = self._start.run
        first = previous = Baseline(before)
        for number, (edit, plan) in enumerate(self._ranked.items(), start=1):
            wording = wording_of(self._whole.schedule, edit, self._edits, number)
            own = previous.speedup(plan.run) if plan else UNKNOWN
            if plan is None or math.isnan(own.mid):
                rows.append(Worth(edit, wording, plan, math.nan, UNKNOWN, math.nan, math.nan, math.nan))
                continue
            low_us, high_us = (before.latency_ns * (1 - 1 / ratio) / 1000 for ratio in (own.low, own.high))
            gain_us = (before.makespan_ns - plan.run.makespan_ns) / 1000
            speedup = own if previous is first else first.speedup(plan.run)
            rows.append(Worth(edit, wording, plan, plan.run.makespan_ns / 1000, speedup, gain_us, low_us, high_us))
            before = plan.run
            previous = Baseline(before)
        return [row._replace(is_last=row is rows[-1]) for row in rows]
