"""How long a new process takes to get going, with an empty cache of kernels and with a full one."""

import tempfile
from collections.abc import Iterator

from benchmarks.measure import Figure, python_seconds

FIRST_PLAN = "import toolkit as tk; plan = tk.plan(tk.samples.load({!r})); print(plan); plan.streams; plan.events"
EXAMPLE = """
import toolkit as tk
graph = tk.samples.load("unet_build")
plan = tk.plan(graph, multi_stream_mode="cv")
print(plan, plan.explain("down_0/Conv2D"), plan.verify(), plan.memory, tk.compare(tk.recorded(graph), plan))
print(tk.optimize(plan, max_streams=4, trials=100))
"""


def figures() -> Iterator[Figure]:
    yield Figure("`import toolkit`", python_seconds("-c", "import toolkit"), "s", at_most=1)
    yield Figure("`ge-toolkit --help`", python_seconds("-m", "toolkit", "--help"), "s", at_most=0.3)
    for sample, kind in (("unet_build", "a text dump"), ("recommender", "a graph with mixed shapes")):
        code = FIRST_PLAN.format(sample)
        with tempfile.TemporaryDirectory() as cache:
            very_first = python_seconds("-c", code, repeats=1, NUMBA_CACHE_DIR=cache)
            yield Figure(f"Import, load, plan and show {kind}: the very first run", very_first, "s", at_most=6)
            yield Figure("... any later process", python_seconds("-c", code, NUMBA_CACHE_DIR=cache), "s", at_most=2)
    with tempfile.TemporaryDirectory() as cache:
        compiling = python_seconds("-m", "toolkit.jit", repeats=1, NUMBA_CACHE_DIR=cache)
        yield Figure("Compile everything ahead, as the first `make lab` does", compiling, "s")
        first_use = python_seconds("-c", EXAMPLE, repeats=1, NUMBA_CACHE_DIR=cache)
        yield Figure("... then import, load, plan, explain, verify, compare and optimize", first_use, "s", at_most=2)
        checking = python_seconds("-m", "toolkit.jit", repeats=1, NUMBA_CACHE_DIR=cache)
        yield Figure("... and the check at each later `make lab`", checking, "s")
