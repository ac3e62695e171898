"""Random graphs, and plans with chosen streams."""

import random
from dataclasses import replace

import numpy as np

import toolkit as tk
from tests.graphs import graph_dict, graph_of

PLAIN = tk.Device(cube=24, vector=48, aicpu=4, link=1, sync_us=2, launch_us=2, call_us=0)
"""A device whose figures no fit changes. The corpus was timed on it."""
ENGINES = ["AIcoreEngine"] * 5 + ["DNN_VM_AICPU", "DNN_VM_AICPU_ASCEND", "DNN_HCCL"]


def costed(edges, dynamic=False, **us):
    """A tiny graph whose nodes last the given microseconds, or have the given fields."""
    fields = {name: cost if isinstance(cost, dict) else {"cost": {"us": cost}} for name, cost in us.items()}
    return graph_of(edges, dynamic=dynamic, **fields)


def random_costed_graph(seed):
    """Graph JSON with ties, full pools and free nodes, some of which have very many producers."""
    rng = random.Random(seed)
    free, coarse, nodes = rng.choice([0, 0.2, 0.6]), rng.random() < 0.5, []
    for number in range(rng.choice([3, 12, 40, 90])):
        us = 0 if rng.random() < free else rng.randint(1, 4) if coarse else round(rng.uniform(0.0004, 30), 4)
        fan_in = rng.choice([0, 1, 1, 2, 3] + [40] * (us == 0))
        inputs = [f"n{earlier}" for earlier in rng.sample(range(number), min(fan_in, number))]
        control = [f"^{inputs.pop()}"] if inputs and rng.random() < 0.2 else []
        cost = {"us": us, "cube": rng.choice([0, 0, 5, 12, 30]), "vector": rng.choice([0, 1, 16, 25, 48])}
        node = {"name": f"n{number}", "type": "Relu", "engine": rng.choice(ENGINES), "cost": cost}
        nodes.append(node | {"inputs": inputs + control})
    return {"name": "g", "nodes": nodes}


def random_streams(graph, seed):
    rng = random.Random(seed)
    count = rng.choice([1, 2, 3, 8])
    return {node["name"]: rng.randrange(count) for node in graph["nodes"]}


def with_schedule(plan, **changes):
    return tk.Plan(plan.graph, replace(plan.schedule, **changes), {})


def on_streams(plan, streams):
    """The plan with its nodes put on these streams, and no events: a run waits for each edge anyway."""
    schedule = plan.schedule
    of_node = np.array([streams.get(name, -1) for name in schedule.names.shown], np.int32)
    physical = schedule.physical._replace(of_node=of_node, from_stream=of_node[:0], to_stream=of_node[:0])
    streams = schedule.streams._replace(of_node=of_node)
    return with_schedule(plan, streams=streams, physical=physical, events=schedule.events.none())


def without_event(plan, row):
    schedule, kept = plan.schedule, np.arange(len(plan.schedule.events.id)) != row
    physical = schedule.physical._replace(
        from_stream=schedule.physical.from_stream[kept], to_stream=schedule.physical.to_stream[kept]
    )
    return with_schedule(plan, events=schedule.events.take(kept), physical=physical)


def built(graph, streams, sends, waits, kinds=("Send", "Recv")):
    """Graph JSON as GE would dump it. `sends` and `waits` list (node, event id)."""
    nodes = []
    for node in graph["nodes"]:
        name, stream = node["name"], streams[node["name"]]
        before = [_sync(kinds[1], event, stream, []) for owner, event in waits if owner == name]
        after = [_sync(kinds[0], event, stream, [f"^{name}"]) for owner, event in sends if owner == name]
        inputs = node.get("inputs", []) + [f"^{wait['name']}" for wait in before]
        marked = {"attrs": node.get("attrs", {}) | {"_logic_stream_id": stream}} if stream >= 0 else {}
        nodes += [*before, node | marked | {"stream": stream, "inputs": inputs}, *after]
    return graph | {"nodes": nodes}


def _sync(kind, event, stream, inputs):
    attrs = {"event_id": event, "_logic_stream_id": stream}
    return {"name": f"g_{kind}_{event}", "type": kind, "stream": stream, "inputs": inputs, "attrs": attrs}


def recorded_plan(edges, streams, events="", **fields):
    """The recorded plan of a tiny graph: streams such as "a b | c", and events such as "a>c"."""
    graph = graph_dict(edges, **fields)
    stream_of = {name: number for number, names in enumerate(streams.split("|")) for name in names.split()}
    ends = [(*event.split(">"), number) for number, event in enumerate(events.split())]
    sends, waits = ([(end[side], end[2]) for end in ends] for side in (0, 1))
    stream_of = {node["name"]: stream_of.get(node["name"], -1) for node in graph["nodes"]}
    return tk.recorded(tk.Graph.from_dict(built(graph, stream_of, sends, waits)))
