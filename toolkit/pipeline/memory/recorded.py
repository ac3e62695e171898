"""The layout that a file records."""

import numpy as np

from toolkit.graph.arrays import NONE, arange, filled
from toolkit.pipeline.memory.buffers import aligned, buffers_of
from toolkit.pipeline.memory.feature_map import FeatureMap
from toolkit.pipeline.memory.file_facts import MOST_BYTES, facts_of
from toolkit.pipeline.memory.prediction import predicted_map
from toolkit.schedule.data import Schedule


def has_recorded_layout(schedule: Schedule) -> bool:
    return schedule.is_recorded and bool((facts_of(schedule.graph.source).outputs.offset != NONE).any())


def _read_layout(schedule: Schedule) -> FeatureMap:
    """A dump has no `memory_size`, but its highest address gives the same figure."""
    buffers = buffers_of(schedule)
    graphs = schedule.graph.graphs
    count = len(graphs.name)
    size = np.zeros(count, np.int64)
    np.maximum.at(size, schedule.model[buffers.maker], aligned(buffers.high))
    stated = schedule.graph.source.model_attrs.get("memory_size")
    if isinstance(stated, int) and 0 < stated <= MOST_BYTES:
        size[0] = stated
    size[(schedule.model_of_graph != arange(count)) | graphs.dynamic] = NONE
    return FeatureMap(schedule, size, filled(len(buffers.maker)), np.zeros_like(buffers.bytes), is_recorded=True)


def feature_map_of(schedule: Schedule) -> FeatureMap:
    """Return the file's layout if the plan is recorded and the file has one, and otherwise the prediction."""
    return schedule.derived(_read_layout) if has_recorded_layout(schedule) else predicted_map(schedule)
