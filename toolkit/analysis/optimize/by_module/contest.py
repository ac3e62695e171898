"""The sets of edits whose plans have been built, ranked by their time and the trouble of writing them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from toolkit.analysis.optimize import robustness
from toolkit.analysis.optimize.attempt import Attempt, excess, fits
from toolkit.analysis.optimize.baselines import Candidate, adds_a_tie, size_of
from toolkit.analysis.optimize.by_module.edits import Edit, EditedPlans, Edits, Kind
from toolkit.analysis.optimize.search import AS_GOOD

_SHARE_PER_EDIT = 0.001
"""Of the step, what an edit must save to be worth writing."""
_SHARE_OF_GAIN_PER_EDIT = 0.005
"""Likewise of the largest gain so far, if that is more."""
_TROUBLE = {Kind.SCOPE: 1.0, Kind.OPTION: 1.5, Kind.WAIT: 2.0}
"""Factors on that price. An option changes the whole model, and a wait often needs statements to be moved."""
_MISJUDGED = 1.01
"""A proposal is built unless it promises this many times the best time so far."""
_SHARE_OF_GAIN_FOR_SAFETY = 0.02
_MOST_FINALISTS = 4


class _Entry(NamedTuple):
    edits: Edits
    makespan_ns: int
    streams: int
    events: int
    has_new_tie: bool
    """GE would choose a stream by memory address, and so may build another plan."""


class Contest:
    def __init__(self, attempt: Attempt, plans: EditedPlans) -> None:
        self._attempt = attempt
        self._plans = plans
        self.price_ns = _SHARE_PER_EDIT * attempt.default.run.makespan_ns
        self._entries: dict[frozenset[Edit], _Entry] = {}
        self._memory_allows: dict[_Entry, bool] = {}

    def price_of(self, edits: Edits) -> float:
        return self.price_ns * sum(_TROUBLE[edit.kind] for edit in edits)

    def _score(self, entry: _Entry) -> float:
        return entry.makespan_ns + self.price_of(entry.edits) + (self.price_ns if entry.has_new_tie else 0)

    def enter(self, edits: Edits) -> Candidate | None:
        """Return the plan, or None if it is unsafe. It competes if it is within all limits but those on memory."""
        attempt = self._attempt
        plan = self._plans.of(edits)
        if plan is None or frozenset(edits) in self._entries:
            return plan
        is_within = fits(plan.schedule, attempt.max_streams) and excess(plan.schedule, attempt.default.schedule) <= 1
        if is_within and attempt.keeps_pins(plan):
            gain_ns = attempt.default.run.makespan_ns - plan.run.makespan_ns
            self.price_ns = max(self.price_ns, _SHARE_OF_GAIN_PER_EDIT * gain_ns)
            has_new_tie = adds_a_tie(plan.schedule, attempt.default.schedule)
            self._entries[frozenset(edits)] = _Entry(edits, *size_of(plan), has_new_tie)
        return plan

    def _plan(self, entry: _Entry) -> Candidate:
        plan = self._plans.of(entry.edits)
        assert plan is not None, "only safe plans compete"
        return plan

    def _ranked(self) -> list[_Entry]:
        return sorted(self._entries.values(), key=lambda entry: (self._score(entry), entry.streams, entry.events))

    def _is_allowed(self, entry: _Entry) -> bool:
        if entry not in self._memory_allows:
            self._memory_allows[entry] = self._attempt.memory.allows(self._plan(entry))
        return self._memory_allows[entry]

    def _leading(self) -> Iterator[_Entry]:
        """A feature map takes long to work out, so that waits for the end unless it may forbid a plan."""
        ranked = iter(self._ranked())
        return filter(self._is_allowed, ranked) if self._attempt.memory.may_forbid else ranked

    def leaders(self) -> Iterator[Edits]:
        """Yield the sets of edits, the best first."""
        return (entry.edits for entry in self._leading())

    def is_worth_building(self, makespan_ns: float, edits: Edits) -> bool:
        best = next(self._leading(), None)
        return best is None or makespan_ns + self.price_of(edits) < _MISJUDGED * self._score(best)

    def _safest(self, entries: Sequence[_Entry]) -> _Entry:
        def score_in_worlds(entry: _Entry) -> float:
            mean_ns = robustness.mean_in_worlds(self._plan(entry).run, self._attempt.request.seed)
            return mean_ns + self.price_of(entry.edits)

        return entries[0] if len(entries) == 1 else min(entries, key=score_in_worlds)

    def finalists(self) -> Iterator[Candidate]:
        """Yield the best plan for its number of edits, then those that the rules on memory and worlds may prefer."""
        ranked = self._ranked()
        best = next(filter(self._is_allowed, ranked), None)
        if best is None:
            yield from map(self._plan, ranked[-_MOST_FINALISTS:])
            return
        lowest = self._score(best)
        gain_ns = max(self._attempt.default.run.makespan_ns - lowest, 0)
        leeway = min((AS_GOOD - 1) * lowest, _SHARE_OF_GAIN_FOR_SAFETY * gain_ns)
        as_simple = [entry for entry in ranked[ranked.index(best) :] if len(entry.edits) <= len(best.edits)]
        near = [entry for entry in as_simple[:_MOST_FINALISTS] if self._score(entry) <= lowest + leeway]
        chosen = self._safest(list(filter(self._is_allowed, near)))
        yield self._plan(chosen)
        if best is not ranked[0]:
            yield self._plan(ranked[0])
        slower = [entry for entry in as_simple if entry.makespan_ns > chosen.makespan_ns]
        yield from map(self._plan, slower[:_MOST_FINALISTS])
