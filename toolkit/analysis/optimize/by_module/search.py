"""The search for a few edits. Cheap models propose them, and only plans that the planner has built are compared."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from toolkit.analysis.optimize.attempt import Attempt, fits
from toolkit.analysis.optimize.baselines import Candidate
from toolkit.analysis.optimize.budget import Budget
from toolkit.analysis.optimize.by_module.contest import Contest
from toolkit.analysis.optimize.by_module.edits import MOST_EDITS, MULTI_STREAM, Edit, EditedPlans, Edits, Kind
from toolkit.analysis.optimize.by_module.layer_waits import promising_waits
from toolkit.analysis.optimize.by_module.scope_sets import ScopeSearch, ScopeSet
from toolkit.analysis.optimize.by_module.scopes import Scope, scopes_of
from toolkit.analysis.optimize.groups import groups
from toolkit.graph.arrays import NONE, Ints
from toolkit.pipeline.order import sort_mode
from toolkit.pipeline.waits import communicates
from toolkit.progress import progress_bar
from toolkit.schedule.availability import can_set

USUAL_SCOPES = 5
MOST_SCOPES = MOST_EDITS - 1
"""One edit is left for the wait."""

_SORT_MODES = ("dfs", "stable", "bfs", "rdfs")
_EFFORT = 8_000_000
"""Simulated tasks for the scopes of the plan as it is. Each other sort mode, and the wait, get a third as many."""
_NODES_TO_BUILD = 40_000
"""Each list of proposals is built until the plans have this many nodes together, within the next two bounds."""
_FEWEST_BUILDS, _MOST_BUILDS = 2, 12
_SHARE_FOR_SEARCHING = 0.8
"""Of a limited time. The rest is for choosing among the plans, and ranking the edits."""
_SORTS_FOR_WAITS = 2


class _Start(NamedTuple):
    """A plan to add scopes to."""

    edits: Edits
    plan: Candidate


class _Proposals(NamedTuple):
    """The sets of scopes for the plan that some other edits make."""

    start: _Start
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
        self._opened = _Start(self._switch, attempt.opened)
        self.contest = Contest(attempt, plans)
        self._builds = min(max(_NODES_TO_BUILD // len(default.schedule.graph), _FEWEST_BUILDS), _MOST_BUILDS)
        self._scopes = scopes_of(attempt.opened.run, self.contest.price_ns) if max_scopes else []
        self._proposals_tried = 0
        self.contest.enter(())
        self.contest.enter(self._switch)

    @property
    def trials(self) -> int:
        return self._plans.built + self._proposals_tried

    def _is_over(self) -> bool:
        budget = self._budget
        return (
            self._attempt.interrupted
            or budget.has_used(_SHARE_FOR_SEARCHING)
            or self.trials >= (budget.trials or np.inf)
        )

    def _with_scopes(self, proposals: _Proposals, scopes: ScopeSet) -> Edits:
        edits = proposals.search.edits(scopes.placings, bool(self._switch))
        others = proposals.start.edits
        if any(edit.needs_multi_stream for edit in edits):
            others = tuple(edit for edit in others if edit not in self._switch)
        return (*edits, *others)

    def _proposals(self, start: _Start, scopes: Sequence[Scope], effort: int, max_streams: int) -> _Proposals:
        attempt = self._attempt
        run = start.plan.run
        group = groups(run.schedule, attempt.given.schedule, attempt.pinned)
        group[communicates(run.schedule.graph) & (group == NONE)] = 0
        search = ScopeSearch(run, scopes, group, max_streams, self._max_scopes)
        sets = search.best_sets(effort, self.contest.price_ns, self._is_over)
        self._proposals_tried += search.trials
        sets.sort(key=lambda each: each.makespan_ns + self.contest.price_ns * len(each.placings))
        return _Proposals(start, search, sets)

    def _judge_sets(self, proposals: _Proposals, builds: int) -> int:
        """Build the promising sets. Return how many streams too many the first of them has."""
        too_many = 0
        # The best sets may all need more streams or memory than is allowed, so more modest ones are tried too.
        modest = _first_of_each_size(proposals.sets)
        if self._attempt.memory.may_forbid:
            modest += [each for each in proposals.sets if len(each.placings) == 1][: 2 * builds]
        for number, scopes in enumerate([*proposals.sets[:builds], *modest]):
            edits = self._with_scopes(proposals, scopes)
            if (number and self._is_over()) or not self.contest.is_worth_building(scopes.makespan_ns, edits):
                continue
            plan = self.contest.enter(edits)
            if plan and not number:
                too_many = int(plan.schedule.streams.count.max()) - self._attempt.max_streams
        return too_many

    def _costing_two_streams(self, proposals: _Proposals) -> set[str]:
        """Return those scopes of the best set that make GE open another stream besides theirs."""
        start = proposals.start
        most = start.plan.schedule.streams.count.max() + 1
        scopes = proposals.search.edits(proposals.sets[0].placings, switches_on=False)
        alone = {scope.subject: self.contest.enter((scope, *start.edits)) for scope in scopes}
        return {pattern for pattern, plan in alone.items() if plan and not fits(plan.schedule, most)}

    def _try_scopes(self, start: _Start, effort: int, builds: int) -> _Proposals:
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

    def _other_sorts(self) -> Iterator[_Start]:
        """Yield the plan under each sort mode that gives a new order, and keeps that of the collectives."""
        opened = self._attempt.opened
        if "topo_sort" in opened.given:
            return
        orders = {opened.schedule.graph.nodes.origin.tobytes()}
        own = sort_mode(opened.schedule.options)
        modes = [mode for mode in _SORT_MODES if mode != own and can_set(opened.schedule, "topo_sort", mode)]
        for mode in modes:
            if self._is_over():
                return
            edits = (*self._switch, Edit(Kind.OPTION, "topo_sort", mode))
            plan = self.contest.enter(edits)
            if plan and (order := plan.schedule.graph.nodes.origin.tobytes()) not in orders:
                orders.add(order)
                yield _Start(edits, plan)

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
            if not self._is_over() and self.contest.is_worth_building(scopes.makespan_ns - wait.saving_ns, edits):
                self.contest.enter(edits)

    def _try_scopes_with_the_wait(self) -> None:
        """Other scopes may suit the order that the best wait brings."""
        best = next((edits for edits in self.contest.leaders() if any(edit.kind == Kind.WAIT for edit in edits)), None)
        if best is None or self._is_over():
            return
        others = tuple(dict.fromkeys([*self._switch, *(edit for edit in best if edit.kind != Kind.SCOPE)]))
        if plan := self.contest.enter(others):
            self._try_scopes(_Start(others, plan), _EFFORT // 3, self._builds // 2)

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
        tried: Edits = ()
        while (best := next(self.contest.leaders(), ())) and best != tried and not self._is_over():
            tried = best
            for dropped in best:
                self.contest.enter(self._without(best, dropped))

    def _promise(self, proposals: _Proposals) -> float:
        makespan_ns = min([proposals.start.plan.run.makespan_ns, *(each.makespan_ns for each in proposals.sets[:1])])
        return makespan_ns + self.contest.price_of(proposals.start.edits)

    def try_scopes_alone(self) -> list[Ints]:
        """Search with neither a wait nor another sort mode. Return the streams of the tasks under the best scopes."""
        proposals = self._try_scopes(self._opened, _EFFORT // 3, 1)
        return [proposals.search.streams(each.placings) for each in proposals.sets[:1]]

    def try_everything(self) -> None:
        stages = len(_SORT_MODES) + _SORTS_FOR_WAITS + 1
        with progress_bar("Searching", stages, bar_format="{desc}: {percentage:3.0f}%|{bar}|") as bar:
            by_sort = [self._try_scopes(self._opened, _EFFORT, self._builds)]
            bar.update()
            for start in self._other_sorts():
                by_sort.append(self._try_scopes(start, _EFFORT // 3, self._builds // 2))
                by_sort = sorted(by_sort, key=self._promise)[:_SORTS_FOR_WAITS]
                bar.update()
            for proposals in by_sort:
                self._try_waits(proposals)
                bar.update()
            self._try_scopes_with_the_wait()
            self._drop_idle_edits()


def _first_of_each_size(sets: Sequence[ScopeSet]) -> list[ScopeSet]:
    """Return the first set for each number of scopes and of streams."""
    first: dict[tuple[int, int], ScopeSet] = {}
    for each in sets:
        first.setdefault((len(each.placings), each.excess), each)
    return list(first.values())
