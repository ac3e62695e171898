"""The explorer in JupyterLab and headless Chromium. Times are taken in the page, up to the frame after the change."""

import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from statistics import median

from benchmarks.measure import Figure
from tests.ui.lab import Lab, Notebook, jupyter_lab

_OPEN = """
import toolkit as tk
from benchmarks import shapes
explorer = tk.explore(shapes.build({shape!r}, {size}))
explorer
"""
# A task queued from an animation frame runs once that frame is painted.
_PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
_UNTIL_CHANGED = f"""async (control, selector) => {{
  const watched = document.querySelector(selector);
  const before = watched.textContent;
  const changed = new Promise((done) => {{
    const observer = new MutationObserver(() => watched.textContent !== before && (observer.disconnect(), done()));
    observer.observe(watched, {{ childList: true, characterData: true, subtree: true }});
  }});
  const point = (type) => control.dispatchEvent(new PointerEvent(type, {{ bubbles: true }}));
  const start = performance.now();
  if (control.click) control.click();
  else ["pointerdown", "pointerup"].forEach(point);
  await changed;
  await {_PAINTED};
  return performance.now() - start;
}}"""
_ZOOM_STEP = f"""async (canvas, deltaY) => {{
  const {{ x, y, width }} = canvas.getBoundingClientRect();
  const turn = new WheelEvent("wheel", {{ deltaY, clientX: x + width / 2, clientY: y + 60, cancelable: true }});
  const start = performance.now();
  canvas.dispatchEvent(turn);
  await {_PAINTED};
  return performance.now() - start;
}}"""
_UNTIL_OVERVIEW = f"""async () => {{
  const start = performance.now();
  const {{ widgets }} = jupyterapp.shell.currentWidget.content;
  widgets[0].model.sharedModel.setSource("explorer = tk.explore(graph)\\nexplorer");
  jupyterapp.commands.execute("notebook:run-all-cells");
  while (!document.querySelector(".tk-graph .box")) await {_PAINTED};
  await {_PAINTED};
  return performance.now() - start;
}}"""
_TOGGLES = 7
_OPENINGS = 3


def _settle(notebook: Notebook) -> None:
    notebook.python("explorer.lock.acquire() and explorer.lock.release() or explorer.wait()")
    notebook.page.wait_for_timeout(300)


def _toggle_times(notebook: Notebook, option: str) -> list[float]:
    times = []
    for _ in range(_TOGGLES):
        times.append(notebook.page.get_by_label(option).evaluate(_UNTIL_CHANGED, ".tk-tile-group"))
        _settle(notebook)
    return times


def _open(lab: Lab, shape: str, size: int) -> AbstractContextManager[Notebook]:
    return lab.notebook(_OPEN.format(shape=shape, size=size))


def _toggles(lab: Lab, size: int, limit_ms: int) -> Iterator[Figure]:
    for shape, option in (("dynamic", "dynamic_multi_stream"), ("layered", "single_stream")):
        with _open(lab, shape, size) as notebook:
            notebook.page.wait_for_selector(".tk-graph svg")
            first, *later = _toggle_times(notebook, option)
        name = f"`{option}` to the headline, {size:,} nodes"
        yield Figure(f"{name}, first toggle", first, "ms", at_most=limit_ms)
        yield Figure(
            f"{name}, median of the slower direction",
            max(median(later[::2]), median(later[1::2])),
            "ms",
            at_most=limit_ms,
        )


def _overview(lab: Lab, size: int) -> Iterator[Figure]:
    """The graph is loaded but has never been planned. A small one has been explored, so that the code is loaded."""
    with _open(lab, "layered", 1000) as notebook:
        page = notebook.page
        page.wait_for_selector(".tk-graph svg")
        _settle(notebook)
        notebook.run(f"graph = shapes.build('layered', {size})")
        page.wait_for_selector(".tk-graph", state="detached")
        yield Figure(
            f"`tk.explore` to the overview, {size:,} nodes", page.evaluate(_UNTIL_OVERVIEW), "ms", at_most=1500
        )
        times = []
        for _ in range(_OPENINGS):
            for words in ("block_500 …", "block_520"):
                _settle(notebook)
                box = page.locator(".tk-graph .fold", has_text=words)
                times.append(box.evaluate(_UNTIL_CHANGED, ".tk-graph"))
            page.locator(".tk-crumb").first.click()
        yield Figure(f"A module opens, median of {len(times)}, {size:,} nodes", median(times), "ms", at_most=300)
        yield Figure("A module opens, slowest", max(times), "ms", at_most=300)


def _large_views(lab: Lab) -> Iterator[Figure]:
    with _open(lab, "layered", 140_000) as notebook:
        page = notebook.page
        page.wait_for_selector(".tk-graph svg")
        bars = notebook.python("len(explorer.run.bars.node)")
        opening = page.get_by_role("tab", name="Timeline").evaluate(
            _UNTIL_CHANGED, ".tk-pane:has(.tk-timeline) .tk-caption"
        )
        yield Figure(f"Opening the timeline, {bars:,} bars", opening, "ms")
        _settle(notebook)
        steps = [page.locator(".tk-timeline canvas").evaluate(_ZOOM_STEP, turn) for turn in [-100] * 20 + [100] * 20]
        yield Figure(f"Zoom step, median of 40, {bars:,} bars", median(steps), "ms", at_most=50)
        yield Figure("Zoom step, slowest", max(steps), "ms", at_most=50)
        rows = f"{notebook.python('len(explorer.plan.graph)'):,} rows"
        yield Figure(
            f"Opening the nodes table, {rows}",
            page.get_by_role("tab", name="Tables").evaluate(_UNTIL_CHANGED, ".tk-rows"),
            "ms",
        )
        _settle(notebook)
        heading = page.get_by_role("button", name="name", exact=True)
        yield Figure(f"Sorting it by name, {rows}", heading.evaluate(_UNTIL_CHANGED, ".tk-rows"), "ms")
        _settle(notebook)
        row = page.locator("td.tk-node").first
        yield Figure(f"Selection to explanation, {rows}", row.evaluate(_UNTIL_CHANGED, ".tk-answer"), "ms")


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder, jupyter_lab(Path(folder)) as lab:
        yield from _overview(lab, 100_000)
        yield from _toggles(lab, 1000, 200)
        yield from _toggles(lab, 100_000, 500)
        yield from _large_views(lab)
