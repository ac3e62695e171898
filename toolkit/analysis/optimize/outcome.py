"""From a plan to a better one: baselines, the search, and the plan that GE builds from its labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from toolkit.analysis import queueing
from toolkit.analysis.device import nanoseconds
from toolkit.analysis.optimize.baselines import Bench, Candidate, ModeRun, size_of, try_modes
from toolkit.analysis.optimize.budget import Budget
from toolkit.analysis.optimize.lanes import Lanes
from toolkit.analysis.optimize.search import search
from toolkit.analysis.simulation import Simulation
from toolkit.errors import PlanError
from toolkit.graph.arrays import Bools, Floats, Ints, arange, filled, ints, lookup, rows
from toolkit.graph.chips import CHIPS, chip_family
from toolkit.options.values import MAX_AUTO_STREAMS
from toolkit.pipeline.schedule import Schedule
from toolkit.pipeline.tasks import totals

NOISE = 0.2
"""The spread of the factor by which each cost is taken to be wrong."""
SLOWER_SYNC = 5

_MOST_DRAWS, _TASKS_FOR_ALL_DRAWS = 20, 200_000
_SHARE_FOR_MODES = 0.25
_SHARE_FOR_A_SECOND_TRY = 0.15
_MODES_PER_RESULT = 9
"""Building the result and its report takes about as long as trying this many modes."""
_MOST_RETREATS = 8


class Request(NamedTuple):
    max_streams: int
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
    lower_bound_ns: int
    max_streams: int
    trials: int
    interrupted: bool
    noisy_gains: Floats
    """Over the default, as a share of its time, in each draw of the costs."""
    slow_sync_gain: float
    notes: tuple[str, ...]


def _fits(schedule: Schedule, max_streams: int) -> bool:
    return bool(schedule.streams.count.max() <= max_streams)


def _excess(schedule: Schedule, default: Schedule) -> float:
    """Return the highest ratio of a count to the chip's limit, or to the default's count where that is higher."""
    chip = CHIPS[str(chip_family(schedule.options.chip))]
    limits = zip(totals(schedule), (chip.streams, chip.events, chip.notifies or np.inf), totals(default), strict=True)
    return max(count / max(limit, least) for count, limit, least in limits)


def _within_limits(bench: Bench, lanes: Lanes, lane: Ints) -> tuple[Candidate | None, list[str]]:
    """Build the plan. While it needs more than the chip has, put more and more of its last tasks on one stream."""
    share, serial = 1.0, lanes.nearest(filled(len(lane), 0))
    for _ in range(_MOST_RETREATS):
        try:
            built = bench.build(lanes.options_for(ints(np.where(arange(len(lane)) < share * len(lane), lane, serial))))
            excess = _excess(built.schedule, lanes.default.schedule)
        except PlanError:
            if lanes.default.schedule.options.sync != "notify":
                raise
            excess = 1.5  # GE refuses so many notifies, by some unknown margin
        if excess <= 1:
            note = f"To stay within the chip's limits, only the first {share:.0%} of the operators overlap."
            return built, [note] * (share < 1)
        share *= 0.95 / excess
    return None, []


def _switches_on(plan: Candidate, default: Candidate) -> bool:
    return plan.schedule.options.dynamic_multi_stream and not default.schedule.options.dynamic_multi_stream


def _without_idle_switch(bench: Bench, built: Candidate, default: Candidate) -> Iterator[Candidate]:
    """If multi-stream was switched on for a dynamic part that then gains nothing, offer the plan with it off."""
    schedule, run = built.schedule, built.run
    streams = run.stream[run.working][schedule.is_dynamic[run.tasks.node[run.working]]]
    if _switches_on(built, default) and len(np.unique(streams)) == 1:
        dynamic, own = set(schedule.names.of(rows(schedule.is_dynamic))), default.given.get("labels", {})
        labels = {name: label for name, label in built.given["labels"].items() if name in own or name not in dynamic}
        yield bench.build({**default.given, "labels": labels})


def _noisy_gains(best: Simulation, default: Simulation, seed: int) -> Floats:
    """Draw one factor per operator, the same in both plans."""
    draws = min(max(_TASKS_FOR_ALL_DRAWS // max(len(best.stream), 1), 2), _MOST_DRAWS)
    origins = [run.schedule.graph.nodes.origin[run.tasks.node] for run in (best, default)]
    clocks = [queueing.Clock.of(run.tasks, run.first_stream[-1]) for run in (best, default)]
    random, gains = np.random.default_rng(seed), np.zeros(draws)
    for draw in range(draws):
        factor = random.lognormal(0, NOISE, max(origin.max(initial=0) for origin in origins) + 1)
        fast, slow = (
            queueing.run(
                run.tasks._replace(ns=nanoseconds(run.tasks.ns * lookup(factor, origin, 1) / 1000)), run.stream, clock
            )
            for run, origin, clock in zip((best, default), origins, clocks, strict=True)
        )
        gains[draw] = gain(fast, slow)
    return gains


def gain(fast_ns: float, slow_ns: float) -> float:
    """Return the share of the slower time that is saved."""
    return 1 - fast_ns / slow_ns if slow_ns else 0.0


def _with_slow_sync(run: Simulation) -> int:
    tasks = run.tasks._replace(sync_ns=int(nanoseconds(run.device.sync_us * SLOWER_SYNC)))
    return int(queueing.run(tasks, run.stream, queueing.Clock.of(tasks, run.first_stream[-1])))


def _timed_modes(bench: Bench, default: Candidate, max_streams: int, budget: Budget) -> list[ModeRun]:
    widest, modes = min(max_streams, MAX_AUTO_STREAMS), []
    for mode in try_modes(bench, default, [widest, *(count for count in (32, 16, 8, 4, 2) if count < widest)]):
        modes.append(mode)
        if budget.has_used(_SHARE_FOR_MODES):
            break
    return modes


def _too_few_streams(lanes: Lanes, max_streams: int) -> PlanError:
    graph, model = lanes.default.schedule.graph, int(lanes.fewest.argmax())
    if lanes.fewest[model] <= max_streams:
        return PlanError(f"{graph.place}: no plan with {max_streams} stream(s) was found within the chip's limits.")
    return PlanError(
        f"{graph.place}: `max_streams`={max_streams} is too few. Model {graph.graphs.name[model]!r} needs "
        f"{lanes.fewest[model]}, for your labels, attached streams and the nodes that no label can move."
    )


def _notes(lanes: Lanes, best: Candidate, default: Candidate) -> Iterator[str]:
    run, schedule = lanes.default.run, lanes.default.schedule
    nodes = run.tasks.node[run.working]
    if _switches_on(best, default):
        yield "This plan switches `dynamic_multi_stream` on. Pass dynamic_multi_stream=False to tk.plan to forbid that."
    if (schedule.is_dynamic[nodes]).any() and not schedule.options.dynamic_multi_stream:
        yield "The dynamic part stays on one stream, because `dynamic_multi_stream` is off."
    if nested := int((~schedule.is_dynamic & (schedule.graph.nodes.graph != schedule.model))[nodes].sum()):
        yield f"{nested:,} operator(s) in the bodies of static control flow keep the streams that GE gives them."


def _starts(opened: Candidate, given: Candidate, modes: list[ModeRun]) -> list[Ints]:
    """Return the known groupings of the tasks of `opened`, and the one in which nothing overlaps."""
    nodes = opened.run.tasks.node
    plans = [opened, given] if given is not opened and np.array_equal(given.run.tasks.node, nodes) else [opened]
    return [*(plan.run.stream for plan in plans), *(mode.stream for mode in modes), filled(len(nodes), 0)]


def optimize(bench: Bench, given: Candidate, request: Request, budget: Budget) -> Outcome:
    """Return the fastest plan found that fits. At equal time it has the fewest streams, and then events."""
    default = bench.default(given)
    opened, max_streams = bench.opened(default), request.max_streams
    room = filled(len(opened.schedule.model_of_graph), max_streams)
    lanes = Lanes(bench, opened, given.schedule, request.pinned, room)
    began, modes = budget.elapsed, _timed_modes(bench, opened, max_streams, budget)
    reserve = _MODES_PER_RESULT * (budget.elapsed - began) / len(modes)

    candidates, notes = [default, given, opened], list[str]()
    starts, trials, interrupted = _starts(opened, given, modes), 0, False
    while len(opened.run.working) and lanes.width.any() and (lanes.fewest <= room).all():
        found = search(opened.run.tasks, lanes.choices, list(map(lanes.nearest, starts)), budget, reserve, request.seed)
        trials, interrupted = trials + found.trials, interrupted or found.interrupted
        built, notes = _within_limits(bench, lanes, found.lane)
        if built is None or _fits(built.schedule, max_streams):
            candidates += [*_without_idle_switch(bench, built, default), built] if built else []
            break
        # Which streams GE adds for the nodes without a label depends on their neighbours, so it can take a second try.
        room = room - (built.schedule.streams.count > max_streams)
        lanes, starts = Lanes(bench, opened, given.schedule, request.pinned, room), [found.lane, *starts]
        budget = budget.part(0 if interrupted else _SHARE_FOR_A_SECOND_TRY)
    fitting = [candidate for candidate in candidates if _fits(candidate.schedule, max_streams)]
    if not fitting:
        raise _too_few_streams(lanes, max_streams)
    best = min(fitting, key=size_of)
    bound = queueing.lower_bound_ns(best.run.tasks, max_streams if len(best.schedule.model_of_graph) == 1 else None)
    return Outcome(
        best=best,
        given=given,
        default=default,
        modes={mode.mode: mode.makespan_ns for mode in modes},
        lower_bound_ns=bound,
        max_streams=max_streams,
        trials=trials,
        interrupted=interrupted,
        noisy_gains=_noisy_gains(best.run, default.run, request.seed),
        slow_sync_gain=gain(_with_slow_sync(best.run), _with_slow_sync(default.run)),
        notes=(*notes, *_notes(lanes, best, default)),
    )
