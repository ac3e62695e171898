"""The parts that surround every view: the headline, the tabs, the explanation and the label bar."""

from collections.abc import Callable

import traitlets

from toolkit.api.comparing import Comparison
from toolkit.errors import GraphError
from toolkit.graph.arrays import NONE
from toolkit.ui.assets import module
from toolkit.ui.explorer.pane import Pane
from toolkit.views import event_nodes
from toolkit.views.text import headline
from toolkit.views.text.count_changes import count_changes
from toolkit.views.text.summary import summarise
from toolkit.words import counted

TABS = {
    "graph": "Graph",
    "timeline": "Timeline",
    "memory": "Memory",
    "tables": "Tables",
    "optimize": "Optimise",
    "export": "Code and export",
}
_FIRST_TOPICS = ("inserted", "stream", "waits", "sends", "prediction", "to move")
_SENTENCES_PER_TOPIC = 8
_MOST_NODES_AT_ONCE = 500
"""On a larger graph, an interval and the memory take long enough to be worked out in the background."""


def _distance(name: str, text: str) -> int:
    """Rank a name that holds the text: the very name first, then in another case, then below a scope."""
    if name in (text, text.strip()):
        return 0 if name == text else 1
    name = name.lower()
    wanted = text.strip().lower()
    if name == wanted:
        return 2
    return 3 if name.endswith(f"/{wanted}") else 4


class Headline(Pane):
    AREA = "top"
    _esm = module("headline.js")

    checks: traitlets.List[dict[str, str]] = traitlets.List().tag(sync=True)
    speedup: traitlets.List[dict[str, str]] = traitlets.List().tag(sync=True)
    memory: traitlets.List[dict[str, str]] = traitlets.List().tag(sync=True)

    def refresh(self) -> None:
        session = self.session
        now, was = session.now, session.baseline
        schedule, baseline = now.plan.schedule, was.plan.schedule
        counts = headline.counts(schedule.derived(summarise), baseline.derived(summarise), schedule, baseline)
        tiles = [*counts, *headline.times(now.run.data, was.run.data)]
        facts = [headline.facts(now.plan.schedule), *headline.conditions(session.pricing, now.run.device)]
        self.data = {
            "name": now.plan.graph.name,
            "facts": " · ".join(facts),
            "caveats": now.run.caveats,
            "baselines": [(name, name) for name in session.baselines],
            "baseline": session.baseline_name,
            "is_baseline": session.is_at_baseline,
            "can_undo": bool(session.history or self.explorer.refusals),
            "figures": [tile._asdict() for tile in tiles],
        }

    def refresh_checks(self) -> None:
        """These take longer, so they follow the figures."""
        tiles = headline.moves(self.session.comparison.data), headline.safety(len(self.session.now.findings))
        self.checks = [tile._asdict() for tile in tiles]
        comparison = self.session.comparison
        if len(comparison.after.schedule.graph) <= _MOST_NODES_AT_ONCE:
            self._show_slow_tiles(comparison)
        else:
            self.speedup = [headline.gain(None)._asdict()]
            self.memory = [headline.MEMORY_TO_COME._asdict()]
            self.in_background(lambda: self._show_slow_tiles(comparison), lambda _: None)

    def _show_slow_tiles(self, comparison: Comparison) -> None:
        self._show_tile("speedup", comparison, lambda: headline.gain(comparison.speedup, comparison.verdict))
        self._show_tile("memory", comparison, lambda: headline.memory(comparison.data.b, comparison.data.a))

    def _show_tile(self, trait: str, comparison: Comparison, work_out: Callable[[], headline.Tile]) -> None:
        """The user may go on to another plan before the figure is worked out, or while it is."""
        if not self.session.is_current(comparison):
            return
        tile = work_out()
        with self.explorer.lock:
            if self.session.is_current(comparison):
                self.set_trait(trait, [tile._asdict()])

    def on_use_baseline(self, name: str) -> None:
        self.explorer.use_baseline(name)

    def on_pin(self) -> None:
        if not self.session.is_at_baseline:  # as it is at the second click of a double click
            self.explorer.pin()

    def on_reset(self) -> None:
        self.explorer.reset()

    def on_undo(self) -> None:
        self.explorer.undo()


class Tabs(Pane):
    AREA = "tabs"
    _esm = module("tabs.js")

    def refresh(self) -> None:
        view = self.explorer.view
        difference = self.session.comparison.data
        self.data = {
            "tabs": list(TABS.items()),
            "current": view if view in TABS else "tables",
            "error": self.explorer.error,
            "notices": headline.notices(difference),
            "changes": count_changes(difference),
        }

    def on_find(self, text: str, again: bool = False) -> None:
        """Select the node with this name, or else the first whose name holds the text. `again` goes on to the next."""
        schedule = self.session.plan.schedule
        wanted = text.strip().lower()
        matches = [name for name in schedule.names.shown.tolist() if wanted in name.lower()]
        matches.sort(key=lambda name: _distance(name, text))
        if not matches and event_nodes.locate(schedule, text.strip()):
            matches = [text.strip()]
        if not matches:
            raise GraphError(f"No node's name contains {text!r}.")
        now = self.explorer.selection
        place = matches.index(now) + 1 if again and now in matches else 0
        self.explorer.selection = matches[place % len(matches)]


class ExplanationPane(Pane):
    AREA = "why"
    _esm = module("explanation.js")

    def refresh(self) -> None:
        name = self.explorer.selection
        schedule = self.session.plan.schedule
        if name is None:
            self.data = {}
            return
        node = event_nodes.find(schedule, name).node
        topics = {topic: list[str]() for topic in _FIRST_TOPICS}
        explanation = self.session.plan.explain(name, costs=self.session.pricing, device=self.session.device)
        for statement in explanation.statements:
            topics.setdefault(statement.topic, []).append(statement.text)
        for sentences in topics.values():
            if (more := len(sentences) - _SENTENCES_PER_TOPIC) > 0:
                sentences[-more:] = [f"{counted(more, 'more line')} in `explorer.plan.explain(name).table`."]
        difference = self.session.comparison.data
        before = difference.moved[difference.in_b[difference.moved] == node]
        facts = [
            schedule.graph.nodes.type[node],
            *headline.node_times(self.session.now.run.data, node),
            *(f"moved from stream {stream}" for stream in difference.a.streams.of_node[before] if stream != NONE),
        ]
        said = [(topic, sentences) for topic, sentences in topics.items() if sentences]
        self.data = {"name": self.explorer.selected_node, "facts": " · ".join(facts), "topics": said}

    def on_close(self) -> None:
        self.explorer.selection = None


class LabelBar(Pane):
    AREA = "label"
    _esm = module("labeller.js")

    def on_label(self, label: str, pattern: str) -> None:
        # Spaces around a pattern are left over from pasting, unless a node's name really has them.
        if self.session.plan.schedule.names.get(pattern) == NONE:
            pattern = pattern.strip()
        self.explorer.label(label.strip(), pattern or None)
