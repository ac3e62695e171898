"""The `waits` option."""

import random

import pytest

import toolkit as tk
from tests.graphs import graph_of

TWO_LAYERS = "data>l0/a>l0/b>l0/end data>l0/s/c>l0/s/d>l0/end l0/end>l1/a>l1/b>l1/end l0/end>l1/s/c>l1/s/d>l1/end>out"


def control_edges(plan):
    edges = plan.partitioned_graph.edges
    return sorted(edges[edges["control"]][["producer", "consumer"]].values.tolist())


def test_a_wait_pairs_the_operators_of_each_layer_and_becomes_an_event():
    plan = tk.plan(graph_of(TWO_LAYERS), labels={"l*/s": "side"}, waits={"l*/s:Relu[1]": "l*/a"})
    assert control_edges(plan) == [["l0/a", "l0/s/d"], ["l1/a", "l1/s/d"]]
    assert ["l1/a", "l1/s/d"] in plan.events[["sender", "receiver"]].values.tolist()
    assert plan.verify().empty


def test_a_module_waits_with_its_first_operator_for_the_last_of_another():
    assert control_edges(tk.plan(graph_of(TWO_LAYERS), waits={"l*/a": "l*/s"})) == [
        ["l0/s/d", "l0/a"],
        ["l1/s/d", "l1/a"],
    ]
    assert control_edges(tk.plan(graph_of(TWO_LAYERS), waits={"l0/s/*": "l0/b"})) == [["l0/b", "l0/s/c"]]


def test_a_layer_without_the_awaited_operator_waits_for_no_other_layer():
    graph = graph_of(TWO_LAYERS, **{"l1/a": {"type": "Tanh"}})
    assert control_edges(tk.plan(graph, waits={"l*/s": "l*:Tanh"})) == [["l1/a", "l1/s/c"]]


@pytest.mark.parametrize(
    ("waits", "message"),
    [
        ({"l*/a": "l*/end"}, "cycle.*'l0/a' -> 'l0/b' -> 'l0/end'"),
        ({"l0/a": "l0/a"}, "cycle"),
        ({"l0/a": "data"}, "picks no operator that runs"),
        ({"l0/a": "nothing"}, "matches no node"),
        ({"l*/a": "l0/*/c"}, "no two of their operators belong together"),
        ({"l0/a": 3}, "must give each pattern"),
    ],
)
def test_a_bad_wait_is_refused_with_the_reason(waits, message):
    with pytest.raises(tk.OptionError, match=message):
        tk.plan(graph_of(TWO_LAYERS), waits=waits)


@pytest.mark.parametrize("kind", ["HcomAllReduce", "MoeDistributeDispatchV2"])
def test_a_wait_may_not_change_the_order_of_collectives(kind):
    graph = graph_of("data>a>first>out data>b>second>out", first={"type": kind}, second={"type": kind})
    plan = tk.plan(graph, topo_sort="stable")
    with pytest.raises(tk.OptionError, match="would issue 'second' before 'first'"):
        plan.replan(waits={"a": "second"})
    assert control_edges(plan.replan(waits={"b": "first"})) == [["first", "b"]]


def test_an_awaited_operator_ends_its_kernel():
    tensor = {"outputs": [{"shape": [8, 8], "dtype": "float16"}]}
    graph = graph_of("data>a>b>out data>c>out", data=tensor, a=tensor, b=tensor, c=tensor)
    fused = tk.plan(graph, prepare="all", chain_fusion="on")
    assert "b" not in fused.nodes["name"].values
    assert "b" not in fused.replan(waits={"c": "b"}).nodes["name"].values
    assert "b" in fused.replan(waits={"c": "a"}).nodes["name"].values


def test_waits_can_be_swept():
    table = tk.sweep(graph_of(TWO_LAYERS), {"waits": [{}, {"l*/s/d": "l*/a"}, {"l*/a": "l*/b"}]}, labels={"l*/s": "x"})
    assert table["events"][1] == table["events"][0] + 2 and "cycle" in table["error"][2]


@pytest.mark.parametrize("seed", range(25))
def test_an_accepted_wait_holds_in_the_run(seed):
    rng = random.Random(seed)
    plan = tk.plan(
        tk.samples.load(rng.choice(["inception", "torchair_moe", "training"])), prepare=rng.choice(["none", "all"])
    )
    nodes = plan.nodes
    names = [
        name for name in plan.simulate().timeline["name"] if len(nodes["members"][nodes["name"] == name].iloc[0]) == 1
    ]
    first = rng.randrange(len(names) - 8)
    waiter, awaited = rng.sample(names[first : first + 8], 2)
    try:
        waiting = plan.replan(waits={waiter: awaited}, labels={waiter: "side"})
    except tk.OptionError as error:
        assert "cycle" in str(error) or "collectives" in str(error)
        return
    times = waiting.simulate().timeline.set_index("name")
    assert times["start_us"][waiter] >= times["finish_us"][awaited] and waiting.verify().empty
