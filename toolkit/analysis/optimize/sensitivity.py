"""Whether advice hangs on what the preparation can only guess: the fusion of chains, and the sort mode."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from toolkit.analysis.optimize.baselines import COSTS_FILE, Bench, Candidate, mode_profile_of
from toolkit.analysis.simulate.worlds import Baseline
from toolkit.errors import ToolkitError
from toolkit.pipeline.order import sort_mode
from toolkit.pipeline.prepare.progress import prepare_level

Given = Mapping[str, Any]

_SORT_MODES = ("dfs", "stable", "bfs")
_NOTABLE = 1.05
"""A smaller factor in time is no reason to decide otherwise."""


class _Reading(NamedTuple):
    """The default and its challenger under one guess about the preparation."""

    default: Candidate
    speedup: float

    def is_faster_than(self, other: "_Reading") -> bool:
        return Baseline(other.default.run).nominal_speedup(self.default.run) >= _NOTABLE

    def advises_otherwise(self, other: "_Reading") -> bool:
        """One has a notable gain, and the other less than half of it."""
        low, high = sorted((self.speedup, other.speedup))
        return high >= _NOTABLE and low - 1 < (high - 1) / 2


class _Readings(NamedTuple):
    bench: Bench
    default: Given
    challenger: Given

    def under(self, changes: Given) -> _Reading | None:
        """Return None if there is no such plan, or the costs do not fit it."""
        try:
            default = self.bench.build({**self.default, **changes})
            if self.challenger == self.default:
                return _Reading(default, 1.0)
            is_weighted = self.challenger.get("mode_profile") == COSTS_FILE
            profile = mode_profile_of(default.schedule, default.run.costs) if is_weighted else None
            challenger = self.bench.build({**self.challenger, **changes}, profile)
        except ToolkitError:
            return None
        return _Reading(default, Baseline(default.run).nominal_speedup(challenger.run))


def _gain_words(there: _Reading, here: _Reading) -> str:
    return f"the best plan found is {there.speedup:.2f} times as fast as the default, not {here.speedup:.2f}"


def _time_words(there: _Reading, here: _Reading) -> str:
    times = [f"{reading.default.run.makespan_ns / 1000:,.0f} us" for reading in (there, here)]
    return f"the default takes {times[0]}, not {times[1]}"


def _on_sort(own: _Reading, by_mode: Mapping[str, _Reading]) -> Iterator[str]:
    fastest = min(by_mode, key=lambda mode: by_mode[mode].default.run.makespan_ns, default=None)
    differing = next((mode for mode, reading in by_mode.items() if reading.advises_otherwise(own)), None)
    lead = "The advice depends on the sort mode: with"
    if fastest and by_mode[fastest].is_faster_than(own):
        yield f'{lead} topo_sort="{fastest}", {_time_words(by_mode[fastest], own)}.'
    elif differing:
        yield f'{lead} topo_sort="{differing}", {_gain_words(by_mode[differing], own)}.'


def _on_fusion(readings: _Readings, own: _Reading, switch: str, by_mode: Mapping[str, _Reading]) -> Iterator[str]:
    other = readings.under({"chain_fusion": switch})
    if other is None:
        return
    lead = f'The advice depends on fusion, which is only predicted: with chain_fusion="{switch}",'
    if other.advises_otherwise(own):
        yield f"{lead} {_gain_words(other, own)}."
        return
    if len(other.default.schedule.graph) == len(own.default.schedule.graph):
        return
    for mode, sorted_here in by_mode.items():
        sorted_there = readings.under({"chain_fusion": switch, "topo_sort": mode})
        if sorted_there is not None and sorted_there.is_faster_than(other) != sorted_here.is_faster_than(own):
            effect = "makes the default faster" if sorted_there.is_faster_than(other) else "gains nothing"
            yield f'{lead} topo_sort="{mode}" {effect}.'
            return


def dependence_on_preparation(bench: Bench, default: Candidate, challenger: Given) -> list[str]:
    """Return a sentence for each guess of the preparation without which the advice would be another.

    `challenger` has the options of the advised plan, or else of the best one that was not good enough.
    """
    schedule = default.schedule
    if prepare_level(schedule.input, schedule.options) == "none" or default.run.has_unknown_sizes:
        return []
    # A note must not call the user's pass again.
    readings = _Readings(bench, default.given, default.given if challenger.get("stream_passes") else challenger)
    own = readings.under({})
    if own is None:
        return []
    tried = {mode: readings.under({"topo_sort": mode}) for mode in _SORT_MODES if mode != sort_mode(schedule.options)}
    by_mode = {mode: reading for mode, reading in tried.items() if reading is not None}
    sets_the_sort = challenger.get("topo_sort") != default.given.get("topo_sort")
    sentences = [] if sets_the_sort else list(_on_sort(own, by_mode))
    if schedule.preparation is not None and schedule.preparation.chains is not None:
        sentences += _on_fusion(readings, own, "off" if schedule.preparation.chains else "on", by_mode)
    return sentences
