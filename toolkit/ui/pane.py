"""The base of the explorer's parts that are drawn by a script in static/."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, ClassVar

import anywidget
import traitlets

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
        self.jobs: list[Future[None]] = []
        self.on_msg(self._receive)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def _receive(self, _: Any, message: dict[str, Any], __: Any) -> None:
        with self.explorer.showing_errors():
            getattr(self, f"on_{message['action']}")(*message["values"])

    def in_background(self, job: Callable[[], None]) -> None:
        """Run a job beside the kernel, which goes on answering. `Explorer.wait` waits for it."""
        self.jobs = [*(found for found in self.jobs if not found.done()), _workers.submit(job)]

    def refresh(self) -> None:
        """Show the session's plan."""

    def follow_selection(self) -> None:
        self.selected = self.explorer.selection

    def on_pick(self, *name: Any) -> None:
        self.explorer.selection = name[0]

    def on_open(self, view: str) -> None:
        self.explorer.view = view
