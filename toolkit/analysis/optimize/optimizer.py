"""From a plan to a better one: baselines, the search, and the plan that GE builds from its labels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

from toolkit.analysis.optimize import robustness
from toolkit.analysis.optimize.attempt import Attempt, Request, fits, switches_on
from toolkit.analysis.optimize.baselines import Bench, Candidate, ModeRun, try_modes, with_mode
from toolkit.analysis.optimize.budget import Budget
from toolkit.analysis.optimize.by_module.edits import EditedPlans, edits_between
from toolkit.analysis.optimize.by_module.search import USUAL_SCOPES, EditSearch
from toolkit.analysis.optimize.by_module.worth import RankedEdits
from toolkit.analysis.optimize.freedom import Freedom
from toolkit.analysis.optimize.labelling import is_from_a_search
from toolkit.analysis.optimize.less_memory import search_for_less_memory, seconds_for_memory, with_less_memory
from toolkit.analysis.optimize.sensitivity import dependence_on_preparation
from toolkit.analysis.simulate import queueing
from toolkit.analysis.simulate.task_graph import run_streams
from toolkit.analysis.simulate.worlds import UNKNOWN, Speedup
from toolkit.errors import PlanError
from toolkit.graph.arrays import Floats, Ints, arange, filled
from toolkit.options.values import MAX_AUTO_STREAMS
from toolkit.words import counted

_SHARE_FOR_MODES = 0.25
_SHARE_FOR_SCOPES = 0.15
_RESERVES_FOR_SCOPES = 2
"""The search over operators starts from scopes only if there is time to build its result this many times."""
_MODES_PER_RESULT = 9
"""Building the result and its report takes about as long as trying this many modes."""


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
    is_by_module: bool
    edits: RankedEdits | None
    """What turns the default into the best plan. None if that plan is not made of a few edits."""

    @property
    def is_for_memory(self) -> bool:
        return self.passed_over is not None or not self.default_is_allowed


def _timed_modes(bench: Bench, default: Candidate, max_streams: int, budget: Budget) -> list[ModeRun]:
    widest = min(max_streams, MAX_AUTO_STREAMS)
    modes = []
    for mode in try_modes(bench, default, [widest, *(count for count in (32, 16, 8, 4, 2) if count < widest)]):
        modes.append(mode)
        if budget.has_used(_SHARE_FOR_MODES):
            break
    return modes or list(try_modes(bench, default, [1]))


def _notes(freedom: Freedom, best: Candidate, default: Candidate) -> Iterator[str]:
    run, schedule = freedom.default.run, freedom.default.schedule
    nodes = run.tasks.node[run.working]
    if switches_on(best, default):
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


def _scope_starts(attempt: Attempt, budget: Budget) -> list[Ints]:
    """Return the streams of the best scopes, whose plan also becomes a candidate."""
    if len(attempt.default.schedule.modules) == 1:
        return []
    # That search has a bound of its own on its work, so it needs no share of the trials.
    own = budget.part(_SHARE_FOR_SCOPES) if budget.trials is None else budget.without_limit()
    scopes = EditSearch(attempt, EditedPlans(attempt.bench, attempt.default), own, USUAL_SCOPES)
    starts = scopes.try_scopes_alone()
    attempt.candidates += islice(scopes.contest.finalists(), 1)
    return starts


def _by_operator(attempt: Attempt, starts: list[Ints], budget: Budget, reserve: float) -> tuple[Candidate, Speedup]:
    if not budget.has_less_left(_RESERVES_FOR_SCOPES * reserve):
        try:
            starts = [*starts, *_scope_starts(attempt, budget)]
        except KeyboardInterrupt:
            attempt.interrupted = True
            budget = budget.part(0)
    attempt.search(starts, budget, reserve + seconds_for_memory(attempt.memory, budget, reserve))
    search_for_less_memory(attempt, starts, budget, reserve)
    return attempt.with_a_gain_that_holds(attempt.best(), attempt.cautious_plans())


def _by_module(attempt: Attempt, plans: EditedPlans, max_scopes: int, budget: Budget) -> tuple[Candidate, Speedup]:
    search = EditSearch(attempt, plans, budget, max_scopes)
    try:
        search.try_everything()
    except KeyboardInterrupt:
        attempt.interrupted = True
    attempt.interrupted = attempt.interrupted or budget.is_stopped
    attempt.trials = search.trials
    finalists = list(search.contest.finalists())
    # The labels of an earlier search are no edits, and `dynamic_multi_stream` alone is among the finalists if it pays.
    is_searched = any(map(is_from_a_search, attempt.given.schedule.options.labels.values()))
    attempt.candidates = [attempt.default, *finalists] if is_searched else [attempt.default, attempt.given, *finalists]
    return attempt.with_a_gain_that_holds(attempt.best(), ((plan, []) for plan in finalists[1:]))


def _ranked_edits(plans: EditedPlans, best: Candidate) -> RankedEdits | None:
    edits = edits_between(plans.start.given, best)
    return None if edits is None else RankedEdits(plans, edits, best if edits else plans.start)


def optimize(bench: Bench, given: Candidate, request: Request, budget: Budget) -> Outcome:
    """Return the fastest plan found that fits. At equal time it has the fewest streams, and then events."""
    default = bench.default(given)
    attempt = Attempt(bench, given, default, request)
    max_streams = attempt.max_streams
    began = budget.elapsed
    modes = _timed_modes(bench, attempt.opened, max_streams, budget)
    reserve = _MODES_PER_RESULT * (budget.elapsed - began) / max(len(modes), 1)
    passed_over = None
    plans = EditedPlans(bench, default)
    if given.run.has_unknown_sizes:
        if not fits(given.schedule, max_streams):
            raise PlanError(
                f"{given.schedule.graph.place}: the search cannot choose {max_streams} streams, because some sizes are "
                "unknown. Pass `input_shapes` with the sizes that you run, or a profile."
            )
        best, speedup = given, UNKNOWN
    else:
        if request.max_scopes is None:
            quickest, speedup = _by_operator(attempt, _starts(attempt.opened, given, modes), budget, reserve)
        else:
            quickest, speedup = _by_module(attempt, plans, request.max_scopes, budget)
        best, speedup = with_less_memory(attempt, quickest, speedup)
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
        is_by_module=request.max_scopes is not None,
        edits=_ranked_edits(plans, best),
    )
