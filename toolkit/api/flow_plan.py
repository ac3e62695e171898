"""The plans of the compute graphs in a data-flow graph or a flow model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from toolkit.api.arguments import given_options
from toolkit.api.catalogued import Catalogued
from toolkit.api.graph import Graph
from toolkit.api.plan import Plan, predict
from toolkit.errors import GraphError, PlanError, did_you_mean
from toolkit.flow import bodies, planning
from toolkit.flow.compiler import Flow, compile_flow
from toolkit.formats.ge.om.compiled import FlowModel, flow_model_of
from toolkit.notes import notes_table
from toolkit.options import Options
from toolkit.pipeline.recorded.reading import read_schedule
from toolkit.views import event_nodes
from toolkit.views.catalogue import PLAN_VIEWS, View
from toolkit.views.catalogue.flow import FLOW_VIEWS
from toolkit.views.tables import flow_tables
from toolkit.views.text import flow_summary
from toolkit.views.text.summary import Summary

if TYPE_CHECKING:
    from toolkit.views.pictures.dot import Picture


class _NeedsOnePlan(PlanError, AttributeError):
    """Also an AttributeError, so that `getattr` with a default and completion keep working."""


class FlowPlan(Catalogued, views=(*PLAN_VIEWS, *FLOW_VIEWS)):
    """One plan per compute graph. A plan's views start with a `process_point` column; `plans[name]` is a `Plan`.

    Where `given` is None, the plans are those that a flow model records.
    """

    def __init__(
        self,
        graph: Graph,
        flow: Flow | FlowModel,
        given: Mapping[str, Any] | None,
        graphs: Mapping[str, Graph] | None = None,
    ) -> None:
        self.graph = graph
        self.given = Options(**given or {})
        self.is_recorded = given is None
        self.is_flow_model = isinstance(flow, FlowModel)
        self._flow = flow
        graphs = graphs or {name: Graph(body) for name, body in bodies.compute_graphs(flow).items()}
        data = {name: body.data for name, body in graphs.items()}
        if self.is_recorded:
            self._plans = {name: Plan(body, read_schedule(body.data), {}) for name, body in graphs.items()}
        else:
            shares = planning.share_options(graph.data.place, data, self.given.given)
            self._plans = {name: predict(body, given_options(None, shares[name])) for name, body in graphs.items()}
        self._notes = tuple(planning.planning_notes(graph.data, flow, data))

    def __getitem__(self, process_point: str) -> Plan:
        if not isinstance(process_point, str) or process_point not in self._plans:
            hint = (
                did_you_mean(str(process_point), self._plans)
                or f" These process points run one: {list(self._plans)[:10]}."
            )
            raise GraphError(f"{self.graph.data.place}: No process point {process_point!r} runs a compute graph.{hint}")
        return self._plans[process_point]

    def __iter__(self) -> Iterator[str]:
        return iter(self._plans)

    def __len__(self) -> int:
        return len(self._plans)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and (name == "schedule" or name in dir(Plan)):
            example = next(iter(self._plans), "name")
            raise _NeedsOnePlan(
                f"A data-flow graph has one plan per compute graph. Pick one, as in plans[{example!r}]."
            )
        raise AttributeError(f"'FlowPlan' object has no attribute {name!r}")

    def _table(self, view: View) -> pd.DataFrame:
        if view in FLOW_VIEWS:
            return view.table(self._flow)
        if self._plans:
            return flow_tables.by_process_point({name: view.table(one.schedule) for name, one in self._plans.items()})
        blank = predict(Graph.from_dict({"name": "blank", "nodes": [{"name": "x", "type": "Data"}]}), {})
        return flow_tables.by_process_point({None: view.table(blank.schedule).head(0)})

    @property
    def notes(self) -> pd.DataFrame:
        """One row per note. Those on the data-flow graph itself come first, without a process point."""
        own: dict[str | None, pd.DataFrame] = {None: notes_table(self._notes)}
        return flow_tables.by_process_point(own | {name: one.notes for name, one in self._plans.items()})

    def verify(self) -> pd.DataFrame:
        """Return the findings of all plans; empty when they are safe."""
        return self.findings

    def explain(self, node: str) -> Any:
        """Explain a node that only one compute graph has."""
        holders = [name for name, one in self._plans.items() if event_nodes.locate(one.schedule, str(node))]
        if len(holders) != 1:
            names = (name for one in self._plans.values() for name in one.schedule.names.shown)
            hint = f" Write '{holders[0]}::{node}'." if holders else did_you_mean(str(node), names)
            raise GraphError(f"{self.graph.data.place}: {len(holders)} compute graphs have a node {node!r}.{hint}")
        return self._plans[holders[0]].explain(node)

    def replan(self, options: Options | None = None, **changes: Any) -> FlowPlan:
        """Predict new plans with these options replaced."""
        given = {**self.given.given, **given_options(options, changes)}
        return FlowPlan(self.graph, self._flow, given, {name: one.graph for name, one in self._plans.items()})

    def draw(self) -> Picture:
        """Draw the data-flow graph. `plans[name].draw()` draws one compute graph."""
        from toolkit.views.pictures import flow_drawing, flow_model_drawing

        if isinstance(self._flow, FlowModel):
            return flow_model_drawing.draw(self.graph.data, self._flow)
        return flow_drawing.draw(self._flow)

    @cached_property
    def _summary(self) -> Summary:
        summaries = {name: one.summary() for name, one in self._plans.items()}
        owner = "flow model" if self.is_flow_model else "data-flow graph"
        title = f"{'Recorded' if self.is_recorded else 'Predicted'} plans of the {owner} {self.graph.name!r}"
        return flow_summary.summary(title, summaries, flow_tables.placements(self._flow), self._notes)

    def summary(self) -> Summary:
        """Return the counts of all plans added up, which display with a line per compute graph."""
        return self._summary

    def __repr__(self) -> str:
        return repr(self._summary)

    def _repr_html_(self) -> str:
        return self._summary._repr_html_()


def plan_flow(graph: Graph, options: dict[str, Any]) -> FlowPlan:
    """Plan each compute graph of a data-flow graph. `tk.plan` calls this."""
    return FlowPlan(graph, flow_model_of(graph.data) or compile_flow(graph.data, {}, files_required=False), options)


def recorded_flow(graph: Graph) -> FlowPlan:
    """Read the plan of each sub-model of a flow model. `tk.recorded` calls this."""
    flow_model = flow_model_of(graph.data)
    if flow_model is None:
        raise PlanError(f"{graph.data.place}: a data-flow graph records no streams. Predict them with tk.plan.")
    return FlowPlan(graph, flow_model, None)
