"""What must hold for any graph."""

import random

import networkx as nx
import pytest

import toolkit as tk
from tests.pipeline.random_graphs import random_graph
from tests.prepare.helpers import random_model
from toolkit.graph.arrays import NONE

CHIPS = ["Ascend310P3", "Ascend310B4", "Ascend910B", "OPTG"]


def as_networkx(graph):
    order = nx.DiGraph(zip(graph.edges.src.tolist(), graph.edges.dst.tolist(), strict=True))
    order.add_nodes_from(range(len(graph)))
    return order


@pytest.mark.parametrize("seed", range(120))
def test_preparing_never_loses_an_ordering_between_operators_that_survive(seed):
    rng = random.Random(seed)
    graph = tk.Graph.from_dict(random_model(rng))
    plan = tk.plan(graph, prepare="all", chip=CHIPS[seed % 4], oo_level=rng.choice(["O3", "O3", "O1"]))
    schedule = plan.schedule
    before, after = as_networkx(schedule.input), as_networkx(schedule.graph)
    assert nx.is_directed_acyclic_graph(after)
    became = schedule.node_of_input.tolist()
    kinds = schedule.graph.nodes.type.decode()
    survivors = {node for node in before if became[node] != NONE and kinds[became[node]] != "Const"}
    for node in survivors:
        reached = nx.descendants(after, became[node]) | {became[node]}
        assert {became[later] for later in nx.descendants(before, node) & survivors} <= reached
    assert plan.verify().empty


@pytest.mark.parametrize("seed", range(40))
def test_every_node_is_accounted_for_once(seed):
    plan = tk.plan(tk.Graph.from_dict(random_model(random.Random(seed))), prepare="all", chip=CHIPS[seed % 4])
    table = plan.rewrites
    remaining = table[table["into"].notna() & (table["outcome"] != "inserted")]
    members = {(member, row.name) for row in plan.nodes.itertuples() for member in row.members}
    assert set(zip(remaining["name"], remaining["into"], strict=True)) == members
    assert set(table["into"].dropna()) == set(plan.nodes["name"])
    assert table["name"].is_unique and not table["reason"].str.contains("{", regex=False).any()


@pytest.mark.parametrize("seed", range(120))
def test_options_give_the_plan_of_a_file_with_the_same_attributes(seed):
    """Most of these reuse the preparation that was made without them."""
    rng = random.Random(seed)
    description = random_model(rng)
    operators = [node for node in description["nodes"] if node["name"].startswith("n") and node["inputs"]]
    for node in rng.sample(operators, rng.choice([0, 3, 12])):
        node["attrs"] = {"_user_stream_label": rng.choice("ab")}
    graph = tk.Graph.from_dict(description)
    settings = {"prepare": "all", "chip": CHIPS[seed % 4]}
    labels = {node["name"]: rng.choice(["a", "b", None]) for node in rng.sample(operators, rng.choice([1, 2, 5]))}
    limits = {node["name"]: (rng.choice([2, 4]), 8) for node in rng.sample(operators, rng.choice([0, 0, 2]))}
    by_option = tk.plan(graph, labels=labels, core_limits=limits, **settings)
    for node in operators:
        attrs = node.setdefault("attrs", {})
        attrs["_user_stream_label"] = labels.get(node["name"], attrs.get("_user_stream_label"))
        if attrs["_user_stream_label"] is None:
            del attrs["_user_stream_label"]
        if node["name"] in limits:
            attrs["_op_aicore_num"], attrs["_op_vectorcore_num"] = map(str, limits[node["name"]])
    by_file = tk.plan(tk.Graph.from_dict(description), **settings)
    assert by_option.nodes.equals(by_file.nodes)
    assert by_option.simulate().makespan_us == by_file.simulate().makespan_us


@pytest.mark.parametrize("seed", range(20))
def test_graphs_with_subgraphs_and_unknown_shapes_stay_safe(seed):
    rng = random.Random(seed)
    graph = tk.Graph.from_dict(random_graph(rng, rng.randint(1, 40), unknown=rng.choice([0, 0.1]), depth=seed % 3))
    plan = tk.plan(graph, prepare="all", chip=CHIPS[seed % 4], dynamic_multi_stream=True)
    assert not set(plan.verify()["kind"]) - set(plan.replan(prepare="none").verify()["kind"])
    for name in rng.sample(plan.rewrites["name"].tolist(), 2):
        assert len(plan.explain(name).table)
