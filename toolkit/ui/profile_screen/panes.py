"""The three parts of a profile's screen. Each shows what it is given, and reports what the user does."""

from collections.abc import Callable

import pandas as pd
import traitlets

from toolkit.api.profile import Profile
from toolkit.errors import ProfileError
from toolkit.ui.assets import module, static
from toolkit.ui.explorer.pane import Scripted
from toolkit.ui.explorer.table_pane import PagedTables
from toolkit.views.catalogue import PROFILE_VIEWS
from toolkit.views.tables.table_pages import Pages

VIEWS = {view.name: view for view in PROFILE_VIEWS}


class ProfileHeadline(Scripted):
    _esm = module("profile_headline.js")
    _css = static("profile.css")

    def __init__(self, open_view: Callable[[str], None], open_part: Callable[[int], None]) -> None:
        super().__init__()
        self.on_open = open_view
        self.on_part = open_part


class ProfileTimeline(Scripted):
    _esm = module("timeline_chart.js", "timeline.js")

    selected = traitlets.Any().tag(sync=True)

    def __init__(self, pick_bar: Callable[[int], None]) -> None:
        super().__init__(_dom_classes=["tk-profile-timeline"])
        self._pick_bar = pick_bar

    def on_pick(self, name: str, track: int, bar: int) -> None:
        self._pick_bar(bar)


class ProfileTables(PagedTables):
    selected = traitlets.Any().tag(sync=True)

    def __init__(self, profile: Profile, open_view: Callable[[str], None], pick_row: Callable[[int], None]) -> None:
        super().__init__(_dom_classes=["tk-profile-tables"])
        self.views = dict(VIEWS)
        self.on_open = open_view
        self._profile = profile
        self._pick_row = pick_row
        self.frame = pd.DataFrame()

    def show(self, name: str) -> None:
        """A table that the profile cannot give is empty, and says why."""
        self.table = name
        try:
            self.frame = getattr(self._profile, name)
        except ProfileError as error:
            self.frame = pd.DataFrame()
            self.views = {**self.views, name: VIEWS[name]._replace(empty=str(error))}
        self.load(Pages(self.frame))
        self.on_turn(0)

    def mark(self, name: str | None) -> None:
        """Elsewhere a name has many rows, of which only one is the selected call."""
        self.selected = name if self.table in ("costliest", "ops") else None

    def on_turn(self, page: int) -> None:
        with self.hold_sync():
            super().on_turn(page)
            self.data = self.data | {"picks_rows": True}

    def on_pick_row(self, place: int) -> None:
        self._pick_row(self.row_at(place))
