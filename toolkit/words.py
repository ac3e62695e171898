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


def size_text(size: float) -> str:
    """Write a number of bytes with four digits.

    >>> size_text(512), size_text(11_275_776)
    ('512 B', '10.75 MiB')
    """
    for unit, shift in (("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if abs(size) >= 1 << shift:
            return f"{size / (1 << shift):.4g} {unit}"
    return f"{size:.0f} B"


def quoted(names: Sequence[str], most: int) -> str:
    """Quote the first few names, and count the rest.

    >>> quoted(["a", "b", "c"], 2)
    "'a', 'b' and 1 more"
    """
    shown = ", ".join(map(repr, names[:most]))
    if len(names) > most:
        return f"{shown} and {len(names) - most:,} more"
    return shown
