"""The plan under diagnosis. It is simulated only when a check has a suspect."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from toolkit.analysis.costs.device import Device, nanoseconds
from toolkit.analysis.costs.node_costs import Costs
from toolkit.analysis.costs.pricing import Priced, Pricing
from toolkit.analysis.simulate import queueing
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.formats.sized_reading import has_open_sizes
from toolkit.graph.arrays import Bools, Ints, rows
from toolkit.options.support import Target
from toolkit.schedule.availability import target_of
from toolkit.schedule.data import Schedule
from toolkit.schedule.rules import EngineRule

GUESSED_ENGINE = (EngineRule.GUESSED_BY_TYPE, EngineRule.GUESSED_NO_KERNEL, EngineRule.GUESSED_FALLBACK)

_LEAST_NS = 5000
_LONGEST_NAME = 80
_ESTIMATED = "The time is an estimate from shapes, not a measurement."


class Budgets(NamedTuple):
    """What the user's share of the chip allows. None stands for the whole chip's limit."""

    streams: int | None = None
    events: int | None = None


@dataclass(frozen=True, eq=False)
class Case:
    schedule: Schedule
    pricing: Pricing
    device: Device
    budgets: Budgets

    @cached_property
    def priced(self) -> Priced:
        return self.pricing.apply(self.schedule, self.device)

    @property
    def costs(self) -> Costs:
        return self.priced.costs

    @cached_property
    def works(self) -> Bools:
        """Per node: it takes time."""
        return nanoseconds(self.costs.us) > 0

    @cached_property
    def run(self) -> Simulation:
        return Simulation(self.schedule, self.costs, self.device, self.priced.join, self.pricing)

    @cached_property
    def target(self) -> Target:
        return target_of(self.schedule)

    @cached_property
    def has_unknown_sizes(self) -> bool:
        return bool(self.costs.vague.any())

    def matters(self, ns: float, share: float) -> bool:
        """Tell whether this time is at least that share of the step, and long enough to be measured."""
        return ns >= max(share * self.run.makespan_ns, _LEAST_NS)

    def share(self, ns: float) -> str:
        return f"{ns / max(self.run.makespan_ns, 1):.0%}"

    def saved_ns(self, free: Bools | None = None, unlaunched: Bools | None = None) -> int:
        """Return how much sooner the step ends if some nodes take no time, and the host need not launch others."""
        run = self.run
        tasks = run.tasks
        if free is not None:
            stays = ~free[tasks.node]
            needs = tasks.needs * stays[:, None]
            tasks = tasks._replace(ns=tasks.ns * stays, memory_ns=tasks.memory_ns * stays, needs=needs)
        if unlaunched is not None:
            is_launched = (run.launch_number > 0) & ~unlaunched[tasks.node]
            number = np.where(is_launched, np.cumsum(is_launched), 0)
            tasks = tasks._replace(launched=number * nanoseconds(run.device.launch_us))
        after_ns = queueing.run(tasks, run.stream, queueing.Clock.of(tasks, run.first_stream[-1]))
        return max(run.makespan_ns - int(after_ns), 0)

    def costliest(self, nodes: Ints) -> int:
        return int(nodes[self.costs.us[nodes].argmax()])

    def doubts(self, nodes: Ints | None = None) -> tuple[str, ...]:
        """Say so if the time of these nodes, by default all, is not known."""
        if self.has_unknown_sizes:
            way = "`input_shapes` or a profile" if has_open_sizes(self.schedule.input.source) else "a profile"
            return (f"Some sizes are unknown, and so is the time at stake. Pass {way} to see it.",)
        is_estimated = self.costs.estimated & self.works
        return (_ESTIMATED,) if is_estimated[rows(self.works) if nodes is None else nodes].any() else ()

    def name(self, node: int) -> str:
        """Quote a name. That of a fused kernel can fill a page, and is cut."""
        name = self.schedule.names.of(np.array([node]))[0]
        return repr(name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "...")

    def typed(self, node: int) -> str:
        """Put the type in front of a name that does not tell it."""
        kind = self.schedule.graph.nodes.type[node]
        name = self.name(node)
        return name if kind in name else f"{kind} {name}"
