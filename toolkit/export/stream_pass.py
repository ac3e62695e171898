"""The C++ pass, which moves the nodes of static models after GE has assigned logical streams."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from toolkit.analysis.optimize.baselines import ungrouped
from toolkit.analysis.optimize.labelling import first_readers, is_conversion
from toolkit.errors import PlanError
from toolkit.export import recognition, sources, steps
from toolkit.export.choice import Choice
from toolkit.export.labelled import Given, Labelled, model_labels, with_labels
from toolkit.export.result import Export
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Bools, Ints, filled, group_by, lookup, mask_of, rows
from toolkit.graph.attributes import USER_LABEL
from toolkit.graph.column import Column
from toolkit.options.releases import OLDEST
from toolkit.pipeline.streams.custom import PassGraph, StreamPassContext
from toolkit.schedule.data import Schedule


def _static_nodes(schedule: Schedule) -> Ints:
    return rows(~schedule.is_dynamic & (schedule.streams.of_node != NONE))


def can_serve(schedule: Schedule) -> bool:
    """In the dynamic part of a model, a stream pass can make GE lose events. It moves only known-shape subgraphs."""
    graph = schedule.graph
    if not graph.graphs.dynamic[0]:
        return True
    has_static_work = not graph.nodes.type.equals(optypes.NET_OUTPUT)[_static_nodes(schedule)].all()
    return has_static_work and not schedule.options.dynamic_multi_stream


def check(schedule: Schedule, path: Path) -> None:
    if not len(_static_nodes(schedule)):
        raise PlanError(f"{schedule.graph.place}: no node of this plan has a stream, so there is nothing to export.")


def _placed_nodes(plan: Labelled) -> Ints:
    return _static_nodes(plan.schedule) if plan.changes_the_model else filled(0)


def _without_modes(plan: Labelled) -> Labelled:
    """The planned streams already hold what a mode did, and GE runs its modes at the same stage as this pass."""
    return plan._replace(given=ungrouped(plan.given, plan.schedule)) if plan.changes_the_model else plan


def _is_inserted(schedule: Schedule) -> Bools:
    """GE will give the nodes that the preparation predicts other names, so the pass cannot list them."""
    if schedule.preparation is None:
        return np.zeros(len(schedule.graph), np.bool_)
    return schedule.preparation.inserted_rows(schedule.graph) != NONE


def read_back(plan: Labelled) -> Given:
    schedule, nodes = plan.schedule, _placed_nodes(plan)
    given = with_labels(_without_modes(plan).given, schedule.input, model_labels(schedule.input))
    if not len(nodes):
        return given
    nodes = nodes[~_is_inserted(schedule)[nodes] | is_conversion(schedule)[nodes]]
    streams = schedule.streams.of_node[first_readers(schedule)[nodes]]
    stream_of = dict(zip(schedule.names.of(nodes).tolist(), streams.tolist(), strict=True))

    def place(graph: PassGraph, context: StreamPassContext) -> None:
        names = [node.name for node in graph if node.name in stream_of and context.get_stream_id(node) != NONE]
        fresh = {stream: context.allocate_next_stream_id() for stream in sorted({stream_of[name] for name in names})}
        for name in names:
            context.set_stream_id(name, fresh[stream_of[name]])

    return {**given, "stream_passes": (place,)}


def _own_labels(schedule: Schedule) -> Column:
    """Per node of the plan, the label that it has from the model alone."""
    loaded = schedule.input
    if schedule.preparation is None:
        return model_labels(loaded).take(loaded.nodes_from(schedule.graph.nodes.origin))
    as_loaded = replace(schedule.preparation, written=loaded.with_attrs({USER_LABEL: model_labels(loaded)}))
    return as_loaded.with_scopes(schedule.graph, [USER_LABEL]).attr(USER_LABEL)


def _tables(schedule: Schedule, nodes: Ints) -> tuple[list[str], list[str]]:
    """A fused kernel has a row for each member, as GE may fuse them otherwise."""
    loaded = schedule.input
    graph = schedule.graph
    source = loaded.nodes_from(graph.nodes.origin)
    is_expected = recognition.expected(schedule)
    nodes = nodes[~_is_inserted(schedule)[nodes]]
    fused = schedule.members
    later = rows(mask_of(nodes, len(graph))[fused.kernel] & (fused.node != source[fused.kernel]))
    names = [*graph.nodes.name.take(nodes).decode(), *loaded.nodes.name.take(fused.node[later]).decode()]
    written = np.append(source[nodes], fused.node[later])
    nodes = np.append(nodes, fused.kernel[later])
    columns = (
        schedule.model[nodes].tolist(),
        schedule.streams.of_node[nodes].tolist(),
        lookup(is_expected, written, False).tolist(),
        map(sources.c_string, names),
        map(sources.c_string, _own_labels(schedule).take(nodes).decode("")),
    )
    planned = [
        f"    {{{model}, {stream}, {int(lasts)}, {name}, {label}}},"
        for model, stream, lasts, name, label in zip(*columns, strict=True)
    ]
    witnesses, members = recognition.Witnesses(loaded, is_expected), group_by(schedule.model, len(graph.graphs.name))
    shapes = [
        sources.c_shape_row(model, witness)
        for model in dict.fromkeys(columns[0])
        for witness in witnesses.among(source[members.of(model)])
    ]
    return planned, shapes


def write(choice: Choice, path: Path) -> tuple[Export, str]:
    plan = _without_modes(choice.plan)
    nodes = _placed_nodes(plan)
    how = steps.for_a_cpp_pass(plan, path, OLDEST)
    notes = []
    if len(nodes):
        notes.append("Do not combine it with single-stream mode or with a :N multi-stream mode.")
    if plan.schedule.graph.graphs.dynamic[0]:
        notes.append("It moves only known-shape subgraphs, and nothing if ENABLE_DYNAMIC_SHAPE_MULTI_STREAM is 1.")
    export = choice.export(path, "a C++ stream pass", how, notes, len(nodes))
    planned, shapes = _tables(plan.schedule, nodes)
    follow = [sources.c_flag(is_conversion(plan.schedule).any())]
    comment = export.as_comment("//")
    return export, sources.filled_in(
        "stream_pass.cc.in", comment, nodes=planned, shapes=shapes, follow_readers=follow, types=sources.type_list()
    )
