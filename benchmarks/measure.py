"""Timing and reporting, shared by all benchmarks."""

import gc
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple


class Figure(NamedTuple):
    """One row of the report."""

    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def met(self) -> bool:
        low, high = self.at_least, self.at_most
        return (low is None or self.value >= low) and (high is None or self.value <= high)

    def row(self) -> str:
        bounds = ((">=", self.at_least), ("<=", self.at_most))
        target = " ".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None)
        shown = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return f"| {self.name} | {shown} {self.unit} | {target}{'' if self.met else ' **missed**'} |"


def best_seconds(
    work: Callable[..., Any],
    prepare: Callable[[], Any] | None = None,
    repeats: int = 5,
    clock: Callable[[], float] = time.perf_counter,
) -> float:
    """Return the shortest time of several runs. `prepare` makes the argument of each run, untimed."""
    times = []
    for _ in range(repeats):
        arguments = [prepare()] if prepare else []
        gc.collect()
        start = clock()
        result = work(*arguments)
        times.append(clock() - start)
        del result  # freeing it is no part of the work
        if sum(times) > 5:
            break
    return min(times)


def python_seconds(*arguments: str, repeats: int = 3, **environment: str) -> float:
    """Return the shortest time that a new interpreter takes with these arguments."""

    def run() -> None:
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=os.environ | environment)

    return best_seconds(run, repeats=repeats)


def peak_megabytes() -> float:
    """Return this process's peak resident memory."""
    status = Path("/proc/self/status")
    if status.exists():  # ru_maxrss would include the parent's peak
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def in_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
    """Run a module-level function in a fresh interpreter, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()
