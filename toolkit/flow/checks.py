"""Checks of numbers and flags, and errors that gain their place on the way out."""

import numbers
from typing import Any

from toolkit.errors import GraphError, ToolkitError

INT64_MAX = 2**63 - 1


class at:
    """A context that puts `place` in front of the message of any ToolkitError. It is entered several times a node."""

    def __init__(self, place: str) -> None:
        self.place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if isinstance(error, ToolkitError):
            raise type(error)(f"{self.place}: {error}") from None


def whole(name: str, value: Any, low: int, high: int = INT64_MAX, or_else: int | None = None) -> int:
    """Return `value` if it is an integer from `low` to `high`, or the special value `or_else`."""
    if isinstance(value, (int, numbers.Integral)) and not isinstance(value, bool):
        number = int(value)
        if low <= number <= high or number == or_else:
            return number
    allowed = f"from {low:,} up" if high == INT64_MAX else f"from {low:,} to {high:,}"
    special = "" if or_else is None else f", or {or_else}"
    raise GraphError(f"{name} must be a whole number {allowed}{special}, not {value!r:.60}.")


def flag(name: str, value: Any) -> bool:
    """Return `value` if it is true or false. Some formats write those as 1 and 0."""
    if isinstance(value, (str, float)) or str(value) not in ("True", "False", "0", "1"):
        raise GraphError(f"{name} must be true or false, not {value!r:.60}.")
    return bool(value)
