"""Which files an export may replace: those that an export wrote, and never an input."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from toolkit.errors import FormatError
from toolkit.files import check_destination, refuse_inputs
from toolkit.formats import label_table
from toolkit.formats.ge.air_writer import weight_files
from toolkit.formats.input_file import open_input
from toolkit.schedule.data import Schedule

AIR_MARK = "_labelled_by_ge_toolkit"
"""An attribute of the root graph in an exported AIR file."""

EDITS_MARK = "<!-- Edits to a model's source, written by ge-toolkit. -->"
"""The first line of a page of edits."""

_PASS_MARKS = (
    b'"""A GE pass, written by ge-toolkit,',
    b"// A GE stream pass, written by ge-toolkit,",
    b"// A GE label pass, written by ge-toolkit,",
)


def starts_with(path: Path, marks: bytes | tuple[bytes, ...]) -> bool:
    with open_input(path) as file:
        return file.head.startswith(marks)


def is_own_pass(path: Path) -> bool:
    return starts_with(path, _PASS_MARKS)


def is_own_page(path: Path) -> bool:
    return starts_with(path, EDITS_MARK.encode())


def is_own_air(path: Path) -> bool:
    with open_input(path) as file, file.mapped() as content:
        return content.find(AIR_MARK.encode()) >= 0


def is_own_table(path: Path) -> bool:
    """A table has no room for a mark, but people and spreadsheets do not quote cells as an export does."""
    return label_table.to_text(label_table.read_labels(path)).encode() == path.read_bytes()


def is_label_table_of(path: Path, schedule: Schedule) -> bool:
    source = schedule.labels_path
    with suppress(OSError):  # one of the two does not exist
        return source is not None and path.samefile(source)
    return False


def check_replaceable(path: Path, schedule: Schedule, is_own: Callable[[Path], bool], replace: bool) -> None:
    """Raise if `path` cannot be written, is an input, or holds something other than an export of its kind."""
    check_destination(path, schedule.input_files)
    if not path.exists():
        return
    refuse_inputs(path, weight_files(schedule.input))
    with suppress(FormatError):  # what cannot be read as an export is none
        if replace or not path.stat().st_size or is_own(path):
            return
    raise FormatError(
        f"{path}: this file is not an earlier export of this kind, so it is not overwritten. Choose another name, "
        "remove the file, or pass replace=True."
    )
