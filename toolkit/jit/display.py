"""Telling the user why a call that is normally instant takes seconds."""

from contextlib import ExitStack
from typing import Any

from numba.core import event

from toolkit import progress
from toolkit.jit.ahead import start_helper
from toolkit.jit.cache import KernelCache
from toolkit.jit.inventory import IMPORTED_KERNELS, kernel_counts

ONCE = "compiling for this machine, once"
EVERY_TIME = "compiling for this machine. To do that only once, set NUMBA_CACHE_DIR to a writable folder"


class CompileDisplay(event.Listener):
    """Shows one status line during every compilation, or writes one line per process to a log.

    numba compiles under a lock, and reports the functions that a kernel calls while it compiles that kernel.
    """

    def __init__(self) -> None:
        self.is_wanted = True
        self._kernel: Any = None
        self._shown = ExitStack()
        self._has_announced = False

    def on_start(self, started: event.Event) -> None:
        dispatcher = started.data["dispatcher"]
        cache = getattr(dispatcher, "_cache", None)
        if self._kernel is not None or not self.is_wanted or not isinstance(cache, KernelCache):
            return
        self._kernel = dispatcher
        if cache.cache_path and progress.is_interactive():
            start_helper()
        cause = ONCE if cache.cache_path else EVERY_TIME
        if progress.has_live_display():
            ready = sum(bool(kernel.overloads) for kernel in IMPORTED_KERNELS)
            count = f"part {ready + 1} of at most {sum(kernel_counts().values())}"
            self._shown.enter_context(progress.status_line(f"{cause}: {count}"))
        elif not self._has_announced:
            self._has_announced = True
            progress.announce(f"{cause}. The first use of each feature takes a few seconds longer.")

    def on_end(self, ended: event.Event) -> None:
        if ended.data["dispatcher"] is self._kernel:
            self._kernel = None
            self._shown.close()


DISPLAY = CompileDisplay()
