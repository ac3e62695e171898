"""Results as text, JSON or CSV, in which users' names stay what they are."""

from __future__ import annotations

import codecs
import csv
import io
import json
import math
import re
import sys
from argparse import Namespace
from typing import TYPE_CHECKING, Any

import pandas as pd

from toolkit.formats.label_table import guarded
from toolkit.progress import announce
from toolkit.ui.cli.exits import write_output

if TYPE_CHECKING:
    from toolkit.analysis.simulate.worlds import Speedup

# These would break a line, or command the terminal.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def _escaped(text: str) -> str:
    return _CONTROLS.sub(lambda control: control[0].encode("unicode_escape").decode(), text)


def print_text(*blocks: object) -> None:
    lines = (line for block in blocks for line in str(block).split("\n"))
    write_output("".join(f"{_escaped(line)}\n" for line in lines))


def _output_encoding() -> str:
    return codecs.lookup(sys.stdout.encoding or "utf-8").name


def _needs_json_escapes() -> bool:
    """JSON is UTF-8, and its own escapes are right in any other encoding."""
    return _output_encoding() != "utf-8"


def json_number(value: float) -> float | None:
    """JSON has no NaN."""
    return None if math.isnan(value) else value


def interval(speedup: Speedup) -> dict[str, float | None]:
    return {end: json_number(value) for end, value in speedup._asdict().items()}


def print_json(value: Any) -> None:
    write_output(json.dumps(value, ensure_ascii=_needs_json_escapes(), default=str) + "\n")


def _json_rows(table: pd.DataFrame) -> str:
    try:
        return table.to_json(orient="records", force_ascii=_needs_json_escapes(), default_handler=str)
    except UnicodeEncodeError:  # a lone surrogate, which JSON can hold and pandas' faster writer cannot
        return json.dumps(table.astype(object).where(table.notna(), None).to_dict("records"), default=str)


def records(table: pd.DataFrame) -> Any:
    return json.loads(_json_rows(table))


def print_table(table: pd.DataFrame, arguments: Namespace, if_empty: str = "(no rows)") -> None:
    if arguments.json:
        write_output(_json_rows(table) + "\n")
    elif arguments.csv:
        print_csv(_as_csv(table))
    elif len(table):
        write_output(_aligned(table))
    else:
        print_text(if_empty)


def print_csv(text: str) -> None:
    """CSV has no escapes, so a name that the output's encoding lacks turns the whole table into UTF-8."""
    encoding = _output_encoding()
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        if encoding != "utf-8" and isinstance(sys.stdout, io.TextIOWrapper):
            announce(f"This CSV is written in UTF-8, because {encoding} cannot hold every name.")
            sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    write_output(text)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, tuple | list):
        numbers_only = not any(isinstance(element, str) for element in value)
        joined = " ".join(map(str, value))
        return joined if numbers_only else guarded(joined)
    return guarded(value) if isinstance(value, str) else value


def _as_csv(table: pd.DataFrame) -> str:
    texts = {str(name): table[name].map(_csv_cell) for name in table if table[name].dtype.kind == "O"}
    cells = table.assign(**texts)
    text = cells.to_csv(index=False, lineterminator="\n")
    if "\r" in text:  # the csv module may leave such a cell unquoted, and readers then end the row there
        return cells.to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    return text


def _aligned(table: pd.DataFrame) -> str:
    """pandas takes seconds for this on a large table, and shortens long names."""
    columns = []
    for name in table:
        cells = [str(name), *map(str, table[name].astype(object).where(table[name].notna(), "-"))]
        if not "".join(cells).isprintable():
            cells = list(map(_escaped, cells))
        width = max(map(len, cells))
        columns.append([cell.ljust(width) for cell in cells])
    return "".join("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True))
