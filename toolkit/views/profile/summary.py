"""A profile in a few lines."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from toolkit.analysis.profile.recording import full_recording, has_timeline, recordings
from toolkit.analysis.profile.split import is_stated, step_split
from toolkit.analysis.profile.waits import Cause, longest_waits
from toolkit.formats.profile.data import ProfileData, Role, is_work
from toolkit.formats.profile.profile_reader import with_all_tasks
from toolkit.graph.arrays import NONE
from toolkit.views.profile import tables
from toolkit.views.text_block import Lines, TextBlock, headed, micros
from toolkit.words import counted

NO_DEPENDENCIES = (
    "A profile shows when each operator ran, but not which operator needs which. So it gives no what-if, no lower "
    "bound and no race check. For those, load the model's GE dump or .om, and pass this profile as its costs."
)
_SHOWN = 3
_WORTH_SAYING = 0.02
CAUSES = {
    Cause.EVENT: "an event",
    Cause.HOST: "the host",
    Cause.COPY: "a memory copy",
    Cause.UNKNOWN: "a cause that the profile does not show",
}


class MeanStep(NamedTuple):
    """The first device's mean over its steps, in microseconds."""

    steps: int
    """0 if the profile marks no steps. The times are then of all of it."""
    computing: float
    communication: float
    overlapped: float
    free: float

    @property
    def exposed(self) -> float:
        return self.communication - self.overlapped

    @property
    def total(self) -> float:
        return self.computing + self.exposed + self.free

    def share(self, us: float) -> str:
        return f"{us / (self.total or 1):.0%}"


def mean_step(profile: ProfileData, number: int = NONE) -> MeanStep | None:
    """Return the mean of all steps, or the one with this number; None if the profile does not tell."""
    if not is_stated(profile) and not has_timeline(profile):
        return None
    device, step, *times = step_split(profile)
    own = device == (profile.devices[0] if profile.devices[0] in device else device[0])
    own &= ~np.isnan(times).any(axis=0) & ((step == number) | (number == NONE))
    if not own.any():
        return None
    return MeanStep(int((step[own] != NONE).sum()), *(float(column[own].mean()) for column in times))


def _us(us: float) -> str:
    return micros(us * 1000)


def facts(profile: ProfileData) -> str:
    listed = profile.rows
    work = is_work(listed)
    parts = []
    if len(work):
        names = len(np.unique(listed.name.codes[work]))
        total_us = np.nansum(listed.duration_us[work])
        parts += [counted(len(work), "row"), counted(names, "operator"), _us(total_us)]
    if len(profile.steps.step):
        parts.append(counted(len(profile.steps.step), "traced step"))
    if not parts:
        parts.append(f"the split of {counted(len(profile.stated_split.step), 'step')}")
    if profile.chip:
        parts.append(f"on {profile.chip}")
    return ", ".join(parts)


def title(profile: ProfileData) -> str:
    return f"Profile {profile.path.name!r}: {facts(profile)}"


def _step_lines(profile: ProfileData, step: MeanStep) -> Iterator[tuple[str, str]]:
    what = {0: "from the first operator to the last; no steps are marked", 1: "one step"}
    source = ", by the profiler's own figures" if is_stated(profile) else ""
    yield "time", f"{_us(step.total)} ({what.get(step.steps, f'the mean of {step.steps:,} steps')}{source})"
    yield "computing", f"{_us(step.computing)}, {step.share(step.computing)}"
    if step.communication:
        hidden = f"computing hides {step.overlapped / step.communication:.0%} of its {_us(step.communication)}"
        yield "communication", f"{_us(step.exposed)} exposed, {step.share(step.exposed)}; {hidden}"
    yield "free", f"{_us(step.free)}, {step.share(step.free)}"


def _iteration_lines(profile: ProfileData) -> Iterator[tuple[str, str]]:
    lengths = profile.steps.iteration_us[~np.isnan(profile.steps.iteration_us)]
    if len(lengths):
        yield "step trace", f"{counted(len(lengths), 'iteration')}, with a median of {_us(np.median(lengths))}"


def _costliest_lines(profile: ProfileData) -> Iterator[str]:
    for operator in tables.costliest(profile).head(_SHOWN).to_dict("records"):
        calls = counted(operator["calls"], "call")
        yield f"{operator['name']}: {_us(operator['total_us'])} in {calls}, {operator['share']:.0%}"


def _wait_lines(profile: ProfileData) -> Iterator[str]:
    for wait in tables.waits(profile).head(_SHOWN).to_dict("records"):
        cause = Cause[wait["cause"].upper()]
        words = CAUSES[cause]
        if wait["waited_for"] is not None and cause == Cause.EVENT:
            words = f"{wait['waited_for']} on stream {wait['from_stream']}"
        elif wait["waited_for"] is not None:
            words = f"the host, which was in {wait['waited_for']}"
        elif cause == Cause.UNKNOWN and wait["free_us"] < wait["wait_us"] / 2:
            words += ", while an HCCL operator ran"
        yield f"{wait['name']} waited {_us(wait['wait_us'])} for {words}"


def _free_time_lines(profile: ProfileData) -> Iterator[str]:
    working = full_recording(profile).working
    waits = longest_waits(profile)
    free = int((working.start[1:] - working.end[:-1]).sum())
    late = waits.cause == Cause.HOST
    for_host = working.union(waits.start_ns[late], waits.end_ns[late]).within(working.end[:-1], working.start[1:]).sum()
    if for_host > _WORTH_SAYING * free:
        yield f"In {for_host / free:.0%} of the free time, the host had not yet launched the next operator."


def caveats(profile: ProfileData) -> list[str]:
    """Return what qualifies the figures of a profile alone."""
    sentences = list(with_all_tasks(profile).notes)
    if any(file.name.startswith("synthetic_") for file in profile.files):
        sentences.append("By its file names, this profile is synthetic, and was not measured on an NPU.")
    if not has_timeline(profile):
        if is_work(profile.rows).any():
            sentences.append("The file has no start times, so there is no timeline, no overlap and no wait.")
        else:
            sentences.append("The file has no operators. Load op_summary, kernel_details, a trace or their folder.")
        return sentences
    first, *others = recordings(profile)
    if others:
        sentences.append(
            f"The profile holds {len(others) + 1} devices. All but `split` is of device {first.device}. "
            "Choose another with tk.load_profile(path, device=...) or --device."
        )
    recording = full_recording(profile)
    operators = recording.tasks.take(recording.work)
    outside = operators.duration_us[operators.step == NONE]
    if len(outside) < len(operators.step) and outside.sum() > _WORTH_SAYING * operators.duration_us.sum():
        calls = counted(len(outside), "call")
        sentences.append(f"No step holds {calls} of operators, so the split leaves out {_us(outside.sum())}.")
    free_ns = (recording.working.start[1:] - recording.working.end[:-1]).sum()
    for role, what in ((Role.COPY, "Memory copies"), (Role.UNNAMED_KERNEL, "Kernels without an operator name")):
        if (ns := recording.in_free_time_ns(role)) > _WORTH_SAYING * free_ns:
            sentences.append(f"{what} run for {micros(ns)} of the time that the profiler counts as free.")
    if is_work(recording.tasks).all() and (longest_waits(profile).cause == Cause.UNKNOWN).any():
        sentences.append("To see what the operators waited for, load the folder with the trace or the database.")
    return sentences


@dataclass(frozen=True, repr=False)
class ProfileSummary(TextBlock):
    title: str
    lines: Lines

    def _text(self) -> tuple[str, Lines]:
        return self.title, self.lines


def summary(profile: ProfileData) -> ProfileSummary:
    step = mean_step(profile)
    lines = list(_step_lines(profile, step)) if step else []
    if has_timeline(profile):
        lines += [("", text) for text in _free_time_lines(profile)]
    lines += _iteration_lines(profile)
    lines += headed("costliest", _costliest_lines(profile))
    if has_timeline(profile):
        lines += headed("longest waits", _wait_lines(profile))
    lines += headed("notes", [*caveats(profile), NO_DEPENDENCIES])
    return ProfileSummary(title(profile), lines)
