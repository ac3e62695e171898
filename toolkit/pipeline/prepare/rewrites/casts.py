"""atc computes in float16 by default, and casts a model's float inputs and outputs.

In GE: the FE stage OptimizeOriginalGraphJudgePrecisionInsert.
"""

import numpy as np

from toolkit.graph import optypes
from toolkit.graph.arrays import Bools, mask_of, rows
from toolkit.graph.column import Column
from toolkit.graph.data import GraphData
from toolkit.graph.tensors import Tensor
from toolkit.options.recorded import recorded_options
from toolkit.pipeline.prepare.draft import Draft
from toolkit.pipeline.prepare.families import SHAPE_QUERIES
from toolkit.pipeline.prepare.inserting import converted, insert_on_edges
from toolkit.schedule.rules import PrepareRule

_PRECISION_KEYS = ("ge.exec.precision_mode", "ge.exec.precision_mode_v2")
_HALF_MODES = ("", "force_fp16", "fp16")


def records_other_precision(graph: GraphData) -> bool:
    recorded = recorded_options(graph)
    return any(recorded.get(key, "") not in _HALF_MODES for key in _PRECISION_KEYS)


def _in_half(tensor: Tensor) -> Tensor:
    return tensor._replace(dtype="float16", origin_dtype="float") if tensor.dtype == "float" else tensor


def _halved(tensors: Column, chosen: Bools) -> Column:
    ports = rows(chosen)
    return tensors.assigned(ports, converted(tensors, _in_half).take(ports))


def insert_casts(draft: Draft) -> Draft:
    """A Cast that the model has at an input or output does the work of GE's own."""
    graph = draft.graph
    nodes = graph.nodes
    edges = graph.edges
    has_gears = bool(draft.is_whole_model[1:].any())
    only_picks_gear = (nodes.graph == 0) & has_gears
    is_border = draft.is_whole_model[nodes.graph] & ~only_picks_gear
    is_input = is_border & draft.of_type(optypes.DATA) & ~draft.is_constant
    is_output = is_border & draft.of_type({optypes.NET_OUTPUT})
    is_cast = draft.of_type({"Cast"})
    is_ready = (is_cast | draft.is_constant) & mask_of(edges.src[is_output[edges.dst] & ~edges.is_control], len(draft))
    stays = is_input | is_output | is_ready | only_picks_gear

    tensors = graph.tensors_at(edges.src, edges.port)
    is_float = tensors.where(lambda tensor: tensor.dtype == "float")
    takes_float = is_output | is_cast | draft.of_type(SHAPE_QUERIES) | only_picks_gear
    entering = rows(is_float & is_input[edges.src] & ~takes_float[edges.dst])
    leaving = rows(is_float & is_output[edges.dst] & ~stays[edges.src])

    own_tensors = nodes.input_tensors
    if len(own_tensors):
        own_tensors = _halved(own_tensors, np.repeat(~takes_float, nodes.input_count))
    draft = draft.changed(
        tensors=_halved(nodes.tensors, np.repeat(~stays, nodes.output_count)), input_tensors=own_tensors
    )
    halves = converted(tensors, _in_half).take(entering)
    draft = insert_on_edges(draft, entering, "Cast", halves, PrepareRule.CAST)
    still_leaving = draft.graph.edges_into(edges.dst[leaving], edges.slot[leaving])
    return insert_on_edges(draft, still_leaving, "Cast", tensors.take(leaving), PrepareRule.CAST)
