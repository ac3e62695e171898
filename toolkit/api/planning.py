"""The two calls that make a plan."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from toolkit.api.arguments import as_graph, given_options
from toolkit.api.graph import Graph
from toolkit.api.plan import Plan, predict
from toolkit.errors import PlanError
from toolkit.files import PathLike
from toolkit.flow.rewriting import is_data_flow
from toolkit.options import Options
from toolkit.pipeline.recorded.reading import read_schedule

if TYPE_CHECKING:
    from toolkit.api.flow_plan import FlowPlan

ONE_PLAN_NEEDED = "A data-flow graph has a plan per process point. Pass one of them, as in plan['name']."


def plan(graph: Graph | PathLike, options: Options | None = None, **changes: Any) -> Plan | FlowPlan:
    """Predict GE's build of a graph. The keywords are the fields of `Options`.

    A data-flow graph gives the plans of the compute graphs in its process points, with the same views.

    >>> import toolkit as tk
    >>> graph = tk.Graph.from_dict({"name": "g", "nodes": [
    ...     {"name": "x", "type": "Data"},
    ...     {"name": "a", "type": "Relu", "inputs": ["x"]},
    ...     {"name": "b", "type": "Relu", "inputs": ["a"]}]})
    >>> tk.plan(graph, labels={"b": "side"}).events[["sender", "receiver"]].values.tolist()
    [['a', 'b']]
    """
    graph = as_graph(graph)
    given = given_options(options, changes)
    if is_data_flow(graph.data):
        from toolkit.api.flow_plan import plan_flow  # only for such a graph, as it takes time to import

        return plan_flow(graph, given)
    return predict(graph, given)


def plan_of_model(graph: Graph | PathLike, options: Options | None = None, **changes: Any) -> Plan:
    """Like `plan`, for a caller that cannot work with a data-flow graph."""
    predicted = plan(graph, options, **changes)
    if not isinstance(predicted, Plan):
        raise PlanError(ONE_PLAN_NEEDED)
    return predicted


def recorded(graph: Graph | PathLike) -> Plan | FlowPlan:
    """Read the streams and events that GE gave a graph, from its Build dump or compiled model.

    A flow model gives the plans of its sub-models.
    """
    graph = as_graph(graph)
    if is_data_flow(graph.data):
        from toolkit.api.flow_plan import recorded_flow

        return recorded_flow(graph)
    return recorded_of_model(graph)


def recorded_of_model(graph: Graph) -> Plan:
    """Like `recorded`, for a graph that is no data-flow graph."""
    return Plan(graph, read_schedule(graph.data), {})
