"""The file and line of each operator, from the ``.py`` dump beside a torchair graph.

torchair writes a ``# File`` comment only when it first meets a place in the source. So the second layer of a model has
none, and its statements stand under the last comment of the first.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from toolkit.formats.ge.dump_names import parse_torchair_name
from toolkit.formats.torchair.python_dump import SCOPE_ATTRIBUTES, Operator, Trace, read_dump
from toolkit.graph.arrays import (
    NONE,
    Bools,
    Ints,
    arange,
    classes,
    first_by,
    group_by,
    ints,
    lookup,
    mask_of,
    rows,
)
from toolkit.graph.attributes import SOURCE_LINE
from toolkit.graph.column import Text
from toolkit.graph.data import GraphData
from toolkit.graph.modules.authors import as_the_user_calls_them, is_pytorchs, owners
from toolkit.graph.modules.tree import ModuleTree, is_operator, modules_of
from toolkit.graph.names import NodeNames

_LEAST_SHARE_IN_BOTH = 0.95
_INDEX = re.compile(r"\.\d+\b")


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


def _has_same_operators(graph: GraphData, operators: list[Operator], nodes: Ints) -> bool:
    """torchair's passes add a few operators, and remove copies."""
    types = set(graph.nodes.type.take(rows(is_operator(graph))).decode())
    has_known_type = [operator.type in types for operator in operators]
    shares = np.isin(rows(is_operator(graph)), nodes), (nodes != NONE)[has_known_type]
    return all(len(is_in_both) and is_in_both.mean() >= _LEAST_SHARE_IN_BOTH for is_in_both in shares)


def _has_same_edges(graph: GraphData, operators: list[Operator], nodes: Ints) -> bool:
    """Operators are numbered by type, so after an edit to the source, the same names stand for other operators."""
    src = nodes[ints([producer for operator in operators for producer in operator.producers])]
    dst = np.repeat(nodes, [len(operator.producers) for operator in operators])
    is_in_both = (src != NONE) & (dst != NONE)
    edges = graph.edges
    link, first = classes(np.append(edges.src, src[is_in_both]), np.append(edges.dst, dst[is_in_both]))
    return bool((first[link] < len(edges.src)).all())


def _has_same_scopes(graph: GraphData, operators: list[Operator], nodes: Ints) -> bool:
    """A new `with` block adds no operator, but moves the lines below it."""
    is_in_scope = np.array([operator.is_in_scope for operator in operators])[nodes != NONE]
    has_attribute = np.column_stack([graph.flag(name) for name in SCOPE_ATTRIBUTES])
    return np.array_equal(is_in_scope, has_attribute[nodes[nodes != NONE]])


class _Places(NamedTuple):
    """Per node."""

    possible: Text
    is_certain: Bools


def _places_in(code_file: Path, graph: GraphData) -> _Places | None:
    """Return None if the file is no dump of this graph, or one from before an edit."""
    trace = Trace(read_dump(code_file))
    operators = trace.operators
    if not operators:
        return None
    nodes = NodeNames(graph).get_each([operator.name for operator in operators])
    nodes[~lookup(is_operator(graph), nodes, False)] = NONE
    if not all(check(graph, operators, nodes) for check in (_has_same_operators, _has_same_edges, _has_same_scopes)):
        return None
    row = first_by(nodes[nodes != NONE], rows(nodes != NONE), len(graph))
    comment = lookup(ints([operator.comment for operator in operators]), row, 0)
    # A comment holds only in the module of its first operator.
    tree = modules_of(graph)
    module = as_the_user_calls_them(tree)[tree.of_node]
    first = first_by(comment, arange(len(graph)), len(trace.places))
    possible = Text.of(trace.places).take(np.where(module == module[first[comment]], comment, NONE))
    is_in_doubt = lookup(np.array([operator.is_in_doubt for operator in operators]), row, True)
    return _Places(possible, possible.present & ~is_in_doubt)


def _below_owner(tree: ModuleTree) -> list[str]:
    """Return what each path adds to that of the user's module around it."""
    return [path.removeprefix(outer) for path, outer in zip(tree.path, tree.path[owners(tree)], strict=True)]


def _same_statements(graph: GraphData, nodes: Ints) -> Ints:
    """Give one number to the operators that one statement makes in different modules of a class.

    Such modules must have made the same operators in the same order. Else they took different ways through `forward`.
    """
    tree = modules_of(graph)
    module = tree.of_node[nodes]
    kind = classes(Text.of(_below_owner(tree)).codes[module], graph.nodes.type.codes[nodes]).of_row
    bodies = group_by(owners(tree)[module], len(tree))
    first_alike: dict[tuple[str, bytes], Ints] = {}
    statement = arange(len(nodes))
    for owner in rows(bodies.sizes > 0).tolist():
        body = bodies.of(owner)
        if python_class := tree.python_class[owner]:
            statement[body] = first_alike.setdefault((python_class, kind[body].tobytes()), body)
    return statement


def _same_callees(tree: ModuleTree, module: Ints) -> Ints:
    """Give one number to the modules that one class knows by one name, as it does the tables in a loop."""
    caller = Text.of(tree.python_class).codes[owners(tree)]
    name = Text.of([_INDEX.sub(".*", path) for path in _below_owner(tree)]).codes
    return classes(caller[module], name[module]).of_row


def _shared(places: _Places, nodes: Ints, group: Ints, votes: Bools) -> _Places:
    """Spread a certain place over its group of nodes, if the first node `votes` for it and none votes against."""
    possible = places.possible
    voters = rows(votes[nodes])
    distinct = voters[classes(group[voters], possible.codes[nodes[voters]]).first]
    certain = rows(places.is_certain[nodes])
    giver = first_by(group[certain], nodes[certain], len(nodes))
    giver[np.bincount(group[distinct], minlength=len(nodes)) > 1] = NONE
    giver[~lookup(votes, first_by(group, nodes, len(nodes)), False)] = NONE
    takes = ~places.is_certain[nodes] & (giver[group] != NONE)
    is_certain = places.is_certain | mask_of(nodes[takes], len(votes))
    return _Places(possible.assigned(nodes[takes], possible.take(giver[group[takes]])), is_certain)


def _certain_places(graph: GraphData, places: _Places) -> Text:
    tree = modules_of(graph)
    operators = rows(is_operator(graph))
    # The place of PyTorch's own modules is the line that calls them.
    called = operators[is_pytorchs(tree)[tree.of_node[operators]]]
    places = _shared(places, called, _same_callees(tree, tree.of_node[called]), places.possible.present)
    places = _shared(places, operators, _same_statements(graph, operators), places.is_certain)
    return places.possible.take(np.where(places.is_certain, arange(len(graph)), NONE))


def with_source_lines(graph: GraphData) -> GraphData:
    source = graph.source
    for code_file in _candidates(source.path) if source.path else ():
        if (places := _places_in(code_file, graph)) is not None:
            located = graph.with_attrs({SOURCE_LINE: _certain_places(graph, places)})
            return replace(located, source=replace(source, companions=(*source.companions, code_file)))
    return graph
