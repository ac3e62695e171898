"""Where in the model's source a pattern's operators are."""

from typing import NamedTuple

import numpy as np

from toolkit.analysis.optimize.by_module.scopes import picked_by
from toolkit.formats.torchair.call_sites import call_lines
from toolkit.graph.arrays import NONE, Bools, Ints, ints, lookup, mask_of, rows
from toolkit.graph.attributes import SOURCE_LINE
from toolkit.graph.modules.authors import is_called, is_pytorchs, owners
from toolkit.graph.modules.lines import SourceLine, parse_source_line, source_line
from toolkit.graph.modules.matching import match_modules, picks_a_type
from toolkit.graph.modules.tree import ROOT, ModuleTree, is_operator
from toolkit.pipeline.patterns import search
from toolkit.schedule.data import Schedule


class Place(NamedTuple):
    operators: Ints
    """Of the input, in its order."""
    modules: Ints
    """Those that the pattern names, a list as its items. If it picks operators, the modules that hold them."""
    is_module: bool
    """The operators are whole modules."""
    lines: list[SourceLine]
    """In the order of their first operators."""


def _picked(plan: Schedule, pattern: str, by_type: bool) -> Bools:
    if not by_type:
        return picked_by(plan, pattern)
    loaded = plan.input
    hits = search([pattern], plan.input_names, loaded, ~loaded.is_input, [loaded.nodes.type]).hits
    return mask_of(hits.node, len(loaded))


def _lines_of(plan: Schedule, operators: Ints) -> list[SourceLine]:
    column = plan.input.attr(SOURCE_LINE).take(operators)
    texts = column.values[list(dict.fromkeys(column.codes[column.present].tolist()))]
    return list(dict.fromkeys(filter(None, map(parse_source_line, texts))))


def place_of_operators(plan: Schedule, operators: Ints) -> Place:
    return Place(operators, ints(np.unique(plan.modules.of_node[operators])), False, _lines_of(plan, operators))


def place_of(plan: Schedule, pattern: str, by_type: bool = False) -> Place:
    """With `by_type`, the pattern may be an operator type, as in `core_limits`."""
    loaded = plan.input
    tree = plan.modules
    is_picked = _picked(plan, pattern, by_type) & is_operator(loaded)
    place = place_of_operators(plan, rows(is_picked))
    in_modules, holder = match_modules(loaded, pattern)
    holder = holder[is_picked[in_modules]]
    if not 0 < len(holder) == len(place.operators) or picks_a_type(pattern) or ROOT in holder:
        return place
    # A list stands for its items, as only they are called.
    is_named = mask_of(holder, len(tree))
    is_item = is_called(tree) & (tree.enclosing(is_named) != NONE)
    is_inner = lookup(tree.enclosing(is_item), tree.parent) != NONE
    return place._replace(modules=rows(is_item & ~is_inner), is_module=True)


def callers_of(tree: ModuleTree, modules: Ints) -> Ints:
    """Return the user's modules whose code calls these."""
    return owners(tree)[tree.parent[modules]]


def _lines_around(plan: Schedule, module: int, caller: int) -> tuple[SourceLine | None, SourceLine | None]:
    """Return the last of the caller's own lines that runs before a module, and the first that runs after it."""
    tree = plan.modules
    loaded = plan.input
    start = tree.nodes.items[tree.nodes.start[module] : tree.nodes.start[tree.end[module]]].min()
    own = rows((owners(tree)[tree.of_node] == caller) & loaded.has(SOURCE_LINE))
    before = own[own < start]
    after = own[own > start]
    return (
        source_line(loaded, before[-1]) if len(before) else None,
        source_line(loaded, after[0]) if len(after) else None,
    )


class CallSite(NamedTuple):
    lines: list[SourceLine]
    """Where the modules are called, if that is known."""
    after: SourceLine | None = None
    before: SourceLine | None = None


def call_site(plan: Schedule, place: Place) -> CallSite:
    tree = plan.modules
    if is_pytorchs(tree)[place.modules].all():  # their operators have the line of the call
        return CallSite(place.lines)
    callers = callers_of(tree, place.modules)
    if len(set(tree.python_class[callers])) > 1:
        return CallSite([])
    after, before = _lines_around(plan, place.modules[0], callers[0])
    neighbour = after or before
    dump = plan.input.source.path
    python_class = tree.python_class[callers[0]]
    if neighbour is None or dump is None or python_class is None:
        return CallSite([], after, before)
    paths = zip(tree.path[place.modules], tree.path[callers], strict=True)
    attributes = {path.removeprefix(f"{outer}.") for path, outer in paths}
    lines = call_lines(dump.parent / neighbour.file, python_class, attributes)
    return CallSite([SourceLine(neighbour.file, line) for line in lines], after, before)
