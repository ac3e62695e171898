"""What a node reads and writes, where it stands in the model, and its attributes."""

from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import NONE
from toolkit.graph.modules.lines import source_line
from toolkit.graph.tensors import UNKNOWN_RANK, Tensor
from toolkit.schedule.data import Schedule

_MOST_PORTS = 24
_MOST_READERS = 6
_MOST_ATTRIBUTES = 40
_LONGEST_VALUE = 120


class Port(NamedTuple):
    tensor: str
    nodes: list[str]
    """Its producer, or its first readers."""
    more: int = 0


def tensor_text(tensor: Tensor | None) -> str:
    """
    >>> tensor_text(Tensor((-1, 8), "float16", "ND"))
    'float16 [?, 8] ND'
    """
    if tensor is None:
        return "no shape"
    sizes = "any rank" if tensor.shape == UNKNOWN_RANK else ", ".join("?" if n < 0 else str(n) for n in tensor.shape)
    return f"{tensor.dtype} [{sizes}] {tensor.format}".strip()


def _port(schedule: Schedule, tensor: str, nodes: np.ndarray) -> Port:
    return Port(tensor, schedule.names.of(nodes[:_MOST_READERS]).tolist(), max(0, len(nodes) - _MOST_READERS))


def _shape_text(schedule: Schedule, tensor: Tensor | None) -> str:
    return tensor_text(tensor if schedule.input.has_inferred_shapes or (tensor and tensor.shape) else None)


def _cut(ports: list[Port], count: int) -> list[Port]:
    return ports if count <= _MOST_PORTS else [*ports, Port("", [], count - _MOST_PORTS)]


def inputs(schedule: Schedule, node: int) -> list[Port]:
    graph = schedule.graph
    edges = graph.incoming.edges_of(node)
    data = edges[~graph.edges.is_control[edges]]
    ports = [
        _port(schedule, _shape_text(schedule, graph.edge_tensors[edge]), graph.edges.src[[edge]])
        for edge in data[:_MOST_PORTS].tolist()
    ]
    control = graph.control_producers(node)
    return _cut(ports, len(data)) + ([_port(schedule, "control", control)] if len(control) else [])


def outputs(schedule: Schedule, node: int) -> list[Port]:
    graph = schedule.graph
    edges = graph.edges.take(graph.outgoing.edges_of(node))
    tensors = graph.outputs(node)
    tensors += [None] * (int(edges.port.max(initial=NONE)) + 1 - len(tensors))
    ports = [
        _port(schedule, _shape_text(schedule, tensor), np.unique(edges.dst[edges.port == port]))
        for port, tensor in enumerate(tensors[:_MOST_PORTS])
    ]
    control = edges.dst[edges.is_control]
    return _cut(ports, len(tensors)) + ([_port(schedule, "control", control)] if len(control) else [])


def origin(schedule: Schedule, node: int) -> tuple[str, str]:
    """Return the node's module, and the file and line that made it. Each may be empty."""
    written = int(schedule.input_of_node[node])
    line = None if written == NONE else source_line(schedule.input, written)
    return schedule.modules.path[schedule.module[node]], str(line or "")


def attributes(schedule: Schedule, node: int) -> list[tuple[str, str]]:
    """The operator's own come before GE's, whose names begin with an underscore."""
    attrs = schedule.graph.details(node).attrs
    names = sorted(attrs, key=lambda name: (name.startswith("_"), name))[:_MOST_ATTRIBUTES]
    texts = ((name, str(attrs[name])) for name in names)
    return [(name, text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "…") for name, text in texts]
