"""A plan against GE's own C++ in the same run, and each option toggle at 100,000 nodes."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import toolkit as tk
from benchmarks import shapes
from benchmarks.measure import Figure, best_seconds
from tests.shared import SHARED, reference

RATIOS = {10_000: 10, 30_000: 50, 100_000: 500}
TOGGLES: list[dict[str, Any]] = [
    *({name: True} for name in ("ac_parallel", "single_stream", "hcom_parallel", "memory_priority", "training")),
    *({name: True} for name in ("profiling", "tiling_sink")),
    {"dynamic_multi_stream": False},
    {"max_parallel": {"AIcoreEngine": 4}},
    {"chip": "Ascend310P"},
    {"multi_stream_mode": "cv"},
    {"labels": {"block_1*": "side"}},
    {"engines": {"Relu": "VectorEngine"}},
    {"topo_sort": "bfs"},
    {"topo_sort": "rdfs"},
    {"static_min_ops": 8},  # no subgraph is that small, so the frames are reused
    {"static_min_ops": 40},
]


def plan_and_view(graph: tk.Graph, **options: Any) -> tk.Plan:
    plan = tk.plan(graph, **{"dynamic_multi_stream": True} | options)
    plan.streams, plan.events  # noqa: B018
    return plan


def first_plan_seconds(graph: tk.Graph) -> float:
    """Time a graph that no plan has touched, with the kernels loaded."""
    plan_and_view(shapes.unplanned(graph))
    return best_seconds(plan_and_view, partial(shapes.unplanned, graph), repeats=9)


def against_ge() -> Iterator[Figure]:
    ge = reference()
    for shape in ("layered", "training"):
        graph = tk.Graph.from_dict(ge["generate"](1, 1000, shape))
        yield Figure(f"Plan, 1,000 nodes, {shape}", first_plan_seconds(graph) * 1000, "ms", at_most=10)
        for size, target in RATIOS.items():
            generated = ge["generate"](1, size, shape)
            theirs, ours = (
                ge["streams"](ge["build"](), generated)["seconds"],
                first_plan_seconds(tk.Graph.from_dict(generated)),
            )
            name = f"Against GE's C++, {size:,} nodes, {shape}: {ours * 1000:.1f} ms and {theirs:.3g} s"
            yield Figure(name, theirs / ours, "x", at_least=target)


def toggle_seconds(graph: tk.Graph, change: dict[str, Any]) -> float:
    """Time the first use of an option on a planned graph. Flipping it back and forth is faster."""
    plan_and_view(graph, **change)
    return best_seconds(
        lambda plan: plan_and_view(plan.graph, **change), lambda: plan_and_view(shapes.unplanned(graph)), 3
    )


def figures() -> Iterator[Figure]:
    if SHARED.is_dir():
        yield from against_ge()
    else:
        print("The comparison with GE's C++ is left out: ../shared is absent.", file=sys.stderr)
    graphs = {
        shape: shapes.build(shape, 100_000) for shape in ("layered", "dynamic", "mixed shapes", "a frame per 50 nodes")
    }
    for shape in ("mixed shapes", "a frame per 50 nodes"):
        large, small = first_plan_seconds(graphs[shape]), first_plan_seconds(shapes.build(shape, 10_000))
        frames = len(tk.plan(graphs[shape]).frames)
        yield Figure(f"Plan, 100,000 nodes in {frames:,} subgraphs", large * 1000, "ms", at_most=1000)
        yield Figure("... against a tenth of the nodes", large / small, "x", at_most=15)
    for shape in ("many nested graphs", "deep nesting"):
        yield Figure(f"Plan, 100,000 nodes, {shape}", first_plan_seconds(shapes.build(shape, 100_000)) * 1000, "ms")
    for change in TOGGLES:
        times = [toggle_seconds(graph, change) * 1000 for graph in graphs.values()]
        ((name, value),) = change.items()
        each = "static {:.0f}, dynamic {:.0f}, mixed {:.0f}, many subgraphs {:.0f}".format(*times)
        yield Figure(f"Toggle `{name}={value!r}`, 100,000 nodes: {each}", max(times), "ms", at_most=100)
