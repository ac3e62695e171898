import threading

import ipywidgets
import pytest

import toolkit as tk
from tests.graphs import graph_of
from tests.shared import SHARED, needs_shared
from tests.ui.awkward import LABEL, NAMES, awkward_graph
from tests.ui.widgets import explore, hint, part, press, remarks, run_code, tiles
from toolkit.options import DECLARATIONS
from toolkit.ui.explorer.surrounding_panes import TABS
from toolkit.ui.explorer.table_pane import TABLES
from toolkit.views.pictures import dot
from toolkit.views.text import option_text

pytestmark = pytest.mark.usefixtures("no_layout")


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
    assert "plan = tk.plan(graph)" in explorer.script.splitlines()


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
    assert run_code(explorer.script)["plan"].options == explorer.plan.options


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
    assert "labels={'b': 'side'} is in force" in repr(explorer.plan.explain("b"))
    explorer.label(None)
    assert explorer.plan.options.labels == {}
    explorer.undo()
    explorer.undo()
    assert explorer.plan is first


def test_a_label_that_cannot_act_says_why():
    explorer = tk.explore(graph_of("data>a>out", dynamic=True))
    explorer.label("side", "a")
    assert "dynamic_multi_stream" in remarks(explorer)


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
    assert run_code(explorer.script)["plan"].is_recorded and not explorer.controls["single_stream"].value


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


def test_the_neighbours_follow_the_selection_and_too_many_nodes_are_refused():
    explorer = explore("long_chain")
    press(explorer, "GraphPane", "show", "neighbourhood")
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


def test_awkward_names_stay_text_in_hints_and_code():
    explorer = tk.explore(awkward_graph())
    for name in NAMES:
        explorer.label(LABEL, name)
    scope = run_code(explorer.script, graph=explorer.plan.graph)
    assert scope["plan"].options.labels == dict.fromkeys(NAMES, LABEL)
    explorer.controls["labels"].value = "{'<b>': 'x'}"
    assert "&lt;b&gt;" in hint(explorer, "labels")


def test_a_refusal_stays_under_its_own_option_and_holds_up_no_other():
    explorer = explore("training")
    explorer.controls["labels"].value = "{'nobody': 'x'}"
    explorer.controls["task_limit"].value = "many"
    explorer.controls["hcom_parallel"].value = True
    press(explorer, "Tabs", "find", "nothing like it")
    assert explorer.plan.given.given == {"hcom_parallel": True}
    assert "nobody" in hint(explorer, "labels") and "whole number" in hint(explorer, "task_limit")
    assert [name for name in DECLARATIONS if "<strong>" in hint(explorer, name)] == ["labels", "task_limit"]
    assert explorer.controls["labels"].value == "{'nobody': 'x'}"


@pytest.mark.parametrize(
    ("option", "typed", "words"),
    [("fp_point", "head/MatMull", "head/MatMull"), ("multi_stream_mode", "WeightedLoadBalance:2", "mode_profile")],
)
def test_a_warning_about_an_option_is_in_view(option, typed, words):
    explorer = explore("training", cann="9.2")
    explorer.controls[option].value = typed
    assert words in remarks(explorer) and words in hint(explorer, option)


def test_spaces_around_a_pattern_are_dropped_unless_a_name_has_them():
    nodes = [{"name": name, "type": "Relu"} for name in ("a", "a ", "b/1")]
    explorer = tk.explore(tk.Graph.from_dict({"name": "g", "nodes": nodes}))
    for pattern in (" b/* ", "a "):
        press(explorer, "LabelBar", "label", "side ", pattern)
    assert explorer.plan.options.labels == {"b/*": "side", "a ": "side"}


def test_the_second_click_of_a_double_click_adds_no_baseline_and_no_step():
    explorer = explore("training")
    clicks = [("LabelBar", "label", "side", "head/*"), ("Headline", "reset"), ("LabelBar", "label", "side", "embed/*")]
    for click in (*clicks, ("Headline", "pin")):
        press(explorer, *click)
        press(explorer, *click)
    assert list(explorer.session.baselines) == ["as opened", "pinned 1"]
    assert len(explorer.session.history) == len(clicks)


def test_a_search_prefers_a_name_that_ends_in_the_text():
    nodes = [{"name": name, "type": "Relu"} for name in ("scope/gather_1", "scope/gather")]
    explorer = tk.explore(tk.Graph.from_dict({"name": "g", "nodes": nodes}))
    press(explorer, "Tabs", "find", "gather")
    assert explorer.selection == "scope/gather"


def test_a_search_for_an_exact_name_selects_it_whatever_was_selected():
    explorer = tk.explore(graph_of("data>gather_3>gather>gather_4"))
    for selected in (None, "gather_3", "gather", "gather_4"):
        for typed in ("gather", "Gather "):
            explorer.selection = selected
            press(explorer, "Tabs", "find", typed)
            assert explorer.selection == "gather"
    visited = []
    for _ in range(3):
        press(explorer, "Tabs", "find", "gather", True)
        visited.append(explorer.selection)
    assert visited == ["gather_3", "gather_4", "gather"]


@pytest.mark.parametrize(
    ("sample", "options"),
    [
        ("training", {"hcom_parallel": True, "task_limit": 32, "profiling": True}),
        ("training", {"sync": "notify"}),
        ("recommender", {"dynamic_multi_stream": True, "ac_parallel": True}),
        ("control_flow", {"single_stream": True}),
        ("unet_build", {"single_stream": True}),
    ],
)
def test_every_name_that_a_table_links_can_be_explained(sample, options):
    explorer = explore(sample)
    explorer.change(**options)
    names = set()
    for table, entry in TABLES.items():
        explorer.view = table
        rows = entry.of(explorer.session)
        if "change" in rows:
            rows = rows[rows["change"] == "added"]
        for column in explorer.panes["tables"].data["columns"]:
            if column["is_node"]:
                names.update(rows[column["name"]].dropna())
    for name in names - set(explorer.plan.nodes["name"]):
        press(explorer, "TablePane", "pick", name)
        assert explorer.selection == name and repr(name) in repr(explorer.plan.explain(name))


def test_a_recv_that_is_a_profiling_point_stands_for_its_receiver():
    explorer = explore("training")
    recv = explorer.plan.profiling_points.set_index("kind").loc["bp", "node"]
    event = explorer.plan.events.set_index("event").loc[int(recv.rpartition("_")[2])]
    press(explorer, "Tabs", "find", recv)
    assert (explorer.selection, explorer.selected_node) == (recv, event["receiver"])
    assert f"after {event['sender']!r}" in repr(explorer.plan.explain(recv.replace("Recv", "Send")))
    assert explorer.plan.explain("embed/MatMul", recv).reason == "dependency"
    for missing in ("training_Recv_999", "other_Recv_1", "_Recv_1", "training_Recv_Notify_1"):
        with pytest.raises(tk.GraphError, match="no node is named"):
            explorer.plan.explain(missing)
    explorer.change(hcom_parallel=True)  # which gives that id to another event
    assert explorer.selection == event["receiver"]


def test_a_recorded_plan_explains_each_send_and_recv_of_its_file():
    plan = tk.recorded(tk.samples.load("unet_build"))
    inserted = plan.graph.nodes.query("type in ('Send', 'Recv')")
    assert len(inserted)
    for name, kind in inserted[["name", "type"]].values:
        assert f"{name!r} is the {kind} node" in repr(plan.explain(name))


def test_the_headline_tells_cut_streams_from_logical_ones():
    explorer = explore("training")
    before = explorer.plan.summary()
    explorer.change(task_limit=32)
    after = explorer.plan.summary()
    assert after.streams > before.streams and tiles(explorer)["moved"] == ("0", "same groups")
    assert f"added by stream splitting 0 → {after.streams - before.streams}" in remarks(explorer)
    assert f"+{after.events - before.events} that join the physical streams" in remarks(explorer)


def test_the_headline_shows_a_stream_that_replaces_an_empty_one_and_says_where_nodes_went():
    explorer = explore("recommender")
    before = explorer.plan.summary()
    explorer.change(dynamic_multi_stream=True)
    assert tiles(explorer)["streams"] == (str(before.streams), "▲ 1 with tasks")
    assert "empty streams 1 → 0" in remarks(explorer)
    assert f"Nodes {before.nodes} → {len(explorer.plan.nodes)}: the model keeps" in remarks(explorer)


def test_the_headline_shows_the_caveats_and_what_the_time_assumes():
    settings = {"steps": 2, "overrides": {"head/MatMul": 5}, "scale": {"Gelu": 2}}
    costs = tk.samples.profile("training"), tk.Device(sync_us=9)
    explorer = tk.explore(tk.samples.load("training"), *costs, **settings)
    assert explorer.run.makespan_us == explorer.plan.simulate(*costs, **settings).makespan_us
    assert (
        part(explorer, "Headline")
        .data["facts"]
        .endswith("profile training_profile · steps 2 · 1 cost set · 1 cost scaled · device with sync_us=9")
    )
    explorer.use_costs(None)
    assert part(explorer, "Headline").data["facts"].endswith("static · device with sync_us=9")
    estimated = tk.explore(graph_of("data>a>out"))
    assert part(estimated, "Headline").data["caveats"] == estimated.run.caveats != []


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
    press(explorer, "Headline", "show_recorded", False)
    assert "differs" in remarks(explorer)
    explorer.controls["hcom_parallel"].value = True
    assert tiles(explorer)["moved"][0] == "0"
    assert "Events 20 → 25: 4 added and 0 removed between operators; +1 from events that repeat" in remarks(explorer)
    explorer.reset()
    open_every_view(explorer)


def test_a_label_on_a_selected_kernel_keeps_it_whole():
    image = {"outputs": [{"shape": [1, 32, 8, 8]}]}
    graph = graph_of("data>conv>relu>out", data=image, conv=image | {"type": "Conv2D"}, relu=image)
    explorer = tk.explore(graph, prepare="all")
    explorer.selection = "conv"
    explorer.label("side")
    kernel = explorer.plan.nodes.set_index("name").loc["conv"]
    assert (kernel["members"], kernel["label"]) == (("conv", "relu"), "side")
    explorer.label(None)
    assert not explorer.plan.options.labels
