"""What memory means to the search: which plans it may return, and when it prefers a slightly slower one."""

import math
from collections.abc import Iterable

from toolkit.analysis.optimize.baselines import Candidate, size_of
from toolkit.analysis.verify.memory_safety import refusal
from toolkit.errors import OptionError, PlanError
from toolkit.pipeline.memory.feature_map import why_no_size
from toolkit.pipeline.memory.prediction import predicted_map
from toolkit.words import size_text

AS_FAST = 1.01
"""A plan that takes at most this many times as long as the best may be chosen for its memory."""
_WORTH_SAVING = 0.9


def memory_of(candidate: Candidate) -> int:
    return predicted_map(candidate.schedule).total_bytes or 0


class MemoryRule:
    """`max_memory` is a limit in bytes, infinity for time alone, or None to give up 1 % of time for 10 % of memory."""

    def __init__(self, max_memory: float | None, default: Candidate) -> None:
        self._default = default.schedule
        self.limit = None if max_memory == math.inf else max_memory
        self.trades = max_memory is None and not self._default.graph.graphs.dynamic[0]
        if self.limit is not None and (reason := why_no_size(self._default)):
            raise OptionError(f"{self._default.graph.place}: `max_memory` cannot apply. {reason}")

    @property
    def may_forbid(self) -> bool:
        """Tell, before any search, whether the fastest plan might not be allowed."""
        return self.limit is not None or bool(self._default.graph.flag("continuous_output").any())

    def allows(self, candidate: Candidate) -> bool:
        if refusal(candidate.schedule, self._default):
            return False
        return self.limit is None or memory_of(candidate) <= self.limit

    def might_save(self, best: Candidate) -> bool:
        """No grouping needs less than the buffers that are never shared, or than the most that is needed at once."""
        if not self.trades or not memory_of(best):
            return False
        layout = predicted_map(best.schedule)
        least = max(layout.charge[~layout.buffers.is_shared].sum(), layout.needed_bytes.max())
        return bool(least <= _WORTH_SAVING * memory_of(best))

    def leaner(self, best: Candidate, others: Iterable[Candidate]) -> list[Candidate]:
        """Return the plans that are nearly as fast and save enough, the smallest first."""
        if not self.trades:
            return []
        near = [each for each in others if each is not best and each.run.makespan_ns <= AS_FAST * best.run.makespan_ns]
        saving = [
            each for each in near if predicted_map(each.schedule).times(predicted_map(best.schedule)) <= _WORTH_SAVING
        ]
        return sorted(saving, key=lambda each: (memory_of(each), size_of(each)))

    def too_little(self, candidates: Iterable[Candidate]) -> PlanError:
        least = min(map(memory_of, candidates))
        return PlanError(
            f"{self._default.graph.place}: found no plan that GE would build within `max_memory`={self.limit:,.0f} "
            f"bytes. The smallest needs {least:,} bytes ({size_text(least)}). Another `topo_sort` may need less."
        )
