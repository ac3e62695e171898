"""Engine placement: which engine runs each operator."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from toolkit.errors import PlanError
from toolkit.graph import engines, optypes
from toolkit.graph.arrays import NONE, Ints, arange, filled, lookup, rows
from toolkit.graph.column import Text
from toolkit.graph.names import NodeNames
from toolkit.pipeline import intake
from toolkit.pipeline.framework.build import Build, Placed
from toolkit.pipeline.framework.stage import AnyOptions, StageOptions, ask_about, stage
from toolkit.pipeline.patterns import pattern_hits
from toolkit.pipeline.placement.default_engines import usual_engines
from toolkit.schedule.rules import EngineRule

_STAY_ON_DEVICE = optypes.INPUT | {"FileConstant", optypes.NET_OUTPUT, optypes.CALL}
_COMPILED_LATE = ("Cast", "TransData")
# The engines that usually have a kernel for the same operators, cheapest first.
_FALLBACKS = (engines.AICORE, engines.VECTOR, engines.AICPU_ASCEND, engines.AICPU, engines.HOST_CPU)


def _guess(build: Build, options: AnyOptions) -> tuple[Text, Ints]:
    graph = build.graph
    kind = graph.nodes.type
    rule = filled(len(graph), EngineRule.GUESSED_BY_TYPE)
    engine = usual_engines(graph, options)
    has_binary = graph.has("tvm_magic")
    if has_binary.any():
        if not intake.is_assigned(build.input):
            has_binary |= kind.isin(_COMPILED_LATE)
        lacking = rows(engine.equals(engines.AICORE) & ~has_binary & ~graph.flag("_no_task") & ~graph.has_subgraphs)
        engine = engine.with_value(lacking, engines.AICPU)
        rule[lacking] = EngineRule.GUESSED_NO_KERNEL

    excluded = {engines.ENGINE_OF_SHORT_NAME[name] for name in options.exclude_engines}
    excluded.add(engines.AICORE if options.core_type == "VectorCore" else engines.VECTOR)
    for name in sorted(excluded & set(engine.values)):
        moved = rows(engine.equals(name) & ~graph.nodes.engine.present)
        later = _FALLBACKS[_FALLBACKS.index(name) + 1 :] if name in _FALLBACKS else _FALLBACKS
        allowed = [other for other in later if other not in excluded and name != engines.HCCL]
        if len(moved) and not allowed:
            node = graph.nodes.name[moved[0]]
            raise PlanError(f"{graph.place}: `exclude_engines` leaves no engine for node {node!r}, which needs {name}.")
        if allowed:
            engine = engine.with_value(moved, allowed[0])
            rule[moved] = EngineRule.GUESSED_FALLBACK
    if options.host_placement:
        moved = rows(~kind.isin(_STAY_ON_DEVICE))
        engine = engine.with_value(moved, engines.HOST_CPU)
        rule[moved] = EngineRule.HOST_PLACEMENT
    return engine, rule


def _with_own_engines(build: Build, options: AnyOptions) -> Build:
    """Give every node the file's engine, else a guess."""
    graph = build.graph
    engine = graph.nodes.engine
    rule = filled(len(graph), EngineRule.RECORDED)
    unplaced = np.flatnonzero(~engine.present)
    if len(unplaced):
        guessed, guess_rule = _guess(build, options)
        engine = engine.assigned(unplaced, guessed.take(unplaced))
        rule[unplaced] = guess_rule[unplaced]
    return replace(build, graph=graph.with_columns(engine=engine), engine_rule=rule)


def _overridden(build: Build, placed: Placed, overrides: Mapping[str, str]) -> Build:
    if not overrides:
        return build
    names = NodeNames(placed.graph)
    loaded = names if build.preparation is None else build.input_names
    hits = pattern_hits("engines", list(overrides), names, loaded, ~placed.graph.is_input, True, build.preparation)
    winner = lookup(hits.winners(len(placed.graph)), placed.row)
    moved = rows(winner != NONE)
    engine = build.graph.nodes.engine.assigned(moved, Text.of(list(overrides.values())).take(winner[moved]))
    rule = build.engine_rule.copy()
    rule[moved] = EngineRule.OVERRIDE
    return replace(build, graph=build.graph.with_columns(engine=engine), engine_rule=rule)


def with_engines(build: Build, options: AnyOptions) -> Build:
    """Give every node an engine: that of the `engines` option, else the file's, else a guess."""
    build = _with_own_engines(build, options)
    return _overridden(build, Placed(build.graph, arange(len(build.graph))), options.engines)


@stage("engines", "core_type", "exclude_engines", "host_placement", "chip")
def place_on_engines(build: Build, options: StageOptions) -> Build:
    """Give every node an engine. GE asks the installed operator package; without one, we guess.

    In GE: engine_place.cc, EnginePlacer::Run.
    """
    build = _with_own_engines(build, options)
    graph = build.graph
    placed = Placed(graph, arange(len(graph)))
    # Only these make a node's engine count in shape partitioning. Else `engines` waits, and a replan reuses the frames.
    decides_shapes = graph.nodes.engine.equals(engines.HOST_CPU) | graph.has("_op_export_shape_engine")
    moves_to_host = ask_about(options, "engines", lambda overrides: engines.HOST_CPU in overrides.values())
    if moves_to_host or decides_shapes.any():
        return _overridden(build, placed, options.engines)
    return replace(build, placed=placed)


@stage("engines")
def override_engines(build: Build, options: StageOptions) -> Build:
    """Apply the `engines` option, if `place_on_engines` has left that until now.

    In GE this is a part of engine_place.cc, EnginePlacer::Run.
    """
    if build.placed is None:
        return build
    return _overridden(replace(build, placed=None), build.placed, options.engines)
