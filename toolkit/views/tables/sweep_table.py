"""The table of a sweep."""

from typing import Any

import numpy as np
import pandas as pd

from toolkit.analysis.simulate.simulation import Simulation
from toolkit.graph.column import objects
from toolkit.pipeline.memory.prediction import predicted_map
from toolkit.pipeline.tasks.listing import totals
from toolkit.schedule.precedence import redundant_events
from toolkit.views.caveats import caveats
from toolkit.views.cells import frame

_COUNTS = ("frames", "partitions", "streams", "events", "notifies", "redundant_events")
_FIGURES = ("makespan_us", "lower_bound_us", "estimated_share")


def row(run: Simulation) -> dict[str, Any]:
    schedule = run.schedule
    ns = run.tasks.ns
    counts = (
        len(schedule.frames.name),
        len(schedule.partitions.first),
        *totals(schedule),
        int(redundant_events(schedule).sum()),
    )
    estimated = ns[run.costs.estimated[run.tasks.node]].sum() / (ns.sum() or 1)
    times = (np.nan, np.nan) if run.has_unknown_sizes else (run.makespan_ns / 1000, run.lower_bound_ns / 1000)
    figures = *times, estimated
    numbers = dict(zip(_COUNTS + _FIGURES, (*counts, *map(float, figures)), strict=True))
    layout = predicted_map(schedule)
    memory = {"memory_bytes": layout.total_bytes, "memory_is_estimate": layout.is_estimate}
    return {**numbers, **memory, "chip": run.device.chip, "caveats": " ".join(caveats(run))}


def _option_column(values: list[Any]) -> Any:
    return np.array(values) if {type(value) for value in values} in ({bool}, {int}) else objects(values)


def _memory_columns(rows: list[dict[str, Any]], per_graph: int) -> dict[str, Any]:
    """The ratio is to the graph's first row. An estimate has none to an exact size."""
    size = np.array([result.get("memory_bytes") for result in rows], np.float64)
    is_estimate = np.array([result.get("memory_is_estimate", False) for result in rows], np.bool_)
    first = np.arange(len(rows)) // per_graph * per_graph
    is_comparable = (is_estimate == is_estimate[first]) & (size[first] > 0)
    return {
        "memory_bytes": pd.array([result.get("memory_bytes") for result in rows], "Int64"),
        "memory_ratio": size / np.where(is_comparable, size[first], np.nan),
        "memory_is_estimate": is_estimate,
    }


def table(graphs: list[str], combinations: list[dict[str, Any]], rows: list[dict[str, Any]]) -> pd.DataFrame:
    """`rows` holds each graph's results in turn; one that GE refuses has only an error."""
    return frame(
        {
            "graph": objects(graphs).repeat(len(combinations)),
            **{
                name: _option_column([chosen[name] for chosen in combinations] * len(graphs))
                for name in combinations[0]
            },
            **({} if "chip" in combinations[0] else {"chip": objects([row.get("chip") for row in rows])}),
            **{name: pd.array([result.get(name) for result in rows], "Int64") for name in _COUNTS},
            **{name: np.array([result.get(name, np.nan) for result in rows], np.float64) for name in _FIGURES},
            **_memory_columns(rows, len(combinations)),
            "error": objects([result.get("error") for result in rows]),
            "caveats": objects([result.get("caveats") for result in rows]),
        }
    )
