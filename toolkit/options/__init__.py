"""Every switch, declared once. Validation, widgets, flags, the reference page and GE's spellings derive from here."""

from __future__ import annotations

import copy
import json
from collections.abc import Callable, Hashable, Mapping
from dataclasses import InitVar, dataclass, field, fields
from typing import Any

from toolkit.errors import OptionError, did_you_mean
from toolkit.graph.chips import DEFAULT_CHIP
from toolkit.options import values
from toolkit.options.commands import Commands, Switch
from toolkit.options.declaration import Declaration
from toolkit.options.releases import DEFAULT_RELEASE
from toolkit.options.support import ATC, FRONT_ENDS, Target
from toolkit.options.values import Choice, Flag, FrozenDict, HasItems, Kind, Number

__all__ = ["DECLARATIONS", "PROFILING_OPTIONS", "Declaration", "Options"]

PROFILING_OPTIONS = "ge.exec.profilingOptions"


def _option(default: Any, kind: Kind, group: str, help: str, key: str = "", atc: str = "", env: str = "") -> Any:
    metadata = {"declaration": Declaration(default, kind, group, help, key, atc, env)}
    if isinstance(default, FrozenDict):  # Python 3.10 takes any dict for mutable
        return field(default_factory=FrozenDict, metadata=metadata)
    return field(default=default, metadata=metadata)


_STREAMS, _ORDER, _SHAPES, _ENGINES, _PROFILING, _CHIP = "Streams", "Order", "Shapes", "Engines", "Profiling", "Chip"
_PREPARING = "Preparing"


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
        False, Flag(lenient=True), _STREAMS,
        "Give the unknown-shape (dynamic) part of a graph several streams. Without it, that part runs on stream 0.",
        env="ENABLE_DYNAMIC_SHAPE_MULTI_STREAM")
    ac_parallel: bool = _option(
        False, Flag(), _STREAMS,
        "In the dynamic part, give AI CPU operators their own stream where they can overlap other work. It needs "
        "`dynamic_multi_stream`.",
        "ac_parallel_enable", "--ac_parallel_enable")
    single_stream: bool = _option(
        False, Flag("true", "false"), _STREAMS,
        "Put each static model on one stream. GE then refuses stream labels.",
        "ge.enableSingleStream", "--enable_single_stream")
    multi_stream_mode: str | None = _option(
        None, values.StreamMode(), _STREAMS,
        "GE's automatic multi-stream mode: cv, LoadBalance:N, MainStream:N or WeightedLoadBalance:N, with at most N "
        "streams per graph.",
        "ge.autoMultistreamParallelMode", "--multi_stream_parallel_mode")
    mode_profile: str | None = _option(
        None, values.FilePath(), _STREAMS,
        "A CSV file of operator durations for the :N modes. GE rejects most of msprof's own files, so write it with "
        "`plan.export_costs`.",
        env="MINIDAG_PROFILING_PATH")
    max_parallel: Mapping[str, int] = _option(
        FrozenDict(), values.SlotCounts(), _STREAMS,
        "The number of streams that each engine may use in a static graph. The default is one per engine.",
        "ge.streamMaxParallelNum")
    hcom_parallel: bool = _option(
        False, Flag(), _STREAMS,
        "Move the operators that follow a fused all-reduce to new streams, so that the all-reduce can overlap other "
        "work.",
        "ge.hcomParallel")
    sync: str = _option(
        "event", Choice({"event": "event", "notify": "notify"}, lenient=True), _STREAMS,
        "Choose whether events or notifies join the streams of a static model.",
        "ge.event")
    labels: Mapping[str, str | None] = _option(
        FrozenDict(), values.Labels(), _STREAMS,
        "User stream labels (`_user_stream_label`), by node name, glob or module. Nodes with the same label share a "
        "stream.")
    core_limits: Mapping[str, tuple[int, int] | None] = _option(
        FrozenDict(), values.CoreLimits(), _STREAMS,
        "The most cube cores and vector cores that operators may use (`_op_aicore_num` and `_op_vectorcore_num`), by "
        "node name, glob, operator type or module.")
    waits: Mapping[str, str | None] = _option(
        FrozenDict(), values.Waits(), _STREAMS,
        "Control edges, as torchair's `npu_wait_tensor` makes them. In each layer, the operators of a key start after "
        "those of its value.")
    stream_passes: tuple[Callable[..., Any], ...] = _option(
        (), values.Passes(), _STREAMS,
        "Custom stream passes: functions (graph, context) that move nodes after GE's own assignment.")

    prepare: str = _option(
        "auto", Choice({level: level for level in ("auto", "all", "order", "none")}), _PREPARING,
        "Predict GE's work before stream assignment. With all, the graph is folded, fused and sorted as GE would do "
        "it. With order, it is only sorted. With none, it is planned as it stands. auto means all for ONNX, "
        "torchair's files, AIR files and early dumps, and none for builds and Graph JSON.")
    chain_fusion: str = _option(
        "auto", values.Switch(), _PREPARING,
        "Choose whether preparing fuses chains of element-wise operators. auto means on, except for torchair's graphs "
        "on Ascend910B and Ascend910_93, where no real build shows that GE does.")

    topo_sort: str | None = _option(
        None, values.SortMode({None: "", "bfs": "0", "dfs": "1", "rdfs": "2", "stable": "3"}), _ORDER,
        "Sort the nodes again in this topological sorting mode. None keeps the file's order if that is topological. "
        "GE's own default is dfs, or bfs for training.",
        "ge.topoSortingMode", "--topo_sorting_mode")
    training: bool = _option(
        False, values.RunMode(), _ORDER,
        "Build a training graph. This makes bfs the default sort, and preparing then keeps Dropout and float32.",
        "ge.graphRunMode")
    memory_priority: bool = _option(
        False, Flag("MemoryPriority", "", lenient=True), _ORDER,
        "Save memory. Sorts put small tensors first, and more engine subgraphs may share a stream. It sorts the "
        "file's nodes again only if `topo_sort` is set.",
        "ge.exec.memoryOptimizationPolicy")
    oo_level: str = _option(
        "O3", Choice({"O3": "O3", "O1": "O1"}), _ORDER,
        "GE's optimisation level. O1 fuses and prunes nothing, makes the stable sort the default, and moves no "
        "operator to the host CPU.",
        "ge.oo.level", "--oo_level")
    tailing_optimization: bool = _option(
        False, Flag(lenient=True), _ORDER,
        "This changes no plan. GE applies it while it lowers v1 control flow, which is before any graph that can be "
        "planned. It is only passed on to GE's command.",
        "ge.exec.isTailingOptimization")

    static_min_ops: int = _option(
        4, Number(-1), _SHAPES,
        "A known-shape subgraph with fewer operators than this becomes an unknown-shape subgraph. With -1, the whole "
        "graph is dynamic.",
        "ge.exec.static_model_ops_lower_limit", "--static_model_ops_lower_limit")
    host_scheduling_threshold: int = _option(
        0, Number(0), _SHAPES,
        "A static graph with fewer nodes than this is launched by the host, like a dynamic graph.",
        "ge.exec.hostSchedulingMaxThreshold")
    tiling_sink: bool = _option(
        False, Flag(), _SHAPES,
        "Keep an operator static if its tiling depends on a value but can be computed on the device.",
        "ge.tiling_schedule_optimize", "--tiling_schedule_optimize")
    max_parallel_models: int = _option(
        0, Number(0), _SHAPES,
        "With a value above 1, GE unfolds the unknown-shape subgraphs even without `dynamic_multi_stream`.",
        "ge.graphMaxParallelModelNum")

    engines: Mapping[str, str] = _option(
        FrozenDict(), values.Placements(), _ENGINES,
        "Place operators on an engine, by node name, glob or operator type.")
    core_type: str = _option(
        "AiCore", Choice({"AiCore": "AiCore", "VectorCore": "VectorCore"}, lenient=True), _ENGINES,
        "With VectorCore, operators that would run on AI Core run on VectorEngine. Engines that the file records "
        "stay.",
        "ge.engineType", "--core_type")
    exclude_engines: tuple[str, ...] = _option(
        (), values.EngineList(), _ENGINES,
        "GE must place no operator on these engines. Engines that the file records stay.",
        "ge.exec.exclude_engines")
    host_placement: bool = _option(
        False, Flag("HOST", "DEVICE", lenient=True), _ENGINES,
        "Run the whole graph on the host CPU, as a dynamic graph. Engines that the file records stay.",
        "ge.exec.placement")
    runtime_v2: bool = _option(
        True, Flag(lenient=True, default=True), _ENGINES,
        "Use GE's newer dynamic runtime. When this is off, small operators on shape values stay on the device.",
        env="ENABLE_RUNTIME_V2")

    profiling: bool = _option(
        False, Flag(lenient=True), _PROFILING,
        "Add the profiler's timestamps (marks) to the task list.",
        "ge.exec.profilingMode", env="PROFILING_MODE")
    fp_point: str | None = _option(
        None, values.Name(), _PROFILING,
        "The node at which the forward pass starts. With None, GE searches for one.",
        PROFILING_OPTIONS, env="PROFILING_OPTIONS")
    bp_point: str | None = _option(
        None, values.Name(), _PROFILING,
        "The node at which the backward pass ends. With None, GE searches for one.",
        PROFILING_OPTIONS, env="PROFILING_OPTIONS")

    chip: str = _option(
        DEFAULT_CHIP, values.ChipName(), _CHIP,
        "The SoC version. It sets the simulated device, and limits the number of streams, of events, and of tasks per "
        "stream. The name of a family, such as Ascend910B or 310P, stands for one of its variants.",
        "ge.socVersion", "--soc_version")
    task_limit: int | None = _option(
        None, Number(32, optional=True), _CHIP,
        "The number of tasks that a stream can hold, if a platform file overrides the chip's limit.")
    cann: str = _option(
        DEFAULT_RELEASE, values.Release(), _CHIP,
        "Your CANN release, such as 8.5, 9.0, 9.1 or 9.2. It changes no plan. It decides which settings are advised, "
        "and how commands and the steps of an export are worded.")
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
            name: getattr(self, name)
            for name, declaration in DECLARATIONS.items()
            if getattr(self, name) != declaration.default
        }

    @classmethod
    def from_ge(cls, settings: Mapping[str, Any]) -> Options:
        """Read GE's option keys and environment variables. Those that do not affect a plan are ignored."""
        if not isinstance(settings, HasItems):
            raise OptionError(f"from_ge takes a dict such as {{'ge.hcomParallel': '1'}}, not {settings!r:.60}.")
        texts = {key: str(value) for key, value in settings.items()}
        given: dict[str, Any] = {}
        for name, declaration in DECLARATIONS.items():
            key = declaration.key or declaration.env
            if key in texts and key != PROFILING_OPTIONS:
                is_switch = isinstance(settings[key], bool) and isinstance(declaration.kind, Flag)
                given[name] = settings[key] if is_switch else _convert(key, texts[key], declaration.kind.read)
        if settings.get("PROFILING_MODE") in ("true", True):
            given["profiling"] = True
        try:
            points = json.loads(texts.get(PROFILING_OPTIONS) or texts.get("PROFILING_OPTIONS") or "{}")
        except (ValueError, RecursionError):
            points = {}  # GE then finds both points itself
        if isinstance(points, dict):
            given |= {name: points[name] for name in ("fp_point", "bp_point") if name in points}
        return cls(**given)

    def _switches(self) -> list[Switch]:
        """The options that were passed and that GE has."""
        switches = [
            Switch(name, DECLARATIONS[name], value, DECLARATIONS[name].kind.write(value))
            for name, value in self.given.items()
            if (DECLARATIONS[name].key or DECLARATIONS[name].env) not in ("", PROFILING_OPTIONS)
        ]
        points = {name: point for name in ("fp_point", "bp_point") if (point := getattr(self, name))}
        if self.profiling or points:
            text = json.dumps({"training_trace": "on", **points}, ensure_ascii=False)
            switches.append(Switch("fp_point", DECLARATIONS["fp_point"], points, text))
        return switches

    def to_ge(self) -> dict[str, str]:
        """Return GE's keys and environment variables with GE's spellings, as `from_ge` reads them.

        Options such as `labels`, `engines` and `prepare` are no switches of GE; see `Plan.export`.
        """
        return {switch.declaration.key or switch.declaration.env: switch.text for switch in self._switches()}

    def atc_flags(self) -> list[str]:
        """Return atc's spelling of the switches, whichever release has the flag. `command` fits your release."""
        return [
            f"{each.declaration.atc}={each.text}" for each in self._switches() if each.declaration.atc and each.text
        ]

    def environment(self) -> dict[str, str]:
        """Return the switches that are environment variables, whichever release reads them."""
        spelt = {each.declaration.env: each.text for each in self._switches() if each.declaration.env and each.text}
        return spelt | ({"PROFILING_MODE": str(self.profiling).lower()} if "PROFILING_MODE" in spelt else {})

    def of_plan(self, in_force: Options, target: Target) -> Options:
        """Return equal options whose commands also have what the plan took from its file, such as the chip."""
        options = copy.copy(self)
        vars(options).update(_of_plan=in_force, _target=target)
        return options

    @property
    def in_force(self) -> Options:
        """These options, and those that their plan took from its file."""
        return Options(**vars(self).get("_of_plan", self).changed | self.given)

    def in_short(self, target: Target) -> str:
        """Return only what sets these switches, for the target's front end or else the first that has them all."""
        front_end = target.front_end or next(iter(target.front_ends_for(self.changed)), ATC)
        return self.of_plan(self, target).commands(front_end).in_short()

    def commands(self, front_end: str) -> Commands:
        if not isinstance(front_end, str) or front_end.lower() not in FRONT_ENDS:
            raise OptionError(
                f"The front end must be one of {', '.join(map(repr, FRONT_ENDS))}, not {front_end!r:.60}."
            )
        whole = self.in_force
        target = vars(self).get("_target") or Target(self.cann, self.chip)
        return Commands(whole._switches(), whole.environment(), whole.changed, target.through(front_end.lower()))

    def command(self, front_end: str = ATC) -> str:
        """Return what to paste to build with these options: shell lines for atc, Python for torchair or tensorflow.

        What your release, chip or front end cannot take is left out, and a comment says why.

        >>> print(Options(chip="310P", single_stream=True).command())
        atc --soc_version=Ascend310P3 --enable_single_stream=true  # and your --model, --framework and --output
        """
        return self.commands(front_end).text()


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


DECLARATIONS: Mapping[str, Declaration] = {each.name: each.metadata["declaration"] for each in fields(Options)}
