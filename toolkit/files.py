"""Writing files without losing anything."""

import os
import uuid
from collections.abc import Iterable
from pathlib import Path

from toolkit.errors import FormatError

PathLike = str | os.PathLike[str]


def write_atomically(path: PathLike, content: str | bytes, inputs: Iterable[Path | None] = ()) -> Path:
    """Write the whole file or leave the old one. Refuse to replace any of `inputs`."""
    target = Path(path).expanduser()
    draft = target.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        if target.exists() and any(source and source.exists() and target.samefile(source) for source in inputs):
            raise FormatError(f"{target}: this is an input file and is never overwritten. Choose another name.")
        try:
            draft.write_bytes(content.encode() if isinstance(content, str) else content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise FormatError(f"{target}: cannot be written: {error.strerror}.") from error
    return target
