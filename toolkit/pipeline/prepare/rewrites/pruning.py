"""Removing what no output needs.

In GE: prune_pass.cc.
"""

from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Bools, Ints, filled, lookup, rows
from toolkit.graph.edges import Adjacency
from toolkit.graph.layout import outermost
from toolkit.graph.source import InputKind
from toolkit.jit import kernel
from toolkit.pipeline.labels import control_flow_nodes
from toolkit.pipeline.prepare.draft import Draft
from toolkit.schedule.rules import PrepareRule

_TIED_BY_TORCHAIR = ("Assign", "Cmo")
"""In torchair's `original` dump nothing needs these yet. Its own passes then tie them to the NetOutput."""


@kernel
def _mark_producers(incoming: Adjacency, needed: Bools, stack: Ints, height: int) -> None:
    while height:
        height -= 1
        node = stack[height]
        for row in range(incoming.start[node], incoming.start[node + 1]):
            if not needed[incoming.node[row]]:
                needed[incoming.node[row]] = True
                stack[height] = incoming.node[row]
                height += 1


def prune(draft: Draft) -> Draft:
    """A graph that has no NetOutput yet keeps all its nodes."""
    graph = draft.graph
    needed = graph.nodes.type.isin(optypes.DATA | {optypes.NET_OUTPUT}) | control_flow_nodes(graph)
    needed |= graph.flag("_force_skip_prune") | graph.flag("reference")
    if graph.source.kind == InputKind.TORCHAIR:
        needed |= draft.of_type(_TIED_BY_TORCHAIR)
    needed |= graph.first_of_type(optypes.NET_OUTPUT)[graph.nodes.graph] == NONE
    stack = filled(len(draft))
    roots = rows(needed)
    stack[: len(roots)] = roots
    _mark_producers(graph.incoming, needed, stack, len(roots))
    has_lost_owner = ~lookup(needed, graph.graphs.parent, True)
    needed &= outermost(graph, has_lost_owner)[graph.nodes.graph] == NONE
    pruned = rows(draft.alive & ~needed)
    if not len(pruned):
        return draft
    return draft.changed(graph.edges.take(needed[graph.edges.dst])).without(pruned, PrepareRule.PRUNED)
