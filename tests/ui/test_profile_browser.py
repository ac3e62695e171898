"""A profile's screen in real JupyterLab, by mouse and by keyboard alone."""

import pytest
from playwright.sync_api import expect

from tests.profiles.runs import TRAINING, write_run
from tests.ui.lab import PATIENCE_S
from tests.ui.people import WithKeyboard, WithMouse

expect.set_options(timeout=PATIENCE_S * 1000)


@pytest.mark.parametrize("Person", [WithMouse, WithKeyboard])
def test_a_wait_leads_to_its_bar_and_a_step_to_its_figures(notebook, tmp_path, Person):
    write_run(tmp_path, TRAINING, "trace_view.json")
    notebook.run(f"explorer = tk.explore({str(tmp_path)!r})\nexplorer")
    page = notebook.page
    person = Person(page)
    free = page.locator("[data-figure=free] .tk-tile-value")
    expect(free).to_have_text("303 µs")
    person.choose(page.get_by_label("Step", exact=True), "step 8")
    expect(free).to_have_text("203 µs")

    person.type(page.locator(".tk-profile").get_by_label("Search"), "cause=host step=8 cast", enter=False)
    expect(page.locator(".tk-profile tbody tr")).to_have_count(1)
    person.press(page.locator(".tk-profile td.tk-node"))
    notebook.expect("explorer.selection", "cast")

    person.press(page.locator("[data-figure=computing]"))
    expect(page.locator(".tk-profile tr.selected td").first).to_have_text("cast")
    if Person is WithMouse:
        canvas = page.locator(".tk-profile canvas")
        canvas.click(position={"x": 200, "y": 62})
        notebook.expect("explorer.selection", "matmul")
