"""A profile as plain data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from toolkit.errors import ProfileError
from toolkit.graph.arrays import NONE, Array, Bools, Floats, Ints, Objects, offsets, rows
from toolkit.graph.column import Text

Result = TypeVar("Result")

NO_TIME = np.iinfo(np.int64).min
"""In a column of nanoseconds: the file does not say."""

NO_NAME = "N/A"
NO_MODEL_IDS = (NONE, 2**32 - 1)
"""What a task has as its model id if it was launched outside any model."""
_LONGEST_US = 1e14
"""Any start time plus this still fits into 64 bits."""
LONG_CALL_NS = 50_000
"""A host call that takes this long can explain why the device waited."""


class Role(IntEnum):
    """What a task is. Only the first two are work."""

    COMPUTING = 0
    COMMUNICATION = 1
    HCCL_TASK = 2
    """One of the many small tasks that make up an HCCL operator."""
    COPY = 3
    WAIT = 4
    RECORD = 5
    MARKER = 6
    UNNAMED_KERNEL = 7
    """A kernel for which the profiler has no operator."""
    OTHER = 8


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
    role: Ints
    launch_ns: Array
    """When the host launched the task, or NO_TIME."""

    def take(self, index: Array) -> "Rows":
        return Rows._make(column.take(index) for column in self)

    @property
    def end_ns(self) -> Array:
        """The start, for a task without a duration."""
        length = np.rint(np.nan_to_num(self.duration_us).clip(max=_LONGEST_US) * 1000).astype(np.int64)
        return np.where(self.start_ns == NO_TIME, NO_TIME, self.start_ns + length)


def is_collective(tasks: Rows) -> Bools:
    return np.asarray(tasks.role == Role.COMMUNICATION)


def is_work(tasks: Rows) -> Bools:
    """Mark the operators, as op_summary lists them: no wait, record, marker, copy or part of an HCCL operator."""
    return np.asarray(tasks.role <= Role.COMMUNICATION)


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


class Split(NamedTuple):
    """One row per device and step. Computing and communication both include the overlapped time."""

    device: Array
    step: Array
    computing_us: Floats
    communication_us: Floats
    overlapped_us: Floats
    free_us: Floats


class Spans(NamedTuple):
    """Stretches of time, each of a step or of a device."""

    number: Array
    start_ns: Array
    end_ns: Array

    def number_at(self, time_ns: Array) -> Array:
        """Return the number of the first span that holds each time, or NONE."""
        first = np.searchsorted(np.maximum.accumulate(self.end_ns), time_ns, side="right")
        has_begun = np.append(self.start_ns, 0)[first] <= time_ns
        return np.where(has_begun, np.append(self.number, NONE)[first], NONE)


class HostCalls(NamedTuple):
    """Calls of the host into CANN."""

    name: Text
    connection: Array
    """The id that the tasks which it launched have too."""
    start_ns: Array
    end_ns: Array

    def take(self, index: Array) -> "HostCalls":
        return HostCalls._make(column.take(index) for column in self)


class Ops(NamedTuple):
    """One row per operator name, in order of first appearance."""

    name: Objects
    first_row: Array
    calls: Array
    median_us: Floats
    total_us: Floats
    last_us: Floats
    """What GE's own reader would take as the cost."""


Numbers = TypeVar("Numbers", Steps, Reduces, Split, Spans)


def _part(table: Numbers, index: Bools | slice) -> Numbers:
    columns: list[Any] = [column[index] for column in table]
    return type(table)(*columns)


@dataclass(frozen=True, eq=False)
class ProfileData:
    path: Path
    rows: Rows
    """Empty if only a step trace was read."""
    steps: Steps
    reduces: Reduces
    tasks: Rows
    """Every task of the files that were read. A database has more than its `rows`, which are its operators."""
    stated_split: Split
    """The profiler's own, from step_trace_time.csv."""
    device_steps: Spans
    """When the device ran each step that the host has marked."""
    analysed: Spans
    """Per device, the time that the profiler's overlap analysis covers."""
    long_calls: HostCalls
    chip: str | None = None
    """As msprof writes it. It has one name for all variants of a family."""
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    """Every file that belongs to the profile."""
    detail_files: tuple[Path, ...] = ()
    """The trace or database beside a CSV. It can be huge, so it is read only for a timeline or the waits."""
    load_arguments: Mapping[str, int | str] = field(default_factory=dict)
    """The keywords of `tk.load_profile` that give this profile."""

    @cached_property
    def _derived(self) -> dict[Callable[..., Any], Any]:
        return {}

    def derived(self, work_out: Callable[["ProfileData"], Result]) -> Result:
        """Return `work_out(self)`, which is called once for each profile."""
        if work_out not in self._derived:
            self._derived[work_out] = work_out(self)
        return self._derived[work_out]

    def keeping(self, is_kept: Callable[[Rows], Bools], **arguments: int | str) -> "ProfileData":
        """Return a part of the profile. `arguments` are the keywords of `tk.load_profile` that choose it."""
        kept_rows = self.rows.take(rows(is_kept(self.rows)))
        tasks = kept_rows if self.tasks is self.rows else self.tasks.take(rows(is_kept(self.tasks)))
        return replace(self, rows=kept_rows, tasks=tasks, load_arguments={**self.load_arguments, **arguments})

    def of_model(self, model: int | str) -> "ProfileData":
        """Keep the tasks of the model with this id or name, and the HCCL operators that name no model."""
        is_name = self.rows.model.equals(str(model)).any() or not str(model).isdecimal()

        def is_own(tasks: Rows) -> Bools:
            return tasks.model.equals(str(model)) if is_name else tasks.model_id == min(int(model), 2**62)

        if not is_own(self.rows).any():
            ids = np.unique(self.rows.model_id[self.rows.model_id != NONE]).tolist()
            choices = ", ".join(map(repr, [*ids, *self.rows.model.values][:20])) or "none"
            raise ProfileError(f"{self.path}: there is no model {model!r}. Its model ids and names are: {choices}.")
        own = self.keeping(
            lambda tasks: is_own(tasks) | (is_collective(tasks) & np.isin(tasks.model_id, NO_MODEL_IDS)), model=model
        )
        # The profiler's own figures are of all models.
        return replace(own, stated_split=_part(self.stated_split, slice(0)), analysed=_part(self.analysed, slice(0)))

    @cached_property
    def devices(self) -> list[int]:
        """In order of first appearance; NONE if the files do not number their device."""
        stated = (self.rows.device, self.stated_split.device, self.steps.device)
        return pd.unique(next(filter(len, stated), self.rows.device)).tolist()

    def of_device(self, device: int) -> "ProfileData":
        if device == NONE or device not in self.devices:
            choices = ", ".join(str(number) for number in self.devices if number != NONE)
            known = f"Its devices are: {choices}." if choices else "It does not number its device."
            raise ProfileError(f"{self.path}: there is no device {device!r}. {known}")
        own = self.keeping(lambda tasks: tasks.device == device, device=device)
        is_own_step = np.isin(self.steps.device, (device, NONE))
        reduces = _part(self.reduces, is_own_step[self.reduces.step_row])
        return replace(
            own,
            steps=_part(self.steps, is_own_step),
            reduces=reduces._replace(step_row=offsets(is_own_step)[reduces.step_row]),
            stated_split=_part(self.stated_split, np.isin(self.stated_split.device, (device, NONE))),
        )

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
