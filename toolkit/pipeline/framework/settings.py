"""The options in force: those of the call, else those that the file records or gives away, else GE's defaults."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from toolkit.errors import OptionError
from toolkit.graph.chips import DEFAULT_CHIP, FAMILIES, chip_family, find_chip
from toolkit.graph.data import GraphData
from toolkit.graph.source import InputKind
from toolkit.notes import Note
from toolkit.options import DECLARATIONS, Options
from toolkit.options.atc_call import AtcCall, read_atc_call
from toolkit.options.recorded import recorded_options
from toolkit.options.releases import DEFAULT_RELEASE, OLDEST, RELEASES, counts_as, is_at_least, release_named
from toolkit.options.support import ATC, COMMAND_LINE, Target

EVENT_LISTS = ("_send_event_ids", "_recv_event_ids")
# Not every Apply... is one: inference models have ApplyRotaryPosEmb.
_OPTIMISER = re.compile(
    r"Apply(Ada|Momentum|KerasMomentum|GradientDescent|Proximal|RMSProp|CenteredRMSProp|Ftrl|AddSign|PowerSign|Came)"
    r"|^Lamb(Next|Update|Apply)|^Lars|^SGD$"
)

ModeProfile = Mapping[str, tuple[float, int, int]]
"""By operator name: microseconds, cube cores and vector cores."""


def _options_of(call: AtcCall) -> dict[str, str]:
    """Return the flags of a call of atc by GE's keys."""
    return {declared.key: call.flags[declared.atc] for declared in DECLARATIONS.values() if declared.atc in call.flags}


class FileOptions:
    """The option values that a file records, and those that its content gives away."""

    def __init__(self, graph: GraphData) -> None:
        self.values: dict[str, Any] = {}
        self.sources: dict[str, str] = {}
        self.notes: list[Note] = []
        call = read_atc_call(str(graph.source.model_attrs.get(COMMAND_LINE, "")))
        recorded = _options_of(call) | recorded_options(graph)
        recorded_chip = recorded.pop(str(DECLARATIONS["chip"].key), None)
        self._read(recorded)
        if graph.has(*EVENT_LISTS).any():
            self._infer("dynamic_multi_stream", True, "nodes of the dynamic graph have event lists")
        optimisers = graph.nodes.type.where(_OPTIMISER.search)
        if optimisers.any() and graph.source.kind != InputKind.TORCHAIR:  # torchair always asks for dfs
            example = graph.nodes.type[optimisers.argmax()]
            self._infer("training", True, f"the graph has optimiser operators such as {example}")
        self._infer_chip(graph, recorded_chip)
        self._infer_release(call)

    def _read(self, recorded: Mapping[str, Any]) -> None:
        known = {declaration.key for declaration in DECLARATIONS.values()}
        for key in sorted(known & recorded.keys()):
            try:
                self.values |= Options.from_ge({key: recorded[key]}).given
            except OptionError as error:
                self.notes.append(Note("warning", key, f"The file's value is ignored. {error}"))
        self.sources = dict.fromkeys(self.values, "file")

    def _infer(self, name: str, value: Any, reason: str) -> None:
        if name not in self.values:
            self.values[name] = value
            self.sources[name] = "inferred"
            self.notes.append(Note("inferred", name, f"`{name}` is taken as {value!r}, because {reason}."))

    def _infer_chip(self, graph: GraphData, recorded: object) -> None:
        """In a file, ``Ascend910B`` is the first-generation part. A variant that is not listed counts as its family."""
        named = recorded or graph.source.model_attrs.get("soc_version") or graph.graphs.attrs[0].get("soc_version")
        chip = find_chip(str(named), exact_first=True)
        if chip and recorded:
            self.values["chip"] = chip.name
            self.sources["chip"] = "file"
        elif chip:
            self._infer("chip", chip.name, "the file's soc_version says so")
        elif family := chip_family(str(named)):
            self._infer("chip", FAMILIES[family].stands_for, f"the file's {named!r} is an unlisted chip of its family")
        else:
            reason = f"The file's soc_version {named!r} is unknown" if named else "The file names no chip"
            message = f"{reason}, so {DEFAULT_CHIP} is assumed, for limits and times. Set `chip` to change that."
            self.notes.append(Note("assumption", "chip", message))

    def _infer_release(self, call: AtcCall) -> None:
        if call.version:
            self._infer("cann", release_named(call.version), f"the model was built with atc of CANN {call.version}")
            return
        passed = [name for name, declared in DECLARATIONS.items() if declared.atc in call.flags]
        later = (release for release in RELEASES if is_at_least(release, DEFAULT_RELEASE))
        first = next(each for each in later if all(map(Target(each, DEFAULT_CHIP, ATC).has_spelling, passed)))
        if first != DEFAULT_RELEASE:
            self._infer("cann", first, "no earlier atc has all the flags that the model was built with")

    def value(self, name: str) -> Any:
        """Return the value that an option has if the call does not pass it."""
        return self.values.get(name, DECLARATIONS[name].default)


@dataclass(frozen=True, eq=False)
class Settings:
    """All that one plan is asked for."""

    file: FileOptions
    given: Mapping[str, Any]
    profile: ModeProfile | None = None
    """The content of the file that `mode_profile` names."""

    @cached_property
    def _asked(self) -> Options:
        return Options(**{**self.file.values, **self.given})

    @cached_property
    def options(self) -> Options:
        asked = self._asked
        return asked if asked.cann in RELEASES else replace(asked, cann=counts_as(asked.cann))

    @cached_property
    def sources(self) -> dict[str, str]:
        return dict.fromkeys(DECLARATIONS, "default") | self.file.sources | dict.fromkeys(self.given, "call")

    @property
    def notes(self) -> list[Note]:
        """The notes on the options that the call leaves open, and on a release that is too old to be known."""
        notes = [note for note in self.file.notes if note.subject not in self.given]
        if self._asked.cann not in RELEASES:
            message = (
                f"CANN {self._asked.cann} counts as {OLDEST}, the oldest release whose settings are known. It may lack "
                "a flag or a kind of pass that is advised here. If you build with a later release now, set `cann`."
            )
            notes.append(Note("assumption", "cann", message))
        return notes

    def without(self, name: str) -> Settings:
        """Return the settings of the same call, had it not passed this option."""
        given = {other: value for other, value in self.given.items() if other != name}
        return replace(self, given=given, profile=None if name == "mode_profile" else self.profile)
