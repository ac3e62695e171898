"""The commands that show a plan: plan, verify and compare."""

from argparse import Namespace
from dataclasses import asdict
from typing import Any

from toolkit.api.flow_plan import FlowPlan
from toolkit.errors import OptionError
from toolkit.options.support import FRONT_ENDS
from toolkit.progress import announce
from toolkit.ui.cli import inputs, keywords
from toolkit.ui.cli.arguments import DIFFERENCES, GEARS, OF_FLOWS, TIMES, VIEWS
from toolkit.ui.cli.exits import DONE, FOUND_FAULTS
from toolkit.ui.cli.printing import interval, json_number, print_json, print_table, print_text, records
from toolkit.views.text.summary import summarise, summary_with_memory


def _asks_for_one_table(arguments: Namespace) -> bool:
    return bool(arguments.view or arguments.csv)


def _tables(result: object, views: tuple[str, ...]) -> dict[str, Any]:
    return {view: records(getattr(result, view)) for view in views}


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
    announce(f"These times are simulated on {pricing.device_for(chosen.schedule, device).chip}.")


def _export(arguments: Namespace) -> None:
    if arguments.front_end or arguments.json or _asks_for_one_table(arguments):
        raise OptionError("-o exports the plan, so it cannot be combined with --command, --view, --csv or --json.")
    output = inputs.checked_output(arguments)
    chosen = inputs.one_model(inputs.chosen_plan(arguments, arguments.file, predicts=True))
    print_text(chosen.export(output, *inputs.costs(arguments), replace=arguments.replace))


def plan(arguments: Namespace) -> int:
    if arguments.output is not None:
        _export(arguments)
        return DONE
    if arguments.front_end:
        _print_commands(arguments)
        return DONE
    if arguments.view == GEARS:
        _print_gears(arguments)
        return DONE
    costs = inputs.costs(arguments) if inputs.names_costs(arguments) or arguments.view in TIMES else None
    chosen = inputs.chosen_plan(arguments, arguments.file, predicts=True)
    is_flow = isinstance(chosen, FlowPlan)
    if arguments.view in OF_FLOWS and not is_flow:
        raise OptionError(f"--view {arguments.view} is for a data-flow graph or a flow model, and this is neither.")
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
        print_json(facts | _tables(chosen, (*VIEWS, *OF_FLOWS) if is_flow else VIEWS))
    elif run is not None:
        print_text(summary_with_memory(run.data.schedule, run.data), run)
    else:
        print_text(chosen)
    return DONE


def verify(arguments: Namespace) -> int:
    chosen = inputs.chosen_plan(arguments, arguments.file)
    findings = chosen.verify()
    summary = chosen.summary() if isinstance(chosen, FlowPlan) else summarise(chosen.schedule)  # with no diagnosis
    print_table(findings, arguments, f"{summary.title}: no findings.")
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
            "simulated_change_us": json_number(changes.change_us),
            "caveats": changes.caveats,
            "speedup": interval(changes.speedup),
            "verdict": changes.verdict,
            "memory_bytes": changes.memory_bytes,
            "memory_ratio": json_number(changes.memory_ratio),
            "chips": [run.device.chip for run in changes.runs],
        }
        print_json(facts | _tables(changes, DIFFERENCES))
    else:
        print_text(changes)
    return DONE
