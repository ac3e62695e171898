"""Compiling kernels before they are needed.

Processes share nothing but the cache, whose files are sealed. None ever waits for another, so at worst two compile
the same kernel.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from toolkit.jit.inventory import kernel_counts, kernels_of
from toolkit.jit.signatures import VagueAnnotation, declared_signature

# The process that starts a helper is busy with a reader or with the first stages. A plan's summary comes next.
_NEEDED_SOONEST = ("toolkit.analysis.simulate", "toolkit.pipeline.memory", "toolkit.graph", "toolkit.pipeline", "")
_HELPER = "import sys; sys.path[:] = sys.argv[1:]; from toolkit.jit.ahead import run_helper; run_helper()"
_NICENESS = 10


def modules_by_urgency() -> list[str]:
    return sorted(kernel_counts(), key=lambda module: list(map(module.startswith, _NEEDED_SOONEST)).index(True))


def compile_missing(modules: Iterable[str]) -> Iterator[Any]:
    """Yield each kernel of these modules once the cache has it."""
    for module in modules:
        for kernel in kernels_of(module):
            with suppress(VagueAnnotation):  # a test names such a kernel, and its first call compiles it
                signature = declared_signature(kernel.py_func)
                if not kernel._cache.holds(signature):
                    kernel.compile(signature)
            yield kernel


@cache
def start_helper() -> "subprocess.Popen[bytes] | None":
    """Start a process that fills the cache. It ends when it is done or when this process ends, however that happens."""
    try:
        helper = subprocess.Popen(
            [sys.executable, "-c", _HELPER, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is meant for the user's own work
        )
    except OSError:  # each kernel is compiled by its first call
        return None
    threading.Thread(target=helper.wait, daemon=True).start()
    return helper


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # nothing is ever written; the system closes the pipe
    os._exit(0)


def run_helper() -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if sys.platform != "win32":
        os.nice(_NICENESS)
    for _ in compile_missing(modules_by_urgency()):
        pass
