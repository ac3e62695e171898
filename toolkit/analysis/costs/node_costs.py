"""What each node costs, and where that figure comes from."""

from enum import IntEnum, auto
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from toolkit.analysis.costs.device import Device
from toolkit.analysis.costs.estimate import Estimate, estimate
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Array, Bools, Floats, Ints, filled, ints, lookup, mask_of, rows, run_starts
from toolkit.graph.column import Column
from toolkit.graph.data import GraphData
from toolkit.graph.layout import outermost
from toolkit.pipeline.partitions import fused_graphs


class CostSource(IntEnum):
    ESTIMATE = 0
    GRAPH = auto()
    PROFILE = auto()
    OVERRIDE = auto()


class Given(NamedTuple):
    """Costs for some nodes. `us` is NaN for the others; a node with no cores here keeps those that it had."""

    us: Floats
    cube: Ints
    vector: Ints

    @classmethod
    def durations(cls, us: Floats) -> "Given":
        return cls(us, filled(len(us), 0), filled(len(us), 0))


class Costs(NamedTuple):
    """One row per node. `us` is 0 in a branch that is not taken, and for the members of a fused node."""

    us: Floats
    cube: Ints
    vector: Ints
    source: Ints
    """A CostSource."""
    estimated: Bools
    """The cost rests on the estimate, also if `scale` has changed it since."""
    vague: Bools
    """The cost is an estimate from unknown or missing shapes."""
    runs: Bools
    """False in a branch that is not taken."""
    memory_us: Floats
    """How long the node's memory traffic alone would take. It is at most `us`."""
    start_us: Floats
    """The part of an estimated `us` that starts the cores after the first. It is 0 where `us` is not estimated."""
    on_cube: Bools
    """The node is a cube kernel. `cube` does not tell, as on some chips every kernel holds cube cores."""

    def replaced(self, given: Given, source: CostSource) -> "Costs":
        known = ~np.isnan(given.us)
        has_cores = known & ((given.cube > 0) | (given.vector > 0) | (source == CostSource.GRAPH))
        return self._replace(
            us=np.where(known, given.us, self.us),
            cube=np.where(has_cores, given.cube, self.cube),
            vector=np.where(has_cores, given.vector, self.vector),
            source=ints(np.where(known, source, self.source)),
            estimated=self.estimated & ~known,
            vague=self.vague & ~known,
            memory_us=np.fmin(self.memory_us, given.us),
            start_us=self.start_us * ~known,
            on_cube=np.where(has_cores, given.cube > 0, self.on_cube),
        )


# Labels and stream options leave the engine column itself in place, so their plans share one estimate.
_estimates: WeakKeyDictionary[Column, tuple[Column, Device, Estimate]] = WeakKeyDictionary()


def _cached_estimate(graph: GraphData, device: Device) -> Estimate:
    if not np.isnan(graph.nodes.cost_us).any():
        return Estimate(graph.nodes.cost_us, graph.nodes.cube, graph.nodes.vector, np.zeros(len(graph), np.bool_))
    cached = _estimates.get(graph.nodes.engine)
    if cached is None or cached[0] is not graph.nodes.tensors or cached[1] != device:
        cached = _estimates[graph.nodes.engine] = graph.nodes.tensors, device, estimate(graph, device)
    return cached[2]


def fused_into(graph: GraphData) -> Ints:
    """Return, per node, the super kernel or FFTS+ node that is launched in its place, or NONE."""
    return ints(lookup(graph.graphs.parent, outermost(graph, fused_graphs(graph)))[graph.nodes.graph])


def _with_members_folded(graph: GraphData, costs: Costs) -> Costs:
    """A fused node without a cost of its own lasts as long as all its members, on the most cores that any holds."""
    owner = fused_into(graph)
    members = rows(owner != NONE)
    if not len(members):
        return costs
    us = costs.us.copy()
    cube = costs.cube.copy()
    vector = costs.vector.copy()
    source = costs.source.copy()
    us[members] = 0
    for cores in (cube, vector):
        lacking = members[cores[owner[members]] == 0]
        np.maximum.at(cores, owner[lacking], cores[lacking])
    unpriced = (costs.source == CostSource.ESTIMATE) | ((costs.source == CostSource.GRAPH) & (costs.us == 0))
    members = members[unpriced[owner[members]] & (costs.us[members] > 0)]
    np.add.at(us, owner[members], costs.us[members])
    source[owner[members]] = CostSource.OVERRIDE
    np.minimum.at(source, owner[members], costs.source[members])  # no better than its least certain member
    vague = costs.vague | mask_of(owner[members[costs.vague[members]]], len(graph))
    estimated = source == CostSource.ESTIMATE
    memory_us = np.minimum(costs.memory_us, us)
    return Costs(us, cube, vector, source, estimated, vague, costs.runs, memory_us, costs.start_us, cube > 0)


def _nested_totals(graph: GraphData, per_node: Array) -> Floats:
    """Add up a value over each graph and all that is nested in it."""
    totals = np.bincount(graph.nodes.graph, per_node, len(graph.graphs.name)).tolist()
    for row, outer in reversed(list(enumerate(graph.outer_graph.tolist()))[1:]):
        totals[outer] += totals[row]
    return np.array(totals)


def _with_one_branch(graph: GraphData, costs: Costs) -> Costs:
    """Of each If or Case, count the branch with the most profiled time, or else the one with the most work."""
    branches = rows(lookup(graph.nodes.type.isin(optypes.IF | optypes.CASE), graph.graphs.parent, False))
    if not len(branches):
        return costs
    profiled = _nested_totals(graph, costs.us * (costs.source == CostSource.PROFILE))[branches]
    work = _nested_totals(graph, costs.us)[branches]
    ranked = branches[np.lexsort((-work, -profiled, graph.graphs.parent[branches]))]
    skipped = np.zeros(len(graph.graphs.name), np.bool_)
    skipped[ranked] = ~run_starts(graph.graphs.parent[ranked])
    runs = (outermost(graph, skipped) == NONE)[graph.nodes.graph]
    return costs._replace(
        us=costs.us * runs, memory_us=costs.memory_us * runs, start_us=costs.start_us * runs, runs=runs
    )


def node_costs(
    graph: GraphData,
    device: Device,
    profiled: Given | None = None,
    overrides: Given | None = None,
    factors: Floats | None = None,
) -> Costs:
    """An override beats the profile, which beats the node's own cost, which beats the estimate. `factors` scale."""
    us, cube, vector, vague = _cached_estimate(graph, device)
    everywhere = np.ones(len(graph), np.bool_)
    source = filled(len(graph), CostSource.ESTIMATE)
    costs = Costs(
        us, cube, vector, source, everywhere, vague, everywhere, graph.nodes.memory_us, np.zeros(len(graph)), cube > 0
    )
    costs = costs.replaced(Given(graph.nodes.cost_us, graph.nodes.cube, graph.nodes.vector), CostSource.GRAPH)
    for given, origin in ((profiled, CostSource.PROFILE), (overrides, CostSource.OVERRIDE)):
        if given is not None:
            costs = costs.replaced(given, origin)
    if len(graph.graphs.name) > 1:
        costs = _with_one_branch(graph, _with_members_folded(graph, costs))
    if factors is not None:
        scaled = costs.replaced(Given.durations(costs.us * factors), CostSource.OVERRIDE)
        costs = costs._replace(us=scaled.us, source=scaled.source, memory_us=scaled.memory_us)
    return costs
