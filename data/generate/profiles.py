"""Profiles as msprof writes them in graph mode, of runs that never happened."""

import csv
import io
import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from toolkit.api.graph import Graph
from toolkit.api.plan import Plan
from toolkit.api.planning import plan
from toolkit.data.generate.net import Net
from toolkit.graph import engines

ITERATIONS = 5
FIRST_START_NS = 1_700_000_000 * 10**9
LAUNCH_GAP_NS, EVENT_NS, ITERATION_GAP_NS = 100, 2_200, 150_000
WARM_UP = 1.25
_COLLECTIVES = {"HcomAllReduce": "hcom_allReduce_", "HcomAllToAll": "hcom_alltoall_"}
_OP_HEADER = (
    *("Device_id", "Model Name", "Model ID", "Task ID", "Stream ID", "Infer ID", "Op Name", "OP Type", "Task Type"),
    *("Task Start Time(us)", "Task Duration(us)", "Block Dim", "Mix Block Dim"),
)
_STEP_HEADER = (
    *("Device_id", "Iteration ID", "FP Start(us)", "BP End(us)", "Iteration End(us)", "Iteration Time(us)"),
    *("FP to BP Time(us)", "Iteration Refresh(us)", "Data Aug Bound(us)", "Model ID"),
)


class Span(NamedTuple):
    start: int
    end: int


def _us(nanoseconds: int) -> str:
    return f"{nanoseconds // 1000}.{nanoseconds % 1000:03}"


def _csv(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


class Run:
    """A few iterations of a graph's default plan, with durations scattered around the nodes' costs.

    It does not use `Plan.simulate`, which would then agree with the profile by construction.
    """

    def __init__(self, net: Net) -> None:
        self.net, self.given = net, {node["name"]: node for node in net.nodes}
        self.plan: Plan = plan(Graph.from_dict(net.to_dict()))
        self.nodes = self.plan.nodes.dropna(subset="stream").set_index("name").to_dict("index")
        self.iterations: list[dict[Any, Span]] = []
        rng, start = random.Random(net.name), FIRST_START_NS
        for iteration in range(ITERATIONS):
            self.iterations.append(self._iteration(rng, start, 1 if iteration else WARM_UP))
            start = max(span.end for span in self.iterations[-1].values()) + ITERATION_GAP_NS

    def _iteration(self, rng: random.Random, begin: int, slowdown: float) -> dict[Any, Span]:
        spans: dict[Any, Span] = {}
        free_at: dict[int, int] = {}
        events = self.plan.events[["sender", "receiver"]].values.tolist()
        for name, node in self.nodes.items():
            waits = (spans[sender].end + EVENT_NS for sender, receiver in events if receiver == name)
            start = max([free_at.get(node["stream"], begin), *waits])
            duration = round(self.given[name]["cost"]["us"] * 1000 * slowdown * (0.97 + 0.06 * rng.random()))
            spans[name] = Span(start, start + duration)
            free_at[node["stream"]] = start + duration + LAUNCH_GAP_NS * (duration > 0)
        return spans

    def _op_rows(self) -> Iterator[Sequence[Any]]:
        yield _OP_HEADER
        collectives = count()
        for iteration, spans in enumerate(self.iterations, 1):
            task_ids = {
                name: task for task, name in enumerate(name for name in spans if self.given[name]["cost"]["us"])
            }
            for name in sorted(task_ids, key=lambda name: spans[name].start):
                node, cost, (start, end) = self.nodes[name], self.given[name]["cost"], spans[name]
                if node["engine"] == engines.HCCL:
                    # msprof names a collective by its kind, group, running index and iteration, and gives no stream.
                    kind = _COLLECTIVES[node["type"]]
                    task = ["N/A", "N/A", iteration, f"{kind}_503_{next(collectives)}_{iteration}", kind, "HCCL"]
                else:
                    core = "AI_CORE" if "cube" in cost else "AI_VECTOR_CORE" if "vector" in cost else "AI_CPU"
                    task = [task_ids[name], node["physical_stream"], iteration, name, node["type"], core]
                yield [
                    0,
                    self.net.name,
                    1,
                    *task,
                    _us(start),
                    _us(end - start),
                    cost.get("cube", cost.get("vector", 0)),
                    0,
                ]

    def op_summary(self) -> str:
        return _csv(self._op_rows())

    def step_trace(self) -> str:
        points = self.plan.profiling_points
        fp, bp = (points[points["kind"] == kind].iloc[0] for kind in ("fp", "bp"))
        reduces = points.loc[points["kind"] == "all_reduce", "node"].tolist()
        rows: list[Sequence[Any]] = [_STEP_HEADER + ("Reduce Start(us)", "Reduce Duration(us)") * len(reduces)]
        previous_end = None
        for iteration, spans in enumerate(self.iterations, 1):
            # The automatic backward point is the wait before the last all-reduce.
            forward, backward = spans[fp["node"]].start, spans[bp["via"]].end + EVENT_NS
            begin, end = min(span.start for span in spans.values()), max(span.end for span in spans.values())
            times = map(_us, (forward, backward, end, end - begin, backward - forward, end - backward))
            waited = "N/A" if previous_end is None else _us(forward - previous_end)
            pairs = (_us(time) for name in reduces for time in (spans[name].start, spans[name].end - spans[name].start))
            rows.append([0, iteration, *times, waited, 1, *pairs])
            previous_end = end
        return _csv(rows)
