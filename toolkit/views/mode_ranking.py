"""GE's settings side by side, the one to try first on top."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from toolkit.analysis.optimize.baselines import COSTS_FILE, Candidate, size_of
from toolkit.analysis.simulate import queueing
from toolkit.options import Options

WORTHWHILE_SPEEDUP = 1.05
"""GE's own tuner recommends a setting from here on."""

_SWITCHES = ("multi_stream_mode", "mode_profile", "dynamic_multi_stream")


def _row(setting: Candidate, default: Candidate) -> dict[str, Any]:
    options, (ns, streams, events) = setting.schedule.options, size_of(setting)
    switches = Options(**{name: getattr(options, name) for name in _SWITCHES if getattr(options, name)})
    return {
        "mode": options.multi_stream_mode or ("default" if setting is default else "dynamic_multi_stream"),
        "dynamic_multi_stream": options.dynamic_multi_stream,
        "makespan_us": ns / 1000,
        "speedup": default.run.makespan_ns / ns if ns else 1.0,
        "streams": streams,
        "events": events,
        "atc_flag": " ".join(switches.atc_flags()),
        "environment": " ".join(f"{name}={text}" for name, text in switches.environment().items()),
        "advice": f"needs {COSTS_FILE} from export_costs" if options.mode_profile else "",
        "options": {name: value for name, value in setting.given.items() if name != "labels" or value},
    }


def _why_default(default: Candidate) -> str:
    run = default.run
    launched = queueing.longest_path_ns(run.dependencies)
    if (
        launched > queueing.longest_path_ns(run.dependencies, launches=False)
        and run.makespan_ns < launched * WORTHWHILE_SPEEDUP
    ):
        return "keep the default: the host's launches limit this run"
    return f"keep the default: no setting is {WORTHWHILE_SPEEDUP:g} times as fast"


def ranking(default: Candidate, others: Iterable[Candidate]) -> pd.DataFrame:
    """Sort by time, then streams, then events. The default stays first unless something is worth the change."""
    baseline = _row(default, default)
    rows = [baseline, *(_row(setting, default) for setting in others)]
    rows.sort(key=lambda row: (row["makespan_us"], row["streams"], row["events"], len(row["environment"])))
    if rows[0]["speedup"] >= WORTHWHILE_SPEEDUP:
        rows[0]["advice"] = "; ".join(filter(None, ["try this first", rows[0]["advice"]]))
    else:
        baseline["advice"] = _why_default(default)
        rows.sort(key=lambda row: row is not baseline)
    return pd.DataFrame(rows).astype(dict.fromkeys(("mode", "atc_flag", "environment", "advice"), object))
