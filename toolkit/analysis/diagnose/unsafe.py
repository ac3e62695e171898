"""Races, deadlocks and what GE's memory checker refuses. A plan that `verify` faults must not pass for healthy."""

from collections.abc import Iterator

from toolkit.analysis.diagnose.case import Case
from toolkit.analysis.diagnose.problem import FATAL, Problem
from toolkit.analysis.optimize.baselines import faults
from toolkit.analysis.verify import safety
from toolkit.analysis.verify.memory_safety import memory_findings
from toolkit.schedule.data import Schedule
from toolkit.schedule.precedence import precedence_of
from toolkit.words import counted

_KINDS = ("race", "deadlock", "address", "refused")


def _findings(schedule: Schedule) -> list[safety.Finding]:
    may_have_races = schedule.is_recorded or faults(schedule)
    of_order = safety.findings(precedence_of(schedule)) if may_have_races else []
    return [each for each in (*of_order, *memory_findings(schedule)) if each.kind in _KINDS]


def problems(case: Case) -> Iterator[Problem]:
    schedule = case.schedule
    if schedule.streams.of_node.max(initial=0) == 0 or not (findings := _findings(schedule)):
        return
    advice = "Build without the mode, the labels or the pass that moves these operators."
    if schedule.is_recorded:
        advice = "Check that the file is the last dump of the build. If it is, build without your labels and passes."
    yield Problem(
        "unsafe",
        f"The plan is not safe to run: `verify` has {counted(len(findings), 'finding')}.",
        findings[0].message,
        findings[0].node,
        FATAL,
        advice=advice,
    )
