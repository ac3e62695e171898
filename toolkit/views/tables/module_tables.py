"""Tables with a row per module pattern."""

import numpy as np
import pandas as pd

from toolkit.analysis.simulate.simulation import Simulation
from toolkit.graph.arrays import NONE, Array, Bools, Ints, classes, lookup, rows
from toolkit.graph.column import objects
from toolkit.graph.data import GraphData
from toolkit.graph.gears import gears_of
from toolkit.graph.modules.tree import ROOT, ModuleTree, is_operator, modules_of
from toolkit.graph.names import NodeNames
from toolkit.pipeline.memory.buffers import Kind
from toolkit.pipeline.memory.recorded import feature_map_of
from toolkit.schedule.data import Schedule
from toolkit.views.cells import frame


def by_pattern(tree: ModuleTree, module: Ints, figure: Array | None = None) -> Array:
    """Add up a figure, or count, in and below the modules of each pattern."""
    return np.bincount(tree.pattern, tree.totals(np.bincount(module, figure, len(tree))), len(tree.patterns))


def _outside_later_gears(graph: GraphData) -> Bools:
    return ~np.isin(graph.nodes.graph, list(gears_of(graph).branches.values())[1:])


def _by_module(tree: ModuleTree, is_listed: Bools, columns: dict[str, Array]) -> pd.DataFrame:
    listed = rows(is_listed[ROOT + 1 :]) + ROOT + 1
    every = {"module": tree.patterns, "repeats": np.bincount(tree.pattern), **columns}
    return frame({name: column[listed] for name, column in every.items()})


def _classes_by_pattern(tree: ModuleTree) -> Array:
    """The repeats may have several classes, as the dense and the sparse layers of a model do."""
    names: list[dict[str, None]] = [{} for _ in tree.patterns]
    for pattern, python_class in zip(tree.pattern.tolist(), tree.python_class, strict=True):
        if python_class:
            names[pattern][python_class] = None
    return objects([", ".join(each) or None for each in names])


def graph_modules(names: NodeNames) -> pd.DataFrame:
    graph = names.graph
    tree = modules_of(graph)
    total = by_pattern(tree, tree.of_node[is_operator(graph) & _outside_later_gears(graph)]).astype(np.int64)
    columns = {
        "operators": np.rint(total / np.bincount(tree.pattern)).astype(np.int64),
        "all_operators": total,
        "python_class": _classes_by_pattern(tree),
    }
    return _by_module(tree, total > 0, columns)


def _stream_counts(tree: ModuleTree, module: Ints, stream: Ints) -> Array:
    """Count the different streams in and below the modules of each pattern."""
    outer_pattern = lookup(tree.pattern, tree.parent[tree.first_of_pattern])
    pattern = tree.pattern[module]
    levels = []
    while len(pattern):
        first = classes(pattern, stream).first
        levels.append((pattern[first], stream[first]))
        inner = first[pattern[first] != ROOT]
        pattern, stream = outer_pattern[pattern[inner]], stream[inner]
    if not levels:
        return np.zeros(len(tree.patterns), np.int64)
    pattern, stream = map(np.concatenate, zip(*levels, strict=True))
    return np.bincount(pattern[classes(pattern, stream).first], minlength=len(tree.patterns))


def plan_modules(schedule: Schedule) -> pd.DataFrame:
    tree, module = schedule.modules, schedule.module
    runs = is_operator(schedule.graph)
    placed = runs & (schedule.global_stream != NONE)
    receivers = schedule.events.receiver
    layout = feature_map_of(schedule)
    is_computed = layout.buffers.kind != Kind.INPUT
    makers = module[layout.buffers.maker]
    sizes = layout.buffers.bytes * is_computed
    figures = {
        "operators": by_pattern(tree, module[runs]),
        "streams": _stream_counts(tree, module[placed], schedule.global_stream[placed]),
        "events": by_pattern(tree, module[receivers[receivers != NONE]]),
        "bytes": by_pattern(tree, makers, sizes),
        "peak_bytes": by_pattern(tree, makers, sizes * layout.alive_at(layout.peak)),
    }
    whole = {name: np.minimum(figure, 2.0**62).astype(np.int64) for name, figure in figures.items()}
    return _by_module(tree, whole["operators"] > 0, whole)


def run_modules(run: Simulation) -> pd.DataFrame:
    tree = run.schedule.modules
    bars = run.bars
    module = run.schedule.module[bars.node]
    duration = bars.finish_ns - bars.start_ns
    busy_us = by_pattern(tree, module, duration) / 1000
    columns = {
        "busy_us": busy_us,
        "share": busy_us / (busy_us[ROOT] or 1),
        "repeat_us": busy_us / np.bincount(tree.pattern),
        "critical_us": by_pattern(tree, module, duration * bars.critical) / 1000,
        "wait_us": by_pattern(tree, module, run.wait_ns[run.working]) / 1000,
    }
    return _by_module(tree, busy_us > 0, columns)
