"""A Build dump as GE would write it, made from this toolkit's own plan."""

from typing import Any

from google.protobuf import text_format

from toolkit.api.graph import Graph
from toolkit.api.planning import plan
from toolkit.data.generate.net import Net
from toolkit.formats.ge.model_def_writer import to_model_def
from toolkit.graph.engines import RTS


def _sync_node(graph: str, kind: str, event: int, stream: int) -> dict[str, Any]:
    attrs = {"event_id": event, "_datadump_original_op_names": []}
    return {"name": f"{graph}_{kind}_{event}", "type": kind, "engine": RTS, "stream": stream, "attrs": attrs}


def build_dump(net: Net) -> str:
    """Return the ge_proto text of a flat, static graph with its engines, streams and Send and Recv nodes."""
    built = plan(Graph.from_dict(net.to_dict()))
    given, events, nodes = {node["name"]: node for node in net.nodes}, built.events.to_dict("records"), []
    for name, engine, stream in built.nodes.fillna({"stream": -1})[["name", "engine", "stream"]].values.tolist():
        waits = [_sync_node(net.name, "Recv", e["event"], stream) for e in events if e["receiver"] == name]
        records = [_sync_node(net.name, "Send", e["event"], stream) for e in events if e["sender"] == name]
        # GE shows a node without a stream on stream 0; only the missing attribute tells them apart.
        node = given[name] | {"engine": engine, "stream": max(stream, 0)}
        node["attrs"] = node.get("attrs", {}) | ({"_logic_stream_id": stream} if stream >= 0 else {})
        node["inputs"] = [*node.get("inputs", ()), *(f"^{wait['name']}" for wait in waits)]
        nodes += [*waits, node, *(record | {"inputs": [f"^{name}"]} for record in records)]
    model = to_model_def(Graph.from_dict({"name": net.name, "nodes": nodes}).data)
    return text_format.MessageToString(model)
