"""The patterns by which options and arguments pick nodes: names, globs, operator types and modules."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from toolkit.errors import OptionError, did_you_mean
from toolkit.graph import gears
from toolkit.graph.arrays import NONE, Array, Bools, Ints, filled, ints, last_by, lookup, mask_of, rows
from toolkit.graph.column import Text
from toolkit.graph.data import GraphData
from toolkit.graph.modules.matching import match_modules, matching_modules, why_no_modules
from toolkit.graph.modules.tree import is_operator, modules_of
from toolkit.graph.names import NodeNames
from toolkit.graph.source import InputKind
from toolkit.pipeline.globs import Globs
from toolkit.schedule.data import Schedule
from toolkit.schedule.preparation import Preparation


class Hits(NamedTuple):
    """One row for each time that a pattern decides a node, or a member of one."""

    node: Ints
    pattern: Ints
    is_exact: Bools
    is_side_type: Bools
    """The pattern is the type of a member other than the kernel's first."""

    def take(self, index: Array) -> Hits:
        return Hits._make(column[index] for column in self)

    def joined(self, other: Hits) -> Hits:
        return Hits._make(map(np.concatenate, zip(self, other, strict=True)))

    def winners(self, count: int) -> Ints:
        """Return each node's pattern, or NONE. An exact name beats a glob, and a later pattern an earlier."""
        exact = last_by(self.node[self.is_exact], self.pattern[self.is_exact], count)
        return ints(np.where(exact == NONE, last_by(self.node, self.pattern, count), exact))


class Search(NamedTuple):
    hits: Hits
    is_type: Bools
    """Per pattern."""
    matches: Bools
    """Per pattern: it fits some node, be it one that it does not decide."""


def glob_matches(graph: GraphData, pattern: str) -> Bools:
    """Mark the nodes whose name, or ``<graph>::<name>``, fits a glob."""
    return mask_of(Globs(graph).nodes(pattern), len(graph))


def names_of(graph: GraphData, loaded: NodeNames) -> NodeNames:
    """Reuse the index of the loaded graph if this one has the same names in the same rows."""
    return loaded if graph.nodes.name is loaded.graph.nodes.name else NodeNames(graph)


def _types_in(types: Iterable[Text]) -> set[str]:
    return {name for column in types for name in column.values[np.unique(column.codes)]}


def search(
    patterns: Sequence[str],
    names: NodeNames,
    loaded: GraphData,
    globbed: Bools,
    types: Sequence[Text] = (),
    exact: Ints | None = None,
) -> Search:
    """Match patterns in one graph. Globs only reach the nodes in `globbed`. `exact` has each pattern's node, if known.

    A pattern that is in one of the columns `types` counts as a glob for that type, even if a node has that name:
    frameworks name the first operator of a type after it. A pattern that fits no name or type is tried on the modules.
    """
    graph = names.graph
    exact = names.get_each(patterns) if exact is None else exact.copy()
    known_types = _types_in(types)
    is_type = np.array([pattern in known_types for pattern in patterns], np.bool_)
    matches = exact != NONE
    winner = filled(len(graph))
    globs = Globs(graph)
    node_of_loaded = cache(lambda: graph.nodes_from(loaded.nodes.origin))
    for number in rows(is_type | ~matches).tolist():
        pattern = patterns[number]
        if is_type[number]:
            fitting = rows(np.logical_or.reduce([column.equals(pattern) for column in types]))
        else:
            fitting = globs.nodes(pattern)
        if not len(fitting) and not is_type[number] and names.fused_into(pattern) == NONE:
            fitting = node_of_loaded()[match_modules(loaded, pattern).nodes]
            fitting = fitting[fitting != NONE]
        matches[number] = len(fitting) > 0
        winner[fitting[globbed[fitting] | (fitting == exact[number])]] = number
    unknown = rows(~matches)
    exact[unknown] = [names.fused_into(patterns[number]) for number in unknown.tolist()]
    matches |= exact != NONE
    by_name = rows((exact != NONE) & ~is_type)
    winner[exact[by_name]] = NONE
    others = rows(winner != NONE)
    is_exact = np.arange(len(others) + len(by_name)) >= len(others)
    hits = Hits(
        np.append(others, exact[by_name]), np.append(winner[others], by_name), is_exact, np.zeros_like(is_exact)
    )
    return Search(hits, is_type, matches)


def _search_plan(patterns: Sequence[str], names: NodeNames, loaded: NodeNames, globbed: Bools, by_type: bool) -> Search:
    """A node also answers to the name that it had before the pipeline moved it to another graph, or removed it."""
    graph = names.graph
    exact = names.get_each(patterns)
    unknown = rows(exact == NONE)
    as_loaded = loaded.get_each([patterns[number] for number in unknown.tolist()])
    exact[unknown] = graph.nodes_from(lookup(loaded.graph.nodes.origin, as_loaded))
    result = search(patterns, names, loaded.graph, globbed, [graph.nodes.type] if by_type else [], exact)
    result.matches[unknown[as_loaded != NONE]] = True
    return result


def _search_members(
    patterns: Sequence[str],
    names: NodeNames,
    loaded: NodeNames,
    globbed: Bools,
    by_type: bool,
    preparation: Preparation,
) -> Search:
    """Match the input's nodes, each on behalf of the node that it became, and then the nodes that GE made."""
    graph = names.graph
    became = preparation.nodes_in(graph)
    types = [loaded.graph.nodes.type, preparation.type] if by_type else []
    of_input = search(patterns, loaded, loaded.graph, lookup(globbed, became, False), types)
    hits = of_input.hits
    is_side_type = of_input.is_type[hits.pattern] & preparation.is_fused[hits.node]
    hits = hits._replace(node=became[hits.node], is_side_type=is_side_type)

    is_settled = mask_of(hits.pattern[hits.is_exact], len(patterns))
    others = rows(~is_settled)
    texts = [patterns[number] for number in others.tolist()]
    exact = filled(len(others))
    unmatched = rows(~of_input.matches[others])
    exact[unmatched] = names.get_each([texts[number] for number in unmatched.tolist()])
    # A glob may also fit only now, through the name of a subgraph that GE made.
    is_open = globbed & ~mask_of(hits.node[hits.node != NONE], len(graph))
    of_plan = search(texts, names, loaded.graph, is_open, [graph.nodes.type] if by_type else [], exact)
    of_input.matches[others] |= of_plan.matches
    hits = hits.take(hits.node != NONE).joined(of_plan.hits._replace(pattern=others[of_plan.hits.pattern]))
    return of_input._replace(hits=hits)


def _in_every_gear(patterns: Sequence[str], loaded: NodeNames) -> Sequence[str]:
    """A name from the model's file stands for the copies of that node in all gears."""
    if not loaded.graph.has(gears.COUNT).any():
        return patterns
    is_copied = loaded.get_each([pattern + gears.SUFFIX.format(0) for pattern in patterns]) != NONE
    is_copied &= (loaded.get_each(patterns) == NONE) & ~np.isin(patterns, loaded.graph.nodes.type.values)
    return [
        gears.in_every_gear(pattern) if copied else pattern for pattern, copied in zip(patterns, is_copied, strict=True)
    ]


def no_match(option: str, pattern: str, loaded: NodeNames, more_names: Iterable[str] = ()) -> OptionError:
    graph = loaded.graph
    tree = modules_of(graph)
    module, colon, _ = pattern.rpartition(":")
    inside = matching_modules(tree, module)[tree.of_node] & is_operator(graph)
    if colon and module and inside.any():
        held = ", ".join(dict.fromkeys(graph.nodes.type.take(rows(inside)).decode()))
        hint = f" The operators directly in {module!r} are of these types: {held}. `[k]` counts from 0."
    else:
        hint = did_you_mean(module or pattern, tree.patterns[1:].tolist()) if "*" in pattern or colon else ""
        hint = hint or did_you_mean(pattern, dict.fromkeys([*more_names, *loaded.shown, *tree.path[1:]]))
    if not hint and graph.source.kind == InputKind.TORCHAIR and len(tree) == 1:
        hint = f" {why_no_modules(graph)}"
    return OptionError(f"{graph.place}: the pattern {pattern!r} in `{option}` matches no node.{hint}")


def pattern_hits(
    option: str,
    patterns: Sequence[str],
    names: NodeNames,
    loaded: NodeNames,
    globbed: Bools,
    by_type: bool = False,
    preparation: Preparation | None = None,
) -> Hits:
    """Match patterns in a plan's graph, and refuse one that fits nothing. `loaded` names the graph as it was loaded."""
    patterns = _in_every_gear(patterns, loaded)
    if preparation is None:
        result = _search_plan(patterns, names, loaded, globbed, by_type)
    else:
        result = _search_members(patterns, names, loaded, globbed, by_type, preparation)
    if not result.matches.all():
        types = _types_in([names.graph.nodes.type]) if by_type else ()
        pattern = patterns[int(result.matches.argmin())]
        raise no_match(option, pattern, loaded, [*names.shown, *types])
    return result.hits


def hits_in_plan(
    option: str, patterns: Sequence[str], schedule: Schedule, globbed: Bools, by_type: bool = False
) -> Hits:
    return pattern_hits(option, patterns, schedule.names, schedule.input_names, globbed, by_type, schedule.preparation)
