"""Preparing and planning a graph, in CPU time: a real dump, and blocks that give every rewrite work."""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any

import toolkit as tk
from benchmarks.measure import Figure, best_seconds
from benchmarks.shapes import unplanned
from tests.shared import SHARED

DUMP = SHARED / "real" / "torchair" / "moe_61.txt.gz"
SIZES = (10_000, 100_000)
MOST_GROWTH = 15

# Each row is a name, a type and inputs. "in" is the last node of the block before.
Block = list[tuple[str, str, str]]
BLOCKS: dict[str, Block] = {
    "convolutions": [
        ("w", "Const", ""),
        ("v", "Const", ""),
        ("conv", "Conv2D", "in w"),
        ("norm", "BNInferenceD", "conv v"),
        ("relu", "Relu", "norm"),
        ("shape", "Shape", "relu"),
        ("zeros", "Fill", "shape"),
        ("padded", "ConcatD", "in zeros"),
        ("sum", "Add", "relu padded"),
        ("view", "Reshape", "sum v"),
        ("product", "BatchMatMulV2", "view w"),
        ("gate", "Sigmoid", "product"),
        ("gated", "Mul", "product gate"),
        ("out", "Softmax", "gated"),
    ],
    "waits": [
        ("side", "Softmax", "in"),
        ("wait", "Identity", "in ^side"),
        ("view", "Reshape", "wait"),
        ("out", "Softmax", "view"),
    ],
    "one run of views": [("copy", "Identity", "in"), ("out", "Reshape", "copy")],
}


def repeated(block: Block, size: int) -> tk.Graph:
    image = [{"shape": [1, 32, 8, 8], "dtype": "float"}]
    nodes: list[dict[str, Any]] = [{"name": "x", "type": "Data", "outputs": image}]
    for number in range(size // len(block)):
        names = {name: f"block_{number}/{name}" for name, _, _ in block} | {"in": nodes[-1]["name"]}
        names |= {f"^{short}": f"^{name}" for short, name in names.items()}
        for name, kind, inputs in block:
            nodes.append({"name": names[name], "type": kind, "inputs": [*map(names.get, inputs.split())]})
            nodes[-1]["outputs"] = image
    nodes.append({"name": "output", "type": "NetOutput", "inputs": [nodes[-1]["name"]]})
    return tk.Graph.from_dict({"name": "blocks", "nodes": nodes})


def _plan(graph: tk.Graph, **options: Any) -> None:
    plan = tk.plan(graph, prepare="all", **options)
    plan.streams, plan.events  # noqa: B018


def _cpu_ms(work: Callable[..., None], prepare: Callable[[], Any] | None = None) -> float:
    return 1000 * best_seconds(work, prepare, clock=time.process_time)


def _first_plan_ms(graph: tk.Graph, **options: Any) -> float:
    _plan(graph, **options)  # loads the kernels
    return _cpu_ms(partial(_plan, **options), partial(unplanned, graph))


def _label_ms(graph: tk.Graph, pattern: str, **options: Any) -> float:
    labels = (f"label_{number}" for number in count())
    return _cpu_ms(lambda: _plan(graph, labels={pattern: next(labels)}, **options))


def figures() -> Iterator[Figure]:
    if DUMP.is_file():
        yield Figure("Prepare and plan a torchair dump of 61 layers", _first_plan_ms(tk.load(DUMP)), "ms", at_most=100)
    else:
        print("The torchair dump is left out: ../shared is absent.", file=sys.stderr)
    for name, block in BLOCKS.items():
        graphs = [repeated(block, size) for size in SIZES]
        small, large = (_first_plan_ms(graph, chip="Ascend310P") for graph in graphs)
        yield Figure(f"Prepare and plan {SIZES[1]:,} nodes, {name}", large, "ms", at_most=1000)
        yield Figure(f"Time for 10 times the nodes, {name}", large / small, "times", at_most=MOST_GROWTH)
        if name == "convolutions":
            for effect, pattern in (("changes no fusion", "block_1/*"), ("cuts a kernel", "block_1/relu")):
                ms = _label_ms(graphs[1], pattern, chip="Ascend310P")
                yield Figure(f"Replan with a label that {effect}, {SIZES[1]:,} nodes", ms, "ms", at_most=1000)
