"""The screen for each kind of subject."""

from typing import Any

from toolkit.analysis.costs.pricing import Pricing
from toolkit.api import timing
from toolkit.api.arguments import as_graph
from toolkit.api.flow_plan import FlowPlan
from toolkit.api.graph import Graph
from toolkit.api.plan import Plan
from toolkit.api.planning import plan, recorded
from toolkit.files import PathLike
from toolkit.pipeline.intake import is_assigned
from toolkit.ui.choosing.flow_explorer import FlowExplorer
from toolkit.ui.explorer.plan_explorer import Explorer
from toolkit.ui.explorer.session import Session
from toolkit.ui.reproduction import graph_lines


def _first_plan(graph: Graph, options: dict[str, Any]) -> Plan | FlowPlan:
    """What GE did comes before any prediction, unless options ask for one."""
    return recorded(graph) if is_assigned(graph.data) and not options else plan(graph, **options)


def open_explorer(
    subject: Graph | Plan | FlowPlan | PathLike, pricing: Pricing, device: timing.Device, options: dict[str, Any]
) -> Explorer | FlowExplorer:
    if isinstance(subject, Plan | FlowPlan):
        start = subject.replan(**options) if options else subject
    else:
        start = _first_plan(as_graph(subject), options)
    if isinstance(start, FlowPlan):
        return FlowExplorer(start, pricing, device)
    graph_code = () if isinstance(subject, Graph | Plan) else graph_lines(start.graph.data)
    return Explorer(Session(start, pricing, device, graph_code))
