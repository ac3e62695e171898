import toolkit as tk
from tests.memory.plans import UNIT, built, by_maker, fused_all_reduce, planned

CHAIN = "data>a>b>c>d>out"
TURNS = {"data": 2, "a": 0, "b": 1, "c": 0, "d": 3}


def kinds(plan):
    return plan.verify()["kind"].tolist()


def test_a_recorded_plan_has_the_files_layout():
    plan = built(CHAIN, TURNS | {"d": 9})
    assert plan.memory.is_recorded and plan.memory.total_bytes == 10 * UNIT
    assert by_maker(plan)["offset"]["d"] == 9 * UNIT and kinds(plan) == []


def test_the_prediction_reads_no_offset():
    plan = built(CHAIN, TURNS | {"d": 9})
    assert plan.memory.predicted_bytes == plan.replan().memory.total_bytes == 4 * UNIT


def test_a_recorded_plan_without_offsets_is_predicted():
    assert not built(CHAIN, {}).memory.is_recorded


def test_graph_json_keeps_the_layout(tmp_path):
    plan = built(CHAIN, TURNS, b={"memory": {"workspace_bytes": [700], "workspace_offsets": [4 * UNIT]}})
    plan.graph.save(tmp_path / "saved.json")
    assert tk.recorded(tk.load(tmp_path / "saved.json")).memory.buffers.equals(plan.memory.buffers)


def test_a_ge_onnx_dump_keeps_sizes_and_workspaces(tmp_path):
    path = tmp_path / "ge_onnx_00001_graph_0_Build.pbtxt"
    path.write_text("""ir_version: 6 graph { name: "g" node { name: "a" op_type: "ge:Relu"
        attribute { name: "output_desc_dtype:0" s: "DT_INT8" type: STRING }
        attribute { name: "output_desc_shape:0" ints: 4 type: INTS }
        attribute { name: "output_desc_size:0" i: 2048 type: INT }
        attribute { name: "output_i" ints: 0 type: INTS }
        attribute { name: "workspace" ints: 2048 type: INTS }
        attribute { name: "workspace_bytes" ints: 1024 type: INTS } } }""")
    buffers = tk.recorded(tk.load(path)).memory.buffers
    assert buffers[["bytes", "offset"]].to_numpy().tolist() == [[2048, 0], [1024, 2048]]


def test_a_buffer_that_is_still_to_be_read_must_not_be_overwritten():
    findings = built("data>a>b>c>d>out a>d", TURNS).verify()
    assert findings[["kind", "node", "other"]].to_numpy().tolist() == [["address", "c", "d"]]


def test_two_streams_that_nothing_orders_must_not_share_an_address():
    edges = "data>a data>b"
    assert kinds(built(edges, {"data": 1, "a": 0, "b": 0})) == []
    assert kinds(built(edges, {"data": 1, "a": 0, "b": 0}, {"b": 1})) == ["address"]


def test_nothing_may_follow_an_output_of_the_model_at_its_address():
    assert "address" in kinds(built("data>a>out a^b^out", {"data": 1, "a": 0, "b": 0}))


def test_ge_refuses_continuous_outputs_of_which_only_the_first_ends():
    plan = tk.plan(fused_all_reduce())
    assert kinds(plan) == []
    findings = plan.replan(labels={"late": "side"}).verify()
    assert findings[["kind", "node", "other"]].to_numpy().tolist() == [["refused", "fused", "late"]]


def test_the_feature_map_and_the_variables_must_fit_the_chip():
    gib = 2**30 // UNIT
    plan = planned("data>a>b>c>d>e>f>out var>a", dict.fromkeys(["a", "b", "c", "d", "e", "var"], 3 * gib))
    assert kinds(plan) == []
    (message,) = plan.replan(chip="Ascend310").verify()["message"]
    assert "6 GiB, and the variables 3 GiB; Ascend310 has at most 8 GiB" in message
