"""Where the process points of a data-flow graph run, as GE's `DataFlowGraphAutoDeployer` decides it."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from toolkit.errors import GraphError, OptionError, did_you_mean
from toolkit.files import as_path
from toolkit.flow import vocabulary as names
from toolkit.flow.checks import at
from toolkit.flow.configuration import config
from toolkit.flow.configuration.deploy_file import DeployFile, Devices, Entry, Invoked
from toolkit.flow.loading import Loaded
from toolkit.flow.process_point import FUNCTION, GRAPH, INNER
from toolkit.flow.rewriting import is_data_flow
from toolkit.formats.ge.om.compiled import FUNCTION_MODEL, FlowModel, flow_model_of
from toolkit.graph.data import GraphData
from toolkit.notes import Note
from toolkit.options.recorded import options_in
from toolkit.words import counted

_FIRST_DEVICE = "0:0:0:0"
_HOST_MODEL = "HOST_CPU"


class Placement(NamedTuple):
    process_point: str
    type: str
    node: str | None
    alias: str | None
    devices: Devices
    on_host: bool | None
    """None for user code whose configuration is missing, as that may have `heavy_load`."""


class Deployment(NamedTuple):
    placements: tuple[Placement, ...]
    notes: tuple[Note, ...]


class FlowNode(NamedTuple):
    alias: str
    follows: int | None = None
    """For a batch node, its consumer. It is deployed with that."""


def with_deploy_file(graph: GraphData, deploy: Any) -> GraphData:
    """Return the graph with a deploy file, given by its path or its content. Compiling the graph checks it."""
    if flow_model_of(graph):
        raise OptionError(f"{graph.place}: a flow model has its devices compiled in, so `deploy` cannot apply.")
    if not is_data_flow(graph):
        raise OptionError(f"{graph.place}: is not a data-flow graph, so `deploy` cannot apply.")
    source = graph.source
    options = {
        key: value for key, value in source.options.items() if key not in (names.DEPLOY_FILE, names.INLINE_DEPLOY)
    }
    if isinstance(deploy, Mapping):
        try:
            options[names.INLINE_DEPLOY] = json.dumps(dict(deploy), allow_nan=False)
        except (TypeError, ValueError) as error:
            raise OptionError(f"{graph.place}: `deploy` is not JSON: {error}.") from None
    else:
        path = as_path(deploy).absolute()
        if not os.path.isfile(path):  # noqa: PTH113 (it never raises)
            raise OptionError(f"{path}: there is no such deploy file.")
        options[names.DEPLOY_FILE] = str(path)
        source = replace(source, companions=(*source.companions, path))
    return replace(graph, source=replace(source, options=options))


class _Level(NamedTuple):
    """A data-flow graph, and what its caller has decided for it."""

    row: int
    default: Devices
    file: str


class Deployer:
    """`nodes` holds every flow node of the model."""

    def __init__(self, graph: GraphData, points: Mapping[str, Loaded], nodes: Mapping[int, FlowNode]) -> None:
        self._graph = graph
        self._nodes = nodes
        self._points_in: dict[int, list[Loaded]] = defaultdict(list)
        for loaded in points.values():
            self._points_in[int(graph.nodes.graph[loaded.node])].append(loaded)
        self._placements: list[Placement] = []
        self._notes: list[Note] = []
        self._levels: list[_Level] = []

    def deploy(self) -> Deployment:
        attrs = self._graph.graphs.attrs[0]
        options = {**options_in(attrs), **self._graph.source.options}
        default = Devices.of_attrs(*(str(attrs.get(name, "")) for name in (names.DEVICES, names.REDUNDANT_DEVICES)))
        self._levels.append(_Level(0, default, str(options.get(names.DEPLOY_FILE, ""))))
        for level in self._levels:
            inline = None if level.row else options.get(names.INLINE_DEPLOY)
            subject = f"deploy file {level.file!r}" if level.file and not inline else "deploy file"
            with at(f"{self._graph.place}: {subject}"):
                self._deploy_level(level, self._read(level.file, inline))
        return Deployment(tuple(self._placements), tuple(dict.fromkeys(self._notes)))

    def _note(self, kind: str, message: str) -> None:
        self._notes.append(Note(kind, "deploy file", message))

    def _read(self, name: str, inline: str | None) -> DeployFile | None:
        if inline:
            return DeployFile(config.parse_object(inline))
        if not name:
            return None
        try:
            return DeployFile(config.read_file(name, self._graph.source.path))
        except config.MissingConfig:
            self._note("assumption", f"The deploy file {name!r} was not found, so its devices are not shown.")
            return None

    def _deploy_name(self, node: int) -> str:
        follows = self._nodes[node].follows
        leader = node if follows is None else follows
        return self._nodes[leader].alias or self._graph.nodes.name[leader]

    def _entry(self, file: DeployFile, node: int) -> Entry:
        name = self._deploy_name(node)
        if name in file.entries:
            return file.entries[name]
        own = self._graph.nodes.name[node]
        hint = did_you_mean(name, file.entries).replace("Did you mean", "Is it meant by")
        if own != name and own in file.entries:
            hint = f" The file has its name {own!r}, but GE looks only for its alias."
        raise GraphError(f"The flow node {name!r} is not listed, and GE needs devices for every node.{hint}")

    def _deploy_level(self, level: _Level, file: DeployFile | None) -> None:
        points = self._points_in[level.row]
        default = Entry(level.default)
        for loaded in points:
            entry = self._entry(file, loaded.node) if file and file.entries else default
            if loaded.invoked_by:
                with at(f"flow node {self._deploy_name(loaded.node)!r}, key {loaded.key!r}"):
                    self._deploy_invoked(loaded, entry, file)
                continue
            if file and loaded.is_heavy_load and not entry.devices.regular:
                raise GraphError(f"The process point {loaded.name!r} has 'heavy_load', so GE needs a device for it.")
            self._place(loaded, entry.devices)
            if loaded.is_flow:
                self._levels.append(_Level(loaded.graph, entry.devices, ""))
        if file:
            for message in (*file.ignored, *self._unused_entries(file, points)):
                self._note("no effect", message)

    def _deploy_invoked(self, loaded: Loaded, caller: Entry, file: DeployFile | None) -> None:
        """What a function invokes runs on the function's devices, unless `invoke_list` says otherwise."""
        devices = caller.devices
        invoked = caller.invoked.get(str(loaded.key))
        if loaded.point.type == INNER or not devices.regular:
            invoked = None
        elif devices.is_host:
            devices = Devices((_FIRST_DEVICE,))
        elif loaded.is_flow and len(devices.regular) > 1:
            raise GraphError(
                f"A node that invokes a data-flow graph can have only 1 instance, but it has {len(devices.regular):,}."
            )
        if file and invoked:
            devices = _own_devices(loaded, devices, invoked, file)
        self._place(loaded, devices)
        if loaded.is_flow:
            self._levels.append(_Level(loaded.graph, devices, invoked.file if invoked else ""))

    def _place(self, loaded: Loaded, devices: Devices) -> None:
        if not loaded.is_flow:  # only its own process points run
            node = self._graph.nodes.name[loaded.node]
            alias = self._nodes[loaded.node].alias or None
            is_unknown = loaded.lacks_config and loaded.point.type == FUNCTION and not devices.is_host
            on_host = None if is_unknown else loaded.is_heavy_load or devices.is_host
            self._placements.append(Placement(loaded.name, loaded.point.type, node, alias, devices, on_host))

    def _unused_entries(self, file: DeployFile, points: list[Loaded]) -> Iterator[str]:
        keys: dict[str, set[str | None]] = defaultdict(set)
        for loaded in points:
            keys[self._deploy_name(loaded.node)].add(None if loaded.point.type == INNER else loaded.key)
        for name, entry in file.entries.items():
            if name not in keys:
                yield f"GE ignores {name!r}, which is the deploy name of no flow node that reaches an output."
                continue
            for key in entry.invoked:
                if key not in keys[name]:
                    yield f"GE ignores {key!r} in 'invoke_list', because {name!r} invokes no graph by that key."


def _own_devices(loaded: Loaded, of_caller: Devices, invoked: Invoked, file: DeployFile) -> Devices:
    if invoked.file and not loaded.is_flow:
        raise GraphError("'deploy_info_file' is only for a data-flow graph. Give a compute graph 'logic_device_list'.")
    if not invoked.listed:
        return of_caller
    own = file.devices_of(invoked)
    if not loaded.is_flow and len(own.regular) != len(of_caller.regular):
        raise GraphError(
            f"The invoked graph has {counted(len(own.regular), 'instance')}, and the node that invokes it has "
            f"{len(of_caller.regular):,}. GE needs the same number."
        )
    # GE marks these as redundant only if the caller has some too.
    return own if of_caller.redundant else Devices(own.regular + own.redundant)


def placements_in(model: FlowModel) -> tuple[Placement, ...]:
    """Return what GE has decided for a compiled data-flow graph."""
    placements = []
    for submodel in model.submodels:
        type = FUNCTION if submodel.type == FUNCTION_MODEL else GRAPH
        devices = Devices.of_attrs(submodel.devices, submodel.redundant_devices)
        on_host = submodel.is_heavy_load or submodel.type == _HOST_MODEL or devices.is_host
        placements.append(Placement(submodel.name, type, None, None, devices, on_host))
    return tuple(placements)
