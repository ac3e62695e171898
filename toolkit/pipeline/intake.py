"""Where planning starts: what a file has been through, the options it records, and GE's results taken out."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from toolkit.errors import OptionError
from toolkit.graph import optypes
from toolkit.graph.arrays import Bools, filled, mask_of, rows
from toolkit.graph.attributes import OPTION_SCOPES, PARTITIONED, STREAM_LABEL, USER_LABEL
from toolkit.graph.column import Column
from toolkit.graph.data import UNSET, GraphData
from toolkit.graph.layout import arranged
from toolkit.options import DECLARATIONS, Options
from toolkit.pipeline.schedule import Note
from toolkit.pipeline.shapes.bodies import frame_bodies

MODE_KEY = DECLARATIONS["multi_stream_mode"].key
EVENT_LISTS = ("_send_event_ids", "_recv_event_ids")
_RESULTS = (
    *EVENT_LISTS,
    *("_logic_stream_id", "_logic_attached_stream_id", "_logic_attached_stream_ids", "_attached_stream_id"),
    *("active_stream_list", "_fp_profiling_task", "_bp_profiling_task", "_end_profiling_task", "_profiling_log_id"),
)
_ADDED_NAME = re.compile(r"_(Send|Recv)_(Notify_)?\d+(_Reuse_\d+)?$")
# Not every Apply... is one: inference models have ApplyRotaryPosEmb.
_OPTIMISER = re.compile(
    r"Apply(Ada|Momentum|KerasMomentum|GradientDescent|Proximal|RMSProp|CenteredRMSProp|Ftrl|AddSign|PowerSign|Came)"
    r"|^Lamb(Next|Update|Apply)|^Lars|^SGD$"
)


def added_sync_nodes(graph: GraphData) -> Bools:
    """Mark the Send and Recv nodes that a build has added. Users can have operators of these types too."""
    kind, data = graph.nodes.type, ~graph.edges.is_control
    found = kind.isin(optypes.SEND | optypes.RECV)
    if not found.any():
        return found
    found &= graph.has("event_id", "notify_id") & ~mask_of(
        np.r_[graph.edges.src[data], graph.edges.dst[data]], len(graph)
    )
    named = rows(found & ~kind.isin({"SendMem", "RecvMem"}))
    found[named] = [bool(_ADDED_NAME.search(name)) for name in graph.nodes.name.take(named).decode()]
    return found


def is_assigned(graph: GraphData) -> bool:
    """Tell whether the graph has been through stream assignment."""
    return bool((graph.nodes.stream != UNSET).any())


def is_framed(graph: GraphData) -> bool:
    return bool(graph.graphs.attrs[0].get(PARTITIONED) or (graph.graphs.dynamic[0] and frame_bodies(graph).any()))


def is_unfolded(graph: GraphData) -> bool:
    """Tell whether a split graph holds operators directly, which it only does once its frames are unfolded."""
    outer = graph.nodes.type.isin(optypes.DATA | {optypes.NET_OUTPUT, optypes.CALL})
    return is_framed(graph) and bool((~outer & (graph.nodes.graph == 0) & ~graph.is_input).any())


def without_copied_labels(graph: GraphData) -> GraphData:
    """Undo the build's copy of each user label over GE's own."""
    inner, user = graph.attr(STREAM_LABEL), graph.attr(USER_LABEL)
    both = rows(inner.present & user.present)
    copied = both[inner.take(both).decode() == user.take(both).decode()]
    return graph.with_attrs({STREAM_LABEL: inner.assigned(copied, Column.absent(len(copied)))})


def without_results(graph: GraphData) -> GraphData:
    """Remove what GE's stream assignment wrote, so that no prediction can read it."""
    if (added := added_sync_nodes(graph)).any():
        graph, _ = arranged(graph, rows(~added))
    if is_assigned(graph):
        graph = without_copied_labels(graph).with_columns(stream=filled(len(graph), UNSET))
    return graph.without_attrs(_RESULTS)


class FileOptions:
    """The option values that a file records, and those that its content gives away."""

    def __init__(self, graph: GraphData) -> None:
        self.values: dict[str, Any] = {}
        self.sources: dict[str, str] = {}
        self.notes: list[Note] = []
        self._read(graph)
        if graph.has(*EVENT_LISTS).any():
            self._infer("dynamic_multi_stream", True, "the dynamic part has event lists")
        optimisers = graph.nodes.type.where(_OPTIMISER.search)
        if optimisers.any():
            self._infer(
                "training", True, f"the graph has optimiser operators such as {graph.nodes.type[optimisers.argmax()]}"
            )
        chip = graph.source.model_attrs.get("soc_version") or graph.graphs.attrs[0].get("soc_version")
        try:
            self._infer("chip", Options(chip=str(chip)).chip, "the file's soc_version says so")
        except OptionError:
            if "chip" not in self.values:
                reason = f"The file's soc_version {chip!r} is unknown" if chip else "The file names no chip"
                self.notes.append(
                    Note("assumption", "chip", f"{reason}; {DECLARATIONS['chip'].default}'s limits apply.")
                )

    def _read(self, graph: GraphData) -> None:
        attrs = graph.graphs.attrs[0]
        settings: dict[str, Any] = {}
        for scope in OPTION_SCOPES:
            if isinstance(attrs.get(scope), Mapping):
                settings |= attrs[scope]
        if MODE_KEY in attrs:
            settings[MODE_KEY] = attrs[MODE_KEY]
        known = {found.key for found in DECLARATIONS.values()}
        for key in sorted(known & settings.keys()):
            try:
                self.values |= Options.from_ge({key: settings[key]}).given
            except OptionError as error:
                self.notes.append(Note("warning", key, f"The file's value is ignored. {error}"))
        self.sources = dict.fromkeys(self.values, "file")

    def _infer(self, name: str, value: Any, reason: str) -> None:
        if name not in self.values:
            self.values[name], self.sources[name] = value, "inferred"
            self.notes.append(Note("inferred", name, f"Taken as {value!r}, because {reason}."))

    def value(self, name: str) -> Any:
        return self.values.get(name, DECLARATIONS[name].default)

    def resolve(self, given: Mapping[str, Any]) -> tuple[Options, dict[str, str], list[Note]]:
        """Return the options in force, the source of each, and the notes on those that the call leaves open."""
        sources = dict.fromkeys(DECLARATIONS, "default") | self.sources | dict.fromkeys(given, "call")
        return Options(**{**self.values, **given}), sources, [note for note in self.notes if note.subject not in given]
