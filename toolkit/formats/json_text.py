"""Parsing a file of JSON."""

import json
from typing import Any

import msgspec

from toolkit.errors import FormatError
from toolkit.formats import limits
from toolkit.formats.input_file import InputFile


def parse_json(text: str) -> Any:
    """msgspec is faster, but strict. Python's parser also takes NaN and lone surrogates, and says where a fault is."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeEncodeError):
        return json.loads(text)


def read_json(file: InputFile, **hooks: Any) -> Any:
    text = file.whole_text("the JSON text", limits.MAX_JSON_BYTES)
    try:
        return json.loads(text, **hooks) if hooks else parse_json(text)
    except json.JSONDecodeError as error:
        is_cut = error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
        cause = f"{error.msg.removesuffix(' at')}{'. The file may be truncated' if is_cut else ''}"
        raise FormatError(f"{file.place}: line {error.lineno:,}, column {error.colno:,}: not JSON: {cause}.") from None
    except RecursionError:
        raise FormatError(f"{file.place}: its JSON is nested too deeply.") from None
    except ValueError as error:
        if "integer string conversion" not in str(error):  # Python has no class of its own for this limit
            raise
        raise FormatError(f"{file.place}: its JSON holds a number with thousands of digits.") from None
