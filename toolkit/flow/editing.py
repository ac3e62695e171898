"""Changing attributes that are not columns, without decoding the rest of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from toolkit.graph.data import GraphData
from toolkit.graph.source import NodeDetails, Source


class _Extended(Sequence[NodeDetails]):
    """The details of a source, followed by further rows."""

    base: Sequence[NodeDetails]
    added: list[NodeDetails]

    def __init__(self, base: Sequence[NodeDetails], added: list[NodeDetails]) -> None:
        self.base = base
        self.added = added
        if isinstance(base, _Extended):  # many edits must not make a long chain
            self.base = base.base
            self.added = base.added + added

    def __len__(self) -> int:
        return len(self.base) + len(self.added)

    def __getitem__(self, origin: Any) -> Any:
        return self.base[origin] if origin < len(self.base) else self.added[origin - len(self.base)]


def with_details(graph: GraphData, changed: Mapping[int, NodeDetails]) -> GraphData:
    """Replace the details of some nodes.

    The result has a plain Source, because a writer could no longer produce it by patching the original file.
    """
    old = graph.source
    origin = graph.nodes.origin.copy()
    origin[list(changed)] = range(len(old.details), len(old.details) + len(changed))
    details = _Extended(old.details, list(changed.values()))
    kept = Source(**{field.name: getattr(old, field.name) for field in fields(Source)})
    source = replace(kept, details=details, tasks=None)
    return replace(graph, nodes=replace(graph.nodes, origin=origin), source=source)
