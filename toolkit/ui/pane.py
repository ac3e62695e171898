"""The base of the explorer's parts that are drawn by a script in static/."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, ClassVar

import anywidget
import traitlets

from toolkit.errors import ToolkitError

if TYPE_CHECKING:
    from toolkit.ui.explorer import Explorer

_workers = ThreadPoolExecutor(4, "ge-toolkit")


class Pane(anywidget.AnyWidget):
    """Python sends `data`; the script calls the methods named `on_<action>`."""

    AREA: ClassVar[str] = "view"
    SHAPE: ClassVar[str] = "wide"
    """The explanation stands beside a "tall" view and below a "wide" one; a "form" has none."""

    data = traitlets.Dict().tag(sync=True)
    selected = traitlets.Any().tag(sync=True)

    def __init__(self, explorer: Explorer) -> None:
        super().__init__(_dom_classes=[f"tk-at-{self.AREA}"])
        self.explorer, self.session = explorer, explorer.session
        self.on_msg(self._receive)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def _receive(self, _: Any, message: dict[str, Any], __: Any) -> None:
        with self.explorer.showing_errors():
            getattr(self, f"on_{message['action']}")(*message["values"])

    def in_background(self, work: Callable[[], None], fail: Callable[[str], None]) -> None:
        """Work beside the kernel, which goes on answering. `fail` displays why it went wrong."""

        def job() -> None:
            try:
                work()
            except Exception as error:
                fail(self.explorer.cause(error) if isinstance(error, ToolkitError) else f"It failed: {error!r}")
                raise

        self.explorer.jobs.append(_workers.submit(job))

    def refresh(self) -> None:
        """Show the session's plan."""

    def follow_selection(self) -> None:
        self.selected = self.explorer.selection

    def on_pick(self, *place: Any) -> None:
        self.explorer.selection = place[0]

    def on_open(self, view: str) -> None:
        self.explorer.view = view
