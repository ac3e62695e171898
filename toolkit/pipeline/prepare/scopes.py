"""The attributes by which a user keeps operators out of one kernel, and how the prepared nodes inherit them.

GE refuses a fusion whose members have two different values (compute_graph.cc, ComputeGraphImpl::IsSupportFuse). A
member without the attribute is no obstacle, and the kernel takes the value of the others. Tails and chains are fused
within an engine subgraph, though, and a node without a stream label never shares one with a node that has a label.
"""

import numpy as np

from toolkit.graph.arrays import NONE, Array, Bools, Ints, arange, filled, ints, last_by, lookup, mask_of, rows
from toolkit.graph.attributes import CORE_LIMITS, STREAM_LABEL, USER_LABEL
from toolkit.graph.column import Text
from toolkit.graph.data import GraphData
from toolkit.jit import inner_kernel
from toolkit.schedule.preparation import Preparation
from toolkit.schedule.rules import PrepareRule

_INHERITED = (USER_LABEL, *CORE_LIMITS, "_super_kernel_scope", "_super_kernel_options")
SCOPES = (STREAM_LABEL, *_INHERITED)

# How many of the first SCOPES must be equal even where one side has none.
IN_WHOLE_GRAPH = 1
IN_ENGINE_SUBGRAPH = 2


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


def conflict(one: Ints, other: Ints, strict: int = IN_WHOLE_GRAPH) -> Bools:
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
    for name in _INHERITED:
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
        or conflict(scopes[later], final[kernel[later]], IN_ENGINE_SUBGRAPH).any()
    )


def with_inherited_scopes(graph: GraphData, preparation: Preparation) -> GraphData:
    """Give each prepared node the scopes of its members, and each inserted node those of its reader."""
    written = preparation.written
    names = [name for name in _INHERITED if name in written.nodes.attrs]
    if not names:
        return graph
    reader = lookup(preparation.inserted.reader, preparation.inserted_rows(graph))
    source = np.where(graph.nodes.origin == NONE, reader, written.nodes_from(graph.nodes.origin))
    kernel = np.where(preparation.is_fused, preparation.cause, arange(len(written)))
    columns = {}
    for name in names:
        holders = rows(written.attr(name).where(str))
        giver = last_by(kernel[holders], holders, len(written)) if len(holders) else filled(len(written))
        columns[name] = written.attr(name).take(lookup(giver[kernel], source))
    return graph.with_attrs(columns)
