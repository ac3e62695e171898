"""Why GE's totals of streams, events and nodes differ between two plans, where the moved nodes do not tell."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from toolkit.analysis.compare.difference import Difference
from toolkit.analysis.compare.pairing import is_prepared_otherwise
from toolkit.graph.arrays import NONE
from toolkit.pipeline.tasks.listing import totals
from toolkit.schedule.data import Schedule
from toolkit.schedule.rules import EventRule
from toolkit.words import counted


class StreamCounts(NamedTuple):
    """They add up to GE's total."""

    working: int
    """Logical streams that have tasks."""
    cut: int
    """The further physical streams that long ones are cut into."""
    empty: int

    @classmethod
    def of(cls, schedule: Schedule) -> "StreamCounts":
        physical = schedule.physical
        is_cut = physical.id != physical.logical
        working = int(((physical.tasks > 0) & ~is_cut).sum())
        cut = int(is_cut.sum())
        return cls(working, cut, totals(schedule).streams - working - cut)


def _streams(before: StreamCounts, after: StreamCounts) -> Iterator[str]:
    if (before.cut, before.empty) == (after.cut, after.empty):
        return
    kinds = ("logical streams with tasks", "physical streams added by stream splitting", "empty streams")
    parts = [f"{kind} {was:,} → {now:,}" for kind, was, now in zip(kinds, before, after, strict=True) if was or now]
    yield f"Streams {sum(before):,} → {sum(after):,}: {'; '.join(parts)}."


def _events(difference: Difference) -> Iterator[str]:
    def total(schedule: Schedule) -> int:
        return totals(schedule).events + totals(schedule).notifies

    def growth(rule: EventRule) -> int:
        return int(np.sum(difference.b.events.rule == rule) - np.sum(difference.a.events.rule == rule))

    before, after = total(difference.a), total(difference.b)
    removed, added = map(len, difference.events)
    others = {
        "that join the physical streams of split streams": growth(EventRule.SPLIT),
        "that operators ask for": growth(EventRule.ATTACHED_RESOURCE),
    }
    rest = after - before - (added - removed) - sum(others.values())
    others["from events that repeat a pair of nodes or share an id"] = rest
    parts = [f"{change:+,} {kind}" for kind, change in others.items() if change]
    if parts:
        listed = [f"{added:,} added and {removed:,} removed between operators"] if added or removed else []
        yield f"Events {before:,} → {after:,}: {'; '.join([*listed, *parts])}."


def _nodes(before: Schedule, after: Schedule) -> Iterator[str]:
    if before.input is not after.input or len(before.graph) == len(after.graph):
        return
    made_before, made_after = (int((each.graph.nodes.origin == NONE).sum()) for each in (before, after))
    kept = len(after.graph) - made_after
    if is_prepared_otherwise(before, after):
        cause = "GE folds, fuses or inserts other operators"
    elif kept == len(before.graph) - made_before:
        cause = (
            f"the model keeps its {counted(kept, 'node')}; those that GE adds, such as the Data, NetOutput and "
            f"PartitionedCall nodes of subgraphs, go from {made_before:,} to {made_after:,}"
        )
    else:
        cause = "unfolding a subgraph removes its Data, NetOutput and PartitionedCall nodes"
    yield f"Nodes {len(before.graph):,} → {len(after.graph):,}: {cause}."


def count_changes(difference: Difference) -> list[str]:
    before, after = difference.a, difference.b
    return [*_streams(StreamCounts.of(before), StreamCounts.of(after)), *_events(difference), *_nodes(before, after)]
