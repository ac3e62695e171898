import random

import pytest

import toolkit as tk
from tests.analysis.plans import PLAIN
from tests.graphs import graph_dict, graph_of
from tests.optimize import plain_modes
from tests.optimize.helpers import DIAMOND, DIAMOND_US, diamond, groups, streams
from toolkit.options.values import AUTO_MODES
from toolkit.pipeline.streams import auto_paths

FAN = "data>a>b>z>out a>c>z a>d>z"
SLOW = {"cost": {"us": 50}}


def wide_graph(rng):
    """Wide enough for shortlists to be cut, with long free runs, several ports and labelled nodes to search through."""
    nodes, free = [], rng.choice([0, 0.3, 0.9])
    for number in range(rng.choice([20, 70])):
        picked = [rng.choice(nodes)["name"] for _ in range(rng.choice([0, 1, 1, 2, 12]) if nodes else 0)]
        inputs = [f"{name}:{rng.randint(0, 1)}" for name in picked[:-1]] + [f"^{name}" for name in picked[-1:]]
        us = 0 if rng.random() < free else rng.choice([0.5, 1, round(rng.uniform(0.1, 3), 3)])
        cost = {"us": us, "cube": rng.choice([0, 4]), "vector": rng.choice([0, 2, 8])}
        attrs = {"_user_stream_label": "own"} if rng.random() < 0.1 else {}
        nodes.append({"name": f"n{number}", "type": "Relu", "inputs": inputs, "cost": cost, "attrs": attrs})
    return {"name": "g", "nodes": nodes}


@pytest.mark.parametrize("mode", AUTO_MODES)
def test_modes_follow_the_plain_rules(mode):
    for seed in range(60):
        rng = random.Random(seed)
        graph, limit = wide_graph(rng), rng.choice([2, 5, 16, 64])
        members = [node["name"] for node in graph["nodes"] if not node["attrs"]]
        found = streams(tk.plan(tk.Graph.from_dict(graph), multi_stream_mode=f"{mode}:{limit}"))
        assert {name: found[name] for name in members} == plain_modes.assignment(graph, members, mode, limit), seed


def test_labels_get_streams_after_the_packed_ones():
    plan = tk.plan(graph_of(FAN, c=SLOW, d=SLOW), multi_stream_mode="WeightedLoadBalance:2", labels={"b": "side"})
    assert streams(plan) == {"a": 0, "b": 2, "c": 0, "d": 1, "z": 1, "out": 1}
    assert plan.nodes.set_index("name").rule[["b", "d"]].tolist() == ["user_label", "auto_mode"]


def test_each_graph_has_its_own_streams():
    body = graph_dict("data_1>p>q>out_1 data_1>r>out_1", name="body", p=SLOW, r=SLOW)
    graph = graph_of(FAN, c=SLOW, d=SLOW, z={"type": "If", "subgraphs": [body]})
    found = streams(tk.plan(graph, multi_stream_mode="WeightedLoadBalance:2"))
    assert {found[name] for name in "abcdz"} == {0, 1}
    assert {found[name] for name in "pqr"} == {2, 3}


def test_the_dynamic_part_returns_forced_nodes_to_the_main_stream():
    graph = graph_of("data>a>out const>b>out", dynamic=True)
    assert set(streams(tk.plan(graph, multi_stream_mode="MainStream:4")).values()) == {0}
    plan = tk.plan(graph, multi_stream_mode="MainStream:4", dynamic_multi_stream=True)
    assert streams(plan) == {"data": 0, "a": 0, "const": 0, "b": 1, "out": 0}
    assert plan.verify().empty


def test_the_weighted_mode_without_durations_uses_one_stream_and_says_so():
    plan = tk.plan(graph_of(FAN), multi_stream_mode="WeightedLoadBalance:4")
    assert len(groups(plan)) == 1
    assert plan.notes.message.str.contains("no durations").any()


def profile(folder, **us):
    rows = "".join(f"{name},AI_CORE,{value},1,0\n" for name, value in us.items())
    (folder / "p.csv").write_text("Op Name,Task Type,Task Duration(us),Block Num,Mix Block Num\n" + rows)
    return folder / "p.csv"


def test_a_profile_turns_any_mode_into_the_weighted_one(tmp_path):
    graph, path = graph_of("net/a>net/b>z net/a>net/c>z net/a>net/d>z"), profile(tmp_path, b=1, c=50, d=1)
    plan = tk.plan(graph, multi_stream_mode="LoadBalance:2", mode_profile=path)
    assert groups(plan) == groups(plan.replan(multi_stream_mode="WeightedLoadBalance:2"))
    assert frozenset({"net/c"}) in groups(plan)
    assert plan.notes.message.str.contains("in place of LoadBalance").any()


def test_a_zero_in_the_profile_leaves_its_node_behind(tmp_path):
    plan = tk.plan(graph_of("a>b>c"), multi_stream_mode="MainStream:2", mode_profile=profile(tmp_path, a=1, b=0))
    assert streams(plan) == {"a": 1, "b": 0, "c": 1}


def test_a_cycle_leaves_the_graph_unchanged():
    graph = graph_of(
        "data>merge>a>turn>merge merge>out data>b>out", merge={"type": "StreamMerge"}, turn={"type": "NextIteration"}
    )
    plan = tk.plan(graph, multi_stream_mode="LoadBalance:4")
    assert groups(plan) == groups(tk.plan(graph))
    assert plan.notes.message.str.contains("cycle").any()


def test_successors_outnumber_edges_behind_a_label():
    graph = graph_of(" ".join(f"p{number}>hub>q{number}" for number in range(9)))
    assert (
        auto_paths.successors_of(
            graph.data, (~graph.data.nodes.name.equals("hub")).nonzero()[0].astype("int32")
        ).items.size
        == 81
    )


def test_exported_costs_give_the_weighted_mode_its_durations(tmp_path):
    written = diamond().export_costs(tmp_path / "costs.csv", DIAMOND_US)
    priced = graph_of(DIAMOND, **{name: {"cost": {"us": us}} for name, us in DIAMOND_US.items()})
    plan = diamond().replan(multi_stream_mode="WeightedLoadBalance:2", mode_profile=written.path)
    assert len(groups(plan)) == 2
    assert groups(plan) == groups(tk.plan(priced, multi_stream_mode="WeightedLoadBalance:2"))


def test_ranking_agrees_with_planning_each_mode():
    plan = tk.plan(tk.samples.load("inception"), cann="9.2")
    ranking = tk.rank_modes(plan, streams=(2, 4))
    assert len(ranking) == 8
    assert ranking.makespan_us.is_monotonic_increasing
    assert ranking.advice[0].startswith("try this first")
    for row in ranking.itertuples():
        other = plan.replan(multi_stream_mode=None if row.mode == "default" else row.mode)
        assert (row.makespan_us, row.events) == (other.simulate().makespan_us, other.summary().events)
        assert row.atc_flag == ("" if row.mode == "default" else f"--multi_stream_parallel_mode={row.mode}")


def test_a_run_that_the_host_limits_keeps_the_default():
    plan = tk.plan(tk.samples.load("recommender"), cann="9.2")
    assert tk.rank_modes(plan, device=PLAIN).dynamic_multi_stream[0]
    slow_host = tk.rank_modes(plan, device=tk.Device(launch_us=200)).iloc[0]
    assert slow_host["mode"] == "default"
    assert "host" in slow_host.advice


@pytest.mark.parametrize("counts", [0, [65], "4", [2.0]])
def test_bad_stream_counts_are_refused(counts):
    with pytest.raises(tk.OptionError, match="streams"):
        tk.rank_modes(diamond(), streams=counts)


def test_a_weighted_row_has_the_time_of_the_file_that_export_costs_writes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    costs = {"a,1": 10, "=b": 10, "c": 3}
    plan = tk.plan(tk.Graph.from_dict({"name": "g", "nodes": [{"name": name, "type": "Relu"} for name in costs]}))
    plan.export_costs("costs.csv", costs)
    for row in tk.rank_modes(plan, costs).itertuples():
        assert tk.plan(plan.graph, **row.options).simulate(costs).makespan_us == row.makespan_us
