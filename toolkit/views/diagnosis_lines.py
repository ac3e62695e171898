"""The worst problems of a plan, for the head of its summary. No remedy is tried."""

import math

from toolkit.analysis.costs.device import Device
from toolkit.analysis.costs.pricing import Pricing
from toolkit.analysis.diagnose.case import Budgets, Case
from toolkit.analysis.diagnose.checks import problems_of
from toolkit.analysis.diagnose.problem import Problem
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.schedule.data import Schedule
from toolkit.views.text_block import micros
from toolkit.words import counted

_ROWS_SHOWN = 3


def _is_timed(problem: Problem) -> bool:
    return 0 < problem.cost_ns < math.inf


def _line(problem: Problem) -> str:
    stake = f" ({micros(problem.cost_ns)})" if _is_timed(problem) else ""
    return f"{problem.kind}{stake}: {problem.headline}"


def top_problems(schedule: Schedule, run: Simulation | None) -> list[str]:
    """Return no line for a healthy plan. The costs are those of `run`, or else the graph's own or estimates."""
    pricing = run.pricing if run and run.pricing else Pricing()
    problems = problems_of(Case(schedule, pricing, run.device if run else Device(), Budgets()))
    shown = problems[:_ROWS_SHOWN]
    if not shown:
        return []
    closing = []
    if any(problem.doubts for problem in shown):
        closing.append("This rests on estimates or guesses.")
    elif any(map(_is_timed, shown)):
        closing.append("The times are simulated.")
    more = f", and {counted(len(problems) - len(shown), 'more problem')}" if len(problems) > len(shown) else ""
    closing.append(f"`plan.diagnose()` or `ge-toolkit diagnose` gives the remedies{more}.")
    return [*map(_line, shown), " ".join(closing)]
