import pytest

import toolkit as tk
from tests.graphs import graph_of
from tests.pipeline.helpers import UNKNOWN, attrs, body, column, groups, notes, pairs, plan_of

FORCED = attrs(_force_unknown_shape=True)
SMALL = {"outputs": [{"shape": [2], "dtype": "int32"}]}
MIXED = "data>u1>k1>u2>k2>k3>k4>k5>u3>out const>u1>u2"


def mixed(**options):
    return plan_of(MIXED, options, u1=FORCED, u2=FORCED, u3=FORCED)


def frames(plan):
    return {
        name: " ".join(sorted(n for n in group["name"] if "_sub_" not in n))
        for name, group in plan.nodes.groupby("frame")
    }


def test_frames_are_named_and_explained():
    plan = mixed()
    assert frames(plan) == {
        "g_sub_0_input": "const",
        "g_sub_1_unknow": "k1 u1 u2",
        "g_sub_2_know": "k2 k3 k4 k5",
        "g_sub_3_unknow": "u3",
    }
    assert plan.frames[["dynamic", "nodes", "operator"]].values.tolist() == [
        [False, 1, None],
        [True, 3, "u1"],
        [False, 4, None],
        [True, 1, "u3"],
    ]
    assert "'u1' is marked dynamic" in plan.frames["reason"][1]
    assert column(plan, "shape_rule")["k1"] == "between_dynamic"


def test_a_static_cluster_below_the_limit_turns_dynamic():
    plan = mixed(static_min_ops=5)
    assert plan.frames["nodes"].tolist() == [1, 8]
    assert column(plan, "shape_rule")["k3"] == "too_small"
    assert mixed(static_min_ops=-1).nodes["dynamic"].all()


def test_static_parts_are_models_of_their_own_and_count_in_the_totals():
    plan = mixed(dynamic_multi_stream=True, labels={"k3": "s", "u3": "t"})
    assert plan.streams.groupby("model").size().to_dict() == {"g": 2, "g_sub_2_know": 2}
    assert plan.events.groupby("model")["event"].min().tolist() == [0, 0]
    assert (plan.summary().streams, plan.summary().events) == (4, 4)


def test_unfolding_needs_multi_stream_or_several_models():
    assert column(mixed(), "graph")["u1"] == "g_sub_1_unknow"
    assert (
        column(mixed(max_parallel_models=2), "graph")["u1"]
        == column(mixed(dynamic_multi_stream=True), "graph")["u1"]
        == "g"
    )


def test_the_partitioned_graph_plans_alike_and_its_frames_cannot_be_redrawn():
    plan = mixed(dynamic_multi_stream=True, labels={"u2": "s"})
    framed = tk.Graph.from_dict(plan.partitioned_graph.to_dict())
    again = tk.plan(framed, plan.given)
    assert (groups(again), pairs(again)) == (groups(plan), pairs(plan))
    assert again.frames[["name", "dynamic", "nodes"]].equals(plan.frames[["name", "dynamic", "nodes"]])
    with pytest.raises(tk.OptionError, match=r"static_min_ops.*Before_DSP"):
        again.replan(static_min_ops=9)


def test_unfolding_keeps_a_control_edge_that_ge_would_drop():
    first = body("data_p>a>out_p a^out_p", "p", dynamic=True)
    second = body("data_q>b>out_q c>out_q", "q", dynamic=True)
    calls = {
        name: {"type": "PartitionedCall", "subgraphs": [inner]} for name, inner in (("one", first), ("two", second))
    }
    plan = plan_of(
        "data>one>two>out one^two", {"dynamic_multi_stream": True, "labels": {"c": "s"}}, dynamic=True, **calls
    )
    assert "a>c" in pairs(plan)
    assert "drops 1 control edge" in notes(plan)


def test_bodies_that_share_names_stay_apart_when_unfolded():
    calls = {n: {"type": "PartitionedCall", "subgraphs": [body(f"data_{n}>a>out", n, dynamic=True)]} for n in "pq"}
    plan = plan_of("data>p>q", {"dynamic_multi_stream": True, "labels": {"q::a": "s"}}, dynamic=True, **calls)
    assert pairs(plan) == ["p::a>q::a"]


def test_a_static_branch_under_a_dynamic_if_stays_static():
    branches = [body("data_p>a>out_p", "p", a=UNKNOWN), body("data_q>b>out_q", "q")]
    plan = plan_of("data>branch>out", branch={"type": "If", "subgraphs": branches})
    assert (column(plan, "model")["a"], column(plan, "model")["b"]) == ("g", "q")
    assert "holds 'a'" in plan.frames["reason"][0]


def test_a_static_while_body_in_a_dynamic_graph_ends_on_stream_0():
    bodies = [body("data_c>c>out_c", "c"), body("data_b>reduce1>reduce2>b>b2>out_b", "b")]
    plan = plan_of("data>loop", dynamic=True, loop={"type": "While", "subgraphs": bodies})
    assert [column(plan, "stream")[name] for name in ("reduce1", "b", "out_b")] == [0, 1, 0]


def test_no_tiling_is_all_or_nothing():
    bounded = {
        "outputs": [{"shape": [-1], "shape_range": [[1, 8]]}],
        **attrs(_op_tiling_inline_engine=["AIcoreEngine"], _op_export_shape_engine=["AIcoreEngine"]),
    }
    assert column(plan_of("data>a>out", a=bounded), "shape_rule")["a"] == "no_tiling"
    assert column(plan_of("data>a>out data>b", a=bounded, b=FORCED), "shape_rule")["a"] == "no_tiling_revoked"


def test_tiling_on_the_device_keeps_an_operator_static():
    needs_value = attrs(_dynamic_tiling_depend_op=True)
    assert plan_of("data>a", a=needs_value).nodes["dynamic"].any()
    assert not plan_of("data>a", {"tiling_sink": True}, a=needs_value).nodes["dynamic"].any()


def test_a_small_graph_is_launched_by_the_host():
    assert plan_of("data>a", {"host_scheduling_threshold": 3}).nodes["dynamic"].all()
    assert "not below it" in notes(plan_of("data>a", {"host_scheduling_threshold": 2}))


def test_a_single_operator_graph_is_dynamic_without_frames_or_streams():
    plan = plan_of(
        "data>a>reduce", {"dynamic_multi_stream": True}, graph_attrs={"_single_op_scene": True}, data=UNKNOWN
    )
    assert (len(plan.frames), groups(plan)) == (0, ["data a reduce"])


def test_a_reference_to_a_variable_stays_with_its_writer():
    plan = plan_of("data>a>var>b>c>d>e", a=FORCED, var=attrs(ref_var_src_var_name="w"))
    assert list(frames(plan).values()) == ["a var", "b c d e"]


def test_stage_levels_spread_backwards_and_make_calls():
    plan = plan_of("data>a>b>c>d>out", b=attrs(_stage_level=0), c=attrs(_stage_level=3))
    for name, level in zip("abcd", "0034", strict=True):
        assert column(plan, "graph")[f"Subgraph_Level_{level}/{name}"] == f"Subgraph_Level_{level}"
    assert "Subgraph_Level_0/b" in repr(plan.explain("b"))
    assert plan.simulate({"b": 7}).timeline.set_index("name")["duration_us"]["Subgraph_Level_0/b"] == 7
    assert {"Subgraph_Level_3/Data_0", "Subgraph_Level_3/Node_Output"} <= set(plan.nodes["name"])
    assert column(plan, "shape_rule")["Subgraph_Level_3_PartitionedCall"] == "stage"
    with pytest.raises(tk.GraphError, match="cycle between the stages"):
        plan_of("a>b>c", a=attrs(_stage_level=0), b=attrs(_stage_level=1), c=attrs(_stage_level=0))


def test_control_inputs_of_nested_constants_move_to_their_readers():
    inner = body("data_p>a^const_p>b>out_p", "p")
    edges = plan_of("data>u>branch", u=FORCED, branch={"type": "If", "subgraphs": [inner]}).partitioned_graph.edges
    assert edges[edges["control"]][["producer", "consumer"]].values.tolist() == [["a", "b"]]


def shape_work(**options):
    fields = {"data": UNKNOWN, "shape": {"type": "Shape", **SMALL}, "const": SMALL, "mul": SMALL, "fill": UNKNOWN}
    return column(plan_of("data>shape>mul>fill const>mul", options, **fields), "engine")


def test_small_operators_on_shapes_move_to_the_host():
    assert (shape_work(static_min_ops=9)["mul"], shape_work(static_min_ops=9)["fill"]) == (
        "DNN_VM_HOST_CPU",
        "AIcoreEngine",
    )
    for kept in ({"runtime_v2": False}, {"oo_level": "O1"}, {"engines": {"mul": "AIcoreEngine"}}):
        assert shape_work(static_min_ops=9, **kept)["mul"] == "AIcoreEngine"


def test_hand_merges_refuse_cycles_and_stages():
    clusters = tk.Clusters(graph_of("a>b>c>d a>c"), types={"d": "stage"})
    assert (clusters.try_merge("c", "a"), clusters.try_merge("a", "c"), clusters.merge("c", "d")) == (
        False,
        False,
        False,
    )
    with pytest.raises(tk.GraphError, match="cycle through 'b'"):
        clusters.merge("c", "a")
    assert clusters.merge_all_path_from("c", "a") == ["a", "b"]
    assert clusters.merge("a", "b") is None
    assert clusters.table["nodes"].tolist() == [["c", "a", "b"], ["d"]]


def test_frames_copy_chosen_attributes_to_ports_and_inner_data():
    clusters = tk.Clusters(graph_of("data>a>b>out data>b", a=attrs(size=1, other=2), b=attrs(size=3)))
    clusters.merge("b", "a")
    call = clusters.frames(copy_attrs=["size"]).to_dict()["nodes"][1]
    assert call["input_attrs"] == {"0": {"size": 3}, "1": {"size": 1}}
    assert call["outputs"] == [{"attrs": {"size": 3}}]
    assert call["subgraphs"][0]["nodes"][2]["attrs"] == {"_parent_node_index": 0, "size": 3}
    assert clusters.frames(merge_inputs=True).to_dict()["nodes"][1]["inputs"] == ["data:0"]


def host_nodes(edges, **fields):
    nodes = plan_of(edges, data=UNKNOWN, shape={"type": "Shape", **SMALL}, **fields).nodes
    return nodes.query("engine == 'DNN_VM_HOST_CPU'")["name"].tolist()


def test_only_an_output_of_a_host_operator_may_have_an_unknown_size():
    assert host_nodes("data>shape>a>b", a={"outputs": [{"shape": [-1]}]}, b=SMALL) == ["a"]


def test_host_work_enters_a_branch_only_through_its_inputs():
    def branch(edges, **fields):
        return {"type": "If", "subgraphs": [body(f"{edges} data_p>u", "p", a=SMALL, u=UNKNOWN, **fields)]}

    own_shape = branch("data_p>size>a", size={"type": "Size", **SMALL})
    assert host_nodes("data>shape data>branch", branch=own_shape) == []
    passed_in = branch("data_p>a", data_p=attrs(_parent_node_index=0) | SMALL)
    assert host_nodes("data>shape>branch", branch=passed_in) == ["a"]


def test_control_edges_into_an_unfolded_subgraph_are_linked_last():
    options = {"static_min_ops": 0, "dynamic_multi_stream": True}
    plan = plan_of("data>u^out const1>a^out const2>u const3>out", options, data=UNKNOWN)
    order = plan.nodes.query("graph == 'g'")["name"].tolist()
    assert order[order.index("const3") + 1] == "u"
