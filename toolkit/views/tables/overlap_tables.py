"""Tables of overlap, and of a step's split at its profiling points."""

from typing import Any

import numpy as np
import pandas as pd

from toolkit.analysis.costs.kernels import input_bytes
from toolkit.analysis.simulate import overlap, step_split
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.graph import engines
from toolkit.graph.arrays import NONE, Ints, Objects, positions_in, rows, sorted_classes
from toolkit.graph.column import objects
from toolkit.schedule.rules import PointKind
from toolkit.views.cells import frame, optional
from toolkit.views.tables import plan_tables


def _overlap_columns(run: Simulation, group: Ints, count: int) -> dict[str, Any]:
    hiding = overlap.simulated_overlap(run, group, count)
    names = run.schedule.names
    columns = {
        "busy_us": hiding.busy_ns / 1000,
        "hidden_us": hiding.hidden_ns / 1000,
        "exposed_us": (hiding.busy_ns - hiding.hidden_ns) / 1000,
        "blocker": names.of(hiding.blocker),
        "stalled": names.of(hiding.stalled),
        "started_by": names.of(hiding.started_by),
    }
    if (bars := run.measured_bars) is not None:
        busy, hidden = overlap.hidden_ns(group[bars.node], count, bars.start_ns, bars.finish_ns)
        busy = np.where(busy > 0, busy, np.nan)
        columns |= {"measured_hidden_us": hidden / 1000 + 0 * busy, "measured_exposed_us": (busy - hidden) / 1000}
    return columns


def label_overlap(run: Simulation) -> pd.DataFrame:
    label, nodes = run.schedule.label, run.bars.node
    labelled = nodes[label.present[nodes]]
    of_row, first = sorted_classes(label.codes[labelled])
    group = np.full(len(label), NONE, np.int32)
    group[labelled] = of_row
    named = {"label": label.take(labelled[first]).decode(), "tasks": np.bincount(of_row, minlength=len(first))}
    return frame(named | _overlap_columns(run, group, len(first)))


def collective_overlap(run: Simulation) -> pd.DataFrame:
    graph, nodes = run.schedule.graph, run.bars.node
    nodes = nodes[graph.nodes.engine.equals(engines.HCCL)[nodes]]
    fusion, fusion_id = graph.number("fusion")[nodes], graph.number("fusion_id")[nodes]
    return frame(
        {
            "name": run.schedule.names.of(nodes),
            "type": graph.nodes.type.take(nodes).decode(),
            "group": graph.attr("group").take(nodes).decode(),
            "bytes": np.minimum(input_bytes(graph)[nodes], 2.0**62).astype(np.int64),
            "fusion": optional(fusion),
            "bucket": optional(fusion_id),
            "start_us": run.clock.start[run.task_of_node[nodes]] / 1000,
            **_overlap_columns(run, positions_in(nodes, len(graph)), len(nodes)),
        }
    )


def core_conflicts(run: Simulation) -> pd.DataFrame:
    conflicts = overlap.core_conflicts(run)
    return frame(
        {
            "pool": objects([conflict.pool for conflict in conflicts]),
            "start_us": np.array([conflict.time_ns / 1000 for conflict in conflicts], np.float64),
            "nodes": objects([tuple(run.schedule.names.of(conflict.nodes)) for conflict in conflicts]),
            "limits": objects([tuple(conflict.limits.tolist()) for conflict in conflicts]),
            "total": np.array([conflict.limits.sum() for conflict in conflicts], np.int64),
            "units": np.array([getattr(run.device, conflict.pool) for conflict in conflicts], np.int64),
        }
    )


def _split_values(split: step_split.Split) -> list[float]:
    fp, bp, iteration = split[:3]
    reduces = np.column_stack([split.reduce_start, split.reduce_duration]).ravel()
    return [iteration, fp, bp - fp, iteration - bp, *reduces.tolist()]


def _point_names(run: Simulation) -> Objects:
    return plan_tables.profiling_points(run.schedule)["node"].to_numpy(object)


def split(run: Simulation) -> pd.DataFrame:
    kind = run.schedule.points.kind
    names = _point_names(run)
    fp, bp = (next(iter(names[kind == point]), None) for point in (PointKind.FP, PointKind.BP))
    reduces = names[rows(kind == PointKind.ALL_REDUCE)]
    measured = step_split.measured_split(run.join, len(reduces)) if run.join else None
    simulated = np.round(_split_values(step_split.simulated_split(run)), 3)
    parts = ["Iteration Time", "Before FP", "FP to BP Time", "Iteration Refresh"]
    return frame(
        {
            "part": objects(parts + ["Reduce Start", "Reduce Duration"] * len(reduces)),
            "node": objects([None, fp, bp, None, *np.repeat(reduces, 2)]),
            "simulated_us": simulated,
            "measured_us": np.round(_split_values(measured), 3) if measured else np.full(len(simulated), np.nan),
        }
    )


def proposed_points(run: Simulation) -> pd.DataFrame:
    proposals = step_split.proposed_points(run)
    current = _point_names(run)
    return frame(
        {
            "option": objects([each.option for each in proposals]),
            "current": objects([None if each.current == NONE else current[each.current] for each in proposals]),
            "proposed": objects([run.schedule.names.shown[each.node] for each in proposals]),
            "reason": objects([each.reason for each in proposals]),
        }
    )
