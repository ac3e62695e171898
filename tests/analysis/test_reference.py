"""The simulator against the reference model."""

import json

import pytest

import toolkit as tk
from tests.analysis.plans import PLAIN, on_streams, random_costed_graph, random_streams
from tests.shared import SHARED, needs_shared, reference

pytestmark = needs_shared
CORPUS = sorted((SHARED / "corpus" / "graphs").glob("*.json"))


def assert_same_as_reference(graph, plan, streams, device=None):
    model, device = reference("makespan"), device or PLAIN
    units = {pool: getattr(device, pool) for pool in model["DEVICE"].units}
    chip = model["Device"](units, round(device.sync_us * 1000))
    tasks = model["read_tasks"](graph, chip)
    expected = model["timeline"](tasks, model["read_streams"](tasks, streams), chip)
    # The reference ignores the stream of a free node, so those get none here.
    is_task = {node["name"]: node["cost"]["us"] >= 0.0005 for node in graph["nodes"]}
    run = on_streams(plan, {name: stream for name, stream in streams.items() if is_task[name]}).simulate(device=device)
    assert list(zip(run.bars.start_ns.tolist(), run.bars.finish_ns.tolist(), strict=True)) == expected
    assert run.makespan_us == max((finish for _, finish in expected), default=0) / 1000
    assert run.lower_bound_us == model["lower_bound"](tasks, chip) / 1000
    return run


def test_random_graphs_and_assignments_match_to_the_nanosecond():
    with_joins = 0
    for seed in range(1000):
        graph = random_costed_graph(seed)
        device = tk.Device(cube=8, vector=20, aicpu=1, link=2, sync_us=seed % 4) if seed % 3 == 0 else None
        run = assert_same_as_reference(graph, tk.plan(tk.Graph.from_dict(graph)), random_streams(graph, seed), device)
        with_joins += run.data.tasks.is_join.any()
    assert with_joins > 50


@pytest.mark.parametrize("path", CORPUS, ids=lambda path: path.stem)
def test_the_corpus_matches_under_each_of_ges_assignments(path):
    graph, plan = json.loads(path.read_text()), tk.plan(path)
    for case in json.loads((SHARED / "corpus" / "ge_modes.json").read_text())[path.name].values():
        run = assert_same_as_reference(graph, plan, case["assignment"])
        assert run.makespan_us == case["makespan_us"]
