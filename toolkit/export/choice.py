"""What goes into a file. Each candidate is planned and simulated as GE would apply it, and ours must gain."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from toolkit.analysis.optimize.baselines import Bench, faults, tie_in, ungrouped
from toolkit.analysis.optimize.labelling import is_own_label
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.analysis.verify.memory_safety import refusal
from toolkit.export.labelled import (
    BESIDE_LABELS,
    Given,
    Labelled,
    label_per_stream,
    labelled,
    model_labels,
    own_labels,
    switches,
    with_labels,
    without,
)
from toolkit.export.result import Export, micros
from toolkit.graph.attributes import USER_LABEL
from toolkit.options import DECLARATIONS, Options
from toolkit.options.support import GROUPING_OPTIONS
from toolkit.schedule.availability import obstacles, target_of
from toolkit.schedule.data import Schedule

_GROUPING_SWITCHES = ("multi_stream_mode", "mode_profile", "single_stream")

ReadBack = Callable[[Labelled], Given]
"""Returns the options that stand for a build with the file, as one route writes it."""


@dataclass(frozen=True)
class Request:
    """A plan to export, and the means to judge the file."""

    schedule: Schedule
    given: Given
    searched_from: Given | None
    """The options of the plan that a search started from, if this plan is its result."""
    bench: Bench
    predict: Callable[[Given], Schedule]
    caveats: Callable[[Simulation], list[str]]
    is_for_memory: bool = False
    """The plan was chosen for its memory, so it need not gain time."""

    def settable(self, given: Given) -> Given:
        """Switch off the grouping options that the user cannot set. The file must stand in for them."""
        in_force = Options(**self.bench.planner.file.values | switches(given))
        reasons = target_of(self.schedule).obstacles(in_force.changed)
        unset = [name for name in GROUPING_OPTIONS if name in reasons and name in given]
        return {**given, **{name: DECLARATIONS[name].default for name in unset}}

    def with_labels_alone(self) -> "Request":
        """Return the request for a file that cannot carry waits and core limits."""
        given = without(self.given, BESIDE_LABELS)
        searched_from = None if self.searched_from is None else without(self.searched_from, BESIDE_LABELS)
        return replace(self, schedule=self.predict(given), given=given, searched_from=searched_from)

    @property
    def start(self) -> Given:
        """The options that the user builds with anyway. A mode that the labels stand in for is not among them."""
        if self.searched_from is not None:
            return self.settable(self.searched_from)
        if self.schedule.options.labels:
            return self.settable(self.given)
        return self.settable({name: value for name, value in self.given.items() if name not in _GROUPING_SWITCHES})


class Choice(NamedTuple):
    plan: Labelled
    makespan_us: float | None
    without_us: float | None
    caveats: tuple[str, ...]
    notes: tuple[str, ...]
    chip: str | None

    def export(
        self,
        path: Path,
        what: str,
        steps: Sequence[str],
        notes: Sequence[str],
        nodes: int,
        unreached: Sequence[str] = (),
    ) -> Export:
        """Describe the file that holds this choice."""
        notes = [*self.notes, *notes]
        if not self.plan.changes_the_model:
            notes.append("GE builds the same with and without it, so you do not need this file.")
        times = self.makespan_us, self.without_us, self.caveats, self.chip
        return Export(path, what, tuple(steps), tuple(notes), nodes, tuple(unreached), *times)


class _Runs:
    """Plans and simulates each set of options once. Most exports meet the same few several times."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self.planned = request.bench.simulate(request.given, request.schedule).run
        self._known = [] if request.schedule.is_recorded else [(request.given, self.planned)]

    def of(self, given: Given) -> Simulation:
        for known, run in self._known:
            if _in_order(known) == _in_order(given):
                return run
        run = self._request.bench.simulate(given, self._request.predict(given)).run
        self._known.append((given, run))
        return run


def _in_order(given: Given) -> Given:
    """A later pattern wins, so labels are only equal in the same order."""
    return {**given, "labels": list(given.get("labels", {}).items())}


def _without_ours(request: Request, runs: _Runs, start: Given) -> Labelled:
    """Return what the user has asked for: the model's labels, those of the call, and a custom pass's grouping."""
    loaded = request.schedule.input
    given = with_labels(start, loaded, model_labels(loaded))
    users = {name: label for name, label in start.get("labels", {}).items() if not is_own_label(label)}
    if users:
        given["labels"] = {**given.get("labels", {}), **users}
    if start.get("stream_passes"):
        given["stream_passes"] = start["stream_passes"]
        return labelled(request.predict, runs.of(given).schedule, given)
    return own_labels(runs.of(given).schedule, given)


def _candidates(request: Request, runs: _Runs) -> Iterator[Labelled]:
    """Yield what a file could hold, from the least change to the plan itself."""
    users = _without_ours(request, runs, request.start)
    yield users
    if request.schedule.options.dynamic_multi_stream and not users.schedule.options.dynamic_multi_stream:
        switched = _without_ours(request, runs, request.settable({**request.start, "dynamic_multi_stream": True}))
        # With more streams than the plan has, it could break the search's `max_streams`.
        if switched.schedule.streams.count.max() <= request.schedule.streams.count.max():
            yield switched
    settable = request.settable(request.given)
    if settable != request.given:
        yield label_per_stream(request.predict, request.schedule, ungrouped(settable, request.schedule))
    elif request.searched_from is None:
        yield labelled(request.predict, request.schedule, request.given)
    else:  # a search only keeps a mode if it found nothing better, and then no labels need to stand in for it
        yield own_labels(request.schedule, request.given)


def _without_ties(request: Request, runs: _Runs, read_back: ReadBack, plan: Labelled) -> tuple[Labelled, Simulation]:
    """Where GE would choose a stream by memory address, label every stream, so that it builds this very plan."""
    run = runs.of(read_back(plan))
    if not plan.changes_the_model or not tie_in(run.schedule):
        return plan, run
    pinned = label_per_stream(request.predict, run.schedule, plan.given)
    pinned_run = runs.of(read_back(pinned))
    if tie_in(pinned_run.schedule) == tie_in(run.schedule):
        return plan, run
    note = "Every stream gets a label. With fewer labels, GE would choose some streams by memory address."
    return pinned._replace(notes=(*pinned.notes, note)), pinned_run


def _left_out_note(request: Request, whole: Simulation, chosen: Simulation) -> str:
    note = (
        f"The plan's grouping is left out, because it gains nothing: as written it would take "
        f"{micros(whole.makespan_ns / 1000)}, against {micros(chosen.makespan_ns / 1000)}."
    )
    if request.searched_from is None and not whole.join:
        return f"{note} If it was chosen for other costs, pass them to `export`."
    return note


def _notes_on_lost_time(request: Request, planned: Simulation, run: Simulation, plain: Simulation) -> Iterator[str]:
    if planned.makespan_ns < run.makespan_ns:
        yield f"The plan itself takes {micros(planned.makespan_ns / 1000)}. This file cannot say all of it."
    if run.makespan_ns > plain.makespan_ns and request.is_for_memory:
        yield "This file makes the model slower. The search chose its plan for its memory."
    elif run.makespan_ns > plain.makespan_ns:
        yield "This file makes the model slower. It holds what you have set yourself, which is always written."


def choose(request: Request, read_back: ReadBack) -> Choice:
    """Return the fastest candidate as written. At equal time, it is the one that changes least.

    If sizes are unknown, times say nothing, so the file holds the plan as it is and states no time.
    """
    runs, loaded, notes = _Runs(request), request.schedule.input, []
    tried = [_without_ties(request, runs, read_back, plan) for plan in _candidates(request, runs)]
    safe = [candidate for candidate in tried if faults(candidate[1].schedule) <= faults(tried[0][1].schedule)]
    if safe[-1] is not tried[-1]:
        notes.append("The plan's grouping is left out, because it has races. `verify` lists them.")
    if buildable := [each for each in safe if not refusal(each[1].schedule, safe[0][1].schedule)]:
        if buildable[-1] is not safe[-1]:
            notes.append(f"The plan's grouping is left out. {refusal(safe[-1][1].schedule)}")
        safe = buildable
    is_timed = not runs.planned.has_unknown_sizes
    fastest = min(safe, key=lambda candidate: candidate[1].makespan_ns)
    plan, run = fastest if is_timed and not request.is_for_memory else safe[-1]
    whole, whole_run = safe[-1]
    if faults(run.schedule):
        notes.append("The build with this file has races or a deadlock. `verify` lists them.")
    notes += [note.message for note in run.schedule.notes if (note.kind, note.subject) == ("warning", "labels")]
    if plan.changes_the_model and (tie := tie_in(run.schedule)):
        remedy = "The C++ stream pass is exact for static models."
        notes.append(f"{tie} No label can settle that, so GE may build another plan. {remedy}")
    plain = runs.of(with_labels(without(request.start, BESIDE_LABELS), loaded, model_labels(loaded)))
    if whole.changes_the_model and (whole.input_label.decode() != plan.input_label.decode()).any():
        notes.append(_left_out_note(request, whole_run, run))
    if is_timed:
        notes += _notes_on_lost_time(request, runs.planned, run, plain)
    if (loaded.attr(USER_LABEL).where(is_own_label) & ~model_labels(loaded).present).any():
        notes.append("This build has the labels of an earlier export. Remove that one: both times assume it is gone.")
    if request.schedule.options.engines:
        notes.append("The plan overrides `engines`. Both times assume that, but an export does not carry it.")
    notes += [
        f"Both times assume `{name}`, which you cannot set: {reason}."
        for name, reason in obstacles(run.schedule).items()
    ]
    with_us, without_us = (each.makespan_ns / 1000 if is_timed else None for each in (run, plain))
    return Choice(plan, with_us, without_us, tuple(request.caveats(run)), tuple(notes), run.device.chip)
