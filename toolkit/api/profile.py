"""The public profile."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from toolkit.api.catalogued import Catalogued
from toolkit.errors import OptionError
from toolkit.formats.profile.data import ProfileData
from toolkit.views.catalogue import PROFILE_VIEWS, View
from toolkit.views.profile.summary import NO_DEPENDENCIES, ProfileSummary, summary, title

if TYPE_CHECKING:
    from toolkit.views.pictures.timeline_picture import Plot


class Profile(Catalogued, views=PROFILE_VIEWS):
    """What a profiler measured: the tasks that ran, and the step trace if there is one."""

    def __init__(self, data: ProfileData) -> None:
        self.data = data

    def __len__(self) -> int:
        return len(self.data.rows.name)

    def __repr__(self) -> str:
        return "\n".join((title(self.data), *self.data.notes))

    def _table(self, view: View) -> pd.DataFrame:
        return view.table(self.data)

    @property
    def chip(self) -> str | None:
        """The chip's family as the profiler names it, such as ``Ascend910B``; None if the files do not say."""
        return self.data.chip

    def summary(self) -> ProfileSummary:
        """Say where the time went: the split of a step, the costliest operators and the longest waits."""
        return summary(self.data)

    def plot(self, step: int | None = None, *, start_us: float = 0, end_us: float | None = None) -> Plot:
        """Draw the timeline of the whole profile or of one step, with a lane for each stream."""
        from toolkit.views.profile import timeline  # loading a profile does without the pictures

        return timeline.plot(self.data, step, start_us, end_us)


def refuse_plan_arguments(*arguments: object) -> None:
    """Check that a call on a profile alone has none of the arguments that change or time a plan."""
    if any(argument is not None for argument in arguments):
        raise OptionError(f"Costs, a device and options apply to a plan, but this is a profile. {NO_DEPENDENCIES}")
