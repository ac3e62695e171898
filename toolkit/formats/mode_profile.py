"""The profile behind MINIDAG_PROFILING_PATH, read as GE reads it (dag_profiling_parser.cc, ProfilingParser::Parse).

GE's reader is far stricter than `tk.load_profile`, and GE only logs what it cannot read. A plan from a file that GE
ignores or misreads would not be the one that GE builds, so such a file is refused.
"""

import csv
import io
import re
import string
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NoReturn

import numpy as np

from toolkit.errors import ProfileError
from toolkit.files import PathLike, as_path
from toolkit.formats import limits

COLUMNS = ("Op Name", "Task Type", "Task Duration(us)", "Block Num", "Mix Block Num")

Cost = tuple[float, int, int]
"""Microseconds, cube cores and vector cores."""

# GE takes the number at the start of a cell and ignores the rest.
_LEADING_DECIMAL = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|nan)", re.ASCII | re.IGNORECASE)
_LEADING_INTEGER = re.compile(r"[+-]?\d+", re.ASCII)
_FLOAT32 = np.finfo(np.float32)
_DURATION_RANGE = float(_FLOAT32.tiny), float(_FLOAT32.max)
_MOST_BLOCKS = 2**31 - 1


def _refuse(path: Path, cause: str) -> NoReturn:
    raise ProfileError(
        f"{path}: GE cannot use this file as `mode_profile`, because {cause}. "
        "plan.export_costs('costs.csv', profile) writes a file that GE reads correctly."
    )


def _text(path: Path) -> str:
    """Return the file with nothing unpacked or stripped. Like GE, accept bytes that are not UTF-8."""
    try:
        if path.exists() and not path.is_file():
            _refuse(path, "it is not a regular file")
        limits.check_size(str(path), "the profile", path.stat().st_size, limits.MAX_PROFILE_BYTES)
        return path.read_bytes().decode(errors="surrogateescape")
    except OSError as error:
        _refuse(path, f"it cannot be read ({error.strerror or error})")


def _why_column_is_missed(column: str, header: Sequence[str]) -> str:
    if "\ufeff" + column in header:
        return f"a byte order mark hides the column {column!r} from GE"
    if column + "\r" in header:
        return f"Windows line ends (CRLF) hide the column {column!r} from GE"
    usual_spelling = column.replace("Num", "Dim")
    if usual_spelling in header:
        return f"GE needs the column {column!r}, and this file calls it {usual_spelling!r}"
    start = ",".join(header)[:80]
    return f"GE needs the column {column!r}, spelt so, in a comma-separated first line; the file starts with {start!r}"


def _number(path: Path, name: str, cell: str, pattern: re.Pattern[str], allowed: tuple[float, float]) -> float | None:
    """Return None for a cell such as N/A, whose row GE skips."""
    leading = pattern.match(cell)
    if not leading:
        return None
    number = float(leading[0])
    try:
        is_whole_cell = float(cell) == number
    except ValueError:
        is_whole_cell = False
    size = abs(number) if pattern is _LEADING_DECIMAL else number  # GE takes a negative duration for 0
    if not is_whole_cell or not (number == 0 or allowed[0] <= size <= allowed[1]):
        _refuse(path, f"GE misreads the number {cell[:40]!r} of operator {name!r}")
    return number


def _cores(task_type: str, blocks: int, mix_blocks: int) -> tuple[int, int]:
    cube_and_vector = {
        "AI_CORE": (blocks, 0),
        "AI_VECTOR_CORE": (0, blocks),
        "MIX_AIC": (blocks, mix_blocks),
        "MIX_AIV": (mix_blocks, blocks),
    }
    return cube_and_vector.get(task_type, (0, 0))


def _costs(path: Path, needed_cells: Iterable[Sequence[str]]) -> dict[str, Cost]:
    """Return the last usable row of each operator."""
    costs = {}
    for name, task_type, duration, *block_cells in needed_cells:
        us = _number(path, name, duration, _LEADING_DECIMAL, _DURATION_RANGE)
        blocks, mix_blocks = (_number(path, name, cell, _LEADING_INTEGER, (1, _MOST_BLOCKS)) for cell in block_cells)
        if name and us is not None and blocks is not None and mix_blocks is not None:
            costs[name] = (us, *_cores(task_type, int(blocks), int(mix_blocks)))
    return costs


def _needed_cells(rows: Iterable[Sequence[str]], positions: Sequence[int]) -> list[list[str]]:
    """GE skips a row that is too short. Blanks around a number do no harm, but they are part of a name."""
    needed = []
    for cells in rows:
        if len(cells) > max(positions):
            name, task_type, *numbers = (cells[position] for position in positions)
            needed.append([name, task_type, *(number.strip(string.whitespace) for number in numbers)])
    return needed


def _refuse_shifted_cells(path: Path, text: str, seen_by_ge: list[list[str]]) -> None:
    """GE splits at every comma. Refuse the file if a real CSV reader finds other cells in the five columns."""
    try:
        real_header, *real_rows = csv.reader(io.StringIO(text, newline=""))
    except csv.Error as error:
        _refuse(path, f"it is not valid CSV ({error})")
    for number, cells in enumerate(real_rows, start=2):
        if "".join(cells[len(real_header) :]).strip():
            _refuse(path, f"row {number:,} has more cells than the header, so GE would read the wrong ones")
    if not set(COLUMNS) <= set(real_header):
        _refuse(path, "GE does not understand the quotes in its header")
    intended = _needed_cells(real_rows, [real_header.index(column) for column in COLUMNS])
    if intended != seen_by_ge:
        _refuse(path, "GE does not understand its quoted cells or line ends, and would read the wrong names or numbers")


def read_mode_profile(location: PathLike) -> dict[str, Cost]:
    """Return the cost that GE finds for each operator name, or refuse a file that GE ignores or misreads."""
    path = as_path(location)
    text = _text(path)
    first_line, *lines = text.split("\n")
    header = first_line.split(",")
    for column in COLUMNS:
        if column not in header:
            _refuse(path, _why_column_is_missed(column, header))
    needed_cells = _needed_cells((line.split(",") for line in lines), [header.index(column) for column in COLUMNS])
    _refuse_shifted_cells(path, text, needed_cells)
    costs = _costs(path, needed_cells)
    if not costs:
        _refuse(path, "no row has a name and a number in each of 'Task Duration(us)', 'Block Num' and 'Mix Block Num'")
    return costs
