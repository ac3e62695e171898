"""Opening the graphs and profiles that the flags name."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from toolkit.analysis.costs.device import Device
from toolkit.analysis.costs.pricing import Pricing
from toolkit.api import samples
from toolkit.api.flow_plan import FlowPlan
from toolkit.api.graph import Graph
from toolkit.api.loading import load, load_profile
from toolkit.api.plan import Plan
from toolkit.api.planning import plan, recorded
from toolkit.errors import OptionError
from toolkit.files import as_path, check_destination
from toolkit.pipeline.intake import is_assigned
from toolkit.ui.cli import keywords
from toolkit.ui.cli.option_flags import flag_of
from toolkit.words import quoted

_SAMPLE = "sample:"


class Costs(NamedTuple):
    """The arguments `costs` and `device` of a call, in that order."""

    pricing: Pricing
    device: Device


def graph_path(file: str) -> Path:
    return samples.path(file.removeprefix(_SAMPLE)) if file.startswith(_SAMPLE) else as_path(file)


def _graph(arguments: Namespace, file: str) -> Graph:
    reading = keywords.reading(arguments)
    if file.startswith(_SAMPLE) and not reading:
        return samples.load(file.removeprefix(_SAMPLE))  # which notes that it is synthetic
    return load(graph_path(file), **reading)


def as_built(arguments: Namespace, file: str) -> Plan | FlowPlan:
    """The recorded plan if the file has one, and else the prediction without options."""
    graph = _graph(arguments, file)
    return recorded(graph) if is_assigned(graph.data) else plan(graph)


def chosen_plan(arguments: Namespace, file: str, predicts: bool = False) -> Plan | FlowPlan:
    options = keywords.options(arguments)
    if arguments.recorded:
        if options:
            raise OptionError(f"--recorded reads what GE did, so {flag_of(next(iter(options)))} cannot apply.")
        return recorded(_graph(arguments, file))
    if options or predicts or arguments.predicted:
        return plan(_graph(arguments, file), **options)
    return as_built(arguments, file)


def one_model(chosen: Plan | FlowPlan) -> Plan:
    if isinstance(chosen, FlowPlan) and chosen.is_flow_model:
        raise OptionError(
            f"{chosen.graph.data.place}: this is a flow model, which has a plan for each sub-model. Choose one with "
            f"--graph: {quoted(list(chosen), 10)}."
        )
    if isinstance(chosen, FlowPlan):
        raise OptionError(
            f"{chosen.graph.data.place}: this is a data-flow graph, which has a plan for each process point. Pass the "
            "file of one of its models, or use `lab`."
        )
    return chosen


def names_costs(arguments: Namespace) -> bool:
    has_profile = arguments.costs is not None or arguments.profile_model is not None
    return has_profile or bool(keywords.costs(arguments) or keywords.device(arguments))


def costs(arguments: Namespace) -> Costs:
    from toolkit.api.timing import as_pricing  # a command that simulates nothing starts sooner without it

    device = Device(**keywords.device(arguments))
    adjustments = keywords.costs(arguments)
    reading = keywords.profile_reading(arguments)
    profile = None if arguments.costs is None else load_profile(arguments.costs, **reading)
    return Costs(as_pricing(profile, **adjustments), device)


def checked_output(arguments: Namespace, more_inputs: Iterable[str] = ()) -> Path:
    """Return the output's path, if it can be written and is none of the files that the flags name."""
    graphs = filter(None, (arguments.file, arguments.baseline))
    others = filter(None, (arguments.costs, arguments.deploy, vars(arguments).get("mode_profile"), *more_inputs))
    return check_destination(arguments.output, [*map(graph_path, graphs), *map(as_path, others)])
