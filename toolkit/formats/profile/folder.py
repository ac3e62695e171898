"""Finding the profile files in a folder that msprof or the PyTorch profiler wrote."""

import re
from pathlib import Path

from toolkit.errors import ProfileError

# The most telling kind first.
_TASK_KINDS = (
    ("op_summary", "csv"),
    ("kernel_details", "csv"),
    ("task_time", "csv"),
    ("task_time", "json"),
    ("msprof", "json"),
)
_STEP_KIND = ("step_trace(?!_time)", "csv")
_EXPORT_TIME = re.compile(r"_\d{14,}")
_PART_NUMBERS = re.compile(r"(_slice)?_\d+")


def _in_number_order(path: Path) -> list[str]:
    return [piece.zfill(20) for piece in re.split(r"(\d+)", path.name)]


def _of_kind(folder: Path, files: list[Path], kind: tuple[str, str]) -> list[Path]:
    """Return the slices and iterations of one run, each from its latest export."""
    pattern = re.compile(rf".*{kind[0]}.*\.{kind[1]}(\.gz)?", re.IGNORECASE)
    matching = sorted((path for path in files if pattern.fullmatch(path.name)), key=_in_number_order)
    runs = {(path.parent, _PART_NUMBERS.sub("", path.name)): path for path in matching}
    if len(runs) > 1:
        shown = ", ".join(sorted(repr(str(path.relative_to(folder))) for path in runs.values())[:10])
        raise ProfileError(f"{folder}: holds {len(runs)} profiles, of several runs or devices: {shown}. Choose one.")
    return list({_EXPORT_TIME.sub("", path.name): path for path in matching}.values())


def profile_files(folder: Path) -> list[Path]:
    """Return the files of the best task table in or below a folder, and those of the step trace."""
    files = [path for path in folder.rglob("*.*") if not path.name.startswith((".", "~$")) and path.is_file()]
    tasks = next(filter(None, (_of_kind(folder, files, kind) for kind in _TASK_KINDS)), [])
    chosen = tasks + _of_kind(folder, files, _STEP_KIND)
    if not chosen:
        raise ProfileError(
            f"{folder}: holds no op_summary, kernel_details, task_time or step_trace file. "
            "Raw profiling data must be exported first, with msprof --export=on --output=<folder>."
        )
    return chosen
