"""GE's build from end to end. Each stage is cached by the options that it reads, so a replan redoes only the rest."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from toolkit.errors import OptionError, PlanError, did_you_mean
from toolkit.graph.arrays import NONE, filled, rows
from toolkit.graph.attributes import PARTITIONED
from toolkit.graph.chips import MAX_NOTIFIES_PER_MODEL
from toolkit.graph.data import UNSET, GraphData
from toolkit.graph.engines import ENGINES, EngineTable
from toolkit.graph.names import NodeNames
from toolkit.graph.orders import is_topological
from toolkit.options import Options
from toolkit.pipeline import intake, placement, profiling, splitting, v1_control_flow
from toolkit.pipeline.labels import labels_in_force, with_user_labels
from toolkit.pipeline.partitions import CV_MARK, fused_graphs, overlapping_vector_nodes, partition
from toolkit.pipeline.rules import EngineRule, PartitionRule, StreamRule
from toolkit.pipeline.schedule import Activations, Events, Partitions, Schedule
from toolkit.pipeline.shapes.split import keep_recorded_frames, partition_by_shape
from toolkit.pipeline.staged import Renumbering, Staged
from toolkit.pipeline.steps import unordered_steps
from toolkit.pipeline.streams.assignment import Assignment, assign_streams, models
from toolkit.pipeline.streams.attached import attach_syncs
from toolkit.pipeline.streams.auto import ModeProfile
from toolkit.pipeline.streams.context import Context
from toolkit.pipeline.sync.activation import add_switch_activators
from toolkit.pipeline.sync.dynamic import dynamic_events
from toolkit.pipeline.sync.static import static_events
from toolkit.pipeline.unfolding import unfold

Result = TypeVar("Result")

_RESULTS_KEPT_PER_STAGE = 3
_PLACEMENT_OPTIONS = ("engines", "core_type", "exclude_engines", "host_placement")
SHAPE_OPTIONS = ("static_min_ops", "host_scheduling_threshold", "tiling_sink", "host_placement")


def sort_mode(options: Options) -> str:
    return options.topo_sort or ("stable" if options.oo_level == "O1" else "bfs" if options.training else "dfs")


def context_for(graph: GraphData, options: Options, engines: EngineTable = ENGINES) -> Context:
    """Copy the labels and partition by engine: all that the allocators need."""
    labels, fused = labels_in_force(graph), fused_graphs(graph)
    if options.multi_stream_mode == "cv":
        graph = graph.with_attr_on(overlapping_vector_nodes(graph), CV_MARK, True)
    partitions = partition(graph, labels, ~fused, stable=sort_mode(options) == "stable")
    return Context(graph, labels, partitions, options, engines, models(graph), fused)


def new_schedule(staged: Staged, context: Context, **results: Any) -> Schedule:
    """Join what was decided up to engine partitioning with the `results` from streams on."""
    return Schedule(
        graph=context.graph,
        options=context.options,
        model_of_graph=context.model_of_graph,
        engine_rule=staged.engine_rule,
        shape=staged.shape,
        frames=staged.frames,
        label=context.labels.stream,
        user_label=context.labels.user,
        partitions=context.partitions,
        **results,
    )


class Synchronised(NamedTuple):
    """Logical streams and their events, on a graph that may have gained StreamActive nodes."""

    staged: Staged
    context: Context
    assignment: Assignment
    events: Events
    activations: Activations


def _with_activators(staged: Staged, context: Context, assignment: Assignment) -> tuple[Staged, Context, Assignment]:
    grown = add_switch_activators(context, assignment.streams.of_node)
    if grown is None:
        return staged, context, assignment
    (graph, old), streams, partitions = grown, assignment.streams, context.partitions
    move, added = Renumbering.of(old, len(context.graph)), rows(old == NONE)
    why = move.decisions(partitions.why, PartitionRule.NONE)
    partitions = Partitions(move.per_node(partitions.of_node), move.nodes(partitions.first), partitions.engine, why)
    context = context._replace(graph=graph, labels=labels_in_force(graph), partitions=partitions)
    streams = streams._replace(
        of_node=move.per_node(streams.of_node),
        why=move.decisions(streams.why, StreamRule.SWITCH_ACTIVATOR),
        attached_node=move.nodes(streams.attached_node),
    )
    for node, model in zip(added.tolist(), context.model[added].tolist(), strict=True):
        streams.of_node[node], streams.why.cause[node] = streams.count[model], graph.incoming.of(node)[0]
        streams.count[model] += 1
    stale = None if assignment.before_passes is None else move.per_node(assignment.before_passes)
    return staged.moved(graph, old), context, Assignment(streams, stale, assignment.notes)


def synchronise(staged: Staged, context: Context, profile: ModeProfile | None = None) -> Synchronised:
    """Assign logical streams, and derive events, notifies and activation lists from them."""
    staged, context, assignment = _with_activators(staged, context, assign_streams(context, profile))
    graph, events, activations = context.graph, Events.none(), Activations.none()
    staged = staged.noting(*assignment.notes)
    if context.dynamic_graphs.any() and assignment.streams.count[0] > 1:
        events, notes = dynamic_events(context, assignment, staged.implied)
        staged = staged.noting(*notes)
    if context.static_graphs.any():
        more, activations, notes = static_events(context, assignment.streams)
        staged, events = staged.noting(*notes), events.joined(more)
    events = events.joined(attach_syncs(graph, context.model_of_graph, ~context.fused[graph.nodes.graph], events))
    notifies = events.next_id(len(graph.graphs.name), notify=True)
    for model in rows(notifies > MAX_NOTIFIES_PER_MODEL)[:1]:
        last = events.sender[events.is_notify & (events.model == model) & (events.id == MAX_NOTIFIES_PER_MODEL)][0]
        where = f", from node {graph.nodes.name[last]!r} on" if last != NONE else " for its operators"
        raise PlanError(
            f"{graph.place}: with `sync`={context.options.sync!r}, model {graph.graphs.name[model]!r} needs "
            f"{notifies[model]:,} notifies. GE refuses more than {MAX_NOTIFIES_PER_MODEL:,}{where}."
        )
    return Synchronised(staged, context, assignment, events, activations)


class Planner:
    """Plans one graph under many sets of options."""

    def __init__(self, graph: GraphData) -> None:
        self.input = graph
        self._results: dict[str, OrderedDict[Hashable, Any]] = {}

    @cached_property
    def file(self) -> intake.FileOptions:
        return intake.FileOptions(self.input)

    @cached_property
    def _clean(self) -> GraphData:
        v1_control_flow.require_lowered(self.input)
        return intake.without_results(self.input)

    @cached_property
    def _input_names(self) -> NodeNames:
        return NodeNames(self.input)

    @cached_property
    def _has_partitions(self) -> bool:
        """A root with partition numbers enters at stream assignment."""
        return bool((self.input.nodes.partition[self.input.nodes.graph == 0] != UNSET).any())

    def _stage(self, name: str, key: Hashable, run: Callable[[], Result]) -> Result:
        """A key holds the earlier stage's result, by identity, and the options that this one reads."""
        results = self._results.setdefault(name, OrderedDict())
        result = results.pop(key) if key in results else run()
        results[key] = result
        while len(results) > _RESULTS_KEPT_PER_STAGE:
            results.popitem(last=False)
        return result

    def _asks(self, options: Options, *names: str) -> list[str]:
        """Return the options that the call has changed from what the file was built with."""
        return [name for name in names if getattr(options, name) != self.file.value(name)]

    def _placed(self, options: Options) -> Staged:
        key = (*options.engines.items(), *(getattr(options, name) for name in _PLACEMENT_OPTIONS))
        return self._stage("placement", key, lambda: Staged.start(*placement.place(self._clean, options)))

    def _ordered(self, staged: Staged, options: Options) -> Staged:
        asked = bool(options.topo_sort and self._asks(options, "topo_sort", "memory_priority"))
        if not asked and is_topological(staged.graph):
            return staged
        mode = sort_mode(options) if asked or not self.input.source.from_compiler else "stable"
        return self._stage(
            "order", (staged, mode, options.memory_priority), lambda: staged.sorted(mode, options.memory_priority)
        )

    def _keeps_frames(self, options: Options) -> bool:
        """Tell whether the file has been through dynamic-shape partitioning, and no option asks for it again."""
        graph, asked = self.input, self._asks(options, *SHAPE_OPTIONS)
        if asked and intake.is_framed(graph):
            raise OptionError(
                f"{graph.place}: its frames are already drawn, so `{asked[0]}` cannot be changed. Load the dump of "
                "stage Before_DSP (DUMP_GRAPH_LEVEL=_DSP) instead."
            )
        been_through = graph.graphs.dynamic[0] or PARTITIONED in graph.graphs.attrs[0] or intake.is_assigned(graph)
        return bool((been_through or self._has_partitions) and not asked)

    def _framed(self, staged: Staged, options: Options) -> Staged:
        keeps, mode = self._keeps_frames(options), sort_mode(options)
        moves_to_host = options.runtime_v2 and options.oo_level != "O1"

        def run() -> Staged:
            framed = keep_recorded_frames(staged) if keeps else partition_by_shape(staged, options, mode)
            if not (moves_to_host and framed.graph.graphs.dynamic.any()):
                return framed
            rule = framed.engine_rule.copy()
            settled = (rule == EngineRule.OVERRIDE) | (keeps & (rule == EngineRule.RECORDED))
            moved = placement.small_host_operators(framed.graph, ~settled)
            rule[moved] = EngineRule.SMALL_ON_HOST
            return replace(framed, graph=placement.moved_to_host(framed.graph, moved), engine_rule=rule)

        reads = () if keeps else (mode, options.memory_priority, *(getattr(options, name) for name in SHAPE_OPTIONS))
        return self._stage("frames", (staged, moves_to_host, *reads), run)

    def _unfolded(self, staged: Staged, options: Options) -> Staged:
        if not (options.dynamic_multi_stream or options.max_parallel_models > 1):
            asked = self._asks(options, "dynamic_multi_stream", "max_parallel_models")
            if asked and intake.is_unfolded(self._clean):
                raise OptionError(
                    f"{self.input.place}: its frames are already unfolded, so `{asked[0]}` cannot be turned off. Load "
                    "the dump of stage PreRunAfterMemConflictProc (DUMP_GRAPH_LEVEL=MemConflictProc) instead."
                )
            return staged
        if not staged.graph.graphs.dynamic[0] or (self._has_partitions and self._keeps_frames(options)):
            return staged
        mode = sort_mode(options)

        def run() -> Staged:
            flat = unfold(staged)
            return staged if flat is staged else flat.sorted(mode, options.memory_priority)

        return self._stage("unfolding", (staged, mode, options.memory_priority), run)

    def _partitioned(self, staged: Staged, options: Options, sources: Mapping[str, str]) -> tuple[Staged, Context]:
        is_cv, is_stable = options.multi_stream_mode == "cv", sort_mode(options) == "stable"
        renumbers = bool(options.labels or options.engines or is_cv or self._asks(options, "topo_sort", *SHAPE_OPTIONS))
        renumbers &= bool((staged.graph.nodes.partition != UNSET).any())
        # Marks in a file that does not record its mode are the only trace of it.
        forgets_marks = sources["multi_stream_mode"] != "default" and bool(staged.graph.has(CV_MARK).any())

        def run() -> tuple[Staged, Context]:
            graph, notes = with_user_labels(NodeNames(staged.graph), self._input_names, options.labels)
            if renumbers or len(staged.frames.name):
                graph = graph.with_columns(partition=filled(len(graph), UNSET))
            context = context_for(graph.without_attrs([CV_MARK] * forgets_marks), options)
            return replace(staged, graph=context.graph).noting(*notes), context

        key = (staged, is_cv, is_stable, renumbers, forgets_marks, tuple(options.labels.items()))
        labelled, context = self._stage("partitions", key, run)
        return labelled, context._replace(options=options)

    def plan(self, given: Mapping[str, Any], read_profile: Callable[[str], ModeProfile] | None = None) -> Schedule:
        """Predict GE's build with these options. `read_profile` opens the file that `mode_profile` names."""
        options, sources, notes = self.file.resolve(given)
        for engine in options.max_parallel.keys() - ENGINES.keys() if "max_parallel" in given else ():
            raise OptionError(f"Option max_parallel: unknown engine {engine!r}.{did_you_mean(engine, ENGINES)}")
        framed = self._framed(self._ordered(self._placed(options), options), options)
        staged, context = self._partitioned(self._unfolded(framed, options), options, sources)
        profile = read_profile(options.mode_profile) if read_profile and options.mode_profile else None
        staged, context, (streams, _, _), events, activations = synchronise(staged, context, profile)

        graph, model = context.graph, context.model
        v1_control_flow.require_no_wait_for_next_iteration(graph, events)
        points, point_notes = profiling.find_points(graph, context.fused, streams.of_node, events, options)
        marks = profiling.marks(graph, graph.graphs.dynamic[model], points) if options.profiling else None
        steps = unordered_steps(graph, context.fused, streams, events, marks)
        physical, events = splitting.split(
            graph, model, streams, events, activations, steps, splitting.task_limit(options)
        )
        if np.any(physical.id != physical.logical):
            physical, events = splitting.rejoin_loops(graph, model, streams, activations, physical, events)
        return new_schedule(
            staged,
            context,
            input=self.input,
            framed=framed.graph,
            option_sources=sources,
            is_recorded=False,
            streams=streams,
            events=events,
            activations=activations,
            physical=physical,
            points=points,
            notes=(*notes, *staged.notes, *point_notes),
        )
