"""The explorer: change an option, and see what moved and why."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ipywidgets as widgets
import traitlets

from toolkit.api import timing
from toolkit.api.graph import Graph
from toolkit.api.plan import Plan, as_graph, plan, recorded
from toolkit.errors import OptionError, ToolkitError
from toolkit.files import PathLike, as_path, refuse_inputs
from toolkit.graph.arrays import NONE
from toolkit.pipeline.intake import is_assigned
from toolkit.ui.action_panes import ExportPane, SearchPane
from toolkit.ui.controls import OptionPanel
from toolkit.ui.frame_panes import TABS, ExplanationPane, Headline, LabelBar, Tabs
from toolkit.ui.graph_pane import GraphPane
from toolkit.ui.page_setup import PageSetup
from toolkit.ui.pane import Pane
from toolkit.ui.report import report
from toolkit.ui.session import Session, apart
from toolkit.ui.table_pane import TABLES, TablePane
from toolkit.ui.timeline_pane import TimelinePane
from toolkit.views import option_text

if TYPE_CHECKING:
    from toolkit.api.comparing import Comparison
    from toolkit.export.result import Export


class Explorer(widgets.VBox):
    """A widget on one graph. What its buttons do, its methods do too; they raise what the buttons display."""

    plan = traitlets.Instance(Plan, read_only=True, help="The current plan.")
    selection = traitlets.Unicode(None, allow_none=True, help="The name of the selected node.")
    view = traitlets.Unicode("graph", help="'graph', 'timeline', 'optimize', 'export', or a table such as 'events'.")

    def __init__(self, session: Session) -> None:
        super().__init__(_dom_classes=["tk", "tk-explorer"])
        self.session, self.lock = session, threading.RLock()
        self.jobs: deque[Future[None]] = deque(maxlen=100)
        self.error = ""
        """Why the last edit was refused, or nothing."""
        self.optimized: Plan | None = None
        """The optimiser's last result."""
        self._headline, self._tabs, self._why = Headline(self), Tabs(self), ExplanationPane(self)
        self._label_bar, self._options = LabelBar(self), OptionPanel(self._apply_edits)
        self._tables, self._search = TablePane(self), SearchPane(self)
        views = (GraphPane(self), TimelinePane(self), self._tables, self._search, ExportPane(self))
        self.panes: dict[str, Pane] = dict(zip(TABS, views, strict=True))
        self.controls = self._options.controls
        """The ipywidget of each option, by name."""
        self._current: set[Pane] = set()
        self._main = widgets.Box([self._tabs, *views, self._why, self._label_bar])
        self._update()
        body = widgets.HBox([self._options, self._main], _dom_classes=["tk-body"])
        self.children = [PageSetup(), self._headline, body]

    def __repr__(self) -> str:
        return f"<Explorer of {self.plan.graph.name!r}>"

    @property
    def baseline(self) -> Plan:
        return self.session.baseline.plan

    @property
    def comparison(self) -> Comparison:
        """What changes from the baseline to the current plan."""
        return self.session.comparison

    @property
    def run(self) -> timing.Run:
        """The current plan, simulated."""
        return self.session.now.run

    @property
    def code(self) -> str:
        """The Python that makes the current plan."""
        return option_text.python_call(self.session.source, None if self.plan.is_recorded else self.plan.given)

    @property
    def command(self) -> str:
        """The variables and atc flags with which GE would build it, the file's own options included."""
        return option_text.build_command(self.plan.options, self.plan.given)

    def change(self, **options: Any) -> None:
        """Replan with these options replaced."""
        self._step(lambda: self.session.change(options))

    def label(self, label: str | None, pattern: str | None = None) -> None:
        """Give a stream label to the nodes that fit a name or glob, by default to the selection. None removes it."""
        if not (pattern := pattern or self.selection):
            raise OptionError("Select a node first, or give a name or a pattern such as 'tower_1/*'.")
        self.change(labels=self.session.labels_with(pattern, label))

    def show(self, plan: Plan) -> None:
        """Make another plan of the same graph the current one."""
        if not isinstance(plan, Plan) or plan.graph.data is not self.plan.graph.data:
            raise OptionError("That is no plan of this explorer's graph. Open it with tk.explore, or pin it.")
        self._step(lambda: self.session.adopt(plan))

    def undo(self) -> None:
        """Take back a refused edit, or else the last change."""
        self._step(lambda: None if self._options.is_edited else self.session.undo())

    def reset(self) -> None:
        """Go to the baseline's plan."""
        self.show(self.baseline)

    def pin(self, plan: Plan | None = None) -> None:
        """Make the current plan the baseline, or any other one."""
        self._step(lambda: self.session.pin(plan))

    def use_baseline(self, name: str) -> None:
        """Go back to an earlier baseline, such as "recorded" or "pinned 1"."""
        if name not in self.session.baselines:
            raise OptionError(f"No baseline is named {name!r}. Known: {list(self.session.baselines)}.")
        self._step(lambda: setattr(self.session, "baseline_name", name))

    def optimize(self, **settings: Any) -> None:
        """Start `tk.optimize` in the background, with its keywords. Its result becomes the current plan."""
        self._search.optimize(**settings)

    def wait(self) -> None:
        """Return when layouts, searches and exports are done. Raise what made one fail."""
        while self.jobs:
            self.jobs.popleft().result()

    def export(self, path: PathLike) -> Export | Path:
        """Write a report (``.html``), a trace (``.json``), or what `Plan.export` writes for the suffix."""
        suffix = as_path(path).suffix.lower()
        if suffix == ".html":
            return (
                report(self.plan, path, self.session.pricing)
                if self.plan is self.baseline
                else report(self.comparison, path)
            )
        if suffix == ".json":
            return self.run.save_trace(path)
        refuse_inputs(as_path(path), self.run.data.input_files)
        return apart(self.plan).export(path)

    @contextmanager
    def showing_errors(self) -> Iterator[None]:
        """Surround what the user does in the page, where nobody could catch an error."""
        with self.lock:
            try:
                yield
            except ToolkitError as error:
                self._show_error("Not applied. " * self._options.is_edited + self.cause(error))

    def cause(self, error: ToolkitError) -> str:
        """Return an error's message without the graph's file, which goes without saying here."""
        message = str(error).removeprefix(f"{self.session.plan.graph.data.place}: ")
        return message if message == str(error) else message[:1].upper() + message[1:]

    def _show_error(self, message: str) -> None:
        self.error = message
        self._headline.refresh()
        self._tabs.refresh()
        self._options.annotate(self.plan.schedule, self.error)

    def _forget_error(self) -> None:
        """A refusal stays for as long as a control holds the refused value."""
        if self.error and not self._options.is_edited:
            self._show_error("")

    def _apply_edits(self) -> None:
        with self.showing_errors():
            edits = self._options.edits()
            self._step(lambda: self.session.change(edits) if edits else None)

    def _step(self, step: Callable[[], None]) -> None:
        with self.lock:
            step()
            self._update()

    def _update(self) -> None:
        """Send the headline first, and work out only the view that is open."""
        self.error, schedule = "", self.session.plan.schedule
        self._headline.refresh()
        self._options.fill(schedule)
        self._options.annotate(schedule)
        self._headline.refresh_checks()
        self._current.clear()
        self.selection = self._known_name(self.selection)
        self._why.refresh()
        self.set_trait("plan", self.session.plan)
        self._show_view()

    def _known_name(self, name: str | None) -> str | None:
        """Return the name if the plan still has that node: a frame's call, for one, goes when it is unfolded."""
        names = self.session.plan.schedule.names
        try:
            return None if name is None or names.get(name) == NONE else name
        except ToolkitError:
            return None

    @property
    def _open_pane(self) -> Pane:
        return self.panes.get(self.view, self._tables)

    def _show_view(self) -> None:
        self._tabs.refresh()
        shown = self._open_pane
        if self.view in TABLES and self._tables.table != self.view:
            self._tables.table = self.view
            self._current.discard(shown)
        if shown in self._current:
            shown.follow_selection()
        else:
            shown.refresh()
            self._current.add(shown)
        for pane in self.panes.values():
            pane.layout.display = None if pane is shown else "none"
        self._main._dom_classes = ["tk-main", f"tk-{shown.SHAPE}"]

    @traitlets.validate("view")
    def _check_view(self, proposal: Any) -> str:
        if proposal.value not in (*TABS, *TABLES):
            raise OptionError(f"No view is named {proposal.value!r}. Known: {', '.join((*TABS, *TABLES))}.")
        return str(proposal.value)

    @traitlets.validate("selection")
    def _check_selection(self, proposal: Any) -> str | None:
        names = self.session.plan.schedule.names
        return None if proposal.value is None else str(names.shown[names.find(proposal.value)])

    @traitlets.observe("view")
    def _open_view(self, _: Any) -> None:
        with self.lock:
            self._forget_error()
            self._show_view()

    @traitlets.observe("selection")
    def _follow_selection(self, _: Any) -> None:
        with self.lock:
            self._forget_error()
            self._why.refresh()
            self._label_bar.follow_selection()
            if self._open_pane in self._current:
                self._open_pane.follow_selection()


def _first_plan(graph: Graph, options: dict[str, Any]) -> tuple[Plan, str]:
    """A build that cannot be predicted can still be looked at. Return the plan, and the reason in that case."""
    try:
        return plan(graph, **options), ""
    except ToolkitError as error:
        if options or not is_assigned(graph.data):
            raise
        return recorded(graph), f"This is the recorded plan, as none can be predicted. {error}"


def open_explorer(
    subject: Any, costs: timing.CostsLike, device: timing.Device | None, source: str, options: dict[str, Any]
) -> Any:
    """Return the widget for a graph, a path or a plan. `source` is the Python that stands for its graph."""
    if hasattr(subject, "replan"):
        start, trouble = subject.replan(**options) if options else subject, ""
    else:
        start, trouble = _first_plan(as_graph(subject), options)
    if not isinstance(start, Plan):
        from toolkit.ui.choosers import FlowExplorer

        return FlowExplorer(start, costs, device, source)
    explorer = Explorer(Session(start, costs, device, source))
    if trouble:
        explorer._show_error(trouble)
    return explorer


def explore(
    graph: Graph | Plan | PathLike | None = None,
    costs: timing.CostsLike = None,
    *,
    device: timing.Device | None = None,
    **options: Any,
) -> Explorer:
    """Open the explorer on a graph, a file or a plan. The keywords are the options to start from.

    With no graph it offers the samples and the user's files; on a data-flow graph, the process points. Either
    widget has the attributes of the explorer that it shows.

    >>> import toolkit as tk
    >>> explorer = tk.explore(tk.samples.load("training"))
    >>> explorer.controls["single_stream"].value = True
    >>> explorer.code
    'plan = tk.plan(graph, single_stream=True)'
    """
    if graph is None:
        from toolkit.ui.choosers import Picker

        return Picker(costs, device, options)  # type: ignore[return-value]
    source = f"tk.load({os.fspath(graph)!r})" if isinstance(graph, (str, os.PathLike)) else "graph"
    return open_explorer(graph, costs, device, source, options)  # type: ignore[no-any-return]
