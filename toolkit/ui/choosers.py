"""Widgets that choose what an explorer is opened on: a sample or file, or a process point of a data-flow graph."""

from itertools import islice
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from toolkit.api import samples, timing
from toolkit.api.flow_plan import FlowPlan
from toolkit.errors import ToolkitError
from toolkit.ui.assets import prose
from toolkit.ui.explorer import open_explorer
from toolkit.ui.flow_batching import BatchSettings

_GRAPH_SUFFIXES = (".txt", ".pbtxt", ".om", ".air", ".onnx", ".json", ".gz")
_FILES_OFFERED = 200
_STYLE = {"description_width": "initial"}


def _files_here(*suffixes: str) -> list[str]:
    found = (file.name for file in Path().glob("[!.]*") if file.suffix.lower() in suffixes)
    return sorted(islice(found, _FILES_OFFERED))


def _close(widget: widgets.Widget) -> None:
    for child in getattr(widget, "children", ()):
        _close(child)
    widget.close()


class _Chooser(widgets.VBox):
    """A row of choices above `explorer`, whose attributes it shares."""

    explorer: Any = None

    def __init__(self, *choices: widgets.Widget) -> None:
        self.status = widgets.HTML(_dom_classes=["tk-quiet"])
        self._row = widgets.HBox(choices, layout={"flex_flow": "row wrap", "grid_gap": "0 12px"})
        super().__init__([self._row, self.status], _dom_classes=["tk", "tk-picker"])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or self.explorer is None:
            raise AttributeError(name)
        return getattr(self.explorer, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("selection", "view"):
            setattr(self.explorer, name, value)
        else:
            super().__setattr__(name, value)

    def _show(self, widget: widgets.Widget, status: str) -> None:
        self.children, self.status.value = [self._row, self.status, widget], prose(status)

    def _refuse(self, error: ToolkitError) -> None:
        self.status.value = f'<div class="tk-message" role="alert"><b>Not opened.</b> {prose(str(error))}</div>'


class Picker(_Chooser):
    """Set `sample.value`, or `file.value` and `profile.value`. It starts on the first sample."""

    def __init__(self, costs: timing.CostsLike, device: timing.Device | None, options: dict[str, Any]) -> None:
        self._costs, self._device, self._options = costs, device, options
        typed = {"continuous_update": False, "style": _STYLE, "layout": {"flex": "1 1 200px"}}
        self.sample = widgets.Dropdown(
            options=samples.names(), description="Sample", style=_STYLE, layout={"width": "200px"}
        )
        self.file = widgets.Combobox(
            description="or file",
            placeholder="a dump, a folder of dumps, .om, .air, .onnx",
            options=_files_here(*_GRAPH_SUFFIXES),
            **typed,
        )
        self.profile = widgets.Combobox(
            description="with profile",
            placeholder="op_summary.csv, if you have one",
            options=_files_here(".csv"),
            **typed,
        )
        super().__init__(self.sample, self.file, self.profile)
        self._open_sample()
        self.sample.observe(self._open_sample, "value")
        for control in (self.file, self.profile):
            control.observe(self._open_file, "value")

    def __repr__(self) -> str:
        return "<Explorer with a choice of samples and files>"

    def _open(self, path: Path | str, costs: timing.CostsLike, source: str, status: str) -> bool:
        self.status.value = "Opening…"
        try:
            opened = open_explorer(path, costs, self._device, source, self._options)
        except ToolkitError as error:
            self._refuse(error)
            return False
        previous, self.explorer = self.explorer, opened
        self._show(opened, status)
        if previous is not None:
            _close(previous)
        return True

    def _open_sample(self, _: Any = None) -> None:
        if (name := self.sample.value) is not None:
            sample = samples.table().set_index("name").loc[name]
            costs = samples.path(name, "profile") if sample["has_profile"] else None
            status = f"{sample['description']} (synthetic). Try {sample['to_try']}."
            if self._open(samples.path(name), costs, f"tk.samples.load({name!r})", status):
                self.file.value = ""

    def _open_file(self, _: Any = None) -> None:
        path, profile = self.file.value.strip(), self.profile.value.strip()
        if path and self._open(path, profile or self._costs, f"tk.load({path!r})", ""):
            self.sample.value = None


class FlowExplorer(_Chooser):
    """Set `process_point.value` to a compute graph's name, or to None for the flow and its batches."""

    def __init__(self, plans: FlowPlan, costs: timing.CostsLike, device: timing.Device | None, source: str) -> None:
        self.plans, self._costs, self._device, self._source = plans, timing.as_pricing(costs), device, source
        self._opened: dict[str | None, widgets.Widget] = {}
        choices = [*((name, name) for name in plans), ("the flow and its batches", None)]
        self.process_point = widgets.Dropdown(options=choices, description="Process point", style=_STYLE)
        super().__init__(self.process_point)
        self._open()
        self.process_point.observe(self._open, "value")

    def __repr__(self) -> str:
        return f"<Explorer of the data-flow graph {self.plans.graph.name!r}>"

    def _make(self, name: str | None) -> widgets.Widget:
        if name is None:
            return BatchSettings(self.plans.graph)
        return open_explorer(
            self.plans[name], self._costs, self._device, f"tk.plan({self._source})[{name!r}].graph", {}
        )

    def _open(self, _: Any = None) -> None:
        name = self.process_point.value
        try:
            self._opened[name] = self._opened.get(name) or self._make(name)
        except ToolkitError as error:
            self._refuse(error)
        else:
            self.explorer = self._opened[name] if name is not None else self.explorer
            self._show(self._opened[name], "")
