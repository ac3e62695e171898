"""Dynamic-shape partitioning: cutting a graph into known-shape and unknown-shape subgraphs, here called frames."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from toolkit.errors import OptionError
from toolkit.graph import optypes
from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Ints,
    arange,
    classes,
    first_by,
    ints,
    is_among,
    lookup,
    mask_of,
    positions_in,
    rows,
)
from toolkit.graph.attributes import PARTITIONED, UNKNOWN_FLAG
from toolkit.graph.column import Column
from toolkit.graph.data import GraphData
from toolkit.graph.edges import Edges
from toolkit.graph.layout import outermost
from toolkit.notes import Note
from toolkit.pipeline.clusters.frames import build_frames
from toolkit.pipeline.clusters.merging import INPUT, STATIC
from toolkit.pipeline.framework.build import Build
from toolkit.pipeline.framework.stage import StageOptions, ask_about, stage
from toolkit.pipeline.intake import frame_bodies, has_partition_numbers, is_assigned, is_framed
from toolkit.pipeline.order import SORT_OPTIONS, is_stable_sort, sorted_as_ge_does
from toolkit.pipeline.profiling import LOOP_COUNTERS
from toolkit.pipeline.shapes.frame_names import FLAGS, FRAMED_KINDS, named_bodies
from toolkit.pipeline.shapes.merge_phases import ShapeClusters
from toolkit.pipeline.shapes.stage_levels import partition_stages
from toolkit.pipeline.shapes.unknown_nodes import Marks, has_unknown_shape, mark_unknown, revoke_no_tiling
from toolkit.schedule.data import Decisions, Frames
from toolkit.schedule.rules import ShapeRule

SHAPE_OPTIONS = ("static_min_ops", "host_scheduling_threshold", "tiling_sink", "host_placement")
_DEVICE_CONTROL_FLOW = {
    *(optypes.CALL, "Case", "If", "While", optypes.STREAM_ACTIVE, optypes.STREAM_SWITCH, "StreamMerge"),
    *optypes.ENTER,
    *optypes.NEXT_ITERATION,
}


def _with_dynamic(graph: GraphData, dynamic: Bools) -> GraphData:
    # A file's own flag attribute would contradict the new flag.
    attrs = tuple(
        {**own, UNKNOWN_FLAG: flag} if UNKNOWN_FLAG in own else own
        for own, flag in zip(graph.graphs.attrs, dynamic.tolist(), strict=True)
    )
    return graph.with_graphs(graph.graphs._replace(dynamic=dynamic, attrs=attrs))


def _frames(graph: GraphData, bodies: Ints, why: Decisions, is_member: Bools) -> Frames:
    """Describe frames by the first member that is dynamic in its own right, if there is one."""
    of_node = positions_in(bodies, len(graph.graphs.name))[graph.nodes.graph]
    members = rows((of_node != NONE) & is_member)
    dynamic = graph.graphs.dynamic[bodies]
    own_rules = range(ShapeRule.UNKNOWN_SHAPE, ShapeRule.NO_TILING_REVOKED + 1)
    own = members.compress(is_among(why.rule, own_rules).take(members))
    first = first_by(of_node[members], members, len(bodies))
    cause = first_by(of_node[own], own, len(bodies))
    cause = np.where(cause == NONE, first, cause)
    rule = np.where(dynamic | (why.rule[first] == ShapeRule.CONSTANTS), why.rule[cause], ShapeRule.KNOWN_SHAPE)
    size = ints(np.bincount(of_node[members], minlength=len(bodies)))
    names = graph.graphs.take(bodies).name
    return Frames(names, dynamic, size, ints(rule), ints(np.where(dynamic, cause, NONE)), of_node)


def _with_described_frames(build: Build) -> Build:
    graph = build.graph
    return replace(build, frames=_frames(graph, rows(frame_bodies(graph)), build.shape, graph.nodes.origin != NONE))


def keep_recorded_frames(build: Build) -> Build:
    """Take the file's flags and frames as they are, and find what evidence the dynamic nodes show."""
    graph = build.graph
    if not graph.graphs.dynamic.any():
        return build
    build = replace(build, frames_are_recorded=True)
    if not graph.graphs.dynamic[0]:
        return build
    # GE has written the frame's flag over each member's own.
    marks = mark_unknown(graph.without_attrs(["_is_unknown_shape"]), False, np.zeros(len(graph), np.bool_))
    unexplained = ~(marks.unknown & graph.graphs.dynamic[graph.nodes.graph])
    marks.why.set(unexplained, ShapeRule.RECORDED)
    is_member = ~graph.nodes.type.isin({"Data", optypes.NET_OUTPUT})
    frames = _frames(graph, rows(frame_bodies(graph)), marks.why, is_member)
    frames.rule[~frames.dynamic] = ShapeRule.RECORDED
    frames.cause[frames.rule == ShapeRule.RECORDED] = NONE
    return replace(build, shape=marks.why, frames=frames)


def _all_dynamic(build: Build, dynamic: Bools, rule: ShapeRule) -> Build:
    return replace(build, graph=_with_dynamic(build.graph, dynamic), shape=Decisions.all(len(build.graph), rule))


def _flag_nested_graphs(graph: GraphData, marks: Marks, nested: Bools) -> Bools:
    """Return the graphs' flags: a nested graph is dynamic as a whole if any node in it is."""
    if not nested.any():
        return graph.graphs.dynamic
    count = len(graph.graphs.name)
    pinning = rows(marks.pins_graph)
    cause = first_by(graph.nodes.graph[pinning], pinning, count)
    unknown_call = lookup(graph.nodes.type.equals(optypes.CALL) & has_unknown_shape(graph), graph.graphs.parent, False)
    enclosed = rows(nested[graph.nodes.graph] & ~marks.unknown)
    marks.why.set(enclosed, ShapeRule.ENCLOSED, cause[graph.nodes.graph[enclosed]])
    return graph.graphs.dynamic | (nested & ((cause != NONE) | unknown_call))


def _free_nested_constants(graph: GraphData, nested: Bools) -> GraphData:
    """Move the control inputs of constants in nested graphs to the constants' consumers."""
    edges = graph.edges
    held = (graph.nodes.type.isin(optypes.CONST) & nested[graph.nodes.graph])[edges.dst] & edges.is_control
    if not held.any():
        return graph
    row, readers = graph.outgoing.of_each(edges.dst[held])
    moved = Edges.linked(edges.take(~held), Edges.control(edges.src[held][row], readers, int(edges.slot.max()) + 1))
    distinct = classes(moved.src, moved.dst, np.where(moved.is_control, NONE, moved.slot)).first
    return replace(graph, edges=moved.take(distinct))


def _marks(graph: GraphData, options: StageOptions, shared_stack: Bools) -> Marks:
    tiling_sink = bool(graph.has("_dynamic_tiling_depend_op").any() and options.tiling_sink)
    return mark_unknown(graph, tiling_sink, shared_stack)


def _is_too_small(options: StageOptions, sizes: Array) -> Bools:
    """Tell which of these static clusters turn dynamic. A limit that picks the same ones reuses the run."""
    distinct = np.unique(sizes).tolist()
    count = ask_about(options, "static_min_ops", lambda limit: bisect_left(distinct, limit))
    return sizes <= (distinct[count - 1] if count else 0)


def _cluster(
    graph: GraphData, marks: Marks, split: Bools, within: Bools, options: StageOptions
) -> tuple[ShapeClusters, Marks]:
    """Merge, and mark and merge again until no stack is shared between a static and a dynamic cluster."""
    shared_stack = np.zeros(len(graph), np.bool_)
    while True:
        unknown = revoke_no_tiling(graph, marks, within)
        clusters = ShapeClusters(graph, split[graph.nodes.graph], unknown, marks.why)
        clusters.merge_control_flow_groups()
        if is_stable_sort(options):
            clusters.merge_along_list(partial(_is_too_small, options))
        else:
            clusters.merge_along_edges(partial(_is_too_small, options))
        torn = clusters.split_stacks()
        if not (torn & ~shared_stack).any():
            return clusters, marks
        shared_stack |= torn
        marks = _marks(graph, options, shared_stack)


def _split(build: Build, marks: Marks, split: Bools, options: StageOptions) -> Build:
    inside = outermost(build.graph, split) != NONE
    already = frame_bodies(build.graph) | build.graph.graphs.flag(PARTITIONED)
    nested = inside & ~split & (outermost(build.graph, already & ~split) == NONE)
    graph = _free_nested_constants(build.graph, nested)
    clusters, marks = _cluster(graph, marks, split, inside[graph.nodes.graph], options)
    graph = _with_dynamic(graph, _flag_nested_graphs(graph, marks, nested) | split)
    graphs = graph.graphs
    for row in rows(split).tolist():
        graphs = graphs.with_attrs(row, {PARTITIONED: True})

    roots = clusters.roots(by="leader")
    members = clusters.members(roots)
    kinds = ints(clusters.clusters["kind"][roots])
    framed = is_among(kinds, FRAMED_KINDS)
    kind_of_member = np.repeat(kinds, members.sizes)
    marks.why.set(members.items[kind_of_member == INPUT], ShapeRule.CONSTANTS)
    marks.why.set(members.items[~np.repeat(framed, members.sizes)], ShapeRule.UNFRAMED)
    marks.why.set(split[graph.nodes.graph] & graph.has("_stage_level") & graph.has_subgraphs, ShapeRule.STAGE)
    decided = (split | nested)[graph.nodes.graph]
    why = Decisions(*(np.where(decided, new, old) for new, old in zip(marks.why, build.shape, strict=True)))

    flags = Column(ints(~is_among(kind_of_member, (STATIC, INPUT))), FLAGS)
    in_frame = rows(np.repeat(framed, members.sizes))
    graph = graph.with_graphs(graphs).with_attrs(
        {
            "OwnerGraphIsUnknown": graph.attr("OwnerGraphIsUnknown").assigned(members.items, flags),
            "_is_unknown_shape": graph.attr("_is_unknown_shape").assigned(
                members.items[in_frame], flags.take(in_frame)
            ),
        }
    )
    bodies = named_bodies(graph, clusters.owner[roots[framed]], kinds[framed])
    framed_graph, old = build_frames(graph, members, framed, bodies)
    build = replace(build, graph=graph, shape=why).moved(framed_graph, old)
    build.shape.rule[(old == NONE) & framed_graph.has_subgraphs] = ShapeRule.UNFRAMED
    return replace(build, frames_are_unsorted=True)


def _needs_split(graph: GraphData, marks: Marks, targets: Bools) -> Bools:
    def any_within(nodes: Bools) -> Bools:
        owner = outermost(graph, targets)[graph.nodes.graph[nodes]]
        return mask_of(owner[owner != NONE], len(targets))

    at_boundary = graph.nodes.type.isin(optypes.DATA | {optypes.NET_OUTPUT})
    multi_dims = graph.has("_op_multi_dims_input_dims") & (graph.nodes.graph != 0)
    only_passes_on = any_within(marks.no_tiling) & ~any_within((marks.no_tiling & ~at_boundary) | multi_dims)
    return (any_within(marks.unknown) | only_passes_on) & ~graph.graphs.flag("_no_need_dynamic_shape_partition")


def _rounds(graph: GraphData) -> list[Callable[[GraphData], Bools]]:
    """Say which graphs may be split, in turn. Branches are left whole, but for multi-batch and pipelined models."""

    def root(current: GraphData) -> Bools:
        return arange(len(current.graphs.name)) == 0

    def batch_branches(current: GraphData) -> Bools:
        is_case = current.nodes.type.equals("Case") & current.flag("mbatch-inserted-node")
        return lookup(is_case, current.graphs.parent, False)

    def root_bodies(current: GraphData) -> Bools:
        is_call = current.nodes.type.equals(optypes.CALL) & (current.nodes.graph == 0)
        return lookup(is_call, current.graphs.parent, False)

    if graph.graphs.attrs[0].get("_pipeline_partitioned"):
        return [root_bodies]
    return [batch_branches, root] if graph.graphs.attrs[0].get("_enable_dynamic_batch") else [root]


def _is_host_scheduled(graph: GraphData, options: StageOptions) -> bool:
    if len(graph) >= options.host_scheduling_threshold or len(graph.graphs.name) > 1:
        return False
    return not (graph.nodes.type.isin(_DEVICE_CONTROL_FLOW) | graph.nodes.name.isin(LOOP_COUNTERS)).any()


def _with_sorted_frames(build: Build, options: StageOptions) -> Build:
    if not build.frames_are_unsorted:
        return build
    return sorted_as_ge_does(replace(build, frames_are_unsorted=False), options)


def split_by_shape(build: Build, options: StageOptions) -> Build:
    """Flag each graph static or dynamic, and cut a mixed one into frames."""
    with_stages = partition_stages(build)
    if with_stages is not build:
        build = sorted_as_ge_does(with_stages, options)
    graph = build.graph
    everything = np.ones(len(graph.graphs.name), np.bool_)
    only_boundary = graph.nodes.type.isin(optypes.DATA | {optypes.NET_OUTPUT}).all()
    is_all_dynamic = ask_about(options, "static_min_ops", lambda limit: limit == -1) or options.host_placement
    if is_all_dynamic or (only_boundary and has_unknown_shape(graph).any()):
        return _all_dynamic(build, everything, ShapeRule.ALL_DYNAMIC)

    for targets in _rounds(graph):
        build = _with_sorted_frames(build, options)
        graph = build.graph
        marks = _marks(graph, options, np.zeros(len(graph), np.bool_))
        split = _needs_split(graph, marks, targets(graph))
        if split[0] and graph.graphs.attrs[0].get("_single_op_scene"):
            dynamic = _flag_nested_graphs(graph, marks, ~split) | split
            return _all_dynamic(build, dynamic, ShapeRule.SINGLE_OP)
        if split.any():
            build = _split(build, marks, split, options)
        elif marks.no_tiling.any():
            build = replace(build, shape=build.shape.copy())
            build.shape.rule[marks.no_tiling] = ShapeRule.NO_TILING

    graph = build.graph
    if not graph.graphs.dynamic.any():
        if _is_host_scheduled(graph, options):
            return _all_dynamic(build, everything, ShapeRule.HOST_SCHEDULED)
        return build
    if (graph.flag("_dynamic_tiling_depend_op") & ~graph.has("_tiling_sink_op")).any() and options.tiling_sink:
        message = "This plan assumes that each operator whose tiling depends on a value can tile on the device."
        build = build.noting(Note("assumption", "tiling_sink", message))
    if graph.graphs.attrs[0].get("_pipeline_partitioned"):
        graph = _with_dynamic(graph, graph.graphs.dynamic | (arange(len(graph.graphs.name)) == 0))
    build = replace(build, graph=graph)
    return build if build.frames_are_unsorted else _with_described_frames(build)


def keeps_recorded_frames(loaded: GraphData, options: StageOptions) -> bool:
    """Tell whether the file has been through dynamic-shape partitioning, and no option asks for it again."""
    was_partitioned = loaded.graphs.dynamic[0] or PARTITIONED in loaded.graphs.attrs[0]
    if not (was_partitioned or is_assigned(loaded) or has_partition_numbers(loaded)):
        return False
    changed = options.differing_from_file(*SHAPE_OPTIONS)
    if changed and is_framed(loaded):
        raise OptionError(
            f"{loaded.place}: GE has already split this graph into known-shape and unknown-shape subgraphs, so "
            f"`{changed[0]}` cannot be changed. Load the dump of stage Before_DSP (DUMP_GRAPH_LEVEL=_DSP) instead."
        )
    return not changed


@stage(*SHAPE_OPTIONS, *SORT_OPTIONS, is_provisional=True)  # the frames are still to be sorted
def partition_by_shape(build: Build, options: StageOptions) -> Build:
    """Decide what is static and what is dynamic, unless the file says so.

    In GE: stage_partitioner.cc, StagePartitioner::Partition; then dynamic_shape_partition.cc,
    DynamicShapePartitioner::Partition.
    """
    if keeps_recorded_frames(build.input, options):
        return keep_recorded_frames(build)
    return split_by_shape(build, options)


@stage(*SORT_OPTIONS)
def sort_frames(build: Build, options: StageOptions) -> Build:
    """Sort a graph that has just been cut into frames. As a stage of its own, another sort reuses the frames.

    In GE: compute_graph.cc, ComputeGraph::TopologicalSorting, which runs again before engine partitioning.
    """
    if not build.frames_are_unsorted:
        return build
    return _with_described_frames(_with_sorted_frames(build, options))
