"""Events of the dynamic part of a model."""

from collections.abc import Sequence

import numpy as np

from toolkit.graph.arrays import Ints, rows
from toolkit.graph.data import GraphData
from toolkit.graph.happens_before import covered_links
from toolkit.notes import Note
from toolkit.pipeline.framework.implied_edges import ImpliedEdges
from toolkit.pipeline.streams.context import Context
from toolkit.pipeline.sync.core import Pairs, as_events, by_sender_name, crossing_edges, pruned
from toolkit.schedule.data import Events
from toolkit.schedule.rules import EventRule
from toolkit.words import counted


def _lost_events(graph: GraphData, crossing: Pairs, needed: Pairs, stream: Ints, stale: Ints) -> list[Note]:
    """After a custom pass GE still prunes by the old streams, and may drop an event that the new ones need."""
    links = pruned(crossing, stale).joined(needed)
    is_wait = np.arange(len(links.sender)) < len(links.sender) - len(needed.sender)
    forward = links.sender < links.receiver
    links = links.take(forward)
    is_wait = is_wait[forward]
    lost = links.take(rows(~is_wait & ~covered_links(stream, links.sender, links.receiver, is_wait)))
    if not len(lost.sender):
        return []
    name = graph.nodes.name
    first_few = zip(lost.sender[:3], lost.receiver[:3], strict=True)
    examples = ", ".join(f"{name[sender]!r} -> {name[receiver]!r}" for sender, receiver in first_few)
    message = (
        f"GE would lose {counted(len(lost.sender), 'needed event')}, such as {examples}. In a dynamic graph it removes "
        "events by the streams from before a custom pass. This plan keeps them. Use labels to get this grouping safely."
    )
    return [Note("warning", "stream_passes", message)]


def dynamic_events(
    context: Context, stream: Ints, before_passes: Ints | None, implied: Sequence[ImpliedEdges]
) -> tuple[Events, list[Note]]:
    graph = context.graph
    crossing = crossing_edges(graph, context.dynamic_graphs[graph.nodes.graph], stream)
    if implied:
        extra = [Pairs.of(*edges.earliest_pairs(stream), EventRule.CONTROL_EDGE).crossing(stream) for edges in implied]
        crossing = crossing.joined(*extra)
    needed = pruned(crossing, stream)
    notes = [] if before_passes is None else _lost_events(graph, crossing, needed, stream, before_passes)
    return as_events(by_sender_name(graph, needed), context.model, stream), notes
