"""The parts that surround every view: the headline, the tabs with the search, and the label bar."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import traitlets

from toolkit.api.comparing import Comparison
from toolkit.errors import GraphError
from toolkit.graph.arrays import NONE
from toolkit.ui.assets import module
from toolkit.ui.explorer.pane import MOST_NODES_AT_ONCE, Pane
from toolkit.views.text import headline, input_sizes, option_text
from toolkit.views.text.count_changes import count_changes
from toolkit.views.text.links import links_in
from toolkit.views.text.name_search import Matches
from toolkit.views.text.summary import summarise

TABS = {
    "graph": "Graph",
    "timeline": "Timeline",
    "memory": "Memory",
    "tables": "Tables",
    "optimize": "Optimise",
    "export": "Code and export",
}
_MATCHES_LISTED = 50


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
        chip, *conditions = headline.conditions(replace(session.pricing, gear=None), now.run.device)
        if now.run.device.chip != schedule.options.chip:
            conditions.insert(0, f"timed on {chip}")
        self.data = {
            "name": now.plan.graph.name,
            "facts": " · ".join([headline.facts(schedule, with_kind=session.recorded is None), *conditions]),
            "is_recorded": None if session.recorded is None else now.plan.is_recorded,
            "menus": self._menus(),
            "sizes": input_sizes.form(schedule, session.pricing),
            "caveats": now.run.caveats,
            "baselines": [(name, name) for name in session.baselines],
            "baseline": session.baseline_name,
            "is_baseline": session.is_at_baseline,
            "can_undo": bool(session.history or self.explorer.refusals),
            "figures": [tile._asdict() for tile in tiles],
        }

    def _menus(self) -> list[dict[str, Any]]:
        """The chip and the release are options, and the gear belongs to the costs."""
        plan = self.session.plan
        menus = []
        for name, title, prefix in (("chip", "Chip", ""), ("cann", "CANN release", "CANN ")):
            value = getattr(plan.options, name)
            choices = [(choice, f"{prefix}{choice}") for choice in dict.fromkeys([*option_text.choices(name), value])]
            menus.append({"name": name, "title": title, "choices": choices, "value": value})
        if gears := plan.graph.gears:
            choices = [(str(number), f"gear {gear}") for number, gear in enumerate(gears)]
            gear = self.session.now.run.gear
            value = str(gears.index(gear)) if gear in gears else ""
            menus.append({"name": "gear", "title": "Gear", "choices": choices, "value": value})
        return menus

    def refresh_checks(self) -> None:
        """These take longer, so they follow the figures."""
        tiles = headline.moves(self.session.comparison.data), headline.safety(len(self.session.now.findings))
        self.checks = [tile._asdict() for tile in tiles]
        comparison = self.session.comparison
        if len(comparison.after.schedule.graph) <= MOST_NODES_AT_ONCE:
            self._show_slow_tiles(comparison)
        else:
            self.speedup = [headline.gain(None)._asdict()]
            self.memory = [headline.MEMORY_TO_COME._asdict()]
            self.afterwards(lambda: self._show_slow_tiles(comparison), lambda _: None)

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

    def on_choose(self, name: str, value: str) -> None:
        if name == "gear":
            gear = tuple(self.session.plan.graph.gears[int(value)])
            self.explorer.use_costs(replace(self.session.pricing, gear=gear, input_shapes=None))
        else:
            self.explorer.controls[name].value = value

    def on_sizes(self, text: str) -> None:
        self.explorer.use_costs(replace(self.session.pricing, gear=None, input_shapes=input_sizes.from_text(text)))

    def on_show_recorded(self, is_wanted: bool) -> None:
        """The way back leads to the last prediction, with its options."""
        session = self.session
        if session.recorded is None or is_wanted == session.plan.is_recorded:
            return
        predictions = (plan for plan in reversed(session.history) if not plan.is_recorded)
        self.explorer.show(session.recorded if is_wanted else next(predictions, None) or session.recorded.replan())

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
    _esm = module("finder.js", "tabs.js")

    matches = traitlets.Dict().tag(sync=True)
    _place = 0
    """Of the match that was chosen last."""

    def refresh(self) -> None:
        view = self.explorer.view
        session = self.session
        difference = session.comparison.data
        is_against_file = difference.a.is_recorded and not difference.b.is_recorded
        notices = headline.notices(difference, is_against_file and not difference.same and session.prediction_differs)
        self.data = {
            "tabs": list(TABS.items()),
            "current": view if view in TABS else "tables",
            "error": self.explorer.error,
            "notices": notices,
            "links": links_in(session.plan.schedule, [self.explorer.error, *notices]),
            "changes": count_changes(difference),
        }

    def _list(self, text: str, matches: Matches, place: int | None) -> None:
        listed = [matches[row]._asdict() for row in range(min(len(matches), _MATCHES_LISTED))]
        self.matches = {"text": text, "count": len(matches), "listed": listed, "place": place}

    def on_suggest(self, text: str) -> None:
        self._list(text, Matches(self.session.plan.schedule, text), None)

    def on_find(self, text: str, again: bool = False, place: int = 0) -> None:
        """Go to the best match, or to the one at this place. `again` goes on to the next."""
        matches = Matches(self.session.plan.schedule, text)
        if not len(matches):
            self._list(text, matches, None)
            raise GraphError(f"No node or module matches {text!r}.")
        self._place = (self._place + 1 if again else place) % len(matches)
        self._list(text, matches, self._place)
        match = matches[self._place]
        if match.is_module:
            self.explorer.module = match.name
        else:
            self.explorer.reveal(match.name)


class LabelBar(Pane):
    AREA = "label"
    _esm = module("labeller.js")

    def follow_selection(self) -> None:
        """With nothing selected, the open module is what a label is most likely meant for."""
        way = self.explorer.way
        self.selected = self.explorer.selected_node or (way[-1].name if way and way[-1].is_module else None)

    def on_label(self, label: str, pattern: str) -> None:
        # Spaces around a pattern are left over from pasting, unless a node's name really has them.
        if self.session.plan.schedule.names.get(pattern) == NONE:
            pattern = pattern.strip()
        self.explorer.label(label.strip(), pattern or None)
