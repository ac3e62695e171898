"""Which options cannot change a given plan, and why; and all the notes of a plan."""

from collections.abc import Iterator

import numpy as np

from toolkit.graph import engines, optypes
from toolkit.graph.arrays import rows
from toolkit.graph.attributes import USER_LABEL
from toolkit.graph.data import UNSET
from toolkit.graph.orders import is_topological
from toolkit.pipeline import intake
from toolkit.pipeline.partitions import core_kinds
from toolkit.pipeline.rules import EngineRule, EventRule
from toolkit.pipeline.schedule import Note, Schedule
from toolkit.pipeline.streams.dynamic import is_single_operator

_GUESSES = (EngineRule.GUESSED_BY_TYPE, EngineRule.GUESSED_NO_KERNEL, EngineRule.GUESSED_FALLBACK)


def _stream_limits(schedule: Schedule) -> Iterator[tuple[str, bool, str]]:
    graph, options, dynamic = schedule.graph, schedule.options, schedule.is_dynamic
    works = ~graph.is_input & ~graph.nodes.type.equals(optypes.NET_OUTPUT)
    has_static, has_dynamic = bool((~dynamic & works).any()), bool(graph.graphs.dynamic[0])
    multi = has_dynamic and options.dynamic_multi_stream and not is_single_operator(graph)
    static_passes = "max_parallel hcom_parallel"
    yield (
        "dynamic_multi_stream ac_parallel max_parallel_models runtime_v2",
        not has_dynamic,
        "the graph has no dynamic part",
    )
    yield (
        "dynamic_multi_stream ac_parallel",
        is_single_operator(graph),
        "a single-operator graph never gets several streams",
    )
    yield "ac_parallel", not multi, "`dynamic_multi_stream` is off"
    yield (
        "ac_parallel",
        not (dynamic & graph.nodes.engine.isin(engines.AICPU_ENGINES)).any(),
        "no dynamic node runs on AI CPU",
    )
    yield "max_parallel_models", options.dynamic_multi_stream, "`dynamic_multi_stream` unfolds the frames already"
    yield (
        f"single_stream sync task_limit {static_passes}",
        not has_static,
        "the graph has no static part with operators",
    )
    yield f"sync {static_passes}", options.single_stream, "`single_stream` puts each static model on one stream"
    fused = (
        ~dynamic & graph.nodes.type.isin(optypes.ALL_REDUCE) & (graph.number("fusion", 0) > 0) & ~graph.has(USER_LABEL)
    )
    yield "hcom_parallel", not fused.any(), "no static all-reduce has `fusion` above 0 and no user label"
    movable = "labels stream_passes multi_stream_mode mode_profile"
    yield movable, not (has_static or multi), "the graph is dynamic and `dynamic_multi_stream` is off"
    yield "stream_passes", options.single_stream and not multi, "GE runs no custom pass in single-stream mode"
    yield (
        "mode_profile",
        ":" not in (options.multi_stream_mode or ""),
        "only the :N values of `multi_stream_mode` read it",
    )


def _input_limits(schedule: Schedule) -> Iterator[tuple[str, bool, str]]:
    loaded, graph, options = schedule.input, schedule.graph, schedule.options
    is_framed, is_mixed = intake.is_framed(loaded), bool(graph.graphs.dynamic.any())
    yield (
        "static_min_ops host_scheduling_threshold tiling_sink host_placement",
        is_framed,
        "the file's frames are already drawn",
    )
    yield (
        "tiling_sink",
        not graph.flag("_dynamic_tiling_depend_op").any(),
        "no operator's tiling depends on an input's value",
    )
    yield (
        "host_scheduling_threshold",
        len(graph.graphs.name) > 1 or len(schedule.frames.name) > 0,
        "it only applies to flat static graphs",
    )
    yield (
        "core_type exclude_engines",
        bool(loaded.nodes.engine.present.all()),
        "the file records every engine; use `engines`",
    )
    keeps_order = not options.topo_sort and is_topological(loaded) and not is_mixed
    yield (
        "training",
        keeps_order,
        "it only picks the default sort, and the graph's order is kept until `topo_sort` is set",
    )
    yield "training", bool(options.topo_sort), "it only picks the default sort, and `topo_sort` is set"
    yield "tailing_optimization", True, "it acts before GE labels v1 control flow, and labels are taken from the file"


def inert_options(schedule: Schedule) -> dict[str, str]:
    """Return, for each option that cannot change this plan whatever its value, the reason."""
    found: dict[str, str] = {}
    for names, holds, reason in (*_stream_limits(schedule), *_input_limits(schedule)):
        if holds:
            found = dict.fromkeys(names.split(), reason) | found
    return found


def _idle_values(schedule: Schedule) -> dict[str, str]:
    """Options that could matter, but do not with the value that they have."""
    graph, options, found = schedule.graph, schedule.options, {}
    if options.multi_stream_mode == "cv" and not core_kinds(graph)[1].any():
        found["multi_stream_mode"] = "no operator is known as a vector kernel (`_cube_vector_core_type`)"
    if options.static_min_ops >= 0 and not schedule.frames.name:
        found["static_min_ops"] = "the graph is not split into frames"
    if options.host_scheduling_threshold <= len(graph):
        found["host_scheduling_threshold"] = f"the graph has {len(graph):,} nodes, which is not below it"
    static_engines = (
        set(graph.nodes.engine.take(rows(~schedule.is_dynamic)).decode()) if options.max_parallel else set()
    )
    if not options.max_parallel.keys() & (static_engines - {engines.HCCL}):
        found["max_parallel"] = "no static operator takes a slot of those engines; collectives never do"
    if not (~schedule.graph.graphs.dynamic[schedule.events.model]).any():
        found["sync"] = "no static model has an event"
    if not (schedule.events.rule == EventRule.SPLIT).any():
        found["task_limit"] = "no stream is that long"
    return found


def _option_notes(schedule: Schedule) -> Iterator[Note]:
    options = schedule.options
    asked = [name for name in options.changed if schedule.option_sources[name] == "call"]
    inert = _idle_values(schedule) | inert_options(schedule) if asked else {}
    for name in asked:
        if name in inert:
            yield Note("no effect", name, f"`{name}` has no effect here, because {inert[name]}.")
    waiting = schedule.is_dynamic & schedule.label.present
    if waiting.any() and not options.dynamic_multi_stream and not ("labels" in asked and "labels" in inert):
        message = (
            f"{waiting.sum():,} dynamic node(s) have a stream label, which needs `dynamic_multi_stream` to take effect."
        )
        yield Note("no effect", "labels", message)
    if schedule.option_sources["multi_stream_mode"] == "call" and intake.MODE_KEY in schedule.input.graphs.attrs[0]:
        message = (
            f"The graph has the attribute {intake.MODE_KEY}, which in GE overrides the option. Change it there too."
        )
        yield Note("difference", "multi_stream_mode", message)


def _graph_notes(schedule: Schedule) -> Iterator[Note]:
    graph, rule = schedule.graph, schedule.engine_rule
    if guessed := int(np.isin(rule, _GUESSES).sum()):
        placed = (rule != EngineRule.ADDED).sum()
        message = f"{guessed:,} of {placed:,} engines are guessed from operator types. Correct them with `engines`."
        yield Note("assumption", "engines", message)
    if moved := int((rule == EngineRule.SMALL_ON_HOST).sum()):
        yield Note(
            "assumption", "engines", f"{moved:,} small operator(s) move to the host CPU, assuming a host kernel exists."
        )
    if (graph.graphs.dynamic & ~graph.graphs.dynamic[schedule.model_of_graph]).any():
        yield Note(
            "difference",
            "graph",
            "A dynamic graph lies inside a static one, which GE never builds. It is planned as static.",
        )
    if schedule.is_recorded:
        yield Note(
            "assumption",
            "partitions",
            "The file records no partitions or profiling points; they follow from GE's rules.",
        )
        return
    if graph.nodes.type.equals(optypes.SUPER_KERNEL).any():
        message = "GE forms super kernels after it assigns streams. Here each is planned as one operator."
        yield Note("difference", optypes.SUPER_KERNEL, message)
    if (schedule.input.nodes.partition != UNSET).any() and not (graph.nodes.partition != UNSET).any():
        yield Note(
            "assumption", "partitions", "The file's partition numbers are discarded, as the options change them."
        )
    if (schedule.events.rule == EventRule.SPLIT).any():
        message = (
            "Streams are cut by an estimate of one task per kernel, unless the file has counts. GE may cut earlier."
        )
        yield Note("assumption", "chip", message)
        if graph.nodes.type.equals(optypes.STREAM_SWITCH).any():
            yield Note(
                "difference",
                "chip",
                "Where a StreamSwitch starts a cut stream, GE adds a StreamActive; this plan does not.",
            )


def all_notes(schedule: Schedule) -> list[Note]:
    """Return what a reader of this plan should know: assumptions, ties, and options that did nothing."""
    from_source = [Note("assumption", "input", text) for text in schedule.input.source.notes]
    return [*from_source, *_option_notes(schedule), *_graph_notes(schedule), *schedule.notes]
