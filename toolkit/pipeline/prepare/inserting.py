"""Adding nodes that the input does not have."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from toolkit.graph.arrays import NONE, Array, Ints, arange, classes, filled, ints, lookup, sort_order
from toolkit.graph.attributes import ORIGINAL_NAMES
from toolkit.graph.column import Column, Text, objects
from toolkit.graph.data import Nodes
from toolkit.graph.edges import Edges
from toolkit.graph.tensors import Tensor
from toolkit.pipeline.prepare.draft import Draft
from toolkit.schedule.data import Decisions


def converted(tensors: Column, convert: Callable[[Tensor], Tensor]) -> Column:
    return Column(tensors.codes, objects([convert(tensor) for tensor in tensors.values]))


def free_names(draft: Draft, prefix: str, count: int) -> list[str]:
    """Number new nodes with one counter, as GE does, and past any such names in the input."""
    names = draft.graph.nodes.name.values
    first = len(draft) - draft.input_count
    alike = names[bisect_left(names, prefix) : bisect_left(names, prefix + ":")]  # ":" follows the digits
    numbered = re.compile(re.escape(prefix) + r"(\d{1,18})").fullmatch
    first = max([first, *(int(match[1]) + 1 for match in map(numbered, alike) if match)])
    return [f"{prefix}{number}" for number in range(first, first + count)]


def add_nodes(
    draft: Draft, names: Sequence[str], type: str, graphs: Array, outputs: Column | None, rule: int, readers: Ints
) -> Draft:
    """Append nodes without edges. With `outputs`, each has one input and one output."""
    count = len(names)
    ports = filled(count, 0 if outputs is None else 1)
    attrs = {ORIGINAL_NAMES: Column.constant([], count)}
    added = Nodes.made(
        Text.of(names), Text.constant(type, count), graphs, Text.absent(count), ports, ports, outputs, attrs
    )
    made_for = np.where(readers >= draft.input_count, lookup(draft.why.cause, readers), readers)
    return replace(
        draft,
        graph=replace(draft.graph, nodes=draft.graph.nodes.joined(added)),
        alive=np.append(draft.alive, np.ones(count, np.bool_)),
        why=Decisions(np.append(draft.why.rule, filled(count, rule)), ints(np.append(draft.why.cause, made_for))),
        scopes=np.concatenate([draft.scopes, np.full((count, draft.scopes.shape[1]), NONE, np.int32)]),
    )


def insert_on_edges(
    draft: Draft, chosen: Ints, type: str, outputs: Column, rule: int, variant: Array | None = None
) -> Draft:
    """Put a node with the tensor `outputs[i]` on each edge `chosen[i]`. Edges of one port and `variant` share it."""
    if not len(chosen):
        return draft
    edges = draft.graph.edges
    by_reader = sort_order(draft.position[edges.dst[chosen]], edges.slot[chosen])
    chosen = chosen[by_reader]
    old = edges.take(chosen)
    shared = classes(old.src, old.port, filled(len(chosen), 0) if variant is None else variant[by_reader])
    first = old.take(shared.first)
    count = len(shared.first)
    names = free_names(draft, f"trans_{type}_", count)
    graphs = draft.graph.nodes.graph[first.src]
    grown = add_nodes(draft, names, type, graphs, outputs.take(by_reader[shared.first]), rule, first.dst)
    feeding = first._replace(dst=len(draft) + arange(count), slot=filled(count, 0))
    fed = old._replace(src=len(draft) + shared.of_row, port=filled(len(chosen), 0))
    others = edges.take(np.delete(arange(len(edges.src)), chosen))
    return grown.changed(Edges.linked(others, feeding, fed))
