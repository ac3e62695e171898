"""Modules, the search, links, the title and the diagnosis, as the page asks for them."""

import pytest
from onnx import TensorProto, helper, save

import toolkit as tk
from benchmarks import shapes
from tests.graphs import graph_of
from tests.ui.awkward import NAMES, awkward_graph
from tests.ui.test_folding import layers
from tests.ui.widgets import explore, part, press, remarks
from toolkit.ui.explorer import answer_panes
from toolkit.views.pictures import timeline_bars
from toolkit.views.text.links import links_in

pytestmark = pytest.mark.usefixtures("no_layout")


def click(explorer, words):
    explorer.wait()
    picture = explorer.panes["graph"].picture
    box = next(box for box, key in enumerate(picture["keys"]) if key.startswith(words))
    press(explorer, "GraphPane", "pick", picture["serial"], box)
    explorer.wait()


def way(explorer):
    explorer.wait()
    return explorer.panes["graph"].data["way"][1:]


def selected_box(explorer):
    explorer.wait()
    graph = explorer.panes["graph"]
    return graph.picture["keys"][graph.selected]


def test_a_click_opens_a_module_in_place_and_the_breadcrumb_leads_back():
    explorer = tk.explore(layers(12))
    click(explorer, "layer_*")
    click(explorer, "layer_7")
    assert explorer.module == "layer_7" == part(explorer, "LabelBar").selected
    assert {"embed", "layer_7/Relu"} <= set(explorer.panes["graph"].picture["keys"])
    click(explorer, "embed")
    assert (explorer.selection, explorer.module) == ("embed", "layer_7")
    press(explorer, "GraphPane", "back", 1)
    assert explorer.module == "layer_*"
    press(explorer, "GraphPane", "back", 0)
    assert explorer.module is None and way(explorer) == []


def test_the_open_module_stays_open_when_the_plan_changes():
    explorer = tk.explore(layers(12))
    explorer.module = "layer_7"
    explorer.label("side", "layer_*/Relu")
    assert explorer.module == way(explorer)[-1] == "layer_7"
    with pytest.raises(tk.GraphError, match="no module"):
        explorer.module = "layer_70"


def test_a_search_opens_the_way_to_its_node_again_and_again():
    explorer = tk.explore(layers(200))
    for _ in range(2):
        press(explorer, "Tabs", "find", "layer_150 relu")
        assert way(explorer)[-1] == "layer_150" and selected_box(explorer) == "layer_150/Relu"
        press(explorer, "GraphPane", "back", 0)
        assert selected_box(explorer).startswith("layer_*")


def test_a_selected_constant_gets_a_box():
    explorer = explore("training")
    explorer.selection = name = explorer.plan.nodes.query("type == 'Variable'")["name"].iloc[3]
    assert selected_box(explorer) == name


def test_a_search_counts_and_lists_nodes_and_modules():
    explorer = tk.explore(layers(61))
    tabs = part(explorer, "Tabs")
    press(explorer, "Tabs", "suggest", "tanh")
    assert (tabs.matches["count"], len(tabs.matches["listed"]), explorer.selection) == (61, 50, None)
    press(explorer, "Tabs", "find", "tanh", False, 4)
    assert (explorer.selection, tabs.matches["place"]) == ("layer_4/Tanh", 4)
    press(explorer, "Tabs", "find", "layer_30")
    assert explorer.module == "layer_30"


def test_a_search_finds_operators_that_are_fused_or_removed():
    image = {"outputs": [{"shape": [1, 32, 8, 8]}]}
    kinds = {"conv": image | {"type": "Conv2D"}, "same": image | {"type": "Identity"}}
    explorer = tk.explore(graph_of("data>same>conv>relu>out", data=image, relu=image, **kinds), prepare="all")
    press(explorer, "Tabs", "find", "relu")
    assert explorer.selection == "conv"
    press(explorer, "Tabs", "find", "same")
    assert part(explorer, "ExplanationPane").data["facts"] == "not in this plan" and not explorer.error


def test_an_explanation_links_its_names_and_lists_tensors():
    tensor = {"outputs": [{"shape": [-1, 8], "dtype": "float16"}]}
    explorer = tk.explore(graph_of("data>a>b>out", a=tensor), labels={"b": "side"}, dynamic_multi_stream=True)
    explorer.selection = "b"
    data = part(explorer, "ExplanationPane").data
    (_, inputs), (_, outputs) = data["ports"]
    assert data["links"]["'a'"] == "a" and "'side'" not in data["links"]
    assert inputs[0].tensor.startswith("float16 [?, 8]") and (inputs[0].nodes, outputs[0].nodes) == (["a"], ["out"])
    press(explorer, "ExplanationPane", "link", "a")
    assert explorer.selection == "a"


def test_every_awkward_name_in_a_sentence_is_a_link():
    sentence = "GE's stream doesn't wait for " + ", ".join(map(repr, NAMES))
    assert set(links_in(tk.plan(awkward_graph()).schedule, [sentence]).values()) == set(NAMES)


def test_the_timeline_zooms_to_the_open_module_and_opens_another():
    explorer = tk.explore(layers(61))
    explorer.view = "timeline"
    timeline = explorer.panes["timeline"]
    press(explorer, "TimelinePane", "enter", timeline.focus["serial"], 30)
    assert explorer.module == "layer_30" and timeline.focus["window"] == (1509, 1561)
    assert sum(timeline.focus["tracks"][0]["own"]) == 5
    explorer.selection = "head"
    assert explorer.module == "layer_30"


@pytest.mark.parametrize("sample", ["training", "recommender", "torchair_moe"])
def test_the_timeline_has_the_waits_of_the_table(sample):
    run = tk.plan(tk.samples.load(sample), dynamic_multi_stream=True).simulate()
    track = timeline_bars.simulated(run.data)
    table = run.waits.set_index("name").loc[track.names[track.waits.bar]]
    assert len(table) == len(run.waits) > 0 and table["wait_us"].tolist() == track.waits.length.tolist()
    for wait, row in enumerate(table.itertuples()):
        sentence = timeline_bars.wait_sentence(track, wait)
        assert {"event": "an event", "host": "the host"}.get(row.waited_for, "waits") in sentence
        assert row.blocker not in track.names or f"until {row.blocker} ends" in sentence


def test_a_build_opens_as_recorded_and_keeps_the_last_prediction():
    explorer = explore("unet_build")
    assert explorer.plan.is_recorded and not remarks(explorer)
    explorer.controls["single_stream"].value = True
    predicted = explorer.plan
    press(explorer, "Headline", "show_recorded", True)
    assert explorer.plan.is_recorded
    press(explorer, "Headline", "show_recorded", False)
    assert explorer.plan is predicted


def test_the_title_sets_the_chip_and_the_release():
    explorer = explore("inception")
    press(explorer, "Headline", "choose", "chip", "Ascend310P3")
    press(explorer, "Headline", "choose", "cann", "9.0")
    assert [menu["value"] for menu in part(explorer, "Headline").data["menus"]] == ["Ascend310P3", "9.0"]
    assert explorer.run.device.chip == "Ascend310P3" and explorer.plan.options.cann == "9.0"


def open_batch_model(path):
    tensors = [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", 4096]) for name in "xy"]
    nodes = [helper.make_node("Relu", ["x"], ["y"], name="relu")]
    save(helper.make_model(helper.make_graph(nodes, "g", tensors[:1], tensors[1:])), path)
    return path


def test_the_title_sets_the_gear_and_a_table_has_all_gears(tmp_path):
    explorer = tk.explore(tk.load(open_batch_model(tmp_path / "g.onnx"), gears=[[1], [512]]))
    for number, gear in enumerate(([1], [512])):
        press(explorer, "Headline", "choose", "gear", str(number))
        assert explorer.run.gear == gear and part(explorer, "Headline").data["menus"][-1]["value"] == str(number)
    explorer.view = "gears"
    assert [row[0] for row in explorer.panes["tables"].data["rows"]] == ["1", "512"]
    assert "<b>Gears</b>" in explorer.export(tmp_path / "r.html").read_text("utf-8")


def test_the_title_takes_the_sizes_of_a_dynamic_model(tmp_path):
    explorer = tk.explore(open_batch_model(tmp_path / "g.onnx"))
    assert part(explorer, "Headline").data["sizes"]["template"] == "{'x': [-1, 4096]}"
    press(explorer, "Headline", "sizes", "{'x': [512, 4096]}")
    expected = explorer.plan.simulate(input_shapes={"batch": 512}).makespan_us
    for mistake in ("x:1", "{'y': [1]}", "{'x': 'many'}"):
        press(explorer, "Headline", "sizes", mistake)
        assert explorer.error and explorer.run.makespan_us == expected


def test_rare_options_are_folded_away_until_they_are_set():
    explorer = explore("training")
    rows = [row for row in part(explorer, "OptionPanel").children if "tk-option" in row._dom_classes]

    def shown():
        return {row.children[0].description for row in rows if "tk-rare" not in row._dom_classes}

    before = shown()
    explorer.change(task_limit=64)
    assert "labels" in before and shown() - before == {"task_limit"}


def test_it_opens_on_the_diagnosis_and_tries_a_remedy():
    explorer = explore("torchair_moe")
    pane = part(explorer, "DiagnosisPane")
    worst = explorer.plan.diagnose().iloc[0]
    assert worst["message"].startswith(pane.data["problems"][0]["lead"])
    assert worst["node"] in pane.data["links"].values()
    explorer.wait()
    before = explorer.run.makespan_us
    press(explorer, "DiagnosisPane", "try", pane.data["serial"], 0)
    assert before - explorer.run.makespan_us == pytest.approx(worst["gain_us"])


def test_a_large_graph_gets_its_diagnosis_afterwards_and_its_remedies_on_demand(monkeypatch):
    monkeypatch.setattr(answer_panes, "_LARGE", 100)
    explorer = tk.explore(graph := shapes.build("dynamic", 600))
    pane = part(explorer, "DiagnosisPane")
    explorer.wait()
    assert len(pane.data["problems"]) == len(tk.plan(graph).diagnose()) and pane.data["offers_trials"]
    with explorer.lock:
        explorer.change(dynamic_multi_stream=True)
        assert "problems" not in pane.data
    press(explorer, "DiagnosisPane", "try_remedies")
    explorer.wait()
    assert explorer.session.now.has_tried_remedies and not pane.data["offers_trials"]
