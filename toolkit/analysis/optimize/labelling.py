"""Saying a grouping in user stream labels, the only form in which GE accepts one."""

import re

import numpy as np

from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Bools, Ints, arange, chain_ends, filled, first_by, ints, lookup, mask_of, rows
from toolkit.graph.attributes import ORIGINAL_NAMES, STREAM_LABEL, USER_LABEL
from toolkit.graph.column import Column, Text, objects
from toolkit.graph.data import GraphData
from toolkit.graph.super_kernels import fused_graphs
from toolkit.pipeline import intake
from toolkit.pipeline.intake import frame_bodies
from toolkit.pipeline.labels import control_flow_nodes
from toolkit.schedule.data import Schedule

LOOP_TYPES = optypes.ENTER | optypes.NEXT_ITERATION
MADE_BY_BUILD = frozenset({"AtomicAddrClean", "DynamicAtomicAddrClean", "MemSet", "MemcpyAsync", "MemcpyAddrAsync"})
CONVERSION_PREFIX = "trans_"
"""How GE names the format and type conversions that it inserts, as in ``trans_TransData_7``."""

_OWN_LABEL = re.compile(r"tk_stream_\d+")
_SCOPE_LABEL = re.compile(r"tk_scope_\d+")


def own_label(number: int) -> str:
    return f"tk_stream_{number}"


def is_own_label(label: str | None) -> bool:
    """Tell a label that this toolkit made, and that a new search may change, from one of the user's."""
    return bool(label and _OWN_LABEL.fullmatch(label))


def scope_label(number: int) -> str:
    return f"tk_scope_{number}"


def is_from_a_search(label: str | None) -> bool:
    """Tell the labels in a call that a new search replaces. In a file, that of a scope is the user's own."""
    return is_own_label(label) or bool(label and _SCOPE_LABEL.fullmatch(label))


def made_late(graph: GraphData) -> Bools:
    """Mark the nodes of a dump that GE made after the last stage at which a pass can set labels.

    GE gives most nodes that it inserts an empty list of original names. Its conversions have one too, but come
    before that stage (`GraphManager::PreRunOptimizeOriginalGraph`).
    """
    is_output = graph.nodes.type.equals(optypes.NET_OUTPUT)
    late = graph.attr(ORIGINAL_NAMES).where(lambda names: not names) & ~is_output
    inserted = rows(late)
    late[inserted] = [not name.startswith(CONVERSION_PREFIX) for name in graph.nodes.name.take(inserted).decode()]
    if intake.is_assigned(graph):
        late |= graph.nodes.type.isin(MADE_BY_BUILD)
    if intake.is_framed(graph):
        frames = frame_bodies(graph)
        late |= (is_output & frames[graph.nodes.graph]) | mask_of(graph.graphs.parent[frames], len(graph))
    return late


def _made_for(schedule: Schedule) -> Ints:
    """Return, per node that the preparation has inserted, the input's node whose label it takes; else NONE."""
    preparation = schedule.preparation
    if preparation is None:
        return filled(len(schedule.graph))
    return ints(lookup(preparation.inserted.reader, preparation.inserted_rows(schedule.graph)))


def is_conversion(schedule: Schedule) -> Bools:
    """Mark the nodes that the preparation has inserted for a reader. They have no label of their own."""
    return schedule.derived(_made_for) != NONE


def first_readers(schedule: Schedule) -> Ints:
    """Return, per conversion, the first operator that reads it, perhaps through others. Other nodes get themselves."""
    edges = schedule.graph.edges
    reads = edges.take(is_conversion(schedule)[edges.src] & ~edges.is_control)
    reader = first_by(reads.src, reads.dst, len(schedule.graph))
    return chain_ends(np.where(reader == NONE, arange(len(reader)), reader))


def label_leaders(schedule: Schedule) -> Ints:
    """Return the node whose label each node gets on every route into GE: itself, or for a conversion, its reader."""
    if schedule.preparation is None:
        return arange(len(schedule.graph))
    reader = lookup(schedule.node_of_input, schedule.derived(_made_for))
    # The reader of some was a view, which GE has removed when a pass sets labels.
    return ints(np.where(reader == NONE, first_readers(schedule), reader))


def label_carriers(schedule: Schedule) -> Ints:
    """Return, per node of the input, the node of the plan that gets its label from it, or NONE.

    That is its kernel. A view is gone, but has passed its label to the conversion that was inserted for it.
    """
    made_for = schedule.derived(_made_for)
    conversions = rows(made_for != NONE)
    conversion = first_by(made_for[conversions], conversions, len(schedule.input))
    return ints(np.where(schedule.node_of_input == NONE, conversion, schedule.node_of_input))


def within_reach(schedule: Schedule) -> Bools:
    """Mark the nodes of a plan that exist, perhaps still unfused, when a pass sets labels."""
    loaded = schedule.input
    return lookup(~made_late(loaded), loaded.nodes_from(schedule.graph.nodes.origin), False) | is_conversion(schedule)


def can_be_labelled(schedule: Schedule) -> Bools:
    """Mark the nodes that have a stream, that a pass can reach, and that a label would move without harm."""
    graph = schedule.graph
    has_label_of_ge = graph.flag(STREAM_LABEL) & (~schedule.user_label.present | graph.flag("_enable_inner_parallel"))
    ruled_by_ge = has_label_of_ge | control_flow_nodes(graph) | fused_graphs(graph)[graph.nodes.graph]
    # A static body's head starts only its unlabelled streams, so a label there would take a node out of the loop.
    ruled_by_ge |= ~schedule.is_dynamic & (graph.nodes.graph != schedule.model)
    # GE derives no event from an Enter, and one on a loop's back edge would wait for the next turn.
    loops = graph.nodes.type.isin(LOOP_TYPES)
    ruled_by_ge |= loops | mask_of(graph.edges.dst[loops[graph.edges.src]], len(graph))
    listens = ~schedule.is_dynamic | schedule.options.dynamic_multi_stream
    is_open = (schedule.streams.of_node != NONE) & ~graph.is_input & within_reach(schedule) & ~ruled_by_ge & listens
    return is_open & is_open[schedule.derived(label_leaders)]


def labels_by_stream(schedule: Schedule) -> Text:
    """Return, per node, a label that names its stream. A user's label stays, and names the stream that it is on."""
    graph = schedule.graph
    stream = np.where(can_be_labelled(schedule), schedule.streams.of_node, NONE)
    label = Column(stream, objects([own_label(number) for number in range(stream.max(initial=0) + 1)]))
    user = graph.attr(USER_LABEL)
    by_user = user.where(lambda text: text and not is_own_label(text)) & ~graph.is_input
    leaders = rows(by_user & (stream != NONE))
    leader = lookup(
        first_by(schedule.global_stream[leaders], leaders, schedule.stream_base[-1]), schedule.global_stream
    )
    joining = rows((stream != NONE) & (leader != NONE))
    label = label.assigned(joining, user.take(leader[joining]))
    return Text.from_column(label.assigned(rows(by_user), user.take(rows(by_user))))


def names_to_label(schedule: Schedule, nodes: Ints) -> tuple[list[str], Ints]:
    """Return the names by which `labels` reaches these nodes without cutting a kernel, and the node of each name."""
    if schedule.preparation is None:
        return schedule.names.of(nodes).tolist(), nodes
    graph = schedule.graph
    carried = schedule.derived(label_carriers)
    carriers = rows(lookup(mask_of(nodes, len(graph)), carried, False))
    is_late = (graph.nodes.origin == NONE) & (schedule.preparation.inserted_rows(graph) == NONE)
    late = nodes[is_late[nodes]]
    return [*schedule.input_names.of(carriers), *schedule.names.of(late)], np.append(carried[carriers], late)


def as_option(schedule: Schedule, label: Column, nodes: Ints | None = None) -> dict[str, str | None]:
    """Return the `labels` option that gives these nodes, by default all with a label, their labels."""
    names, nodes = names_to_label(schedule, rows(label.present) if nodes is None else nodes)
    return dict(zip(names, label.take(nodes).decode().tolist(), strict=True))
