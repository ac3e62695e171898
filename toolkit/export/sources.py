"""The source of the two passes. Users' text enters it only as escaped string literals."""

import re
import zlib
from importlib import resources
from string import Template

from toolkit.export.addresses import Address
from toolkit.export.result import Export
from toolkit.graph.arrays import Ints
from toolkit.pipeline.schedule import Schedule

_NEEDS_ESCAPE = re.compile(rb"[^A-Za-z0-9_/.:\-]")


def _filled_in(template: str, instructions: str, rows: list[str]) -> str:
    nodes = "\n".join(rows)
    # GE refuses two passes of one name, and a user may install the plans of several models.
    name = f"GeToolkitStreams{zlib.crc32(nodes.encode()):08x}"
    text = resources.files("toolkit.export").joinpath(template).read_text(encoding="ascii")
    return Template(text).substitute(instructions=instructions, nodes=nodes, pass_name=name)


def python_pass(addresses: list[Address], export: Export) -> str:
    return _filled_in("python_pass.py.in", export.as_comment("#"), [f"    {tuple(each)!a}," for each in addresses])


def _c_string(text: str) -> str:
    """Octal escapes end after three digits, whereas a hexadecimal one would swallow the letters after it."""
    escaped = _NEEDS_ESCAPE.sub(lambda found: b"\\%03o" % found[0][0], text.encode(errors="surrogatepass"))
    return f'"{escaped.decode()}"'


def stream_pass(schedule: Schedule, nodes: Ints, export: Export) -> str:
    columns = schedule.model[nodes], schedule.streams.of_node[nodes], schedule.graph.nodes.name.take(nodes).decode()
    rows = [f"    {{{model}, {stream}, {_c_string(name)}}}," for model, stream, name in zip(*columns, strict=True)]
    return _filled_in("stream_pass.cc.in", export.as_comment("//"), rows)
