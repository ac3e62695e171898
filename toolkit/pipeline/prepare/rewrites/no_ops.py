"""Removing the operators that only pass their input on.

In GE: graph_prepare.cc, GraphPrepare::PrepareOptimize, and identity_pass.cc.
"""

import numpy as np

from toolkit.graph import optypes
from toolkit.graph.arrays import Bools, mask_of
from toolkit.graph.tensors import ELEMENT_BITS
from toolkit.pipeline.framework.stage import AnyOptions
from toolkit.pipeline.prepare.bypassing import bypass, can_be_bypassed, drop_idle_constants
from toolkit.pipeline.prepare.draft import Draft
from toolkit.pipeline.prepare.families import V1_CONTROL_FLOW
from toolkit.pipeline.prepare.rewrites.folding import NO_FOLDING
from toolkit.schedule.rules import PrepareRule

_NO_OPS = ("GuaranteeConst", "PlaceholderWithDefault", "PreventGradient", "Snapshot", "StopGradient")


def _beside(draft: Draft, marked: Bools) -> Bools:
    edges = draft.data_edges
    return mask_of(edges.dst[marked[edges.src]], len(draft)) | mask_of(edges.src[marked[edges.dst]], len(draft))


def _needed_identities(draft: Draft) -> Bools:
    """At the border of a subgraph, an Identity is a copy that keeps two tensors from sharing memory."""
    graph = draft.graph
    kind = graph.nodes.type
    is_border = kind.isin(optypes.DATA | {optypes.NET_OUTPUT}) & ~draft.is_whole_model[graph.nodes.graph]
    is_border |= graph.has_subgraphs | kind.isin(V1_CONTROL_FLOW)
    return _beside(draft, is_border) | graph.flag(NO_FOLDING) | graph.flag("_is_inserted_by_cann")


def _idle_casts(draft: Draft) -> Bools:
    """Mark the Casts to the data type that their input has already. In GE: cast_remove_pass.cc, IsRedundantCastNode."""
    graph = draft.graph
    reads = draft.data_edges
    reads = reads.take(draft.of_type({"Cast"})[reads.dst] & (reads.slot == 0))
    if not len(reads.dst) or not graph.has_inferred_shapes:
        return np.zeros(len(draft), np.bool_)
    tensors = graph.tensors_at(reads.src, reads.port), draft.first_output.take(reads.dst)
    before, after = (column.map(lambda tensor: tensor.dtype, None, object) for column in tensors)
    return mask_of(reads.dst[tensors[0].present & (before == after) & np.isin(before, list(ELEMENT_BITS))], len(draft))


def remove_no_ops(draft: Draft, options: AnyOptions) -> Draft:
    removed = draft.of_type(_NO_OPS)
    identities = draft.of_type({"Identity"})
    if identities.any() and options.oo_level != "O1":
        removed |= identities & ~_needed_identities(draft)
    if options.oo_level != "O1":
        removed |= _idle_casts(draft)
    dropouts = draft.of_type({"Dropout"})
    if dropouts.any() and not options.training:
        removed |= dropouts
    return drop_idle_constants(bypass(draft, removed & can_be_bypassed(draft), PrepareRule.NO_OP))
