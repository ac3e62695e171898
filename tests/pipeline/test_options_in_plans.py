import pickle

import numpy as np
import pytest

import toolkit as tk
from benchmarks import shapes
from tests.graphs import graph_dict, graph_of
from tests.pipeline.helpers import attrs, body, column, groups, notes, pairs, plan_of
from toolkit.pipeline.clusters.cluster_graph import ClusterGraph


def sources(plan):
    return plan.settings.set_index("option")["source"].to_dict()


def test_a_value_comes_from_the_call_then_the_file_then_the_default():
    recorded = {
        "GlobalOptions": {"ge.hcomParallel": "1", "ge.event": "notify"},
        "GraphOptions": {"ge.hcomParallel": "0", "ge.oo.level": "O9"},
    }
    plan = plan_of("a>update", {"sync": "event"}, graph_attrs=recorded, update={"type": "ApplyMomentum"})
    assert (plan.options.hcom_parallel, plan.options.sync, plan.options.training) == (False, "event", True)
    assert [sources(plan)[name] for name in ("hcom_parallel", "sync", "training", "oo_level")] == [
        "file",
        "call",
        "inferred",
        "default",
    ]
    assert "The file's value is ignored" in notes(plan)
    assert not plan_of("a>rope", rope={"type": "ApplyRotaryPosEmb"}).options.training


def test_an_exact_name_beats_a_glob_and_a_later_glob_an_earlier():
    plan = plan_of("data>a1>a2>b[0]", {"labels": {"a2": "exact", "*": "all", "a*": "later", "b[0]": "literal"}})
    assert column(plan, "label") == {"data": -1, "a1": "later", "a2": "exact", "b[0]": "literal"}


def test_a_label_of_none_removes_the_files():
    assert groups(plan_of("a>b", {"labels": {"b": None}}, b=attrs(_user_stream_label="s"))) == ["a b"]


def test_globs_leave_ges_control_flow_alone():
    switch = {"type": "StreamSwitch", **attrs(_active_label_list=["true"])}
    plan = plan_of("a>switch^t", {"labels": {"*": "s"}}, switch=switch, t=attrs(_stream_label="true"))
    assert column(plan, "label") == {"a": "s", "switch": -1, "t": "true"}


@pytest.mark.parametrize(
    "option", [{"labels": {"alpah": "s"}}, {"engines": {"alpah": "DNN_VM_AICPU"}}, {"labels": {"alph?x": "s"}}]
)
def test_a_pattern_that_matches_nothing_is_an_error(option):
    with pytest.raises(tk.OptionError, match=r"matches no node. Did you mean 'alpha'"):
        plan_of("alpha>b", option)


def test_a_name_that_graphs_share_must_be_qualified():
    fields = {"branch": {"type": "If", "subgraphs": [body(f"data_{name}>a", name) for name in "pq"]}}
    assert column(plan_of("x>branch", {"labels": {"q::a": "s"}}, **fields), "label")["q::a"] == "s"
    assert column(plan_of("x>branch", {"labels": {"p::*": "s"}}, **fields), "label")["p::a"] == "s"
    with pytest.raises(tk.GraphError, match=r"ambiguous.*'p::a', 'q::a'"):
        plan_of("x>branch", {"labels": {"a": "s"}}, **fields)


@pytest.mark.parametrize(
    ("options", "engines"),
    [
        ({}, ["AIcoreEngine", "DNN_VM_AICPU"]),
        ({"engines": {"Relu": "VectorEngine", "cp*": "AiCore"}}, ["VectorEngine", "AIcoreEngine"]),
        ({"core_type": "VectorCore"}, ["VectorEngine", "DNN_VM_AICPU"]),
        ({"exclude_engines": ["AiCore", "AiCpu"]}, ["DNN_VM_AICPU_ASCEND", "DNN_VM_HOST_CPU"]),
        ({"host_placement": True}, ["DNN_VM_HOST_CPU"] * 2),
    ],
)
def test_placement(options, engines):
    found = column(plan_of("a>cpu", options), "engine")
    assert [found["a"], found["cpu"]] == engines


def test_a_compiled_operator_without_an_ai_core_binary_is_on_ai_cpu():
    assert column(plan_of("a>b", a=attrs(tvm_magic="RT_DEV_BINARY_MAGIC_ELF")), "engine")["b"] == "DNN_VM_AICPU"
    with pytest.raises(tk.PlanError, match=r"exclude_engines.*'reduce'"):
        plan_of("a>reduce", {"exclude_engines": ["Hccl"]})


def sized(count):
    return {"outputs": [{"shape": [count]}]}


@pytest.mark.parametrize(
    ("options", "order"),
    [
        ({}, "const w data p q z"),
        ({"topo_sort": "dfs"}, "data q p const w z"),
        ({"topo_sort": "bfs"}, "data p q const w z"),
        ({"topo_sort": "stable"}, "const w data p q z"),
        ({"topo_sort": "rdfs"}, "const data p q w z"),
        ({"topo_sort": "bfs", "memory_priority": True}, "data const w p q z"),
    ],
)
def test_orders(options, order):
    plan = plan_of("const>w data>p data>q p>z q>z w>z", options, w=sized(1), q=sized(2), p=sized(3))
    assert " ".join(plan.nodes["name"]) == order


def test_partition_numbers_are_kept_until_an_option_changes_them():
    numbered = {"a": {"partition": 2_000_000_000}, "b": {"partition": -5}}
    assert column(plan_of("a>b", **numbered), "partition") == {"a": 1, "b": 0}
    plan = plan_of("a>b", {"topo_sort": "dfs"}, **numbered)
    assert column(plan, "partition") == {"a": 0, "b": 0}
    assert "discarded" in notes(plan)


@pytest.mark.parametrize(
    ("options", "dynamic", "reason"),
    [
        ({"dynamic_multi_stream": True}, False, "the graph has no dynamic part"),
        ({"ac_parallel": True}, True, "`dynamic_multi_stream` is off"),
        ({"ac_parallel": True, "dynamic_multi_stream": True}, True, "no dynamic node runs on AI CPU"),
        ({"single_stream": True}, True, "no static model"),
        ({"labels": {"a": "s"}}, True, "`dynamic_multi_stream` is off"),
        ({"multi_stream_mode": "cv"}, False, "vector kernel"),
        ({"training": True}, False, "default sort"),
        ({"sync": "notify"}, False, "no static model has an event"),
    ],
)
def test_an_option_without_effect_gets_a_note(options, dynamic, reason):
    found = plan_of("data>a>b", options, dynamic=dynamic).notes
    assert reason in found[found["subject"] == next(iter(options))]["message"].item()


def move_apart(graph, context):
    for node in graph:
        if node.name in ("b", "c"):
            context.set_stream_id(node, context.allocate_next_stream_id())


def test_a_custom_pass_moves_nodes_and_events_follow():
    plan = plan_of("a>b a>c", {"stream_passes": [move_apart]})
    assert (groups(plan), pairs(plan), column(plan, "rule")["b"]) == (["a", "b", "c"], ["a>b", "a>c"], "custom_pass")
    assert "GE would lose" not in notes(plan)


def test_an_event_that_ge_would_lose_after_a_dynamic_pass_is_kept_and_noted():
    plan = plan_of("a>b a>c", {"stream_passes": [move_apart], "dynamic_multi_stream": True}, dynamic=True)
    assert pairs(plan) == ["a>b", "a>c"]
    assert "GE would lose 1 needed event, such as 'a' -> 'c'" in notes(plan)


@pytest.mark.parametrize(
    ("stream_pass", "message"),
    [
        (lambda graph, context: context.set_stream_id("b", 7), "'b' cannot move to stream 7"),
        (lambda graph, context: context.set_stream_id("data", 0), "'reshape' has no stream"),
        (lambda graph, context: context.get_stream_id("nobody"), "no node is named 'nobody'"),
        (lambda graph, context: 1 / 0, "ZeroDivisionError"),
        (lambda graph, context: False, "returned False"),
    ],
)
def test_a_failing_pass_is_a_clear_error(stream_pass, message):
    with pytest.raises(tk.ToolkitError, match=message):
        plan_of("data>reshape>b", {"stream_passes": stream_pass})


def built(**changes):
    """a sends to b, as a Build dump has it; the stream of b has been cut before c."""
    sync = {"g_Send_0": "Send", "g_Recv_0": "Recv", "g_Send_1": "Send", "g_Recv_1": "Recv"}
    fields = {name: {"type": kind, **attrs(event_id=int(name[-1]))} for name, kind in sync.items()}
    splits = {"_split_logic_stream_2_origin_logic_stream": "0:0,1:1,2:1", "_custom_logical_stream_ids": "1"}
    graph = graph_dict("data>a^g_Send_0 g_Recv_0^b^g_Send_1 g_Recv_1^c a>b>c", graph_attrs=splits, **fields | changes)
    for node, stream in zip(graph["nodes"], [0, 0, 0, 1, 1, 1, 2, 2], strict=True):
        node["stream"] = stream
    return tk.Graph.from_dict(graph)


def test_a_recorded_plan_reads_logical_streams_and_split_events():
    plan = tk.recorded(built())
    assert (groups(plan), column(plan, "physical_stream")["c"]) == (["a", "b c"], 2)
    assert plan.events[["sender", "receiver", "rule"]].values.tolist() == [["a", "b", "recorded"], ["b", "c", "split"]]
    assert column(plan, "rule")["b"] == "custom_pass"
    assert groups(plan.replan()) == ["a b c"]


def test_a_send_without_its_recv_is_kept_unpaired():
    assert pairs(tk.recorded(built(g_Recv_0={"type": "Recv", **attrs(event_id=9)}))) == ["a>None", "b>c", "None>b"]


def test_event_lists_record_a_dynamic_plan():
    fields = {"a": {"stream": 0, **attrs(_send_event_ids=[0])}, "reduce": {"stream": 1, **attrs(_recv_event_ids=[0])}}
    graph = graph_of("a>reduce", dynamic=True, **fields)
    assert pairs(tk.recorded(graph)) == pairs(tk.plan(graph)) == ["a>reduce"]
    assert sources(tk.plan(graph))["dynamic_multi_stream"] == "inferred"
    unfolded = graph_of("a>reduce", dynamic=True, graph_attrs={"_dynamic_shape_partitioned": True}, **fields)
    with pytest.raises(tk.OptionError, match=r"already unfolded.*MemConflictProc"):
        tk.plan(unfolded, dynamic_multi_stream=False)


def test_only_an_assigned_graph_has_a_recorded_plan():
    with pytest.raises(tk.PlanError, match="has not been through stream assignment"):
        tk.recorded(graph_of("a>b"))


@pytest.mark.parametrize("edges", ["", "data", "data>out", "const", "a"])
@pytest.mark.parametrize("dynamic", [False, True])
def test_graphs_with_next_to_nothing(edges, dynamic):
    plan = plan_of(edges, {"dynamic_multi_stream": True, "profiling": True, "topo_sort": "rdfs"}, dynamic=dynamic)
    assert len(plan.nodes) == len(plan.graph) == plan.summary().nodes
    assert plan.events.empty and plan.frames.empty and plan.activations.empty
    assert (
        len(plan.streams) <= 1
        and len(plan.partitions) <= 1
        and len(plan.tasks) <= 3
        and len(plan.profiling_points) <= 3
    )


def test_changing_a_view_leaves_the_plan_alone():
    plan = plan_of("a>b", {"labels": {"b": "s"}})
    before = pickle.loads(pickle.dumps(plan))
    for view in ("nodes", "events", "streams", "partitions"):
        found = getattr(plan, view)
        for name in found:
            found.at[0, name] = found.at[len(found) - 1, name]
        assert getattr(plan, view).equals(getattr(before, view))


def test_names_stay_text_in_the_html_summary():
    assert "<script>" not in plan_of("data><script", name="<script>")._repr_html_()


@pytest.mark.parametrize("shape", shapes.SHAPES)
def test_reachability_searches_stay_linear(shape, monkeypatch):
    made, original = [], ClusterGraph.__init__
    monkeypatch.setattr(ClusterGraph, "__init__", lambda self, *args: (made.append(self), original(self, *args))[1])
    graph = shapes.build(shape, 6000)
    tk.plan(graph)
    assert np.max([clusters.links_followed for clusters in made]) < 6 * len(graph.data.edges.src)


def test_a_label_table_stays_an_input_of_the_plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = tmp_path / "labels.csv"
    table.write_text("name,label\nb*,side\n")
    plan = plan_of("a>b", {"labels": "labels.csv"})
    for later in (plan, plan.replan(sync="notify"), tk.plan(plan.graph, plan.given), pickle.loads(pickle.dumps(plan))):
        assert later.labels_path == table
        with pytest.raises(tk.FormatError, match="input"):
            later.export_costs(table)
    assert plan.replan(labels={"b": "side"}).labels_path is None


@pytest.mark.parametrize("option", ["fp_point", "bp_point"])
@pytest.mark.parametrize("typed", ["network/block_0/MatMull", "matmul", "block_0/MatMul"])
def test_a_mistyped_profiling_point_gets_the_nearest_names(option, typed):
    plan = plan_of("data>network/block_0/MatMul>network/block_0/Relu>out", {option: typed})
    assert f"names {typed!r}, but no operator has this name" in notes(plan)
    assert "Did you mean 'network/block_0/MatMul'" in notes(plan)
