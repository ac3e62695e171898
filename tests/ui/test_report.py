import shutil
from html.parser import HTMLParser

import pytest

import toolkit as tk
from benchmarks import shapes
from tests.ui.awkward import LABEL, NAMES, awkward_plan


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
