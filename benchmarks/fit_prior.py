"""Where the fit starts, and how far it may move.

These values come from a first fit to about 6,000 more kernels of the Ascend 910 and the Atlas A2, whose sources state
no licence. They stand in for those rows, so the constants that the rows decided may move only a little.
"""

from toolkit.analysis.costs.constants import Constants, Effort, Rates
from toolkit.analysis.costs.families import Family

PRIOR = Constants(
    rates={
        "A2": Rates(1.6, 0.045, 0.9, 48, 28, 0.82, 2.7, call_us=50.0, sync_us=1.0),
        "910": Rates(1.5, 0.08, 0.36, 35, 39, 0.86, 2.7, call_us=50.0, sync_us=20.0),
        "310P": Rates(1.8, 0.07, 1, 150, 46, 1, 2.7, call_us=90.0, sync_us=20.0),
        "310B": Rates(2.3, 0, 0.9, 70, 74, 0.86, 2.7, call_us=35.0, sync_us=1.0),
        "310B4": Rates(2.3, 0, 0.9, 70, 74, 0.86, 2.7, call_us=35.0, sync_us=1.0),
        "310": Rates(2.4, 0.08, 1, 57, 72, 0.86, 2.7, call_us=55.0, sync_us=20.0),
    },
    efforts={
        Family.REDUCE: Effort(2.3, 2.2),
        Family.LAYOUT: Effort(2.3, 1.3),
        Family.GATHER: Effort(2.3, 8),
        Family.MATMUL: Effort(4.2, 1),
        Family.CONV: Effort(1.3, 1),
        Family.ATTENTION: Effort(4.2, 1.6),
    },
)

_LOOSE = 0.5
_TIGHT = 0.03


def spread_of(key: object, name: str) -> float:
    """Return the standard deviation of a constant's logarithm; 0 if it is not fitted."""
    if name == "sync_us":  # no measurement here has a second stream
        return 0
    if name == "passes" and key in (Family.MATMUL, Family.CONV):  # `cube_use` is defined by these
        return 0
    if name == "call_us" and key in ("A2", "910"):
        return 0
    if name == "fused_passes":  # only whole models show it
        return _LOOSE
    return _LOOSE if key in ("310P", "310B", "310B4", "310") else _TIGHT
