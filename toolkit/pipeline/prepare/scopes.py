"""The attributes by which a user keeps operators out of one kernel.

GE refuses a fusion whose members have two different values (compute_graph.cc, ComputeGraphImpl::IsSupportFuse). In
graph fusion, a member without the attribute is no obstacle, and the result inherits the value. For buffer fusion, which
makes tails and chains, GE's source does not show that the kernel keeps it. So there, all members must have it.
"""

import numpy as np

from toolkit.graph.arrays import NONE, Array, Bools, Ints, arange, ints, mask_of, rows
from toolkit.graph.attributes import STREAM_LABEL
from toolkit.graph.column import Text
from toolkit.graph.data import GraphData
from toolkit.jit import inner_kernel
from toolkit.schedule.preparation import USER_SCOPES, Preparation
from toolkit.schedule.rules import PrepareRule

SCOPES = (STREAM_LABEL, *USER_SCOPES)

# How many of the first SCOPES must be equal even where one side has none.
IN_GRAPH_FUSION = 1
IN_BUFFER_FUSION = len(SCOPES)


def _texts(graph: GraphData, name: str) -> Text:
    column = graph.attr(name)
    return Text.of([str(value) or None for value in column.values]).take(column.codes)


def scope_codes(graph: GraphData) -> Ints:
    """Return a row per node and a column per attribute in SCOPES. Equal values have equal codes."""
    return ints(np.column_stack([_texts(graph, name).codes for name in SCOPES]))


@inner_kernel
def try_join(scopes: Ints, strict: int, kernel: int, node: int) -> bool:
    """Give the kernel the node's scopes, unless they conflict."""
    for column in range(scopes.shape[1]):
        own = scopes[kernel, column]
        other = scopes[node, column]
        if own != other and (column < strict or (own != NONE and other != NONE)):
            return False
    for column in range(scopes.shape[1]):
        scopes[kernel, column] = max(scopes[kernel, column], scopes[node, column])
    return True


def conflict(one: Ints, other: Ints, strict: int = IN_GRAPH_FUSION) -> Bools:
    """Compare rows of scope codes in pairs, by the rule of `try_join`."""
    counts = (one != NONE) & (other != NONE)
    counts[:, :strict] = True
    return np.asarray((counts & (one != other)).any(axis=1))


def merged(scopes: Ints, nodes: Array, kernels: Array) -> Ints:
    """Return the scopes after each of these nodes has joined its kernel."""
    scopes = scopes.copy()
    np.maximum.at(scopes, kernels, scopes[nodes])
    return scopes


def _changed_nodes(before: GraphData, after: GraphData) -> Bools:
    changed = np.zeros(len(before), np.bool_)
    for name in USER_SCOPES:
        if before.attr(name) is not after.attr(name):
            both = _texts(before, name).joined(_texts(after, name)).codes
            changed |= both[: len(before)] != both[len(before) :]
    return changed


def fuses_alike(preparation: Preparation, written: GraphData) -> bool:
    """Tell whether the same fusions would be made with the scopes of `written`. In doubt, the answer is no."""
    first = preparation.first_member
    kernel = ints(np.where(first == NONE, arange(len(first)), first))
    touched = mask_of(kernel[_changed_nodes(preparation.written, written)], len(kernel))
    if touched[kernel[np.concatenate(preparation.kept_apart)]].any():
        return False
    own = scope_codes(written)
    transposes, products = preparation.transposes
    absorbed = rows(preparation.rule == PrepareRule.ABSORBED)
    scopes = merged(own, absorbed, kernel[absorbed])
    members = preparation.fused_nodes
    later = members[preparation.rule[members] != PrepareRule.ABSORBED]
    final = merged(scopes, later, kernel[later])
    return not (
        conflict(own[transposes], own[products]).any()
        or conflict(own[members], final[kernel[members]]).any()
        or conflict(scopes[later], final[kernel[later]], IN_BUFFER_FUSION).any()
    )
