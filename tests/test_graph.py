import pickle
import random

import numpy as np
import pytest

import toolkit as tk
from tests.graphs import graph_dict, graph_of
from tests.pipeline.random_graphs import random_graph
from toolkit.files import write_atomically
from toolkit.graph import arrays
from toolkit.graph.column import Text


@pytest.mark.parametrize(
    ("edges", "fields", "message"),
    [
        ("a>b>c>a", {}, "cycle: 'a' -> 'b' -> 'c' -> 'a'"),
        ("a^a", {}, "cycle: 'a' -> 'a'"),
        ("alpha>b", {"b": {"inputs": ["alpah"]}}, "node 'b'.*reads 'alpah'.*Did you mean 'alpha'"),
        ("a>b", {"b": {"name": "a"}}, "'a'.*listed twice"),
        ("a", {"a": {"engine": "GPU"}}, "node 'a'.*unknown engine 'GPU'"),
        ("a", {"a": {"input": []}}, "node 'a'.*Did you mean 'inputs'"),
        ("a", {"a": {"cost": {"us": -1}}}, "node 'a'.*cost"),
        ("a", {"a": {"outputs": [{"shape": [1.5]}]}}, "node 'a'.*shape"),
        ("a", {"a": {"attrs": {"_stream_label": 3}}}, "node 'a'.*_stream_label.*a string"),
        ("a>b", {"a": {"partition": 0}}, "node 'b'.*no partition"),
    ],
)
def test_a_bad_graph_names_the_place_and_the_cause(edges, fields, message):
    with pytest.raises(tk.ToolkitError, match=message):
        graph_of(edges, **fields)


def test_a_v1_loop_is_no_cycle():
    plan = tk.plan(graph_of("enter>merge>a>again>merge", again={"type": "NextIteration"}), topo_sort="bfs")
    assert plan.nodes["name"].tolist() == ["enter", "merge", "a", "again"]


def test_nesting_past_the_limit_is_refused():
    graph = graph_dict("a")
    for level in range(2000):
        graph = graph_dict("a", name=f"g{level}", a={"subgraphs": [graph]})
    with pytest.raises(tk.GraphError, match="nested more than 100 deep"):
        tk.Graph.from_dict(graph)


def test_graph_json_keeps_everything_and_the_link_order_of_a_sorted_graph():
    for seed in range(30):
        graph = tk.Graph.from_dict(random_graph(random.Random(seed), 30, unknown=0.1, labels=0.2, depth=2))
        assert (
            pickle.loads(pickle.dumps(graph)).to_dict()
            == tk.Graph.from_dict(graph.to_dict()).to_dict()
            == graph.to_dict()
        )
        reordered = tk.Graph(tk.plan(graph, topo_sort="bfs", static_min_ops=-1).schedule.graph)
        orders = [
            tk.plan(each, topo_sort="dfs").nodes["name"].tolist()
            for each in (reordered, tk.Graph.from_dict(reordered.to_dict()))
        ]
        assert orders[0] == orders[1]


def test_edges_list_ports_and_control():
    edges = graph_of("a>c b^c", c={"inputs": ["", "a:2", "^b"]}).edges
    assert edges[["producer", "output", "input", "control"]].fillna(-1).values.tolist() == [
        ["a", 2, 1, False],
        ["b", -1, -1, True],
    ]


def test_grouping_agrees_with_numpy():
    rng = np.random.default_rng(0)
    for _ in range(200):
        keys = [rng.integers(-2, rng.choice([0, 5, 3000]), 300) for _ in range(rng.integers(1, 4))]
        assert np.array_equal(arrays.sort_order(*keys), np.lexsort(keys[::-1]))
        _, first, of_row = np.unique(np.stack(keys, 1), axis=0, return_index=True, return_inverse=True)
        found = arrays.sorted_classes(*keys)
        assert np.array_equal(found.first, first) and np.array_equal(found.of_row, of_row.ravel())


def test_joined_text_stays_sorted():
    rng = random.Random(0)
    for _ in range(200):
        parts = [rng.choices(["a", "b", "B", "卷", "ab", "z", None], k=rng.randint(0, 6)) for _ in range(2)]
        joined = Text.of(parts[0]).joined(Text.of(parts[1]))
        assert joined.decode().tolist() == parts[0] + parts[1]
        assert joined.values.tolist() == sorted({*parts[0], *parts[1]} - {None}, key=str.encode)


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    target = write_atomically(tmp_path / "out.txt", "old")
    with pytest.raises(tk.FormatError, match="input file"):
        write_atomically(target, "new", inputs=[target])
    with pytest.raises(tk.OptionError, match="Expected the path"):
        write_atomically(tmp_path / "a\0b", "new")
    for path, text in ((tmp_path, "new"), (target, "\ud800")):
        with pytest.raises(tk.FormatError, match="cannot be written"):
            write_atomically(path, text)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.txt", "old")]
