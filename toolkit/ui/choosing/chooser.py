"""The base of the widgets that choose what an explorer is opened on."""

from typing import Any

import ipywidgets as widgets

from toolkit.errors import ToolkitError
from toolkit.ui.assets import prose
from toolkit.ui.explorer.closing import ClosesParts
from toolkit.ui.explorer.page_setup import PageSetup

LABEL_STYLE = {"description_width": "initial"}


class Chooser(ClosesParts, widgets.VBox):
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
