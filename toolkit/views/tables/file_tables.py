"""Tables of what files hold."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from toolkit.formats.ge.dump_folder import Dump, best_of
from toolkit.formats.profile.data import NO_TIME, ProfileData
from toolkit.graph.column import Column, objects
from toolkit.notes import notes_about, notes_table
from toolkit.views.cells import frame, optional


def dumps(listed: Sequence[Dump]) -> pd.DataFrame:
    best = {best_of(list(of_graph)) for _, of_graph in groupby(listed, lambda dump: dump.graph)}
    return frame(
        {
            **{name: objects([getattr(dump, name) for dump in listed]) for name in ("graph", "stage", "format")},
            "counter": np.array([dump.counter for dump in listed], np.int64),
            "size_mb": np.array([dump.path.stat().st_size / 1e6 for dump in listed], np.float64),
            "best": np.array([dump in best for dump in listed], np.bool_),
            "path": objects([str(dump.path) for dump in listed]),
        }
    )


def _shown(columns: Mapping[str, Any]) -> pd.DataFrame:
    def show(name: str, column: Any) -> Any:
        if isinstance(column, Column):
            return column.decode()
        if name.endswith("_ns"):
            return pd.arrays.IntegerArray(column, column == NO_TIME)
        return optional(column) if name in ("device", "model_id", "step", "stream", "task") else column

    return frame({name: show(name, column) for name, column in columns.items()})


def profile_rows(profile: ProfileData) -> pd.DataFrame:
    table = _shown(profile.rows._asdict())
    table.insert(list(table).index("duration_us"), "start_us", pd.Series(profile.start_us, copy=True))
    return table


def profile_ops(profile: ProfileData) -> pd.DataFrame:
    ops, rows = profile.ops, profile.rows
    measured = {name: getattr(ops, name) for name in ("name", "calls", "median_us", "total_us", "last_us")}
    of_first_call = {name: getattr(rows, name).take(ops.first_row) for name in ("type", "task_type", "cube", "vector")}
    return _shown(measured | of_first_call)


def profile_steps(profile: ProfileData) -> pd.DataFrame:
    return _shown(profile.steps._asdict())


def profile_reduces(profile: ProfileData) -> pd.DataFrame:
    step_row, start_ns, duration_us = profile.reduces
    of_step = {name: getattr(profile.steps, name)[step_row] for name in ("device", "model_id", "step")}
    return _shown(of_step | {"start_ns": start_ns, "duration_us": duration_us})


def profile_notes(profile: ProfileData) -> pd.DataFrame:
    return notes_table(notes_about("warning", "profile", profile.notes))


def profile_headline(profile: ProfileData) -> str:
    rows = profile.rows
    steps = len(profile.steps.step)
    parts = [
        f"{len(rows.name):,} rows",
        f"{len(profile.ops.name):,} operators",
        f"{np.nansum(rows.duration_us):,.1f} us",
    ]
    if not len(rows.name):
        parts = []
    if steps:
        parts.append(f"{steps:,} traced steps")
    return "\n".join((f"Profile {profile.path.name!r}: {', '.join(parts)}", *profile.notes))
