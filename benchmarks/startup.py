"""How long a new process takes to get going."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Figure, best_seconds

FIRST_PLAN = "import toolkit as tk; plan = tk.plan(tk.samples.load({!r})); plan.streams; plan.events"


def _seconds(*arguments: str, repeats: int = 3, **environment: str) -> float:
    def run() -> None:
        subprocess.run(arguments, check=True, capture_output=True, env=os.environ | environment)

    return best_seconds(run, repeats=repeats)


def figures() -> Iterator[Figure]:
    yield Figure("`import toolkit`", _seconds(sys.executable, "-c", "import toolkit"), "s", at_most=1)
    yield Figure(
        "`ge-toolkit --help`", _seconds(str(Path(sys.executable).with_name("ge-toolkit")), "--help"), "s", at_most=0.3
    )
    for sample, kind in (("unet_build", "a text dump"), ("recommender", "a graph with mixed shapes")):
        command = sys.executable, "-c", FIRST_PLAN.format(sample)
        with tempfile.TemporaryDirectory() as cache:
            very_first = _seconds(*command, repeats=1, NUMBA_CACHE_DIR=cache)
            yield Figure(f"Import, load and plan {kind}: the very first run", very_first, "s", at_most=15)
            yield Figure("... any later process", _seconds(*command, NUMBA_CACHE_DIR=cache), "s", at_most=2)
