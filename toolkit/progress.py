"""Telling a waiting user what is going on."""

import os
import sys
from contextlib import suppress
from typing import Any

from tqdm import tqdm


def _in_notebook() -> bool:
    return "ipykernel.zmqshell" in sys.modules


def _runs_unattended() -> bool:
    """A notebook that no Jupyter server started runs in a batch, and would keep such messages in its output."""
    return _in_notebook() and "JPY_SESSION_NAME" not in os.environ


def _has_live_display() -> bool:
    """A log file or a pipe would keep every state of a bar."""
    if _in_notebook():
        return not _runs_unattended()
    return sys.stderr is not None and not sys.stderr.closed and sys.stderr.isatty()


def announce(message: str) -> None:
    # A notebook shows standard error in red, as if something had failed.
    stream = sys.stdout if _in_notebook() else sys.stderr
    if stream is not None and not _runs_unattended():
        with suppress(OSError, ValueError):  # a full or closed log is no reason to stop the work
            print(f"ge-toolkit: {message}", file=stream, flush=True)


def progress_bar(description: str, total: float | None, **style: Any) -> "tqdm[Any]":
    """Return a bar that appears in a terminal or notebook once the work has taken a second, and then clears itself."""
    return tqdm(desc=description, total=total, delay=1, leave=False, disable=not _has_live_display(), **style)
