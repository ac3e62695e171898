"""The methods that hand a plan back to GE."""

from __future__ import annotations

from typing import TYPE_CHECKING

from toolkit.api.plan_views import PlanViews
from toolkit.files import PathLike, as_path

if TYPE_CHECKING:
    from toolkit.api.timing import CostsLike, Device, Numbers, Steps
    from toolkit.export.result import Export


class PlanExport(PlanViews):
    def export(
        self,
        path: PathLike,
        costs: CostsLike = None,
        device: Device | None = None,
        *,
        steps: Steps = None,
        overrides: Numbers | None = None,
        scale: Numbers | None = None,
        replace: bool = False,
    ) -> Export:
        """Write this plan's grouping in a form that GE takes, and return the steps to use it.

        The suffix picks the route: ``.py`` is a pass that sets labels, ``.air`` the labelled input graph, ``.cc`` or
        ``.cpp`` a C++ stream pass, and ``.csv`` a table that `labels` reads back.

        costs, device, steps, overrides, scale: as for `simulate`.
        replace: also replace a file that is not an earlier export. An input of the plan is never replaced.
        """
        from toolkit.analysis.optimize.baselines import Bench
        from toolkit.api import timing
        from toolkit.export.routes import export

        bench = Bench(self.graph.planner, timing.as_pricing(costs, steps, overrides, scale), timing.as_device(device))
        return export(bench, self.schedule, self.given.given, as_path(path), replace)

    def export_costs(self, path: PathLike, costs: CostsLike = None, device: Device | None = None) -> Export:
        """Write each operator's cost as the CSV file that `mode_profile`, and GE's weighted mode, read."""
        from toolkit.analysis.optimize.baselines import mode_profile_of
        from toolkit.api import timing
        from toolkit.export.mode_costs import write_mode_profile

        priced, join = timing.as_pricing(costs).apply(self.schedule, timing.as_device(device))
        inputs = [*self.schedule.input_files, *(join.profile.files if join else ())]
        return write_mode_profile(mode_profile_of(self.schedule, priced), as_path(path), inputs)
