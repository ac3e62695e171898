"""Which step each row of a profile belongs to, and which steps count."""

import numpy as np
import pandas as pd

from toolkit.analysis.costs.profile_names import Owners
from toolkit.errors import ProfileError
from toolkit.formats.profile.data import NO_TIME, ProfileData, Rows
from toolkit.graph.arrays import NONE, Array, Bools, Ints, arange, first_by, lookup, rows

StepChoice = tuple[int, ...] | None

_WARM_UP_RATIO = 1.5
"""A first step that takes this many times as long as the later ones is a warm-up."""


def traced_steps(profile: ProfileData, tasks: Rows) -> Ints:
    """Return the rows of the step trace that are of the same device and model as these tasks."""
    chosen = np.ones(len(profile.steps.step), np.bool_)
    for column in ("device", "model_id"):
        same = chosen & np.isin(getattr(profile.steps, column), np.unique(getattr(tasks, column)))
        if same.any():
            chosen = same
    return rows(chosen)


def stated_steps(profile: ProfileData, tasks: Rows) -> Array:
    """Return each row's step by the file's own column, or else by the step trace; NONE where neither says."""
    trace = profile.steps
    traced = traced_steps(profile, tasks)
    ended = traced[trace.end_ns[traced] != NO_TIME]
    if (tasks.step != NONE).any() or not len(ended) or (tasks.start_ns == NO_TIME).any():
        return tasks.step
    ended = ended[np.argsort(trace.end_ns[ended])]
    return np.append(trace.step[ended], NONE)[np.searchsorted(trace.end_ns[ended], tasks.start_ns)]


def counted_steps(owner: Owners, in_loop: Bools) -> Array:
    """Number the steps from 1: outside loops, an operator runs once in each."""
    step = pd.Series(owner.node).groupby([owner.node, owner.part]).cumcount().to_numpy() + 1
    once = rows((owner.node != NONE) & ~lookup(in_loop, owner.node, False))
    begins = np.sort(first_by(step[once] - 1, once, int(step[once].max(initial=0))))
    counted = np.maximum(np.searchsorted(begins, arange(len(step)), side="right"), 1)
    counted[once] = step[once]
    return counted


def _slowdown_of_kernels(tasks: Rows, owner: Owners, first: int) -> float:
    """Only kernels that also ran later count, as a profile can stop in the middle of a step."""
    joined = rows((owner.node != NONE) & (tasks.step != NONE))
    kernel = owner.node[joined].astype(np.int64) << 32 | (owner.part[joined] + 1)
    durations = pd.Series(tasks.duration_us[joined], kernel)
    is_first = tasks.step[joined] == first
    at_first = durations[is_first].groupby(level=0).median()
    later = durations[~is_first].groupby(level=0).median()
    at_first, later = at_first.align(later, join="inner")
    return float(at_first.sum() / later.sum()) if later.sum() else 1.0


def _slowdown_in_trace(profile: ProfileData, tasks: Rows, first: int) -> float:
    traced = traced_steps(profile, tasks)
    traced = traced[profile.steps.iteration_us[traced] > 0]
    step, us = profile.steps.step[traced], profile.steps.iteration_us[traced]
    if not (step == first).any() or not (step > first).any():
        return 1.0
    return float(np.median(us[step == first]) / np.median(us[step > first]))


def steps_that_count(
    profile: ProfileData, tasks: Rows, owner: Owners, asked: StepChoice
) -> tuple[StepChoice, list[str]]:
    """Check the steps that the user asks for. By default, return all but a warm-up, and a note on that."""
    if asked is not None:
        known = np.unique(tasks.step[tasks.step != NONE])
        if missing := set(asked) - set(known.tolist()):
            has = f"Its steps go from {known[0]} to {known[-1]}." if len(known) else "It does not number its steps."
            raise ProfileError(f"{profile.path}: there is no step {min(missing)}. {has}")
        return asked, []

    known = np.unique(tasks.step[(tasks.step != NONE) & (owner.node != NONE)])
    if len(known) < 2:
        return None, []
    first = int(known[0])
    slowdown = max(_slowdown_of_kernels(tasks, owner, first), _slowdown_in_trace(profile, tasks, first))
    if slowdown < _WARM_UP_RATIO:
        return None, []
    note = (
        f"Step {first} of the profile takes {slowdown:,.1f} times as long as the later steps. It is left out as a "
        "warm-up. Pass `steps` to choose the steps yourself."
    )
    return tuple(np.unique(tasks.step[tasks.step != first]).tolist()), [note]
