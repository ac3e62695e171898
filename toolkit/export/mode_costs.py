"""Costs as the profile that GE's weighted mode reads."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from toolkit.errors import FormatError
from toolkit.export.result import Export
from toolkit.files import write_atomically
from toolkit.pipeline.streams.auto import ModeProfile

_HEADER = "Op Name,Task Type,Task Duration(us),Block Num,Mix Block Num"
# GE's reader knows no quotes, and a spreadsheet would run a name that starts like a formula.
_WRITABLE = re.compile(r'(?![=+\-@\s])[^,"\r\n\0\ud800-\udfff]+(?<!\s)')


def _row(name: str, us: float, cube: int, vector: int) -> str:
    kind = "MIX_AIC" if cube and vector else "AI_CORE" if cube else "AI_VECTOR_CORE" if vector else "OTHER"
    return f"{name},{kind},{us!r},{cube or vector},{vector if cube else 0}"


def write_mode_profile(profile: ModeProfile, path: Path, inputs: Iterable[Path | None]) -> Export:
    if path.suffix != ".csv":
        raise FormatError(f"{path}: GE ignores a profile whose name does not end in .csv.")
    left_out = tuple(name for name in profile if not _WRITABLE.fullmatch(name))
    lines = [_row(name, *cost) for name, cost in profile.items() if _WRITABLE.fullmatch(name)]
    write_atomically(path, "\n".join([_HEADER, *lines, ""]), inputs)
    steps = (
        f'export MINIDAG_PROFILING_PATH="$PWD"/{shlex.quote(path.name)}',
        "Compile with --multi_stream_parallel_mode=WeightedLoadBalance:N. With this file set, GE runs that mode "
        "whichever :N mode is asked for.",
    )
    notes = [
        f"{len(left_out):,} name(s), such as {name!r}, cannot be written unquoted, and are left out."
        for name in left_out[:1]
    ]
    return Export(path, "a profile for GE's weighted mode", steps, tuple(notes), len(profile), left_out)
