"""Where planning starts: which of GE's passes a file has been through, and the graph with their results taken out."""

import re

import numpy as np

from toolkit.graph import optypes
from toolkit.graph.arrays import Bools, filled, lookup, mask_of, rows
from toolkit.graph.attributes import PARTITIONED, STREAM_LABEL, USER_LABEL
from toolkit.graph.column import Column
from toolkit.graph.data import UNSET, GraphData
from toolkit.graph.layout import arranged
from toolkit.pipeline.framework.build import Build
from toolkit.pipeline.framework.settings import EVENT_LISTS
from toolkit.pipeline.framework.stage import StageOptions, stage
from toolkit.pipeline.v1_control_flow import require_lowered

_RESULTS = (
    *EVENT_LISTS,
    *("_logic_stream_id", "_logic_attached_stream_id", "_logic_attached_stream_ids", "_attached_stream_id"),
    *("active_stream_list", "_fp_profiling_task", "_bp_profiling_task", "_end_profiling_task", "_profiling_log_id"),
)
_FRAME_NAME = re.compile(r"_sub_\d+_(know|unknow|input)(#\d+)?$")
_ADDED_NAME = re.compile(r"_(Send|Recv)_(Notify_)?\d+(_Reuse_\d+)?$")


def added_sync_nodes(graph: GraphData) -> Bools:
    """Mark the Send and Recv nodes that a build has added. Users can have operators of these types too."""
    kind = graph.nodes.type
    is_added = kind.isin(optypes.SEND | optypes.RECV)
    if not is_added.any():
        return is_added
    data = graph.edges.take(~graph.edges.is_control)
    has_data_edge = mask_of(np.concatenate([data.src, data.dst]), len(graph))
    is_added &= graph.has("event_id", "notify_id") & ~has_data_edge
    named = rows(is_added & ~kind.isin({"SendMem", "RecvMem"}))
    is_added[named] = [bool(_ADDED_NAME.search(name)) for name in graph.nodes.name.take(named).decode()]
    return is_added


def is_assigned(graph: GraphData) -> bool:
    """Tell whether the graph has been through stream assignment."""
    return bool((graph.nodes.stream != UNSET).any())


def has_partition_numbers(graph: GraphData) -> bool:
    """A root with partition numbers enters the build at stream assignment."""
    return bool((graph.nodes.partition[graph.nodes.graph == 0] != UNSET).any())


def frame_bodies(graph: GraphData) -> Bools:
    """Mark the graphs that dynamic-shape partitioning has made."""
    in_split_graph = lookup(graph.graphs.flag(PARTITIONED), graph.outer_graph, False)
    by_name = np.array([bool(_FRAME_NAME.search(name)) for name in graph.graphs.name])
    return lookup(graph.nodes.type.equals(optypes.CALL), graph.graphs.parent, False) & (in_split_graph | by_name)


def is_framed(graph: GraphData) -> bool:
    return bool(graph.graphs.attrs[0].get(PARTITIONED) or (graph.graphs.dynamic[0] and frame_bodies(graph).any()))


def is_unfolded(graph: GraphData) -> bool:
    """Tell whether a split graph holds operators directly, which it only does once its frames are unfolded."""
    outer = graph.nodes.type.isin(optypes.DATA | {optypes.NET_OUTPUT, optypes.CALL})
    return is_framed(graph) and bool((~outer & (graph.nodes.graph == 0) & ~graph.is_input).any())


def without_copied_labels(graph: GraphData) -> GraphData:
    """Undo the build's copy of each user label over GE's own."""
    inner, user = graph.attr(STREAM_LABEL), graph.attr(USER_LABEL)
    both = rows(inner.present & user.present)
    copied = both[inner.take(both).decode() == user.take(both).decode()]
    return graph.with_attrs({STREAM_LABEL: inner.assigned(copied, Column.absent(len(copied)))})


def without_results(graph: GraphData) -> GraphData:
    """Remove what GE's stream assignment wrote, so that no prediction can read it."""
    if (added := added_sync_nodes(graph)).any():
        graph, _ = arranged(graph, rows(~added))
    if is_assigned(graph):
        graph = without_copied_labels(graph).with_columns(stream=filled(len(graph), UNSET))
    return graph.without_attrs(_RESULTS)


@stage()
def take_in(build: Build, _: StageOptions) -> Build:
    """Check that the graph can be planned, and undo an earlier stream assignment.

    GE has no such stage. It undoes StreamAllocator::GenerateSyncEventNodes of stream_allocator.cc.
    """
    require_lowered(build.input)
    return Build.start(build.input, without_results(build.input))
