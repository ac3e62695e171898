"""The file and line of each operator, from the ``.py`` dump beside a torchair graph. It is parsed, never run.

torchair writes a ``# File`` comment only when it first meets a place in the source. So the second layer of a model has
none, and its statements stand under the last comment of the first.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from toolkit.formats.ge.dump_names import parse_torchair_name
from toolkit.graph.arrays import NONE, classes, first_by, ints, lookup, rows
from toolkit.graph.attributes import SOURCE_LINE
from toolkit.graph.column import Text
from toolkit.graph.data import GraphData
from toolkit.graph.modules.matching import ordinals
from toolkit.graph.modules.tree import ROOT, is_operator, modules_of
from toolkit.graph.names import NodeNames

_MARK = b"from torchair._ge_concrete_graph import ge_apis as ge"
_LARGEST_BYTES = 2**28
_LEAST_SHARE_IN_BOTH = 0.95
_STATEMENT = re.compile(
    r'^(?:# File "(?P<file>[^"\n]+)", line (?P<line>\d{1,9}),'
    r"|## FX Code: [^=\n]* = (?P<call>[^(\n]+)"
    r'|[\[(]*(?P<output>[^\s,\]=]+)_\d+\b[^=\n]*= ge\.(?P<type>\w+)\((?:.*node_name="(?P<name>[^"\n]+)")?)',
    re.MULTILINE,
)


class _Operator(NamedTuple):
    name: str
    type: str
    place: str | None
    """``file:line``, where the dump leaves no doubt."""


def _operators(code: str) -> list[_Operator]:
    """A comment holds until a call of the kind that opened an earlier one: the trace may have gone back there."""
    operators = []
    places_opened_by: dict[str, set[str]] = {}
    place = None
    is_new_place = False
    for statement in _STATEMENT.finditer(code):
        if statement["file"]:
            place = f"{statement['file']}:{statement['line']}"
            is_new_place = True
        elif not statement["call"]:
            operators.append(_Operator(statement["name"] or statement["output"], statement["type"], place))
        elif is_new_place and place:
            places_opened_by.setdefault(statement["call"], set()).add(place)
            is_new_place = False
        elif places_opened_by.get(statement["call"], {place}) != {place}:
            place = None
    return operators


def _candidates(graph_file: Path) -> list[Path]:
    """A run dumps one format only, so the ``.py`` of a graph comes from another process, at another time."""
    namesake = graph_file.with_name(graph_file.name.removesuffix(".gz")).with_suffix(".py")
    own = parse_torchair_name(graph_file.name)
    if own is None:
        return [namesake]
    others = [
        (parse_torchair_name(path.with_suffix(".txt").name), path) for path in graph_file.parent.glob("dynamo_*.py")
    ]
    nearest = sorted((name.graph != own.graph, abs(name.time - own.time), path) for name, path in others if name)
    return [path for *_, path in nearest[:8]]


def _places_in(code_file: Path, graph: GraphData) -> Text | None:
    """Return each node's place, or None if the file is no dump of this graph."""
    try:
        code = code_file.read_bytes() if code_file.is_file() and code_file.stat().st_size < _LARGEST_BYTES else b""
    except OSError:
        return None
    if _MARK not in code[:1000]:
        return None
    operators = _operators(code.decode(errors="replace"))
    nodes = NodeNames(graph).get_each([operator.name for operator in operators])
    row_of_node = first_by(nodes[nodes != NONE], rows(nodes != NONE), len(graph))
    # torchair's passes add a few operators, and remove copies.
    has_known_type = [graph.nodes.type.code(operator.type) != NONE for operator in operators]
    shares = (row_of_node != NONE)[is_operator(graph)], (nodes != NONE)[has_known_type]
    if not all(len(is_in_both) and is_in_both.mean() >= _LEAST_SHARE_IN_BOTH for is_in_both in shares):
        return None
    return Text.of([operator.place for operator in operators]).take(row_of_node)


def _spread_to_repeats(graph: GraphData, places: Text) -> Text:
    """An operator without a place takes that of its twin: the same one in a repeat of its module."""
    tree = modules_of(graph)
    nodes = rows(is_operator(graph) & (tree.of_node != ROOT))
    module = tree.of_node[nodes]
    # The place of torch's own modules is their caller's line, which differs from one to the next.
    own_class = Text.of([name if name and not name.startswith("torch.") else None for name in tree.python_class])
    kind = ints([own_class.codes[module], tree.pattern[module] * ~own_class.present[module]])
    twins = classes(*kind, graph.nodes.type.codes[nodes], ordinals(graph, nodes))
    has_place = places.present[nodes]
    giver = lookup(first_by(twins.of_row[has_place], nodes[has_place], len(twins.first)), twins.of_row)
    return places.assigned(nodes[~has_place], places.take(giver[~has_place]))


def with_source_lines(graph: GraphData) -> GraphData:
    source = graph.source
    for code_file in _candidates(source.path) if source.path else ():
        if (places := _places_in(code_file, graph)) is not None:
            located = graph.with_attrs({SOURCE_LINE: _spread_to_repeats(graph, places)})
            return replace(located, source=replace(source, companions=(*source.companions, code_file)))
    return graph
