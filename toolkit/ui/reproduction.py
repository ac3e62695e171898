"""Python that makes a plan, and its simulated run, when it is run by itself."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from toolkit.analysis.costs.pricing import Pricing
from toolkit.api import samples
from toolkit.api.loading import load
from toolkit.api.plan import Plan
from toolkit.api.timing import Device
from toolkit.errors import ToolkitError
from toolkit.formats.ge.model_def import ModelSource
from toolkit.formats.profile.data import ProfileData, is_collective
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, rows
from toolkit.graph.data import GraphData
from toolkit.graph.tensors import UNKNOWN_RANK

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


def _input_shapes(graph: GraphData) -> dict[str, list[int]]:
    inputs = rows((graph.nodes.graph == 0) & graph.nodes.type.isin(optypes.DATA)).tolist()
    tensors = {graph.nodes.name[node]: graph.outputs(node)[0] for node in inputs}
    return {name: list(tensor.shape) for name, tensor in tensors.items() if tensor and tensor.shape != UNKNOWN_RANK}


def _load_keywords(graph: GraphData, path: Path) -> dict[str, Any]:
    """A graph does not keep its `input_shapes`, so they are those in which it differs from its file."""
    source = graph.source
    if isinstance(source, ModelSource):
        return {"encoding": source.encoding} if source.encoding else {}
    if source.format != "ONNX":
        return {}
    in_file = _input_shapes(load(path).data)
    shapes = {name: shape for name, shape in _input_shapes(graph).items() if shape != in_file.get(name)}
    return {"input_shapes": shapes} if shapes else {}


def _without_file(graph: GraphData, variable: str, cause: str) -> list[str]:
    return [
        f"# This graph has no file: {cause}. Put it in the variable `{variable}` first.",
        f"assert ({variable}.name, len({variable})) == ({graph.name!r}, {len(graph)}), 'this is another graph'",
    ]


def graph_lines(graph: GraphData, variable: str = "graph") -> list[str]:
    """Return the statements that put the graph in a variable."""
    path, origin = graph.source.path, graph.nodes.origin
    if path is None:
        return _without_file(graph, variable, "it was made in Python")
    if len(origin) != len(graph.source.details) or (origin == NONE).any():
        return _without_file(graph, variable, f"it was made from {path.name!r} in Python")
    for name in samples.names():
        if samples.path(name) == path:
            return [f"{variable} = tk.samples.load({name!r})"]
    try:
        return [call(f"{variable} = tk.load", [repr(str(path)), *_keywords(_load_keywords(graph, path))])]
    except ToolkitError:
        return _without_file(graph, variable, f"{path.name!r} cannot be read any more")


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


def _only_model(profile: ProfileData) -> dict[str, int | str]:
    """A profile does not say whether `model` has thinned it, and naming its only model changes nothing."""
    tasks = profile.rows
    is_compute = ~is_collective(tasks)
    ids = np.unique(tasks.model_id[is_compute]).tolist()
    names = np.unique(tasks.model.codes[is_compute]).tolist()
    choices = [tasks.model.values[names[0]]] if len(names) == 1 and names[0] != NONE else []
    if len(ids) == 1 and ids[0] != NONE:
        choices.insert(0, ids[0])
    for model in choices:
        if len(profile.of_model(model).rows.name) == len(tasks.name):
            return {"model": model}
    return {}


def _profile(profile: ProfileData) -> str:
    for name, sample in samples.SAMPLES.items():
        if sample.profile and samples.path(name, "profile").parent == profile.path:
            return f"costs = tk.samples.profile({name!r})"
    return call("costs = tk.load_profile", [repr(str(profile.path)), *_keywords(_only_model(profile))])


def priced_call(start: str, leading: Sequence[str], pricing: Pricing, device: Device) -> list[str]:
    """Return a call that takes costs, after the statement that opens its profile."""
    lines = []
    arguments = list(leading)
    if pricing.profile:
        lines.append(_profile(pricing.profile))
        arguments.append("costs")
    if changes := device.changes | ({"chip": device.chip} if device.chip else {}):
        arguments.append(f"device=tk.Device({', '.join(_keywords(changes))})")
    settings = {"steps": pricing.steps, "overrides": pricing.overrides, "scale": pricing.scale}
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
    return "# The code is too long to show here. The attribute `code` of tk.explore(plan) has all of it."
