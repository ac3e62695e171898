"""A widget for trying batch settings on the inputs of a data-flow graph."""

import base64
import html
from collections.abc import Callable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from toolkit.api import flow as dataflow
from toolkit.api.graph import Graph
from toolkit.errors import GraphError, ToolkitError
from toolkit.ui import reproduction
from toolkit.ui.explorer.closing import ClosesParts
from toolkit.ui.explorer.export_pane import ExportForm
from toolkit.ui.explorer.page_setup import PageSetup

_STYLE = {"description_width": "7.5em"}
_WIDTH = {"width": "22em"}
_STARTS = {"time": dataflow.TimeBatch(1000), "count": dataflow.CountBatch(8)}
_ROUTES = {"flow.json": "Graph JSON", "flow.air": "AIR graph"}
_UNITS = {"window": " (ms)", "timeout": " (ms)"}


def _control(name: str, value: Any) -> Any:
    kind = widgets.Checkbox if isinstance(value, bool) else widgets.IntText
    return kind(value=value, description=name + _UNITS.get(name, ""), style=_STYLE, layout=_WIDTH)


class FlowExport(ExportForm):
    def __init__(self, save: Callable[[str], Path]) -> None:
        super().__init__(_dom_classes=["tk-flow-export"])
        self._save = save

    def write(self, path: str, replace: bool) -> None:
        self.say(f"Wrote {self._save(path)}.")


class BatchSettings(ClosesParts, widgets.HBox):
    """Pick an input, change its batch, and see the compiled graph. `graph` and `flow` hold the last good result."""

    def __init__(self, graph: Graph, configs: Any = None) -> None:
        self.graph = graph
        self._configs = configs
        self._loading = False
        self.flow = dataflow.compile(graph, configs)
        self._graph_code = reproduction.graph_lines(graph.data, "flow")
        self._edits: dict[tuple[str, int], dataflow.Batch | None] = {}
        ports = self.flow.ports
        ports = ports[(ports["direction"] == "input") & ports["node"].isin(graph.nodes["name"])]
        ports = ports.sort_values("batch", key=lambda batch: batch.isna(), kind="stable")
        if ports.empty:
            raise GraphError(f"{graph.data.place}: no flow node has an input to batch.")
        choices = [(f"{node}, input {port}", (node, port)) for node, port in ports[["node", "port"]].values.tolist()]
        self.input = widgets.Dropdown(options=choices, description="input", style=_STYLE, layout=_WIDTH)
        self.kind = widgets.Dropdown(options=["none", *_STARTS], description="batch", style=_STYLE, layout=_WIDTH)
        self.settings = {
            name: _control(name, value) for start in _STARTS.values() for name, value in asdict(start).items()
        }
        self.status = widgets.HTML(layout=_WIDTH)
        self.picture = widgets.HTML()
        form = widgets.VBox([self.input, self.kind, *self.settings.values(), self.status])
        self.export_form = FlowExport(lambda path: self.graph.save(path))
        layout = {"flex_flow": "row wrap", "grid_gap": "1.5em"}
        super().__init__([PageSetup(), form, self.picture, self.export_form], layout=layout, _dom_classes=["tk"])
        self._load_input()
        self._show()
        self.input.observe(self._load_input, "value")
        for control in (self.kind, *self.settings.values()):
            control.observe(self._apply, "value")

    def __repr__(self) -> str:
        return f"<Batch settings of {self.graph.name!r}>"

    @property
    def code(self) -> str:
        """A script that makes the edited graph, as `flow`."""
        edits = []
        for (node, port), batch in self._edits.items():
            setting = "None" if batch is None else f"tk.dataflow.{batch!r}"
            edits.append(reproduction.call("flow = tk.dataflow.with_batch", ["flow", repr(node), str(port), setting]))
        return reproduction.script(*self._graph_code, *edits)

    def _chosen_fields(self) -> list[str]:
        """Show only the controls of the chosen kind, and return their names."""
        chosen = [each.name for each in fields(_STARTS[self.kind.value])] if self.kind.value in _STARTS else []
        for name, control in self.settings.items():
            control.layout.display = None if name in chosen else "none"
        return chosen

    def _load_input(self, _: Any = None) -> None:
        batch = self.flow.batch(*self.input.value)
        self._loading = True
        self.kind.value = next((kind for kind, start in _STARTS.items() if type(start) is type(batch)), "none")
        for start in _STARTS.values():
            for name, value in asdict(batch if type(batch) is type(start) else start).items():
                self.settings[name].value = value
        self._loading = False
        self._chosen_fields()
        self._say(self.flow.n_mapping.sentence)

    def _apply(self, _: Any = None) -> None:
        if self._loading:
            return
        values = {name: self.settings[name].value for name in self._chosen_fields()}
        try:
            batch = type(_STARTS[self.kind.value])(**values) if values else None
            node, port = self.input.value
            graph = dataflow.with_batch(self.graph, node, port, batch)
            self.graph, self.flow = graph, dataflow.compile(graph, self._configs)
        except ToolkitError as error:
            self._say(f"Not applied: {error}", "var(--jp-error-color1, #d1242f)")
        else:
            self._edits[node, port] = batch
            self._show()

    def _say(self, message: str, color: str = "inherit") -> None:
        self.status.value = f'<p role="status" style="line-height:1.4; color:{color}">{html.escape(message)}</p>'

    def _show(self) -> None:
        self.export_form.offer(_ROUTES, {"Python": self.code})
        self._say(self.flow.n_mapping.sentence)
        try:
            picture = self.flow.draw()
        except ToolkitError as error:
            self.picture.value = html.escape(str(error))
        else:
            source = f"data:image/svg+xml;base64,{base64.b64encode(picture.svg.encode()).decode()}"
            self.picture.value = f'<img style="max-width:100%" alt="{html.escape(picture.description)}" src="{source}">'
