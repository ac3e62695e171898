from xml.etree import ElementTree

import numpy as np
import pytest

import toolkit as tk
from benchmarks import shapes
from tests.graphs import graph_of
from tests.ui.awkward import LABEL, NAMES, awkward_plan
from toolkit.views.pictures import plan_boxes, timeline_bars

COMPUTE_SAMPLES = [name for name in tk.samples.names() if name != "pipeline"]


def texts(picture):
    return [element.text for element in ElementTree.fromstring(picture.svg).findall(".//{*}text")]


def links(plan, level="nodes"):
    boxes = plan_boxes.choose(plan.schedule, level)
    names = plan.schedule.names.shown[boxes.first]
    return set(zip(names[boxes.links.src], names[boxes.links.dst], strict=True))


def test_a_drawing_names_streams_events_and_points_and_leaves_constants_out():
    shown = texts(tk.plan(graph_of("data>a>b>out const>a"), labels={"b": "side"}).draw())
    assert {"a", "b", "◆ FP"} <= set(shown)
    assert {"Relu · stream 0", "Relu · stream 1"} <= set(shown)
    assert "event 0" in map(str.strip, shown)
    assert "const" not in shown


def test_a_redundant_event_is_called_so():
    plan = tk.plan(tk.samples.load("unet_build"))
    assert list(map(str.strip, texts(plan.draw()))).count("redundant") == plan.events["redundant"].sum() > 0


@pytest.mark.parametrize("name", COMPUTE_SAMPLES)
def test_boxes_match_the_tables(name):
    plan = tk.plan(tk.samples.load(name), dynamic_multi_stream=True)
    nodes = plan.nodes.assign(box=plan_boxes.choose(plan.schedule, "partitions").of_node).query("box >= 0")
    assert nodes.dropna(subset="partition").groupby(["graph", "partition"])["box"].nunique().max() == 1
    assert nodes.groupby("box")["partition"].nunique().max() == 1
    on_streams = plan.nodes.dropna(subset="stream").groupby(["model", "stream"]).ngroups
    assert len(plan_boxes.choose(plan.schedule, "streams").first) == on_streams


def test_edges_lead_into_frames_without_their_data_nodes():
    plan = tk.plan(tk.samples.load("mixed_shapes"))
    assert ("image", "conv") in links(plan)
    assert set(plan.frames["name"]) <= set(texts(plan.draw("frame", show="frames")))


def test_a_neighbourhood_holds_the_nearest_nodes_and_counts_what_lies_beyond():
    shown = texts(tk.plan(graph_of("data>a>b>c>d>e>f>out")).draw(around="d", size=3))
    assert [text for text in shown if len(text) == 1] == ["c", "d", "e"]
    assert shown.count("+1 more") == 2


def test_a_neighbourhood_follows_a_chain_before_it_spreads_through_a_hub():
    spokes = " ".join(f"data>s{number}" for number in range(30))
    plan = tk.plan(graph_of(f"{spokes} data>a>b>c>d>e"))
    assert set("abcde") <= set(texts(plan.draw(around="a", size=8)))


def test_a_drawing_marks_what_moved_from_a_baseline():
    plan = tk.plan(graph_of("data>a>b>c>d>out"))
    shown = texts(plan.replan(labels={"b": "side"}).draw(baseline=plan))
    assert shown.count("moved") == 1 and shown[shown.index("moved") - 2] == "b"


@pytest.mark.parametrize(
    "arguments",
    [
        {"by": "colour"},
        {"show": "all"},
        {"around": "nobody"},
        {"around": "a", "show": "frames"},
        {"size": 0},
        {"baseline": "recorded"},
    ],
)
def test_bad_arguments_of_draw_are_refused(arguments):
    with pytest.raises(tk.ToolkitError):
        tk.plan(graph_of("data>a>out")).draw(**arguments)


def test_awkward_names_stay_text():
    plan = awkward_plan()
    assert set(NAMES) <= set(texts(plan.draw()))
    plot = plan.simulate().plot()
    titles = [element.text for element in ElementTree.fromstring(plot.svg).findall(".//{*}title")]
    assert set(titles) == {f"{name}: 10 µs" for name in NAMES}
    assert LABEL in texts(plot)


def test_pictures_are_saved_and_displayed_as_svg(tmp_path):
    plan = tk.plan(graph_of("data>a>out"))
    for picture in (plan.draw(), plan.simulate().plot()):
        assert picture.save(tmp_path / "p.svg").read_text("utf-8") == picture._repr_mimebundle_()["image/svg+xml"]
    with pytest.raises(tk.FormatError, match="svg"):
        plan.simulate().plot().save(tmp_path / "p.dot")


@pytest.mark.parametrize("name", COMPUTE_SAMPLES)
def test_a_track_holds_the_runs_timeline(name):
    run = tk.plan(tk.samples.load(name), dynamic_multi_stream=True).simulate()
    track, timeline = timeline_bars.simulated(run.data), run.timeline.set_index("name")
    assert np.allclose(track.start, timeline.loc[track.names, "start_us"])
    assert len(track.names) == len(timeline)
    assert track.total == run.makespan_us
    assert (np.diff(track.start)[np.diff(track.lane) == 0] > 0).all()


def test_the_event_of_a_node_that_takes_no_time_starts_at_the_bar_before_it():
    plan = tk.plan(graph_of("data>a>b>c>out"), labels={"c": "side"})
    track = timeline_bars.simulated(plan.simulate({"a": 5, "b": 0, "c": 5}).data)
    assert list(zip(track.names[track.sender], track.names[track.receiver], strict=True)) == [("a", "c")]


def test_a_lane_is_named_after_its_busiest_engine():
    plan = tk.plan(graph_of("data>cpu>a>out"), single_stream=True)
    assert "AIcoreEngine +" in texts(plan.simulate({"cpu": 1, "a": 9}).plot())


def test_a_plot_shows_the_baseline_and_the_profile():
    plan, profile = tk.plan(tk.samples.load("training")), tk.samples.profile("training")
    plot = plan.replan(single_stream=True).simulate(profile).plot(plan.simulate(profile))
    assert {"Simulated", "Baseline, simulated", "Profile", "FP", "BP"} <= set(texts(plot))
    assert "Profile" not in texts(plan.simulate(profile).plot(measured=False))


def test_a_plot_of_many_bars_and_streams_stays_small():
    for shape in ("layered", "a label on every node"):
        assert len(tk.plan(shapes.build(shape, 8000)).simulate().plot().svg) < 400_000


def test_a_plot_takes_a_window_and_an_empty_run():
    plan = tk.plan(graph_of("data>a>b>out"))
    shown = texts(plan.simulate({"a": 10, "b": 10}).plot(start_us=12, end_us=18))
    assert "b" in shown and "a" not in shown
    assert "0 streams" in repr(plan.simulate({"a": 0, "b": 0}).plot())
    for window in ({"start_us": 30, "end_us": 20}, {"end_us": float("nan")}, {"start_us": "1"}):
        with pytest.raises(tk.OptionError, match="start_us"):
            plan.simulate().plot(**window)
