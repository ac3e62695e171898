"""The table view. The browser gets one page at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from toolkit.errors import GraphError
from toolkit.graph.arrays import arange
from toolkit.ui.assets import module
from toolkit.ui.explorer.pane import Host, Pane
from toolkit.ui.explorer.session import Session
from toolkit.views.catalogue import COMPARISON_VIEWS, PLAN_VIEWS, RUN_VIEWS, View
from toolkit.views.event_nodes import locate
from toolkit.views.tables.table_pages import PAGE_ROWS, Pages


class _Table(NamedTuple):
    view: View
    owner: Callable[[Session], object]

    def of(self, session: Session) -> pd.DataFrame:
        return getattr(self.owner(session), self.view.name)


TABLES = {
    **{view.key: _Table(view, lambda session: session.plan) for view in PLAN_VIEWS},
    **{view.key: _Table(view, lambda session: session.comparison) for view in COMPARISON_VIEWS},
    **{view.key: _Table(view, lambda session: session.now.run) for view in RUN_VIEWS},
}


@dataclass
class _Query:
    search: str = ""
    sort: str | None = None
    descending: bool = False


class TablePane(Pane):
    _esm = module("table.js")

    def __init__(self, explorer: Host) -> None:
        super().__init__(explorer)
        self.table = "nodes"
        self._queries = {name: _Query() for name in TABLES}
        self._pages = Pages(pd.DataFrame())
        self._order = arange(0)
        self._page = 0

    def refresh(self) -> None:
        self._pages = Pages(TABLES[self.table].of(self.session), names_nodes=self.table != "frames")
        self._order = self._pages.order(**vars(self._queries[self.table]))
        self._turn_to_selection(otherwise=0)

    def follow_selection(self) -> None:
        self._turn_to_selection(otherwise=self._page)

    def _turn_to_selection(self, otherwise: int) -> None:
        name = self.explorer.selection
        here = self._order[otherwise * PAGE_ROWS :][:PAGE_ROWS]
        is_elsewhere = name is not None and self._pages.place_of(name, here) is None
        place = self._pages.place_of(name, self._order) if name and is_elsewhere else None
        with self.hold_sync():
            self.on_turn(otherwise if place is None else place // PAGE_ROWS)
            self.selected = name

    def on_turn(self, page: int) -> None:
        pages = self._pages
        count = len(self._order)
        total = len(self._pages.table)
        page_count = max(1, -(-count // PAGE_ROWS))
        self._page = min(max(page, 0), page_count - 1)
        first, end = self._page * PAGE_ROWS, min(count, (self._page + 1) * PAGE_ROWS)
        size = f"{count:,} {'rows' if count == total else 'found'}"
        self.data = vars(self._queries[self.table]) | {
            "tables": [key for key, table in TABLES.items() if table.view.is_everyday],
            "more": [key for key, table in TABLES.items() if not table.view.is_everyday],
            "table": self.table,
            "columns": pages.columns,
            "rows": pages.rows(self._order[first:end]),
            "page": self._page,
            "pages": page_count,
            "range": f"{first + 1:,} to {end:,} of {size}" if page_count > 1 else size,
            "caption": pages.caption,
            "empty": "No row contains all these words." if total else TABLES[self.table].view.empty,
        }

    def on_pick(self, *place: str) -> None:
        name = place[0]
        session = self.session
        if not locate(session.plan.schedule, name) and locate(session.baseline.plan.schedule, name):
            raise GraphError(f"Only the baseline has the node {name!r}. Reset goes to that plan.")
        self.explorer.selection = name

    def _ask(self, query: _Query) -> None:
        self._queries[self.table], self._order = query, self._pages.order(**vars(query))
        self.on_turn(0)

    def on_search(self, text: str) -> None:
        query = self._queries[self.table]
        self._ask(_Query(text, query.sort, query.descending))

    def on_sort(self, column: str) -> None:
        """Clicks on a heading go round: ascending, descending, unsorted."""
        query = self._queries[self.table]
        again = query.sort == column
        self._ask(_Query(query.search, None if again and query.descending else column, again and not query.descending))
