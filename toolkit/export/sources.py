"""Filling in the source of a pass. Users' text enters it only as escaped string literals."""

import re
import textwrap
import zlib
from importlib import resources
from string import Template

from toolkit.analysis.optimize.labelling import CONVERSION_PREFIX
from toolkit.export.recognition import LEAST_SHARE, LEFT_TO_GE, Witness

_NEEDS_ESCAPE = re.compile(rb"[^A-Za-z0-9_/.:\-]")


def _template(name: str) -> str:
    return resources.files("toolkit.export").joinpath(name).read_text(encoding="ascii")


def filled_in(template: str, instructions: str, **tables: list[str]) -> str:
    texts = {name: "\n".join(lines) for name, lines in tables.items()}
    # GE refuses two passes of one name, and a user may install the plans of several models.
    name = f"GeToolkitStreams{zlib.crc32(''.join(texts.values()).encode()):08x}"
    source = Template(_template(template).replace("$recognition\n", _template("recognition.cc.in")))
    return source.substitute(
        texts, instructions=instructions, pass_name=name, least_share=LEAST_SHARE, conversion=CONVERSION_PREFIX
    )


def c_string(text: str) -> str:
    """Octal escapes end after three digits, whereas a hexadecimal one would swallow the letters after it."""
    escaped = _NEEDS_ESCAPE.sub(lambda match: b"\\%03o" % match[0][0], text.encode(errors="surrogatepass"))
    return f'"{escaped.decode()}"'


def c_flag(is_on: object) -> str:
    return "true" if is_on else "false"


def c_shape_row(model: int, witness: Witness) -> str:
    original, stored = (f'"{list(shape)}"' for shape in (witness.shapes[0], witness.shapes[-1]))
    return f"    {{{model}, {int(witness.is_input)}, {c_string(witness.name)}, {original}, {stored}}},"


def type_list() -> list[str]:
    """Return the types that are left to GE, as lines of literals that Python and C++ both read."""
    literals = " ".join(f'"{name}",' for name in sorted(LEFT_TO_GE))
    return textwrap.wrap(literals, 116, initial_indent="    ", subsequent_indent="    ")
