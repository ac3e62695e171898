"""One row per gear, beside the dynamic model at that size."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from toolkit.analysis.simulate.simulation import Simulation
from toolkit.graph.arrays import NONE, lookup
from toolkit.graph.gears import Gear
from toolkit.views.caveats import caveats, shared_caveats

_FIGURES = {"streams": "Int64", "events": "Int64", "kernels": "Int64", "makespan_us": "float64"}
_COLUMNS = {
    "gear": "object",
    **_FIGURES,
    "costs": "object",
    **{f"dynamic_{name}": dtype for name, dtype in _FIGURES.items()},
    "caveats": "object",
}
_UNEQUAL_COSTS = (
    "The gear's costs are measured and the dynamic model's are estimated, so the two times cannot be compared."
)


def _figures(run: Simulation) -> dict[str, Any]:
    """Count what takes part in this run, and so nothing of the other gears."""
    schedule = run.schedule
    runs = run.costs.runs
    placed = runs & (schedule.streams.of_node != NONE)
    streams = np.unique(np.stack([schedule.model[placed], schedule.streams.of_node[placed]]), axis=1)
    events = lookup(runs, schedule.events.sender, False) & lookup(runs, schedule.events.receiver, False)
    return {
        "streams": streams.shape[1],
        "events": int(events.sum()),
        "kernels": int((run.costs.us > 0).sum()),
        "makespan_us": run.makespan_ns / 1000,
    }


def row(gear: Gear, run: Simulation, dynamic: Simulation | str) -> dict[str, Any]:
    """`dynamic` is the run of the model without gears, or why there is none."""
    cells = {"gear": list(gear), **_figures(run), "costs": "profile" if run.join else "estimate"}
    if isinstance(dynamic, str):
        return cells | {"caveats": " ".join([*caveats(run), dynamic])}
    sentences = [_UNEQUAL_COSTS, *caveats(run)] if run.join else shared_caveats([run, dynamic])
    cells |= {f"dynamic_{name}": value for name, value in _figures(dynamic).items()}
    return cells | {"caveats": " ".join(sentences)}


def table(rows: Sequence[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
