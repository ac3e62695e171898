"""Where in the model's source a pattern's operators are."""

from typing import NamedTuple

import numpy as np

from toolkit.analysis.optimize.by_module.scopes import picked_by
from toolkit.graph.arrays import Bools, Ints, ints, mask_of, rows
from toolkit.graph.attributes import SOURCE_LINE
from toolkit.graph.modules.calls import CALL
from toolkit.graph.modules.lines import SourceLine, parse_source_line
from toolkit.graph.modules.matching import match_modules, module_part
from toolkit.graph.modules.tree import ROOT, ModuleTree, is_operator
from toolkit.pipeline.patterns import search
from toolkit.schedule.data import Schedule

_DEEPEST_LIST = 4


class Place(NamedTuple):
    operators: Ints
    """Of the input, in its order."""
    modules: Ints
    """The modules that the pattern names; if it picks operators, those that hold them."""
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


def place_of(plan: Schedule, pattern: str, by_type: bool = False) -> Place:
    """With `by_type`, the pattern may be an operator type, as in `core_limits`."""
    loaded = plan.input
    is_picked = _picked(plan, pattern, by_type) & is_operator(loaded)
    operators = rows(is_picked)
    in_modules, holder = match_modules(loaded, pattern)
    holder = holder[is_picked[in_modules]]
    picks_types = ":" in pattern and module_part(pattern) == module_part(pattern.rpartition(":")[0])
    is_module = 0 < len(holder) == len(operators) and not picks_types and ROOT not in holder
    modules = np.unique(holder if is_module else plan.modules.of_node[operators])
    column = loaded.attr(SOURCE_LINE).take(operators)
    texts = column.values[list(dict.fromkeys(column.codes[column.present].tolist()))]
    lines = [line for line in map(parse_source_line, texts) if line]
    return Place(operators, ints(modules), is_module, list(dict.fromkeys(lines)))


def is_whole_call(pattern: str) -> bool:
    return pattern.endswith(CALL)


def is_list(tree: ModuleTree, module: int) -> bool:
    """A ModuleList or ModuleDict is never called, so torchair records no class for it, but does for its items."""
    inner = tree.python_class[module + 1 : tree.end[module]][:_DEEPEST_LIST]
    return module != ROOT and tree.python_class[module] is None and any(inner)


def caller_of(tree: ModuleTree, module: int) -> int:
    """Return the module whose `forward` calls this one."""
    caller = int(tree.parent[module])
    while is_list(tree, caller):
        caller = int(tree.parent[caller])
    return caller
