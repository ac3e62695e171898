"""What blocks a scope's overlap, and the edit that repairs it, in sentences."""

from toolkit.analysis.scopes.repairs import EditKind, Repair
from toolkit.analysis.simulate.overlap import Conflict
from toolkit.analysis.simulate.simulation import Delay, Simulation
from toolkit.graph.arrays import NONE, Ints, classes
from toolkit.graph.modules.lines import source_line
from toolkit.graph.modules.tree import ROOT
from toolkit.options import Options
from toolkit.options.support import TORCHAIR
from toolkit.schedule.availability import target_of
from toolkit.schedule.data import Schedule
from toolkit.words import quoted


def located(schedule: Schedule, node: int) -> str:
    """Name an operator, with its module and line where the name does not tell them."""
    name = schedule.names.shown[node]
    module = schedule.modules.path[schedule.module[node]]
    written = schedule.input_of_node[node]
    line = source_line(schedule.input, written) if written != NONE else None
    facts = [module] if schedule.module[node] != ROOT and "/" not in name else []
    if line:
        facts.append(str(line))
    return f"{name!r} ({', '.join(facts)})" if facts else repr(name)


def blocking(run: Simulation, blocker: int, stalled: int) -> str:
    schedule = run.schedule
    name = located(schedule, blocker)
    if stalled != NONE:
        return (
            f"{name} is outside the scope and waits for its result. That holds up {located(schedule, stalled)}, which "
            "is behind it on the same stream and does not need the result."
        )
    if run.delays.kind[run.task_of_node[blocker]] == Delay.CORES:
        return f"{name} waits for cores that the scope's operators hold."
    return f"{name} needs its result, and no independent work is left to run in the meantime."


def too_many_cores(run: Simulation, conflict: Conflict) -> str:
    names = quoted(run.schedule.names.of(conflict.nodes).tolist(), 3)
    return (
        f"The limits of {names}, which are ready together, add up to {conflict.limits.sum()} {conflict.pool} cores. "
        f"The chip has {getattr(run.device, conflict.pool)}."
    )


def _with_repeats(schedule: Schedule, nodes: Ints) -> str:
    """Name one operator of each type and module pattern."""
    kinds = classes(schedule.modules.pattern[schedule.module[nodes]], schedule.graph.nodes.type.codes[nodes]).first
    names = ", ".join(located(schedule, node) for node in nodes[kinds].tolist())
    return names if len(kinds) == len(nodes) else f"{names} and {len(nodes) - len(kinds):,} more of the same kind"


def edit(schedule: Schedule, label: str, repair: Repair) -> str:
    target = target_of(schedule)
    is_torchair = target.front_end == TORCHAIR
    if repair.kind == EditKind.MOVE_INTO_SCOPE:
        moved = _with_repeats(schedule, repair.nodes)
        return (
            f"Move {moved} into `with npu_stream_switch({label!r})`."
            if is_torchair
            else f"Give {moved} the label {label!r}."
        )
    if repair.kind == EditKind.WAIT:
        waiting, awaited = (_with_repeats(schedule, nodes) for nodes in repair.nodes.reshape(2, -1))
        means = "`npu_wait_tensor` on a view of its input" if is_torchair else "a control edge"
        return f"Let {waiting} wait for {awaited}, with {means}."
    switches = Options(**repair.changes)
    if target.front_end is None:
        return f"Set {', '.join(f'`{key}={text}`' for key, text in switches.to_ge().items())}."
    return f"Set `{switches.in_short(target)}`."
