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


def _needs_too_many(case: Case, before: Schedule, after: Schedule) -> bool:
    had = totals(before)._asdict()
    return any(count > max(had[noun], case.most(noun) or count) for noun, count in totals(after)._asdict().items())


def _is_sound(case: Case, before: Schedule, after: Schedule) -> bool:
    """All ranks must agree on the order of their collectives, so no remedy may change it."""
    is_safe = faults(after) <= faults(before) and not swapped_collectives(before.graph, after.graph)
    return is_safe and not refusal(after, before) and not _needs_too_many(case, before, after)


def _rank(outcome: Outcome, limit: int | None) -> tuple[bool, int, float]:
    """Of the remedies that keep to a limit, the fastest is best. Of equal ones, the first asks less of the user."""
    excess = max(outcome.after - (limit or 0), 0)
    speedup = outcome.speedup.mid
    return not outcome.helps, excess, -np.nan_to_num(outcome.gain_ns) if math.isnan(speedup) else -round(speedup, 2)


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
            if not _is_sound(self._case, before.schedule, after.schedule):
                return None
        speedup = baseline.speedup(after)
        # With a few unknown sizes, the time that is saved can be told, but not its share of the step.
        is_timed = self._case.can_time() and before.moved_to_host == after.moved_to_host
        gain_ns = before.latency_ns - after.latency_ns if is_timed else math.nan
        if remedy.lowers:
            had = _amount(before.schedule, remedy.lowers)
            has = _amount(after.schedule, remedy.lowers)
            return Outcome(remedy, has < had, speedup, gain_ns, had, has)
        if math.isnan(gain_ns):
            return None
        ratio = before.latency_ns / max(after.latency_ns, 1)
        is_worth_a_try = ratio >= _LEAST_SPEEDUP and gain_ns >= _LEAST_PART * cost_ns
        return Outcome(remedy, ratio >= _NOTABLE_SPEEDUP or is_worth_a_try, speedup, gain_ns)

    def outcomes(self, problem: Problem) -> list[Outcome] | None:
        """Return the best first, without what GE would refuse or has races; None if unknown sizes allow no trial."""
        needs_search = any(remedy.label for remedy in problem.remedies)
        if math.isnan(problem.cost_ns) or (needs_search and self._case.unsized.any()):
            return None
        outcomes = []
        for remedy in problem.remedies:
            try:
                outcome = self._outcome(remedy, problem.cost_ns)
            except ToolkitError:
                continue
            if outcome:
                outcomes.append(outcome)
        return sorted(outcomes, key=lambda outcome: _rank(outcome, problem.limit))
