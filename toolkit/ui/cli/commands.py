"""What each command does: one public call, and its result as text, JSON or CSV.

A command imports the calls that only it makes, so that the others start sooner.
"""

from __future__ import annotations

import math
import os
from argparse import Namespace
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolkit.errors import OptionError
from toolkit.files import as_path, check_destination
from toolkit.formats import label_table
from toolkit.options.support import FRONT_ENDS
from toolkit.progress import announce
from toolkit.ui.cli import inputs, keywords
from toolkit.ui.cli.arguments import DIFFERENCES, GEARS, TIMES, VIEWS
from toolkit.ui.cli.exits import DONE, FAILED, FOUND_FAULTS, INTERRUPTED
from toolkit.ui.cli.printing import print_csv, print_json, print_table, print_text, records

if TYPE_CHECKING:
    from toolkit.analysis.simulate.worlds import Speedup
    from toolkit.api.optimized_plan import OptimizedPlan
    from toolkit.export.result import Export


def _asks_for_one_table(arguments: Namespace) -> bool:
    return bool(arguments.view or arguments.csv)


def _tables(result: object, views: tuple[str, ...]) -> dict[str, Any]:
    return {view: records(getattr(result, view)) for view in views}


def _number(value: float) -> float | None:
    """JSON has no NaN."""
    return None if math.isnan(value) else value


def _interval(speedup: Speedup) -> dict[str, float | None]:
    return {end: _number(value) for end, value in speedup._asdict().items()}


def _print_commands(arguments: Namespace) -> None:
    from toolkit.views.text.option_text import front_ends

    if _asks_for_one_table(arguments):
        raise OptionError("--command prints no table, so it cannot be combined with --view or --csv.")
    chosen = inputs.one_model(inputs.chosen_plan(arguments, arguments.file, predicts=True))
    names = front_ends(chosen.schedule) if arguments.front_end == "all" else [arguments.front_end]
    commands = {name: chosen.given.command(name) for name in names}
    if arguments.json:
        print_json(commands)
    else:
        print_text(*(f"# For {FRONT_ENDS[name]}:\n{text}" for name, text in commands.items()))


def _print_gears(arguments: Namespace) -> None:
    pricing, device = inputs.costs(arguments)
    chosen = inputs.one_model(inputs.chosen_plan(arguments, arguments.file, predicts=True))
    print_table(chosen.gears(pricing, device), arguments)
    announce(f"These times are simulated on {device.on(chosen.options.chip).chip}.")


def plan(arguments: Namespace) -> int:
    if arguments.front_end:
        _print_commands(arguments)
        return DONE
    if arguments.view == GEARS:
        _print_gears(arguments)
        return DONE
    costs = inputs.costs(arguments) if inputs.names_costs(arguments) or arguments.view in TIMES else None
    chosen = inputs.chosen_plan(arguments, arguments.file, predicts=True)
    run = inputs.one_model(chosen).simulate(*costs) if costs else None
    if run is not None and arguments.view in TIMES:
        print_table(getattr(run, TIMES[arguments.view]), arguments)
        announce(f"These times are simulated on {run.device.chip}.")
        for caveat in run.caveats:
            announce(caveat)
    elif _asks_for_one_table(arguments):
        print_table(getattr(chosen, arguments.view or VIEWS[0]), arguments)
    elif arguments.json:
        summary = {name: value for name, value in asdict(chosen.summary()).items() if name != "lines"}
        facts: dict[str, Any] = {"summary": summary}
        if run is not None:
            times = {name: getattr(run, name) for name in ("makespan_us", "latency_us", "lower_bound_us")}
            facts["simulated"] = {"chip": run.device.chip, **times}
            facts["caveats"] = run.caveats
        print_json(facts | _tables(chosen, VIEWS))
    else:
        print_text(chosen)
        if run is not None:
            print_text(run)
    return DONE


def verify(arguments: Namespace) -> int:
    chosen = inputs.chosen_plan(arguments, arguments.file)
    findings = chosen.verify()
    print_table(findings, arguments, f"{chosen.summary().title}: no findings.")
    return FOUND_FAULTS if len(findings) else DONE


def compare(arguments: Namespace) -> int:
    from toolkit.api import comparing

    costs = inputs.costs(arguments)
    before = inputs.as_built(arguments, arguments.file)
    if arguments.other is None:
        after = before.replan(**keywords.options(arguments))
    else:
        after = inputs.chosen_plan(arguments, arguments.other)
    changes = comparing.compare(inputs.one_model(before), inputs.one_model(after), *costs)
    if _asks_for_one_table(arguments):
        print_table(getattr(changes, arguments.view or DIFFERENCES[0]), arguments)
    elif arguments.json:
        facts: dict[str, Any] = {
            "same": changes.same,
            "simulated_change_us": _number(changes.change_us),
            "caveats": changes.caveats,
            "speedup": _interval(changes.speedup),
            "verdict": changes.verdict,
            "memory_bytes": changes.memory_bytes,
            "memory_ratio": _number(changes.memory_ratio),
            "chips": [run.device.chip for run in changes.runs],
        }
        print_json(facts | _tables(changes, DIFFERENCES))
    else:
        print_text(changes)
    return DONE


def optimize(arguments: Namespace) -> int:
    from toolkit.api import optimizing
    from toolkit.export.routes import check_export

    # A label table is no input here: the export holds its labels, and `check_export` spares one written by hand.
    output = None if arguments.output is None else inputs.checked_output(arguments)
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
    from toolkit.schedule.availability import target_of

    report = best.report
    if arguments.json:
        facts: dict[str, Any] = {
            "report": records(report.table),
            "caveats": report.caveats,
            "notes": records(report.notes),
        }
        facts |= {"speedup": _interval(report.speedup), "advice": report.advice, "chip": report.chip}
        print_json(facts | {"labels": best.options.labels, "export": _export_facts(exported) if exported else None})
    elif arguments.csv:
        print_table(report.table.assign(caveats=" ".join(report.caveats)), arguments)
        if exported:
            announce(repr(exported))
    elif exported:
        print_text(report, exported)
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


def report(arguments: Namespace) -> int:
    from toolkit.api import comparing
    from toolkit.ui.report.page import report as write_report

    output = inputs.checked_output(arguments, keywords.label_tables(arguments))
    costs = inputs.costs(arguments)
    chosen = inputs.chosen_plan(arguments, arguments.file)
    if arguments.baseline is None:
        written = write_report(chosen, output, *costs)
    else:
        baseline = inputs.one_model(inputs.as_built(arguments, arguments.baseline))
        written = write_report(comparing.compare(baseline, inputs.one_model(chosen), *costs), output)
    print_text(written)
    return DONE


def lab(arguments: Namespace) -> int:
    from toolkit.ui.lab import Call, explorer_notebook, open_lab

    def opening(function: str, path: Path, reading: dict[str, Any]) -> Call:
        if not os.path.exists(path):  # noqa: PTH110 (pathlib raises on a name that is too long)
            raise OptionError(f"{path}: no such file or folder.")
        return Call(function, [str(path.resolve())], reading)

    graph = None
    if arguments.file is not None:
        graph = opening("load", inputs.graph_path(arguments.file), keywords.reading(arguments))
    inputs.costs(arguments)  # a fault is clearer here than in a notebook
    settings = keywords.costs(arguments) | keywords.options(arguments)
    if arguments.costs is not None:
        settings["costs"] = opening("load_profile", as_path(arguments.costs), keywords.profile_reading(arguments))
    if device := keywords.device(arguments):
        settings["device"] = Call("Device", [], device)
    server_status = open_lab(explorer_notebook(graph, settings), arguments.passed_on)
    return FAILED if server_status else DONE


COMMANDS: Mapping[str, Callable[[Namespace], int]] = {
    command.__name__: command for command in (plan, verify, compare, optimize, report, lab)
}
