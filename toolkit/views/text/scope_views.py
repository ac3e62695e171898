"""The table of the scopes that a model's author wrote."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from toolkit.analysis.optimize.baselines import Bench
from toolkit.analysis.scopes.repairs import Repair, repair
from toolkit.analysis.scopes.written import Scope, ScopeKind, Scopes, written_scopes
from toolkit.analysis.simulate.overlap import Overlap, core_conflicts, simulated_overlap
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.errors import ToolkitError
from toolkit.formats.mode_profile import read_mode_profile
from toolkit.graph.arrays import NONE
from toolkit.graph.column import objects
from toolkit.graph.modules.tree import ROOT
from toolkit.pipeline.planner import Planner
from toolkit.schedule.data import Schedule
from toolkit.views.cells import frame
from toolkit.views.text import scope_words

_MOST_REPAIRED = 4
_WELL_HIDDEN = 0.9
_DTYPES = {
    "kind": object,
    "scope": object,
    "took_effect": np.bool_,
    "hidden_share": np.float64,
    "blocker": object,
    "message": object,
    "edit": object,
    "gain_us": np.float64,
    "speedup_low": np.float64,
    "speedup_high": np.float64,
    "module": object,
    "operators": np.int64,
    "streams": np.int64,
    "busy_us": np.float64,
    "hidden_us": np.float64,
    "stalled": object,
    "options": object,
}


def _common_module(schedule: Schedule, scope: Scope) -> str | None:
    """Return the innermost module pattern that holds all of a scope's operators."""
    tree = schedule.modules
    if not len(scope.nodes):
        return None
    modules = np.unique(schedule.module[scope.nodes])
    patterns = tree.pattern[modules]
    module = modules[patterns.argmin()]
    while module != ROOT and (tree.enclosing(tree.pattern == tree.pattern[module])[modules] == NONE).any():
        module = tree.parent[module]
    is_one_repeat = module <= modules[0] and modules[-1] < tree.end[module]
    return (tree.path[module] if is_one_repeat else tree.patterns[tree.pattern[module]]) or None


def _repairs(run: Simulation, scopes: list[Scope], overlap: Overlap) -> dict[str, tuple[Repair, str]]:
    """Try edits for the stream scopes with the most exposed time. A recorded plan is repaired as it is predicted."""
    exposed = np.where(overlap.hidden_ns < _WELL_HIDDEN * overlap.busy_ns, overlap.busy_ns - overlap.hidden_ns, 0)
    labels = [scopes[number].name for number in np.argsort(-exposed, kind="stable")[:_MOST_REPAIRED] if exposed[number]]
    if not labels or run.pricing is None:
        return {}
    schedule = run.schedule
    bench = Bench(Planner(schedule.input), run.pricing, run.device)
    try:
        start = bench.simulate(schedule.given, bench.planner.plan(schedule.given, read_mode_profile))
    except ToolkitError:  # a recorded plan need not be predictable
        return {}
    repairs = {label: repair(bench, start, label) for label in labels}
    return {label: (own, scope_words.edit(start.schedule, label, own)) for label, own in repairs.items() if own}


def _rows(run: Simulation, of_kind: Scopes) -> Iterator[dict[str, Any]]:
    schedule = run.schedule
    overlap = simulated_overlap(run, of_kind.of_node(len(schedule.graph)), len(of_kind.scopes))
    is_stream = of_kind.kind == ScopeKind.STREAM
    repairs = _repairs(run, of_kind.scopes, overlap) if is_stream else {}
    conflicts = core_conflicts(run) if of_kind.kind == ScopeKind.CORE_LIMIT else []
    conflicts = [conflict for conflict in conflicts if len(conflict.nodes) > 1]
    for scope, (busy, hidden, blocker, stalled, _) in zip(of_kind.scopes, zip(*overlap, strict=True), strict=True):
        streams = np.unique(schedule.global_stream[scope.nodes])
        row = {
            "kind": of_kind.kind.name.lower(),
            "scope": scope.name,
            "took_effect": scope.took_effect,
            "hidden_share": hidden / busy if busy else np.nan,
            "edit": scope.edit,
            "module": _common_module(schedule, scope),
            "operators": len(scope.nodes),
            "streams": np.count_nonzero(streams != NONE),
            "busy_us": busy / 1000,
            "hidden_us": hidden / 1000,
        }
        remarks = []
        if is_stream and scope.took_effect and busy:
            remarks.append(f"It has a stream of its own, and {hidden / busy:.0%} of its simulated time is hidden.")
            if blocker != NONE and hidden < _WELL_HIDDEN * busy:
                remarks.append(scope_words.blocking(run, blocker, stalled))
                row["blocker"], row["stalled"] = schedule.names.of(np.array([blocker, stalled]))
        remarks += scope.remarks
        if conflict := next((each for each in conflicts if np.isin(each.nodes, scope.nodes).any()), None):
            remarks.append(scope_words.too_many_cores(run, conflict))
        if scope.name in repairs:
            own, row["edit"] = repairs[scope.name]
            row |= {"gain_us": own.gain_ns / 1000, "options": dict(own.changes)}
            row |= {"speedup_low": own.speedup.low, "speedup_high": own.speedup.high}
            if not own.speedup.holds:
                remarks.append("The gain of the edit is not certain: its interval includes 1.")
        yield row | {"message": " ".join(remarks) or "It is in force."}


def scopes(run: Simulation) -> pd.DataFrame:
    listed = [
        row for of_kind in written_scopes(run.schedule, run.device) if of_kind.scopes for row in _rows(run, of_kind)
    ]
    columns = {}
    for name, dtype in _DTYPES.items():
        cells = [row.get(name) for row in listed]
        columns[name] = objects(cells) if dtype is object else np.array(cells, dtype)
    return frame(columns)
