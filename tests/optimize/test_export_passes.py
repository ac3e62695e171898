"""The two passes find the nodes of their own model, and leave all else alone."""

import pytest

import toolkit as tk
from tests.analysis.plans import PLAIN
from tests.graphs import graph_dict, graph_of
from tests.optimize import fake_ge
from tests.optimize.fake_ge import LABEL, ORIGINALS, Graph, Node, StreamPass
from tests.optimize.helpers import DIAMOND, diamond, streams
from tests.optimize.passes import labels_set, needs_compiler
from tests.shared import SHARED, needs_shared

ODD_NAMES = ['a"); x("', "b\\", "line\nbreak", "'''\"\"\"", "*/ ??/ $nodes", "=1+1", "名字", "\xe9a", "%s%n", "[ab]*"]
LAYERS = [f"op{number}" for number in range(10)]
LABELS = {name: "odd" if number % 2 else "even" for number, name in enumerate(LAYERS)}


def odd_plan():
    graph = tk.Graph.from_dict({"name": "g\n'", "nodes": [{"name": name, "type": "Relu"} for name in ODD_NAMES]})
    labels = {name: ODD_NAMES[number % 3] for number, name in enumerate(ODD_NAMES)}
    return tk.plan(graph, labels=labels, fp_point="line\nbreak")


def model(tokens=1, names=LAYERS, source="data"):
    shapes = {name: {"outputs": [{"shape": [tokens, 64]}]} for name in (source, *names)}
    return graph_of(">".join([source, *names, "out"]), **shapes)


def with_shape(name, shape):
    graph = Graph.of(model())
    graph[name].shape = graph[name].stored_shape = shape
    return graph


OTHER_MODELS = {
    "prefill": lambda: Graph.of(model(128)),
    "dynamic": lambda: Graph.of(model(-1)),
    "one input differs": lambda: with_shape("data", (2, 64)),
    "another input": lambda: Graph.of(model(source="data_other")),
    "one shared name": lambda: Graph.of(model(names=["op0", "x", "y", "z"])),
    "fewer layers": lambda: Graph.of(model(names=LAYERS[:5])),
    "more layers": lambda: Graph.of(model(names=[f"op{number}" for number in range(20)])),
}


def compiled_further():
    """The model with an operator renamed, two fused, one stored in another format, and three inserted."""
    graph = Graph.of(model())
    graph["op1"].attrs[ORIGINALS], graph["op1"].name = ["op1"], "Call_op1"
    graph["op3"].attrs[ORIGINALS] = ["op3", "op4"]
    graph.nodes.remove(graph["op4"])
    graph["op5"].stored_shape = (4, 1, 16, 16)
    for name, kind, producer in (
        ("trans_Cast_0", "Cast", "op7"),
        ("new", "Relu", "trans_Cast_0"),
        ("reduce", "HcomAllReduce", "op7"),
    ):
        node = Node(name, kind)
        node.read(None)
        node.read(graph[producer])
        graph.nodes.append(node)
    return graph


@pytest.fixture(scope="module")
def plan():
    return tk.plan(model(), labels=LABELS)


@pytest.fixture(scope="module")
def python_pass(plan, tmp_path_factory):
    return plan.export(tmp_path_factory.mktemp("pass") / "decode.py")


@pytest.fixture(scope="module")
def stream_pass(plan, tmp_path_factory):
    return StreamPass(plan.export(tmp_path_factory.mktemp("pass") / "decode.cc"))


@pytest.mark.parametrize("other", OTHER_MODELS)
def test_the_python_pass_leaves_another_model_alone(other, python_pass, capsys):
    assert fake_ge.run_pass(python_pass, OTHER_MODELS[other]()) == {}
    assert "is another model" in capsys.readouterr().out


@needs_compiler
@pytest.mark.parametrize("other", OTHER_MODELS)
def test_the_stream_pass_leaves_another_model_alone(other, stream_pass):
    assert set(stream_pass.run(OTHER_MODELS[other]().nodes)) == {0}
    assert "left alone" in stream_pass.printed


@needs_compiler
def test_a_model_without_inputs_is_known_by_its_operators_shapes(tmp_path):
    plan, other = tk.plan(model(source="next"), labels=LABELS), model(128, source="next")
    as_python, compiled = plan.export(tmp_path / "x.py"), StreamPass(plan.export(tmp_path / "x.cc"))
    assert labels_set(as_python, plan.graph) and not labels_set(as_python, other)
    assert any(compiled.run(Graph.of(plan.graph).nodes)) and not any(compiled.run(Graph.of(other).nodes))


def test_the_python_pass_applies_to_its_model_after_ge_has_changed_it(python_pass):
    labels = fake_ge.run_pass(python_pass, compiled_further())
    kept = {name: label for name, label in LABELS.items() if name not in ("op1", "op4")}
    expected = kept | {"Call_op1": "odd", "trans_Cast_0": "odd", "new": "odd"}
    assert labels == {f"g::{name}": label for name, label in expected.items()}


@needs_compiler
def test_the_stream_pass_applies_to_its_model_after_ge_has_changed_it(stream_pass):
    nodes = compiled_further().nodes
    stream = dict(zip((node.name for node in nodes), stream_pass.run(nodes), strict=True))
    assert {stream[name] for name in ("Call_op1", "op3", "op5", "trans_Cast_0", "new")} == {stream["op7"]}
    assert len({stream["op7"], stream["op0"], stream["reduce"]}) == 3 and stream["reduce"] == 0


def test_a_conversion_of_an_input_takes_its_consumers_label(python_pass):
    graph, conversion = Graph.of(model()), Node("trans_TransData_9", "TransData")
    conversion.read(graph["data"])
    graph["op0"].read(conversion)
    graph.nodes.append(conversion)
    assert fake_ge.run_pass(python_pass, graph)["g::trans_TransData_9"] == "even"


def test_operators_that_ge_folds_or_removes_do_not_hide_the_model(tmp_path):
    graph = graph_of("const>f1>f2>f3>a data>reshape>reshape_1>a>b>out")
    export = tk.plan(graph, labels={"b": "side"}).export(tmp_path / "x.py")
    assert labels_set(export, graph_of("const>a data>a>b>out")) == {"g::b": "side"}


def labelled_by_user():
    graph = Graph.of(model())
    graph["op2"].attrs[LABEL] = "mine"
    return graph


def test_the_python_pass_keeps_a_label_that_the_plan_did_not_know(python_pass, capsys):
    labels = fake_ge.run_pass(python_pass, labelled_by_user())
    assert (labels["g::op2"], labels["g::op4"]) == ("mine", "even")
    assert "keeps its own label: 'op2'" in capsys.readouterr().out


@needs_compiler
def test_the_stream_pass_keeps_the_stream_of_a_label_that_the_plan_did_not_know(stream_pass):
    nodes = labelled_by_user().nodes
    after = stream_pass.run(nodes, [int(node.name == "op2") for node in nodes])
    assert [node.name for node, stream in zip(nodes, after, strict=True) if stream == 1] == ["op2"]
    assert max(after) > 1


def test_the_python_pass_replaces_a_label_that_the_user_replaced_in_the_plan(tmp_path):
    plan = diamond(c={"attrs": {LABEL: "old"}}).replan(labels={"c": "new"})
    assert labels_set(plan.export(tmp_path / "x.py"), plan.graph) == {"g::c": "new"}


@needs_compiler
def test_the_stream_pass_does_nothing_on_a_dynamic_multi_stream_graph(stream_pass):
    switch = {"ENABLE_DYNAMIC_SHAPE_MULTI_STREAM": "1"}
    static, flagged = Graph.of(model()), Graph.of(model())
    flagged["op3"].attrs["OwnerGraphIsUnknown"] = True
    assert any(stream_pass.run(static.nodes, **switch))
    for graph in (flagged, with_shape("op3", (-1, 64))):
        assert not any(stream_pass.run(graph.nodes, **switch))
        assert "dynamic multi-stream" in stream_pass.printed


def test_passes_for_two_shapes_can_be_installed_together(python_pass, tmp_path):
    prefill = tk.plan(model(128), labels=LABELS).export(tmp_path / "prefill.py")
    names = {export.path.read_text().split('name="')[-1].split('"')[0] for export in (python_pass, prefill)}
    assert len(names) == 2 and all(name.startswith("GeToolkit") for name in names)


@pytest.mark.parametrize(("suffix", "removal"), [(".py", "unset ASCEND_GE_PY_PASS_PATH"), (".cc", "rm ")])
def test_the_steps_name_the_compile_cache_and_the_way_out(suffix, removal, plan, tmp_path):
    steps = plan.export(tmp_path / f"x{suffix}").steps
    assert removal in steps[-1]
    assert any("cache hit" in step for step in steps)


def test_any_name_stays_data_in_the_python_pass(tmp_path):
    plan = odd_plan()
    labels = labels_set(plan.export(tmp_path / "a\nb.py"), plan.graph)
    assert labels == {f"g\n'::{name}": label for name, label in plan.options.labels.items()}


def test_a_name_that_two_graphs_share_is_labelled_in_one(tmp_path, capsys):
    body = graph_dict("data_1>b>out_1", name="body", dynamic=True, data_1={"attrs": {"_parent_node_index": 0}})
    graph = graph_of(DIAMOND, dynamic=True, d={"type": "If", "subgraphs": [body]})
    export = tk.plan(graph, dynamic_multi_stream=True, labels={"body::b": "x"}).export(tmp_path / "pass.py")
    assert labels_set(export, graph) == {"body::b": "x"}
    assert len(capsys.readouterr().out.splitlines()) == 1
    assert "ENABLE_DYNAMIC_SHAPE_MULTI_STREAM=1" in repr(export)


def test_a_partitioned_build_is_found_before_it_is_partitioned(tmp_path):
    graph = tk.samples.load("mixed_shapes")
    best = tk.optimize(tk.plan(graph).partitioned_graph, trials=100, device=PLAIN)
    export = best.export(tmp_path / "pass.py")
    labels = {name.split("::")[1]: label for name, label in labels_set(export, graph).items()}
    assert export.makespan_us == best.report.makespan_us < export.without_us
    assert (
        tk.plan(best.graph, **best.given.given | {"labels": labels}).simulate(device=PLAIN).makespan_us
        == export.makespan_us
    )


@needs_compiler
def test_the_stream_pass_compiles_and_places_any_name(tmp_path):
    plan = odd_plan()
    compiled = StreamPass(plan.export(tmp_path / "pass.cc"))
    nodes = [Node("unknown"), Node("fused", **{ORIGINALS: ODD_NAMES[:1]}), *map(Node, ODD_NAMES[1:-1])]
    assert compiled.run(nodes) == [0, *(streams(plan)[name] + 1 for name in ODD_NAMES[:-1])]
    assert compiled.printed.splitlines()[1:] == [f"ge-toolkit: not found: {ODD_NAMES[-1]}"]


@needs_compiler
def test_the_stream_pass_tells_the_models_of_one_graph_apart(tmp_path):
    plan = tk.plan(tk.samples.load("mixed_shapes"), labels={"*": "side"})
    nodes = plan.nodes.dropna(subset="stream")
    last = nodes[nodes.model == nodes.model[nodes.model != plan.graph.name].iloc[-1]]
    compiled = StreamPass(plan.export(tmp_path / "pass.cc"))
    assert compiled.run(list(map(Node, last.name, last.type))) == (last.stream + 1).tolist()
    assert "not found" not in compiled.printed


@needs_compiler
def test_a_stream_pass_with_nothing_to_do_compiles(tmp_path):
    assert not any(StreamPass(diamond().export(tmp_path / "x.cc")).run(Graph.of(diamond().graph).nodes))


@needs_shared
def test_real_decoders_that_share_their_names_are_told_apart(tmp_path):
    names = ("decoder_static", "decoder_dynamic", "decoder_gears", "moe_plain")
    graphs = [tk.load(SHARED / "real" / "torchair" / f"{name}.txt.gz") for name in names]
    for own in graphs:
        export = tk.plan(own, labels={"MatMul_1": "side"}).export(tmp_path / "x.py")
        assert [graph for graph in graphs if labels_set(export, graph)] == [own]


@needs_shared
@pytest.mark.parametrize("planned", ["01_input", "37_build"])
@pytest.mark.parametrize("compiled", ["08_shapes", "23_merged"])
def test_a_real_model_is_recognised_at_other_stages(planned, compiled, tmp_path):
    planned, compiled = (tk.load(SHARED / f"real/ge_proto/protein_{stage}.txt") for stage in (planned, compiled))
    labels = labels_set(tk.plan(planned, labels={"conv1_14*": "side"}).export(tmp_path / "x.py"), compiled)
    assert any("::conv1_14" in name for name in labels)
