"""The search for a few edits. Cheap models propose them, and only plans that the planner has built are compared."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from toolkit.analysis.optimize import robustness
from toolkit.analysis.optimize.attempt import Attempt, excess, fits
from toolkit.analysis.optimize.baselines import Candidate, size_of
from toolkit.analysis.optimize.budget import Budget
from toolkit.analysis.optimize.by_module.edits import MOST_EDITS, MULTI_STREAM, Edit, EditedPlans, Edits, Kind
from toolkit.analysis.optimize.by_module.layer_waits import promising_waits
from toolkit.analysis.optimize.by_module.scope_sets import ScopeSearch, ScopeSet
from toolkit.analysis.optimize.by_module.scopes import Scope, scopes_of
from toolkit.analysis.optimize.groups import groups
from toolkit.analysis.optimize.search import AS_GOOD
from toolkit.graph.arrays import NONE, Ints
from toolkit.pipeline.order import sort_mode
from toolkit.pipeline.waits import communicates
from toolkit.progress import progress_bar
from toolkit.schedule.availability import can_set

USUAL_SCOPES = 5
MOST_SCOPES = MOST_EDITS - 1
"""One edit is left for the wait."""

_SORT_MODES = ("dfs", "stable", "bfs", "rdfs")
_SHARE_PER_EDIT = 0.001
"""Of the step, what an edit must save to be worth writing."""
_SHARE_OF_GAIN_PER_EDIT = 0.005
"""Likewise of the largest gain so far, if that is more."""
_TROUBLE = {Kind.SCOPE: 1.0, Kind.OPTION: 1.5, Kind.WAIT: 2.0}
"""Factors on that price. An option changes the whole model, and a wait often needs statements to be moved."""
_EFFORT = 8_000_000
"""Simulated tasks for the scopes of the plan as it is. Each other sort mode, and the wait, get a third as many."""
_NODES_TO_BUILD = 40_000
"""Each list of proposals is built until the plans have this many nodes together, within the next two bounds."""
_FEWEST_BUILDS, _MOST_BUILDS = 2, 12
_MISJUDGED = 1.01
"""A proposal is built unless it promises this many times the best time so far."""
_SHARE_FOR_SEARCHING = 0.8
"""Of a limited time. The rest is for choosing among the plans, and ranking the edits."""
_SORTS_FOR_WAITS = 2
_SHARE_OF_GAIN_FOR_SAFETY = 0.02
_MOST_FINALISTS = 6


class _Judged(NamedTuple):
    edits: Edits
    plan: Candidate
    size: tuple[int, int, int]

    @classmethod
    def of(cls, edits: Edits, plan: Candidate) -> "_Judged":
        return cls(edits, plan, size_of(plan))


class _Proposals(NamedTuple):
    """The sets of scopes for the plan that some other edits make."""

    start: _Judged
    search: ScopeSearch
    sets: list[ScopeSet]
    """The most promising first."""


class EditSearch:
    def __init__(self, attempt: Attempt, plans: EditedPlans, budget: Budget, max_scopes: int) -> None:
        self._attempt = attempt
        self._budget = budget
        self._max_scopes = max_scopes
        default = attempt.default
        self._plans = plans
        self._switch: Edits = ()
        if attempt.opened is not default:
            self._switch = (Edit(Kind.OPTION, MULTI_STREAM, True),)
            self._plans.remember(self._switch, attempt.opened)
        self._opened = _Judged.of(self._switch, attempt.opened)
        self._price_ns = _SHARE_PER_EDIT * default.run.makespan_ns
        self._builds = min(max(_NODES_TO_BUILD // len(default.schedule.graph), _FEWEST_BUILDS), _MOST_BUILDS)
        self._scopes = scopes_of(attempt.opened.run, self._price_ns) if max_scopes else []
        self._judged: dict[frozenset[Edit], _Judged] = {}
        self._searches: list[ScopeSearch] = []
        self._judge(())
        self._judge(self._switch)

    @property
    def trials(self) -> int:
        return len(self._plans) + sum(search.trials for search in self._searches)

    def _is_over(self) -> bool:
        budget = self._budget
        return (
            self._attempt.interrupted
            or budget.has_used(_SHARE_FOR_SEARCHING)
            or self.trials >= (budget.trials or np.inf)
        )

    def _price_of(self, edits: Edits) -> float:
        return self._price_ns * sum(_TROUBLE[edit.kind] for edit in edits)

    def _rank(self, judged: _Judged) -> tuple[float, ...]:
        makespan_ns, *others = judged.size
        return makespan_ns + self._price_of(judged.edits), *others

    def _judge(self, edits: Edits) -> _Judged | None:
        """Build the plan, and keep it if it is within all limits but those on memory."""
        attempt = self._attempt
        plan = self._plans.of(edits)
        if plan is None:
            return None
        judged = _Judged.of(edits, plan)
        is_within = fits(plan.schedule, attempt.max_streams) and excess(plan.schedule, attempt.default.schedule) <= 1
        if is_within and attempt.keeps_pins(plan):
            gain_ns = attempt.default.run.makespan_ns - plan.run.makespan_ns
            self._price_ns = max(self._price_ns, _SHARE_OF_GAIN_PER_EDIT * gain_ns)
            self._judged[frozenset(edits)] = judged
        return judged

    def _ranked(self) -> list[_Judged]:
        return sorted(self._judged.values(), key=self._rank)

    def _allowed(self) -> Iterator[_Judged]:
        return (judged for judged in self._ranked() if self._attempt.memory.allows(judged.plan))

    def _is_worth_building(self, makespan_ns: float, edits: Edits) -> bool:
        memory = self._attempt.memory
        best = next(self._allowed() if memory.may_forbid else iter(self._ranked()), None)
        return best is None or makespan_ns + self._price_of(edits) < _MISJUDGED * self._rank(best)[0]

    def _with_scopes(self, proposals: _Proposals, scopes: ScopeSet) -> Edits:
        edits = proposals.search.edits(scopes.placings, bool(self._switch))
        others = proposals.start.edits
        if any(edit.needs_multi_stream for edit in edits):
            others = tuple(edit for edit in others if edit not in self._switch)
        return (*edits, *others)

    def _proposals(self, start: _Judged, scopes: Sequence[Scope], effort: int, max_streams: int) -> _Proposals:
        attempt = self._attempt
        run = start.plan.run
        group = groups(run.schedule, attempt.given.schedule, attempt.pinned)
        group[communicates(run.schedule.graph) & (group == NONE)] = 0
        search = ScopeSearch(run, scopes, group, max_streams, self._max_scopes)
        self._searches.append(search)
        sets = search.best_sets(effort, self._price_ns, self._is_over)
        sets.sort(key=lambda each: each.makespan_ns + self._price_ns * len(each.placings))
        return _Proposals(start, search, sets)

    def _judge_sets(self, proposals: _Proposals, builds: int) -> int:
        """Build the promising sets. Return how many streams too many the first of them has."""
        too_many = 0
        # The best sets may all need more streams or memory than is allowed, so more modest ones are tried too.
        for number, scopes in enumerate([*proposals.sets[:builds], *_first_of_each_size(proposals.sets)]):
            edits = self._with_scopes(proposals, scopes)
            if (number and self._is_over()) or not self._is_worth_building(scopes.makespan_ns, edits):
                continue
            judged = self._judge(edits)
            if judged and not number:
                too_many = int(judged.plan.schedule.streams.count.max()) - self._attempt.max_streams
        return too_many

    def _costing_two_streams(self, proposals: _Proposals) -> set[str]:
        """Return those scopes of the best set that make GE open another stream besides theirs."""
        start = proposals.start
        most = start.plan.schedule.streams.count.max() + 1
        scopes = proposals.search.edits(proposals.sets[0].placings, switches_on=False)
        alone = {scope.subject: self._judge((scope, *start.edits)) for scope in scopes}
        return {pattern for pattern, judged in alone.items() if judged and not fits(judged.plan.schedule, most)}

    def _try_scopes(self, start: _Judged, effort: int, builds: int) -> _Proposals:
        max_streams = self._attempt.max_streams
        proposals = self._proposals(start, self._scopes, effort, max_streams)
        too_many = self._judge_sets(proposals, builds)
        if too_many <= 0:
            return proposals
        # The proposals do not foresee that GE gives a node, such as NetOutput, a stream for lack of an unlabelled
        # producer. So the search runs again with room for that stream, and without the scopes that cause it.
        retries = [self._proposals(start, self._scopes, effort, max_streams - too_many)]
        if costly := self._costing_two_streams(proposals):
            others = [scope for scope in self._scopes if scope.pattern not in costly]
            retries.append(self._proposals(start, others, effort, max_streams))
        for retry in retries:
            self._judge_sets(retry, builds)
        return min(retries, key=self._promise)

    def _other_sorts(self) -> Iterator[_Judged]:
        """Yield the plan under each sort mode that gives a new order, and keeps that of the collectives."""
        opened = self._attempt.opened
        if "topo_sort" in opened.given:
            return
        orders = {opened.schedule.graph.nodes.origin.tobytes()}
        for mode in _SORT_MODES:
            if (
                self._is_over()
                or mode == sort_mode(opened.schedule.options)
                or not can_set(opened.schedule, "topo_sort", mode)
            ):
                continue
            judged = self._judge((*self._switch, Edit(Kind.OPTION, "topo_sort", mode)))
            if judged and (order := judged.plan.schedule.graph.nodes.origin.tobytes()) not in orders:
                orders.add(order)
                yield judged

    def _try_waits(self, proposals: _Proposals) -> None:
        run = proposals.start.plan.run
        sets = [
            ScopeSet((), run.makespan_ns, 0),
            *dict.fromkeys([*proposals.sets[:2], *_first_of_each_size(proposals.sets)[:4]]),
        ]
        streams = [proposals.search.streams(each.placings) for each in sets]
        makespans = [each.makespan_ns for each in sets]
        for wait in promising_waits(run, streams, makespans, self._builds, self._is_over):
            scopes = sets[wait.assignment]
            edits = (*self._with_scopes(proposals, scopes), wait.edit)
            if not self._is_over() and self._is_worth_building(scopes.makespan_ns - wait.saving_ns, edits):
                self._judge(edits)

    def _try_scopes_with_the_wait(self) -> None:
        """Other scopes may suit the order that the best wait brings."""
        best = next((each for each in self._ranked() if any(edit.kind == Kind.WAIT for edit in each.edits)), None)
        if best is None or self._is_over():
            return
        others = (edit for edit in best.edits if edit.kind != Kind.SCOPE)
        if start := self._judge(tuple(dict.fromkeys([*self._switch, *others]))):
            self._try_scopes(start, _EFFORT // 3, self._builds // 2)

    def _without(self, edits: Edits, dropped: Edit) -> Edits:
        """Drop an edit, and leave no gap in the numbers of the new labels."""
        kept = [edit for edit in edits if edit != dropped]
        own = set(self._attempt.default.schedule.user_label.values)
        before, after = (
            dict.fromkeys(edit.value for edit in each if edit.kind == Kind.SCOPE and edit.value not in own)
            for each in (edits, kept)
        )
        renamed = dict(zip(after, before, strict=False))
        return tuple(edit._replace(value=renamed.get(edit.value, edit.value)) for edit in kept)

    def _drop_idle_edits(self) -> None:
        """Try the best plan without each of its edits, for as long as that gives a better one."""
        tried = None
        while (best := next(self._allowed(), None)) and best.plan is not tried and not self._is_over():
            tried = best.plan
            for dropped in best.edits:
                self._judge(self._without(best.edits, dropped))

    def _promise(self, proposals: _Proposals) -> float:
        makespan_ns = min([proposals.start.plan.run.makespan_ns, *(each.makespan_ns for each in proposals.sets[:1])])
        return makespan_ns + self._price_of(proposals.start.edits)

    def try_scopes_alone(self) -> list[Ints]:
        """Search with neither a wait nor another sort mode. Return the streams of the tasks under the best scopes."""
        proposals = self._try_scopes(self._opened, _EFFORT // 3, 1)
        return [proposals.search.streams(each.placings) for each in proposals.sets[:1]]

    def try_everything(self) -> None:
        with progress_bar(
            "Searching", len(_SORT_MODES) + _SORTS_FOR_WAITS + 1, bar_format="{desc}: {percentage:3.0f}%|{bar}|"
        ) as bar:
            by_sort = [self._try_scopes(self._opened, _EFFORT, self._builds)]
            bar.update()
            for start in self._other_sorts():
                by_sort.append(self._try_scopes(start, _EFFORT // 3, self._builds // 2))
                bar.update()
            for proposals in sorted(by_sort, key=self._promise)[:_SORTS_FOR_WAITS]:
                self._try_waits(proposals)
                bar.update()
            self._try_scopes_with_the_wait()
            self._drop_idle_edits()

    def _safest(self, finalists: Sequence[_Judged]) -> _Judged:
        if len(finalists) == 1:
            return finalists[0]
        seed = self._attempt.request.seed
        return min(
            finalists, key=lambda each: robustness.mean_in_worlds(each.plan.run, seed) + self._price_of(each.edits)
        )

    def finalists(self) -> list[Candidate]:
        """Return the best plan for its number of edits, and those that the rule on memory may weigh against it."""
        attempt = self._attempt
        ranked = self._ranked()
        best = next(self._allowed(), None)
        if best is None:
            return [each.plan for each in ranked]
        lowest = self._rank(best)[0]
        gain_ns = max(attempt.default.run.makespan_ns - lowest, 0)
        leeway = min((AS_GOOD - 1) * lowest, _SHARE_OF_GAIN_FOR_SAFETY * gain_ns)
        near = [each for each in ranked if lowest <= self._rank(each)[0] <= lowest + leeway]
        as_simple = [each for each in near if len(each.edits) <= len(best.edits)][:_MOST_FINALISTS]
        chosen = self._safest(
            [best, *(each for each in as_simple if each is not best and attempt.memory.allows(each.plan))]
        )
        forbidden = [] if best is ranked[0] else [ranked[0]]
        return [each.plan for each in (chosen, *forbidden, *self._simpler_than(chosen))]

    def _simpler_than(self, chosen: _Judged) -> list[_Judged]:
        makespan_ns = chosen.plan.run.makespan_ns
        slower = [each for each in self._ranked() if each.plan.run.makespan_ns > makespan_ns]
        return [each for each in slower if len(each.edits) <= len(chosen.edits)][:_MOST_FINALISTS]


def _first_of_each_size(sets: Sequence[ScopeSet]) -> list[ScopeSet]:
    """Return the first set for each number of scopes and of streams."""
    first: dict[tuple[int, int], ScopeSet] = {}
    for each in sets:
        first.setdefault((len(each.placings), each.excess), each)
    return list(first.values())
