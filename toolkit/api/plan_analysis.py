"""The methods that explain, verify and time a plan."""

from toolkit.api import timing
from toolkit.api.plan_views import PlanViews


class PlanAnalysis(PlanViews):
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
        steps: the profile's steps to use; by default all.
        overrides, scale: microseconds, and factors, by node name, glob or operator type.

        >>> import toolkit as tk
        >>> graph = tk.Graph.from_dict({"name": "g", "nodes": [
        ...     {"name": "a", "type": "Relu"}, {"name": "b", "type": "Relu", "inputs": ["a"]}]})
        >>> tk.plan(graph).simulate({"a": 10, "b": 30}, scale={"b": 0.5}).makespan_us
        25.0
        """
        pricing = timing.as_pricing(costs, steps, overrides, scale)
        return timing.simulate(self.schedule, pricing, timing.as_device(device))
