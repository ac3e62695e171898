"""Streams of the dynamic part of a model (GE's DynamicStreamAllocator).

A stream belongs to an engine or to a label, for the root and all dynamic nested graphs together.
"""

import numpy as np

from toolkit.graph import engines, optypes
from toolkit.graph.arrays import NONE, Bools, Ints, first_by, ints, lookup, mask_of, positions_in, rows
from toolkit.graph.data import GraphData
from toolkit.notes import Note
from toolkit.pipeline.partitions import PartitionLinks
from toolkit.pipeline.streams.context import Context
from toolkit.pipeline.streams.neighbour_reuse import Candidates, Traits, follow_neighbours
from toolkit.schedule.data import Decisions, Streams
from toolkit.schedule.rules import StreamRule

MAIN_STREAM = 0
INDEPENDENT_AICPU_TYPES = optypes.GET_NEXT | {"DropOutGenMask", "DropOutDoMaskV3"}
_OWN_A_STREAM = {engines.AICORE, engines.VECTOR, engines.HCCL, engines.DSA}
_ALWAYS_MAIN = optypes.INPUT | {optypes.NET_OUTPUT, "FileConstant", "ConstPlaceHolder"}
_AFTER_ALL_PREDECESSORS = 1 << 16


def forced_to_main(graph: GraphData) -> Bools:
    """Mark the nodes that the dynamic runtime only runs on stream 0."""
    return graph.nodes.type.isin(_ALWAYS_MAIN) | graph.flag("_is_potential_const") | graph.has_subgraphs


def _can_overlap(context: Context, links: PartitionLinks, owns: Bools, traits: Traits) -> Bools:
    """Mark the partitions that need not queue behind a predecessor.

    One must if it is all that a compute partition leads to on that partition's own engine, as nothing could run
    beside it there.
    """
    queues = owns[links.src] & ~traits.independent[links.src] & ~links.has_rival
    return ~mask_of(links.dst[queues], len(context.partitions.first))


def _neighbours(engine: Ints, links: PartitionLinks, traits: Traits, is_aicpu: Bools) -> Candidates:
    """Any predecessor comes before any successor. AI CPU work never joins the collectives."""
    follower = np.concatenate([links.dst, links.src], dtype=np.intp)  # numpy indexes fastest with its own type
    leader = np.concatenate([links.src, links.dst], dtype=np.intp)
    preference = traits.cost[leader]
    preference[len(links.src) :] += _AFTER_ALL_PREDECESSORS
    always = traits.attach[follower] | (engine[follower] == engine[leader])
    allowed = ~(is_aicpu[follower] & traits.independent[leader])
    return Candidates(ints(follower)[allowed], ints(leader)[allowed], preference[allowed], always[allowed])


def _engine_streams(context: Context, within: Bools) -> tuple[Ints, Decisions, list[Note]]:
    """Return, per partition, the code of the engine whose stream it uses, or NONE."""
    graph = context.graph
    partitions = context.partitions
    engine = partitions.engine
    count = len(partitions.first)
    links = PartitionLinks(graph, partitions, within)
    traits = Traits.of(engine, context.engines)
    owns = engine.isin(_OWN_A_STREAM)
    is_aicpu = engine.isin(engines.AICPU_ENGINES)
    why = Decisions.all(count, StreamRule.MAIN_BY_DEFAULT)
    why.rule[owns] = StreamRule.ENGINE_OWNS_STREAM
    if context.options.ac_parallel:
        apart = is_aicpu & _can_overlap(context, links, owns, traits)
        why.rule[apart] = StreamRule.AICPU_PARALLEL
    else:
        typical = rows(graph.nodes.type.isin(INDEPENDENT_AICPU_TYPES) & (partitions.of_node != NONE))
        cause = first_by(partitions.of_node[typical], typical, count)
        apart = is_aicpu & (cause != NONE)
        why.set(apart, StreamRule.AICPU_INDEPENDENT, cause[apart])

    placed = owns | apart
    candidates = _neighbours(engine.codes, links, traits, is_aicpu)
    following = follow_neighbours(candidates, engine.codes, settled=placed, ready=placed)
    followers = rows(following.choice != NONE)
    looks_ahead = following.candidates.preference[following.choice[followers]] >= _AFTER_ALL_PREDECESSORS
    rule = np.where(looks_ahead, StreamRule.FOLLOWS_SUCCESSOR, StreamRule.FOLLOWS_PREDECESSOR)
    why.set(followers, rule, partitions.first[following.leader[followers]])
    alone = ~placed & (following.choice == NONE)
    why.rule[alone & ~traits.skip] = StreamRule.NO_NEIGHBOUR
    owner = ints(np.where(alone & traits.skip, NONE, engine.codes.take(following.anchor)))
    return owner, why, following.tie_notes(graph, partitions, owner)


def assign_dynamic(context: Context, streams: Streams) -> list[Note]:
    """Fill in the streams of the dynamic part: engines by cost and name, then labels by text."""
    graph = context.graph
    partitions = context.partitions
    label = context.labels.stream
    within = context.dynamic_graphs.take(graph.nodes.graph)
    nodes = np.flatnonzero(within)
    streams.of_node[nodes] = MAIN_STREAM
    streams.count[0] = 1
    if not context.options.dynamic_multi_stream or is_single_operator(graph):
        streams.why.set(nodes, StreamRule.MULTI_STREAM_OFF)
        return []
    owner, why, notes = _engine_streams(context, within)
    partition = partitions.of_node[nodes]
    text = label.codes[nodes]
    owner = lookup(owner, partition)
    labelled = text != NONE

    # A stream counts as used before nodes are forced to the main stream, so it may end up empty.
    names = partitions.engine.values.tolist()
    used = rows(mask_of(owner[~labelled & (owner != NONE)], len(names))).tolist()
    by_cost = ints(sorted(used, key=lambda code: (context.engines[names[code]].cost, code)))
    texts = rows(mask_of(text[labelled], len(label.values)))
    stream = lookup(positions_in(by_cost, len(names)), owner, MAIN_STREAM)
    stream[labelled] = len(by_cost) + positions_in(texts, len(label.values))[text[labelled]]
    streams.of_node[nodes] = stream
    streams.count[0] = max(len(by_cost) + len(texts), 1)
    streams.why.set(nodes, lookup(why.rule, partition), lookup(why.cause, partition))
    by_user = context.labels.user.present[nodes[labelled]]
    streams.why.set(nodes[labelled], np.where(by_user, StreamRule.USER_LABEL, StreamRule.LABEL))
    return_to_main(graph, streams, within)
    return notes


def return_to_main(graph: GraphData, streams: Streams, within: Bools) -> None:
    forced = rows(within & forced_to_main(graph))
    streams.of_node[forced] = MAIN_STREAM
    streams.why.set(forced, StreamRule.FORCED_MAIN)


def is_single_operator(graph: GraphData) -> bool:
    """Tell whether the graph was compiled for one operator, which never gets several streams."""
    marked = rows(graph.has("_single_op_scene"))
    return bool(
        graph.graphs.attrs[0].get("_single_op_scene") or (len(marked) and graph.attr("_single_op_scene")[marked[0]])
    )
