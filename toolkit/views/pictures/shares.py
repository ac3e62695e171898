"""How much of the time or of the memory falls to each node."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from toolkit.analysis.simulate.simulation import Simulation
from toolkit.graph.arrays import NONE, Floats, Ints, first_by
from toolkit.pipeline.memory.recorded import feature_map_of
from toolkit.views.text_block import time_text
from toolkit.words import size_text


class Shares(NamedTuple):
    of_node: Floats
    """They add up to 1, or are all 0."""
    total: float
    write: Callable[[float], str]
    meaning: str

    def of(self, nodes: Ints | int) -> float:
        return float(self.of_node[nodes].sum())

    def amount(self, nodes: Ints | int) -> str:
        return self.write(self.of(nodes) * self.total)


def _shares(amounts: Floats, write: Callable[[float], str], meaning: str) -> Shares:
    total = float(amounts.sum())
    return Shares(amounts / (total or 1), total, write, meaning)


def of_time(run: Simulation) -> Shares:
    tasks = run.working
    ns = np.bincount(run.tasks.node[tasks], (run.clock.finish - run.clock.start)[tasks], len(run.schedule.graph))
    return _shares(ns / 1e3, time_text, "the simulated time of all operators")


def of_memory(run: Simulation) -> Shares:
    """A buffer counts for the node that makes it. An input or a weight counts for its first reader."""
    layout = feature_map_of(run.schedule)
    size = np.zeros(len(run.schedule.graph))
    if layout.peak != NONE:
        graph = run.schedule.graph
        maker = layout.buffers.maker
        reader = first_by(graph.edges.src, graph.edges.dst, len(graph))[maker]
        owner = np.where(graph.is_input[maker] & (reader != NONE), reader, maker)
        np.add.at(size, owner, layout.buffers.bytes * layout.alive_at(layout.peak))
    return _shares(size, size_text, "the bytes that are alive at the peak")


MEASURES = {"time": of_time, "memory": of_memory}


def percent(share: float) -> str:
    """
    >>> [percent(share) for share in (0, 0.0001, 0.016, 0.25, 0.998, 1)]
    ['0%', '<0.1%', '1.6%', '25%', '99.8%', '100%']
    """
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.99 < share < 0.9995 else f"{share:.0%}"
