"""What GE offers by itself: the default, `cv` and the ``:N`` modes."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from toolkit.analysis.costs.device import Device
from toolkit.analysis.costs.node_costs import Costs
from toolkit.analysis.costs.pricing import Pricing
from toolkit.analysis.optimize.labelling import LOOP_TYPES, is_from_a_search, is_own_label
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.analysis.simulate.task_graph import run_streams
from toolkit.analysis.verify import safety
from toolkit.analysis.verify.memory_safety import refusal
from toolkit.errors import PlanError
from toolkit.graph.arrays import Ints, arange, rows
from toolkit.graph.attributes import LABEL_NODE, USER_LABEL
from toolkit.graph.names import NodeNames
from toolkit.options.support import MODE
from toolkit.options.values import AUTO_MODES
from toolkit.pipeline.framework.settings import ModeProfile
from toolkit.pipeline.partitions import core_kinds
from toolkit.pipeline.planner import Planner
from toolkit.pipeline.streams.dynamic import is_single_operator
from toolkit.pipeline.tasks.listing import totals
from toolkit.schedule.availability import can_set, obstacles
from toolkit.schedule.data import Schedule
from toolkit.schedule.precedence import precedence_of

WEIGHTED = "WeightedLoadBalance"
COSTS_FILE = "costs.csv"
"""What the weighted mode's profile is called in advice."""

# GE's reader of that file knows no quotes, and a spreadsheet would run a name that starts like a formula.
_WRITABLE = re.compile(r'(?![=+\-@\s])[^,"\r\n\0\ud800-\udfff]+(?<!\s)')
_GROUPING_OPTIONS = {"multi_stream_mode": None, "mode_profile": None, "stream_passes": (), "single_stream": False}


class Candidate(NamedTuple):
    """A plan, as the options that a call would pass for it, and its run."""

    given: Mapping[str, Any]
    run: Simulation

    @property
    def schedule(self) -> Schedule:
        return self.run.schedule


def size_of(candidate: Candidate) -> tuple[int, int, int]:
    """Return the makespan, the streams and the events, notifies included: what plans are compared by, in that order."""
    total = totals(candidate.schedule)
    return candidate.run.makespan_ns, total.streams, total.events + total.notifies


@dataclass(frozen=True)
class Bench:
    """Plans one graph and simulates the plans under one set of costs."""

    planner: Planner
    pricing: Pricing
    device: Device

    def simulate(self, given: Mapping[str, Any], schedule: Schedule) -> Candidate:
        costs, join = self.pricing.apply(schedule, self.device)
        return Candidate(given, Simulation(schedule, costs, self.device, join, self.pricing))

    def build(self, given: Mapping[str, Any], profile: ModeProfile | None = None) -> Candidate:
        return self.simulate(given, self.planner.plan(given, None if profile is None else lambda _: profile))

    def default(self, start: Candidate) -> Candidate:
        """Return the plan without whatever regroups its nodes. The user's own labels stay."""
        given = ungrouped(start.given, start.schedule)
        if ours := [name for name, label in given.get("labels", {}).items() if is_from_a_search(label)]:
            given["labels"] = {name: label for name, label in given["labels"].items() if not is_from_a_search(label)}
        loaded = start.schedule.input
        if len(in_file := rows(loaded.attr(USER_LABEL).where(is_own_label))):
            given["labels"] = dict.fromkeys(NodeNames(loaded).of(in_file)) | dict(given.get("labels", {}))
        is_same = not ours and not len(in_file) and given == start.given
        return start if is_same and not start.schedule.is_recorded else self.build(given)

    def opened(self, default: Candidate) -> Candidate:
        """Return the plan with multi-stream on in its dynamic part, unless the call has said otherwise."""
        run, schedule = default.run, default.schedule
        has_work = schedule.is_dynamic[run.tasks.node[run.working]].any() and not is_single_operator(schedule.graph)
        if not has_work or schedule.options.dynamic_multi_stream or "dynamic_multi_stream" in default.given:
            return default
        if not can_set(schedule, "dynamic_multi_stream"):
            return default
        try:
            return self.build({**default.given, "dynamic_multi_stream": True})
        except PlanError:  # GE refuses it, as it does where it unfolds a static If
            return default


def _count_faults(schedule: Schedule) -> int:
    graph = schedule.graph
    has_control_flow = (graph.nodes.type.isin(LOOP_TYPES) | graph.has(LABEL_NODE)).any()
    if not len(schedule.activations.node) and not has_control_flow:
        return 0
    return sum(finding.kind != "limit" for finding in safety.findings(precedence_of(schedule)))


def faults(schedule: Schedule) -> int:
    """Count the races and deadlocks. GE leaves out events only where it trusts control flow to keep the order."""
    return schedule.derived(_count_faults)


def tie_in(schedule: Schedule) -> str | None:
    """Say where GE chooses a stream by memory address, if it does anywhere."""
    return next((note.message for note in schedule.notes if note.kind == "tie"), None)


def adds_a_tie(schedule: Schedule, before: Schedule) -> bool:
    return tie_in(schedule) is not None and tie_in(before) is None


def ungrouped(given: Mapping[str, Any], schedule: Schedule) -> dict[str, Any]:
    """Return these options with the modes, the custom passes and single-stream off."""
    on = {name: off for name, off in _GROUPING_OPTIONS.items() if getattr(schedule.options, name) != off}
    return {**given, **on}


def mode_profile_of(schedule: Schedule, costs: Costs) -> ModeProfile:
    """Return costs as the weighted mode reads them. A free node has no row, since a row of 0 would set it aside."""
    nodes = rows(costs.us > 0)
    columns = (column[nodes].tolist() for column in (costs.us, costs.cube, costs.vector))
    named = zip(schedule.graph.nodes.name.take(nodes).decode(), zip(*columns, strict=True), strict=True)
    return {name: cost for name, cost in named if _WRITABLE.fullmatch(name)}


def has_vector_kernels(schedule: Schedule) -> bool:
    """Without them, `cv` is the default."""
    return bool(core_kinds(schedule.graph)[1].any())


def mode_names(counts: Sequence[int]) -> list[str]:
    return [f"{name}:{count}" for count in counts for name in reversed(AUTO_MODES)]


def with_mode(bench: Bench, default: Candidate, mode: str) -> Candidate:
    given = {**default.given, "multi_stream_mode": mode}
    if not mode.startswith(WEIGHTED):
        return bench.build(given)
    return bench.build({**given, "mode_profile": COSTS_FILE}, mode_profile_of(default.schedule, default.run.costs))


def _if_sound(bench: Bench, default: Candidate, mode: str) -> Candidate | None:
    """Return None for a mode that GE refuses, or with which its plan has races: it moves label nodes too."""
    try:
        candidate = with_mode(bench, default, mode)
    except PlanError:  # such as for too many notifies
        return None
    return candidate if faults(candidate.schedule) <= faults(default.schedule) else None


class ModeRun(NamedTuple):
    mode: str
    makespan_ns: int
    stream: Ints
    """Per node."""
    is_available: bool
    """The user's release, chip and front end have this mode, and GE would build its plan."""


def try_modes(bench: Bench, default: Candidate, counts: Sequence[int]) -> Iterator[ModeRun]:
    """Plan and time the modes, the likeliest winner first."""
    modes = mode_names(counts)
    # Around label nodes, `cv` may be the only mode without races.
    if has_vector_kernels(default.schedule) or default.schedule.graph.has(LABEL_NODE).any():
        modes.append("cv")
    for mode in modes:
        candidate = _if_sound(bench, default, mode)
        if candidate is None:
            continue
        run = candidate.run
        stream = run_streams(run.schedule, arange(len(run.schedule.graph)))
        is_available = MODE not in obstacles(run.schedule) and not refusal(run.schedule, default.schedule)
        yield ModeRun(mode, run.makespan_ns, stream, is_available)


def settings(bench: Bench, default: Candidate, counts: Sequence[int]) -> list[Callable[[], Candidate]]:
    """Return a way to build each setting other than the default. Built one at a time, they take less memory."""
    opened = bench.opened(default)
    run = default.run
    # With multi-stream off in the dynamic part, a mode still regroups the static parts.
    has_static_work = not default.schedule.is_dynamic[run.tasks.node[run.working]].all()
    if opened is default:
        builders = []
        bases = [default]
    else:
        builders = [lambda: opened]
        bases = [default, opened] if has_static_work else [opened]
    modes = [(base, mode) for base in bases for mode in ("cv", *mode_names(counts))]
    if default.schedule.graph.has(LABEL_NODE).any():
        modes = [(base, mode) for base, mode in modes if _if_sound(bench, base, mode)]
    return [*builders, *(partial(with_mode, bench, base, mode) for base, mode in modes)]
