"""The label table: a CSV file or DataFrame with the columns `name` and `label`."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from toolkit.errors import FormatError
from toolkit.files import PathLike, as_path
from toolkit.formats import limits
from toolkit.formats.csv_header import WORKBOOK_MAGIC, find_header, header_word
from toolkit.formats.input_file import open_input
from toolkit.words import counted

_HEADERS = (("name", "node", "opname", "nodename"), ("label", "streamlabel", "userstreamlabel"))
_GUARD = "'"
# A spreadsheet would run, convert or trim anything else: formulas, numbers, dates and truth values.
_STAYS_TEXT = re.compile(
    r"(?!(true|false|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/. \d]+)\Z)([^\W\d]|/).*(?<![\s'])",
    re.IGNORECASE | re.DOTALL,
)


def guarded(text: str) -> str:
    """Return a CSV cell that a spreadsheet keeps as this text."""
    if not text or _STAYS_TEXT.fullmatch(text):
        return text
    return _GUARD + text + _GUARD * (text[-1].isspace() or text[-1] == _GUARD)


def _unguarded(cell: str) -> str:
    text = cell.strip()
    return text[1:].removesuffix(_GUARD) if text.startswith(_GUARD) else text


def to_text(labels: Mapping[str, str | None]) -> str:
    """Return the CSV text. A cell that a spreadsheet would not keep as text gets an apostrophe in front."""
    table = io.StringIO()
    table.write("name,label\n")
    writer = csv.writer(table, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerows((guarded(name), guarded(label or "")) for name, label in labels.items())
    text = table.getvalue()
    return text if text.isascii() else "\ufeff" + text  # or Excel would not take it for UTF-8


def _columns(cells: Iterable[Any]) -> list[int] | None:
    """Return the positions of the name and the label, if these cells are a header."""
    words = [header_word(str(cell)) for cell in cells]
    places = [next((words.index(word) for word in spellings if word in words), -1) for spellings in _HEADERS]
    return None if -1 in places else places


def _as_header(number: int, line: str, delimiter: str) -> tuple[int, str, list[int]] | None:
    """Return the line's number, its delimiter and its two columns, if it is a header."""
    columns = _columns(cell.strip("\"' \r\n") for cell in line.split(delimiter))
    return (number, delimiter, columns) if columns else None


def _lines(path: Path) -> list[str]:
    with open_input(path) as file:
        if file.head.startswith(WORKBOOK_MAGIC):
            raise FormatError(f"{path}: is a workbook or a ZIP archive. Save the sheet as CSV UTF-8.")
        file.check_size("the label table", limits.MAX_JSON_BYTES)
        with file.mapped() as content:
            try:
                return io.StringIO(str(content[:], "utf-8-sig"), newline="").readlines()
            except UnicodeError as error:
                raise FormatError(f"{path}: is not UTF-8 text ({error}). Save it as CSV UTF-8.") from None


def _file_rows(path: Path) -> Iterator[tuple[str, str, str]]:
    lines = _lines(path)
    header_row, first = find_header(lines, _as_header)
    if not header_row:
        raise FormatError(f"{path}: has no header with the columns 'name' and 'label'; it starts with {first[:80]!r}.")
    skipped, delimiter, columns = header_row
    header = next(csv.reader(lines[skipped - 1 : skipped], delimiter=delimiter, skipinitialspace=True))
    # Blanks after a closing quote are harmless, but the strict reader, which notices a lost quote, refuses them.
    strict = "".join(lines[skipped:]).count('"') % 2 == 1
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for cells in reader:
            where = f"line {skipped + reader.line_num:,}"
            if cells == header or not "".join(cells).strip():
                continue
            if len(cells) <= max(columns) or "".join(cells[len(header) :]).strip():
                shown = delimiter.join(cells)[:80]
                cause = f"has {counted(len(cells), 'cell')}, but the header has {len(header)}: {shown!r}"
                raise FormatError(f"{path}: {where} {cause}.")
            yield where, _unguarded(cells[columns[0]]), _unguarded(cells[columns[1]])
    except csv.Error as error:
        raise FormatError(f"{path}: line {skipped + reader.line_num:,}: {error}. Is a quote left open?") from None


def _cell_text(cell: Any) -> str:
    """pandas turns a column of whole numbers with a gap into floats."""
    return "" if pd.isna(cell) is True else str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _frame_rows(table: pd.DataFrame) -> Iterator[tuple[str, str, str]]:
    table = table if _columns(table.columns) else table.reset_index(allow_duplicates=True)
    if not (columns := _columns(table.columns)):
        raise FormatError(f"The label table needs the columns 'name' and 'label'; it has {list(table.columns[1:])}.")
    for row, name, label in table.iloc[:, columns].itertuples():
        yield f"row {row}", _cell_text(name), _cell_text(label)


def read_labels(source: PathLike | pd.DataFrame) -> dict[str, str | None]:
    """Return the label of each name or glob, in the table's order. An empty label is None, which removes one."""
    if isinstance(source, pd.DataFrame):
        place = "The label table"
        table_rows = _frame_rows(source)
    else:
        place = str(source)
        table_rows = _file_rows(as_path(source))
    labels: dict[str, str | None] = {}
    for where, name, label in table_rows:
        if label and not name:
            raise FormatError(f"{place}: {where} has the label {label!r} but no name.")
        if name and labels.setdefault(name, label or None) != (label or None):
            raise FormatError(f"{place}: {where} labels {name!r} {label!r}, but an earlier one says {labels[name]!r}.")
    return labels
