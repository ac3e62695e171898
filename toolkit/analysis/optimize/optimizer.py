"""From a plan to a better one: baselines, the search, and the plan that GE builds from its labels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from toolkit.analysis.optimize import robustness
from toolkit.analysis.optimize.baselines import Bench, Candidate, ModeRun, faults, size_of, try_modes, with_mode
from toolkit.analysis.optimize.budget import Budget
from toolkit.analysis.optimize.freedom import Freedom
from toolkit.analysis.optimize.groups import collectives, keeps_together, placed_by_user
from toolkit.analysis.optimize.labelling import names_to_label
from toolkit.analysis.optimize.memory_rule import AS_FAST, MemoryRule
from toolkit.analysis.optimize.search import search
from toolkit.analysis.optimize.sensitivity import dependence_on_preparation
from toolkit.analysis.simulate import queueing
from toolkit.analysis.simulate.task_graph import run_streams
from toolkit.analysis.simulate.worlds import UNKNOWN, Baseline, Doubts, Speedup, worlds
from toolkit.errors import PlanError
from toolkit.graph.arrays import Bools, Floats, Ints, arange, filled, ints, mask_of, rows
from toolkit.graph.chips import limits_of
from toolkit.options.values import MAX_AUTO_STREAMS
from toolkit.pipeline.tasks.listing import totals
from toolkit.schedule.data import Schedule
from toolkit.words import counted

_SHARE_FOR_MODES = 0.25
_SHARE_FOR_A_SECOND_TRY = 0.15
_SHARE_FOR_A_NARROWER_TRY = 0.06
_SHARE_TO_SAVE_MEMORY = 0.2
_SHARE_TO_FIT_MEMORY = 0.4
_STRETCHES = (2, 4, 8, 16)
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
    max_memory: float | None = None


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
    plan_of_mode: Callable[[str], Candidate]
    passed_over: Candidate | None
    """A plan that is at least as fast, but needs too much memory, or that GE would refuse."""
    default_is_allowed: bool
    """GE would build the default, and it is within `max_memory`."""

    @property
    def is_for_memory(self) -> bool:
        return self.passed_over is not None or not self.default_is_allowed


def _fits(schedule: Schedule, max_streams: int) -> bool:
    return bool(schedule.streams.count.max() <= max_streams)


def _excess(schedule: Schedule, default: Schedule) -> float:
    """Return the highest ratio of a count to the chip's limit, or to the default's count where that is higher."""
    chip = limits_of(schedule.options.chip)
    limits = zip(totals(schedule), (chip.streams, chip.events, chip.notifies or np.inf), totals(default), strict=True)
    return max(count / max(limit, least) for count, limit, least in limits)


def _overlapping_only(freedom: Freedom, stream: Ints, overlaps: Bools) -> dict[str, object]:
    """Return the options that keep the streams of the marked tasks, and put the others on one stream."""
    serial = freedom.nearest(filled(len(stream), 0))
    return freedom.options_for(ints(np.where(overlaps, stream, serial)))


def _within_limits(bench: Bench, freedom: Freedom, stream: Ints) -> tuple[Candidate | None, list[str]]:
    """Build the plan. While it needs more than the chip has, put more and more of its last tasks on one stream."""
    share = 1.0
    for _ in range(_MOST_RETREATS):
        try:
            built = bench.build(_overlapping_only(freedom, stream, arange(len(stream)) < share * len(stream)))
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
        self.memory = MemoryRule(request.max_memory, default)
        self.fastest: Ints | None = None
        self.cautious: Ints | None = None
        self.notes = list[str]()
        self.notes_of: dict[int, list[str]] = {}
        """By the id of a narrower search's candidate, that search's notes."""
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
            self.fastest = result.stream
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

    def sound(self) -> Iterator[Candidate]:
        """Yield the candidates that are right in all but their memory, the fastest first."""
        fitting = [each for each in self.candidates if _fits(each.schedule, self.max_streams)]
        # A plan that needs another option must save time, and not only a stream.
        fitting.sort(key=lambda each: (each.run.makespan_ns, _switches_on(each, self.default), size_of(each)))
        return filter(self._is_sound, fitting)

    def _fastest_allowed(self) -> Candidate | None:
        return next(filter(self.memory.allows, self.sound()), None)

    def best(self) -> Candidate:
        fastest = next(self.sound(), None)
        if fastest is None:
            raise _too_few_streams(self.freedom, self.max_streams)
        best = self._fastest_allowed()
        if best is None and self.memory.limit is not None:
            raise self.memory.too_little(self.sound())
        return best or fastest

    def _overlap_in_parts(self, stream: Ints, is_late: Callable[[], bool]) -> None:
        """Start on one stream, and give ever smaller stretches of tasks their streams back while memory allows it."""
        overlaps = np.zeros(len(stream), np.bool_)
        shortest = np.inf
        for stretch in (each for count in _STRETCHES for each in np.array_split(arange(len(stream)), count)):
            if is_late():
                return
            if overlaps[stretch].all():
                continue
            wider = overlaps | mask_of(stretch, len(stream))
            try:
                built = self.bench.build(_overlapping_only(self.freedom, stream, wider))
            except PlanError:  # such as for too many notifies
                continue
            fits = _excess(built.schedule, self.default.schedule) <= 1
            if built.run.makespan_ns < shortest and fits and self.memory.allows(built):
                self.candidates.append(built)
                overlaps = wider
                shortest = built.run.makespan_ns

    def search_for_less_memory(self, starts: list[Ints], budget: Budget, reserve: float) -> None:
        """Search again with fewer and fewer streams, while that may give a plan that memory would prefer."""

        def is_late() -> bool:
            return self.interrupted or budget.has_less_left(reserve + _SHARE_FOR_A_NARROWER_TRY * budget.seconds)

        fastest = next(self.sound(), None)
        if fastest is None or self.fastest is None:
            return
        is_forbidden = not self.memory.allows(fastest)
        if not is_forbidden and (is_late() or not self.memory.might_save(fastest)):
            return
        width = int(fastest.schedule.streams.count.max())
        starts = [self.fastest, *starts]
        while width > 1:
            best = self._fastest_allowed()
            if best is not None and is_late():
                break
            width = width - 1 if width <= _USUAL_STREAMS else max(width * 2 // 3, _USUAL_STREAMS)
            narrower = _Attempt(self.bench, self.given, self.default, self.request._replace(max_streams=width))
            narrower.candidates.clear()
            narrower.search(starts, budget.part(0 if is_late() else _SHARE_FOR_A_NARROWER_TRY), 0)
            self.interrupted = self.interrupted or narrower.interrupted
            self.candidates += narrower.candidates
            self.notes_of |= dict.fromkeys(map(id, narrower.candidates), narrower.notes)
            shortest = min((each.run.makespan_ns for each in narrower.candidates), default=np.inf)
            if best is not None and shortest > AS_FAST * best.run.makespan_ns:
                break
        if is_forbidden:
            self._overlap_in_parts(self.fastest, lambda: self.interrupted or budget.has_less_left(reserve))

    def with_less_memory(self, best: Candidate, speedup: Speedup) -> tuple[Candidate, Speedup]:
        """Prefer the leanest plan that is nearly as fast, unless a gain that holds would become one that does not."""
        for leaner in filter(self.memory.allows, self.memory.leaner(best, self.sound())):
            own = self.baseline.speedup(leaner.run)
            if own.holds or not speedup.holds or leaner is self.default or leaner is self.given:
                return leaner, own
        return best, speedup

    def with_a_gain_that_holds(self, best: Candidate) -> tuple[Candidate, Speedup]:
        """If the gain of the fastest plan does not hold, prefer a more cautious plan whose gain does."""
        speedup = self.baseline.speedup(best.run)
        if speedup.holds or self.cautious is None or best is self.default:
            return best, speedup
        cautious, notes = _within_limits(self.bench, self.freedom, self.cautious)
        if cautious is None or not _fits(cautious.schedule, self.max_streams) or not self._is_sound(cautious):
            return best, speedup
        if not self.memory.allows(cautious):
            return best, speedup
        cautious_speedup = self.baseline.speedup(cautious.run)
        if not cautious_speedup.holds or cautious.run.makespan_ns > self.given.run.makespan_ns:
            return best, speedup
        self.notes = [*notes, "A faster plan was found, but its gain does not hold if the costs are wrong."]
        return cautious, cautious_speedup


def _seconds_for_memory(memory: MemoryRule, budget: Budget, reserve: float) -> float:
    """Return the time that the first search leaves to narrower ones. A large graph has none to spare for a saving."""
    if memory.may_forbid:
        return _SHARE_TO_FIT_MEMORY * budget.seconds
    spared = _SHARE_TO_SAVE_MEMORY * budget.seconds
    return spared if memory.trades and reserve < spared else 0


def optimize(bench: Bench, given: Candidate, request: Request, budget: Budget) -> Outcome:
    """Return the fastest plan found that fits. At equal time it has the fewest streams, and then events."""
    default = bench.default(given)
    attempt = _Attempt(bench, given, default, request)
    max_streams = attempt.max_streams
    began = budget.elapsed
    modes = _timed_modes(bench, attempt.opened, max_streams, budget)
    reserve = _MODES_PER_RESULT * (budget.elapsed - began) / max(len(modes), 1)
    passed_over = None
    if given.run.has_unknown_sizes:
        if not _fits(given.schedule, max_streams):
            raise PlanError(
                f"{given.schedule.graph.place}: the search cannot choose {max_streams} streams, because some sizes are "
                "unknown. Pass `input_shapes` with the sizes that you run, or a profile."
            )
        best, speedup = given, UNKNOWN
    else:
        starts = _starts(attempt.opened, given, modes)
        attempt.search(starts, budget, reserve + _seconds_for_memory(attempt.memory, budget, reserve))
        attempt.search_for_less_memory(starts, budget, reserve)
        quickest, speedup = attempt.with_a_gain_that_holds(attempt.best())
        best, speedup = attempt.with_less_memory(quickest, speedup)
        fastest = next(attempt.sound())
        if best is not fastest and not attempt.memory.allows(fastest):
            passed_over = fastest
        elif best is not quickest:
            passed_over = quickest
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
        notes=(*attempt.notes_of.get(id(best), attempt.notes), *_notes(attempt.freedom, best, default)),
        doubts=partial(dependence_on_preparation, bench, default, best.given),
        plan_of_mode=partial(with_mode, bench, attempt.opened),
        passed_over=passed_over,
        default_is_allowed=attempt.memory.allows(default),
    )
