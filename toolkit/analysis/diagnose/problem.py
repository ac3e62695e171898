"""A problem of a plan, and the changes that may solve it."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from toolkit.analysis.simulate.simulation import Simulation
from toolkit.graph.arrays import NONE

FATAL = math.inf
"""What is at stake if the plan cannot run, or must not."""
UNKNOWN = math.nan
NEAR_LIMIT = 0.8


class Remedy(NamedTuple):
    """A change whose effect can be simulated."""

    name: str
    """A few words for it, as the subject of a sentence."""
    text: str
    """What the user does, in whole sentences."""
    options: Mapping[str, Any] | None = None
    """The keywords of `replan` that make the change."""
    what_if: Callable[[], Simulation] | None = None
    """The run after a change that is no option."""
    label: str | None = None
    """A stream label whose best repair is to be searched for. `text` is then the likeliest one."""
    lowers: str = ""
    """What it is meant to save: "streams", "events", "notifies" or "memory"; "" for time."""
    needs_pass: bool = False
    """It changes labels that the user has no source for, so it reaches GE as an exported pass."""


class Problem(NamedTuple):
    kind: str
    headline: str
    """One sentence that can stand alone."""
    details: str = ""
    node: int = NONE
    cost_ns: float = 0
    """The time at stake in one step, FATAL or UNKNOWN."""
    remedies: tuple[Remedy, ...] = ()
    advice: str = ""
    """What else the user can do. It cannot be tried. A problem has this, or a remedy, or both."""
    doubts: tuple[str, ...] = ()
    """A sentence for each guess or estimate that the problem rests on."""
    options: Mapping[str, Any] | None = None
    """The keywords of `replan` that follow the advice, if that changes no time."""
    limit: int | None = None
    """The most that there may be of what the remedies lower."""
