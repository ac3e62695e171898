"""The public graph."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from toolkit.api.catalogued import Catalogued
from toolkit.files import PathLike
from toolkit.formats import graph_json
from toolkit.formats.input_shapes import InputShapes
from toolkit.graph.data import GraphData
from toolkit.graph.gears import gears_of
from toolkit.graph.names import NodeNames
from toolkit.views.catalogue import GRAPH_VIEWS, View
from toolkit.views.tables import graph_tables

if TYPE_CHECKING:
    import networkx as nx

    from toolkit.pipeline.planner import Planner


class Graph(Catalogued, views=GRAPH_VIEWS):
    """An immutable model: a root graph and its subgraphs.

    >>> graph = Graph.from_dict({"name": "g", "nodes": [
    ...     {"name": "x", "type": "Data"}, {"name": "y", "type": "Relu", "inputs": ["x"]}]})
    >>> graph.nodes["name"].tolist()
    ['x', 'y']
    """

    def __init__(self, data: GraphData) -> None:
        self.data = data

    def __len__(self) -> int:
        return len(self.data)

    def __repr__(self) -> str:
        return graph_tables.headline(self.data)

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (replace(self.data),)  # without the cached stages and indexes

    @cached_property
    def planner(self) -> Planner:
        """Keeps the stages that plans of this graph share."""
        from toolkit.pipeline.planner import Planner

        return Planner(self.data)

    @cached_property
    def _names(self) -> NodeNames:
        return NodeNames(self.data)

    @property
    def name(self) -> str:
        return self.data.name

    def _table(self, view: View) -> pd.DataFrame:
        return view.table(self._names)

    @property
    def info(self) -> dict[str, Any]:
        """What the file says of itself: its format, chip, inputs, outputs and more. It holds no folder or user name."""
        from toolkit.formats.info.loaded import graph_info

        return graph_info(self.data)

    @property
    def gears(self) -> list[list[int]]:
        """The sizes of each gear. It is empty if the model has no gears."""
        return [list(gear) for gear in gears_of(self.data).branches]

    def at_size(self, input_shapes: InputShapes) -> Graph:
        """Read the graph's ONNX or torchair file again, with these sizes and without gears. Recent sizes are kept."""
        from toolkit.formats.sized_reading import read_at_size

        return Graph(read_at_size(self.data, input_shapes))

    def attrs(self, node: str) -> dict[str, Any]:
        """Return all attributes of a node."""
        return graph_json.encode(self.data.details(self._names.find(node)).attrs)

    @classmethod
    def from_dict(cls, graph: dict[str, Any]) -> Graph:
        """Read a Graph JSON object."""
        return cls(graph_json.from_dict(graph))

    def to_dict(self) -> dict[str, Any]:
        """Return the Graph JSON object."""
        return graph_json.to_dict(self.data)

    @classmethod
    def from_networkx(cls, graph: nx.DiGraph[Any]) -> Graph:
        """Read a directed graph whose nodes have a `type`, and any other node field of Graph JSON.

        An edge may have `control`, `output` and `input`; by default it joins output 0 to the next free input.
        """
        from toolkit.formats import networkx_bridge

        return cls(networkx_bridge.from_networkx(graph))

    def to_networkx(self) -> nx.MultiDiGraph[str]:
        """Return a MultiDiGraph of all nodes, including those of subgraphs. `from_networkx` reads it back."""
        from toolkit.formats import networkx_bridge

        return networkx_bridge.to_networkx(self.data)

    def save(self, path: PathLike) -> Path:
        """Write Graph JSON, gzipped for ``.gz``, or AIR for ``.air``. The graph's own file is never replaced."""
        from toolkit.formats import saving

        return saving.save(self.data, path)
