"""Each node gets one layout, and a TransData stands wherever two layouts meet.

In GE: heavy_format_propagation.cc. The layouts of each operator are read from real builds.
"""

from enum import IntEnum

import numpy as np

from toolkit.graph import optypes
from toolkit.graph.arrays import Array, Bools, Ints, filled, ints, mask_of, rows
from toolkit.graph.column import Column
from toolkit.graph.edges import Adjacency
from toolkit.graph.tensors import (
    BLOCK,
    UNKNOWN_RANK,
    Tensor,
    as_image,
    as_tiles,
    image_sizes,
    is_stored_for_device,
)
from toolkit.jit import kernel
from toolkit.pipeline.prepare.draft import Draft
from toolkit.pipeline.prepare.families import CONVOLUTIONS, ELEMENTWISE, MATRIX_PRODUCTS, SHAPE_QUERIES
from toolkit.pipeline.prepare.habits import Habits
from toolkit.pipeline.prepare.inserting import converted, insert_on_edges
from toolkit.schedule.rules import PrepareRule

_IMAGE_TYPES = CONVOLUTIONS | {
    *("AvgPool", "AvgPoolV2", "MaxPool", "MaxPoolV2", "MaxPoolV3", "Pooling", "LRN", "FullyConnection"),
    *("Conv2DBackpropFilter", "Conv2DBackpropFilterD"),
}
_GLOBAL_POOLS = ("GlobalAveragePool", "GlobalMaxPool")
_FOLLOW_IMAGES = ELEMENTWISE | {"ConcatD", "Resize", "ResizeBilinearV2", "ResizeNearestNeighborV2"}


class Layout(IntEnum):
    PLAIN = 0
    IMAGE = 1
    TILED = 2


def _in_layouts(tensors: Column, layout: Array) -> Column:
    stored = tensors
    for wanted, convert in ((Layout.IMAGE, as_image), (Layout.TILED, as_tiles)):
        ports = rows(layout == wanted)
        if len(ports):
            stored = stored.assigned(ports, converted(tensors, convert).take(ports))
    return stored


def _as_written(tensor: Tensor) -> Tensor:
    is_restored = tensor.origin_shape is not None and is_stored_for_device(tensor)
    plain_format = "NCHW" if len(tensor.logical_shape) == 4 else "ND"
    return tensor._replace(
        shape=tensor.logical_shape, dtype=tensor.logical_dtype, format=plain_format if is_restored else tensor.format
    )


def undo_layouts(draft: Draft) -> Draft:
    """In some dumps GE has chosen layouts and precisions, but has not inserted the conversions yet."""
    nodes = draft.graph.nodes
    chosen = draft.graph.has("_fe_imply_type")
    if not chosen.any():
        return draft
    ports = rows(np.repeat(~nodes.type.isin(optypes.DATA), nodes.output_count))
    tensors = nodes.tensors.assigned(ports, converted(nodes.tensors, _as_written).take(ports))
    return draft.changed(tensors=tensors, input_tensors=converted(nodes.input_tensors, _as_written))


@kernel
def _propagate(
    order: Ints, incoming: Adjacency, counts: Bools, follows_image: Bools, follows_tiles: Bools, layout: Ints
) -> None:
    """One input in the image layout is enough for a node to follow. For tiles, all must be."""
    for node in order:
        inputs = images = tiles = 0
        for row in range(incoming.start[node], incoming.start[node + 1]):
            if counts[incoming.edge[row]]:
                inputs += 1
                images += layout[incoming.node[row]] == Layout.IMAGE
                tiles += layout[incoming.node[row]] == Layout.TILED
        if follows_image[node] and images:
            layout[node] = Layout.IMAGE
        elif follows_tiles[node] and 0 < tiles == inputs:
            layout[node] = Layout.TILED


def _has_rank(draft: Draft, tensors: Column, low: int, high: int) -> Bools:
    """Before shape inference, an empty shape may be of any rank."""
    open_shapes = (UNKNOWN_RANK,) if draft.graph.has_inferred_shapes else (UNKNOWN_RANK, ())
    return tensors.where(lambda tensor: low <= len(tensor.shape) <= high or tensor.shape in open_shapes)


def _choose(draft: Draft, habits: Habits, counts: Bools) -> Ints:
    graph = draft.graph
    readers = graph.edges.dst
    count = len(draft)
    gives_image = _has_rank(draft, draft.first_output, 4, 4)
    is_pool = draft.of_type({"ReduceMeanD", "ReduceMaxD"}) & graph.attr("onnx_type").isin(_GLOBAL_POOLS)
    layout = filled(count, Layout.PLAIN)
    layout[(draft.of_type(_IMAGE_TYPES) | is_pool) & gives_image] = Layout.IMAGE
    if habits.tiles_matrices:
        layout[draft.of_type(MATRIX_PRODUCTS) & _has_rank(draft, draft.first_output, 2, 8)] = Layout.TILED
    if not layout.any():
        return layout
    follows_image = draft.of_type(_FOLLOW_IMAGES) & gives_image
    is_operand = counts & ~(graph.nodes.type.where(lambda type: "Resize" in type)[readers] & (graph.edges.slot > 0))
    follows_image &= ~mask_of(readers[is_operand & ~_has_rank(draft, graph.edge_tensors, 4, 4)], count)
    if not habits.joins_any_channels:
        is_ragged = graph.edge_tensors.where(lambda tensor: len(tensor.shape) == 4 and image_sizes(tensor)[1] % BLOCK)
        follows_image &= ~(draft.of_type({"ConcatD"}) & mask_of(readers[is_ragged], count))
    _propagate(draft.order, graph.incoming, counts, follows_image, draft.of_type(ELEMENTWISE), layout)
    return layout


def insert_layouts(draft: Draft, habits: Habits) -> Draft:
    """Constants and variables are stored as their readers want them, so they need no TransData."""
    graph = draft.graph
    nodes = graph.nodes
    edges = graph.edges
    is_weight = draft.is_constant | nodes.type.isin({"Variable", "VariableV2"})
    counts = ~edges.is_control & ~is_weight[edges.src] & ~nodes.type.isin(SHAPE_QUERIES)[edges.dst]
    counts &= ~graph.edge_tensors.where(is_stored_for_device)
    layout = _choose(draft, habits, counts)
    if not layout.any():
        return draft

    plain = graph.tensors_at(edges.src, edges.port)
    fits = np.where(layout[edges.dst] == Layout.IMAGE, _has_rank(draft, plain, 4, 4), _has_rank(draft, plain, 2, 8))
    wanted = ints(np.where(counts & fits, layout[edges.dst], Layout.PLAIN))
    differs = counts & (layout[edges.src] != wanted)
    own_tensors = nodes.input_tensors
    if len(own_tensors):
        of_port = filled(len(own_tensors), Layout.PLAIN)
        of_port[(graph.input_start[edges.dst] + edges.slot)[counts]] = wanted[counts]
        own_tensors = _in_layouts(own_tensors, of_port)
    tensors = _in_layouts(nodes.tensors, np.repeat(layout, nodes.output_count))
    draft = draft.changed(tensors=tensors, input_tensors=own_tensors)

    # No kernel converts between the image layout and tiles, so every conversion starts or ends plain.
    leaving = rows(differs & (layout[edges.src] != Layout.PLAIN))
    draft = insert_on_edges(draft, leaving, "TransData", plain.take(leaving), PrepareRule.LAYOUT)
    entering = rows(differs & (wanted != Layout.PLAIN))
    still_entering = draft.graph.edges_into(edges.dst[entering], edges.slot[entering])
    stored = _in_layouts(plain.take(entering), wanted[entering])
    return insert_on_edges(draft, still_entering, "TransData", stored, PrepareRule.LAYOUT, wanted[entering])
