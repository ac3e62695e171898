"""Finding nodes, fused or removed operators, and modules by any part of their name, type or module."""

from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import NONE, Objects, rows
from toolkit.graph.attributes import ORIGINAL_NAMES
from toolkit.graph.column import objects
from toolkit.schedule.data import Schedule
from toolkit.views import event_nodes


class Match(NamedTuple):
    name: str
    about: str
    is_module: bool = False


class _Index(NamedTuple):
    """Modules come first, and inputs and constants last."""

    name: Objects
    about: Objects
    text: list[str]
    modules: int


def _other_operators(schedule: Schedule) -> dict[str, str]:
    """Describe the operators of the model that are no node of the plan."""
    originals = schedule.graph.attr(ORIGINAL_NAMES)
    others = {name: "fused" for node in rows(originals.where()).tolist() for name in originals[node]}
    if schedule.preparation is not None:
        lost = rows(schedule.graph.nodes_from(schedule.input.nodes.origin) == NONE)
        fates = np.where(schedule.node_of_input[lost] == NONE, "removed", "fused").tolist()
        types = schedule.input.nodes.type.take(lost).decode()
        others |= {
            name: f"{kind} · {fate}"
            for name, kind, fate in zip(schedule.input_names.of(lost), types, fates, strict=True)
        }
    own = set(schedule.graph.nodes.name.decode().tolist()) if others else set()
    return {name: about for name, about in others.items() if name not in own}


def _index(schedule: Schedule) -> _Index:
    graph = schedule.graph
    paths = schedule.modules.path
    has_many_nodes = schedule.modules.totals(np.bincount(schedule.module, minlength=len(paths))) > 1
    modules = paths[1:][has_many_nodes[1:]]
    places = objects([f" · {path}" if path else "" for path in paths.tolist()])
    about = graph.nodes.type.decode() + places[schedule.module]
    others = _other_operators(schedule)
    shown = schedule.names.shown
    is_input = graph.is_input
    name = np.concatenate([modules, shown[~is_input], objects(others), shown[is_input]])
    abouts = [objects(["module"] * len(modules)), about[~is_input], objects(others.values()), about[is_input]]
    about = np.concatenate(abouts)
    return _Index(name, about, [text.lower() for text in (name + "\n" + about).tolist()], len(modules))


def _distance(name: str, text: str) -> int:
    """Rank the very name first, then in another case, then below a scope, then any name that holds the text."""
    if name in (text, text.strip()):
        return 0 if name == text else 1
    name = name.lower()
    wanted = text.strip().lower()
    if name == wanted:
        return 2
    if name.endswith((f"/{wanted}", f".{wanted}")):
        return 3
    return 4 if wanted in name else 5


class Matches:
    """All that holds every word of a text, the best first."""

    def __init__(self, schedule: Schedule, text: str) -> None:
        self._index = index = schedule.derived(_index)
        chosen = list(range(len(index.text))) if text.strip() else []
        for word in text.lower().split():
            chosen = [row for row in chosen if word in index.text[row]]
        # Among equals, a node comes before a module.
        self._rows = sorted(chosen, key=lambda row: 2 * _distance(str(index.name[row]), text) + (row < index.modules))
        self._event = None
        if not self._rows and text.strip() and event_nodes.locate(schedule, text.strip()):
            self._event = Match(text.strip(), "a Send or Recv that GE inserts")

    def __len__(self) -> int:
        return 1 if self._event else len(self._rows)

    def __getitem__(self, place: int) -> Match:
        if self._event:
            return [self._event][place]
        row = self._rows[place]
        return Match(self._index.name[row], self._index.about[row], row < self._index.modules)
