"""The view that runs the optimiser, or ranks GE's modes, beside the kernel."""

from collections.abc import Callable
from functools import partial
from threading import Event
from typing import Any

import traitlets

from toolkit.analysis.costs.pricing import Pricing
from toolkit.api.optimized_plan import OptimizedPlan
from toolkit.api.optimizing import optimize
from toolkit.api.plan import Plan, predict
from toolkit.api.timing import Device
from toolkit.options.support import TORCHAIR
from toolkit.schedule.availability import target_of
from toolkit.ui.assets import module, static
from toolkit.ui.explorer.pane import Host, Pane
from toolkit.ui.explorer.ranked_modes import RankedModes
from toolkit.ui.explorer.session import apart

_INTRODUCTION = """\
Optimise searches for the shortest simulated step, and makes the result the current plan.
Labels on operators gain most, and reach GE through a pass. Edits to the source are a few scopes that are the same in \
every layer, one wait, and the sort mode.
Rank GE's modes simulates each of GE's automatic modes, which need no change to the model."""
_OUTDATED = "The costs have changed since the last result. Optimise or rank again."
_OTHER_TARGET = "The release or the chip has changed since the last ranking. Rank again."

Result = OptimizedPlan | RankedModes


class SearchPane(Pane):
    """What it says about the current plan is worked out at each refresh, so that it stays true."""

    SHAPE = "form"
    _esm = module("search.js")
    _css = static("search.css")

    first_choice = traitlets.Unicode("operator").tag(sync=True)

    def __init__(self, explorer: Host) -> None:
        super().__init__(explorer)
        schedule = self.session.plan.schedule
        if target_of(schedule).front_end == TORCHAIR and len(schedule.modules) > 1:
            self.first_choice = "module"
        self._stops: list[Event] = []
        """One for each search that is running."""
        self._result: Result | str = _INTRODUCTION
        self._costs_used = self._costs
        self._running = 0
        self._tried: dict[int, Plan] = {}

    @property
    def _costs(self) -> tuple[Pricing, Device]:
        return self.session.pricing, self.session.device

    def refresh(self) -> None:
        result = self._result
        if isinstance(result, str):
            self.data = {"text": result, "busy": self._running > 0, "can_stop": bool(self._stops)}
        elif self._costs_used != self._costs:
            self.data = {"text": _OUTDATED}
        elif isinstance(result, RankedModes) and not result.fits(self.session.plan):
            self.data = {"text": _OTHER_TARGET}
        elif isinstance(result, RankedModes):
            self.data = self._ranking(result)
        else:
            self.data = self._optimum(result)

    def _optimum(self, best: OptimizedPlan) -> dict[str, Any]:
        title, lines = best.report._text(with_edits=False)
        is_current = self.session.plan is best
        state = "It is the current plan." if is_current else "It is not the current plan."
        edits = [
            {
                "title": worth.wording.title,
                "figures": worth.figures,
                "how": " ".join(worth.wording.sentences),
                "code": worth.wording.code,
                "can_use": worth.plan is not None and not worth.is_last,
                "is_current": self._tried.get(place) is self.session.plan,
            }
            for place, worth in enumerate(best.report.edits)
        ]
        (_, advice), *facts = lines
        return {"text": f"{title}. {state}\n{advice}", "edits": edits, "lines": facts, "can_use": not is_current}

    def _ranking(self, ranked: RankedModes) -> dict[str, Any]:
        current = next((place for place, plan in self._tried.items() if plan is self.session.plan), None)
        text = "GE's settings by simulated time. Each row has your other options, and not the optimiser's labels."
        if current is not None and (costs_file := self.session.plan.options.mode_profile):
            text += f"\nThe current plan reads its costs from {costs_file}."
            if ranked.rows[current]["available"]:
                text += " GE needs that file too."
        return {"text": text, "caveats": ranked.caveats, "table": ranked.table, "current": current}

    def _start(self, text: str, work: Callable[[Plan, Pricing, Device], Result], stop: Event | None = None) -> None:
        began_with, costs = self.session.plan, self._costs

        def finish(result: Result | str) -> None:
            with self.explorer.lock:
                self._running -= 1
                self._stops = [each for each in self._stops if each is not stop]
                self._result = result
                self._costs_used = costs
                self._tried = {}
                if isinstance(result, OptimizedPlan):
                    self.explorer.optimized = result
                    if self.session.plan is began_with and self._costs == costs:
                        self.explorer.show(result)
                self.refresh()

        with self.explorer.lock:
            self._running += 1
            if stop is not None:
                self._stops.append(stop)
            self._result = text
            self.refresh()
        self.in_background(lambda: finish(work(apart(began_with), *costs)), finish)

    def optimize(self, stop: Event | None = None, **settings: Any) -> None:
        def search(plan: Plan, pricing: Pricing, device: Device) -> OptimizedPlan:
            best = optimize(plan, pricing, device=device, stop=stop, **settings)
            best.report._text()  # its slow parts are kept, so the explorer's lock is not held for them
            return best

        stop = stop or Event()
        self._start("Searching. You can go on working.", search, stop)

    def on_optimize(self, max_streams: int | None, seconds: float) -> None:
        if not self._running:
            self.optimize(max_streams=max_streams, seconds=seconds)

    def on_optimize_by_module(self, max_streams: int | None, max_scopes: int) -> None:
        if not self._running:
            self.optimize(by="module", max_streams=max_streams, max_scopes=max_scopes)

    def on_stop(self) -> None:
        with self.explorer.lock:
            for stop in self._stops:
                stop.set()
            if self._stops and isinstance(self._result, str):
                self._result = "Stopping. The best plan so far is being built."
                self.refresh()

    def on_use_edits(self, place: int) -> None:
        """Show the plan with the edits down to this one."""
        if isinstance(self._result, OptimizedPlan) and self._tried.get(place) is not self.session.plan:
            edited = self._result.report.edits[place].plan
            if edited is not None:
                self._tried[place] = predict(self.session.plan.graph, edited.given)
                self.explorer.show(self._tried[place])

    def on_rank_modes(self) -> None:
        if not self._running:
            graph_code = self.session.graph_code
            self._start("Simulating each mode.", partial(RankedModes, graph_code=graph_code))

    def on_use_optimum(self) -> None:
        if isinstance(self._result, OptimizedPlan):
            self.explorer.show(self._result)

    def on_use_mode(self, place: int) -> None:
        if isinstance(self._result, RankedModes) and self._tried.get(place) is not self.session.plan:
            self._tried[place] = self._result.plan_of(place, self.session.plan.graph)
            self.explorer.show(self._tried[place])
