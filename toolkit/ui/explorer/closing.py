"""The closing of a whole screen. ipywidgets keeps each open widget alive, and a pane keeps its graph."""

from collections.abc import Iterable

import ipywidgets as widgets


class ClosesParts(widgets.Box):
    """A box that owns all that is in it. A plain box leaves its children open."""

    def close(self) -> None:
        if self.comm is not None:  # ipywidgets calls this again when it deletes the widget
            self._stop_work()
            _close_all([*_parts(self), *self._kept_aside()])
        super().close()

    def _stop_work(self) -> None:
        """End what runs in the background."""

    def _kept_aside(self) -> Iterable[widgets.Widget | None]:
        """Return the parts that are not always among the children."""
        return ()


def _parts(widget: widgets.Widget) -> list[widgets.Widget | None]:
    return [*getattr(widget, "children", ()), getattr(widget, "layout", None), getattr(widget, "style", None)]


def _close_all(parts: Iterable[widgets.Widget | None]) -> None:
    for part in parts:
        if part is not None:
            part.close()
            if not isinstance(part, ClosesParts):
                _close_all(_parts(part))
