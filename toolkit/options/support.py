"""What each CANN release, chip and front end accepts. All advice asks this table; docs/releases.md has its sources."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from toolkit.graph.chips import CHIPS, FAMILIES
from toolkit.options.releases import OLDEST, counts_as, is_at_least

ATC, TORCHAIR, TENSORFLOW = "atc", "torchair", "tensorflow"
FRONT_ENDS = {ATC: "atc", TORCHAIR: "torchair", TENSORFLOW: "TensorFlow"}
"""How each is written in a sentence."""
COMMAND_LINE = "atc_cmdline"
"""The model attribute in which atc records how it was called."""
MODE = "multi_stream_mode"


class Support(NamedTuple):
    atc_since: str = ""
    """The first release whose atc has the declaration's flag."""
    torchair: str = ""
    """The attribute of torchair's `CompilerConfig`."""
    tensorflow: str = ""
    """The key in the `parameter_map` of the TensorFlow adapter's optimizer."""
    since: str = OLDEST
    """The first release whose GE reads it."""
    not_on: frozenset[str] = frozenset()
    """The chip families that GE's manual rules out."""
    is_variable: bool = False
    """It is an environment variable, and so needs no front end."""


_310B = frozenset({"Ascend310B"})

# Each option that has a key in GE, or that some release lacks. All others can be used everywhere.
SUPPORT = {
    "ac_parallel": Support(OLDEST, tensorflow="ac_parallel_enable", not_on=_310B),
    "single_stream": Support(OLDEST, "ge_config.enable_single_stream", not_on=_310B),
    MODE: Support("9.2", "ge_config.multistream_parallel_mode", "auto_multistream_parallel_mode", not_on=_310B),
    "mode_profile": Support(since="9.2-beta.1", not_on=_310B, is_variable=True),
    "max_parallel": Support(tensorflow="stream_max_parallel_num"),
    "hcom_parallel": Support(tensorflow="hcom_parallel"),
    "sync": Support(),
    "topo_sort": Support(OLDEST, "experimental_config.topology_sorting_strategy", "topo_sorting_mode"),
    "training": Support(tensorflow="graph_run_mode"),
    "memory_priority": Support(tensorflow="memory_optimization_policy"),
    "oo_level": Support(OLDEST, "ge_config.oo_level", "oo_level"),
    "tailing_optimization": Support(tensorflow="is_tailing_optimization"),
    "static_min_ops": Support("9.2-beta.1", "experimental_config.static_model_ops_lower_limit"),
    "host_scheduling_threshold": Support(),
    "tiling_sink": Support(OLDEST, "experimental_config.tiling_schedule_optimize", not_on=_310B | {"Ascend910"}),
    "max_parallel_models": Support(tensorflow="graph_max_parallel_model_num"),
    "core_type": Support(OLDEST, not_on=frozenset(FAMILIES.keys() - {"Ascend310P"})),
    "exclude_engines": Support(),
    "host_placement": Support(),
}
_NOT_IN_OM2 = ("ac_parallel", "tiling_sink")
MODES_SINCE = {"cv": OLDEST, "LoadBalance": "9.1", "MainStream": "9.1", "WeightedLoadBalance": "9.2-beta.1"}
DYNAMIC_MODES_SINCE = "9.2-beta.1"
"""Before it, GE refuses to compile a dynamic multi-stream graph with any mode."""
PYTHON_PASSES_SINCE = "9.1-beta"
LATE_PASS_STAGE_SINCE = "9.0"
"""Before it, a pass can only set labels before GE inserts its format and type conversions."""
TORCHAIR_MODES_NEED = "torch-npu 2.13 or later"

GROUPING_OPTIONS = (MODE, "mode_profile", "single_stream", "max_parallel", "hcom_parallel", "ac_parallel")
"""These only regroup nodes into streams, so a pass can stand in for them."""


class Target(NamedTuple):
    """What the user compiles with, and for."""

    cann: str
    chip: str
    front_end: str | None = None
    """None for any that has the setting, GE's own session options included."""
    is_dynamic: bool = True
    """False only if the root graph is known to be static."""
    size_flags: tuple[str, ...] = ()
    """atc's flags for the sizes of the inputs, and for gears."""
    is_om2: bool = False

    @property
    def release(self) -> str:
        return f"CANN {counts_as(self.cann)}"

    @property
    def runs_python_passes(self) -> bool:
        return is_at_least(self.cann, PYTHON_PASSES_SINCE)

    @property
    def pass_suffix(self) -> str:
        """Of the export that sets streams in this release with the least work."""
        return ".py" if self.runs_python_passes else ".cc"

    def through(self, front_end: str | None) -> "Target":
        return self._replace(front_end=front_end)

    def has_spelling(self, name: str) -> bool:
        """Tell whether the front end can pass this option to GE at all."""
        support = SUPPORT.get(name)
        if support is None or support.is_variable or self.front_end is None:
            return True
        if self.front_end == ATC:
            return bool(support.atc_since) and is_at_least(self.cann, support.atc_since)
        return bool(support.torchair if self.front_end == TORCHAIR else support.tensorflow)

    def _mode_obstacle(self, settings: Mapping[str, Any]) -> str | None:
        mode = settings[MODE].partition(":")[0]
        if not is_at_least(self.cann, MODES_SINCE[mode]):
            return f"{self.release} has no {mode} mode, which came with {MODES_SINCE[mode]}"
        has_dynamic_streams = self.is_dynamic and settings.get("dynamic_multi_stream")
        if has_dynamic_streams and not is_at_least(self.cann, DYNAMIC_MODES_SINCE):
            return f"{self.release} refuses a multi-stream mode together with `dynamic_multi_stream`"
        return None

    def _obstacle(self, name: str, settings: Mapping[str, Any]) -> str | None:
        support = SUPPORT[name]
        if CHIPS[self.chip].family in support.not_on:
            return f"GE's manual does not support `{name}` on {self.chip}"
        if self.is_om2 and name in _NOT_IN_OM2:
            return f"atc refuses `{name}` for an .om2"
        if not is_at_least(self.cann, support.since):
            return f"{self.release} does not read `{name}`, which came with {support.since}"
        if name == MODE and (reason := self._mode_obstacle(settings)):
            return reason
        if self.has_spelling(name):
            return None
        if self.front_end == ATC:
            return f"atc of {self.release} has no flag for `{name}`"
        return f"{FRONT_ENDS[str(self.front_end)]} has no setting for `{name}`"

    def obstacles(self, settings: Mapping[str, Any]) -> dict[str, str]:
        """Say why each of these settings cannot be used, if so. They are options that differ from GE's default."""
        names = [name for name, value in settings.items() if name in SUPPORT and (name, value) != (MODE, "default")]
        return {name: reason for name in names if (reason := self._obstacle(name, settings))}

    def front_ends_for(self, settings: Mapping[str, Any]) -> list[str]:
        """Return the front ends that can set all of these."""
        return [front_end for front_end in FRONT_ENDS if not self.through(front_end).obstacles(settings)]

    def way_around(self, name: str) -> str:
        """Return a sentence on the route that does work for an option with an obstacle, or "" if there is none."""
        if name not in GROUPING_OPTIONS:
            return ""
        return f"Export the plan's grouping as a pass instead: plan.export('streams{self.pass_suffix}')."
