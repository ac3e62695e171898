"""GE's settings side by side, the one to try first on top."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from toolkit.analysis.optimize.baselines import COSTS_FILE, Candidate, mode_names, size_of
from toolkit.analysis.simulate import queueing
from toolkit.analysis.simulate.worlds import Baseline
from toolkit.analysis.verify.memory_safety import refusal
from toolkit.options import Options
from toolkit.options.support import ATC, FRONT_ENDS, MODE, TORCHAIR, TORCHAIR_MODES_NEED, Target
from toolkit.pipeline.memory.prediction import predicted_map
from toolkit.schedule.availability import target_of
from toolkit.views.tables.memory_tables import memory_columns
from toolkit.views.text_block import some
from toolkit.views.verdict import SIZES_ARE_UNKNOWN

WORTHWHILE_SPEEDUP = 1.05
"""GE's own tuner recommends a setting from here on."""

_REFUSED = "do not use: "
_SWITCHES = (MODE, "mode_profile", "dynamic_multi_stream")


def switches_of(options: Options) -> Options:
    """Return the options that tell one row from another."""
    return Options(**{name: getattr(options, name) for name in _SWITCHES if getattr(options, name)})


def _front_end_words(switches: Options, target: Target) -> Iterator[str]:
    """Say where an available setting is set, unless atc has it."""
    front_ends = [target.front_end] if target.front_end else target.front_ends_for(switches.changed)
    if ATC in front_ends or not switches.multi_stream_mode:
        return
    if not target.front_end:
        yield f"only through {' or '.join(FRONT_ENDS[name] for name in front_ends)}, not atc"
    if front_ends == [TORCHAIR]:
        yield f"needs {TORCHAIR_MODES_NEED}"


def way_around(target: Target) -> str:
    export = f"plan.export('streams{target.pass_suffix}')"
    return f"Plan with this row's options, and export its grouping as a pass: {export}"


def _advice(switches: Options, target: Target, obstacle: str | None) -> str:
    needs = [f"needs {COSTS_FILE} from export_costs"] if switches.mode_profile else []
    if obstacle:
        return f"{'; '.join([f'not available: {obstacle}', *needs])}. {way_around(target)}"
    return "; ".join([*needs, *_front_end_words(switches, target)])


def _row(setting: Candidate, default: Candidate, baseline: Baseline) -> dict[str, Any]:
    options = setting.schedule.options
    ns, streams, events = size_of(setting)
    speedup = baseline.speedup(setting.run)
    switches = switches_of(options)
    target = target_of(setting.schedule)
    obstacle = next(iter(target.obstacles(switches.changed).values()), None)
    refused = refusal(setting.schedule, default.schedule)
    atc_takes_it = not refused and not target.through(ATC).obstacles(switches.changed)
    variables = {} if obstacle or refused else switches.environment()
    return {
        "mode": options.multi_stream_mode or ("default" if setting is default else "dynamic_multi_stream"),
        "dynamic_multi_stream": options.dynamic_multi_stream,
        "makespan_us": math.nan if setting.run.has_unknown_sizes else ns / 1000,
        "speedup": speedup.mid,
        "speedup_low": speedup.low,
        "speedup_high": speedup.high,
        "streams": streams,
        "events": events,
        **memory_columns(predicted_map(setting.schedule), predicted_map(default.schedule)),
        "available": obstacle is None and not refused,
        "atc_flag": " ".join(switches.atc_flags()) if atc_takes_it else "",
        "environment": " ".join(f"{name}={text}" for name, text in variables.items()),
        "advice": f"{_REFUSED}{refused}" if refused else _advice(switches, target, obstacle),
        "options": {name: value for name, value in setting.given.items() if name != "labels" or value},
        "chip": setting.run.device.chip,
    }


def is_refused(row: Mapping[Any, Any]) -> bool:
    return bool(row["advice"].startswith(_REFUSED))


def _why_default(default: Candidate, rows: list[dict[str, Any]]) -> str:
    run = default.run
    if run.has_unknown_sizes:
        return f"no advice. {SIZES_ARE_UNKNOWN}"
    if any(map(_gain_holds, rows)) and all(map(is_refused, filter(_gain_holds, rows))):
        return "keep the default: GE would not build the settings that gain"
    rows = [row for row in rows if not is_refused(row)]
    if gaining := next(filter(_gain_holds, rows), None):
        return f"keep the default, or export the grouping of {gaining['mode']} as a pass: no available setting gains"
    if any(row["speedup"] >= WORTHWHILE_SPEEDUP for row in rows):
        return "keep the default: no gain holds if the costs are wrong"
    launched = queueing.longest_path_ns(run.dependencies)
    if (
        launched > queueing.longest_path_ns(run.dependencies, launches=False)
        and run.makespan_ns < launched * WORTHWHILE_SPEEDUP
    ):
        return "keep the default: the host's launches limit this run"
    return f"keep the default: no setting is {WORTHWHILE_SPEEDUP:g} times as fast"


def _gain_holds(row: dict[str, Any]) -> bool:
    return bool(row["speedup"] >= WORTHWHILE_SPEEDUP and row["speedup_low"] > 1)


def _order(row: dict[str, Any]) -> tuple[Any, ...]:
    """Of two equal rows, the one that asks less of the user comes first."""
    asks = not row["available"], row["dynamic_multi_stream"], bool(row["options"].get("mode_profile"))
    return row["makespan_us"], row["streams"], row["events"], *asks


def ranking(default: Candidate, others: Iterable[Candidate]) -> pd.DataFrame:
    """Sort by time, then streams, then events. First is the fastest available gain that holds, or the default."""
    baseline = Baseline(default.run)
    default_row = _row(default, default, baseline)
    rows = [default_row, *(_row(setting, default, baseline) for setting in others)]
    if not default.run.has_unknown_sizes:
        rows.sort(key=_order)
    first = next((row for row in rows if row["available"] and _gain_holds(row)), default_row)
    if first is default_row and not is_refused(first):
        first["advice"] = _why_default(default, rows)
    elif first is not default_row:
        first["advice"] = "; ".join(filter(None, ["try this first", first["advice"]]))
    rows.sort(key=lambda row: row is not first)
    texts = dict.fromkeys(("mode", "atc_flag", "environment", "advice", "chip"), object)
    return pd.DataFrame(rows).astype({**texts, "memory_bytes": "Int64"})


def modes_left_out(table: pd.DataFrame, counts: Sequence[int]) -> Iterator[str]:
    ranked = set(table["mode"])
    if missing := [mode for mode in ("cv", *mode_names(counts)) if mode not in ranked]:
        yield f"Modes that GE refuses, or whose plans have races, are left out: {some(missing[:3], len(missing))}."
