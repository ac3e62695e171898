import gc
import weakref

import pytest
from ipywidgets.widgets.widget import _instances as open_widgets

import toolkit as tk
from tests.ui.widgets import explore

pytestmark = pytest.mark.usefixtures("no_layout")


def one_graph():
    explorer = explore("inception")
    for view in ("timeline", "memory", "events", "optimize", "export"):
        explorer.view = view
    explorer.wait()
    return explorer


def two_samples():
    picker = tk.explore()
    picker.change(dynamic_multi_stream=True)
    picker.wait()
    picker.sample.value = "inception"
    picker.wait()
    return picker


def every_page_of_a_flow():
    explorer = explore("pipeline")
    for _, page in 2 * explorer.process_point.options:
        explorer.process_point.value = page
        explorer.wait()
    return explorer


def a_profile():
    return tk.explore(tk.samples.profile("training"))


@pytest.mark.parametrize("opened", [one_graph, two_samples, every_page_of_a_flow, a_profile])
def test_closing_leaves_no_widget_behind(opened):
    before = set(open_widgets)
    screen = opened()
    screen.close()
    screen.close()
    assert [type(open_widgets[key]).__name__ for key in open_widgets.keys() - before] == []


def test_closing_frees_the_graph():
    explorer = one_graph()
    graph = weakref.ref(explorer.plan.graph)
    explorer.close()
    del explorer
    gc.collect()
    assert graph() is None


def test_closing_ends_the_search():
    explorer = explore("inception")
    explorer.optimize(seconds=120)
    explorer.close()
    for job in list(explorer.jobs):
        job.result(timeout=60)
    assert explorer.optimized is not None
