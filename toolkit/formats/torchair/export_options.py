"""The ``options.json`` that torchair writes beside an exported graph."""

import json
from pathlib import Path

from toolkit.errors import FormatError
from toolkit.formats.input_file import open_input
from toolkit.formats.json_text import read_json

_GROUPS = ("compile options", "execute options")
_SCOPES = ("global", "session", "graph")  # a later one wins


def file_beside(graph_file: Path) -> Path | None:
    """Return ``<name>_options.json``, which keeps several exports apart in one folder, or else ``options.json``."""
    names = (f"{graph_file.name.split('.')[0]}_options.json", "options.json")
    return next((file for file in map(graph_file.with_name, names) if file.is_file()), None)


def read_options(path: Path) -> dict[str, str]:
    """Return GE's options by name. Another program's file of this name has none."""
    try:
        with open_input(path) as file:
            document = read_json(file)
    except FormatError as error:
        raise FormatError(f"{error} It holds the options of the graph beside it. Repair it, or move it away.") from None
    options: dict[str, object] = {}
    for group in _GROUPS if isinstance(document, dict) else ():
        scopes = document.get(group, {})
        if not isinstance(scopes, dict) or not all(isinstance(scopes.get(scope, {}), dict) for scope in _SCOPES):
            raise FormatError(f"{path}: {group!r} must hold objects named 'global', 'session' and 'graph'.")
        for scope in _SCOPES:
            options |= scopes.get(scope, {})
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in options.items()}
