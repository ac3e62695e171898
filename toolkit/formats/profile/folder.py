"""Finding the profile files in a folder that msprof or the PyTorch profiler wrote."""

import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from toolkit.errors import ProfileError

# Each kind is a pattern for a file's name. The most telling kind comes first.
_OPERATOR_TABLES = (r"op_summary.*\.csv", r"kernel_details.*\.csv")
_DATABASES = (r"ascend_\w+_profiler.*\.db", r"msprof.*\.db")
_TIMELINES = (*_DATABASES, r"trace_view.*\.json", r"msprof(?!_tx).*\.json")
_TASK_TABLES = (r"task_time.*\.csv", r"task_time.*\.json")
_STEP_TRACES = (r"step_trace(?!_time).*\.csv", r"step_trace.*\.json")
_SPLITS = (r"(?<!cluster_)step_trace_time.*\.csv",)
_PROFILERS_FOLDER = re.compile(r"PROF_.*|ASCEND_PROFILER_OUTPUT|mindstudio_profiler_output|device_\d+|summary|timeline")
_DEVICE_INFO = re.compile(r"info\.json\.\d+")
_EXPORT_TIME = re.compile(r"_\d{14,}")
_PART_NUMBERS = re.compile(r"(_slice)?_\d+")


class RunFiles(NamedTuple):
    main: list[Path]
    """The best table of tasks, and the step trace."""
    split: Sequence[Path] = ()
    detail: Sequence[Path] = ()
    """What has the waits and the host's calls, if `main` has only operators."""
    chip_sources: Sequence[Path] = ()


def _in_number_order(path: Path) -> list[str]:
    return [piece.zfill(20) for piece in re.split(r"(\d+)", path.name)]


def _matching(files: list[Path], kind: str) -> list[Path]:
    pattern = re.compile(rf".*{kind}(\.gz)?", re.IGNORECASE)
    return sorted((path for path in files if pattern.fullmatch(path.name)), key=_in_number_order)


def _runs(matching: list[Path], kind: str) -> list[Path]:
    """Return one file of each run. The number of a database is its rank; that of another file is a part of the run."""
    ignored = _EXPORT_TIME if kind in _DATABASES else _PART_NUMBERS
    return list({(path.parent, ignored.sub("", path.name)): path for path in matching}.values())


def _best(folder: Path, files: list[Path], kinds: Sequence[str], is_needed: bool = True) -> list[Path]:
    """Return the slices and iterations of the first kind that there is, each from its latest export."""
    for kind in kinds:
        matching = _matching(files, kind)
        runs = _runs(matching, kind)
        if len(runs) == 1:
            return list({_EXPORT_TIME.sub("", path.name): path for path in matching}.values())
        if runs and is_needed:
            shown = ", ".join(sorted(repr(str(path.relative_to(folder))) for path in runs)[:10])
            raise ProfileError(
                f"{folder}: holds {len(runs)} profiles, of several runs or devices: {shown}. Choose one."
            )
    return []


def _files_below(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*.*") if not path.name.startswith((".", "~$")) and path.is_file()]


def holds_profile(folder: Path) -> bool:
    files = _files_below(folder)
    kinds = (*_OPERATOR_TABLES, *_TIMELINES, *_TASK_TABLES, *_STEP_TRACES, *_SPLITS)
    return any(_matching(files, kind) for kind in kinds)


def _of_same_run(folder: Path, files: list[Path], table: Path) -> list[Path]:
    """A folder can hold one run as text and another as a database. All of one run is below one profiler's folder."""

    def run_of(path: Path) -> Path:
        parts = path.relative_to(folder).parent.parts
        return Path(*takewhile(lambda part: not _PROFILERS_FOLDER.fullmatch(part), parts))

    def export_of(path: Path) -> str | None:
        return next((part for part in path.relative_to(folder).parts if part.startswith("PROF_")), None)

    own_run = run_of(table)
    own_export = export_of(table)
    return [
        path
        for path in files
        if run_of(path) == own_run and (own_export is None or export_of(path) in (None, own_export))
    ]


def profile_files(folder: Path) -> RunFiles:
    """Choose among the files in and below a folder."""
    files = _files_below(folder)
    operators = _best(folder, files, _OPERATOR_TABLES)
    tasks = operators or _best(folder, files, (*_TIMELINES, *_TASK_TABLES))
    main = tasks + _best(folder, files, _STEP_TRACES)
    if not main:
        main = _best(folder, files, _SPLITS)
        if not main:
            raise ProfileError(
                f"{folder}: holds no op_summary, kernel_details, task_time or step_trace file, no trace and no "
                "database. Raw profiling data must be exported first, with msprof --export=on --output=<folder>."
            )
        return RunFiles(main)
    own = _of_same_run(folder, files, main[0])
    detail = _best(folder, own, (*_TIMELINES, *_TASK_TABLES), is_needed=False) if operators else []
    chip_sources = [path for path in own if _DEVICE_INFO.fullmatch(path.name)]
    chip_sources += _best(folder, own, _DATABASES, is_needed=False) if operators else []
    return RunFiles(main, _best(folder, own, _SPLITS, is_needed=False), detail, chip_sources)
