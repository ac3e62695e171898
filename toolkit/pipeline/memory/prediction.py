"""The size that GE's assigner gives a plan. It reads no recorded offset or total. In GE: HybridMemAssigner::Assign."""

from typing import NamedTuple

import numpy as np

from toolkit.graph.arrays import NONE, Array, Bools, Ints, arange, classes, filled, ints, mask_of, rows, run_starts
from toolkit.graph.happens_before import clock_table
from toolkit.pipeline.memory.blocks import Turns, fill_blocks, turns_of
from toolkit.pipeline.memory.buffers import buffers_of
from toolkit.pipeline.memory.detours import find_detours
from toolkit.pipeline.memory.feature_map import FeatureMap, area_of_graph, sum_by
from toolkit.pipeline.memory.lives import find_crossings, lives_of
from toolkit.pipeline.memory.nesting import Tenants, nest
from toolkit.schedule.data import Schedule

STEP_BUDGET = 10_000_000
"""Nesting takes quadratic time, in GE too. Past this many steps the size is estimated."""
_MOST_CLOCKS = 20_000_000
_OLDEST_FIRST = "_mem_release_first_reuse_first"


class _Layout(NamedTuple):
    """One row per shared buffer."""

    block: Ints
    charge: Array


def _first_largest(group: Array, value: Array) -> Ints:
    """Return, for each group, its first row with the largest value."""
    order = np.lexsort((-value, group))
    return ints(order[run_starts(group[order])])


def _charged(block: Ints, size: Array, extent: Array) -> _Layout:
    return _Layout(block, np.where(mask_of(_first_largest(block, size), len(block)), extent, 0))


def _tenants(schedule: Schedule, turns: Turns) -> Tenants | None:
    """Return None if the plan has too many streams for a table of what each buffer knows of each."""
    lives = lives_of(schedule)
    crossings = schedule.derived(find_crossings)
    column = ints(np.where(schedule.is_dynamic, 0, schedule.derived(find_detours).stream))
    points = min(len(column), len(turns.buffer) + 2 * len(crossings.src))
    if points * (int(column.max()) + 1) > _MOST_CLOCKS:
        return None
    seen = clock_table(*crossings, column, turns.begin)
    seen[crossings.stream[turns.begin] != lives.home[turns.buffer]] = NONE
    last_reader = lives.last_reader[turns.buffer]
    left_on = np.where(lives.left_on[turns.buffer] == NONE, NONE, column[last_reader])
    comes_back = lives.comes_back[turns.buffer]
    return Tenants(column[turns.maker], turns.begin, turns.end, ints(left_on), last_reader, comes_back, seen)


def _exact(schedule: Schedule, turns: Turns, size: Array, area: Ints) -> _Layout | None:
    """GE tries blocks of one size each, which it nests, and blocks for all sizes. It keeps the smaller layout."""
    home = lives_of(schedule).home[turns.buffer]
    oldest_first = bool(schedule.graph.graphs.flag(_OLDEST_FIRST).any())
    size_class = ints(np.unique(size, return_inverse=True)[1])
    by_size = fill_blocks(turns, (area, home, size_class), oldest_first, STEP_BUDGET)
    mixed = fill_blocks(turns, (area, home), oldest_first, STEP_BUDGET)
    tenants = _tenants(schedule, turns)
    if by_size is None or mixed is None or tenants is None:
        return None
    nested = nest(tenants, by_size, size, area, STEP_BUDGET)
    if nested is None:
        return None
    first_try = _charged(nested[0], size, nested[1])
    second_try = _charged(mixed, size, size)
    saved = sum_by(area, first_try.charge - second_try.charge, int(area.max()) + 1)
    is_second = saved[area] > 0
    block = np.where(is_second, second_try.block + len(size), first_try.block)
    return _Layout(ints(block), np.where(is_second, second_try.charge, first_try.charge))


def _estimated(schedule: Schedule, turns: Turns, size: Array, area: Ints) -> _Layout:
    """Each stream needs the peak of the buffers that are at home there."""
    stream = classes(area, lives_of(schedule).home[turns.buffer]).of_row
    streams = np.concatenate([stream, stream])
    time = np.concatenate([turns.end + 1, turns.begin])
    order = np.lexsort((time, streams))
    level = np.cumsum(np.concatenate([-size, size])[order])
    peak = time[order][_first_largest(streams[order], level)][stream]
    return _Layout(filled(len(size)), np.where((turns.begin <= peak) & (peak <= turns.end), size, 0))


def _in_largest_gear(schedule: Schedule, area: Ints, charge: Array) -> Bools:
    """Only one gear runs at a time, so GE puts the others into the memory of the largest."""
    model = schedule.model_of_graph
    gears = np.unique(area[area != model[area]])
    largest = gears[_first_largest(model[gears], sum_by(area, charge, len(model))[gears])]
    return (area == model[area]) | np.isin(area, largest)


def _predict(schedule: Schedule) -> FeatureMap:
    buffers = buffers_of(schedule)
    graphs = schedule.graph.graphs
    area = schedule.derived(area_of_graph)[schedule.graph.nodes.graph[buffers.maker]]
    area = ints(np.where(buffers.is_model_output, schedule.model[buffers.maker], area))
    block = arange(len(area)) + 2 * len(area)
    charge = buffers.bytes.copy()
    shared = rows(buffers.is_shared)
    is_estimate = False
    if len(shared):
        problem = schedule, turns_of(buffers, lives_of(schedule)), buffers.bytes[shared], area[shared]
        layout = _exact(*problem)
        is_estimate = layout is None
        block[shared], charge[shared] = layout or _estimated(*problem)
    charge[~_in_largest_gear(schedule, area, charge)] = 0
    is_model = (schedule.model_of_graph == arange(len(graphs.name))) & ~graphs.dynamic
    model_bytes = np.where(is_model, sum_by(schedule.model[buffers.maker], charge, len(is_model)), NONE)
    block = filled(len(block)) if is_estimate else classes(block).of_row
    return FeatureMap(schedule, model_bytes, block, charge, is_estimate=is_estimate)


def predicted_map(schedule: Schedule) -> FeatureMap:
    """Apply GE's rules to the plan's streams and order, also if the plan is a recorded one."""
    return schedule.derived(_predict)
