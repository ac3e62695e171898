"""The nodes by which the SS928 keeps AI CPU's cache and AI Core's padded outputs in order.

In GE: graph_optimizer_utils.cc of the AI CPU engine, and atomic_addr_clean_pass.cc.
"""

import numpy as np

from toolkit.graph import engines, optypes
from toolkit.graph.arrays import filled, mask_of, rows
from toolkit.graph.edges import Edges
from toolkit.graph.tensors import BLOCK, TILED_FORMAT, Tensor
from toolkit.pipeline.framework.stage import AnyOptions
from toolkit.pipeline.placement.default_engines import usual_engines
from toolkit.pipeline.prepare.draft import Draft
from toolkit.pipeline.prepare.inserting import add_nodes, free_names, insert_on_edges
from toolkit.schedule.rules import PrepareRule


def insert_cache_updates(draft: Draft, options: AnyOptions) -> Draft:
    graph = draft.graph
    edges = graph.edges
    engine = usual_engines(graph, options)
    crosses = engine.isin(engines.AICPU_ENGINES)[edges.src] & engine.equals(engines.AICORE)[edges.dst]
    chosen = rows(crosses & ~edges.is_control)
    tensors = graph.tensors_at(edges.src[chosen], edges.port[chosen])
    return insert_on_edges(draft, chosen, "CacheUpdate", tensors, PrepareRule.CACHE_UPDATE)


def _is_padded(tensor: Tensor) -> bool:
    return tensor.format == TILED_FORMAT and any(size > 0 and size % BLOCK for size in tensor.logical_shape[-2:])


def insert_memory_clean(draft: Draft) -> Draft:
    """One kernel per graph clears the padding first. It also precedes every reader of an input."""
    graph = draft.graph
    owner = graph.nodes.graph
    pads = (draft.why.rule == PrepareRule.LAYOUT) & draft.first_output.where(_is_padded)
    graphs = np.unique(owner[pads])
    if not len(graphs):
        return draft
    edges = draft.data_edges
    reads_input = mask_of(edges.dst[draft.of_type(optypes.DATA)[edges.src]], len(draft))
    waiting = rows((pads | reads_input) & np.isin(owner, graphs))
    cleaners = len(draft) + np.searchsorted(graphs, owner[waiting])
    names = free_names(draft, "atomic_addr_clean_", len(graphs))
    draft = add_nodes(draft, names, "AtomicAddrClean", graphs, None, PrepareRule.MEMORY_CLEAN, filled(len(graphs)))
    return draft.changed(Edges.linked(graph.edges, Edges.control(cleaners, waiting)))
