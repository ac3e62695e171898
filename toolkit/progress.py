"""Telling a waiting user what is going on."""

import os
import sys
from typing import Any

from tqdm import tqdm


def _in_notebook() -> bool:
    return "ipykernel.zmqshell" in sys.modules


def _runs_unattended() -> bool:
    """A notebook that no Jupyter server started runs in a batch, and would keep such messages in its output."""
    return _in_notebook() and "JPY_SESSION_NAME" not in os.environ


def announce(message: str) -> None:
    if not _runs_unattended():
        # A notebook shows standard error in red, as if something had failed.
        print(f"ge-toolkit: {message}", file=sys.stdout if _in_notebook() else sys.stderr, flush=True)


def progress_bar(description: str, total: float | None, **style: Any) -> "tqdm[Any]":
    """Return a bar that appears only once the work has taken a second, and then clears itself."""
    return tqdm(desc=description, total=total, delay=1, leave=False, disable=_runs_unattended(), **style)
