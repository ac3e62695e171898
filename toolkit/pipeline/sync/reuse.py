"""Event ids that several pairs share: across the branches of a multi-batch model, or on request."""

from collections import defaultdict

import numpy as np

from toolkit.errors import PlanError
from toolkit.graph.arrays import NONE, Ints, classes, lookup, rank_in_run, rows, run_starts, sort_order
from toolkit.graph.data import GraphData
from toolkit.graph.layout import outermost
from toolkit.schedule.data import Events

MULTIPLEXING_THRESHOLD = 65500
_MULTIPLEXING = "_event_multiplexing"


def across_batch_branches(graph: GraphData, events: Events) -> Events:
    """Only one branch of a multi-batch Case runs, so each numbers its events from the same base."""
    is_case = graph.nodes.type.equals("Case") & graph.has("_batch_num")
    if not is_case.any():
        return events
    owner = graph.nodes.graph
    branch = outermost(graph, lookup(is_case, graph.graphs.parent, False))[owner[events.sender]]
    branch[(owner[events.sender] != owner[events.receiver]) | (branch == events.model)] = NONE
    number = events.id.copy()
    for model in np.unique(events.model[branch != NONE]).tolist():
        base = 0
        inside = (events.model == model) & (branch != NONE)
        for case in np.unique(graph.graphs.parent[branch[inside]]).tolist():
            own = rows(inside & (graph.graphs.parent[branch] == case))
            # A branch meets an event at its sender first, as the sender comes before the receiver.
            own = own[sort_order(branch[own], events.sender[own])]
            number[own] = base + rank_in_run(run_starts(branch[own]))
            base = int(number[own].max()) + 1
        others = rows((events.model == model) & (branch == NONE))
        number[others] = base + np.arange(len(others))
    return events._replace(id=number)


def _requested_groups(graph: GraphData, nodes: Ints) -> dict[tuple[int, int], int]:
    """Read entries such as ``SendTo;<peer>;<n>`` into a group number per sender and receiver."""
    name = graph.nodes.name
    group_of = {}
    lists = graph.attr(_MULTIPLEXING)
    by_name = {name[node]: node for node in nodes.tolist()}
    for node in nodes[lists.present[nodes]].tolist():
        for entry in lists[node]:
            fields = entry.split(";")
            well_formed = len(fields) == 3 and fields[0] in ("SendTo", "RecvFrom") and fields[2].isdecimal()
            if not well_formed or fields[1] not in by_name:
                cause = f"{entry!r} in {_MULTIPLEXING} must read 'SendTo;<node>;<n>' or 'RecvFrom;<node>;<n>'"
                raise PlanError(f"{graph.place}: node {name[node]!r}: {cause}.")
            peer = by_name[fields[1]]
            group_of[(node, peer) if fields[0] == "SendTo" else (peer, node)] = int(fields[2])
    return group_of


def on_request(graph: GraphData, model: Ints, events: Events) -> Events:
    """In a model with more events than the device has, pairs with the same multiplexing number share an id."""
    if not graph.has(_MULTIPLEXING).any():
        return events
    number = events.id.copy()
    for crowded in rows(events.next_id(len(graph.graphs.name)) > MULTIPLEXING_THRESHOLD).tolist():
        own = rows(events.model == crowded)
        group_of = _requested_groups(graph, rows(model == crowded))
        members = defaultdict(list)
        for row, pair in zip(
            own.tolist(), zip(events.sender[own].tolist(), events.receiver[own].tolist(), strict=True), strict=True
        ):
            if pair in group_of:
                members[group_of[pair]].append(row)
        for shared in members.values():
            number[shared] = number[shared[0]]
        number[own] = classes(number[own]).of_row
    return events._replace(id=number)
