"""Costs as the profile that GE's weighted mode reads."""

from pathlib import Path
from typing import Any

from toolkit.analysis.costs.node_costs import Costs
from toolkit.analysis.optimize.baselines import WEIGHTED, mode_profile_of
from toolkit.errors import FormatError
from toolkit.export.destination import check_replaceable, starts_with
from toolkit.export.result import Export
from toolkit.files import write_atomically
from toolkit.graph.arrays import rows
from toolkit.options import Options
from toolkit.options.support import MODE
from toolkit.schedule.availability import target_of
from toolkit.schedule.data import Schedule
from toolkit.words import counted

_HEADER = "Op Name,Task Type,Task Duration(us),Block Num,Mix Block Num"


def _row(name: str, us: float, cube: int, vector: int) -> str:
    kind = "MIX_AIC" if cube and vector else "AI_CORE" if cube else "AI_VECTOR_CORE" if vector else "OTHER"
    return f"{name},{kind},{us!r},{cube or vector},{vector if cube else 0}"


def _is_own(path: Path) -> bool:
    return starts_with(path, f"{_HEADER}\n".encode())


def _steps(schedule: Schedule, path: Path) -> tuple[str, ...]:
    target = target_of(schedule)
    setting: dict[str, Any] = {MODE: f"{WEIGHTED}:4", "mode_profile": str(path)}
    planning = f"Plan with it, for 4 streams or another number: weighted = plan.replan(**{setting!r})"
    if obstacles := target.obstacles(schedule.options.changed | setting):
        return (
            planning,
            f"You cannot set that mode: {next(iter(obstacles.values()))}. Export its grouping as a pass instead, and "
            f"pass the same costs: weighted.export('streams{target.pass_suffix}', costs).",
        )
    front_end = target.front_end or target.front_ends_for(setting)[0]
    options = Options(multi_stream_mode=setting[MODE], mode_profile=str(path.absolute())).of_plan(
        schedule.options, target
    )
    return (
        planning,
        "Compile with these settings. With this file set, GE runs the weighted mode whichever :N mode is asked for:\n"
        + options.command(front_end),
    )


def write_mode_profile(schedule: Schedule, costs: Costs, path: Path, replace: bool) -> Export:
    if path.suffix != ".csv":
        raise FormatError(f"{path}: GE ignores a profile whose name does not end in .csv.")
    check_replaceable(path, schedule, _is_own, replace)
    profile = mode_profile_of(schedule, costs)
    timed = schedule.graph.nodes.name.take(rows(costs.us > 0)).decode()
    left_out = tuple(name for name in dict.fromkeys(timed) if name not in profile)
    lines = [_row(name, *cost) for name, cost in profile.items()]
    write_atomically(path, "\n".join([_HEADER, *lines, ""]))
    steps = _steps(schedule, path)
    notes = []
    if len(schedule.members.node):
        notes.append(
            "GE gives fused kernels other names than this plan does, and will not find their rows. For a file that it "
            "can use whole, load the Build dump or the .om, and export that plan's costs."
        )
    if left_out:
        notes.append(f"It leaves out {counted(len(left_out), 'name')} that would need quotes, such as {left_out[0]!r}.")
    return Export(path, "a profile for GE's weighted mode", steps, tuple(notes), len(profile) + len(left_out), left_out)
