"""The prediction against GE's own assigner, and the recorded layouts of real files."""

import gzip
import json

import pytest

import toolkit as tk
from tests.shared import SHARED, needs_shared

pytestmark = needs_shared
_FIGURES = SHARED / "oracle" / "memory.json"
EXPECTED = json.loads(_FIGURES.read_text()) if _FIGURES.exists() else {}
FILES = [name for name in EXPECTED if (SHARED / "real" / name).exists()]
SAMPLES = [name for name in EXPECTED if name.startswith("sample:")]


def load(name):
    return tk.samples.load(name.removeprefix("sample:")) if name in SAMPLES else tk.load(SHARED / "real" / name)


def test_random_graphs_get_the_size_that_ge_gives_them():
    with gzip.open(SHARED / "oracle" / "memory.jsonl.gz") as lines:
        cases = list(map(json.loads, lines))
    ratios = [tk.plan(tk.Graph.from_dict(case["graph"])).memory.total_bytes / case["bytes"] for case in cases]
    assert ratios.count(1) >= 0.9 * len(cases)
    assert min(ratios) >= 0.88 and max(ratios) <= 1.10


@pytest.mark.parametrize("name", FILES)
def test_a_real_file_has_its_recorded_size_and_a_safe_layout(name):
    expected = EXPECTED[name]
    plan = tk.recorded(load(name))
    memory = plan.memory
    assert (memory.total_bytes, len(memory.buffers)) == (expected["layout_end"], expected["buffers"])
    assert (memory.peak_bytes, memory.peak_node) == (expected["peak"], expected["peak_node"])
    assert memory.buffers["at_peak"].sum() == expected["live_at_peak"]
    assert plan.verify().empty
    predicted = plan.replan(**expected.get("modes_planned_with", {})).memory
    assert predicted.total_bytes == pytest.approx(expected["current_ge"], rel=0.01)


@pytest.mark.parametrize("name", [name for name in FILES + SAMPLES if "current_ge_by_mode" in EXPECTED[name]])
def test_each_mode_costs_what_it_costs_in_ge(name):
    default = tk.plan(load(name), **EXPECTED[name].get("modes_planned_with", {}))
    refused = []
    for mode, size in EXPECTED[name]["current_ge_by_mode"].items():
        plan = default if mode == "default" else default.replan(multi_stream_mode=mode)
        assert plan.memory.total_bytes == pytest.approx(size, rel=0.08)
        if "refused" in plan.verify()["kind"].tolist():
            refused.append(mode)
    assert refused == (["LoadBalance:4", "LoadBalance:8", "MainStream:4", "MainStream:8"] if "ncf" in name else [])


def test_a_damaged_layout_is_found():
    graph = load("ge_proto/resnet50_build.txt")
    first, second = tk.recorded(graph).memory.buffers.query("at_peak and kind == 'shared'").iloc[:2].to_dict("records")
    document = graph.to_dict()
    node = next(node for node in document["nodes"] if node["name"] == second["maker"])
    node["memory"]["output_offsets"][second["port"]] = first["offset"]
    assert set(tk.recorded(tk.Graph.from_dict(document)).verify()["kind"]) == {"address"}


@pytest.mark.parametrize("name", ["decoder_static.txt.gz", "moe_stream.txt.gz"])
def test_a_torchair_graph_has_a_size(name):
    memory = tk.plan(tk.load(SHARED / "real" / "torchair" / name)).memory
    assert 0 < memory.total_bytes < memory.buffers["bytes"].sum()
