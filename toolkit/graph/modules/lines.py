"""The line of the user's source that made a node."""

from typing import NamedTuple

from toolkit.graph.attributes import SOURCE_LINE
from toolkit.graph.data import GraphData


class SourceLine(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def parse_source_line(value: object) -> SourceLine | None:
    file, _, line = str(value).rpartition(":")
    return SourceLine(file, int(line)) if file and line.isascii() and line.isdigit() and len(line) < 10 else None


def source_line(loaded: GraphData, node: int) -> SourceLine | None:
    return parse_source_line(loaded.attr_of(node, SOURCE_LINE))
