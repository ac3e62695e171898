import math

import toolkit as tk
from tests.analysis.plans import recorded_plan
from tests.diagnose.helpers import kinds, op, plan_of, row

BARRIER = "data>side>cheap data>big>join>out cheap>join"


def test_the_operator_that_blocks_a_label_is_blamed_and_moved():
    plan = plan_of(BARRIER, {"labels": {"side": "s"}}, side=200, cheap=2, big=200, join=2)
    assert kinds(plan) == ["blocked_overlap"]
    problem = row(plan, "blocked_overlap")
    assert (problem.node, problem.cost_us) == ("cheap", 200) and "'big'" in problem.message
    assert problem.speedup_low > 1 and problem.gain_us > 190
    assert kinds(plan.replan(**problem.options)) == []


def test_a_label_that_overlaps_is_healthy():
    assert kinds(plan_of(BARRIER, {"labels": {"side": "s", "cheap": "s"}}, side=200, cheap=2, big=200, join=2)) == []


def test_a_label_that_is_blocked_in_one_layer_of_two_is_reported():
    edges = "data>side1>join1 data>big1>join1 join1>side2>cheap join1>big2>join2>out cheap>join2"
    costs = dict.fromkeys(["side1", "big1", "side2", "big2"], 200) | dict.fromkeys(["join1", "cheap", "join2"], 2)
    nodes = ["data", "side1", "big1", "join1", "side2", "cheap", "big2", "join2", "out"]
    plan = plan_of(f"{' '.join(nodes)} {edges}", {"labels": {"side*": "s"}}, **costs)
    problem = row(plan, "blocked_overlap")
    assert (problem.node, problem.cost_us) == ("cheap", 200)


def test_kernels_that_each_fill_the_chip_are_blamed_on_the_cores():
    full = {"cost": {"us": 200, "cube": 24}}
    plan = plan_of("data>a data>b>c>out a>c", {"labels": {"a": "s"}}, a=full, b=full, c=2)
    assert kinds(plan) == ["blocked_overlap"]
    assert "cores" in row(plan, "blocked_overlap").message


def test_a_label_on_dynamic_operators_needs_dynamic_multi_stream():
    plan = plan_of("data>a data>b>c>out a>c", {"labels": {"a": "s"}, "static_min_ops": -1}, a=500, b=500, c=2)
    problem = row(plan, "blocked_overlap")
    assert "no effect" in problem.message and problem.options == {"dynamic_multi_stream": True}


def test_a_label_in_a_host_bound_step_is_blamed_on_the_host():
    options = {"labels": {"a": "s"}, "static_min_ops": -1, "dynamic_multi_stream": True}
    problem = row(plan_of("data>a data>b>c>out a>c", options, a=3, b=3, c=2), "blocked_overlap")
    assert "the host" in problem.message and "optimize" not in problem.remedy


def all_reduce(us, edges):
    return plan_of(edges, a=10, reduce=op("HcomAllReduce", us, attrs={"fusion": 2}), update=2, big=300)


def test_a_collective_whose_reader_holds_up_other_work_is_unblocked():
    plan = all_reduce(300, "data a reduce update big out data>a>reduce>update a>big>out update>out")
    problem = row(plan, "blocked_overlap")
    assert (problem.node, problem.options) == ("update", {"hcom_parallel": True})
    assert problem.speedup_low > 1 and kinds(plan.replan(**problem.options)) == []


def test_a_hidden_or_short_collective_is_healthy():
    assert kinds(all_reduce(300, "data a reduce big update out data>a>reduce>update a>big>out update>out")) == []
    assert kinds(all_reduce(8, "data a reduce update big out data>a>reduce>update a>big>out update>out")) == []


def test_a_collective_with_nothing_to_hide_behind_gets_no_advice_on_streams():
    problem = row(plan_of("data>a>reduce>b>out", a=100, reduce=100, b=100), "blocked_overlap")
    assert (problem.node, problem.options) == ("reduce", None)
    assert "optimize" not in problem.remedy and "send less" in problem.remedy


def test_a_label_in_a_chain_can_be_merged_away():
    plan = plan_of("data>a>b>c>out", {"labels": {"b": "s"}}, a=50, b=40, c=50)
    problem = row(plan, "mergeable_streams", None, tk.Device(sync_us=10))
    assert (problem.node, problem.cost_us, problem.gain_us) == ("b", 20, 20)
    assert plan.replan(**problem.options).summary().streams == 1


def test_two_labels_that_each_overlap_the_main_stream_but_not_each_other_can_be_one():
    edges = "data x1 a1 j1 x2 a2 j2 data>x1>j1 data>a1>j1 j1>x2>j2 j1>a2>j2>out"
    plan = plan_of(edges, {"labels": {"x1": "s", "x2": "t"}}, x1=90, a1=100, j1=2, x2=80, a2=100, j2=2)
    assert kinds(plan) == ["mergeable_streams"]
    merged = plan.replan(**row(plan, "mergeable_streams").options)
    assert merged.summary().streams == 2 and kinds(merged) == []


def test_streams_of_two_engines_are_merged_only_where_the_chip_has_single_stream():
    edges = "data>cpu1>cpu2>a>b>out"
    costs = {"a": 5000, "cpu1": 20, "cpu2": 20, "b": 5000}
    assert row(plan_of(edges, **costs), "mergeable_streams").options == {"single_stream": True}
    assert kinds(plan_of(edges, {"chip": "310B"}, **costs)) == []


def test_a_stream_that_no_output_waits_for_is_reported():
    plan = plan_of("data>a>b>out a>log", {"labels": {"log": "s"}}, a=10, b=100, log=100)
    assert kinds(plan) == ["unjoined_stream"] and row(plan, "unjoined_stream").node == "log"


def test_a_control_edge_or_a_later_event_joins_a_stream():
    costs = {"a": 10, "b": 100, "log": 100}
    assert kinds(plan_of("data a b log data>a>b>out a>log^out", {"labels": {"log": "s"}}, **costs)) == []
    joined_later = plan_of(
        "data a b log c data>a>b>out a>log a>c>out", {"labels": {"log": "s", "c": "s"}}, c=5, **costs
    )
    assert kinds(joined_later) == []


def test_a_recorded_race_comes_first_and_a_guarded_edge_is_no_problem():
    racing = recorded_plan("data>a>b>out", "a | b out").diagnose()
    assert racing.loc[0, ["kind", "node", "cost_us"]].tolist() == ["unsafe", "b", math.inf]
    assert "unsafe" not in kinds(recorded_plan("data>a>b>out", "a | b out", "a>b"))
