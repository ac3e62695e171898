"""What a user with an empty cache waits for, and sees meanwhile."""

import io
import os
import pkgutil
import signal
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Annotated, NamedTuple

import numba
import numpy as np
import pytest

import toolkit
from toolkit import progress
from toolkit.graph.arrays import Array, Ints, record
from toolkit.jit import Longs, Table, display, inner_kernel, interpreted_if_small, interpreting, kernel
from toolkit.jit.inventory import IMPORTED_KERNELS, kernel_counts, kernels_of
from toolkit.jit.signatures import VagueAnnotation, declared_signature

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")

ROOT = Path(__file__).parents[1]
ROW = record(low=np.int32, high=np.int64)


def python(*arguments, **environment):
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | environment, cwd=ROOT, capture_output=True, text=True, check=True)


class Work(NamedTuple):
    rows: Annotated[Array, ROW]
    grid: Table[Longs]
    limit: float


def test_annotations_give_the_types_of_a_call():
    def loop(work: Work, order: Ints, count: int, flag: bool) -> None: ...

    arguments = Work(np.zeros(2, ROW), np.zeros((2, 3), np.int64), 0.5), np.zeros(2, np.int32), 1, True
    assert declared_signature(loop) == tuple(map(numba.typeof, arguments))


def test_a_vague_annotation_is_named():
    def loop(values: Array) -> None: ...

    with pytest.raises(VagueAnnotation, match="loop: values"):
        declared_signature(loop)


def test_every_kernel_is_found_and_has_an_exact_signature():
    for module in pkgutil.walk_packages(toolkit.__path__, "toolkit."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
    imported = [each for each in IMPORTED_KERNELS if each.py_func.__module__.startswith("toolkit.")]
    assert {each for module in kernel_counts() for each in kernels_of(module)} == set(imported)
    assert sum(kernel_counts().values()) == len(imported)
    assert all(declared_signature(each.py_func) for each in imported)


EVERYTHING = """
import toolkit as tk
from toolkit.jit.inventory import IMPORTED_KERNELS
for name in ("unet_build", "recommender", "torchair_moe"):
    plan = tk.plan(tk.samples.load(name), multi_stream_mode="cv")
    repr(plan), plan.verify(), plan.memory, plan.simulate().waits, tk.rank_modes(plan)
tk.optimize(plan, trials=20)
print(sum(len(kernel.stats.cache_misses) for kernel in IMPORTED_KERNELS))
"""


def test_nothing_is_compiled_after_compiling_ahead():
    python("-m", "toolkit.jit")
    assert python("-c", EVERYTHING).stdout.split() == ["0"]
    assert not python("-m", "toolkit.jit").stderr


SUMMARIES = """
import random, toolkit as tk
from tests.pipeline.random_graphs import random_graph
graphs = [tk.samples.load(name) for name in ("recommender", "training", "control_flow", "llm_decode", "inception")]
graphs += [tk.Graph.from_dict(random_graph(random.Random(seed), 40, unknown=0.05, labels=0.2)) for seed in range(8)]
for graph in graphs:
    for options in ({}, {"hcom_parallel": True, "topo_sort": "bfs"}, {"multi_stream_mode": "LoadBalance:3"}):
        plan = tk.plan(graph, **options)
        print(plan, plan.nodes.to_csv(), plan.memory.buffers.to_csv(), plan.simulate().timeline.to_csv())
"""


def test_the_kernels_of_a_summary_give_the_same_results_as_python():
    assert python("-c", SUMMARIES, NUMBA_DISABLE_JIT="1").stdout == python("-c", SUMMARIES).stdout


@pytest.fixture
def scale(tmp_path, monkeypatch):
    """A kernel that no cache holds."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    @inner_kernel
    def squared(value):
        return value * value

    @kernel
    def scale(values: Ints, step: int) -> int:
        values[0] += step
        return squared(values[0])

    return scale


def test_only_a_small_input_is_interpreted_and_only_on_request(scale):
    with interpreted_if_small():
        result = scale(np.array([2], np.int32), 1)
        assert (result, type(result), scale.signatures) == (9, int, [])
        assert scale(np.full(interpreting.MOST_ROWS + 1, 2, np.int32), 1) == 9
    assert scale.signatures


def test_a_number_that_overflows_in_python_is_left_to_machine_code(scale):
    values = np.array([99_999], np.int32)
    with interpreted_if_small():
        assert scale(values, 1) == 10**10
    assert values.tolist() == [100_000]


def test_narrow_integers_and_read_only_arrays_need_no_code_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    @kernel
    def pick(values: Ints, index: int) -> int:
        return values[index]

    values = np.arange(3, dtype=np.int32)
    frozen = np.frombuffer(values.tobytes(), np.int32)
    assert [pick(array, index) for array in (frozen, values, frozen) for index in (np.int32(2), 1)] == [2, 1] * 3
    assert pick.signatures == [declared_signature(pick.py_func)]


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def helpers(monkeypatch):
    started = []
    monkeypatch.setattr(display, "start_helper", lambda: started.append(True))
    monkeypatch.delitem(sys.modules, "ipykernel.zmqshell", raising=False)
    monkeypatch.delattr(sys, "ps1", raising=False)
    return started


def test_a_terminal_shows_each_pause_on_one_line_and_clears_it(scale, helpers, monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    scale(np.ones(1, np.int32), 1)
    _, shown, blank, rest = sys.stderr.getvalue().split("\r")
    assert display.ONCE in shown and "\n" not in shown
    assert (blank, rest) == (" " * len(shown), "")
    assert not helpers  # this is a script


def test_a_prompt_gets_a_helper(scale, helpers, monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(sys, "ps1", ">>> ", raising=False)
    scale(np.ones(1, np.int32), 1)
    assert helpers


def test_a_pause_does_not_bring_up_the_bar_of_the_work_around_it(helpers, monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    now = time.time()
    with progress.progress_bar("reading", 2, mininterval=0) as bar:
        with progress.status_line("compiling"):
            monkeypatch.setattr(time, "time", lambda: now + 60)
            monkeypatch.setattr(bar, "_time", time.time)
        bar.update()
    assert "reading" not in sys.stderr.getvalue()


STARTS_HELPER = """
import sys
from toolkit.jit.ahead import start_helper
print(start_helper().pid, flush=True)
sys.stdin.read()
"""


def is_running(pid):
    try:
        return "\nState:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_helper_does_not_outlive_a_killed_process(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", STARTS_HELPER], env=environment, cwd=ROOT, **pipes) as parent:
        helper = int(parent.stdout.readline())
        assert is_running(helper)
        parent.send_signal(signal.SIGKILL)
    while is_running(helper):
        time.sleep(0.05)
    assert len(list(tmp_path.rglob("*.kernel"))) < sum(kernel_counts().values()) / 2
