"""What a search has gained, and how far that can be trusted."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from toolkit.analysis.optimize.baselines import Candidate, size_of, tie_in
from toolkit.analysis.optimize.by_module.wording import literal
from toolkit.analysis.optimize.by_module.worth import Worth
from toolkit.analysis.optimize.optimizer import Outcome
from toolkit.analysis.optimize.robustness import NOISE, SLOWER_SYNC, gain
from toolkit.analysis.simulate import launch_cost
from toolkit.analysis.verify.memory_safety import refusal
from toolkit.graph.column import objects
from toolkit.graph.gears import has_gears
from toolkit.graph.modules.matching import why_no_modules
from toolkit.notes import notes_about, notes_table
from toolkit.pipeline.memory.prediction import predicted_map
from toolkit.schedule.availability import obstacle_notes, obstacles
from toolkit.views.caveats import caveats
from toolkit.views.cells import frame, optional
from toolkit.views.tables.memory_tables import memory_columns
from toolkit.views.text.memory_words import MOST_NODES_UNASKED, change_words, is_at_hand, size_words
from toolkit.views.text.run_words import break_even_words, cost_shares
from toolkit.views.text_block import Lines, TextBlock, headed, micros
from toolkit.views.verdict import SIZES_ARE_UNKNOWN
from toolkit.words import counted


def _saving(share: float) -> str:
    return "no change" if share == 0 else f"{abs(share):.1%} {'less' if share > 0 else 'more'} time"


class SearchReport(TextBlock):
    """All times are simulated. A gain is the share of the other plan's time that is saved."""

    def __init__(self, outcome: Outcome) -> None:
        self._outcome = outcome
        modes = outcome.modes
        self.chip = outcome.best.run.device.hardware.name
        self.makespan_us = outcome.best.run.makespan_ns / 1000
        self.given_us = outcome.given.run.makespan_ns / 1000
        self.default_us = outcome.default.run.makespan_ns / 1000
        self.modes_us = {mode: ns / 1000 for mode, ns in modes.items()}
        """GE's modes with N up to `max_streams`. On a large graph, only those that there was time for."""
        self.best_mode = min(reversed(modes), key=modes.__getitem__)
        """A yardstick, which your release may lack."""
        self.best_mode_us = self.modes_us[self.best_mode]
        self.best_available_mode = min(reversed(outcome.available_modes), key=modes.__getitem__, default=None)
        """The fastest mode that your release, chip and front end have, or None. The text names only this one."""
        self.lower_bound_us = outcome.lower_bound_ns / 1000
        self.speedup = outcome.speedup
        """Over the default, by latency: `.low`, `.mid` and `.high`."""
        self._can_be_timed = not outcome.best.run.has_unknown_sizes
        self.gain_over_default = gain(self.makespan_us, self.default_us) if self._can_be_timed else math.nan
        self.gain_over_best_mode = gain(self.makespan_us, self.best_mode_us) if self._can_be_timed else math.nan
        self.above_lower_bound = abs(gain(self.makespan_us, self.lower_bound_us))
        self.noisy_gains = outcome.noisy_gains
        """The gain over the default in each draw of costs that are off by about 20 %."""
        self.slow_sync_gain = outcome.slow_sync_gain
        """The gain over the default if a sync takes five times as long."""
        self.is_robust = self.speedup.holds and bool(min(self.slow_sync_gain, *self.noisy_gains) > 0)
        """The low end of `speedup` is above 1, and both of those gains are positive. Only then is the plan advised."""
        self.max_streams = outcome.max_streams
        self.trials = outcome.trials
        self.interrupted = outcome.interrupted

    @property
    def edits(self) -> list[Worth]:
        return list(self._outcome.edits or ())

    @property
    def _why_no_scopes(self) -> str:
        outcome = self._outcome
        reason = why_no_modules(outcome.best.schedule.input) if outcome.is_by_module else ""
        return reason and f"No module was tried as a scope. {reason}"

    @property
    def memory_bytes(self) -> int | None:
        """The predicted feature map of the result. None if the graph has no size."""
        return predicted_map(self._outcome.best.schedule).total_bytes

    @property
    def memory_ratio(self) -> float:
        """That size over the default's. NaN if there is none, or if only one of the two is an estimate."""
        return predicted_map(self._outcome.best.schedule).times(predicted_map(self._outcome.default.schedule))

    @property
    def advice(self) -> str:
        outcome = self._outcome
        if not self._can_be_timed:
            return f"There is no advice, and the given plan is returned as it is. {SIZES_ARE_UNKNOWN}"
        if refused := refusal(outcome.best.schedule):
            return f"There is no advice, as no plan was found that GE would build. {refused}"
        if not outcome.default_is_allowed:
            cause = "GE would not build it" if refusal(outcome.default.schedule) else "it exceeds `max_memory`"
            return f"Try this plan, and measure it. The default is no choice, as {cause}."
        if outcome.passed_over and outcome.best is outcome.default:
            return "Keep the default: the memory of the faster plans speaks against them."
        if outcome.best is outcome.default and has_gears(outcome.best.schedule.input):
            return "The search cannot move the operators inside a gear. To search at one size, load without gears."
        if outcome.best is outcome.default and outcome.is_by_module:
            other_way = 'Labels on single operators, with by="operator", may still gain.'
            return f"No edit was found that saves time. {self._why_no_scopes or other_way}"
        if outcome.best is outcome.default:
            return "Nothing faster was found. Keep the default."
        if not self.is_robust:
            return "Keep the default: the gain of this plan does not hold if the costs are wrong."
        if outcome.passed_over and outcome.best is outcome.given:
            return "Keep the given plan: the memory of the faster plans speaks against them."
        if outcome.best is outcome.given:
            return "Nothing faster was found. Keep the given plan."
        return "Try this plan, and measure it: its gain over the default holds if the costs are wrong."

    @property
    def table(self) -> pd.DataFrame:
        """One row each for the default, the given plan, GE's best mode, the result and the lower bound."""
        outcome = self._outcome
        default, given, best = (size_of(plan) for plan in (outcome.default, outcome.given, outcome.best))
        sizes = [default, given, (outcome.modes[self.best_mode], -1, -1), best, (outcome.lower_bound_ns, -1, -1)]
        ns, streams, events = np.array(sizes).T
        latency_ns = np.maximum(ns + outcome.best.run.device.call_us * 1000, 1)
        if not self._can_be_timed:
            ns = latency_ns = np.full(len(ns), np.nan)
        available = [not obstacles(plan.schedule) for plan in (outcome.default, outcome.given, outcome.best)]
        available.insert(2, self.best_mode in outcome.available_modes)
        available.append(False)  # the lower bound is no plan
        plans = outcome.default, outcome.given, self._best_mode_plan, outcome.best
        baseline = predicted_map(outcome.default.schedule)
        memory = [memory_columns(predicted_map(plan.schedule), baseline) for plan in plans]
        return frame(
            {
                "plan": objects(["default", "given", self.best_mode, "optimised", "lower bound"]),
                "makespan_us": ns / 1000,
                "speedup": latency_ns[0] / latency_ns,
                "streams": optional(streams),
                "events": optional(events),
                "memory_bytes": pd.array([*(each["memory_bytes"] for each in memory), None], "Int64"),
                "memory_ratio": np.array([*(each["memory_ratio"] for each in memory), np.nan]),
                "memory_is_estimate": np.array([*(each["memory_is_estimate"] for each in memory), False]),
                "available": np.array(available),
            }
        )

    @property
    def caveats(self) -> list[str]:
        """What qualifies these times."""
        return caveats(self._outcome.best.run)

    @property
    def notes(self) -> pd.DataFrame:
        """One row per thing that the search left alone or switched on."""
        return notes_table(notes_about("warning", "search", self._notes()))

    @cached_property
    def _best_mode_plan(self) -> Candidate:
        return self._outcome.plan_of_mode(self.best_mode)

    def _why_passed_over(self, faster: Candidate) -> str:
        took = f"A plan of {micros(faster.run.makespan_ns)} was passed over"
        if refused := refusal(faster.schedule, self._outcome.default.schedule):
            return f"{took}. {refused}"
        needs = size_words(predicted_map(faster.schedule))
        return f"{took}, as it needs {needs}. Pass max_memory=math.inf to choose by time alone."

    def _memory_words(self) -> str:
        best, default = self._outcome.best.schedule, self._outcome.default.schedule
        if not is_at_hand(best):
            return f"not worked out above {MOST_NODES_UNASKED:,} nodes; ask with `.memory_ratio`"
        if best is default or self.memory_bytes is None:
            return size_words(predicted_map(best))
        return f"from the default: {change_words(predicted_map(default), predicted_map(best))}"

    @cached_property
    def _doubts(self) -> list[str]:
        return self._outcome.doubts()

    def _notes(self) -> Iterator[str]:
        outcome = self._outcome
        if self.interrupted:
            yield "The search was interrupted. This is the best plan that it had found."
        if not self.is_robust or outcome.best is outcome.given:
            yield self.advice
        if outcome.passed_over:
            yield self._why_passed_over(outcome.passed_over)
        if self._why_no_scopes and self._why_no_scopes not in self.advice:
            yield self._why_no_scopes
        mode = self.best_available_mode
        if mode and self._can_be_timed and not outcome.passed_over and self.modes_us[mode] < self.makespan_us:
            movable = "scopes" if outcome.is_by_module else "labels"
            yield (
                f"{mode} is faster. Unlike the search, it may split HCCL operators, move nodes that {movable} "
                "cannot, and exceed the chip's limits: check it with `verify`."
            )
        if self.edits and (tie := tie_in(outcome.best.schedule)):
            yield tie
        yield from self._doubts
        yield from outcome.notes
        yield from (note.message for note in obstacle_notes(outcome.best.schedule))

    def _robustness(self) -> Iterator[str]:
        best, default, noisy = self._outcome.best.run, self._outcome.default.run, self.noisy_gains
        typical, worst = _saving(float(np.median(noisy))), _saving(noisy.min())
        yield f"costs off by {NOISE:.0%}: {typical}, at worst {worst} ({len(noisy)} draws)"
        yield f"a sync of {best.device.sync_us * SLOWER_SYNC:g} us: {_saving(self.slow_sync_gain)}"
        if best.schedule.is_dynamic[best.tasks.node].any():
            slow, fast = (launch_cost.by_launch_cost(run) for run in (default, best))
            yield f"host: {break_even_words(launch_cost.break_even_launch_us(slow, fast))}"

    def _figures(self) -> Lines:
        outcome = self._outcome
        makespan_ns = outcome.best.run.makespan_ns
        _, streams, events = size_of(outcome.best)
        others = [("default", outcome.default.run.makespan_ns)]
        if self.best_available_mode:
            others.append((self.best_available_mode, outcome.modes[self.best_available_mode]))
        if outcome.given is not outcome.default:
            others.append(("given plan", outcome.given.run.makespan_ns))
        return [
            ("step", f"{micros(makespan_ns)} on {counted(streams, 'stream')} with {counted(events, 'event')}"),
            ("speedup", f"{self.speedup} over the default, by latency"),
            ("memory", self._memory_words()),
            *headed("against", [f"{name} ({micros(ns)}): {_saving(gain(makespan_ns, ns))}" for name, ns in others]),
            ("bound", f"{micros(outcome.lower_bound_ns)}; this plan is {self.above_lower_bound:.1%} above it"),
            *headed("checks", self._robustness() if self.gain_over_default > 0 else ()),
        ]

    def _edit_lines(self) -> Iterator[str]:
        for number, worth in enumerate(self.edits, start=1):
            line = worth.wording.line
            yield f"{number}. {worth.wording.title}{f', at {literal(line)}' if line else ''}. {worth.figures}"

    def _text(self, with_edits: bool = True) -> tuple[str, Lines]:
        run = self._outcome.best.run
        lines = [
            ("advice", self.advice),
            *headed("edits", self._edit_lines() if with_edits else ()),
            *(self._figures() if self._can_be_timed else ()),
            ("costs", cost_shares(run)),
            *headed("caveats", self.caveats),
            *headed("notes", (note for note in self._notes() if note != self.advice)),
        ]
        return f"Optimised plan of {run.schedule.graph.name!r} on {self.chip} (simulated, not measured)", lines
