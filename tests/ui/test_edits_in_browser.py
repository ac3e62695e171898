"""The search for edits, and the Stop button, in real JupyterLab."""

from playwright.sync_api import expect

from tests.ui.people import WithMouse
from tests.ui.test_browser import both_people, button, control, open_explorer, open_sample, open_tab


@both_people
def test_searching_for_edits_and_stopping_after_the_first(notebook, Person):
    page = open_sample(notebook, "torchair_moe")
    person = Person(page)
    open_tab(person, "Optimise")
    expect(control(page, "Seconds")).to_be_hidden()
    person.type(control(page, "Most scopes"), "1", enter=False)
    person.press(button(page, "Optimise"))
    first = page.locator(".tk-edit").first
    expect(first).to_contain_text("Run layers.*.experts:Cast on the stream shared")
    person.press(first.locator("summary"))
    expect(first.locator("pre")).to_contain_text("npu_stream_switch('shared')")
    person.press(button(page, "Stop after this edit"))
    expect(first.get_by_role("button", name="Current")).to_be_visible()
    notebook.expect("list(explorer.plan.given.given)", ["labels"])


def test_stopping_a_long_search(notebook):
    notebook.run("from benchmarks.optimize_graphs import network")
    page = open_explorer(notebook, "network('cells', 0, 3)")
    person = WithMouse(page)
    open_tab(person, "Optimise")
    expect(button(page, "Stop")).to_be_disabled()
    person.type(control(page, "Seconds"), "600")
    expect(button(page, "Stop")).to_be_enabled()
    person.press(button(page, "Stop"))
    expect(page.locator(".tk-sheet:visible")).to_contain_text("The search was interrupted")
