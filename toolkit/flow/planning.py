"""Sharing the options of one call among the compute graphs of a data-flow graph."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from toolkit.errors import OptionError, did_you_mean
from toolkit.flow.compiler import Flow
from toolkit.graph import attributes, optypes
from toolkit.graph.arrays import NONE, rows
from toolkit.graph.data import GraphData
from toolkit.graph.names import NodeNames
from toolkit.pipeline.labels import glob_matches
from toolkit.pipeline.schedule import Note


def _matching(names: NodeNames, patterns: list[str], by_type: bool) -> Iterator[str]:
    graph = names.graph
    for pattern, node in zip(patterns, names.get_each(patterns).tolist(), strict=True):
        if node != NONE or glob_matches(graph, pattern).any() or (by_type and graph.nodes.type.equals(pattern).any()):
            yield pattern


def _holds_point(names: NodeNames, name: str) -> bool:
    fused = names.graph.attr(attributes.ORIGINAL_NAMES).where(lambda originals: name in originals)
    return bool(names.get(name) != NONE or np.any(fused))


def share_options(place: str, bodies: Mapping[str, GraphData], given: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return each graph's options. One that names nodes goes only where it matches, and must match somewhere."""
    shares = {point: dict(given) for point in bodies}
    names = {point: NodeNames(body) for point, body in bodies.items()}
    for option in filter(given.get, ("labels", "engines", "fp_point", "bp_point")):
        value = given[option]
        unmatched = dict.fromkeys([value] if isinstance(value, str) else value)
        for point, share in shares.items():
            if isinstance(value, str):
                found = [value] if _holds_point(names[point], value) else []
                share[option] = value if found else None
            else:
                found = list(_matching(names[point], list(value), by_type=option == "engines"))
                share[option] = {pattern: value[pattern] for pattern in found}
            if not found:
                del share[option]
            for pattern in found:
                unmatched.pop(pattern, None)
        for pattern in unmatched:
            hint = did_you_mean(pattern, {name: None for known in names.values() for name in known.shown})
            raise OptionError(f"{place}: {pattern!r} in `{option}` matches no node of any compute graph.{hint}")
    return shares


def planning_notes(flow: Flow, bodies: Mapping[str, GraphData]) -> Iterator[Note]:
    """What holds for the data-flow graph as a whole."""
    yield from flow.notes
    if not bodies:
        yield Note("warning", flow.graph.name, "No process point runs a compute graph, so there is nothing to plan.")
    for point, body in bodies.items():
        shapes = flow.points[point].config.input_shapes
        inputs = rows((body.nodes.graph == 0) & body.nodes.type.isin(optypes.DATA)).tolist() if shapes else []
        for position, node in enumerate(inputs):
            attrs, tensor = body.details(node).attrs, next(iter(body.outputs(node)), None)
            index = attrs.get(attributes.PARENT_INDEX, attrs.get("index", position))
            wanted = shapes[index] if isinstance(index, int) and 0 <= index < len(shapes) else None
            if wanted is not None and (tensor is None or tensor.shape != wanted):
                change = f"Its configuration gives {body.nodes.name[node]!r} the shape {list(wanted)}"
                yield Note("warning", point, f"{change}, but the plan uses the shapes that the graph records.")
