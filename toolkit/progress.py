"""Telling a waiting user what is going on."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO
from weakref import WeakValueDictionary

from tqdm import tqdm

_BARS: "WeakValueDictionary[int, Any]" = WeakValueDictionary()


def _in_notebook() -> bool:
    return "ipykernel.zmqshell" in sys.modules


def _runs_unattended() -> bool:
    """A notebook that no Jupyter server started runs in a batch, and would keep such messages in its output."""
    return _in_notebook() and "JPY_SESSION_NAME" not in os.environ


def has_live_display() -> bool:
    """A log file or a pipe would keep every state of a bar."""
    if _in_notebook():
        return not _runs_unattended()
    return sys.stderr is not None and not sys.stderr.closed and sys.stderr.isatty()


def is_interactive() -> bool:
    """Tell whether a person types at this process, in a notebook or at a prompt, and so will leave it idle at times."""
    is_worker = "multiprocessing" in sys.modules and sys.modules["multiprocessing"].parent_process() is not None
    return has_live_display() and (_in_notebook() or hasattr(sys, "ps1")) and not is_worker


def _stream() -> TextIO | None:
    """A notebook shows standard error in red, as if something had failed."""
    return sys.stdout if _in_notebook() else sys.stderr


def _write(text: str) -> None:
    if (stream := _stream()) is not None:
        with suppress(OSError, ValueError):  # a full or closed log is no reason to stop the work
            print(text, end="", file=stream, flush=True)


def announce(message: str) -> None:
    if not _runs_unattended():
        _write(f"ge-toolkit: {message}\n")


def progress_bar(description: str, total: float | None, **style: Any) -> "tqdm[Any]":
    """Return a bar that appears in a terminal or notebook once the work has taken a second, and then clears itself."""
    bar = tqdm(
        desc=description, total=total, delay=1, leave=False, disable=not has_live_display(), file=_stream(), **style
    )
    _BARS[id(bar)] = bar
    return bar


@contextmanager
def status_line(message: str) -> Iterator[None]:
    """Show a line at once, in place of any bar, and then clear it. The bars do not count this time as their work."""
    text = f"ge-toolkit: {message}"[: shutil.get_terminal_size((200, 0)).columns - 1]
    start = time.time()
    _write(f"\r{text}")
    try:
        yield
    finally:
        _write(f"\r{' ' * len(text)}\r")
        for bar in list(_BARS.values()):
            if not bar.disable:
                bar.start_t += time.time() - start
