"""Where the package looks for `explore`."""

from toolkit.ui.choosing.opening import explore

__all__ = ["explore"]
