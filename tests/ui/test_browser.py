import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

import toolkit as tk
from tests.ui.awkward import LABEL, NAMES, awkward_plan
from tests.ui.lab import CHROMIUM, Watched, jupyter_lab

pytestmark = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CI"), reason="the browser tests need chromium or google-chrome on PATH"
)
expect.set_options(timeout=60_000)

_CUT_OFF = """(explorer) => {
  const edge = explorer.getBoundingClientRect().right;
  const rows = ".tk-toolbar, .tk-tabs, .tk-legend, .tk-chips, .tk-control, .tk-tile-group";
  const parts = explorer.querySelectorAll(`:is(${rows}) > *`);
  const overflows = (part) => part.matches("button") && part.scrollWidth > part.clientWidth;
  const isCut = (part) => part.getBoundingClientRect().right > edge || overflows(part);
  return [...parts].filter(isCut).map((part) => part.outerHTML);
}"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    assert CHROMIUM, "CI must have a browser"
    with jupyter_lab(tmp_path_factory.mktemp("lab")) as running:
        yield running


def figure(page, name):
    return page.locator(f"[data-figure={name}] .tk-tile-value")


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    expect(page.get_by_role("tab", name=name)).to_have_attribute("aria-selected", "true")


def expect_selected(notebook, name):
    expect(notebook.page.locator(".tk-explanation header b")).to_have_text(name)
    assert notebook.python("explorer.selection") == name


def point_at_bar(page, name):
    """Move the pointer along the first lane until the card names a bar."""
    canvas = page.locator(".tk-timeline canvas")
    canvas.hover()
    frame = canvas.bounding_box()
    for x in range(150, int(frame["width"]), 4):
        page.mouse.move(frame["x"] + x, frame["y"] + 58)
        if page.locator(".tk-card b").all_text_contents() == [name]:
            return
    raise AssertionError(f"no bar of {name}")


def test_flip_select_label_undo_and_export(lab):
    plan = tk.plan(tk.samples.load("recommender"), dynamic_multi_stream=True)
    labelled = plan.replan(labels={"user/attention": "side"})
    code = "import toolkit as tk\nexplorer = tk.explore(tk.samples.load('recommender'))\nexplorer"
    with lab.notebook(code) as notebook:
        page = notebook.page
        expect(figure(page, "events")).to_have_text("0")
        page.get_by_label("dynamic_multi_stream").check()
        expect(figure(page, "events")).to_have_text(str(len(plan.events)))
        assert notebook.python("explorer.plan.options.dynamic_multi_stream") is True

        expect(page.locator(".tk-graph .event")).to_have_count(len(plan.events))
        page.locator(".tk-graph .box", has_text="item/AllToAllV").click()
        expect_selected(notebook, "item/AllToAllV")

        open_tab(page, "Tables")
        expect(page.locator("tr.selected")).to_contain_text("item/AllToAllV")
        page.get_by_label("Search", exact=True).fill("unique")
        expect(page.locator(".tk-rows tbody tr")).to_have_count(3)
        page.get_by_role("button", name="name", exact=True).click()
        expect(page.locator(".tk-rows .tk-node")).to_have_text(["item/Unique", "shop/Unique", "tags/Unique"])
        page.get_by_role("cell", name="shop/Unique").click()
        expect_selected(notebook, "shop/Unique")

        open_tab(page, "Timeline")
        expect(page.get_by_label("Compare with")).to_be_visible()
        point_at_bar(page, "user/attention")
        page.mouse.down()
        page.mouse.up()
        expect_selected(notebook, "user/attention")

        page.get_by_role("button", name="Label", exact=True).click()
        expect(figure(page, "streams")).to_have_text(str(labelled.summary().streams))
        expect(page.locator(".tk-explanation")).to_contain_text("'side'")
        assert notebook.python("explorer.plan.options.labels") == {"user/attention": "side"}
        open_tab(page, "Graph")
        expect(page.locator(".box.selected.moved")).to_contain_text("user/attention")

        open_tab(page, "Code and export")
        expect(page.locator(".tk-snippet").first).to_contain_text("labels={'user/attention': 'side'}")
        page.get_by_role("button", name="Write").click()
        expect(page.locator(".tk-result")).to_contain_text("Wrote")
        assert (lab.folder / "labels.py").exists()

        page.get_by_role("button", name="Undo").click()
        expect(figure(page, "streams")).to_have_text(str(plan.summary().streams))
        page.get_by_label("single_stream").check()
        page.get_by_label("multi_stream_mode").select_option("LoadBalance:2")
        expect(page.locator(".tk-message")).to_contain_text("cannot be combined")
        assert notebook.python("explorer.plan.options.multi_stream_mode") is None
        assert (notebook.errors, notebook.outside) == ([], [])


def test_awkward_names_stay_text_and_nothing_is_cut_off_on_a_laptop(lab):
    code = f"""import sys; sys.path.insert(0, {str(Path(__file__).parents[2])!r})
import toolkit as tk
from tests.ui.awkward import awkward_plan
explorer = tk.explore(awkward_plan())
explorer"""
    with lab.notebook(code, width=1280, height=720) as notebook:
        page = notebook.page
        expect(page.locator(".tk-title b")).to_have_text("<i>g</i>")
        for name in NAMES:
            page.locator(".tk-graph .box", has_text=name).click()
            expect_selected(notebook, name)
        for tab in ("Graph", "Timeline", "Optimise", "Code and export", "Tables"):
            open_tab(page, tab)
            assert page.locator(".tk-explorer").evaluate(_CUT_OFF) == []
        expect(page.locator(".tk-rows .tk-node")).to_have_text(["x", *NAMES, "out"])
        expect(page.locator(".tk-rows")).to_contain_text(LABEL)
        expect(page.locator(".tk-explorer :is(script, img)")).to_have_count(0)
        assert (notebook.errors, notebook.outside) == ([], [])


def test_a_reports_tables_sort_and_search_offline(lab, tmp_path):
    plan = tk.plan(tk.samples.load("training"))
    for subject in (awkward_plan(), plan):
        report = Watched(lab.browser, tmp_path.as_uri())
        report.page.goto(tk.report(subject, tmp_path / "report.html").as_uri())
        assert (report.errors, report.outside) == ([], [])
    nodes = report.page.locator("details", has=report.page.get_by_text("Nodes", exact=True))
    nodes.locator("summary").click()
    nodes.get_by_label("Search").fill("hcomallreduce")
    nodes.get_by_role("button", name="name").dblclick()
    expected = sorted(plan.nodes.query("type == 'HcomAllReduce'")["name"], reverse=True)
    expect(nodes.locator("tbody tr:visible td:first-child")).to_have_text(expected)
