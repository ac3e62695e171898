"""Element-wise operators that feed only each other become one kernel.

In GE: automatic_buffer_fusion.cc.
"""

import numpy as np

from toolkit.graph.arrays import Bools, Ints, arange, filled, first_by, mask_of
from toolkit.graph.edges import Adjacency
from toolkit.jit import Table, kernel
from toolkit.pipeline.prepare.draft import Draft
from toolkit.pipeline.prepare.families import ELEMENTWISE
from toolkit.pipeline.prepare.fusing import fuse
from toolkit.pipeline.prepare.scopes import IN_BUFFER_FUSION, try_join
from toolkit.schedule.rules import PrepareRule

_MOST_READERS = 6
_MOST_MEMBERS = 28


@kernel
def _join_readers(
    backwards: Ints, outgoing: Adjacency, scopes: Table[Ints], last: Ints, size: Ints, refused: Bools
) -> None:
    """Put each node into the kernel that holds all its readers. `last` names a kernel by its last member."""
    for node in backwards:
        begin = outgoing.start[node]
        target = last[outgoing.node[begin]]
        fits = size[target] < _MOST_MEMBERS
        for row in range(begin, outgoing.start[node + 1]):
            fits = fits and last[outgoing.node[row]] == target
        if not fits:
            continue
        if try_join(scopes, IN_BUFFER_FUSION, target, node):
            last[node] = target
            size[target] += 1
        else:
            refused[outgoing.edge[begin]] = True


def fuse_chains(draft: Draft, fusible: Bools) -> Draft:
    """No cycle can arise, as every edge that leaves a joining node stays inside its kernel."""
    graph = draft.graph
    edges = graph.edges
    count = len(draft)
    elementwise = draft.of_type(ELEMENTWISE) & fusible
    readers = graph.outgoing.degree
    may_join = elementwise & (readers > 0) & (readers <= _MOST_READERS)
    may_join &= ~mask_of(edges.src[edges.is_control | ~elementwise[edges.dst]], count)
    if not may_join.any():
        return draft
    last = arange(count)
    refused = np.zeros(len(edges.src), np.bool_)
    backwards = draft.order[may_join[draft.order]][::-1].copy()
    _join_readers(backwards, graph.outgoing, draft.scopes.copy(), last, filled(count, 1), refused)
    first = draft.order[first_by(last, draft.position, count)[last]]
    return fuse(draft.keeping_apart(edges.take(refused)), first, PrepareRule.CHAIN)
