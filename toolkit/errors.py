"""The errors that unusable input raises."""

import difflib
from collections.abc import Iterable


class ToolkitError(Exception):
    """Input that cannot be used. The message names the place and the cause."""


class FormatError(ToolkitError):
    """A file that cannot be read or written."""


class GraphError(ToolkitError):
    """A graph that is not well formed, or a node name that it does not hold."""


class OptionError(ToolkitError):
    """An option or argument with a bad name or value."""


class PlanError(ToolkitError):
    """A graph and options that GE would refuse to build, or a plan that cannot answer the question."""


class ProfileError(ToolkitError):
    """A profile that cannot be read, or that does not belong to the graph."""


def did_you_mean(wanted: str, known: Iterable[str]) -> str:
    """Return a sentence with the closest known names, with a leading space, or nothing."""
    candidates = list(known)
    if len(candidates) > 500:
        # difflib takes seconds on a large graph; a typo leaves either end of a name intact.
        half = len(wanted) // 2
        head, tail = wanted[: half + 1].lower(), wanted[half:].lower()
        candidates = [name for name in candidates if head in name.lower() or tail in name.lower()]
        candidates = sorted(candidates, key=lambda name: abs(len(name) - len(wanted)))[:500]
    longer = [name for name in candidates if name.startswith(f"{wanted}_")]  # GE renames nodes by adding suffixes
    close = difflib.get_close_matches(wanted, candidates, n=3) or longer[:3]
    return f" Did you mean {' or '.join(map(repr, close))}?" if close else ""
