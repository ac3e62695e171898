"""Drawing with Graphviz: the one place that quotes text for DOT and lays DOT out."""

import html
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
_OUR_IDS = re.compile(r"(<!--.*?-->|<title>.*?</title>)\n?")  # a title would show them as tooltips
_LAYOUT = """
import sys, pygraphviz
for source in sys.stdin.buffer.read().decode().split("\\0"):
    sys.stdout.buffer.write(pygraphviz.AGraph(string=source).draw(format="svg", prog="dot"))
"""


def text(*lines: object, width: int = MAX_LINE) -> str:
    """Return a label that shows these lines as they are. A line longer than `width` loses its middle."""
    # Graphviz reads backslash escapes, character entities and <...> in a label.
    shown = (_NOT_IN_XML.sub("\ufffd", _shortened(str(line), width)).replace("&", "&amp;") for line in lines)
    return graphviz.nohtml(r"\n".join(map(graphviz.escape, shown)))


def markup(line: str, width: int = MAX_LINE) -> str:
    """Like `text`, for one line within an HTML-like label."""
    return html.escape(_NOT_IN_XML.sub("\ufffd", _shortened(line, width))).replace("\\", "\\\\") or " "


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


def render_all(drawings: Sequence[tuple[graphviz.Digraph, str]], timeout: float = TIMEOUT_SECONDS) -> list[Picture]:
    """Lay out drawings, each with its description. That happens in another process, as Graphviz cannot be stopped."""
    # Under -c, Python would import from the working directory; that is the user's.
    command = [sys.executable, "-c", _LAYOUT]
    folder = Path(sys.executable).parent
    sources = [drawing.source for drawing, _ in drawings]
    subject = drawings[0][1]
    try:
        done = subprocess.run(
            command, input="\0".join(sources).encode(), capture_output=True, timeout=timeout, cwd=folder
        )
    except subprocess.TimeoutExpired:
        raise PlanError(f"Drawing {subject} took more than {timeout:g} s. Draw a smaller part.") from None
    svgs = re.findall(r"<svg.*?</svg>\n?", done.stdout.decode(errors="replace"), re.DOTALL)
    if done.returncode or len(svgs) != len(drawings):
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise PlanError(f"Graphviz could not draw {subject}: {cause or f'exit status {done.returncode}'}")
    return [
        Picture(description, _OUR_IDS.sub("", svg), source)
        for (_, description), svg, source in zip(drawings, svgs, sources, strict=True)
    ]


def render(drawing: graphviz.Digraph, description: str, timeout: float = TIMEOUT_SECONDS) -> Picture:
    return render_all([(drawing, description)], timeout)[0]
