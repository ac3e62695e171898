"""All checks, and the order of their problems."""

import math

from toolkit.analysis.diagnose import (
    aicpu,
    blocked_overlap,
    dynamic,
    host_bound,
    layout,
    limit,
    mergeable_streams,
    profiling_point,
    unchecked,
    unjoined_stream,
    unsafe,
)
from toolkit.analysis.diagnose.case import Case
from toolkit.analysis.diagnose.problem import Problem

# Of two problems that cost the same, the one that is listed first comes first.
_CHECKS = (
    unsafe.problems,
    dynamic.problems,
    host_bound.problems,
    aicpu.problems,
    layout.problems,
    unjoined_stream.problems,
    limit.problems,
    blocked_overlap.problems,
    mergeable_streams.problems,
    profiling_point.problems,
)


def _rank(problem: Problem) -> float:
    """An unknown cost is more than none, and less than any that is known."""
    return -0.5 if math.isnan(problem.cost_ns) else -problem.cost_ns


def problems_of(case: Case) -> list[Problem]:
    """Return the worst first."""
    problems = [problem for check in _CHECKS for problem in check(case)]
    return sorted([*problems, *unchecked.problems(case, problems)], key=_rank)
