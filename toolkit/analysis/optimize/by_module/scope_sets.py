"""A beam search for sets of scopes. It moves the tasks of one plan between streams, and builds no other plan."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from toolkit.analysis.optimize.by_module.edits import Edit, Edits, Kind
from toolkit.analysis.optimize.by_module.scopes import Scope
from toolkit.analysis.optimize.labelling import scope_label
from toolkit.analysis.optimize.state import SHARE_PER_STREAM, copy_range
from toolkit.analysis.simulate.queueing import Clock, TaskGraph, run_tasks
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.graph.arrays import (
    NONE,
    Groups,
    Ints,
    arange,
    classes,
    filled,
    ints,
    offsets,
    rows,
)
from toolkit.graph.attributes import USER_LABEL
from toolkit.graph.column import Text
from toolkit.jit import Longs, Table, kernel

_WIDEST_BEAM = 25
_MOST_LABELS_TO_JOIN = 4
_TASKS_PER_CALL = 500_000
"""Simulated tasks between two looks at the clock."""
_TASKS_PER_TRIAL = 100
"""What a trial costs besides its tasks."""
_LEAST_SCOPES_KEPT = 16
_IDLE_ROUNDS = 2
"""The search ends after this many rounds in which one more scope has saved nothing."""

Placing = tuple[int, int]
"""A scope, and the number of its label. The user's own labels come first."""


class ScopeSet(NamedTuple):
    placings: tuple[Placing, ...]
    makespan_ns: int
    excess: int
    """The streams beyond the limit, or if negative, the streams to spare. Parting a group counts as one too many."""


class _Layout(NamedTuple):
    scope_start: Ints
    scope_tasks: Ints
    stream_of: Table[Ints]
    """By label and model."""
    model: Ints
    """Per task."""
    model_of_stream: Ints
    room: Ints
    """Per model, how many streams its tasks may use."""
    companion: Ints
    """Per task, one whose stream it must share; mostly itself."""


class _Trials(NamedTuple):
    """One row for each placing that is tried."""

    scope: Ints
    label: Ints
    makespan_ns: Longs
    excess: Ints
    moved: Ints


@kernel
def _try_placings(
    tasks: TaskGraph,
    clock: Clock,
    layout: _Layout,
    stream: Ints,
    owner: Ints,
    trials: _Trials,
    trial: Ints,
    is_used: Ints,
    spare: Ints,
) -> None:
    """Add each placing in turn to an assignment. `owner` is each task's scope, and a later scope wins over it."""
    for row in range(len(trials.scope)):
        scope = trials.scope[row]
        copy_range(stream, trial, 0, len(stream))
        for place in range(layout.scope_start[scope], layout.scope_start[scope + 1]):
            task = layout.scope_tasks[place]
            if owner[task] < scope:
                trial[task] = layout.stream_of[trials.label[row], layout.model[task]]
                trials.moved[row] += 1
        copy_range(layout.room, spare, 0, len(spare))
        excess = -len(is_used)
        for task in range(len(trial)):
            own = trial[task]
            if own != trial[layout.companion[task]]:
                excess = max(excess, 1)
            if is_used[own] != row and not tasks.is_join[task]:
                is_used[own] = row
                spare[layout.model_of_stream[own]] -= 1
                excess = max(excess, -spare[layout.model_of_stream[own]])
        trials.excess[row] = excess
        trials.makespan_ns[row] = run_tasks(tasks, trial, clock, 0, len(trial), 0)


def _companions(group: Ints, stream: Ints) -> Ints:
    """Return, per task, the first of its group on its stream. A task without a group gets itself."""
    companion = arange(len(group))
    grouped = rows(group != NONE)
    of_task, first = classes(group[grouped], stream[grouped])
    companion[grouped] = grouped[first][of_task]
    return companion


class ScopeSearch:
    """The scopes in one plan. GE's streams for the operators outside them are taken to stay as they are."""

    def __init__(
        self, run: Simulation, scopes: Sequence[Scope], group: Ints, max_streams: int, max_scopes: int
    ) -> None:
        """Nodes of one `group` that share a stream must go on sharing one."""
        self._run = run
        self._tasks = run.dependencies
        self._max_scopes = min(max_scopes, len(scopes))
        self.trials = 0
        schedule = run.schedule
        label = schedule.user_label.take(self._tasks.node)
        labelled = rows(label.present & ~self._tasks.is_join)
        work = np.bincount(label.codes[labelled], self._tasks.ns[labelled] + 1)
        joinable = np.argsort(-work, kind="stable")[: min(np.count_nonzero(work), _MOST_LABELS_TO_JOIN)]
        self._own_labels = [str(text) for text in label.values[joinable]]
        in_use = {*schedule.user_label.values, *schedule.input.attr(USER_LABEL).values}
        fresh = (text for text in map(scope_label, count(1)) if text not in in_use)
        self._labels = [*self._own_labels, *islice(fresh, min(self._max_scopes, max_streams))]

        self.scopes: list[Scope] = []
        self._required: list[int] = []
        """Per scope, the label that the user has given some of its operators, which the others may join; or NONE."""
        tasks_of_scope = []
        for scope, tasks, required in self._open_scopes(scopes):
            self.scopes.append(scope)
            self._required.append(required)
            tasks_of_scope.append(tasks)
        self._members = Groups(
            offsets(ints(list(map(len, tasks_of_scope)))), np.concatenate([filled(0), *tasks_of_scope])
        )
        self._layout = self._laid_out(label, group, max_streams)
        self._clock = Clock.of(self._tasks, len(self._layout.model_of_stream))

    def _open_scopes(self, scopes: Sequence[Scope]) -> Iterator[tuple[Scope, Ints, int]]:
        """Leave out the scopes that would take a label of the user's from an operator."""
        schedule = self._run.schedule
        of_input = schedule.user_label.take(schedule.node_of_input)
        is_unlabelled = ~schedule.label.present[self._tasks.node]
        listens = (~schedule.is_dynamic | schedule.options.dynamic_multi_stream)[self._tasks.node]
        for scope in scopes:
            present = of_input.values[np.unique(of_input.codes[scope.nodes & of_input.present])].tolist()
            tasks = scope.tasks_in(self._run)
            tasks = tasks[is_unlabelled[tasks] & listens[tasks]]
            if len(tasks) and not present:
                yield scope, tasks, NONE
            elif len(tasks) and len(present) == 1 and present[0] in self._own_labels:
                yield scope, tasks, self._own_labels.index(present[0])

    def _laid_out(self, label: Text, group: Ints, max_streams: int) -> _Layout:
        run = self._run
        schedule = run.schedule
        tasks = self._tasks
        graphs, model = np.unique(schedule.model[tasks.node], return_inverse=True)
        first_new = int(run.first_stream[-1])
        stream_of = first_new + arange(len(self._labels) * len(graphs)).reshape(len(self._labels), len(graphs))
        model_of_stream = np.concatenate([filled(first_new, 0), np.tile(arange(len(graphs)), len(self._labels))])
        model_of_stream[run.stream] = model
        for number, text in enumerate(self._own_labels):
            members = rows(label.equals(text) & ~tasks.is_join)
            stream_of[number, model[members]] = run.stream[members]
        used = np.bincount(model_of_stream[np.unique(run.stream[~tasks.is_join])], minlength=len(graphs))
        without_tasks = np.maximum(schedule.streams.count[graphs] - used, 0)
        return _Layout(
            *self._members,
            stream_of=ints(stream_of),
            model=ints(model),
            model_of_stream=model_of_stream,
            room=ints(max_streams - without_tasks),
            companion=_companions(np.where(tasks.is_join, NONE, group[tasks.node]), run.stream),
        )

    def _assignment(self, placings: Sequence[Placing]) -> tuple[Ints, Ints]:
        stream = self._run.stream.copy()
        owner = filled(len(stream))
        for scope, label in sorted(placings):
            tasks = self._members.of(scope)
            stream[tasks] = self._layout.stream_of[label, self._layout.model[tasks]]
            owner[tasks] = scope
        return stream, owner

    def streams(self, placings: Sequence[Placing]) -> Ints:
        """Return each task's stream."""
        return self._assignment(placings)[0]

    def edits(self, placings: Sequence[Placing], switches_on: bool) -> Edits:
        """`switches_on` tells that the plan has `dynamic_multi_stream` only because the search has set it."""
        is_dynamic = self._run.schedule.is_dynamic[self._tasks.node]
        first_new = len(self._own_labels)
        # Labels are numbered by first use, so that one grouping always has the same edits.
        new = list(dict.fromkeys(label for _, label in sorted(placings) if label >= first_new))
        return tuple(
            Edit(
                Kind.SCOPE,
                self.scopes[scope].pattern,
                self._labels[label if label < first_new else first_new + new.index(label)],
                switches_on and bool(is_dynamic[self._members.of(scope)].any()),
            )
            for scope, label in sorted(placings)
        )

    def _next_placings(self, placings: Sequence[Placing], scopes: Sequence[int]) -> list[Placing]:
        taken = {scope for scope, _ in placings}
        first_unused = max([len(self._own_labels), *(label + 1 for _, label in placings)])
        labels = range(min(first_unused + 1, len(self._labels)))
        return [
            (scope, label)
            for scope in scopes
            if scope not in taken
            for label in labels
            if self._required[scope] in (NONE, label)
        ]

    def _extended(
        self, placings: tuple[Placing, ...], scopes: Sequence[int], is_over: Callable[[], bool]
    ) -> Iterator[tuple[ScopeSet, int]]:
        """Yield each set with one more scope, and how many tasks that scope moves."""
        layout = self._layout
        stream, owner = self._assignment(placings)
        tried = self._next_placings(placings, scopes)
        at_once = max(_TASKS_PER_CALL // len(stream), 1)
        for first in range(0, len(tried), at_once):
            if is_over():
                return
            batch = tried[first : first + at_once]
            scope, label = (ints(column) for column in zip(*batch, strict=True))
            trials = _Trials(scope, label, np.zeros(len(batch), np.int64), filled(len(batch)), filled(len(batch), 0))
            scratch = stream.copy(), filled(len(layout.model_of_stream)), layout.room.copy()
            _try_placings(self._tasks, self._clock, layout, stream, owner, trials, *scratch)
            self.trials += len(batch)
            results = trials.makespan_ns.tolist(), trials.excess.tolist(), trials.moved.tolist()
            for placing, makespan_ns, excess, moved in zip(batch, *results, strict=True):
                yield ScopeSet((*placings, placing), makespan_ns, excess), moved

    def best_sets(self, effort: int, price_ns: float, is_over: Callable[[], bool]) -> list[ScopeSet]:
        """Add one scope at a time, and return the best sets of each size that are within the limits.

        `effort` is about how many tasks may be simulated. A scope must save `price_ns` for the search to go on.
        """
        affordable = effort // (len(self._tasks.ns) + _TASKS_PER_TRIAL) // max(self._max_scopes * len(self._labels), 1)
        scopes: Sequence[int] = range(len(self.scopes))
        beam: list[tuple[Placing, ...]] = [()]
        best: list[ScopeSet] = []
        seen: set[tuple[int, int]] = set()
        shortest = float(self._run.makespan_ns)
        idle_rounds = 0
        for size in range(self._max_scopes):
            tried = [each for placings in beam for each in self._extended(placings, scopes, is_over)]
            tried.sort(key=lambda each: (each[0].makespan_ns * (1 + SHARE_PER_STREAM * each[0].excess), each[1]))
            sets = [each for each, _ in tried]
            if not size:
                scopes = list(dict.fromkeys(each.placings[0][0] for each in sets))[
                    : max(affordable // 2, _LEAST_SCOPES_KEPT)
                ]
            width = min(max(affordable // max(len(scopes), 1), 2), _WIDEST_BEAM)
            distinct = list(_unseen(sets, seen))
            fitting = [each for each in distinct if each.excess <= 0]
            # A set with one stream too many may fit again when a later scope empties one of GE's own streams.
            nearly_fitting = [each for each in distinct if each.excess == 1]
            narrower = {each.excess: each for each in reversed(fitting[width:])}
            kept = [*fitting[:width], *narrower.values()]
            best += kept
            beam = [each.placings for each in kept + nearly_fitting[: width // 3]]
            if fitting and fitting[0].makespan_ns < shortest - price_ns:
                shortest = fitting[0].makespan_ns
                idle_rounds = 0
            else:
                idle_rounds += 1
            if idle_rounds == _IDLE_ROUNDS:
                break
        return best


def _unseen(sets: Sequence[ScopeSet], seen: set[tuple[int, int]]) -> Iterator[ScopeSet]:
    """Sets of equal time are nearly always one grouping in other words, and would fill the beam."""
    for each in sets:
        if (each.makespan_ns, each.excess) not in seen:
            seen.add((each.makespan_ns, each.excess))
            yield each
