"""The events that tie attached streams to the rest of a static model."""

import re

import numpy as np

from toolkit.errors import PlanError
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Bools, Ints, first_by, int_columns, ints, rows, run_starts, sort_order
from toolkit.graph.data import GraphData
from toolkit.pipeline.streams.attached import OLD_STREAM, STREAM_LIST, records
from toolkit.pipeline.sync.activation import head_activators
from toolkit.pipeline.sync.core import Pairs, as_events
from toolkit.schedule.data import Events, Streams
from toolkit.schedule.rules import EventRule

_SEND_NO_EVENT = optypes.CONST | {"Data", "ConstPlaceHolder"}


def _value_ports(graph: GraphData, node: int) -> list[int]:
    """Return the inputs whose values the node's attached stream reads."""
    listed = [
        record.get("_attached_resource_depend_value_list_int", "") for record in records(graph, node, STREAM_LIST)
    ]
    listed = listed or [
        record.get("_attached_stream_depend_value_list", "") for record in records(graph, node, OLD_STREAM)
    ]
    return [int(port) for port in re.findall(r"\d{1,9}", str(listed))]


def _last_writer(graph: GraphData, variable: int, reader: int) -> int:
    """Return the last node before `reader` that writes a variable by reference, or the variable itself."""
    earlier = sorted({node for node in graph.outgoing.of(variable).tolist() if node < reader}, reverse=True)
    return next((node for node in earlier if graph.details(node).attrs.get("reference")), variable)


def value_events(graph: GraphData, model: Ints, within: Bools, streams: Streams, first_id: Ints) -> Events:
    """The producer of each value signals the attached stream that needs it, from its own attached stream if any."""
    attached = first_by(streams.attached_node, streams.attached_stream, len(graph))
    wanted = [(node, port) for node in rows(within & (attached != NONE)).tolist() for port in _value_ports(graph, node)]
    readers, ports = int_columns(wanted, 2)
    head = head_activators(graph)
    kind = graph.nodes.type
    pairs: dict[tuple[int, int], None] = {}
    for reader, port, edge in zip(
        readers.tolist(), ports.tolist(), graph.edges_into(readers, ports).tolist(), strict=True
    ):
        if edge == NONE:
            cause = f"its attached stream needs the value of input {port}, which is not connected"
            raise PlanError(f"{graph.place}: node {graph.nodes.name[reader]!r}: {cause}.")
        producer = int(graph.edges.src[edge])
        producer = _last_writer(graph, producer, reader) if kind[producer] in optypes.VARIABLE else producer
        producer = max(producer, int(head[graph.nodes.graph[producer]]))
        if kind[producer] not in _SEND_NO_EVENT and attached[producer] != attached[reader]:
            pairs[producer, reader] = None
    sender, receiver = int_columns(list(pairs), 2)
    main = np.maximum(streams.of_node, 0)  # the Send of a streamless producer runs on stream 0
    stream = ints(np.where(attached == NONE, main, attached))
    return as_events(Pairs.of(sender, receiver, EventRule.VALUE_DEPENDENCY), model, stream, first_id)


def join_events(graph: GraphData, model: Ints, within: Bools, streams: Streams, first_id: Ints) -> Events:
    """The last node of each attached stream signals the output of its graph."""
    node = streams.attached_node
    stream = streams.attached_stream
    order = sort_order(model[node], stream, -node)
    last = order[run_starts(model[node[order]], stream[order])]
    output = graph.first_of_type(optypes.NET_OUTPUT)[graph.nodes.graph[node[last]]]
    joined = within[node[last]] & (output != NONE) & (streams.of_node[output] != NONE)
    pairs = Pairs.of(node[last][joined], output[joined], EventRule.ATTACHED_JOIN)
    return as_events(pairs, model, streams.of_node, first_id)._replace(from_stream=stream[last][joined])
