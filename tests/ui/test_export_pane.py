import shutil

import numpy as np
import onnx
import pytest

import toolkit as tk
from benchmarks import shapes
from tests.formats.test_gears import onnx_file
from tests.graphs import graph_of
from tests.ui.widgets import explore, press, run_code

pytestmark = pytest.mark.usefixtures("no_layout")


def write(explorer, path, replace=False):
    explorer.view = "export"
    press(explorer, "ExportPane", "write", str(path), replace)
    explorer.wait()
    return explorer.panes["export"].data["result"]


def assert_code_gives_the_run(explorer):
    scope = run_code(explorer.script)
    assert scope["plan"].options == explorer.plan.options
    assert scope["plan"].nodes.equals(explorer.plan.nodes)
    assert scope["run"].timeline.equals(explorer.run.timeline)


def test_leave_to_replace_a_file_holds_for_that_file_only(tmp_path):
    script, table = tmp_path / "labels.py", tmp_path / "labels.csv"
    for file in (script, table):
        file.write_text("mine")
    explorer = explore("inception", multi_stream_mode="MainStream:2")
    assert write(explorer, script) == f"{script} exists."
    assert write(explorer, table, replace=True) == f"{table} exists."
    assert (script.read_text(), table.read_text()) == ("mine", "mine")
    assert write(explorer, f"{table} ", replace=True).startswith("Wrote")
    assert script.read_text() == "mine" != table.read_text()


def test_no_input_is_replaced_not_even_a_baselines(tmp_path):
    profile = shutil.copy(tk.samples.path("inception", "profile"), tmp_path)
    other_build = shutil.copy(tk.samples.path("inception"), tmp_path)
    explorer = explore("inception", costs=profile)
    explorer.pin(tk.plan(other_build))
    for path in (profile, other_build):
        with pytest.raises(tk.FormatError, match="input file"):
            explorer.export(path, replace=True)


def test_a_file_that_cannot_be_written_is_refused_in_place(tmp_path):
    explorer = explore("inception")
    assert "name of a file" in write(explorer, " ")
    assert "there is no folder" in write(explorer, tmp_path / "missing" / "labels.py")


@pytest.mark.parametrize("sample", tk.samples.names())
def test_the_code_of_each_sample_runs_by_itself(sample):
    explorer = explore(sample)
    explorer.change(topo_sort="rdfs")
    assert_code_gives_the_run(explorer)


def test_the_code_names_the_file_the_profile_and_every_cost_argument(tmp_path, monkeypatch):
    folder = tmp_path / 'it\'s "here"'
    folder.mkdir()
    monkeypatch.chdir(folder)
    shutil.copy(tk.samples.path("training"), "g.json")
    shutil.copy(tk.samples.path("training", "profile"), "p.csv")
    settings = {"steps": range(2, 4), "overrides": {"head/MatMul": np.float64(5)}, "scale": {"Gelu": 2}}
    explorer = tk.explore(tk.load("g.json"), "p.csv", tk.Device(cube=np.int64(20)), **settings)
    monkeypatch.chdir(tmp_path)
    assert_code_gives_the_run(explorer)


def test_the_code_keeps_the_model_that_was_picked_from_a_profile(tmp_path):
    rows = [f"{model},{name},{us}" for model, us in ((1, 10), (2, 70)) for name in "ab"]
    (tmp_path / "p.csv").write_text("\n".join(["Model ID,Op Name,Task Duration(us)", *rows]))
    graph = graph_of("data>a>b").save(tmp_path / "g.json")
    assert_code_gives_the_run(tk.explore(graph, tk.load_profile(tmp_path / "p.csv", model=2)))


@pytest.mark.parametrize("sizes", [None, {"batch": 64}, {"x": [8, 512]}])
def test_the_code_keeps_the_input_shapes_of_an_onnx_model(sizes, tmp_path):
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", "width"]) for name in "xy")
    body = onnx.helper.make_graph([onnx.helper.make_node("Relu", ["x"], ["y"], "relu")], "g", [x], [y])
    onnx.save(onnx.helper.make_model(body), tmp_path / "g.onnx")
    explorer = tk.explore(tk.load(tmp_path / "g.onnx", input_shapes=sizes))
    assert ("input_shapes" in explorer.script) == bool(sizes)
    assert_code_gives_the_run(explorer)


def test_the_code_keeps_the_encoding_of_a_dump(tmp_path):
    (tmp_path / "dump.txt").write_text(tk.samples.path("unet_build").read_text(), "utf-16-le")
    assert_code_gives_the_run(tk.explore(tk.load(tmp_path / "dump.txt", encoding="utf-16-le")))


def test_the_code_lists_every_label_however_many(tmp_path):
    graph = tk.load(shapes.build("long chain", 5200).save(tmp_path / "g.json"))
    assert_code_gives_the_run(tk.explore(graph, labels=dict.fromkeys(graph.nodes["name"], "side")))


def test_the_code_of_a_graph_without_a_file_says_so_and_takes_no_other():
    plans = tk.plan(tk.samples.load("pipeline"))
    for graph in (graph_of("data>a>out"), plans[next(iter(plans))].graph):
        code = tk.explore(graph).script
        assert "# This graph has no file" in code
        assert run_code(code, graph=graph)["plan"].graph is graph
        with pytest.raises(AssertionError, match="another graph"):
            run_code(code, graph=tk.samples.load("training"))


def test_the_call_alone_plans_the_callers_graph_or_else_loads_the_path():
    path = tk.samples.path("training")
    assert tk.explore(tk.load(path), single_stream=True).code == "plan = tk.plan(graph, single_stream=True)"
    assert run_code(tk.explore(path, single_stream=True).code, tk=tk)["plan"].options.single_stream


def test_the_code_asks_for_the_stream_passes_by_name():
    def keep(graph, context):
        pass

    code = explore("inception", stream_passes=[keep, lambda graph, context: None]).script
    assert "# Define your stream passes first: keep, stream_pass_2." in code
    assert run_code(code, keep=keep, stream_pass_2=keep)["plan"].options.stream_passes == (keep, keep)


@pytest.mark.parametrize(
    ("reading", "costing"), [({"gears": [[1], [4]]}, {"gear": [1]}), ({}, {"input_shapes": {"x": [8, 2048]}})]
)
def test_the_code_and_the_report_keep_the_gear_and_the_size(reading, costing, tmp_path):
    graph = tk.load(onnx_file(tmp_path), **reading)
    explorer = tk.explore(graph, **costing)
    assert explorer.run.makespan_us == tk.plan(graph).simulate(**costing).makespan_us
    assert_code_gives_the_run(explorer)
    assert ("gear [1]" if reading else "sizes x=") in tk.report(
        explorer.plan, tmp_path / "r.html", **costing
    ).read_text()


def test_the_external_weights_of_an_onnx_model_are_an_input(tmp_path):
    model = onnx.load(onnx_file(tmp_path))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.zeros(1000, np.float32), "unused"))
    onnx.save(model, tmp_path / "split.onnx", save_as_external_data=True, location="weights.html")
    with pytest.raises(tk.FormatError, match="input"):
        tk.report(tk.plan(tmp_path / "split.onnx"), tmp_path / "weights.html")
