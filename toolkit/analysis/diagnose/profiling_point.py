"""Missing or poor points for the profiler's split of a step into forward and backward pass."""

import json
from collections.abc import Iterator

from toolkit.analysis.diagnose.case import Case
from toolkit.analysis.diagnose.problem import Problem
from toolkit.analysis.diagnose.wanted_points import wants_points
from toolkit.analysis.simulate.step_split import Proposal, proposed_points
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE
from toolkit.pipeline.profiling import LOOP_COUNTERS
from toolkit.schedule.rules import PointKind


def _headline(case: Case, proposal: Proposal) -> str:
    point = proposal.option.replace("_", " ")
    if named := getattr(case.schedule.options, proposal.option):
        return f"`{proposal.option}` names {named!r}, which is no operator with a task, so GE sets no {point}."
    if proposal.current == NONE:
        return f"The {point} is missing, so the profiler cannot tell the time of the forward and backward pass."
    return f"GE's own {point} is a poor one, so the profiler's FP to BP time can be wrong."


def _lacks_end_point(case: Case) -> Iterator[Problem]:
    schedule = case.schedule
    if schedule.options.bp_point and not schedule.graph.graphs.dynamic[0] and PointKind.END not in schedule.points.kind:
        yield Problem(
            "profiling_point",
            "GE finds no end point, so it emits no marks, and the profiler cannot split the step.",
            "With `bp_point` set, GE accepts only an output node that is called Node_Output.",
            int(schedule.graph.first_of_type(optypes.NET_OUTPUT)[0]),
            advice="Name the output node Node_Output, or remove bp_point from the profiler's options.",
        )


def _replacing(case: Case, proposal: Proposal) -> Problem:
    # GE also finds a point by the name that an operator had before fusion, which is the one that the user knows.
    members = case.schedule.member_names(proposal.node)
    options = {proposal.option: members[0] if proposal.option == "fp_point" else members[-1]}
    entry = json.dumps(options, ensure_ascii=False)[1:-1]
    action = f"{entry} to the profiler's options, in PROFILING_OPTIONS or ge.exec.profilingOptions."
    details = proposal.reason.replace("This is the", f"{case.typed(proposal.node)} is the")
    problem = Problem("profiling_point", _headline(case, proposal), details, proposal.node)
    graph = case.schedule.graph
    keeps_end_point = graph.graphs.dynamic[0] or graph.nodes.name.isin(("Node_Output", *LOOP_COUNTERS)).any()
    if proposal.option == "bp_point" and not keeps_end_point:
        return problem._replace(advice=f"First name the output node Node_Output. Only then add {action}")
    return problem._replace(advice=f"Add {action}", options=options)


def problems(case: Case) -> Iterator[Problem]:
    if wants_points(case.schedule.options):
        yield from _lacks_end_point(case)
        yield from (_replacing(case, proposal) for proposal in proposed_points(case.run))
