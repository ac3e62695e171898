"""Memory beside time: in explanations, comparisons, rankings, the search and the pages."""

import json
import math
import random

import pytest

import toolkit as tk
from tests.memory.plans import UNIT, fused_all_reduce, planned, random_graph
from toolkit.pipeline.memory import prediction
from toolkit.pipeline.memory.buffers import find_buffers
from toolkit.ui.cli import main
from toolkit.views.text import memory_words

WATCHED = "data>a>b>c>d>out a>watch"


def said(plan, node):
    return " ".join(plan.explain(node).table.query("topic == 'memory'")["text"])


def slightly_faster_apart(side_us):
    """`watch` can overlap the chain, but then the large output of `a` is never freed."""
    times = dict.fromkeys("abcdef", 1000) | {"watch": side_us}
    costs = {name: {"cost": {"us": us, "vector": 1}} for name, us in times.items()}
    return planned("data>a>watch a>b>c>d>e>f>out", dict.fromkeys("ace", 1000), **costs)


def test_explain_says_how_long_an_output_lives_and_why():
    assert "until its last reader 'b'" in said(planned("data>a>b>out"), "a")
    assert "never freed: 'watch' reads it on stream" in said(planned(WATCHED, side="watch"), "a")
    assert "until 'd'. 'watch' reads it" in said(planned(f"{WATCHED}^d", side="watch"), "a")
    assert "lies in the buffer of 'a'" in said(planned("data>a>reshape>b>out"), "reshape")


def test_compare_names_the_buffers_that_account_for_the_difference():
    changes = tk.compare(planned(WATCHED), planned(WATCHED, side="watch"))
    before, after = changes.memory_bytes
    assert changes.memory_ratio == after / before > 1
    assert changes.buffers.query("never_freed_after")["maker"].tolist() == ["a"]
    assert "such as that of 'a', which 'watch' reads" in repr(changes)
    assert "now freed" in repr(tk.compare(changes.after, changes.before))


@pytest.mark.parametrize("seed", range(8))
def test_the_changes_of_the_buffers_add_up(seed):
    plan = tk.plan(random_graph(seed, labels=0))
    changes = tk.compare(plan, plan.replan(multi_stream_mode="LoadBalance:4"))
    assert changes.buffers["change_bytes"].sum() == changes.memory_bytes[1] - changes.memory_bytes[0]


def test_an_estimate_is_not_compared_with_an_exact_size(monkeypatch):
    exact = tk.plan(random_graph(1))
    assert not exact.memory.is_estimate
    monkeypatch.setattr(prediction, "STEP_BUDGET", 3)
    changes = tk.compare(exact, exact.replan(labels={"n5": "side"}))
    assert math.isnan(changes.memory_ratio) and changes.buffers.empty and "cannot be compared" in repr(changes)


def test_a_large_plan_leaves_its_memory_out_until_it_is_asked_for(monkeypatch):
    monkeypatch.setattr(memory_words, "MOST_NODES_UNASKED", 10)
    plan = tk.plan(random_graph(0))
    assert "`plan.memory`" in repr(plan) and "`plan.memory`" in said(plan, "n3")
    assert "`.memory_ratio`" in repr(tk.compare(plan, plan)) and not plan.schedule.has_derived(find_buffers)
    assert plan.memory.total_bytes == plan.summary().memory_bytes


def test_rankings_and_sweeps_have_each_plans_memory():
    plan = tk.plan(tk.samples.load("inception"))
    size = plan.replan(multi_stream_mode="LoadBalance:4").memory.total_bytes
    ranked = tk.rank_modes(plan, streams=4).set_index("mode").loc["LoadBalance:4"]
    swept = tk.sweep(plan, {"multi_stream_mode": [None, "LoadBalance:4"]}).iloc[1]
    for row in (ranked, swept):
        assert (row["memory_bytes"], row["memory_ratio"]) == (size, size / plan.memory.total_bytes)


def test_the_search_gives_up_one_percent_of_time_for_a_tenth_of_memory():
    plan = slightly_faster_apart(side_us=30)
    fastest = tk.optimize(plan, trials=200, max_memory=math.inf)
    lean = tk.optimize(plan, trials=200)
    assert fastest.report.makespan_us < lean.report.makespan_us <= 1.01 * fastest.report.makespan_us
    assert lean.report.memory_bytes <= 0.9 * fastest.report.memory_bytes
    assert "max_memory=math.inf" in repr(lean) and "Nothing faster" not in repr(lean)


def test_the_search_gives_up_no_more_than_one_percent():
    plan = slightly_faster_apart(side_us=500)
    assert tk.optimize(plan, trials=200).report.makespan_us < 6100


@pytest.mark.parametrize("share", [1, 1.3, 1.7])
def test_the_search_stays_within_max_memory_and_exports_that_plan(share, tmp_path):
    plan = tk.plan(tk.samples.load("inception"))
    limit = share * plan.memory.total_bytes
    best = tk.optimize(plan.replan(multi_stream_mode="LoadBalance:4"), trials=300, max_memory=limit)
    assert best.memory.total_bytes == best.report.memory_bytes <= limit
    assert best.report.makespan_us == best.simulate().makespan_us
    assert best.report.makespan_us < plan.simulate().makespan_us
    exported = best.export(tmp_path / "labels.csv")
    assert exported.makespan_us == best.report.makespan_us
    assert plan.replan(labels=exported.path).memory.total_bytes <= limit


def test_a_limit_that_cannot_be_met_is_an_error_with_the_least_found():
    with pytest.raises(tk.PlanError, match="The smallest needs"):
        tk.optimize(planned(WATCHED), trials=20, max_memory=UNIT)
    with pytest.raises(tk.OptionError, match="at run time"):
        tk.optimize(tk.samples.load("recommender"), trials=20, max_memory=2**30)


@pytest.mark.parametrize("limit", [0, -1, math.nan, True, "1GiB"])
def test_max_memory_is_a_number_of_bytes(limit):
    with pytest.raises(tk.OptionError, match="number of bytes"):
        tk.optimize(planned(WATCHED), max_memory=limit)


def test_a_plan_that_ge_would_refuse_is_never_advised(tmp_path):
    plan = tk.plan(fused_all_reduce())
    costs = {"fused": 10, "early": 1000, "late": 900}
    best = tk.optimize(plan, costs, trials=200, max_memory=math.inf)
    assert best.verify().empty
    ranked = tk.rank_modes(plan, costs, streams=2)
    refused = ranked[ranked["advice"].str.startswith("do not use")]
    assert len(refused) and 0 not in refused.index and not refused["available"].any()
    apart = plan.replan(labels={"late": "side"})
    assert "would not build" in tk.compare(plan, apart, costs).verdict
    assert "would refuse" in apart.export(tmp_path / "labels.csv", costs).caveats[0]


def test_the_command_line_takes_a_size_and_shows_memory(capsys):
    assert main(["optimize", "sample:inception", "--trials", "50", "--max-memory", "12MiB", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["report"][3]["memory_bytes"] <= 12 * 2**20
    assert main(["compare", "sample:inception", "--multi-stream-mode", "LoadBalance:4", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["memory_ratio"] > 1
    with pytest.raises(SystemExit):
        main(["optimize", "sample:inception", "--max-memory", "much"])
    assert "512MiB" in capsys.readouterr().err


def test_the_explorer_fills_in_the_memory_of_a_large_graph_afterwards():
    explorer = tk.explore(random_graph(0, 600, labels=0))
    explorer.wait()
    with explorer.lock:
        explorer.change(multi_stream_mode="LoadBalance:4")
        assert explorer._headline.memory[0]["value"] == "…"
    explorer.wait()
    assert f"{explorer.comparison.memory_ratio:.2f}x" in explorer._headline.memory[0]["change"]


def test_the_report_and_the_picture_mark_the_peak(tmp_path):
    plan = tk.plan(tk.samples.load("inception"), multi_stream_mode="LoadBalance:4")
    assert "tk-memory-peak" in tk.report(plan, tmp_path / "report.html").read_text()
    assert "kept longer" in plan.memory.plot().save(tmp_path / "memory.svg").read_text()
    with pytest.raises(tk.FormatError, match=r"saved as \.svg\."):
        plan.memory.plot().save(tmp_path / "memory.dot")


@pytest.mark.parametrize("seed", range(6))
def test_the_search_keeps_its_promises_whatever_it_trades(seed, tmp_path):
    rng = random.Random(seed)
    graph = random_graph(seed, labels=0).to_dict()
    for node in graph["nodes"][1:-1]:
        node["cost"] = {"us": rng.choice((1, 1, 2, 300)), "vector": 1}
    given = tk.plan(tk.Graph.from_dict(graph), multi_stream_mode=rng.choice((None, "LoadBalance:4")))
    fastest = tk.optimize(given, trials=200, max_memory=math.inf)
    best = tk.optimize(given, trials=200)
    assert best.report.makespan_us <= 1.01 * min(fastest.report.makespan_us, given.simulate().makespan_us)
    if best.report.makespan_us > fastest.report.makespan_us:
        assert best.memory.total_bytes <= 0.9 * fastest.memory.total_bytes
    assert best.report.makespan_us == best.simulate().makespan_us
    assert best.export(tmp_path / "labels.csv").makespan_us == best.report.makespan_us
