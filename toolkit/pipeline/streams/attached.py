"""Streams, notifies and events that operators request for their own use, such as fused communication."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import count as counter
from typing import Any, NamedTuple

import numpy as np

from toolkit.errors import PlanError
from toolkit.graph.arrays import NONE, Bools, Ints, filled, int_columns, rows, sort_order
from toolkit.graph.data import GraphData
from toolkit.graph.layout import subgraph_list_rank
from toolkit.schedule.data import Events, Streams
from toolkit.schedule.rules import EventRule

STREAM_LIST, OLD_STREAM = "_attached_stream_info_list", "_attached_stream_info"
_SYNC_LIST, _OLD_NOTIFY, _OLD_EVENT = "_attached_sync_res_info_list", "_attached_notify_info", "_attached_sync_res_info"
_DEFAULT_GROUP = "_default_stream_info_group"
_EVENT, _NOTIFY = 0, 1
_MAX_NOTIFIES_PER_REQUEST = 65536


class _Request(NamedTuple):
    """Requests with the same group, key and amount share their ids."""

    group: str
    key: str
    amount: int = 1
    kind: Any = 0


def records(graph: GraphData, node: int, name: str) -> list[Mapping[str, Any]]:
    """Return an attribute that holds one record or a list of them."""
    value = graph.attr_of(node, name)
    if value is None:
        return []
    listed = value if isinstance(value, list) else [value]
    if not all(isinstance(record, Mapping) for record in listed):
        raise _refusal(graph, node, f"{name} must hold named attributes")
    return listed


def _refusal(graph: GraphData, node: int, cause: str) -> PlanError:
    return PlanError(f"{graph.place}: node {graph.nodes.name[node]!r}: {cause}.")


def _required(graph: GraphData, node: int, name: str) -> Iterator[dict[str, Any]]:
    for record in records(graph, node, name):
        fields = {key.removeprefix("_attached_resource_"): value for key, value in record.items()}
        if fields.get("required_flag"):
            yield fields


def _own_group(graph: GraphData, node: int, record: Mapping[str, Any], prefix: str) -> tuple[str, str]:
    group = graph.attr_of(node, "group")
    if record.get(f"{prefix}_policy") != "group" or not isinstance(group, str):
        raise _refusal(graph, node, f"its {prefix}_info needs the policy 'group', and a `group` attribute")
    return group, str(record.get(f"{prefix}_key", ""))


def _stream_requests(graph: GraphData, node: int, main_stream: int) -> Iterator[_Request]:
    suffix = f"_stream_{main_stream}"
    for fields in _required(graph, node, STREAM_LIST):
        if "name" not in fields:
            raise _refusal(graph, node, f"a record of {STREAM_LIST} has no name")
        key = f"{fields.get('reuse_key', '')}{fields['name']}"
        yield _Request(_DEFAULT_GROUP, key if fields.get("force_reuse") else key + suffix)
    if records(graph, node, STREAM_LIST):
        return
    for record in records(graph, node, OLD_STREAM):
        if isinstance(graph.attr_of(node, OLD_STREAM), list):
            yield _Request(_DEFAULT_GROUP, f"{record.get('_attached_stream_key', '')}{suffix}")
        else:
            yield _Request(*_own_group(graph, node, record, "_attached_stream"))


def _sync_requests(graph: GraphData, node: int, kind: int, unshared: Iterator[int]) -> Iterator[_Request]:
    name = graph.nodes.name[node]
    if records(graph, node, _SYNC_LIST):
        for fields in _required(graph, node, _SYNC_LIST):
            if fields.get("type") == kind:
                key = fields.get("reuse_key") or f"{name}_attr_{next(unshared)}"
                yield _Request(_DEFAULT_GROUP, f"{fields.get('name', '')}{key}")
    elif kind == _NOTIFY:
        for record in records(graph, node, _OLD_NOTIFY):
            amount = record.get("_attached_notify_num", 1)
            if not isinstance(amount, int) or not 1 <= amount <= _MAX_NOTIFIES_PER_REQUEST:
                raise _refusal(graph, node, f"_attached_notify_num must be from 1 to {_MAX_NOTIFIES_PER_REQUEST}")
            group, key = _own_group(graph, node, record, "_attached_notify")
            yield _Request(group, key, amount, record.get("_attached_notify_type", 0))
    else:
        for index, record in enumerate(records(graph, node, _OLD_EVENT)):
            if record.get("_attached_sync_res_type") == "event":
                key = record.get("_attached_sync_res_key") or f"{name}_attr_{index}"
                yield _Request("_default_event_info_group", str(key))


def _grant(
    graph: GraphData, model_of_graph: Ints, asking: Bools, requests: Callable[[int], Iterator[_Request]], next_id: Ints
) -> list[tuple[int, int]]:
    """Return (node, id) pairs, and advance each model's `next_id`. Graphs share nothing."""
    nodes = rows(asking & ~graph.flag("_disable_attached_resource"))
    if not len(nodes):
        return []
    by_graph: dict[int, dict[str, dict[tuple[str, int], list[tuple[int, Any]]]]] = defaultdict(dict)
    for node in nodes[sort_order(subgraph_list_rank(graph)[graph.nodes.graph[nodes]])].tolist():
        for request in requests(node):
            buckets = by_graph[graph.nodes.graph[node]].setdefault(request.group, {})
            buckets.setdefault((request.key, request.amount), []).append((node, request.kind))
    granted = []
    for row, groups in by_graph.items():
        model = model_of_graph[row]
        # GE walks a hash map, which in its own tests yields the groups last first.
        for buckets in reversed(groups.values()):
            for (key, amount), members in sorted(buckets.items()):
                for node, kind in members:
                    if kind != members[0][1]:
                        raise _refusal(graph, node, f"it shares the notify {key!r} but asks for another type")
                    granted += [(node, int(next_id[model]) + offset) for offset in range(amount)]
                next_id[model] += amount
    return sorted(set(granted))


def attach_streams(graph: GraphData, model_of_graph: Ints, within: Bools, streams: Streams) -> Streams:
    """Append the attached streams to each model's logical streams."""
    count = streams.count.copy()
    asking = within & graph.has(STREAM_LIST, OLD_STREAM)
    granted = _grant(
        graph, model_of_graph, asking, lambda node: _stream_requests(graph, node, streams.of_node[node]), count
    )
    node, stream = int_columns(granted, 2)
    return streams._replace(count=count, attached_node=node, attached_stream=stream)


def _as_events(graph: GraphData, model_of_graph: Ints, granted: list[tuple[int, int]], kind: int) -> Events:
    pairs = sorted({(model_of_graph[graph.nodes.graph[node]], number) for node, number in granted})
    model, number = int_columns(pairs, 2)
    none = filled(len(model), NONE)
    rule = filled(len(model), EventRule.ATTACHED_RESOURCE)
    return Events(model, number, none, none, none, none, np.full(len(model), kind == _NOTIFY), rule)


def attach_syncs(graph: GraphData, model_of_graph: Ints, within: Bools, existing: Events) -> Events:
    """Return the requested notifies, and in static models the requested events, numbered after `existing`."""
    requested = Events.none()
    unshared = counter()
    is_static = ~graph.graphs.dynamic[model_of_graph[graph.nodes.graph]]
    for kind, asking in (
        (_NOTIFY, within & graph.has(_SYNC_LIST, _OLD_NOTIFY)),
        (_EVENT, within & is_static & graph.has(_SYNC_LIST, _OLD_EVENT)),
    ):
        if not asking.any():
            continue
        next_id = existing.next_id(len(model_of_graph), notify=kind == _NOTIFY)
        requests = partial(_sync_requests, graph, kind=kind, unshared=unshared)
        granted = _grant(graph, model_of_graph, asking, requests, next_id)
        requested = requested.joined(_as_events(graph, model_of_graph, granted, kind))
    return requested


def _granted_ids(graph: GraphData, node: int, kind: int) -> list[Any]:
    if records(graph, node, _SYNC_LIST):
        return [fields.get("id") for fields in _required(graph, node, _SYNC_LIST) if fields.get("type") == kind]
    request, result = (_OLD_NOTIFY, "notify_id") if kind == _NOTIFY else (_OLD_EVENT, "event_id")
    ids = graph.attr_of(node, result)
    return ids if records(graph, node, request) and isinstance(ids, list) else []


def recorded_syncs(graph: GraphData, model_of_graph: Ints) -> Events:
    """Return the events and notifies that GE has granted to the operators of a built graph."""
    asking = rows(graph.has(_SYNC_LIST, _OLD_NOTIFY, _OLD_EVENT)).tolist()
    recorded = Events.none()
    for kind in (_NOTIFY, _EVENT):
        listed = ((node, number) for node in asking for number in _granted_ids(graph, node, kind))
        granted = [(node, number) for node, number in listed if isinstance(number, int) and 0 <= number < 2**31 - 1]
        recorded = recorded.joined(_as_events(graph, model_of_graph, granted, kind))
    return recorded
