"""The public profile."""

import pandas as pd

from toolkit.api.catalogued import Catalogued
from toolkit.formats.profile.data import ProfileData
from toolkit.views.catalogue import PROFILE_VIEWS, View
from toolkit.views.tables import file_tables


class Profile(Catalogued, views=PROFILE_VIEWS):
    """What a profiler measured: the tasks that ran, and the step trace if there is one."""

    def __init__(self, data: ProfileData) -> None:
        self.data = data

    def __len__(self) -> int:
        return len(self.data.rows.name)

    def __repr__(self) -> str:
        return file_tables.profile_headline(self.data)

    def _table(self, view: View) -> pd.DataFrame:
        return view.table(self.data)
