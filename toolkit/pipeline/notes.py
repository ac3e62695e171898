"""A plan's notes: what it assumes, where GE may differ, and which options had no effect and why.

Whether an option had an effect is found by comparison, in `idle_options`. A new option needs nothing here; the
reasons below only say more than "the plan is the same", and let the explorer grey a control out.
"""

from collections.abc import Iterator

import numpy as np

from toolkit.graph import engines, optypes
from toolkit.graph.arrays import rows
from toolkit.graph.attributes import LABEL_NODE, USER_LABEL
from toolkit.graph.data import UNSET
from toolkit.graph.orders import is_topological
from toolkit.notes import Note
from toolkit.options import DECLARATIONS
from toolkit.options.recorded import MODE_KEY
from toolkit.pipeline import intake
from toolkit.pipeline.framework.settings import FileOptions
from toolkit.pipeline.partitions import core_kinds
from toolkit.pipeline.planner import STAGES
from toolkit.pipeline.prepare.approximation import input_notes
from toolkit.pipeline.prepare.progress import Progress, prepare_level, progress_of
from toolkit.pipeline.shapes.partitioning import SHAPE_OPTIONS
from toolkit.pipeline.streams.dynamic import is_single_operator
from toolkit.schedule.availability import obstacle_notes
from toolkit.schedule.data import Schedule
from toolkit.schedule.rules import EngineRule, EventRule
from toolkit.words import counted

_GUESSES = (EngineRule.GUESSED_BY_TYPE, EngineRule.GUESSED_NO_KERNEL, EngineRule.GUESSED_FALLBACK)
_ALWAYS_MATTER = ("chip", "cann")
"""They change the times or the advice, even where the plan stays the same."""
_READ_BY_NO_STAGE = tuple(
    name for name in DECLARATIONS if name not in _ALWAYS_MATTER and not any(name in stage.reads for stage in STAGES)
)

_Reasons = Iterator[tuple[tuple[str, ...], str]]
"""Options that cannot change the plan, and a clause that follows "because"."""


def _dynamic_graph_reasons(schedule: Schedule) -> _Reasons:
    graph = schedule.graph
    if not graph.graphs.dynamic[0]:
        yield (
            ("dynamic_multi_stream", "ac_parallel", "max_parallel_models", "runtime_v2"),
            "the graph has no dynamic part",
        )
    if is_single_operator(graph):
        yield ("dynamic_multi_stream", "ac_parallel"), "GE never gives a single-operator graph several streams"
    if schedule.options.dynamic_multi_stream:
        yield ("max_parallel_models",), "`dynamic_multi_stream` already unfolds the unknown-shape subgraphs"
    else:
        yield ("ac_parallel",), "`dynamic_multi_stream` is off"
    if not (schedule.is_dynamic & graph.nodes.engine.isin(engines.AICPU_ENGINES)).any():
        yield ("ac_parallel",), "no dynamic node runs on AI CPU"


def _stream_reasons(schedule: Schedule) -> _Reasons:
    graph = schedule.graph
    options = schedule.options
    is_static_operator = ~schedule.is_dynamic & ~graph.is_input & ~graph.nodes.type.equals(optypes.NET_OUTPUT)
    has_dynamic_streams = graph.graphs.dynamic[0] and options.dynamic_multi_stream and not is_single_operator(graph)
    if not is_static_operator.any():
        static_options = ("single_stream", "sync", "task_limit", "max_parallel", "hcom_parallel")
        yield static_options, "the graph has no static model with operators"
        if not has_dynamic_streams:
            moving_options = ("labels", "stream_passes", "multi_stream_mode", "mode_profile")
            yield moving_options, "the graph is dynamic and `dynamic_multi_stream` is off"
    if options.single_stream:
        yield ("sync", "max_parallel", "hcom_parallel"), "`single_stream` puts each static model on one stream"
        if not has_dynamic_streams:
            yield ("stream_passes",), "GE runs no custom pass in single-stream mode"
    is_fused_all_reduce = graph.nodes.type.isin(optypes.ALL_REDUCE) & (graph.number("fusion", 0) > 0)
    if not (is_fused_all_reduce & ~schedule.is_dynamic & ~graph.has(USER_LABEL)).any():
        yield ("hcom_parallel",), "no all-reduce of a static model has `fusion` above 0 and no user label"
    if ":" not in (options.multi_stream_mode or ""):
        yield ("mode_profile",), "only the :N values of `multi_stream_mode` read it"


def _keeps_file_order(schedule: Schedule) -> bool:
    is_sorted_again = schedule.options.topo_sort or prepare_level(schedule.input, schedule.options) != "none"
    return not is_sorted_again and is_topological(schedule.input)


def _has_added_labels(schedule: Schedule) -> bool:
    """A subgraph that gets label nodes is sorted again."""
    return bool((schedule.graph.has(LABEL_NODE) & (schedule.engine_rule == EngineRule.ADDED)).any())


def _input_reasons(schedule: Schedule) -> _Reasons:
    loaded = schedule.input
    graph = schedule.graph
    if intake.is_framed(loaded):
        yield SHAPE_OPTIONS, "GE has already split this graph into known-shape and unknown-shape subgraphs"
    if not graph.flag("_dynamic_tiling_depend_op").any():
        yield ("tiling_sink",), "no operator's tiling depends on the value of an input"
    if len(graph.graphs.name) > 1 or len(schedule.frames.name):
        yield ("host_scheduling_threshold",), "it applies only to a static graph without subgraphs"
    if loaded.nodes.engine.present.all():
        yield ("core_type", "exclude_engines"), "the file records every engine. Use `engines` to move an operator"
    if schedule.preparation is None:
        yield ("chain_fusion",), "the graph is not prepared"
        if schedule.options.topo_sort:
            yield ("training",), "it only picks the default sort, and `topo_sort` is set"
        elif _keeps_file_order(schedule) and not graph.graphs.dynamic.any() and not _has_added_labels(schedule):
            yield ("training",), "it only picks the default sort, and the file's order is kept until `topo_sort` is set"
    elif schedule.preparation.chains is None:
        yield ("chain_fusion",), "GE has fused this graph already, or `oo_level` is O1"
    yield _READ_BY_NO_STAGE, "GE applies it earlier in its build than any stage that is predicted here"


def inert_options(schedule: Schedule) -> dict[str, str]:
    """Return the reason for each option that is known not to change this plan, whatever its value."""
    reasons: dict[str, str] = {}
    for names, reason in (*_dynamic_graph_reasons(schedule), *_stream_reasons(schedule), *_input_reasons(schedule)):
        for name in names:
            reasons.setdefault(name, reason)
    return reasons


def _has_no_slot_user(schedule: Schedule) -> bool:
    static_engines = set(schedule.graph.nodes.engine.take(rows(~schedule.is_dynamic)).decode())
    return not schedule.options.max_parallel.keys() & (static_engines - {engines.HCCL})


def _why_idle(schedule: Schedule, name: str) -> str:
    """Say why an option that could matter does not, with the value that it has."""
    graph = schedule.graph
    options = schedule.options
    has_split = (schedule.events.rule == EventRule.SPLIT).any()
    if name == "multi_stream_mode" and options.multi_stream_mode == "cv" and not core_kinds(graph)[1].any():
        return "no operator is known as a vector kernel (`_cube_vector_core_type`)"
    if name == "static_min_ops" and not schedule.frames.name:
        return "the graph is not split into known-shape and unknown-shape subgraphs"
    if name == "host_scheduling_threshold" and options.host_scheduling_threshold <= len(graph):
        return f"the graph has {counted(len(graph), 'node')}, which is not below it"
    if name == "max_parallel" and _has_no_slot_user(schedule):
        return "no operator of a static model runs on those engines, and HCCL operators ignore it"
    if name == "sync" and graph.graphs.dynamic[schedule.events.model].all():
        return "no static model has an event"
    if name == "task_limit" and not has_split:
        return "no stream is that long"
    if name == "topo_sort":
        return "the nodes are in that order already"
    if name == "prepare" and options.prepare == "all" and progress_of(schedule.input) == Progress.BUILT:
        return "GE has prepared this graph already"
    if name == "memory_priority" and _keeps_file_order(schedule):
        return "no stream is shared differently, and the file's order is kept until `topo_sort` is set"
    return "the plan is the same without it"


def _no_effect_notes(schedule: Schedule) -> Iterator[Note]:
    passed = [
        name for name, source in schedule.option_sources.items() if source == "call" and name not in _ALWAYS_MATTER
    ]
    if not passed:
        return
    file = FileOptions(schedule.input)
    inert = inert_options(schedule)
    noted_by_stages = {note.subject for note in schedule.notes if note.kind == "no effect"}
    for name in passed:
        value = getattr(schedule.options, name)
        if value == DECLARATIONS[name].default == file.value(name):
            continue
        if name in inert and value != DECLARATIONS[name].default:
            reason = inert[name]
        elif value == file.value(name):
            reason = "the file gives it this value already"
        elif name not in noted_by_stages and name in schedule.idle_options:
            reason = _why_idle(schedule, name)
        else:
            continue
        yield Note("no effect", name, f"`{name}` has no effect here, because {reason}.")


def _partial_effect_notes(schedule: Schedule) -> Iterator[Note]:
    """An option that does only a part of what it does in GE."""
    options = schedule.options
    if options.host_placement and schedule.option_sources["host_placement"] == "call":
        recorded = int((schedule.engine_rule == EngineRule.RECORDED).sum())
        if recorded:
            message = (
                f"`host_placement` does not move the {counted(recorded, 'node')} whose engine the file records. "
                "It only makes the graph dynamic. To move operators, pass engines={'*': 'DNN_VM_HOST_CPU'}."
            )
            yield Note("no effect", "host_placement", message)
    asks_to_save_memory = options.memory_priority and schedule.option_sources["memory_priority"] == "call"
    if asks_to_save_memory and _keeps_file_order(schedule):
        message = (
            "`memory_priority` also changes GE's sort, but this plan starts from the file's order. Set `topo_sort` too "
            "to sort again."
        )
        yield Note("difference", "memory_priority", message)
    waiting = int((schedule.is_dynamic & schedule.label.present).sum())
    if waiting and not options.dynamic_multi_stream:
        message = f"The labels of {counted(waiting, 'dynamic node')} have no effect until `dynamic_multi_stream` is on."
        yield Note("no effect", "labels", message)


def _option_notes(schedule: Schedule) -> Iterator[Note]:
    no_effect = list(_no_effect_notes(schedule))
    yield from no_effect
    settled = {note.subject for note in no_effect}
    yield from (note for note in _partial_effect_notes(schedule) if note.subject not in settled)
    if schedule.option_sources["multi_stream_mode"] == "call" and MODE_KEY in schedule.input.graphs.attrs[0]:
        message = f"The graph has the attribute {MODE_KEY}, which in GE overrides the option. Change it there too."
        yield Note("difference", "multi_stream_mode", message)


def _graph_notes(schedule: Schedule) -> Iterator[Note]:
    graph = schedule.graph
    rule = schedule.engine_rule
    if guessed := int(np.isin(rule, _GUESSES).sum()):
        placed = (rule != EngineRule.ADDED).sum()
        message = f"{guessed:,} of {placed:,} engines are guessed from operator types. Correct them with `engines`."
        yield Note("assumption", "engines", message)
    if moved := int((rule == EngineRule.SMALL_ON_HOST).sum()):
        message = (
            f"This plan moves {counted(moved, 'small operator')} to the host CPU, and assumes a kernel exists there."
        )
        yield Note("assumption", "engines", message)
    if (graph.graphs.dynamic & ~graph.graphs.dynamic[schedule.model_of_graph]).any():
        message = "A dynamic subgraph lies inside a static graph, which GE never builds. It is planned as static."
        yield Note("difference", "graph", message)


def _prediction_notes(schedule: Schedule) -> Iterator[Note]:
    graph = schedule.graph
    if schedule.is_recorded:
        message = "The file records no engine subgraphs (partitions) or profiling points. They follow from GE's rules."
        yield Note("assumption", "partitions", message)
        return
    if graph.nodes.type.equals(optypes.SUPER_KERNEL).any():
        message = "GE forms super kernels after it assigns streams. Here each is planned as one operator."
        yield Note("difference", optypes.SUPER_KERNEL, message)
    if (schedule.input.nodes.partition != UNSET).any() and not (graph.nodes.partition != UNSET).any():
        message = "The file's partition numbers are discarded, because the options change the engine subgraphs."
        yield Note("assumption", "partitions", message)
    if (schedule.events.rule == EventRule.SPLIT).any():
        message = (
            "Long streams are split by an estimate of one task per kernel, unless the file gives the counts. GE may "
            "split them earlier."
        )
        yield Note("assumption", "chip", message)
        if graph.nodes.type.equals(optypes.STREAM_SWITCH).any():
            message = "Where a StreamSwitch starts a stream that was split, GE adds a StreamActive. This plan does not."
            yield Note("difference", "chip", message)


def _notes(schedule: Schedule) -> tuple[Note, ...]:
    return (
        *input_notes(schedule),
        *_option_notes(schedule),
        *_graph_notes(schedule),
        *_prediction_notes(schedule),
        *schedule.notes,
        *obstacle_notes(schedule),
    )


def all_notes(schedule: Schedule) -> list[Note]:
    """Return what a reader of this plan should know: assumptions, ties, and options that did nothing."""
    return list(schedule.derived(_notes))
