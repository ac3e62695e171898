"""The search and the exports on a prepared graph."""

import pytest

import toolkit as tk
from tests.optimize import fake_ge
from tests.optimize.passes import needs_compiler
from tests.prepare.helpers import IMAGE, kernels, model, towers
from toolkit.analysis.costs.pricing import Pricing
from toolkit.analysis.optimize.baselines import Bench
from toolkit.analysis.optimize.sensitivity import dependence_on_preparation
from toolkit.api.graph import Graph

COSTS = {"Conv2D": 100, "TransData": 10, "Cast": 10}
DEVICE = tk.Device(cube=64, vector=64)


@pytest.fixture(scope="module")
def best():
    return tk.optimize(tk.plan(towers(), prepare="all"), COSTS, trials=500, device=DEVICE)


def as_ge_has_it(plan, shape=IMAGE):
    """The prepared graph without labels, and with GE's own numbers in the names of its conversions."""
    graph = fake_ge.Graph.of(Graph(plan.schedule.graph))
    conversions = [node for node in graph.nodes if node.name.startswith("trans_")]
    for number, node in enumerate(reversed(conversions)):
        node.name = f"trans_{node.type}_{number}"
    for node in graph.nodes:
        node.attrs.pop(fake_ge.LABEL, None)
        node.shape = tuple(shape)
        node.stored_shape = node.stored_shape or node.shape
    return graph


def test_the_search_cuts_no_kernel_and_its_options_give_its_time(best):
    default = tk.plan(best.graph, prepare="all")
    assert kernels(best) == kernels(default)
    assert set(best.given.labels) <= set(best.graph.nodes["name"])
    assert tk.plan(best.graph, best.given).simulate(COSTS, DEVICE).makespan_us == best.report.makespan_us


def test_the_search_knows_that_conversions_go_with_their_reader(best):
    """On the stream of a tower, the conversions of the first tower would hold that tower up."""
    assert best.report.makespan_us < 450 < 900 < best.report.default_us


def test_a_conversion_for_a_view_is_labelled_through_the_view():
    branches = [f"c{n}=Conv2D(x, w); f{n}=Reshape(c{n}, v); s{n}=Softmax(f{n})" for n in range(2)]
    plan = tk.plan(model(";".join([*branches, "out=NetOutput(s0, s1)"])), prepare="all")
    best = tk.optimize(plan, {"Conv2D": 100, "TransData": 50, "Softmax": 100}, trials=300, device=DEVICE)
    assert best.given.labels["f0"] == best.given.labels["s0"] != best.given.labels["f1"]
    assert best.report.makespan_us < 320


def test_pins_name_members():
    best = tk.optimize(tk.plan(towers(), prepare="all"), COSTS, trials=300, device=DEVICE, pin=["r00", "r10"])
    stream = best.nodes.set_index("name")["stream"]
    assert stream["c00"] == stream["c10"]


@pytest.mark.parametrize("suffix", [".py", ".cc", ".csv"])
def test_every_export_gives_the_reported_time(best, suffix, tmp_path):
    export = best.export(tmp_path / f"labels{suffix}")
    assert export.makespan_us == best.report.makespan_us
    assert not export.unreached


def test_the_label_table_reads_back(best, tmp_path):
    path = best.export(tmp_path / "labels.csv").path
    assert tk.plan(best.graph, prepare="all", labels=path).nodes.equals(best.nodes)


def test_the_labelled_air_plans_alike(tmp_path):
    towers(weight="kernel").save(tmp_path / "input.air")
    best = tk.optimize(tmp_path / "input.air", COSTS, trials=300, device=DEVICE)
    export = best.export(tmp_path / "labelled.air")
    assert tk.plan(export.path).nodes.equals(best.nodes)
    assert export.makespan_us == best.report.makespan_us < export.without_us


def test_the_python_pass_labels_conversions_as_planned(best, tmp_path):
    graph = as_ge_has_it(best)
    fake_ge.run_pass(best.export(tmp_path / "pass.py"), graph)
    assert [node.attrs.get(fake_ge.LABEL) for node in graph.nodes] == best.nodes["label"].tolist()


@needs_compiler
def test_the_stream_pass_places_conversions_as_planned(best, tmp_path):
    planned = best.nodes["stream"].fillna(-2)
    compiled = fake_ge.StreamPass(best.export(tmp_path / "pass.cc"))
    placed = compiled.run(as_ge_has_it(best).nodes, planned.clip(-1, 0).tolist())
    assert placed == (planned + 1).tolist()


@needs_compiler
def test_the_cpp_label_pass_labels_conversions_as_planned(tmp_path):
    text = "c=Conv2D(x, w); d=Conv2D(y, w); s=Softmax(d); out=NetOutput(c, s)"
    options = {"prepare": "all", "labels": {"c": "one", "s": "two"}}
    dynamic = tk.plan(model(text, shape=[-1, 32, 8, 8]), dynamic_multi_stream=True, **options)
    unpartitioned = tk.plan(model(text), **options)
    graph = as_ge_has_it(unpartitioned, [-1, 32, 8, 8])
    labels = fake_ge.LabelPass(dynamic.export(tmp_path / "pass.cc")).run(graph)
    assert [labels.get(f"g::{node.name}") for node in graph.nodes] == unpartitioned.nodes["label"].tolist()
    assert len(labels) == 4


def barrier(**options):
    """Depth-first, `s` waits for the side stream before the second product starts, unless it is fused with `m`."""
    text = "a=MatMul(x, y); b=MatMul(x, z); s=Swish(a); m=Mul(b, s); out=NetOutput(m)"
    graph = model(text, shape=[32, 32], a={"cost": {"us": 100}}, b={"cost": {"us": 100}})
    return tk.plan(graph, prepare="all", **options)


def doubts(plan, **challenge):
    bench = Bench(plan.graph.planner, Pricing(), DEVICE)
    default = bench.build(plan.given.given)
    return dependence_on_preparation(bench, default, plan.given.given | challenge)


def test_a_default_that_another_sort_would_speed_up_says_so():
    on_sort, on_fusion = doubts(barrier(labels={"a": "side"}, chain_fusion="off"))
    assert 'depends on the sort mode: with topo_sort="stable"' in on_sort
    assert 'with chain_fusion="on", topo_sort="stable" gains nothing' in on_fusion


def test_a_gain_that_needs_a_fusion_says_so():
    (on_fusion,) = doubts(barrier(), labels={"a": "side"})
    assert 'depends on fusion, which is only predicted: with chain_fusion="off", the best plan found' in on_fusion


def test_advice_that_holds_either_way_gets_no_doubt():
    assert doubts(barrier(), labels={"b": "side"}, topo_sort="stable") == []
    assert doubts(tk.plan(barrier().graph), labels={"a": "side"}) == []


def test_the_search_and_the_ranking_pass_their_doubts_on():
    plan = barrier(labels={"a": "side", "[bsm]": "main"}, chain_fusion="off")
    report = tk.optimize(plan, trials=50, device=DEVICE).report
    assert report.notes["message"].str.contains("depends on the sort mode").any()
    assert "depends on the sort mode" in tk.rank_modes(plan, device=DEVICE)["advice"][0]
    assert "depends on" not in tk.rank_modes(plan.replan(prepare="none"), device=DEVICE)["advice"][0]
