"""GE's settings side by side, the one to try first on top."""

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd

from toolkit.analysis.optimize.baselines import COSTS_FILE, Candidate, size_of
from toolkit.analysis.simulate import queueing
from toolkit.analysis.simulate.worlds import Baseline
from toolkit.options import Options
from toolkit.views.verdict import SIZES_ARE_UNKNOWN

WORTHWHILE_SPEEDUP = 1.05
"""GE's own tuner recommends a setting from here on."""

_SWITCHES = ("multi_stream_mode", "mode_profile", "dynamic_multi_stream")


def _row(setting: Candidate, default: Candidate, baseline: Baseline) -> dict[str, Any]:
    options = setting.schedule.options
    ns, streams, events = size_of(setting)
    speedup = baseline.speedup(setting.run)
    switches = Options(**{name: getattr(options, name) for name in _SWITCHES if getattr(options, name)})
    return {
        "mode": options.multi_stream_mode or ("default" if setting is default else "dynamic_multi_stream"),
        "dynamic_multi_stream": options.dynamic_multi_stream,
        "makespan_us": math.nan if setting.run.has_unknown_sizes else ns / 1000,
        "speedup": speedup.mid,
        "speedup_low": speedup.low,
        "speedup_high": speedup.high,
        "streams": streams,
        "events": events,
        "atc_flag": " ".join(switches.atc_flags()),
        "environment": " ".join(f"{name}={text}" for name, text in switches.environment().items()),
        "advice": f"needs {COSTS_FILE} from export_costs" if options.mode_profile else "",
        "options": {name: value for name, value in setting.given.items() if name != "labels" or value},
        "chip": setting.run.device.chip,
    }


def _why_default(default: Candidate, rows: list[dict[str, Any]]) -> str:
    run = default.run
    if run.has_unknown_sizes:
        return f"no advice. {SIZES_ARE_UNKNOWN}"
    if any(row["speedup"] >= WORTHWHILE_SPEEDUP for row in rows):
        return "keep the default: no gain holds if the costs are off"
    launched = queueing.longest_path_ns(run.dependencies)
    if (
        launched > queueing.longest_path_ns(run.dependencies, launches=False)
        and run.makespan_ns < launched * WORTHWHILE_SPEEDUP
    ):
        return "keep the default: the host's launches limit this run"
    return f"keep the default: no setting is {WORTHWHILE_SPEEDUP:g} times as fast"


def _is_advisable(row: dict[str, Any]) -> bool:
    return bool(row["speedup"] >= WORTHWHILE_SPEEDUP and row["speedup_low"] > 1)


def ranking(default: Candidate, others: Iterable[Candidate]) -> pd.DataFrame:
    """Sort by time, then streams, then events. The first row is the fastest whose gain holds, or else the default."""
    baseline = Baseline(default.run)
    default_row = _row(default, default, baseline)
    rows = [default_row, *(_row(setting, default, baseline) for setting in others)]
    if not default.run.has_unknown_sizes:
        rows.sort(key=lambda row: (row["makespan_us"], row["streams"], row["events"], len(row["environment"])))
    first = next(filter(_is_advisable, rows), default_row)
    if first is default_row:
        first["advice"] = _why_default(default, rows)
    else:
        first["advice"] = "; ".join(filter(None, ["try this first", first["advice"]]))
    rows.sort(key=lambda row: row is not first)
    return pd.DataFrame(rows).astype(dict.fromkeys(("mode", "atc_flag", "environment", "advice", "chip"), object))
