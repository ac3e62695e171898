"""The tables of a profile: what its files hold, and where the time went."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from toolkit.analysis.profile import split as step_split
from toolkit.analysis.profile.recording import full_recording, has_timeline, recordings
from toolkit.analysis.profile.waits import Cause, longest_waits
from toolkit.formats.profile.data import NO_TIME, ProfileData, Role, Rows, is_collective, is_work
from toolkit.graph import arrays
from toolkit.graph.arrays import NONE, Floats, Ints, lookup
from toolkit.graph.column import Column, Text
from toolkit.notes import notes_about, notes_table
from toolkit.views.cells import frame, optional, rule_names

_IDS = ("device", "model_id", "step", "stream", "task", "from_stream")


def _shown(columns: Mapping[str, Any]) -> pd.DataFrame:
    def show(name: str, column: Any) -> Any:
        if isinstance(column, Column):
            return column.decode()
        if name.endswith("_ns"):
            return pd.arrays.IntegerArray(column, column == NO_TIME)
        return optional(column) if name in _IDS else column

    return frame({name: show(name, column) for name, column in columns.items()})


def rows(profile: ProfileData) -> pd.DataFrame:
    columns = profile.rows._asdict() | {"role": rule_names(profile.rows.role, Role)}
    del columns["launch_ns"]
    table = _shown(columns)
    table.insert(list(table).index("duration_us"), "start_us", pd.Series(profile.start_us, copy=True))
    return table


def tasks(profile: ProfileData) -> pd.DataFrame:
    recording = full_recording(profile)
    listed = recording.tasks
    origin = recording.origin_ns
    return _shown(
        {
            "name": listed.name,
            "role": rule_names(listed.role, Role),
            **{name: getattr(listed, name) for name in ("task_type", "step", "stream", "task")},
            "start_us": (listed.start_ns - origin) / 1000,
            "duration_us": listed.duration_us,
            "launch_us": np.where(listed.launch_ns == NO_TIME, np.nan, (listed.launch_ns - origin) / 1000),
        }
    )


def ops(profile: ProfileData) -> pd.DataFrame:
    measured = {name: getattr(profile.ops, name) for name in ("name", "calls", "median_us", "total_us", "last_us")}
    first_calls = profile.rows.take(profile.ops.first_row)
    of_first_call = {name: getattr(first_calls, name) for name in ("type", "task_type", "cube", "vector")}
    return _shown(measured | of_first_call | {"role": rule_names(first_calls.role, Role)})


def steps(profile: ProfileData) -> pd.DataFrame:
    return _shown(profile.steps._asdict())


def reduces(profile: ProfileData) -> pd.DataFrame:
    step_row, start_ns, duration_us = profile.reduces
    of_step = {name: getattr(profile.steps, name)[step_row] for name in ("device", "model_id", "step")}
    return _shown(of_step | {"start_ns": start_ns, "duration_us": duration_us})


def notes(profile: ProfileData) -> pd.DataFrame:
    return notes_table(notes_about("warning", "profile", profile.notes))


def split(profile: ProfileData) -> pd.DataFrame:
    times = step_split.step_split(profile)
    exposed = times.communication_us - times.overlapped_us
    source = Text.constant("profiler" if step_split.is_stated(profile) else "tasks", len(exposed))
    more = {"exposed_us": exposed, "total_us": times.computing_us + exposed + times.free_us, "source": source}
    return _shown(times._asdict() | more)


def overlap(profile: ProfileData) -> pd.DataFrame:
    recording = recordings(profile)[0]
    lane, first = recording.lanes(recording.work)
    leaders = recording.tasks.take(recording.work[first])
    busy, hidden = recording.hidden(lane, len(first))
    return _shown(
        {
            "stream": leaders.stream,
            "collective": is_collective(leaders),
            "tasks": np.bincount(lane, minlength=len(first)),
            "busy_us": busy / 1000,
            "hidden_us": hidden / 1000,
            "exposed_us": (busy - hidden) / 1000,
        }
    )


def _operators(profile: ProfileData) -> tuple[Rows, Floats]:
    """Return the first device's operators, and for how long each one ran alone."""
    if not has_timeline(profile):
        listed = profile.rows
        own = arrays.rows(is_work(listed) & (listed.device == profile.devices[0]) & ~np.isnan(listed.duration_us))
        return listed.take(own), np.full(len(own), np.nan)
    recording = recordings(profile)[0]
    return recording.tasks.take(recording.work), recording.alone_ns / 1000


def _sums(operators: Rows, alone_us: Floats, group: Ints, labels: tuple[str, ...]) -> pd.DataFrame:
    calls = pd.DataFrame({"us": operators.duration_us, "alone": alone_us, "row": np.arange(len(group))}).groupby(group)
    total = calls["us"].sum().to_numpy()
    first = operators.take(calls["row"].first().to_numpy())
    table = _shown(
        {
            **{name: getattr(first, name) for name in labels},
            "calls": calls.size().to_numpy(),
            "total_us": total,
            "share": total / (total.sum() or 1),
            "exposed_us": calls["alone"].sum(min_count=1).to_numpy(),
            "median_us": calls["us"].median().to_numpy(),
            "longest_us": calls["us"].max().to_numpy(),
        }
    )
    return table.sort_values("total_us", ascending=False, kind="stable", ignore_index=True)


def costliest(profile: ProfileData) -> pd.DataFrame:
    operators, alone_us = _operators(profile)
    return _sums(operators, alone_us, operators.name.codes, ("name", "type", "task_type"))


def types(profile: ProfileData) -> pd.DataFrame:
    operators, alone_us = _operators(profile)
    group = arrays.sorted_classes(operators.type.codes, operators.task_type.codes).of_row
    return _sums(operators, alone_us, group, ("type", "task_type"))


def waits(profile: ProfileData) -> pd.DataFrame:
    recording = full_recording(profile)
    listed = longest_waits(profile)
    waiting = recording.tasks.take(listed.operator)
    length = listed.end_ns - listed.start_ns
    calls = recording.profile.long_calls.name.take(listed.host_call).decode()
    blockers = recording.tasks.name.take(listed.blocker).decode()
    return _shown(
        {
            "name": waiting.name,
            "wait_us": length / 1000,
            "cause": rule_names(listed.cause, Cause),
            "waited_for": np.where(listed.blocker == NONE, calls, blockers),
            "free_us": (length - recording.working.within(listed.start_ns, listed.end_ns)) / 1000,
            "stream": waiting.stream,
            "from_stream": lookup(recording.tasks.stream, listed.blocker),
            "step": waiting.step,
            "start_us": (listed.start_ns - recording.origin_ns) / 1000,
        }
    )
