"""The answer beside every view: what is wrong with the plan, or why the selected node is where it is."""

from functools import partial
from typing import Any

from toolkit.errors import ToolkitError
from toolkit.graph.arrays import NONE
from toolkit.ui.assets import module
from toolkit.ui.explorer.pane import MOST_NODES_AT_ONCE, Pane
from toolkit.ui.explorer.session import Examined
from toolkit.views import event_nodes, problem_cards
from toolkit.views.diagnosis import HEALTHY
from toolkit.views.text import headline, node_facts
from toolkit.views.text.links import links_in
from toolkit.words import counted

_FIRST_TOPICS = ("inserted", "stream", "waits", "sends", "prediction", "to move")
_SENTENCES_PER_TOPIC = 8
_LARGE = 10_000
"""A larger graph opens without its diagnosis, and its remedies are tried only when the user asks."""


class DiagnosisPane(Pane):
    """The problems come first, and what their remedies gain follows."""

    AREA = "why"
    _esm = module("diagnosis.js")

    _serial = 0

    def refresh(self) -> None:
        now = self.session.now
        size = len(now.plan.schedule.graph)
        if size <= (MOST_NODES_AT_ONCE if self.data else _LARGE):
            try:
                now.diagnose(try_remedies=False)
            except ToolkitError as error:
                self._fail(now, self.explorer.cause(error))
                return
        self._work_out(now, try_remedies=size <= _LARGE)

    def _work_out(self, examined: Examined, try_remedies: bool) -> None:
        def work() -> None:
            for tries in (False, True) if try_remedies else (False,):
                if self.session.now is examined:
                    examined.diagnose(tries)
                    self._show(examined, try_remedies)

        self._show(examined, try_remedies)
        if not examined.has_tried_remedies:
            self.afterwards(work, partial(self._fail, examined))

    def _fail(self, examined: Examined, cause: str) -> None:
        if self.session.now is examined:
            self.data = {"status": f"There is no diagnosis. {cause}"}

    def _show(self, examined: Examined, will_try: bool) -> None:
        with self.explorer.lock:
            if self.session.now is not examined:
                return
            self._serial += 1
            if examined.diagnosis is None:
                self.data = {"status": "Looking for problems…"}
                return
            cards = problem_cards.cards(examined.diagnosis)
            sentences = [text for card in cards for text in (card.lead, card.rest, card.remedy)]
            status = "Trying the remedies…" if will_try and not examined.has_tried_remedies else ""
            self.data = {
                "serial": self._serial,
                "problems": [card._asdict() for card in cards],
                "links": links_in(examined.plan.schedule, sentences),
                "status": status if cards else f"{HEALTHY} Select a node to see why it is where it is.",
                "offers_trials": not will_try and not examined.has_tried_remedies,
            }

    def on_try_remedies(self) -> None:
        self._work_out(self.session.now, try_remedies=True)

    def on_try(self, serial: int, place: int) -> None:
        diagnosis = self.session.now.diagnosis
        if serial == self._serial and diagnosis is not None:
            self.explorer.change(**diagnosis["options"].iloc[place])


class ExplanationPane(Pane):
    AREA = "why"
    _esm = module("explanation.js")

    def refresh(self) -> None:
        name = self.explorer.selection
        self.data = {} if name is None else self._sentences(name) | self._facts(name)

    def show_removed(self, name: str) -> None:
        """Explain an operator that is not in the plan, and so cannot be selected."""
        self.data = self._sentences(name) | {"name": name, "facts": "not in this plan"}

    def _sentences(self, name: str) -> dict[str, Any]:
        topics = {topic: list[str]() for topic in _FIRST_TOPICS}
        explanation = self.session.plan.explain(name, costs=self.session.pricing, device=self.session.device)
        if name != self.explorer.selected_node:
            topics = {explanation.statements[0].topic: []} | topics
        for statement in explanation.statements:
            topics.setdefault(statement.topic, []).append(statement.text)
        for sentences in topics.values():
            if (more := len(sentences) - _SENTENCES_PER_TOPIC) > 0:
                sentences[-more:] = [f"{counted(more, 'more line')} in `explorer.plan.explain(name).table`."]
        links = links_in(self.session.plan.schedule, (text for sentences in topics.values() for text in sentences))
        return {
            "topics": [(topic, sentences) for topic, sentences in topics.items() if sentences],
            "links": {quoted: other for quoted, other in links.items() if other != name},
        }

    def _facts(self, name: str) -> dict[str, Any]:
        schedule = self.session.plan.schedule
        node = event_nodes.find(schedule, name).node
        difference = self.session.comparison.data
        before = difference.moved[difference.in_b[difference.moved] == node]
        facts = [
            schedule.graph.nodes.type[node],
            *headline.node_times(self.session.now.run.data, node),
            *(f"moved from stream {stream}" for stream in difference.a.streams.of_node[before] if stream != NONE),
        ]
        path, line = node_facts.origin(schedule, node)
        return {
            "name": self.explorer.selected_node,
            "facts": " · ".join(facts),
            "module": path,
            "line": line,
            "ports": [("inputs", node_facts.inputs(schedule, node)), ("outputs", node_facts.outputs(schedule, node))],
            "attributes": node_facts.attributes(schedule, node),
        }

    def on_module(self, path: str) -> None:
        self.explorer.module = path

    def on_close(self) -> None:
        self.explorer.selection = None
        self.refresh()
