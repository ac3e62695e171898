"""A plan's feature map, predicted or recorded, as plain arrays."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from toolkit.graph.arrays import NONE, Array, Bools, Ints, arange, first_by, ints, last_by, rows
from toolkit.graph.gears import gears_of
from toolkit.graph.layout import outermost
from toolkit.pipeline.memory.buffers import CLEANERS, Buffers, Kind, buffers_of
from toolkit.pipeline.memory.lives import NEVER, lives_of
from toolkit.schedule.data import Schedule


def sum_by(keys: Array, values: Array, count: int) -> Array:
    """Add up whole bytes, which floats would round."""
    sums = np.zeros(count, np.int64)
    np.add.at(sums, keys, values)
    return sums


def area_of_graph(schedule: Schedule) -> Ints:
    """Return, per graph, the gear that it belongs to, or else its model. Each has a layout of its own."""
    graph = schedule.graph
    is_gear = np.zeros(len(graph.graphs.name), np.bool_)
    is_gear[list(gears_of(graph).branches.values())] = True
    gear = outermost(graph, is_gear)
    model = schedule.model_of_graph
    return ints(np.where((gear != NONE) & (model[gear] == model), gear, model))


def cleaners_of(schedule: Schedule) -> Ints:
    """Return, per buffer, the node that zeroes it in advance, or NONE."""
    graph = schedule.graph
    buffers = buffers_of(schedule)
    is_cleaner = graph.nodes.type.isin(CLEANERS)
    linked = graph.edges.take(is_cleaner[graph.edges.src])
    first = first_by(graph.nodes.graph[is_cleaner], rows(is_cleaner), len(graph.graphs.name))[graph.nodes.graph]
    cleaner = last_by(linked.dst, linked.src, len(graph))
    cleaner = np.where(cleaner == NONE, first, cleaner)[buffers.maker]
    return ints(np.where(buffers.is_atomic & (cleaner < buffers.maker), cleaner, NONE))


def why_no_size(schedule: Schedule) -> str:
    """Say why the graph has no feature map of a known size, or return ""."""
    if schedule.graph.graphs.dynamic[0]:
        return "The graph is dynamic, so GE takes its memory at run time."
    buffers = buffers_of(schedule)
    is_computed = buffers.kind != Kind.INPUT
    if not schedule.input.has_inferred_shapes or len(buffers.unsized) > np.count_nonzero(is_computed):
        return "The graph does not give the shapes of its tensors."
    return ""


@dataclass(frozen=True, eq=False)
class FeatureMap:
    schedule: Schedule
    model_bytes: Array
    """Per graph that owns a static model, its size; NONE for other graphs."""
    block: Ints
    """Per buffer, the outermost block that holds it; NONE in an estimate and in a recorded layout."""
    charge: Array
    """Per buffer, its share of the predicted size. A block is charged to its earliest largest buffer."""
    is_recorded: bool = False
    is_estimate: bool = False

    @property
    def buffers(self) -> Buffers:
        return buffers_of(self.schedule)

    @property
    def total_bytes(self) -> int | None:
        if not self.is_recorded and why_no_size(self.schedule):
            return None
        return None if self.model_bytes[0] == NONE else int(self.model_bytes[0])

    @property
    def source(self) -> str:
        return "recorded" if self.is_recorded else "estimated" if self.is_estimate else "predicted"

    def times(self, other: FeatureMap) -> float:
        """Return this size over the other's. It is NaN if one has no size, or if only one is an estimate."""
        if self.total_bytes is None or not other.total_bytes or self.is_estimate != other.is_estimate:
            return math.nan
        return self.total_bytes / other.total_bytes

    @cached_property
    def _model_span(self) -> tuple[Ints, Ints]:
        """Per buffer, the first and the last node of its model."""
        model = self.schedule.model
        count = len(self.model_bytes)
        own = model[self.buffers.maker]
        return first_by(model, arange(len(model)), count)[own], last_by(model, arange(len(model)), count)[own]

    @cached_property
    def begin(self) -> Ints:
        """Per buffer, its first writer. An input is there from the start."""
        buffers = self.buffers
        writer = first_by(buffers.parts.buffer, buffers.parts.node, len(buffers.maker))
        begin = buffers.maker
        for earlier in (writer, cleaners_of(self.schedule)):
            begin = np.where(earlier == NONE, begin, np.minimum(earlier, begin))
        return ints(np.where(buffers.kind == Kind.INPUT, self._model_span[0], begin))

    @cached_property
    def needed_until(self) -> Ints:
        """Per buffer, its last reader. An output stays to the end."""
        buffers = self.buffers
        last = np.maximum(last_by(buffers.reads.buffer, buffers.reads.node, len(buffers.maker)), buffers.maker)
        return ints(np.where(buffers.is_model_output, self._model_span[1], last))

    @cached_property
    def never_ends(self) -> Bools:
        if self.is_recorded:
            return np.zeros(len(self.block), np.bool_)
        return lives_of(self.schedule).end == NEVER

    @cached_property
    def end(self) -> Ints:
        """Per buffer, the last node at which it is alive. In a prediction, readers on other streams prolong that."""
        if self.is_recorded:
            return self.needed_until
        schedule = self.schedule
        area = schedule.derived(area_of_graph)[schedule.graph.nodes.graph]
        area_end = last_by(area, arange(len(area)), len(self.model_bytes))[area[self.buffers.maker]]
        return ints(np.maximum(np.where(self.never_ends, area_end, lives_of(schedule).end), self.needed_until))

    def _bytes_until(self, end: Ints) -> Array:
        count = len(self.schedule.graph) + 1
        size = self.buffers.bytes
        return np.cumsum(sum_by(self.begin, size, count) - sum_by(end + 1, size, count))[:-1]

    @cached_property
    def live_bytes(self) -> Array:
        """Per node, the bytes that are alive there."""
        return self._bytes_until(self.end)

    @cached_property
    def needed_bytes(self) -> Array:
        """Per node, the bytes that would be alive if each buffer ended at its last reader."""
        return self._bytes_until(self.needed_until)

    @cached_property
    def peak(self) -> int:
        """The first node with the most live bytes, or NONE."""
        return int(self.live_bytes.argmax()) if len(self.block) else NONE

    def alive_at(self, node: int) -> Bools:
        return (self.begin <= node) & (node <= self.end)
