"""The public profile."""

import pandas as pd

from toolkit.formats.profile.data import ProfileData
from toolkit.views import file_tables


class Profile:
    """What a profiler measured: the tasks that ran, and the step trace if there is one."""

    def __init__(self, data: ProfileData) -> None:
        self.data = data

    def __len__(self) -> int:
        return len(self.data.rows.name)

    def __repr__(self) -> str:
        return file_tables.profile_headline(self.data)

    @property
    def ops(self) -> pd.DataFrame:
        """One row per operator name, in order of first appearance."""
        return file_tables.profile_ops(self.data)

    @property
    def rows(self) -> pd.DataFrame:
        """One row per task. `start_ns` is the file's exact time; `start_us` counts from the earliest task."""
        return file_tables.profile_rows(self.data)

    @property
    def steps(self) -> pd.DataFrame:
        """One row per iteration of the step trace."""
        return file_tables.profile_steps(self.data)

    @property
    def reduces(self) -> pd.DataFrame:
        """One row per all-reduce of the step trace."""
        return file_tables.profile_reduces(self.data)

    @property
    def overlap(self) -> pd.DataFrame:
        """One row per stream: its busy time, and how much of that other streams hide."""
        from toolkit.views import step_tables

        return step_tables.profiled_overlap(self.data)

    @property
    def notes(self) -> list[str]:
        """What was left out while reading."""
        return list(self.data.notes)
