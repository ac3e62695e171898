"""The commands that look for a faster plan: optimize and rank."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING, Any

import pandas as pd

from toolkit.api import optimizing
from toolkit.api.plan import Plan
from toolkit.errors import OptionError
from toolkit.export.routes import check_export
from toolkit.files import check_destination
from toolkit.formats import label_table
from toolkit.options import Options
from toolkit.progress import announce
from toolkit.schedule.availability import target_of
from toolkit.ui.cli import inputs
from toolkit.ui.cli.exits import DONE, INTERRUPTED
from toolkit.ui.cli.printing import interval, print_csv, print_json, print_table, print_text, records
from toolkit.views.tables.mode_ranking import switches_of
from toolkit.views.text.memory_words import memory_cell

if TYPE_CHECKING:
    from toolkit.api.optimized_plan import OptimizedPlan
    from toolkit.export.result import Export

_RANKED = ["mode", "makespan_us", "speedup", "speedup_low", "speedup_high", "streams", "events", "available"]


def optimize(arguments: Namespace) -> int:
    # A label table is no input here: the export holds its labels, and `check_export` spares one written by hand.
    output = None if arguments.output is None else inputs.checked_output(arguments)
    if arguments.by != "module" and arguments.max_scopes is not None:
        raise OptionError("--max-scopes limits the search over modules. Pass --by module too.")
    if arguments.by != "module" and output and output.suffix.lower() == ".md":
        raise OptionError(f"{output}: only the search over modules gives edits to the source. Pass --by module too.")
    pricing, device = inputs.costs(arguments)
    start = inputs.one_model(inputs.chosen_plan(arguments, arguments.file, predicts=True))
    if output:
        check_destination(output, pricing.profile.files if pricing.profile else ())
        check_export(start.schedule, output, arguments.replace)
    budget = {"seconds": arguments.seconds} if arguments.trials is None else {"trials": arguments.trials}
    best = optimizing.optimize(
        start,
        pricing,
        device=device,
        by=arguments.by,
        max_scopes=arguments.max_scopes,
        max_streams=arguments.max_streams,
        max_memory=arguments.max_memory,
        seed=arguments.seed,
        **budget,
    )
    exported = None
    try:
        if output:
            exported = best.export(output, pricing, device, replace=arguments.replace)
    finally:
        _print_search(best, exported, arguments)
    return INTERRUPTED if best.report.interrupted else DONE


def _export_facts(exported: Export) -> dict[str, Any]:
    names = ("path", "chip", "makespan_us", "without_us", "caveats", "steps")
    return {name: getattr(exported, name) for name in names} | {"notes": records(exported.notes)}


def _print_search(best: OptimizedPlan, exported: Export | None, arguments: Namespace) -> None:
    report = best.report
    if arguments.json:
        facts: dict[str, Any] = {
            "report": records(report.table),
            "edits": records(best.edits),
            "caveats": report.caveats,
            "notes": records(report.notes),
        }
        facts |= {"speedup": interval(report.speedup), "advice": report.advice, "chip": report.chip}
        print_json(facts | {"labels": best.options.labels, "export": _export_facts(exported) if exported else None})
    elif arguments.csv:
        table = best.edits.drop(columns="options") if arguments.by == "module" else report.table
        print_table(table.assign(caveats=" ".join(report.caveats)), arguments)
        if exported:
            announce(repr(exported))
    elif exported:
        print_text(report, exported)
    elif arguments.by == "module":
        if arguments.output is not None:
            print_text(report, "The export failed.")
        elif report.edits:
            print_text(report, "Pass -o edits.md for the lines to add to your source.")
        else:
            print_text(report)
    elif arguments.output is None:
        files = (
            "labels.py, or .csv, .air or .cc"
            if target_of(best.schedule).runs_python_passes
            else "streams.cc, or .csv or .air"
        )
        print_text(report, f"Pass -o {files}, to hand this plan to GE.")
    else:
        print_text(report, "The export failed. To keep this plan, save the table below and pass it to --labels.")
        print_csv(label_table.to_text(best.options.labels).removeprefix("\ufeff"))


def _print_ranking(ranking: pd.DataFrame, start: Plan, arguments: Namespace) -> None:
    """Print the figures, and then only the sentences of the row to try. JSON and CSV have those of every row."""
    rows = ranking.to_dict("records")
    figures = ranking[_RANKED].round(2).assign(memory=list(map(memory_cell, rows)))
    if ranking["dynamic_multi_stream"].any():
        figures.insert(1, "dynamic_multi_stream", ranking["dynamic_multi_stream"])
    print_table(figures, arguments)
    first = rows[0]
    print_text("", f"{first['mode']}: {first['advice']}")
    if first["mode"] != "default":
        switches = switches_of(Options(**first["options"] | {"dynamic_multi_stream": first["dynamic_multi_stream"]}))
        print_text(switches.in_short(target_of(start.schedule)))
    if not ranking["available"].all():
        print_text("Why a row is not available, and the way around, is in the column `advice` of --csv or --json.")
    print_text("", f"These times are simulated on {first['chip']}. {first['caveats']}".rstrip())


def rank(arguments: Namespace) -> int:
    pricing, device = inputs.costs(arguments)
    start = inputs.one_model(inputs.chosen_plan(arguments, arguments.file, predicts=True))
    ranking = optimizing.rank_modes(start, pricing, streams=arguments.streams, device=device)
    if arguments.json or arguments.csv:
        print_table(ranking, arguments)
    else:
        _print_ranking(ranking, start, arguments)
    return DONE
