"""Programs that name the input's nodes find the kernels that those became."""

import pytest

import toolkit as tk
from tests.graphs import graph_of
from tests.prepare.helpers import model, model_dict, own_kernels, prepared
from toolkit.pipeline.prepare import stages
from toolkit.ui.cli import main

BLOCK = "c=Conv2D(x, w); n=BNInferenceD(c, v); r=Relu(n); i=Identity(r); s=Softmax(i); out=NetOutput(s)"


def column(plan, name):
    return plan.nodes.set_index("name")[name]


def cost_of(plan, name, *costs, **keywords):
    return plan.simulate(*costs, **keywords).timeline.set_index("name")["duration_us"][name]


def test_the_table_says_what_became_of_each_node():
    table = prepared(BLOCK).rewrites.set_index("name")
    assert table["outcome"][["c", "n", "r", "i"]].tolist() == ["kept", "fused", "fused", "removed"]
    assert table["into"][["c", "n", "r", "i"]].tolist() == ["c", "c", "c", None]
    assert table[table["outcome"] == "inserted"]["type"].tolist() == ["TransData", "TransData"]
    assert tk.plan(model(BLOCK)).rewrites.empty


def test_members_come_as_columns_with_types_and_outputs():
    schedule = prepared(BLOCK).schedule
    assert schedule.members.type.decode().tolist() == ["Conv2D", "BNInferenceD", "Relu"]
    assert set(schedule.names.of(schedule.members.kernel)) == {"c"}
    assert [tensor.format for tensor in schedule.members.output.decode()] == ["NC1HWC0", "", "NC1HWC0"]


def test_explain_says_what_became_of_a_node():
    plan = prepared(BLOCK)
    assert plan.explain("i").table["rule"][0] == "no_op"
    assert "fuses it into 'c'" in plan.explain("r").table["text"][0]
    assert "one kernel of 3 operators: 'c', 'n', 'r'" in " ".join(plan.explain("c").table["text"]).replace(" and", ",")
    assert plan.explain("trans_TransData_1").table["rule"][0] == "layout"
    assert plan.explain("r", "s").reason == "dependency"
    with pytest.raises(tk.ToolkitError, match="only passes its input on"):
        plan.explain("i", "s")
    with pytest.raises(tk.ToolkitError, match="both in 'c'"):
        plan.explain("n", "r")


def test_a_label_on_part_of_a_kernel_cuts_it_and_says_so():
    plan = prepared(BLOCK, {"labels": {"r": "side"}})
    assert own_kernels(plan) == ["c+n", "r", "s"]
    assert "keep 1 operator, such as 'r', from being fused" in " ".join(plan.notes["message"])
    assert "'c' and 'r' are not fused" in " ".join(plan.explain("r").table["text"])


def test_an_absorbed_operator_only_resists_another_value():
    assert own_kernels(prepared(BLOCK, {"labels": {"c": "a", "r": "a"}})) == ["c+n+r", "s"]
    assert own_kernels(prepared(BLOCK, {"labels": {"c": "a", "[nr]": "b"}})) == ["c", "n+r", "s"]


def test_core_limits_set_both_attributes_and_cut_kernels():
    plan = prepared(BLOCK, {"core_limits": {"r": (2, 4)}})
    attrs = plan.schedule.graph.details(plan.schedule.names.find("r")).attrs
    assert (attrs["_op_aicore_num"], attrs["_op_vectorcore_num"]) == ("2", "4")
    assert own_kernels(plan) == ["c+n", "r", "s"]


@pytest.mark.parametrize("limits", [{"c": 4}, {"c": (0, 4)}, {"c": (1, 2, 3)}, {"c": "48"}, ["c"], {"nobody": (1, 2)}])
def test_bad_core_limits_are_refused(limits):
    with pytest.raises(tk.OptionError, match="core_limits"):
        prepared(BLOCK, {"core_limits": limits})


def test_an_inserted_node_has_the_label_of_its_reader():
    plan = prepared(BLOCK, {"labels": {"s": "side", "trans_TransData_1": "other", "i": "other"}})
    assert column(plan, "label").dropna().to_dict() == {"trans_TransData_0": "side", "s": "side"}
    assert (plan.notes["kind"] == "no effect").sum() == 2


@pytest.mark.parametrize(
    ("change", "preparations"),
    [
        ({"labels": {"[cnr]": "side"}}, 0),
        ({"core_limits": {"*": (2, 4)}}, 0),
        ({"topo_sort": "bfs", "sync": "notify", "engines": {"s": "DNN_VM_AICPU"}}, 0),
        ({"labels": {"r": "side"}}, 1),
    ],
)
def test_only_a_change_of_fusion_prepares_again(change, preparations, monkeypatch):
    plan = prepared(BLOCK)
    calls = []
    rewrite = stages.prepared
    monkeypatch.setattr(stages, "prepared", lambda *arguments: calls.append(1) or rewrite(*arguments))
    plan.replan(**change)
    assert len(calls) == preparations


@pytest.mark.parametrize("pattern", ["r", "Relu", "[r]"])
def test_an_engine_moves_the_kernel_of_a_member(pattern):
    assert column(prepared(BLOCK, {"engines": {pattern: "DNN_VM_AICPU"}}), "engine")["c"] == "DNN_VM_AICPU"


def test_costs_of_members_add_up():
    plan = prepared(BLOCK)
    assert cost_of(plan, "c", {"c": 10, "n": 2, "r": 3, "i": 50}) == 15
    assert cost_of(plan, "c", overrides={"r": 7}) == 7
    assert cost_of(plan, "c", overrides={"Conv2D": 10, "Relu": 3}) == 13
    assert cost_of(prepared(BLOCK, c={"cost": {"us": 10}}, r={"cost": {"us": 4}}), "c") == 14


def test_the_type_of_a_later_member_does_not_price_the_kernel():
    plan = prepared(BLOCK)
    assert cost_of(plan, "c", overrides={"Relu": 0.5}, scale={"BNInferenceD": 9}) == cost_of(plan, "c")
    assert cost_of(plan, "c", {"c": 10}, scale={"r": 2}) == 20


@pytest.mark.parametrize(
    "rows",
    [
        {"cnr": 30},
        {"c": 20, "r": 10},
        {"cn": 20, "r": 10},
        {"cfunction_graph_0/c_pass.1": 30},
        {"PartitionedCall_c_Conv2D_7": 30},
    ],
)
def test_a_profile_finds_a_kernel_by_its_members(rows, tmp_path):
    every_row = {"trans_TransData_1": 5, **rows, "trans_TransData_40": 6, "s": 7}
    path = tmp_path / "op_summary.csv"
    path.write_text("Op Name,Task Duration(us)\n" + "".join(f"{name},{us}\n" for name, us in every_row.items()))
    timeline = prepared(BLOCK).simulate(tk.load_profile(path)).timeline
    assert timeline["duration_us"].tolist() == [5, 30, 6, 7]


def built(members):
    """The block as GE would name it, with these members in the convolution's kernel."""
    rest = [name for name in "nr" if name not in members]
    description = model_dict(
        f"trans_TransData_0=TransData(x); k=Conv2D(trans_TransData_0, w9); {'r=Relu(k);' if rest else ''}"
        f"trans_TransData_1=TransData({'r' if rest else 'k'}); s=Softmax(trans_TransData_1); out=NetOutput(s)",
        k={"attrs": {"_datadump_original_op_names": list(members)}},
    )
    return tk.plan(tk.Graph.from_dict(description), chip="Ascend310P3")


def test_compare_pairs_kernels_by_members_and_conversions_by_neighbours():
    comparison = tk.compare(prepared(BLOCK), built("cnr"), {"r": 10})
    assert comparison.same and comparison.kernels.empty and comparison.unmatched.empty
    ours, theirs = comparison.data.a, comparison.data.b
    assert theirs.names.shown[comparison.data.in_b[ours.names.find("trans_TransData_1")]] == "trans_TransData_0"


def test_compare_shows_where_fusion_differs():
    comparison = tk.compare(prepared(BLOCK), built("cn"))
    assert comparison.kernels.values.tolist() == [["c", "k", ("c", "n", "r"), ("c", "n")]]
    assert comparison.unmatched[["change", "name"]].values.tolist() == [["added", "r"]]


def test_a_what_if_keeps_the_cost_of_a_member_that_it_frees():
    plan = prepared(BLOCK)
    comparison = tk.compare(plan, plan.replan(core_limits={"r": (2, 4)}), {"c": 10, "r": 5})
    assert not comparison.same
    assert comparison.runs[0].timeline.set_index("name")["duration_us"]["c"] == 15


def test_constants_of_two_builds_pair_by_their_readers():
    plans = [tk.plan(model(f"a=Add(x, v_{number}); out=NetOutput(a)")) for number in (41, 97)]
    assert tk.compare(*plans).unmatched.empty


def test_the_remedy_for_a_kernel_labels_all_its_members():
    assert "labels={'c': 'side', 'n': 'side', 'r': 'side'}" in repr(prepared(BLOCK).explain("c"))


def test_a_custom_pass_and_a_picture_find_a_member():
    def move(graph, context):
        context.set_stream_id("r", context.allocate_next_stream_id())

    plan = prepared(BLOCK, {"stream_passes": [move]})
    assert column(plan, "rule")["c"] == "custom_pass"
    assert plan.draw(around="r").svg == plan.draw(around="c").svg


def test_core_limits_have_a_flag(tmp_path, capsys):
    model(BLOCK).save(tmp_path / "block.json")
    words = ["plan", str(tmp_path / "block.json"), "--prepare", "all", "--view", "nodes", "--csv", "--core-limits"]
    assert main([*words, "r=2,4"]) == 0
    assert ",r,Relu," in capsys.readouterr().out
    assert main([*words, "r=2"]) != 0
    assert "CUBE,VECTOR" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("dtype", "level", "stays"), [("float16", "O3", False), ("int8", "O3", True), ("float16", "O1", True)]
)
def test_a_cast_to_the_same_data_type_is_removed(dtype, level, stays):
    half = {"outputs": [{"shape": [8], "dtype": "float16"}]}
    graph = graph_of(
        "data>a>cast>out", data=half, a=half, cast={"type": "Cast", "outputs": [{"shape": [8], "dtype": dtype}]}
    )
    outcomes = tk.plan(graph, prepare="all", oo_level=level).rewrites.set_index("name")["outcome"]
    assert (outcomes["cast"] != "removed") == stays
