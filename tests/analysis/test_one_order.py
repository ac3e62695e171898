"""`redundant`, `verify`, `explain`, the simulator and the search agree on what a plan orders."""

import random

import networkx as nx
import pytest

import toolkit as tk
from tests.analysis.plans import PLAIN, costed, recorded_plan, without_event
from tests.pipeline.random_graphs import random_graph, random_options, safe_plan
from tests.shared import SHARED, needs_shared

ROOMY = tk.Device(cube=4096, vector=4096, aicpu=100, link=100, launch_us=0)
SORTS = [None, "bfs", "dfs", "rdfs", "stable"]


def random_plan(seed, flat=False):
    """A plan and its costs. Up to half of the operators are free, and any node may have a label."""
    rng = random.Random(seed)
    shape = {} if flat else {"unknown": rng.choice([0, 0.05, 0.2]), "depth": rng.choice([0, 2])}
    graph = random_graph(rng, rng.randint(2, 40), labels=rng.choice([0, 0.1]), **shape)
    graph = tk.Graph.from_dict(graph | {"dynamic": flat and seed % 3 == 0})
    operators = graph.nodes[~graph.nodes["type"].isin(["Data", "Const", "NetOutput"]) & (graph.nodes["graph"] == "g")]
    labelled, free = rng.choice([0, 0.3, 1]), rng.choice([0, 0.2, 0.5])
    labels = {name: rng.choice("xyz") for name in operators["name"] if rng.random() < labelled}
    options = random_options(rng) | {"topo_sort": SORTS[seed % len(SORTS)], "task_limit": None}
    plan = safe_plan(graph, labels=labels, **options)
    working = plan.simulate().timeline["name"]
    return plan, {name: 0 if rng.random() < free else rng.choice([1, 5, 40]) for name in working}


def imposed_order(plan):
    """From the public tables alone: each node and the next on its stream, and each event."""
    nodes, order = plan.nodes.dropna(subset="stream"), nx.DiGraph()
    for _, names in nodes.groupby(["model", "stream"])["name"]:
        nx.add_path(order, names, sync=0)
    for sender, receiver in plan.events[["sender", "receiver"]].values:
        if not order.has_edge(sender, receiver):
            order.add_edge(sender, receiver, sync=ROOMY.sync_us)
    return order


def earliest_starts(order, duration):
    start = {}
    for name in nx.topological_sort(order):
        links = order.in_edges(name, data="sync")
        start[name] = max((start[before] + duration.get(before, 0) + sync for before, _, sync in links), default=0)
    return start


def check_no_order_is_broken(plan, run):
    timeline = run.timeline.set_index("name")
    start, finish = timeline["start_us"].to_dict(), timeline["finish_us"].to_dict()
    order, latest = imposed_order(plan), {}
    for name in nx.topological_sort(order):
        before = max((latest[other] for other in order.predecessors(name)), default=0)
        assert start.get(name, before) >= before, name
        latest[name] = finish.get(name, before)


def test_a_run_with_plenty_of_cores_is_the_longest_path_through_streams_and_events():
    for seed in range(150):
        plan, costs = random_plan(seed, flat=True)
        timeline = plan.simulate(costs, ROOMY).timeline.set_index("name")
        expected = earliest_starts(imposed_order(plan), timeline["duration_us"].to_dict())
        assert timeline["start_us"].to_dict() == {name: expected[name] for name in timeline.index}, seed


def test_no_run_breaks_an_order_and_explain_agrees():
    ordered = 0
    for seed in range(150):
        plan, costs = random_plan(seed)
        run = plan.simulate(costs)
        check_no_order_is_broken(plan, run)
        path, timeline = run.critical_path, run.timeline.set_index("name")
        assert (path["gap_us"] + path["duration_us"]).sum() == pytest.approx(run.makespan_us)
        assert run.lower_bound_us <= run.makespan_us and (timeline["slack_us"] >= 0).all()
        rng = random.Random(seed)
        for _ in range(4 if len(timeline) > 1 else 0):
            pair = plan.explain(*rng.sample(list(timeline.index), 2), costs)
            if pair.ordered:
                ordered += 1
                assert timeline["finish_us"][pair.first] <= timeline["start_us"][pair.second], seed
    assert ordered > 200


def test_the_optimisers_times_are_those_of_its_plans():
    gains = 0
    for seed in range(60):
        plan, costs = random_plan(seed)
        best = tk.optimize(plan, costs, trials=60)
        run = tk.plan(plan.graph, best.given).simulate(costs)
        check_no_order_is_broken(best, run)
        assert run.makespan_us == best.report.makespan_us <= plan.simulate(costs).makespan_us, seed
        gains += best.report.gain_over_default > 0
    assert gains > 15


def test_a_redundant_event_can_go_without_a_race_or_a_change_of_time():
    removed = 0
    for seed in range(80):
        plan, costs = random_plan(seed)
        events, timeline = plan.events, plan.simulate(costs).timeline
        stored = list(zip(plan.schedule.events.sender, plan.schedule.events.receiver, strict=True))
        for sender, receiver in events[events["redundant"]][["sender", "receiver"]].values[:2]:
            fewer = without_event(plan, stored.index(tuple(map(plan.schedule.names.find, (sender, receiver)))))
            assert len(fewer.verify()) == len(plan.verify()), seed
            assert fewer.simulate(costs).timeline["start_us"].equals(timeline["start_us"]), seed
            removed += 1
    assert removed > 20


def held_up():
    """The collective's input is ready at 10, but it passes through a Reshape that stands behind 500 us of work."""
    graph = costed("a slow reshape a>reshape>reduce", a=10, slow=500, reduce=30)
    return tk.plan(graph, topo_sort="stable", labels=dict.fromkeys(["a", "slow", "reshape"], "main"))


def test_a_free_node_keeps_its_place_in_its_stream():
    plan = held_up()
    assert plan.simulate(device=PLAIN).makespan_us == 10 + 500 + 2 + 30
    assert plan.explain("slow", "reduce").reason == "event"


def test_a_wait_is_the_idle_time_before_an_operator_in_every_table():
    run = held_up().simulate(device=PLAIN)
    assert run.waits[["name", "wait_us", "waited_for", "blocker", "event"]].values.tolist() == [
        ["reduce", 512, "event", "slow", 0]
    ]
    assert run.timeline["wait_us"].iloc[-1] == run.critical_path["wait_us"].iloc[-1] == run.streams["wait_us"].sum()


def test_a_recorded_event_without_an_edge_holds_its_receiver_back():
    costs = dict.fromkeys("ab", 10)
    for event, starts in (("a>b", [0, 12]), ("b>a", [12, 0])):
        run = recorded_plan("a b", "a | b", event).simulate(costs, PLAIN)
        assert run.timeline["start_us"].tolist() == starts
        assert run.lower_bound_us == 10 and run.timeline["slack_us"].tolist() == [0, 0]
    assert recorded_plan("a>b", "a | b", "b>a").simulate(costs, PLAIN).makespan_us == 22


@pytest.mark.parametrize("sort", SORTS)
def test_the_search_finds_a_harmless_stream_for_free_nodes(sort):
    towers = " ".join(f"data>t{n}_0>reshape{n}_0>t{n}_1>reshape{n}_1>cat" for n in range(4))
    costs = {f"t{n}_{depth}": 100 * (1 + (n + depth) % 2) for n in range(4) for depth in range(2)}
    best = tk.optimize(tk.plan(costed(towers, cat=5, **costs), topo_sort=sort), trials=2000, device=PLAIN)
    assert best.report.makespan_us == 300 + 2 + 5


@needs_shared
@pytest.mark.parametrize("path", sorted((SHARED / "real" / "ge_proto").glob("*events*")), ids=lambda path: path.stem)
def test_no_run_of_a_real_build_breaks_an_order(path):
    for plan in (tk.recorded(path), tk.plan(path)):
        check_no_order_is_broken(plan, plan.simulate())
