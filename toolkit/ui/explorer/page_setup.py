"""What every widget of ours needs from its page."""

import anywidget

from toolkit.ui.assets import module, static


class PageSetup(anywidget.AnyWidget):
    """Shows nothing. It brings the styles, and keeps the keys inside any widget of the class "tk"."""

    _esm = module("page_setup.js")
    _css = static("theme.css", "panes.css", "explorer.css")

    def __init__(self) -> None:
        super().__init__(layout={"display": "none"})
