"""Verifying, simulating, explaining, diagnosing and comparing large plans. Each call is the first on its plan."""

import random
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import toolkit as tk
from benchmarks import shapes
from benchmarks.measure import Figure, best_seconds, in_new_process, peak_megabytes
from toolkit.views.text.memory_words import MOST_NODES_UNASKED

SIZE = 100_000


def spread(size: int, streams: int) -> tk.Graph:
    """A layered graph whose operators are dealt at random to this many labels, so that nearly every edge crosses."""
    rng = random.Random(0)
    return tk.Graph.from_dict(shapes.layered(size, label=lambda _: f"label_{rng.randrange(streams)}"))


def milliseconds(graph: tk.Graph, ask: Callable[[tk.Plan], object]) -> float:
    return 1000 * best_seconds(ask, lambda: tk.plan(shapes.unplanned(graph)), repeats=3)


def _simulate(plan: tk.Plan) -> tuple[float, float]:
    run = plan.simulate()
    return run.makespan_us, run.lower_bound_us


def _diagnose(plan: tk.Plan) -> object:
    return plan.diagnose(try_remedies=False)


def _memory_with_many_streams() -> float:
    plan = tk.plan(spread(SIZE, 2000))
    run = plan.simulate()
    _ = plan.verify(), plan.events, run.timeline, run.streams, run.overlap, plan.explain(plan.nodes["name"][SIZE // 2])
    return peak_megabytes()


def _with_profile(graph: tk.Graph) -> Figure:
    timeline = tk.plan(graph).simulate().timeline
    columns = {"name": "Op Name", "start_us": "Task Start Time(us)", "duration_us": "Task Duration(us)"}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "op_summary.csv"
        timeline[list(columns)].rename(columns=columns).to_csv(path, index=False)
        seconds = best_seconds(tk.plan(graph).simulate, lambda: tk.load_profile(path), repeats=3)
    return Figure(f"simulate with a new profile, {SIZE:,} nodes", 1000 * seconds, "ms")


def _recorded() -> Iterator[Figure]:
    dump = shapes.chain(SIZE)
    graph = tk.Graph.from_dict(dump | {"nodes": [node | {"stream": 1} for node in dump["nodes"]]})
    name, plan = dump["nodes"][SIZE // 2]["name"], tk.recorded(graph)
    first = best_seconds(lambda new: new.explain(name), lambda: tk.recorded(shapes.unplanned(graph)), repeats=3)
    yield Figure(f"first explain of a recorded plan, which predicts it, {SIZE:,} nodes", 1000 * first, "ms")
    later = best_seconds(lambda: repr(plan.explain(name)))
    yield Figure(f"each later explain of a recorded plan, {SIZE:,} nodes", 1000 * later, "ms", at_most=20)


def figures() -> Iterator[Figure]:
    graph, case = spread(SIZE, 63), f"{SIZE:,} nodes, 64 streams"
    names = tk.plan(graph).simulate().timeline["name"]
    middle, last = names[len(names) // 2], names[len(names) - 1]
    yield Figure(f"verify, {case}", milliseconds(graph, lambda plan: plan.verify()), "ms", at_most=100)
    yield Figure(f"simulate, {case}", milliseconds(graph, _simulate), "ms", at_most=100)
    yield Figure(f"explain, {case}", milliseconds(graph, lambda plan: repr(plan.explain(middle))), "ms", at_most=20)
    for name, ask in {
        "explain two nodes": lambda plan: repr(plan.explain(middle, last)),
        "simulate and show the run": lambda plan: repr(plan.simulate()),
        "simulate and build the timeline": lambda plan: plan.simulate().timeline,
    }.items():
        yield Figure(f"{name}, {case}", milliseconds(graph, ask), "ms")
    yield Figure(f"diagnose, {case}", milliseconds(graph, _diagnose), "ms", at_most=2000)
    yield Figure(f"diagnose and try the remedies, {case}", milliseconds(graph, tk.Plan.diagnose), "ms")
    shown = milliseconds(spread(MOST_NODES_UNASKED - 100, 63), repr)
    yield Figure(f"show a plan with its diagnosis and memory, {MOST_NODES_UNASKED:,} nodes, 64 streams", shown, "ms")
    other = tk.plan(graph, labels={"block_7*": "side"})
    yield Figure(f"compare, {case}", milliseconds(graph, lambda plan: tk.compare(plan, other).same), "ms")
    interval = milliseconds(graph, lambda plan: tk.compare(plan, other).speedup) / 1000
    yield Figure(f"the interval of a gain, {case}", interval, "s", at_most=1.5)
    yield _with_profile(graph)
    yield from _recorded()

    for shape in ("layered", "mixed shapes", "one producer", "many nested graphs"):
        graph = shapes.build(shape, SIZE)
        yield Figure(f"verify, {SIZE:,} nodes, {shape}", milliseconds(graph, lambda plan: plan.verify()), "ms")
        yield Figure(f"simulate, {SIZE:,} nodes, {shape}", milliseconds(graph, _simulate), "ms")
        yield Figure(f"diagnose, {SIZE:,} nodes, {shape}", milliseconds(graph, _diagnose), "ms", at_most=2000)
    memory = in_new_process(_memory_with_many_streams)
    yield Figure(f"peak memory of plan, verify and simulate, {SIZE:,} nodes, 2,000 streams", memory, "MB", at_most=1000)
