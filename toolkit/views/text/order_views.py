"""The findings of a check, and the order between two nodes."""

import pandas as pd

from toolkit.analysis.simulate.simulation import Simulation
from toolkit.analysis.verify import safety
from toolkit.analysis.verify.memory_safety import memory_findings
from toolkit.analysis.verify.pair_order import Relation
from toolkit.analysis.verify.safety import event_name
from toolkit.graph.arrays import NONE, filled, ints, lookup
from toolkit.graph.column import objects
from toolkit.schedule.data import Schedule
from toolkit.schedule.precedence import Links, Via, precedence_of
from toolkit.views.caveats import caveats
from toolkit.views.cells import frame, optional, rule_names
from toolkit.views.text_block import Lines, TextBlock, first_lines, headed, micros

_LINKS_SHOWN = 8
_REASONS = {
    "overlap": "They overlap in the simulated run.",
    "free": "{culprit} takes no time in the simulated run, so there is nothing to overlap.",
    "dependency": "{second} depends on {first}, so no plan can overlap them.",
    "stream": "They are independent but share a stream. A stream label on one of them lets them overlap.",
    "event": "They are independent, but {second} must wait for an event that comes only after {first} has ended.",
    "cores": "Too few {pool} units were free until {culprit} ended.",
    "host": "The host launched {second}, or work that it waits for, only after {first} had ended.",
    "timing": "Nothing keeps them apart, but {second} was still waiting for {culprit} when {first} ended.",
}


def findings(schedule: Schedule) -> pd.DataFrame:
    faults = [*safety.findings(precedence_of(schedule)), *memory_findings(schedule)]
    return frame(
        {
            "kind": objects([each.kind for each in faults]),
            "node": schedule.names.of(ints([each.node for each in faults])),
            "other": schedule.names.of(ints([each.other for each in faults])),
            "message": objects([each.message for each in faults]),
        }
    )


class PairExplanation(TextBlock):
    """Whether a plan orders two nodes, and why they do not overlap."""

    def __init__(self, run: Simulation, relation: Relation) -> None:
        self._run = run
        self._relation = relation
        self.first, self.second = run.schedule.names.shown[[relation.first, relation.second]]
        self.ordered = relation.chain is not None
        """Streams and events make `second` wait for `first`."""
        self.depends = relation.depends
        """A path of edges leads from `first` to `second`."""
        self.reason = relation.reason
        """Why they do not overlap: dependency, stream, event, cores, host, timing or free. Else "overlap"."""

    @property
    def chain(self) -> pd.DataFrame:
        """One row per link from `first` to `second`: along a stream, or across by an event, activation or call."""
        schedule = self._run.schedule
        links = self._relation.chain or Links.of(filled(0), filled(0), Via.STREAM)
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

    def _link_texts(self) -> list[str]:
        schedule = self._run.schedule
        texts = []
        for src, dst, via, event in zip(*(self._relation.chain or ()), strict=True):
            how = {Via.STREAM: f"on stream {schedule.physical.of_node[dst]}", Via.ACTIVATION: "by activation"}.get(via)
            how = f"by {event_name(schedule, event)}" if event != NONE else how or "by a call"
            texts.append(f"{schedule.names.shown[src]!r} -> {schedule.names.shown[dst]!r} {how}")
        return first_lines(texts, _LINKS_SHOWN, ".chain")

    def _order(self) -> str:
        if self.ordered:
            return f"{self.first!r} always ends before {self.second!r} starts."
        relation = self._relation
        streams = self._run.schedule.streams.of_node
        if NONE in streams[[relation.first, relation.second]]:
            return "One of them has no stream, so there is nothing to order."
        return "No stream or event orders them. See `verify`." if self.depends else "No stream or event orders them."

    def _text(self) -> tuple[str, Lines]:
        run, relation = self._run, self._relation
        culprit = "other work" if relation.culprit == NONE else repr(run.schedule.names.shown[relation.culprit])
        why = _REASONS[self.reason].format(
            first=repr(self.first), second=repr(self.second), culprit=culprit, pool=relation.pool
        )
        times = [
            f"{name!r} runs from {micros(run.clock.start[task])} to {micros(run.clock.finish[task])}"
            for name, task in zip(
                (self.first, self.second), run.task_of_node[[relation.first, relation.second]], strict=True
            )
            if task != NONE
        ]
        lines = [("order", self._order()), *headed("chain", self._link_texts()), ("overlap", why)]
        return f"{self.first!r} and {self.second!r}", lines + headed("simulated", times) + headed(
            "caveats", caveats(run)
        )
