"""The schedule that a file records."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from toolkit.errors import PlanError
from toolkit.graph.arrays import (
    NONE,
    Bools,
    Ints,
    filled,
    int_columns,
    ints,
    last_by,
    mask_of,
    rows,
    sorted_classes,
)
from toolkit.graph.data import GraphData
from toolkit.graph.engines import ENGINES
from toolkit.graph.layout import arranged
from toolkit.graph.orders import is_topological
from toolkit.graph.source import TaskKind, Tasks
from toolkit.notes import Note
from toolkit.options import Options
from toolkit.pipeline import intake, profiling
from toolkit.pipeline.framework.build import Build
from toolkit.pipeline.framework.settings import FileOptions, Settings
from toolkit.pipeline.partitions import models, with_cv_marks, with_partitions
from toolkit.pipeline.placement.engines import with_engines
from toolkit.pipeline.recorded.events import RecordedEvents, read_events
from toolkit.pipeline.shapes.partitioning import keep_recorded_frames
from toolkit.pipeline.streams import attached
from toolkit.pipeline.streams.context import Context
from toolkit.pipeline.streams.node_moves import settle_idle_nodes
from toolkit.pipeline.sync import activation
from toolkit.pipeline.sync.static import static_bodies
from toolkit.pipeline.tasks.issue_order import WAIT_TASKS, task_counts
from toolkit.schedule.data import Activations, Decisions, Physical, Schedule, Streams
from toolkit.schedule.rules import StreamRule

MAX_STREAM_ID = 1_000_000
_SPLIT_MAP, _CUSTOM_IDS = "_split_logic_stream_2_origin_logic_stream", "_custom_logical_stream_ids"


class _LogicalIds:
    """Per model, the logical stream of each physical one."""

    def __init__(self, graph: GraphData, model_of_graph: Ints) -> None:
        self.of: dict[tuple[int, int], int] = {}
        for model in np.unique(model_of_graph).tolist():
            pairs = re.findall(r"(\d{1,6})\s*:\s*(\d{1,6})", str(graph.graphs.attrs[model].get(_SPLIT_MAP, "")))
            self.of |= {(model, int(physical)): int(logical) for physical, logical in pairs}
        model = model_of_graph[graph.nodes.graph]
        logical = graph.number("_logic_stream_id")
        nodes = rows((logical >= 0) & (graph.nodes.stream >= 0))
        for node in nodes[sorted_classes(model[nodes], graph.nodes.stream[nodes]).first].tolist():
            self.of.setdefault((int(model[node]), int(graph.nodes.stream[node])), int(logical[node]))

    def __call__(self, model: Ints, physical: Ints) -> Ints:
        of_row, first = sorted_classes(model, physical)
        pairs = zip(model[first].tolist(), physical[first].tolist(), strict=True)
        return ints([self.of.get(pair, pair[1]) for pair in pairs])[of_row]


def _physical_streams(context: Context, recorded: Ints) -> Ints:
    """GE shows a streamless node on stream 0. Tell those by the missing logical id, or else by GE's own rule."""
    graph = context.graph
    model = context.model
    is_dynamic = graph.graphs.dynamic[model]
    stream = ints(np.maximum(recorded, np.where(is_dynamic, 0, NONE)))
    has_logical = graph.has("_logic_stream_id")
    says_so = mask_of(model[has_logical], len(graph.graphs.name))[model]
    doubtful = (stream == 0) & ~is_dynamic & ~has_logical
    stream[doubtful & (graph.is_input | (says_so & ~context.fused[graph.nodes.graph]))] = NONE
    skipped = graph.nodes.engine.where(lambda name: ENGINES[name].skip) & ~context.labels.stream.present
    settled = stream.copy()
    settle_idle_nodes(graph, rows(doubtful & ~says_so & skipped), settled, Decisions.all(len(graph), 0))
    return ints(np.where(settled == NONE, NONE, stream))


def _attached_streams(graph: GraphData) -> tuple[Ints, Ints]:
    pairs = []
    for node in rows(graph.has(attached.STREAM_LIST, "_attached_stream_id")).tolist():
        ids = [record.get("_attached_resource_id") for record in attached.records(graph, node, attached.STREAM_LIST)]
        older = graph.attr_of(node, "_attached_stream_id")
        ids = ids or (older if isinstance(older, list) else [older])
        pairs += [(node, stream) for stream in ids if isinstance(stream, int) and 0 <= stream <= MAX_STREAM_ID]
    node, stream = int_columns(pairs, 2)
    return node, stream


def _activations(context: Context, streams: Streams) -> Activations:
    """Return the physical streams that each node starts."""
    graph = context.graph
    lists = context.graph.attr("active_stream_list")
    pairs = [
        (node, stream)
        for node in rows(lists.present).tolist()
        for stream in lists[node]
        if 0 <= stream <= MAX_STREAM_ID
    ]
    node, stream = int_columns(pairs, 2)
    first = sorted_classes(node, stream).first
    listed = Activations(node[first], stream[first], graph.flag("is_loop_active")[node[first]])
    headless = static_bodies(graph, context.model_of_graph, context.fused) & (activation.head_activators(graph) == NONE)
    return listed.joined(activation.of_bodies(graph, headless, context.labels.stream.present, streams))


class _Use(NamedTuple):
    """Tasks that the file puts on physical streams."""

    model: Ints
    stream: Ints
    tasks: Ints


def _physical(
    stream: Ints, events: RecordedEvents, uses: list[_Use], tasks: Tasks | None, logical: _LogicalIds
) -> Physical:
    model, used, counts = (np.concatenate(column) for column in zip(*uses, strict=True))
    if tasks is not None:  # the file's own list is exact
        counted = ~np.isin(model, tasks.model)
        counts = np.concatenate([counts * counted, 1 + (tasks.kind == TaskKind.WAIT)])
        model = np.concatenate([model, tasks.model])
        used = np.concatenate([used, tasks.stream])
    real = rows((used != NONE) & (used <= MAX_STREAM_ID))
    of_row, first = sorted_classes(model[real], used[real])
    model = ints(model[real[first]])
    used = ints(used[real[first]])
    total = ints(np.bincount(of_row, counts[real], len(first)))
    return Physical(
        stream, events.from_stream, events.to_stream, model, used, logical(model, used), total, Activations.none()
    )


def _custom_streams(context: Context, streams: Streams) -> list[Note]:
    notes = []
    for model in np.unique(context.model_of_graph).tolist():
        ids = list(map(int, re.findall(r"\d{1,6}", str(context.graph.graphs.attrs[model].get(_CUSTOM_IDS, "")))))
        if ids:
            streams.why.set((context.model == model) & np.isin(streams.of_node, ids), StreamRule.CUSTOM_PASS)
            name = context.graph.graphs.name[model]
            notes.append(
                Note("assumption", name, f"A custom stream pass made the logical streams {ids} of this model.")
            )
    return notes


def _require_recorded_streams(loaded: GraphData) -> None:
    if not intake.is_assigned(loaded):
        raise PlanError(
            f"{loaded.place}: this graph has not been through stream assignment, so it records no plan. Load the "
            "Build dump or the .om, or predict a plan with tk.plan."
        )
    too_high = rows((loaded.nodes.stream > MAX_STREAM_ID) | (loaded.number("_logic_stream_id") > MAX_STREAM_ID))
    if len(too_high):
        name = loaded.nodes.name[too_high[0]]
        raise PlanError(f"{loaded.place}: node {name!r} has a stream id above {MAX_STREAM_ID:,}.")


def _up_to_partitions(loaded: GraphData, added: Bools, options: Options) -> Build:
    """Take the file's engines, order and frames as they are. It records no partitions, so they follow GE's rules."""
    operators, _ = arranged(loaded, rows(~added))
    build = with_engines(Build.start(loaded, operators), options)
    if not is_topological(build.graph):
        build = build.sorted("stable")
    build = keep_recorded_frames(build)
    build = replace(build, graph=intake.without_copied_labels(build.graph))
    return with_partitions(with_cv_marks(build, options), options)


def read_schedule(loaded: GraphData) -> Schedule:
    """Read streams, events and activations. Engines, partitions and profiling points follow from GE's rules."""
    _require_recorded_streams(loaded)
    settings = Settings(FileOptions(loaded), {})
    added = intake.added_sync_nodes(loaded)
    build = _up_to_partitions(loaded, added, settings.options)
    context = Context.of(build, settings.options)
    graph = build.graph
    model = build.model
    logical = _LogicalIds(loaded, models(loaded))

    physical_stream = _physical_streams(context, graph.nodes.stream)
    stream = logical(model, physical_stream)
    attached_node, attached_stream = _attached_streams(graph)
    attached_logical = logical(model[attached_node], attached_stream)
    in_file = read_events(loaded, added, graph, model, physical_stream)
    from_logical = logical(in_file.model, in_file.from_stream)
    to_logical = logical(in_file.model, in_file.to_stream)
    events = in_file.as_events(graph, from_logical, to_logical, stream)

    uses = [
        _Use(model, physical_stream, task_counts(graph, build.fused)),
        _Use(model[attached_node], attached_stream, task_counts(graph, build.fused, attached=True)[attached_node]),
        _Use(in_file.model, in_file.from_stream, filled(len(in_file.id), 1)),
        _Use(in_file.model, in_file.to_stream, ints(np.where(in_file.is_notify, 1, WAIT_TASKS))),
    ]
    tasks = loaded.source.tasks
    physical = _physical(physical_stream, in_file, uses, tasks, logical)
    count = last_by(physical.model, physical.logical, len(graph.graphs.name)) + 1
    why = Decisions.all(len(graph), StreamRule.RECORDED)
    streams = Streams(stream, why, count, attached_node, attached_logical)
    pass_notes = _custom_streams(context, streams)
    points, point_notes = profiling.find_points(graph, build.fused, stream, events, settings.options)
    granted = attached.recorded_syncs(graph, build.model_of_graph)
    events = events.joined(granted)
    started = _activations(context, streams)
    physical = physical._replace(
        from_stream=np.concatenate([physical.from_stream, granted.from_stream]),
        to_stream=np.concatenate([physical.to_stream, granted.to_stream]),
        activations=started,
    )
    # The first piece of a stream keeps the logical id. The others follow it through events.
    activations = started.take(logical(model[started.node], started.stream) == started.stream)
    build = replace(build, streams=streams, events=events, activations=activations, physical=physical, points=points)
    if tasks is not None:
        tasks = tasks._replace(node=in_file.node_of_origin(graph, tasks.node))
    return build.noting(*pass_notes, *point_notes).as_schedule(
        settings, framed=graph, is_recorded=True, wait_names=in_file.wait_names, recorded_tasks=tasks
    )
