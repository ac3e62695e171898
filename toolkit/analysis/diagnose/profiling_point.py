"""Missing or poor points for the profiler's split of a step into forward and backward pass."""

import json
from collections.abc import Iterator

from toolkit.analysis.diagnose.case import Case
from toolkit.analysis.diagnose.problem import Problem
from toolkit.analysis.diagnose.wanted_points import wants_points
from toolkit.analysis.simulate.step_split import Proposal, proposed_points
from toolkit.graph.arrays import NONE


def _headline(case: Case, proposal: Proposal) -> str:
    point = proposal.option.replace("_", " ")
    if named := getattr(case.schedule.options, proposal.option):
        return f"`{proposal.option}` names {named!r}, which is no operator with a task, so GE sets no {point}."
    if proposal.current == NONE:
        return f"The {point} is missing, so the profiler cannot tell the time of the forward and backward pass."
    return f"GE's own {point} is a poor one, so the profiler's FP to BP time can be wrong."


def problems(case: Case) -> Iterator[Problem]:
    if not wants_points(case.schedule.options):
        return
    for proposal in proposed_points(case.run):
        # GE also finds a point by the name that an operator had before fusion, which is the one that the user knows.
        members = case.schedule.member_names(proposal.node)
        if not members:
            continue
        options = {proposal.option: members[0] if proposal.option == "fp_point" else members[-1]}
        yield Problem(
            "profiling_point",
            _headline(case, proposal),
            proposal.reason.replace("This is the", f"{case.typed(proposal.node)} is the"),
            proposal.node,
            advice=f"Add {json.dumps(options, ensure_ascii=False)[1:-1]} to the profiler's options, in "
            "PROFILING_OPTIONS or ge.exec.profilingOptions.",
            options=options,
        )
