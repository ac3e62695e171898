"""GE's modes, ranked for the explorer: each row with its command, and the plan that it stands for."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from toolkit.analysis.costs.pricing import Pricing
from toolkit.analysis.optimize.baselines import COSTS_FILE
from toolkit.api.graph import Graph
from toolkit.api.optimizing import rank_modes
from toolkit.api.plan import Plan
from toolkit.api.planning import plan_of_model
from toolkit.api.timing import Device
from toolkit.files import write_atomically
from toolkit.graph.arrays import arange
from toolkit.options import Options
from toolkit.schedule.availability import target_of
from toolkit.ui import reproduction
from toolkit.views.tables.mode_ranking import is_refused, switches_of, way_around
from toolkit.views.tables.table_pages import Pages
from toolkit.views.text.memory_words import memory_cell

_FIGURES = ["makespan_us", "speedup", "speedup_low", "speedup_high", "streams", "events", "available"]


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
        self._target = target_of(start.schedule)
        ranking = rank_modes(start, pricing, device=device)
        self.rows = ranking.to_dict("records")
        self.caveats = str(self.rows[0]["caveats"])
        switches = ["mode", "dynamic_multi_stream"] if ranking["dynamic_multi_stream"].any() else ["mode"]
        memory = pd.Series(list(map(memory_cell, self.rows)), dtype=object)
        pages = Pages(ranking[switches + _FIGURES].assign(memory=memory))
        self.table = {
            "columns": pages.columns,
            "rows": pages.rows(arange(len(ranking))),
            "details": [self._details(row) for row in self.rows],
        }

    def fits(self, plan: Plan) -> bool:
        """Tell whether the rows still say what is available to the user of this plan."""
        return (plan.options.cann, plan.options.chip) == (self._target.cann, self._target.chip)

    def _command(self, row: Mapping[Any, Any]) -> str:
        """Spell the row's own switches, for the file's front end or else the first that has them."""
        if not row["available"]:
            return ""
        switches = switches_of(Options(**row["options"] | {"dynamic_multi_stream": row["dynamic_multi_stream"]}))
        return switches.in_short(self._target)

    def _details(self, row: Mapping[Any, Any]) -> dict[str, Any]:
        details = {"advice": row["advice"], "available": row["available"], "command": self._command(row)}
        if is_refused(row):
            return details
        if not row["available"]:
            way = f"Press Try, then write a {self._target.pass_suffix} file in Code and export: it holds this grouping."
            return details | {"advice": f"{row['advice'].removesuffix(way_around(self._target))}{way}"}
        if not row["options"].get("mode_profile"):
            return details
        written = reproduction.priced_call("plan.export_costs", [repr(COSTS_FILE)], self._pricing, self._device)
        base = reproduction.plan_lines(_without_mode(row["options"]))
        code = reproduction.script(*self._graph_code, *base, *written, *reproduction.plan_lines(row["options"]))
        return details | {
            "advice": f"{row['advice'].rstrip('.')}. Try writes that file.",
            "code": reproduction.shown(code),
        }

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
