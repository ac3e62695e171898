"""The label and StreamActive nodes of static subgraphs, and the plans, runs and exports that have them."""

import random

import pytest

import toolkit as tk
from tests.pipeline.helpers import UNKNOWN, attrs, body, column, notes, pairs, plan_of
from tests.pipeline.random_graphs import random_graph, safe_plan


def parent(kind, *edges, **fields):
    """A node whose body n has the given edges from `data_n` to `out_n`."""
    bodies = [
        body(f"data_{n}>{path}>out_{n}", str(n), **{name: fields[name] for name in path.split(">") if name in fields})
        for n, path in enumerate(edges)
    ]
    return {"type": kind, "subgraphs": bodies}


def members(plan, graph):
    return " ".join(name.removeprefix("p/") for name in plan.nodes.query("graph == @graph")["name"])


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("PartitionedCall", ["data_0 StreamActive a out_0"]),
        ("If", ["data_0 SwitchIndexData LabelSwitch ThenLabelSet ThenStreamActive a out_0 LabelGoto",
                "data_1 ElseLabelSet ElseStreamActive b out_1 LeaveLabelSet"]),
        ("Case", ["data_0 SwitchIndexData LabelSwitch LabelSet_0 StreamActive_0 a out_0 LabelGoto_0",
                  "data_1 LabelSet_1 StreamActive_1 b out_1 LabelGoto_1",
                  "data_2 LabelSet_2 StreamActive_2 c out_2 LabelSet_Last"]),
        ("While", ["data_0 CondLabelSet CondStreamActive a out_0 LabelSwitch",
                   "data_1 EnterLabelSet EnterStreamActive b out_1 LabelGoto LeaveLabelSet"]),
    ],
)  # fmt: skip
def test_each_kind_of_parent_gets_its_label_nodes_on_its_own_stream(kind, expected):
    plan = plan_of("data>x>p>out", p=parent(kind, *"abc"[: len(expected)]))
    assert [members(plan, str(n)) for n in range(len(expected))] == expected
    stream = column(plan, "stream")
    assert {stream[name] for name in stream if name.startswith("p/") and "Data" not in name} == {stream["p"]}


def test_a_dynamic_subgraph_and_a_case_of_one_branch_get_none():
    assert "p/" not in " ".join(plan_of("data>p>out", data=UNKNOWN, p=parent("If", "a", "b", a=UNKNOWN)).nodes["name"])
    assert members(plan_of("data>p>out", p=parent("Case", "a")), "0") == "data_0 a out_0"


def test_a_graph_that_has_its_label_nodes_gets_no_more():
    plan = plan_of("data>x>p>out", p=parent("While", "a", "reduce"))
    again = tk.plan(tk.Graph.from_dict(tk.Graph(plan.schedule.graph).to_dict()))
    assert again.nodes[["name", "stream"]].equals(plan.nodes[["name", "stream"]])


def test_a_head_starts_the_other_streams_of_its_body_and_only_the_last_branch_signals_the_successors():
    plan = plan_of("data>x>p>y", p=parent("If", "reduce0>reduce1", "reduce2>reduce3"), y=attrs(_stream_label="after"))
    assert set(plan.activations["node"]) == {"p/ThenStreamActive", "p/ElseStreamActive"}
    assert "p/ThenStreamActive>reduce0" in pairs(plan)
    assert pairs(plan, "body_exit") == ["p/LeaveLabelSet>y"]
    assert plan.verify().empty


def test_a_head_activates_the_labels_of_ge_and_not_those_of_the_user():
    loop = parent("While", "a", "b>c", b=attrs(_stream_label="own"))
    plan = plan_of("data>x>p", p=loop)
    assert plan.activations["stream"].tolist() == [column(plan, "stream")["b"]]
    assert "can hang" not in notes(plan)
    assert "The model can hang" in notes(plan.replan(labels={"c": "side"}))


def test_ge_refuses_a_head_that_would_activate_its_own_stream():
    label = attrs(_stream_label="s")
    with pytest.raises(tk.PlanError, match=r"'p/StreamActive' would activate its own stream 0.*\['s'\]"):
        plan_of("data>p", p=parent("PartitionedCall", "a", a=label) | label)


def test_ge_refuses_label_nodes_in_a_subgraph_that_unfolding_makes_a_model():
    options = {"static_min_ops": 1}
    plan = plan_of("data>u>out data1>p>out", options, u=UNKNOWN, p=parent("If", "a", "b"))
    with pytest.raises(tk.PlanError, match="GE adds label nodes while 'p' is static"):
        plan.replan(dynamic_multi_stream=True)
    assert not tk.optimize(plan, {"u": 5}, trials=5).options.dynamic_multi_stream


def test_a_pass_that_shares_a_stream_with_a_body_is_told_that_it_deadlocks():
    def share(graph, context):
        side = context.allocate_next_stream_id()
        context.set_stream_id("x", side)
        context.set_stream_id("a", side)

    plan = plan_of("data>x>y>p>out", {"stream_passes": [share]}, p=parent("If", "a", "b"))
    assert "only at 'p/ThenStreamActive', so the model can hang" in notes(plan)
    assert plan.verify()["kind"].tolist() == ["deadlock"]


def test_a_mode_that_moves_label_nodes_has_races_and_is_neither_advised_nor_exported(tmp_path):
    plan = tk.plan(tk.samples.load("control_flow"), multi_stream_mode="LoadBalance:4")
    assert "race" in set(plan.verify()["kind"])
    assert "Plan without `multi_stream_mode`" in notes(plan)
    for options in tk.rank_modes(plan).query("mode != 'default' and not mode.str.startswith('Weighted')")["options"]:
        assert tk.plan(plan.graph, **options).verify().empty
    assert "it has races" in " ".join(plan.export(tmp_path / "pass.cc").notes["message"])


def test_a_mode_leaves_the_switch_of_an_if_behind_where_no_event_reaches_it():
    plan = plan_of("data>x>p>out", {"multi_stream_mode": "LoadBalance:2"}, p=parent("If", "a", "b"))
    stream = column(plan, "stream")
    assert stream["p/LabelSwitch"] != stream["p"] == stream["x"]
    assert pairs(plan, "body_entry") == ["x>p/ElseLabelSet"]
    assert "'p/LabelSwitch' on stream 0 depends on 'x'" in plan.verify()["message"][0]
    assert "no event that makes it wait until 'x' has ended" in notes(plan)


@pytest.mark.parametrize(
    ("edges", "moved"),
    [
        ("data>p>out", parent("If", "a", "b")),
        ("data>x>p>out", parent("While", "a", "b")),
        ("data>x>p>out", parent("PartitionedCall", "a")),
    ],
    ids=["if_on_inputs", "while", "call"],
)
def test_a_parent_that_leaves_its_label_nodes_safely_gets_no_warning(edges, moved):
    plan = plan_of(edges, {"multi_stream_mode": "LoadBalance:2"}, p=moved)
    stream = column(plan, "stream")
    assert stream["p"] not in {stream[name] for name in stream if name.startswith("p/")}
    assert plan.verify().empty
    assert "warning" not in set(plan.notes["kind"])


def test_hcom_parallel_takes_the_switch_of_a_while_away_from_its_labels():
    reduce = {"type": "HcomAllReduce", **attrs(fusion=1)}
    plan = plan_of("data>x>p>y", {"hcom_parallel": True}, p=parent("While", "h>a", "b", h=reduce))
    assert "'p/CondLabelSet' and 'p/LabelSwitch' are on different streams" in notes(plan)
    assert "Plan without `hcom_parallel`" in notes(plan)
    assert "race" in set(plan.verify()["kind"])


def test_a_plan_with_races_around_label_nodes_always_has_a_warning():
    racing = 0
    for seed in range(60):
        rng = random.Random(seed)
        graph = tk.Graph.from_dict(random_graph(rng, 25, depth=2))
        for options in ({"multi_stream_mode": "MainStream:3"}, {"hcom_parallel": True}):
            plan = tk.plan(graph, **options)
            if "race" in set(plan.verify()["kind"]):
                racing += 1
                assert f"Plan without `{next(iter(options))}`" in notes(plan), seed
    assert racing


def scattering_pass(rng):
    def scatter(graph, context):
        streams = [0, context.allocate_next_stream_id(), context.allocate_next_stream_id()]
        for node in graph:
            if context.get_stream_id(node) >= 0 and not node.type.startswith("StreamActive") and rng.random() < 0.15:
                context.set_stream_id(node, rng.choice(streams))

    return scatter


def test_a_pass_that_makes_a_subgraph_unsafe_always_gets_a_warning():
    unsafe = 0
    for seed in range(80):
        rng = random.Random(seed)
        plan = tk.plan(tk.Graph.from_dict(random_graph(rng, 10, depth=2)), stream_passes=[scattering_pass(rng)])
        if not plan.verify().empty:
            unsafe += 1
            assert "stream_passes" in set(plan.notes.query("kind == 'warning'")["subject"]), seed
    assert unsafe


def test_label_nodes_take_no_time():
    costs = {"x": 1, "a": 3, "b": 7}
    run = plan_of("data>x>p>out", p=parent("If", "a", "b")).simulate(costs)
    assert run.makespan_us == 1 + 7


def test_every_sort_gives_the_same_label_nodes_and_a_safe_plan():
    for seed in range(40):
        rng = random.Random(seed)
        graph = tk.Graph.from_dict(random_graph(rng, 25, labels=0.1, depth=2))
        plans = [safe_plan(graph, topo_sort=mode) for mode in ("bfs", "dfs", "rdfs", "stable")]
        assert len({frozenset(plan.nodes["name"]) for plan in plans}) == 1, seed
        assert all(plan.verify().empty for plan in plans), seed
