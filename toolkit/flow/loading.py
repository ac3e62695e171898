"""Loading the process points of a data-flow graph: their configurations, port counts and what they invoke.

This is the work of GE's `ProcessPointLoader`.
"""

import os
import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from toolkit.errors import GraphError, OptionError
from toolkit.flow import settings
from toolkit.flow import vocabulary as names
from toolkit.flow.checks import at
from toolkit.flow.configuration import config
from toolkit.flow.configuration.config import GraphConfig, MissingConfig
from toolkit.flow.configuration.input_shapes import configured_inputs
from toolkit.flow.configuration.json_values import Config
from toolkit.flow.process_point import FLOW_GRAPH, FUNCTION, INNER, Function, ProcessPoint
from toolkit.flow.rewriting import flow_graphs
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, rows
from toolkit.graph.data import GraphData
from toolkit.graph.source import Attrs

_SUFFIXES = re.compile(r"(#[0-9]+)*")


class Loaded(NamedTuple):
    """A process point with what its configuration or its graph says of it."""

    name: str
    """Unique in the model: within a nested data-flow graph it starts with that graph's process point and a slash."""
    point: ProcessPoint
    node: int
    invoked_by: str | None = None
    key: str | None = None
    inputs: int = NONE
    """NONE if unknown: for a compiled model, and for user code whose configuration is missing."""
    outputs: int = NONE
    functions: tuple[Function, ...] = ()
    bin_path: str = ""
    build_warnings: tuple[str, ...] = ()
    is_heavy_load: bool = False
    graph: int = NONE
    """The row of its compute graph or nested data-flow graph."""
    is_flow: bool = False
    config: GraphConfig = GraphConfig()
    lacks_config: bool = False


def stored_points(attrs: Attrs) -> list[ProcessPoint]:
    """Decode the process points in the attributes of a flow node."""
    stored = attrs.get(names.PROCESS_POINTS)
    if not isinstance(stored, list) or not all(isinstance(raw, (bytes, str)) for raw in stored):
        raise GraphError(
            f"A flow node needs the attribute {names.PROCESS_POINTS}, a list of binary ProcessPoint messages."
        )
    points = []
    for position, raw in enumerate(stored):
        with at(f"process point number {position}"):
            points.append(ProcessPoint.from_bytes(raw.encode(errors="replace") if isinstance(raw, str) else raw))
    return points


class Loader:
    """Collects the process points of a model in `points`."""

    def __init__(self, graph: GraphData, configs: Mapping[str, Any], files_required: bool) -> None:
        self.points: dict[str, Loaded] = {}
        self._graph = graph
        self._configs = configs
        self._files_required = files_required
        self._read_file = cache(lambda name: config.read_file(name, graph.source.path))
        self._invoked: dict[tuple[str, str], str] = {}
        self._used_graphs: set[int] = set()
        self._is_flow = flow_graphs(graph)
        nodes = graph.nodes
        self._inputs = np.bincount(
            nodes.graph[nodes.type.isin(optypes.DATA)], minlength=len(graph.graphs.name)
        ).tolist()
        outputs = rows(nodes.type.equals(optypes.NET_OUTPUT))[::-1]
        self._outputs = dict(zip(nodes.graph[outputs].tolist(), nodes.input_count[outputs].tolist(), strict=True))

    def load(self, point: ProcessPoint, node: int, attrs: Attrs, scope: str) -> list[Loaded]:
        """Load a process point of a flow node, and after it those that it invokes."""
        if point.type == INNER:
            raise GraphError("The process point is a compiled model, which only a function can invoke.")
        caller = self._add(Loaded(scope + point.name, point, node), attrs)
        if point.built_in:
            return [caller]
        settings.check_priorities(attrs)
        if point.type != FUNCTION:
            return [caller]
        invoked = []
        for key, callee in point.invokes.items():
            with at(f"invoked process point {callee.name!r}"):
                if callee.type == FUNCTION:
                    raise GraphError("It is a function. A function can invoke graphs and models, but no function.")
                earlier = self._invoked.setdefault((scope, key), callee.name)
                if earlier != callee.name:
                    raise GraphError(f"Its key {key!r} already stands for {earlier!r}.")
                invoked.append(self._add(Loaded(scope + callee.name, callee, node, caller.name, key), attrs))
        return [caller, *invoked]

    def _add(self, loaded: Loaded, attrs: Attrs) -> Loaded:
        if loaded.name in self.points:
            owner = self._graph.nodes.name[self.points[loaded.name].node]
            raise GraphError(f"A process point of node {owner!r} has the same name. Each can be used only once.")
        if loaded.point.type == INNER:
            _check_model(loaded.point)
        elif loaded.point.type == FUNCTION:
            loaded = self._function(loaded, attrs)
        else:
            loaded = self._wrapped_graph(loaded, attrs)
        self.points[loaded.name] = loaded
        return loaded

    def _config(self, loaded: Loaded, attrs: Attrs) -> tuple[str, Config | None]:
        """Return the configuration and its place: from the call, else from the graph, else from its file."""
        given = self._configs.get(loaded.name)
        if given is None and names.INLINE_CONFIGS in attrs:
            with at(names.INLINE_CONFIGS):
                inline = config.parse_object(str(attrs[names.INLINE_CONFIGS])).get(loaded.point.name)
            given = inline if isinstance(inline, dict) else None
        if isinstance(given, Mapping):
            return "its configuration", given
        if given is not None and not isinstance(given, (str, os.PathLike)):
            raise OptionError(f"Its entry in configs must be a dict or a path, not {given!r:.60}.")
        file = os.fspath(given or loaded.point.config_file)
        place = f"its configuration {file!r}"
        if not file and loaded.point.type != FUNCTION:
            return place, {}
        try:
            with at(place):
                return place, self._read_file(file)
        except MissingConfig:
            if self._files_required:
                raise
            return place, None

    def _function(self, loaded: Loaded, attrs: Attrs) -> Loaded:
        point = loaded.point
        if point.built_in:
            return loaded._replace(inputs=len(point.in_edges), outputs=len(point.out_edges), functions=point.functions)
        place, content = self._config(loaded, attrs)
        if content is None:
            return loaded._replace(lacks_config=True)
        with at(place):
            return loaded._replace(**config.function_config(content)._asdict())

    def _graph_row(self, loaded: Loaded) -> int:
        wanted = loaded.point.graphs
        if len(wanted) != 1:
            raise GraphError(f"The process point must name exactly one graph, but it names {len(wanted)}.")
        for row in self._graph.subgraphs.of(loaded.node).tolist():
            name = self._graph.graphs.name[row]
            # Two nested flows may use one name, and the later graph then has suffixes such as "#2".
            if (
                row not in self._used_graphs
                and name.startswith(wanted[0])
                and _SUFFIXES.fullmatch(name, len(wanted[0]))
            ):
                self._used_graphs.add(row)
                return int(row)
        if not len(self._graph.subgraphs.of(loaded.node)):
            raise GraphError(
                f"Its graph {wanted[0]!r} is not a subgraph of the node. GE detaches the compute graphs while it "
                "compiles, so an AfterBuildFlowModel dump does not have them. Load the dump of the stage "
                "FlowGraphPreRunBegin, which GE writes with DUMP_GE_GRAPH=2 and DUMP_GRAPH_LEVEL=FlowGraphPreRunBegin."
            )
        raise GraphError(f"Its graph {wanted[0]!r} is not a subgraph of the node, or belongs to another process point.")

    def _wrapped_graph(self, loaded: Loaded, attrs: Attrs) -> Loaded:
        row = self._graph_row(loaded)
        if loaded.point.type == FLOW_GRAPH and not self._is_flow[row]:
            raise GraphError(f"Its graph {loaded.point.graphs[0]!r} is not a data-flow graph.")
        place, content = self._config(loaded, attrs)
        with at(place):
            graph_config = config.graph_config(content or {})
            configured_inputs(self._graph, row, graph_config)  # refuses shapes that do not fit the graph
        return loaded._replace(
            inputs=self._inputs[row],
            outputs=self._outputs.get(row, 0),
            graph=row,
            is_flow=bool(self._is_flow[row]),
            config=graph_config,
            lacks_config=content is None,
        )


def _check_model(point: ProcessPoint) -> None:
    if point.extend_attrs.get(names.INNER_TYPE) != names.MODEL_TYPE or not point.extend_attrs.get(names.MODEL_PATH):
        raise GraphError(f"A compiled model needs {names.INNER_TYPE} = {names.MODEL_TYPE} and {names.MODEL_PATH}.")
