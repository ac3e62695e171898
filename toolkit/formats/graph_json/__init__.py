"""Graph JSON, the project's own format. docs/graph-json.md describes it."""

from toolkit.formats.graph_json.reader import from_dict, read_if_regular
from toolkit.formats.graph_json.writer import encode, to_dict, to_text

__all__ = ["encode", "from_dict", "read_if_regular", "to_dict", "to_text"]
