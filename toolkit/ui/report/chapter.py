"""What a report says about one plan, as plain values for static/report.html."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from toolkit.analysis.costs.pricing import Pricing
from toolkit.analysis.optimize.by_module.worth import Worth
from toolkit.api.comparing import compare
from toolkit.api.diagnosing import diagnose
from toolkit.api.optimized_plan import OptimizedPlan
from toolkit.api.plan import Plan
from toolkit.api.timing import Device
from toolkit.errors import ToolkitError
from toolkit.graph.arrays import arange
from toolkit.ui import reproduction
from toolkit.ui.report.graph_pictures import GraphPicture, graph_pictures
from toolkit.ui.subject_costs import gear_rows
from toolkit.views import problem_cards
from toolkit.views.catalogue import COMPARISON_VIEWS, PLAN_VIEWS, RUN_VIEWS, View
from toolkit.views.pictures import timeline_modules, timeline_picture
from toolkit.views.pictures.dot import Picture
from toolkit.views.pictures.outline import outline_of
from toolkit.views.tables.table_pages import Pages
from toolkit.views.text import headline, option_text
from toolkit.views.text.count_changes import count_changes
from toolkit.views.text.summary import Summary, summarise
from toolkit.words import counted

MOST_ROWS = 2000
_OPEN_ROWS = 12
_KINDS = {"numeric": "tk-number", "is_prose": "tk-prose", "is_node": "tk-node"}
_MOST_NODES_FOR_REMEDIES = 10_000
_READABLE_REPEATS = 4


class Table(NamedTuple):
    title: str
    remark: str
    is_open: bool
    headings: list[str]
    kinds: list[str]
    """The CSS class of each column."""
    rows: list[list[str]]
    constants: dict[str, str]


def _kind(column: Mapping[str, Any]) -> str:
    return next((kind for flag, kind in _KINDS.items() if column[flag]), "")


def table_of(name: str, table: pd.DataFrame) -> Table:
    pages = Pages(table)
    size = counted(len(table), "row")
    if len(table) > MOST_ROWS:
        size = f"the first {MOST_ROWS:,} of {size}"
    return Table(
        title=name.replace("_", " ").capitalize(),
        remark=" · ".join(filter(None, (size, pages.caption))),
        is_open=len(table) <= _OPEN_ROWS,
        headings=[column["name"] for column in pages.columns],
        kinds=[_kind(column) for column in pages.columns],
        rows=pages.rows(arange(min(len(table), MOST_ROWS))),
        constants=pages.constants,
    )


def tables_of(owner: object, views: Iterable[View]) -> list[Table]:
    """An empty table is left out."""
    frames = ((view.name, getattr(owner, view.name)) for view in views if view.in_report)
    return [table_of(view, frame) for view, frame in frames if not frame.empty]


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
        chip, *conditions = headline.conditions(self._pricing, self.run.device)
        return " · ".join([headline.facts(self.plan.schedule), chip, f"CANN {self.plan.options.cann}", *conditions])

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
    def summary(self) -> Summary:
        """The diagnosis has a section of its own, at this report's costs."""
        return self.plan.schedule.derived(summarise)

    @property
    def caveats(self) -> list[str]:
        return (self.changes or self.run).caveats

    @property
    def count_changes(self) -> list[str]:
        return count_changes(self._difference) if self._difference else []

    @property
    def edits(self) -> list[Worth]:
        return self.plan.report.edits if isinstance(self.plan, OptimizedPlan) else []

    @property
    def findings(self) -> list[Table]:
        return [] if self._findings.empty else [table_of("findings", self._findings)]

    @property
    def change_tables(self) -> list[Table]:
        return tables_of(self.changes, COMPARISON_VIEWS)

    @property
    def run_tables(self) -> list[Table]:
        return tables_of(self.run, RUN_VIEWS)

    @property
    def plan_tables(self) -> list[Table]:
        return tables_of(self.plan, PLAN_VIEWS)

    @property
    def timeline(self) -> Picture:
        return self.run.plot(self._baseline_run)

    @property
    def repeat_timeline(self) -> Picture | None:
        """The whole run of many layers shows no operator, so a layer from the middle gets a picture of its own."""
        run = self.run.data
        repeats = [fold for opened in outline_of(run.schedule).overview for fold in opened.parts if fold.repeats > 1]
        largest = max(repeats, key=lambda fold: len(fold.nodes), default=None)
        if largest is None or largest.repeats <= _READABLE_REPEATS:
            return None
        while largest.repeats > 1 and largest.parts:
            largest = largest.parts[len(largest.parts) // 2]
        if timeline_modules.span(run, largest.nodes) is None:
            return None
        baseline = self._baseline_run.data if self._baseline_run else None
        return timeline_picture.plot_part(run, baseline, largest.name, largest.nodes)

    @property
    def graph(self) -> list[GraphPicture] | str:
        """The pictures, or why there are none."""
        try:
            return graph_pictures(self.run.data, self._difference)
        except ToolkitError as error:
            return str(error)

    @property
    def problems(self) -> list[problem_cards.Card]:
        tries = len(self.plan.schedule.graph) <= _MOST_NODES_FOR_REMEDIES
        return problem_cards.cards(diagnose(self.plan, self._pricing, self._device, try_remedies=tries))

    @property
    def gears(self) -> list[Table]:
        rows = gear_rows(self.plan, self._pricing, self._device)
        return [] if rows.empty else [table_of("gears", rows)]

    @property
    def code(self) -> str:
        costs = self._pricing, self._device
        if self.changes is None:
            return reproduction.shown(reproduction.of_run(self._graph_code, self.plan, *costs))
        return reproduction.shown(reproduction.of_comparison(self._graph_code, self.changes.before, self.plan, *costs))

    @property
    def commands(self) -> dict[str, str]:
        return option_text.build_commands(self.plan.schedule, self.plan.given)
