"""Notes: what a result assumes, leaves out or warns of. Every `notes` attribute is the same table."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd


class Note(NamedTuple):
    kind: str
    """One of "assumption", "caveat", "inferred", "no effect", "tie", "difference" and "warning"."""
    subject: str
    """The option, node or stage that it is about."""
    message: str


def notes_about(kind: str, subject: str, messages: Iterable[str]) -> list[Note]:
    return [Note(kind, subject, message) for message in messages]


def notes_table(notes: Iterable[Note]) -> pd.DataFrame:
    return pd.DataFrame(list(notes), columns=list(Note._fields), dtype=object)
