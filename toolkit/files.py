"""Users' paths, and writing files without losing anything."""

import os
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from toolkit.errors import FormatError, OptionError

PathLike = str | os.PathLike[str]


def as_path(path: PathLike) -> Path:
    """Check a user's path, and expand a leading ``~``."""
    with suppress(TypeError, ValueError):  # no path at all, or text that no file name can hold
        if (raw := os.fsencode(path)) and b"\0" not in raw:
            return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises on an unknown user)
    raise OptionError(f"Expected the path of a file or folder, not {path!r:.80}.")


def refuse_inputs(target: Path, inputs: Iterable[Path | None]) -> None:
    for source in filter(None, inputs):
        with suppress(OSError, ValueError):  # one of the two does not exist
            if target.samefile(source):
                raise FormatError(f"{target}: this is an input file and is never overwritten. Choose another name.")


def write_atomically(path: PathLike, content: str | bytes, inputs: Iterable[Path | None] = ()) -> Path:
    """Write the whole file or leave the old one. Refuse to replace any of `inputs`."""
    target = as_path(path)
    real = Path(os.path.realpath(target))  # write through a symbolic link, and keep the link
    draft = real.parent / f".{uuid.uuid4().hex}.tmp"
    refuse_inputs(target, inputs)
    try:
        if target.exists() and not target.is_file():  # renaming would replace even a device
            raise FormatError(f"{target}: cannot be written: it is not a regular file.")
        try:
            draft.write_bytes(content.encode() if isinstance(content, str) else content)
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)
    except (OSError, ValueError) as error:  # the latter for text that cannot be encoded
        raise FormatError(f"{target}: cannot be written: {getattr(error, 'strerror', error)}.") from error
    return target
