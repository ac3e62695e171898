"""Whether a simulated gain is worth acting on, in a sentence."""

import math

from toolkit.analysis.simulate.worlds import Speedup

SIZES_ARE_UNKNOWN = (
    "Times are not compared, because some sizes are unknown. Pass `input_shapes` with the sizes that you run, or a "
    "profile."
)
CORE_LIMITS_ARE_UNPROVEN = "The effect of core limits has never been checked on an NPU, so no advice is given."
HOST_IS_NOT_TIMED = "Times are not compared, because operators move to or from the host CPU, whose time is unknown."
HAS_RACES = "Do not use the second plan: it has races or a deadlock, which `verify` lists."
_MEASURABLE = 1.08
"""Runs of one plan in a published sweep differed by this factor."""


def verdict(speedup: Speedup) -> str:
    if math.isnan(speedup.mid):
        return SIZES_ARE_UNKNOWN
    if speedup.low == speedup.high:
        return "The simulated time is the same."
    if speedup.high < 1:
        return "It is slower, even if the costs are wrong."
    if not speedup.holds:
        return "No gain is certain: the interval includes 1."
    if speedup.mid < _MEASURABLE:
        return "The gain holds if the costs are wrong. Measure it many times: one run cannot show a gain under 8%."
    return "The gain holds if the costs are wrong."
