"""What the user says about costs, applied to a plan."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from toolkit.analysis.costs.completeness import did_not_run
from toolkit.analysis.costs.cores import Limits, limits_in_force
from toolkit.analysis.costs.device import LONGEST_US, Device
from toolkit.analysis.costs.model import Calibrated, Given
from toolkit.analysis.costs.node_costs import Costs, CostSource, cost_model, node_costs
from toolkit.analysis.costs.profile_join import Join
from toolkit.analysis.costs.profile_models import LEAST_MATCHED
from toolkit.analysis.costs.profile_steps import StepChoice
from toolkit.analysis.costs.work import Assumed
from toolkit.errors import OptionError, ProfileError
from toolkit.formats.input_shapes import InputShapes, upper_bounds
from toolkit.formats.profile.chip import is_same_chip
from toolkit.formats.profile.data import ProfileData
from toolkit.formats.sized_reading import has_open_sizes, read_at_size
from toolkit.graph import engines, gears, resizing
from toolkit.graph.arrays import NONE, Bools, Floats, Objects, lookup, rows
from toolkit.graph.chips import find_chip
from toolkit.graph.data import GraphData
from toolkit.pipeline.patterns import hits_in_plan
from toolkit.schedule.data import Schedule


class Priced(NamedTuple):
    costs: Costs
    join: Join | None


class _Columns:
    """A graph as a cache key. Plans that differ only in their streams share its names and engines."""

    def __init__(self, graph: GraphData) -> None:
        self.graph = graph
        self.key = (graph.nodes.name, graph.nodes.engine)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Columns) and self.key == other.key


@lru_cache(maxsize=2)
def _cached_join(profile: ProfileData, columns: _Columns, steps: StepChoice) -> Join:
    return Join.of(profile, columns.graph, steps)


def _profiled_limits(schedule: Schedule) -> Limits:
    """The profiled run had the core limits that the file has."""
    return limits_in_force(schedule.input).take(schedule.input.nodes_from(schedule.graph.nodes.origin))


def _calibrated(schedule: Schedule, device: Device, join: Join) -> Calibrated:
    return cost_model(schedule, device).calibrated(join.costs, lambda: _profiled_limits(schedule))


def _examples(names: Objects) -> str:
    return ", ".join(f"{name!r:.80}" for name in list(dict.fromkeys(names[:1000]))[:4]) or "none"


def _check_match(schedule: Schedule, costs: Costs, join: Join) -> None:
    """Collectives join by their order alone, so they are no sign that the profile belongs to the graph."""
    graph = schedule.graph
    matched = costs.source == CostSource.PROFILE
    counted = (costs.us > 0) | (matched & costs.runs)
    if (named := counted & ~graph.nodes.engine.equals(engines.HCCL)).any():
        counted = named
    hits = int((matched & counted).sum())
    if not hits or hits < LEAST_MATCHED * counted.sum():
        raise ProfileError(
            f"{join.profile.path}: only {hits:,} of the {counted.sum():,} operators of {graph.place} are in this "
            f"profile. The graph has {_examples(schedule.names.of(rows(counted & ~matched)))}; the profile has "
            f"{_examples(join.rows.name.take(rows(join.owner.node == NONE)).decode())} left over. Use the Build dump "
            "or .om of the profiled run, or leave out the profile to get an estimate."
        )


def _per_node(schedule: Schedule, argument: str, values: Mapping[str, float], globbed: Bools) -> Floats:
    """The overrides of a kernel's members add up. The type of a later member alone says nothing about the kernel."""
    count = len(schedule.graph)
    hits = hits_in_plan(argument, list(values), schedule, globbed, by_type=True)
    numbers = np.array(list(values.values()), np.float64)
    winner = hits.take(~hits.is_side_type).winners(count)
    if argument == "scale":
        return lookup(numbers, winner, np.nan)
    return np.where(winner == NONE, np.nan, np.bincount(hits.node, numbers[hits.pattern], count))


@dataclass(frozen=True, eq=False)
class Pricing:
    """The keys of `overrides` and `scale` are node names, globs or operator types."""

    profile: ProfileData | None = None
    steps: StepChoice = None
    overrides: Mapping[str, float] = field(default_factory=dict)
    scale: Mapping[str, float] = field(default_factory=dict)
    gear: gears.Gear | None = None
    input_shapes: InputShapes | None = None
    """The size at which a dynamic plan is costed. Of a plan with gears, it picks the gear."""

    def lone_gear(self, a: Schedule, b: Schedule, device: Device) -> gears.Gear | None:
        """If only one of two compared plans has gears, return the gear that runs. The other's size may pick it."""
        geared, plain = (a, b) if gears.has_gears(a.input) else (b, a)
        if not gears.has_gears(geared.input) or gears.has_gears(plain.input):
            return None
        gear = self.gear if self.gear or self.input_shapes else gears.matching_gear(geared.input, plain.input)
        costs, _ = replace(self, gear=gear, overrides={}, scale={}).apply(geared, device)
        return gears.gear_among(geared.graph, costs.runs)

    def beside(self, model: GraphData, other: GraphData, lone_gear: gears.Gear | None) -> "Pricing":
        """Return the pricing of `model` in a comparison. If only one of the two has gears, both run at one size."""
        if lone_gear and gears.has_gears(model):
            return replace(self, gear=lone_gear, input_shapes=None)
        if lone_gear and self.gear:
            shapes = gears.input_shapes_of(other, lone_gear)
            return replace(self, gear=None, input_shapes=shapes if has_open_sizes(model.source) else None)
        return self

    def _taken_branch(self, schedule: Schedule) -> int:
        gear = self.gear
        if self.input_shapes and gears.has_gears(schedule.input):
            gear = gears.gear_for(schedule.input, read_at_size(schedule.input, self.input_shapes))
        if gear is None:
            return NONE
        branch = gears.branch_of(schedule.graph, gear)
        profiled = gears.gears_named(schedule.graph, self.profile.rows.name.values) if self.profile else []
        if self.profile and profiled and gear not in profiled:
            raise ProfileError(
                f"{self.profile.path}: has no kernel of gear {list(gear)}, only of {gears.listed(profiled)}. "
                "Profile a run of that size, or leave out the profile to get an estimate."
            )
        return branch

    def _at_size(self, schedule: Schedule) -> Schedule:
        if not self.input_shapes or gears.has_gears(schedule.input):
            return schedule
        sized = read_at_size(schedule.input, self.input_shapes)
        resizing.require_runnable(schedule.input, sized)
        return replace(schedule, graph=resizing.with_shapes_of(schedule.graph, sized))

    def _join(self, schedule: Schedule) -> Join | None:
        if self.profile is None:
            return None
        return _cached_join(self.profile, _Columns(schedule.graph), self.steps)

    def device_for(self, schedule: Schedule, device: Device) -> Device:
        """Fill in the plan's chip. If that is only assumed, the chip that the profile names comes first."""
        chip = schedule.options.chip
        profiled = self.profile.chip if self.profile and schedule.option_sources["chip"] == "default" else None
        if profiled and not is_same_chip(profiled, chip) and (known := find_chip(profiled)):
            chip = known.name
        return device.on(chip)

    def apply(self, schedule: Schedule, device: Device) -> Priced:
        """Return the cost of each node of `schedule.graph`."""
        if not self.input_shapes and self.profile is None and (largest := upper_bounds(schedule.input)):
            costs, _ = replace(self, input_shapes=largest).apply(schedule, device)
            is_bounded = costs.estimated & schedule.is_dynamic & ~costs.vague
            assumed = np.where(is_bounded, costs.assumed | Assumed.UPPER_BOUND, costs.assumed)
            return Priced(costs._replace(assumed=assumed), None)
        taken = self._taken_branch(schedule)
        schedule = self._at_size(schedule)
        join = self._join(schedule)
        device = self.device_for(schedule, device)
        calibrated = _calibrated(schedule, device, join) if join else None
        costs = node_costs(schedule, device, calibrated, taken=taken)
        skipped = None
        if join:
            _check_match(schedule, costs, join)
            skipped = did_not_run(join, costs.us > 0)
            if skipped.any():
                costs = node_costs(schedule, device, calibrated, skipped=skipped, taken=taken)
        if self.overrides or self.scale:
            works = (costs.us > 0) | ~costs.runs
            overrides = Given.durations(_per_node(schedule, "overrides", self.overrides, works))
            factors = _per_node(schedule, "scale", self.scale, works)
            costs = node_costs(schedule, device, calibrated, overrides, factors, skipped, taken)
            if (costs.us > LONGEST_US).any():
                name = schedule.names.shown[costs.us.argmax()]
                raise OptionError(f"`scale` makes {name!r} last longer than {LONGEST_US:,.0f} us, the limit.")
        return Priced(costs, join)
