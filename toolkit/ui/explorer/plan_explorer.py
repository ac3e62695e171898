"""The explorer: change an option, and see what moved and why."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import pandas as pd
import traitlets

from toolkit.api import timing
from toolkit.api.comparing import Comparison
from toolkit.api.plan import Plan
from toolkit.errors import OptionError, ToolkitError
from toolkit.export.result import Export
from toolkit.files import PathLike, as_path, check_destination
from toolkit.graph.arrays import NONE, ints
from toolkit.ui import reproduction
from toolkit.ui.explorer.answer_panes import DiagnosisPane, ExplanationPane
from toolkit.ui.explorer.closing import ClosesParts
from toolkit.ui.explorer.controls import OptionPanel
from toolkit.ui.explorer.export_pane import ExportPane
from toolkit.ui.explorer.graph_pane import GraphPane
from toolkit.ui.explorer.memory_pane import MemoryPane
from toolkit.ui.explorer.page_setup import PageSetup
from toolkit.ui.explorer.pane import Pane
from toolkit.ui.explorer.search_pane import SearchPane
from toolkit.ui.explorer.session import Session, apart
from toolkit.ui.explorer.surrounding_panes import TABS, Headline, LabelBar, Tabs
from toolkit.ui.explorer.table_pane import TABLES, TablePane
from toolkit.ui.explorer.timeline_pane import TimelinePane
from toolkit.ui.report.chapter import Chapter
from toolkit.ui.report.page import write_report
from toolkit.views import event_nodes
from toolkit.views.pictures.outline import Way, nodes_of_module, outline_of


class Explorer(ClosesParts, widgets.VBox):
    """A widget on one graph. What its buttons do, its methods do too; they raise what the buttons display."""

    plan = traitlets.Instance(Plan, read_only=True, help="The current plan.")
    selection = traitlets.Unicode(None, allow_none=True, help="The name of the selected node.")
    view = traitlets.Unicode("graph", help="'graph', 'timeline', 'memory', 'optimize', 'export', or a table's name.")

    def __init__(self, session: Session) -> None:
        super().__init__(_dom_classes=["tk", "tk-explorer"])
        self.session = session
        self.lock: AbstractContextManager[Any] = threading.RLock()
        self.jobs: deque[Future[None]] = deque(maxlen=100)
        self.layout_job: Future[None] | None = None
        self.refusals: Mapping[str, str] = {}
        """By option, why the value in its control is not applied."""
        self._failure = ""
        self.way: Way = ()
        """The folds that the user has opened; empty for the overview."""
        self.optimized: Plan | None = None
        """The optimiser's last result."""
        self._headline, self._tabs, self._why = Headline(self), Tabs(self), ExplanationPane(self)
        self._diagnosis = DiagnosisPane(self)
        self._label_bar, self._options = LabelBar(self), OptionPanel(self._apply_edits)
        self._tables, self._search = TablePane(self), SearchPane(self)
        views = (GraphPane(self), TimelinePane(self), MemoryPane(self), self._tables, self._search, ExportPane(self))
        self.panes: dict[str, Pane] = dict(zip(TABS, views, strict=True))
        self.controls = self._options.controls
        """The ipywidget of each option, by name."""
        self._current: set[Pane] = set()
        self._main = widgets.Box([*views, self._label_bar])
        with self.lock:
            self._update()
        answer = widgets.Box([self._diagnosis, self._why], _dom_classes=["tk-answer"])
        options = widgets.Box([self._options], _dom_classes=["tk-side"])
        body = widgets.Box([answer, options, self._main], _dom_classes=["tk-body"])
        self.children = [PageSetup(), self._headline, self._tabs, body]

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
    def diagnosis(self) -> pd.DataFrame:
        """What is wrong with the current plan, as `Plan.diagnose` returns it."""
        return self.session.now.diagnose(try_remedies=True)

    @property
    def error(self) -> str:
        """Why the last action failed, or why the controls' values are refused, or nothing."""
        refused = " ".join(dict.fromkeys(self.refusals.values()))
        return self._failure or (refused and f"Not applied. {refused}")

    @property
    def has_work(self) -> bool:
        """The user has changed or pinned a plan, which closing would lose."""
        return bool(self.session.history) or any(name.startswith("pinned") for name in self.session.baselines)

    @property
    def selected_node(self) -> str | None:
        """The selection, or for a Send or Recv the node beside it."""
        if self.selection is None:
            return None
        schedule = self.session.plan.schedule
        return str(schedule.names.shown[event_nodes.find(schedule, self.selection).node])

    @property
    def module(self) -> str | None:
        """What the graph and the timeline have open, such as "layers.3" or "layers.*". None is the overview."""
        return self.way[-1].name if len(self.way) > 1 else None

    @module.setter
    def module(self, name: str | None) -> None:
        with self.lock:
            schedule = self.session.plan.schedule
            self.go(() if name is None else outline_of(schedule).way_to(nodes_of_module(schedule, name)))

    def go(self, way: Way) -> None:
        """Open these folds."""
        with self.lock:
            self.way = way
            for pane in self.panes.values():
                pane.follow_module()
            self._label_bar.follow_selection()
            self._show_view()

    def reveal(self, name: str) -> None:
        """Select a node, and open the way to it even if it was selected before. A removed operator is explained."""
        with self.lock:
            schedule = self.session.plan.schedule
            if event_nodes.gone(schedule, name) != NONE:
                self.selection = None
                self._why.show_removed(name)
                return
            self.way = outline_of(schedule).way_to(ints([event_nodes.find(schedule, name).node]))
            is_new = self.selection != name
            self.selection = name
            if not is_new:
                self._show_view()

    @property
    def code(self) -> str:
        """The call that makes the current plan from `graph`. If the explorer opened a path itself, it loads that."""
        return "\n".join([*self.session.own_graph_code, *reproduction.plan_lines(reproduction.given_to(self.plan))])

    @property
    def script(self) -> str:
        """The Python that the explorer shows. It loads the graph, and makes the current plan and its run."""
        session = self.session
        return reproduction.of_run(session.graph_code, session.plan, session.pricing, session.device)

    @property
    def command(self) -> str:
        """The variables and atc flags with which GE would build it, the file's own options included."""
        return self.plan.given.command()

    def change(self, **options: Any) -> None:
        """Replan with these options replaced."""
        self._step(lambda: self.session.change(options))

    def label(self, label: str | None, pattern: str | None = None) -> None:
        """Give a stream label to the nodes that fit a name or glob, by default to the selection. None removes it."""
        if not (pattern := pattern or self.selected_node):
            raise OptionError("Select a node first, or give a name or a pattern such as 'tower_1/*'.")
        self._step(lambda: self.session.label(pattern, label))

    def show(self, plan: Plan) -> None:
        """Make another plan of the same graph the current one."""
        if not isinstance(plan, Plan) or plan.graph.data is not self.plan.graph.data:
            raise OptionError("That is not a plan of this explorer's graph. Open it with tk.explore, or pin it.")
        self._step(lambda: self.session.adopt(plan))

    def undo(self) -> None:
        """Take back a refused edit, or else the last change."""
        self._step(lambda: None if self.refusals else self.session.undo())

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

    def use_costs(
        self,
        costs: timing.CostsLike = None,
        device: timing.Device | None = None,
        *,
        steps: timing.Steps = None,
        overrides: timing.Numbers | None = None,
        scale: timing.Numbers | None = None,
        gear: timing.GearLike = None,
        input_shapes: timing.InputShapes | None = None,
    ) -> None:
        """Time the same plans with other costs, as `Plan.simulate` takes them. The device stays unless one is given."""
        pricing = timing.as_pricing(costs, steps, overrides, scale, gear, input_shapes)
        self._step(lambda: self.session.use_costs(pricing, timing.as_device(device or self.session.device)))

    def optimize(self, **settings: Any) -> None:
        """Start `tk.optimize` in the background, with its keywords. Its result becomes the current plan."""
        self._search.optimize(**settings)

    def stop(self) -> None:
        """End the running search, and keep its best plan so far."""
        self._search.on_stop()

    def _stop_work(self) -> None:
        self.stop()

    def wait(self) -> None:
        """Return when layouts, searches and exports are done. Raise what made one fail."""
        while self.jobs:
            self.jobs.popleft().result()

    def export(self, path: PathLike, *, replace: bool = False) -> Export | Path:
        """Write a report (``.html``), a trace (``.json``), or what `Plan.export` writes for the suffix."""
        suffix = as_path(path).suffix.lower()
        session = self.session
        with self.lock:  # the Write button works in the background, while the user may go on
            plan = apart(session.plan)
            run = session.now.run
            baseline = None if session.is_at_baseline else apart(session.baseline.plan)
            baseline_name, pricing, device = session.baseline_name, session.pricing, session.device
            inputs = [file for kept in session.baselines.values() for file in kept.run.data.input_files]
        path = check_destination(path, inputs)
        if suffix == ".html":
            return write_report(path, [Chapter(plan, pricing, device, baseline, baseline_name, session.graph_code)])
        if suffix == ".json":
            return run.save_trace(path)
        return plan.export(path, pricing, device, replace=replace)

    @contextmanager
    def showing_errors(self) -> Iterator[None]:
        """Surround what the user does in the page, where nobody could catch an error."""
        with self.lock:
            self._forget_failure()
            try:
                yield
            except ToolkitError as error:
                self._show_failure(self.cause(error))

    def cause(self, error: ToolkitError) -> str:
        """Return an error's message without the graph's file, which goes without saying here."""
        message = str(error).removeprefix(f"{self.session.plan.graph.data.place}: ")
        return message if message == str(error) else message[:1].upper() + message[1:]

    def _show_failure(self, message: str) -> None:
        self._failure = message
        self._tabs.refresh()

    def _forget_failure(self) -> None:
        if self._failure:
            self._show_failure("")

    def _apply_edits(self, newest: str) -> None:
        """Apply the controls' values together. If GE refuses that, each is applied, or refused, by itself."""
        with self.lock:
            before = self.session.plan
            edited = self._options.edited()
            refusals = {}
            if len(edited) > 1:
                with suppress(ToolkitError):
                    self.session.change(self._options.values(edited))
                    edited = []
            for name in sorted(edited, key=lambda name: name != newest):
                try:
                    self.session.change(self._options.values([name]))
                except ToolkitError as error:
                    refusals[name] = self.cause(error)
            self._update(refusals, is_new=self.session.plan is not before)

    def _step(self, step: Callable[[], None]) -> None:
        with self.lock:
            step()
            self._update()

    def _update(self, refusals: Mapping[str, str] | None = None, is_new: bool = True) -> None:
        """Send the headline first, and work out only the view that is open."""
        self._failure = ""
        self.refusals = refusals or {}
        self._headline.refresh()
        self._options.show(self.session.plan.schedule, self.refusals)
        if is_new:
            if self.way and self.plan is not self.session.plan:
                self.way = outline_of(self.session.plan.schedule).following(self.way, self.plan.schedule)
            self._headline.refresh_checks()
            self._current.clear()
            self.selection = self._surviving_selection()
            self._why.refresh()
            self._label_bar.follow_selection()
            self.set_trait("plan", self.session.plan)
        self._show_view()
        if is_new:
            self._diagnosis.refresh()

    def _surviving_selection(self) -> str | None:
        """Return the selected node if the new plan still has it: unfolding removes a subgraph's call, for example.

        Each plan numbers its events anew, so a selected Send or Recv gives way to the node beside it.
        """
        if self.selection is None:
            return None
        before = self.plan.schedule
        name = str(before.names.shown[event_nodes.find(before, self.selection).node])
        try:
            return None if self.session.plan.schedule.names.get(name) == NONE else name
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
        if proposal.value is None:
            return None
        schedule = self.session.plan.schedule
        place = event_nodes.find(schedule, proposal.value)
        return str(schedule.names.shown[place.node] if place.event == NONE else proposal.value)

    @traitlets.observe("view")
    def _open_view(self, _: Any) -> None:
        with self.lock:
            self._forget_failure()
            self._show_view()

    @traitlets.observe("selection")
    def _follow_selection(self, _: Any) -> None:
        with self.lock:
            self._forget_failure()
            self._why.refresh()
            self._label_bar.follow_selection()
            if self._open_pane in self._current:
                self._open_pane.follow_selection()
