"""The chooser's list of folders and files, which also takes an upload."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import traitlets

from toolkit.errors import ToolkitError
from toolkit.ui.assets import module
from toolkit.ui.choosing import folders
from toolkit.ui.explorer.pane import Scripted

_MOST_ENTRIES = 300
_PROFILE_SUFFIXES = (".csv", ".db")


class FileBrowser(Scripted):
    """`choose` gets a path, and whether it is meant as the profile."""

    _esm = module("file_browser.js")

    progress = traitlets.Dict().tag(sync=True)
    """How many bytes of an upload have arrived. The page sends the next piece when this changes."""

    def __init__(self, choose: Callable[[Path, bool], None]) -> None:
        super().__init__()
        self.folder = Path.cwd()
        self._choose = choose
        self._upload: folders.Upload | None = None
        self._upload_id = 0

    def _act(self, action: str, values: list[Any]) -> None:
        try:
            super()._act(action, values)
        except ToolkitError as error:
            self._upload = None
            self.progress = {"id": self._upload_id}
            self.data = self.data | {"error": str(error)}

    def _list(self, folder: Path, text: str = "") -> None:
        entries = folders.entries(folder, text)
        self.folder = folder
        self.data = {
            "way": [part.name or str(part) for part in (*reversed(folder.parents), folder)],
            "entries": entries[:_MOST_ENTRIES],
            "more": max(0, len(entries) - _MOST_ENTRIES),
        }

    def on_list(self, text: str = "") -> None:
        self._list(self.folder, text)

    def on_back(self, depth: int) -> None:
        self._list((*reversed(self.folder.parents), self.folder)[depth])

    def on_enter(self, name: str) -> None:
        self._list(self.folder / name)

    def on_choose(self, name: str, as_profile: bool) -> None:
        """An empty name stands for the folder itself."""
        path = self.folder / name
        self._choose(path, as_profile or path.suffix.lower() in _PROFILE_SUFFIXES)

    def on_start_upload(self, upload_id: int, name: str, size: int) -> None:
        if self._upload:
            self._upload.close()
        self._upload_id = upload_id
        self._upload = folders.Upload(self.folder, name, size)
        self.progress = {"id": upload_id, "received": 0}

    def on_upload(self, upload_id: int, as_profile: bool, piece: bytes = b"") -> None:
        if self._upload is None or upload_id != self._upload_id:
            return
        path = self._upload.add(piece)
        if path is None:
            self.progress = {"id": upload_id, "received": self._upload.received}
            return
        self._upload = None
        self.progress = {"id": upload_id, "saved": path.name}
        self._list(path.parent)
        self.on_choose(path.name, as_profile)
