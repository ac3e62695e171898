"""The base of the widgets that are drawn by a script in static/."""

from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar, Protocol

import anywidget
import traitlets

from toolkit.api.plan import Plan
from toolkit.errors import ToolkitError
from toolkit.export.result import Export
from toolkit.files import PathLike
from toolkit.ui.explorer.session import Session

_workers = ThreadPoolExecutor(4, "ge-toolkit")


class Host(Protocol):
    """What a pane may ask of the explorer that it is part of."""

    session: Session
    lock: AbstractContextManager[Any]
    jobs: deque[Future[None]]
    refusals: Mapping[str, str]
    optimized: Plan | None
    selection: Any
    view: Any

    @property
    def selected_node(self) -> str | None: ...
    @property
    def error(self) -> str: ...
    @property
    def script(self) -> str: ...
    def label(self, label: str | None, pattern: str | None = None) -> None: ...
    def show(self, plan: Plan) -> None: ...
    def undo(self) -> None: ...
    def reset(self) -> None: ...
    def pin(self, plan: Plan | None = None) -> None: ...
    def use_baseline(self, name: str) -> None: ...
    def export(self, path: PathLike, *, replace: bool = False) -> Export | Path: ...
    def showing_errors(self) -> AbstractContextManager[None]: ...
    def cause(self, error: ToolkitError) -> str: ...


class Scripted(anywidget.AnyWidget):
    """Python sends `data`; the script calls the methods named `on_<action>`."""

    data = traitlets.Dict().tag(sync=True)

    def __init__(self, **traits: Any) -> None:
        super().__init__(**traits)
        self.on_msg(lambda _, message, __: self._act(message["action"], message["values"]))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def _act(self, action: str, values: list[Any]) -> None:
        getattr(self, f"on_{action}")(*values)


class Pane(Scripted):
    """A part of the explorer."""

    AREA: ClassVar[str] = "view"
    SHAPE: ClassVar[str] = "wide"
    """The explanation stands beside a "tall" view and below a "wide" one; a "form" has none."""

    selected = traitlets.Any().tag(sync=True)

    def __init__(self, explorer: Host) -> None:
        super().__init__(_dom_classes=[f"tk-at-{self.AREA}"])
        self.explorer = explorer
        self.session = explorer.session

    def _act(self, action: str, values: list[Any]) -> None:
        with self.explorer.showing_errors():
            super()._act(action, values)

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
        self.selected = self.explorer.selected_node

    def on_pick(self, *place: Any) -> None:
        self.explorer.selection = place[0]

    def on_open(self, view: str) -> None:
        self.explorer.view = view
