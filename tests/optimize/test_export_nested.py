"""Exports of models with static subgraphs or gears, and of plans in which GE would choose by memory address."""

import pytest

import toolkit as tk
from tests.formats.test_gears import onnx_file
from tests.graphs import graph_of
from tests.optimize.helpers import replanned
from tests.optimize.passes import labels_set, needs_compiler, plan_after_stream_pass
from tests.pipeline.helpers import body, groups

TOWERS = """g (float[n, 512] x, float[512, 512] v, float[512, 512] w) => (float[n, 512] y) {
    a = MatMul(x, v)  b = MatMul(x, w)  y = Add(a, b) }"""
COSTS = {"a": 100, "b": 100, "t": 20, "reduce1": 5, "reduce2": 5, "e": 10, "c": 50, "d": 50}


def nested():
    branches = [
        body("data_then>t>out_then data_then>reduce1>reduce2>out_then", "then"),
        body("data_else>e>out_else", "else"),
    ]
    return graph_of("data>a>p>c>out data>b>p>d>out", p={"type": "If", "subgraphs": branches})


def has_tie(plan):
    return "tie" in set(plan.notes["kind"])


def test_a_nested_model_is_rebuilt_from_its_python_pass(tmp_path):
    best = tk.optimize(nested(), COSTS, trials=300)
    export = best.export(tmp_path / "pass.py")
    rebuilt = replanned(best, labels_set(export, best.graph))
    assert rebuilt.simulate(COSTS).makespan_us == export.makespan_us < export.without_us - 100
    assert groups(rebuilt) == groups(best)
    assert rebuilt.verify().empty and "warning" not in set(rebuilt.notes["kind"])
    assert rebuilt.nodes.query("graph != 'g'")["label"].isna().all()


@needs_compiler
def test_the_stream_pass_keeps_label_nodes_on_the_stream_of_their_parent(tmp_path):
    best = tk.optimize(nested(), COSTS, trials=300)
    rebuilt = plan_after_stream_pass(best.export(tmp_path / "pass.cc"), best.graph)
    assert sorted(groups(rebuilt)) == sorted(groups(best))
    assert rebuilt.verify().empty and not has_tie(rebuilt)


def test_no_export_labels_the_branch_of_a_gear(tmp_path):
    best = tk.optimize(tk.load(onnx_file(tmp_path, TOWERS), gears=[[64], [1]]), trials=100)
    export = best.export(tmp_path / "pass.py")
    rebuilt = replanned(best, labels_set(export, best.graph))
    assert "ascend_mbatch_shape_case/LabelSet_Last" in set(rebuilt.nodes["name"])
    assert rebuilt.simulate().makespan_us == export.makespan_us
    assert rebuilt.nodes.query("graph.str.startswith('Batch_')")["label"].isna().all()
    assert rebuilt.verify().empty
    assert "GE chooses the streams" in repr(best)


@pytest.mark.parametrize("suffix", [".py", ".csv"])
def test_an_export_leaves_ge_no_choice_by_memory_address(suffix, tmp_path):
    plan = tk.plan(graph_of("a>cpu b>cpu c"), max_parallel={"AIcoreEngine": 2}, labels={"c": "side"})
    assert has_tie(plan)
    export = plan.export(tmp_path / f"labels{suffix}")
    rebuilt = plan.replan(labels=labels_set(export, plan.graph) if suffix == ".py" else export.path)
    assert sorted(groups(rebuilt)) == sorted(groups(plan))
    assert not has_tie(rebuilt)


def test_a_search_adds_no_tie_that_labels_cannot_settle(tmp_path):
    branches = [
        body("data_then>t>cpu>out_then data_then>u>cpu", "then"),
        body("data_else>e>out_else", "else"),
    ]
    graph = graph_of("data>a>p>c>out data>b>p>d>out", p={"type": "If", "subgraphs": branches})
    plan = tk.plan(graph, max_parallel={"AIcoreEngine": 2}, single_stream=True)
    assert has_tie(plan.replan(single_stream=False)) and not has_tie(plan)
    costs = {name: COSTS[name] for name in "abcdte"}
    export = tk.optimize(plan, costs, trials=300, max_streams=8).export(tmp_path / "pass.py")
    assert not any("memory address" in note for note in export.warnings)
