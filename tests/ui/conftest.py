import os

import pytest

from tests.ui.lab import CHROMIUM, jupyter_lab
from toolkit.views.pictures import dot


@pytest.fixture
def no_layout(monkeypatch):
    """Graphviz has its own tests, and each layout starts a process."""
    monkeypatch.setattr(dot, "render", lambda drawing, description: dot.Picture(description, drawing.source, ""))


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    if not CHROMIUM and not os.environ.get("CI"):
        pytest.skip("the browser tests need chromium or google-chrome on PATH")
    assert CHROMIUM, "CI must have a browser"
    with jupyter_lab(tmp_path_factory.mktemp("lab")) as running:
        yield running


@pytest.fixture(scope="module")
def one_notebook(lab):
    with lab.notebook("import toolkit as tk", width=1280, height=720) as opened:
        yield opened


@pytest.fixture
def notebook(one_notebook, tmp_path):
    """The kernel works in the test's own folder."""
    one_notebook.errors.clear()
    one_notebook.run(f"import os\nos.chdir({str(tmp_path)!r})")
    yield one_notebook
    assert (one_notebook.errors, one_notebook.outside) == ([], [])
