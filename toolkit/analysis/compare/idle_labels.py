"""Stream labels that were asked for and did not take effect."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from toolkit.analysis.compare.difference import Difference
from toolkit.graph.arrays import NONE, Bools, first_by, last_by, rows, sorted_classes
from toolkit.graph.column import Text
from toolkit.graph.super_kernels import fused_graphs
from toolkit.pipeline import intake
from toolkit.pipeline.tasks.issue_order import task_counts
from toolkit.schedule.data import Schedule
from toolkit.schedule.rules import StreamRule

_IGNORE_LABELS = (StreamRule.MULTI_STREAM_OFF, StreamRule.SINGLE_STREAM, StreamRule.FORCED_MAIN)
_OVERRULED: dict[int, str] = {
    StreamRule.MULTI_STREAM_OFF: "the node is dynamic, and `dynamic_multi_stream` is off",
    StreamRule.SINGLE_STREAM: "`single_stream` puts the whole model on one stream",
    StreamRule.FORCED_MAIN: "in a dynamic graph, inputs, outputs and nodes that own subgraphs stay on stream 0",
    StreamRule.CUSTOM_PASS: "a custom stream pass moved the node afterwards",
    StreamRule.AUTO_MODE: "`multi_stream_mode` moved the node afterwards",
    StreamRule.FUSED: "the node runs inside a super kernel",
}


class IdleLabel(NamedTuple):
    label: str
    side: int
    """0 if it failed in the first plan, 1 in the second."""
    nodes: int
    example: str
    reason: str


def without_effect(schedule: Schedule, label: Text) -> Bools:
    """Mark the labelled nodes that share their stream with unlabelled operators or another label, or are kept apart
    from the rest of their label. Nodes that run no kernel are no company."""
    stream = schedule.global_stream
    count = int(schedule.stream_base[-1])
    placed = (stream != NONE) & ~schedule.graph.is_input
    company = rows(placed & (label.present | (task_counts(schedule.graph, fused_graphs(schedule.graph)) > 0)))
    codes = label.codes[company] + 1
    mixed = np.append(first_by(stream[company], codes, count) != last_by(stream[company], codes, count), False)
    failed = label.present & placed & mixed[stream]

    own = rows(label.present & placed & ~failed & ~schedule.graph.flag("_enable_inner_parallel"))
    group, first = sorted_classes(schedule.model[own], label.codes[own])
    failed[own] = stream[own] != stream[own[first]][group]
    return failed | (label.present & placed & np.isin(schedule.streams.why.rule, _IGNORE_LABELS))


def why_without_effect(schedule: Schedule, node: int) -> str:
    return _OVERRULED.get(schedule.streams.why.rule[node], "the label does not have one stream to itself")


def _grouped(schedule: Schedule, side: int, label: Text) -> Iterator[IdleLabel]:
    failed = rows(without_effect(schedule, label))
    rule = schedule.streams.why.rule[failed]
    unmarked = ~schedule.user_label.present[failed]
    group, first = sorted_classes(label.codes[failed], unmarked, rule)
    for row, size in zip(first.tolist(), np.bincount(group).tolist(), strict=True):
        node = failed[row]
        reason = "the graph that GE built does not carry it" if unmarked[row] else why_without_effect(schedule, node)
        yield IdleLabel(label[node], side, size, schedule.names.shown[node], reason)


def idle_labels(difference: Difference) -> list[IdleLabel]:
    """Check each plan's own labels. A second plan that is of a build is also held to the labels of the first."""
    a = difference.a
    b = difference.b
    matched = rows(difference.in_b != NONE)
    wanted = b.user_label
    is_other_build = b.input is not a.input and intake.is_assigned(b.input) and not b.options.labels
    if b.is_recorded or is_other_build:
        asked = matched[a.user_label.present[matched]]
        wanted = wanted.assigned(difference.in_b[asked], a.user_label.take(asked))
    idle: list[IdleLabel] = []
    for side, (schedule, label) in enumerate(((a, a.user_label), (b, wanted))):
        if label.present.any():
            idle += _grouped(schedule, side, label)
    return idle
