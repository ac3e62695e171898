import pytest

from toolkit.views.pictures import dot


@pytest.fixture
def no_layout(monkeypatch):
    """Graphviz has its own tests, and each layout starts a process."""
    monkeypatch.setattr(dot, "render", lambda drawing, description: dot.Picture(description, drawing.source, ""))
