"""A profile as lanes of bars, for the explorer's timeline and the report's plot."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from toolkit.analysis.profile.recording import Recording, full_recording
from toolkit.analysis.profile.waits import Cause, longest_waits
from toolkit.errors import ProfileError
from toolkit.formats.profile.data import ProfileData, Role, is_collective, is_work
from toolkit.graph.arrays import NONE, Ints, filled, ints, lookup, offsets, positions_in, rows, run_starts
from toolkit.views.pictures import colors
from toolkit.views.pictures.timeline_bars import Lane, Track, Waits
from toolkit.views.pictures.timeline_picture import Plot, plot_tracks
from toolkit.views.profile.summary import CAUSES
from toolkit.views.text_block import time_text
from toolkit.words import counted

MOST_BARS = 200_000
"""A browser draws this many without delay."""


class Part(NamedTuple):
    """The tasks of the recording from `first` up to `end`."""

    title: str
    first: int
    end: int
    step: int = NONE


class Bars(NamedTuple):
    track: Track
    task: Ints
    """Each bar's row in the recording."""


def _whole(recording: Recording) -> Part:
    return Part("the whole profile", int(recording.work[0]), len(recording.start))


def _steps(recording: Recording) -> list[Part]:
    by_step = pd.Series(recording.work).groupby(recording.tasks.step[recording.work])
    extents = by_step.agg(["min", "max"]).drop(NONE, errors="ignore")
    return [Part(f"step {step}", first, last + 1, step) for step, first, last in extents.itertuples()]


def _pieces(part: Part, recording: Recording) -> list[Part]:
    firsts = recording.work[np.searchsorted(recording.work, part.first) : np.searchsorted(recording.work, part.end)]
    edges = [*firsts[::MOST_BARS].tolist(), part.end]
    count = len(edges) - 1
    if count == 1:
        return [part]
    return [
        Part(f"{part.title}, part {number + 1} of {count}", edges[number], edges[number + 1], part.step)
        for number in range(count)
    ]


def parts(profile: ProfileData) -> list[Part]:
    """Return what the explorer offers: everything, and each step. What is too large for a browser comes in pieces."""
    recording = full_recording(profile)
    steps = [piece for step in _steps(recording) for piece in _pieces(step, recording)]
    whole = _pieces(_whole(recording), recording)
    if len(steps) == 1 and (recording.tasks.step[recording.work] != NONE).all():
        return steps
    return whole + steps if len(whole) == 1 else steps + whole


def _lane(recording: Recording, task: int, number: int, share: float) -> Lane:
    stream = int(recording.tasks.stream[task])
    name = "no stream" if stream == NONE else f"stream {stream}"
    if recording.tasks.role[task] == Role.COMMUNICATION:
        return Lane("HCCL", "" if stream == NONE else name, colors.color(number), f"{share:.0%}")
    return Lane(name, "only copies" if number == NONE else "", colors.color(number), f"{share:.0%}")


def _waits(profile: ProfileData, recording: Recording, shown: Ints, origin: int) -> Waits:
    """A bar has one wait in front of it. Of several in a row, the longest gives the cause."""
    waits = longest_waits(profile)
    bar_of = positions_in(shown, len(recording.start))
    listed = rows(bar_of[waits.task] != NONE)
    listed = listed[np.argsort(bar_of[waits.task[listed]], kind="stable")]
    firsts = rows(run_starts(waits.task[listed]))
    longest = listed[firsts]
    since = np.minimum.reduceat(waits.start_ns[listed], firsts).clip(min=origin)
    task = waits.task[longest]
    calls, call = np.unique(recording.profile.long_calls.name.take(waits.host_call[longest]).codes, return_inverse=True)
    names = lookup(recording.profile.long_calls.name.values, calls, "")
    return Waits(
        bar=bar_of[task],
        length=(recording.start[task] - since) / 1000,
        cause=ints(np.where(waits.host_call[longest] == NONE, waits.cause[longest], len(Cause) + call)),
        blocker=ints(lookup(bar_of, waits.blocker[longest])),
        causes=[*CAUSES.values(), *(f"the host, which is in {name}" for name in names)],
    )


def bars(profile: ProfileData, part: Part) -> Bars:
    """Copies are drawn too, but do not count towards a lane's busy share."""
    recording = full_recording(profile)
    tasks = recording.tasks
    is_copy = tasks.role == Role.COPY
    shown = part.first + rows((is_work(tasks) | is_copy)[part.first : part.end])
    # Numbered over the whole recording, so that a stream keeps its colour from step to step.
    color = filled(len(is_copy))
    color[recording.work] = recording.lanes(recording.work).of_row
    shown = ints(shown[np.lexsort((tasks.stream[shown], is_collective(tasks)[shown]))])
    opens_lane = run_starts(tasks.stream[shown], is_collective(tasks)[shown])
    lane = ints(np.cumsum(opens_lane) - 1)
    origin = int(recording.start[part.first])
    start = (recording.start[shown] - origin) / 1000
    end = (recording.end[shown] - origin) / 1000
    total = float(end.max())
    shares = (np.bincount(lane, (end - start) * ~is_copy[shown]) / (total or 1)).clip(max=1)
    lane_colors = np.maximum.reduceat(color[shown], rows(opens_lane)).tolist()
    lanes = [_lane(recording, *each) for each in zip(shown[opens_lane], lane_colors, shares, strict=True)]
    waits = _waits(profile, recording, shown, origin)
    arrows = rows(waits.blocker != NONE)
    facts = f"{time_text(total)} · {counted(int((~is_copy[shown]).sum()), 'call')} of operators"
    if origin > recording.origin_ns:
        facts += f" · from {time_text((origin - recording.origin_ns) / 1000)} after the first operator"
    track = Track(
        title=part.title.capitalize(),
        facts=facts,
        total=total,
        bound=0,
        lanes=lanes,
        first=offsets(np.bincount(lane)),
        lane=lane,
        start=start,
        end=end,
        critical=np.zeros(len(shown), np.bool_),
        names=tasks.name.take(shown).decode(),
        sender=waits.blocker[arrows],
        receiver=waits.bar[arrows],
        redundant=np.zeros(len(arrows), np.bool_),
        marks=[],
        waits=waits,
    )
    return Bars(track, shown)


def plot(profile: ProfileData, step: int | None = None, start_us: float = 0, end_us: float | None = None) -> Plot:
    recording = full_recording(profile)
    part = _whole(recording)
    if step is not None:
        steps = {each.step: each for each in _steps(recording)}
        if step not in steps:
            has = f"Its steps go from {min(steps)} to {max(steps)}." if steps else "It does not number its steps."
            raise ProfileError(f"{profile.path}: there is no step {step!r}. {has}")
        part = steps[step]
    picture = plot_tracks([bars(profile, part).track], profile.path.name, [], start_us, end_us)
    return replace(picture, inputs=list(profile.files))


def typical_step(profile: ProfileData) -> int | None:
    """Return the step of median length; None unless there are several."""
    recording = full_recording(profile)
    steps = sorted(_steps(recording), key=lambda part: recording.end[part.end - 1] - recording.start[part.first])
    return steps[(len(steps) - 1) // 2].step if len(steps) > 1 else None
