"""The methods that hand a plan back to GE."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from toolkit.api.plan_views import PlanViews
from toolkit.files import PathLike, as_path
from toolkit.formats.mode_profile import read_mode_profile
from toolkit.pipeline.schedule import Schedule

if TYPE_CHECKING:
    from toolkit.analysis.optimize.baselines import Bench
    from toolkit.api.timing import CostsLike, Device, Numbers, Steps
    from toolkit.export.result import Export


class PlanExport(PlanViews):
    _searched_from: Mapping[str, Any] | None = None
    """The options of the plan that a search started from, if this plan is its result."""

    def _bench(
        self, costs: CostsLike, device: Device | None, steps: Steps, overrides: Numbers | None, scale: Numbers | None
    ) -> Bench:
        from toolkit.analysis.optimize.baselines import Bench
        from toolkit.api import timing

        return Bench(self.graph.planner, timing.as_pricing(costs, steps, overrides, scale), timing.as_device(device))

    def _with_cost_files(self, bench: Bench) -> Schedule:
        """The profile of this call is an input too."""
        files = bench.pricing.profile.files if bench.pricing.profile else ()
        return dataclasses.replace(self.schedule, cost_files=(*self.schedule.cost_files, *files))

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
        """Write this plan's grouping in a form that GE takes. Return the steps to use it, and its simulated time.

        The suffix picks the route: ``.py`` is a pass that sets labels, ``.air`` the labelled input graph, ``.cc`` or
        ``.cpp`` a C++ stream pass, and ``.csv`` a table that `labels` reads back. Your own labels are always written.
        Those of a search or a mode are left out unless they gain time as written.

        costs, device, steps, overrides, scale: as for `simulate`. An optimised plan defaults to those of its search.
        replace: also replace a file that is not an earlier export. An input of the plan is never replaced.
        """
        from toolkit.export.choice import Request
        from toolkit.export.routes import export
        from toolkit.views.caveats import caveats

        target, bench = as_path(path), self._bench(costs, device, steps, overrides, scale)
        predict = partial(self.graph.planner.plan, read_profile=read_mode_profile)
        request = Request(self._with_cost_files(bench), self.given.given, self._searched_from, bench, predict, caveats)
        return export(request, target, replace)

    def export_costs(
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
        """Write each operator's cost as the CSV file that `mode_profile`, and GE's weighted mode, read.

        The arguments are as for `export`.
        """
        from toolkit.export.mode_costs import write_mode_profile

        target, bench = as_path(path), self._bench(costs, device, steps, overrides, scale)
        priced, _ = bench.pricing.apply(self.schedule, bench.device)
        return write_mode_profile(self._with_cost_files(bench), priced, target, replace)
