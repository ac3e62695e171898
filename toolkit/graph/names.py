"""How users name nodes: a name that several graphs of a model share is written ``<graph>::<name>``."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from toolkit.errors import GraphError, did_you_mean
from toolkit.graph.arrays import NONE, Array, Groups, Ints, Objects, group_by, ints, rows
from toolkit.graph.attributes import ORIGINAL_NAMES
from toolkit.graph.data import GraphData

SEPARATOR = "::"


class NodeNames:
    """Translates between node ids and the names that views show."""

    def __init__(self, graph: GraphData) -> None:
        self.graph = graph

    @cached_property
    def _by_name(self) -> Groups:
        name = self.graph.nodes.name
        return group_by(name.codes, len(name.values))

    @cached_property
    def shown(self) -> Objects:
        """The name of every node."""
        return self.of(np.arange(len(self.graph)))

    def of(self, nodes: Array) -> Objects:
        """Return the names of these nodes; None for NONE."""
        name, graph_names = self.graph.nodes.name.take(nodes), self.graph.graphs.name
        names = name.decode()
        if len(graph_names) > 1:
            for row in rows(name.present & (self._by_name.sizes[name.codes] > 1)).tolist():
                names[row] = f"{graph_names[self.graph.nodes.graph[nodes[row]]]}{SEPARATOR}{names[row]}"
        return names

    def _named(self, bare_name: str) -> Ints:
        code = self.graph.nodes.name.code(bare_name)
        return np.empty(0, np.int32) if code == NONE else self._by_name.of(code)

    def get(self, name: str) -> int:
        """Return the node with this name, or NONE. A bare name that several graphs share is refused."""
        namesakes = self._named(name)
        if len(namesakes) > 1:
            choices = ", ".join(map(repr, self.shown[namesakes[:5]]))
            raise GraphError(f"{self.graph.place}: {name!r} is ambiguous. Write one of {choices}.")
        if len(namesakes):
            return int(namesakes[0])
        cut = name.find(SEPARATOR)
        while cut >= 0:
            for node in self._named(name[cut + len(SEPARATOR) :]).tolist():
                if self.graph.graphs.name[self.graph.nodes.graph[node]] == name[:cut]:
                    return int(node)
            cut = name.find(SEPARATOR, cut + 1)
        return NONE

    @cached_property
    def _by_shown_name(self) -> dict[str, int]:
        return dict(zip(self.shown.tolist(), range(len(self.shown)), strict=True))

    def get_each(self, names: Sequence[str]) -> Ints:
        """Return the node with each name, or NONE."""
        # An index of all names pays only if many are asked for.
        index = self._by_shown_name if len(names) * 50 > len(self.graph) else {}
        return ints([index[name] if name in index else self.get(name) for name in names])

    @cached_property
    def _by_original_name(self) -> dict[str, int]:
        originals = self.graph.attr(ORIGINAL_NAMES)
        return {name: node for node in rows(originals.where())[::-1].tolist() for name in originals[node]}

    def fused_into(self, name: str) -> int:
        """Return the first node that has this name among its original operators, or NONE."""
        return self._by_original_name.get(name, NONE)

    def find(self, name: str) -> int:
        """Return the node with this name, or the kernel with such a member, or raise with suggestions."""
        node = self.get(name) if isinstance(name, str) else NONE
        if node == NONE and isinstance(name, str):
            node = self.fused_into(name)
        if node == NONE:
            hint = did_you_mean(str(name), dict.fromkeys([*self.shown, *self._by_original_name]))
            raise GraphError(f"{self.graph.place}: no node is named {name!r}.{hint}")
        return node
