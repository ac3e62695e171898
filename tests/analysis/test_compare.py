import json

import pytest

import toolkit as tk
from tests.analysis.plans import PLAIN, costed, recorded_plan
from tests.graphs import graph_of
from tests.shared import SHARED, needs_shared


def test_other_numbers_and_split_events_change_nothing():
    assert tk.compare(recorded_plan("a>b>c", "a c | b", "a>b b>c"), recorded_plan("a>b>c", "b | | a c", "b>c a>b")).same
    long = tk.plan(tk.samples.load("long_chain"))
    assert tk.compare(long, long.replan(task_limit=100)).same


def test_moved_nodes_events_options_and_time():
    plan = tk.plan(costed("a>b a>c", a=1, b=10, c=10))
    change = tk.compare(plan, plan.replan(labels={"c": "side"}), device=PLAIN)
    assert not change.same and change.moved[["name", "rule_after"]].values.tolist() == [["c", "user_label"]]
    assert change.events[["change", "sender", "receiver"]].values.tolist() == [["added", "a", "c"]]
    assert change.options["option"].tolist() == ["labels"] and change.labels.empty
    assert change.change_us == -8 and "21.0 us -> 13.0 us (-38.1%)" in repr(change)


@pytest.mark.parametrize("name", "ab")
def test_of_two_nodes_that_part_the_labelled_one_has_moved(name):
    was = recorded_plan("a>b", "a b")
    change = tk.compare(was, was.replan(labels={name: "side"}))
    assert change.moved["name"].tolist() == [name] and change.labels.empty


def test_an_event_alone_is_a_difference():
    change = tk.compare(recorded_plan("a>b", "a | b", "a>b"), recorded_plan("a>b", "a | b"))
    assert not change.same and change.moved.empty and change.events["change"].tolist() == ["removed"]


def test_two_versions_of_a_model_are_matched_by_name():
    old, new = tk.plan(graph_of("a>b>gone")), tk.plan(graph_of("a>new>b"), labels={"b": "side"})
    change = tk.compare(old, new, {"a": 1, "b": 1, "gone": 1, "new": 5}, PLAIN)
    assert change.unmatched[["change", "name"]].values.tolist() == [["removed", "gone"], ["added", "new"]]
    assert change.change_us == 6 and len(change.moved) == 1
    assert not tk.compare(old, tk.plan(graph_of("a>b"))).same


def test_frames_engines_and_points():
    plan = tk.plan(tk.samples.load("mixed_shapes"))
    frames = tk.compare(plan, plan.replan(static_min_ops=100)).frames
    assert (frames["dynamic_after"] & ~frames["dynamic_before"]).sum() > 4
    assert tk.compare(plan, plan.replan(dynamic_multi_stream=True)).frames.empty
    plan = tk.plan(graph_of("data>a>b>out"))
    change = tk.compare(plan, plan.replan(fp_point="b", engines={"b": "VectorEngine"}))
    assert change.points.query("kind == 'fp'")[["change", "node"]].values.tolist() == [["removed", "a"], ["added", "b"]]
    assert change.engines.values.tolist() == [["b", "AIcoreEngine", "VectorEngine"]]


def test_a_label_that_did_not_take_effect_is_shown():
    plan = tk.plan(graph_of("a>b", dynamic=True))
    change = tk.compare(plan, plan.replan(labels={"b": "side"}))
    assert change.same and "`dynamic_multi_stream` is off" in change.labels["reason"][0] and "'side'" in repr(change)
    assert tk.compare(plan, plan.replan(labels={"b": "side"}, dynamic_multi_stream=True)).labels.empty
    built = recorded_plan("a>b", "a b")
    missing = tk.compare(built.replan(labels={"b": "side"}), built).labels
    assert missing[["label", "plan", "example"]].values.tolist() == [["side", "after", "b"]]


def test_the_launch_cost_at_which_multi_stream_stops_paying():
    plan = tk.plan(tk.samples.load("recommender"))
    multi = plan.replan(dynamic_multi_stream=True, ac_parallel=True)
    limit = tk.compare(plan, multi).break_even_launch_us
    below, above = (tk.compare(plan, multi, device=tk.Device(launch_us=limit * factor)) for factor in (0.9, 1.1))
    assert -above.change_us < 0.01 * above.runs[0].makespan_us < -below.change_us


def test_only_plans_are_compared():
    with pytest.raises(tk.OptionError, match="two plans"):
        tk.compare(graph_of("a"), graph_of("a"))


@needs_shared
def test_real_builds_equal_their_predictions():
    facts = json.loads((SHARED / "real" / "facts.json").read_text())
    known = {path: fact["predicted_with"] for path, fact in facts.items() if "predicted_with" in fact}
    assert len(known) > 5
    for path in (path for path in known if "tar.gz" not in path):
        graph = tk.load(SHARED / "real" / path)
        assert tk.compare(tk.recorded(graph), tk.plan(graph, **known[path])).same, path


def test_a_static_and_a_dynamic_plan_of_one_model_differ():
    static, dynamic = (tk.plan(graph_of("data>a>b>out", dynamic=dynamic)) for dynamic in (False, True))
    change = tk.compare(static, dynamic)
    assert not change.same and not tk.compare(dynamic, static).same
    assert "The plans differ" in repr(change) and "now dynamic  2 nodes" in repr(change)


def test_a_build_is_held_to_the_labels_in_the_first_graphs_attributes():
    asked = tk.plan(graph_of("a>b>c", b={"attrs": {"_user_stream_label": "side"}}))
    build = recorded_plan("a>b>c", "a b c")
    for after in (build, build.replan()):
        assert tk.compare(asked, after).labels[["label", "plan", "example"]].values.tolist() == [["side", "after", "b"]]
    assert tk.compare(asked, asked.replan(labels={"b": None})).labels.empty
