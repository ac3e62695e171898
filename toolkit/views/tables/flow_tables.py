"""The views of a compiled data-flow graph."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import pandas as pd

from toolkit.flow import vocabulary
from toolkit.flow.compiler import INPUT, Flow
from toolkit.flow.configuration.deploy_file import full_id, in_order
from toolkit.flow.deployment import Placement, placements_in
from toolkit.flow.process_point import INNER
from toolkit.formats.ge.om.compiled import FlowModel
from toolkit.graph.arrays import NONE, ints, lookup
from toolkit.graph.column import objects
from toolkit.graph.names import NodeNames
from toolkit.views.cells import frame, optional
from toolkit.words import counted

_RUNS_ON = {True: "host", False: "device", None: None}


def headline(flow: Flow) -> str:
    nodes = int(flow.graph.nodes.type.equals(vocabulary.FLOW_NODE).sum())
    counts = f"{counted(nodes, 'flow node')}, {counted(len(flow.points), 'process point')}"
    return f"<Flow {flow.graph.name!r}: {counts}; N-mapping {'on' if flow.n_mapping else 'off'}>"


def process_points(flow: Flow, names: NodeNames) -> pd.DataFrame:
    points = list(flow.points.values())
    files = [
        p.point.extend_attrs[vocabulary.MODEL_PATH] if p.point.type == INNER else p.point.config_file for p in points
    ]
    return frame(
        {
            "name": objects([p.name for p in points]),
            "node": names.of(ints([p.node for p in points])),
            "type": objects([p.point.type for p in points]),
            "built_in": ints([p.point.built_in for p in points]).astype(bool),
            "inputs": optional(ints([p.inputs for p in points])),
            "outputs": optional(ints([p.outputs for p in points])),
            "functions": objects([tuple(function.name for function in p.functions) for p in points]),
            "attrs": objects([dict(p.point.attrs) for p in points]),
            "invoked_by": objects([p.invoked_by for p in points]),
            "key": objects([p.key for p in points]),
            "file": objects([file or None for file in files]),
        }
    )


def ports(flow: Flow, names: NodeNames) -> pd.DataFrame:
    listed = flow.ports
    consumers = ints([p.node if p.side == INPUT else NONE for p in listed])
    numbers = ints([p.port for p in listed])
    producers = lookup(flow.graph.edges.src, flow.graph.edges_into(consumers, numbers))
    return frame(
        {
            "node": names.of(ints([p.node for p in listed])),
            "direction": objects([p.side for p in listed]),
            "port": numbers.astype("int64"),
            "process_point": objects([p.target.process_point for p in listed]),
            "point_port": ints([p.target.port for p in listed]).astype("int64"),
            "producer": names.of(producers),
            "batch": objects([str(p.batch) if p.batch else None for p in listed]),
            "queue_depth": objects([p.queue.depth for p in listed]).astype("int64"),
            "queue_policy": objects([p.queue.policy for p in listed]),
        }
    )


def placements(flow: Flow | FlowModel) -> tuple[Placement, ...]:
    return flow.placements if isinstance(flow, Flow) else placements_in(flow)


def deployment(flow: Flow | FlowModel) -> pd.DataFrame:
    placed = placements(flow)
    return frame(
        {
            "process_point": objects([each.process_point for each in placed]),
            "type": objects([each.type for each in placed]),
            "node": objects([each.node for each in placed]),
            "alias": objects([each.alias for each in placed]),
            "runs_on": objects([_RUNS_ON[each.on_host] for each in placed]),
            "instances": optional(ints([len(each.devices.regular) or NONE for each in placed])),
            "devices": objects([each.devices.regular for each in placed]),
            "redundant_devices": objects([each.devices.redundant for each in placed]),
        }
    )


def devices(flow: Flow | FlowModel) -> pd.DataFrame:
    regular = defaultdict(list)
    redundant = defaultdict(list)
    for each in placements(flow):
        for device in each.devices.regular:
            regular[full_id(device)].append(each.process_point)
        for device in each.devices.redundant:
            redundant[full_id(device)].append(each.process_point)
    used = in_order({*regular, *redundant})
    return frame(
        {
            "device": objects(used),
            "instances": ints([len(regular[device]) for device in used]).astype("int64"),
            "process_points": objects([tuple(regular[device]) for device in used]),
            "redundant": objects([tuple(redundant[device]) for device in used]),
        }
    )


def queues(flow: Flow | FlowModel) -> pd.DataFrame:
    listed = flow.queues
    return frame(
        {
            "queue": objects([queue.name for queue in listed]),
            "producers": objects([queue.producers for queue in listed]),
            "consumers": objects([queue.consumers for queue in listed]),
            "depth": objects([queue.depth for queue in listed]).astype("int64"),
            "policy": objects([queue.policy for queue in listed]),
        }
    )


def by_process_point(tables: Mapping[Any, pd.DataFrame]) -> pd.DataFrame:
    """Stack one view of several plans, with the process point as the first column."""
    # An empty table would change the column types, so one is used only if all are empty.
    filled = [table for table in tables.values() if len(table)]
    stacked = pd.concat(filled or [next(iter(tables.values()))], ignore_index=True)
    keys = objects(tables).repeat([len(table) for table in tables.values()])
    stacked.insert(0, "process_point", pd.Series(keys, stacked.index, dtype=object))
    return stacked
