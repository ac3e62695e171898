"""What a report says about a profile alone, as plain values for static/profile_report.html."""

from collections.abc import Iterator
from contextlib import suppress

from toolkit.analysis.profile.recording import has_timeline
from toolkit.api.profile import Profile
from toolkit.errors import ProfileError
from toolkit.ui import reproduction
from toolkit.ui.report.chapter import Table, table_of
from toolkit.views.catalogue import PROFILE_VIEWS
from toolkit.views.pictures.dot import Picture
from toolkit.views.profile import timeline
from toolkit.views.profile.tiles import tiles


class ProfilePage:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.summary = profile.summary()
        self.tiles = tiles(profile.data)

    @property
    def timelines(self) -> list[Picture]:
        """Everything, and a typical step if there are several."""
        if not has_timeline(self._profile.data):
            return []
        step = timeline.typical_step(self._profile.data)
        return [self._profile.plot()] if step is None else [self._profile.plot(), self._profile.plot(step)]

    @property
    def tables(self) -> Iterator[tuple[str, Table]]:
        """A table that is empty, or that the profile cannot give, is left out. The summary says why."""
        for view in PROFILE_VIEWS:
            with suppress(ProfileError):
                if view.in_report and len(frame := getattr(self._profile, view.name)):
                    yield view.about, table_of(view.name, frame)._replace(is_open=view.is_everyday)

    @property
    def code(self) -> str:
        opening = reproduction.profile_line("profile", self._profile.data)
        return "\n".join(["import toolkit as tk", "", opening, "profile.summary()", "tk.explore(profile)"])
