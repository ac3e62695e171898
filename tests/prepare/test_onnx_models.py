"""ONNX models are prepared by default."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import toolkit as tk
from tests.prepare.helpers import kernels, own_kernels

WEIGHT = numpy_helper.from_array(np.ones((16, 16, 1, 1), np.float32), "w")


def saved(folder, nodes, batch=1, ends=("y",)):
    def value(name):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [batch, 16, 8, 8])

    made = [helper.make_node(kind, inputs.split(), outputs.split(), name) for name, kind, inputs, outputs in nodes]
    graph = helper.make_graph(made, "net", [value("x")], list(map(value, ends)), [WEIGHT])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)]), folder / "net.onnx")
    return folder / "net.onnx"


BLOCK = [("conv", "Conv", "x w", "a"), ("relu", "Relu", "a", "b"), ("flat", "Identity", "b", "y")]


def test_a_model_gets_the_types_and_kernels_of_its_build(tmp_path):
    plan = tk.plan(saved(tmp_path, BLOCK))
    assert kernels(plan) == ["Cast", "Cast", "TransData", "TransData", "conv+relu"]
    assert plan.nodes.set_index("name")["type"]["conv"] == "Conv2D"
    assert plan.simulate({"Conv": 9}).makespan_us == plan.simulate({"Conv2D": 9}).makespan_us


def test_a_prepared_plan_says_that_it_is_approximate_and_offers_the_graph_as_it_stands(tmp_path):
    plan = tk.plan(saved(tmp_path, BLOCK))
    for sentences in (plan.notes["message"], plan.simulate().caveats):
        (approximate,) = (sentence for sentence in sentences if "approximate" in sentence)
        assert 'prepare="none"' in approximate
    assert kernels(plan.replan(prepare="none")) == ["conv", "flat", "relu"]


def test_a_shared_weight_makes_no_second_stream(tmp_path):
    nodes = [("copy", "Identity", "w", "k"), ("one", "Conv", "x w", "a"), ("two", "Conv", "a k", "y")]
    assert len(tk.plan(saved(tmp_path, nodes)).streams) == 1


@pytest.mark.parametrize("training", [False, True])
def test_an_unread_mask_makes_nothing_dynamic(tmp_path, training):
    plan = tk.plan(saved(tmp_path, [("drop", "Dropout", "x", "a mask"), ("relu", "Relu", "a", "y")]), training=training)
    assert not plan.nodes["dynamic"].any()


def test_an_operator_that_nothing_reads_still_runs(tmp_path):
    assert "unread" in kernels(tk.plan(saved(tmp_path, [*BLOCK, ("unread", "Softmax", "x", "z")])))


def test_each_gear_is_prepared_as_the_model_of_that_size(tmp_path):
    path = saved(tmp_path, BLOCK, batch="batch")
    geared = tk.plan(tk.load(path, gears=[[1], [4]]))
    fixed = tk.plan(tk.load(path, input_shapes={"x": [4, 16, 8, 8]}))
    own_nodes = geared.nodes.query("graph == 'Batch_1' and not type.str.match('Label|StreamActive')")
    assert own_nodes["type"].tolist() == fixed.nodes["type"].tolist()
    assert "Cast" not in set(geared.nodes.query("graph == 'net'")["type"])
    assert 0 <= geared.simulate(gear=[4]).makespan_us - fixed.simulate().makespan_us < 10


def test_a_name_from_the_file_stands_for_the_operator_in_every_gear(tmp_path):
    graph = tk.load(saved(tmp_path, BLOCK, batch="batch"), gears=[[1], [4]])
    labelled = tk.plan(graph, labels={"conv": "side"}).nodes.query("label == 'side'")
    assert set(labelled["graph"]) == {"Batch_0", "Batch_1"}
    for gear in (1, 4):
        timeline = tk.plan(graph).simulate(overrides={"conv": 500}, gear=gear).timeline
        assert timeline["duration_us"].tolist().count(500) == 1


def test_a_dynamic_plan_can_be_costed_at_one_size(tmp_path):
    plan = tk.plan(saved(tmp_path, BLOCK, batch="batch"))
    small, large = (plan.simulate(input_shapes={"x": [size, 16, 8, 8]}) for size in (1, 4096))
    assert own_kernels(plan).count("conv") == 1
    assert (large.timeline["duration_us"] > small.timeline["duration_us"]).all()


def test_a_prepared_graph_is_not_prepared_again(tmp_path):
    tail = [(f"t{number}", "Tanh", f"k{number}", f"k{number + 1}") for number in range(5)]
    plan = tk.plan(saved(tmp_path, [("conv", "Conv", "x w", "k0"), *tail], ends=["k5"]), chip="310P")
    plan.partitioned_graph.save(tmp_path / "prepared.json")
    for graph in (plan.partitioned_graph, tk.load(tmp_path / "prepared.json")):
        assert kernels(tk.plan(graph, chip="310P")) == kernels(plan)
