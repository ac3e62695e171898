"""Removing the operators that only give a tensor another shape.

In GE: reshape_remove_pass.cc and dimension_adjust_pass.cc.
"""

from dataclasses import replace

from toolkit.graph import optypes
from toolkit.graph.arrays import mask_of, rows
from toolkit.pipeline.prepare.bypassing import bypass, can_be_bypassed, drop_idle_constants
from toolkit.pipeline.prepare.draft import Draft
from toolkit.schedule.rules import PrepareRule

_VIEWS = (
    *("ExpandDims", "Flatten", "FlattenV2", "ReFormat", "Reshape"),
    *("Squeeze", "SqueezeV2", "SqueezeV3", "Unsqueeze", "UnsqueezeV2", "UnsqueezeV3"),
)


def remove_views(draft: Draft) -> Draft:
    """Each reader keeps the shape that the view gave it."""
    graph = draft.graph
    edges = graph.edges
    removed = draft.of_type(_VIEWS)
    if not removed.any():
        return draft
    ends_subgraph = draft.of_type({optypes.NET_OUTPUT}) & ~draft.is_whole_model[graph.nodes.graph]
    removed &= draft.has_known_shapes & can_be_bypassed(draft)
    removed &= ~mask_of(edges.src[ends_subgraph[edges.dst] & ~edges.is_control], len(draft))
    reads = rows(removed[edges.src] & ~edges.is_control)
    graph = graph.with_input_tensors(edges.dst[reads], edges.slot[reads], graph.edge_tensors.take(reads))
    return drop_idle_constants(bypass(replace(draft, graph=graph), removed, PrepareRule.VIEW))
