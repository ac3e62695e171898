"""The views of a graph as loaded."""

import numpy as np
import pandas as pd

from toolkit.graph.attributes import SOURCE_LINE
from toolkit.graph.data import GraphData
from toolkit.graph.modules.tree import modules_of
from toolkit.graph.names import NodeNames
from toolkit.graph.tensors import Tensor
from toolkit.views.cells import frame, graph_names, module_paths, optional, source_columns
from toolkit.words import counted


def headline(graph: GraphData) -> str:
    subgraphs = len(graph.graphs.name) - 1
    parts = [counted(len(graph), "node"), counted(len(graph.edges.src), "edge")]
    if subgraphs:
        parts.append(counted(subgraphs, "subgraph"))
    return f"<Graph {graph.name!r}: {', '.join(parts)}; {graph.source.format}>"


def _shown_shape(tensor: Tensor) -> tuple[int, ...]:
    """The tiles of FRACTAL_NZ stand in the other order, and would make a matrix look transposed."""
    return tensor.logical_shape if tensor.format.startswith("FRACTAL_NZ") else tensor.shape


def nodes(names: NodeNames) -> pd.DataFrame:
    graph = names.graph
    first_output = graph.tensors_at(np.arange(len(graph)), np.zeros(len(graph), np.int32))
    return frame(
        {
            "graph": graph_names(graph, graph.nodes.graph),
            "name": names.shown.copy(),
            "type": graph.nodes.type.decode(),
            "engine": graph.nodes.engine.decode(),
            "shape": first_output.map(_shown_shape, None, object),
            "dtype": first_output.map(lambda tensor: tensor.dtype, None, object),
            "stream": optional(graph.nodes.stream),
            "cost_us": graph.nodes.cost_us,
            "logical_stream": optional(graph.number("_logic_stream_id")),
            "module": module_paths(modules_of(graph), modules_of(graph).of_node),
            **source_columns(graph.attr(SOURCE_LINE)),
        }
    )


def edges(names: NodeNames) -> pd.DataFrame:
    graph = names.graph
    listed = graph.edges.take(graph.incoming.edge)
    return frame(
        {
            "graph": graph_names(graph, graph.nodes.graph[listed.dst]),
            "producer": names.of(listed.src),
            "output": optional(listed.port),
            "consumer": names.of(listed.dst),
            "input": optional(np.where(listed.is_control, -1, listed.slot)),
            "control": listed.is_control,
        }
    )
