"""When each buffer begins, and when GE knows that nothing reads it any more.

GE assigns memory before it makes any event, so only logical streams, edges and the node order count here.
In GE: BlockMemAssigner::GetDiffStreamEdgeLife and GetNodeMaxLife.
"""

from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import NONE, Bools, Ints, filled, first_by, ints, last_by, lookup, rows
from toolkit.graph.engines import GE_LOCAL
from toolkit.graph.happens_before import latest_before
from toolkit.pipeline.memory.buffers import CLEANERS, Buffers, buffers_of
from toolkit.pipeline.memory.detours import find_detours
from toolkit.schedule.data import Schedule

NEVER = int(np.iinfo(np.int32).max) - 1


class Crossings(NamedTuple):
    """The edges from which GE learns that one stream has waited for another."""

    stream: Ints
    """Per node, its logical stream under an id that no other model uses. A node without one counts as on the first."""
    src: Ints
    dst: Ints

    def first_after(self, nodes: Ints, other_stream: Ints) -> Ints:
        """Return, for each node, the first node of another stream that waits for it, or NEVER."""
        last = len(self.stream) - 1
        mirrored = latest_before(self.stream[::-1], last - self.dst, last - self.src, last - nodes, other_stream)
        return ints(np.where(mirrored == NONE, NEVER, last - mirrored))


class Lives(NamedTuple):
    """One row per buffer. Times are node ids."""

    home: Ints
    """The stream of its maker, as in `Crossings`."""
    begin: Ints
    end: Ints
    """NEVER if a reader is on a stream for which the home stream never waits afterwards."""
    last_reader: Ints
    """NONE if nothing reads it."""
    keeper: Ints
    """The reader that sets its end, or NONE."""
    left_on: Ints
    """The one stream of all its readers, if it never ends or starts a long detour. Otherwise NONE."""
    comes_back: Bools
    """Later buffers of its home stream may take its block."""


def find_crossings(schedule: Schedule) -> Crossings:
    graph = schedule.graph
    has_stream = schedule.global_stream != NONE
    first_stream = schedule.stream_base[schedule.model] + schedule.model  # a model may have no stream at all
    stream = ints(first_stream + schedule.derived(find_detours).stream)
    tells = has_stream & ~graph.nodes.engine.equals(GE_LOCAL) & ~graph.nodes.type.isin(CLEANERS) & ~schedule.is_dynamic
    src, dst = graph.edges.src, graph.edges.dst
    crosses = tells[src] & has_stream[dst] & (stream[src] != stream[dst]) & (src < dst)
    return Crossings(stream, src[crosses], dst[crosses])


def _begins(buffers: Buffers, crossings: Crossings, home: Ints) -> Ints:
    """A part that is written on another stream takes the buffer from the last home node that it has waited for."""
    buffer, node, _ = buffers.parts
    start = node.copy()
    away = rows(crossings.stream[node] != home[buffer])
    start[away] = np.maximum(latest_before(*crossings, node[away], home[buffer[away]]), 1)
    begin = buffers.maker.copy()
    np.minimum.at(begin, buffer, start)
    return begin


def find_lives(schedule: Schedule) -> Lives:
    buffers = buffers_of(schedule)
    crossings = schedule.derived(find_crossings)
    count = len(buffers.maker)
    home = crossings.stream[buffers.maker]
    buffer, reader, _ = buffers.reads
    stream = crossings.stream[reader]
    over = reader.copy()
    away = rows((stream != home[buffer]) & buffers.is_shared[buffer])
    over[away] = crossings.first_after(reader[away], home[buffer[away]])
    end = np.maximum(last_by(buffer, over, count), buffers.maker)
    is_last = over == end[buffer]
    only_stream = first_by(buffer, stream, count)
    last_writer = last_by(buffers.writes.buffer, buffers.writes.node, count)
    is_lent = schedule.derived(find_detours).starts_long_one[last_writer]
    is_left = ((end == NEVER) | is_lent) & (only_stream == last_by(buffer, stream, count))
    return Lives(
        home,
        _begins(buffers, crossings, home),
        end,
        last_by(buffer, reader, count),
        last_by(buffer[is_last], reader[is_last], count),
        ints(np.where(is_left, only_stream, NONE)),
        (end != NEVER) & ~is_lent,
    )


def lives_of(schedule: Schedule) -> Lives:
    return schedule.derived(find_lives)


def freed_too_early(schedule: Schedule) -> Ints:
    """Return, for each node that makes GE refuse its own layout, the buffer that is the cause.

    The outputs of a `continuous_output` node are one block, which GE frees with output 0. Its checker then fails
    if another of them never ends. In GE: BlockMemAssigner::ApplyContinuousMemory, and GraphMemoryAssigner's check.
    """
    graph = schedule.graph
    is_continuous = graph.flag("continuous_output")
    if not (is_continuous & (graph.nodes.output_count > 1)).any():
        return filled(0)
    buffers = buffers_of(schedule)
    is_open = lives_of(schedule).end == NEVER
    together = is_continuous[buffers.maker] & ~buffers.is_workspace & buffers.is_shared
    freed = buffers.maker[together & (buffers.port == 0) & ~is_open]
    held = rows(together & is_open)
    cause = lookup(first_by(buffers.maker[held], held, len(graph)), freed)
    return cause[cause != NONE]
