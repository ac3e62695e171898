"""The rewrites in GE's order, each where the file still needs it, and the graph that they leave."""

from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import arange, rows, run_starts
from toolkit.graph.attributes import ORIGINAL_NAMES
from toolkit.graph.column import Column, objects
from toolkit.graph.data import GraphData
from toolkit.graph.layout import arranged
from toolkit.graph.source import InputKind
from toolkit.pipeline.framework.stage import AnyOptions
from toolkit.pipeline.prepare.draft import Draft
from toolkit.pipeline.prepare.fusing import on_ai_core
from toolkit.pipeline.prepare.habits import habits_of
from toolkit.pipeline.prepare.progress import PREPARED, Progress, progress_of
from toolkit.pipeline.prepare.rewrites import (
    absorbing,
    casts,
    chains,
    folding,
    layouts,
    marks,
    memory_sync,
    no_ops,
    onnx_types,
    pruning,
    tails,
    views,
)
from toolkit.schedule.preparation import Inserted, Preparation

REWRITE_OPTIONS = ("chip", "oo_level", "training", "chain_fusion")


class Prepared(NamedTuple):
    graph: GraphData
    preparation: Preparation


def _parsed(draft: Draft) -> Draft:
    if draft.graph.source.kind == InputKind.ONNX:
        draft = onnx_types.give_ge_types(draft)
        draft = onnx_types.forget_unread_outputs(draft)
        draft = onnx_types.tie_unread_operators(draft)
    return draft


def _reduced(draft: Draft, options: AnyOptions) -> Draft:
    draft = folding.fold_constants(draft)
    draft = no_ops.remove_no_ops(draft, options)
    if options.oo_level == "O1":
        return draft
    draft = pruning.prune(draft)
    if habits_of(options.chip).absorbs_transposes:
        draft = absorbing.absorb_transposes(draft)
    return absorbing.absorb_parameters(draft)


def _converted(draft: Draft, options: AnyOptions) -> Draft:
    graph = draft.graph
    draft = layouts.undo_layouts(draft)
    if graph.source.kind != InputKind.TORCHAIR and not options.training and not casts.records_other_precision(graph):
        draft = casts.insert_casts(draft)
    return layouts.insert_layouts(draft, habits_of(options.chip))


def _fuses_chains(written: GraphData, options: AnyOptions) -> bool:
    """No real build shows that GE fuses torchair's chains on Ascend910B, so the cautious reading is no."""
    if options.chain_fusion != "auto":
        return bool(options.chain_fusion == "on")
    return habits_of(options.chip).has_proven_chains or written.source.kind != InputKind.TORCHAIR


def _fused(draft: Draft, options: AnyOptions, with_chains: bool) -> Draft:
    fusible = draft.has_known_shapes & on_ai_core(draft, options)
    draft = tails.fuse_tails(draft, habits_of(options.chip), fusible)
    return chains.fuse_chains(draft, fusible) if with_chains else draft


def _with_members(graph: GraphData, preparation: Preparation) -> GraphData:
    """Give each kernel the original names of all its members, and the sum of their own costs."""
    members = preparation.fused_nodes
    if not len(members):
        return graph
    kernel = preparation.first_member[members]
    starts = rows(run_starts(kernel))
    kernels = kernel[starts]
    written = preparation.written
    names = written.nodes.name.take(members).decode().tolist()
    bounds = zip(starts.tolist(), [*starts[1:].tolist(), len(members)], strict=True)
    originals = written.attr(ORIGINAL_NAMES).take(members)
    if originals.present.any():
        known = [own or [name] for own, name in zip(originals.decode().tolist(), names, strict=True)]
        lists = [[name for own in known[begin:end] for name in own] for begin, end in bounds]
    else:
        lists = [names[begin:end] for begin, end in bounds]
    listed = graph.attr(ORIGINAL_NAMES).assigned(kernels, Column(arange(len(lists)), objects(lists)))

    nodes = graph.nodes
    columns = {name: getattr(nodes, name).copy() for name in ("cost_us", "memory_us", "cube", "vector")}
    has_cost = np.logical_or.reduceat(~np.isnan(nodes.cost_us[members]), starts)
    columns["cost_us"][kernels] = np.where(
        has_cost, np.add.reduceat(np.nan_to_num(nodes.cost_us[members]), starts), np.nan
    )
    columns["memory_us"][kernels] = np.add.reduceat(nodes.memory_us[members], starts)
    for name in ("cube", "vector"):
        columns[name][kernels] = np.maximum.reduceat(columns[name][members], starts)
    return graph.with_columns(attrs={**nodes.attrs, ORIGINAL_NAMES: listed}, **columns)


def prepared(written: GraphData, options: AnyOptions) -> Prepared:
    """Rewrite a graph as GE would. A stage that calls this declares REWRITE_OPTIONS."""
    progress = progress_of(written)
    start = Draft.of(written)
    typed = _parsed(start)
    draft = _reduced(typed, options)
    if progress == Progress.AS_WRITTEN:
        draft = _converted(draft, options)
    draft = views.remove_views(draft)
    own_outputs = draft.first_output
    with_chains = None
    if progress < Progress.FUSED and options.oo_level != "O1":
        with_chains = _fuses_chains(written, options)
        draft = _fused(draft, options, with_chains)
    draft = marks.label_prefetches(draft)
    draft = marks.mark_value_dependent_tiling(draft, options)
    if progress < Progress.FUSED and habits_of(options.chip).syncs_memory:
        draft = memory_sync.insert_cache_updates(draft, options)
        draft = memory_sync.insert_memory_clean(draft)

    count = len(written)
    rule, cause = draft.why
    made = arange(len(draft))[count:]
    preparation = Preparation(
        written=written,
        rule=rule[:count],
        cause=cause[:count],
        survives=draft.alive[:count],
        type=typed.graph.nodes.type,
        output=own_outputs.take(arange(count)),
        position=start.position,
        inserted=Inserted(draft.graph.nodes.name.take(made), rule[count:], cause[count:]),
        transposes=draft.transposes,
        kept_apart=draft.kept_apart,
        chains=with_chains,
    )
    graph, _ = arranged(_with_members(draft.graph, preparation), rows(draft.alive))
    graph = graph.with_graphs(graph.graphs.with_attrs(0, {PREPARED: True}))
    return Prepared(preparation.with_scopes(graph), preparation)
