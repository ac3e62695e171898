"""The tables of a simulated run. docs/analysis.md describes their columns."""

from typing import Any

import numpy as np
import pandas as pd

from toolkit.analysis.costs.device import POOLS
from toolkit.analysis.costs.node_costs import CostSource
from toolkit.analysis.simulate import launch_cost, queueing
from toolkit.analysis.simulate.intervals import Busy, levels
from toolkit.analysis.simulate.simulation import Delay, Simulation
from toolkit.analysis.simulate.step_split import measured_step_us
from toolkit.graph.arrays import NONE, Floats, Ints, lookup, mask_of, rows, sorted_classes
from toolkit.graph.column import Column, objects
from toolkit.schedule.precedence import redundant_events
from toolkit.views import cost_views
from toolkit.views.cells import frame, graph_names, module_paths, optional, rule_names


def logical_streams(run: Simulation, tasks: Ints) -> dict[str, Any]:
    model = run.schedule.model[run.tasks.node[tasks]]
    stream = (run.stream[tasks] - run.first_stream[model]).astype(np.int64)
    return {"model": graph_names(run.schedule.graph, model), "stream": stream}


def _physical_streams(run: Simulation, tasks: Ints) -> dict[str, Any]:
    return {"physical_stream": optional(run.schedule.physical.of_node[run.tasks.node[tasks]])}


def _modules(run: Simulation, tasks: Ints) -> dict[str, Any]:
    return {"module": module_paths(run.schedule.modules, run.schedule.module[run.tasks.node[tasks]])}


def _waits(run: Simulation, tasks: Ints) -> dict[str, Any]:
    kind, blocker, pool = (column[tasks] for column in run.delays)
    return {
        "waited_for": rule_names(kind, Delay),
        "blocker": run.schedule.names.of(lookup(run.tasks.node, blocker)),
        "pool": Column(pool, objects(POOLS)).decode(),
    }


def _measured(run: Simulation, nodes: Ints) -> dict[str, Floats]:
    measured = run.join.measured if run.join else None
    if measured is None:
        return {}
    times = {"measured_start_us": measured.start[nodes], "measured_finish_us": measured.finish[nodes]}
    return {name: np.where(ns == NONE, np.nan, ns / 1000) for name, ns in times.items()}


def _task_columns(run: Simulation, tasks: Ints) -> dict[str, Any]:
    nodes = run.tasks.node[tasks]
    columns = run.schedule.graph.nodes
    return {
        "name": run.schedule.names.of(nodes),
        "type": columns.type.take(nodes).decode(),
        "engine": columns.engine.take(nodes).decode(),
        **logical_streams(run, tasks),
        "start_us": run.clock.start[tasks] / 1000,
        "finish_us": run.clock.finish[tasks] / 1000,
        "duration_us": (run.clock.finish - run.clock.start)[tasks] / 1000,
        "memory_wait_us": run.memory_wait_ns[tasks] / 1000,
    }


def timeline(run: Simulation) -> pd.DataFrame:
    tasks = run.working
    nodes = run.bars.node
    return frame(
        {
            **_task_columns(run, tasks),
            "slack_us": run.slack_ns[tasks] / 1000,
            "critical": run.bars.critical,
            "wait_us": run.wait_ns[tasks] / 1000,
            **_waits(run, tasks),
            "cube": run.tasks.needs[tasks, 0].astype(np.int64),
            "vector": run.tasks.needs[tasks, 1].astype(np.int64),
            "cost_source": rule_names(run.costs.source[nodes], CostSource),
            **cost_views.estimate_columns(run.costs, nodes),
            **_measured(run, nodes),
            **_physical_streams(run, tasks),
            **_modules(run, tasks),
        }
    )


def critical_path(run: Simulation) -> pd.DataFrame:
    path = run.critical_path
    gap = run.clock.start[path] - lookup(run.clock.finish, run.delays.blocker[path], 0)
    return frame(
        {
            **_task_columns(run, path),
            "gap_us": gap / 1000,
            "wait_us": run.wait_ns[path] / 1000,
            "waited_for": rule_names(run.delays.kind[path], Delay),
            "cost_source": rule_names(run.costs.source[run.tasks.node[path]], CostSource),
            **_measured(run, run.tasks.node[path]),
            **_physical_streams(run, path),
            **_modules(run, path),
        }
    )


def path_parts_ns(run: Simulation) -> dict[str, int]:
    """Split the critical path. While one of its tasks queues for cores, the tasks that hold them count as queueing."""
    path, clock = run.critical_path, run.clock
    start = clock.start[path]
    finish = clock.finish[path]
    since = lookup(clock.finish, run.delays.blocker[path], 0)
    queueing_time = Busy.union(clock.ready[path], start)
    work, gap = finish - start - queueing_time.within(start, finish), start - since - queueing_time.within(since, start)
    on_link = run.tasks.needs[path, POOLS.index("link")] > 0
    by_host = run.delays.kind[path] == Delay.HOST
    for_memory = np.minimum(run.memory_wait_ns[path], work)
    work -= for_memory
    return {
        "compute": int(work[~on_link].sum()),
        "communication": int(work[on_link].sum()),
        "event waits": int(gap[~by_host].sum()),
        "queueing": int((queueing_time.end - queueing_time.start).sum()),
        "host launches": int(gap[by_host].sum()),
        "memory waits": int(for_memory.sum()),
    }


def breakdown(run: Simulation) -> pd.DataFrame:
    parts = {part: ns / 1000 for part, ns in path_parts_ns(run).items()}
    if (measured := measured_step_us(run)) is not None:
        parts["unexplained"] = round(measured - run.makespan_ns / 1000, 3)
    us = np.array(list(parts.values()))
    return frame({"part": objects(list(parts)), "us": us, "share": us / (us.sum() or 1)})


def bounds(run: Simulation) -> pd.DataFrame:
    measured = measured_step_us(run)
    tasks = run.dependencies
    pools = zip(POOLS, queueing.pool_bounds_ns(tasks), strict=True)
    figures = [
        *([("measured step", measured * 1000, "from the profile")] if measured is not None else []),
        ("simulated step", run.makespan_ns, "this plan"),
        ("one stream", launch_cost.one_stream_ns(run), "simulated with one stream per model"),
        ("serial sum", tasks.ns.sum(), "all durations added up"),
        ("lower bound", run.lower_bound_ns, "no plan is faster"),
        ("longest path", queueing.longest_path_ns(tasks, launches=False), "dependencies alone"),
        *((f"{pool} bound", ns, f"its work divided by {getattr(run.device, pool)}") for pool, ns in pools if ns),
        *([("host launches", tasks.launched.max(), "one after the other")] if tasks.launched.any() else []),
    ]
    figure, ns, meaning = zip(*figures, strict=True)
    return frame({"figure": objects(figure), "us": np.array(ns, np.float64) / 1000, "meaning": objects(meaning)})


def waits(run: Simulation) -> pd.DataFrame:
    lost = run.wait_ns
    tasks = run.working[lost[run.working] > 0]
    tasks = tasks[np.argsort(-lost[tasks], kind="stable")]
    event = run.awaited_event(tasks)
    return frame(
        {
            "name": run.schedule.names.of(run.tasks.node[tasks]),
            **logical_streams(run, tasks),
            "wait_us": lost[tasks] / 1000,
            **_waits(run, tasks),
            "queued_us": (run.clock.start - run.clock.ready)[tasks] / 1000,
            "event": optional(lookup(run.schedule.events.id, event)),
            "redundant": lookup(redundant_events(run.schedule), event, False),
            "critical": mask_of(run.critical_path, len(lost))[tasks],
            "start_us": run.clock.start[tasks] / 1000,
            **_physical_streams(run, tasks),
            **_modules(run, tasks),
        }
    )


def streams(run: Simulation) -> pd.DataFrame:
    _, start, finish, lane, _, _ = run.bars
    first = sorted_classes(lane).first
    busy = np.bincount(lane, finish - start, len(first))
    hidden = np.bincount(lane, Busy.at_least(2, start, finish).within(start, finish), len(first))
    return frame(
        {
            **logical_streams(run, run.working[first]),
            "tasks": np.bincount(lane, minlength=len(first)),
            "busy_us": busy / 1000,
            "use": busy / (run.makespan_ns or 1),
            "hidden_us": hidden / 1000,
            "exposed_us": (busy - hidden) / 1000,
            "wait_us": np.bincount(lane, run.wait_ns[run.working], len(first)) / 1000,
            **_physical_streams(run, run.working[first]),
        }
    )


def pools(run: Simulation) -> pd.DataFrame:
    needs = run.tasks.needs.astype(np.int64)
    clock = run.clock
    units = run.device.units.astype(np.int64)
    users = [rows(need) for need in needs.T]
    peaks = [
        levels(clock.start[own], clock.finish[own], needs[own, pool])[1].max(initial=0)
        for pool, own in enumerate(users)
    ]
    queued = rows(run.delays.pool != NONE)
    return frame(
        {
            "pool": objects(POOLS),
            "units": units,
            "tasks": np.array([len(own) for own in users]),
            "use": (clock.finish - clock.start) @ needs / np.maximum(units, 1) / (run.makespan_ns or 1),
            "peak": np.array(peaks),
            "queued_us": np.bincount(run.delays.pool[queued], (clock.start - clock.ready)[queued], len(POOLS)) / 1000,
        }
    )


def cost_sources(run: Simulation) -> pd.DataFrame:
    nodes, ns = run.tasks.node[run.working], run.tasks.ns[run.working]
    engine = run.schedule.graph.nodes.engine.take(nodes)
    source = run.costs.source[nodes]
    group, first = sorted_classes(engine.codes, -source)
    total = np.bincount(group, ns, len(first))
    of_engine = np.bincount(engine.codes, ns)
    return frame(
        {
            "engine": engine.take(first).decode(),
            "source": rule_names(source[first], CostSource),
            "nodes": np.bincount(group, minlength=len(first)),
            "us": total / 1000,
            "share_of_engine": total / of_engine[engine.codes[first]],
            "share": total / (ns.sum() or 1),
        }
    )
