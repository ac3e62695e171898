"""Giving a dynamic plan's graph the shapes that its model has at one size."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from toolkit.errors import OptionError
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Ints, arange, chain_ends, filled, first_by, ints, lookup, rows
from toolkit.graph.attributes import PARENT_INDEX
from toolkit.graph.column import Column, objects
from toolkit.graph.data import GraphData
from toolkit.graph.tensors import IMAGE_FORMAT, TILED_FORMAT, UNKNOWN_RANK, Tensor, as_image, as_tiles


def _fits(planned: Tensor, sized: Tensor) -> bool:
    if planned.shape == UNKNOWN_RANK:
        return True
    bounds = planned.shape_range or [(size, size) if size >= 0 else (0, -1) for size in planned.shape]
    return len(bounds) == len(sized.shape) and all(
        size == low == high or (low != high and (size < 0 or (low <= size and (high < 0 or size <= high))))
        for size, (low, high) in zip(sized.shape, bounds, strict=True)
    )


def require_runnable(model: GraphData, sized: GraphData) -> None:
    """Refuse input shapes with which the compiled model could not be run."""
    for node in model.inputs.tolist():
        planned = model.first_output(node)
        given = sized.first_output(node)
        if planned and given and not _fits(planned, given):
            sizes = [f"{low}~{high}" if low != high else low for low, high in planned.shape_range] or planned.shape
            raise OptionError(
                f"{model.place}: input {model.nodes.name[node]!r} was planned as [{', '.join(map(str, sizes))}], so it "
                f"cannot run with {list(given.shape)}. To plan another size, pass input_shapes to tk.load."
            )


def _passed_on(graph: GraphData, owner: Ints, port: Ints) -> Ints:
    """Return, per output, the output whose shape it has. A node that a stage made passes on a shape that it gets."""
    reader = owner.copy()
    slot = filled(len(owner), 0)
    is_inner_input = graph.has(PARENT_INDEX)[owner] & graph.nodes.type.isin(optypes.DATA)[owner]
    reader[is_inner_input] = graph.graphs.parent[graph.nodes.graph[owner[is_inner_input]]]
    slot[is_inner_input] = graph.number(PARENT_INDEX)[owner[is_inner_input]]
    body = first_by(graph.graphs.parent[1:], arange(len(graph.graphs.name))[1:], len(graph))[owner]
    is_call = body != NONE
    reader[is_call] = graph.first_of_type(optypes.NET_OUTPUT)[body[is_call]]
    slot[is_call] = port[is_call]

    made = rows(graph.nodes.origin[owner] == NONE)
    edge = graph.edges_into(reader[made], slot[made])
    made = made[edge != NONE]
    edges = graph.edges.take(edge[edge != NONE])
    is_described = edges.port < graph.nodes.output_count[edges.src]
    source = arange(len(owner))
    source[made[is_described]] = (graph.output_start[edges.src] + edges.port)[is_described]
    return chain_ends(source)


def _resized(planned: Tensor, sized: Tensor) -> Tensor:
    """The plan may compute in another precision and layout than the file."""
    if planned.dtype != "undefined":
        sized = sized._replace(dtype=planned.dtype)
    if planned.format == IMAGE_FORMAT:
        return as_image(sized)
    return as_tiles(sized) if planned.format == TILED_FORMAT else sized


@lru_cache(maxsize=4)
def with_shapes_of(graph: GraphData, sized: GraphData) -> GraphData:
    """Replace each unknown shape by that of the same node in `sized`, the same file read at fixed sizes."""
    owner = ints(np.repeat(arange(len(graph)), graph.nodes.output_count))
    port = ints(arange(len(owner)) - graph.output_start[owner])
    source = _passed_on(graph, owner, port)
    twin = lookup(sized.nodes_from(arange(len(sized))), graph.nodes.origin[owner[source]])
    given = sized.tensors_at(twin, np.where(twin == NONE, NONE, port[source]))
    planned = graph.nodes.tensors
    changed = rows(planned.where(lambda tensor: tensor.is_unknown) & given.present)
    pairs, codes = np.unique(np.stack([planned.codes[changed], given.codes[changed]]), axis=1, return_inverse=True)
    resized = [_resized(planned.values[old], given.values[new]) for old, new in pairs.T.tolist()]
    tensors = planned.assigned(changed, Column(ints(codes.ravel()), objects(resized)))
    own = graph.nodes.input_tensors
    known_own = replace(own, codes=ints(np.where(own.where(lambda tensor: tensor.is_unknown), NONE, own.codes)))
    return replace(graph, nodes=replace(graph.nodes, tensors=tensors, input_tensors=known_own))
