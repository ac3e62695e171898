"""Data-flow graphs: pipelines of models and user functions, joined by queues. Used as ``tk.dataflow``.

>>> import toolkit as tk
>>> flow = Builder("demo")
>>> images = flow.input("images").batched(CountBatch(4))
>>> labels = flow.node("classify", images, graph("net", tk.samples.load("inception")))
>>> compile(flow.build(labels)).process_points["name"].tolist()
['net', 'classify__BuiltIn_CountBatch_0']
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from toolkit.api.catalogued import Catalogued
from toolkit.api.graph import Graph
from toolkit.errors import GraphError, OptionError
from toolkit.files import PathLike
from toolkit.flow import bodies, building, deployment, rewriting
from toolkit.flow.batches import Batch, CountBatch, TimeBatch, read_batch
from toolkit.flow.building import ConfigSource, PointDraft, Port, built_in, function, model
from toolkit.flow.compiler import Flow, NMapping, compile_flow
from toolkit.flow.configuration.json_values import Config
from toolkit.flow.operators import bind, built_in_point, ensure_n_mapping, flow_func, flow_node
from toolkit.flow.process_point import Edge, Function, ProcessPoint
from toolkit.graph.data import GraphData
from toolkit.graph.names import NodeNames
from toolkit.notes import notes_table
from toolkit.views.catalogue.flow import FLOW_VIEWS
from toolkit.views.catalogue.view import View
from toolkit.views.tables import flow_tables

if TYPE_CHECKING:
    from toolkit.views.pictures.dot import Picture

__all__ = [
    "Builder",
    "CompiledFlow",
    "CountBatch",
    "Edge",
    "Function",
    "ProcessPoint",
    "TimeBatch",
    "bind",
    "built_in",
    "built_in_point",
    "compile",
    "ensure_n_mapping",
    "flow_func",
    "flow_node",
    "function",
    "graph",
    "is_data_flow",
    "model",
    "with_batch",
    "with_deploy",
]


def _data(graph: Graph) -> GraphData:
    if not isinstance(graph, Graph):
        hint = "Call its build method" if isinstance(graph, Builder) else "Get one from tk.load or a Builder"
        raise GraphError(f"The graph must be a tk.Graph, not a {type(graph).__name__}. {hint}.")
    return graph.data


class Builder(building.Draft):
    """Builds a data-flow graph: add inputs and nodes, then call `build`.

    The keywords set GE's graph attributes: the N-mapping flag, exception catching, input alignment and the queues.
    """

    def build(self, *outputs: Port) -> Graph:
        """Return the graph so far, with these outputs."""
        return Graph(self._finish(outputs))


def graph(name: str, graph: Graph, config: ConfigSource = None) -> PointDraft:
    """Describe a process point that runs a compute graph. A data-flow graph can be invoked by a function.

    `config` is the path of a JSON file with `build_options`, or that file's content as a dict.
    """
    return building.wrapped(name, _data(graph), config)


def is_data_flow(graph: Graph) -> bool:
    """Tell whether a graph is made of flow nodes, or is a flow model."""
    return rewriting.is_data_flow(_data(graph))


def with_batch(graph: Graph, node: str, input: int, batch: Batch | None) -> Graph:
    """Return the graph with another batch on one input of a flow node; None removes it."""
    return Graph(rewriting.with_batch(_data(graph), NodeNames(graph.data).find(node), input, batch))


def with_deploy(graph: Graph, deploy: Config | PathLike) -> Graph:
    """Return the graph with a deploy file: its path, or its content as a dict. `compile` and `tk.plan` check it."""
    return Graph(deployment.with_deploy_file(_data(graph), deploy))


class CompiledFlow(Catalogued, views=FLOW_VIEWS):
    """What GE's compiler makes of a data-flow graph. `flow[name]` is the graph that a process point runs."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self.graph = Graph(flow.graph)
        """The graph after pruning, with its batch nodes and its N-mapping flag."""

    def __repr__(self) -> str:
        return flow_tables.headline(self._flow)

    def __getitem__(self, process_point: str) -> Graph:
        return Graph(bodies.body_of(self._flow, process_point))

    def __iter__(self) -> Any:
        return iter(self._flow.points)

    def _table(self, view: View) -> pd.DataFrame:
        return view.table(self._flow)

    @cached_property
    def _names(self) -> NodeNames:
        return NodeNames(self._flow.graph)

    @property
    def n_mapping(self) -> NMapping:
        """True if some node may not give exactly one output for each input; see its `cause` and `causes`."""
        return self._flow.n_mapping

    @property
    def process_points(self) -> pd.DataFrame:
        """One row per process point, those that are invoked or inserted included."""
        return flow_tables.process_points(self._flow, self._names)

    @property
    def ports(self) -> pd.DataFrame:
        """One row per port of a flow node, with the port of the process point that it maps to."""
        return flow_tables.ports(self._flow, self._names)

    @property
    def notes(self) -> pd.DataFrame:
        """One row per removed node, setting that GE ignores, or warning."""
        return notes_table(self._flow.notes)

    def process_point(self, name: str) -> ProcessPoint:
        """Return the decoded message of a process point."""
        return bodies.find_point(self._flow, name).point

    def batch(self, node: str, input: int = 0) -> Batch | None:
        """Return the batch on an input of a flow node."""
        return read_batch(self._flow.graph.details(self._names.find(node)).input_attrs.get(input, {}))

    def draw(self, process_point: str | None = None) -> Picture:
        """Draw the graph, or the nested data-flow graph of a process point."""
        from toolkit.views.pictures import flow_drawing

        if process_point is None:
            return flow_drawing.draw(self._flow)
        loaded = bodies.find_point(self._flow, process_point)
        if not loaded.is_flow:
            raise OptionError(
                f"The process point {process_point!r} is not a nested data-flow graph. "
                "Draw a compute graph with plans[name].draw()."
            )
        return flow_drawing.draw(self._flow, loaded.graph)


def compile(
    graph: Graph, configs: Mapping[str, ConfigSource] | None = None, deploy: ConfigSource = None
) -> CompiledFlow:
    """Check and prune a data-flow graph, insert its batch nodes, and load, map and deploy its process points.

    `configs` replaces the JSON configuration of process points, by name, with a path or a dict.
    `deploy` replaces the graph's deploy file likewise.
    """
    if deploy is not None:
        graph = with_deploy(graph, deploy)
    if not isinstance(configs, Mapping | None):
        raise OptionError(f"configs must be a dict such as {{'decode': 'decode.json'}}, not {configs!r:.60}.")
    return CompiledFlow(compile_flow(_data(graph), configs or {}))
