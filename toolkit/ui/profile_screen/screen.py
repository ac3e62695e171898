"""The explorer of a profile alone: its figures, its timeline, and a table whose rows lead into the timeline."""

import os
from pathlib import Path

import ipywidgets as widgets
import numpy as np
import pandas as pd
import traitlets

from toolkit.analysis.profile.recording import full_recording, has_timeline
from toolkit.analysis.profile.waits import longest_waits
from toolkit.api.loading import load_profile
from toolkit.api.profile import Profile
from toolkit.errors import OptionError, ProfileError, did_you_mean
from toolkit.files import PathLike, as_path
from toolkit.formats.profile.recognizing import is_profile
from toolkit.graph.arrays import NONE, arange, rows
from toolkit.ui.explorer.closing import ClosesParts
from toolkit.ui.explorer.page_setup import PageSetup
from toolkit.ui.profile_screen.panes import VIEWS, ProfileHeadline, ProfileTables, ProfileTimeline
from toolkit.ui.report.page import report
from toolkit.views.pictures.timeline_bars import packed
from toolkit.views.profile import summary, timeline
from toolkit.views.profile.tiles import tiles


def profile_alone(subject: object) -> Profile | None:
    """Return the profile that `subject` is, or is the path of; None for anything else."""
    if isinstance(subject, str | os.PathLike) and is_profile(as_path(subject)):
        return load_profile(subject)
    return subject if isinstance(subject, Profile) else None


class ProfileExplorer(ClosesParts, widgets.VBox):
    """A widget on one profile. Set `view` to the name of a table, `selection` to an operator, or call `show_step`."""

    view = traitlets.Unicode("waits", help="The name of the table.")
    selection = traitlets.Unicode(None, allow_none=True, help="The name of the selected operator.")
    has_work = False
    """Nothing here can be edited, so a chooser may close it."""

    def __init__(self, profile: Profile) -> None:
        super().__init__(_dom_classes=["tk", "tk-explorer", "tk-profile"])
        self.profile = profile
        self._data = profile.data
        self._parts = timeline.parts(self._data) if has_timeline(self._data) else []
        self._part = NONE
        self._bars: timeline.Bars | None = None
        self._task = NONE
        self._caveats = summary.caveats(self._data)
        self._headline = ProfileHeadline(self._open_view, self._open_part)
        self._timeline = ProfileTimeline(self._pick_bar)
        self._tables = ProfileTables(profile, self._open_view, self._pick_row)
        self._open_part(0 if self._parts else NONE)
        self.view = self._first_view()
        self._tables.show(self.view)
        self.children = [PageSetup(), self._headline, *([self._timeline] if self._parts else []), self._tables]

    def __repr__(self) -> str:
        return f"<Explorer of the profile {self._data.path.name!r}>"

    def show_step(self, step: int) -> None:
        """Show the timeline and the figures of one step."""
        steps = [part.step for part in self._parts]
        if step == NONE or step not in steps:
            raise ProfileError(f"{self._data.path}: no operator ran in step {step!r}.")
        self._open_part(steps.index(step))

    def export(self, path: PathLike) -> Path:
        """Write the HTML report."""
        return report(self.profile, path)

    def _kept_aside(self) -> list[widgets.Widget]:
        return [self._timeline]

    def _first_view(self) -> str:
        if self._parts:
            return "waits" if len(longest_waits(self._data).task) else "costliest"
        if len(self.profile):
            return "costliest"
        return "steps" if len(self._data.steps.step) else "split"

    def _open_view(self, name: str) -> None:
        self.view = name

    @traitlets.validate("view")
    def _check_view(self, proposal: traitlets.Bunch) -> str:
        if proposal.value not in VIEWS:
            raise OptionError(f"A profile has no table {proposal.value!r}. It has {', '.join(VIEWS)}.")
        return str(proposal.value)

    @traitlets.observe("view")
    def _follow_view(self, _: traitlets.Bunch) -> None:
        self._tables.show(self.view)
        self._tables.mark(self.selection)

    def _open_part(self, number: int) -> None:
        part = self._parts[number] if self._parts else None
        self._part = number
        self._headline.data = {
            "name": self._data.path.name,
            "facts": summary.facts(self._data),
            "parts": [each.title for each in self._parts],
            "part": number,
            "figures": [tile._asdict() for tile in tiles(self._data, part.step if part else NONE)],
            "caveats": self._caveats,
            "why_no_plan": summary.NO_DEPENDENCIES,
        }
        if part:
            self._bars = timeline.bars(self._data, part)
            with self._timeline.hold_sync():
                self._timeline.data = {
                    "tracks": [packed(self._bars.track)],
                    "caption": "From the profile",
                    "status": "",
                }
                self._mark()

    def _mark(self) -> None:
        bar = rows(self._bars.task == self._task) if self._bars else arange(0)
        self._timeline.selected = {"bar": int(bar[0])} if len(bar) else None

    def _select(self, task: int) -> None:
        """Stay in the part that is open, if it has the task."""
        self._task = task
        holders = [number for number, part in enumerate(self._parts) if part.first <= task < part.end]
        if holders and self._part not in holders:
            self._open_part(holders[0])
        self._mark()
        self.selection = full_recording(self._data).tasks.name[task]

    def _longest_call(self, name: str) -> int:
        """Return it from the open part if the operator ran there; NONE if it is not on the timeline."""
        if not self._parts:
            return NONE
        tasks = full_recording(self._data).tasks
        part = self._parts[self._part]
        calls = rows(tasks.name.equals(name))
        here = calls[(calls >= part.first) & (calls < part.end)]
        calls = here if len(here) else calls
        return int(calls[np.argmax(tasks.duration_us[calls])]) if len(calls) else NONE

    @traitlets.validate("selection")
    def _check_selection(self, proposal: traitlets.Bunch) -> str | None:
        name: str | None = proposal.value
        names = self._data.rows.name
        if name is not None and names.code(name) == NONE and self._longest_call(name) == NONE:
            raise ProfileError(f"{self._data.path}: there is no operator {name!r}.{did_you_mean(name, names.values)}")
        return name

    @traitlets.observe("selection")
    def _follow_selection(self, _: traitlets.Bunch) -> None:
        self._tables.mark(self.selection)
        if self._task != NONE and full_recording(self._data).tasks.name[self._task] == self.selection:
            return
        self._task = NONE if self.selection is None else self._longest_call(self.selection)
        if self._task == NONE:
            self._mark()
        else:
            self._select(self._task)

    def _pick_bar(self, bar: int) -> None:
        if self._bars and bar < len(self._bars.task):  # the click may be on a part that has just been replaced
            self._select(int(self._bars.task[bar]))

    def _pick_row(self, row: int) -> None:
        """A wait or a task leads to its own bar, an operator to its longest call, and a step to its timeline."""
        cells = self._tables.frame.iloc[row]
        if self.view == "waits":
            self._select(int(longest_waits(self._data).operator[row]))
        elif self.view == "tasks":
            self._select(row)
        elif "name" in cells:
            self.selection = cells["name"]
        elif pd.notna(step := cells.get("step")) and step in [part.step for part in self._parts]:
            self.show_step(int(step))
