"""A step in which the device waits for the host, which cannot launch small kernels fast enough."""

from collections.abc import Iterator

import numpy as np

from toolkit.analysis.diagnose import launches
from toolkit.analysis.diagnose.case import Case
from toolkit.analysis.diagnose.problem import Problem, Remedy
from toolkit.analysis.diagnose.settings import setting
from toolkit.analysis.simulate.simulation import Delay
from toolkit.graph.arrays import NONE, rows
from toolkit.schedule.rules import ShapeRule

_LEAST_SHARE = 0.2
_LEAST_STALLS = 2
"""The first launch of a step is always waited for."""


def _remedies(case: Case) -> Iterator[Remedy]:
    yield from launches.fixed_shapes(case)
    yield from launches.tiling_on_device(case)
    if (case.schedule.shape.rule == ShapeRule.TOO_SMALL).any():
        yield from setting(
            case, "Keep small known-shape subgraphs static, so that each is one launch", static_min_ops=2
        )


def problems(case: Case) -> Iterator[Problem]:
    is_dynamic = case.schedule.is_dynamic
    if not is_dynamic.any() or not case.can_time(is_dynamic):
        return
    run = case.run
    stalls = rows(run.delays.kind == Delay.HOST)
    cost_ns = launches.launch_ns(case, is_dynamic)
    if len(stalls) < _LEAST_STALLS or not case.matters(cost_ns, _LEAST_SHARE):
        return
    kernels = rows(is_dynamic & case.works)
    details = f"The host makes {run.launch_number.max():,} launches of {run.device.launch_us:g} us each."
    if len(kernels):
        details += f" The median dynamic kernel runs for {np.median(case.costs.us[kernels]):,.1f} us."
    stalled_kernels = stalls[run.tasks.ns[stalls] > 0]
    yield Problem(
        "host_bound",
        f"The host cannot launch fast enough: the device waits for it during {case.share(cost_ns)} of the step.",
        details,
        int(run.tasks.node[stalled_kernels[run.wait_ns[stalled_kernels].argmax()]]) if len(stalled_kernels) else NONE,
        cost_ns,
        tuple(_remedies(case)),
        "Remove what makes the graph dynamic, as a static graph is one launch; the `dynamic` rows name the causes. "
        "Or give each launch more work, with a larger batch. More streams do not make the host faster.",
        launches.launch_doubts(case, kernels),
    )
