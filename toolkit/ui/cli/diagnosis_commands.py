"""The commands that say what is wrong, and why: diagnose and explain."""

import shlex
from argparse import Namespace
from typing import Any

import pandas as pd

from toolkit.api.flow_plan import FlowPlan
from toolkit.options import DECLARATIONS
from toolkit.options.support import Target
from toolkit.schedule.availability import target_of
from toolkit.ui.cli import inputs
from toolkit.ui.cli.exits import DONE
from toolkit.ui.cli.option_flags import flag_of
from toolkit.ui.cli.printing import print_json, print_table, print_text, records
from toolkit.views import diagnosis
from toolkit.views.text.explanation import Explanation
from toolkit.views.text.order_views import PairExplanation

_FLAG_OF_KEYWORD = {name: flag_of(name) for name in (*DECLARATIONS, "launch_us", "overrides", "gear", "steps")}
_FLAG_OF_KEYWORD["input_shapes"] = "--at-shape"
_COMMAND_OF_CALL = {
    "`tk.optimize`": "`ge-toolkit optimize`",
    "`plan.memory`": "`ge-toolkit plan --view buffers`",
    "`verify`": "`ge-toolkit verify`",
}


def _export_command(file: str, options: dict[str, Any] | None, target: Target) -> str:
    words = ["ge-toolkit", "plan", file]
    for pattern, label in (options or {}).get("labels", {}).items():
        words.append(f"--labels={pattern}={label or ''}")
    return f"`{shlex.join([*words, '-o', f'streams{target.pass_suffix}'])}`, with your other flags,"


def _with_commands(problems: pd.DataFrame, file: str, target: Target) -> pd.DataFrame:
    """Put a command in place of each Python call that a row names."""

    def reworded(text: str, options: dict[str, Any] | None) -> str:
        for call, command in _COMMAND_OF_CALL.items():
            text = text.replace(call, command)
        return text.replace(diagnosis.export_call(target), _export_command(file, options, target))

    return problems.assign(
        **{column: list(map(reworded, problems[column], problems["options"])) for column in ("message", "remedy")}
    )


def diagnose(arguments: Namespace) -> int:
    costs = inputs.costs(arguments)
    chosen = inputs.one_model(inputs.chosen_plan(arguments, arguments.file))
    problems = chosen.diagnose(
        *costs,
        stream_budget=arguments.stream_budget,
        event_budget=arguments.event_budget,
        try_remedies=not arguments.quick,
    )
    problems = _with_commands(problems, arguments.file, target_of(chosen.schedule))
    if arguments.json or arguments.csv:
        print_table(problems, arguments)
        return DONE
    text = diagnosis.as_text(problems, chosen.simulate(*costs).data)
    print_text(text)
    if hints := [f"`{keyword}` is {flag}" for keyword, flag in _FLAG_OF_KEYWORD.items() if f"`{keyword}`" in text]:
        print_text(f"On the command line, {' and '.join(hints)}.")
    return DONE


def _print_node(explanation: Explanation, arguments: Namespace) -> None:
    if arguments.json or arguments.csv:
        print_table(explanation.table, arguments)
    else:
        print_text(explanation)


def _print_pair(pair: PairExplanation, arguments: Namespace) -> None:
    if arguments.json:
        facts = {name: getattr(pair, name) for name in ("first", "second", "ordered", "depends", "reason")}
        print_json(facts | {"chain": records(pair.chain), "text": repr(pair)})
    elif arguments.csv:
        print_table(pair.chain, arguments)
    else:
        print_text(pair)


def explain(arguments: Namespace) -> int:
    pricing, device = inputs.costs(arguments)
    chosen = inputs.chosen_plan(arguments, arguments.file)
    if arguments.other is not None:
        _print_pair(inputs.one_model(chosen).explain(arguments.node, arguments.other, pricing, device), arguments)
    elif isinstance(chosen, FlowPlan) and not inputs.names_costs(arguments):
        _print_node(chosen.explain(arguments.node), arguments)
    else:
        _print_node(inputs.one_model(chosen).explain(arguments.node, costs=pricing, device=device), arguments)
    return DONE
