"""The C++ pass that sets labels. It serves dynamic models, where a stream pass can make GE lose events."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from toolkit.analysis.optimize.labelling import CONVERSION_PREFIX, is_conversion, within_reach
from toolkit.export import python_pass, sources, steps
from toolkit.export.choice import Choice
from toolkit.export.labelled import Given, Labelled
from toolkit.export.result import Export
from toolkit.graph.arrays import NONE, Bools, arange, rows
from toolkit.graph.attributes import ORIGINAL_NAMES
from toolkit.options.releases import OLDEST, is_at_least
from toolkit.options.support import LATE_PASS_STAGE_SINCE
from toolkit.schedule.data import Schedule

_EARLY_STAGE_NOTE = (
    f"CANN {OLDEST} runs this pass before GE inserts its TransData and Cast nodes, so they get no label. GE then does "
    "not fuse them with a labelled operator, which is not simulated. From 9.0 on, the pass runs later: set `cann`, and "
    "export again."
)


def _runs_late(schedule: Schedule) -> bool:
    return is_at_least(schedule.options.cann, LATE_PASS_STAGE_SINCE)


def _made_after_the_pass(schedule: Schedule) -> Bools:
    """Mark the conversions, if the release inserts them after the pass."""
    graph = schedule.graph
    if _runs_late(schedule):
        return np.zeros(len(graph), np.bool_)
    is_named_so = graph.nodes.name.where(lambda name: name.startswith(CONVERSION_PREFIX))
    return is_named_so & ~graph.attr(ORIGINAL_NAMES).where(bool)


def _as_written(plan: Labelled) -> Labelled:
    too_late = _made_after_the_pass(plan.schedule)
    return plan._replace(label=plan.label.take(np.where(too_late, NONE, arange(len(too_late)))))


def read_back(plan: Labelled) -> Given:
    return python_pass.read_back(_as_written(plan))


def without_predicted_conversions(given: Given, predict: Callable[[Given], Schedule]) -> Given:
    """Take the labels off the conversions that the preparation inserts, if GE makes them after the pass."""
    schedule = predict(given)
    late = rows(is_conversion(schedule) & schedule.user_label.present)
    if _runs_late(schedule) or not len(late):
        return given
    return {**given, "labels": {**given.get("labels", {}), **dict.fromkeys(schedule.names.of(late).tolist())}}


def _row(label: str | None, planned_with: str | None, graph: str, is_expected: bool, names: tuple[str, ...]) -> str:
    texts = ", ".join(sources.c_string(text or "") for text in (label, planned_with, graph))
    ended_names = sources.c_string("".join(f"{name}\0" for name in names))
    return f"    {{{texts}, {int(is_expected)}, {ended_names}}},"


def write(choice: Choice, path: Path) -> tuple[Export, str]:
    plan = choice.plan
    schedule = plan.schedule
    runs_late = _runs_late(schedule)
    out_of_reach = ~within_reach(schedule) | _made_after_the_pass(schedule)
    unreached = schedule.names.of(rows(plan.label.present & out_of_reach)).tolist()
    notes = [*plan.notes, *python_pass.limits(plan, unreached)]
    if not runs_late:
        notes.append(_EARLY_STAGE_NOTE)
    how = steps.for_a_cpp_pass(plan, path, LATE_PASS_STAGE_SINCE if runs_late else OLDEST)
    export = choice.export(path, "a C++ pass that sets stream labels", how, notes, plan.node_count, unreached)
    operators, witnesses = python_pass.tables(_as_written(plan))
    return export, sources.filled_in(
        "label_pass.cc.in",
        export.as_comment("//"),
        nodes=[_row(*operator) for operator in operators],
        shapes=[sources.c_shape_row(0, witness) for witness in witnesses],
        follow_readers=[sources.c_flag(is_conversion(schedule).any())],
        types=sources.type_list(),
        stage=["kAfterOriginGraphOptimize" if runs_late else "kAfterBuiltinFusionPass"],
    )
