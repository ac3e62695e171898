"""From a plan to a better one: baselines, the search, and the plan that GE builds from its labels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from toolkit.analysis.optimize import robustness
from toolkit.analysis.optimize.baselines import Bench, Candidate, ModeRun, faults, size_of, try_modes
from toolkit.analysis.optimize.budget import Budget
from toolkit.analysis.optimize.freedom import Freedom
from toolkit.analysis.optimize.groups import collectives, keeps_together, placed_by_user
from toolkit.analysis.optimize.labelling import names_to_label
from toolkit.analysis.optimize.search import search
from toolkit.analysis.optimize.sensitivity import dependence_on_preparation
from toolkit.analysis.simulate import queueing
from toolkit.analysis.simulate.task_graph import run_streams
from toolkit.analysis.simulate.worlds import UNKNOWN, Baseline, Doubts, Speedup, worlds
from toolkit.errors import PlanError
from toolkit.graph.arrays import Bools, Floats, Ints, arange, filled, ints, rows
from toolkit.graph.chips import limits_of
from toolkit.options.values import MAX_AUTO_STREAMS
from toolkit.pipeline.tasks.listing import totals
from toolkit.schedule.data import Schedule
from toolkit.words import counted

_SHARE_FOR_MODES = 0.25
_SHARE_FOR_A_SECOND_TRY = 0.15
_MODES_PER_RESULT = 9
"""Building the result and its report takes about as long as trying this many modes."""
_MOST_RETREATS = 8
_USUAL_STREAMS = 4
_SEARCH_WORLDS = 8
_KNOWN_COST_SPREAD = 0.3
"""A plan should not hang on the exact times of one profile, so the search doubts measured costs too."""


class Request(NamedTuple):
    max_streams: int | None
    """None for the usual number, or as many as the graph needs."""
    pinned: Bools
    """Per node of the given plan."""
    seed: int


@dataclass(frozen=True)
class Outcome:
    best: Candidate
    given: Candidate
    default: Candidate
    modes: dict[str, int]
    """The makespan of each of GE's modes that there was time to try."""
    available_modes: tuple[str, ...]
    """Those of them that the user can set."""
    max_streams: int
    lower_bound_ns: int
    trials: int
    interrupted: bool
    speedup: Speedup
    """Over the default."""
    noisy_gains: Floats
    """Over the default, as a share of its time, in each draw of the costs."""
    slow_sync_gain: float
    notes: tuple[str, ...]
    doubts: Callable[[], list[str]]
    """Says which guesses of the preparation the advice hangs on. It builds more plans, so it works on demand."""


def _fits(schedule: Schedule, max_streams: int) -> bool:
    return bool(schedule.streams.count.max() <= max_streams)


def _excess(schedule: Schedule, default: Schedule) -> float:
    """Return the highest ratio of a count to the chip's limit, or to the default's count where that is higher."""
    chip = limits_of(schedule.options.chip)
    limits = zip(totals(schedule), (chip.streams, chip.events, chip.notifies or np.inf), totals(default), strict=True)
    return max(count / max(limit, least) for count, limit, least in limits)


def _within_limits(bench: Bench, freedom: Freedom, stream: Ints) -> tuple[Candidate | None, list[str]]:
    """Build the plan. While it needs more than the chip has, put more and more of its last tasks on one stream."""
    share = 1.0
    serial = freedom.nearest(filled(len(stream), 0))
    for _ in range(_MOST_RETREATS):
        try:
            built = bench.build(
                freedom.options_for(ints(np.where(arange(len(stream)) < share * len(stream), stream, serial)))
            )
            excess = _excess(built.schedule, freedom.default.schedule)
        except PlanError:
            if freedom.default.schedule.options.sync != "notify":
                raise
            excess = 1.5  # GE refuses so many notifies, by some unknown margin
        if excess <= 1:
            note = f"To stay within the chip's limits, only the first {share:.0%} of the operators overlap."
            return built, [note] if share < 1 else []
        share *= 0.95 / excess
    return None, ["The chip's limits on streams and events leave no room for more overlap."]


def _switches_on(plan: Candidate, default: Candidate) -> bool:
    return plan.schedule.options.dynamic_multi_stream and not default.schedule.options.dynamic_multi_stream


def _without_idle_switch(bench: Bench, built: Candidate, default: Candidate) -> Iterator[Candidate]:
    """If multi-stream was switched on for a dynamic part that then gains nothing, offer the plan with it off."""
    schedule, run = built.schedule, built.run
    streams = run.stream[run.working][schedule.is_dynamic[run.tasks.node[run.working]]]
    if _switches_on(built, default) and len(np.unique(streams)) == 1:
        dynamic = set(names_to_label(schedule, rows(schedule.is_dynamic))[0])
        own = default.given.get("labels", {})
        labels = {name: label for name, label in built.given["labels"].items() if name in own or name not in dynamic}
        yield bench.build({**default.given, "labels": labels})


def _timed_modes(bench: Bench, default: Candidate, max_streams: int, budget: Budget) -> list[ModeRun]:
    widest = min(max_streams, MAX_AUTO_STREAMS)
    modes = []
    for mode in try_modes(bench, default, [widest, *(count for count in (32, 16, 8, 4, 2) if count < widest)]):
        modes.append(mode)
        if budget.has_used(_SHARE_FOR_MODES):
            break
    return modes or list(try_modes(bench, default, [1]))


def _too_few_streams(freedom: Freedom, max_streams: int) -> PlanError:
    graph = freedom.default.schedule.graph
    model = int(freedom.fewest.argmax())
    if freedom.fewest[model] <= max_streams:
        wanted = "is safe, keeps HCCL operators and pins together, and fits the chip"
        return PlanError(f"{graph.place}: found no plan within `max_streams`={max_streams} that {wanted}.")
    return PlanError(
        f"{graph.place}: `max_streams`={max_streams} is too few. Model {graph.graphs.name[model]!r} needs "
        f"{freedom.fewest[model]}, for your labels, attached streams and the nodes that no label can move."
    )


def _notes(freedom: Freedom, best: Candidate, default: Candidate) -> Iterator[str]:
    run, schedule = freedom.default.run, freedom.default.schedule
    nodes = run.tasks.node[run.working]
    if _switches_on(best, default):
        yield "This plan switches `dynamic_multi_stream` on. Pass dynamic_multi_stream=False to tk.plan to forbid that."
    if (schedule.is_dynamic[nodes]).any() and not schedule.options.dynamic_multi_stream:
        yield "The unknown-shape subgraphs stay on one stream, because `dynamic_multi_stream` is off."
    if nested := int((~schedule.is_dynamic & (schedule.graph.nodes.graph != schedule.model))[nodes].sum()):
        yield f"GE chooses the streams of {counted(nested, 'operator')} in static If, Case and While subgraphs."


def _starts(opened: Candidate, given: Candidate, modes: list[ModeRun]) -> list[Ints]:
    """Return the known groupings of the tasks of `opened`, and the one in which nothing overlaps."""
    nodes = opened.run.tasks.node
    count = len(opened.schedule.graph)
    plans = [opened] if given is opened else [opened, given]
    of_node = [run_streams(plan.schedule, arange(len(plan.schedule.graph))) for plan in plans]
    of_node += [mode.stream for mode in modes]
    return [*(stream[nodes] for stream in of_node if len(stream) == count), filled(len(nodes), 0)]


class _Attempt:
    """Searches, and builds the plans that come of it."""

    def __init__(self, bench: Bench, given: Candidate, default: Candidate, request: Request) -> None:
        self.bench = bench
        self.given = given
        self.default = default
        self.request = request
        self.pinned = request.pinned | placed_by_user(given.schedule)
        opened = bench.opened(default)
        # Labels that had no effect with multi-stream off could now pull the collectives apart.
        is_safe = keeps_together(opened.schedule, default.schedule, collectives(default.schedule))
        self.opened = opened if is_safe else default
        self._make_room(request.max_streams or _USUAL_STREAMS)
        if request.max_streams is None:
            # The result must never be slower than the given plan, so that plan must fit too.
            needed = int(max(self.freedom.fewest.max(), given.schedule.streams.count.max()))
            if needed > _USUAL_STREAMS:
                self._make_room(needed)
        self.candidates = [default, given, self.opened]
        self.baseline = Baseline(default.run)
        self.cautious: Ints | None = None
        self.notes = list[str]()
        self.trials = 0
        self.interrupted = False

    def _make_room(self, max_streams: int) -> None:
        self.max_streams = max_streams
        self.room = filled(len(self.opened.schedule.model_of_graph), max_streams)
        self.freedom = Freedom(self.bench, self.opened, self.given.schedule, self.pinned, self.room)

    def search(self, starts: list[Ints], budget: Budget, reserve: float) -> None:
        run = self.opened.run
        max_streams = self.max_streams
        count = len(run.schedule.graph)
        doubts = Doubts(run, arange(count), _KNOWN_COST_SPREAD)
        # Intervals take the seed 0, so they judge the result in worlds that the search has not seen.
        others = [
            doubts.applied(run.dependencies, each) for each in worlds(_SEARCH_WORLDS, count, self.request.seed + 1)
        ]
        while len(run.working) and self.freedom.width.any() and (self.freedom.fewest <= self.room).all():
            freedom = self.freedom
            result = search(
                run.dependencies,
                others,
                freedom.choices,
                list(map(freedom.nearest, starts)),
                budget,
                reserve,
                self.request.seed,
                freedom.leader,
            )
            self.cautious = None if np.array_equal(result.cautious, result.stream) else result.cautious
            self.trials += result.trials
            self.interrupted = self.interrupted or result.interrupted
            built, self.notes = _within_limits(self.bench, freedom, result.stream)
            if built is None or _fits(built.schedule, max_streams):
                self.candidates += [*_without_idle_switch(self.bench, built, self.default), built] if built else []
                return
            # The streams that GE adds for nodes without a label depend on their neighbours, so this can happen.
            self.room = self.room - np.maximum(built.schedule.streams.count - max_streams, 0)
            self.freedom = Freedom(self.bench, self.opened, self.given.schedule, self.pinned, self.room)
            starts = [result.stream, *starts]
            budget = budget.part(0 if self.interrupted else _SHARE_FOR_A_SECOND_TRY)

    def _is_sound(self, candidate: Candidate) -> bool:
        plan = candidate.schedule
        given = self.given.schedule
        is_kept = all(keeps_together(plan, given, among) for among in (self.pinned, collectives(given)))
        return candidate is self.given or (is_kept and faults(plan) <= faults(given))

    def best(self) -> Candidate:
        fitting = [each for each in self.candidates if _fits(each.schedule, self.max_streams)]
        # A plan that needs another option must save time, and not only a stream.
        fitting.sort(key=lambda each: (each.run.makespan_ns, _switches_on(each, self.default), size_of(each)))
        best = next(filter(self._is_sound, fitting), None)
        if best is None:
            raise _too_few_streams(self.freedom, self.max_streams)
        return best

    def with_a_gain_that_holds(self, best: Candidate) -> tuple[Candidate, Speedup]:
        """If the gain of the fastest plan does not hold, prefer a more cautious plan whose gain does."""
        speedup = self.baseline.speedup(best.run)
        if speedup.holds or self.cautious is None or best is self.default:
            return best, speedup
        cautious, notes = _within_limits(self.bench, self.freedom, self.cautious)
        if cautious is None or not _fits(cautious.schedule, self.max_streams) or not self._is_sound(cautious):
            return best, speedup
        cautious_speedup = self.baseline.speedup(cautious.run)
        if not cautious_speedup.holds or cautious.run.makespan_ns > self.given.run.makespan_ns:
            return best, speedup
        self.notes = [*notes, "A faster plan was found, but its gain does not hold if the costs are wrong."]
        return cautious, cautious_speedup


def optimize(bench: Bench, given: Candidate, request: Request, budget: Budget) -> Outcome:
    """Return the fastest plan found that fits. At equal time it has the fewest streams, and then events."""
    default = bench.default(given)
    attempt = _Attempt(bench, given, default, request)
    max_streams = attempt.max_streams
    began = budget.elapsed
    modes = _timed_modes(bench, attempt.opened, max_streams, budget)
    reserve = _MODES_PER_RESULT * (budget.elapsed - began) / max(len(modes), 1)
    if given.run.has_unknown_sizes:
        if not _fits(given.schedule, max_streams):
            raise PlanError(
                f"{given.schedule.graph.place}: the search cannot choose {max_streams} streams, because some sizes are "
                "unknown. Pass `input_shapes` with the sizes that you run, or a profile."
            )
        best, speedup = given, UNKNOWN
    else:
        attempt.search(_starts(attempt.opened, given, modes), budget, reserve)
        best, speedup = attempt.with_a_gain_that_holds(attempt.best())
    bound = queueing.lower_bound_ns(
        best.run.dependencies, max_streams if len(best.schedule.model_of_graph) == 1 else None
    )
    return Outcome(
        best=best,
        given=given,
        default=default,
        modes={mode.mode: mode.makespan_ns for mode in modes},
        available_modes=tuple(mode.mode for mode in modes if mode.is_available),
        max_streams=max_streams,
        lower_bound_ns=bound,
        trials=attempt.trials,
        interrupted=attempt.interrupted,
        speedup=speedup,
        noisy_gains=robustness.noisy_gains(best.run, default.run, request.seed),
        slow_sync_gain=robustness.slow_sync_gain(best.run, default.run),
        notes=(*attempt.notes, *_notes(attempt.freedom, best, default)),
        doubts=partial(dependence_on_preparation, bench, default, best.given),
    )
