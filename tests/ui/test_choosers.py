import os
import shutil

import pytest

import toolkit as tk
from tests.graphs import graph_of
from tests.ui.widgets import explore, part, press, run_code

pytestmark = pytest.mark.usefixtures("no_layout")


def test_the_picker_opens_samples_and_files(tmp_path):
    picker = tk.explore()
    picker.sample.value = "training"
    picker.selection = "head/MatMul"
    assert picker.explorer.selection == "head/MatMul" and picker.run.measured_us
    picker.file.value = str(tmp_path / "<b>.txt")
    assert "&lt;b&gt;" in picker.status.value and picker.plan.graph.name == "training"
    picker.file.value = str(graph_of("data>a>out").save(tmp_path / "g.json"))
    assert picker.plan.graph.name == "g" and picker.sample.value is None
    picker.file.value = ""
    assert picker.plan.graph.name == picker.sample.value == "training"


def test_another_profile_changes_the_times_and_keeps_the_work(tmp_path):
    picker = tk.explore()
    picker.file.value = shutil.copy(tk.samples.path("training"), tmp_path)
    picker.change(hcom_parallel=True)
    picker.pin()
    picker.change(sync="notify")
    plan, pinned = picker.plan, picker.baseline
    for profile in (str(tk.samples.path("training", "profile")), ""):
        picker.profile.value = profile
        assert picker.plan is plan and picker.baseline is pinned
        assert picker.run.makespan_us == plan.simulate(profile or None).makespan_us
        assert picker.session.baseline.run.makespan_us == pinned.simulate(profile or None).makespan_us
    picker.undo()
    assert picker.plan is pinned


def test_a_profile_for_a_sample_is_used_or_refused(tmp_path):
    picker = tk.explore()
    picker.sample.value = "inception"
    before = picker.run.makespan_us
    for bad in (tmp_path / "missing.csv", tk.samples.path("training", "profile")):
        picker.profile.value = str(bad)
        assert bad.name in picker.status.value and picker.run.makespan_us == before
    picker.plan.export_costs(tmp_path / "estimated.csv")
    picker.profile.value = str(tmp_path / "estimated.csv")
    assert picker.run.makespan_us == picker.plan.simulate(tmp_path / "estimated.csv").makespan_us != before


def test_a_file_that_appears_or_changes_can_be_opened_again(tmp_path):
    picker = tk.explore()
    picker.file.value = str(tmp_path / "g.json")
    assert "Not opened" in picker.status.value
    graph_of("data>a>out").save(tmp_path / "g.json")
    picker.file._handle_custom_msg({"event": "submit"}, [])
    assert len(picker.plan.graph) == 3 and not picker.status.value
    os.utime(graph_of("data>a>b>out").save(tmp_path / "g.json"), (1, 1))
    picker.open_button.click()
    assert len(picker.plan.graph) == 4


def test_a_graph_comes_back_with_the_work_done_on_it():
    picker = tk.explore()
    first = picker.sample.value
    picker.change(dynamic_multi_stream=True)
    plan = picker.plan
    for name in ("pipeline", "training", first):
        picker.sample.value = name
    assert picker.plan is plan


def test_a_data_flow_graph_offers_its_process_points_and_remembers_their_changes():
    explorer = explore("pipeline")
    first, second, *_ = explorer.plans
    explorer.controls["single_stream"].value = True
    for choice in (second, None, first):
        explorer.process_point.value = choice
        assert explorer.process_point.label
    plan = run_code(explorer.script)["plan"]
    assert plan.options.single_stream and plan.graph.name == explorer.plans[first].graph.name


@pytest.mark.parametrize("name", ["flow.json", "flow.air"])
def test_an_edited_flow_can_be_taken_out_as_a_graph_as_code_and_as_a_file(name, tmp_path):
    explorer = explore("pipeline")
    explorer.process_point.label = "the flow and its batches"
    batches = part(explorer, "BatchSettings")
    batches.settings["batch_size"].value = 16
    press(explorer, "FlowExport", "write", str(tmp_path / name), False)
    for graph in (explorer.graph, run_code(batches.code)["flow"], tk.load(tmp_path / name)):
        assert tk.dataflow.compile(graph).batch(*batches.input.value).batch_size == 16


def test_a_folder_offers_its_graphs_and_stages_and_says_which_it_took(tmp_path):
    for counter, (graph, stage) in enumerate([(0, "PreRunBegin"), (1, "PreRunBegin"), (1, "Build")]):
        saved = graph_of(f"data>{stage}{graph}>out").save(tmp_path / "g.json")
        saved.rename(tmp_path / f"ge_proto_{counter:05}_graph_{graph}_{stage}.txt")
    picker = tk.explore()
    picker.file.value = str(tmp_path)
    assert "stage Build of graph_1" in picker.status.value and "2 graphs" in picker.status.value
    picker.stage.value = "PreRunBegin"
    assert picker.plan.nodes["name"][1] == "PreRunBegin1"
    picker.dump.value = "graph_0"
    assert picker.plan.nodes["name"][1] == "PreRunBegin0" and picker.stage.options == ("PreRunBegin",)


def test_browsing_opens_a_graph_and_its_profile(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    shutil.copy(tk.samples.path("inception"), tmp_path / "runs/g.json")
    shutil.copy(tk.samples.path("inception", "profile"), tmp_path / "runs/p.csv")
    picker = tk.explore()
    press(picker, "FileBrowser", "enter", "runs")
    assert [entry.name for entry in picker.browser.data["entries"]] == ["g.json", "p.csv"]
    for name in ("g.json", "p.csv"):
        press(picker, "FileBrowser", "choose", name, False)
    assert (picker.file.value, picker.profile.value) == ("runs/g.json", "runs/p.csv")
    assert picker.run.makespan_us == picker.plan.simulate("runs/p.csv").makespan_us
    press(picker, "FileBrowser", "enter", "gone")
    assert "cannot be listed" in picker.browser.data["error"] and picker.browser.folder == tmp_path / "runs"


def upload(picker, name, content, pieces=3):
    press(picker, "FileBrowser", "start_upload", 1, name, len(content))
    for start in range(0, len(content), size := len(content) // 3 + 1)[:pieces]:
        picker.browser._handle_custom_msg({"action": "upload", "values": [1, False]}, [content[start : start + size]])


def test_an_upload_replaces_nothing_and_leaves_nothing_if_it_breaks_off(tmp_path, monkeypatch):
    content = graph_of("data>a>out").save(tmp_path / "g.json").read_bytes()
    (folder := tmp_path / "here").mkdir()
    monkeypatch.chdir(folder)
    (folder / "g.json").write_text("mine")
    (folder / "g-2.json").symlink_to(tmp_path / "nowhere")
    picker = tk.explore()
    upload(picker, "g.json", content, pieces=2)
    assert sorted(file.name for file in folder.iterdir()) == ["g-2.json", "g.json"]
    upload(picker, "../g.json", content)
    assert (picker.file.value, picker.plan.graph.name) == ("g-3.json", "g")
    assert (folder / "g.json").read_text() == "mine" and not (tmp_path / "nowhere").exists()
    folder.chmod(0o555)
    upload(picker, "h.json", content)
    assert "read-only" in picker.browser.data["error"]
