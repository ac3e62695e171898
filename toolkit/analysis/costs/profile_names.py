"""Which node each row of a profile belongs to."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from toolkit.formats.profile.data import Rows, is_collective
from toolkit.graph import engines
from toolkit.graph.arrays import NONE, Bools, Ints, arange, filled, first_by, ints, lookup, mask_of, rows
from toolkit.graph.attributes import ORIGINAL_NAMES
from toolkit.graph.column import Text
from toolkit.graph.data import GraphData

# msprof appends three digits of the group's hash, a running index and, in later releases, the iteration.
_COLLECTIVE_NAME = re.compile(r"(.+?)_(\d{1,3})_\d+(?:_\d+)?")
_MOST_PIECES = 64
_GENERATED_TEXT = re.compile(r"function_graph_\d|_[A-Z][A-Za-z]")


class Owners(NamedTuple):
    node: Ints
    """Per row, its node or NONE."""
    part: Ints
    """Per row, which of its node's kernels it is. The kernels of one node add up."""
    absorbed: Ints
    """Nodes that ran inside another node's kernel."""
    notes: list[str]


def _open_names(graph: GraphData, node: Ints) -> dict[str, int]:
    """Return the names by which a row can still belong to a node: its own, and those of its original operators.

    A node that has a row is settled, unless it is named after only one of its members, as a prepared kernel is.
    """
    name = graph.nodes.name
    originals = graph.attr(ORIGINAL_NAMES)
    is_open = ~mask_of(node[node != NONE], len(graph)) & ~graph.is_input
    known: dict[str, int] = {}
    for fused in rows(originals.where())[::-1].tolist():
        if is_open[fused] or (len(originals[fused]) > 1 and name[fused] in originals[fused]):
            known |= dict.fromkeys(originals[fused], fused)
    named = rows(is_open & ~_is_predicted(graph))
    return known | dict(zip(name.take(named).decode(), named.tolist(), strict=True))


def _is_predicted(graph: GraphData) -> Bools:
    """Mark the nodes that the preparation has inserted. GE numbers its own otherwise."""
    return (graph.nodes.origin == NONE) & graph.has(ORIGINAL_NAMES)


def _conversions_by_order(graph: GraphData, tasks: Rows, names: list[str], node: Ints) -> None:
    """Pair the conversions of each type in the order in which they run, if there are as many rows as nodes."""
    is_predicted = _is_predicted(graph)
    in_order = pd.unique(tasks.name.codes).tolist() if is_predicted.any() else []
    for kind in set(graph.nodes.type.take(rows(is_predicted)).decode()):
        nodes = rows(is_predicted & graph.nodes.type.equals(kind))
        is_such = re.compile(rf"trans_(.*_)?{kind}_\d+")
        codes = [code for code in in_order if is_such.fullmatch(names[code])]
        codes = [code for code in codes if node[code] == NONE or is_predicted[node[code]]]
        if (node[codes] == NONE).any():
            node[codes] = nodes if len(codes) == len(nodes) else NONE


def _pieces(name: str, known: dict[str, int], lengths: list[int]) -> list[int]:
    """Split a name into known names, taking the longest first; or return nothing."""
    pieces: list[int] = []
    while name and len(pieces) < _MOST_PIECES:
        head = next((name[:length] for length in lengths if name[:length] in known), None)
        if head is None:
            return []
        pieces.append(known[head])
        name = name[len(head) :]
    return [] if name else pieces


def _before_generated_text(name: str, known: dict[str, int]) -> int:
    """Newer releases put text of their own after the first operator's name, and sometimes before it."""
    name = name.removeprefix("PartitionedCall_")
    stems = (name[: match.start()] for match in reversed(list(_GENERATED_TEXT.finditer(name))))
    return next((known[stem] for stem in stems if stem in known), NONE)


def _by_members(graph: GraphData, names: list[str], node: Ints) -> Ints:
    """Join the rows that are named after original operators. GE names a fused kernel by joining their names.

    If one row holds several nodes, the last of them takes it. Return the others.
    """
    known = _open_names(graph, node)
    lengths = sorted(set(map(len, known)) - {0}, reverse=True)
    absorbed = []
    for code in rows(node == NONE).tolist():
        pieces = sorted(set(_pieces(names[code], known, lengths)))
        if not pieces:
            node[code] = _before_generated_text(names[code], known)
        elif len(pieces) == 1 and (names[code] in known or graph.attr_of(pieces[0], ORIGINAL_NAMES)):
            node[code] = pieces[0]
        elif len(pieces) > 1 and all(np.isin(graph.outgoing.of(piece), pieces).any() for piece in pieces[:-1]):
            node[code] = pieces.pop()
            absorbed += pieces
    return ints(np.setdiff1d(absorbed, node))


def _collective_kind(name: str) -> str:
    """Reduce ``HcomAllReduce`` and ``hcom_allReduce_`` to one spelling."""
    return re.sub(r"^(hcom|hccl|horovod)_?|_.*$", "", name.lower())


def _collective_nodes(graph: GraphData, taken: Bools) -> dict[tuple[str, str], list[int]]:
    by_kind_and_group = defaultdict(list)
    for node in rows(graph.nodes.engine.equals(engines.HCCL) & ~taken).tolist():
        by_kind_and_group[_collective_kind(graph.nodes.type[node]), str(graph.attr_of(node, "group") or "")].append(
            node
        )
    return by_kind_and_group


def _by_order(graph: GraphData, tasks: Rows, node: Ints, node_by_name: Ints) -> list[str]:
    """Pair collectives by type, group and order within a step. A profile only has a hash of the group's name,
    so groups pair up in order of first appearance, and only if they have the same number of calls."""
    calls: dict[tuple[str, str], list[int]] = defaultdict(list)
    for row in rows((node == NONE) & is_collective(tasks)).tolist():
        parts = _COLLECTIVE_NAME.fullmatch(tasks.name[row])
        stem, group = parts.groups() if parts else (tasks.name[row], "")
        # In a timeline, older releases append only a running index to the node's name.
        code = max(graph.nodes.name.code(stem), graph.nodes.name.code(re.sub(r"_\d+$", "", tasks.name[row])))
        if code != NONE:
            node[row] = node_by_name[code]
        else:
            calls[_collective_kind(stem), group].append(row)
    notes = []
    for (kind, group), members in _collective_nodes(graph, mask_of(node[node != NONE], len(graph))).items():
        candidates = [key for key in calls if key[0] == kind]
        per_step = {key: np.unique(tasks.step[calls[key]], return_counts=True)[1] for key in candidates}
        fitting = [key for key in candidates if (per_step[key] % len(members) == 0).any()]
        if fitting:
            key = min(fitting, key=lambda key: not (per_step[key] == len(members)).any())
            own = ints(calls.pop(key))
            by_step = pd.Series(own).groupby(tasks.step[own])
            whole = by_step.transform("size").to_numpy() % len(members) == 0
            node[own[whole]] = ints(members)[by_step.cumcount().to_numpy()[whole] % len(members)]
        elif candidates:
            notes.append(
                f"The graph has {len(members)} {graph.nodes.type[members[0]]} in group {group!r}, but the profile has "
                f"{per_step[candidates[0]][0]} per step, so they are not joined."
            )
    return notes


def owners(graph: GraphData, tasks: Rows) -> Owners:
    """Join rows that stand in the order in which they ran."""
    name: Text = graph.nodes.name
    node_by_name = first_by(name.codes, arange(len(graph)), len(name.values))
    codes = pd.Index(name.values, dtype=object).get_indexer(pd.Index(tasks.name.values, dtype=object))
    used = mask_of(tasks.name.codes, len(codes))
    node_of_name = ints(np.where(used, lookup(node_by_name, codes), NONE))
    names = np.where(used, tasks.name.values, "").tolist()
    absorbed = filled(0)
    if (used & (node_of_name == NONE)).any():
        _conversions_by_order(graph, tasks, names, node_of_name)
        absorbed = _by_members(graph, names, node_of_name)
    node = node_of_name[tasks.name.codes]
    part = ints(np.where(node == NONE, NONE, tasks.name.codes))
    return Owners(node, part, absorbed, _by_order(graph, tasks, node, node_by_name))
