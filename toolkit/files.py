"""Users' paths, and writing files without losing anything."""

import os
import stat
import sys
import tempfile
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from toolkit.errors import FormatError, OptionError

PathLike = str | os.PathLike[str]
_WRITE_BITS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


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


def check_destination(path: PathLike, inputs: Iterable[Path | None] = ()) -> Path:
    """Return the path, or raise the error that writing it would. Call this before any long work.

    An input, a read-only file, a folder and a device are never replaced.
    """
    target = as_path(path)
    refuse_inputs(target, inputs)
    try:
        obstacle = _obstacle(Path(os.path.realpath(target)))
    except OSError as error:
        raise _cannot_write(target, error.strerror) from error
    if obstacle:
        raise _cannot_write(target, obstacle)
    return target


def write_atomically(path: PathLike, content: str | bytes, inputs: Iterable[Path | None] = ()) -> Path:
    """Write the whole file or leave the old one, if `check_destination` allows it. A replaced file keeps its mode."""
    target = check_destination(path, inputs)
    real = Path(os.path.realpath(target))  # write through a symbolic link, and keep the link
    draft = real.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        with draft.open("xb") as file:
            _copy_permissions(real, draft)  # first, so that private content is never readable by others
            file.write(content.encode() if isinstance(content, str) else content)
        draft.replace(real)
    except (OSError, UnicodeError) as error:
        raise _cannot_write(target, getattr(error, "strerror", error)) from error
    finally:
        with suppress(OSError):
            draft.unlink()
    return target


def _cannot_write(target: Path, cause: object) -> FormatError:
    return FormatError(f"{target}: cannot be written: {cause}.")


def _obstacle(file: Path) -> str | None:
    folder = file.parent
    if not folder.is_dir():
        return f"there is no folder {folder}"
    if file.is_dir():
        return "it is a folder, not a regular file"
    if file.exists() and not file.is_file():  # renaming would replace even a device
        return "it is not a regular file"
    if file.exists() and _is_read_only(file):
        return "it is read-only. Choose another name, or allow writing with chmod u+w"
    # Red Hat and openEuler give / and /root no write bit, and root still works there.
    if _is_read_only(folder) and folder not in (folder.parent, as_path("~")):
        return f"the folder {folder} is read-only"
    tempfile.TemporaryFile(dir=folder).close()  # only trying shows what the file system allows
    return None


def _is_read_only(path: Path) -> bool:
    """The system lets root write anything, so the mode bits count as well."""
    return not (path.stat().st_mode & _WRITE_BITS and os.access(path, os.W_OK))


def _copy_permissions(old: Path, new: Path) -> None:
    with suppress(OSError):  # there is no old file, or the file system has no modes
        status = old.stat()
        new.chmod(stat.S_IMODE(status.st_mode))
        if sys.platform != "win32":
            os.chown(new, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)
