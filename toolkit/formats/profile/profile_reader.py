"""Reading a profile from a file or a folder."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from toolkit.errors import FormatError, ProfileError
from toolkit.formats.csv_header import WORKBOOK_MAGIC
from toolkit.formats.input_file import open_input
from toolkit.formats.profile import csv_file, database, database_file, host_side, trace_file
from toolkit.formats.profile.chip import stated_chip
from toolkit.formats.profile.contents import Contents, combined, of_table
from toolkit.formats.profile.data import LONG_CALL_NS, NO_TIME, ProfileData, Rows, is_work
from toolkit.formats.profile.folder import RunFiles, profile_files
from toolkit.formats.profile.roles import with_roles
from toolkit.gc_pause import gc_paused
from toolkit.graph.arrays import NONE, Bools, rows

_JSON_START = ("{", "[{", "[]", "[\n", "[\r", "[ ", "[\t")


def _read_file(path: Path, encoding: str | None) -> Contents:
    try:
        with open_input(path, encoding) as file:
            if file.head.startswith(database.MAGIC):
                return database_file.read(file)
            if file.head.startswith(WORKBOOK_MAGIC):
                raise FormatError(f"{path}: is a workbook or a ZIP archive. Load the CSV file.")
            if file.text_head().lstrip().startswith(_JSON_START):
                return trace_file.read(file)
            return of_table(csv_file.read_cells(file))
    except FormatError as error:
        raise ProfileError(*error.args) from None


def _read_extra(path: Path, encoding: str | None) -> Contents:
    """Read a file that the profile can do without."""
    try:
        return Contents(split=_read_file(path, encoding).split)
    except ProfileError as error:
        return Contents(notes=[f"{path.name} was left out. {error}"])


def _with_one_step_trace(files: Sequence[Contents]) -> list[Contents]:
    """A timeline has the iterations too, but a step trace beside it has them all."""
    if not any(len(file.steps.step) and not len(file.connection) for file in files):
        return list(files)
    nothing = Contents()
    return [
        file._replace(steps=nothing.steps, reduces=nothing.reduces) if len(file.connection) else file for file in files
    ]


def _on_their_device(tasks: Rows) -> Rows:
    """If only one device is named, the tasks that name none ran on it too."""
    named = np.unique(tasks.device[tasks.device != NONE])
    return tasks._replace(device=np.full(len(tasks.device), named[0])) if len(named) == 1 else tasks


def _operators_in_order(tasks: Rows) -> Rows:
    operators = rows(is_work(tasks))
    return tasks.take(operators[np.argsort(tasks.start_ns[operators], kind="stable")])


@gc_paused()
def _read_run(path: Path, files: RunFiles, encoding: str | None) -> ProfileData:
    parts = _with_one_step_trace([_read_file(file, encoding) for file in files.main])
    contents = combined([*parts, *(_read_extra(file, encoding) for file in files.split)])
    tasks, notes = with_roles(_on_their_device(contents.tasks)._replace(launch_ns=host_side.launch_times(contents)))
    device_steps = host_side.device_steps(contents, tasks)
    if len(device_steps.number):
        tasks = tasks._replace(step=device_steps.number_at(tasks.start_ns))
    listed = _operators_in_order(tasks) if contents.lists_operators else tasks
    if not (len(listed.name) or len(contents.steps.step) or len(contents.split.step)):
        if contents.lists_operators:
            raise ProfileError(f"{files.main[0]}: holds no operator. The run recorded no kernels.")
        raise ProfileError(f"{files.main[0]}: is JSON, but not a trace with NPU tasks. Use task_time or op_summary.")
    if untimed := int(np.isnan(listed.duration_us).sum()):
        notes.append(
            f"{untimed:,} of {len(listed.name):,} rows have no duration, so medians and totals leave them out."
        )
    calls = contents.calls
    return ProfileData(
        path=path,
        rows=listed,
        steps=contents.steps,
        reduces=contents.reduces,
        tasks=tasks,
        stated_split=contents.split,
        device_steps=device_steps,
        analysed=contents.analysed,
        long_calls=calls.take(rows(calls.end_ns - calls.start_ns >= LONG_CALL_NS)),
        chip=stated_chip(contents.chips, files.chip_sources),
        notes=tuple(dict.fromkeys([*contents.notes, *notes])),
        files=tuple(dict.fromkeys(file for group in files for file in group)),
        detail_files=tuple(files.detail),
        load_arguments={"encoding": encoding} if encoding else {},
    )


def read_profile(path: Path, encoding: str | None = None) -> ProfileData:
    is_folder = os.path.isdir(path)  # noqa: PTH112 (pathlib raises on a long name)
    return _read_run(path, profile_files(path) if is_folder else RunFiles([path]), encoding)


def _covers(detail: Rows, operators: Rows) -> bool:
    """Tell whether these tasks are of the same run, and of all of it. A trace can be of one iteration only."""
    theirs = detail.start_ns[detail.start_ns != NO_TIME]
    own = operators.start_ns[operators.start_ns != NO_TIME]
    if not len(own) or not len(theirs):
        return bool(len(theirs))
    return bool(((own >= theirs.min() - 1000) & (own <= theirs.max() + 1000)).mean() > 0.9)


def _read_detail(profile: ProfileData) -> ProfileData:
    def is_chosen(tasks: Rows) -> Bools:
        chosen = np.ones(len(tasks.name), np.bool_)
        if "model" in profile.load_arguments:
            chosen &= np.isin(tasks.model_id, [NONE, *np.unique(profile.rows.model_id)])
            chosen &= ~is_work(tasks) | tasks.name.isin(profile.rows.name.values[np.unique(profile.rows.name.codes)])
        if "device" in profile.load_arguments:
            chosen &= np.isin(tasks.device, (NONE, profile.load_arguments["device"]))
        return chosen

    first = profile.detail_files[0]
    encoding = profile.load_arguments.get("encoding")
    try:
        detail = _read_run(first, RunFiles(list(profile.detail_files)), str(encoding) if encoding else None)
    except ProfileError as error:
        return replace(profile, detail_files=(), notes=(*profile.notes, f"{first.name} was left out. {error}"))
    detail = detail.keeping(is_chosen)
    if not _covers(detail.tasks, profile.rows):
        note = f"{first.name} was left out, because it does not cover the time in which the operators ran."
        return replace(profile, detail_files=(), notes=(*profile.notes, note))
    steps = profile if len(profile.steps.step) else detail
    return replace(detail, steps=steps.steps, reduces=steps.reduces, notes=(*profile.notes, *detail.notes))


def with_all_tasks(profile: ProfileData) -> ProfileData:
    """Return the profile as the trace or database beside its CSV has it; itself if there is none."""
    return profile.derived(_read_detail) if profile.detail_files else profile
