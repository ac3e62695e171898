"""The declaration of one table."""

from __future__ import annotations

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pandas as pd


class View(NamedTuple):
    name: str
    """The attribute in Python."""
    function: str
    """Takes the data of the view's owner, and returns the table."""
    about: str
    columns: Mapping[str, str] = {}
    """What the columns mean, beyond the common ones that docs/generate.py lists."""
    empty: str = "There are none."
    """What it means if there are no rows."""
    alias: str = ""
    """The name in the explorer and on the command line, if another owner has a view of the same name."""
    is_everyday: bool = False
    """The explorer gives it a button. The others are in a list."""
    in_report: bool = True

    @property
    def key(self) -> str:
        return self.alias or self.name

    def table(self, data: Any) -> pd.DataFrame:
        return resolve_name(self.function)(data)
