"""TensorFlow v1 control flow can only be planned once GE has lowered it.

GE does that in GraphManager::OptimizeStage1 (graph_manager.cc): NextIterationPass, MergeToStreamMergePass,
SwitchToStreamSwitchPass and AttachStreamLabelPass add the nodes and labels that decide the streams.
"""

from typing import NoReturn

from toolkit.errors import PlanError
from toolkit.graph.arrays import NONE, rows
from toolkit.graph.data import GraphData
from toolkit.schedule.data import Events

_SWITCH = {"Switch", "RefSwitch"}
_MERGE = {"Merge", "RefMerge"}


def _refuse(graph: GraphData, evidence: str) -> NoReturn:
    raise PlanError(
        f"{graph.place}: {evidence}. This is v1 control flow that GE has not lowered yet. GE replaces it with "
        "StreamSwitch, StreamMerge and StreamActive nodes on streams of their own, which cannot be predicted from "
        "this graph. Load the dump of stage Build (DUMP_GE_GRAPH=2), or of any stage from PreRunAfterOptimize1 on."
    )


def require_lowered(graph: GraphData) -> None:
    """Refuse a Switch or a Merge. GE keeps only the Merge nodes that it has added itself for dynamic batch sizes."""
    node_type = graph.nodes.type
    original_type = graph.attr("original_type")
    is_wrapped = node_type.equals("FrameworkOp")
    is_switch = node_type.isin(_SWITCH) | (is_wrapped & original_type.isin(_SWITCH))
    is_merge = node_type.isin(_MERGE) | (is_wrapped & original_type.isin(_MERGE))
    unlowered = rows(is_switch | (is_merge & ~graph.has("mbatch-inserted-node")))
    if len(unlowered):
        node = unlowered[0]
        _refuse(graph, f"node {graph.nodes.name[node]!r} is a {'Switch' if is_switch[node] else 'Merge'}")


def require_no_wait_for_next_iteration(graph: GraphData, events: Events) -> None:
    """Refuse an event along the back edge of a loop: its first iteration would wait for ever. GE cuts that edge."""
    if not graph.is_back_edge.any():
        return
    back = graph.edges.take(graph.is_back_edge)
    back_edges = set(zip(back.src.tolist(), back.dst.tolist(), strict=True))
    for row in rows((events.receiver != NONE) & (events.sender > events.receiver)).tolist():
        sender, receiver = int(events.sender[row]), int(events.receiver[row])
        if (sender, receiver) in back_edges:
            name = graph.nodes.name
            _refuse(graph, f"node {name[receiver]!r} would wait for ever for {name[sender]!r}, a NextIteration")
