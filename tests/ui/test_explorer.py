import shutil
import threading

import ipywidgets
import pytest

import toolkit as tk
from tests.graphs import graph_of
from tests.shared import SHARED, needs_shared
from tests.ui.awkward import LABEL, NAMES, awkward_graph
from toolkit.options import DECLARATIONS
from toolkit.ui.frame_panes import TABS
from toolkit.ui.table_pane import TABLES
from toolkit.views import dot, option_text


@pytest.fixture(autouse=True)
def no_layout(monkeypatch):
    """Graphviz has its own tests, and each layout starts a process."""
    monkeypatch.setattr(dot, "render", lambda drawing, description: dot.Picture(description, drawing.source, ""))


def explore(sample, **options):
    return tk.explore(tk.samples.load(sample), **options)


def part(explorer, kind):
    found, widgets = [], [explorer]
    while widgets:
        found.append(widgets.pop())
        widgets += getattr(found[-1], "children", ())
    return next(widget for widget in found if type(widget).__name__ == kind)


def press(explorer, kind, action, *values):
    """Send what the page sends."""
    part(explorer, kind)._handle_custom_msg({"action": action, "values": values}, [])


def tiles(explorer):
    headline = part(explorer, "Headline")
    return {tile["key"]: (tile["value"], tile["change"]) for tile in headline.data["figures"] + headline.checks}


def hint(explorer, option):
    rows = part(explorer, "OptionPanel").children
    return next(row.children[1].value for row in rows if explorer.controls[option] in getattr(row, "children", ()))


def test_every_option_has_an_ipywidget_with_its_name_help_and_spelling():
    explorer = explore("training")
    assert list(explorer.controls) == list(DECLARATIONS)
    for name, control in explorer.controls.items():
        assert isinstance(control, ipywidgets.ValueWidget) and control.description == name
        assert DECLARATIONS[name].help[:12] in hint(explorer, name).replace("&#x27;", "'")
        assert DECLARATIONS[name].key in hint(explorer, name)
    assert "no dynamic part" in hint(explorer, "dynamic_multi_stream")


def test_a_toggle_replans_and_the_headline_shows_the_change():
    explorer = explore("recommender")
    before, seen = explorer.plan.summary(), []
    explorer.observe(lambda change: seen.append(change.new), "plan")
    explorer.controls["dynamic_multi_stream"].value = True
    expected = tk.plan(explorer.plan.graph, dynamic_multi_stream=True)
    assert tk.compare(expected, explorer.plan).same and seen == [explorer.plan]
    events = expected.summary().events
    assert tiles(explorer)["events"] == (str(events), f"▲ {events - before.events} from {before.events}")
    assert tiles(explorer)["moved"][0] == str(len(tk.compare(explorer.baseline, expected).moved))
    explorer.controls["dynamic_multi_stream"].value = False
    assert explorer.code == "plan = tk.plan(graph)"


@pytest.mark.parametrize(
    ("option", "typed", "value"),
    [
        ("labels", "{'embed/*': 'side'}", {"embed/*": "side"}),
        ("engines", '{"Gelu": "DNN_VM_AICPU"}', {"Gelu": "DNN_VM_AICPU"}),
        ("max_parallel", "AIcoreEngine:2", {"AIcoreEngine": 2}),
        ("exclude_engines", option_text.example("exclude_engines").partition("|")[2], ("Dsa",)),
        ("task_limit", " 64 ", 64),
        ("static_min_ops", -1, -1),
        ("topo_sort", "rdfs", "rdfs"),
        ("multi_stream_mode", "MainStream:3", "MainStream:3"),
        ("fp_point", "head/MatMul", "head/MatMul"),
    ],
)
def test_each_kind_of_control_sets_its_option_and_the_code_reproduces_the_plan(option, typed, value):
    explorer = explore("training")
    explorer.controls[option].value = typed
    assert not explorer.error and getattr(explorer.plan.options, option) == value
    scope = {"tk": tk, "graph": explorer.plan.graph}
    exec(explorer.code, scope)
    assert scope["plan"].options == explorer.plan.options


def test_a_refused_combination_keeps_the_plan_until_either_control_gives_way():
    explorer = explore("inception", single_stream=True)
    good = explorer.plan
    explorer.controls["multi_stream_mode"].value = "LoadBalance:2"
    assert explorer.plan is good and "cannot be combined" in explorer.error
    assert "cannot be combined" in hint(explorer, "multi_stream_mode")
    explorer.controls["single_stream"].value = False
    assert not explorer.error and explorer.plan.options.multi_stream_mode == "LoadBalance:2"


@pytest.mark.parametrize("typed", ["{", "print(1)", "[1]", "{'nobody': 'x'}", "{[]: 1}", "\0"])
def test_bad_text_is_refused_in_place_and_undo_clears_it(typed):
    explorer = explore("training", sync="notify")
    explorer.change(profiling=True)
    good, explorer.controls["labels"].value = explorer.plan, typed
    assert explorer.plan is good and "labels" in explorer.error
    explorer.undo()
    assert explorer.plan is good and not explorer.error and explorer.controls["labels"].value == ""


def test_methods_raise_and_change_nothing():
    explorer = explore("training")
    good = explorer.plan
    for mistake in (
        lambda: explorer.change(singel_stream=True),
        lambda: explorer.label("side"),
        lambda: explorer.label("side", "nobody/*"),
        lambda: explorer.pin("recorded"),
        lambda: explorer.use_baseline("recorded"),
        lambda: explorer.show(tk.plan(graph_of("a>b"))),
        lambda: setattr(explorer, "view", "nothing"),
        lambda: setattr(explorer, "selection", "nobody"),
    ):
        with pytest.raises(tk.ToolkitError):
            mistake()
    assert (explorer.plan, explorer.view, explorer.selection) == (good, "graph", None)


def test_labelling_the_selection_and_undoing_it():
    explorer = tk.explore(graph_of("data>a>out data>b>out"))
    first, explorer.selection = explorer.plan, "b"
    explorer.label("side")
    assert explorer.controls["labels"].value == "{'b': 'side'}"
    assert "'side'" in part(explorer, "ExplanationPane").data["topics"][0][1][0]
    explorer.label(None)
    assert explorer.plan.options.labels == {}
    explorer.undo()
    explorer.undo()
    assert explorer.plan is first


def test_a_label_that_cannot_act_says_why():
    explorer = tk.explore(graph_of("data>a>out", dynamic=True))
    explorer.label("side", "a")
    assert "dynamic_multi_stream" in part(explorer, "Tabs").data["notice"]


def test_the_selection_is_dropped_with_its_node():
    explorer = explore("recommender")
    calls = set(explorer.plan.nodes["name"]) - set(explorer.plan.replan(dynamic_multi_stream=True).nodes["name"])
    explorer.selection = min(calls)
    explorer.change(dynamic_multi_stream=True)
    assert explorer.selection is None


def test_the_baseline_is_the_recorded_plan_until_another_is_pinned():
    explorer = tk.explore(tk.samples.path("unet_build"), single_stream=True)
    assert explorer.baseline.is_recorded and tiles(explorer)["streams"] == ("1", "▼ 2 from 3")
    explorer.pin()
    assert explorer.baseline is explorer.plan and tiles(explorer)["streams"] == ("1", "no change")
    explorer.use_baseline("recorded")
    explorer.reset()
    assert explorer.code.startswith("plan = tk.recorded(tk.load(") and not explorer.controls["single_stream"].value


def test_only_the_open_view_is_worked_out():
    explorer = explore("training")
    explorer.change(single_stream=True)
    assert not explorer.panes["timeline"].data and not explorer.panes["tables"].data
    explorer.view = "streams"
    assert len(explorer.panes["tables"].data["rows"]) == 1


def test_a_table_turns_to_the_selection():
    explorer = explore("long_chain")
    explorer.view, explorer.selection = "nodes", "t500/Tanh"
    assert "t500/Tanh" in [row[0] for row in explorer.panes["tables"].data["rows"]]


def test_a_large_graph_goes_from_partitions_to_the_selections_neighbourhood():
    explorer = explore("long_chain")
    explorer.wait()
    assert "partitions" in explorer.panes["graph"].picture["caption"]
    press(explorer, "Tabs", "find", "T500/tanh")
    explorer.wait()
    assert "around 't500/Tanh'" in explorer.panes["graph"].picture["caption"]
    press(explorer, "GraphPane", "show", "nodes")
    assert "around a node" in explorer.panes["graph"].data["status"]


def test_a_slow_layout_blocks_nothing_and_gives_way_to_a_newer_one(monkeypatch):
    quick, released = dot.render, threading.Event()

    def render(drawing, description):
        if "by stream" in description:
            assert released.wait(60)
        return quick(drawing, description)

    monkeypatch.setattr(dot, "render", render)
    explorer = explore("training")
    press(explorer, "GraphPane", "by", "engine")
    explorer.jobs[-1].result()
    released.set()
    explorer.wait()
    assert explorer.panes["graph"].picture["legend"][0][0] == "AIcoreEngine"


def test_the_optimisers_result_becomes_the_plan_unless_that_has_changed():
    explorer = explore("inception")
    first = explorer.run.makespan_us
    explorer.optimize(trials=200)
    explorer.wait()
    assert explorer.plan is explorer.optimized and explorer.run.makespan_us < first
    with explorer.lock:
        explorer.optimize(trials=200)
        explorer.undo()
    explorer.wait()
    assert explorer.run.makespan_us == first
    press(explorer, "SearchPane", "optimize", 0, 1)
    with pytest.raises(tk.OptionError):
        explorer.wait()
    assert "max_streams" in explorer.panes["optimize"].data["text"]


def test_a_ranked_mode_gives_its_listed_time():
    explorer = explore("recommender")
    press(explorer, "SearchPane", "rank_modes")
    explorer.wait()
    table = explorer.panes["optimize"].data["table"]
    for mode, row in zip(table["modes"], table["rows"], strict=True):
        if mode:
            press(explorer, "SearchPane", "use_mode", *mode)
            assert f"{explorer.run.makespan_us:,.1f}" == row[1]


def test_the_write_button_asks_before_it_replaces_a_file_and_never_replaces_an_input(tmp_path):
    profile, other = tmp_path / "op_summary.csv", tmp_path / "labels.csv"
    shutil.copy(tk.samples.path("inception", "profile"), profile)
    other.write_text("mine")
    explorer = explore("inception", costs=profile, multi_stream_mode="MainStream:2")
    press(explorer, "ExportPane", "write", str(other), False)
    assert explorer.panes["export"].data["exists"] and other.read_text() == "mine"
    press(explorer, "ExportPane", "write", str(other), True)
    explorer.wait()
    assert other.read_text() != "mine"
    with pytest.raises(tk.FormatError, match="input file"):
        explorer.export(profile)


def test_awkward_names_stay_text_in_hints_and_code():
    explorer = tk.explore(awkward_graph())
    for name in NAMES:
        explorer.label(LABEL, name)
    scope = {"tk": tk, "graph": explorer.plan.graph}
    exec(explorer.code, scope)
    assert scope["plan"].options.labels == dict.fromkeys(NAMES, LABEL)
    explorer.controls["labels"].value = "{'<b>': 'x'}"
    assert "&lt;b&gt;" in hint(explorer, "labels")


def test_the_picker_opens_samples_and_files(tmp_path):
    picker = tk.explore()
    picker.sample.value = "training"
    picker.selection = "head/MatMul"
    assert picker.explorer.selection == "head/MatMul" and picker.run.measured_us
    picker.file.value = str(tmp_path / "<b>.txt")
    assert "&lt;b&gt;" in picker.status.value and picker.plan.graph.name == "training"
    picker.file.value = str(graph_of("data>a>out").save(tmp_path / "g.json"))
    assert picker.plan.graph.name == "g"


def test_a_data_flow_graph_offers_its_process_points_and_remembers_their_changes():
    explorer = explore("pipeline")
    first, second, *_ = explorer.plans
    explorer.controls["single_stream"].value = True
    for choice in (second, None, first):
        explorer.process_point.value = choice
    scope = {"tk": tk, "graph": tk.samples.load("pipeline")}
    exec(explorer.code, scope)
    assert scope["plan"].options.single_stream and scope["plan"].graph.name == explorer.plans[first].graph.name


def open_every_view(explorer):
    names = explorer.plan.nodes["name"]
    explorer.selection = names.iloc[len(names) // 2]
    for view in (*TABS, *TABLES):
        explorer.view = view
        assert explorer.panes.get(view, explorer.panes["tables"]).data
    explorer.wait()


@pytest.mark.parametrize("sample", tk.samples.names())
def test_every_view_of_every_sample_opens(sample):
    open_every_view(explore(sample))


def test_every_view_of_a_lone_node_opens():
    open_every_view(tk.explore(graph_of("data")))


@needs_shared
def test_a_real_dump_says_when_its_prediction_differs():
    explorer = tk.explore(SHARED / "real/ge_onnx/ncf_train_hccl_trimmed.pbtxt")
    assert "differs" in part(explorer, "Tabs").data["notice"]
    explorer.controls["hcom_parallel"].value = True
    assert tiles(explorer)["moved"][0] == "0"
    explorer.reset()
    open_every_view(explorer)
