"""Trying a remedy: plan with it, simulate, and compare."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from toolkit.analysis.diagnose.case import Case
from toolkit.analysis.diagnose.problem import Problem, Remedy
from toolkit.analysis.optimize.baselines import Bench, Candidate, faults
from toolkit.analysis.scopes.repairs import Repair, repair
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.analysis.simulate.worlds import Baseline, Speedup
from toolkit.analysis.verify.memory_safety import refusal
from toolkit.errors import ToolkitError
from toolkit.formats.mode_profile import read_mode_profile
from toolkit.options import Options
from toolkit.pipeline.memory.prediction import predicted_map
from toolkit.pipeline.planner import Planner
from toolkit.pipeline.tasks.listing import totals
from toolkit.pipeline.waits import swapped_collectives
from toolkit.schedule.data import Schedule

_LEAST_SPEEDUP = 1.005
_LEAST_PART = 0.2
"""A gain that is not certain is worth a try only if it wins back this much of the time at stake, or is notable."""
_NOTABLE_SPEEDUP = 1.03

WordRepair = Callable[[Schedule, str, Repair], str]
"""Says how to make the repair of a label."""


class Outcome(NamedTuple):
    remedy: Remedy
    helps: bool
    speedup: Speedup
    gain_ns: float
    before: int = 0
    after: int = 0
    """With `before`, the amount of what the remedy `lowers`."""


def _amount(schedule: Schedule, of: str) -> int:
    if of == "memory":
        return int(predicted_map(schedule).model_bytes.max())
    return int(getattr(totals(schedule), of))


def _is_sound(before: Schedule, after: Schedule) -> bool:
    """All ranks must agree on the order of their collectives, so no remedy may change it."""
    is_safe = faults(after) <= faults(before) and not swapped_collectives(before.graph, after.graph)
    return is_safe and not refusal(after, before)


class Trials:
    def __init__(self, case: Case, planner: Planner, word_repair: WordRepair) -> None:
        self._case = case
        self._bench = Bench(planner, case.pricing, case.device)
        self._word_repair = word_repair

    def _replanned(self, changes: Mapping[str, Any]) -> Candidate:
        given = {**self._case.schedule.given, **Options(**changes).given}
        return self._bench.simulate(given, self._bench.planner.plan(given, read_mode_profile))

    @cached_property
    def _as_given(self) -> tuple[Simulation, Baseline]:
        return self._case.run, Baseline(self._case.run)

    @cached_property
    def _as_predicted(self) -> tuple[Simulation, Baseline]:
        """Where a recorded plan differs from its prediction, no remedy must get the credit for that."""
        if not self._case.schedule.is_recorded:
            return self._as_given
        run = self._replanned({}).run
        return run, Baseline(run)

    def _repaired(self, label: str) -> Remedy | None:
        run, _ = self._as_predicted
        best = repair(self._bench, Candidate(run.schedule.given, run), label)
        return best and Remedy("the edit", self._word_repair(run.schedule, label, best), best.changes)

    def _outcome(self, remedy: Remedy, cost_ns: float) -> Outcome | None:
        if remedy.label:
            repaired = self._repaired(remedy.label)
            return repaired and self._outcome(repaired, cost_ns=0)
        if remedy.what_if:
            before, baseline = self._as_given
            after = remedy.what_if()
        else:
            before, baseline = self._as_predicted
            after = self._replanned(remedy.options or {}).run
            if not _is_sound(before.schedule, after.schedule):
                return None
        speedup = baseline.speedup(after)
        gain_ns = math.nan if math.isnan(speedup.mid) else before.latency_ns - after.latency_ns
        if remedy.lowers:
            had = _amount(before.schedule, remedy.lowers)
            has = _amount(after.schedule, remedy.lowers)
            return Outcome(remedy, has < had, speedup, gain_ns, had, has)
        if math.isnan(gain_ns):
            return None
        is_worth_a_try = speedup.mid >= _LEAST_SPEEDUP and gain_ns >= _LEAST_PART * cost_ns
        return Outcome(remedy, speedup.mid >= _NOTABLE_SPEEDUP or is_worth_a_try, speedup, gain_ns)

    def outcomes(self, problem: Problem) -> list[Outcome]:
        """Return the best first. Left out is what GE would refuse, what has races, and what cannot be timed."""
        outcomes = []
        for remedy in problem.remedies:
            try:
                outcome = self._outcome(remedy, problem.cost_ns)
            except ToolkitError:
                continue
            if outcome:
                outcomes.append(outcome)
        # Of equal remedies, the one that is listed first asks less of the user.
        return sorted(
            outcomes, key=lambda each: (not each.helps, each.after, -round(np.nan_to_num(each.speedup.mid), 2))
        )
