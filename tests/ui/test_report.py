import shutil
from html.parser import HTMLParser

import pytest

import toolkit as tk
from benchmarks import shapes
from tests.graphs import graph_of
from tests.ui.awkward import LABEL, NAMES, awkward_plan
from tests.ui.widgets import explore, part, run_code, tiles
from toolkit.views.diagnosis import stake_text
from toolkit.views.text_block import time_text


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.texts.append(data)

    @property
    def scripts(self):
        return [text for text in self.texts if text.startswith("import toolkit")]


def test_a_report_loads_nothing_and_keeps_names_as_text(tmp_path):
    page = Page(tk.report(awkward_plan(), tmp_path / "r.html"))
    assert {*NAMES, LABEL} <= set(page.texts)
    assert (page.tags.count("script"), page.tags.count("svg")) == (1, 2)
    assert not {"img", "link", "i"} & set(page.tags) and not {"src", "href", "onerror"} & page.attributes


def test_a_comparison_is_reported_with_its_changes_and_its_costs(tmp_path):
    plan = tk.plan(tk.samples.load("training"))
    changes = tk.compare(plan, plan.replan(single_stream=True), tk.samples.profile("training"))
    texts = Page(tk.report(changes, tmp_path / "r.html")).texts
    assert {"▼ 2 from 3", "Moved", "Baseline, simulated", "Profile"} <= set(texts)


def test_a_data_flow_plan_gets_a_section_per_process_point(tmp_path):
    plans = tk.plan(tk.samples.load("pipeline"))
    assert {f"Process point {name!r}" for name in plans} <= set(Page(tk.report(plans, tmp_path / "r.html")).texts)


def test_a_long_table_says_that_it_is_cut(tmp_path):
    plan = tk.plan(shapes.build("long chain", 2500))
    said = f"the first 2,000 of {len(plan.nodes):,} rows"
    assert any(text.startswith(said) for text in Page(tk.report(plan, tmp_path / "r.html")).texts)


def test_a_report_never_replaces_its_inputs(tmp_path):
    graph, profile = (shutil.copy(tk.samples.path("inception", kind), tmp_path) for kind in ("graph", "profile"))
    plan = tk.plan(graph)
    for subject, costs in ((plan, profile), (tk.compare(plan, plan, profile), None)):
        for path in (graph, profile):
            with pytest.raises(tk.FormatError, match="input file"):
                tk.report(subject, path, costs)


def test_a_graph_is_no_subject_for_a_report(tmp_path):
    with pytest.raises(tk.OptionError, match="takes a plan"):
        tk.report(tk.samples.load("training"), tmp_path / "r.html")


@pytest.mark.parametrize("changes", [{}, {"dynamic_multi_stream": True}])
def test_a_report_from_the_explorer_states_what_the_screen_states(changes, tmp_path):
    explorer = explore("recommender", device=tk.Device(launch_us=30), scale={"MatMulV2": 2})
    explorer.change(static_min_ops=-1)
    explorer.pin()
    if changes:
        explorer.change(**changes)
    page, headline = Page(explorer.export(tmp_path / "r.html")), part(explorer, "Headline").data
    facts = next(text for text in page.texts if text.startswith("predicted plan")).split(" · ")
    assert set(facts) == {*headline["facts"].split(" · "), "Ascend910B1", "CANN 9.1"}
    assert {*headline["caveats"], tiles(explorer)["time"][0]} <= set(page.texts)
    scope = run_code(*page.scripts)
    run = scope["changes"].runs[1] if changes else scope["run"]
    assert run.makespan_us == explorer.run.makespan_us
    if changes:
        assert tiles(explorer)["time"][1] in page.texts
        assert any(text.startswith("Baseline (pinned 1)") and "static_min_ops=-1" in text for text in page.texts)


def test_a_report_shows_the_caveats_of_its_times(tmp_path):
    plan = tk.plan(graph_of("data>a>out"))
    assert set(Page(tk.report(plan, tmp_path / "r.html")).texts) >= set(plan.simulate().caveats) != set()


def test_the_code_of_a_comparison_names_both_files_and_the_profile(tmp_path):
    before, after = (tk.samples.load("training").save(tmp_path / name) for name in ("a.json", "b.json"))
    profile = shutil.copy(tk.samples.path("training", "profile"), tmp_path)
    changes = tk.compare(tk.plan(before, single_stream=True), tk.plan(after), profile, tk.Device(cube=20), steps=2)
    (code,) = Page(tk.report(changes, tmp_path / "r.html")).scripts
    assert all(repr(str(file)) in code for file in (before, after, profile))
    again = run_code(code)["changes"]
    assert [run.makespan_us for run in again.runs] == [run.makespan_us for run in changes.runs]


def test_an_optimised_plan_is_reported_and_explored_at_the_costs_of_its_search(tmp_path):
    plan, profile = tk.plan(tk.samples.load("inception")), tk.samples.profile("inception")
    best = tk.optimize(plan, profile, trials=50, device=tk.Device(sync_us=7))
    assert run_code(*Page(tk.report(best, tmp_path / "r.html")).scripts)["run"].makespan_us == best.report.makespan_us
    assert tk.explore(best).run.makespan_us == best.report.makespan_us


def test_the_code_of_each_process_point_runs(tmp_path):
    plans = tk.plan(tk.samples.load("pipeline"), single_stream=True)
    scripts = Page(tk.report(plans, tmp_path / "r.html", device=tk.Device(cube=2))).scripts
    times = [plans[name].simulate(device=tk.Device(cube=2)).makespan_us for name in plans]
    assert [run_code(code)["run"].makespan_us for code in scripts] == times


def test_a_report_has_the_diagnosis_at_its_costs_and_a_picture_for_each_module_of_one_layer(tmp_path):
    plan = tk.plan(tk.samples.load("torchair_moe"))
    texts = Page(tk.report(plan, tmp_path / "r.html", scale={"MatMul": 3})).texts
    assert stake_text(plan.diagnose(scale={"MatMul": 3})["cost_us"][0], time_text) in texts
    ways = [text.split(" › ")[2:] for text in texts if " › " in text]
    assert ["layers.0", "experts", "shared"] in ways and ["layers.1"] not in ways
    assert any(text.startswith("This is layers.3.") for text in texts)


def test_a_name_that_a_table_may_cut_has_a_tooltip(tmp_path):
    name = "scope/" * 20 + "a"
    plan = tk.plan(tk.Graph.from_dict({"name": "g", "nodes": [{"name": name, "type": "Relu"}]}))
    assert f'<td class="tk-node" title="{name}">' in tk.report(plan, tmp_path / "r.html").read_text("utf-8")
