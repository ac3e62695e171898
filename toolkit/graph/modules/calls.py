"""The call of a module: ``table(ids[:, i])`` is the module `table`, and the operator that picks the column."""

from toolkit.graph.arrays import NONE, Ints, filled, mask_of, positions_in, rows
from toolkit.graph.data import GraphData
from toolkit.graph.modules.tree import is_operator, modules_of

CALL = "(...)"
"""After a module's pattern, it adds the operators that compute the module's arguments."""
_MOST_ARGUMENTS = 16


def with_arguments(loaded: GraphData, nodes: Ints, module: Ints) -> tuple[Ints, Ints]:
    """Add to these nodes, each with its module, the operators that only compute that module's arguments.

    They stand right before it in the source, in a module that encloses it, so one `with` block can hold them all.
    """
    tree = modules_of(loaded)
    operators = rows(is_operator(loaded))
    place = positions_in(operators, len(loaded))
    holder = filled(len(loaded))
    holder[nodes] = module
    front = nodes[place[nodes] != NONE]
    for _ in range(_MOST_ARGUMENTS):
        front = front[place[front] > 0]
        earlier = operators[place[front] - 1]
        called = holder[front]
        own = tree.of_node[earlier]
        row, reader = loaded.outgoing.of_each(earlier)
        feeds_only_the_call = mask_of(row, len(earlier)) & ~mask_of(row[holder[reader] != called[row]], len(earlier))
        joins = (holder[earlier] == NONE) & (own < called) & (called < tree.end[own]) & feeds_only_the_call
        front = earlier[joins]
        holder[front] = called[joins]
    return rows(holder != NONE), holder[holder != NONE]
