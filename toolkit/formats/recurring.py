"""Most of what describes a node recurs on many nodes, so readers and writers handle each distinct value once."""

import pickle
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain, count, pairwise
from typing import Any

import numpy as np
import pandas as pd

from toolkit.graph.arrays import (
    NONE,
    Array,
    Groups,
    Ints,
    arange,
    classes,
    ints,
    lookup,
    offsets,
    rows,
)
from toolkit.graph.column import Column, objects
from toolkit.graph.data import GraphData
from toolkit.graph.source import DetailStore, NodeDetails


class RecurringStore(DetailStore):
    """A store that can tell which nodes have the same details without decoding them."""

    def kinds(self) -> Ints:
        """Return, by origin, a small number that only nodes with the same details share."""
        raise NotImplementedError


def by_key(values: Sequence[Any], keys: Iterable[Hashable]) -> Column:
    """Keep the first of the values that share a key."""
    first_row: dict[Hashable, int] = {}
    first_rows = np.fromiter(map(first_row.setdefault, keys, count()), np.int32, len(values))
    codes = offsets(first_rows == arange(len(values)))[first_rows]
    return Column(codes, objects(list(map(values.__getitem__, first_row.values()))))


def by_identity(values: Sequence[Any]) -> Column:
    codes, _ = pd.factorize(np.fromiter(map(id, values), np.int64, len(values)))
    first_rows = rows(codes > np.maximum.accumulate(np.append(NONE, codes[:-1])))
    return Column(ints(codes), objects(list(map(values.__getitem__, first_rows.tolist()))))


def by_content(values: Sequence[Any]) -> Column:
    """Unlike ==, this works on lists and dicts, and tells 1 from 1.0 and from True."""
    distinct = by_identity(values)
    candidates = distinct.values.tolist()
    try:
        keys = list(map(pickle.dumps, candidates))
    except (pickle.PicklingError, TypeError, AttributeError, RecursionError):  # the caller will refuse that value
        return distinct
    return by_key(candidates, keys).take(distinct.codes)


def by_number(numbers: Array) -> Column:
    values, codes = np.unique(numbers, return_inverse=True)
    return Column(ints(codes), objects(values.tolist()))


def converted(column: Column, convert: Callable[[Any], Any]) -> Column:
    return Column(column.codes, objects(list(map(convert, column.values.tolist()))))


def combined(convert: Callable[..., Any], *columns: Column) -> Column:
    """Call `convert` once for each combination of values that a row has. An absent value is None."""
    of_row, first = classes(*(column.codes for column in columns))
    return Column(of_row, objects(list(map(convert, *(column.take(first).decode().tolist() for column in columns)))))


def flattened(lists: Column) -> tuple[Ints, Column]:
    """Turn a list per row into a row per item. Return the old row of each item as well."""
    start = offsets(ints(list(map(len, lists.values))))
    owners, items = Groups(start, arange(start[-1])).of_each(lists.codes)
    return owners, Column(items, objects(list(chain.from_iterable(lists.values))))


def runs(items: Sequence[Any], start: Array) -> list[Any]:
    """Cut the items into `items[start[i]:start[i + 1]]`."""
    return [items[first:end] for first, end in pairwise(start.tolist())]


def grouped(items: Column, start: Array) -> Column:
    """Turn a row per item into a tuple per run of items."""
    codes = runs(ints(items.codes).tobytes(), 4 * start.astype(np.int64))
    values = [*items.values.tolist(), None]  # NONE picks the last
    return converted(by_key(codes, codes), lambda run: tuple(map(values.__getitem__, memoryview(run).cast("i"))))


def details_of(graph: GraphData, nodes: Array) -> Column:
    """Return the `NodeDetails` of these nodes."""
    store = graph.source.details
    kinds = store.kinds() if isinstance(store, RecurringStore) else _kinds_of_listed(store)
    keys = [lookup(kinds, graph.nodes.origin), *(column.codes for column in graph.nodes.attrs.values())]
    of_row, first = classes(*(key[nodes] for key in keys))
    return Column(of_row, objects(list(map(graph.details, nodes[first].tolist()))))


def _kinds_of_listed(store: Sequence[NodeDetails]) -> Ints:
    return by_identity(store).codes if isinstance(store, list) else arange(len(store))
