"""The base of the widgets that are drawn by a script in static/."""

from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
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
from toolkit.views.pictures.outline import Way

MOST_NODES_AT_ONCE = 500
"""On a larger graph, an interval, the memory and the diagnosis take long enough to be worked out afterwards."""

_workers = ThreadPoolExecutor(4, "ge-toolkit")
_latecomers = ThreadPoolExecutor(1, "ge-toolkit-later")


class Host(Protocol):
    """What a pane may ask of the explorer that it is part of."""

    session: Session
    lock: AbstractContextManager[Any]
    jobs: deque[Future[None]]
    layout_job: Future[None] | None
    refusals: Mapping[str, str]
    optimized: Plan | None
    selection: Any
    view: Any
    module: Any
    way: Way
    controls: Mapping[str, Any]

    @property
    def selected_node(self) -> str | None: ...
    @property
    def error(self) -> str: ...
    @property
    def script(self) -> str: ...
    def label(self, label: str | None, pattern: str | None = None) -> None: ...
    def show(self, plan: Plan) -> None: ...
    def go(self, way: Way) -> None: ...
    def reveal(self, name: str) -> None: ...
    def change(self, **options: Any) -> None: ...
    def use_costs(self, costs: Any) -> None: ...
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
        self.on_msg(lambda _, message, buffers: self._act(message["action"], [*message["values"], *buffers]))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def _act(self, action: str, values: list[Any]) -> None:
        getattr(self, f"on_{action}")(*values)


class Pane(Scripted):
    """A part of the explorer."""

    AREA: ClassVar[str] = "view"
    SHAPE: ClassVar[str] = "wide"
    """A "form" needs no label bar."""

    selected = traitlets.Any().tag(sync=True)

    def __init__(self, explorer: Host) -> None:
        super().__init__(_dom_classes=[f"tk-at-{self.AREA}"])
        self.explorer = explorer
        self.session = explorer.session

    def _act(self, action: str, values: list[Any]) -> None:
        with self.explorer.showing_errors():
            super()._act(action, values)

    def _submit(
        self, workers: ThreadPoolExecutor, work: Callable[[], None], fail: Callable[[str], None]
    ) -> Future[None]:
        def job() -> None:
            try:
                work()
            except Exception as error:
                fail(self.explorer.cause(error) if isinstance(error, ToolkitError) else f"It failed: {error!r}")
                raise

        future = workers.submit(job)
        self.explorer.jobs.append(future)
        return future

    def in_background(self, work: Callable[[], None], fail: Callable[[str], None]) -> Future[None]:
        """Work beside the kernel, which goes on answering. `fail` displays why it went wrong."""
        return self._submit(_workers, work, fail)

    def afterwards(self, work: Callable[[], None], fail: Callable[[str], None]) -> None:
        """Like `in_background`, for figures that can wait. They go one at a time, once the picture is there."""

        def wait_and_work() -> None:
            with self.explorer.lock:  # the change that asked for it is complete
                layout = self.explorer.layout_job
            wait([layout] if layout else [])
            work()

        self._submit(_latecomers, wait_and_work, fail)

    def refresh(self) -> None:
        """Show the session's plan."""

    def follow_selection(self) -> None:
        self.selected = self.explorer.selected_node

    def follow_module(self) -> None:
        """Take note that the user has asked for a module. The view is brought up to date when it is open."""

    def on_link(self, name: str) -> None:
        self.explorer.reveal(name)

    def on_pick(self, *place: Any) -> None:
        self.explorer.selection = place[0]

    def on_open(self, view: str) -> None:
        self.explorer.view = view
