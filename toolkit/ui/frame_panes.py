"""The parts that surround every view: the headline, the tabs, the explanation and the label bar."""

from __future__ import annotations

import traitlets

from toolkit.errors import GraphError
from toolkit.graph.arrays import NONE
from toolkit.ui.assets import module
from toolkit.ui.pane import Pane
from toolkit.views import headline
from toolkit.views.text_block import counted

TABS = {
    "graph": "Graph",
    "timeline": "Timeline",
    "tables": "Tables",
    "optimize": "Optimise",
    "export": "Code and export",
}
_FIRST_TOPICS = ("stream", "waits", "sends", "prediction", "to move")
_SENTENCES_PER_TOPIC = 8


class Headline(Pane):
    AREA = "top"
    _esm = module("headline.js")

    checks: traitlets.List[dict[str, str]] = traitlets.List().tag(sync=True)

    def refresh(self) -> None:
        session = self.session
        now, was, summary = session.now, session.baseline, session.plan.summary()
        tiles = [*headline.counts(summary, was.plan.summary()), *headline.times(now.run.data, was.run.data)]
        self.data = {
            "name": now.plan.graph.name,
            "facts": headline.facts(now.run.data, summary),
            "baselines": [(name, name) for name in session.baselines],
            "baseline": session.baseline_name,
            "is_baseline": now.plan is was.plan,
            "can_undo": bool(session.history or self.explorer.error),
            "figures": [tile._asdict() for tile in tiles],
        }

    def refresh_checks(self) -> None:
        """These take longer, so they follow the figures."""
        tiles = headline.moves(self.session.comparison.data), headline.safety(len(self.session.now.findings))
        self.checks = [tile._asdict() for tile in tiles]

    def on_use_baseline(self, name: str) -> None:
        self.explorer.use_baseline(name)

    def on_pin(self) -> None:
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
        self.data = {
            "tabs": list(TABS.items()),
            "current": view if view in TABS else "tables",
            "error": self.explorer.error,
            "notice": headline.notice(self.session.comparison.data),
        }

    def on_find(self, text: str) -> None:
        """Select the next node whose name holds the text, so that Enter steps through them."""
        names, wanted = self.session.plan.schedule.names, text.strip().lower()
        found = [name for name in names.shown.tolist() if wanted in name.lower()]
        if not found:
            raise GraphError(f"No node's name holds {text!r}.")
        now = self.explorer.selection
        first = text if text in found else found[0]
        self.explorer.selection = found[(found.index(now) + 1) % len(found)] if now in found else first


class ExplanationPane(Pane):
    AREA = "why"
    _esm = module("explanation.js")

    def refresh(self) -> None:
        name, schedule = self.explorer.selection, self.session.plan.schedule
        if name is None:
            self.data = {}
            return
        node, topics = schedule.names.find(name), {topic: list[str]() for topic in _FIRST_TOPICS}
        for statement in self.session.plan.explain(name).statements:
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
        self.data = {"name": name, "facts": " · ".join(facts), "topics": [item for item in topics.items() if item[1]]}

    def on_close(self) -> None:
        self.explorer.selection = None


class LabelBar(Pane):
    AREA = "label"
    _esm = module("labeller.js")

    def on_label(self, label: str, pattern: str) -> None:
        self.explorer.label(label.strip(), pattern or None)
