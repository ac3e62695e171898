"""A widget for trying batch settings on the inputs of a data-flow graph."""

import base64
import html
from dataclasses import asdict, fields
from typing import Any

import ipywidgets as widgets

from toolkit.api import flow as dataflow
from toolkit.api.graph import Graph
from toolkit.errors import GraphError, ToolkitError

_STYLE = {"description_width": "7.5em"}
_WIDTH = {"width": "22em"}
_STARTS = {"time": dataflow.TimeBatch(1000), "count": dataflow.CountBatch(8)}
_UNITS = {"window": " (ms)", "timeout": " (ms)"}


def _control(name: str, value: Any) -> Any:
    kind = widgets.Checkbox if isinstance(value, bool) else widgets.IntText
    return kind(value=value, description=name + _UNITS.get(name, ""), style=_STYLE, layout=_WIDTH)


class BatchSettings(widgets.HBox):
    """Pick an input, change its batch, and see the compiled graph. `graph` and `flow` hold the last good result."""

    def __init__(self, graph: Graph, configs: Any = None) -> None:
        self.graph, self._configs, self._loading = graph, configs, False
        self.flow = dataflow.compile(graph, configs)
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
        self.status, self.picture = widgets.HTML(layout=_WIDTH), widgets.HTML()
        form = widgets.VBox([self.input, self.kind, *self.settings.values(), self.status])
        super().__init__([form, self.picture], layout={"flex_flow": "row wrap", "grid_gap": "1.5em"})
        self._load_input()
        self._show()
        self.input.observe(self._load_input, "value")
        for control in (self.kind, *self.settings.values()):
            control.observe(self._apply, "value")

    def __repr__(self) -> str:
        return f"<Batch settings of {self.graph.name!r}>"

    def _chosen_fields(self) -> list[str]:
        """Show only the controls of the chosen kind, and return their names."""
        chosen = [found.name for found in fields(_STARTS[self.kind.value])] if self.kind.value in _STARTS else []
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
            self._show()

    def _say(self, message: str, color: str = "inherit") -> None:
        self.status.value = f'<p role="status" style="line-height:1.4; color:{color}">{html.escape(message)}</p>'

    def _show(self) -> None:
        self._say(self.flow.n_mapping.sentence)
        try:
            picture = self.flow.draw()
        except ToolkitError as error:
            self.picture.value = html.escape(str(error))
        else:
            source = f"data:image/svg+xml;base64,{base64.b64encode(picture.svg.encode()).decode()}"
            self.picture.value = f'<img style="max-width:100%" alt="{html.escape(picture.description)}" src="{source}">'
