"""How a pass tells its own model from the others that GE shows it: by most of its names, and by its shapes."""

from typing import NamedTuple

import numpy as np

from toolkit.analysis.optimize.labelling import CONVERSION_PREFIX, LOOP_TYPES, MADE_BY_BUILD, made_late
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Bools, Ints
from toolkit.graph.attributes import ORIGINAL_NAMES
from toolkit.graph.data import GraphData
from toolkit.graph.edges import Adjacency
from toolkit.graph.tensors import UNKNOWN_RANK
from toolkit.jit import kernel
from toolkit.pipeline import intake
from toolkit.schedule.data import Schedule

LEAST_SHARE = 0.7
"""Of the plan's names that a graph must have, and of the graph's that the plan must have."""

_CONSTANTS = optypes.CONST | {"FileConstant", "ConstPlaceHolder"}
_CONTROL_FLOW = LOOP_TYPES | {optypes.STREAM_ACTIVE, optypes.STREAM_SWITCH, "StreamSwitchN", "StreamMerge"}
LEFT_TO_GE = optypes.INPUT | _CONSTANTS | MADE_BY_BUILD | _CONTROL_FLOW | optypes.SEND | optypes.RECV
"""Types that say nothing about a model, and that a pass only moves if the plan names the node."""

_SHAPE_QUERIES = {"Shape", "ShapeN", "Size", "Rank"}
_OFTEN_REMOVED = """
    Reshape Squeeze SqueezeV2 SqueezeV3 Unsqueeze UnsqueezeV2 UnsqueezeV3 ExpandDims Flatten FlattenV2 Transpose
    TransposeD TransData Cast Pack Identity IdentityN TensorMove Snapshot StopGradient PreventGradient NoOp Dropout
    Assert Switch RefSwitch Merge RefMerge PartitionedCall
"""
_SAMPLED_OPERATORS = 32


class Witness(NamedTuple):
    """A node whose first output has one of these shapes in the planned model."""

    name: str
    is_input: bool
    shapes: tuple[tuple[int, ...], ...]


@kernel
def _spread_folding(incoming: Adjacency, folds: Bools) -> None:
    """Also mark the nodes whose producers are all marked."""
    for node in range(len(folds)):
        first, end = incoming.start[node], incoming.start[node + 1]
        all_fold = end > first
        for row in range(first, end):
            all_fold = all_fold and folds[incoming.node[row]]
        folds[node] = folds[node] or all_fold


def expected(schedule: Schedule) -> Bools:
    """Mark the input's operators that any compilation of the model has, under their own names or as original ones."""
    loaded = schedule.input
    kind = loaded.nodes.type
    lasts = ~made_late(loaded) & ~kind.isin(LEFT_TO_GE | {optypes.NET_OUTPUT})
    # GE numbers conversions with one counter for all the graphs of a process.
    lasts &= ~loaded.nodes.name.where(lambda name: name.startswith(CONVERSION_PREFIX))
    if intake.is_assigned(loaded):
        return lasts
    if schedule.preparation is not None:
        lasts &= schedule.preparation.first_member != NONE
    folds = kind.isin(_CONSTANTS | _SHAPE_QUERIES)
    _spread_folding(loaded.incoming, folds)
    return lasts & ~folds & ~kind.isin(_OFTEN_REMOVED.split())


def _shapes(loaded: GraphData, node: int) -> tuple[tuple[int, ...], ...]:
    """Return the original and the stored shape. Files that lack a shape show a scalar or an unknown rank."""
    tensor = loaded.outputs(node)[0]
    original = loaded.details(node).output_attrs.get(0, {}).get("origin_shape")
    shapes = [tensor.shape] if tensor else []
    if isinstance(original, list) and all(isinstance(size, int) for size in original):
        shapes.insert(0, tuple(original))
    return tuple(shape for shape in dict.fromkeys(shapes) if shape not in ((), UNKNOWN_RANK))


def _spread_out(nodes: Ints, most: int) -> Ints:
    return nodes[np.linspace(0, len(nodes) - 1, min(len(nodes), most)).astype(np.intp)]


class Witnesses:
    """Picks the nodes whose shapes a pass compares: all inputs, and some operators that no fusion has changed."""

    def __init__(self, loaded: GraphData, is_expected: Bools) -> None:
        name = loaded.nodes.name
        usable = (np.bincount(name.codes)[name.codes] == 1) & (loaded.nodes.output_count > 0)
        is_fused = loaded.attr(ORIGINAL_NAMES).where(lambda names: len(set(names)) > 1)
        self._loaded = loaded
        self._is_input = usable & loaded.nodes.type.isin(optypes.DATA) & (loaded.nodes.graph == 0)
        self._is_operator = usable & is_expected & ~is_fused

    def among(self, nodes: Ints) -> list[Witness]:
        """Return those of one model, given as its loaded nodes."""
        loaded, nodes = self._loaded, nodes[nodes != NONE]
        picked = [*nodes[self._is_input[nodes]], *_spread_out(nodes[self._is_operator[nodes]], _SAMPLED_OPERATORS)]
        witnesses = (Witness(loaded.nodes.name[n], bool(self._is_input[n]), _shapes(loaded, int(n))) for n in picked)
        return [witness for witness in witnesses if witness.shapes]
