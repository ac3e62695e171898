"""Every public call, widget action and command, on every shape, from 1,000 to 1,000,000 nodes."""

import contextlib
import gc
import io
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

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

Results = dict[str, tuple[float, float]]


class Call(NamedTuple):
    name: str
    prepare: Callable[[], Any]
    """Makes the argument of `work` anew for each run, untimed. A plan keeps its results, so a repeat would be free."""
    work: Callable[[Any], Any]


def _plan_calls(graph: tk.Graph, folder: Path) -> Iterator[Call]:
    def new_plan() -> tk.Plan:
        return plan_and_view(unplanned(graph))

    def new_run() -> Any:
        return new_plan().simulate()

    def two_plans() -> tuple[tk.Plan, tk.Plan]:
        plan = new_plan()
        return plan, plan.replan(multi_stream_mode="cv")

    names = new_plan().schedule.names.shown
    middle, last = names[len(names) // 2], names[-1]
    yield Call(PLAN, partial(unplanned, graph), plan_and_view)
    for name, work in {
        "replan(hcom_parallel=True)": lambda plan: plan_and_view(plan.graph, hcom_parallel=True),
        "replan with LoadBalance:8": lambda plan: plan_and_view(plan.graph, multi_stream_mode="LoadBalance:8"),
        "all other views, summary": lambda plan: ([getattr(plan, view) for view in cli.VIEWS], plan.summary()),
        "verify": lambda plan: plan.verify(),
        "simulate": lambda plan: plan.simulate().makespan_us,
        "explain a node": lambda plan: repr(plan.explain(middle)),
        "explain two nodes": lambda plan: repr(plan.explain(middle, last)),
        "draw": lambda plan: plan.draw(),
        "optimize(trials=100)": lambda plan: tk.optimize(plan, max_streams=8, trials=100),
        "export a label table": lambda plan: plan.export(folder / "labels.csv"),
    }.items():
        yield Call(name, new_plan, work)
    yield Call("compare", two_plans, lambda plans: repr(tk.compare(*plans)))
    yield Call("timeline, critical_path, waits", new_run, lambda run: (run.timeline, run.critical_path, run.waits))
    yield Call("plot", new_run, lambda run: run.plot())


def _explorer_calls(graph: tk.Graph) -> Iterator[Call]:
    def new_explorer() -> Any:
        return tk.explore(unplanned(graph))

    name = graph.data.nodes.name[len(graph) // 2]
    yield Call("explore", partial(unplanned, graph), tk.explore)
    yield Call("explorer: toggle", new_explorer, lambda shown: setattr(shown.controls["hcom_parallel"], "value", True))
    yield Call("explorer: select", new_explorer, lambda shown: setattr(shown, "selection", name))
    yield Call("explorer: label, undo", new_explorer, lambda shown: (shown.label("side", name), shown.undo()))


def _command(words: tuple[Any, ...]) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        if cli.main(list(map(str, words))) == cli.BAD_INPUT:  # findings are expected: no chip fits a million nodes
            raise tk.PlanError(f"ge-toolkit {words[0]} refused the graph")


def _file_calls(graph: tk.Graph, folder: Path) -> Iterator[Call]:
    def new_plan() -> tk.Plan:
        return tk.plan(unplanned(graph))

    file = folder / "graph.json"
    air = folder / "graph.air"
    grid = {"hcom_parallel": [False, True], "sync": ["event"], "profiling": [False, True]}
    for name, work in {
        "graph.nodes, graph.edges": lambda new: (new.nodes, new.edges),
        "sweep of 4": lambda new: tk.sweep(new, grid),
        "Clusters, frames": lambda new: tk.Clusters(new).frames(),
        "save Graph JSON": lambda new: new.save(file),
        "save .air": lambda new: new.save(air),
        "to_networkx": lambda new: new.to_networkx(),
    }.items():
        yield Call(name, partial(unplanned, graph), work)
    yield Call("rank_modes", new_plan, lambda plan: tk.rank_modes(plan, streams=(4,)))
    yield Call("report", new_plan, lambda plan: tk.report(plan, folder / "report.html"))
    yield Call("save_trace", new_plan, lambda plan: plan.simulate().save_trace(folder / "trace.json"))
    yield Call("load Graph JSON", lambda: file, tk.load)
    yield Call("load .air", lambda: air, tk.load)
    yield Call("from_networkx", graph.to_networkx, tk.Graph.from_networkx)
    for name, words in {
        "plan --csv": ("plan", file, "--csv"),
        "verify": ("verify", file),
        "compare": ("compare", file, "--hcom-parallel"),
        "optimize": ("optimize", file, "--trials", 100),
        "report": ("report", file, "-o", folder / "page.html"),
    }.items():
        yield Call(f"ge-toolkit {name}", partial(tuple, words), _command)


def _measure(call: Call) -> tuple[float, float]:
    """Return the best of up to three times, and the process's peak memory during the last."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 1:
        argument = call.prepare()
        gc.collect()
        with contextlib.suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # Linux: forget the earlier peak
        start = time.perf_counter()
        call.work(argument)
        times.append(time.perf_counter() - start)
        del argument  # or two plans would count for the next peak
    return min(times), peak_megabytes()


def measure_shape(shape: str, sizes: list[int]) -> dict[int, Results]:
    results: dict[int, Results] = {}
    for size in [sizes[0], *sizes]:  # the first round loads the kernels
        graph = tk.Graph.from_dict(SHAPES[shape](size))
        gc.collect()
        with tempfile.TemporaryDirectory() as folder:
            groups = [_plan_calls(graph, Path(folder))]
            if shape == ON_ONE_SHAPE:
                groups += [_explorer_calls(graph), _file_calls(graph, Path(folder))]
            results[size] = {}
            for call in chain(*groups):
                with contextlib.suppress(tk.PlanError):  # such as too many labels for `max_streams`
                    results[size][call.name] = _measure(call)
    return results


def _row(title: str, by_shape: dict[str, dict[int, Results]], call: str, sizes: list[int]) -> str:
    """The slowest shape at each size, the steepest growth of any shape, and the highest peak."""
    complete = {
        shape: [by_size[size][call] for size in sizes]
        for shape, by_size in by_shape.items()
        if all(call in by_size[size] for size in sizes)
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
    verdict = f"{growth:.0f}x **missed** ({steepest})" if growth > MOST_GROWTH else f"{growth:.0f}x"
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
    calls = dict.fromkeys(call for by_size in by_shape.values() for call in by_size[sizes[-1]])
    return "\n".join(
        [
            f"| A whole plan | {columns}",
            *(_row(shape, {shape: by_size}, PLAN, sizes) for shape, by_size in by_shape.items()),
            f"\n| Call, on its slowest shape | {columns}",
            *(_row(call, by_shape, call, sizes) for call in calls),
        ]
    )
