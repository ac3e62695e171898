"""The CSV files of msprof and of the PyTorch profiler, also after a spreadsheet has saved them."""

import csv
import io
import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from toolkit.errors import ProfileError
from toolkit.formats import limits
from toolkit.formats.csv_header import find_header, header_word
from toolkit.formats.input_file import InputFile
from toolkit.formats.profile.cells import NANOSECONDS, TIME_CELL, Cells
from toolkit.graph.arrays import ints
from toolkit.graph.column import Column, objects

# Each column's headers, the preferred one first, in lower case and without blanks, underscores or unit.
_REPEATED = {
    "name": ("opname", "name", "kernelname"),
    "type": ("optype", "type"),
    "task_type": ("tasktype", "acceleratorcore", "kerneltype"),
    "model": ("modelname",),
    "model_id": ("modelid",),
    "device": ("deviceid",),
    "step": ("inferid", "stepid", "iterationid"),
    "stream": ("streamid",),
    "task": ("taskid",),
    "blocks": ("blocknum", "blockdim"),
    "mix_blocks": ("mixblocknum", "mixblockdim"),
}
# pandas reads these quickest as categories, but may then turn their text into numbers.
_FEW_NUMBERS = ("model_id", "device", "step", "stream", "blocks", "mix_blocks")
_TIMES = {
    "duration": ("taskduration", "duration", "tasktime"),
    "start": ("taskstarttime", "starttime", "taskstart"),
    "fp_start": ("fpstart",),
    "bp_end": ("bpend",),
    "end": ("iterationend",),
    "iteration": ("iterationtime",),
    "fp_to_bp": ("fptobptime",),
    "refresh": ("iterationrefresh",),
    "data_aug": ("dataaugbound",),
}
_TIMES_THAT_RECUR = {"reducestart": "reduce_start", "reduceduration": "reduce_duration"}
# step_trace_time.csv names no unit. Its "Overlapped" can be a rounding error below 0, so that is worked out again.
_SPLIT_NUMBERS = {"step": "step", "device": "deviceid"}
_SPLIT_TIMES = {
    "computing": "computing",
    "communication": "communication",
    "exposed": "communication(notoverlapped)",
    "free": "free",
}
_HEADER_CELL = re.compile(r"(.*?)(?:[(\[](\w+)[)\]])?(?:\.\d+)?")
_MAX_LINE_LENGTH = 2**22


class _Header(NamedTuple):
    line: int
    delimiter: str
    cells: list[str]
    repeated: dict[str, int]
    times: dict[str, int]
    units: dict[str, str]
    notes: list[str]


def _word_and_unit(cell: str) -> tuple[str, str]:
    plain = header_word(cell[:100]).replace("\u03bc", "u")
    match = _HEADER_CELL.fullmatch(plain)
    return (match[1], match[2] or "") if match else (plain, "")


def _as_split_header(number: int, cells: list[str], delimiter: str) -> _Header | None:
    words = [header_word(cell[:100]).removesuffix("(us)") for cell in cells]
    if not {"step", *_SPLIT_TIMES.values()} <= set(words):
        return None
    repeated = {key: words.index(word) for key, word in _SPLIT_NUMBERS.items() if word in words}
    times = {key: words.index(word) for key, word in _SPLIT_TIMES.items()}
    return _Header(number, delimiter, cells, repeated, times, dict.fromkeys(times, "us"), [])


def _as_header(number: int, line: str, delimiter: str) -> _Header | None:
    cells = _split(line, delimiter)
    if header := _as_split_header(number, cells, delimiter):
        return header
    words = list(map(_word_and_unit, cells))
    first = {word: column for column, (word, _) in reversed(list(enumerate(words)))}

    def find(headers: dict[str, tuple[str, ...]]) -> dict[str, int]:
        return {key: first[word] for key, spellings in headers.items() for word in spellings[::-1] if word in first}

    repeated = find(_REPEATED)
    times = find(_TIMES)
    seen = Counter[str]()
    for column, (word, _) in enumerate(words):
        if word in _TIMES_THAT_RECUR:
            times[f"{_TIMES_THAT_RECUR[word]}#{seen[word]}"] = column
            seen[word] += 1
    units = {key: words[column][1] for key, column in times.items() if words[column][1] in NANOSECONDS}
    if not (("name" in repeated and "duration" in units) or ("step" in repeated and "iteration" in units)):
        return None
    notes = [
        f"The column {cells[times[key]]!r} names no unit, so it was left out." for key in times if key not in units
    ]
    return _Header(number, delimiter, cells, repeated, {key: times[key] for key in units}, units, notes)


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def has_header(head: str) -> bool:
    return find_header(head.splitlines(), _as_header)[0] is not None


def _find_header(place: str, text: io.TextIOWrapper) -> _Header:
    header, first = find_header(iter(lambda: text.readline(2**16), ""), _as_header)
    if header:
        return header
    hint = " If it is UTF-16 text, pass encoding='utf-16-le'." if "\0" in first[:2] else ""
    raise ProfileError(
        f"{place}: has no header with a name and a duration, such as 'Op Name' and 'Task Duration(us)'; it starts "
        f"with {first[:80]!r}. Use op_summary, kernel_details, task_time, step_trace, a trace or a database.{hint}"
    )


class _Body(io.TextIOBase):
    """Hands the rows to pandas, and keeps the unfinished last line."""

    def __init__(self, place: str, text: io.TextIOWrapper, header: _Header) -> None:
        self.place = place
        self.text = text
        # An empty first row of the header's width, so that pandas does not take the width from a ragged one.
        self.ahead = header.delimiter * (len(header.cells) - 1) + "\n"
        self.last_line = ""
        self.size = 0

    def read(self, size: int | None = -1) -> str:
        chunk = self.ahead + self.text.read(size)
        self.ahead = ""
        cut = max(chunk.rfind("\n"), chunk.rfind("\r"))
        self.last_line = self.last_line + chunk if cut < 0 else chunk[cut + 1 :]
        self.size += len(chunk)
        limits.check_size(self.place, "the profile", self.size, limits.MAX_PROFILE_BYTES)
        if len(self.last_line) > _MAX_LINE_LENGTH:
            raise ProfileError(f"{self.place}: a line is longer than {_MAX_LINE_LENGTH:,} characters, the limit.")
        if "\0" in chunk:
            raise ProfileError(f"{self.place}: holds NUL characters. The file is damaged.")
        return chunk


def _read_table(body: _Body, header: _Header) -> pd.DataFrame:
    dtypes: dict[int, Any] = {
        column: "category" if key in _FEW_NUMBERS else object for key, column in header.repeated.items()
    }
    dtypes |= dict.fromkeys(header.times.values(), TIME_CELL)
    try:
        table = pd.read_csv(  # type: ignore[call-overload]
            body,
            sep=header.delimiter,
            header=None,
            names=range(len(header.cells)),
            usecols=list(dtypes),
            dtype=dtypes,
            index_col=False,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            nrows=limits.MAX_PROFILE_ROWS + 2,
        )
    except pd.errors.ParserError as error:
        if "out of memory" in str(error):  # pandas reports that as a fault of the file
            raise MemoryError from error
        opened = re.search(r"EOF inside string starting at row (\d+)", str(error))
        cause = f"line {int(opened[1]) + header.line:,}: a quote is never closed" if opened else str(error).strip()
        raise ProfileError(f"{body.place}: {cause}. The file is truncated or damaged.") from None
    return table.iloc[1:]


def _coded(cells: pd.Series) -> Column:
    codes, values = cells.factorize()
    return Column(ints(codes), objects(list(map(str, values.tolist()))))


def _breaks_off(last_line: str, header: _Header) -> bool:
    """Judge a line that has no line end. msprof itself may leave a row one cell short, or without all-reduces."""
    usual = min((column for key, column in header.times.items() if "#" in key), default=len(header.cells) - 1)
    needed = max(usual - 1, *header.repeated.values(), *(header.times[key] for key in header.times if "#" not in key))
    cells = _split(last_line, header.delimiter)
    return 1 < len(cells) <= needed and any(cells[1:])  # a footnote has one cell


def read_cells(file: InputFile) -> Cells:
    file.check_size("the profile", limits.MAX_PROFILE_BYTES)
    with file.text() as text:
        header = _find_header(file.place, text)
        body = _Body(file.place, text, header)
        table = _read_table(body, header)
    if len(table) > limits.MAX_PROFILE_ROWS:
        raise ProfileError(f"{file.place}: has more than {limits.MAX_PROFILE_ROWS:,} rows, the limit.")
    if _breaks_off(body.last_line, header):
        raise ProfileError(f"{file.place}: line {header.line + len(table):,} breaks off. The file is truncated.")
    cells = Cells(
        file.place,
        position=np.arange(len(table)) + header.line + 1,
        repeated={key: _coded(table[column]) for key, column in header.repeated.items()},
        times={key: np.asarray(table[column], TIME_CELL) for key, column in header.times.items()},
        units=header.units,
        likely_mark="," if header.delimiter == ";" else None,
        notes=header.notes,
    )
    # Files that were joined repeat their header.
    key = next(key for key in ("duration", "iteration", "computing") if key in header.times)
    cells.keep(cells.times[key] != header.cells[header.times[key]].encode())
    return cells
