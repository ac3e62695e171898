"""What a search has gained, and how far that can be trusted."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from toolkit.analysis.optimize.baselines import size_of
from toolkit.analysis.optimize.optimizer import Outcome
from toolkit.analysis.optimize.robustness import NOISE, SLOWER_SYNC, gain
from toolkit.analysis.simulate import launch_cost
from toolkit.graph.column import objects
from toolkit.notes import notes_about, notes_table
from toolkit.views.caveats import caveats
from toolkit.views.cells import frame, optional
from toolkit.views.run_words import break_even_words, cost_shares
from toolkit.views.text_block import Lines, TextBlock, counted, headed, micros


def _saving(share: float) -> str:
    return "no change" if share == 0 else f"{abs(share):.1%} {'less' if share > 0 else 'more'} time"


class SearchReport(TextBlock):
    """All times are simulated. A gain is the share of the other plan's time that is saved."""

    def __init__(self, outcome: Outcome) -> None:
        self._outcome, modes = outcome, outcome.modes
        self.makespan_us = outcome.best.run.makespan_ns / 1000
        self.given_us = outcome.given.run.makespan_ns / 1000
        self.default_us = outcome.default.run.makespan_ns / 1000
        self.modes_us = {mode: ns / 1000 for mode, ns in modes.items()}
        """GE's modes with N up to `max_streams`. On a large graph, only those that there was time for."""
        self.best_mode = min(reversed(modes), key=modes.__getitem__)
        self.best_mode_us = self.modes_us[self.best_mode]
        self.lower_bound_us = outcome.lower_bound_ns / 1000
        self.gain_over_default = gain(self.makespan_us, self.default_us)
        self.gain_over_best_mode = gain(self.makespan_us, self.best_mode_us)
        self.above_lower_bound = abs(gain(self.makespan_us, self.lower_bound_us))
        self.noisy_gains = outcome.noisy_gains
        """The gain over the default in each draw of costs that are off by about 20 %."""
        self.slow_sync_gain = outcome.slow_sync_gain
        """The gain over the default if a sync takes five times as long."""
        self.is_robust = bool(min(self.gain_over_default, self.slow_sync_gain, *self.noisy_gains) > 0)
        self.max_streams = outcome.max_streams
        self.trials, self.interrupted = outcome.trials, outcome.interrupted

    @property
    def table(self) -> pd.DataFrame:
        """One row each for the default, the given plan, GE's best mode, the result and the lower bound."""
        outcome = self._outcome
        default, given, best = (size_of(plan) for plan in (outcome.default, outcome.given, outcome.best))
        sizes = [default, given, (outcome.modes[self.best_mode], -1, -1), best, (outcome.lower_bound_ns, -1, -1)]
        ns, streams, events = np.array(sizes).T
        return frame(
            {
                "plan": objects(["default", "given", self.best_mode, "optimised", "lower bound"]),
                "makespan_us": ns / 1000,
                "speedup": np.divide(ns[0], ns, out=np.ones(len(ns)), where=ns > 0),
                "streams": optional(streams),
                "events": optional(events),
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

    def _notes(self) -> Iterator[str]:
        outcome = self._outcome
        if self.interrupted:
            yield "The search was interrupted. This is the best plan that it had found."
        if outcome.best is outcome.default or outcome.best is outcome.given:
            kept = "default" if outcome.best is outcome.default else "given plan"
            yield f"Nothing faster was found. Keep the {kept}."
        if self.gain_over_best_mode < 0:
            yield (
                f"{self.best_mode} is faster. Unlike the search, it may split collectives, move nodes that labels "
                "cannot, and exceed the chip's limits: check it with `verify`."
            )
        yield from outcome.notes

    def _robustness(self) -> Iterator[str]:
        best, default, noisy = self._outcome.best.run, self._outcome.default.run, self.noisy_gains
        yield f"the gain over the default {'survives' if self.is_robust else 'does NOT survive'} these checks:"
        typical, worst = _saving(float(np.median(noisy))), _saving(noisy.min())
        yield f"costs off by {NOISE:.0%}: {typical}, at worst {worst} ({len(noisy)} draws)"
        yield f"a sync of {best.device.sync_us * SLOWER_SYNC:g} us: {_saving(self.slow_sync_gain)}"
        if best.schedule.is_dynamic[best.tasks.node].any():
            slow, fast = (launch_cost.by_launch_cost(run) for run in (default, best))
            yield f"host: {break_even_words(launch_cost.break_even_launch_us(slow, fast))}"

    def _text(self) -> tuple[str, Lines]:
        outcome, run = self._outcome, self._outcome.best.run
        _, streams, events = size_of(outcome.best)
        others = [("default", outcome.default.run.makespan_ns), (self.best_mode, outcome.modes[self.best_mode])]
        others += [("given plan", outcome.given.run.makespan_ns)] * (outcome.given is not outcome.default)
        against = [f"{name} ({micros(ns)}): {_saving(gain(run.makespan_ns, ns))}" for name, ns in others]
        lines = [
            ("step", f"{micros(run.makespan_ns)} on {counted(streams, 'stream')} with {counted(events, 'event')}"),
            *headed("against", against),
            ("bound", f"{micros(outcome.lower_bound_ns)}; this plan is {self.above_lower_bound:.1%} above it"),
            *headed("robust", self._robustness() if self.gain_over_default > 0 else ()),
            ("costs", cost_shares(run)),
            *headed("caveats", self.caveats),
            *headed("notes", self._notes()),
        ]
        return f"Optimised plan of {run.schedule.graph.name!r} (simulated, not measured)", lines
