"""Turning columns of codes into the columns of a DataFrame."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd

from toolkit.graph.arrays import NONE, Array, Ints, Objects
from toolkit.graph.column import Column, objects
from toolkit.graph.data import GraphData
from toolkit.graph.modules.lines import parse_source_line
from toolkit.graph.modules.tree import ROOT, ModuleTree


def frame(columns: Mapping[str, Any]) -> pd.DataFrame:
    """Build a frame that owns its data. Text stays plain Python strings, with None for none."""
    index = pd.RangeIndex(len(next(iter(columns.values()))))
    # An explicit dtype stops pandas from scanning and converting every string.
    series = {
        name: pd.Series(values, index, dtype=object, copy=False) if _is_text(values) else values.copy()
        for name, values in columns.items()
    }
    return pd.DataFrame(series, index, copy=False)


def _is_text(values: Any) -> bool:
    return getattr(values, "dtype", None) == "object"


def optional(numbers: Array) -> pd.arrays.IntegerArray:
    """Show negative numbers as ``<NA>``."""
    return pd.arrays.IntegerArray(numbers.astype("int64"), numbers < 0)


def rule_names(codes: Array, rules: type[IntEnum]) -> Objects:
    return objects([rule.name.lower() for rule in rules]).take(codes)


def graph_names(graph: GraphData, graphs: Array) -> Objects:
    return Column(graphs, objects(graph.graphs.name)).decode()


def module_paths(tree: ModuleTree, modules: Ints) -> Objects:
    """Return None for the model itself."""
    paths = tree.path[modules]
    paths[modules == ROOT] = None
    return paths


def source_columns(source_lines: Column) -> dict[str, Any]:
    lines = Column(source_lines.codes, objects([parse_source_line(value) for value in source_lines.values]))
    return {
        "file": lines.map(lambda source: source and source.file, None, object),
        "line": optional(lines.map(lambda source: source.line if source else NONE, NONE, np.int32)),
    }
