"""The names under which a pass inside GE finds the nodes of a plan."""

from typing import NamedTuple

import numpy as np

from toolkit.graph import optypes
from toolkit.graph.arrays import Bools, Ints, lookup, mask_of, rows
from toolkit.graph.attributes import ORIGINAL_NAMES
from toolkit.graph.column import Column
from toolkit.graph.data import GraphData
from toolkit.pipeline import intake
from toolkit.pipeline.schedule import Schedule
from toolkit.pipeline.shapes.split import frame_bodies

_MADE_BY_BUILD = {"AtomicAddrClean", "DynamicAtomicAddrClean", "MemSet", "MemcpyAsync", "MemcpyAddrAsync"}


class Address(NamedTuple):
    label: str
    graph: str | None
    """Only where the name alone is ambiguous."""
    names: tuple[str, ...]
    """The node's own name, then those of the operators that were fused into it."""


def _made_late(graph: GraphData) -> Bools:
    """Mark the nodes of a dump that did not exist before the build. GE gives most an empty list of original names."""
    is_output = graph.nodes.type.equals(optypes.NET_OUTPUT)
    inserted = graph.attr(ORIGINAL_NAMES).where(lambda names: not names) & ~is_output
    inserted |= graph.nodes.type.isin(_MADE_BY_BUILD) & intake.is_assigned(graph)
    if intake.is_framed(graph):
        frames = frame_bodies(graph)
        inserted |= (is_output & frames[graph.nodes.graph]) | mask_of(graph.graphs.parent[frames], len(graph))
    return inserted


def early_addresses(schedule: Schedule, label: Column) -> tuple[list[Address], Ints]:
    """Address the labelled nodes as they were before fusion. Return the nodes that this cannot do for, too.

    An original name that nodes with different labels share, as the parts of a split operator do, addresses none.
    """
    loaded, nodes = schedule.input, rows(label.present)
    source = loaded.nodes_from(schedule.graph.nodes.origin[nodes])
    exists = lookup(~_made_late(loaded), source, False)
    late, nodes, source = nodes[~exists], nodes[exists], source[exists]
    name, labels = loaded.nodes.name, label.take(nodes).decode().tolist()
    own, originals = name.take(source).decode().tolist(), loaded.attr(ORIGINAL_NAMES).take(source).decode(())
    claims: dict[str, str | None] = {}
    for text, names in zip(labels, originals, strict=True):
        claims |= {original: text if claims.get(original, text) == text else None for original in names}
    claims |= dict.fromkeys(name.values)

    is_shared = np.bincount(name.codes)[name.codes[source]] > 1
    graphs = [loaded.graphs.name[row] for row in loaded.nodes.graph[source].tolist()]
    addresses = [
        Address(text, graph if shared else None, (first, *dict.fromkeys(filter(claims.get, names))))
        for text, graph, shared, first, names in zip(labels, graphs, is_shared, own, originals, strict=True)
    ]
    return addresses, late
