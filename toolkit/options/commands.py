"""Switches as text to paste: shell lines for atc, and Python for torchair and TensorFlow."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from toolkit.options.declaration import Declaration
from toolkit.options.support import ATC, FRONT_ENDS, MODE, SUPPORT, TORCHAIR, TORCHAIR_MODES_NEED, Target

_TORCHAIR_SORTS = {"bfs": "BFS", "dfs": "DFS", "rdfs": "RDFS", "stable": "StableRDFS"}
_TENSORFLOW_FLAGS = ("hcom_parallel", "tailing_optimization")
_TENSORFLOW_NUMBERS = ("topo_sort", "training", "max_parallel_models")
_TORCHAIR_START = """\
import torch_npu
import torchair
config = torchair.CompilerConfig()"""
_TORCHAIR_END = (
    "backend = torchair.get_npu_backend(compiler_config=config)  # for torch.compile(model, backend=backend)"
)
_TENSORFLOW_START = """\
import tensorflow as tf
import npu_bridge
config = tf.compat.v1.ConfigProto()  # for tf.compat.v1.Session(config=config)
rewriting = config.graph_options.rewrite_options
rewriting.remapping = rewriting.OFF
rewriting.memory_optimization = rewriting.OFF
custom_op = rewriting.custom_optimizers.add()
custom_op.name = 'NpuOptimizer'"""


class Switch(NamedTuple):
    name: str
    declaration: Declaration
    value: Any
    text: str
    """GE's spelling of the value."""


def _as_python(variables: Mapping[str, str]) -> Iterator[str]:
    if variables:
        yield "import os"
        yield from (f"os.environ[{name!r}] = {text!a}" for name, text in variables.items())


class Commands:
    """The switches of one build for one front end. What the target cannot take is left out, with a comment."""

    def __init__(
        self, switches: Sequence[Switch], variables: Mapping[str, str], changed: Mapping[str, Any], target: Target
    ) -> None:
        """`changed` holds the options that differ from GE's default."""
        self._target = target
        self._changed = changed
        self._obstacles = target.obstacles(changed)
        self._left_out = [switch for switch in switches if switch.name in self._obstacles]
        unset = {switch.declaration.env for switch in self._left_out}
        self._variables = {name: text for name, text in variables.items() if name not in unset}
        self._switches = [switch for switch in switches if self._is_passed(switch)]

    def _is_passed(self, switch: Switch) -> bool:
        if switch.name not in SUPPORT or switch.declaration.env or switch.name in self._obstacles:
            return False
        is_no_mode = (switch.name, switch.value) == (MODE, "default")  # GE refuses that word
        return bool(switch.text) and not is_no_mode and self._target.has_spelling(switch.name)

    def _comments(self) -> Iterator[str]:
        target = self._target
        refused_by_ge = target.through(None).obstacles(self._changed)
        yield from (f"# Left out: {reason}." for reason in refused_by_ge.values())
        session = {each.declaration.key: each.text for each in self._left_out if each.name not in refused_by_ge}
        if session:
            lack = f"atc of {target.release} has no flag"
            if target.front_end != ATC:
                lack = f"{FRONT_ENDS[str(target.front_end)]} has no setting"
            yield f"# Left out: {lack} for these session options: {json.dumps(session)}"
        yield from (f"# {way}" for way in dict.fromkeys(map(target.way_around, self._obstacles)) if way)
        for name in filter(self._changed.get, ("labels", "waits", "core_limits")):
            yield f"# {name.replace('_', ' ').capitalize()} go into the graph: see plan.export."

    def _atc_flags(self) -> list[str]:
        flags = [f"{switch.declaration.atc}={switch.text}" for switch in self._switches]
        return [f"--soc_version={self._target.chip}", *self._target.size_flags, *flags]

    def atc(self, start: Sequence[str] = ("atc",), missing: str = "--model, --framework and --output") -> str:
        lines = [f"export {name}={shlex.quote(text)}" for name, text in self._variables.items()]
        lines.append(f"{shlex.join([*start, *self._atc_flags()])}  # and your {missing}")
        return "\n".join([*lines, *self._comments()])

    def _torchair_settings(self) -> Iterator[str]:
        for switch in self._switches:
            value = _TORCHAIR_SORTS[switch.value] if switch.name == "topo_sort" else switch.value
            remark = f"  # needs {TORCHAIR_MODES_NEED}" if switch.name == MODE else ""
            yield f"config.{SUPPORT[switch.name].torchair} = {value!a}{remark}"

    def _tensorflow_settings(self) -> Iterator[str]:
        for switch in self._switches:
            entry = f"custom_op.parameter_map[{SUPPORT[switch.name].tensorflow!r}]"
            if switch.name in _TENSORFLOW_FLAGS:
                yield f"{entry}.b = {switch.value}"
            elif switch.name in _TENSORFLOW_NUMBERS:
                yield f"{entry}.i = {switch.text}"
            else:
                yield f"{entry}.s = {switch.text.encode(errors='surrogatepass')!r}"

    def _code(self) -> list[str]:
        if self._target.front_end == TORCHAIR:
            return [_TORCHAIR_START, *self._torchair_settings(), _TORCHAIR_END]
        lines = [_TENSORFLOW_START, *self._tensorflow_settings()]
        if all(switch.name != "hcom_parallel" for switch in self._switches):
            lines.append(
                "custom_op.parameter_map['hcom_parallel'].b = False  # as planned; the adapter's default is True"
            )
        return lines

    def text(self) -> str:
        if self._target.front_end == ATC:
            return self.atc()
        return "\n".join([*_as_python(self._variables), *self._code(), *self._comments()])

    def in_short(self) -> str:
        """Return only what sets the switches, to add to a command or a script that the user has."""
        if self._target.front_end == ATC:
            variables = (f"{name}={shlex.quote(text)}" for name, text in self._variables.items())
            return " ".join([*variables, shlex.join(["atc", *self._atc_flags()])])
        settings = self._torchair_settings() if self._target.front_end == TORCHAIR else self._tensorflow_settings()
        return "\n".join([*_as_python(self._variables), *settings])
