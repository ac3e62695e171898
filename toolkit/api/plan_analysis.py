"""The methods that explain, verify and time a plan. Each imports what it needs, so that a first plan starts sooner."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, overload

import pandas as pd

from toolkit.analysis.precedence import precedence_of
from toolkit.api.plan_views import PlanViews
from toolkit.errors import OptionError, ToolkitError
from toolkit.graph.arrays import NONE

if TYPE_CHECKING:
    from toolkit.analysis.compare.difference import Difference
    from toolkit.api import timing
    from toolkit.views.explanation import Explanation
    from toolkit.views.order_views import PairExplanation


class PlanAnalysis(PlanViews):
    @cached_property
    def _against_prediction(self) -> Difference | ToolkitError:
        from toolkit.analysis.compare.difference import Difference

        try:
            return Difference(self.schedule, self.replan().schedule)  # type: ignore[attr-defined]
        except ToolkitError as error:
            return error

    @overload
    def explain(self, node: str) -> Explanation: ...

    @overload
    def explain(
        self,
        node: str,
        other: str,
        costs: timing.CostsLike = None,
        device: timing.Device | None = None,
        *,
        steps: timing.Steps = None,
        overrides: timing.Numbers | None = None,
        scale: timing.Numbers | None = None,
    ) -> PairExplanation: ...

    def explain(
        self,
        node: str,
        other: str | None = None,
        costs: timing.CostsLike = None,
        device: timing.Device | None = None,
        *,
        steps: timing.Steps = None,
        overrides: timing.Numbers | None = None,
        scale: timing.Numbers | None = None,
    ) -> Explanation | PairExplanation:
        """Say why a node is static or dynamic, on its engine, partition and stream, and what would move it.

        Of two nodes, say whether and how the plan orders them, and why they do not overlap when simulated with `costs`.

        >>> import toolkit as tk
        >>> plan = tk.plan(tk.samples.load("training"))
        >>> plan.explain("embed/MatMul", "head/MatMul").reason
        'dependency'
        """
        from toolkit.analysis.verify import pair_order
        from toolkit.views import event_nodes, explanation, order_views

        place = event_nodes.find(self.schedule, node)
        row = place.node
        if other is not None:
            other_row = event_nodes.find(self.schedule, other).node
            if other_row == row:
                name = self.schedule.names.shown[row]
                raise OptionError(f"explain: {name!r} is given twice. Pass one node, or two different ones.")
            run = self.simulate(costs, device, steps=steps, overrides=overrides, scale=scale).data
            relation = pair_order.relate(precedence_of(self.schedule), run, row, other_row)
            return order_views.PairExplanation(run, relation)
        of_node = self._explain_node(row)
        return of_node if place.event == NONE else explanation.as_event_node(of_node, self.schedule, node, place)

    def _explain_node(self, row: int) -> Explanation:
        from toolkit.views import explanation

        if not self.is_recorded:
            return explanation.explain(self.schedule, row)
        if isinstance(found := self._against_prediction, ToolkitError):
            return explanation.explain(self.schedule, row, f"There is none to give reasons, as it fails: {found}")
        return explanation.explain_recorded(found, row)

    def verify(self) -> pd.DataFrame:
        """Return one row per race, deadlock, event with one end, or limit exceeded. It is empty if the plan is safe."""
        from toolkit.analysis.verify import safety
        from toolkit.views import order_views

        return order_views.findings(self.schedule, safety.findings(precedence_of(self.schedule)))

    def simulate(
        self,
        costs: timing.CostsLike = None,
        device: timing.Device | None = None,
        *,
        steps: timing.Steps = None,
        overrides: timing.Numbers | None = None,
        scale: timing.Numbers | None = None,
    ) -> timing.Run:
        """Simulate one step. A node that `costs` leaves out has its own cost, or else an estimate.

        costs: a profile or its path, or microseconds by node name.
        steps: the profile's steps to use; by default all but a warm-up.
        overrides, scale: microseconds, and factors, by node name, glob or operator type.

        >>> import toolkit as tk
        >>> graph = tk.Graph.from_dict({"name": "g", "nodes": [
        ...     {"name": "a", "type": "Relu"}, {"name": "b", "type": "Relu", "inputs": ["a"]}]})
        >>> tk.plan(graph).simulate({"a": 10, "b": 30}, scale={"b": 0.5}).makespan_us
        25.0
        """
        from toolkit.api import timing

        pricing = timing.as_pricing(costs, steps, overrides, scale)
        return timing.simulate(self.schedule, pricing, timing.as_device(device))
