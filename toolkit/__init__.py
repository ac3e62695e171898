"""Show, explain, predict and improve how GE partitions a graph, assigns streams and inserts events.

Names are imported on first use, so that the command line starts without numba and pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from toolkit.errors import FormatError, GraphError, OptionError, PlanError, ProfileError, ToolkitError
from toolkit.options import Options

if TYPE_CHECKING:
    from toolkit.api import flow as dataflow
    from toolkit.api import samples
    from toolkit.api.clusters import Clusters
    from toolkit.api.comparing import compare
    from toolkit.api.graph import Graph
    from toolkit.api.loading import info, list_dumps, load, load_profile
    from toolkit.api.optimizing import optimize, rank_modes
    from toolkit.api.plan import Plan
    from toolkit.api.planning import plan, recorded
    from toolkit.api.sweeping import sweep
    from toolkit.api.timing import Device
    from toolkit.ui.choosing.opening import explore
    from toolkit.ui.report.page import report

_MODULES = {"dataflow": "api.flow", "samples": "api.samples"}
_HOMES = {
    "Clusters": "api.clusters",
    "Device": "api.timing",
    "Graph": "api.graph",
    "Plan": "api.plan",
    "compare": "api.comparing",
    "explore": "ui.choosing.opening",
    "info": "api.loading",
    "list_dumps": "api.loading",
    "load": "api.loading",
    "load_profile": "api.loading",
    "optimize": "api.optimizing",
    "plan": "api.planning",
    "rank_modes": "api.optimizing",
    "recorded": "api.planning",
    "report": "ui.report.page",
    "sweep": "api.sweeping",
}

__all__ = [
    "Clusters",
    "Device",
    "FormatError",
    "Graph",
    "GraphError",
    "OptionError",
    "Options",
    "Plan",
    "PlanError",
    "ProfileError",
    "ToolkitError",
    "compare",
    "dataflow",
    "explore",
    "info",
    "list_dumps",
    "load",
    "load_profile",
    "optimize",
    "plan",
    "rank_modes",
    "recorded",
    "report",
    "samples",
    "sweep",
]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"toolkit.{_MODULES[name]}")
    if name in _HOMES:
        return getattr(import_module(f"toolkit.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'toolkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
