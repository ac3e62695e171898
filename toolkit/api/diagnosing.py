"""The call that says what is wrong with a plan."""

from __future__ import annotations

from numbers import Integral
from typing import Any, Protocol

import pandas as pd

from toolkit.analysis.diagnose.case import Budgets, Case
from toolkit.analysis.diagnose.checks import problems_of
from toolkit.analysis.diagnose.trials import Trials
from toolkit.api import timing
from toolkit.api.graph import Graph
from toolkit.errors import OptionError
from toolkit.schedule.data import Schedule
from toolkit.views import diagnosis
from toolkit.views.text import scope_words


class Diagnosable(Protocol):
    """What the diagnosis needs of a `Plan`."""

    graph: Graph
    schedule: Schedule


def _budget(name: str, value: Any) -> int | None:
    if value is None:
        return None
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise OptionError(f"`{name}` must be a whole number from 1 up; found {value!r:.80}.")
    return int(value)


def diagnose(
    plan: Diagnosable,
    costs: timing.CostsLike = None,
    device: timing.Device | None = None,
    *,
    stream_budget: int | None = None,
    event_budget: int | None = None,
    try_remedies: bool = True,
) -> pd.DataFrame:
    """Do the work of `Plan.diagnose`."""
    budgets = Budgets(_budget("stream_budget", stream_budget), _budget("event_budget", event_budget))
    case = Case(plan.schedule, timing.as_pricing(costs), timing.as_device(device), budgets)
    _ = case.priced  # costs that do not fit are an error even if no check needs them
    problems = problems_of(case)
    trials = Trials(case, plan.graph.planner, scope_words.edit)
    outcomes = [trials.outcomes(problem) if try_remedies else None for problem in problems]
    return diagnosis.table(case, problems, outcomes)
