"""The values of a configuration, with the JSON types that GE demands. GE converts none of them."""

from collections.abc import Mapping
from typing import Any

from toolkit.errors import GraphError

Config = Mapping[str, Any]


def optional_text(config: Config, key: str) -> str:
    value = config.get(key, "")
    if not isinstance(value, str):
        raise GraphError(f"{key!r} must be a string, not {value!r:.60}.")
    return value


def text(config: Config, key: str) -> str:
    value = optional_text(config, key)
    if not value:
        raise GraphError(f"{key!r} is missing or empty. GE needs a string there.")
    return value


def boolean(config: Config, key: str) -> bool:
    """Return a value that is false if it is left out."""
    value = config.get(key, False)
    if not isinstance(value, bool):
        raise GraphError(f"{key!r} must be true or false, without quotes, not {value!r:.60}.")
    return value


def optional_list(config: Config, key: str, of_objects: bool = False) -> list[Any]:
    items = config.get(key, [])
    if not isinstance(items, (list, tuple)):
        raise GraphError(f"{key!r} must be a list, not {items!r:.60}.")
    if of_objects and not all(isinstance(item, Mapping) for item in items):
        raise GraphError(f"{key!r} must be a list of objects, not {items!r:.60}.")
    return list(items)


def filled_list(config: Config, key: str, of_objects: bool = False) -> list[Any]:
    """Return a list that may be left out, but may not be empty."""
    items = optional_list(config, key, of_objects)
    if key in config and not items:
        raise GraphError(f"{key!r} is empty. Add an entry, or leave the key out.")
    return items
