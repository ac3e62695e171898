"""GE's automatic modes ``LoadBalance:N``, ``MainStream:N`` and ``WeightedLoadBalance:N`` (its MiniDAGStreamPass).

Each graph is cut into paths, which are packed into at most N streams. Every label gets one more.
"""

from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import (
    NONE,
    Bools,
    Floats,
    Ints,
    classes,
    filled,
    ints,
    mask_of,
    offsets,
    rows,
    sorted_classes,
)
from toolkit.graph.attributes import LABEL_NODE
from toolkit.graph.data import GraphData
from toolkit.graph.layout import subgraph_list_rank
from toolkit.notes import Note
from toolkit.options.values import AUTO_MODES
from toolkit.pipeline.framework.settings import ModeProfile
from toolkit.pipeline.partitions import core_kinds
from toolkit.pipeline.streams.auto_packing import WEIGHTED, Members, pack
from toolkit.pipeline.streams.auto_paths import levels_of, paths_of, successors_of
from toolkit.pipeline.streams.context import Context
from toolkit.words import quoted

_OPTION = "multi_stream_mode"
_NO_DURATION_US = 1e-6
_HOW_TO_PASS_COSTS = (
    "Write the durations with plan.export_costs('costs.csv', profile), and pass mode_profile='costs.csv'."
)


class _Rows(NamedTuple):
    """Per node, its row of the profile. `us` is NaN without one."""

    us: Floats
    cube: Ints
    vector: Ints


def _profile_rows(graph: GraphData, profile: ModeProfile) -> _Rows:
    """Look each node up by its name, then by the part after its last slash."""
    name = graph.nodes.name
    missing = (np.nan, 0, 0)
    by_name = [profile.get(text) or profile.get(text.rpartition("/")[2], missing) for text in name.values]
    us, cube, vector = np.array(by_name, np.float64).reshape(-1, 3)[name.codes].T
    return _Rows(us, ints(cube), ints(vector))


def _rows_for(graph: GraphData, mode: int, profile: ModeProfile | None) -> _Rows:
    """Without a profile, the nodes' own costs stand in for one, but only where the weighted mode is asked for."""
    nodes = graph.nodes
    if profile is None:
        costs = _Rows(
            np.where((nodes.cost_us > 0) & (mode == WEIGHTED), nodes.cost_us, np.nan), nodes.cube, nodes.vector
        )
    else:
        costs = _profile_rows(graph, profile)
    missing = np.isnan(costs.us)
    blocks = graph.number("tvm_blockdim", 0).clip(0, 2**31 - 1)
    cube, vector = (
        np.where(missing, blocks * kind, own) for kind, own in zip(core_kinds(graph), costs[1:], strict=True)
    )
    return _Rows(costs.us.astype(np.float32).astype(np.float64), ints(cube), ints(vector))


def _packed(graph: GraphData, nodes: Ints, costs: _Rows, modes: Ints, limit: int) -> tuple[Ints, Bools]:
    """Return the stream of each of these nodes, and per graph whether they form a cycle."""
    owner = graph.nodes.graph[nodes]
    successors = successors_of(graph, nodes)
    level = levels_of(successors)
    stream = filled(len(nodes))
    cyclic = mask_of(owner[level == NONE], len(modes))
    if cyclic.any():
        stream[~cyclic[owner]] = _packed(graph, nodes[~cyclic[owner]], costs, modes, limit)[0]
    elif len(nodes):
        path = paths_of(successors, offsets(np.bincount(owner)))
        weighted = modes[owner] == WEIGHTED
        weight = np.where(weighted, np.fmax(costs.us[nodes], 0), 1.0)
        members = Members(owner, level, path, weight, costs.cube[nodes] * weighted, costs.vector[nodes] * weighted)
        stream = pack(members, successors, modes, limit)
    return stream, cyclic


def _named(graph: GraphData, graphs: Bools) -> str:
    return "graph " + quoted([graph.graphs.name[row] for row in rows(graphs).tolist()], 1)


def _notes(graph: GraphData, mode: int, has_profile: bool, timed: Bools, placed: Bools, cyclic: Bools) -> list[Note]:
    notes = []
    if cyclic.any():
        message = (
            f"GE's automatic mode leaves {_named(graph, cyclic)} unchanged, because unlabelled nodes form a cycle."
        )
        notes.append(Note("warning", _OPTION, message))
    if mode == WEIGHTED and (placed & ~timed).any():
        message = f"WeightedLoadBalance has no durations for {_named(graph, placed & ~timed)}, so it uses one stream."
        notes.append(Note("warning", _OPTION, f"{message} {_HOW_TO_PASS_COSTS}"))
    elif has_profile and not timed.any():
        notes.append(Note("no effect", "mode_profile", "`mode_profile` names no operator of this model."))
    if mode == WEIGHTED and timed.any() and not has_profile:
        message = "This plan uses the nodes' own costs as `mode_profile`. GE needs a file: plan.export_costs writes it."
        notes.append(Note("assumption", _OPTION, message))
    if mode != WEIGHTED and timed.any():
        message = f"`mode_profile` has durations for {_named(graph, timed)}, so GE runs WeightedLoadBalance there"
        notes.append(Note("warning", _OPTION, f"{message} in place of {AUTO_MODES[mode]}."))
    return notes


def regroup(context: Context, stream: Ints, graphs: Bools, profile: ModeProfile | None) -> tuple[Ints, list[Note]]:
    """Return a fresh stream per node of these graphs, or NONE for a node that stays where it is.

    Fresh ids are small and never shared between graphs, and ascend in the order in which GE allocates them.
    """
    graph = context.graph
    label = context.labels.stream
    owner = context.graph.nodes.graph
    name, _, count = str(context.options.multi_stream_mode).partition(":")
    mode = AUTO_MODES.index(name)
    limit = int(count)
    costs = _rows_for(graph, mode, profile)
    within = graphs[owner] & (stream != NONE)
    timed = mask_of(owner[~np.isnan(costs.us)], len(graphs)) & graphs
    is_member = within & ~label.present & ~(np.abs(costs.us) <= _NO_DURATION_US)
    members = graph.members.items[is_member[graph.members.items]]
    local = filled(len(graph))
    local[members], cyclic = _packed(graph, members, costs, ints(np.where(timed, WEIGHTED, mode)), limit)

    labelled = rows(within & label.present & ~cyclic[owner])
    local[labelled] = limit + classes(owner[labelled], label.codes[labelled]).of_row
    moved = rows((local != NONE) & ~graph.flag(LABEL_NODE))
    fresh = filled(len(graph))
    fresh[moved] = sorted_classes(subgraph_list_rank(graph)[owner[moved]], local[moved]).of_row
    placed = (np.bincount(owner[members], minlength=len(graphs)) > 1) & ~cyclic
    return fresh, _notes(graph, mode, profile is not None, timed, placed, cyclic)
