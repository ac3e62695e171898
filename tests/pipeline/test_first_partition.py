"""GE's first engine partition and merge, which decides the order that streams follow."""

import random

import toolkit as tk
from tests.pipeline.helpers import attrs, plan_of
from tests.pipeline.random_graphs import random_graph

FORK = "data>a>reduce>b>out a>c>b"


def order_of(plan):
    return " ".join(plan.nodes["name"])


def test_consumers_in_another_engine_subgraph_are_linked_last_and_so_run_first():
    assert order_of(plan_of(FORK, {"topo_sort": "dfs"})) == "data a c reduce b out"
    assert order_of(plan_of(FORK, {"prepare": "order"})) == "data a reduce c b out"


def test_a_label_of_ge_counts_in_the_first_partition_and_a_user_label_does_not():
    edges = "data>a>b>out a>c>out"
    plain = order_of(plan_of(edges, {"prepare": "order"}))
    assert plain == "data a b c out"
    assert order_of(plan_of(edges, {"prepare": "order"}, c=attrs(_user_stream_label="side"))) == plain
    assert order_of(plan_of(edges, {"prepare": "order"}, c=attrs(_stream_label="side"))) == "data a c b out"


def test_the_merge_lists_the_inputs_first():
    assert order_of(plan_of("data>a const>b a>b", {"prepare": "order", "topo_sort": "stable"})) == "data const a b"


def test_the_merge_keeps_every_edge():
    for seed in range(30):
        rng = random.Random(seed)
        graph = tk.Graph.from_dict(random_graph(rng, rng.randint(2, 40), depth=0))
        mode = rng.choice(["bfs", "dfs", "rdfs", "stable"])
        schedules = [tk.plan(graph, prepare=level, topo_sort=mode).schedule for level in ("none", "order")]
        before, after = (
            sorted(zip(each.names.of(edges.src), edges.port, each.names.of(edges.dst), edges.slot, strict=True))
            for each in schedules
            for edges in [each.graph.edges]
        )
        assert before == after, seed


def test_a_file_constant_is_a_weight_whose_readers_are_delayed():
    edges = "weight>a>out data>b>c>out"
    for kind in ("Const", "FileConstant"):
        plan = plan_of(edges, {"topo_sort": "rdfs"}, weight={"type": kind})
        assert order_of(plan).endswith("c a out")


def test_a_stream_option_or_a_label_does_not_partition_and_merge_again():
    plan = plan_of(FORK, {"prepare": "order"})
    for change in ({"multi_stream_mode": "LoadBalance:2"}, {"hcom_parallel": True}, {"labels": {"c": "side"}}):
        assert plan.replan(**change).schedule.graph.edges is plan.schedule.graph.edges, change
