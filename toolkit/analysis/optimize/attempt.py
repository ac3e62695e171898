"""One search within a number of streams, the plans that come of it, and the choice among them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from toolkit.analysis.optimize.baselines import Bench, Candidate, adds_a_tie, faults, size_of
from toolkit.analysis.optimize.budget import Budget
from toolkit.analysis.optimize.freedom import Freedom
from toolkit.analysis.optimize.groups import collectives, keeps_together, placed_by_user
from toolkit.analysis.optimize.labelling import names_to_label
from toolkit.analysis.optimize.memory_rule import MemoryRule
from toolkit.analysis.optimize.robustness import in_search_worlds
from toolkit.analysis.optimize.search import search
from toolkit.analysis.simulate.worlds import Baseline, Speedup
from toolkit.errors import PlanError
from toolkit.graph.arrays import Bools, Ints, arange, filled, ints, rows
from toolkit.graph.chips import limits_of
from toolkit.pipeline.tasks.listing import totals
from toolkit.schedule.data import Schedule

_SHARE_FOR_A_SECOND_TRY = 0.15
_MOST_RETREATS = 8
USUAL_STREAMS = 4


class Request(NamedTuple):
    max_streams: int | None
    """None for the usual number, or as many as the graph needs."""
    pinned: Bools
    """Per node of the given plan."""
    seed: int
    max_memory: float | None = None
    max_scopes: int | None = None
    """None for the search over single operators."""


def fits(schedule: Schedule, max_streams: int) -> bool:
    return bool(schedule.streams.count.max() <= max_streams)


def excess(schedule: Schedule, default: Schedule) -> float:
    """Return the highest ratio of a count to the chip's limit, or to the default's count where that is higher."""
    chip = limits_of(schedule.options.chip)
    limits = zip(totals(schedule), (chip.streams, chip.events, chip.notifies or np.inf), totals(default), strict=True)
    return max(count / max(limit, least) for count, limit, least in limits)


def overlapping_only(freedom: Freedom, stream: Ints, overlaps: Bools) -> dict[str, object]:
    """Return the options that keep the streams of the marked tasks, and put the others on one stream."""
    serial = freedom.nearest(filled(len(stream), 0))
    return freedom.options_for(ints(np.where(overlaps, stream, serial)))


def _within_limits(bench: Bench, freedom: Freedom, stream: Ints) -> tuple[Candidate | None, list[str]]:
    """Build the plan. While it needs more than the chip has, put more and more of its last tasks on one stream."""
    share = 1.0
    for _ in range(_MOST_RETREATS):
        try:
            built = bench.build(overlapping_only(freedom, stream, arange(len(stream)) < share * len(stream)))
            ratio = excess(built.schedule, freedom.default.schedule)
        except PlanError:
            if freedom.default.schedule.options.sync != "notify":
                raise
            ratio = 1.5  # GE refuses so many notifies, by some unknown margin
        if ratio <= 1:
            note = f"To stay within the chip's limits, only the first {share:.0%} of the operators overlap."
            return built, [note] if share < 1 else []
        share *= 0.95 / ratio
    return None, ["The chip's limits on streams and events leave no room for more overlap."]


def switches_on(plan: Candidate, default: Candidate) -> bool:
    return plan.schedule.options.dynamic_multi_stream and not default.schedule.options.dynamic_multi_stream


def _without_idle_switch(bench: Bench, built: Candidate, default: Candidate) -> Iterator[Candidate]:
    """If multi-stream was switched on for a dynamic part that then gains nothing, offer the plan with it off."""
    schedule, run = built.schedule, built.run
    streams = run.stream[run.working][schedule.is_dynamic[run.tasks.node[run.working]]]
    if switches_on(built, default) and len(np.unique(streams)) == 1:
        dynamic = set(names_to_label(schedule, rows(schedule.is_dynamic))[0])
        own = default.given.get("labels", {})
        labels = {name: label for name, label in built.given["labels"].items() if name in own or name not in dynamic}
        yield bench.build({**default.given, "labels": labels})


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


class Attempt:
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
        # Scopes cannot merge GE's own streams as labels on single operators can, so theirs come on top of those.
        beside = 0 if request.max_scopes is None else int(self.opened.schedule.streams.count.max()) - 1
        self._make_room(request.max_streams or USUAL_STREAMS + max(beside, 0))
        if request.max_streams is None:
            # The result must never be slower than the given plan, so that plan must fit too.
            needed = int(max(self.freedom.fewest.max(), given.schedule.streams.count.max()))
            if needed > self.max_streams:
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
        others = in_search_worlds(run, run.dependencies, arange(count), count, self.request.seed)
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
            if built is None or fits(built.schedule, max_streams):
                self.candidates += [*_without_idle_switch(self.bench, built, self.default), built] if built else []
                return
            # The streams that GE adds for nodes without a label depend on their neighbours, so this can happen.
            self.room = self.room - np.maximum(built.schedule.streams.count - max_streams, 0)
            self.freedom = Freedom(self.bench, self.opened, self.given.schedule, self.pinned, self.room)
            starts = [result.stream, *starts]
            budget = budget.part(0 if self.interrupted else _SHARE_FOR_A_SECOND_TRY)

    def keeps_pins(self, candidate: Candidate) -> bool:
        return keeps_together(candidate.schedule, self.given.schedule, self.pinned)

    def _is_sound(self, candidate: Candidate) -> bool:
        plan = candidate.schedule
        given = self.given.schedule
        is_kept = self.keeps_pins(candidate) and keeps_together(plan, given, collectives(given))
        return candidate is self.given or (is_kept and faults(plan) <= faults(given))

    def _is_unsettled(self, candidate: Candidate) -> bool:
        """The search over operators labels all that a label reaches, so no export could settle a tie of its plans."""
        has_labels_to_export = self.request.max_scopes is None and candidate is not self.default
        return has_labels_to_export and adds_a_tie(candidate.schedule, self.given.schedule)

    def sound(self) -> Iterator[Candidate]:
        """Yield the candidates that are right in all but their memory, the fastest first, but new ties last."""
        fitting = [each for each in self.candidates if fits(each.schedule, self.max_streams)]
        # A plan that needs another option must save time, and not only a stream.
        fitting.sort(key=lambda each: (each.run.makespan_ns, switches_on(each, self.default), size_of(each)))
        fitting.sort(key=self._is_unsettled)
        return filter(self._is_sound, fitting)

    def fastest_allowed(self) -> Candidate | None:
        return next(filter(self.memory.allows, self.sound()), None)

    def best(self) -> Candidate:
        fastest = next(self.sound(), None)
        if fastest is None:
            raise _too_few_streams(self.freedom, self.max_streams)
        best = self.fastest_allowed()
        if best is None and self.memory.limit is not None:
            raise self.memory.too_little(self.sound())
        return best or fastest

    def cautious_plans(self) -> Iterator[tuple[Candidate, list[str]]]:
        """Yield the plan of the search that does best in other worlds, with its notes, if that is another plan."""
        if self.cautious is not None:
            cautious, notes = _within_limits(self.bench, self.freedom, self.cautious)
            if cautious is not None:
                yield cautious, notes

    def with_a_gain_that_holds(
        self, best: Candidate, others: Iterable[tuple[Candidate, list[str]]]
    ) -> tuple[Candidate, Speedup]:
        """If the gain of the fastest plan does not hold, prefer the first of the others whose gain does."""
        speedup = self.baseline.speedup(best.run)
        if speedup.holds or best is self.default:
            return best, speedup
        for other, notes in others:
            if not fits(other.schedule, self.max_streams) or not self._is_sound(other) or self._is_unsettled(other):
                continue
            if other.run.makespan_ns > self.given.run.makespan_ns or not self.memory.allows(other):
                continue
            own = self.baseline.speedup(other.run)
            if own.holds:
                self.notes = [*notes, "A faster plan was found, but its gain does not hold if the costs are wrong."]
                return other, own
        return best, speedup
