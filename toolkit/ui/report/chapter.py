"""What a report says about one plan, as plain values for static/report.html."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from toolkit.analysis.costs.pricing import Pricing
from toolkit.api.comparing import compare
from toolkit.api.plan import Plan
from toolkit.api.timing import Device
from toolkit.errors import ToolkitError
from toolkit.graph.arrays import arange
from toolkit.ui import reproduction
from toolkit.views.catalogue import COMPARISON_VIEWS, PLAN_VIEWS, RUN_VIEWS, View
from toolkit.views.pictures import plan_boxes, plan_picture
from toolkit.views.pictures.dot import Picture
from toolkit.views.tables.table_pages import Pages
from toolkit.views.text import headline, option_text
from toolkit.views.text.count_changes import count_changes
from toolkit.words import counted

MOST_ROWS = 2000
_OPEN_ROWS = 12


class Table(NamedTuple):
    title: str
    remark: str
    is_open: bool
    headings: list[str]
    kinds: list[str]
    """The CSS class of each column."""
    rows: list[list[str]]
    constants: dict[str, str]


def _table(name: str, table: pd.DataFrame) -> Table:
    pages = Pages(table)
    size = counted(len(table), "row")
    if len(table) > MOST_ROWS:
        size = f"the first {MOST_ROWS:,} of {size}"
    return Table(
        title=name.replace("_", " ").capitalize(),
        remark=" · ".join(filter(None, (size, pages.caption))),
        is_open=len(table) <= _OPEN_ROWS,
        headings=[column["name"] for column in pages.columns],
        kinds=["tk-number" if each["numeric"] else "tk-prose" if each["is_prose"] else "" for each in pages.columns],
        rows=pages.rows(arange(min(len(table), MOST_ROWS))),
        constants=pages.constants,
    )


def _tables(owner: object, views: Iterable[View]) -> list[Table]:
    """An empty table is left out."""
    frames = ((view.name, getattr(owner, view.name)) for view in views if view.in_report)
    return [_table(view, frame) for view, frame in frames if not frame.empty]


class Chapter:
    """`graph_code` defines `graph`, where that is more than loading its file."""

    def __init__(
        self,
        plan: Plan,
        pricing: Pricing,
        device: Device,
        baseline: Plan | None = None,
        baseline_name: str = "",
        graph_code: Sequence[str] = (),
        heading: str = "",
    ) -> None:
        self.plan = plan
        self.heading = heading
        self._device = device
        if baseline is not None:
            _ = baseline.memory  # a report has the memory of a large plan too
        self.changes = None if baseline is None else compare(baseline, plan, pricing, device)
        self.run = self.changes.runs[1] if self.changes else plan.simulate(pricing, device)
        self._baseline_run = self.changes.runs[0] if self.changes else None
        self._difference = self.changes.data if self.changes else None
        self._findings = plan.verify()
        self.memory = plan.memory
        self._pricing = pricing
        self._baseline_name = baseline_name
        self._graph_code = graph_code or reproduction.graph_lines(plan.graph.data)

    @property
    def input_files(self) -> list[Path | None]:
        return [file for run in (self.run, self._baseline_run) if run for file in run.data.input_files]

    @property
    def facts(self) -> str:
        return " · ".join([headline.facts(self.plan.schedule), *headline.conditions(self._pricing, self.run.device)])

    @property
    def baseline_facts(self) -> str:
        if self.changes is None:
            return ""
        before = self.changes.before
        name = f" ({self._baseline_name})" if self._baseline_name else ""
        path = before.graph.data.source.path
        file = f" in {path.name}" if path else ""
        return f"Baseline{name}: {before.summary().title}{file}, with {dict(before.summary().lines)['options']}."

    @property
    def tiles(self) -> list[headline.Tile]:
        was = self.changes.before.summary() if self.changes else None
        baseline = self._difference.a if self._difference else None
        return [
            *headline.counts(self.plan.summary(), was, self.plan.schedule, baseline),
            *headline.times(self.run.data, self._baseline_run.data if self._baseline_run else None),
            *([headline.gain(self.changes.speedup, self.changes.verdict)] if self.changes else []),
            headline.memory(self.plan.schedule, baseline),
            *([headline.moves(self._difference)] if self._difference else []),
            headline.safety(len(self._findings)),
        ]

    @property
    def caveats(self) -> list[str]:
        return (self.changes or self.run).caveats

    @property
    def count_changes(self) -> list[str]:
        return count_changes(self._difference) if self._difference else []

    @property
    def findings(self) -> list[Table]:
        return [] if self._findings.empty else [_table("findings", self._findings)]

    @property
    def change_tables(self) -> list[Table]:
        return _tables(self.changes, COMPARISON_VIEWS)

    @property
    def run_tables(self) -> list[Table]:
        return _tables(self.run, RUN_VIEWS)

    @property
    def plan_tables(self) -> list[Table]:
        return _tables(self.plan, PLAN_VIEWS)

    @property
    def timeline(self) -> Picture:
        return self.run.plot(self._baseline_run)

    @property
    def graph(self) -> Picture | str:
        """The picture, or why there is none."""
        schedule = self.plan.schedule
        try:
            boxes = plan_boxes.choose(schedule, None)
            return plan_picture.drawing_of(schedule, boxes, "stream", self._difference).render()
        except ToolkitError as error:
            return str(error)

    @property
    def code(self) -> str:
        costs = self._pricing, self._device
        if self.changes is None:
            return reproduction.shown(reproduction.of_run(self._graph_code, self.plan, *costs))
        return reproduction.shown(reproduction.of_comparison(self._graph_code, self.changes.before, self.plan, *costs))

    @property
    def commands(self) -> dict[str, str]:
        return option_text.build_commands(self.plan.schedule, self.plan.given)
