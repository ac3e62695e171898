"""How a command ends: its exit status, and what it says about a failure."""

import errno
import io
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress

from toolkit.errors import ToolkitError

DONE = 0
FOUND_FAULTS = 1
BAD_INPUT = 2
FAILED = 3
INTERRUPTED = 128 + 2
READER_LEFT = 128 + 13

_MACHINE_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.ENOMEM, errno.EMFILE, errno.ENFILE}
# Messages name the keywords of the Python calls.
_FLAG_OF_KEYWORD = {
    "deploy": "--deploy",
    "dynamic_batch_size": "--dynamic-batch-size",
    "dynamic_dims": "--dynamic-dims",
    "dynamic_image_size": "--dynamic-image-size",
    "encoding": "--encoding",
    "event_budget": "--event-budget",
    "gear": "--gear",
    "gears": "--gears",
    "graph": "--graph",
    "input_shapes": "--input-shape",
    "max_streams": "--max-streams",
    "model": "--profile-model",
    "overrides": "--overrides",
    "replace": "--replace",
    "scale": "--scale",
    "stage": "--stage",
    "steps": "--steps",
    "stream_budget": "--stream-budget",
    "streams": "--streams",
}


class OutputError(Exception):
    """Standard output does not take what a command prints."""


def exit_status(command: Callable[[], int]) -> int:
    """Run a command. Python would exit with 1 on any exception, and scripts read 1 as findings of `verify`."""
    try:
        _prepare_output()
        try:
            return command()
        finally:
            write_output("")  # argparse leaves its help in the buffer
    except (Exception, KeyboardInterrupt) as error:
        status, message = _diagnosis(error)
        if message and sys.stderr is not None:
            with suppress(OSError, ValueError):
                print(f"ge-toolkit: {message}", file=sys.stderr)
        return status
    finally:
        _drop_unwritten_text()


def _prepare_output() -> None:
    stream = sys.stdout
    if stream is None:
        raise OutputError("it is closed")
    if not isinstance(stream, io.TextIOWrapper):
        return
    if stream is sys.__stdout__ and isinstance(stream.buffer, io.RawIOBase):
        # Under PYTHONUNBUFFERED, a write that fills the disk would be cut short in silence.
        stream = io.TextIOWrapper(io.BufferedWriter(io.FileIO(stream.fileno(), "w", closefd=False)), stream.encoding)
        sys.stdout = stream
    stream.reconfigure(errors="backslashreplace")  # a name may hold what the terminal cannot show


def write_output(text: str) -> None:
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except OSError as error:
        raise OutputError(error.strerror) from error


def _drop_unwritten_text() -> None:
    """Python would try again as it exits, and then exit with 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    """Libraries wrap what they meet: Ctrl-C during an import can arrive as an ImportError."""
    while error is not None:
        yield error
        error = error.__context__


def _diagnosis(error: BaseException) -> tuple[int, str]:
    causes = list(_with_causes(error))
    system_errors = {cause.errno for cause in causes if isinstance(cause, OSError)}
    if any(isinstance(cause, KeyboardInterrupt) for cause in causes):
        return INTERRUPTED, ""
    if any(isinstance(cause, MemoryError) for cause in causes) or errno.ENOMEM in system_errors:
        return FAILED, "There is not enough memory for this command. Free some memory, or use a larger machine."
    if isinstance(error, OutputError):
        if isinstance(error.__cause__, BrokenPipeError):  # the reader, such as head, has seen enough
            return READER_LEFT, ""
        return FAILED, f"Standard output cannot be written: {error}."
    if isinstance(error, OSError) or system_errors & _MACHINE_FAULTS:
        return FAILED, str(error)
    if isinstance(error, ToolkitError):
        return BAD_INPUT, f"{error}{_flag_hint(str(error))}"
    details = "".join(traceback.format_exception(error))
    return FAILED, f"This is a fault of ge-toolkit or of this machine, not of your input.\n{details.rstrip()}"


def _mentions(message: str, keyword: str) -> bool:
    is_plain_word = "_" not in keyword
    return bool(re.search(rf"`{keyword}`|[ (]{keyword}=" if is_plain_word else rf"[ `]{keyword}\b", message))


def _flag_hint(message: str) -> str:
    hints = [f"`{keyword}` is {flag}" for keyword, flag in _FLAG_OF_KEYWORD.items() if _mentions(message, keyword)]
    return f"\nOn the command line, {' and '.join(hints)}." if hints else ""
