"""Looking for plans that need less memory than the fastest one."""

from collections.abc import Callable

import numpy as np

from toolkit.analysis.optimize.attempt import USUAL_STREAMS, Attempt, excess, overlapping_only
from toolkit.analysis.optimize.baselines import Candidate
from toolkit.analysis.optimize.budget import Budget
from toolkit.analysis.optimize.memory_rule import AS_FAST, MemoryRule
from toolkit.analysis.simulate.worlds import Speedup
from toolkit.errors import PlanError
from toolkit.graph.arrays import Ints, arange, mask_of

_SHARE_FOR_A_NARROWER_TRY = 0.06
_SHARE_TO_SAVE_MEMORY = 0.15
_SHARE_TO_FIT_MEMORY = 0.4
_STRETCHES = (2, 4, 8, 16, 32)


def _overlap_in_parts(attempt: Attempt, stream: Ints, is_late: Callable[[], bool]) -> None:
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
            built = attempt.bench.build(overlapping_only(attempt.freedom, stream, wider))
        except PlanError:  # such as for too many notifies
            continue
        is_within = excess(built.schedule, attempt.default.schedule) <= 1
        if built.run.makespan_ns < shortest and is_within and attempt.memory.allows(built):
            attempt.candidates.append(built)
            overlaps = wider
            shortest = built.run.makespan_ns


def search_for_less_memory(attempt: Attempt, starts: list[Ints], budget: Budget, reserve: float) -> None:
    """Search again with fewer and fewer streams, while that may give a plan that memory would prefer."""

    def is_late() -> bool:
        return attempt.interrupted or budget.has_less_left(reserve + _SHARE_FOR_A_NARROWER_TRY * budget.seconds)

    fastest = next(attempt.sound(), None)
    if fastest is None or attempt.fastest is None:
        return
    is_forbidden = not attempt.memory.allows(fastest)
    if not is_forbidden and (is_late() or not attempt.memory.might_save(fastest)):
        return
    width = int(fastest.schedule.streams.count.max())
    starts = [attempt.fastest, *starts]
    while width > 1:
        best = attempt.fastest_allowed()
        if best is not None and is_late():
            break
        width = width - 1 if width <= USUAL_STREAMS else max(width * 2 // 3, USUAL_STREAMS)
        narrower = Attempt(attempt.bench, attempt.given, attempt.default, attempt.request._replace(max_streams=width))
        narrower.candidates.clear()
        narrower.search(starts, budget.part(0 if is_late() else _SHARE_FOR_A_NARROWER_TRY), 0)
        attempt.interrupted = attempt.interrupted or narrower.interrupted
        attempt.candidates += narrower.candidates
        attempt.notes_of |= dict.fromkeys(map(id, narrower.candidates), narrower.notes)
        shortest = min((each.run.makespan_ns for each in narrower.candidates), default=np.inf)
        if best is not None and shortest > AS_FAST * best.run.makespan_ns:
            break
    if is_forbidden:
        _overlap_in_parts(attempt, attempt.fastest, lambda: attempt.interrupted or budget.has_less_left(reserve))


def with_less_memory(attempt: Attempt, best: Candidate, speedup: Speedup) -> tuple[Candidate, Speedup]:
    """Prefer the leanest plan that is nearly as fast, unless a gain that holds would become one that does not."""
    for leaner in filter(attempt.memory.allows, attempt.memory.leaner(best, attempt.sound())):
        own = attempt.baseline.speedup(leaner.run)
        if own.holds or not speedup.holds or leaner is attempt.default or leaner is attempt.given:
            return leaner, own
    return best, speedup


def seconds_for_memory(memory: MemoryRule, budget: Budget, reserve: float) -> float:
    """Return the time that the first search leaves to narrower ones. A large graph has none to spare for a saving."""
    if memory.may_forbid:
        return _SHARE_TO_FIT_MEMORY * budget.seconds
    spared = _SHARE_TO_SAVE_MEMORY * budget.seconds
    return spared if memory.trades and reserve < spared else 0
