import shutil
import subprocess
from pathlib import Path

import pytest

import toolkit as tk
from tests.graphs import graph_dict, graph_of
from tests.optimize import fake_ge
from tests.optimize.helpers import DIAMOND, DIAMOND_US, diamond, groups, replanned, streams

ODD_NAMES = ['a"); x("', "b\\", "line\nbreak", "'''\"\"\"", "*/ ??/ $nodes", "=1+1", "名字", "\xe9a", "%s%n", "[ab]*"]
needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="g++ is absent")


def odd_plan():
    graph = tk.Graph.from_dict({"name": "g\n'", "nodes": [{"name": name, "type": "Relu"} for name in ODD_NAMES]})
    labels = {name: ODD_NAMES[number % 3] for number, name in enumerate(ODD_NAMES)}
    return tk.plan(graph, labels=labels, fp_point="line\nbreak")


def sample_plans():
    for name in tk.samples.names():
        plan = tk.plan(tk.samples.load(name))
        yield from [plan] if isinstance(plan, tk.Plan) else [plan[point] for point in plan]


def test_every_sample_is_rebuilt_from_its_exports(tmp_path, monkeypatch):
    for plan in sample_plans():
        best = tk.optimize(plan, trials=100)
        from_pass = fake_ge.run_pass(best.export(tmp_path / "pass.py"), fake_ge.Graph.of(plan.graph), monkeypatch)
        for labels in (from_pass, best.export(tmp_path / "labels.csv")):
            rebuilt = replanned(best, labels)
            assert tk.compare(best, rebuilt).same, plan.graph.name
            assert rebuilt.verify().empty


def test_any_name_stays_data_in_the_python_pass(tmp_path, monkeypatch):
    plan = odd_plan()
    labels = fake_ge.run_pass(plan.export(tmp_path / "a\nb.py"), fake_ge.Graph.of(plan.graph), monkeypatch)
    assert labels == {f"g\n'::{name}": label for name, label in plan.options.labels.items()}


def test_the_python_pass_finds_nodes_by_their_names_before_fusion(tmp_path, monkeypatch, capsys):
    originals = {"a": ["conv", "relu"], "b": ["split", "b0"], "c": ["split"], "d": []}
    plan = diamond(**{name: {"attrs": {"_datadump_original_op_names": names}} for name, names in originals.items()})
    export = plan.replan(labels={"a": "x", "b": "y", "c": "z", "d": "x"}).export(tmp_path / "pass.py")
    assert (export.unreached, export.unreached_share) == (("d",), 0.25)
    assert "25.0%" in repr(export)
    nodes = [fake_ge.Node(name, _datadump_original_op_names=[]) for name in ("conv", "relu", "split")]
    nodes.append(fake_ge.Node("fused", _datadump_original_op_names=["b0"]))
    labels = fake_ge.run_pass(export, fake_ge.Graph("g", nodes), monkeypatch)
    assert labels == {"g::conv": "x", "g::relu": "x", "g::fused": "y"}
    assert capsys.readouterr().out.splitlines()[1:] == ["ge-toolkit: not found: 'c'"]


def test_a_name_that_two_graphs_share_is_labelled_in_one(tmp_path, monkeypatch, capsys):
    body = graph_dict("data_1>b>out_1", name="body", dynamic=True, data_1={"attrs": {"_parent_node_index": 0}})
    graph = graph_of(DIAMOND, dynamic=True, d={"type": "If", "subgraphs": [body]})
    export = tk.plan(graph, dynamic_multi_stream=True, labels={"body::b": "x"}).export(tmp_path / "pass.py")
    assert fake_ge.run_pass(export, fake_ge.Graph.of(graph), monkeypatch) == {"body::b": "x"}
    assert "not found" not in capsys.readouterr().out
    assert "ENABLE_DYNAMIC_SHAPE_MULTI_STREAM=1" in repr(export)


def test_a_plan_without_labels_exports_its_grouping(tmp_path):
    plan = tk.plan(tk.samples.load("inception"), multi_stream_mode="MainStream:4")
    assert groups(tk.plan(plan.graph, labels=plan.export(tmp_path / "labels.csv"))) == groups(plan)


def test_the_labelled_air_plans_alike_and_spares_its_input(tmp_path):
    diamond().graph.save(tmp_path / "input.air")
    best = tk.optimize(tmp_path / "input.air", DIAMOND_US, trials=100)
    export = best.export(tmp_path / "labelled.air")
    assert "atc --framework=1 --model=labelled.air" in repr(export)
    assert groups(tk.plan(export.path)) == groups(best) != groups(diamond())
    assert tk.optimize(export.path, DIAMOND_US, trials=100).report.default_us == 60
    with pytest.raises(tk.FormatError, match="never overwritten"):
        best.export(tmp_path / "input.air")


@pytest.mark.parametrize(
    ("sample", "file", "advice"),
    [
        ("inception", "x.air", "PreRunBegin"),
        ("unet_build", "x.air", r"\.py"),
        ("recommender", "x.cc", r"lose events.*\.py"),
        ("inception", "x.json", r"\.csv"),
    ],
)
def test_a_route_that_cannot_work_names_one_that_can(sample, file, advice, tmp_path):
    with pytest.raises(tk.ToolkitError, match=advice):
        tk.optimize(tk.samples.load(sample), trials=20).export(tmp_path / file)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".py", ".cpp", ".csv"])
def test_every_export_says_that_it_is_untested(suffix, tmp_path):
    export = diamond().export(tmp_path / f"x{suffix}")
    assert "not been run against CANN" in repr(export)
    assert suffix == ".csv" or "not been run against CANN" in export.path.read_text()


def run_stream_pass(export, names):
    program, headers = export.path.with_suffix(""), Path(__file__).parent / "fake_cann"
    subprocess.run(["g++", "-std=c++17", "-Wall", "-Werror", f"-I{headers}", export.path, "-o", program], check=True)
    ran = subprocess.run([program, *names], capture_output=True, text=True, check=True)
    return list(map(int, ran.stderr.split())), ran.stdout


@needs_compiler
def test_the_stream_pass_compiles_and_places_any_name(tmp_path):
    plan, names = odd_plan(), ["unknown", f"fused\x1f{ODD_NAMES[0]}", *ODD_NAMES[1:-1]]
    found, printed = run_stream_pass(plan.export(tmp_path / "pass.cc"), names)
    assert found == [0, *(streams(plan)[name] + 1 for name in ODD_NAMES[:-1])]
    assert printed.splitlines()[1:] == [f"ge-toolkit: not found: {ODD_NAMES[-1]}"]


@needs_compiler
def test_the_stream_pass_tells_models_apart(tmp_path):
    plan = tk.plan(tk.samples.load("mixed_shapes"), multi_stream_mode="LoadBalance:2")
    nodes = plan.nodes.dropna(subset="stream")
    last = nodes[nodes.model == nodes.model[nodes.model != plan.graph.name].iloc[-1]]
    found, printed = run_stream_pass(plan.export(tmp_path / "pass.cc"), last.name)
    assert found == (last.stream + 1).tolist()
    assert "not found" not in printed


def test_the_profile_and_the_label_table_are_not_overwritten(tmp_path):
    table, profile = tmp_path / "mine.csv", diamond().export_costs(tmp_path / "costs.csv", DIAMOND_US).path
    table.write_text("name,label\nc*,side\n")
    best = tk.optimize(diamond().replan(labels=table), profile, trials=20)
    for path in (table, profile):
        with pytest.raises(tk.FormatError, match="overwritten"):
            best.export(path)
    assert best.export(tmp_path / "new.csv") == best.export(tmp_path / "new.csv")
