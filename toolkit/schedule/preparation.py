"""What the preparation did to a graph, and how the nodes of a plan descend from those of the input."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import NONE, Bools, Ints, arange, filled, ints, last_by, lookup, mask_of, rows, sort_order
from toolkit.graph.attributes import CORE_LIMITS, SUPER_KERNEL_OPTIONS, SUPER_KERNEL_SCOPE, USER_LABEL
from toolkit.graph.column import Column, Text
from toolkit.graph.data import GraphData
from toolkit.schedule.rules import PrepareRule

USER_SCOPES = (USER_LABEL, *CORE_LIMITS, SUPER_KERNEL_SCOPE, SUPER_KERNEL_OPTIONS)
FUSIONS = (PrepareRule.ABSORBED, PrepareRule.TAIL, PrepareRule.CHAIN)


class Inserted(NamedTuple):
    """One row per node that the preparation made."""

    name: Text
    rule: Ints
    reader: Ints
    """The input's node whose label and core limits it takes, or NONE."""


class Members(NamedTuple):
    """One row per member of a fused kernel: kernel after kernel, and the one that names the kernel first."""

    kernel: Ints
    """A node of the plan. Its first inputs are those of its first member, and its outputs those of its last."""
    node: Ints
    """A node of the input."""
    type: Text
    output: Column
    """The member's first output, as it would be stored. That of an ABSORBED member is as the model has it."""
    rule: Ints
    """KEPT for the first member. An ABSORBED member has become part of the weights, and does no work of its own."""

    @classmethod
    def none(cls) -> Members:
        return cls(filled(0), filled(0), Text.absent(0), Column.absent(0), filled(0))


@dataclass(frozen=True, eq=False)
class Preparation:
    """The arrays have one row per node of the input, and node ids are the input's."""

    written: GraphData
    """The input, with the labels and core limits of the call on its nodes."""
    rule: Ints
    """A PrepareRule."""
    cause: Ints
    """For a fused node, the first member of its kernel. For a Transpose that became a flag, its first reader."""
    survives: Bools
    """The prepared graph has a node of this name."""
    type: Text
    """GE's operator type, before any folding."""
    output: Column
    position: Ints
    """In a topological order."""
    inserted: Inserted
    transposes: tuple[Ints, Ints]
    """Each Transpose that became a flag, with each of its readers."""
    kept_apart: tuple[Ints, Ints]
    """Each producer and reader that would be fused if their labels, core limits and super-kernel scopes agreed."""
    chains: bool | None
    """Whether chains of element-wise operators are fused; None if that is not up to this preparation."""

    @cached_property
    def is_fused(self) -> Bools:
        """The members of a kernel other than the first."""
        return np.isin(self.rule, FUSIONS)

    @cached_property
    def first_member(self) -> Ints:
        """The node that gives its name to what a node became; NONE for one that is gone."""
        return ints(np.where(self.is_fused, self.cause, np.where(self.survives, arange(len(self.rule)), NONE)))

    @cached_property
    def fused_nodes(self) -> Ints:
        """All members of fused kernels, kernel after kernel."""
        members = rows(self.is_fused | mask_of(self.cause[self.is_fused], len(self.rule)))
        return members[sort_order(self.first_member[members], self.is_fused[members], self.position[members])]

    def nodes_in(self, graph: GraphData) -> Ints:
        """Return the node of a later graph that each node of the input has become a part of, or NONE."""
        return graph.nodes_from(lookup(self.written.nodes.origin, self.first_member))

    def inserted_rows(self, graph: GraphData) -> Ints:
        """Return, per node of a later graph, its row in `inserted`, or NONE."""
        row = filled(len(graph))
        made = rows(graph.nodes.origin == NONE)
        if len(made) and len(self.inserted.rule):
            row_of_name = dict(zip(self.inserted.name.decode().tolist(), range(len(self.inserted.rule)), strict=True))
            row[made] = [row_of_name.get(name, NONE) for name in graph.nodes.name.take(made).decode().tolist()]
        return row

    def with_scopes(self, graph: GraphData, names: Iterable[str] = USER_SCOPES) -> GraphData:
        """Give the nodes of a later graph these attributes of their members, and inserted nodes their reader's."""
        written = self.written
        names = [name for name in names if name in written.nodes.attrs]
        if not names:
            return graph
        reader = lookup(self.inserted.reader, self.inserted_rows(graph))
        source = np.where(graph.nodes.origin == NONE, reader, written.nodes_from(graph.nodes.origin))
        heirs = rows(source != NONE)
        kernel = np.where(self.is_fused, self.cause, arange(len(written)))
        columns = {}
        for name in names:
            holders = rows(written.attr(name).where(str))
            giver = last_by(kernel[holders], holders, len(written))[kernel[source[heirs]]]
            columns[name] = graph.attr(name).assigned(heirs, written.attr(name).take(giver))
        return graph.with_attrs(columns)

    def members_in(self, graph: GraphData) -> Members:
        kernel = self.nodes_in(graph)
        nodes = self.fused_nodes[kernel[self.fused_nodes] != NONE]
        return Members(kernel[nodes], nodes, self.type.take(nodes), self.output.take(nodes), self.rule[nodes])
