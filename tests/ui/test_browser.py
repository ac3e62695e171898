"""Every control, in real JupyterLab, by mouse and by keyboard alone. Nothing is set by script."""

import re
import shutil

import pytest
from playwright.sync_api import expect

import toolkit as tk
from tests.ui.awkward import LABEL, NAMES, awkward_plan
from tests.ui.lab import PATIENCE_S, Watched
from tests.ui.people import WithKeyboard, WithMouse
from toolkit.options import DECLARATIONS
from toolkit.views.text_block import time_text
from toolkit.words import size_text

expect.set_options(timeout=PATIENCE_S * 1000)
both_people = pytest.mark.parametrize("Person", [WithMouse, WithKeyboard])

_CUT_OFF = """(explorer) => {
  const edge = explorer.getBoundingClientRect().right;
  const rows = ".tk-toolbar, .tk-tabs, .tk-chips, .tk-control, .tk-tile-group";
  const parts = explorer.querySelectorAll(`:is(${rows}) > *`);
  const overflows = (part) => part.matches("button") && part.scrollWidth > part.clientWidth;
  const isCut = (part) => part.getBoundingClientRect().right > edge || overflows(part);
  return [...parts].filter(isCut).map((part) => part.outerHTML);
}"""
_BRIGHTNESS = r"(part) => Number(getComputedStyle(part).backgroundColor.match(/\d+/)[0])"
_TYPED = {
    "mode_profile": "costs.csv",
    "max_parallel": "AIcoreEngine:2",
    "labels": "{'head/*': 'my side'}",
    "engines": "{'Gelu': 'DNN_VM_AICPU'}",
    "waits": "{'head/*': 'embed/*'}",
    "core_limits": "{'head/*': (4, 8)}",
    "exclude_engines": "Dsa",
    "fp_point": "head/MatMul",
    "bp_point": "head/MatMul",
}
_NOTEBOOK_SHORTCUTS = "mddx"  # to Markdown, delete, cut


def open_explorer(notebook, arguments):
    notebook.run(f"explorer = tk.explore({arguments})\nexplorer")
    expect(notebook.page.locator(".tk-graph svg")).to_be_visible()
    return notebook.page


def open_sample(notebook, name):
    return open_explorer(notebook, f"tk.samples.load({name!r})")


def figure(page, name):
    return page.locator(f"[data-figure={name}] .tk-tile-value")


def button(page, name):
    return page.locator(".tk").get_by_role("button", name=name, exact=True)


def control(page, name):
    return page.locator(".tk").get_by_label(name, exact=True)


def menu(page, name):
    return page.locator(".tk").get_by_role("combobox", name=name, exact=True)


def open_tab(person, name):
    tab = person.page.locator(".tk").get_by_role("tab", name=name)
    person.press(tab)
    expect(tab).to_have_attribute("aria-selected", "true")
    expect(tab).to_be_focused()


def expect_selected(notebook, name):
    expect(notebook.page.locator(".tk-explanation header b")).to_have_text(name)
    notebook.expect("explorer.selection", name)


def expect_change(locator, attribute, action):
    before = locator.get_attribute(attribute)
    action()
    expect(locator).not_to_have_attribute(attribute, before)


def test_every_option_can_be_set_and_taken_back(notebook, tmp_path):
    tk.plan(tk.samples.load("training")).export_costs(tmp_path / "costs.csv")
    page = open_sample(notebook, "training")
    person = WithKeyboard(page)
    open_tab(person, "Optimise")  # which needs no layout
    person.press(button(page, "More options"))
    for name in DECLARATIONS:
        widget = control(page, name)
        if name == "stream_passes":
            expect(widget).to_be_disabled()
            continue
        if widget.get_attribute("type") == "checkbox":
            edit, values = (lambda box, _: person.press(box)), ("on", "off")
        elif widget.get_attribute("type") is None:
            first = widget.locator("option:checked").inner_text()
            edit, values = person.choose, (widget.locator("option:not(:checked)").first.inner_text(), first)
        else:
            edit, values = person.type, (_TYPED.get(name, "64"), widget.input_value())
        for value, given in zip(values, ([name], []), strict=True):
            edit(widget, value)
            notebook.expect("list(explorer.plan.given.given)", given)
            notebook.expect("explorer.error", "")


@both_people
def test_a_refusal_appears_under_its_control_until_undo(notebook, Person):
    page = open_sample(notebook, "inception")
    person = Person(page)
    person.press(control(page, "single_stream"))
    expect(figure(page, "streams")).to_have_text("1")
    person.choose(control(page, "multi_stream_mode"), "cv")
    expect(page.locator(".tk-refused")).to_contain_text(re.compile("multi_stream_mode.*cannot be combined", re.S))
    person.press(button(page, "More options"))
    person.type(control(page, "fp_point"), "no such node")
    expect(page.locator(".tk-notice")).to_contain_text("no such node")
    expect(page.locator(".tk-refused")).to_have_count(1)
    person.press(button(page, "Undo"))
    expect(page.locator(".tk-refused")).to_have_count(0)
    notebook.expect("list(explorer.plan.given.given)", ["single_stream", "fp_point"])


@both_people
def test_the_headlines_buttons_menu_and_figures(notebook, Person):
    page = open_sample(notebook, "recommender")
    person, events = Person(page), figure(page, "events")
    many = str(tk.plan(tk.samples.load("recommender"), dynamic_multi_stream=True).summary().events)
    person.press(control(page, "dynamic_multi_stream"))
    expect(events).to_have_text(many)
    for name, count in (("Reset", "0"), ("Undo", many), ("Pin", many)):
        person.press(button(page, name))
        expect(events).to_have_text(count)
    expect(button(page, "Pin")).to_be_disabled()
    expect(button(page, "Pin")).to_be_focused()
    expect(menu(page, "Baseline")).to_have_value("pinned 1")
    person.choose(menu(page, "Baseline"), "as opened")
    expect(page.locator("[data-figure=events]")).to_contain_text("from 0")
    views = {"streams": "streams", "events": "events", "time": "timeline", "redundant": "events"}
    for name, view in (views | {"bound": "timeline", "moved": "moved", "findings": "findings"}).items():
        person.press(page.locator(f"[data-figure={name}]"))
        notebook.expect("explorer.view", view)


@both_people
def test_finding_labelling_and_the_graphs_controls(notebook, Person):
    page = open_sample(notebook, "recommender")
    person, picture = Person(page), page.locator(".tk-graph svg")
    person.press(control(page, "dynamic_multi_stream"))
    expect(page.locator(".tk-graph .moved").first).to_be_attached()
    person.type(control(page, "Find a node"), "unique")
    expect(page.locator(".tk-explanation header b")).to_contain_text("/Unique")
    expect(page.locator(".tk-count")).to_have_text(re.compile("^1 of"))
    first = notebook.python("explorer.selection")
    page.keyboard.press("Enter")
    expect(page.locator(".tk-explanation header b")).not_to_have_text(first)
    person.type(control(page, "Find a node"), "user/attention")
    expect_selected(notebook, "user/attention")

    expect(control(page, "Node or pattern")).to_have_value("user/attention")
    person.press(button(page, "Label"))
    expect(page.locator(".box.selected.moved")).to_contain_text("attention")
    person.type(control(page, "Stream label"), "my stream", enter=False)
    person.type(control(page, "Node or pattern"), "shop/* ")
    notebook.expect("explorer.plan.options.labels", {"user/attention": "side", "shop/*": "my stream"})
    person.type(control(page, "Stream label"), "")
    notebook.expect("explorer.plan.options.labels", {"user/attention": "side"})
    person.press(button(page, "Clear the selection"))
    expect(page.locator(".tk-explanation")).to_have_count(0)
    assert page.locator(".tk-explorer:focus-within").count() == 1

    for name, choice, words in (("Colour", "by engine", "AIcoreEngine"), ("Show", "engine subgraphs", "boxes for the")):
        person.choose(menu(page, name), choice)
        expect(page.locator(".tk-pane:visible")).to_contain_text(words)
        expect(menu(page, name)).to_be_focused()
    for name in ("Zoom in", "Zoom out", "Fit"):
        expect_change(picture, "width", lambda name=name: person.press(button(page, name)))


@both_people
def test_the_timelines_controls(notebook, Person):
    page = open_explorer(notebook, "tk.samples.load('training'), tk.samples.profile('training')")
    person, canvas = Person(page), page.locator(".tk-timeline canvas")
    open_tab(person, "Timeline")
    expect(canvas).to_have_attribute("aria-label", re.compile(r"to \S+ ms"))
    for name in ("Zoom in", "Zoom in", "Zoom out"):
        expect_change(canvas, "aria-label", lambda name=name: person.press(button(page, name)))
    person.go_to(page.locator(".tk-timeline"))
    expect_change(canvas, "aria-label", lambda: page.keyboard.press("ArrowRight"))
    expect_change(canvas, "aria-label", lambda: person.press(button(page, "Fit")))
    for name in ("waits", "events", "critical path"):
        before = canvas.evaluate("(canvas) => canvas.toDataURL()")
        person.press(page.get_by_role("checkbox", name=name, exact=True))
        page.wait_for_function("([canvas, was]) => canvas.toDataURL() !== was", arg=[canvas.element_handle(), before])
    for choice, tracks in (("nothing", 1), ("the profile", 2)):
        person.choose(menu(page, "Compare with"), choice)
        notebook.expect("len(explorer.panes['timeline'].data['tracks'])", tracks)


@both_people
def test_the_memory_plot_follows_and_sets_the_selection(notebook, Person):
    page = open_sample(notebook, "inception")
    person, plot = Person(page), page.locator(".tk-memory-plot")
    person.press(page.locator("[data-figure=memory]"))
    expect(figure(page, "memory")).to_have_text(size_text(notebook.python("explorer.plan.memory.total_bytes")))
    names, peak = notebook.python("[explorer.plan.nodes['name'].tolist(), explorer.plan.memory.peak_node]")
    person.press(button(page, "Select the peak"))
    expect_selected(notebook, peak)
    expect(plot.locator(".tk-memory-selected")).to_have_count(1)
    maker = page.locator(".tk-memory td .tk-link").first
    name = maker.get_attribute("title")
    person.press(maker)
    expect_selected(notebook, name)
    if Person is WithMouse:
        box = plot.locator(".tk-memory-peak").bounding_box()
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + 30)
        name = peak
        expect_selected(notebook, name)
    else:
        person.go_to(plot)
    page.keyboard.press("ArrowRight")
    expect_selected(notebook, names[names.index(name) + 1])
    notebook.python("explorer.change(multi_stream_mode='LoadBalance:8')")
    expect(page.locator("[data-figure=memory]")).to_have_class(re.compile("worse"))
    assert len({tile.bounding_box()["y"] for tile in page.locator(".tk-tile").all()}) == 1


@both_people
def test_the_tables_controls(notebook, Person):
    page = open_sample(notebook, "recommender")
    person, names = Person(page), page.locator(".tk-rows .tk-node")
    open_tab(person, "Tables")
    for name, first in (("Next page", 51), ("Last page", 101), ("Previous page", 51), ("First page", 1)):
        person.press(button(page, name))
        expect(page.locator(".tk-footer .tk-fields")).to_contain_text(re.compile(f"^{first} to"))
        expect(button(page, name)).to_be_focused()
    person.type(control(page, "Search"), "type=unique", enter=False)
    expect(names).to_have_count(3)
    heading = page.locator(".tk-rows th button", has_text="name")
    ascending = ["item/Unique", "shop/Unique", "tags/Unique"]
    for order, expected in (("ascending", ascending), ("descending", ascending[::-1])):
        person.press(heading)
        expect(page.locator(f"th[aria-sort={order}]")).to_have_text("name")
        expect(names).to_have_text(expected)
        expect(heading).to_be_focused()
    person.press(names.first)
    expect_selected(notebook, "tags/Unique")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect_selected(notebook, "shop/Unique")
    expect(page.locator("tr.selected")).to_contain_text("shop/Unique")
    chip = page.locator(".tk-chips").get_by_role("button", name="streams", exact=True)
    person.press(chip)
    expect(chip).to_have_attribute("aria-pressed", "true")
    expect(chip).to_be_focused()
    more = control(page, "All tables")
    person.choose(more, "rewrites")
    expect(page.locator(".tk-chips [aria-pressed=true]")).to_have_count(0)
    expect(more).to_have_value("rewrites")
    expect(more).to_be_focused()


@both_people
def test_optimising_ranking_and_trying_a_mode(notebook, Person, tmp_path):
    page = open_explorer(notebook, "tk.samples.load('inception'), cann='9.2'")
    person, sheet = Person(page), page.locator(".tk-sheet:visible")
    open_tab(person, "Optimise")
    person.type(control(page, "Most streams"), "2", enter=False)
    person.type(control(page, "Seconds"), "0.2", enter=False)
    person.press(button(page, "Optimise"))
    expect(sheet).to_contain_text("It is the current plan")
    notebook.expect("explorer.optimized.report.max_streams", 2)
    person.press(button(page, "Undo"))
    expect(sheet).to_contain_text("It is not the current plan")
    person.press(button(page, "Use this plan"))
    expect(sheet).to_contain_text("It is the current plan")

    person.press(button(page, "Rank GE's modes"))
    for mode in ("WeightedLoadBalance:4", "MainStream:2"):
        row = sheet.locator("tbody", has=page.get_by_role("cell", name=mode, exact=True))
        person.press(row.get_by_role("button", name="Try"))
        expect(row.get_by_role("button", name="Current")).to_be_focused()
        time_us = notebook.python("explorer.run.makespan_us")
        expect(row.locator(".tk-number").first).to_have_text(f"{time_us:,.1f}")
        expect(figure(page, "time")).to_have_text(time_text(time_us))
    assert (tmp_path / "costs.csv").exists()
    person.press(sheet.locator("summary").first)
    expect(sheet.locator("details[open] pre")).to_contain_text("plan.export_costs('costs.csv'")


@both_people
def test_a_mode_that_the_release_lacks_is_marked_and_goes_out_as_a_pass(notebook, Person, tmp_path):
    page = open_sample(notebook, "inception")
    person, sheet = Person(page), page.locator(".tk-sheet:visible")
    open_tab(person, "Code and export")
    expect(control(page, "File")).to_have_value("labels.py")
    person.choose(menu(page, "CANN release"), "CANN 9.0")
    expect(control(page, "File")).to_have_value("stream_pass.cc")

    open_tab(person, "Optimise")
    person.press(button(page, "Rank GE's modes"))
    row = sheet.locator("tbody.tk-unavailable", has=page.get_by_role("cell", name="LoadBalance:4", exact=True))
    expect(row).to_contain_text("CANN 9.0 has no LoadBalance mode")
    expect(sheet.locator("tbody").first).not_to_have_class("tk-unavailable")
    person.press(row.get_by_role("button", name="Try"))
    expect(row.get_by_role("button", name="Current")).to_be_focused()

    open_tab(person, "Code and export")
    for front_end in ("atc", "torchair", "TensorFlow"):
        expect(sheet.locator("section", has=page.get_by_label(f"Copy {front_end}"))).to_contain_text("Left out")
    person.press(button(page, "Write"))
    expect(page.locator(".tk-result")).to_contain_text("Wrote stream_pass.cc: a C++ stream pass")


@both_people
def test_copying_code_and_writing_files(notebook, Person, tmp_path):
    for name in ("labels.py", "labels.csv"):
        (tmp_path / name).write_text("mine")
    page = open_explorer(notebook, "tk.samples.load('inception'), multi_stream_mode='MainStream:2'")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    person, result = Person(page), page.locator(".tk-result")
    open_tab(person, "Code and export")
    for name, attribute in (("Copy Python", "script"), ("Copy atc", "command")):
        person.press(button(page, name))
        expect(button(page, name)).to_have_text("Copied")
        assert page.evaluate("navigator.clipboard.readText()") == notebook.python(f"explorer.{attribute}")

    person.press(button(page, "Write"))
    expect(result).to_contain_text("labels.py exists")
    person.choose(menu(page, "Export"), "Table of labels")
    expect(button(page, "Replace it")).to_have_count(0)
    person.press(button(page, "Write"))
    expect(result).to_contain_text("labels.csv exists")
    assert (tmp_path / "labels.csv").read_text() == "mine"
    person.press(button(page, "Replace it"))
    expect(result).to_contain_text("Wrote labels.csv")
    assert (tmp_path / "labels.py").read_text() == "mine" != (tmp_path / "labels.csv").read_text()
    person.type(control(page, "File"), "my report.html")
    expect(result).to_contain_text("Wrote my report.html")


@both_people
def test_choosing_a_sample_a_file_and_a_profile(notebook, Person, tmp_path):
    page = open_explorer(notebook, "")
    person, title, refusal = Person(page), page.locator(".tk-title"), page.locator(".tk-picker > * > * > .tk-message")
    person.choose(control(page, "Sample"), "training")
    expect(title).to_contain_text("training")
    person.type(control(page, "or file"), "g.json")
    expect(refusal).to_contain_text("g.json")
    shutil.copy(tk.samples.path("inception"), tmp_path / "g.json")
    page.keyboard.press("Enter")
    expect(title).to_contain_text("inception")
    person.press(control(page, "single_stream"))
    expect(figure(page, "streams")).to_have_text("1")
    person.type(control(page, "with profile"), "p.csv")
    expect(refusal).to_contain_text("p.csv")
    shutil.copy(tk.samples.path("inception", "profile"), tmp_path / "p.csv")
    person.press(button(page, "Open"))
    expect(title).to_contain_text("profile p.csv")
    expect(control(page, "single_stream")).to_be_checked()


@both_people
def test_editing_and_saving_a_data_flow_graph(notebook, Person, tmp_path):
    page = open_sample(notebook, "pipeline")
    person, code = Person(page), page.locator(".tk-flow-export pre")
    person.choose(control(page, "Process point"), "the flow and its batches")
    expect(code).to_contain_text("tk.samples.load('pipeline')")
    expect(control(page, "Process point").locator("option:checked")).to_contain_text("flow")

    def edit(numbers, flag):
        for label, number in numbers.items():
            person.type(control(page, label), number)
            expect(code).to_contain_text(f"{label.split()[0]}={number}")
        is_on = control(page, flag).is_checked()
        person.press(control(page, flag))
        expect(code).to_contain_text(f"{flag}={not is_on}")

    edit({"batch_size": "16", "timeout (ms)": "70", "slide_stride": "2"}, "padding")
    person.choose(control(page, "input"), "hear, input 0")
    expect(control(page, "window (ms)")).to_be_visible()
    edit({"window (ms)": "500", "batch_dim": "0"}, "drop_remainder")
    person.choose(control(page, "batch"), "none")
    expect(code).to_contain_text("'hear', 0, None")
    person.choose(menu(page, "Export"), "AIR graph")
    person.press(button(page, "Write"))
    expect(page.locator(".tk-result")).to_contain_text("Wrote flow.air")
    saved = tk.dataflow.compile(tk.load(tmp_path / "flow.air"))
    assert (saved.batch("see").batch_size, saved.batch("hear")) == (16, None)


def test_no_key_reaches_the_notebook_until_escape(notebook):
    page = open_explorer(notebook, "")
    person = WithKeyboard(page)
    stops = [button(page, "Open"), menu(page, "Baseline"), button(page, "Pin"), control(page, "single_stream")]
    for stop in (*stops, control(page, "topo_sort"), menu(page, "Colour"), page.locator(".tk-graph")):
        person.go_to(stop)
        page.keyboard.type(_NOTEBOOK_SHORTCUTS)
        expect(stop).to_be_focused()
    page.locator(".tk-title b").click()
    page.keyboard.type(_NOTEBOOK_SHORTCUTS)
    page.keyboard.press("Shift+Enter")
    person.type(control(page, "Find a node"), "user/attention")
    expect_selected(notebook, "user/attention")
    expect(page.locator(".jp-Cell")).to_have_count(1)
    page.keyboard.press("Escape")
    page.keyboard.press("b")
    expect(page.locator(".jp-Cell")).to_have_count(2)
    page.keyboard.type("dd")
    expect(page.locator(".jp-Cell")).to_have_count(1)


def point_at_bar(page, name, band_rows):
    """Move the pointer along the first lane until the card names a bar."""
    canvas = page.locator(".tk-timeline canvas")
    canvas.hover()
    frame = canvas.bounding_box()
    lane_y = 58 + 19 * band_rows
    for x in range(130, int(frame["width"]), 4):
        page.mouse.move(frame["x"] + x, frame["y"] + lane_y)
        if page.locator(".tk-card b").all_text_contents() == [name]:
            return
    raise AssertionError(f"no bar of {name}")


def test_the_pointer_selects_drags_zooms_and_double_clicks(notebook):
    page = open_sample(notebook, "recommender")
    person, graph, canvas = WithMouse(page), page.locator(".tk-graph"), page.locator(".tk-timeline canvas")
    person.choose(menu(page, "Show"), "nodes")
    page.locator(".tk-graph .box", has_text="item/AllToAllV").click()
    expect_selected(notebook, "item/AllToAllV")
    for _ in range(3):
        person.press(button(page, "Zoom in"))
    graph.hover(position={"x": 20, "y": 60})
    page.keyboard.down("Control")
    expect_change(graph.locator("svg"), "width", lambda: page.mouse.wheel(0, -100))
    page.keyboard.up("Control")
    in_view = page.locator(".tk-map div")
    expect_change(in_view, "style", lambda: page.locator(".tk-map").click(position={"x": 5, "y": 5}))
    expect_change(in_view, "style", lambda: graph.drag_to(graph, target_position={"x": 20, "y": 20}))

    person.press(control(page, "dynamic_multi_stream"))
    button(page, "Pin").dblclick()
    open_tab(person, "Timeline")
    assert notebook.python("list(explorer.session.baselines)") == ["as opened", "pinned 1"]
    expect(canvas).to_have_attribute("aria-label", re.compile(r"to [1-9]"))
    rows = notebook.python("max(band['row'] + 1 for band in explorer.panes['timeline'].focus['bands'])")
    point_at_bar(page, "user/attention", rows)
    page.mouse.down()
    page.mouse.up()
    expect_selected(notebook, "user/attention")
    expect_change(canvas, "aria-label", lambda: page.mouse.wheel(0, -100))
    expect_change(canvas, "aria-label", lambda: canvas.drag_to(canvas, target_position={"x": 200, "y": 40}))


@both_people
def test_modules_open_and_a_search_reaches_an_operator_in_three_actions(notebook, Person):
    page = open_sample(notebook, "torchair_moe")
    person, graph, crumbs = Person(page), page.locator(".tk-graph"), page.locator(".tk-crumb:visible")
    if Person is WithMouse:
        graph.locator(".repeats").click()
    else:
        person.go_to(graph)
        while not graph.locator(".repeats.cursor").count():
            page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
    expect(graph.locator(".fold", has_text="layers.2")).to_be_attached()
    person.press(crumbs.first)
    expect(crumbs).to_have_count(1)

    person.type(control(page, "Find a node"), "layers.4 swiglu", enter=False)
    second = page.get_by_role("listbox", name="Matches").get_by_role("option").nth(1)
    name = second.locator("div").inner_text()
    if Person is WithMouse:
        second.click()
    else:
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
    expect_selected(notebook, name)
    box = graph.locator(".selected:not(.fold)")
    expect(box).to_be_in_viewport(ratio=0.99)
    expect(crumbs.nth(2)).to_have_text("layers.4")
    size = graph.bounding_box()
    assert size["width"] >= 480 and size["height"] >= 300
    producer = page.locator(".tk-port").get_by_role("link").first
    name = producer.inner_text()
    person.press(producer)
    expect_selected(notebook, name)

    open_tab(person, "Timeline")
    expect_change(page.locator(".tk-timeline canvas"), "aria-label", lambda: person.press(crumbs.nth(2)))
    person.press(button(page, "Clear the selection"))
    person.press(page.locator(".tk-diagnosis").get_by_role("link").first)
    expect(page.locator(".tk-answer:focus-within .tk-explanation")).to_be_visible()
    person.press(button(page, "Clear the selection"))
    person.press(page.locator(".tk-diagnosis").get_by_role("button", name="Try it"))
    expect(page.locator("[data-figure=time]")).to_have_class(re.compile("better"))
    person.press(button(page, "Fill the window"))
    assert page.locator(".tk-explorer").bounding_box() == {"x": 0, "y": 0, "width": 1280, "height": 720}
    page.keyboard.press("Escape")
    expect(page.locator(":popover-open")).to_have_count(0)


def test_browsing_and_uploading_in_several_pieces(notebook, tmp_path):
    (tmp_path / "models").mkdir()
    mine = shutil.copy(tk.samples.path("inception"), tmp_path / "models/g.json")
    other = tmp_path / "g.json"
    other.write_text(tk.samples.path("training").read_text() + " " * 5_000_000)
    page = open_explorer(notebook, "")
    person, title = WithMouse(page), page.locator(".tk-title")
    for name in ("Browse…", "models", "g.json"):
        person.press(page.locator(".tk").get_by_role("button", name=name))
        expect(page.locator(".tk-entries button")).to_have_count({"Browse…": 2}.get(name, 1))
    expect(title).to_contain_text("inception")
    person.press(button(page, "Browse…"))
    with page.expect_file_chooser() as dialog:
        person.press(button(page, "Upload…"))
    dialog.value.set_files(other)
    expect(title).to_contain_text("training")
    assert (tmp_path / "models/g-2.json").read_bytes() == other.read_bytes() != mine.read_bytes()


def test_a_file_that_is_dropped_on_the_list_is_uploaded_and_opened(notebook, tmp_path):
    dropped = tk.samples.path("training")
    page = open_explorer(notebook, "")
    WithMouse(page).press(button(page, "Browse…"))
    expect(page.locator(".tk-entries")).to_contain_text("Nothing here")
    box = page.locator(".tk-entries").bounding_box()
    drag = {
        "x": box["x"] + 20,
        "y": box["y"] + 10,
        "data": {"items": [], "files": [str(dropped)], "dragOperationsMask": 1},
    }
    devtools = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, **drag})
    expect(page.locator(".tk-title")).to_contain_text("training")
    assert (tmp_path / dropped.name).read_bytes() == dropped.read_bytes()


def test_awkward_names_stay_text_and_nothing_is_cut_off_on_a_laptop(notebook):
    notebook.run("from tests.ui.awkward import awkward_plan")
    page = open_explorer(notebook, "awkward_plan()")
    expect(page.locator(".tk-title b")).to_have_text("<i>g</i>")
    for name in NAMES:
        page.locator(".tk-graph .box", has_text=name).click()
        expect_selected(notebook, name)
    for tab in ("Graph", "Timeline", "Memory", "Optimise", "Code and export", "Tables"):
        open_tab(WithMouse(page), tab)
        assert page.locator(".tk-explorer").evaluate(_CUT_OFF) == []
    expect(page.locator(".tk-rows .tk-node")).to_have_text(["x", *NAMES, "out"])
    expect(page.locator(".tk-rows")).to_contain_text(LABEL)
    expect(page.locator(".tk-explorer :is(script, img)")).to_have_count(0)


@both_people
def test_a_reports_controls_work_offline(lab, Person, tmp_path):
    plan = tk.plan(tk.samples.load("training"))
    report = Watched(lab.browser, tmp_path.as_uri(), width=700)
    page, person = report.page, Person(report.page)
    for subject in (awkward_plan(), plan):
        page.goto(tk.report(subject, tmp_path / "report.html").as_uri())
    person.press(button(page, "Full size").first)
    expect(page.locator(".tk-enlarged")).to_have_count(1)
    person.press(page.locator(".repeats:visible").first)
    expect(page.locator(".tk-crumb")).to_have_count(2)
    person.press(page.locator(".tk-crumb").first)
    expect(page.locator(".repeats:visible").first).to_be_visible()
    light = page.locator("body").evaluate(_BRIGHTNESS)
    page.emulate_media(color_scheme="dark")
    assert page.locator("body").evaluate(_BRIGHTNESS) < 60 < 200 < light

    nodes = page.locator("details", has=page.get_by_text("Nodes", exact=True))
    names = nodes.locator("tbody tr:visible td:first-child")
    link = page.locator(".tk-problem").get_by_role("link").first
    person.press(link)
    expect(nodes.locator("tr.selected td").first).to_have_text(link.inner_text())
    person.type(nodes.get_by_label("Search"), "hcomallreduce model=training")
    ascending = sorted(plan.nodes.query("type == 'HcomAllReduce'")["name"])
    for expected in (ascending, ascending[::-1]):
        person.press(nodes.get_by_role("button", name="name"))
        expect(names).to_have_text(expected)
    person.type(nodes.get_by_label("Search"), "stream=1")
    expect(names).to_have_count(len(plan.nodes.query("stream == 1")))
    assert (report.errors, report.outside) == ([], [])
    page.close()


def test_closing_an_explorer_leaves_the_one_beside_it_whole(notebook):
    notebook.run("first, second = tk.explore(), tk.explore(tk.samples.load('inception'))\ndisplay(first, second)")
    page = notebook.page
    expect(page.locator(".tk-graph svg")).to_have_count(2)
    notebook.python("first.close()")
    expect(page.locator(".tk-explorer")).to_have_count(1)
    expect(page.locator(".tk-body")).to_have_css("display", "grid")
    page.locator(".tk-tabs").get_by_text("Timeline").click()
    notebook.expect("second.view", "timeline")
