"""Constant folding. Only shapes are needed to tell which nodes fold, so no value is computed.

In GE: constant_folding_pass.cc, dimension_compute_pass.cc and folding_pass.cc.
"""

import re

import numpy as np

from toolkit.graph import engines
from toolkit.graph.arrays import Bools, Ints, filled, mask_of, rows
from toolkit.graph.column import Text
from toolkit.graph.edges import Adjacency, Edges
from toolkit.jit import kernel
from toolkit.pipeline.placement.default_engines import DEFAULT_ENGINE
from toolkit.pipeline.prepare.bypassing import drop_idle_constants, with_control_edges
from toolkit.pipeline.prepare.draft import Draft
from toolkit.pipeline.prepare.families import CONSTANTS, SHAPE_QUERIES, V1_CONTROL_FLOW
from toolkit.schedule.rules import PrepareRule

NO_FOLDING = "no_need_constant_folding"
_HAS_STATE_OR_EFFECT = re.compile(
    "Random|Multinomial|Bernoulli|TruncatedNormal|Drop[oO]ut|GetNext|Queue|Dequeue|Iterator|Stack|TensorArray|Table"
    "|Variable|VarHandle|Assign|Assert|Print|Timestamp|Data$|^FrameworkOp$|^_Retval$"
)


def _may_fold(type: str) -> bool:
    if type in ("Identity", "TransData"):
        return True
    is_runtime_work = DEFAULT_ENGINE.get(type) in (engines.RTS, engines.HCCL, engines.DSA)
    return not (
        is_runtime_work or type in V1_CONTROL_FLOW or type.startswith("Hcom") or _HAS_STATE_OR_EFFECT.search(type)
    )


@kernel
def _spread(order: Ints, incoming: Adjacency, is_data: Bools, may_fold: Bools, constant: Bools, waits: Bools) -> None:
    """Mark the nodes that read only constants, and the constants that come after a node that is none."""
    for node in order:
        reads_constants = may_fold[node]
        for row in range(incoming.start[node], incoming.start[node + 1]):
            producer = incoming.node[row]
            if is_data[incoming.edge[row]] and not constant[producer]:
                reads_constants = False
            if waits[producer] or not constant[producer]:
                waits[node] = True
        if reads_constants:
            constant[node] = True


def _reads_known_shape(draft: Draft) -> Bools:
    graph = draft.graph
    queries = draft.of_type(SHAPE_QUERIES)
    if not queries.any() or not graph.has_inferred_shapes:
        return np.zeros(len(draft), np.bool_)
    is_known = graph.edge_tensors.where(lambda tensor: not tensor.is_unknown)
    return queries & ~mask_of(graph.edges.dst[~is_known & ~graph.edges.is_control], len(draft))


def fold_constants(draft: Draft) -> Draft:
    """A folded node becomes a constant, with a control edge from each node whose shape it has replaced."""
    graph = draft.graph
    edges = graph.edges
    count = len(draft)
    may_fold = graph.nodes.type.where(_may_fold) & mask_of(draft.data_edges.dst, count) & ~graph.has_subgraphs
    may_fold &= ~graph.flag(NO_FOLDING) & ~graph.flag("_do_not_constant_folding")
    was_constant = graph.nodes.type.isin(CONSTANTS)
    is_shape = _reads_known_shape(draft) & may_fold
    constant = was_constant | is_shape
    waits = np.zeros(count, np.bool_)
    _spread(draft.order, graph.incoming, ~edges.is_control, may_fold, constant, waits)
    is_folded = constant & ~was_constant
    folded = rows(is_folded)
    if not len(folded):
        return drop_idle_constants(draft)

    awaited = edges.take(is_folded[edges.dst] & (waits | ~constant)[edges.src])
    nodes = graph.nodes
    own_tensors = nodes.input_tensors
    if len(own_tensors):
        own_tensors = own_tensors.take(rows(~np.repeat(is_folded, nodes.input_count)))
    draft = draft.changed(
        with_control_edges(edges.take(~is_folded[edges.dst]), Edges.control(awaited.src, awaited.dst)),
        type=nodes.type.with_value(folded, "Const"),
        engine=nodes.engine.assigned(folded, Text.absent(len(folded))),
        input_count=np.where(is_folded, filled(count, 0), nodes.input_count),
        input_tensors=own_tensors,
        cost_us=np.where(is_folded, np.nan, nodes.cost_us),
    )
    rule = np.where(is_shape[folded], PrepareRule.SHAPE_FOLDED, PrepareRule.FOLDED)
    return drop_idle_constants(draft.recording(folded, rule))
