"""Saying a grouping in user stream labels, the only form in which GE accepts one."""

import re

import numpy as np

from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Bools, Ints, mask_of, rows
from toolkit.graph.attributes import STREAM_LABEL
from toolkit.graph.column import Column, Text, objects
from toolkit.pipeline.labels import control_flow_nodes
from toolkit.pipeline.partitions import fused_graphs
from toolkit.pipeline.schedule import Schedule

LOOP_TYPES = optypes.ENTER | optypes.NEXT_ITERATION

_OWN_LABEL = re.compile(r"tk_stream_\d+")


def own_label(number: int) -> str:
    return f"tk_stream_{number}"


def is_own_label(label: str | None) -> bool:
    """Tell a label that this toolkit made, and that a new search may change, from one of the user's."""
    return bool(label and _OWN_LABEL.fullmatch(label))


def can_be_labelled(schedule: Schedule) -> Bools:
    """Mark the nodes that have a stream, exist before the build, and that a label would move without harm."""
    graph = schedule.graph
    has_label_of_ge = graph.flag(STREAM_LABEL) & (~schedule.user_label.present | graph.flag("_enable_inner_parallel"))
    ruled_by_ge = has_label_of_ge | control_flow_nodes(graph) | fused_graphs(graph)[graph.nodes.graph]
    # A static body's head starts only its unlabelled streams, so a label there would take a node out of the loop.
    ruled_by_ge |= ~schedule.is_dynamic & (graph.nodes.graph != schedule.model)
    # GE derives no event from an Enter, and one on a loop's back edge would wait for the next turn.
    loops = graph.nodes.type.isin(LOOP_TYPES)
    ruled_by_ge |= loops | mask_of(graph.edges.dst[loops[graph.edges.src]], len(graph))
    listens = ~schedule.is_dynamic | schedule.options.dynamic_multi_stream
    return (schedule.streams.of_node != NONE) & ~graph.is_input & (graph.nodes.origin != NONE) & ~ruled_by_ge & listens


def labels_by_stream(schedule: Schedule) -> Text:
    """Return, per node, a label that names its stream."""
    stream = np.where(can_be_labelled(schedule), schedule.streams.of_node, NONE)
    return Text.from_column(Column(stream, objects([own_label(number) for number in range(stream.max(initial=0) + 1)])))


def as_option(schedule: Schedule, label: Column, nodes: Ints | None = None) -> dict[str, str | None]:
    """Return the `labels` option that gives these nodes, by default all with a label, their labels."""
    nodes = rows(label.present) if nodes is None else nodes
    return dict(zip(schedule.names.of(nodes).tolist(), label.take(nodes).decode().tolist(), strict=True))
