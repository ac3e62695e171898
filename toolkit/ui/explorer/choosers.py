"""Widgets that choose what an explorer is opened on: a sample or file, or a process point of a data-flow graph."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from toolkit.analysis.costs.pricing import Pricing
from toolkit.api import samples, timing
from toolkit.api.arguments import as_graph
from toolkit.api.flow_plan import FlowPlan
from toolkit.api.graph import Graph
from toolkit.api.loading import load_profile
from toolkit.api.plan import Plan
from toolkit.api.planning import plan, recorded
from toolkit.errors import ToolkitError
from toolkit.files import PathLike, as_path
from toolkit.formats.ge import dump_folder
from toolkit.pipeline.intake import is_assigned
from toolkit.ui.assets import prose
from toolkit.ui.explorer.file_browser import FileBrowser
from toolkit.ui.explorer.flow_batching import BatchSettings
from toolkit.ui.explorer.flow_overview import flow_overview
from toolkit.ui.explorer.page_setup import PageSetup
from toolkit.ui.explorer.plan_explorer import Explorer
from toolkit.ui.explorer.session import Session
from toolkit.ui.reproduction import graph_lines, process_point_lines
from toolkit.words import counted

THE_FLOW = ""
"""In the menu of process points. A Dropdown takes None for no choice."""
THE_DEVICES = "<devices and queues>"

_GRAPH_SUFFIXES = (".txt", ".pbtxt", ".om", ".air", ".onnx", ".json", ".gz")
_FILES_OFFERED = 200
_STYLE = {"description_width": "initial"}


def _files_here(*suffixes: str) -> list[str]:
    names = (file.name for file in Path().glob("[!.]*") if file.suffix.lower() in suffixes)
    return sorted(islice(names, _FILES_OFFERED))


def _version(path: str) -> tuple[str, int]:
    """Tell a file from another, and from itself once it has changed."""
    file = as_path(path)
    return os.path.realpath(file), file.stat().st_mtime_ns if os.path.exists(file) else 0  # noqa: PTH110 (long names)


def _close(widget: widgets.Widget) -> None:
    if isinstance(widget, Explorer):
        widget.stop()
    for child in getattr(widget, "children", ()):
        _close(child)
    widget.close()


class _Chooser(widgets.VBox):
    """A row of choices above `explorer`, whose attributes it shares."""

    explorer: Any = None

    def __init__(self, *choices: widgets.Widget) -> None:
        self.status = widgets.HTML(_dom_classes=["tk-quiet"])
        row = widgets.HBox(choices, layout={"flex_flow": "row wrap", "grid_gap": "0 6px"})
        self._top = [PageSetup(), row, self.status]
        super().__init__(self._top, _dom_classes=["tk", "tk-picker"])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or self.explorer is None:
            raise AttributeError(name)
        return getattr(self.explorer, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("selection", "view", "module"):
            setattr(self.explorer, name, value)
        else:
            super().__setattr__(name, value)

    def _show(self, widget: widgets.Widget, status: str) -> None:
        self.children = [*self._top, widget]
        self.status.value = prose(status)

    def _refuse(self, error: ToolkitError) -> None:
        self.status.value = f'<div class="tk-message" role="alert"><b>Not opened.</b> {prose(str(error))}</div>'


class FlowExplorer(_Chooser):
    """Set `process_point.value` to a compute graph's name, or to "" for the flow and its batches."""

    def __init__(self, plans: FlowPlan, pricing: Pricing, device: timing.Device) -> None:
        self.plans = plans
        self._pricing = pricing
        self._device = device
        self._explorers: dict[str, Explorer] = {}
        self._batches: BatchSettings | None = None
        choices = [*((name, name) for name in plans), ("the devices and queues", THE_DEVICES)]
        if not plans.is_flow_model:
            choices.append(("the flow and its batches", THE_FLOW))
        self.process_point = widgets.Dropdown(options=choices, description="Process point", style=_STYLE)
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
                self._show(flow_overview(self.plans), "")
            elif name == THE_FLOW:
                self._batches = self._batches or BatchSettings(self.plans.graph)
                self._show(self._batches, "")
            else:
                self.explorer = self._explorer_of(name)
                self._show(self.explorer, "")
        except ToolkitError as error:
            self._refuse(error)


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


class Picker(_Chooser):
    """Set `sample.value` or `file.value`, and `profile.value`. It starts on the first sample.

    For a folder, `dump.value` and `stage.value` choose among its graphs and their stages.

    A graph on which the user has worked is kept, and comes back as it was left.
    """

    def __init__(self, pricing: Pricing, device: timing.Device, options: dict[str, Any]) -> None:
        self._pricing = pricing
        self._device = device
        self._options = options
        self._opened: dict[Hashable, Explorer | FlowExplorer] = {}
        self._profile_of: dict[Hashable, str] = {}
        self._is_setting = False
        typed = {"continuous_update": False, "style": _STYLE, "layout": {"flex": "1 1 150px"}}
        self.sample = widgets.Dropdown(
            options=samples.names(), description="Sample", style=_STYLE, layout={"width": "190px"}
        )
        self.file = widgets.Combobox(description="or file", placeholder="dump, folder, .om, .air, .onnx", **typed)
        self.profile = widgets.Combobox(description="with profile", placeholder="op_summary.csv", **typed)
        self.open_button = widgets.Button(description="Open", tooltip="Read the files again", layout={"width": "56px"})
        self.browser = FileBrowser(self._choose_path)
        self.dump = widgets.Dropdown(description="Graph", style=_STYLE)
        self.stage = widgets.Dropdown(description="Stage", style=_STYLE)
        self._in_folder = widgets.HBox([self.dump, self.stage], layout={"display": "none", "width": "100%"})
        self._folder = ""
        super().__init__(self.sample, self.file, self.profile, self.open_button, self.browser, self._in_folder)
        self._last_sample = self.sample.value
        self._has_failed = False
        self._open()
        self.sample.observe(self._choose_sample, "value")
        self.dump.observe(self._choose_dump, "value")
        self.stage.observe(self._open, "value")
        self.open_button.on_click(self._open)
        for box in (self.file, self.profile):
            box.observe(self._open, "value")
            box.on_msg(self._retry)

    def __repr__(self) -> str:
        return "<Explorer with a choice of samples and files>"

    def _set(self, control: widgets.ValueWidget, value: str | None, options: Sequence[str] | None = None) -> None:
        self._is_setting = True
        if options is not None:
            control.options = options
        control.value = value
        self._is_setting = False

    def _choose_path(self, path: Path, is_profile: bool) -> None:
        is_near = path.is_relative_to(Path.cwd())
        self._set(self.profile if is_profile else self.file, str(path.relative_to(Path.cwd()) if is_near else path))
        if not is_profile:
            self._set(self.profile, self._profile_of.get(_version(str(path)), ""))
        self._open()

    def _choose_dump(self, _: Any) -> None:
        if not self._is_setting:
            self._set(self.stage, None)
            self._open()

    def _file_in(self, path: str) -> tuple[str, str]:
        """Return the file to open for a path, and for a folder, a sentence that says which it is."""
        is_same_folder = path == self._folder
        self._folder = path
        self._in_folder.layout.display = "none"
        if not path or not os.path.isdir(folder := as_path(path)):  # noqa: PTH112 (pathlib raises on a long name)
            return path, ""
        dumps = dump_folder.find_dumps(folder)
        graphs = list(dict.fromkeys(dump.graph for dump in dumps))
        if not dumps:
            return path, ""
        is_chosen = is_same_folder and self.dump.value in graphs
        graph = self.dump.value if is_chosen else dump_folder.best_of(dumps).graph
        own = [dump for dump in dumps if dump.graph == graph]
        of_stage = [dump for dump in own if is_chosen and dump.stage == self.stage.value]
        dump = dump_folder.best_of(of_stage or own)
        self._set(self.dump, graph, graphs)
        self._set(self.stage, dump.stage, list(dict.fromkeys(dump.stage for dump in own)))
        self._in_folder.layout.display = None
        others = f" The folder holds {counted(len(graphs), 'graph')}." if len(graphs) > 1 else ""
        return str(dump.path), f"This is stage {dump.stage} of {graph}, from {dump.path.name}.{others}"

    def _choose_sample(self, _: Any) -> None:
        if not self._is_setting and self.sample.value is not None:
            self._last_sample = self.sample.value
            self._set(self.file, "")
            self._set(self.profile, "")
            self._open()

    def _retry(self, _: Any, message: dict[str, Any], __: Any) -> None:
        """Enter on an unchanged path changes no value, but the file may have appeared since."""
        if message.get("event") == "submit" and self._has_failed:
            self._open()

    def _costs(self, sample: str | None, profile: str) -> Pricing:
        """The costs of the call are for the user's files; a sample has its own."""
        base = Pricing() if sample else self._pricing
        if profile:
            return replace(base, profile=load_profile(profile).data)
        if sample and samples.SAMPLES[sample].profile:
            return timing.as_pricing(samples.profile(sample))
        return base

    def _explorer_of(self, path: str, sample: str | None) -> Explorer | FlowExplorer:
        key = sample or _version(path)
        profile = self.profile.value.strip()
        if key not in self._opened:
            pricing = self._costs(sample, profile)
            graph = samples.load(sample) if sample else path
            self._opened[key] = open_explorer(graph, pricing, self._device, self._options)
        elif profile or self._profile_of[key]:
            self._opened[key].use_costs(self._costs(sample, profile))
        self._profile_of[key] = profile
        return self._opened[key]

    def _open(self, _: Any = None) -> None:
        """Show what the controls name. If any of it fails, all stays as it was."""
        if self._is_setting:
            return
        self.status.value = "Opening…"
        self.file.options = _files_here(*_GRAPH_SUFFIXES)
        self.profile.options = _files_here(".csv")
        path = self.file.value.strip()
        sample = None if path else self._last_sample
        self._has_failed = True
        try:
            file, about_file = self._file_in(path)
            self.explorer = self._explorer_of(file, sample)
        except ToolkitError as error:
            self._refuse(error)
            return
        self._has_failed = False
        self._set(self.sample, sample)
        about = samples.SAMPLES.get(sample or "")
        self._show(self.explorer, f"{about.description} (synthetic). Try {about.to_try}." if about else about_file)
        for key, other in list(self._opened.items()):
            if other is not self.explorer and not other.has_work:
                _close(self._opened.pop(key))
