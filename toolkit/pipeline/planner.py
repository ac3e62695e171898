"""GE's build from end to end, as a list of stages. A replan redoes only the stages that its options affect."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from toolkit.errors import OptionError, did_you_mean
from toolkit.graph.data import GraphData
from toolkit.graph.engines import ENGINES
from toolkit.options import DECLARATIONS
from toolkit.pipeline.first_partition import mark_vector_nodes_for_first_partition, partition_and_merge
from toolkit.pipeline.framework.build import Build
from toolkit.pipeline.framework.idle_options import IdleOptions
from toolkit.pipeline.framework.settings import FileOptions, ModeProfile, Settings
from toolkit.pipeline.framework.stage import Stage, StageCache, StageRun
from toolkit.pipeline.intake import take_in
from toolkit.pipeline.label_nodes import add_label_nodes
from toolkit.pipeline.labels import set_user_labels
from toolkit.pipeline.order import sort_nodes
from toolkit.pipeline.partitions import mark_overlapping_vector_nodes, partition_by_engine
from toolkit.pipeline.placement.engines import override_engines, place_on_engines
from toolkit.pipeline.placement.host_cpu import move_small_operators_to_host
from toolkit.pipeline.prepare.stages import add_waits, apply_limits_and_labels, rewrite_graph, sort_prepared_graph
from toolkit.pipeline.profiling import find_profiling_points
from toolkit.pipeline.shapes.partitioning import partition_by_shape, sort_frames
from toolkit.pipeline.streams.assignment import assign_logical_streams
from toolkit.pipeline.sync.insertion import insert_events
from toolkit.pipeline.tasks.splitting import split_long_streams
from toolkit.pipeline.unfolding import unfold_dynamic_subgraphs
from toolkit.pipeline.waits import communicates, require_same_collective_order
from toolkit.schedule.data import Schedule

STAGES = (
    take_in,
    rewrite_graph,
    apply_limits_and_labels,
    add_waits,
    place_on_engines,
    sort_prepared_graph,
    sort_nodes,
    partition_by_shape,
    sort_frames,
    override_engines,
    move_small_operators_to_host,
    mark_vector_nodes_for_first_partition,
    partition_and_merge,
    add_label_nodes,
    unfold_dynamic_subgraphs,
    set_user_labels,
    mark_overlapping_vector_nodes,
    partition_by_engine,
    assign_logical_streams,
    insert_events,
    find_profiling_points,
    split_long_streams,
)

_RUNS_KEPT_PER_STAGE = 3


def _require_known_engines(given: Mapping[str, Any], settings: Settings) -> None:
    """A file may record engines that we do not know, but in a call they are typing mistakes."""
    unknown = sorted(settings.options.max_parallel.keys() - ENGINES.keys())
    if unknown and "max_parallel" in given:
        raise OptionError(f"Option max_parallel: unknown engine {unknown[0]!r}.{did_you_mean(unknown[0], ENGINES)}")


class Planner:
    """Plans one graph under many sets of options."""

    def __init__(self, graph: GraphData) -> None:
        self.input = graph
        self._start = Build.start(graph)
        self._cache = StageCache(_RUNS_KEPT_PER_STAGE)
        self._trials = {name: StageCache(1) for name in DECLARATIONS}

    @cached_property
    def file(self) -> FileOptions:
        return FileOptions(self.input)

    def _run(self, stages: Sequence[Stage], settings: Settings) -> list[StageRun]:
        build = self._start
        runs = []
        for stage in stages:
            runs.append(self._cache.run(stage, build, settings))
            build = runs[-1].after
        return runs

    def plan(self, given: Mapping[str, Any], read_profile: Callable[[str], ModeProfile] | None = None) -> Schedule:
        """Predict GE's build with these options. `read_profile` opens the file that `mode_profile` names."""
        profile_path = given.get("mode_profile")
        profile = read_profile(profile_path) if read_profile and profile_path else None
        settings = Settings(self.file, dict(given), profile)
        _require_known_engines(given, settings)

        runs = self._run(STAGES, settings)
        build = runs[-1].after
        if settings.options.waits and communicates(build.graph).any():
            ordered = self._run(STAGES[: STAGES.index(unfold_dynamic_subgraphs) + 1], settings.without("waits"))
            require_same_collective_order(ordered[-1].after.graph, build.graph)

        framed = runs[STAGES.index(mark_vector_nodes_for_first_partition)].before.graph
        idle_options = IdleOptions(runs, settings, self._cache, self._trials)
        return build.as_schedule(settings, framed=framed, is_recorded=False, idle_options=idle_options)
