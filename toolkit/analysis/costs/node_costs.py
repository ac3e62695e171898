"""What each node costs, and where that figure comes from."""

from __future__ import annotations

from enum import IntEnum, auto
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from toolkit.analysis.costs.calibration import Calibration
from toolkit.analysis.costs.cores import held_cores
from toolkit.analysis.costs.device import Device
from toolkit.analysis.costs.estimate import Times
from toolkit.analysis.costs.families import CUBE_FAMILIES, families
from toolkit.analysis.costs.model import Calibrated, CostModel, Given
from toolkit.analysis.costs.work import Assumed
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Array, Bools, Floats, Ints, filled, ints, lookup, mask_of, rows, run_starts
from toolkit.graph.attributes import CORE_LIMITS
from toolkit.graph.column import Column
from toolkit.graph.data import GraphData
from toolkit.graph.layout import outermost
from toolkit.graph.super_kernels import fused_into
from toolkit.schedule.data import Schedule

_TIMES = ("us", *Times._fields)


class CostSource(IntEnum):
    ESTIMATE = 0
    GRAPH = auto()
    PROFILE = auto()
    OVERRIDE = auto()


class Costs(NamedTuple):
    """One row per node. `us` is 0 in a branch that is not taken, and for the members of a fused node."""

    us: Floats
    cube: Ints
    vector: Ints
    source: Ints
    """A CostSource."""
    estimated: Bools
    """The cost rests on the estimate, also if `scale` has changed it since."""
    runs: Bools
    """False in a branch that is not taken."""
    floor_us: Floats
    """An estimated `us` is this plus the longer of `core_us` and `memory_us`. It is 0 where `us` is not estimated."""
    start_us: Floats
    """The part of `floor_us` that starts the cores after the first."""
    core_us: Floats
    memory_us: Floats
    """How long the node's memory traffic alone would take. It is at most `us`."""
    on_cube: Bools
    """The node is a cube kernel. `cube` does not tell, as on some chips every kernel holds cube cores."""
    family: Ints
    assumed: Ints
    """What its estimate takes for granted, as flags of `Assumed`."""
    skipped: Bools
    """A complete profile lacks the node, so it costs nothing."""
    calibration: Calibration | None = None

    @property
    def vague(self) -> Bools:
        """The cost is an estimate from a size that nobody has named."""
        return self.assumes(Assumed.UNKNOWN_SIZE)

    def assumes(self, what: Assumed) -> Bools:
        return (self.assumed & what != 0) & (self.us > 0)

    def replaced(self, given: Given, source: CostSource) -> Costs:
        known = ~np.isnan(given.us)
        if not known.any():
            return self
        has_cores = known & ((given.cube > 0) | (given.vector > 0) | (source == CostSource.GRAPH))
        return self._replace(
            us=np.where(known, given.us, self.us),
            cube=np.where(has_cores, given.cube, self.cube),
            vector=np.where(has_cores, given.vector, self.vector),
            source=ints(np.where(known, source, self.source)),
            estimated=self.estimated & ~known,
            floor_us=self.floor_us * ~known,
            start_us=self.start_us * ~known,
            core_us=self.core_us * ~known,
            memory_us=np.fmin(self.memory_us, given.us),
            assumed=self.assumed * ~known,
            skipped=self.skipped & ~known,
        )

    def scaled(self, factors: Array) -> Costs:
        return self._replace(**{name: getattr(self, name) * factors for name in _TIMES})


# Labels and stream options leave the engine column itself in place, so their plans share one model.
_models: WeakKeyDictionary[Column, tuple[tuple[object, ...], CostModel]] = WeakKeyDictionary()


def cost_model(schedule: Schedule, device: Device) -> CostModel:
    graph = schedule.graph
    key = (device, graph.nodes.tensors, graph.nodes.input_tensors, *map(graph.nodes.attrs.get, CORE_LIMITS))
    cached = _models.get(graph.nodes.engine)
    if cached is None or cached[0] != key:
        cached = _models[graph.nodes.engine] = key, CostModel(schedule, device)
    return cached[1]


def _free(graph: GraphData, family: Ints) -> Costs:
    everywhere = np.ones(len(graph), np.bool_)
    zeros = filled(len(graph), 0)
    return Costs(
        **dict.fromkeys(_TIMES, np.zeros(len(graph))),  # type: ignore[arg-type]
        cube=zeros,
        vector=zeros,
        source=filled(len(graph), CostSource.ESTIMATE),
        estimated=everywhere,
        runs=everywhere,
        on_cube=~everywhere,
        family=family,
        assumed=zeros,
        skipped=~everywhere,
    )


def _estimated(schedule: Schedule, device: Device, calibrated: Calibrated | None) -> Costs:
    model = cost_model(schedule, device)
    kernels = model.kernels
    times = calibrated.times if calibrated else model.times
    us = times.us.round(3)
    cube, vector = held_cores(kernels, model.cores, device, model.limits)
    return _free(schedule.graph, kernels.family)._replace(
        us=us,
        cube=cube,
        vector=vector,
        floor_us=times.floor_us,
        start_us=times.start_us,
        core_us=times.core_us,
        memory_us=np.minimum(times.memory_us, us),
        on_cube=(kernels.multiply_adds > 0) | np.isin(kernels.family, CUBE_FAMILIES),
        assumed=kernels.assumed,
    )


def _own_or_estimated(schedule: Schedule, device: Device, calibrated: Calibrated | None) -> Costs:
    graph = schedule.graph
    nodes = graph.nodes
    has_own = ~np.isnan(nodes.cost_us)
    costs = _free(graph, families(graph)) if has_own.all() else _estimated(schedule, device, calibrated)
    costs = costs._replace(
        memory_us=np.where(has_own, nodes.memory_us, costs.memory_us),
        on_cube=np.where(has_own, nodes.cube > 0, costs.on_cube),
    )
    return costs.replaced(Given(nodes.cost_us, nodes.cube, nodes.vector), CostSource.GRAPH)


def _with_members_folded(graph: GraphData, costs: Costs) -> Costs:
    """A fused node without a cost of its own lasts as long as all its members, on the most cores that any holds."""
    owner = fused_into(graph)
    members = rows(owner != NONE)
    if not len(members):
        return costs
    folded = costs.scaled(owner == NONE)
    cube = costs.cube.copy()
    vector = costs.vector.copy()
    source = costs.source.copy()
    assumed = costs.assumed.copy()
    for cores in (cube, vector):
        lacking = members[cores[owner[members]] == 0]
        np.maximum.at(cores, owner[lacking], cores[lacking])
    unpriced = (costs.source == CostSource.ESTIMATE) | ((costs.source == CostSource.GRAPH) & (costs.us == 0))
    members = members[unpriced[owner[members]] & (costs.us[members] > 0)]
    for name in _TIMES:
        np.add.at(getattr(folded, name), owner[members], getattr(costs, name)[members])
    source[owner[members]] = CostSource.OVERRIDE
    np.minimum.at(source, owner[members], costs.source[members])  # no better than its least certain member
    np.bitwise_or.at(assumed, owner[members], costs.assumed[members])
    on_cube = costs.on_cube | mask_of(owner[members[costs.on_cube[members]]], len(graph))
    estimated = source == CostSource.ESTIMATE
    return folded._replace(
        cube=cube, vector=vector, source=source, estimated=estimated, on_cube=on_cube, assumed=assumed
    )


def _nested_totals(graph: GraphData, per_node: Array) -> Floats:
    """Add up a value over each graph and all that is nested in it."""
    totals = np.bincount(graph.nodes.graph, per_node, len(graph.graphs.name)).tolist()
    for row, outer in reversed(list(enumerate(graph.outer_graph.tolist()))[1:]):
        totals[outer] += totals[row]
    return np.array(totals)


def _with_one_branch(graph: GraphData, costs: Costs, taken: int) -> Costs:
    """Of each If or Case, count the branch `taken`, else that with the most profiled time, else the most work."""
    branches = rows(lookup(graph.nodes.type.isin(optypes.IF | optypes.CASE), graph.graphs.parent, False))
    if not len(branches):
        return costs
    profiled = _nested_totals(graph, costs.us * (costs.source == CostSource.PROFILE))[branches]
    work = _nested_totals(graph, costs.us)[branches]
    ranked = branches[np.lexsort((-work, -profiled, branches != taken, graph.graphs.parent[branches]))]
    skipped = np.zeros(len(graph.graphs.name), np.bool_)
    skipped[ranked] = ~run_starts(graph.graphs.parent[ranked])
    runs = (outermost(graph, skipped) == NONE)[graph.nodes.graph]
    return costs.scaled(runs)._replace(runs=runs)


def node_costs(
    schedule: Schedule,
    device: Device,
    calibrated: Calibrated | None = None,
    overrides: Given | None = None,
    factors: Floats | None = None,
    skipped: Bools | None = None,
    taken: int = NONE,
) -> Costs:
    """An override beats the profile, which beats the node's own cost, which beats the estimate.

    `factors` scale the result, and are NaN for a node that they leave alone. `skipped` nodes did not run.
    `taken` is a branch that runs, whatever it costs.
    """
    graph = schedule.graph
    costs = _own_or_estimated(schedule, device, calibrated)
    if calibrated is not None:
        costs = costs.replaced(calibrated.measured, CostSource.PROFILE)._replace(calibration=calibrated.calibration)
    if skipped is not None:
        costs = costs.replaced(Given.durations(np.where(skipped, 0, np.nan)), CostSource.PROFILE)
        costs = costs._replace(skipped=skipped)
    if overrides is not None:
        costs = costs.replaced(overrides, CostSource.OVERRIDE)
    if len(graph.graphs.name) > 1:
        costs = _with_one_branch(graph, _with_members_folded(graph, costs), taken)
    if factors is not None:
        is_scaled = ~np.isnan(factors)
        source = ints(np.where(is_scaled, CostSource.OVERRIDE, costs.source))
        costs = costs.scaled(np.where(is_scaled, factors, 1))._replace(source=source)
    return costs
