"""What a file says of itself, as lines to paste into a bug report."""

import textwrap
from collections.abc import Iterator
from importlib.metadata import version
from itertools import groupby

from toolkit.formats.info.facts import Info
from toolkit.views.tables.info_table import Row, rows_of
from toolkit.views.text_block import first_lines, headed

_LINES_SHOWN = 20
_WIDTH = 100
_WIDEST_ITEM = 40
_COUNTS = ("tasks", "engines", "operators", "conversions", "fusions")
_HEADINGS = {"file_bytes": "file size", "submodels": "sub-models"}
_UNBROKEN = "\N{NO-BREAK SPACE}"


def _texts(fact: str, rows: list[Row]) -> list[str]:
    if fact in _COUNTS:
        counts = ", ".join(f"{row.item}: {row.value}".replace(" ", _UNBROKEN) for row in rows)
        lines = textwrap.wrap(counts, _WIDTH, break_long_words=False, break_on_hyphens=False)
        return [line.replace(_UNBROKEN, " ") for line in lines]
    width = min(max(len(row.item or "") for row in rows[:_LINES_SHOWN]), _WIDEST_ITEM)
    return [row.value if row.item is None else f"{row.item:<{width}}  {row.value}" for row in rows]


def info_lines(info: Info) -> Iterator[str]:
    for fact, rows in groupby(rows_of(info), lambda row: row.fact):
        texts = first_lines(_texts(fact, list(rows)), _LINES_SHOWN, "the output of --json")
        for heading, text in headed(_HEADINGS.get(fact, fact), texts):
            yield f"{heading:<12} {text}".replace("\n", "\\n")
    yield f"{'read by':<12} ge-toolkit {version('ge-toolkit')}"
