"""The commands that say what is wrong, and why: diagnose and explain."""

from argparse import Namespace

from toolkit.api.flow_plan import FlowPlan
from toolkit.ui.cli import inputs
from toolkit.ui.cli.exits import DONE
from toolkit.ui.cli.printing import print_json, print_table, print_text, records
from toolkit.views import diagnosis
from toolkit.views.text.explanation import Explanation
from toolkit.views.text.order_views import PairExplanation

_FLAG_OF_KEYWORD = {"chip": "--chip", "input_shapes": "--at-shape", "launch_us": "--launch-us"}


def diagnose(arguments: Namespace) -> int:
    costs = inputs.costs(arguments)
    chosen = inputs.one_model(inputs.chosen_plan(arguments, arguments.file))
    problems = chosen.diagnose(
        *costs,
        stream_budget=arguments.stream_budget,
        event_budget=arguments.event_budget,
        try_remedies=not arguments.quick,
    )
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
