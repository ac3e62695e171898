"""Races and deadlocks. `verify` lists each one; a plan that has any must not pass for healthy."""

from collections.abc import Iterator

from toolkit.analysis.diagnose.case import Case
from toolkit.analysis.diagnose.problem import FATAL, Problem
from toolkit.analysis.optimize.baselines import faults
from toolkit.analysis.verify import safety
from toolkit.schedule.precedence import precedence_of
from toolkit.words import counted


def problems(case: Case) -> Iterator[Problem]:
    schedule = case.schedule
    if schedule.streams.of_node.max(initial=0) == 0 or not (schedule.is_recorded or faults(schedule)):
        return
    findings = [each for each in safety.findings(precedence_of(schedule)) if each.kind in ("race", "deadlock")]
    if not findings:
        return
    advice = "Build without the mode, the labels or the pass that moves these operators."
    if schedule.is_recorded:
        advice = "Check that the file is the last dump of the build. If it is, build without your labels and passes."
    yield Problem(
        "unsafe",
        f"The plan has {counted(len(findings), 'race or deadlock', 'races or deadlocks')}.",
        findings[0].message,
        findings[0].node,
        FATAL,
        advice=f"{advice} `plan.verify()` lists every finding.",
    )
