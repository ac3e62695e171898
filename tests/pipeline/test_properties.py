"""What must hold for any graph and options, checked with networkx on the public views."""

import pickle
import random
import subprocess
import sys
from itertools import pairwise

import networkx as nx
import pytest

import toolkit as tk
from tests.pipeline.plain import producers
from tests.pipeline.random_graphs import random_graph, random_options, safe_plan

SEEDS = range(120)
VIEWS = ("nodes", "frames", "partitions", "streams", "events", "activations", "profiling_points", "tasks", "notes")


def random_case(seed):
    rng = random.Random(seed)
    graph = random_graph(
        rng, rng.randint(1, 60), unknown=rng.choice([0, 0, 0.05, 0.2]), labels=rng.choice([0, 0.1]), depth=2
    )
    return graph, random_options(rng)


@pytest.fixture(scope="module")
def plans():
    return [
        (seed, graph, safe_plan(tk.Graph.from_dict(graph), **options))
        for seed in SEEDS
        for graph, options in [random_case(seed)]
    ]


def all_graphs(root):
    found = [root]
    for graph in found:
        found += [nested for node in graph["nodes"] for nested in node.get("subgraphs", ())]
    return found


def data_edges(root):
    """Each operator's inputs, traced through the Data and NetOutput nodes of calls to the real producer."""
    by_name, call_of = {}, {}
    for graph in all_graphs(root):
        for node in graph["nodes"]:
            by_name[node["name"]] = node
            if node["type"] == "PartitionedCall":
                call_of |= {inner["name"]: node for inner in node["subgraphs"][0]["nodes"]}

    def traced(text):
        while text:
            name, port = text.split(":")
            node = by_name[name]
            if node["type"] == "PartitionedCall":
                text = next(n for n in node["subgraphs"][0]["nodes"] if n["type"] == "NetOutput")["inputs"][int(port)]
            elif node["type"] == "Data" and name in call_of:
                text = call_of[name]["inputs"][node["attrs"]["_parent_node_index"]]
            else:
                break
        return text

    return {
        name: [traced(text) for text in node.get("inputs", ()) if not text.startswith("^")]
        for name, node in by_name.items()
        if node["type"] != "PartitionedCall" and not (name in call_of and node["type"] in ("Data", "NetOutput"))
    }


def test_frames_and_unfolding_keep_the_data_edges(plans):
    for seed, graph, plan in plans:
        wanted = data_edges(graph)
        assert data_edges(plan.partitioned_graph.to_dict()) == wanted, seed
        built = data_edges(tk.Graph(plan.schedule.graph).to_dict())
        added = plan.nodes.query("engine_rule == 'added'")["name"]
        assert {name: built[name] for name in built.keys() - set(added)} == wanted, seed


def test_frames_keep_every_dependency_and_make_no_cycle(plans):
    for seed, graph, plan in plans:
        framed, names = plan.partitioned_graph.to_dict(), {node["name"] for node in graph["nodes"]}
        outer = {
            inner["name"]: node["name"]
            for node in framed["nodes"]
            if node["name"] not in names
            for inner in node["subgraphs"][0]["nodes"]
        }
        dag = nx.DiGraph(
            (name, node["name"]) for each in all_graphs(framed) for node in each["nodes"] for name in producers(node)
        )
        assert nx.is_directed_acyclic_graph(dag), seed
        for node in graph["nodes"]:
            for name in producers(node):
                ends = outer.get(name, name), outer.get(node["name"], node["name"])
                assert dag.has_edge(*((name, node["name"]) if ends[0] == ends[1] else ends)), seed


def test_unfolding_keeps_every_dependency_between_operators(plans):
    for seed, graph, plan in plans:
        edges = tk.Graph(plan.schedule.graph).edges
        dag, nodes = nx.DiGraph(zip(edges["producer"], edges["consumer"], strict=True)), plan.nodes.set_index("name")
        for node in graph["nodes"]:
            for name in producers(node):
                if {name, node["name"]} <= set(nodes.index) and nodes["graph"][name] == nodes["graph"][node["name"]]:
                    assert nx.has_path(dag, name, node["name"]), seed


def ordering(plan):
    """Physical stream order, events and activations, between nodes."""
    nodes, dag = plan.nodes.dropna(subset="stream"), nx.DiGraph()
    dag.add_nodes_from(nodes["name"])
    chains = {key: group["name"].tolist() for key, group in nodes.groupby(["model", "physical_stream"])}
    dag.add_edges_from(pair for chain in chains.values() for pair in pairwise(chain))
    dag.add_edges_from(zip(plan.events["sender"], plan.events["receiver"], strict=True))
    for row in plan.activations.query("stream == logical_stream").itertuples():
        if (row.model, row.stream) in chains:
            dag.add_edge(row.node, chains[row.model, row.stream][0])
    return dag, chains


def test_streams_and_events_order_every_dependency(plans):
    for seed, _, plan in plans:
        dag, _ = ordering(plan)
        assert nx.is_directed_acyclic_graph(dag), seed
        edges = tk.Graph(plan.schedule.graph).edges
        for producer, consumer in zip(edges["producer"], edges["consumer"], strict=True):
            assert producer not in dag or nx.has_path(dag, producer, consumer), (seed, producer, consumer)


def test_the_task_list_is_the_plan_and_fits_the_limit(plans):
    for seed, _, plan in plans:
        tasks, streams, nodes = plan.tasks, plan.streams.set_index(["model", "stream"]), plan.nodes.set_index("name")
        kernels = tasks[tasks["kind"] == "kernel"]
        assert kernels["stream"].tolist() == nodes["physical_stream"][kernels["node"]].tolist(), seed
        counted = (1 + (tasks["kind"] == "wait")).groupby([tasks["model"], tasks["stream"]]).sum()
        # GE counts a StreamActive's tasks before it knows the pieces of the streams that it starts.
        activators = nodes.query("type == 'StreamActive'") if (plan.events["rule"] == "split").any() else nodes[:0]
        estimated = list(zip(activators["model"], activators["physical_stream"], strict=True))
        exact = streams["tasks"][streams["tasks"] > 0].drop(estimated, errors="ignore")
        assert counted.drop(estimated, errors="ignore").to_dict() == exact.to_dict(), seed
        static = streams.index.get_level_values("model").isin(nodes["model"][~nodes["dynamic"]])
        assert (streams["tasks"][static] <= (plan.options.task_limit or 2013)).all(), seed
        for _, both in tasks.dropna(subset="event").groupby(["model", "event", tasks["kind"].str.startswith("notify")]):
            assert [kind.removeprefix("notify_") for kind in both["kind"]] == ["record", "wait"], seed


def test_an_event_is_redundant_if_the_rest_imply_it():
    redundant = 0
    for seed in SEEDS:
        rng = random.Random(seed)
        graph = random_graph(rng, 60)
        labels = {node["name"]: f"s{rng.randrange(rng.choice([3, 70]))}" for node in graph["nodes"]}
        plan = tk.plan(tk.Graph.from_dict(graph), labels=labels)
        needed, events = nx.transitive_reduction(ordering(plan)[0]), plan.events
        assert events["redundant"].tolist() == [
            not needed.has_edge(*pair) for pair in events[["sender", "receiver"]].values
        ], seed
        redundant += events["redundant"].sum()
    assert redundant


def as_text(plan):
    return "".join(getattr(plan, view).to_csv() for view in VIEWS)


def test_another_process_makes_the_same_plans(plans):
    script = "import pickle, sys, toolkit as tk; from tests.pipeline.test_properties import as_text\n"
    script += "sys.stdout.buffer.write(pickle.dumps([as_text(tk.plan(*job)) for job in pickle.load(sys.stdin.buffer)]))"
    jobs = pickle.dumps([(plan.graph, plan.given) for _, _, plan in plans[:40]])
    done = subprocess.run([sys.executable, "-c", script], input=jobs, capture_output=True, check=True)
    assert pickle.loads(done.stdout) == [as_text(plan) for _, _, plan in plans[:40]]


@pytest.mark.parametrize("options", [{"topo_sort": "rdfs"}, {"memory_priority": True}])
def test_no_constant_is_sorted_behind_a_node_that_unfolding_makes_it_precede(options):
    for seed in range(40):
        rng = random.Random(seed)
        nodes = [{"name": "n0", "type": "Data", "outputs": [{"shape": [-1]}]}]
        for number in range(1, 30):
            kind, shape = rng.choice(["Add", "Add", "HcomAllReduce"]), [-1] if number // 6 % 2 else [4]
            inputs = [f"n{rng.randrange(max(number - 3, 0), number)}", f"w{number}"]
            nodes += [
                {"name": f"w{number}", "type": "Const", "outputs": [{"shape": [4]}]},
                {"name": f"n{number}", "type": kind, "inputs": inputs, "outputs": [{"shape": shape}]},
            ]
        nodes.append({"name": "out", "type": "NetOutput", "inputs": ["n29"]})
        plan = tk.plan(tk.Graph.from_dict({"name": "g", "nodes": nodes}), dynamic_multi_stream=True, **options)
        assert plan.verify().empty, seed
