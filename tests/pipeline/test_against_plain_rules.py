import random
from collections import defaultdict
from functools import partial

import numpy as np
import pytest

import toolkit as tk
from tests.pipeline import plain
from tests.pipeline.random_graphs import random_graph
from toolkit.pipeline.clusters.merging import DYNAMIC, INPUT, STATIC
from toolkit.pipeline.shapes.merge_phases import ShapeClusters
from toolkit.pipeline.shapes.unknown_nodes import mark_unknown

SEEDS = range(150)


def pairs(events):
    return list(zip(events["sender"], events["receiver"], strict=True))


@pytest.mark.parametrize("mode", ["dfs", "bfs"])
def test_forward_orders(mode):
    for seed in SEEDS:
        rng = random.Random(seed)
        graph = random_graph(rng, rng.randint(1, 40))
        rng.shuffle(graph["nodes"])
        found = tk.plan(tk.Graph.from_dict(graph), topo_sort=mode).nodes["name"].tolist()
        assert found == plain.forward_order(graph["nodes"], mode), seed


def test_engine_partitions():
    for seed in SEEDS:
        rng = random.Random(seed)
        graph = random_graph(rng, rng.randint(1, 90), labels=rng.choice([0, 0, 0.1, 0.6]))
        nodes = tk.plan(tk.Graph.from_dict(graph)).nodes
        found = [group.index.tolist() for _, group in nodes.groupby("partition")]
        assert found == plain.engine_partitions(graph["nodes"]), seed


def test_static_streams_and_events():
    for seed in SEEDS:
        rng = random.Random(seed)
        graph = random_graph(rng, rng.randint(1, 50), labels=rng.choice([0, 0.1]))
        slots = rng.choice([{}, {"AIcoreEngine": 3, "DNN_VM_AICPU": 2}])
        plan, wanted = (
            tk.plan(tk.Graph.from_dict(graph), max_parallel=slots),
            plain.static_streams(graph["nodes"], slots),
        )
        assert plan.nodes.set_index("name")["stream"].fillna(-1).to_dict() == wanted, seed
        assert pairs(plan.events) == plain.events(list(wanted), plain.consumers(graph["nodes"]), wanted), seed


def test_shape_clusters_with_their_member_order():
    names = {INPUT: "input", STATIC: "know", DYNAMIC: "unknow"}
    for seed in SEEDS:
        rng = random.Random(seed)
        graph, limit = random_graph(rng, rng.randint(1, 70), unknown=rng.choice([0.03, 0.1, 0.3])), rng.choice([1, 4])
        data = tk.Graph.from_dict(graph).data
        marks = mark_unknown(data, False, np.zeros(len(data), bool))
        clusters = ShapeClusters(data, np.ones(len(data), bool), marks.unknown, marks.why)
        kinds = {
            node["name"]: names.get(kind) for node, kind in zip(graph["nodes"], clusters.clusters["kind"], strict=True)
        }
        clusters.merge_along_edges(partial(np.greater, limit))
        roots = clusters.roots(by="leader")
        members = clusters.members(roots)
        found = [
            (names.get(clusters.clusters["kind"][root]), list(data.nodes.name.take(members.of(n)).decode()))
            for n, root in enumerate(roots)
        ]
        assert [frame for frame in found if frame[0]] == plain.ShapeClusters(graph["nodes"], kinds).frames(limit), seed


@pytest.mark.parametrize("constants", [0.05, 0.6])
def test_unfolding_gives_the_events_of_all_its_control_edges(constants):
    """With many constants, most of those edges are implied and never built."""
    compared = 0
    for seed in SEEDS:
        rng = random.Random(seed)
        graph = random_graph(
            rng, rng.randint(10, 60), unknown=rng.choice([0.05, 0.15]), constants=constants, labels=0.05
        )
        plan = tk.plan(tk.Graph.from_dict(graph), dynamic_multi_stream=True, ac_parallel=True, static_min_ops=2)
        if plan.frames.empty or "difference" in plan.notes["kind"].values:
            continue
        after = defaultdict(list)
        for source, consumer in sorted(plain.unfolded_edges(plan.partitioned_graph.to_dict())):
            after[source].append(consumer)
        nodes, events = (view[view["model"] == "g"] for view in (plan.nodes, plan.events))
        order, stream = nodes["name"].tolist(), nodes.set_index("name")["stream"].to_dict()
        assert all(order.index(a) < order.index(b) for a in order for b in after[a]), seed
        assert set(pairs(events)) == set(plain.events(order, after, stream)), seed
        compared += 1
    assert compared > len(SEEDS) / 2
