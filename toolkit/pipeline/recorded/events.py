"""Reading events from a file: Send and Recv nodes in static models, event lists in dynamic ones."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Bools, Ints, filled, int_columns, lookup, rows, sort_order
from toolkit.graph.data import GraphData
from toolkit.pipeline.framework.settings import EVENT_LISTS
from toolkit.pipeline.partitions import models
from toolkit.schedule.data import Events
from toolkit.schedule.rules import EventRule

_ID_MASK = 2**31 - 1


class _End(NamedTuple):
    node: int = NONE
    stream: int = NONE
    """Physical."""
    sync_node: int = NONE
    """The Send or Recv, in the file's graph."""


class RecordedEvents(NamedTuple):
    model: Ints
    id: Ints
    is_notify: Bools
    sender: Ints
    from_stream: Ints
    receiver: Ints
    to_stream: Ints
    in_memory: Bools
    wait_names: dict[int, str]
    stands_beside: dict[int, int]
    """By origin of a Send or Recv, its sender or receiver."""

    def as_events(self, graph: GraphData, from_logical: Ints, to_logical: Ints, stream: Ints) -> Events:
        """Tell the kinds of event apart by what they join."""
        rule = filled(len(self.id), EventRule.RECORDED)
        paired = (self.sender != NONE) & (self.receiver != NONE)
        at_switch = rows(paired & lookup(graph.nodes.type.equals(optypes.STREAM_SWITCH), self.receiver, False))
        rule[[row for row in at_switch.tolist() if self.sender[row] not in graph.incoming.of(self.receiver[row])]] = (
            EventRule.LOOP
        )
        rule[paired & (from_logical != lookup(stream, self.sender))] = EventRule.ATTACHED_JOIN
        rule[paired & (to_logical != lookup(stream, self.receiver))] = EventRule.VALUE_DEPENDENCY
        # A piece may hold nothing but Send and Recv nodes, so a split event needs no operator at either end.
        has_both_ends = (self.from_stream != NONE) & (self.to_stream != NONE)
        rule[has_both_ends & (from_logical == to_logical) & (self.from_stream != self.to_stream)] = EventRule.SPLIT
        rule[self.in_memory] = EventRule.MEMORY
        return Events(self.model, self.id, self.sender, self.receiver, from_logical, to_logical, self.is_notify, rule)

    def node_of_origin(self, graph: GraphData, origins: Ints) -> Ints:
        node = graph.nodes_from(origins)
        for row in rows((node == NONE) & (origins != NONE)).tolist():
            node[row] = self.stands_beside.get(origins[row], NONE)
        return node


def _operator_beside(loaded: GraphData, added: Bools, model: Ints) -> Ints:
    """Return each Send's control input and each Recv's control successor.

    Where that is missing or is itself an added node, as at a split, take the nearest operator on the stream.
    """
    is_send = loaded.nodes.type.isin(optypes.SEND)
    edges = loaded.edges
    beside = filled(len(loaded))
    for sync, other, wanted in ((edges.dst, edges.src, is_send), (edges.src, edges.dst, ~is_send)):
        linked = (added & wanted)[sync] & ~added[other]
        beside[sync[linked]] = other[linked]
    if (lost := added & (beside == NONE)).any():
        stream = np.maximum(loaded.nodes.stream, NONE)
        order = sort_order(model, stream)
        position = np.arange(len(order))
        is_operator = (~added & ~loaded.is_input)[order]
        before = np.maximum.accumulate(np.where(is_operator, position, 0))
        after = np.minimum.accumulate(np.where(is_operator, position, len(order) - 1)[::-1])[::-1]
        nearest = order[np.where(is_send[order], before, after)]
        fits = lost[order] & ~added[nearest] & (stream[nearest] == stream[order]) & (model[nearest] == model[order])
        beside[order[fits]] = nearest[fits]
    return beside


def _ends(
    loaded: GraphData, added: Bools, graph: GraphData, model: Ints, stream: Ints
) -> Iterator[tuple[tuple[int, bool, int], int, _End]]:
    """Yield the model, kind and id of an event, 0 for its record or 1 for its wait, and where that stands."""
    loaded_model = models(loaded)[loaded.nodes.graph]
    kind = loaded.nodes.type
    operator = graph.nodes_from(lookup(loaded.nodes.origin, _operator_beside(loaded, added, loaded_model)))
    is_notify = kind.isin({"SendNotify", "RecvNotify"})
    is_recv = kind.isin(optypes.RECV)
    number = np.where(is_notify, loaded.number("notify_id"), loaded.number("event_id")) & _ID_MASK
    for node in rows(added).tolist():
        own_stream = loaded.nodes.stream[node]
        if own_stream < 0:
            own_stream = stream[operator[node]] if operator[node] != NONE else NONE
        yield (
            (loaded_model[node], is_notify[node], number[node]),
            int(is_recv[node]),
            _End(operator[node], own_stream, node),
        )
    for side, name in enumerate(EVENT_LISTS):
        lists = graph.attr(name)
        for node in rows(lists.present).tolist():
            for listed in lists[node]:
                yield (model[node], False, listed & _ID_MASK), side, _End(node, stream[node])


def read_events(loaded: GraphData, added: Bools, graph: GraphData, model: Ints, stream: Ints) -> RecordedEvents:
    """Pair records and waits by id within a model. An id that is reused pairs up in list order."""
    by_id: dict[tuple[int, bool, int], tuple[list[_End], list[_End]]] = defaultdict(lambda: ([], []))
    for key, side, end in _ends(loaded, added, graph, model, stream):
        by_id[key][side].append(end)
    table = [
        (*key, *record, *wait) for key in sorted(by_id) for record, wait in zip_longest(*by_id[key], fillvalue=_End())
    ]
    owner, is_notify, number, sender, from_stream, send, receiver, to_stream, recv = int_columns(table, 9)
    in_memory = loaded.nodes.type.isin({"SendMem", "RecvMem"})
    sync = np.concatenate([send, recv])
    beside = np.concatenate([sender, receiver])
    return RecordedEvents(
        owner,
        number,
        is_notify > 0,
        sender,
        from_stream,
        receiver,
        to_stream,
        in_memory=lookup(in_memory, send, False) | lookup(in_memory, recv, False),
        wait_names={row: loaded.nodes.name[recv[row]] for row in rows(recv != NONE).tolist()},
        stands_beside=dict(
            zip(loaded.nodes.origin[sync[sync != NONE]].tolist(), beside[sync != NONE].tolist(), strict=True)
        ),
    )
