"""The feature map of plans of 1,000 to 100,000 nodes. Each call is the first on its plan."""

import random
from collections.abc import Iterator

import toolkit as tk
from benchmarks import shapes
from benchmarks.measure import Figure, best_seconds

TARGETS_MS = {1_000: 20, 10_000: 300, 100_000: 500}
EXACT_UP_TO = 10_000
SHAPES = ("layered", "long chain", "two passes", "one producer", "a label per 25 nodes", "many nested graphs")
_ROWS = (16, 32, 64, 96, 128, 256, 512, 1024)


def with_mixed_sizes(shape: str, size: int) -> tk.Graph:
    """With tensors of one size, there would be little to nest."""
    rng = random.Random(0)
    graph = shapes.SHAPES[shape](size)
    for node in graph["nodes"]:
        if node["outputs"]:
            node["outputs"] = [{"shape": [rng.choice(_ROWS), 256], "dtype": "float16"}]
    return tk.Graph.from_dict(graph)


def _figure(shape: str, size: int, mode: str | None) -> Figure:
    graph = with_mixed_sizes(shape, size)
    results = []
    seconds = best_seconds(
        lambda plan: results.append(plan.memory.is_estimate),
        lambda: tk.plan(shapes.unplanned(graph), multi_stream_mode=mode),
        repeats=3,
    )
    case = ", ".join(filter(None, (f"{size:,} nodes", shape, mode, "estimate" if results[0] else "exact")))
    is_too_rough = results[0] and size <= EXACT_UP_TO
    return Figure(f"memory, {case}", 1000 * seconds, "ms", at_most=0 if is_too_rough else TARGETS_MS[size])


def figures() -> Iterator[Figure]:
    for size in TARGETS_MS:
        for shape in SHAPES:
            yield _figure(shape, size, None)
        yield _figure("layered", size, "LoadBalance:8")
