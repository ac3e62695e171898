"""Any view as text, a page at a time, searched and sorted."""

import re
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from toolkit.graph.arrays import Bools, Ints, Objects, arange, ints
from toolkit.graph.column import objects

PAGE_ROWS = 50

_NODE_COLUMNS = {"name", "node", "other", "sender", "receiver", "first_node", "via", "operator", "blocker"}
_NODE_COLUMNS |= {"maker", "last_reader", "kept_by", "kept_by_after", "peak_node", "into"}
_PROSE_COLUMNS = {"message", "reason", "advice", "remedy", "edit", "caveats"}
_OFTEN_CONSTANT = {"model", "graph", "dynamic", "frame", "attached", "kind"}
_LONGEST_CELL = 2000
_FIGURE = re.compile(r"-?[0-9][0-9,]*(\.[0-9]*)?")


def cell_text(value: Any, decimals: int = 3) -> str:
    """Show nothing for none, and numbers without noise.

    >>> [cell_text(value) for value in (None, 2 / 3, (1, 2), True)]
    ['', '0.667', '1, 2', 'yes']
    """
    if isinstance(value, (tuple, list)):
        return ", ".join(map(cell_text, value))[:_LONGEST_CELL]
    if isinstance(value, (bool, np.bool_)):
        return "yes" if value else "no"
    if value is None or value is pd.NA or value != value or value == {}:
        return ""
    if isinstance(value, float):
        return f"{value:,.{decimals}f}"
    return getattr(value, "__name__", str(value))[:_LONGEST_CELL]


def _is_numeric(column: "pd.Series[Any]") -> bool:
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def _is_uniform(column: "pd.Series[Any]") -> bool:
    """Look at a few rows first, as most columns differ at once."""
    return all(len(set(part.tolist())) == 1 for part in (column.iloc[:: max(1, len(column) // 50)], column))


class Pages:
    """A table without the columns that say nothing: empty ones, and such as `model` where all rows agree."""

    def __init__(self, table: pd.DataFrame, names_nodes: bool = True) -> None:
        blank = [name for name in table if len(table) and not cell_text(table[name].iloc[0])]
        candidates = [name for name in table if name in blank or (name in _OFTEN_CONSTANT and len(table) > 3)]
        uniform = {name: cell_text(table[name].iloc[0]) for name in candidates if _is_uniform(table[name])}
        # On a narrow page, a node's stream matters more than the graph that it is in.
        rank = {"model": 1, "graph": 1} | ({"name": -2, "stream": -1} if "name" in table else {})
        self.table = table[
            sorted((name for name in table if name not in uniform), key=lambda name: rank.get(str(name), 0))
        ]
        self.constants = {str(name): text for name, text in uniform.items() if text}
        """The columns that are left out as all rows agree. A search still finds their values."""
        listed = ", ".join(f"{name} = {text}" for name, text in self.constants.items())
        self.caption = f"In every row: {listed}" if listed else ""
        self._names_nodes = names_nodes
        self._texts: dict[str, tuple[Ints, Objects]] = {}

    @cached_property
    def columns(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "numeric": _is_numeric(self.table[name]),
                "is_node": name in _NODE_COLUMNS and (self._names_nodes or name != "name"),
                "is_module": name == "module",
                "is_prose": name in _PROSE_COLUMNS,
            }
            for name in self.table.columns
        ]

    def _coded(self, name: str) -> tuple[Ints, Objects]:
        """Return a column as codes into its distinct texts: as displayed, in lower case, without commas in figures."""
        if name not in self._texts:
            codes, values = pd.factorize(self.table[name], use_na_sentinel=False)
            decimals = self._decimals[name]
            texts = [(each if isinstance(each, str) else cell_text(each, decimals)).lower() for each in values.tolist()]
            if _is_numeric(self.table[name]):
                texts = [text.replace(",", "") for text in texts]
            self._texts[name] = ints(codes), objects(texts)
        return self._texts[name]

    def _as_stored(self, word: str, name: str) -> str:
        return word.replace(",", "") if _is_numeric(self.table[name]) and _FIGURE.fullmatch(word) else word

    def _equals(self, name: str, value: str) -> Bools:
        if name in self.constants:
            return np.full(len(self.table), self.constants[name].lower() == value)
        codes, texts = self._coded(name)
        value = self._as_stored(value, name)
        if _is_numeric(self.table[name]) and _FIGURE.fullmatch(value):  # 2 is 2.000
            return np.array([bool(text) and float(text) == float(value) for text in texts], np.bool_)[codes]
        return np.asarray(texts == value)[codes]

    def _holds(self, word: str) -> Bools:
        """A word is looked for in all columns; ``column=value`` needs exactly that value."""
        name, _, value = word.partition("=")
        if value and (name in self.table.columns or name in self.constants):
            return self._equals(name, value)
        holds = np.full(len(self.table), any(word in text.lower() for text in self.constants.values()))
        for name in self.table.columns:
            codes, texts = self._coded(name)
            wanted = self._as_stored(word, name)
            holds |= np.fromiter((wanted in text for text in texts), np.bool_, len(texts))[codes]
        return holds

    def order(self, search: str = "", sort: str | None = None, descending: bool = False) -> Ints:
        """Return the rows that hold every word of `search`, sorted with the empty cells last."""
        order = arange(len(self.table))
        if sort and sort in self.table.columns:
            key = self.table[sort]
            if not _is_numeric(key):
                codes, texts = self._coded(sort)
                key = pd.Series(np.where(texts == "", np.nan, np.argsort(np.argsort(texts)))[codes])
            order = ints(key.reset_index(drop=True).sort_values(ascending=not descending, kind="stable").index)
        for word in search.lower().split():
            order = order[self._holds(word)[order]]
        return order

    def place_of(self, node: str, order: Ints) -> int | None:
        """Return the first place in `order` whose row names this node."""
        names_it = np.zeros(len(self.table), np.bool_)
        for column in self.columns:
            if column["is_node"]:
                names_it |= self.table[column["name"]].to_numpy(object, na_value=None) == node
        return int(np.argmax(names_it[order])) if names_it[order].any() else None

    @cached_property
    def _decimals(self) -> dict[Any, int]:
        """One count per column, so that its points line up."""
        columns = self.table.items()
        return {name: 1 if _is_numeric(column) and (column.abs() >= 100).any() else 3 for name, column in columns}

    def rows(self, chosen: Ints) -> list[list[str]]:
        decimals = self._decimals.values()
        return [list(map(cell_text, row, decimals)) for row in self.table.iloc[chosen].itertuples(index=False)]
