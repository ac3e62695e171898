"""The `waits` option: control edges that hold an operator back, as torchair's ``npu_wait_tensor`` does."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from toolkit.errors import GraphError, OptionError
from toolkit.graph import engines, gears, optypes
from toolkit.graph.arrays import NONE, Bools, Ints, classes, filled, group_by, ints, mask_of, rows
from toolkit.graph.data import GraphData
from toolkit.graph.edges import Adjacency, Edges
from toolkit.graph.modules.matching import match_modules, module_part
from toolkit.graph.modules.tree import is_operator, modules_of
from toolkit.graph.modules.wildcards import of_name_glob
from toolkit.graph.names import SEPARATOR, NodeNames
from toolkit.graph.orders import require_acyclic
from toolkit.pipeline.globs import Globs
from toolkit.pipeline.patterns import no_match
from toolkit.schedule.preparation import Preparation
from toolkit.schedule.rules import PrepareRule

MOST_EDGES = 1_000_000


class _Side(NamedTuple):
    """The operators that one pattern picks."""

    nodes: Ints
    wildcards: list[tuple[str, ...]]
    """Per node, the text that each wildcard stands for."""


def _picked(loaded: NodeNames, globs: Globs, pattern: str) -> _Side:
    graph = loaded.graph
    if (node := loaded.get(pattern)) != NONE:
        return _Side(ints([node]), [()])
    if len(copies := globs.nodes(gears.in_every_gear(pattern))):
        return _Side(copies, [()] * len(copies))
    if len(nodes := globs.nodes(pattern)):
        wildcards = of_name_glob(pattern.rpartition(SEPARATOR)[2])
        texts = [wildcards.texts_in(name) or () for name in graph.nodes.name.take(nodes).decode()]
        # A final star stands for all operators of a scope, and not for one of its repeats.
        return _Side(nodes, [text[:-1] for text in texts] if pattern.endswith("*") else texts)
    if (kernel := loaded.fused_into(pattern)) != NONE:
        return _Side(ints([kernel]), [()])
    nodes, module = match_modules(graph, pattern)
    if not len(nodes):
        raise no_match("waits", pattern, loaded)
    texts_of_module = modules_of(graph).fitting(module_part(pattern))
    return _Side(nodes, [texts_of_module.get(row, ()) for row in module.tolist()])


def _running(loaded: NodeNames, globs: Globs, pattern: str, runs: Bools) -> _Side:
    nodes, wildcards = _picked(loaded, globs, pattern)
    kept = rows(runs[nodes])
    if not len(kept):
        raise OptionError(
            f"{loaded.graph.place}: {pattern!r} in `waits` picks no operator that runs. An input is always ready, and "
            "GE removes or folds views and constants. Name the operator that computes the tensor."
        )
    return _Side(nodes[kept], [wildcards[row] for row in kept.tolist()])


def _layers(graph: GraphData, waiting: _Side, awaited: _Side) -> tuple[Ints, Ints]:
    """Number the nodes of both sides so that those of one graph whose wildcards agree have one number."""
    texts = waiting.wildcards + awaited.wildcards
    shared = min(map(len, texts))
    number: dict[tuple[str, ...], int] = {}
    by_text = ints([number.setdefault(own[:shared], len(number)) for own in texts])
    layer = classes(graph.nodes.graph[np.append(waiting.nodes, awaited.nodes)], by_text).of_row
    return layer[: len(waiting.nodes)], layer[len(waiting.nodes) :]


def _has_no_neighbour(neighbours: Adjacency, nodes: Ints, layer: Ints) -> Bools:
    """Mark those of these nodes that have no neighbour among those of their layer."""
    row, neighbour = neighbours.of_each(nodes)
    layer = layer.astype(np.int64) << 32
    return ~mask_of(row[np.isin(layer[row] + neighbour, layer + nodes)], len(nodes))


def _edges_of_wait(loaded: NodeNames, globs: Globs, waiter: str, awaited: str, runs: Bools) -> Edges:
    """In each layer, link the last of the awaited operators to the first of the waiting ones."""
    graph = loaded.graph
    late = _running(loaded, globs, waiter, runs)
    early = _running(loaded, globs, awaited, runs)
    late_layer, early_layer = _layers(graph, late, early)
    is_first = _has_no_neighbour(graph.incoming, late.nodes, late_layer)
    is_last = _has_no_neighbour(graph.outgoing, early.nodes, early_layer)
    by_layer = group_by(early_layer, len(late_layer) + len(early_layer), rows(is_last))
    count = int(by_layer.sizes[late_layer[is_first]].sum(dtype=np.int64))
    wait = f"{graph.place}: `waits` puts {waiter!r} after {awaited!r}"
    if not count:
        raise OptionError(
            f"{wait}, but no two of their operators belong together. They must be in the same graph, and the "
            "wildcards of both patterns must stand for the same text."
        )
    if count > MOST_EDGES:
        raise OptionError(f"{wait}, which needs more than {MOST_EDGES:,} control edges. Pick fewer operators.")
    of_late, of_early = by_layer.of_each(late_layer[is_first])
    return Edges.control(early.nodes[of_early], late.nodes[is_first][of_late])


def wait_edges(loaded: NodeNames, waits: Mapping[str, str | None], preparation: Preparation | None) -> Edges:
    """Return the control edges that these waits add to the loaded graph. None touches a node that GE drops."""
    runs = is_operator(loaded.graph)
    if preparation is not None:
        runs &= (preparation.first_member != NONE) & ~np.isin(
            preparation.rule, (PrepareRule.FOLDED, PrepareRule.SHAPE_FOLDED)
        )
    globs = Globs(loaded.graph)
    batches = [_edges_of_wait(loaded, globs, waiter, awaited, runs) for waiter, awaited in waits.items() if awaited]
    return Edges.linked(Edges.control(filled(0), filled(0)), *batches)


def with_waits(graph: GraphData, added: Edges) -> GraphData:
    """Link control edges after the graph's own, and refuse a cycle."""
    edges = graph.edges
    first = classes(np.append(edges.src, added.src), np.append(edges.dst, added.dst)).first - len(edges.src)
    added = added.take(first[first >= 0])
    if not len(added.src):
        return graph
    last_rank = int(edges.slot[edges.is_control].max(initial=NONE))
    linked = replace(graph, edges=Edges.linked(edges, Edges.control(added.src, added.dst, last_rank + 1)))
    try:
        require_acyclic(linked, why=" with these `waits`, as an operator would wait for one that depends on it")
    except GraphError as error:
        raise OptionError(str(error)) from None
    return linked


def communicates(graph: GraphData) -> Bools:
    """Mark the HCCL operators, and the AI Core operators that communicate too."""
    return graph.nodes.engine.equals(engines.HCCL) | graph.nodes.type.where(re.compile(optypes.MC2_PATTERN).search)


def swapped_collectives(before: GraphData, after: GraphData) -> tuple[int, int] | None:
    """Return two communicating nodes of one graph of `before` that stand the other way round in `after`, if any do."""
    nodes = rows(communicates(before))
    nodes = nodes[np.argsort(before.nodes.graph[nodes], kind="stable")]
    place = after.nodes_from(before.nodes.origin[nodes])
    nodes = nodes[place != NONE]
    is_swapped = (np.diff(place[place != NONE]) < 0) & (np.diff(before.nodes.graph[nodes]) == 0)
    if not is_swapped.any():
        return None
    first = int(is_swapped.argmax())
    return int(nodes[first]), int(nodes[first + 1])


def require_same_collective_order(without_waits: GraphData, graph: GraphData) -> None:
    if swapped := swapped_collectives(without_waits, graph):
        first, second = NodeNames(without_waits).of(ints(swapped))
        raise OptionError(
            f"{graph.place}: with these `waits`, GE would issue {second!r} before {first!r}. Ranks that issue their "
            "collectives in different orders hang, and GE only logs a warning. Choose a wait that keeps their order."
        )
