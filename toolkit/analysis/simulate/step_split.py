"""A step cut at its profiling points, as msprof's step trace shows it, and better points where GE's are poor."""

from typing import NamedTuple

import numpy as np

from toolkit.analysis.costs.profile_join import Join
from toolkit.analysis.costs.profile_steps import traced_steps
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.formats.profile.data import NO_TIME
from toolkit.graph import engines, optypes
from toolkit.graph.arrays import NONE, Array, Bools, Ints, first_by, group_by, lookup, rows
from toolkit.graph.attributes import ORIGINAL_NAMES
from toolkit.graph.data import GraphData
from toolkit.graph.flattening import dependencies, dependents, pass_through
from toolkit.pipeline import profiling
from toolkit.schedule.data import Schedule
from toolkit.schedule.precedence import precedence_of
from toolkit.schedule.rules import PointKind, PointRule

_LATE_FP = 0.05
"""An fp is poor if more than this share of the work on the inputs starts before it."""
_ENDS_WITH_NAMED_BP = ("Node_Output", *profiling.LOOP_COUNTERS)


class Split(NamedTuple):
    """Microseconds; NaN where a mark is missing."""

    fp_start: float
    bp_end: float
    iteration: float
    reduce_start: Array
    reduce_duration: Array


def node_times(run: Simulation) -> tuple[Array, Array]:
    """Return when each node starts and ends. A node without a stream is passed as soon as its producers have ended."""
    flat = precedence_of(run.schedule).flat
    clock = run.clock
    count = len(run.schedule.graph)
    placed = rows(~run.tasks.is_join)
    task = np.where(flat.closes == NONE, first_by(run.tasks.node[placed], placed, count)[flat.node], NONE)
    finish = lookup(clock.finish, task, 0)
    inputs_done = np.zeros(len(task), np.int64)
    start, link = group_by(flat.dst, len(task))
    pass_through(start, flat.src[link], task == NONE, finish, inputs_done)
    begin = np.where(task == NONE, inputs_done, lookup(clock.start, task, 0))
    end = np.zeros(count, np.int64)
    np.maximum.at(end, flat.node, np.maximum(begin, finish))
    return begin[flat.closes == NONE], end


def simulated_split(run: Simulation) -> Split:
    """Only the marks that GE emits count. A bp that is a Recv is passed when its all-reduce is ready to start."""
    schedule = run.schedule
    begin, end = node_times(run)
    marks = profiling.marks(schedule.graph, schedule.is_dynamic, schedule.points)
    task = run.task_of_node[marks.node]
    at_recv = np.where(task == NONE, begin[marks.node], lookup(run.clock.ready, task, 0))
    time = np.select([marks.event != NONE, marks.after], [at_recv, end[marks.node]], begin[marks.node]) / 1000
    by_id = dict(zip(marks.log_id.tolist(), time.tolist(), strict=True))
    fp, bp = (by_id.get(profiling.FIRST_LOG_ID[kind], np.nan) for kind in (PointKind.FP, PointKind.BP))
    ids = schedule.points.log_id[schedule.points.kind == PointKind.ALL_REDUCE].tolist()
    starts, ends = (np.array([by_id.get(first + side, np.nan) for first in ids]) for side in (0, 1))
    return Split(fp, bp, run.makespan_ns / 1000, starts, ends - starts)


def _median(values: Array) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else np.nan


def _traced_steps(join: Join) -> Ints:
    """The rows of the step trace for the chosen steps of the joined device and model."""
    traced = traced_steps(join.profile, join.rows.take(join.joined))
    return traced if join.steps is None else traced[np.isin(join.profile.steps.step[traced], join.steps)]


def measured_split(join: Join, reduce_count: int) -> Split | None:
    """The medians of the step trace, with times counted from the start of each iteration."""
    steps = join.profile.steps
    reduces = join.profile.reduces
    chosen = _traced_steps(join)
    if not len(chosen):
        return None

    def since_start(ns: Array, step: Array) -> Array:
        known = (ns != NO_TIME) & (steps.end_ns[step] != NO_TIME)
        return np.where(known, steps.iteration_us[step] - (steps.end_ns[step] - ns) / 1000, np.nan)

    calls = np.bincount(reduces.step_row, minlength=len(steps.step))
    whole = rows(np.isin(reduces.step_row, chosen) & (calls[reduces.step_row] == reduce_count))
    whole = whole[np.lexsort((reduces.start_ns[whole], reduces.step_row[whole]))]
    columns = since_start(reduces.start_ns[whole], reduces.step_row[whole]), reduces.duration_us[whole]
    return Split(
        _median(since_start(steps.fp_start_ns[chosen], chosen)),
        _median(since_start(steps.bp_end_ns[chosen], chosen)),
        _median(steps.iteration_us[chosen]),
        *(np.array([_median(column[nth::reduce_count]) for nth in range(reduce_count)]) for column in columns),
    )


def measured_step_us(run: Simulation) -> float | None:
    """The step trace's median iteration, or else the span of the measured step; None without either."""
    if run.join is None:
        return None
    traced = _median(run.join.profile.steps.iteration_us[_traced_steps(run.join)])
    if not np.isnan(traced):
        return traced
    return run.join.measured.span_ns / 1000 if run.join.measured else None


class Proposal(NamedTuple):
    option: str
    current: int
    """A row of `Points`, or NONE if GE finds no point."""
    node: int
    reason: str


def _point(schedule: Schedule, kind: PointKind) -> int:
    return int(next(iter(rows(schedule.points.kind == kind)), NONE))


def _better_fp(run: Simulation, computes: Bools) -> list[Proposal]:
    schedule = run.schedule
    graph = run.schedule.graph
    point = _point(run.schedule, PointKind.FP)
    inputs = rows(graph.nodes.type.isin((optypes.DATA - {"RefData"}) | optypes.GET_NEXT) & (graph.nodes.graph == 0))
    inputs = np.concatenate([inputs, schedule.points.node[schedule.points.kind == PointKind.GET_NEXT]])
    forward = computes & dependents(graph, inputs)
    forward[inputs] = False
    if not forward.any() or (schedule.options.fp_point and point != NONE):
        return []
    begin = node_times(run)[0]
    first = int(rows(forward)[np.argmin(begin[forward])])
    if point == NONE:
        return [
            Proposal(
                "fp_point", point, first, "GE finds no fp point. This is the first operator that computes on an input."
            )
        ]
    late = run.costs.us[forward & (begin < begin[schedule.points.node[point]])].sum()
    if late <= _LATE_FP * run.costs.us[forward].sum():
        return []
    followed = schedule.names.shown[schedule.points.cause[point]]
    reason = f"GE follows the input {followed!r}, and {late:,.1f} us of work on other inputs starts before that point."
    return [Proposal("fp_point", point, first, reason)]


def _better_bp(run: Simulation, computes: Bools) -> list[Proposal]:
    schedule = run.schedule
    points = run.schedule.points
    point = _point(run.schedule, PointKind.BP)
    if point != NONE and points.rule[point] != PointRule.LAST_WAIT:
        return []
    anchor = points.node[points.kind == PointKind.ALL_REDUCE][-1:]
    anchor = anchor if len(anchor) else schedule.graph.first_of_type(optypes.NET_OUTPUT)[:1]
    candidates = rows(computes & dependencies(schedule.graph, anchor))
    if not len(candidates):
        return []
    last = int(candidates[np.argmax(run.clock.finish[run.task_of_node[candidates]])])
    fault = (
        "GE finds no bp point."
        if point == NONE
        else "GE picks a Recv, which also waits for the work ahead on its stream."
    )
    reason = f"{fault} This is the last operator to compute an input of {schedule.names.shown[anchor[0]]!r}."
    if not schedule.graph.graphs.dynamic[0] and not schedule.graph.nodes.name.isin(_ENDS_WITH_NAMED_BP).any():
        reason += " If `bp_point` is set, GE emits marks only if the output node is called Node_Output."
    return [Proposal("bp_point", point, last, reason)]


def _is_inserted(graph: GraphData) -> Bools:
    """Mark the nodes that GE has made. The user does not know their names, and the next build may change them."""
    is_inserted = (graph.nodes.origin == NONE) | graph.attr(ORIGINAL_NAMES).where(lambda names: not names)
    conversions = rows(graph.nodes.type.isin(("TransData", "Cast")))
    is_inserted[conversions] |= np.char.startswith(graph.nodes.name.take(conversions).decode().astype(str), "trans_")
    return is_inserted


def proposed_points(run: Simulation) -> list[Proposal]:
    """Propose an operator in place of a missing point, an fp that follows the wrong input, or a bp that is a Recv."""
    computes = (run.task_of_node != NONE) & ~run.schedule.graph.nodes.engine.isin({engines.HCCL, engines.RTS})
    computes &= ~_is_inserted(run.schedule.graph)
    return _better_fp(run, computes) + _better_bp(run, computes)
