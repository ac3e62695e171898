"""A convolution or matrix product takes the element-wise operators that follow it into its kernel.

In GE these are buffer fusion passes of the operator package, which is closed. The rules are read from real builds.
"""

import numpy as np

from toolkit.graph.arrays import NONE, Bools, arange, first_by, last_by, mask_of
from toolkit.graph.edges import Edges
from toolkit.pipeline.prepare.draft import Draft
from toolkit.pipeline.prepare.families import CONVOLUTIONS, ELEMENTWISE, MATRIX_PRODUCTS
from toolkit.pipeline.prepare.fusing import fuse, grow_kernels
from toolkit.pipeline.prepare.habits import Habits
from toolkit.pipeline.prepare.scopes import IN_BUFFER_FUSION, conflict
from toolkit.schedule.rules import PrepareRule

_ACTIVATIONS = ("LeakyRelu", "PRelu", "Relu", "Relu6")
_LONGEST_TAIL = 3


def _take_swish(draft: Draft, fusible: Bools) -> Draft:
    """Fuse x * sigmoid(x) into the convolution that gives x."""
    count = len(draft)
    data = draft.data_edges
    edges = draft.graph.edges
    is_free = fusible & ~mask_of(edges.src[edges.is_control], count)
    has_two_readers = np.bincount(data.src, minlength=count) == 2
    is_start = draft.of_type(CONVOLUTIONS) & is_free & has_two_readers
    gates = data.take(is_start[data.src] & (draft.of_type({"Sigmoid"}) & is_free)[data.dst])
    convolution = gates.src
    sigmoid = gates.dst
    # Of the two readers, the one that is not the Sigmoid.
    product = (
        first_by(data.src, data.dst, count)[convolution] + last_by(data.src, data.dst, count)[convolution] - sigmoid
    )
    is_swish = (draft.sole_reader[sigmoid] == product) & (draft.of_type({"Mul"}) & fusible)[product]

    refused = np.zeros(len(sigmoid), np.bool_)
    for one, other in ((convolution, sigmoid), (sigmoid, product), (convolution, product)):
        differs = is_swish & conflict(draft.scopes[one], draft.scopes[other], IN_BUFFER_FUSION)
        draft = draft.keeping_apart(Edges.control(one[differs], other[differs]))
        refused |= differs
    taken = is_swish & ~refused
    first = arange(count)
    first[sigmoid[taken]] = convolution[taken]
    first[product[taken]] = convolution[taken]
    return fuse(draft, first, PrepareRule.TAIL)


def fuse_tails(draft: Draft, habits: Habits, fusible: Bools) -> Draft:
    if habits.convolution_takes_swish:
        draft = _take_swish(draft, fusible)
    edges = draft.graph.edges
    convolutions = draft.of_type(CONVOLUTIONS) & fusible
    takes_chain = convolutions & habits.convolution_takes_chain
    takes_activation = (draft.of_type(MATRIX_PRODUCTS) & fusible) | (convolutions & ~takes_chain)
    elementwise = draft.of_type(ELEMENTWISE - {"Cast"}) & fusible
    shapes: dict[tuple[int, ...], int] = {}
    shape = draft.first_output.map(lambda tensor: shapes.setdefault(tensor.shape, len(shapes)), NONE, np.int32)

    may_join = (takes_chain | elementwise)[edges.src] & elementwise[edges.dst] & (shape[edges.src] == shape[edges.dst])
    may_join |= takes_activation[edges.src] & (draft.of_type(_ACTIVATIONS) & fusible)[edges.dst] & (edges.slot == 0)
    taken = np.bincount(draft.why.cause[draft.why.rule == PrepareRule.TAIL], minlength=len(draft))
    room = takes_chain * (_LONGEST_TAIL - taken) + takes_activation
    return grow_kernels(draft, may_join, room, IN_BUFFER_FUSION, PrepareRule.TAIL)
