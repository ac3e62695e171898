"""Filling in the source of a pass. Users' text enters it only as escaped string literals."""

import textwrap
import zlib
from importlib import resources
from string import Template

from toolkit.analysis.optimize.labelling import CONVERSION_PREFIX
from toolkit.export.recognition import LEAST_SHARE, LEFT_TO_GE


def filled_in(template: str, instructions: str, **tables: list[str]) -> str:
    texts = {name: "\n".join(lines) for name, lines in tables.items()}
    # GE refuses two passes of one name, and a user may install the plans of several models.
    name = f"GeToolkitStreams{zlib.crc32(''.join(texts.values()).encode()):08x}"
    source = Template(resources.files("toolkit.export").joinpath(template).read_text(encoding="ascii"))
    return source.substitute(
        texts, instructions=instructions, pass_name=name, least_share=LEAST_SHARE, conversion=CONVERSION_PREFIX
    )


def type_list() -> list[str]:
    """Return the types that are left to GE, as lines of literals that Python and C++ both read."""
    literals = " ".join(f'"{name}",' for name in sorted(LEFT_TO_GE))
    return textwrap.wrap(literals, 116, initial_indent="    ", subsequent_indent="    ")
