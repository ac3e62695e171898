"""The tree of a model's modules."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from weakref import WeakKeyDictionary

import numpy as np

from toolkit.graph import optypes
from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Groups,
    Ints,
    Objects,
    arange,
    chain_ends,
    filled,
    first_by,
    group_by,
    ints,
    positions_in,
    rows,
)
from toolkit.graph.column import objects
from toolkit.graph.data import GraphData
from toolkit.graph.modules.paths import paths_of
from toolkit.graph.modules.repeats import Contents, repeat_names
from toolkit.graph.modules.wildcards import of_module_pattern

ROOT = 0
"""The model itself. Its path is empty."""
DEEPEST = 32
"""A scope below this many others counts as a part of its parent."""
_INSERTED_BY_GE = "trans_"
_PATTERNS_KEPT = 64


@dataclass(frozen=True, eq=False)
class ModuleTree:
    """One row per module, each followed by those inside it. Siblings stand in the order of their first nodes."""

    path: Objects
    """Such as ``layers.3.moe``. It begins with the parent's path."""
    parent: Ints
    end: Ints
    """The modules inside module m are the rows from m + 1 to just before ``end[m]``."""
    is_repeat: Bools
    """It is one of several siblings of a kind, as ``layers.3`` is. ``layers.3.moe`` only lies in a repeat."""
    pattern: Ints
    """A row of `patterns`."""
    patterns: Objects
    """The paths with a wildcard for each repeat, such as ``layers.*.moe``. Each is followed by those inside it."""
    python_class: Objects
    """Such as ``models.Moe``, or None."""
    of_node: Ints
    """Per node of the graph as loaded, the innermost module that holds it."""

    def __len__(self) -> int:
        return len(self.parent)

    @cached_property
    def row_of_path(self) -> dict[str, int]:
        return dict(zip(self.path.tolist(), range(len(self)), strict=True))

    @cached_property
    def row_of_dotted_path(self) -> dict[str, int]:
        return {path.replace("/", "."): row for path, row in self.row_of_path.items()}

    @cached_property
    def nodes(self) -> Groups:
        """The nodes directly in each module."""
        return group_by(self.of_node, len(self))

    @cached_property
    def by_pattern(self) -> Groups:
        return group_by(self.pattern, len(self.patterns))

    @cached_property
    def row_of_pattern(self) -> dict[str, int]:
        return dict(zip(self.patterns.tolist(), range(len(self.patterns)), strict=True))

    @cached_property
    def first_of_pattern(self) -> Ints:
        return first_by(self.pattern, arange(len(self)), len(self.patterns))

    @cached_property
    def fitting(self) -> Callable[[str], dict[int, tuple[str, ...]]]:
        """Gives the modules that fit a pattern, with the text of each wildcard. Every replan asks again."""
        paths = self.path.tolist()
        return lru_cache(_PATTERNS_KEPT)(lambda pattern: of_module_pattern(pattern).texts_by_row(paths))

    def enclosing(self, is_chosen: Bools) -> Ints:
        """Return, per module, the innermost chosen one that is it or holds it; NONE if there is none."""
        return chain_ends(np.where(is_chosen, arange(len(self)), self.parent))

    def totals(self, own: Array) -> Array:
        """Add to each module's own figure those of the modules inside it."""
        running = np.concatenate([[0], np.cumsum(own)])
        return np.asarray(running[self.end] - running[:-1])


def is_operator(graph: GraphData) -> Bools:
    """Mark the nodes that the model's source computes with: all but inputs, constants, outputs and GE's events."""
    return ~graph.nodes.type.isin(optypes.INPUT | optypes.SEND | optypes.RECV | {optypes.NET_OUTPUT})


def _grown(paths: list[tuple[str, ...]]) -> tuple[list[dict[str, int]], Ints]:
    """Return the children of each module by their last part, and the module of each path."""
    children: list[dict[str, int]] = [{}]
    module_of_path = []
    for path in paths:
        module = ROOT
        for part in path[:DEEPEST]:
            module = children[module].setdefault(part, len(children))
            if module == len(children):
                children.append({})
        module_of_path.append(module)
    return children, ints(module_of_path)


def _walk(children: list[dict[str, int]]) -> tuple[Ints, list[str], list[str], Ints]:
    """Go through the modules, parents first. Return their order, and in it their parts, paths and parents."""
    order: list[int] = []
    parts: list[str] = []
    paths: list[str] = []
    parents: list[int] = []
    pending = [(ROOT, "", "", NONE)]
    while pending:
        module, part, path, parent = pending.pop()
        pending += [(child, own, path + own, len(order)) for own, child in reversed(children[module].items())]
        order.append(module)
        parts.append(part)
        paths.append(path)
        parents.append(parent)
    return ints(order), parts, paths, ints(parents)


def _ends(parent: Ints) -> Ints:
    end = list(range(1, len(parent) + 1))
    for module, outer in zip(range(len(parent) - 1, ROOT, -1), parent[:ROOT:-1].tolist(), strict=True):
        end[outer] = max(end[outer], end[module])
    return ints(end)


def _with_adopted_nodes(graph: GraphData, of_node: Ints) -> Ints:
    """A conversion that GE inserted belongs to its first reader, and a subgraph's bare nodes to its owner."""
    giver = arange(len(graph))
    bare = rows((of_node == ROOT) & (graph.nodes.graph != 0))
    giver[bare] = graph.graphs.parent[graph.nodes.graph[bare]]
    of_node = of_node[chain_ends(giver)]

    names = graph.nodes.name
    is_inserted = (names.codes >= np.searchsorted(names.values, _INSERTED_BY_GE)) & (of_node == ROOT)
    is_inserted &= names.codes < np.searchsorted(names.values, _INSERTED_BY_GE + "\U0010ffff")
    edges = graph.edges
    reads = edges.take(is_inserted[edges.src] & ~edges.is_control & (edges.dst > edges.src))
    reader = first_by(reads.src, reads.dst, len(graph))
    return of_node[chain_ends(np.where(reader == NONE, arange(len(graph)), reader))]


def _patterns(parts: list[str], parent: Ints, contents: Contents) -> tuple[Ints, list[str], Bools]:
    """Return each module's pattern, the patterns, and which modules are repeats."""
    below = defaultdict(list)
    for module, outer in enumerate(parent.tolist()):
        below[outer].append(module)
    pattern = filled(len(parts))
    is_repeat = np.zeros(len(parts), np.bool_)
    patterns: list[str] = []
    pending = [("", [ROOT])]
    while pending:
        text, modules = pending.pop()
        pattern[modules] = len(patterns)
        patterns.append(text)
        children = defaultdict(list)
        for module in modules:
            for child in below.get(module, ()):
                children[parts[child]].append(child)
        common = repeat_names(children, contents) if len(children) > 1 else {}
        is_repeat[[child for part in common for child in children[part]]] = True
        merged: dict[str, list[int]] = defaultdict(list)
        for part, named in children.items():
            merged[common.get(part, part)] += named
        pending += [(text + part, named) for part, named in reversed(merged.items())]
    return pattern, patterns, is_repeat


def _tree_of(graph: GraphData) -> ModuleTree:
    path_of_node, distinct_paths, classes = paths_of(graph)
    children, module_of_path = _grown(distinct_paths)
    order, parts, paths, parent = _walk(children)
    end = _ends(parent)
    of_node = _with_adopted_nodes(graph, positions_in(order, len(order))[module_of_path][path_of_node])
    start, operators = group_by(of_node, len(order), rows(is_operator(graph)))
    python_class = objects([classes.get(path) for path in paths])
    contents = Contents(graph.nodes.type.codes[operators], start[:-1], start[end], python_class.tolist())
    pattern, patterns, is_repeat = _patterns(parts, parent, contents)
    return ModuleTree(objects(paths), parent, end, is_repeat, pattern, objects(patterns), python_class, of_node)


_TREES: WeakKeyDictionary[GraphData, ModuleTree] = WeakKeyDictionary()


def modules_of(loaded: GraphData) -> ModuleTree:
    """Return the modules of a graph as it was loaded. They are worked out once."""
    if loaded not in _TREES:
        _TREES[loaded] = _tree_of(loaded)
    return _TREES[loaded]
