"""What GE's fusions do to the work of a prepared graph."""

import numpy as np

from toolkit.graph.arrays import Bools, Floats, Ints, classes, mask_of, rows
from toolkit.graph.data import GraphData
from toolkit.schedule.data import Schedule
from toolkit.schedule.rules import PrepareRule

# These are applied while a result is written out.
_LIGHT = {"BiasAdd", "BNInferenceD", "Cast", "ClipByValue", "LeakyRelu", "PRelu", "Relu", "Relu6"}


def fused_bytes(schedule: Schedule) -> Floats:
    """Add up, per kernel, the outputs of its later members, over which the vector unit must pass again."""
    members = schedule.members
    works = np.isin(members.rule, (PrepareRule.TAIL, PrepareRule.CHAIN)) & ~members.type.isin(_LIGHT)
    sizes = members.output.map(lambda tensor: tensor.bytes, 0.0, np.float64)
    return np.bincount(members.kernel, sizes * works, len(schedule.graph)).astype(np.float64)


def repeats_an_input(schedule: Schedule, edges: Ints) -> Bools:
    """Mark the data edges that bring a fused kernel a tensor that it reads already, as x in x * sigmoid(x)."""
    is_fused = mask_of(schedule.members.kernel, len(schedule.graph))
    repeats = is_fused[schedule.graph.edges.dst[edges]]
    into_fused = rows(repeats)
    src, port, dst, _ = schedule.graph.edges.take(edges[into_fused])
    repeats[into_fused[classes(dst, src, port).first]] = False
    return repeats


def written_in_place(graph: GraphData, is_convolution: Bools) -> Bools:
    """Mark the concatenations that need no kernel, as convolutions write each part straight into the result."""
    data = graph.edges.take(~graph.edges.is_control)
    readers = np.bincount(data.src, minlength=len(graph))
    needs_a_copy = ~is_convolution[data.src] | (readers[data.src] > 1)
    is_concat = graph.nodes.type.isin(("ConcatD", "ConcatV2D")) & (graph.nodes.input_count > 0)
    is_static = ~graph.graphs.dynamic[graph.nodes.graph]
    return is_concat & is_static & ~mask_of(data.dst[needs_a_copy], len(graph))
