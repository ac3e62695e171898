"""The choice of a process point of a data-flow graph."""

from typing import Any

import ipywidgets as widgets

from toolkit.analysis.costs.pricing import Pricing
from toolkit.api import timing
from toolkit.api.flow_plan import FlowPlan
from toolkit.api.graph import Graph
from toolkit.errors import ToolkitError
from toolkit.ui.choosing.chooser import LABEL_STYLE, Chooser
from toolkit.ui.explorer.flow_batching import BatchSettings
from toolkit.ui.explorer.flow_overview import flow_overview
from toolkit.ui.explorer.plan_explorer import Explorer
from toolkit.ui.explorer.session import Session
from toolkit.ui.reproduction import process_point_lines

THE_FLOW = ""
"""In the menu of process points. A Dropdown takes None for no choice."""
THE_DEVICES = "<devices and queues>"


class FlowExplorer(Chooser):
    """Set `process_point.value` to a compute graph's name, or to "" for the flow and its batches."""

    def __init__(self, plans: FlowPlan, pricing: Pricing, device: timing.Device) -> None:
        self.plans = plans
        self._pricing = pricing
        self._device = device
        self._explorers: dict[str, Explorer] = {}
        self._batches: BatchSettings | None = None
        self._overview: widgets.HTML | None = None
        choices = [*((name, name) for name in plans), ("the devices and queues", THE_DEVICES)]
        if not plans.is_flow_model:
            choices.append(("the flow and its batches", THE_FLOW))
        self.process_point = widgets.Dropdown(options=choices, description="Process point", style=LABEL_STYLE)
        super().__init__(self.process_point)
        self._open()
        self.process_point.observe(self._open, "value")

    def __repr__(self) -> str:
        return f"<Explorer of the data-flow graph {self.plans.graph.name!r}>"

    @property
    def graph(self) -> Graph:
        """The data-flow graph, with the batches as they have been edited."""
        return self.plans.graph if self._batches is None else self._batches.graph

    @property
    def has_work(self) -> bool:
        return self.graph is not self.plans.graph or any(each.has_work for each in self._explorers.values())

    def use_costs(self, costs: timing.CostsLike = None, device: timing.Device | None = None, **settings: Any) -> None:
        """Give other costs to the compute graph in view, and to each that is chosen from now on."""
        pricing = timing.as_pricing(costs, **settings)
        device = timing.as_device(device or self._device)
        if self.explorer is not None:
            self.explorer.use_costs(pricing, device)
        self._pricing = pricing
        self._device = device

    def _kept_aside(self) -> list[widgets.Widget | None]:
        return [*self._explorers.values(), self._batches, self._overview]

    def _explorer_of(self, name: str) -> Explorer:
        if name not in self._explorers:
            graph_code = process_point_lines(self.plans.graph.data, name)
            self._explorers[name] = Explorer(Session(self.plans[name], self._pricing, self._device, graph_code))
        explorer = self._explorers[name]
        if (explorer.session.pricing, explorer.session.device) != (self._pricing, self._device):
            explorer.use_costs(self._pricing, self._device)
        return explorer

    def _open(self, _: Any = None) -> None:
        name = self.process_point.value
        try:
            if name is None:
                self.process_point.value = THE_DEVICES if self.plans.is_flow_model else THE_FLOW
            elif name == THE_DEVICES:
                self._overview = self._overview or flow_overview(self.plans)
                self._show(self._overview, "")
            elif name == THE_FLOW:
                self._batches = self._batches or BatchSettings(self.plans.graph)
                self._show(self._batches, "")
            else:
                self.explorer = self._explorer_of(name)
                self._show(self.explorer, "")
        except ToolkitError as error:
            self._refuse(error)
