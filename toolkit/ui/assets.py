"""The scripts and styles in static/, and text for the pages that use them."""

import html
import re
from functools import cache
from importlib import resources


@cache
def static(*names: str) -> str:
    return "\n".join((resources.files("toolkit.ui") / "static" / name).read_text("utf-8") for name in names)


def module(*scripts: str) -> str:
    """Join scripts into a widget's module, which cannot import its neighbours."""
    return static("dom.js", *scripts) + "\nexport default { render };"


def prose(text: str) -> str:
    """Return HTML that shows the text as it is, with `code` in backticks as code."""
    return re.sub(r"`([^`\n]+)`", r"<code>\1</code>", html.escape(text))
