"""A plan as folds within folds: its modules, their repeats, and where those are too many or missing, its structure.

A fold is divided when it is first opened, so the cost of a look depends on what is looked at.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import networkx as nx
import numpy as np

from toolkit.errors import GraphError, OptionError, did_you_mean
from toolkit.graph import optypes
from toolkit.graph.arrays import (
    NONE,
    Array,
    Groups,
    Ints,
    arange,
    classes,
    first_by,
    group_by,
    ints,
    lookup,
    mask_of,
    positions_in,
    rows,
)
from toolkit.graph.modules.matching import match_modules, why_no_modules
from toolkit.graph.modules.tree import ROOT
from toolkit.schedule.data import Schedule
from toolkit.views.pictures import plan_boxes, structure
from toolkit.words import counted

MOST_PARTS = 40
"""A fold with more modules and nodes than this is divided by its structure."""
MOST_REPEATS = 64
_MOST_INPUTS = 16
"""A model with more inputs has its weights among them, and they are left out as constants are."""
_TYPES_NAMED = 3
_BRIEF = 16


@dataclass(frozen=True, eq=False)
class Fold:
    name: str
    """In full, such as ``layers.3.moe``, ``layers.*`` or ``conv1 … pool2``."""
    title: str
    """The name within the enclosing module."""
    nodes: Ints = field(repr=False)
    """The visible ones, in order."""
    divide: Callable[[], list[Fold]] = field(repr=False)
    repeats: int = 1
    about: str = ""
    """A module's Python class; the main operator types of any other fold."""
    is_module: bool = False
    """Its name is a path or a pattern that options take."""

    @cached_property
    def parts(self) -> list[Fold]:
        """The folds directly inside it, of two nodes or more. Its other nodes stand alone."""
        parts = [part for part in self.divide() if len(part.nodes) > 1]
        return parts[0].parts if parts and len(parts[0].nodes) == len(self.nodes) else parts

    @property
    def label(self) -> str:
        return f"{self.title} × {self.repeats:,}" if self.repeats > 1 else self.title

    @property
    def box_count(self) -> int:
        """How many boxes it opens into."""
        return len(self.nodes) - sum(len(part.nodes) - 1 for part in self.parts)

    def holds(self, nodes: Array) -> bool:
        places = np.searchsorted(self.nodes, nodes).clip(max=len(self.nodes) - 1)
        return bool((self.nodes[places] == nodes).all())


Way = tuple[Fold, ...]
"""The whole model, and then each fold in the one before it."""


class _Items(NamedTuple):
    """Nodes gathered into a row of items, in the order of their first nodes."""

    nodes: Ints
    of_node: Ints
    first: Ints
    """Per item, the place of its first node in `nodes`."""

    @classmethod
    def by(cls, nodes: Ints, keys: Array) -> _Items:
        return cls(nodes, *classes(keys))

    @property
    def groups(self) -> Groups:
        start, places = group_by(self.of_node, len(self.first))
        return Groups(start, self.nodes[places])

    def between(self, start: int, end: int) -> _Items:
        inside = (self.of_node >= start) & (self.of_node < end)
        return _Items.by(self.nodes[inside], self.of_node[inside])


def _within(name: str, outer: str) -> str:
    return name.removeprefix(outer).lstrip("./") or name


def _brief(name: str) -> str:
    """A scoped name differs from others at its end, and a fused one at its start."""
    return name if len(name) <= _BRIEF else name.rpartition("/")[2][:_BRIEF]


def _round_size(count: int) -> int:
    """Return how many repeats to put in each range: 10, 50, 100, 500 and so on."""
    size = 10
    while count > size * MOST_REPEATS:
        size *= 5 if str(size).startswith("1") else 2
    return size


class Outline:
    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self._tree = schedule.modules
        graph = schedule.graph
        scene = plan_boxes.scene_of(schedule, hides_inputs=len(graph.inputs) > _MOST_INPUTS)
        self.scene = plan_boxes.without_calls(schedule, scene)
        links = self.scene.links
        self._links = links.take(self.scene.visible[links.src] & self.scene.visible[links.dst])
        self._reader = first_by(self._links.src, self._links.dst, len(graph))
        # A weight that is shown, as it has an event, stands with its first reader.
        is_weight = graph.is_input & (schedule.module == ROOT) & (self._reader != NONE)
        if len(graph.inputs) <= _MOST_INPUTS:
            is_weight &= ~graph.nodes.type.isin(optypes.DATA)
        self._module = ints(np.where(is_weight, schedule.module[self._reader], schedule.module))
        self._children = group_by(self._tree.parent, len(self._tree), arange(len(self._tree))[1:])
        nodes = rows(self.scene.visible)
        self.root = Fold("", graph.name, nodes, partial(self._divide, ROOT, nodes))

    def way_to(self, nodes: Array) -> Way:
        """Return the folds that hold all these nodes. Hidden nodes count only if all are, by a visible neighbour."""
        shown = nodes[self.scene.visible[nodes]]
        if not len(shown):
            graph = self.schedule.graph
            shown = np.concatenate([graph.outgoing.of(int(nodes[0])), graph.incoming.of(int(nodes[0]))])
            shown = shown[self.scene.visible[shown]][:1]
        way = [self.root]
        while len(shown) and (inner := next((part for part in way[-1].parts if part.holds(shown)), None)):
            way.append(inner)
        return tuple(way)

    @property
    def overview(self) -> Way:
        """Open what would else be nearly the only box, unless it is the repeats that the model is made of."""
        way = [self.root]
        boxes = self.root.box_count
        while way[-1].parts:
            largest = max(way[-1].parts, key=lambda part: len(part.nodes))
            is_most = len(largest.nodes) > 0.7 * len(self.root.nodes)
            has_room = boxes + largest.box_count <= MOST_PARTS
            if not is_most or not (boxes <= 3 or (has_room and largest.repeats == 1)):
                break
            way.append(largest)
            boxes += largest.box_count - 1
        return tuple(way)

    def following(self, way: Way, was: Schedule) -> Way:
        """Return the way that corresponds to one in another plan of the same graph."""
        if len(way) == 1:
            return (self.root,)
        nodes = way[-1].nodes
        nodes = self.schedule.graph.nodes_from(was.graph.nodes.origin[nodes[len(nodes) // 2 :]])
        nodes = nodes[nodes != NONE]
        new = self.way_to(nodes[:1]) if len(nodes) else self.overview
        names = [fold.name for fold in new]
        return new[: names.index(way[-1].name) + 1 if way[-1].name in names else len(way)]

    def fold_of(self, name: str, nodes: Ints) -> Fold:
        """Make a fold of any nodes, such as those that a pattern names."""
        shown = nodes[self.scene.visible[nodes]]
        shown = shown if len(shown) else nodes
        return Fold(name, name, shown, partial(self._divide, self._common_module(shown), shown), is_module=True)

    def _child(self, module: int, nodes: Ints) -> Ints:
        """Return the child of the module that holds each node, or NONE for the module's own nodes."""
        children = self._children.of(module)
        return ints(lookup(children, np.searchsorted(children, self._module[nodes], side="right") - 1))

    def _common_module(self, nodes: Ints) -> int:
        modules = self._module[nodes]
        module = int(modules.min())
        last = modules.max()
        while self._tree.end[module] <= last:
            module = int(self._tree.parent[module])
        return module

    def _item_links(self, items: _Items) -> tuple[Ints, Ints]:
        item = lookup(items.of_node, positions_in(items.nodes, len(self._module)))
        src = item[self._links.src]
        dst = item[self._links.dst]
        joins = (src != NONE) & (dst != NONE) & (src != dst)
        return src[joins], dst[joins]

    def _families(self, items: _Items, child: Ints) -> Ints:
        """Return, per item, the pattern of the repeats that it is folded with, or NONE.

        Repeats that alternate with other modules, as a DenseNet's blocks do, stay apart while there is room: one box
        would both feed those modules and read them.
        """
        tree = self._tree
        family = ints(np.where(lookup(tree.is_repeat, child, False), tree.pattern[child], NONE))
        if len(family) > MOST_PARTS:
            return family
        src, dst = self._item_links(items)
        distinct = classes(src, dst).first
        flow = nx.DiGraph(zip(src[distinct].tolist(), dst[distinct].tolist(), strict=True))
        flow.add_nodes_from(range(len(family)))
        for pattern in np.unique(family[family != NONE]).tolist():
            members = set(rows(family == pattern).tolist())
            after = set().union(*(nx.descendants(flow, member) for member in members))
            before = set().union(*(nx.ancestors(flow, member) for member in members))
            if after & before - members:
                family[family == pattern] = NONE
        return family

    def _divide(self, module: int, nodes: Ints) -> list[Fold]:
        if len(nodes) < 2:
            return []
        child = self._child(module, nodes)
        alone = len(self._tree) + arange(len(nodes))
        items = _Items.by(nodes, np.where(child == NONE, alone, child))
        family = self._families(items, child[items.first])[items.of_node]
        items = _Items.by(nodes, np.where(family == NONE, items.of_node, len(items.first) + family))
        if len(items.first) > MOST_PARTS:
            return self._by_structure(module, items)
        groups = items.groups
        return [self._named(module, groups.of(item)) for item in rows(groups.sizes > 1).tolist()]

    def _named(self, outer: int, nodes: Ints) -> Fold:
        """Make the fold of one module or of one kind of repeats. A module that only wraps another is skipped."""
        tree = self._tree
        module = self._common_module(nodes)
        child = self._child(module, nodes)
        path = tree.path[module]
        if lookup(tree.is_repeat, child, False).all() and (tree.pattern[child] == tree.pattern[child[0]]).all():
            pattern = path + tree.patterns[tree.pattern[child[0]]].removeprefix(tree.patterns[tree.pattern[module]])
            items = _Items.by(nodes, child)
            about = self._python_class(int(child[0]))
            title = _within(pattern, tree.path[outer])
            return replace(self._repeats(pattern, title, about, items, outer, self._named), is_module=True)
        divide = partial(self._divide, module, nodes)
        return Fold(path, _within(path, tree.path[outer]), nodes, divide, 1, self._python_class(module), True)

    def _python_class(self, module: int) -> str:
        return str(self._tree.python_class[module] or "").rpartition(".")[2]

    def _repeats(
        self, name: str, title: str, about: str, items: _Items, outer: int, fold_of_one: Callable[[int, Ints], Fold]
    ) -> Fold:
        count = len(items.first)

        def range_of(start: int) -> Fold:
            some = items.between(start, start + _round_size(count))
            groups = some.groups
            if len(some.first) == 1:
                return fold_of_one(outer, some.nodes)
            ends = [fold_of_one(outer, groups.of(end)) for end in (0, len(some.first) - 1)]
            name = f"{ends[0].name.partition(' … ')[0]} … {ends[1].name.rpartition(' … ')[2]}"
            title = f"{ends[0].title.partition(' … ')[0]} … {ends[1].title.rpartition(' … ')[2]}"
            return self._repeats(name, title, about, some, outer, fold_of_one)

        def divide() -> list[Fold]:
            if count > MOST_REPEATS:
                return [range_of(start) for start in range(0, count, _round_size(count))]
            groups = items.groups
            return [fold_of_one(outer, groups.of(item)) for item in rows(groups.sizes > 1).tolist()]

        return Fold(name, title, items.nodes, divide, count, about)

    @cached_property
    def _kind(self) -> Array:
        """Per node, a number that is equal for equal types and shapes, and that sums of others do not give."""
        graph = self.schedule.graph
        output = graph.tensors_at(arange(len(graph)), np.zeros(len(graph), np.int32))
        numbers: dict[tuple[int, ...], int] = {}
        shape = output.map(lambda tensor: numbers.setdefault(tensor.shape, len(numbers)), NONE, np.int32)
        kind, first = classes(graph.nodes.type.codes, shape)
        return np.random.default_rng(0).integers(2**31, size=len(first))[kind]

    def _by_structure(self, module: int, items: _Items) -> list[Fold]:
        count = len(items.first)
        kinds = np.bincount(items.of_node, self._kind[items.nodes], count).astype(np.int64)
        folds = []
        for start, end, repeats in structure.divide(kinds, structure.widths(count, *self._item_links(items))):
            piece = items.between(start, end)
            if repeats == 1:
                folds.append(
                    self._named(module, piece.nodes) if end - start == 1 else self._stretch(module, piece.nodes)
                )
                continue
            blocks = _Items.by(piece.nodes, piece.of_node // ((end - start) // repeats))
            whole = self._stretch(module, piece.nodes)
            size = len(piece.nodes) // repeats
            title = whole.about if size == 1 else f"block of {counted(size, 'node')}"
            about = "" if size == 1 else whole.about
            folds.append(self._repeats(whole.name, title, about, blocks, module, partial(self._block, blocks)))
        return folds

    def _block(self, blocks: _Items, module: int, nodes: Ints) -> Fold:
        number = blocks.of_node[np.searchsorted(blocks.nodes, nodes[0])]
        return replace(self._stretch(module, nodes), title=f"block {number}")

    def _stretch(self, module: int, nodes: Ints) -> Fold:
        """Make a fold that has no name of its own. It is called after its first and last module or node."""
        ends = nodes[[0, -1]]
        names = [
            name if child == NONE else self._tree.path[child]
            for name, child in zip(self.schedule.names.of(ends), self._child(module, ends).tolist(), strict=True)
        ]
        title = " … ".join(_brief(_within(name, self._tree.path[module])) for name in names)
        types = self.schedule.graph.nodes.type
        counts = np.bincount(types.codes[nodes])
        commonest = np.argsort(-counts, kind="stable")[: min(_TYPES_NAMED, np.count_nonzero(counts))]
        about = ", ".join(types.values[commonest])
        return Fold(" … ".join(names), title, nodes, partial(self._divide, module, nodes), about=about)


def outline_of(schedule: Schedule) -> Outline:
    return schedule.derived(Outline)


def nodes_of_module(schedule: Schedule, module: str) -> Ints:
    """Return the plan's nodes in the modules that a path or a pattern names."""
    loaded = schedule.input
    if not isinstance(module, str) or not module:
        raise OptionError(f"module={module!r:.60}: must be a module's path, such as 'layers.3', or a pattern.")
    named = mask_of(match_modules(loaded, module).nodes, len(loaded))
    if not named.any():
        hint = why_no_modules(loaded) or did_you_mean(module, schedule.modules.path[1:].tolist()).strip()
        raise GraphError(f"{loaded.place}: no module is named {module!r}. {hint or '`graph.modules` lists them.'}")
    nodes = rows(lookup(named, schedule.input_of_node, False))
    if not len(nodes):  # all its operators are members of kernels that are named after other modules
        nodes = ints(np.unique(schedule.node_of_input[named]))
    if not (nodes != NONE).any():
        raise GraphError(f"{loaded.place}: no node of the module {module!r} is left in the plan. See `plan.rewrites`.")
    return nodes[nodes != NONE]
