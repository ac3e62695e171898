"""The call that opens an explorer."""

from __future__ import annotations

from typing import Any, cast

from toolkit.api import timing
from toolkit.api.graph import Graph
from toolkit.api.plan import Plan
from toolkit.api.profile import Profile, refuse_plan_arguments
from toolkit.files import PathLike
from toolkit.ui.choosing.picker import Picker
from toolkit.ui.choosing.screens import open_explorer
from toolkit.ui.explorer.plan_explorer import Explorer
from toolkit.ui.profile_screen.screen import ProfileExplorer, profile_alone
from toolkit.ui.subject_costs import costs_for


def explore(
    graph: Graph | Plan | Profile | PathLike | None = None,
    costs: timing.CostsLike = None,
    device: timing.Device | None = None,
    *,
    steps: timing.Steps = None,
    overrides: timing.Numbers | None = None,
    scale: timing.Numbers | None = None,
    gear: timing.GearLike = None,
    input_shapes: timing.InputShapes | None = None,
    **options: Any,
) -> Explorer:
    """Open the explorer on a graph, a file, a plan or a profile. The other keywords are the options to start from.

    costs, device, steps, overrides, scale, gear, input_shapes: as for `Plan.simulate`.
    An optimised plan brings its own.

    With no graph it offers the samples and the user's files; on a data-flow graph, the process points. Either
    widget has the attributes of the explorer that it shows.

    >>> import toolkit as tk
    >>> explorer = tk.explore(tk.samples.load("training"))
    >>> explorer.controls["single_stream"].value = True
    >>> print(explorer.script)
    import toolkit as tk
    <BLANKLINE>
    graph = tk.samples.load('training')
    plan = tk.plan(graph, single_stream=True)
    run = plan.simulate()
    """
    if (profile := profile_alone(graph)) is not None:
        refuse_plan_arguments(costs, device, steps, overrides, scale, gear, input_shapes, options or None)
        return cast(Explorer, ProfileExplorer(profile))
    assert not isinstance(graph, Profile)
    pricing, device = costs_for(graph, costs, device, steps, overrides, scale, gear, input_shapes)
    widget = Picker(pricing, device, options) if graph is None else open_explorer(graph, pricing, device, options)
    return cast(Explorer, widget)
