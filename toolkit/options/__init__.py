"""Every switch, declared once. Validation, widgets, flags, the reference page and GE's spellings derive from here."""

from __future__ import annotations

import json
import shlex
from collections.abc import Callable, Hashable, Mapping
from dataclasses import InitVar, dataclass, field, fields
from typing import Any, NamedTuple

from toolkit.errors import OptionError, did_you_mean
from toolkit.options import values
from toolkit.options.values import Choice, Flag, FrozenDict, Kind, Number

PROFILING_OPTIONS = "ge.exec.profilingOptions"


class Declaration(NamedTuple):
    default: Any
    kind: Kind
    group: str
    help: str
    key: str = ""
    """GE's option key."""
    atc: str = ""
    env: str = ""
    """The environment variable, for a switch that has no key or can be set either way."""


def _option(default: Any, kind: Kind, group: str, help: str, key: str = "", atc: str = "", env: str = "") -> Any:
    metadata = {"declaration": Declaration(default, kind, group, help, key, atc, env)}
    if isinstance(default, FrozenDict):  # Python 3.10 takes any dict for mutable
        return field(default_factory=FrozenDict, metadata=metadata)
    return field(default=default, metadata=metadata)


_STREAMS, _ORDER, _SHAPES, _ENGINES, _PROFILING, _CHIP = "Streams", "Order", "Shapes", "Engines", "Profiling", "Chip"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Options:
    """The switches of a build.

    A field that is not passed takes the value that the graph's file records, or else GE's default. Passing the default
    therefore differs from passing nothing, and two Options are equal only if they pass the same fields alike.

    >>> Options(hcom_parallel=True).to_ge()
    {'ge.hcomParallel': '1'}
    """

    # The names that were passed. `dataclasses.replace` hands it on; it must stay first (see `_passed_names`).
    _given: InitVar[tuple[str, ...]] = ()

    # fmt: off
    dynamic_multi_stream: bool = _option(
        False, Flag(lenient=True), _STREAMS, "Give the dynamic part of a model several streams.",
        env="ENABLE_DYNAMIC_SHAPE_MULTI_STREAM")
    ac_parallel: bool = _option(
        False, Flag(), _STREAMS, "In the dynamic part, give AI CPU work that can overlap a stream of its own.",
        "ac_parallel_enable", "--ac_parallel_enable")
    single_stream: bool = _option(
        False, Flag("true", "false"), _STREAMS, "Put each static model on one stream.",
        "ge.enableSingleStream", "--enable_single_stream")
    multi_stream_mode: str | None = _option(
        None, values.StreamMode(), _STREAMS, "Automatic mode: cv, LoadBalance:N, MainStream:N, WeightedLoadBalance:N.",
        "ge.autoMultistreamParallelMode", "--multi_stream_parallel_mode")
    mode_profile: str | None = _option(
        None, values.FilePath(), _STREAMS, "An op_summary CSV whose durations weight the :N modes.",
        env="MINIDAG_PROFILING_PATH")
    max_parallel: Mapping[str, int] = _option(
        FrozenDict(), values.SlotCounts(), _STREAMS, "How many streams each engine may take in a static graph.",
        "ge.streamMaxParallelNum")
    hcom_parallel: bool = _option(
        False, Flag(), _STREAMS, "Move what follows a fused all-reduce to streams of its own.",
        "ge.hcomParallel")
    sync: str = _option(
        "event", Choice({"event": "event", "notify": "notify"}, lenient=True), _STREAMS,
        "Join the streams of a static model with events or with notifies.",
        "ge.event")
    labels: Mapping[str, str | None] = _option(
        FrozenDict(), values.Labels(), _STREAMS, "Stream labels by node name or glob. Equal labels share a stream.")
    stream_passes: tuple[Callable[..., Any], ...] = _option(
        (), values.Passes(), _STREAMS, "Functions (graph, context) that move nodes after the built-in assignment.")

    topo_sort: str | None = _option(
        None, values.SortMode({None: "", "bfs": "0", "dfs": "1", "rdfs": "2", "stable": "3"}), _ORDER,
        "Sort the nodes again. None keeps a topological order; GE sorts by dfs, or by bfs for training.",
        "ge.topoSortingMode", "--topo_sorting_mode")
    training: bool = _option(
        False, values.RunMode(), _ORDER, "A training graph: the default sort is bfs.",
        "ge.graphRunMode")
    memory_priority: bool = _option(
        False, Flag("MemoryPriority", "", lenient=True), _ORDER,
        "Save memory: sort small tensors first, and let more partitions share a stream.",
        "ge.exec.memoryOptimizationPolicy")
    oo_level: str = _option(
        "O3", Choice({"O3": "O3", "O1": "O1"}), _ORDER,
        "O1 makes the stable sort the default and moves nothing to the host CPU.",
        "ge.oo.level", "--oo_level")
    tailing_optimization: bool = _option(
        False, Flag(lenient=True), _ORDER, "Regroup v1 switches by all-reduce group, before GE labels them.",
        "ge.exec.isTailingOptimization")

    static_min_ops: int = _option(
        4, Number(-1), _SHAPES, "A static cluster with fewer operators runs dynamically; -1 makes all of them.",
        "ge.exec.static_model_ops_lower_limit", "--static_model_ops_lower_limit")
    host_scheduling_threshold: int = _option(
        0, Number(0), _SHAPES, "A static graph with fewer nodes is launched by the host, as a dynamic one.",
        "ge.exec.hostSchedulingMaxThreshold")
    tiling_sink: bool = _option(
        False, Flag(), _SHAPES, "Keep operators static that can compute their tiling on the device.",
        "ge.tiling_schedule_optimize", "--tiling_schedule_optimize")
    max_parallel_models: int = _option(
        0, Number(0), _SHAPES, "Above 1, dynamic frames are unfolded even without multi-stream.",
        "ge.graphMaxParallelModelNum")

    engines: Mapping[str, str] = _option(
        FrozenDict(), values.Placements(), _ENGINES, "Place operators on an engine, by node name, glob or type.")
    core_type: str = _option(
        "AiCore", Choice({"AiCore": "AiCore", "VectorCore": "VectorCore"}, lenient=True), _ENGINES,
        "VectorCore places on VectorEngine what would run on AI Core.",
        "ge.engineType", "--core_type")
    exclude_engines: tuple[str, ...] = _option(
        (), values.EngineList(), _ENGINES, "Engines that placement must not use.",
        "ge.exec.exclude_engines")
    host_placement: bool = _option(
        False, Flag("HOST", "DEVICE", lenient=True), _ENGINES, "Run the whole graph on the host CPU.",
        "ge.exec.placement")
    runtime_v2: bool = _option(
        True, Flag(lenient=True, default=True), _ENGINES, "When off, small shape operators stay on the device.",
        env="ENABLE_RUNTIME_V2")

    profiling: bool = _option(
        False, Flag(lenient=True), _PROFILING, "Add the profiler's marks to the task list.",
        "ge.exec.profilingMode", env="PROFILING_MODE")
    fp_point: str | None = _option(
        None, values.Name(), _PROFILING, "The node at which the forward pass starts. None finds one.",
        PROFILING_OPTIONS, env="PROFILING_OPTIONS")
    bp_point: str | None = _option(
        None, values.Name(), _PROFILING, "The node at which the backward pass ends. None finds one.",
        PROFILING_OPTIONS, env="PROFILING_OPTIONS")

    chip: str = _option(
        "Ascend910B", values.ChipName(), _CHIP, "The SoC version, which limits tasks per stream, streams and events.",
        "ge.socVersion", "--soc_version")
    task_limit: int | None = _option(
        None, Number(32, optional=True), _CHIP, "Tasks per stream, where a platform file overrides the chip's limit.")
    # fmt: on

    def __new__(cls, **arguments: Any) -> Options:
        names = _passed_names(arguments)
        for name in names:
            if name not in DECLARATIONS:
                raise OptionError(f"Unknown option {name!r}.{_hint_for(name)}")
        options = super().__new__(cls)
        vars(options)["_given"] = names
        return options

    def __post_init__(self, _given: tuple[str, ...]) -> None:
        for name, value in self.given.items():
            vars(self)[name] = _convert(name, value, DECLARATIONS[name].kind.check)

    def __repr__(self) -> str:
        return f"Options({', '.join(f'{name}={value!r}' for name, value in self.given.items())})"

    def _identity(self) -> dict[str, Hashable]:
        return {name: DECLARATIONS[name].kind.identity(value) for name, value in self.given.items()}

    def __eq__(self, other: object) -> bool:
        return self._identity() == other._identity() if isinstance(other, Options) else NotImplemented

    def __hash__(self) -> int:
        return hash(frozenset(self._identity().items()))

    @property
    def given(self) -> dict[str, Any]:
        """The fields that were passed."""
        return {name: getattr(self, name) for name in vars(self)["_given"]}

    @property
    def changed(self) -> dict[str, Any]:
        """The fields that differ from GE's default."""
        return {
            name: getattr(self, name) for name, found in DECLARATIONS.items() if getattr(self, name) != found.default
        }

    @classmethod
    def from_ge(cls, settings: Mapping[str, Any]) -> Options:
        """Read GE's option keys and environment variables. Those that do not affect a plan are ignored."""
        if not hasattr(settings, "items"):
            raise OptionError(f"from_ge takes a dict such as {{'ge.hcomParallel': '1'}}, not {settings!r:.60}.")
        texts = {key: str(value) for key, value in settings.items()}
        given: dict[str, Any] = {}
        for name, found in DECLARATIONS.items():
            key = found.key or found.env
            if key in texts and key != PROFILING_OPTIONS:
                is_switch = isinstance(settings[key], bool) and isinstance(found.kind, Flag)
                given[name] = settings[key] if is_switch else _convert(key, texts[key], found.kind.read)
        if settings.get("PROFILING_MODE") in ("true", True):
            given["profiling"] = True
        try:
            points = json.loads(texts.get(PROFILING_OPTIONS) or texts.get("PROFILING_OPTIONS") or "{}")
        except (ValueError, RecursionError):
            points = {}  # GE then finds both points itself
        if isinstance(points, dict):
            given |= {name: points[name] for name in ("fp_point", "bp_point") if name in points}
        return cls(**given)

    def _spelt(self) -> list[tuple[Declaration, str]]:
        """The declaration and GE's text of each switch that was passed."""
        spelt = [(DECLARATIONS[name], DECLARATIONS[name].kind.write(value)) for name, value in self.given.items()]
        spelt = [(found, text) for found, text in spelt if (found.key or found.env) not in ("", PROFILING_OPTIONS)]
        points = {name: point for name in ("fp_point", "bp_point") if (point := getattr(self, name))}
        if self.profiling or points:
            spelt.append((DECLARATIONS["fp_point"], json.dumps({"training_trace": "on", **points}, ensure_ascii=False)))
        return spelt

    def to_ge(self) -> dict[str, str]:
        """Return GE's keys and environment variables with GE's spellings, as `from_ge` reads them.

        `labels`, `engines`, `stream_passes` and `task_limit` are no switches of GE; see `Plan.export`.
        """
        return {found.key or found.env: text for found, text in self._spelt()}

    def atc_flags(self) -> list[str]:
        """Return the flags of the switches that atc has."""
        return [f"{found.atc}={text}" for found, text in self._spelt() if found.atc and text]

    def environment(self) -> dict[str, str]:
        """Return the environment variables to set."""
        spelt = {found.env: text for found, text in self._spelt() if found.env}
        return spelt | ({"PROFILING_MODE": str(self.profiling).lower()} if "PROFILING_MODE" in spelt else {})

    def command(self) -> str:
        """Return shell lines to paste: the variables, the atc flags, and in comments what atc cannot take."""
        lines = [f"export {name}={shlex.quote(text)}" for name, text in self.environment().items()]
        lines.append(shlex.join(["atc", *self.atc_flags()]) + "  # and your --model, --framework and --output")
        session = {found.key: text for found, text in self._spelt() if not found.atc and not found.env}
        if session:
            lines.append(f"# atc has no flag for these; pass them as session options: {json.dumps(session)}")
        if self.labels:
            lines.append("# Labels go into the graph: see plan.export.")
        return "\n".join(lines)


def _passed_names(arguments: Mapping[str, Any]) -> tuple[str, ...]:
    """Return the options that the caller chose.

    `dataclasses.replace` passes every field: first the caller's changes, then `_given`, then the old values.
    """
    names = list(arguments)
    if "_given" not in names:
        return tuple(names)
    changes = names[: names.index("_given")]
    return tuple(dict.fromkeys([*arguments["_given"], *changes]))


def _hint_for(unknown: str) -> str:
    for name, declaration in DECLARATIONS.items():
        if unknown and unknown in (declaration.key, declaration.env):
            return f" Here it is called {name!r}."
    return did_you_mean(unknown, DECLARATIONS)


def _convert(name: str, value: Any, convert: Callable[[Any], Any]) -> Any:
    try:
        return convert(value)
    except ValueError as error:
        raise OptionError(f"Option {name}={value!r:.80}: {str(error).rstrip('.')}.".replace("?.", "?")) from None


DECLARATIONS: Mapping[str, Declaration] = {found.name: found.metadata["declaration"] for found in fields(Options)}
