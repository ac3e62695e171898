"""A profile as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from toolkit.errors import ProfileError
from toolkit.graph.arrays import NONE, Array, Bools, Floats, Ints, Objects, rows
from toolkit.graph.column import Text

NO_TIME = np.iinfo(np.int64).min
"""In a column of nanoseconds: the file does not say."""

NO_NAME = "N/A"
NO_MODEL_IDS = (NONE, 2**32 - 1)
"""What a task has as its model id if it was launched outside any model."""


class Rows(NamedTuple):
    """One row per task that ran, in file order. Text is absent, and a number NONE, where the file does not say."""

    name: Text
    """Never absent: a task without a name is called ``N/A``."""
    type: Text
    task_type: Text
    """Such as ``AI_CORE``, ``MIX_AIC``, ``AI_CPU``, ``HCCL`` or ``COMMUNICATION``."""
    model: Text
    device: Array
    model_id: Array
    step: Array
    """``Infer ID``, or else ``Step Id``."""
    stream: Array
    task: Array
    start_ns: Array
    """int64, because a float cannot hold a time since 1970 to the nanosecond."""
    duration_us: Floats
    """NaN where the file has none."""
    cube: Ints
    vector: Ints
    """Cores held; 0 where the file does not say."""

    def take(self, index: Array) -> "Rows":
        return Rows._make(column.take(index) for column in self)


def is_collective(tasks: Rows) -> Bools:
    return tasks.task_type.isin(("HCCL", "COMMUNICATION")) | tasks.name.where(lambda name: name.startswith("hcom_"))


class Steps(NamedTuple):
    """One row per iteration of msprof's step trace."""

    device: Array
    model_id: Array
    step: Array
    fp_start_ns: Array
    bp_end_ns: Array
    end_ns: Array
    iteration_us: Floats
    fp_to_bp_us: Floats
    refresh_us: Floats
    data_aug_us: Floats


class Reduces(NamedTuple):
    """One row per all-reduce of the step trace."""

    step_row: Ints
    """The row in `Steps`."""
    start_ns: Array
    duration_us: Floats


class Ops(NamedTuple):
    """One row per operator name, in order of first appearance."""

    name: Objects
    first_row: Array
    calls: Array
    median_us: Floats
    total_us: Floats
    last_us: Floats
    """What GE's own reader would take as the cost."""


@dataclass(frozen=True, eq=False)
class ProfileData:
    path: Path
    rows: Rows
    """Empty if only a step trace was read."""
    steps: Steps
    reduces: Reduces
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    """Every file that was read."""
    load_arguments: Mapping[str, int | str] = field(default_factory=dict)
    """The keywords of `tk.load_profile` that give this profile."""

    def of_model(self, model: int | str) -> "ProfileData":
        """Keep the tasks of the model with this id or name, and the HCCL operators that name no model."""
        tasks = self.rows
        is_own = tasks.model.equals(str(model))
        if not is_own.any() and str(model).isdecimal():
            is_own = tasks.model_id == min(int(model), 2**62)
        if not is_own.any():
            ids = np.unique(tasks.model_id[tasks.model_id != NONE]).tolist()
            choices = ", ".join(map(repr, [*ids, *tasks.model.values][:20])) or "none"
            raise ProfileError(f"{self.path}: there is no model {model!r}. Its model ids and names are: {choices}.")
        is_own |= is_collective(tasks) & np.isin(tasks.model_id, NO_MODEL_IDS)
        return replace(self, rows=tasks.take(rows(is_own)), load_arguments={**self.load_arguments, "model": model})

    @property
    def has_start_times(self) -> bool:
        return bool((self.rows.start_ns != NO_TIME).any())

    @cached_property
    def start_us(self) -> Floats:
        """When each row starts, counted from the earliest; NaN where the file does not say."""
        start = self.rows.start_ns
        known = start != NO_TIME
        return np.where(known, (start - (start[known].min() if known.any() else NONE)) / 1000, np.nan)

    @cached_property
    def ops(self) -> Ops:
        name = self.rows.name
        durations = pd.Series(self.rows.duration_us).groupby(name.codes, sort=False)
        first_row = np.flatnonzero(~pd.Series(name.codes).duplicated().to_numpy())
        columns = (durations.size(), durations.median(), durations.sum(), durations.last())
        return Ops(name.values[name.codes[first_row]], first_row, *(np.asarray(column) for column in columns))
