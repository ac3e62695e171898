"""Which node of one plan is which node of another."""

from collections import Counter

import numpy as np
import pandas as pd

from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Array, Bools, Ints, filled, first_by, lookup, mask_of, rows
from toolkit.graph.attributes import ORIGINAL_NAMES
from toolkit.graph.column import objects
from toolkit.graph.data import GraphData
from toolkit.schedule.data import Schedule

_INSERTED_TYPES = ("Cast", "TransData", "CacheUpdate", "AtomicAddrClean", "MemSet")
_LONGEST_RUN_OF_CONVERSIONS = 4


def is_prepared_otherwise(a: Schedule, b: Schedule) -> bool:
    """Tell whether two plans of one input differ in what is folded, fused or inserted."""
    if a.preparation is None or b.preparation is None:
        return a.preparation is not b.preparation
    alike = np.array_equal(a.preparation.first_member, b.preparation.first_member)
    return not (alike and np.array_equal(a.preparation.inserted.reader, b.preparation.inserted.reader))


def _unpaired(twin: Ints, count: int) -> tuple[Bools, Bools]:
    return twin == NONE, ~mask_of(twin[twin != NONE], count)


def _pair_by_key(twin: Ints, left: Ints, keys_a: Array, right: Ints, keys_b: Array) -> None:
    """Pair the nodes whose key occurs once on each side."""
    wanted = pd.Index(keys_a, dtype=keys_a.dtype)
    offered = pd.Index(keys_b, dtype=keys_b.dtype)
    only_one = ~offered.duplicated(keep=False)
    matched = lookup(right[only_one], offered[only_one].get_indexer(wanted))
    twin[left] = np.where(wanted.duplicated(keep=False), NONE, matched)


def members(schedule: Schedule, node: int, gear_suffix: str) -> list[str]:
    return [name.removesuffix(gear_suffix) for name in schedule.member_names(node)]


def _bare_names(graph: GraphData, gear_suffix: str) -> Array:
    names = graph.nodes.name.decode()
    return objects([name.removesuffix(gear_suffix) for name in names.tolist()]) if gear_suffix else names


def _pair_by_members(a: Schedule, b: Schedule, twin: Ints, left: Ints, right: Ints, gear_suffix: str) -> None:
    """Kernels that share the most original operators pair up first."""
    owner = {name: node for node in right.tolist() for name in members(b, node, gear_suffix)}
    shared = Counter(
        (node, owner[name]) for node in left.tolist() for name in members(a, node, gear_suffix) if name in owner
    )
    taken = set()
    for (node, other), _ in shared.most_common():
        if twin[node] == NONE and other not in taken:
            twin[node] = other
            taken.add(other)


def _is_conversion(graph: GraphData) -> Bools:
    """Mark the nodes that GE has inserted, or is predicted to. Their names hold a counter and say nothing."""
    is_inserted = graph.nodes.type.isin(_INSERTED_TYPES) & ~graph.flag(ORIGINAL_NAMES)
    named = rows(is_inserted & ~graph.has(ORIGINAL_NAMES))
    is_inserted[named] = [name.startswith(("trans_", "atomic_")) for name in graph.nodes.name.take(named).decode()]
    return is_inserted


def _neighbour_keys(graph: GraphData, nodes: Ints, known_as: Ints, by_reader: bool) -> Array:
    """Describe each node by its type and its first producer or reader, as the second plan numbers them."""
    edges = graph.edges.take(~graph.edges.is_control)
    own, other, port = (edges.src, edges.dst, edges.slot) if by_reader else (edges.dst, edges.src, edges.port)
    usable = rows(known_as[other] != NONE)
    usable = usable[np.argsort(known_as[other[usable]], kind="stable")]
    edge = lookup(usable, first_by(own[usable], np.arange(len(usable)), len(graph))[nodes])
    kinds = graph.nodes.type.take(nodes).map(lambda kind: (*_INSERTED_TYPES, kind).index(kind), 0, np.int64)
    keys = (
        (lookup(known_as[other], edge).astype(np.int64) << 32) + (lookup(port, edge, 0).astype(np.int64) << 3) + kinds
    )
    has_neighbours = mask_of(np.append(edges.src, edges.dst), len(graph))[nodes]
    return np.where(edge != NONE, keys, np.where(has_neighbours, NONE, -2))


def _pair_by_neighbours(a: GraphData, b: GraphData, twin: Ints, marked: tuple[Bools, Bools], by_reader: bool) -> None:
    open_a, open_b = _unpaired(twin, len(b))
    left = rows(open_a & marked[0])
    right = rows(open_b & marked[1])
    if not len(left) or not len(right):
        return
    keys_a = _neighbour_keys(a, left, twin, by_reader)
    keys_b = _neighbour_keys(b, right, np.where(open_b, NONE, np.arange(len(b))), by_reader)
    _pair_by_key(twin, left[keys_a != NONE], keys_a[keys_a != NONE], right[keys_b != NONE], keys_b[keys_b != NONE])


def counterparts(a: Schedule, b: Schedule, gear_suffix: str = "") -> Ints:
    """Return, per node of `a`, the same node in `b`, or NONE.

    Nodes pair by their place in a shared input, then by name, then by their original operators. Conversions and
    constants, which GE names by a counter, pair by their neighbours. Names are compared without `gear_suffix`.
    """
    count = len(b.graph)
    twin = b.graph.nodes_from(a.graph.nodes.origin) if a.input is b.input else filled(len(a.graph))
    if (twin != NONE).all():
        return twin
    is_alike = a.input is b.input and not is_prepared_otherwise(a, b)
    conversions = _is_conversion(a.graph), _is_conversion(b.graph)
    trusts_counter = is_alike or (a.preparation is None and b.preparation is None)
    is_named_a, is_named_b = (~marked | trusts_counter for marked in conversions)
    for names_a, names_b in (
        (a.names.shown, b.names.shown),
        (_bare_names(a.graph, gear_suffix), _bare_names(b.graph, gear_suffix)),
    ):
        open_a, open_b = _unpaired(twin, count)
        left = rows(open_a & is_named_a)
        right = rows(open_b & is_named_b)
        _pair_by_key(twin, left, names_a[left], right, names_b[right])
    if is_alike:
        return twin

    open_a, open_b = _unpaired(twin, count)
    constants = a.graph.nodes.type.isin(optypes.CONST), b.graph.nodes.type.isin(optypes.CONST)
    _pair_by_members(a, b, twin, rows(open_a & ~constants[0]), rows(open_b & ~constants[1]), gear_suffix)
    for _ in range(_LONGEST_RUN_OF_CONVERSIONS):
        _pair_by_neighbours(a.graph, b.graph, twin, conversions, by_reader=False)
        _pair_by_neighbours(a.graph, b.graph, twin, conversions, by_reader=True)
    _pair_by_neighbours(a.graph, b.graph, twin, constants, by_reader=True)
    return twin
