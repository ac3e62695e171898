"""The command line. Nothing heavy is imported until a command runs."""

import os
import sys
from collections.abc import Sequence

from toolkit.ui.cli.arguments import VIEWS, parse, parser
from toolkit.ui.cli.commands import run_command
from toolkit.ui.cli.exits import BAD_INPUT, FAILED, FOUND_FAULTS, INTERRUPTED, exit_status

__all__ = ["BAD_INPUT", "FAILED", "FOUND_FAULTS", "INTERRUPTED", "VIEWS", "main", "parser"]


def _run(words: Sequence[str]) -> int:
    arguments = parse(words)
    if arguments.command != "lab":  # whose kernel is the user's
        # No command needs these threads. They reserve memory for each core, and OpenBLAS exits with 1 if it gets none.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    return run_command(arguments)


def main(argv: Sequence[str] | None = None) -> int:
    return exit_status(lambda: _run(sys.argv[1:] if argv is None else argv))
