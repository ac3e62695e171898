"""A plan as a few changes to the model's source, and the order of their worth."""

from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from typing import Any, NamedTuple

from toolkit.analysis.optimize.baselines import Bench, Candidate, faults
from toolkit.analysis.optimize.by_module.scopes import picked_by
from toolkit.analysis.optimize.groups import keeps_collectives
from toolkit.analysis.optimize.labelling import is_own_label
from toolkit.errors import OptionError, PlanError
from toolkit.graph.arrays import lookup
from toolkit.schedule.data import Schedule

Given = Mapping[str, Any]

MULTI_STREAM = "dynamic_multi_stream"
MOST_EDITS = 21
"""More than these are no longer written by hand."""
_NODES_KEPT = 1_000_000
_FEWEST_PLANS_KEPT = 2


class Kind(Enum):
    SCOPE = "scope"
    WAIT = "wait"
    CORE_LIMIT = "core limit"
    OPTION = "option"


OPTION_OF = {Kind.SCOPE: "labels", Kind.WAIT: "waits", Kind.CORE_LIMIT: "core_limits"}
_SEARCHED_OPTIONS = ("topo_sort", MULTI_STREAM)


class Edit(NamedTuple):
    """One entry of `labels`, `waits` or `core_limits`, or the value of another option."""

    kind: Kind
    subject: str
    """The entry's pattern, or the option's name."""
    value: Any
    needs_multi_stream: bool = False
    """It labels operators of an unknown-shape subgraph, where GE ignores labels without `dynamic_multi_stream`."""


Edits = tuple[Edit, ...]
"""In the order in which they apply: of two scopes around an operator, the later one wins."""


def with_edits(given: Given, edits: Iterable[Edit]) -> dict[str, Any]:
    edited = dict(given)
    for edit in edits:
        if edit.kind == Kind.OPTION:
            edited[edit.subject] = edit.value
        else:
            option = OPTION_OF[edit.kind]
            edited[option] = {**edited.get(option, {}), edit.subject: edit.value}
        if edit.needs_multi_stream:
            edited[MULTI_STREAM] = True
    return edited


def added_entries(before: Given, after: Given) -> list[Edit]:
    return [
        Edit(kind, pattern, value)
        for kind, option in OPTION_OF.items()
        for pattern, value in after.get(option, {}).items()
        if (pattern, value) not in before.get(option, {}).items() and (value or kind != Kind.WAIT)
    ]


def _labels_dynamic_nodes(edit: Edit, plan: Schedule) -> bool:
    if edit.kind != Kind.SCOPE:
        return False
    return bool(lookup(plan.is_dynamic, plan.node_of_input[picked_by(plan, edit.subject)], False).any())


def edits_between(before: Given, after: Candidate) -> Edits | None:
    """Return the edits that turn these options into the plan's, or None if they are not written by hand."""
    edits = added_entries(before, after.given)
    if len(edits) > MOST_EDITS or any(edit.kind == Kind.SCOPE and is_own_label(edit.value) for edit in edits):
        return None
    changed = [name for name in _SEARCHED_OPTIONS if name in after.given and after.given[name] != before.get(name)]
    if MULTI_STREAM in changed:
        edits = [edit._replace(needs_multi_stream=_labels_dynamic_nodes(edit, after.schedule)) for edit in edits]
        if any(edit.needs_multi_stream for edit in edits):
            changed.remove(MULTI_STREAM)
    return (*edits, *(Edit(Kind.OPTION, name, after.given[name]) for name in changed))


class EditedPlans:
    """Builds the plans that edits make of one plan, and keeps those that were used last."""

    def __init__(self, bench: Bench, start: Candidate, predict: Callable[[Given], Schedule] | None = None) -> None:
        self._bench = bench
        self._predict = predict or bench.planner.plan
        self.start = start
        self.built = 0
        self._room = max(_NODES_KEPT // len(start.schedule.graph), _FEWEST_PLANS_KEPT)
        self._known = {frozenset[Edit](): start}
        self._recent: dict[frozenset[Edit], Candidate | None] = {}

    def remember(self, edits: Edits, plan: Candidate) -> None:
        self._known[frozenset(edits)] = plan

    def of(self, edits: Edits) -> Candidate | None:
        """Return None if GE would refuse the edits, if they add a race, or if they disturb the collectives."""
        key = frozenset(edits)
        if key in self._known:
            return self._known[key]
        self._recent[key] = self._recent.pop(key) if key in self._recent else self._build(edits)
        if len(self._recent) > self._room:
            del self._recent[next(iter(self._recent))]
        return self._recent[key]

    def _build(self, edits: Edits) -> Candidate | None:
        self.built += 1
        given = with_edits(self.start.given, edits)
        try:
            plan = self._bench.simulate(given, self._predict(given))
        except (OptionError, PlanError):  # such as a wait that closes a cycle
            return None
        start = self.start.schedule
        is_safe = keeps_collectives(plan.schedule, start) and faults(plan.schedule) <= faults(start)
        return plan if is_safe else None
