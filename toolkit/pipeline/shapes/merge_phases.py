"""The merge phases that turn marked nodes into static and dynamic clusters."""

from collections.abc import Callable

import numpy as np

from toolkit.errors import PlanError
from toolkit.graph import optypes
from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Ints,
    classes,
    filled,
    first_by,
    ints,
    is_among,
    mask_of,
    rows,
    run_starts,
    sort_order,
)
from toolkit.graph.data import GraphData
from toolkit.pipeline.clusters import merging
from toolkit.pipeline.clusters.cluster_graph import ClusterGraph
from toolkit.pipeline.clusters.merging import DYNAMIC, INPUT, PREDECESSORS, STATIC
from toolkit.schedule.data import Decisions
from toolkit.schedule.rules import ShapeRule

SizeTest = Callable[[Array], Bools]


def cluster_kinds(graph: GraphData, unknown: Bools) -> Ints:
    kind = graph.nodes.type
    kinds = ints(np.where(unknown, DYNAMIC, STATIC))
    kinds[kind.equals(optypes.CALL) & graph.has("_stage_level")] = merging.STAGE
    kinds[kind.equals(optypes.NET_OUTPUT)] = merging.NET_OUTPUT
    kinds[kind.isin(optypes.CONST) & graph.is_source] = INPUT
    kinds[kind.isin(optypes.DATA) & ~mask_of(graph.edges.dst[~graph.edges.is_control], len(graph))] = merging.DATA
    return kinds


class ShapeClusters(ClusterGraph):
    """Merges the chosen nodes, and records in `why` each node that a phase makes dynamic."""

    def __init__(self, graph: GraphData, chosen: Bools, unknown: Bools, why: Decisions) -> None:
        super().__init__(graph, chosen, cluster_kinds(graph, unknown))
        self.graph = graph
        self.why = why
        self.owner = graph.nodes.graph[self.node]
        self.marked = self.dynamic = self.clusters["kind"] == DYNAMIC
        is_reference = graph.nodes.type.isin(optypes.VARIABLE) & graph.flag("ref_var_src_var_name")
        self.is_reference = is_reference[self.node]

    def _record(self, rule: ShapeRule) -> None:
        root = self.root_of_all()
        dynamic = self.clusters["kind"][root] == DYNAMIC
        turned = rows(dynamic & ~self.dynamic)
        marked = rows(self.marked)
        cause = first_by(root[marked], self.node[marked], len(root))[root[turned]]
        self.why.set(self.node[turned], rule, NONE if rule == ShapeRule.TOO_SMALL else cause)
        self.dynamic = dynamic

    def ranked(self) -> Ints:
        ranked = super().ranked()
        if len(ranked) < np.count_nonzero(self.is_root):
            roots = self.roots()
            stuck = roots[~mask_of(ranked, len(self.node))[roots]]
            name = self.graph.nodes.name[self.node[stuck[0]]]
            raise PlanError(
                f"{self.graph.place}: the known-shape and unknown-shape subgraphs form a cycle near node {name!r}. The "
                "graph's control-flow groups or variable references do not fit the stable sort. Choose another "
                "`topo_sort`."
            )
        return ranked

    def _sweep(self, kind: int, along_paths: bool) -> None:
        merging.merge_by_shape(self.state, self.ranked(), kind, along_paths, self.is_reference)

    def _absorb_into_first(self, roots: Ints, group: Ints) -> None:
        of_row, first = classes(group)
        later = first[of_row] != np.arange(len(roots))
        self.merge(roots[first[of_row]][later], roots[later], merging.MERGE)

    def _merge_constants(self) -> None:
        roots = self.roots()
        roots = roots[self.clusters["kind"][roots] == INPUT]
        self._absorb_into_first(roots, self.owner[roots])
        # Nothing precedes the constants, so any level below all others is right.
        self.clusters["level"][self.root_of_all()[roots]] = -(2**29)

    def merge_control_flow_groups(self) -> None:
        grouped = rows(self.graph.has("_control_flow_group")[self.node])
        grouped = grouped[is_among(self.clusters["kind"][grouped], (STATIC, DYNAMIC))]
        if len(grouped):
            group = np.unique(self.graph.number("_control_flow_group")[self.node[grouped]], return_inverse=True)[1]
            order = sort_order(group, self.owner[grouped])
            grouped = grouped[order]
            later = ~run_starts(group[order], self.owner[grouped])
            self.merge(grouped[later], np.roll(grouped, 1)[later], merging.PATH_MERGE)
            self._record(ShapeRule.CONTROL_FLOW_GROUP)

    def merge_along_edges(self, is_too_small: SizeTest) -> None:
        self._sweep(DYNAMIC, along_paths=True)
        self._record(ShapeRule.BETWEEN_DYNAMIC)
        self._sweep(STATIC, along_paths=False)
        if self.is_reference.any():
            self._record(ShapeRule.REF_VARIABLE)
        self._merge_constants()
        roots = self.roots()
        static = roots[self.clusters["kind"][roots] == STATIC]
        small = static[is_too_small(self.clusters["members"][static])]
        if len(small):
            self.clusters["kind"][small] = DYNAMIC
            self._record(ShapeRule.TOO_SMALL)
        self._sweep(DYNAMIC, along_paths=False)

    def merge_along_list(self, is_too_small: SizeTest) -> None:
        """The stable merge: runs of one kind in list order, whatever the edges."""
        roots = self.roots()
        kinds = self.clusters["kind"]
        roots = roots[is_among(kinds[roots], (STATIC, DYNAMIC))]
        alone = (self.clusters["members"][roots] == 1) & (self.degree(roots, PREDECESSORS) == 1)
        references = roots[self.is_reference[roots] & alone]
        writers = self.neighbours(references, PREDECESSORS).items
        framed = is_among(kinds[writers], (INPUT, STATIC, DYNAMIC))
        references = references[framed]
        writers = writers[framed]
        roots = roots[~mask_of(references, len(self.node))[roots]]

        run = np.cumsum(run_starts(self.owner[roots], kinds[roots]))
        length = np.bincount(run)[run]
        ends_graph = np.roll(run_starts(self.owner[roots]), -1)
        kinds[roots[is_too_small(length) & ~(ends_graph & (length == 1))]] = DYNAMIC
        self._record(ShapeRule.TOO_SMALL)
        self._absorb_into_first(roots, ints(np.cumsum(run_starts(self.owner[roots], kinds[roots]))))
        self.merge(writers, references, merging.MERGE)
        self._record(ShapeRule.REF_VARIABLE)
        self._merge_constants()
        self.ranked()

    def split_stacks(self) -> Bools:
        """Mark the stack operators whose handle is used by both static and dynamic clusters."""
        graph = self.graph
        is_stack = graph.nodes.type.isin({"Stack", "StackPush", "StackPop", "StackClose"})
        stacks = rows((is_stack & graph.has("_data_flow_handle"))[self.node])
        handle = graph.number("_data_flow_handle")[self.node[stacks]] if len(stacks) else filled(0)
        split = np.intersect1d(handle[self.dynamic[stacks]], handle[~self.dynamic[stacks]])
        return mask_of(self.node[stacks[np.isin(handle, split)]], len(graph))
