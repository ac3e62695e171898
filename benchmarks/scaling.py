"""Every public call, widget action and command, on every shape, from 1,000 to 1,000,000 nodes."""

import contextlib
import gc
import io
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import toolkit as tk
from benchmarks.measure import in_new_process, peak_megabytes
from benchmarks.planning import plan_and_view
from benchmarks.shapes import SHAPES, unplanned
from toolkit.ui import cli

SIZES = (1_000, 10_000, 100_000, 1_000_000)
MOST_GROWTH = 15
# Below this, a timer's noise would pass for growth.
SHORTEST_SECONDS = 0.005
PLAN = "plan, to streams and events"
# These cost the same per node on any shape, and most of the run's time.
ON_ONE_SHAPE = "layered"

Call = tuple[str, Callable[[], Any]]
Results = dict[str, tuple[float, float]]


def _plan_calls(graph: tk.Graph, folder: Path) -> Iterator[Call]:
    yield PLAN, lambda: plan_and_view(unplanned(graph))
    plan = plan_and_view(graph)
    middle, last = (plan.schedule.names.shown[row] for row in (len(plan.schedule.graph) // 2, -1))
    yield "replan(hcom_parallel=True)", lambda: plan_and_view(graph, hcom_parallel=True)
    other = plan.replan(multi_stream_mode="cv")
    yield "replan with LoadBalance:8", lambda: plan_and_view(graph, multi_stream_mode="LoadBalance:8")
    yield "all other views, summary", lambda: ([getattr(plan, view) for view in cli.VIEWS], plan.summary())
    yield "verify", plan.verify
    yield "simulate", lambda: plan.simulate().makespan_us
    run = plan.simulate()
    yield "timeline, critical_path, waits", lambda: (run.timeline, run.critical_path, run.waits)
    yield "explain a node", lambda: repr(plan.explain(middle))
    yield "explain two nodes", lambda: repr(plan.explain(middle, last))
    yield "compare", lambda: repr(tk.compare(plan, other))
    yield "plot", run.plot
    yield "draw", plan.draw
    yield "optimize(trials=100)", lambda: tk.optimize(plan, max_streams=8, trials=100)
    yield "export a label table", lambda: plan.export(folder / "labels.csv")


def _explorer_calls(graph: tk.Graph) -> Iterator[Call]:
    opened = []
    yield "explore", lambda: opened.append(tk.explore(graph))
    explorer, control = opened[-1], opened[-1].controls["hcom_parallel"]
    name = explorer.plan.schedule.names.shown[len(graph) // 2]
    yield "explorer: toggle", lambda: setattr(control, "value", not control.value)
    yield "explorer: select", lambda: [setattr(explorer, "selection", each) for each in (None, name)]
    yield "explorer: label, undo", lambda: (explorer.label("side", name), explorer.undo())


def _command(*words: Any) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        if cli.main(list(map(str, words))) == cli.BAD_INPUT:  # findings are expected: no chip fits a million nodes
            raise tk.PlanError(f"ge-toolkit {words[0]} refused the graph")


def _file_calls(graph: tk.Graph, folder: Path) -> Iterator[Call]:
    plan, file, bridged = tk.plan(graph), folder / "graph.json", []
    yield "graph.nodes, graph.edges", lambda: (graph.nodes, graph.edges)
    yield (
        "sweep of 4",
        lambda: tk.sweep(graph, {"hcom_parallel": [False, True], "sync": ["event"], "profiling": [False, True]}),
    )
    yield "rank_modes", lambda: tk.rank_modes(plan, streams=(4,))
    yield "Clusters, frames", lambda: tk.Clusters(graph).frames()
    yield "report", lambda: tk.report(plan, folder / "report.html")
    yield "save_trace", lambda: plan.simulate().save_trace(folder / "trace.json")
    yield "save Graph JSON", lambda: graph.save(file)
    yield "load Graph JSON", lambda: tk.load(file)
    yield "save .air", lambda: graph.save(folder / "graph.air")
    yield "load .air", lambda: tk.load(folder / "graph.air")
    yield "to_networkx", lambda: bridged.append(graph.to_networkx())
    yield "from_networkx", lambda: tk.Graph.from_networkx(bridged[-1])
    bridged.clear()
    yield "ge-toolkit plan --csv", partial(_command, "plan", file, "--csv")
    yield "ge-toolkit verify", partial(_command, "verify", file)
    yield "ge-toolkit compare", partial(_command, "compare", file, "--hcom-parallel")
    yield "ge-toolkit optimize", partial(_command, "optimize", file, "--trials", 100)
    yield "ge-toolkit report", partial(_command, "report", file, "-o", folder / "page.html")


def _measure(call: Callable[[], Any]) -> tuple[float, float]:
    """Return the best of up to three times, and the process's peak memory meanwhile."""
    with contextlib.suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")  # Linux: forget the earlier peak
    times: list[float] = []
    while len(times) < 3 and sum(times) < 1:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times), peak_megabytes()


def measure_shape(shape: str, sizes: list[int]) -> dict[int, Results]:
    results: dict[int, Results] = {}
    for size in [sizes[0], *sizes]:  # the first round loads the kernels
        graph = tk.Graph.from_dict(SHAPES[shape](size))
        gc.collect()
        with tempfile.TemporaryDirectory() as folder:
            groups = [_plan_calls(graph, Path(folder))]
            groups += [_explorer_calls(graph), _file_calls(graph, Path(folder))] if shape == ON_ONE_SHAPE else []
            results[size] = {}
            for name, call in (call for group in groups for call in group):
                with contextlib.suppress(tk.PlanError):  # such as too many labels for `max_streams`
                    results[size][name] = _measure(call)
    return results


def _row(title: str, by_shape: dict[str, dict[int, Results]], call: str, sizes: list[int]) -> str:
    """The slowest shape at each size, the steepest growth of any shape, and the highest peak."""
    complete = {
        shape: [found[size][call] for size in sizes]
        for shape, found in by_shape.items()
        if all(call in found[size] for size in sizes)
    }
    slowest = [max(series[step][0] for series in complete.values()) * 1000 for step in range(len(sizes))]
    growth, steepest = max(
        (
            (large / max(small, SHORTEST_SECONDS), shape)
            for shape, series in complete.items()
            for (small, _), (large, _) in pairwise(series)
        ),
        default=(0, ""),
    )
    verdict = f"{growth:.0f}x" + f" **missed** ({steepest})" * (growth > MOST_GROWTH)
    peak = max(series[-1][1] for series in complete.values())
    return (
        f"| {title} | "
        + " | ".join(f"{ms:,.0f}" if ms >= 10 else f"{ms:.1f}" for ms in slowest)
        + f" | {verdict} | {peak:,.0f} |"
    )


def tables(largest: int, shapes: list[str]) -> str:
    sizes, by_shape = [size for size in SIZES if size <= largest], {}
    for shape in shapes:
        print(f"measuring {shape}", file=sys.stderr, flush=True)
        by_shape[shape] = in_new_process(measure_shape, shape, sizes)
    columns = (
        " | ".join(f"{size:,} nodes, ms" for size in sizes)
        + " | Steepest growth | Peak MB |\n"
        + "| --- " * (len(sizes) + 3)
        + "|"
    )
    calls = dict.fromkeys(call for found in by_shape.values() for call in found[sizes[-1]])
    return "\n".join(
        [
            f"| A whole plan | {columns}",
            *(_row(shape, {shape: found}, PLAN, sizes) for shape, found in by_shape.items()),
            f"\n| Call, on its slowest shape | {columns}",
            *(_row(call, by_shape, call, sizes) for call in calls),
        ]
    )
