"""Shared memory bandwidth, the interval of a gain, and advice that waits for it."""

import math

import pytest

import toolkit as tk
from tests.analysis.plans import costed
from tests.analysis.test_one_order import random_plan
from tests.graphs import graph_of

DEVICE = tk.Device(cube=24, vector=48, sync_us=2, call_us=0)


def reading(us, memory_us):
    return {"cost": {"us": us, "memory_us": memory_us}}


def test_overlapping_tasks_share_the_memory_bandwidth():
    plan = tk.plan(costed("a b", a=reading(103, 100), b=reading(103, 100)))
    assert plan.simulate(device=DEVICE).makespan_us == 206
    run = plan.replan(labels={"b": "side"}).simulate(device=DEVICE)
    assert run.makespan_us == 200 and run.timeline["memory_wait_us"].tolist() == [0, 97]
    assert run.breakdown.set_index("part")["us"][["compute", "memory waits"]].tolist() == [103, 97]


def test_small_kernels_do_not_wait_behind_a_large_one():
    small = {f"s{number}": reading(4, 0.1) for number in range(20)}
    plan = tk.plan(costed(f"large {'>'.join(small)}", large=reading(103, 100), **small), labels={"large": "side"})
    assert plan.simulate(device=DEVICE).makespan_us == 103


def fork(us, **options):
    graph = graph_of("data>a>b>d>out a>c>d")
    return tk.plan(graph, **options), {"a": 1, "b": us, "c": us, "d": 1}


def test_equal_plans_gain_exactly_nothing():
    plan = tk.plan(tk.samples.load("inception"), multi_stream_mode="LoadBalance:4")
    other = tk.plan(tk.samples.load("inception"), multi_stream_mode="LoadBalance:4", sync="notify")
    assert tk.compare(plan, other).speedup == (1, 1, 1)


def test_known_costs_keep_their_times_and_the_call_counts():
    plan, costs = fork(100)
    speedup = tk.compare(plan, plan.replan(labels={"c": "side"}), costs, tk.Device(sync_us=0, call_us=98)).speedup
    assert speedup == pytest.approx((1.5 / 1.03, 1.5, 1.5 * 1.03))


def test_an_interval_holds_its_middle_and_repeats():
    wide = 0
    for seed in range(30):
        plan, _ = random_plan(seed)
        if not plan.simulate().data.has_unknown_sizes:
            one, again = (tk.compare(plan.replan(labels={}), plan).speedup for _ in range(2))
            assert one.low <= one.mid <= one.high and one == again
            wide += one.high > 1.1 * one.low
    assert wide > 3


def test_a_gain_that_a_slower_sync_undoes_is_never_advised():
    for us, holds in ((12, False), (200, True)):
        plan, costs = fork(us, cann="9.2")
        ranking, report = (
            tk.rank_modes(plan, costs, device=DEVICE),
            tk.optimize(plan, costs, device=DEVICE, trials=99).report,
        )
        assert ranking["speedup"].max() > 1.3 and report.speedup.mid > 1.3
        assert ("try this first" in ranking["advice"][0]) == (ranking["speedup_low"][0] > 1) == holds
        assert report.is_robust == (report.speedup.low > 1) == ("Try this plan" in repr(report)) == holds


def test_unknown_sizes_give_no_comparison_of_times_and_no_advice():
    unknown = {name: {"outputs": [{"shape": [-1, 4096]}]} for name in ("data", "a", "b", "c", "d")}
    plan = tk.plan(graph_of("data>a>b>d>out a>c>d", **unknown))
    other = plan.replan(dynamic_multi_stream=True, labels={"c": "side"})
    change, ranking, best = tk.compare(plan, other), tk.rank_modes(plan), tk.optimize(plan, trials=9)
    assert all(map(math.isnan, (*change.speedup, change.change_us, best.report.gain_over_default)))
    assert ranking[["makespan_us", "speedup"]].isna().all(axis=None) and not best.options.labels
    assert tk.sweep(plan, {"sync": ["event"]})["makespan_us"].isna().all()
    for text in (repr(change), ranking["advice"][0], repr(best)):
        assert "input_shapes" in text and " us" not in text.replace(" use", "")
    assert tk.compare(plan, other, dict.fromkeys("abcd", 500)).speedup.low > 1


def test_a_change_of_core_limits_is_shown_but_is_no_advice():
    def plan(**attrs):
        return tk.plan(costed("a b", a={"cost": {"us": 100}, "attrs": attrs}, b=100), labels={"b": "side"})

    assert "no advice" in tk.compare(plan(), plan(_op_aicore_num="8")).verdict


def test_the_explorer_and_the_report_show_the_interval(tmp_path):
    explorer = tk.explore(tk.samples.load("training"), tk.samples.profile("training"))
    explorer.change(hcom_parallel=True)
    explorer.wait()
    speedup = explorer.comparison.speedup
    interval = f"{speedup.low:.2f} to {speedup.high:.2f}"
    assert explorer._headline.speedup[0]["change"] == interval
    assert interval in explorer.export(tmp_path / "report.html").read_text()


def test_the_export_of_a_plan_that_is_not_advised_says_so(tmp_path):
    best = tk.optimize(*fork(12), device=DEVICE, trials=99)
    assert "Keep the default" in best.export(tmp_path / "labels.py").caveats[0]


def test_an_export_with_unknown_sizes_holds_the_plan_and_states_no_time(tmp_path):
    unknown = {"outputs": [{"shape": [-1, 64], "dtype": "float16"}]}
    graph = graph_of("data>a>out data>b>out", data=unknown, a=unknown, b=unknown)
    export = tk.plan(graph, dynamic_multi_stream=True, labels={"a": "tk_stream_1"}).export(tmp_path / "labels.py")
    assert (export.makespan_us, export.without_us, export.nodes) == (None, None, 1)
    text = "\n".join(export.instructions())
    assert "input_shapes" in text and "with this export" not in text
