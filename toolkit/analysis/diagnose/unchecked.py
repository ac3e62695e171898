"""A plan whose sizes are too little known to be checked must not pass for healthy."""

import math
from collections.abc import Iterator, Sequence

from toolkit.analysis.diagnose.case import NOT_CHECKED, Case
from toolkit.analysis.diagnose.problem import UNKNOWN, Problem


def problems(case: Case, others: Sequence[Problem]) -> Iterator[Problem]:
    """Any other problem of unknown cost says the same in its doubts."""
    graph = case.schedule.graph
    if graph.has_inferred_shapes and not graph.nodes.tensors.where(lambda tensor: tensor.is_unknown).any():
        return  # so a plan without suspects needs no costs
    if not case.can_time() and not any(math.isnan(problem.cost_ns) for problem in others):
        yield Problem(
            "unchecked",
            "The diagnosis is incomplete, because many sizes are unknown.",
            NOT_CHECKED,
            cost_ns=UNKNOWN,
            advice=case.how_to_time,
        )
