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


class Owners(NamedTuple):
    node: Ints
    """Per row, its node or NONE."""
    part: Ints
    """Per row, which of its node's kernels it is. The kernels of one node add up."""
    absorbed: Ints
    """Nodes that ran inside another node's kernel."""
    notes: list[str]


def _by_original_name(graph: GraphData, names: list[str], node: Ints) -> None:
    """The graph was fused and the profile was not: a fused node takes the rows of its original operators."""
    originals = graph.attr(ORIGINAL_NAMES)
    unmatched = rows(originals.present & ~mask_of(node[node != NONE], len(graph))).tolist()
    owner = {name: fused for fused in reversed(unmatched) for name in originals[fused]}
    for code in rows(node == NONE).tolist() if owner else ():
        node[code] = owner.get(names[code], NONE)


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


def _by_joined_name(graph: GraphData, names: list[str], node: Ints) -> Ints:
    """The profile was fused and the graph was not: GE names a fused kernel by joining its operators' names.

    The last of them takes the kernel. Return the others.
    """
    codes = rows(node == NONE).tolist()
    absorbed = []
    unmatched = rows(~mask_of(node[node != NONE], len(graph)) & ~graph.is_input)
    known = dict(zip(graph.nodes.name.take(unmatched).decode(), unmatched.tolist(), strict=True)) if codes else {}
    lengths = sorted(set(map(len, known)) - {0}, reverse=True)
    for code in codes:
        pieces = sorted(set(_pieces(names[code], known, lengths)))
        if len(pieces) > 1 and all(np.isin(graph.outgoing.of(piece), pieces).any() for piece in pieces[:-1]):
            node[code] = pieces.pop()
            absorbed += pieces
    return ints(absorbed)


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
        if (code := graph.nodes.name.code(stem)) != NONE:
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
        _by_original_name(graph, names, node_of_name)
        absorbed = _by_joined_name(graph, names, node_of_name)
    node = node_of_name[tasks.name.codes]
    part = ints(np.where(node == NONE, NONE, tasks.name.codes))
    return Owners(node, part, absorbed, _by_order(graph, tasks, node, node_by_name))
