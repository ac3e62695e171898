"""Reading a profile from a file or a folder."""

import os
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from toolkit.errors import FormatError, ProfileError
from toolkit.formats.csv_header import WORKBOOK_MAGIC
from toolkit.formats.input_file import open_input
from toolkit.formats.profile import csv_file, trace_file
from toolkit.formats.profile.cells import Cells
from toolkit.formats.profile.data import NO_NAME, NO_TIME, ProfileData, Reduces, Rows, Steps
from toolkit.formats.profile.folder import profile_files
from toolkit.graph.arrays import NONE, Ints, ints, rows
from toolkit.graph.column import Text

Table = TypeVar("Table", Rows, Steps, Reduces)

_CUBE_FIRST, _VECTOR_FIRST = ("AI_CORE", "MIX_AIC"), ("AI_VECTOR_CORE", "MIX_AIV")
_SUM_LABELS = ("", "total", "sum", "合计", "总计")
_MIXED = ("MIX_AIC", "MIX_AIV")


def _cores(cells: Cells, task_type: Text) -> tuple[Ints, Ints]:
    """Return the cube and the vector cores. A mixed kernel's second count is of the other kind of core."""
    blocks, mix_blocks = (cells.integers(key).clip(0, 2**31 - 1) for key in ("blocks", "mix_blocks"))
    mix_blocks *= task_type.isin(_MIXED)
    cube_first = task_type.isin(_CUBE_FIRST)
    vector_first = task_type.isin(_VECTOR_FIRST)
    return ints(blocks * cube_first + mix_blocks * vector_first), ints(blocks * vector_first + mix_blocks * cube_first)


def _drop_rows_of_no_task(cells: Cells) -> None:
    """Blank rows, footnotes and the sums that people add have at most a label and a duration."""
    is_bare = cells.is_empty("start") & cells.is_empty("task_type") & cells.is_empty("type")
    if is_bare.any():
        is_sum = cells.repeated["name"].where(lambda name: name.strip().lower() in _SUM_LABELS)
        cells.keep(~(is_bare & (is_sum | cells.is_empty("duration"))))


def _rows(cells: Cells) -> Rows:
    name = cells.text("name")
    task_type = cells.text("task_type")
    name = name.with_value(rows(~name.present), NO_NAME)
    task_type = Text.of([value.upper() for value in task_type.values]).take(task_type.codes)
    cube, vector = _cores(cells, task_type)
    return Rows(
        name=name,
        type=cells.text("type"),
        task_type=task_type,
        model=cells.text("model"),
        **{key: cells.integers(key) for key in ("device", "model_id", "step", "stream", "task")},
        start_ns=cells.instants("start"),
        duration_us=cells.durations("duration"),
        cube=cube,
        vector=vector,
    )


def _steps(cells: Cells) -> Steps:
    return Steps(
        *(cells.integers(key) for key in ("device", "model_id", "step")),
        *(cells.instants(key) for key in ("fp_start", "bp_end", "end")),
        *(cells.durations(key) for key in ("iteration", "fp_to_bp", "refresh", "data_aug")),
    )


def _reduces(cells: Cells, first_row: int) -> Reduces:
    pairs = range(max(1, sum(key.startswith("reduce_duration") for key in cells.times)))
    start = np.stack([cells.instants(f"reduce_start#{pair}") for pair in pairs], axis=1)
    duration = np.stack([cells.durations(f"reduce_duration#{pair}") for pair in pairs], axis=1)
    present = (start != NO_TIME) | ~np.isnan(duration)
    return Reduces(ints(present.nonzero()[0] + first_row), start[present], duration[present])


def _joined(tables: Sequence[Table]) -> Table:
    def join(columns: Sequence[Any]) -> Any:
        return reduce(Text.joined, columns) if isinstance(columns[0], Text) else np.concatenate(columns)

    return type(tables[0])(*map(join, zip(*tables, strict=True)))


def _read_cells(path: Path, encoding: str | None) -> Cells:
    try:
        with open_input(path, encoding) as file:
            if file.head.startswith((*WORKBOOK_MAGIC, b"SQLite")):
                raise FormatError(f"{path}: is a workbook, a ZIP archive or a database. Load the CSV file.")
            is_json = file.text_head().lstrip().startswith(("{", "[{", "[]", "[\n", "[\r", "[ "))
            cells = (trace_file if is_json else csv_file).read_cells(file)
    except FormatError as error:
        raise ProfileError(*error.args) from None
    if "iteration" in cells.times:
        cells.keep(cells.integers("step") != NONE)
    else:
        _drop_rows_of_no_task(cells)
    if not len(cells):
        raise ProfileError(f"{path}: has a header but no rows. The run recorded no tasks.")
    return cells


def read_profile(path: Path, encoding: str | None = None) -> ProfileData:
    files = profile_files(path) if os.path.isdir(path) else [path]  # noqa: PTH112 (pathlib raises on a long name)
    tables = [_read_cells(file, encoding) for file in files]
    nothing = [Cells(str(path), np.empty(0))]
    tasks = [cells for cells in tables if "iteration" not in cells.times] or nothing
    steps = [cells for cells in tables if "iteration" in cells.times] or nothing
    first_rows = np.cumsum([0, *map(len, steps)]).tolist()
    task_rows = _joined(list(map(_rows, tasks)))
    step_table = _joined(list(map(_steps, steps)))
    reduces = _joined(list(map(_reduces, steps, first_rows)))
    notes = [note for cells in tables for note in cells.notes]
    if untimed := int(np.isnan(task_rows.duration_us).sum()):
        notes.append(
            f"{untimed:,} of {len(task_rows.name):,} rows have no duration, so medians and totals leave them out."
        )
    arguments = {"encoding": encoding} if encoding else {}
    return ProfileData(path, task_rows, step_table, reduces, tuple(dict.fromkeys(notes)), tuple(files), arguments)
