"""The CANN releases that differ in what they accept, and which of them a version number counts as."""

import re

RELEASES = ("8.5", "9.0", "9.1-beta", "9.1", "9.2-beta.1", "9.2")
"""Oldest first. ``9.2`` begins with 9.2.0-beta.2."""
OLDEST = RELEASES[0]
DEFAULT_RELEASE = "9.1"
"""The newest final release."""

VERSION = re.compile(
    r"(?P<major>[0-9]{1,2})\.(?P<minor>[0-9]{1,2})(?P<rest>(?:[._-](?:(?:rc|alpha|beta|spc|t|b)\.?)?[0-9]{1,4}){0,4}"
    r"(?:-beta)?)",
    re.IGNORECASE,
)


def release_named(version: str) -> str | None:
    """Return the entry of RELEASES for a version such as ``9.1.0``. One before 8.5 keeps its two numbers."""
    match = VERSION.fullmatch(re.sub(r"^(cann[ -]?|v)", "", version.strip().lower()))
    if match is None:
        return None
    number = int(match["major"]), int(match["minor"])
    rest = match["rest"]
    if number < (8, 5):
        return f"{number[0]}.{number[1]}"
    if number < (9, 0):
        return "8.5"
    if number == (9, 0):
        return "9.0"
    if number == (9, 1):
        return "9.1-beta" if re.search("alpha|beta", rest) else "9.1"
    is_first_beta = number == (9, 2) and re.search(r"alpha|beta(\.?0*1)?$", rest)
    return "9.2-beta.1" if is_first_beta else "9.2"


def counts_as(release: str) -> str:
    return release if release in RELEASES else OLDEST


def is_at_least(release: str, first: str) -> bool:
    return RELEASES.index(counts_as(release)) >= RELEASES.index(first)
