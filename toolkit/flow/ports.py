"""Mapping the ports of process points to those of flow nodes, as in GE's `DataFlowGraph::MapNodeInputs`."""

from collections.abc import Sequence
from typing import NamedTuple

from toolkit.errors import GraphError
from toolkit.flow.process_point import Edge
from toolkit.words import counted


class Target(NamedTuple):
    """A port of a process point."""

    process_point: str
    port: int


class PortMap:
    """The inputs, or the outputs, of the flow nodes of one graph."""

    def __init__(self, side: str) -> None:
        self.side = side
        self.targets: dict[str, list[Target | None]] = {}

    def add_node(self, node: str, ports: int) -> None:
        self.targets[node] = [None] * ports

    def map(self, node: str, process_point: str, ports: int, edges: Sequence[Edge]) -> None:
        """Follow the edge list. Without one, take consecutive ports of the node from the lowest unmapped one."""
        if not edges:
            own = self.targets[node]
            first = own.index(None) if None in own else len(own)
            edges = [Edge(node, first + port) for port in range(ports)]
        if len(edges) != ports:
            raise GraphError(f"The process point has {counted(ports, self.side)}, but its edge list maps {len(edges)}.")
        for port, edge in enumerate(edges):
            self._claim(edge, Target(process_point, port))

    def _claim(self, edge: Edge, target: Target) -> None:
        own = f"Its {self.side} {target.port}"
        wanted = f"{self.side} {edge.port} of node {edge.node!r}"
        if not edge.node:
            raise GraphError(f"{own} is mapped to no node. A later port was mapped, and this one was left out.")
        if edge.node not in self.targets:
            raise GraphError(f"{own} maps to {wanted}, which is neither this flow node nor an earlier one.")
        targets = self.targets[edge.node]
        if edge.port >= len(targets):
            raise GraphError(f"{own} maps to {wanted}, which has {counted(len(targets), self.side)}.")
        if taken := targets[edge.port]:
            holder = f"{self.side} {taken.port} of process point {taken.process_point!r}"
            raise GraphError(f"{own} maps to {wanted}, which is mapped twice: {holder} already has it.")
        targets[edge.port] = target

    def require_complete(self) -> None:
        for node, targets in self.targets.items():
            if None in targets:
                place = f"node {node!r}, {self.side} {targets.index(None)}"
                raise GraphError(f"{place}: This port is not mapped to a process point.")
