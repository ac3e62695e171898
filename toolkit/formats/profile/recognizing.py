"""Telling a profile from a graph, so that whoever was handed one can send the user to the right place."""

import os
import re
from pathlib import Path

from toolkit.errors import ToolkitError
from toolkit.formats.ge.dump_folder import find_dumps
from toolkit.formats.input_file import open_input
from toolkit.formats.profile import csv_file, database
from toolkit.formats.profile.folder import holds_profile

WHERE_TO_OPEN = (
    "is a profile, and holds no graph. Open it with tk.load_profile, tk.explore or `ge-toolkit profile`. "
    "To time a plan with it, load the model's GE dump or .om, and pass the profile as its costs."
)
_ARCHIVES = (".tar", ".tar.gz", ".tgz")
_TRACE = re.compile(r'\s*(\[\s*\{.*"ph"\s*:|\{.*"traceEvents"\s*:)', re.DOTALL)


def is_profile(path: Path, encoding: str | None = None) -> bool:
    """Look only at the start of a file. A folder that also has a dump is no profile."""
    try:
        if os.path.isdir(path):  # noqa: PTH112 (pathlib raises on a long name)
            return holds_profile(path) and not find_dumps(path)
        if path.name.lower().endswith(_ARCHIVES):  # opening one reads it to its end
            return False
        with open_input(path, encoding) as file:
            if file.head.startswith(database.MAGIC):
                return True
            head = file.text_head()
    except ToolkitError:
        return False
    return bool(_TRACE.match(head)) or csv_file.has_header(head)
