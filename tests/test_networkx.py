import random

import networkx as nx
import numpy as np
import pytest

import toolkit as tk
from tests.graphs import graph_of

LINK_ORDER = "_src_out_peer_index_for_ge_txt_load"


def random_graph(rng, name="g", depth=0):
    nodes = []
    for index in range(rng.randint(0 if depth else 1, 8)):
        earlier = [node["name"] for node in nodes]
        inputs = [rng.choice(["", *(f"{n}:{rng.randrange(2)}" for n in earlier)]) for _ in range(rng.randrange(4))]
        inputs += [f"^{producer}" for producer in rng.sample(earlier, min(len(earlier), rng.randrange(3)))]
        node = {"name": f"n:{index}", "type": "Relu", "inputs": inputs, "cost": {"us": index, "cube": 2}}
        node["attrs"] = {"raw": b"\xff", LINK_ORDER: [rng.randrange(9) for _ in inputs]}
        node |= {"outputs": [{"shape": [-1, 2], "dtype": "int8"}], "input_attrs": {"0": {"a": 1}}}
        if depth < 2 and rng.random() < 0.2:
            node["subgraphs"] = [random_graph(rng, f"{name}_{index}_{k}", depth + 1) for k in range(2)]
        nodes.append(node)
    rng.shuffle(nodes)
    return {"name": name, "dynamic": rng.random() < 0.5, "attrs": {"k": [depth]}, "nodes": nodes}


def plain(*edges, kind=nx.DiGraph):
    graph = kind(list(edges))
    nx.set_node_attributes(graph, "Relu", "type")
    return graph


def inputs_of(graph):
    return {node["name"]: node.get("inputs", []) for node in tk.Graph.from_networkx(graph).to_dict()["nodes"]}


@pytest.mark.parametrize("seed", range(60))
def test_a_round_trip_loses_nothing_even_through_a_copy(seed):
    graph = tk.Graph.from_dict(random_graph(random.Random(seed)))
    assert tk.Graph.from_networkx(graph.to_networkx().copy()).to_dict() == graph.to_dict()


@pytest.mark.parametrize("name", tk.samples.names())
def test_samples_survive_a_round_trip(name):
    graph = tk.samples.load(name)
    there = graph.to_networkx()
    assert list(there) == graph.nodes["name"].tolist()
    assert there.number_of_edges() == len(graph.edges)
    assert tk.Graph.from_networkx(there).to_dict() == graph.to_dict()


def test_any_hashable_is_a_node_and_edges_take_free_inputs():
    graph = plain((1, "sum"), ((2, 3), "sum", {"input": np.int64(0), "output": 1}), (4.5, "sum", {"control": True}))
    graph.nodes[1].update(pos=(0, 0), outputs=[{"shape": (np.int64(2), 3)}])
    assert inputs_of(graph)["sum"] == ["(2, 3):1", "1:0", "^4.5"]


def test_name_and_dynamic_come_from_the_graph():
    graph = graph_of("data>a>out").to_networkx()
    graph.graph.update(name="renamed", dynamic=True)
    read = tk.Graph.from_networkx(graph).to_dict()
    assert (read["name"], read["dynamic"], len(read["nodes"])) == ("renamed", True, 3)


def test_an_edited_graph_reads_back():
    graph = graph_of("data>a>out").to_networkx()
    graph.add_node("b", type="Gelu")
    graph.add_edges_from([("data", "b"), ("b", "out")])
    assert inputs_of(graph)["out"] == ["a:0", "b:0"]


def test_a_node_named_like_a_qualified_name_stays_apart():
    body = {"name": "body", "nodes": [{"name": "a", "type": "Data"}]}
    nodes = [{"name": "a", "type": "If", "subgraphs": [body]}, {"name": "body::a", "type": "Data"}]
    graph = tk.Graph.from_dict({"name": "g", "nodes": nodes})
    assert tk.Graph.from_networkx(graph.to_networkx()).to_dict() == graph.to_dict()


def changed(**nodes):
    graph = plain(("a", "b"))
    for node, fields in nodes.items():
        graph.add_node(node, **fields)
    return graph


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (nx.path_graph(2), "expected a DiGraph"),
        (nx.DiGraph([("a", "b")]), "node 'a': 'type' is missing"),
        (plain(("a", "b"), ("b", "a")), "cycle"),
        (plain((1, "1")), "listed twice"),
        (plain(("a", "c", {"input": 0}), ("b", "c", {"input": 0})), "node 'c': input 0 is fed by 'a:0' and by 'b:0'"),
        (plain(("a", "b", {"output": -1})), "node 'b'.*'output' must be a whole number"),
        (plain(("a", "b", {"input": 10**12})), "'input' must be a whole number"),
        (changed(b={"inputs": ["a"]}), "Give them as edges"),
        (changed(b={"graph": "body"}), "no node lists its graph 'body'"),
        (changed(a={"subgraphs": [{"name": "body"}]}, b={"graph": "body"}), "joins two graphs"),
        (changed(a={"subgraphs": ["body"]}), "'subgraphs' must be a list"),
        (changed(c={"type": "If", "graph": "body", "subgraphs": [{"name": "body"}]}), "not a subgraph of the root"),
    ],
)
def test_a_bad_graph_is_refused_with_its_cause(graph, message):
    with pytest.raises(tk.ToolkitError, match=message):
        tk.Graph.from_networkx(graph)
