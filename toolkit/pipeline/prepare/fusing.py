"""Making one kernel of several nodes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from toolkit.graph import engines
from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Ints,
    arange,
    filled,
    ints,
    mask_of,
    rank_in_run,
    rows,
    run_starts,
    sort_order,
    spans,
)
from toolkit.graph.column import Column
from toolkit.graph.edges import Adjacency, Edges
from toolkit.jit import Table, inner_kernel, kernel
from toolkit.pipeline.framework.stage import AnyOptions
from toolkit.pipeline.placement.default_engines import usual_engines
from toolkit.pipeline.prepare.bypassing import with_control_edges
from toolkit.pipeline.prepare.draft import Draft
from toolkit.pipeline.prepare.scopes import merged, try_join


def on_ai_core(draft: Draft, options: AnyOptions) -> Bools:
    recorded = draft.graph.nodes.engine
    usual = usual_engines(draft.graph, options).equals(engines.AICORE)
    return np.where(recorded.present, recorded.isin({engines.AICORE, engines.VECTOR}), usual)


def own_tensors(draft: Draft, edges: Edges) -> Column:
    """Return the tensor that the reader of each data edge has for it, where that is not the producer's."""
    graph = draft.graph
    return graph.nodes.all_input_tensors().take(graph.input_start[edges.dst] + edges.slot)


def fuse(draft: Draft, first: Ints, rule: int) -> Draft:
    """Merge each node into `first[node]`. Only one member of a kernel may have readers outside it."""
    count = len(draft)
    is_later = first != arange(count)
    if not is_later.any():
        return draft
    graph = draft.graph
    nodes = graph.nodes
    data = draft.data_edges
    is_inner = first[data.src] == first[data.dst]
    last_members = rows(is_later & ~mask_of(data.src[is_inner], count))
    last = arange(count)
    last[first[last_members]] = last_members

    data = data.take(~is_inner)
    own = own_tensors(draft, data)
    joining = rows(is_later[data.dst])
    joining = joining[sort_order(first[data.dst[joining]], draft.position[data.dst[joining]], data.slot[joining])]
    kernels = first[data.dst[joining]]
    slot = data.slot.copy()
    slot[joining] = nodes.input_count[kernels] + rank_in_run(run_starts(kernels))
    data = Edges(first[data.src], data.port, first[data.dst], slot)

    control = graph.edges.take(graph.edges.is_control).renumbered(first)
    fused = draft.changed(
        with_control_edges(data, control.take(control.src != control.dst)),
        input_count=ints(nodes.input_count + np.bincount(kernels, minlength=count)),
        input_tensors=Column.absent(0),
        output_count=nodes.output_count[last],
        tensors=nodes.tensors.take(spans(graph.output_start[last], nodes.output_count[last])),
    )
    described = rows(own.present)
    later = rows(is_later)
    return replace(
        fused.without(later, rule, first[later]),
        graph=fused.graph.with_input_tensors(data.dst[described], data.slot[described], own.take(described)),
        scopes=merged(draft.scopes, later, first[later]),
    )


class _Kernels(NamedTuple):
    """The kernels so far, and room for a search among them."""

    first: Ints
    next_member: Ints
    """From the first member through all others, to NONE."""
    seen_from: Ints
    """Per kernel, the edge for which a search last reached it."""
    stack: Ints


@inner_kernel
def _has_detour(kernels: _Kernels, outgoing: Adjacency, position: Ints, start: int, node: int, edge: int) -> bool:
    """Tell whether a path leads from the kernel `start` to the node by way of other kernels.

    So far only nodes before `node` have been fused, so no path comes back from a later one.
    """
    kernels.seen_from[start] = edge
    kernels.stack[0] = start
    height = 1
    while height:
        height -= 1
        member = reached = kernels.stack[height]
        while member != NONE:
            for row in range(outgoing.start[member], outgoing.start[member + 1]):
                successor = outgoing.node[row]
                if successor == node and reached != start:
                    return True
                if position[successor] < position[node] and kernels.seen_from[kernels.first[successor]] != edge:
                    kernels.seen_from[kernels.first[successor]] = edge
                    kernels.stack[height] = kernels.first[successor]
                    height += 1
            member = kernels.next_member[member]
    return False


@kernel
def _grow(
    kernels: _Kernels,
    candidates: Ints,
    edges: Edges,
    outgoing: Adjacency,
    position: Ints,
    room: Ints,
    scopes: Table[Ints],
    strict: int,
    refused: Bools,
) -> None:
    """Try the candidate edges in turn: by the position of the reader, and then by its input port."""
    for edge in candidates:
        node = edges.dst[edge]
        start = kernels.first[edges.src[edge]]
        if kernels.first[node] != node or room[start] == 0:
            continue
        if _has_detour(kernels, outgoing, position, start, node, edge):
            continue
        if not try_join(scopes, strict, start, node):
            refused[edge] = True
            continue
        room[start] -= 1
        kernels.first[node] = start
        kernels.next_member[node] = kernels.next_member[start]
        kernels.next_member[start] = node


def grow_kernels(draft: Draft, may_join: Bools, room: Array, strict: int, rule: int) -> Draft:
    """Let each node with `room` take so many more, each the sole reader of the last, over an edge in `may_join`."""
    edges = draft.graph.edges
    candidates = rows(may_join & ~edges.is_control & (draft.sole_reader[edges.src] == edges.dst))
    if not room[edges.src[candidates]].any():
        return draft
    count = len(draft)
    position = draft.position
    candidates = candidates[sort_order(position[edges.dst[candidates]], edges.slot[candidates])]
    kernels = _Kernels(arange(count), filled(count), filled(count), filled(count))
    refused = np.zeros(len(may_join), np.bool_)
    scopes = draft.scopes.copy()
    _grow(kernels, candidates, edges, draft.graph.outgoing, position, ints(room).copy(), scopes, strict, refused)
    return fuse(draft.keeping_apart(edges.take(refused)), kernels.first, rule)
