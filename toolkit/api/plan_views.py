"""A plan's tables."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import pandas as pd

from toolkit.api.graph import Graph
from toolkit.options import Options
from toolkit.pipeline.schedule import Schedule
from toolkit.views import plan_tables
from toolkit.views.summary import Summary, summarise


class PlanViews:
    """Each view is a new DataFrame, so changing one does not change the plan."""

    def __init__(self, graph: Graph, schedule: Schedule, given: Mapping[str, Any]) -> None:
        self.graph = graph
        """The graph that was planned."""
        self.schedule = schedule
        self.given = Options(**given)
        """The options that the call passed."""

    @property
    def options(self) -> Options:
        """The options in force; `settings` says where each came from."""
        return self.schedule.options

    @property
    def is_recorded(self) -> bool:
        return self.schedule.is_recorded

    @property
    def partitioned_graph(self) -> Graph:
        """The graph after dynamic-shape partitioning, with its frames."""
        return Graph(self.schedule.framed)

    @property
    def settings(self) -> pd.DataFrame:
        """One row per option: its value, and whether that is from the call, the file, inferred or the default."""
        return plan_tables.settings(self.schedule)

    @property
    def nodes(self) -> pd.DataFrame:
        """One row per node of the planned graph, in execution order, without GE's Send and Recv nodes."""
        return plan_tables.nodes(self.schedule)

    @property
    def frames(self) -> pd.DataFrame:
        """One row per static or dynamic frame, with the operator that made it dynamic."""
        return plan_tables.frames(self.schedule)

    @property
    def partitions(self) -> pd.DataFrame:
        """One row per engine partition, with the stream of its first node."""
        return plan_tables.partitions(self.schedule)

    @property
    def streams(self) -> pd.DataFrame:
        """One row per physical stream."""
        return plan_tables.streams(self.schedule)

    @property
    def events(self) -> pd.DataFrame:
        """One row per event or notify. It is `redundant` if stream order and the other events imply it."""
        return plan_tables.events(self.schedule)

    @property
    def activations(self) -> pd.DataFrame:
        """One row per stream that a node starts. Flat graphs without control flow have none."""
        return plan_tables.activations(self.schedule)

    @property
    def profiling_points(self) -> pd.DataFrame:
        """One row per point at which GE takes a timestamp when profiling is on."""
        return plan_tables.profiling_points(self.schedule)

    @property
    def tasks(self) -> pd.DataFrame:
        """One row per task, each model's in issue order."""
        return plan_tables.tasks(self.schedule)

    @property
    def notes(self) -> pd.DataFrame:
        """One row per assumption, tie, or option that had no effect."""
        return plan_tables.notes(self.schedule)

    @cached_property
    def _summary(self) -> Summary:
        return summarise(self.schedule)

    def summary(self) -> Summary:
        """Return the plan's counts, which display as a few lines."""
        return self._summary

    def __repr__(self) -> str:
        return repr(self._summary)

    def _repr_html_(self) -> str:
        return self._summary._repr_html_()
