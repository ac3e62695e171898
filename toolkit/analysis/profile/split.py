"""Each step's computing, communication, overlapped and free time, as the profiler defines them.

msprof (overlap_analysis_processor.cpp) calls the time in which any operator runs computing, that in which any HCCL
operator runs communication, and the rest free. torch_npu (_trace_step_time_parser.py) gives each such stretch to the
step in which it begins.
"""

import numpy as np
import pandas as pd

from toolkit.analysis.profile.recording import Recording, recordings
from toolkit.formats.profile.contents import joined
from toolkit.formats.profile.data import ProfileData, Role, Split
from toolkit.graph.arrays import NONE, Array, Ints, rows


def _without_repeats(recording: Recording, tasks: Ints) -> tuple[Array, Array]:
    """Cut from each task what the earlier ones of its step cover."""
    start = recording.start[tasks]
    by_step = recording.tasks.step[tasks]
    reach = pd.Series(recording.end[tasks]).groupby(by_step).cummax()
    covered = reach.groupby(by_step).shift(fill_value=0).to_numpy()
    return np.maximum(start, covered), reach.to_numpy()


def _free_stretches(recording: Recording) -> tuple[Array, Array]:
    """Newer releases also count the time from the first and up to the last copy or event. A trace shows which it is."""
    working = recording.working
    analysed = recording.profile.analysed
    own = analysed.number == recording.device
    first = analysed.start_ns[own].min(initial=working.start[0])
    last = analysed.end_ns[own].max(initial=working.end[-1])
    return np.append(first, working.end), np.append(working.start, last)


def _step_at(recording: Recording, time: Array) -> Array:
    """Where only the operators have a step, the gap after one belongs to its step. The host is then still in it."""
    if len(recording.profile.device_steps.number):
        return recording.profile.device_steps.number_at(time)
    work = recording.work
    latest = np.searchsorted(recording.start[work], time, side="left") - 1
    return recording.tasks.step[work[latest.clip(min=0)]]


def _of_device(recording: Recording) -> Split:
    step = recording.tasks.step
    numbers = np.unique(step[recording.work])
    if (numbers != NONE).any():
        numbers = numbers[numbers != NONE]

    def per_step(of_step: Array, ns: Array) -> Array:
        return pd.Series(ns).groupby(of_step).sum().reindex(numbers, fill_value=0).to_numpy() / 1000

    kernels = rows(recording.tasks.role == Role.COMPUTING)
    collectives = rows(recording.tasks.role == Role.COMMUNICATION)
    computing = _without_repeats(recording, kernels)
    communication = _without_repeats(recording, collectives)
    free_start, free_end = _free_stretches(recording)
    return Split(
        device=np.full(len(numbers), recording.device),
        step=numbers,
        computing_us=per_step(step[kernels], computing[1] - computing[0]),
        communication_us=per_step(step[collectives], communication[1] - communication[0]),
        overlapped_us=per_step(step[collectives], recording.computing.within(*communication)),
        free_us=per_step(_step_at(recording, free_start), free_end - free_start),
    )


def _from_tasks(profile: ProfileData) -> Split:
    return joined(list(map(_of_device, recordings(profile))))


def is_stated(profile: ProfileData) -> bool:
    return bool(len(profile.stated_split.step))


def step_split(profile: ProfileData) -> Split:
    """Return the profiler's own figures if the profile has them."""
    return profile.stated_split if is_stated(profile) else profile.derived(_from_tasks)
