"""Python that makes a plan, and its simulated run, when it is run by itself."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from toolkit.analysis.costs.pricing import Pricing
from toolkit.api import samples
from toolkit.api.plan import Plan
from toolkit.api.timing import Device
from toolkit.formats.profile.data import ProfileData
from toolkit.graph.arrays import NONE
from toolkit.graph.data import GraphData

_LINE = 100
_LONGEST_SHOWN = 1_000_000


def _literal(value: Any) -> str:
    if not isinstance(value, Mapping):
        return repr(value.item() if isinstance(value, np.generic) else value)
    items = [f"{key!r}: {_literal(item)}" for key, item in value.items()]
    line = "{" + ", ".join(items) + "}"
    return line if len(line) <= _LINE - 20 else "{\n" + "".join(f"    {item},\n" for item in items) + "}"


def _keywords(values: Mapping[str, Any]) -> list[str]:
    return [f"{name}={_literal(value)}" for name, value in values.items()]


def call(start: str, arguments: Sequence[str]) -> str:
    """Finish a statement such as ``plan = tk.plan`` with its arguments."""
    line = f"{start}({', '.join(arguments)})"
    if len(line) <= _LINE or len(arguments) < 2:
        return line
    return f"{start}(\n" + "".join("    " + text.replace("\n", "\n    ") + ",\n" for text in arguments) + ")"


def _without_file(graph: GraphData, variable: str, cause: str) -> list[str]:
    return [
        f"# This graph has no file: {cause}. Put it in the variable `{variable}` first.",
        f"assert ({variable}.name, len({variable})) == ({graph.name!r}, {len(graph)}), 'this is another graph'",
    ]


def graph_lines(graph: GraphData, variable: str = "graph") -> list[str]:
    """Return the statements that put the graph in a variable."""
    source = graph.source
    path = source.path
    origin = graph.nodes.origin
    if path is None:
        return _without_file(graph, variable, "it was made in Python")
    is_as_loaded = len(origin) == len(source.details) and not (origin == NONE).any()
    if not is_as_loaded and not source.load_arguments:
        return _without_file(graph, variable, f"it was made from {path.name!r} in Python")
    for name in samples.names():
        if samples.path(name) == path:
            return [f"{variable} = tk.samples.load({name!r})"]
    keywords = {"encoding": source.encoding} if source.encoding else {}
    return [call(f"{variable} = tk.load", [repr(str(path)), *_keywords({**keywords, **source.load_arguments})])]


def process_point_lines(flow: GraphData, name: str) -> list[str]:
    """Return the statements that put a compute graph of a data-flow graph in `graph`."""
    return [*graph_lines(flow, "flow"), f"graph = tk.plan(flow)[{name!r}].graph"]


def _pass_name(function: Callable[..., Any], number: int) -> str:
    name = getattr(function, "__name__", "")
    return name if name.isidentifier() else f"stream_pass_{number}"


def plan_lines(given: Mapping[str, Any] | None, variable: str = "plan", graph: str = "graph") -> list[str]:
    """Return the statements that plan a graph with these options; for None, that read its recorded plan.

    >>> plan_lines({"labels": {"a": "side"}})
    ["plan = tk.plan(graph, labels={'a': 'side'})"]
    """
    if given is None:
        return [f"{variable} = tk.recorded({graph})"]
    passes = ", ".join(_pass_name(each, number) for number, each in enumerate(given.get("stream_passes", ()), 1))
    arguments = [graph, *_keywords({name: value for name, value in given.items() if name != "stream_passes"})]
    if not passes:
        return [call(f"{variable} = tk.plan", arguments)]
    return [
        f"# Define your stream passes first: {passes}.",
        call(f"{variable} = tk.plan", [*arguments, f"stream_passes=[{passes}]"]),
    ]


def given_to(plan: Plan) -> Mapping[str, Any] | None:
    return None if plan.is_recorded else plan.given.given


def profile_line(variable: str, profile: ProfileData) -> str:
    for name, sample in samples.SAMPLES.items():
        if sample.profile and samples.path(name, "profile").parent == profile.path:
            return f"{variable} = tk.samples.profile({name!r})"
    return call(f"{variable} = tk.load_profile", [repr(str(profile.path)), *_keywords(profile.load_arguments)])


def priced_call(start: str, leading: Sequence[str], pricing: Pricing, device: Device) -> list[str]:
    """Return a call that takes costs, after the statement that opens its profile."""
    lines = []
    arguments = list(leading)
    if pricing.profile:
        lines.append(profile_line("costs", pricing.profile))
        arguments.append("costs")
    if changes := device.changes | ({"chip": device.chip} if device.chip else {}):
        arguments.append(f"device=tk.Device({', '.join(_keywords(changes))})")
    settings: dict[str, Any] = {"steps": pricing.steps, "overrides": pricing.overrides, "scale": pricing.scale}
    settings |= {"gear": pricing.gear, "input_shapes": pricing.input_shapes}
    arguments += _keywords({name: value for name, value in settings.items() if value})
    return [*lines, call(start, arguments)]


def script(*lines: str) -> str:
    return "\n".join(["import toolkit as tk", "", *lines])


def of_run(graph: Sequence[str], plan: Plan, pricing: Pricing, device: Device) -> str:
    """Return the script that defines `plan` and `run`. `graph` are the statements that define the graph."""
    return script(*graph, *plan_lines(given_to(plan)), *priced_call("run = plan.simulate", [], pricing, device))


def of_comparison(graph: Sequence[str], before: Plan, after: Plan, pricing: Pricing, device: Device) -> str:
    """Return the script that defines `baseline`, `plan` and `changes`."""
    if before.graph.data is after.graph.data:
        baseline = plan_lines(given_to(before), "baseline")
    else:
        baseline = graph_lines(before.graph.data, "baseline_graph")
        baseline += plan_lines(given_to(before), "baseline", "baseline_graph")
    compared = priced_call("changes = tk.compare", ["baseline", "plan"], pricing, device)
    return script(*graph, *baseline, *plan_lines(given_to(after)), *compared)


def shown(code: str) -> str:
    """A page cannot hold a label for each of a million nodes, and a part of them would make another plan."""
    if len(code) <= _LONGEST_SHOWN:
        return code
    return "# The code is too long to show here. The attribute `script` of tk.explore(plan) has all of it."
