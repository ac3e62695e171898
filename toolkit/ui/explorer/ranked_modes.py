"""GE's modes, ranked for the explorer: each row with its command, and the plan that it stands for."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from toolkit.analysis.costs.pricing import Pricing
from toolkit.analysis.optimize.baselines import COSTS_FILE
from toolkit.api.graph import Graph
from toolkit.api.optimizing import rank_modes
from toolkit.api.plan import Plan
from toolkit.api.planning import plan_of_model
from toolkit.api.timing import Device
from toolkit.files import write_atomically
from toolkit.graph.arrays import arange
from toolkit.ui import reproduction
from toolkit.views.tables.table_pages import Pages

_FIGURES = ["makespan_us", "speedup", "speedup_low", "speedup_high", "streams", "events"]


def _without_mode(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in ("multi_stream_mode", "mode_profile")}


def _keep_here(content: bytes) -> Path:
    """Return a file with this content in the current folder. No file is replaced."""
    first = Path(COSTS_FILE).absolute()
    numbers = count(2)
    path = first
    while os.path.lexists(path):
        if path.is_file() and os.access(path, os.R_OK) and path.read_bytes() == content:
            return path
        path = first.with_stem(f"{first.stem}_{next(numbers)}")
    return write_atomically(path, content)


class RankedModes:
    def __init__(self, start: Plan, pricing: Pricing, device: Device, graph_code: Sequence[str]) -> None:
        self._pricing = pricing
        self._device = device
        self._graph_code = graph_code
        ranking = rank_modes(start, pricing, device=device)
        self.rows = ranking.to_dict("records")
        self.caveats = str(self.rows[0]["caveats"])
        switches = ["mode", "dynamic_multi_stream"] if ranking["dynamic_multi_stream"].any() else ["mode"]
        pages = Pages(ranking[switches + _FIGURES])
        self.table = {
            "columns": pages.columns,
            "rows": pages.rows(arange(len(ranking))),
            "details": [self._details(row) for row in self.rows],
        }

    def _details(self, row: Mapping[Any, Any]) -> dict[str, str]:
        command = " ".join(filter(None, (row["environment"], "atc", row["atc_flag"])))
        if not row["options"].get("mode_profile"):
            return {"advice": row["advice"], "command": command}
        written = reproduction.priced_call("plan.export_costs", [repr(COSTS_FILE)], self._pricing, self._device)
        base = reproduction.plan_lines(_without_mode(row["options"]))
        code = reproduction.script(*self._graph_code, *base, *written, *reproduction.plan_lines(row["options"]))
        return {"advice": f"{row['advice']}; Try writes it", "command": command, "code": reproduction.shown(code)}

    def plan_of(self, place: int, graph: Graph) -> Plan:
        """Make the plan of a row. The weighted mode reads its costs from a file, so this writes one."""
        options = self.rows[place]["options"]
        if not options.get("mode_profile"):
            return plan_of_model(graph, **options)
        with tempfile.TemporaryDirectory() as folder:
            draft = Path(folder, COSTS_FILE)
            plan_of_model(graph, **_without_mode(options)).export_costs(draft, self._pricing, self._device)
            costs_file = _keep_here(draft.read_bytes())
        return plan_of_model(graph, **options | {"mode_profile": str(costs_file)})
