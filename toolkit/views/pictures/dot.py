"""Drawing with Graphviz: the one place that quotes text for DOT and lays DOT out."""

import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import graphviz

from toolkit.errors import FormatError, PlanError
from toolkit.files import PathLike, as_path, write_atomically

TIMEOUT_SECONDS = 20
MAX_LINE = 200
INK, LINE, PAPER = "#1f2328", "#6e7781", "#ffffff"

_FONT = {"fontname": "Helvetica", "fontcolor": INK}
_NOT_IN_XML = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
_LAYOUT = """
import sys, pygraphviz
sys.stdout.buffer.write(pygraphviz.AGraph(string=sys.stdin.buffer.read().decode()).draw(format="svg", prog="dot"))
"""


def text(*lines: object, width: int = MAX_LINE) -> str:
    """Return a label that shows these lines as they are. A line longer than `width` loses its middle."""
    # Graphviz reads backslash escapes, character entities and <...> in a label.
    shown = (_NOT_IN_XML.sub("\ufffd", _shortened(str(line), width)).replace("&", "&amp;") for line in lines)
    return graphviz.nohtml(r"\n".join(map(graphviz.escape, shown)))


def tooltip(*lines: object) -> str:
    """Like `text`, for a `tooltip`, whose backslashes Graphviz reads twice."""
    return text(*(str(line).replace("\\", "\\\\") for line in lines))


def _shortened(line: str, width: int) -> str:
    head = width // 3
    return line if len(line) <= width else f"{line[:head]}…{line[head + 1 - width :]}"


def new_graph(**graph_attrs: str) -> graphviz.Digraph:
    """Start a drawing. Make up its node and cluster ids, and pass each label through `text`.

    It has a background of its own, so it reads the same in light and dark themes.
    """
    return graphviz.Digraph(
        "drawing",
        graph_attr={**_FONT, "fontsize": "11", "bgcolor": PAPER, "color": LINE, "pad": "0.15", **graph_attrs},
        node_attr={**_FONT, "fontsize": "11", "shape": "box", "style": "rounded,filled", "color": LINE}
        | {"fillcolor": "#f6f8fa", "height": "0.3", "margin": "0.12,0.06"},
        edge_attr={**_FONT, "fontsize": "9", "color": LINE, "arrowsize": "0.7"},
    )


@dataclass(frozen=True)
class Picture:
    """A drawing that a notebook displays. `svg` holds its text, and `dot` its source if Graphviz drew it."""

    description: str
    svg: str = field(repr=False)
    dot: str = field(repr=False)
    inputs: Sequence[Path | None] = field(default=(), repr=False, compare=False)
    """The files that it was made from, which `save` never replaces."""

    def __repr__(self) -> str:
        return f"<Picture: {self.description}>"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"image/svg+xml": self.svg}

    def save(self, path: PathLike) -> Path:
        """Write an ``.svg`` file, or the Graphviz source as ``.dot`` or ``.gv``."""
        content = {".svg": self.svg, ".dot": self.dot, ".gv": self.dot}.get(as_path(path).suffix.lower())
        if not content:
            raise FormatError(f"{path}: a picture is saved as .svg{', .dot or .gv' if self.dot else ''}.")
        return write_atomically(path, content, self.inputs)


def render(drawing: graphviz.Digraph, description: str, timeout: float = TIMEOUT_SECONDS) -> Picture:
    """Lay a drawing out. That happens in another process, because Graphviz cannot be interrupted."""
    # Under -c, Python would import from the working directory; that is the user's.
    command = [sys.executable, "-c", _LAYOUT]
    folder = Path(sys.executable).parent
    try:
        done = subprocess.run(command, input=drawing.source.encode(), capture_output=True, timeout=timeout, cwd=folder)
    except subprocess.TimeoutExpired:
        raise PlanError(f"Drawing {description} took more than {timeout:g} s. Draw a smaller part.") from None
    _, start, rest = done.stdout.decode(errors="replace").partition("<svg")
    if done.returncode or not start:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise PlanError(f"Graphviz could not draw {description}: {cause or f'exit status {done.returncode}'}")
    return Picture(description, start + re.sub(r"<!--.*?-->\n?", "", rest), drawing.source)
