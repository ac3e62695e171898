"""Finding the header of a CSV file that a person or a spreadsheet may have saved."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from itertools import islice
from typing import TypeVar

Header = TypeVar("Header")
WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 100


def header_word(cell: str) -> str:
    """Return a header's cell in lower case, without blanks, underscores and hyphens.

    >>> header_word("Stream_Label ")
    'streamlabel'
    """
    return re.sub(r"[\s_\-\ufeff]", "", unicodedata.normalize("NFKC", cell)).lower()


def find_header(lines: Iterable[str], read: Callable[[int, str, str], Header | None]) -> tuple[Header | None, str]:
    """Offer `read` the number, text and each possible delimiter of the first lines, until it returns a header.

    Return that, or None, and the first line that is not blank, to quote in an error.
    """
    first = ""
    for number, line in enumerate(islice(lines, _MAX_TITLE_LINES), start=1):
        first = first or line.strip()
        for delimiter in _DELIMITERS:
            if delimiter in line and (header := read(number, line, delimiter)):
                return header, first
    return None, first
