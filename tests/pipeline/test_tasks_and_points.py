import pytest

from tests.pipeline.helpers import UNKNOWN, attrs, body, column, notes, pairs, plan_of


def chain(count):
    return ">".join(f"n{number}" for number in range(count))


def issued(plan):
    return [
        f"{kind} {log_id if kind == 'mark' else node}"
        for kind, node, log_id in plan.tasks[["kind", "node", "log_id"]].values
    ]


def points(plan):
    return [f"{kind} {node}" for kind, node in plan.profiling_points[["kind", "node"]].values]


@pytest.mark.parametrize(("chip", "first_piece"), [("Ascend910B3", 1986), ("Ascend310P", 2015), ("Ascend310", 2100)])
def test_a_stream_is_cut_27_tasks_below_the_chips_limit(chip, first_piece):
    plan = plan_of(chain(2100), {"chip": chip})
    assert plan.streams["nodes"][0] == first_piece
    assert set(plan.streams["logical_stream"]) == {0}


def test_one_event_joins_the_pieces():
    plan = plan_of(chain(10), {"task_limit": 35})
    assert pairs(plan, "split") == ["n7>n8"]
    assert issued(plan)[7:11] == ["kernel n7", "record n7", "wait n8", "kernel n8"]
    assert plan.tasks["stream"].tolist()[7:11] == [0, 0, 1, 1]


def test_stated_task_counts_replace_the_estimate():
    plan = plan_of("a>b>reduce1>reduce2", a=attrs(_node_sqe_num=5, _hccl_task_num=99), reduce1=attrs(_hccl_task_num=40))
    assert plan.streams["tasks"].tolist() == [2 + 40 + 1, 5 + 1 + 1]


def test_a_continuous_group_is_not_cut():
    together = {f"n{number}": attrs(_continuous_stream_label="g") for number in (6, 7, 8)}
    assert pairs(plan_of(chain(10), {"task_limit": 35}, **together), "split") == ["n5>n6"]


def test_a_cut_behind_the_first_waits_makes_no_event_from_a_node_to_itself():
    plan = plan_of("a>z b>z c>z d>z", {"task_limit": 35, "labels": {name: name for name in "abcdz"}})
    assert pairs(plan, "split") == ["a>z"]


TRAINING = "next>a>b>reduce1>reduce2>out a>c>reduce2"


def test_automatic_points_and_the_recv_that_ge_takes_for_bp():
    plan = plan_of(TRAINING, {"topo_sort": "stable"})
    assert points(plan) == [
        "fp a",
        "bp g_Recv_1",
        "end out",
        "all_reduce reduce1",
        "all_reduce reduce2",
        "get_next next",
    ]
    assert plan.profiling_points["via"].tolist()[:2] == ["next", "c"]
    assert plan.profiling_points["log_id"].tolist() == [2, 3, 4, 10000, 10002, 20000]


def test_marks_stand_around_their_nodes_only_when_profiling():
    assert "mark" not in plan_of(TRAINING).tasks["kind"].values
    found = issued(plan_of(TRAINING, {"profiling": True, "topo_sort": "stable"}))
    assert found[:3] == ["mark 20000", "kernel next", "mark 20001"]
    assert found[found.index("kernel a") - 1] == "mark 2"
    assert found[-8:-3] == ["wait reduce2", "mark 3", "mark 10002", "kernel reduce2", "mark 10003"]
    assert found[-3:] == ["record reduce2", "wait out", "mark 4"]


def test_named_points_survive_fusion_and_have_no_fallback():
    fused = attrs(_datadump_original_op_names=["conv", "relu"])
    assert points(plan_of("data>a>b>out", {"fp_point": "relu", "bp_point": "relu"}, a=fused, b=fused)) == [
        "fp a",
        "bp b",
    ]
    plan = plan_of("data>alpha>out", {"fp_point": "alpah"})
    assert points(plan) == ["bp alpha", "end out"]
    assert "Did you mean 'alpha'" in notes(plan)


def test_a_named_bp_needs_an_output_called_node_output():
    plan = plan_of("data>a>out", {"profiling": True, "bp_point": "a"})
    assert issued(plan) == ["kernel a"]
    assert "Node_Output" in notes(plan)


def test_without_a_bp_no_mark_stands_before_a_node():
    plan = plan_of("data>a>out", {"profiling": True}, a=attrs(_no_task=True))
    assert issued(plan) == ["mark 4"]
    assert "Without a bp point" in notes(plan)


def test_a_dynamic_graph_is_searched_before_it_has_streams():
    plan = plan_of("data>a>reduce>out", {"dynamic_multi_stream": True, "profiling": True}, data=UNKNOWN, a=UNKNOWN)
    assert points(plan)[:2] == ["fp a", "bp a"]
    assert [task for task in issued(plan) if "mark" in task] == ["mark 2", "mark 3", "mark 10000", "mark 10001"]


def test_the_search_enters_nested_graphs():
    inner = body("data_p>first>last>out_p", "p")
    plan = plan_of("data>branch>out", branch={"type": "If", "subgraphs": [inner]})
    assert points(plan)[:2] == ["fp first", "bp last"]
    assert column(plan, "graph")["last"] == "p"


def test_a_parent_records_its_events_after_its_nested_graphs():
    branch = {"type": "If", "subgraphs": [body("data_p>a>out_p", "p", dynamic=True)]}
    plan = plan_of("data>branch>reduce", {"dynamic_multi_stream": True}, dynamic=True, branch=branch)
    assert issued(plan) == ["kernel a", "record branch", "wait reduce", "kernel reduce"]


def test_the_recv_before_the_output_of_a_body_can_be_the_bp_point():
    inner = body("data_p>a>out_p data_p>b>out_p", "p", b=attrs(_stream_label="side"))
    plan = plan_of("data>call>out", call={"type": "PartitionedCall", "subgraphs": [inner]})
    (event,) = plan.events.query("receiver == 'out_p'")["event"]
    assert plan.profiling_points.query("kind == 'bp'")["node"].tolist() == [f"g_Recv_{event}"]
