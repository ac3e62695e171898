"""What an explorer shows, without its widgets: the plan, its baseline, and the way back."""

from collections import deque
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import pandas as pd

from toolkit.analysis.costs.pricing import Pricing
from toolkit.api import timing
from toolkit.api.comparing import Comparison, compare
from toolkit.api.graph import Graph
from toolkit.api.plan import Plan, given_options, plan, recorded
from toolkit.errors import OptionError
from toolkit.pipeline.intake import is_assigned

UNDO_STEPS = 30


class Examined:
    """A plan, with what has been worked out about it so far."""

    def __init__(self, plan: Plan, pricing: Pricing, device: timing.Device) -> None:
        self.plan, self.run = plan, plan.simulate(pricing, device)

    @cached_property
    def findings(self) -> pd.DataFrame:
        return self.plan.verify()


def apart(found: Plan) -> Plan:
    """Return the plan on a graph with a planner of its own, which another thread can use."""
    return Plan(Graph(found.graph.data), found.schedule, found.given.given)


class Session:
    """A method that raises leaves everything as it was."""

    def __init__(self, start: Plan, costs: timing.CostsLike, device: timing.Device | None, source: str) -> None:
        self.pricing, self.device = timing.as_pricing(costs), timing.as_device(device)
        self.source = source
        """Python for the graph."""
        self.now = self._examine(start)
        self.baselines = {"recorded" if start.is_recorded else "as opened": self.now}
        if is_assigned(start.graph.data) and not start.is_recorded:
            self.baselines = {"recorded": self._examine(recorded(start.graph)), **self.baselines}
        self.baseline_name = next(iter(self.baselines))
        self.history: deque[Plan] = deque(maxlen=UNDO_STEPS)
        sources = start.schedule.option_sources
        self._unasked = {name: getattr(start.options, name) for name in sources if sources[name] != "call"}
        self._comparison: Comparison | None = None

    def _examine(self, found: Plan) -> Examined:
        return Examined(found, self.pricing, self.device)

    @property
    def plan(self) -> Plan:
        return self.now.plan

    @property
    def baseline(self) -> Examined:
        return self.baselines[self.baseline_name]

    @property
    def comparison(self) -> Comparison:
        kept = self._comparison
        if kept is None or kept.before is not self.baseline.plan or kept.after is not self.plan:
            kept = self._comparison = compare(self.baseline.plan, self.plan, self.pricing, self.device)
        return kept

    def adopt(self, found: Plan) -> None:
        examined = self._examine(found)
        self.history.append(self.plan)
        self.now = examined

    def change(self, changes: Mapping[str, Any]) -> None:
        """An option that returns to the value it had without being passed is no longer passed."""
        given = self.plan.given.given | given_options(None, changes)
        needed = {name: value for name, value in given.items() if self._unasked.get(name, ...) != value}
        self.adopt(plan(self.plan.graph, **needed))

    def labels_with(self, pattern: str, label: str | None) -> dict[str, str | None]:
        """Return the labels with this one last, where it wins. None takes back the pattern's, or else the file's."""
        labels = dict(self.plan.options.labels)
        had_one = labels.pop(pattern, None)
        return labels if had_one and not label else labels | {pattern: label or None}

    def undo(self) -> None:
        if self.history:
            self.now = self._examine(self.history.pop())

    def pin(self, found: Plan | None = None) -> None:
        if found is not None and not isinstance(found, Plan):
            raise OptionError(f"A baseline is a plan, from tk.plan or tk.recorded; found {type(found).__name__}.")
        name = f"pinned {sum(name.startswith('pinned') for name in self.baselines) + 1}"
        self.baselines[name] = self.now if found is None else self._examine(found)
        self.baseline_name = name
