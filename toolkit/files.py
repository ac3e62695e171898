"""Writing files without losing anything."""

import os
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from toolkit.errors import FormatError

PathLike = str | os.PathLike[str]


def refuse_inputs(target: Path, inputs: Iterable[Path | None]) -> None:
    for source in filter(None, inputs):
        with suppress(OSError, ValueError):  # one of the two does not exist
            if target.samefile(source):
                raise FormatError(f"{target}: this is an input file and is never overwritten. Choose another name.")


def write_atomically(path: PathLike, content: str | bytes, inputs: Iterable[Path | None] = ()) -> Path:
    """Write the whole file or leave the old one. Refuse to replace any of `inputs`."""
    target = Path(path).expanduser()
    draft = target.parent / f".{uuid.uuid4().hex}.tmp"
    refuse_inputs(target, inputs)
    try:
        try:
            draft.write_bytes(content.encode() if isinstance(content, str) else content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except (OSError, ValueError) as error:  # the latter for a name or text that cannot be encoded
        raise FormatError(f"{target}: cannot be written: {getattr(error, 'strerror', error)}.") from error
    return target
