"""Sharing the options of one call among the compute graphs of a data-flow graph."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from toolkit.errors import OptionError, did_you_mean
from toolkit.flow.compiler import Flow
from toolkit.flow.configuration.config import GraphConfig
from toolkit.flow.configuration.input_shapes import GEARS, INPUT_SHAPE, configured_inputs, has_ranges, recorded_tensor
from toolkit.formats.ge.om.compiled import FlowModel
from toolkit.graph import attributes
from toolkit.graph.arrays import NONE
from toolkit.graph.data import GraphData
from toolkit.graph.modules.matching import match_modules
from toolkit.graph.names import NodeNames
from toolkit.notes import Note
from toolkit.pipeline.patterns import glob_matches


def _matching(names: NodeNames, patterns: list[str], by_type: bool) -> Iterator[str]:
    graph = names.graph
    for pattern, node in zip(patterns, names.get_each(patterns).tolist(), strict=True):
        is_named = node != NONE or (by_type and graph.nodes.type.equals(pattern).any())
        if is_named or glob_matches(graph, pattern).any() or len(match_modules(graph, pattern).nodes):
            yield pattern


def _holds_point(names: NodeNames, name: str) -> bool:
    fused = names.graph.attr(attributes.ORIGINAL_NAMES).where(lambda originals: name in originals)
    return bool(names.get(name) != NONE or np.any(fused))


def _share_of(names: NodeNames, option: str, value: Any) -> Any:
    """Return the part of an option's value that applies to one graph. It is empty if nothing does."""
    if isinstance(value, str):
        return value if _holds_point(names, value) else ""
    return {pattern: value[pattern] for pattern in _matching(names, list(value), by_type=option != "labels")}


def _patterns(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(value)


def share_options(place: str, bodies: Mapping[str, GraphData], given: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return each graph's options. One that names nodes goes only where it matches, and must match somewhere."""
    shares = {point: dict(given) for point in bodies}
    names = {point: NodeNames(body) for point, body in bodies.items()}
    for option in filter(given.get, ("labels", "engines", "core_limits", "waits", "fp_point", "bp_point")):
        matched: set[str] = set()
        for point, share in shares.items():
            if value := _share_of(names[point], option, given[option]):
                share[option] = value
                matched.update(_patterns(value))
            else:
                del share[option]
        for pattern in _patterns(given[option]):
            if pattern not in matched:
                hint = did_you_mean(pattern, {name: None for known in names.values() for name in known.shown})
                raise OptionError(f"{place}: {pattern!r} in `{option}` matches no node of any compute graph.{hint}")
    return shares


def _shape_notes(point: str, body: GraphData, config: GraphConfig) -> Iterator[Note]:
    """Say which shapes of a configuration the plan does not follow."""
    input_shape = config.build_options.get(INPUT_SHAPE)
    if config.build_options.get(GEARS):
        message = f"GE builds a branch for each gear in {GEARS}, but the plan shows the graph once, as it is recorded."
        yield Note("warning", point, message)
    elif input_shape and not has_ranges(input_shape):
        message = f"GE takes only ranges from {INPUT_SHAPE}, and this value has none. Use 'inputs_tensor_desc'."
        yield Note("no effect", point, message)
    for node, tensor in configured_inputs(body, 0, config).items():
        if tensor.shape != recorded_tensor(body, node).shape:
            change = f"The configuration gives {body.nodes.name[node]!r} the shape {list(tensor.shape)}"
            yield Note("warning", point, f"{change}, but the plan uses the shapes that the graph records.")


def planning_notes(outer: GraphData, flow: Flow | FlowModel, bodies: Mapping[str, GraphData]) -> Iterator[Note]:
    """Yield the notes on the data-flow graph as a whole."""
    if isinstance(flow, Flow):
        yield from flow.notes
        for point, body in bodies.items():
            yield from _shape_notes(point, body, flow.points[point].config)
    if isinstance(flow, FlowModel) or not bodies:
        # Only the plans of graphs that were cut out of the outer graph carry these.
        yield from (Note("assumption", "input", text) for text in outer.source.notes)
    if not bodies:
        yield Note("warning", outer.name, "No process point runs a compute graph, so there is nothing to plan.")
