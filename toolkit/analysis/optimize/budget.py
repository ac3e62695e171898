"""How long a search may go on: seconds, or a number of trials, and until it is told to stop."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

from numba.core import event


class Budget:
    """With `trials`, the clock is never consulted, so that a search repeats exactly."""

    def __init__(self, seconds: float, trials: int | None, stop: Event | None = None) -> None:
        self.seconds = seconds
        self.trials = trials
        self._stop = stop
        self._began = time.perf_counter()
        self._compiling = event.TimingListener()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Stop the clock while numba compiles, which it does once per machine."""
        with event.install_listener("numba:compile", self._compiling):
            yield

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._began - (self._compiling.duration if self._compiling.done else 0)

    @property
    def is_stopped(self) -> bool:
        return self._stop is not None and self._stop.is_set()

    def has_used(self, share: float) -> bool:
        return self.is_stopped or (self.trials is None and self.elapsed > share * self.seconds)

    def has_less_left(self, seconds: float) -> bool:
        return self.is_stopped or (self.trials is None and self.elapsed > self.seconds - seconds)

    def part(self, share: float) -> "Budget":
        """Return a new budget, from now on, of a share of this one."""
        trials = None if self.trials is None else max(int(self.trials * share), 1)
        return Budget(self.seconds * share, trials, self._stop)

    def without_limit(self) -> "Budget":
        """Return a budget that ends only when it is told to stop."""
        return Budget(math.inf, None, self._stop)
