"""What an explorer shows, without its widgets: the plan, its baseline, and the way back."""

from collections import deque
from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any

import pandas as pd

from toolkit.analysis.costs.pricing import Pricing
from toolkit.analysis.optimize.labelling import names_to_label
from toolkit.api.arguments import given_options
from toolkit.api.comparing import Comparison, compare
from toolkit.api.diagnosing import diagnose
from toolkit.api.graph import Graph
from toolkit.api.plan import Plan
from toolkit.api.planning import plan_of_model, recorded_of_model
from toolkit.api.timing import Device
from toolkit.errors import OptionError, ToolkitError
from toolkit.graph.arrays import NONE, ints
from toolkit.pipeline.intake import is_assigned
from toolkit.ui import reproduction
from toolkit.ui.subject_costs import gear_rows

UNDO_STEPS = 30


class Examined:
    """A plan, with what has been worked out about it so far."""

    def __init__(self, plan: Plan, pricing: Pricing, device: Device) -> None:
        self.plan = plan
        self.run = plan.simulate(pricing, device)
        self._costs = pricing, device
        self.diagnosis: pd.DataFrame | None = None
        self.has_tried_remedies = False

    def diagnose(self, try_remedies: bool) -> pd.DataFrame:
        """Any thread may call it."""
        if self.diagnosis is None or (try_remedies and not self.has_tried_remedies):
            diagnosis = diagnose(apart(self.plan), *self._costs, try_remedies=try_remedies)
            if not self.has_tried_remedies or self.diagnosis is None:
                self.diagnosis = diagnosis
                self.has_tried_remedies = try_remedies or diagnosis.empty
        return self.diagnosis

    @cached_property
    def gears(self) -> pd.DataFrame:
        return gear_rows(self.plan, *self._costs)

    @cached_property
    def findings(self) -> pd.DataFrame:
        return self.plan.verify()


def apart(plan: Plan) -> Plan:
    """Return the plan on a graph with a planner of its own, which another thread can use."""
    twin = copy(plan)
    twin.graph = Graph(plan.graph.data)
    return twin


class Session:
    """A method that raises leaves everything as it was."""

    def __init__(self, start: Plan, pricing: Pricing, device: Device, graph_code: Sequence[str] = ()) -> None:
        self.pricing = pricing
        self.device = device
        self.own_graph_code = graph_code
        """Empty if the caller has the graph already."""
        self.now = self._examine(start)
        self.baselines = {"recorded" if start.is_recorded else "as opened": self.now}
        if is_assigned(start.graph.data) and not start.is_recorded:
            self.baselines = {"recorded": self._examine(recorded_of_model(start.graph)), **self.baselines}
        self.baseline_name = next(iter(self.baselines))
        self.history: deque[Plan] = deque(maxlen=UNDO_STEPS)
        sources = start.schedule.option_sources
        self._unasked = {name: getattr(start.options, name) for name in sources if sources[name] != "call"}
        self._comparison: Comparison | None = None

    def _examine(self, plan: Plan) -> Examined:
        return Examined(plan, self.pricing, self.device)

    @property
    def plan(self) -> Plan:
        return self.now.plan

    @property
    def baseline(self) -> Examined:
        return self.baselines[self.baseline_name]

    @property
    def is_at_baseline(self) -> bool:
        return self.plan is self.baseline.plan

    @property
    def comparison(self) -> Comparison:
        kept = self._comparison
        if kept is None or kept.before is not self.baseline.plan or kept.after is not self.plan:
            kept = self._comparison = compare(self.baseline.plan, self.plan, self.pricing, self.device)
        return kept

    @cached_property
    def recorded(self) -> Plan | None:
        """What GE did, if the file records it."""
        return self.baselines["recorded"].plan if "recorded" in self.baselines else None

    @cached_property
    def prediction_differs(self) -> bool:
        """With no option changed, the prediction is not the recorded plan."""
        try:
            return self.recorded is not None and not compare(self.recorded, self.recorded.replan()).same
        except ToolkitError:
            return False

    def is_current(self, comparison: Comparison) -> bool:
        return comparison is self._comparison

    @cached_property
    def graph_code(self) -> Sequence[str]:
        """The statements that define `graph`."""
        return self.own_graph_code or reproduction.graph_lines(self.plan.graph.data)

    def adopt(self, plan: Plan) -> None:
        if plan is not self.plan:
            examined = self._examine(plan)
            self.history.append(self.plan)
            self.now = examined

    def change(self, changes: Mapping[str, Any]) -> None:
        """An option that returns to the value it had without being passed is no longer passed."""
        given = self.plan.given.given | given_options(None, changes)
        needed = {name: value for name, value in given.items() if self._unasked.get(name, ...) != value}
        self.adopt(plan_of_model(self.plan.graph, **needed))

    def _names_to_label(self, pattern: str) -> list[str]:
        """A kernel's name stands for all its members, as a label on only one would cut it."""
        schedule = self.plan.schedule
        node = schedule.names.get(pattern)
        if node == NONE or schedule.names.shown[node] != pattern:
            return [pattern]
        return names_to_label(schedule, ints([node]))[0] or [pattern]

    def label(self, pattern: str, label: str | None) -> None:
        """Put this label last, where it wins. None takes back the pattern's, or else the file's."""
        before = self.plan.options.labels
        labels = dict(before)
        for name in self._names_to_label(pattern):
            had_one = labels.pop(name, None)
            if label or not had_one:
                labels[name] = label or None
        if list(labels.items()) != list(before.items()):
            self.change({"labels": labels})

    def undo(self) -> None:
        if self.history:
            self.now = self._examine(self.history[-1])
            self.history.pop()

    def pin(self, plan: Plan | None = None) -> None:
        if plan is not None and not isinstance(plan, Plan):
            raise OptionError(f"A baseline is a plan, from tk.plan or tk.recorded; found {type(plan).__name__}.")
        name = f"pinned {sum(name.startswith('pinned') for name in self.baselines) + 1}"
        self.baselines[name] = self.now if plan is None else self._examine(plan)
        self.baseline_name = name

    def use_costs(self, pricing: Pricing, device: Device) -> None:
        """Time the same plans again. The options, baselines and history stay."""
        now = Examined(self.plan, pricing, device)
        self.baselines = {
            name: now if kept.plan is now.plan else Examined(kept.plan, pricing, device)
            for name, kept in self.baselines.items()
        }
        self.now = now
        self.pricing = pricing
        self.device = device
        self._comparison = None
