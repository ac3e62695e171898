"""Every release has a route into GE, and the C++ label pass does what the Python pass does."""

import random

import pytest

import toolkit as tk
from tests.analysis.plans import PLAIN
from tests.graphs import graph_dict, graph_of
from tests.optimize import fake_ge
from tests.optimize.fake_builds import random_compilation
from tests.optimize.fake_ge import ORIGINALS, Graph, LabelPass, Node
from tests.optimize.helpers import DIAMOND, DIAMOND_US, replanned
from tests.optimize.passes import needs_compiler
from tests.optimize.test_export_passes import (
    LABELS,
    ODD_NAMES,
    OTHER_MODELS,
    compiled_further,
    labelled_by_user,
    model,
)
from toolkit.options.releases import RELEASES

DYNAMIC = {"dynamic_multi_stream": True, "static_min_ops": -1}


def by_name(labels):
    return {name.split("::")[1]: label for name, label in labels.items()}


@pytest.mark.parametrize("release", ["7.0", *RELEASES])
@pytest.mark.parametrize("sample", ["inception", "recommender"])
def test_no_release_refuses_an_export_and_an_ignored_one_says_so(sample, release, tmp_path):
    best = tk.optimize(tk.plan(tk.samples.load(sample), cann=release), trials=20, device=PLAIN)
    python, cpp = best.export(tmp_path / "streams.py"), best.export(tmp_path / "streams.cc")
    warnings = " ".join(python.warnings)
    is_ignored = release in ("7.0", "8.5", "9.0")
    assert ("ignores Python passes" in warnings) == ("plan.export('streams.cc')" in warnings) == is_ignored
    assert cpp.makespan_us < cpp.without_us
    assert ("sets stream labels" in cpp.what) == (sample == "recommender")
    assert best.export(tmp_path / "streams.cc") == cpp


@pytest.mark.parametrize(
    ("origin", "named", "unnamed"), [("onnx", "pyatc --soc", "torchair"), ("torchair", "CompilerConfig", "atc")]
)
def test_the_steps_are_for_the_files_front_end(origin, named, unnamed, tmp_path):
    graph = tk.Graph.from_dict(graph_dict(DIAMOND) | {"origin": origin})
    steps = "\n".join(tk.plan(graph, labels={"c": "side"}).export(tmp_path / "x.py").steps)
    assert named in steps and unnamed not in steps


@pytest.mark.parametrize(
    "options", [{"multi_stream_mode": "LoadBalance:2", "labels": {"a": "mine"}}, {"max_parallel": {"AiCore": 2}}]
)
def test_labels_stand_in_for_a_grouping_option_that_the_user_lacks(options, tmp_path):
    graph = tk.Graph.from_dict(graph_dict("data>a>b>d>out data>c>d") | {"origin": "onnx"})
    plan = tk.plan(graph, prepare="none", **options)
    export = plan.export(tmp_path / "x.py", DIAMOND_US, PLAIN)
    built = tk.plan(graph, prepare="none", labels=by_name(fake_ge.run_pass(export, Graph.of(graph))))
    assert export.makespan_us == built.simulate(DIAMOND_US, PLAIN).makespan_us
    assert export.makespan_us <= plan.simulate(DIAMOND_US, PLAIN).makespan_us + 2 * PLAIN.sync_us
    assert "Left out" not in repr(export)


def test_an_export_says_which_option_its_times_assume_in_vain(tmp_path):
    graph = tk.Graph.from_dict(graph_dict(DIAMOND) | {"origin": "onnx"})
    assert "Both times assume `static_min_ops`" in repr(tk.plan(graph, static_min_ops=2).export(tmp_path / "x.py"))


@pytest.fixture(scope="module")
def both_passes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("passes")
    plan = tk.plan(model(), labels=LABELS, cann="9.0", **DYNAMIC)
    return plan.export(folder / "decode.py"), LabelPass(plan.export(folder / "decode.cc"))


def with_converted_input():
    graph = Graph.of(model())
    conversion = Node("trans_TransData_9", "TransData", (1, 64))
    conversion.read(graph["data"])
    graph["op0"].read(conversion)
    graph.nodes.append(conversion)
    return graph


@needs_compiler
@pytest.mark.parametrize("graph", [lambda: Graph.of(model()), compiled_further, labelled_by_user, with_converted_input])
def test_the_label_pass_sets_the_labels_that_the_python_pass_sets(graph, both_passes):
    python, cpp = both_passes
    assert cpp.run(graph()) == fake_ge.run_pass(python, graph()) != {}


@needs_compiler
@pytest.mark.parametrize("other", OTHER_MODELS)
def test_the_label_pass_leaves_another_model_alone(other, both_passes):
    _, cpp = both_passes
    assert cpp.run(OTHER_MODELS[other]()) == {} and "left alone" in cpp.printed


@needs_compiler
def test_the_label_pass_takes_any_name_and_tells_subgraphs_apart(tmp_path):
    body = graph_dict("data_1>b>out_1", name="body", dynamic=True, data_1={"attrs": {"_parent_node_index": 0}})
    description = graph_dict(DIAMOND, dynamic=True, d={"type": "If", "subgraphs": [body]})
    description["nodes"] += [{"name": name, "type": "Relu"} for name in ODD_NAMES]
    graph = tk.Graph.from_dict(description)
    labels = dict(zip(ODD_NAMES, reversed(ODD_NAMES), strict=True))
    export = tk.plan(graph, dynamic_multi_stream=True, labels=labels | {"body::b": "x"}).export(tmp_path / "x.cc")
    expected = {f"g::{name}": label for name, label in labels.items()} | {"body::b": "x"}
    assert LabelPass(export).run(Graph.of(graph)) == expected


@needs_compiler
@pytest.mark.parametrize("seed", range(2))
def test_the_label_pass_gives_the_promised_time_on_a_fused_build(seed, tmp_path):
    compilation = random_compilation(random.Random(seed), 40)
    best = tk.optimize(tk.plan(compilation.build, cann="9.0", **DYNAMIC), trials=100, device=PLAIN)
    export = best.export(tmp_path / "x.cc")
    for name, label in by_name(LabelPass(export).run(compilation.early)).items():
        compilation.early[name].attrs[fake_ge.LABEL] = label
    built = replanned(best, compilation.built_labels())
    assert built.simulate(device=PLAIN).makespan_us == export.makespan_us < export.without_us


@needs_compiler
def test_on_8_5_the_label_pass_runs_before_the_conversions_and_is_timed_so(tmp_path):
    conversion = {"type": "Cast", "attrs": {ORIGINALS: []}}
    build = graph_of("data>a>b>d>out a>c>trans_Cast_0>e>d", dynamic=True, trans_Cast_0=conversion)
    costs = DIAMOND_US | {"trans_Cast_0": 10, "e": 10}
    plan = tk.plan(build, dynamic_multi_stream=True, labels=dict.fromkeys(["c", "trans_Cast_0", "e"], "side"))
    late = plan.export(tmp_path / "late.cc", costs, PLAIN)
    early = plan.replan(cann="8.5").export(tmp_path / "early.cc", costs, PLAIN)
    labels = by_name(LabelPass(early, "-DFAKE_CANN_8_5").run(Graph.of(graph_of("data>a>b>d>out a>c>e>d"))))
    assert labels == {"c": "side", "e": "side"} and (early.unreached, late.unreached) == (("trans_Cast_0",), ())
    assert early.makespan_us == replanned(plan, labels).simulate(costs, PLAIN).makespan_us > late.makespan_us


def test_on_8_5_predicted_conversions_are_timed_without_a_label(tmp_path):
    labels = {"*": "side"}
    plan = tk.plan(tk.samples.load("inception"), prepare="all", labels=labels, cann="8.5", **DYNAMIC)
    export = plan.export(tmp_path / "x.cc")
    assert export.unreached and all(name.startswith("trans_") for name in export.unreached)
    assert plan.replan(labels=labels | dict.fromkeys(export.unreached)).summary().events > plan.summary().events
    assert export.makespan_us > plan.replan(cann="9.0").export(tmp_path / "x.cc").makespan_us


@needs_compiler
def test_a_label_pass_with_nothing_to_do_compiles(tmp_path):
    assert LabelPass(tk.plan(model(), **DYNAMIC).export(tmp_path / "x.cc")).run(Graph.of(model())) == {}
