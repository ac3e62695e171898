"""Patterns that name modules: ``layers.*.moe``, ``layers.*.moe:SwiGlu`` and ``layers.*.moe:MatMul[0]``."""

import re
from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import (
    NONE,
    Bools,
    Ints,
    filled,
    ints,
    mask_of,
    rank_in_run,
    run_starts,
    sort_order,
    spans,
)
from toolkit.graph.attributes import MODULE_STACK
from toolkit.graph.data import GraphData
from toolkit.graph.modules.calls import CALL, with_arguments
from toolkit.graph.modules.paths import scope_path
from toolkit.graph.modules.tree import ModuleTree, is_operator, modules_of
from toolkit.graph.source import InputKind

NO_MODULE_PATHS = (
    "This file has no module paths. To record them, set "
    "`config.export.experimental.enable_record_nn_module_stack = True` and dump the graph again."
)
_PICK = re.compile(r"(?P<module>.*):(?P<type>\w+|\*)(?:\[(?P<ordinal>-?\d{1,9})\])?", re.DOTALL)
_HAS_WILDCARD = re.compile(r"[*?{]")


class ModuleMatch(NamedTuple):
    nodes: Ints
    """Of the graph as loaded, in its order."""
    module: Ints
    """Per node, the module that the pattern names and that holds it."""


def _named_modules(tree: ModuleTree, pattern: str) -> Ints:
    pattern = "".join(scope_path(pattern))
    if pattern in tree.row_of_pattern:
        return tree.by_pattern.of(tree.row_of_pattern[pattern])
    row = tree.row_of_path.get(pattern)
    if row is None and not _HAS_WILDCARD.search(pattern):
        row = tree.row_of_dotted_path.get(pattern.replace("/", "."), NONE)
    if row is not None:
        return ints([] if row == NONE else [row])
    return ints(list(tree.fitting(pattern)))


def matching_modules(tree: ModuleTree, pattern: str) -> Bools:
    """Mark the modules that a path or a pattern names. One that `graph.modules` lists means just its repeats."""
    return mask_of(_named_modules(tree, pattern), len(tree))


def picks_a_type(pattern: str) -> bool:
    return bool(_PICK.fullmatch(pattern))


def module_part(pattern: str) -> str:
    """Return the pattern without any ``:Type``, spelt as paths are."""
    pick = _PICK.fullmatch(pattern)
    return "".join(scope_path(pick["module"] if pick else pattern.removesuffix(CALL)))


def ordinals(loaded: GraphData, nodes: Ints, from_the_end: bool = False) -> Ints:
    """Count these nodes from 0 within each module, in source order. Each gear or other subgraph counts anew."""
    keys = loaded.nodes.graph[nodes], modules_of(loaded).of_node[nodes]
    order = sort_order(*keys)[:: -1 if from_the_end else 1]
    ordinal = filled(len(nodes))
    ordinal[order] = rank_in_run(run_starts(*(key[order] for key in keys)))
    return ordinal


def _nodes_below(tree: ModuleTree, modules: Ints) -> ModuleMatch:
    """Of two modules that hold a node, the outer one counts."""
    ends = tree.end[modules]
    modules = modules[modules >= np.append(0, np.maximum.accumulate(ends))[:-1]]
    first = tree.nodes.start[modules]
    sizes = tree.nodes.start[tree.end[modules]] - first
    nodes = tree.nodes.items[spans(first, sizes)]
    order = np.argsort(nodes, kind="stable")
    return ModuleMatch(nodes[order], np.repeat(modules, sizes)[order])


def match_modules(loaded: GraphData, pattern: str) -> ModuleMatch:
    """Return all nodes in and below the modules, or for ``module:Type`` the operators of that type directly in them."""
    if pattern.endswith(CALL):
        return ModuleMatch(*with_arguments(loaded, *match_modules(loaded, pattern.partition(CALL)[0])))
    tree = modules_of(loaded)
    pick = _PICK.fullmatch(pattern)
    if not pick:
        return _nodes_below(tree, np.sort(_named_modules(tree, pattern)) if pattern.strip("/") else ints([]))
    _, nodes = tree.nodes.of_each(_named_modules(tree, pick["module"]))
    types = loaded.nodes.type
    nodes = np.sort(
        nodes[is_operator(loaded)[nodes] if pick["type"] == "*" else types.codes[nodes] == types.code(pick["type"])]
    )
    if pick["ordinal"]:
        wanted = int(pick["ordinal"])
        nodes = nodes[ordinals(loaded, nodes, wanted < 0) == (wanted if wanted >= 0 else ~wanted)]
    return ModuleMatch(ints(nodes), tree.of_node[nodes])


def operator_pattern(loaded: GraphData, node: int, in_every_repeat: bool = True) -> str:
    """Return the pattern that picks this operator, such as ``layers.*.moe:GroupedMatmul[0]``."""
    tree = modules_of(loaded)
    module = tree.of_node[node]
    path = tree.patterns[tree.pattern[module]] if in_every_repeat else tree.path[module]
    _, in_repeats = tree.nodes.of_each(tree.by_pattern.of(tree.pattern[module]))
    of_type = np.sort(in_repeats[loaded.nodes.type.codes[in_repeats] == loaded.nodes.type.codes[node]])
    ordinal = ordinals(loaded, of_type)
    suffix = f"[{ordinal[np.searchsorted(of_type, node)]}]" if ordinal.any() else ""
    return f"{path}:{loaded.nodes.type[node]}{suffix}"


def why_no_modules(loaded: GraphData) -> str:
    """Return a sentence for a graph without modules, and "" for any other."""
    if len(modules_of(loaded)) > 1:
        return ""
    if loaded.source.kind == InputKind.TORCHAIR and not loaded.has(MODULE_STACK).any():
        return NO_MODULE_PATHS
    return "This graph has no modules: no node has `nn_module_stack`, or a name with scopes such as `encoder/MatMul`."
