"""What is known about one switch."""

from typing import Any, NamedTuple

from toolkit.options.values import Kind


class Declaration(NamedTuple):
    default: Any
    kind: Kind
    group: str
    help: str
    key: str = ""
    """GE's option key."""
    atc: str = ""
    env: str = ""
    """The environment variable, for a switch that has no key or can be set either way."""
