"""Compare with GE's own code on generated graphs. ``python -m tests.pipeline.against_reference 2000`` runs many."""

import random
import sys
from collections import defaultdict
from functools import cache

import networkx as nx

import toolkit as tk
from tests.shared import reference


@cache
def driver():
    return reference()["build"]()


def _has_dynamic_inside_static(root):
    pending = [(root, False)]
    for graph, in_static in pending:
        if in_static and graph["dynamic"]:
            return True
        inside = in_static or not graph["dynamic"]
        pending += [(nested, inside) for node in graph["nodes"] for nested in node.get("subgraphs", ())]
    return False


def check_streams(seed):
    """Return False if the graph is one that a real build never gives to the dynamic allocator."""
    rng = random.Random(seed)
    shape, ac_parallel = ("layered", "chain", "wide", "training")[seed % 4], rng.random() < 0.5
    graph = reference()["generate"](
        seed, rng.choice([5, 20, 60, 150, 400]), shape, rng.random() < 0.5, rng.random() < 0.5
    )
    if _has_dynamic_inside_static(graph):
        return False
    wanted = reference()["streams"](driver(), graph, ac_parallel)
    plan = tk.plan(tk.Graph.from_dict(graph), dynamic_multi_stream=True, ac_parallel=ac_parallel)
    nodes, events, streams = (view[view["model"] == "g"] for view in (plan.nodes, plan.events, plan.streams))
    assert dict(zip(nodes["name"], nodes["stream"], strict=True)) == wanted["streams"], seed
    assert (len(streams), len(events)) == (wanted["stream_count"], wanted["event_count"]), seed
    for side, column in (("sends", "sender"), ("recvs", "receiver")):
        found = defaultdict(list)
        for name, event in zip(events[column], events["event"], strict=True):
            found[name].append(event)
        assert found == {name: sorted(ids) for name, ids in wanted[side].items()}, seed
    return True


def _merge_script(rng):
    count = rng.randint(3, 24)
    nodes = [{"name": f"x{number}", "type": "Data"} for number in range(rng.randint(0, 2))]
    first = len(nodes)
    for number in range(count):
        earlier = [node["name"] for node in nodes[-rng.choice([3, 30]) :]]
        inputs = [f"{rng.choice(earlier)}:{rng.randint(0, 1)}" for _ in range(rng.randint(0, 3) if earlier else 0)]
        inputs += [f"^{name}" for name in earlier if rng.random() < 0.08]
        nodes.append({"name": f"n{number}", "type": "Relu", "inputs": inputs})
    names = [node["name"] for node in nodes[first:]]
    nodes.append({"name": "out", "type": "NetOutput", "inputs": [names[-1], f"^{rng.choice(names)}"]})
    edges = [(text.lstrip("^").split(":")[0], node["name"]) for node in nodes[first:-1] for text in node["inputs"]]
    edges = [edge for edge in edges if edge[0] in names]
    ops = []
    for _ in range(rng.randint(0, count)):
        other, into = rng.choice(edges) if edges and rng.random() < 0.85 else rng.sample(names, 2)
        ops.append({"op": rng.choice(["merge", "try_merge", "merge_all_path_from"]), "into": into, "from": other})
    return {"name": "g", "nodes": nodes}, {
        "types": {name: "unknown" for name in names if rng.random() < 0.3},
        "ops": ops,
    }


def _cluster_dag(table):
    dag = nx.DiGraph([(row["name"], after) for row in table for after in row["outputs"]])
    dag.add_nodes_from(row["name"] for row in table)
    return dag


def _exact_result(table, op):
    """What exact reachability says of one operation: the clusters between the two."""
    owner = {node: row["name"] for row in table for node in row["nodes"]}
    dag, ends = _cluster_dag(table), (owner[op["from"]], owner[op["into"]])
    between = {name for a, b in (ends, ends[::-1]) for name in nx.descendants(dag, a) & nx.ancestors(dag, b)}
    return ends[0], between


def _wiring(graph):
    """A framed graph without the made-up names: calls go by their members, inner nodes by their port."""
    alias = {}
    for node in graph["nodes"]:
        for body in node.get("subgraphs", ()):
            alias[node["name"]] = "call of " + body["nodes"][0]["name"]
            for inner in body["nodes"]:
                if inner["type"] in ("Data", "NetOutput"):
                    alias[inner["name"]] = f"{inner['type']} {inner.get('attrs', {}).get('_parent_node_index')}"

    def describe(node):
        ends = [
            (alias.get(name := text.lstrip("^").split(":")[0], name), text.partition(":")[2])
            for text in node.get("inputs", ())
        ]
        bodies = [list(map(describe, body["nodes"])) for body in node.get("subgraphs", ())]
        return (
            alias.get(node["name"], node["name"]),
            [end for end in ends if end[1]],
            {end for end in ends if not end[1]},
            bodies,
        )

    return list(map(describe, graph["nodes"]))


def check_clusters(seed):
    """Each operation must be exact, and equal GE's wherever that is. Return how many of GE's were not."""
    rng = random.Random(seed)
    graph, script = _merge_script(rng)
    clusters, agreed, faults = tk.Clusters(tk.Graph.from_dict(graph), script["types"]), [], 0
    for op in script["ops"]:
        before = clusters.table.to_dict("records")
        other, between = _exact_result(before, op)
        wanted = reference()["clusters"](driver(), graph, {**script, "ops": [*agreed, op]})
        theirs = wanted["results"][-1]
        if op["op"] == "merge_all_path_from":
            is_exact = theirs is None or set(theirs) == {other, *between}
        else:
            is_exact = theirs is None or theirs == (not between)
        trial = clusters if is_exact else _replayed(graph, script, agreed)
        try:
            ours = getattr(trial, op["op"])(op["into"], op["from"])
        except tk.GraphError:
            ours = False
        after = trial.table.to_dict("records")
        assert nx.is_directed_acyclic_graph(_cluster_dag(after)), seed
        if is_exact:
            assert (ours, after) == (theirs, wanted["clusters"]), seed
            agreed.append(op)
        else:
            assert set(ours) == {other, *between} if op["op"] == "merge_all_path_from" else ours == (not between), seed
            faults += 1
    merge_inputs = rng.random() < 0.5
    wanted = reference()["clusters"](driver(), graph, {**script, "ops": agreed}, True, merge_inputs)
    assert _wiring(clusters.frames(merge_inputs).to_dict()) == _wiring(wanted["graph"]), seed
    return faults


def _replayed(graph, script, ops):
    clusters = tk.Clusters(tk.Graph.from_dict(graph), script["types"])
    for op in ops:
        getattr(clusters, op["op"])(op["into"], op["from"])
    return clusters


if __name__ == "__main__":
    wanted_count, compared, next_seed = int(sys.argv[1]), 0, 0
    while compared < wanted_count:
        compared, next_seed = compared + check_streams(next_seed), next_seed + 1
    print(f"streams and events: {compared} graphs equal ({next_seed - compared} left out)")
    inexact = sum(map(check_clusters, range(wanted_count)))
    print(f"clusters and frames: {wanted_count} sequences equal; {inexact} merges that GE gets wrong are exact here")
