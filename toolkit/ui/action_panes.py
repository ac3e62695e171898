"""The views that do long work beside the kernel: searching for a faster plan, and writing files."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from toolkit.api.plan import Plan
from toolkit.files import as_path
from toolkit.graph.arrays import arange
from toolkit.ui.assets import module
from toolkit.ui.pane import Pane
from toolkit.ui.session import apart
from toolkit.views.table_pages import Pages

_INTRODUCTION = """\
Optimise searches for the grouping of nodes into streams with the shortest simulated step, and applies it as `labels`.
Rank GE's modes simulates each of GE's automatic modes, which need only a flag."""
_ROUTES = {
    "labels.py": "Python pass that sets labels",
    "labels.csv": "Table of labels",
    "stream_pass.cc": "C++ stream pass",
    "labelled.air": "Labelled AIR graph",
    "report.html": "HTML report",
    "trace.json": "Trace for Perfetto",
}


def _listed(table: pd.DataFrame) -> dict[str, Any]:
    pages = Pages(table)
    return {"columns": pages.columns, "rows": pages.rows(arange(len(table)))}


class SearchPane(Pane):
    SHAPE = "form"
    _esm = module("search.js")

    def refresh(self) -> None:
        self.data = self.data or {"text": _INTRODUCTION}

    def _start(self, text: str, work: Callable[[Plan], dict[str, Any]]) -> None:
        plan, self.data = apart(self.session.plan), {"busy": True, "text": text}
        self.in_background(
            lambda: self.set_trait("data", work(plan)), lambda cause: self.set_trait("data", {"text": cause})
        )

    def optimize(self, **settings: Any) -> None:
        from toolkit.api.optimizing import optimize

        session, began_with = self.session, self.session.plan

        def work(plan: Plan) -> dict[str, Any]:
            best = optimize(plan, session.pricing, device=session.device, **settings)
            title, lines = best.report._text()
            with self.explorer.lock:
                self.explorer.optimized = best
                fate = "The plan changed meanwhile, so this is only `explorer.optimized`."
                if session.plan is began_with:
                    self.explorer.show(best)
                    fate = "It is now the current plan; Undo takes it back."
            return {"text": f"{title}. {fate}", "lines": lines}

        self._start("Searching. You can go on working.", work)

    def on_optimize(self, max_streams: int, seconds: float) -> None:
        self.optimize(max_streams=max_streams, seconds=seconds)

    def on_rank_modes(self) -> None:
        from toolkit.api.optimizing import rank_modes

        def work(plan: Plan) -> dict[str, Any]:
            found = rank_modes(plan, self.session.pricing, device=self.session.device)
            # A weighted mode needs a file of costs first, as its advice says.
            modes = [
                None if "MINIDAG" in row["environment"] else [row["mode"], bool(row["dynamic_multi_stream"])]
                for row in found.to_dict("records")
            ]
            table = _listed(found[["mode", "makespan_us", "speedup", "streams", "events", "advice"]])
            return {"text": "GE's settings by simulated time.", "table": table | {"modes": modes}}

        self._start("Simulating each mode.", work)

    def on_use_mode(self, mode: str, dynamic_multi_stream: bool) -> None:
        chosen = None if mode in ("default", "dynamic_multi_stream") else mode
        self.explorer.change(multi_stream_mode=chosen, dynamic_multi_stream=dynamic_multi_stream)


class ExportPane(Pane):
    SHAPE = "form"
    _esm = module("export.js")

    def refresh(self) -> None:
        snippets = [("Python", self.explorer.code), ("atc", self.explorer.command)]
        self.data = {"routes": list(_ROUTES.items()), "snippets": snippets}

    def _say(self, result: str, exists: bool = False) -> None:
        self.data = self.data | {"result": result, "exists": exists}

    def on_write(self, path: str, replace: bool) -> None:
        def write() -> None:
            written = self.explorer.export(path)
            self._say(f"Wrote {written}." if isinstance(written, Path) else repr(written))

        if not replace and os.path.lexists(as_path(path)):
            self._say(f"{path} exists.", exists=True)
        else:
            self._say(f"Writing {path}…")
            self.in_background(write, lambda cause: self._say(f"Not written. {cause}"))
