import math

import pytest

import toolkit as tk
from tests.diagnose.helpers import kinds, op, plan_of, row
from tests.graphs import graph_of


def fan(width, **options):
    """Parallel branches, each on a stream of its own, with an event into it and one out of it."""
    names = [f"n{number}" for number in range(width)]
    edges = " ".join(["data first", *names, *(f"first>{name}>last" for name in names), "data>first last>out"])
    return plan_of(edges, {"labels": {name: name for name in names}, **options}, **dict.fromkeys(names, 50))


@pytest.mark.parametrize(("budget", "costs"), [(8, [math.inf]), (9, [0]), (11, [0]), (12, [])])
def test_streams_are_reported_above_four_fifths_of_the_budget(budget, costs):
    table = fan(8).diagnose(stream_budget=budget).query("kind == 'limit'")
    assert table["cost_us"].tolist() == costs
    assert all(f"9 streams, which is {9 / budget:.0%} of the {budget}" in text for text in table["message"])


def test_events_are_held_to_the_chip_or_the_budget():
    assert "840 events" in row(fan(420, chip="310P"), "limit").message
    assert "limit" not in kinds(fan(400, chip="310P"))
    assert "limit" not in kinds(fan(420, chip="910B"))
    assert "your budget" in row(fan(8), "limit", event_budget=18).message


def test_notifies_are_held_to_the_limit_of_one_model_and_events_are_tried_instead():
    problem = row(fan(420, sync="notify"), "limit")
    assert "840 notifies" in problem.message and problem.options == {"sync": "event"}
    assert "limit" not in kinds(fan(400, sync="notify"))


def test_a_budget_never_raises_the_limit_of_the_chip():
    assert "Ascend310P3 allows" in row(fan(420, chip="310P"), "limit", event_budget=10**6).message


def test_of_the_remedies_that_keep_to_the_budget_the_fastest_comes_first():
    plan = tk.plan(tk.samples.load("inception"), multi_stream_mode="LoadBalance:8")
    assert row(plan, "limit", stream_budget=4).options == {"multi_stream_mode": "LoadBalance:3"}
    of_events = row(plan, "limit", event_budget=10)
    assert of_events.options == {"multi_stream_mode": None} and "not enough" in of_events.remedy


def test_labels_that_need_too_many_streams_are_taken_back():
    plan = fan(8)
    problem = row(plan, "limit", stream_budget=4)
    assert plan.replan(**problem.options).summary().streams == 1 and "fewer models" not in problem.remedy


def test_no_remedy_takes_a_stream_that_the_budget_lacks():
    plan = plan_of("data>hccl>use data>work>last use>last>out", hccl=op("HcomAllGather", 500), use=5, work=500)
    assert row(plan, "blocked_overlap").options
    assert not row(plan, "blocked_overlap", stream_budget=plan.summary().streams).options


def test_a_mode_that_needs_too_many_streams_is_taken_back_and_the_loss_is_shown():
    plan = tk.plan(tk.samples.load("inception"), multi_stream_mode="LoadBalance:4")
    problem = row(plan, "limit", stream_budget=2)
    assert problem.options == {"multi_stream_mode": None} and problem.speedup_high < 1
    assert "from 4 to 1" in problem.remedy


@pytest.mark.parametrize(("count", "expected"), [(90, ["limit"]), (70, [])])
def test_a_stream_near_the_task_limit_is_reported(count, expected):
    graph = graph_of(">".join(["data", *(f"n{number}" for number in range(count)), "out"]))
    assert kinds(tk.plan(graph, task_limit=100)) == expected


@pytest.mark.parametrize(("weight_gib", "costs"), [(8, [math.inf]), (6, [0]), (4, [])])
def test_weights_and_the_feature_map_together_are_held_to_the_chips_memory(weight_gib, costs):
    def gib(size):
        return {"shape": [size, 1 << 30], "dtype": "int8"}

    plan = plan_of("const>a>out", {"chip": "Ascend310"}, const={"outputs": [gib(weight_gib)]}, a=op("Relu", 9, gib(1)))
    assert plan.diagnose()["cost_us"].tolist() == costs


@pytest.mark.parametrize("budget", [0, -1, 1.5, True, "8"])
def test_a_budget_must_be_a_count(budget):
    with pytest.raises(tk.OptionError, match="stream_budget"):
        fan(2).diagnose(stream_budget=budget)


def training(**options):
    return plan_of(
        "data>forward>grad>trans_Cast_3>reduce>Node_Output",
        options,
        forward=500,
        grad=op("Relu", 500, attrs={"_datadump_original_op_names": ["loss/first", "loss/last"]}),
        trans_Cast_3=op("Cast", 1),
        reduce=5,
        Node_Output={"type": "NetOutput"},
    )


@pytest.mark.parametrize("option", ["training", "profiling"])
def test_a_bp_point_on_a_recv_is_replaced_by_an_operator_of_the_users_own_graph(option):
    plan = training(**{option: True})
    problem = row(plan, "profiling_point")
    assert (problem.node, problem.options) == ("grad", {"bp_point": "loss/last"})
    assert '"bp_point": "loss/last"' in problem.remedy
    assert kinds(plan.replan(**problem.options)) == []


def test_profiling_points_of_an_inference_graph_are_no_problem():
    assert kinds(training()) == []


def test_a_named_point_that_does_not_exist_gets_a_replacement():
    problem = row(training(fp_point="typo", bp_point="grad"), "profiling_point")
    assert "'typo'" in problem.message and problem.options == {"fp_point": "forward"}


def test_a_named_bp_point_is_not_advised_alone_where_it_would_end_all_marks():
    plan = plan_of("data>forward>grad>reduce>out", {"training": True}, forward=500, grad=500, reduce=5)
    plan = plan.replan(labels={"reduce": "hccl"})
    problem = row(plan, "profiling_point")
    assert problem.options is None and problem.remedy.startswith("First name the output node")
    assert "emits no marks" in row(plan.replan(bp_point="grad"), "profiling_point").message
