"""Each rewrite, on the smallest graph that shows it."""

import pytest

import toolkit as tk
from tests.prepare.helpers import inputs_of, kernels, model, model_dict, own_kernels, prepared, rules, shaped

ON_910B = {"chip": "Ascend910B"}
ON_310B = {"chip": "Ascend310B4"}
MATRIX = [32, 32]


def test_a_node_that_reads_only_constants_is_folded():
    plan = prepared("a=Softmax(v); b=Softmax(a); c=Pack(x, b); out=NetOutput(c)")
    assert kernels(plan) == ["c"]
    assert plan.nodes.set_index("name")["type"]["b"] == "Const"
    assert [rules(plan)[name] for name in "vab"] == ["unused_constant", "folded", "folded"]


@pytest.mark.parametrize("kind", ["RandomUniform", "HcomAllReduce", "Cmo", "DropOutGenMask", "GetNext"])
def test_an_operator_with_an_effect_is_never_folded(kind):
    assert kernels(prepared(f"a={kind}(v); out=NetOutput(a)")) == ["a"]


def test_a_node_can_ask_not_to_be_folded():
    plan = prepared("a=Softmax(v); out=NetOutput(a)", a={"attrs": {"_do_not_constant_folding": True}})
    assert kernels(plan) == ["a"]


def test_a_folded_shape_keeps_a_control_edge_from_its_tensor():
    plan = prepared("a=Softmax(x); s=Shape(a); f=Fill(s); b=Pack(y, f); out=NetOutput(b)")
    assert inputs_of(plan, "f") == ["^a"]
    assert rules(plan)["s"] == "shape_folded"


def test_an_unknown_shape_is_not_folded():
    assert rules(prepared("s=Shape(x); out=NetOutput(s)", x=shaped(-1, 4)))["s"] == "kept"


def test_readers_of_an_identity_inherit_its_waits():
    plan = prepared("a=Softmax(x); i=Identity(y, ^a); j=Identity(i); b=Softmax(j); out=NetOutput(b)")
    assert inputs_of(plan, "b") == ["y", "^a"]


def test_a_wait_on_the_constant_input_of_a_view_is_kept():
    plan = prepared("a=Softmax(x); k=Const(^a); r=Reshape(y, k); b=Softmax(r); out=NetOutput(b)")
    assert inputs_of(plan, "b") == ["y", "^a"]


def test_an_identity_at_the_border_of_a_subgraph_stays():
    body = model_dict("i=Identity(p); s=Softmax(i); j=Identity(s); t=Softmax(j); end=NetOutput(t)", name="body")
    body["nodes"][0]["attrs"] = {"_parent_node_index": 0}
    plan = prepared("call=PartitionedCall(x); out=NetOutput(call)", call={"subgraphs": [body]})
    assert (rules(plan)["i"], rules(plan)["j"]) == ("kept", "no_op")


def test_dropout_stays_in_training():
    text = "d=Dropout(x); out=NetOutput(d)"
    assert kernels(prepared(text)) == []
    assert kernels(prepared(text, {"training": True})) == ["d"]


def test_what_no_output_needs_is_pruned():
    plan = prepared("a=Softmax(x); b=Softmax(x); c=Softmax(y); d=Softmax(x); out=NetOutput(a, ^d)")
    assert kernels(plan) == ["a", "d"]
    assert rules(plan)["y"] == "kept"


def test_a_graph_without_an_output_node_is_not_pruned():
    assert kernels(prepared("a=Softmax(x); b=Softmax(x)")) == ["a", "b"]


def test_a_convolution_absorbs_a_batch_norm_and_takes_three_more():
    text = "c=Conv2D(x, w); n=BNInferenceD(c, v); a=Relu(n); b=Add(a, y); d=Relu(b); e=Tanh(d); out=NetOutput(e)"
    plan = prepared(text)
    assert own_kernels(plan) == ["c+n+a+b+d", "e"]
    assert [name.split("_")[0] for name in inputs_of(plan, "c")] == ["trans", "w", "v", "trans"]
    assert own_kernels(prepared(text, ON_910B)) == ["b+d+e", "c+n+a"]


def test_the_convolution_at_the_first_input_takes_the_sum():
    assert own_kernels(prepared("c=Conv2D(x, w); d=Conv2D(x, w); a=Add(d, c); out=NetOutput(a)")) == ["c", "d+a"]


def test_a_tail_stops_before_it_would_close_a_cycle():
    plan = prepared("c=Conv2D(x, w); r=Relu(c); s=Softmax(y, ^c); a=Add(r, s); out=NetOutput(a)")
    assert own_kernels(plan) == ["a", "c+r", "s"]


def test_only_the_310b_fuses_a_swish_into_a_convolution():
    text = "c=Conv2D(x, w); s=Sigmoid(c); m=Mul(c, s); out=NetOutput(m)"
    assert own_kernels(prepared(text, ON_310B)) == ["c+s+m"]
    assert own_kernels(prepared(text)) == ["c", "s+m"]


def test_a_product_takes_a_bias_and_one_activation():
    plan = prepared("m=MatMul(x, y); b=Add(m, v); r=Relu(b); q=Relu(r); out=NetOutput(q)", ON_910B, shape=MATRIX)
    assert kernels(plan) == ["m+b+r", "q"]


def test_a_transpose_becomes_a_flag_on_newer_chips():
    text = "t=Transpose(y); m=MatMul(x, t); out=NetOutput(m)"
    shapes = {"shape": [8, 16], "y": shaped(16, 8)}
    plan = prepared(text, ON_910B, **shapes)
    assert inputs_of(plan, "m") == ["x", "y"]
    assert plan.schedule.graph.attr_of(plan.schedule.names.find("m"), "transpose_x2") is True
    assert "t" in kernels(prepared(text, **shapes))


def test_a_transpose_of_other_axes_stays():
    text = "t=Transpose(y); m=BatchMatMul(x, t); out=NetOutput(m)"
    assert "t" in kernels(prepared(text, ON_910B, shape=[4, 4, 4], t={"attrs": {"perm": [1, 0, 2]}}))
    assert "t" not in kernels(prepared(text, ON_910B, shape=[4, 4, 4], t={"attrs": {"perm": [0, 2, 1]}}))


def test_float_inputs_and_outputs_are_cast():
    plan = prepared("a=Softmax(x); b=Softmax(x); out=NetOutput(a, b)", dtype="float")
    assert kernels(plan) == ["Cast", "Cast", "Cast", "a", "b"]
    assert plan.schedule.graph.outputs(plan.schedule.names.find("a"))[0].dtype == "float16"


def test_a_model_with_its_own_casts_gets_no_more():
    text = "c=Cast(x); a=Softmax(c); d=Cast(a); out=NetOutput(d)"
    assert kernels(prepared(text, x=shaped(4, dtype="float"), d=shaped(4, dtype="float"))) == ["a", "c", "d"]


def test_readers_that_want_one_layout_share_a_conversion():
    plan = prepared("c=Conv2D(x, w); d=Conv2D(x, w); j=ConcatD(c, d); out=NetOutput(j)")
    assert kernels(plan).count("TransData") == 2
    tensor = plan.schedule.graph.outputs(plan.schedule.names.find("c"))[0]
    assert (tensor.shape, tensor.format, tensor.logical_shape) == ((1, 2, 8, 8, 16), "NC1HWC0", (1, 32, 8, 8))


def test_an_old_chip_joins_ragged_channels_in_the_plain_layout():
    text = "c=Conv2D(x, w); d=Conv2D(x, w); j=ConcatD(c, d); out=NetOutput(j)"
    assert kernels(prepared(text, shape=[1, 8, 8, 8])).count("TransData") == 3
    assert kernels(prepared(text, ON_310B, shape=[1, 8, 8, 8])).count("TransData") == 2


def test_from_an_image_to_tiles_takes_two_conversions():
    text = "c=Conv2D(x, w); m=BatchMatMul(c, w); out=NetOutput(m)"
    assert kernels(prepared(text)).count("TransData") == 4
    assert kernels(prepared(text, ON_910B)).count("TransData") == 2


def test_the_reader_of_a_view_keeps_its_shape():
    plan = prepared("r=Reshape(x, v); m=MatMul(r, y); out=NetOutput(m)", ON_910B, shape=MATRIX, x=shaped(4, 8, 32))
    assert inputs_of(plan, "m") == ["x", "y"]
    assert plan.schedule.graph.own_inputs(plan.schedule.names.find("m"))[0].shape == (32, 32)


def test_nothing_with_an_unknown_shape_is_fused_or_removed():
    plan = prepared("r=Reshape(x, v); a=Relu(r); b=Relu(a); out=NetOutput(b)", shape=[-1, 4])
    assert {rules(plan)[name] for name in "rab"} == {"kept"}


def test_a_chain_takes_a_node_only_with_all_its_readers():
    plan = prepared("a=Abs(x); b=Neg(a); c=Exp(b); d=Mul(b, c); s=Softmax(a); out=NetOutput(d, s)")
    assert kernels(plan) == ["a", "b+c+d", "s"]


def test_a_chain_has_at_most_28_members():
    lines = [f"n{number + 1}=Abs(n{number})" for number in range(30)]
    assert sorted(kernel.count("+") + 1 for kernel in kernels(prepared(";".join(lines)))) == [2, 28]


def test_chains_can_be_switched_off():
    assert kernels(prepared("a=Abs(x); b=Neg(a); out=NetOutput(b)", {"chain_fusion": False})) == ["a", "b"]


def test_an_operator_on_ai_cpu_is_not_fused():
    plan = prepared("a=Abs(x); b=Tanh(a); out=NetOutput(b)", ON_910B, dtype="int64")
    assert plan.nodes.set_index("name")["engine"][["a", "b"]].tolist() == ["AIcoreEngine", "DNN_VM_AICPU_ASCEND"]


def test_prefetches_get_a_stream_of_their_own():
    nodes = prepared("a=Softmax(x); p=Cmo(y); out=NetOutput(a, ^p)").nodes.set_index("name")
    assert nodes["label"]["p"] == "g_Cmo"
    assert nodes["stream"]["p"] != nodes["stream"]["a"]


@pytest.mark.parametrize(
    ("kind", "lengths", "sink", "dynamic"),
    [
        ("IncreFlashAttention", "y", False, True),
        ("IncreFlashAttention", "y", True, False),
        ("IncreFlashAttention", "v", False, False),
        ("PromptFlashAttention", "y", True, True),
    ],
)
def test_tiling_that_needs_a_value_makes_a_node_dynamic(kind, lengths, sink, dynamic):
    plan = prepared(f"a={kind}(x, x, x, x, x, {lengths}); out=NetOutput(a)", {"tiling_sink": sink})
    assert plan.nodes.set_index("name")["dynamic"]["a"] == dynamic


def test_the_ss928_casts_on_ai_cpu_and_clears_its_padding():
    plan = prepared("m=MatMul(x, w); out=NetOutput(m)", {"chip": "OPTG"}, shape=[1, 8], dtype="float")
    assert kernels(plan) == ["AtomicAddrClean", "CacheUpdate", "Cast", "Cast", "TransData", "TransData", "m"]
    assert (len(plan.streams), len(plan.events)) == (2, 2)


def test_level_o1_fuses_and_prunes_nothing():
    plan = prepared("c=Conv2D(x, w); r=Relu(c); i=Identity(r); dead=Abs(y); out=NetOutput(i)", {"oo_level": "O1"})
    assert own_kernels(plan) == ["c", "dead", "i", "r"]


@pytest.mark.parametrize(
    ("kind", "dtype", "chip", "engine"),
    [
        ("Sub", "double", "Ascend910B", "DNN_VM_AICPU_ASCEND"),
        ("Sub", "int64", "Ascend910B", "AIcoreEngine"),
        ("Sub", "double", "Ascend310P", "AIcoreEngine"),
        ("MyOwnOperator", "double", "Ascend910B", "AIcoreEngine"),
        ("CropAndResize", "float16", "Ascend910B", "DNN_VM_AICPU_ASCEND"),
        ("CropAndResize", "float16", "Ascend950", "AIcoreEngine"),
        ("Cholesky", "float", "Ascend910B", "AIcoreEngine"),
        ("Cast", "int64", "Ascend310", "DNN_VM_AICPU_ASCEND"),
    ],
)
def test_the_engine_depends_on_chip_and_data_type(kind, dtype, chip, engine):
    plan = tk.plan(model(f"a={kind}(x)", dtype=dtype), chip=chip)
    assert plan.nodes.set_index("name")["engine"]["a"] == engine
