"""The tasks of one device on one time axis."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from toolkit.analysis.costs.profile_steps import stated_steps
from toolkit.analysis.simulate.intervals import Busy
from toolkit.analysis.simulate.overlap import hidden_ns
from toolkit.errors import ProfileError
from toolkit.formats.profile.data import NO_TIME, ProfileData, Role, Rows, is_collective, is_work
from toolkit.formats.profile.profile_reader import with_all_tasks
from toolkit.graph.arrays import Array, Bools, Classes, Ints, rows, sorted_classes


@dataclass(frozen=True, eq=False)
class Recording:
    profile: ProfileData
    device: int
    tasks: Rows
    """Those with a start and a duration, in the order in which they started."""

    @classmethod
    def of(cls, profile: ProfileData, device: int) -> Recording:
        tasks = profile.tasks
        own = rows((tasks.device == device) & (tasks.start_ns != NO_TIME) & ~np.isnan(tasks.duration_us))
        tasks = tasks.take(own[np.argsort(tasks.start_ns[own], kind="stable")])
        return cls(profile, device, tasks._replace(step=stated_steps(profile, tasks)) if len(own) else tasks)

    @cached_property
    def start(self) -> Array:
        return self.tasks.start_ns

    @cached_property
    def end(self) -> Array:
        return self.tasks.end_ns

    @cached_property
    def work(self) -> Ints:
        return rows(is_work(self.tasks))

    @property
    def origin_ns(self) -> int:
        """Times are shown from the first operator on."""
        return int(self.start[self.work[0]])

    def busy(self, is_such: Bools) -> Busy:
        return Busy.union(self.start[is_such], self.end[is_such])

    @cached_property
    def computing(self) -> Busy:
        return self.busy(self.tasks.role == Role.COMPUTING)

    @cached_property
    def working(self) -> Busy:
        return self.busy(is_work(self.tasks))

    @cached_property
    def alone_ns(self) -> Array:
        """For how long each of `work` runs while no other does."""
        start, end = self.start[self.work], self.end[self.work]
        return end - start - Busy.at_least(2, start, end).within(start, end)

    def lanes(self, tasks: Ints) -> Classes:
        """Group these tasks by stream. HCCL operators count apart, as most files give them no stream."""
        stream = np.unique(self.tasks.stream[tasks], return_inverse=True)[1]
        return sorted_classes(is_collective(self.tasks)[tasks], stream)

    def hidden(self, group: Ints, count: int) -> tuple[Array, Array]:
        """Return the busy time of each group of `work`, and the part of it in which another group works too."""
        return hidden_ns(group, count, self.start[self.work], self.end[self.work])

    def in_free_time_ns(self, role: Role) -> int:
        """Return for how long tasks of this role run while no operator does, between the first and the last one."""
        start, end = np.clip(self.busy(self.tasks.role == role), self.working.start[0], self.working.end[-1])
        return int((end - start - self.working.within(start, end)).sum())


def _of_each_device(profile: ProfileData) -> list[Recording]:
    recordings = [Recording.of(profile, device) for device in profile.devices]
    return [recording for recording in recordings if len(recording.work)]


def has_timeline(profile: ProfileData) -> bool:
    return bool(profile.derived(_of_each_device))


def recordings(profile: ProfileData) -> list[Recording]:
    """Return one for each device on which an operator ran."""
    if has_timeline(profile):
        return profile.derived(_of_each_device)
    if (is_work(profile.rows) & ~np.isnan(profile.rows.duration_us)).any():
        raise ProfileError(f"{profile.path}: it has no start times, so it cannot show what overlaps or waits.")
    raise ProfileError(
        f"{profile.path}: it holds no operator durations. Load op_summary, kernel_details, a trace or a database, "
        "or their folder."
    )


def full_recording(profile: ProfileData) -> Recording:
    """Return the first device's, with the waits and copies that a trace or database beside the CSV has."""
    of_devices = recordings(with_all_tasks(profile))
    return next((each for each in of_devices if each.device == profile.devices[0]), of_devices[0])
