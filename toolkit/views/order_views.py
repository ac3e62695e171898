"""The findings of a check, and the order between two nodes."""

import pandas as pd

from toolkit.analysis.precedence import Links, Via, precedence_of
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.analysis.verify import safety
from toolkit.analysis.verify.pair_order import Relation
from toolkit.analysis.verify.safety import event_name
from toolkit.graph.arrays import NONE, filled, ints, lookup
from toolkit.graph.column import objects
from toolkit.pipeline.schedule import Schedule
from toolkit.views.caveats import caveats
from toolkit.views.cells import frame, optional, rule_names
from toolkit.views.text_block import Lines, TextBlock, first_lines, headed, micros

_STEPS_SHOWN = 8
_REASONS = {
    "overlap": "They overlap in the simulated run.",
    "free": "{culprit} takes no time in the simulated run, so there is nothing to overlap.",
    "dependency": "{second} depends on {first}, so no plan can overlap them.",
    "stream": "They are independent but share a stream. A label on either lets them overlap.",
    "event": "They are independent, but {second} stands behind a wait that only ends after {first}.",
    "cores": "The {pool} pool had too few free units until {culprit} ended.",
    "host": "The host launched {second}, or work that it waits for, only after {first} had ended.",
    "timing": "Nothing keeps them apart, but {second} was still waiting for {culprit} when {first} ended.",
}


def findings(schedule: Schedule) -> pd.DataFrame:
    found = safety.findings(precedence_of(schedule))
    return frame(
        {
            "kind": objects([each.kind for each in found]),
            "node": schedule.names.of(ints([each.node for each in found])),
            "other": schedule.names.of(ints([each.other for each in found])),
            "message": objects([each.message for each in found]),
        }
    )


class PairExplanation(TextBlock):
    """Whether a plan orders two nodes, and why they do not overlap."""

    def __init__(self, run: Simulation, found: Relation) -> None:
        self._run, self._found = run, found
        self.first, self.second = run.schedule.names.shown[[found.first, found.second]]
        self.ordered = found.chain is not None
        """Streams and events make `second` wait for `first`."""
        self.depends = found.depends
        """A path of edges leads from `first` to `second`."""
        self.reason = found.reason
        """Why they do not overlap: dependency, stream, event, cores, host, timing or free. Else "overlap"."""

    @property
    def chain(self) -> pd.DataFrame:
        """One row per step from `first` to `second`: along a stream, or across by an event, activation or call."""
        schedule, links = self._run.schedule, self._found.chain or Links.of(filled(0), filled(0), Via.STREAM)
        return frame(
            {
                "node": schedule.names.of(links.src),
                "next": schedule.names.of(links.dst),
                "via": rule_names(links.via, Via),
                "from_stream": optional(schedule.physical.of_node[links.src]),
                "to_stream": optional(schedule.physical.of_node[links.dst]),
                "event": optional(lookup(schedule.events.id, links.event)),
                "from_logical_stream": optional(schedule.streams.of_node[links.src]),
                "to_logical_stream": optional(schedule.streams.of_node[links.dst]),
            }
        )

    def _steps(self) -> list[str]:
        schedule, steps = self._run.schedule, []
        for src, dst, via, event in zip(*(self._found.chain or ()), strict=True):
            how = {Via.STREAM: f"on stream {schedule.physical.of_node[dst]}", Via.ACTIVATION: "by activation"}.get(via)
            how = f"by {event_name(schedule, event)}" if event != NONE else how or "by a call"
            steps.append(f"{schedule.names.shown[src]!r} -> {schedule.names.shown[dst]!r} {how}")
        return first_lines(steps, _STEPS_SHOWN, ".chain")

    def _order(self) -> str:
        if self.ordered:
            return f"{self.first!r} always ends before {self.second!r} starts."
        found, streams = self._found, self._run.schedule.streams.of_node
        if NONE in streams[[found.first, found.second]]:
            return "One of them has no stream, so there is nothing to order."
        return "No stream or event orders them." + " See `verify`." * self.depends

    def _text(self) -> tuple[str, Lines]:
        run, found = self._run, self._found
        culprit = "other work" if found.culprit == NONE else repr(run.schedule.names.shown[found.culprit])
        why = _REASONS[self.reason].format(
            first=repr(self.first), second=repr(self.second), culprit=culprit, pool=found.pool
        )
        times = [
            f"{name!r} runs from {micros(run.clock.start[task])} to {micros(run.clock.finish[task])}"
            for name, task in zip((self.first, self.second), run.task_of_node[[found.first, found.second]], strict=True)
            if task != NONE
        ]
        lines = [("order", self._order()), *headed("chain", self._steps()), ("overlap", why)]
        return f"{self.first!r} and {self.second!r}", lines + headed("simulated", times) + headed(
            "caveats", caveats(run)
        )
