"""Edits that let a stream scope overlap. Each is planned and simulated before it is offered.

The usual fault is a barrier: a cheap operator outside the scope reads the scope's result. It stands on the main stream
before independent work, and holds that work up.
"""

from collections.abc import Iterator, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from toolkit.analysis.optimize.baselines import Bench, Candidate, faults
from toolkit.analysis.optimize.groups import keeps_collectives
from toolkit.analysis.simulate.overlap import barriers
from toolkit.analysis.simulate.worlds import Baseline, Speedup
from toolkit.errors import OptionError, PlanError
from toolkit.formats.mode_profile import read_mode_profile
from toolkit.graph.arrays import NONE, Bools, Ints, mask_of, rows
from toolkit.graph.attributes import USER_LABEL
from toolkit.graph.modules.matching import match_modules, operator_pattern
from toolkit.pipeline.waits import communicates
from toolkit.schedule.availability import can_set
from toolkit.schedule.data import Schedule

_LONGEST_BARRIER = 6
"""Moving one operator into the scope can leave its reader as the next barrier."""
_LEAST_GAIN = 1.005
_NEARLY_AS_GOOD = 0.9
"""An earlier kind of edit is simpler, so it wins if it has this share of the best gain."""


class EditKind(Enum):
    MOVE_INTO_SCOPE = auto()
    STABLE_SORT = auto()
    WAIT = auto()
    DYNAMIC_MULTI_STREAM = auto()


class Repair(NamedTuple):
    kind: EditKind
    changes: Mapping[str, Any]
    """The keywords for `replan`."""
    nodes: Ints
    """Of the plan that is repaired: those that move, or those that wait and then those that they wait for."""
    gain_ns: int
    speedup: Speedup


class _Trial(NamedTuple):
    kind: EditKind
    changes: Mapping[str, Any]
    nodes: Ints
    candidate: Candidate


def _labelled(schedule: Schedule, label: str) -> Bools:
    return schedule.graph.attr(USER_LABEL).isin([label])


def _patterns(schedule: Schedule, nodes: Ints) -> list[str]:
    """Name all members of these kernels: by module where that picks no other operator, and else one by one."""
    is_member = np.isin(schedule.node_of_input, nodes)
    unnamed = is_member.copy()
    patterns = []
    for member in rows(is_member).tolist():
        if unnamed[member]:
            pattern = operator_pattern(schedule.input, member)
            picked = match_modules(schedule.input, pattern).nodes
            if len(picked) < 2 or not is_member[picked].all():
                break
            patterns.append(pattern)
            unnamed[picked] = False
    return [*patterns, *schedule.input_names.of(rows(unnamed))]


def _tried(bench: Bench, start: Candidate, changes: Mapping[str, Any]) -> Candidate | None:
    """Return None for a plan that is refused or unsafe."""
    try:
        given = {**start.given, **changes}
        candidate = bench.simulate(given, bench.planner.plan(given, read_mode_profile))
    except (OptionError, PlanError):
        return None
    is_safe = faults(candidate.schedule) <= faults(start.schedule)
    return candidate if is_safe and keeps_collectives(candidate.schedule, start.schedule) else None


def _moves(bench: Bench, start: Candidate, label: str) -> Iterator[_Trial]:
    schedule = start.schedule
    candidate: Candidate | None = start
    is_moved = np.zeros(len(schedule.graph), np.bool_)
    for _ in range(_LONGEST_BARRIER):
        assert candidate is not None
        latest = candidate.schedule
        blockers, _ = barriers(candidate.run, _labelled(latest, label))
        blockers = blockers[~communicates(latest.graph)[blockers] & ~latest.user_label.present[blockers]]
        blockers = schedule.graph.nodes_from(latest.graph.nodes.origin[blockers])
        if not (blockers != NONE).any():
            return
        is_moved = is_moved | mask_of(blockers[blockers != NONE], len(is_moved))
        added = dict.fromkeys(_patterns(schedule, rows(is_moved)), label)
        changes = {"labels": {**start.given.get("labels", {}), **added}}
        if (candidate := _tried(bench, start, changes)) is None:
            return
        yield _Trial(EditKind.MOVE_INTO_SCOPE, changes, rows(is_moved), candidate)


def _other_edits(start: Candidate, label: str) -> Iterator[tuple[EditKind, Mapping[str, Any], Ints]]:
    schedule = start.schedule
    own = _labelled(schedule, label)
    if schedule.options.topo_sort != "stable" and can_set(schedule, "topo_sort", "stable"):
        yield EditKind.STABLE_SORT, {"topo_sort": "stable"}, rows(own)[:0]
    blockers, stalled = barriers(start.run, own)
    waiting, awaited = schedule.input_of_node[blockers], schedule.input_of_node[stalled]
    if len(blockers) and (waiting != NONE).all() and (awaited != NONE).all():
        added = dict(zip(schedule.input_names.of(waiting), schedule.input_names.of(awaited), strict=True))
        yield EditKind.WAIT, {"waits": {**start.given.get("waits", {}), **added}}, np.append(blockers, stalled)
    is_off = schedule.is_dynamic[own].any() and not schedule.options.dynamic_multi_stream
    if is_off and can_set(schedule, "dynamic_multi_stream"):
        yield EditKind.DYNAMIC_MULTI_STREAM, {"dynamic_multi_stream": True}, rows(own)[:0]


def repair(bench: Bench, start: Candidate, label: str) -> Repair | None:
    """Return the simplest edit that wins back most of what the label's overlap can gain, if any gains."""
    trials = list(_moves(bench, start, label))
    for kind, changes, nodes in _other_edits(start, label):
        if candidate := _tried(bench, start, changes):
            trials.append(_Trial(kind, changes, nodes, candidate))
    baseline = Baseline(start.run)
    trials = [trial for trial in trials if baseline.nominal_speedup(trial.candidate.run) >= _LEAST_GAIN]
    if not trials:
        return None
    gains = [start.run.makespan_ns - trial.candidate.run.makespan_ns for trial in trials]
    chosen = next(number for number, gain in enumerate(gains) if gain >= _NEARLY_AS_GOOD * max(gains))
    kind, changes, nodes, candidate = trials[chosen]
    return Repair(kind, changes, nodes, gains[chosen], baseline.speedup(candidate.run))
