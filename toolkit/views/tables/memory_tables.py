"""The tables of a plan's feature map."""

from typing import Any

import numpy as np
import pandas as pd

from toolkit.analysis.compare.difference import Difference
from toolkit.graph.arrays import NONE, Ints, arange, classes, filled, first_by, last_by, lookup, rows
from toolkit.pipeline.memory.buffers import Kind
from toolkit.pipeline.memory.feature_map import FeatureMap, sum_by
from toolkit.pipeline.memory.lives import lives_of
from toolkit.pipeline.memory.prediction import predicted_map
from toolkit.pipeline.memory.recorded import feature_map_of
from toolkit.schedule.data import Schedule
from toolkit.views.cells import frame, graph_names, module_paths, optional, rule_names


def _kept_by(layout: FeatureMap) -> Ints:
    """Return, per buffer, the reader on another stream that makes it outlive its last reader, or NONE."""
    if layout.is_recorded:
        return filled(len(layout.block))
    return np.where(layout.never_ends | (layout.end > layout.needed_until), lives_of(layout.schedule).keeper, NONE)


def buffers(schedule: Schedule) -> pd.DataFrame:
    layout = feature_map_of(schedule)
    own = layout.buffers
    absent = filled(len(own.maker))
    return frame(
        {
            "maker": schedule.names.of(own.maker),
            "port": own.port.astype(np.int64),
            "workspace": own.is_workspace,
            "kind": rule_names(own.kind, Kind),
            "bytes": own.bytes,
            "begin": layout.begin.astype(np.int64),
            "end": layout.end.astype(np.int64),
            "never_freed": layout.never_ends,
            "at_peak": layout.alive_at(layout.peak),
            "last_reader": schedule.names.of(last_by(own.reads.buffer, own.reads.node, len(own.maker))),
            "kept_by": schedule.names.of(_kept_by(layout)),
            "stream": optional(schedule.streams.of_node[own.maker]),
            "physical_stream": optional(schedule.physical.of_node[own.maker]),
            "model": graph_names(schedule.graph, schedule.model[own.maker]),
            "block": optional(layout.block),
            "charged_bytes": optional(absent if layout.is_recorded else layout.charge),
            "offset": optional(own.low if layout.is_recorded else absent),
            "module": module_paths(schedule.modules, schedule.module[own.maker]),
        }
    )


def live_bytes(schedule: Schedule) -> pd.DataFrame:
    layout = feature_map_of(schedule)
    nodes = rows(~schedule.is_dynamic)
    return frame(
        {
            "name": schedule.names.of(nodes),
            "position": nodes.astype(np.int64),
            "live_bytes": layout.live_bytes[nodes],
            "needed_bytes": layout.needed_bytes[nodes],
        }
    )


def model_memory(schedule: Schedule) -> pd.DataFrame:
    layout = feature_map_of(schedule)
    own = layout.buffers
    count = len(layout.model_bytes)
    models = rows(layout.model_bytes != NONE)
    if layout.total_bytes is None:
        models = models[models != 0]
    model = schedule.model[own.maker]
    peak = np.zeros(count, np.int64)
    np.maximum.at(peak, schedule.model, layout.live_bytes)
    at_peak = rows(layout.live_bytes == peak[schedule.model])
    return frame(
        {
            "model": graph_names(schedule.graph, models),
            "total_bytes": layout.model_bytes[models],
            "io_bytes": sum_by(model, np.where(own.kind >= Kind.OUTPUT, own.bytes, 0), count)[models],
            "peak_bytes": peak[models],
            "peak_node": schedule.names.of(first_by(schedule.model[at_peak], at_peak, count)[models]),
            "source": np.full(len(models), layout.source, object),
        }
    )


def changed_buffers(difference: Difference) -> pd.DataFrame:
    """A buffer is the same in both plans if its maker and port are."""
    before, after = predicted_map(difference.a), predicted_map(difference.b)
    sides = before, after
    node = np.concatenate([ids[side.buffers.maker] for ids, side in zip(difference.shared_id, sides, strict=True)])
    port = np.concatenate([side.buffers.port for side in sides])
    is_workspace = np.concatenate([side.buffers.is_workspace for side in sides])
    key, first = classes(node, port, is_workspace)
    split = len(before.block)
    old = last_by(key[:split], arange(split), len(first))
    new = last_by(key[split:], arange(len(after.block)), len(first))
    change = lookup(after.charge, new, 0) - lookup(before.charge, old, 0)
    is_held = lookup(after.never_ends, new, False)
    differs = (change != 0) | (is_held != lookup(before.never_ends, old, False))
    listed = rows(differs & (not np.isnan(after.times(before))))
    listed = listed[np.lexsort((~is_held[listed], -change[listed]))]

    def columns(layout: FeatureMap, own: Ints) -> dict[str, Any]:
        schedule = layout.schedule
        maker = lookup(layout.buffers.maker, own)
        return {
            "maker": schedule.names.of(maker),
            "bytes": lookup(layout.buffers.bytes, own, 0),
            "stream": optional(lookup(schedule.streams.of_node, maker)),
            "physical_stream": optional(lookup(schedule.physical.of_node, maker)),
            "never_freed": lookup(layout.never_ends, own, False),
            "kept_by": schedule.names.of(lookup(_kept_by(layout), own)),
        }

    was, now = columns(before, old[listed]), columns(after, new[listed])
    is_gone = new[listed] == NONE
    named = {name: np.where(is_gone, was.pop(name), now.pop(name)) for name in ("maker", "bytes")}
    return frame(
        {
            "maker": named["maker"],
            "port": port[first[listed]].astype(np.int64),
            "workspace": is_workspace[first[listed]],
            "bytes": named["bytes"],
            "change_bytes": change[listed],
            **{f"{name}_{side}": of[name] for name in now for side, of in (("before", was), ("after", now))},
        }
    )


def memory_columns(layout: FeatureMap, baseline: FeatureMap) -> dict[str, Any]:
    """Return the cells that stand beside a plan's time in a table of plans."""
    return {
        "memory_bytes": layout.total_bytes,
        "memory_ratio": layout.times(baseline),
        "memory_is_estimate": layout.is_estimate,
    }
