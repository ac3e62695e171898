import numpy as np
import pytest

import toolkit as tk
from tests.graphs import graph_of
from tests.memory.plans import UNIT, by_maker, planned, random_graph, sized, tensor
from toolkit.pipeline.memory import prediction
from toolkit.pipeline.memory.blocks import fill_blocks, turns_of
from toolkit.pipeline.memory.buffers import find_buffers
from toolkit.pipeline.memory.lives import find_crossings, find_lives


def test_a_chain_takes_turns_between_two_blocks():
    plan = planned("data>a>b>c>d>e>out")
    block = by_maker(plan)["block"]
    assert block["a"] == block["c"] != block["b"] == block["d"]
    assert plan.memory.total_bytes == 4 * UNIT
    assert by_maker(plan)["kind"][["data", "a", "e"]].tolist() == ["input", "shared", "output"]


def test_a_size_is_padded_and_aligned_except_on_ai_cpu():
    full = {"outputs": [{"shape": [UNIT], "dtype": "int8"}]}
    sizes = by_maker(planned("data>a>cpu>out", a=full, cpu=full))["bytes"]
    assert (sizes["a"], sizes["cpu"]) == (2 * UNIT, UNIT)


def test_constants_and_variables_are_outside_with_their_aliases():
    plan = planned("var>update>a>out const>update", update={"type": "AssignAdd"})
    assert by_maker(plan).index.tolist() == ["a"]


def test_an_alias_keeps_its_inputs_buffer_alive():
    buffers = by_maker(planned("data>a>reshape>b>out"))
    assert "reshape" not in buffers.index and buffers["last_reader"]["a"] == "b"


def test_an_output_with_the_name_of_an_input_is_written_in_place():
    names = {"_input_name_key": ["x", "var"], "_input_name_value": [0, 1]}
    names |= {"_output_name_key": ["var"], "_output_name_value": [0]}
    buffers = by_maker(planned("data>scatter>b>out data>a>scatter", scatter={"attrs": names}))
    assert "scatter" not in buffers.index and buffers["last_reader"]["a"] == "b"


def test_the_inputs_of_a_concat_without_a_task_are_parts_of_one_buffer():
    concat = {"attrs": {"_output_reuse_input": True, "_no_padding_continuous_input": True}}
    buffers = by_maker(planned("data>a>join>c>out data>b>join", {"join": 2}, join=concat))
    assert buffers.index.tolist() == ["data", "a", "c"] and buffers["bytes"]["a"] == 2 * UNIT


def test_small_blocks_nest_in_an_idle_large_one():
    plan = planned("data>big>a>b>d>e>out a>c>d", {"big": 8, "a": 2, "b": 3, "c": 4})
    block = by_maker(plan)["block"]
    assert block["big"] == block["b"] == block["c"]


def test_a_reader_on_a_stream_that_never_reports_back_holds_the_buffer_for_ever():
    plan = planned("data>a>b>c>d>out a>watch", side="watch")
    held = by_maker(plan).loc["a"]
    assert held["never_freed"] and held["kept_by"] == "watch"
    assert plan.memory.total_bytes > planned("data>a>b>c>d>out a>watch").memory.total_bytes


def test_an_edge_back_ends_the_life():
    plan = planned("data>a>b>c>d>e>out a>watch^d", side="watch")
    held = by_maker(plan).loc["a"]
    assert not held["never_freed"] and plan.nodes["name"][held["end"]] == "d"


def test_a_detour_with_nothing_beside_it_counts_as_on_the_stream_that_it_left():
    chain = "data>a>b>c>d>e>f>out"
    assert planned(chain, side="c d").memory.total_bytes == planned(chain).memory.total_bytes


def test_workspaces_count_but_not_those_of_a_cleaner():
    scratch = {"memory": {"workspace_bytes": [3 * UNIT, 0]}}
    plan = planned("data>a>out clean^a", a=scratch, clean=scratch | {"type": "MemSet", "outputs": []})
    assert plan.memory.buffers.query("workspace")[["maker", "bytes"]].to_numpy().tolist() == [["a", 3 * UNIT]]


@pytest.mark.parametrize(
    ("attrs", "kind"),
    [
        ({"no_reuse_mem_flag": True}, "reserved"),
        ({"is_atomic_node": True, "atomic_output_index": [0]}, "atomic"),
        ({"is_atomic_node": True, "atomic_output_index": [0], "need_gentask_atomic": True}, "shared"),
        ({"is_atomic_node": True, "atomic_output_index": "0", "workspace_reuse_flag": 3}, "shared"),
    ],
)
def test_attributes_can_keep_a_buffer_to_itself(attrs, kind):
    assert by_maker(planned("data>a>b>out", a={"attrs": attrs}))["kind"]["a"] == kind


def test_a_chip_with_cache_operations_takes_the_block_freed_first():
    plan = planned("data>a>c>d>e>out data>b>c")
    turns = turns_of(find_buffers(plan.schedule), find_lives(plan.schedule))
    makers = plan.schedule.names.of(turns.maker)
    for oldest_first, taken in ((False, "b"), (True, "a")):
        block = dict(zip(makers, fill_blocks(turns, (np.zeros_like(turns.maker),), oldest_first, 100), strict=True))
        assert block["d"] == block[taken]


def test_a_body_works_in_its_owners_inputs_and_outputs():
    def body(name):
        return sized(f"data_{name}>{name}>out_{name}", **{f"data_{name}": {"attrs": {"_parent_node_index": 0}}})

    bodies = [body(name) | {"name": name} for name in ("then", "else")]
    buffers = by_maker(planned("data>a>branch>b>out", branch={"type": "If", "subgraphs": bodies}))
    assert len(buffers) == 4 and buffers["last_reader"]["a"] in ("then", "else")


def test_a_dynamic_graph_has_no_size_but_its_static_parts_do():
    memory = tk.plan(tk.samples.load("recommender")).memory
    assert (memory.total_bytes, memory.peak_node) == (None, None) and "run time" in memory.reason
    assert len(memory.models) and (memory.models["total_bytes"] >= memory.models["peak_bytes"]).all()


def test_a_graph_without_shapes_has_no_size():
    memory = tk.plan(graph_of("data>a>b>out")).memory
    assert memory.total_bytes is None and "shapes" in memory.reason and "shapes" in repr(memory)


def test_gears_share_the_memory_of_the_largest(tmp_path):
    import onnx
    from onnx import helper

    def value(name):
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", 4096])

    nodes = [helper.make_node("Softmax", [old], [new], name=new) for old, new in zip("xabc", "abcy", strict=True)]
    path = tmp_path / "model.onnx"
    onnx.save(helper.make_model(helper.make_graph(nodes, "g", [value("x")], [value("y")])), path)
    alone = tk.plan(tk.load(path, input_shapes={"x": [8, 4096]})).memory.total_bytes
    geared = tk.plan(tk.load(path, gears=[[4], [6], [8]])).memory.total_bytes
    assert alone <= geared <= alone + 4 * UNIT


def test_past_the_budget_the_size_is_a_marked_estimate(monkeypatch):
    exact = tk.plan(random_graph(1)).memory
    monkeypatch.setattr(prediction, "STEP_BUDGET", 3)
    rough = tk.plan(random_graph(1)).memory
    assert rough.is_estimate and not exact.is_estimate and "estimate" in repr(rough)
    assert 0.7 < rough.total_bytes / exact.total_bytes < 1.7
    assert np.isnan(rough.data.times(exact.data))


def test_planning_and_verifying_do_not_work_out_the_memory():
    plan = tk.plan(random_graph(0))
    assert plan.verify().empty and not plan.schedule.has_derived(find_buffers)


def test_an_absurd_shape_does_not_overflow():
    plan = planned("data>a>b>out", a={"outputs": [tensor(1) | {"shape": [2**62, 2**62]}]})
    assert plan.memory.total_bytes > 2**40


@pytest.mark.parametrize("seed", range(25))
def test_the_size_lies_between_what_is_needed_and_no_reuse(seed):
    memory = tk.plan(random_graph(seed, labels=seed % 4)).memory
    buffers = memory.buffers
    assert memory.live_bytes["needed_bytes"].max() <= memory.total_bytes <= buffers["bytes"].sum()
    assert buffers["charged_bytes"].sum() == memory.total_bytes
    assert buffers.query("at_peak")["bytes"].sum() == memory.peak_bytes


@pytest.mark.parametrize("labels", [3, 70])
def test_the_first_node_that_waits_is_found_over_any_number_of_streams(labels):
    import networkx as nx

    crossings = find_crossings(tk.plan(random_graph(labels, 200, labels)).schedule)
    stream = crossings.stream
    order = nx.DiGraph(list(zip(crossings.src.tolist(), crossings.dst.tolist(), strict=True)))
    for each in set(stream.tolist()):
        nx.add_path(order, np.flatnonzero(stream == each).tolist())
    nodes = np.arange(len(stream), dtype=np.int32)
    asked = np.roll(stream, -9)
    first = crossings.first_after(nodes, asked)
    for node in nodes[asked != stream].tolist():
        later = [other for other in nx.descendants(order, node) if stream[other] == asked[node]]
        assert first[node] == min(later) if later else first[node] > len(stream)
