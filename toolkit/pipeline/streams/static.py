"""Logical streams of static models (GE's LogicalStreamAllocator).

GE runs its passes on one graph after another. Apart from a graph's default stream, which is its parent's, they share
nothing, so each pass here runs on all graphs at once with provisional ids, and the numbering is worked out last.
"""

import numpy as np

from toolkit.errors import PlanError
from toolkit.graph import optypes
from toolkit.graph.arrays import (
    NONE,
    Array,
    Ints,
    arange,
    chain_ends,
    classes,
    filled,
    first_by,
    ints,
    lookup,
    mask_of,
    rank_in_run,
    rows,
    run_starts,
    sort_order,
    sorted_classes,
)
from toolkit.graph.attributes import LABEL_NODE, STREAM_LABEL, USER_LABEL
from toolkit.graph.layout import subgraph_list_rank
from toolkit.notes import Note
from toolkit.pipeline.partitions import PartitionLinks
from toolkit.pipeline.streams.context import Context
from toolkit.pipeline.streams.neighbour_reuse import Candidates, Traits, follow_neighbours
from toolkit.pipeline.streams.node_moves import data_descendants, pull_back_lone_nodes, settle_idle_nodes
from toolkit.schedule.data import Decisions, Streams
from toolkit.schedule.rules import StreamRule


class _StaticAllocator:
    """Provisional stream g is the default stream of graph g. Later ids ascend in the order GE would hand them out."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.graph = context.graph
        self.partitions = context.partitions
        self.within = context.static_graphs.take(self.graph.nodes.graph)
        self.graph_count = len(self.graph.graphs.name)
        self.is_top = context.model_of_graph == arange(self.graph_count)
        self.graph_of_stream = arange(self.graph_count)

        first = self.partitions.first
        self.owner = self.graph.nodes.graph[first]
        self.listed = self.within[first]
        self.label = context.labels.stream.codes[first]
        self.by_user = context.labels.user.present[first]
        self.traits = Traits.of(self.partitions.engine, context.engines)
        self.of_partition = filled(len(first))
        self.partition_why = Decisions.all(len(first), StreamRule.INPUT)
        self.of_node = filled(len(self.graph))
        self.why = Decisions.all(len(self.graph), StreamRule.INPUT)
        self.notes: list[Note] = []

    def new_streams(self, graphs: Array) -> Ints:
        first = len(self.graph_of_stream)
        self.graph_of_stream = ints(np.concatenate([self.graph_of_stream, graphs]))
        return first + arange(len(graphs))

    def _stream_per_key(self, chosen: Ints, *keys: Array) -> None:
        of_row, first = classes(self.owner[chosen], *(key[chosen] for key in keys))
        self.of_partition[chosen] = self.new_streams(self.owner[chosen[first]])[of_row]

    def by_label(self) -> None:
        labelled = rows(self.listed & (self.label != NONE))
        self._stream_per_key(labelled, self.label)
        self.partition_why.set(labelled, np.where(self.by_user[labelled], StreamRule.USER_LABEL, StreamRule.LABEL))

    def by_independent_engine(self) -> None:
        apart = rows(self.listed & self.traits.independent & ~self.by_user)
        self._stream_per_key(apart, self.partitions.engine.codes, self.label)
        self.partition_why.set(apart, StreamRule.INDEPENDENT_ENGINE)

    def _predecessors(self) -> Candidates:
        links = PartitionLinks(self.graph, self.partitions, self.within)
        engine = self.partitions.engine.codes
        insisting = self.partitions.of_node[self.graph.has("_force_attach_stream")]
        forced = mask_of(insisting[insisting != NONE], len(engine))[links.dst]
        # A predecessor's stream is left to its successor on the same engine, unless memory comes first.
        reserved = links.has_rival & (not self.context.options.memory_priority)
        allowed = rows((self.of_partition[links.src] == NONE) & (forced | ~reserved))
        follower, leader = links.dst[allowed], links.src[allowed]
        always = forced[allowed] | self.traits.attach[follower] | (engine[follower] == engine[leader])
        return Candidates(follower, leader, self.traits.cost[leader], always)

    def _take_slots(self, takers: Ints) -> None:
        """Deal each engine's slots out in turn; slots become streams by engine name."""
        engine = self.partitions.engine
        wanted = self.context.options.max_parallel
        takers = takers[sort_order(self.owner[takers], engine.codes[takers])]
        owner = self.owner[takers]
        code = engine.codes[takers]
        slots = engine.take(takers).map(lambda name: wanted.get(name, 1), 1, np.int64)
        of_row, first = sorted_classes(owner, code, rank_in_run(run_starts(owner, code)) % slots)
        stream = self.new_streams(owner[first])
        inherits = run_starts(owner[first]) & ~self.is_top[owner[first]]
        stream[inherits] = owner[first][inherits]
        self.of_partition[takers] = stream[of_row]
        self.partition_why.set(takers, StreamRule.ENGINE_SLOT)
        heirs = takers[inherits[of_row]]
        self.partition_why.set(heirs, StreamRule.PARENT_STREAM, self.graph.graphs.parent[self.owner[heirs]])

    def by_dependency(self) -> None:
        open_ = self.listed & (self.of_partition == NONE)
        following = follow_neighbours(self._predecessors(), self.partitions.engine.codes, ~open_, ready=open_)
        takers = rows(open_ & (following.choice == NONE))
        self._take_slots(takers[sort_order(following.turn[takers])])
        early = takers[following.turn[takers] < takers]
        early = early[self.partition_why.rule[early] == StreamRule.ENGINE_SLOT]
        self.partition_why.set(early, StreamRule.EARLY_SLOT, self.partitions.first[following.turn[early]])
        followers = rows(following.choice != NONE)
        self.of_partition[followers] = self.of_partition[following.anchor[followers]]
        leaders = self.partitions.first[following.leader[followers]]
        self.partition_why.set(followers, StreamRule.FOLLOWS_PREDECESSOR, leaders)
        self.notes += following.tie_notes(self.graph, self.partitions, self.of_partition)

    def on_one_stream(self) -> None:
        graph = self.graph
        mode = self.context.options.multi_stream_mode
        if mode:
            raise PlanError(f"{graph.place}: `single_stream` cannot be combined with `multi_stream_mode`={mode!r}.")
        labelled = self.partitions.first[self.listed & (self.label != NONE)]
        if len(labelled):
            node = labelled[0]
            cause = f"node {graph.nodes.name[node]!r} has the stream label {self.context.labels.stream[node]!r}"
            raise PlanError(f"{graph.place}: GE refuses `single_stream`, because {cause}.")
        stream = arange(self.graph_count)
        stream[self.is_top] = self.new_streams(rows(self.is_top))
        self.of_partition[self.listed] = stream[self.owner[self.listed]]
        self.partition_why.set(self.listed, StreamRule.SINGLE_STREAM)

    def hand_to_nodes(self) -> None:
        graph = self.graph
        owner = self.graph.nodes.graph
        is_listed = self.within & (self.partitions.of_node != NONE)
        nodes = np.flatnonzero(is_listed)
        partition = self.partitions.of_node[nodes]
        self.of_node[nodes] = self.of_partition[partition]
        self.why.set(nodes, self.partition_why.rule[partition], self.partition_why.cause[partition])
        if self.graph_count == 1:
            return
        labels = np.flatnonzero(graph.has(LABEL_NODE) & is_listed)
        self.of_node[labels] = owner[labels]
        self.why.set(labels, StreamRule.PARENT_STREAM, graph.graphs.parent[owner[labels]])
        orphans = labels[self.is_top[owner[labels]]]
        self.of_node[orphans] = NONE
        self.why.set(orphans, StreamRule.NO_PARENT_STREAM)

        loops = rows(graph.nodes.type.equals("While") & graph.graphs.dynamic[owner] & (graph.subgraphs.sizes > 1))
        bodies = graph.subgraphs.items[graph.subgraphs.start[loops] + 1]
        ends = rows(graph.nodes.type.equals(optypes.NET_OUTPUT) & is_listed)
        ends = ends[mask_of(bodies, self.graph_count)[owner[ends]]]
        first_stream = first_by(self.owner[self.listed], self.of_partition[self.listed], self.graph_count)
        self.of_node[ends] = first_stream[owner[ends]]
        self.why.set(ends, StreamRule.WHILE_OUTPUT)

    def by_parallel_group(self) -> None:
        graph = self.graph
        stream = self.of_node
        group = self.graph.attr("_parallel_group")
        grouped = rows(group.present & (stream != NONE) & ~graph.has(USER_LABEL))
        grouped = grouped[sort_order(stream[grouped], self.partitions.of_node[grouped])]
        opened: dict[tuple[int, str], int] = {}
        owners: list[int] = []
        for node in grouped.tolist():
            producers = graph.data_producers(node)
            if group[node] == "-1" and len(producers) == 1 and stream[producers[0]] != NONE:
                stream[node] = stream[producers[0]]
                self.why.set(node, StreamRule.JOINS_PRODUCER, producers[0])
                continue
            number = opened.setdefault((stream[node], group[node]), len(opened))
            if number == len(owners):
                owners.append(graph.nodes.graph[node])
            stream[node] = len(self.graph_of_stream) + number
            self.why.set(node, StreamRule.PARALLEL_GROUP)
        self.new_streams(ints(owners))

    def after_all_reduce(self) -> None:
        graph = self.graph
        is_all_reduce = self.graph.nodes.type.isin(optypes.ALL_REDUCE)
        starts = rows(self.within & is_all_reduce & (graph.number("fusion", 0) > 0) & ~graph.has(USER_LABEL))
        reached_from = data_descendants(graph, starts, self.context.labels.stream.codes)
        collected = rows((reached_from != NONE) & (self.of_node != NONE))
        of_row, first = classes(self.of_node[collected])
        twin = self.new_streams(graph.nodes.graph[collected[first]])[of_row]
        moves = ~is_all_reduce[collected]
        self.of_node[collected[moves]] = twin[moves]
        self.why.set(collected[moves], StreamRule.AFTER_ALL_REDUCE, reached_from[collected[moves]])

    def settle_skipped_engines(self) -> None:
        skipped = lookup(self.listed & self.traits.skip & (self.label == NONE), self.partitions.of_node, False)
        settle_idle_nodes(self.graph, rows(skipped & (self.of_node != NONE)), self.of_node, self.why)

    def pull_back(self) -> None:
        labelled = self.graph.has(STREAM_LABEL, USER_LABEL)
        pinned = labelled | self.graph.has("NewStreamId", "_parallel_group")
        pull_back_lone_nodes(self.graph, pinned, labelled, self.of_node, len(self.graph_of_stream), self.why)

    def numbered(self) -> Ints:
        """Return each node's stream with default streams resolved, under ids that ascend as GE's do."""
        stream = arange(len(self.graph_of_stream))
        nested = rows(~self.is_top & self.context.static_graphs)
        stream[nested] = self.of_node[self.graph.graphs.parent[nested]]
        stream = chain_ends(stream)
        rank = sorted_classes(subgraph_list_rank(self.graph)[self.graph_of_stream], arange(len(stream))).of_row
        return lookup(rank, lookup(stream, self.of_node))


def compact(streams: Streams, model: Ints, nodes: Ints) -> None:
    """Renumber the streams of these nodes from 0 in each model, keeping their order and dropping unused ids."""
    nodes = nodes.compress(streams.of_node.take(nodes) != NONE)
    of_row, first = sorted_classes(model[nodes], streams.of_node[nodes])
    owner = model[nodes[first]]
    streams.of_node[nodes] = rank_in_run(run_starts(owner))[of_row]
    streams.count[owner] = np.bincount(owner)[owner]


def assign_static(context: Context, streams: Streams) -> list[Note]:
    """Fill in the logical streams of every static model."""
    allocator = _StaticAllocator(context)
    options = context.options
    if options.single_stream:
        allocator.on_one_stream()
        allocator.hand_to_nodes()
        allocator.settle_skipped_engines()
    else:
        allocator.by_label()
        allocator.by_independent_engine()
        allocator.by_dependency()
        allocator.hand_to_nodes()
        allocator.by_parallel_group()
        if options.hcom_parallel:
            allocator.after_all_reduce()
        allocator.settle_skipped_engines()
        allocator.pull_back()
    np.copyto(streams.of_node, allocator.numbered(), where=allocator.within)
    np.copyto(streams.why.rule, allocator.why.rule, where=allocator.within)
    np.copyto(streams.why.cause, allocator.why.cause, where=allocator.within)
    compact(streams, context.model, rows(allocator.within))
    return allocator.notes
