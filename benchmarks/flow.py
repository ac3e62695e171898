"""Building, compiling and planning data-flow graphs."""

import random
from collections.abc import Iterator

import toolkit as tk
from benchmarks.measure import Figure, best_seconds

USER_CODE = {
    "workspace": "udf",
    "target_bin": "libf.so",
    "input_num": 2,
    "output_num": 1,
    "func_list": [{"func_name": "F"}],
}
COMPUTE = {
    "name": "net",
    "nodes": [
        {"name": "a", "type": "Data"},
        {"name": "b", "type": "Data"},
        {"name": "ids", "type": "Unique", "inputs": ["a"]},
        {"name": "rows", "type": "GatherV2", "inputs": ["b", "ids"]},
        {"name": "out", "type": "NetOutput", "inputs": ["rows"]},
    ],
}


def flow_of(size: int) -> tk.Graph:
    """A chain with skip edges. Every fourth node runs a compute graph, and every fifth has a batched input."""
    rng = random.Random(size)
    compute = tk.Graph.from_dict(COMPUTE)
    builder = tk.dataflow.Builder("flow")
    ports = [builder.input("x")]
    for index in range(size):
        name = f"point_{index}"
        step = tk.dataflow.function(name, USER_CODE, {"gain": index}) if index % 4 else tk.dataflow.graph(name, compute)
        skip = rng.choice(ports[-50:]).batched(None if index % 5 else tk.dataflow.CountBatch(8))
        ports.append(builder.node(f"node_{index}", [ports[-1], skip], step))
    return builder.build(ports[-1])


def _compile(graph: tk.Graph) -> int:
    flow = tk.dataflow.compile(graph)
    return len(flow.process_points) + len(flow.ports)


def figures() -> Iterator[Figure]:
    _compile(flow_of(10))
    jobs = {
        "Compile a data-flow graph, with its tables": _compile,
        "Plan its compute graphs": lambda g: tk.plan(g).streams,
    }
    graphs = {size: flow_of(size) for size in (1_000, 10_000)}
    yield Figure("Build a data-flow graph, 10,000 flow nodes", best_seconds(lambda: flow_of(10_000)) * 1000, "ms")
    for job, work in jobs.items():
        small, large = (best_seconds(work, lambda graph=graph: graph, repeats=3) for graph in graphs.values())
        yield Figure(f"{job}, 1,000 flow nodes", small * 1000, "ms")
        yield Figure(f"{job}, 10,000 flow nodes", large * 1000, "ms")
        yield Figure(f"{job}: growth at 10x", large / small, "x", at_most=15)
