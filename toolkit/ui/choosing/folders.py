"""The folders of the machine where the kernel runs, as the chooser lists them and uploads into them."""

import os
import shutil
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from toolkit.errors import FormatError
from toolkit.files import as_path, check_destination
from toolkit.words import size_text

_WRAPPERS = (".gz", ".tar")


class Entry(NamedTuple):
    name: str
    is_folder: bool
    size: str


def _entry(listed: os.DirEntry[str]) -> Entry | None:
    """A device, a pipe or a broken link is nothing to open."""
    with suppress(OSError):
        if listed.is_dir():
            return Entry(listed.name, True, "")
        if listed.is_file():
            return Entry(listed.name, False, size_text(listed.stat().st_size))
    return None


def entries(folder: Path, text: str = "") -> list[Entry]:
    """List the folders and then the files whose names hold the text, without hidden ones."""
    try:
        with os.scandir(folder) as listing:
            named = [each for each in listing if not each.name.startswith(".") and text.lower() in each.name.lower()]
    except OSError as error:
        raise FormatError(f"{folder}: cannot be listed: {error.strerror}.") from error
    # A name that is not valid in the file system's encoding could not be sent to the page.
    usable = filter(None, (_entry(each) for each in named if each.name.isprintable()))
    return sorted(usable, key=lambda entry: (not entry.is_folder, entry.name.lower()))


def _numbered(name: str, number: int) -> str:
    """
    >>> _numbered("model.v2.txt.gz", 2), _numbered("model.om", 1)
    ('model.v2-2.txt.gz', 'model.om')
    """
    stem = Path(name)
    while stem.suffix.lower() in _WRAPPERS:
        stem = stem.with_suffix("")
    return name if number == 1 else f"{stem.stem}-{number}{name[len(stem.stem) :]}"


class Upload:
    """A file that arrives in pieces. It gets its name only when it is whole, and never that of another file."""

    def __init__(self, folder: Path, name: str, size: int) -> None:
        self._folder = folder
        self._name = as_path(PureWindowsPath(name).name).name
        self._size = size
        check_destination(next(path for path in map(self._path, count(1)) if not os.path.lexists(path)))
        if size > shutil.disk_usage(folder).free:
            raise FormatError(f"{folder}: has no room for the {size_text(size)} of {self._name}.")
        # It has no name, so nothing is left behind if the page or the kernel goes away.
        self._draft = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def _path(self, number: int) -> Path:
        return self._folder / _numbered(self._name, number)

    @property
    def received(self) -> int:
        return self._draft.tell()

    def add(self, piece: bytes | memoryview) -> Path | None:
        """Return the new file once the last piece has come."""
        try:
            self._draft.write(piece)
            return self._publish() if self.received >= self._size else None
        except OSError as error:
            self.close()
            raise FormatError(f"{self._path(1)}: cannot be written: {error.strerror}.") from error

    def _publish(self) -> Path:
        for path in map(self._path, count(1)):
            with suppress(FileExistsError):
                path.touch(exist_ok=False)
                break
        try:
            with self._draft, path.open("wb") as file:
                self._draft.seek(0)
                shutil.copyfileobj(self._draft, file)
        except OSError:
            path.unlink()
            raise
        return path

    def close(self) -> None:
        with suppress(OSError):
            self._draft.close()
