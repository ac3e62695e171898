"""The names of nodes that sentences quote, so that a page can make links of them."""

import ast
import re
from collections.abc import Iterable
from contextlib import suppress

from toolkit.errors import GraphError
from toolkit.schedule.data import Schedule
from toolkit.views.event_nodes import locate

# As `repr` writes text. An apostrophe within a word starts nothing.
_QUOTED = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)+'|"(?:[^"\\]|\\.)+")""")


def links_in(schedule: Schedule, sentences: Iterable[str]) -> dict[str, str]:
    """Return, for each quoted text that names a node, that name."""
    links = {}
    for quoted in {quoted for sentence in sentences for quoted in _QUOTED.findall(sentence)}:
        with suppress(GraphError, SyntaxError, ValueError):  # an ambiguous name, or no text that `repr` wrote
            name = ast.literal_eval(quoted)
            if locate(schedule, name):
                links[quoted] = name
    return links
