"""Taking folders and user names out of texts. In doubt a text loses too much, and not too little."""

import getpass
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

USER = "<user>"

_PATH_START = r"(?<![^\W_])(?:[A-Za-z]:[/\\]|\\\\(?=[A-Za-z\\])|(?:~[\w.-]*|\.+)?/)|/(?=home/|Users/|root/)"
# A folder's name may have spaces, or punctuation as in lr=0.1. With both, it is taken for the text after a path.
_FOLDER = r"""(?:[^/\\'"\n;,=:]*|[^/\\\s";]*)[/\\]"""
_FOLDERS = re.compile(rf"(?:{_PATH_START})(?:{_FOLDER})*")
_HOME = re.compile(r"""(?:[/\\](?:home\d*|Users)[/\\]+|(?<![^\s='"])~)([^/\\\s'":;,=]{2,})""")
# These name no person, and are words that graphs use too.
_SHARED_ACCOUNTS = frozenset({"root", "user", "admin", "test", "data", "work", "model", "models", "ascend"})


def last_name(path: str) -> str:
    """For a name that may be a relative path.

    >>> last_name("models/resnet/")
    'resnet'
    """
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from _texts(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)


def _users(hints: Any) -> list[str]:
    """The reader, and everyone whose home folder is named."""
    names = {name for text in _texts(hints) for name in _HOME.findall(text)}
    with suppress(KeyError, OSError, ImportError):  # an account without a name
        names.add(getpass.getuser())
    return sorted((name for name in names if name and name.lower() not in _SHARED_ACCOUNTS), key=len, reverse=True)


class Redactor:
    """`files` are the input's own. `hints` holds further texts whose paths may tell a user's name.

    >>> Redactor([], "atc --output=/home/mei/out").text("mei_net, from /data/my models/net.onnx")
    '<user>_net, from .../net.onnx'
    """

    def __init__(self, files: Iterable[Path], hints: Any) -> None:
        paths = [str(file) for file in files]
        # These are known letter by letter, whatever characters they hold.
        folders = {path.removesuffix(Path(path).name) for path in paths}
        self._folders = sorted((folder for folder in folders if len(folder) > 1), key=len, reverse=True)
        users = "|".join(map(re.escape, _users([paths, hints])))
        self._users = re.compile(rf"(?<![A-Za-z])(?:{users})(?![A-Za-z])", re.IGNORECASE) if users else None

    def _without_folders(self, text: str) -> str:
        for folder in self._folders:
            text = text.replace(folder, "/")
        return _FOLDERS.sub(".../", text)

    def text(self, text: str) -> str:
        text = self._without_folders(text)
        return self._users.sub(USER, text) if self._users else text

    def everywhere(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, Mapping):
            return {self._without_folders(key): self.everywhere(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.everywhere(item) for item in value]
        return value
