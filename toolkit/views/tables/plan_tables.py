"""The views of a schedule. docs/views.md describes their columns."""

import numpy as np
import pandas as pd

from toolkit.graph.arrays import (
    NONE,
    Array,
    Ints,
    Objects,
    first_by,
    last_by,
    lookup,
    offsets,
    rank_in_run,
    rows,
    run_starts,
    sort_order,
    sorted_classes,
)
from toolkit.graph.attributes import SOURCE_LINE
from toolkit.graph.column import Column, Text, objects
from toolkit.graph.source import TaskKind
from toolkit.notes import notes_table
from toolkit.options import DECLARATIONS
from toolkit.pipeline.notes import all_notes
from toolkit.pipeline.tasks.listing import task_list
from toolkit.schedule.data import Schedule
from toolkit.schedule.precedence import redundant_events
from toolkit.schedule.rules import EngineRule, EventRule, PartitionRule, PointKind, PointRule, ShapeRule, StreamRule
from toolkit.views.cells import frame, graph_names, module_paths, optional, rule_names, source_columns
from toolkit.views.shape_reasons import frame_reasons
from toolkit.views.tables.preparation_tables import member_names

_LABEL_RULES = (StreamRule.LABEL, StreamRule.USER_LABEL, StreamRule.INDEPENDENT_ENGINE, StreamRule.RECORDED)


def _partition_numbers(schedule: Schedule) -> Ints:
    """Each partition's place in its graph's list."""
    return rank_in_run(run_starts(schedule.graph.nodes.graph[schedule.partitions.first]))


def _attached_streams(schedule: Schedule) -> Objects:
    attached = np.empty(len(schedule.graph), object)
    attached.fill(())
    for node, stream in zip(
        schedule.streams.attached_node.tolist(), schedule.streams.attached_stream.tolist(), strict=True
    ):
        attached[node] += (stream,)
    return attached


def nodes(schedule: Schedule) -> pd.DataFrame:
    graph, streams = schedule.graph, schedule.streams
    return frame(
        {
            "model": graph_names(graph, schedule.model),
            "graph": graph_names(graph, graph.nodes.graph),
            "name": schedule.names.shown.copy(),
            "type": graph.nodes.type.decode(),
            "engine": graph.nodes.engine.decode(),
            "partition": optional(lookup(_partition_numbers(schedule), schedule.partitions.of_node)),
            "label": schedule.label.decode(),
            "stream": optional(streams.of_node),
            "physical_stream": optional(schedule.physical.of_node),
            "attached_streams": _attached_streams(schedule),
            "rule": rule_names(streams.why.rule, StreamRule),
            "dynamic": schedule.is_dynamic,
            "frame": Column(schedule.frames.of_node, objects(schedule.frames.name)).decode(),
            "engine_rule": rule_names(schedule.engine_rule, EngineRule),
            "shape_rule": rule_names(schedule.shape.rule, ShapeRule),
            "partition_rule": rule_names(schedule.partitions.why.rule, PartitionRule),
            "members": member_names(schedule, np.arange(len(graph), dtype=np.int32)),
            "module": module_paths(schedule.modules, schedule.module),
            **source_columns(schedule.input.attr(SOURCE_LINE).take(schedule.input_of_node)),
        }
    )


def frames(schedule: Schedule) -> pd.DataFrame:
    parts = schedule.frames
    return frame(
        {
            "name": objects(parts.name),
            "dynamic": parts.dynamic,
            "nodes": parts.size.astype(np.int64),
            "reason": frame_reasons(schedule),
            "operator": schedule.names.of(parts.cause),
            "rule": rule_names(parts.rule, ShapeRule),
        }
    )


def partitions(schedule: Schedule) -> pd.DataFrame:
    graph, parts, streams = schedule.graph, schedule.partitions, schedule.streams
    members = rows(parts.of_node != NONE)
    return frame(
        {
            "model": graph_names(graph, schedule.model[parts.first]),
            "graph": graph_names(graph, graph.nodes.graph[parts.first]),
            "partition": _partition_numbers(schedule).astype(np.int64),
            "engine": parts.engine.decode(),
            "label": schedule.label.take(parts.first).decode(),
            "nodes": np.bincount(parts.of_node[members], minlength=len(parts.first)),
            "stream": optional(streams.of_node[parts.first]),
            "rule": rule_names(streams.why.rule[parts.first], StreamRule),
            "first_node": schedule.names.of(parts.first),
            "physical_stream": optional(schedule.physical.of_node[parts.first]),
        }
    )


def physical_rows(schedule: Schedule, model: Array, stream: Array) -> Ints:
    """Return the row of each of these physical streams in `Schedule.physical`, or NONE."""
    physical = schedule.physical
    start = offsets(last_by(physical.model, physical.id, len(schedule.model_of_graph)) + 1)
    row = first_by(start[physical.model] + physical.id, np.arange(len(physical.id)), start[-1])
    is_listed = (stream >= 0) & (stream < np.diff(start)[model])
    return lookup(row, np.where(is_listed, start[model] + stream, NONE))


def _distinct_texts(row: Ints, text: Text, count: int) -> Objects:
    """Join the distinct values that each row has."""
    first = sorted_classes(row, text.codes).first
    first = first[text.codes[first] != NONE]
    row = row[first]
    values = text.values[text.codes[first]]
    joined = np.full(count, None, object)
    leads = run_starts(row)
    joined[row[leads]] = values[leads]
    for number, value in zip(row[~leads].tolist(), values[~leads], strict=True):
        joined[number] += f", {value}"
    return joined


def streams(schedule: Schedule) -> pd.DataFrame:
    graph = schedule.graph
    physical = schedule.physical
    logical = schedule.streams
    count = len(schedule.physical.id)
    placed = np.flatnonzero(physical.of_node != NONE)
    row = physical_rows(schedule, schedule.model[placed], physical.of_node[placed])
    attached = physical_rows(schedule, schedule.model[logical.attached_node], logical.attached_stream)
    by_label = rows(np.isin(logical.why.rule[placed], _LABEL_RULES) & (schedule.label.codes[placed] != NONE))
    if schedule.is_recorded:
        by_label = by_label[~schedule.is_dynamic[placed[by_label]] | (logical.of_node[placed[by_label]] > 0)]
    return frame(
        {
            "model": graph_names(graph, physical.model),
            "stream": physical.id.astype(np.int64),
            "logical_stream": physical.logical.astype(np.int64),
            "engines": _distinct_texts(row, graph.nodes.engine.take(placed), count),
            "label": _distinct_texts(row[by_label], schedule.label.take(placed[by_label]), count),
            "nodes": np.bincount(row, minlength=count) + np.bincount(attached, minlength=count),
            "tasks": physical.tasks.astype(np.int64),
            "attached": np.bincount(attached, minlength=count) > 0,
        }
    )


def events(schedule: Schedule) -> pd.DataFrame:
    listed, physical = schedule.events, schedule.physical
    order = sort_order(listed.model, listed.is_notify).astype(np.intp)
    listed = listed.take(order)
    return frame(
        {
            "model": graph_names(schedule.graph, listed.model),
            "event": listed.id.astype(np.int64),
            "kind": objects(["event", "notify"]).take(listed.is_notify.astype(np.intp)),
            "sender": schedule.names.of(listed.sender),
            "receiver": schedule.names.of(listed.receiver),
            "from_stream": optional(physical.from_stream[order]),
            "to_stream": optional(physical.to_stream[order]),
            "redundant": redundant_events(schedule)[order],
            "rule": rule_names(listed.rule, EventRule),
            "from_logical_stream": optional(listed.from_stream),
            "to_logical_stream": optional(listed.to_stream),
        }
    )


def activations(schedule: Schedule) -> pd.DataFrame:
    started, physical = schedule.physical.activations, schedule.physical
    model = schedule.model[started.node]
    first = sorted_classes(started.node, started.stream).first
    listed = pd.DataFrame({"model": model[first], "id": started.stream[first], "row": first})
    streams = pd.DataFrame({"model": physical.model, "id": physical.id, "logical": physical.logical})
    pieces = listed.merge(streams)
    row = pieces["row"].to_numpy()
    return frame(
        {
            "model": graph_names(schedule.graph, model[row]),
            "node": schedule.names.of(started.node[row]),
            "stream": pieces["id"].to_numpy(np.int64),
            "logical_stream": pieces["logical"].to_numpy(np.int64),
            "next_iteration": started.next_iteration[row],
        }
    )


def wait_name(schedule: Schedule, event: int) -> str:
    """Return GE's name for the Recv node of an event."""
    listed = schedule.events
    kind = "Recv_Notify" if listed.is_notify[event] else "Recv"
    return schedule.wait_names.get(
        event, f"{schedule.graph.graphs.name[listed.model[event]]}_{kind}_{listed.id[event]}"
    )


def profiling_points(schedule: Schedule) -> pd.DataFrame:
    points = schedule.points
    names = schedule.names.of(points.node)
    for row in rows(points.event != NONE).tolist():
        names[row] = wait_name(schedule, int(points.event[row]))
    return frame(
        {
            "kind": rule_names(points.kind, PointKind),
            "node": names,
            "model": graph_names(schedule.graph, schedule.model[points.node]),
            "stream": optional(schedule.physical.of_node[points.node]),
            "log_id": points.log_id.astype(np.int64),
            "rule": rule_names(points.rule, PointRule),
            "via": schedule.names.of(points.cause),
            "logical_stream": optional(schedule.streams.of_node[points.node]),
        }
    )


def tasks(schedule: Schedule) -> pd.DataFrame:
    listed = task_list(schedule)
    return frame(
        {
            "model": graph_names(schedule.graph, listed.model),
            "stream": listed.stream.astype(np.int64),
            "kind": rule_names(listed.kind, TaskKind),
            "node": schedule.names.of(listed.node),
            "event": optional(listed.event),
            "log_id": optional(listed.log_id),
            "logical_stream": optional(
                lookup(schedule.physical.logical, physical_rows(schedule, listed.model, listed.stream))
            ),
        }
    )


def notes(schedule: Schedule) -> pd.DataFrame:
    return notes_table(all_notes(schedule))


def settings(schedule: Schedule) -> pd.DataFrame:
    return frame(
        {
            "option": objects(list(DECLARATIONS)),
            "value": objects([getattr(schedule.options, name) for name in DECLARATIONS]),
            "source": objects([schedule.option_sources[name] for name in DECLARATIONS]),
            "ge": objects([declaration.key or declaration.env or None for declaration in DECLARATIONS.values()]),
        }
    )
