"""The folder of real files, cases and reference programs that lies beside the checkout."""

import os
import runpy
from functools import cache
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"

# CI always has the folder, so there its absence must fail.
needs_shared = pytest.mark.skipif(not SHARED.is_dir() and not os.environ.get("CI"), reason="../shared is absent")


@cache
def reference(name="reference"):
    """The functions of a reference program, by name."""
    return runpy.run_path(str(SHARED / "reference" / name))
