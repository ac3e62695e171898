"""Unfolding: dynamic calls are replaced by their bodies, so that one allocator sees all dynamic nodes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from toolkit.errors import GraphError, OptionError, PlanError
from toolkit.graph import engines, optypes
from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Groups,
    Ints,
    arange,
    chain_ends,
    classes,
    filled,
    group_by,
    ints,
    lookup,
    mask_of,
    positions_in,
    rows,
    sort_order,
    sorted_classes,
)
from toolkit.graph.attributes import PARENT_INDEX
from toolkit.graph.column import Text
from toolkit.graph.data import GraphData
from toolkit.graph.edges import Edges
from toolkit.graph.layout import arranged, outermost
from toolkit.graph.super_kernels import fused_graphs
from toolkit.notes import Note
from toolkit.pipeline import intake
from toolkit.pipeline.calls import inner_edges, outer_edges
from toolkit.pipeline.framework.build import Build
from toolkit.pipeline.framework.implied_edges import ImpliedEdges
from toolkit.pipeline.framework.stage import StageOptions, stage
from toolkit.pipeline.order import SORT_OPTIONS, sorted_as_ge_does
from toolkit.pipeline.shapes.partitioning import SHAPE_OPTIONS, keeps_recorded_frames
from toolkit.words import counted

MAX_ADDED_EDGES = 50_000_000
_FEW_CONSTANTS = 8  # a call with no more is unfolded as any other
_TAKE_NO_CONTROL = optypes.CONST | {optypes.STREAM_ACTIVE, optypes.STREAM_SWITCH}


def _dynamic_after_unfolding(graph: GraphData) -> Bools:
    """A call's body without any kernel is not worth a model of its own, and turns dynamic."""
    no_kernel = graph.nodes.engine.equals(engines.GE_LOCAL) | graph.nodes.type.equals(optypes.NET_OUTPUT)
    has_kernel = mask_of(graph.nodes.graph.compress(~no_kernel), len(graph.graphs.name))
    is_body = lookup(graph.nodes.type.equals(optypes.CALL), graph.graphs.parent, False)
    return graph.graphs.dynamic | (is_body & ~has_kernel)


class _Pairs(NamedTuple):
    """Control edges to add. `reader` marks those that stand for all edges from a frame of constants."""

    src: Ints
    dst: Ints
    reader: Ints

    def take(self, index: Array) -> "_Pairs":
        return _Pairs(*(column[index] for column in self))

    def joined(self, other: "_Pairs") -> "_Pairs":
        return _Pairs(*(np.concatenate(both) for both in zip(self, other, strict=True)))


def _grouped(keys: Array, values: Array, count: int) -> Groups:
    """The distinct values of each key, ascending."""
    first = sorted_classes(keys, values).first
    start, order = group_by(keys[first], count)
    return Groups(start, ints(values[first][order]))


class _Unfolding:
    def __init__(self, graph: GraphData, inlined: Bools) -> None:
        self.graph = graph
        kind = graph.nodes.type
        size = len(graph)
        self.call_of = lookup(np.where(inlined, graph.graphs.parent, NONE), graph.nodes.graph)
        self.is_call = mask_of(graph.graphs.parent[inlined], size)
        self.is_data = (self.call_of != NONE) & kind.equals("Data")
        self.is_output = (self.call_of != NONE) & kind.equals(optypes.NET_OUTPUT)
        self.gone = self.is_call | self.is_data | self.is_output
        self.outer_edge = outer_edges(graph)
        unnumbered = rows(self.is_data & ~graph.has(PARENT_INDEX))
        if len(unnumbered):
            cause = f"has no {PARENT_INDEX}, which says what input of its call it stands for"
            raise GraphError(f"{graph.place}: node {graph.nodes.name[unnumbered[0]]!r} {cause}.")
        self.net_output = filled(size)
        self.net_output[graph.graphs.parent[inlined]] = graph.first_of_type(optypes.NET_OUTPUT)[inlined]
        self.joined = self._joined_through()
        self.joined_data = self.joined.take(~self.joined.is_control & (self.joined.src != NONE))
        self.controls = rows(graph.edges.is_control)

    def _joined_through(self) -> Edges:
        """Return all edges with their real producer as the source, or NONE if an input is unconnected."""
        edges = self.graph.edges
        upstream = arange(len(edges.src))
        from_data = rows(self.is_data[edges.src])
        from_call = rows(self.is_call[edges.src] & ~edges.is_control)
        upstream[from_data] = self.outer_edge[edges.src[from_data]]
        upstream[from_call] = inner_edges(self.graph, edges.src[from_call], edges.port[from_call])
        upstream = chain_ends(upstream)
        port = ints(np.where(edges.is_control, edges.port, edges.port.take(upstream)))
        return edges._replace(src=lookup(edges.src, upstream), port=port)

    def _exits(self) -> Groups:
        """Per call, the producers of its NetOutput; without one, the nodes that nothing reads."""
        edges = self.graph.edges
        last = rows(self.is_output[edges.dst])
        src = np.where(self.is_data[edges.src[last]], self.joined.src[last], edges.src[last])
        inner = rows((self.call_of != NONE) & ~self.is_data & ~mask_of(edges.src, len(self.graph)))
        sinks = inner[self.net_output[self.call_of[inner]] == NONE]
        calls = np.concatenate([self.call_of[edges.dst[last]][src != NONE], self.call_of[sinks]])
        return _grouped(calls, np.concatenate([src[src != NONE], sinks]), len(self.graph))

    def _entries(self) -> Groups:
        """Per call, the nodes of its body that no other operator there precedes."""
        graph = self.graph
        waits = mask_of(graph.edges.dst.compress(~self.is_data.take(graph.edges.src)), len(graph))
        entry = (self.call_of != NONE) & ~self.is_data & ~waits & ~graph.nodes.type.isin(_TAKE_NO_CONTROL)
        return group_by(self.call_of, len(graph), rows(entry))

    def _expanded(self, pairs: _Pairs, side: str, replacement: Groups) -> _Pairs:
        """Replace each dissolved call on one side of the pairs by its exits or entries."""
        while (at_call := self.is_call[getattr(pairs, side)]).any():
            calls = getattr(pairs, side)[at_call]
            if replacement.sizes[calls].sum(dtype=np.int64) > MAX_ADDED_EDGES:
                cause = f"would add more than {MAX_ADDED_EDGES:,} control edges, the limit"
                raise PlanError(f"{self.graph.place}: unfolding for `dynamic_multi_stream` {cause}.")
            row, nodes = replacement.of_each(calls)
            grown = pairs.take(rows(at_call)[row])._replace(**{side: nodes})
            pairs = pairs.take(~at_call).joined(grown)
        return pairs

    def _unlinked(self, pairs: _Pairs, linked: Edges) -> _Pairs:
        """Drop the pairs that an edge joins already, and repeats."""
        if not len(pairs.src):
            return pairs
        near = rows(mask_of(pairs.dst, len(self.graph)).take(linked.dst))
        src, dst = np.concatenate([linked.src[near], pairs.src]), np.concatenate([linked.dst[near], pairs.dst])
        first = classes(src, dst).first - len(near)
        return pairs.take(first[first >= 0])

    def _calls_of_constants(self, exits: Groups) -> Ints:
        """Return the calls that hold nothing but many constants. GE puts all constants of a split graph into one."""
        graph = self.graph
        is_constant = graph.is_source & graph.nodes.type.isin(optypes.CONST)
        is_other_member = (self.call_of != NONE) & ~is_constant & ~self.is_output
        holds_more = mask_of(self.call_of[is_other_member], len(graph))
        return rows(self.is_call & ~holds_more & (exits.sizes > _FEW_CONSTANTS))

    def _implied_edges(self, constants: Ints, readers: Ints) -> ImpliedEdges:
        """Describe the edges from these constants to these successors of their call. Entry nodes are added later."""
        data = self.joined_data
        constant = positions_in(constants, len(self.graph))[data.src]
        reader = positions_in(readers, len(self.graph))[data.dst]
        reads = rows((constant != NONE) & (reader != NONE))
        reads = reads[classes(constant[reads], reader[reads]).first]
        return ImpliedEdges(constants, len(readers), filled(0), filled(0), constant[reads], reader[reads])

    def _thin_constants(self, pairs: _Pairs, exits: Groups) -> tuple[_Pairs, list[ImpliedEdges]]:
        """Replace each pair that leaves a call of constants by one from the last constant that its reader lacks.

        `pairs` must not repeat. Readers are numbered through all such calls.
        """
        src = pairs.src.copy()
        reader = pairs.reader.copy()
        implied: list[ImpliedEdges] = []
        reader_count = 0
        for call in self._calls_of_constants(exits).tolist():
            leaving = rows(pairs.src == call)
            edges = self._implied_edges(exits.of(call), pairs.dst[leaving])
            implied.append(edges)
            src[leaving] = edges.last_unread_constants()
            reader[leaving] = reader_count + arange(len(leaving))
            reader_count += len(leaving)
        reads_every_constant = src == NONE
        return _Pairs(src, pairs.dst, reader).take(~reads_every_constant), implied

    def _signals(self) -> _Pairs:
        """Return the control dependencies from one dissolved body to another, as far as the frames still show them."""
        graph = self.graph
        old = graph.edges.take(self.controls)
        inner = rows(self.is_output[old.dst] & ~graph.is_input[old.src])
        between = rows(self.is_call[old.src] & self.is_call[old.dst])
        row, signallers = _grouped(self.call_of[old.dst[inner]], old.src[inner], len(graph)).of_each(old.src[between])
        return _Pairs(signallers, old.dst[between][row], filled(len(row)))

    def control_pairs(self) -> tuple[_Pairs, list[ImpliedEdges], int]:
        """Keep each call's order by control edges around its body. Also count those that GE would lose."""
        old = self.graph.edges
        joined = self.joined
        exits = self._exits()
        leaving = rows(self.is_call[old.src])
        leaving = leaving[classes(old.src[leaving], old.dst[leaving]).first]
        pairs, implied = self._thin_constants(_Pairs(old.src[leaving], old.dst[leaving], filled(len(leaving))), exits)
        data = self.joined_data
        pairs = self._unlinked(self._expanded(pairs, "src", exits), data)
        signals = self._signals()
        # GE skips a producer that feeds the next call, though the node that must wait may not read it.
        lost = len(signals.src) - len(self._unlinked(signals, data).src)
        src, _, dst, _ = old.take(self.controls)
        rest = self.controls[~self.is_call[src] & (self.is_call[dst] | self.is_data[src])]
        rest = rest[joined.src[rest] != NONE]
        pairs = pairs.joined(self._expanded(signals, "src", exits))
        pairs = pairs.joined(_Pairs(joined.src[rest], old.dst[rest], filled(len(rest))))
        pairs = self._expanded(pairs, "dst", self._entries())
        pairs = pairs.take(~self.gone[pairs.dst])
        first_reader = 0
        for number, each in enumerate(implied):
            own = (pairs.reader >= first_reader) & (pairs.reader < first_reader + each.reader_count)
            implied[number] = each._replace(entry=pairs.dst[own], entry_reader=pairs.reader[own] - first_reader)
            first_reader += each.reader_count
        return pairs, implied, lost

    def edges(self, added: _Pairs) -> Edges:
        old = self.graph.edges
        joined = self.joined
        relinked = (self.is_data | self.is_call).take(old.src)
        stays = (joined.src != NONE) & ~self.gone.take(old.dst)
        passing = rows(stays & relinked & ~old.is_control)
        # A joined edge is linked when the last frame that it passes is unfolded, after the edges that never left.
        kept = joined.take(np.concatenate([rows(stays & ~relinked), passing[sort_order(old.src[passing])]]))
        added = self._unlinked(added, kept)
        # So is a control edge into a body: it is handed on to the entry nodes when that body is unfolded.
        added = added.take(sort_order(self.call_of[added.dst], added.dst, added.src))
        return Edges.linked(kept, Edges.control(added.src, added.dst, int(old.slot[self.controls].max(initial=0)) + 1))


def _unique_names(graph: GraphData, owner: Ints, kept: Ints) -> Text:
    """Bodies may use the same names. Within one graph they become ``<body>::<name>``, as the views show them."""
    name = graph.nodes.name
    kept = kept[(np.bincount(name.codes) > 1).take(name.codes.take(kept))]
    of_row, _ = sorted_classes(owner[kept], name.codes[kept])
    clashing = kept[(np.bincount(of_row)[of_row] > 1) & (owner[kept] != graph.nodes.graph[kept])]
    renamed = [f"{graph.graphs.name[graph.nodes.graph[node]]}::{name[node]}" for node in clashing.tolist()]
    return name.assigned(clashing, Text.of(renamed))


def _unfold(build: Build) -> Build:
    """Replace each call with a dynamic body by that body's operators. Return `build` itself if there is none."""
    graph = build.graph
    dynamic = _dynamic_after_unfolding(graph)
    in_dynamic_part = (outermost(graph, ~dynamic) == NONE) & ~fused_graphs(graph)
    is_body = lookup(graph.nodes.type.equals(optypes.CALL), graph.graphs.parent, False)
    inlined = in_dynamic_part & is_body & (lookup(graph.subgraphs.sizes, graph.graphs.parent) == 1)
    if not inlined.any():
        return build
    unfolding = _Unfolding(graph, inlined)
    added, implied, lost = unfolding.control_pairs()
    edges = unfolding.edges(added)
    if lost:
        message = (
            f"When GE unfolds the unknown-shape subgraphs, it drops {counted(lost, 'control edge')} between subgraphs "
            "that also share data. This plan keeps that order."
        )
        build = build.noting(Note("difference", "dynamic_multi_stream", message))
    owner = chain_ends(np.where(inlined, graph.outer_graph, arange(len(inlined))))[graph.nodes.graph]
    kept = rows(~unfolding.gone)
    is_branch = (in_dynamic_part & ~is_body).tolist()
    names = tuple(
        f"{name}_merged_graph" if row and is_branch[row] else name for row, name in enumerate(graph.graphs.name)
    )
    graphs = graph.graphs._replace(name=names, dynamic=graph.graphs.dynamic | inlined)
    nodes = replace(graph.nodes, graph=owner, name=_unique_names(graph, owner, kept))
    return replace(build, implied=tuple(implied)).moved(*arranged(GraphData(nodes, edges, graphs, graph.source), kept))


def _with_constants_in_time(build: Build) -> Build:
    """A sort does not see the implied edges. Move each late constant in front of its first successor."""
    row = arange(len(build.graph))
    place = row.copy()
    for edges in build.implied:
        constants, successors = edges.earliest_pairs(ints(mask_of(edges.constants, len(row))))
        np.minimum.at(place, constants, successors)
    stays = place == row
    return build if stays.all() else build.moved(*arranged(build.graph, sort_order(place, stays)))


def _require_still_folded(loaded: GraphData, options: StageOptions) -> None:
    turned_off = options.differing_from_file("dynamic_multi_stream", "max_parallel_models")
    if turned_off and intake.is_unfolded(intake.without_results(loaded)):
        raise OptionError(
            f"{loaded.place}: GE has already unfolded its unknown-shape subgraphs, so `{turned_off[0]}` cannot be "
            "turned off. Load the dump of stage PreRunAfterMemConflictProc (DUMP_GRAPH_LEVEL=MemConflictProc) instead."
        )


@stage("dynamic_multi_stream", "max_parallel_models", *SORT_OPTIONS, *SHAPE_OPTIONS)
def unfold_dynamic_subgraphs(build: Build, options: StageOptions) -> Build:
    """Put the operators of all unknown-shape subgraphs into the graph that calls them.

    In GE: graph_manager.cc, GraphManager::UnfoldDynamicShapeGraph, which calls GraphUnfolder::UnfoldSubgraphs.
    """
    if not (options.dynamic_multi_stream or options.max_parallel_models > 1):
        _require_still_folded(build.input, options)
        return build
    if not build.graph.graphs.dynamic[0]:
        return build
    if intake.has_partition_numbers(build.input) and keeps_recorded_frames(build.input, options):
        return build
    unfolded = _unfold(build)
    return build if unfolded is build else _with_constants_in_time(sorted_as_ge_does(unfolded, options))
