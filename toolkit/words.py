"""Wording that the messages of all layers share."""

from collections.abc import Sequence


def counted(number: int, noun: str, plural: str = "") -> str:
    """Return a number with its noun.

    >>> counted(1, "queue"), counted(1200, "notify", "notifies")
    ('1 queue', '1,200 notifies')
    """
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"


def quoted(names: Sequence[str], most: int) -> str:
    """Quote the first few names, and count the rest.

    >>> quoted(["a", "b", "c"], 2)
    "'a', 'b' and 1 more"
    """
    shown = ", ".join(map(repr, names[:most]))
    if len(names) > most:
        return f"{shown} and {len(names) - most:,} more"
    return shown
