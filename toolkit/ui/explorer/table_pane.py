"""The table view. The browser gets one page at a time."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from toolkit.errors import GraphError
from toolkit.graph.arrays import NONE, arange
from toolkit.ui.assets import module
from toolkit.ui.explorer.pane import Host, Pane, Scripted
from toolkit.ui.explorer.session import Session
from toolkit.views.catalogue import COMPARISON_VIEWS, PLAN_VIEWS, RUN_VIEWS, View
from toolkit.views.diagnosis import HEALTHY
from toolkit.views.event_nodes import gone, locate
from toolkit.views.tables.table_pages import PAGE_ROWS, Pages
from toolkit.views.text.links import links_in
from toolkit.words import counted

_FIRST = ("diagnosis", "nodes", "streams", "events", "module_times", "waits", "scopes", "gears")


class _Table(NamedTuple):
    view: View
    of: Callable[[Session], pd.DataFrame]


def _catalogued(views: tuple[View, ...], owner: Callable[[Session], object]) -> dict[str, _Table]:
    def table(view: View) -> _Table:
        return _Table(view, lambda session: getattr(owner(session), view.name))

    return {view.key: table(view) for view in views}


def _diagnosis(session: Session) -> pd.DataFrame:
    """The headline has the caveats, and the remedies say what the options say."""
    return session.now.diagnose(try_remedies=False).drop(columns=["options", "caveats"])


TABLES = {
    **_catalogued(PLAN_VIEWS, lambda session: session.plan),
    **_catalogued(COMPARISON_VIEWS, lambda session: session.comparison),
    **_catalogued(RUN_VIEWS, lambda session: session.now.run),
    "diagnosis": _Table(View("diagnosis", "", "One row per problem.", empty=HEALTHY, is_everyday=True), _diagnosis),
    "gears": _Table(
        View("gears", "", "One row per gear, beside the dynamic model.", empty="It has no gears.", is_everyday=True),
        lambda session: session.now.gears,
    ),
}


@dataclass
class _Query:
    search: str = ""
    sort: str | None = None
    descending: bool = False


class PagedTables(Scripted):
    """Tables that are searched, sorted and paged. A subclass sets `views`, calls `load`, and answers `on_open`."""

    _esm = module("table.js")

    def __init__(self, *arguments: Any, **traits: Any) -> None:
        super().__init__(*arguments, **traits)
        self.table = "nodes"
        self.views: Mapping[str, View] = {}
        """The tables on offer."""
        self._queries: dict[str, _Query] = defaultdict(_Query)
        self._pages = Pages(pd.DataFrame())
        self._order = arange(0)
        self._page = 0

    def load(self, pages: Pages) -> None:
        """Take the rows of the table that `table` names. `on_turn` then shows a page of them."""
        self._pages = pages
        self._order = pages.order(**vars(self._queries[self.table]))

    def row_at(self, place: int) -> int:
        """Return the table's row at this place of the page."""
        return int(self._order[self._page * PAGE_ROWS + place])

    def _links(self, sentences: list[str]) -> dict[str, str]:
        return {}

    def on_turn(self, page: int) -> None:
        pages = self._pages
        count = len(self._order)
        total = len(self._pages.table)
        page_count = max(1, -(-count // PAGE_ROWS))
        self._page = min(max(page, 0), page_count - 1)
        first, end = self._page * PAGE_ROWS, min(count, (self._page + 1) * PAGE_ROWS)
        size = counted(count, "row") if count == total else f"{count:,} found"
        rows = pages.rows(self._order[first:end])
        prose = [place for place, column in enumerate(pages.columns) if column["is_prose"]]
        view = self.views[self.table]
        self.data = vars(self._queries[self.table]) | {
            "tables": [key for key, view in self.views.items() if view.is_everyday],
            "more": [key for key, view in self.views.items() if not view.is_everyday],
            "table": self.table,
            "about": view.about,
            "meanings": dict(view.columns),
            "columns": pages.columns,
            "rows": rows,
            "links": self._links([cells[place] for cells in rows for place in prose]),
            "page": self._page,
            "pages": page_count,
            "range": f"{first + 1:,} to {end:,} of {size}" if page_count > 1 else size,
            "caption": pages.caption,
            "empty": "No row contains all these words." if total else view.empty,
        }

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


class TablePane(PagedTables, Pane):
    def __init__(self, explorer: Host) -> None:
        super().__init__(explorer)
        self.views = {key: TABLES[key].view for key in (*_FIRST, *TABLES)}
        if not self.session.plan.graph.gears:
            self.views["gears"] = self.views["gears"]._replace(is_everyday=False)

    def refresh(self) -> None:
        self.load(Pages(TABLES[self.table].of(self.session), names_nodes=self.table != "frames"))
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

    def _links(self, sentences: list[str]) -> dict[str, str]:
        return links_in(self.session.plan.schedule, sentences)

    def on_module(self, path: str) -> None:
        self.explorer.module = path
        self.explorer.view = "graph"

    def on_pick(self, *place: str) -> None:
        name = place[0]
        session = self.session
        if not locate(session.plan.schedule, name) and locate(session.baseline.plan.schedule, name):
            raise GraphError(f"Only the baseline has the node {name!r}. Reset goes to that plan.")
        if gone(session.plan.schedule, name) != NONE:
            self.explorer.reveal(name)
        else:
            self.explorer.selection = name
