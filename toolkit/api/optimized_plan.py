"""The plan that a search returns."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import pandas as pd

from toolkit.analysis.costs.pricing import Pricing
from toolkit.analysis.optimize.baselines import Bench
from toolkit.analysis.optimize.optimizer import Outcome
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.api.graph import Graph
from toolkit.api.plan import Plan, predict
from toolkit.api.timing import CostsLike, Device
from toolkit.views.tables.edit_table import edit_table
from toolkit.views.text.search_report import SearchReport


class OptimizedPlan(Plan):
    """A plan that displays as its `report`. Its `given` options reproduce it."""

    def __init__(self, graph: Graph, outcome: Outcome, pricing: Pricing, device: Device) -> None:
        best = outcome.best
        cost_files = pricing.profile.files if pricing.profile else ()
        # The search may have dropped a label table or a mode's profile from the options. They are still its inputs.
        cost_files += tuple(filter(None, outcome.given.schedule.input_files))
        super().__init__(graph, replace(best.schedule, cost_files=cost_files), best.given)
        self.report = SearchReport(outcome)
        self.pricing = pricing
        """The costs that the search used. Any call takes them as `costs`."""
        self.device = device
        """The device as the search was given it. What it leaves out comes from the plan's chip."""
        self._searched_from = outcome.given.given
        self._is_for_memory = outcome.is_for_memory

    @property
    def edits(self) -> pd.DataFrame:
        """One row per edit to the model's source, in the order of their worth. ``by="module"`` searches for these.

        `gain_us` is what an edit saves after those above it. `makespan_us`, `speedup` and `options` are those of the
        plan with the edits down to that row. The table is empty if the plan labels single operators.
        """
        return edit_table(self.report.edits)

    def without_edits(self) -> Plan:
        """Return the plan that the edits were made to, or this plan if it has none."""
        return predict(self.graph, self._searched_from or {}) if self.report.edits else self

    def _bench(self, costs: CostsLike, device: Device | None, *adjustments: Any) -> Bench:
        return super()._bench(self.pricing if costs is None else costs, device or self.device, *adjustments)

    def _caveats(self, run: Simulation) -> list[str]:
        """An export of a plan that the search does not advise says so too."""
        own = super()._caveats(run)
        return own if self.report.is_robust else [self.report.advice, *own]

    def __repr__(self) -> str:
        return repr(self.report)

    def _repr_html_(self) -> str:
        return self.report._repr_html_()
