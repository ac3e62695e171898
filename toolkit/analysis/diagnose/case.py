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
from toolkit.graph.chips import limits_of
from toolkit.options.support import Target
from toolkit.schedule.availability import target_of
from toolkit.schedule.data import Schedule
from toolkit.schedule.rules import EngineRule
from toolkit.words import counted

GUESSED_ENGINE = (EngineRule.GUESSED_BY_TYPE, EngineRule.GUESSED_NO_KERNEL, EngineRule.GUESSED_FALLBACK)
NOT_CHECKED = "Conversions, launches and overlap were not checked."

_LEAST_NS = 5000
_LONGEST_NAME = 80
_MOST_UNSIZED = 0.25
"""A few operators of unknown size, such as those behind a detector's NMS, must not hide the problems of the rest."""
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
    def open_inputs(self) -> Ints:
        """The model's inputs that have an unknown size."""
        graph = self.schedule.graph
        is_open = graph.sum_over_outputs(graph.nodes.tensors.where(lambda tensor: tensor.is_unknown)) > 0
        return graph.inputs[is_open[graph.inputs]]

    @cached_property
    def unsized(self) -> Bools:
        """Per node: its cost is an estimate from an unknown size."""
        return self.costs.vague

    def can_time(self, nodes: Bools | Ints | None = None) -> bool:
        """Tell whether enough is known of the whole step, and of these nodes, to say what time is at stake."""
        parts = [self.works] if nodes is None else [self.works, nodes]
        return all(self.unsized[part].sum() <= _MOST_UNSIZED * self.works[part].sum() for part in parts)

    def most(self, noun: str) -> int | None:
        """Return how many "streams", "events" or "notifies" the user's share of the chip has; None for no limit."""
        limits = (self.budgets._asdict().get(noun), getattr(limits_of(self.schedule.options.chip), noun))
        return min(filter(None, limits), default=None)

    def matters(self, ns: float, share: float) -> bool:
        """Tell whether this time is at least that share of the step, and long enough to be measured."""
        return ns >= max(share * self.run.makespan_ns, _LEAST_NS)

    def share(self, ns: float) -> str:
        share = ns / max(self.run.makespan_ns, 1)
        return "under 1%" if 0 < share < 0.01 else f"{share:.0%}"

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

    @property
    def how_to_time(self) -> str:
        """Say how the operators of unknown size get a time."""
        if self.pricing.profile is not None:
            name = self.name(int(self.unsized.argmax()))
            return f"The profile lacks some operators, such as {name}. Give their times in `overrides`."
        if has_open_sizes(self.schedule.input.source) and len(self.open_inputs) and not self.pricing.input_shapes:
            return "Pass `input_shapes` or a profile."
        if not self.schedule.graph.has_inferred_shapes:
            return "Load a dump from after GE's shape inference, such as the Build dump, or the .om."
        return "Pass a profile."

    def doubts(self, nodes: Ints | None = None) -> tuple[str, ...]:
        """Say so if the time of these nodes, by default all, is not known."""
        if not self.can_time():
            return (f"Many sizes are unknown, and so is the time at stake. {NOT_CHECKED} {self.how_to_time}",)
        if not self.can_time(nodes):
            return (f"Its sizes are unknown, and so is the time at stake. {self.how_to_time}",)
        is_estimated = self.costs.estimated & self.works
        doubts = [_ESTIMATED] if is_estimated[rows(self.works) if nodes is None else nodes].any() else []
        if unsized := int(self.unsized.sum()):
            operators = counted(unsized, "operator has", "operators have")
            doubts.append(f"{operators} unknown sizes, so the real step is longer, and this share of it smaller.")
        return tuple(doubts)

    def name(self, node: int) -> str:
        """Quote a name. That of a fused kernel can fill a page, and is cut."""
        name = self.schedule.names.of(np.array([node]))[0]
        return repr(name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "...")

    def typed(self, node: int) -> str:
        """Put the type in front of a name that does not tell it."""
        kind = self.schedule.graph.nodes.type[node]
        name = self.name(node)
        return name if kind in name else f"{kind} {name}"
