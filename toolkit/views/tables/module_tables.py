"""Tables with a row per module pattern."""

from typing import Any

import numpy as np
import pandas as pd

from toolkit.graph.arrays import NONE, Array, Bools, Ints, Objects
from toolkit.graph.column import Column, objects
from toolkit.graph.data import GraphData
from toolkit.graph.gears import gears_of
from toolkit.graph.modules.lines import parse_source_line
from toolkit.graph.modules.tree import ROOT, ModuleTree, is_operator, modules_of
from toolkit.graph.names import NodeNames
from toolkit.views.cells import frame, optional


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


def by_pattern(tree: ModuleTree, module: Ints, figure: Array | None = None) -> Array:
    """Add up a figure, or count, in and below the modules of each pattern."""
    return np.bincount(tree.pattern, tree.totals(np.bincount(module, figure, len(tree))), len(tree.patterns))


def _outside_later_gears(graph: GraphData) -> Bools:
    return ~np.isin(graph.nodes.graph, list(gears_of(graph).branches.values())[1:])


def graph_modules(names: NodeNames) -> pd.DataFrame:
    graph = names.graph
    tree = modules_of(graph)
    repeats = np.bincount(tree.pattern)
    total = by_pattern(tree, tree.of_node[is_operator(graph) & _outside_later_gears(graph)]).astype(np.int64)
    columns = {
        "module": tree.patterns,
        "repeats": repeats,
        "operators": np.rint(total / repeats).astype(np.int64),
        "all_operators": total,
        "python_class": tree.python_class[tree.first_of_pattern],
    }
    return frame({name: column[ROOT + 1 :][total[ROOT + 1 :] > 0] for name, column in columns.items()})
