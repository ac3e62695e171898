"""Whether a profile records a whole step. If it does, an operator that it lacks did not run."""

import numpy as np

from toolkit.analysis.costs.profile_join import Join
from toolkit.formats.profile.data import NO_TIME
from toolkit.graph import engines
from toolkit.graph.arrays import NONE, Bools, mask_of, rows

_LEAST_TIME_MATCHED = 0.95
_LEAST_KERNELS_FOUND = 0.6
_SHARE_MISSING_AT_AN_END = 0.02
_MOST_MISSING_AT_AN_END = 8


def _is_cut_off(join: Join, kernels: Bools, is_missing: Bools) -> bool:
    """A recording can start or stop within a step. With three steps, the middle one is whole."""
    step = join.rows.step[join.joined]
    if len(np.unique(step[step != NONE])) >= 3:
        return False
    graph = join.graph
    # An operator that only reads weights can stand anywhere in the order, so it says nothing about the start.
    follows_another = mask_of(graph.edges.dst[~graph.is_input[graph.edges.src]], len(graph))
    from_start = is_missing[kernels & (follows_another | ~is_missing)]
    from_end = is_missing[kernels][::-1]
    allowed = min(_SHARE_MISSING_AT_AN_END * kernels.sum(), _MOST_MISSING_AT_AN_END)
    return bool(max(from_start.argmin(), from_end.argmin()) > allowed)


def did_not_run(join: Join, takes_time: Bools) -> Bools:
    """Mark the kernels that a complete profile lacks; none if it may be incomplete.

    It must come from a profiler, and so have start times. Nearly all its time must belong to nodes, or the missing
    operators may have run under other names. An engine of which it shows nothing was not recorded.
    """
    engine = join.graph.nodes.engine
    is_missing = np.isnan(join.costs.us)
    kernels = np.zeros(len(is_missing), np.bool_)
    for kind in ((engines.AICORE, engines.VECTOR), engines.AICPU_ENGINES):
        of_kind = engine.isin(kind) & (takes_time | ~is_missing)
        if (of_kind & ~is_missing).any():
            kernels |= of_kind
    is_complete = (
        len(rows(kernels & ~is_missing)) >= max(_LEAST_KERNELS_FOUND * kernels.sum(), 1)
        and join.time_share >= _LEAST_TIME_MATCHED
        and (join.rows.start_ns[join.joined] != NO_TIME).all()
        and not _is_cut_off(join, kernels, is_missing)
    )
    return kernels & is_missing & is_complete
