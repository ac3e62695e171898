"""Ctrl-C during compilation.

LLVM calls back into Python, and an exception that is raised in such a callback is printed and dropped. So the signal
is held, and is passed on before numba's next compiler pass or when the compilation ends.
"""

import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from numba.core import event

Handler = Callable[[int, FrameType | None], Any]


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


class _HeldInterrupt(event.Listener):
    def __init__(self, handler: Handler) -> None:
        self._handler = handler
        self._is_waiting = False

    def hold(self, *_: object) -> None:
        self._is_waiting = True

    def pass_on(self) -> None:
        if self._is_waiting and _in_main_thread():
            self._is_waiting = False
            self._handler(signal.SIGINT, None)

    def on_start(self, started: event.Event) -> None:
        self.pass_on()

    def on_end(self, ended: event.Event) -> None:
        pass


def interruptible(compile_signature: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def compile_or_stop(signature: Any) -> Any:
        handler = signal.getsignal(signal.SIGINT)
        if not callable(handler) or not _in_main_thread():  # Python runs signal handlers in the main thread only
            return compile_signature(signature)
        interrupt = _HeldInterrupt(handler)
        signal.signal(signal.SIGINT, interrupt.hold)
        try:
            with event.install_listener("numba:run_pass", interrupt):
                return compile_signature(signature)
        finally:
            signal.signal(signal.SIGINT, handler)
            interrupt.pass_on()

    return compile_or_stop
